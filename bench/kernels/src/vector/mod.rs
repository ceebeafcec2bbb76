//! The vector kernels. Expected outputs come from `portable`, which the crate's own tests hold to f64.

mod ggml;
mod numkong;
mod onednn;
mod openblas;

use std::hint::black_box;

use fastrand::Rng;
use harness::{Aligned, Bench, Contender};
use kernwright_kernels as ours;
use rten_peer::Rten;

use crate::adapter::{Adapter, Inputs};
use crate::cpu::Cpu;
use crate::gemm::Shape;
use ggml::Ggml;
use onednn::{OneDnn, Operation};
use openblas::OpenBlas;

const EPSILON: f32 = 1e-5;

/// The variant that all others are tested against.
macro_rules! portable {
    ($kernel:ident) => {
        ours::$kernel::variants().last().expect("every kernel has a portable variant")
    };
}

struct Suite<'a> {
    bench: &'a mut Bench,
    cpu: &'a Cpu,
    random: Rng,
    rten: Rten,
    onednn: Option<OneDnn>,
}

pub fn run(bench: &mut Bench, cpu: &Cpu) {
    let onednn = bench.require("onednn", OneDnn::open());
    let mut suite = Suite { random: Rng::new(), rten: Rten::new(cpu.held_to_avx2), onednn, bench, cpu };
    let operations: [(_, _, fn(&mut Suite)); _] = [
        ("gelu", ours::gelu::selected().name(), gelu),
        ("softmax", ours::softmax::selected().name(), softmax),
        ("layer_norm", ours::layer_norm::selected().name(), layer_norm),
        ("rms_norm", ours::rms_norm::selected().name(), rms_norm),
        ("dot_f32", ours::dot_f32::selected().name(), dot_f32),
        ("dot_i8", ours::dot_i8::selected().name(), dot_i8),
        ("quantize", ours::quantize_rows::selected().name(), quantize),
    ];
    for (op, isa, measure) in operations {
        if suite.bench.wants(op) {
            suite.bench.variant(op, isa);
            // Afresh, so that a filter does not change the sizes.
            suite.random.seed(suite.bench.seed());
            measure(&mut suite);
        }
    }
}

impl Suite<'_> {
    /// Single rows of 64, 384 and 4096, then `model`, then three odd lengths from the seed; each as (name, rows, n).
    fn shapes(&mut self, model: &[(usize, usize)]) -> Vec<(String, usize, usize)> {
        let odd = [17..128, 128..1024, 1024..8192].map(|range| (1, self.random.usize(range) | 1));
        let name = |rows, n: usize| if rows == 1 { n.to_string() } else { format!("{rows}x{n}") };
        let shapes = [&[(1, 64), (1, 384), (1, 4096)], model, &odd].concat();
        shapes.into_iter().map(|(rows, n)| (name(rows, n), rows, n)).collect()
    }

    fn floats(&mut self, length: usize, largest: f32) -> Aligned<f32> {
        (0..length).map(|_| (self.random.f32() * 2.0 - 1.0) * largest).collect()
    }

    fn onednn<'a>(&self, operation: Operation<'a>, n: usize, x: &'a [f32]) -> Option<Contender<'a, f32>> {
        Some(self.onednn?.contender(operation, n, x))
    }
}

fn filled<T: Copy + Default>(length: usize, fill: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut output = vec![T::default(); length];
    fill(&mut output);
    output
}

fn gelu(suite: &mut Suite) {
    for (shape, rows, n) in suite.shapes(&[(1, 1536), (16, 1536)]) {
        let x = &*suite.floats(rows * n, 4.0);
        let expected = filled(x.len(), |y| portable!(gelu).call(x, y));
        let (rten, onednn) = (suite.rten, suite.onednn(Operation::Gelu, n, x));
        let case = suite.bench.case("gelu", shape, &expected, 4e-6).ours(|y| ours::gelu(x, y));
        case.peer("rten", |y| rten.gelu(x, y)).with(onednn).run();
    }
}

fn softmax(suite: &mut Suite) {
    let xnnpack = Adapter::open(suite.bench, "xnnpack", "xnnpack");
    for (shape, rows, n) in suite.shapes(&[(16, 16), (128, 128), (1, 32000)]) {
        // XNNPACK reads past the end of its input.
        let x = &suite.floats(rows * n + 16, 8.0)[..rows * n];
        let inputs = Inputs { shape: Shape { m: rows, n, k: 0 }, a: x, b: &x[..0], bias_and_scales: None, threads: 1 };
        // SAFETY: with no `b`, the adapter takes rows of floats with room to spare.
        let xnnpack = xnnpack.and_then(|adapter| unsafe { adapter.prepare(suite.bench, &inputs) });
        let expected = filled(x.len(), |y| portable!(softmax).call(rows, n, 1.0, x, y));
        let (rten, onednn) = (suite.rten, suite.onednn(Operation::Softmax, n, x));
        let case = suite.bench.case("softmax", shape, &expected, 1e-6).ours(|y| ours::softmax(rows, n, 1.0, x, y));
        case.peer("rten", |y| rten.softmax(n, x, y)).with(onednn).with(xnnpack).run();
    }
}

const NORM_SHAPES: &[(usize, usize)] = &[(16, 384), (128, 768)];

fn layer_norm(suite: &mut Suite) {
    for (shape, rows, n) in suite.shapes(NORM_SHAPES) {
        let (x, gamma, beta) = (&*suite.floats(rows * n, 2.0), &*suite.floats(n, 1.0), &*suite.floats(n, 1.0));
        let expected = filled(x.len(), |y| portable!(layer_norm).call(rows, n, EPSILON, x, gamma, beta, y));
        let (rten, onednn) = (suite.rten, suite.onednn(Operation::LayerNorm { gamma, beta }, n, x));
        let case = suite.bench.case("layer_norm", shape, &expected, 1e-5);
        let case = case.ours(|y| ours::layer_norm(rows, n, EPSILON, x, gamma, beta, y));
        case.peer("rten", |y| rten.layer_norm(EPSILON, x, gamma, beta, y)).with(onednn).run();
    }
}

fn rms_norm(suite: &mut Suite) {
    for (shape, rows, n) in suite.shapes(NORM_SHAPES) {
        let (x, gamma) = (&*suite.floats(rows * n, 2.0), &*suite.floats(n, 1.0));
        let expected = filled(x.len(), |y| portable!(rms_norm).call(rows, n, EPSILON, x, gamma, y));
        let (rten, onednn) = (suite.rten, suite.onednn(Operation::RmsNorm { gamma }, n, x));
        let case = suite.bench.case("rms_norm", shape, &expected, 1e-5);
        let case = case.ours(|y| ours::rms_norm(rows, n, EPSILON, x, gamma, y));
        case.peer("rten", |y| rten.rms_norm(EPSILON, x, gamma, y)).with(onednn).run();
    }
}

const DOT_SHAPES: &[(usize, usize)] = &[(1, 1536), (1, 65536)];

fn dot_f32(suite: &mut Suite) {
    let openblas = suite.bench.require("openblas", OpenBlas::open());
    let numkong = numkong::dot_f32(suite.cpu.held_to_avx2);
    for (shape, _, n) in suite.shapes(DOT_SHAPES) {
        let (x, y) = (&*suite.floats(n, 1.0), &*suite.floats(n, 1.0));
        let expected = [portable!(dot_f32).call(x, y)];
        let openblas = openblas.map(|peer| Contender::peer("openblas", move |sum| sum[0] = peer.dot(x, y)));
        let case = suite.bench.case("dot_f32", shape, &expected, 1e-4).ours(|sum| sum[0] = ours::dot_f32(x, y));
        case.with(openblas).peer("numkong", |sum| sum[0] = numkong(x, y) as f32).run();
    }
}

fn dot_i8(suite: &mut Suite) {
    let numkong = numkong::dot_i8(suite.cpu.held_to_avx2);
    for (shape, _, n) in suite.shapes(DOT_SHAPES) {
        let [x, y]: [Aligned<i8>; 2] = [(); 2].map(|()| (0..n).map(|_| suite.random.i8(..)).collect());
        let (x, y) = (&*x, &*y);
        let expected = [portable!(dot_i8).call(x, y) as i32];
        let case = suite.bench.case("dot_i8", shape, &expected, 0.0).ours(|sum| sum[0] = ours::dot_i8(x, y) as i32);
        case.peer("numkong", |sum| sum[0] = numkong(x, y)).run();
    }
}

fn quantize(suite: &mut Suite) {
    let ggml = suite.cpu.ggml(suite.bench).and_then(|file| suite.bench.require("ggml", Ggml::open(file)));
    for (shape, rows, n) in suite.shapes(&[(16, 384), (128, 1536), (12, 32), (128, 32)]) {
        let (x, rten, mut scales) = (&*suite.floats(rows * n, 4.0), suite.rten, vec![0.0; rows]);
        let expected = filled(x.len(), |q| portable!(quantize_rows).call(rows, n, x, q, &mut scales));
        // rten's steps are unsigned, round 128.
        let signed = |q: &mut [i8]| q.iter_mut().for_each(|q| *q ^= i8::MIN);
        let rten = Contender::peer("rten", |q| rten.quantize(n, x, q)).fetched(signed);
        // ggml does the same job only on rows of 32.
        let ggml = ggml.filter(|_| n == 32).map(|peer| peer.quantize(x));
        let case = suite.bench.case("quantize", shape, &expected, 0.0);
        case.ours(|q| ours::quantize_rows(rows, n, x, q, black_box(&mut scales))).with([rten]).with(ggml).run();
    }
}
