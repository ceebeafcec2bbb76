//! The model as a program: BERT's layers, then mean pooling.

use kernwright_kernels::BlockQ4;
use kernwright_runtime::{Operand, Program, view};

use crate::Precision;
use crate::config::Config;

pub const INPUT: &str = "ids";
pub const OUTPUT: &str = "embedding";

/// The products' `activation` argument.
const LINEAR: usize = 0;
const GELU: usize = 2;

/// One cache line more for each wide row, or the rows would compete for a few sets of the cache.
const PADDING: usize = 16;

/// The program for a sentence of `tokens` tokens.
pub fn build(config: &Config, precision: Precision, tokens: usize) -> Program {
    let mut builder = Builder { program: Program::new(), config, precision, tokens };
    let mut x = builder.embeddings();
    for layer in 0..config.layers {
        x = builder.layer(layer, &x);
    }
    let mut program = builder.program;
    program.output::<f32>(OUTPUT, config.hidden);
    program.node("pool", "pool").arg("tokens", tokens).arg("n", config.hidden).arg("x", &x.name).arg("y", OUTPUT);
    program
}

/// A buffer with a row for each token. It has the name of the node that writes it.
struct Rows {
    name: String,
    width: usize,
    stride: usize,
}

struct Builder<'a> {
    program: Program,
    config: &'a Config,
    precision: Precision,
    tokens: usize,
}

impl Builder<'_> {
    fn embeddings(&mut self) -> Rows {
        let Config { hidden, vocabulary, positions, .. } = *self.config;
        let words = self.rows("words", hidden, 0);
        self.program.input::<u32>(INPUT, self.tokens);
        self.program
            .constant::<f32>("vocabulary", vocabulary * hidden)
            .constant::<f32>("positions", positions * hidden);
        let node = self.program.node(&words.name, "look_up").arg("rows", vocabulary).arg("n", hidden);
        node.arg("tokens", self.tokens).arg("ids", INPUT).arg("table", "vocabulary").arg("y", &words.name);
        self.add_norm("input_norm", &words, view("positions", 0, self.tokens * hidden))
    }

    fn layer(&mut self, layer: usize, x: &Rows) -> Rows {
        let Config { hidden, intermediate, .. } = *self.config;
        let name = |part| format!("{layer}.{part}");
        let qkv = self.linear(&name("qkv"), x, 3 * hidden, PADDING, LINEAR);
        let heads = self.attention(&name("attention"), &qkv);
        let merged = self.linear(&name("merge"), &heads, hidden, 0, LINEAR);
        let x = self.add_norm(&name("attention_norm"), &merged, &x.name);
        let up = self.linear(&name("up"), &x, intermediate, PADDING, GELU);
        let down = self.linear(&name("down"), &up, hidden, 0, LINEAR);
        self.add_norm(&name("output_norm"), &down, &x.name)
    }

    fn linear(&mut self, name: &str, x: &Rows, n: usize, padding: usize, activation: usize) -> Rows {
        let (y, k) = (self.rows(name, n, padding), x.width);
        let [matrix, packed, bias, scales] =
            ["matrix", "packed", "bias", "scales"].map(|part| format!("{name}.{part}"));
        let program = self.program.packed(&packed).constant::<f32>(&bias, n);
        // Packing reads only constants, so it runs once, for all the graphs that share the weights.
        let (pack, product) = match self.precision {
            Precision::F32 => {
                program.constant::<f32>(&matrix, n * k);
                (program.node(&packed, "pack_f32").arg("transposed", 1).arg("b", &matrix), "gemm_f32")
            }
            Precision::Int8 => {
                program.constant::<i8>(&matrix, n * k).constant::<f32>(&scales, n);
                (program.node(&packed, "pack_i8").arg("transposed", 1).arg("b", &matrix), "gemm_i8_f32")
            }
            Precision::Q4 => {
                program.constant::<BlockQ4>(&matrix, n * k / 32);
                (program.node(&packed, "pack_q4").arg("blocks", &matrix), "gemm_q4")
            }
        };
        pack.arg("n", n).arg("k", k).arg("return", &packed);

        let node = program.node(name, product).arg("m", self.tokens).arg("a", &x.name).arg("a_stride", x.stride);
        node.arg("weights", packed).arg("first", 0).arg("count", n).arg("bias", bias);
        node.arg("activation", activation).arg("c", name).arg("c_stride", y.stride);
        if self.precision == Precision::Int8 {
            node.arg("scales", scales);
        }
        y
    }

    fn attention(&mut self, name: &str, qkv: &Rows) -> Rows {
        let Config { hidden, heads, .. } = *self.config;
        let (y, work, width) = (self.rows(name, hidden, 0), format!("{name}.work"), hidden / heads);
        self.program.scratch::<f32>(&work, (width + self.tokens + 8) * 32);
        let node = self.program.node(name, "attention").arg("tokens", self.tokens).arg("heads", heads);
        node.arg("width", width).arg("qkv", &qkv.name).arg("stride", qkv.stride).arg("work", work).arg("y", name);
        y
    }

    fn add_norm(&mut self, name: &str, x: &Rows, residual: impl Into<Operand>) -> Rows {
        let (y, n) = (self.rows(name, x.width, 0), x.width);
        let (gamma, beta) = (format!("{name}.gamma"), format!("{name}.beta"));
        self.program.constant::<f32>(&gamma, n).constant::<f32>(&beta, n);
        let node = self.program.node(name, "add_layer_norm").arg("rows", self.tokens).arg("n", n);
        node.arg("epsilon", self.config.epsilon).arg("x", &x.name).arg("residual", residual);
        node.arg("gamma", gamma).arg("beta", beta).arg("y", name);
        y
    }

    /// Each result has a buffer of its own; the graph reuses their memory.
    fn rows(&mut self, name: &str, width: usize, padding: usize) -> Rows {
        let stride = width + padding;
        self.program.scratch::<f32>(name, self.tokens * stride);
        Rows { name: name.to_owned(), width, stride }
    }
}
