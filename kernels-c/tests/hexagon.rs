//! The quantised products on the DSP, between nodes on the CPU.

use kernwright_kernels::{BlockQ4, TABLE};
use kernwright_runtime::{Node, Program, Result, Runner, Tensors, hexagon};

const ROWS: usize = 3;
const INPUTS: usize = 96;
const HIDDEN: usize = 64;
const OUTPUTS: usize = 40;

/// The arguments that both products take.
fn product<'a>(node: &'a mut Node, weights: &str, inputs: usize, outputs: usize) -> &'a mut Node {
    node.arg("m", ROWS).arg("a_stride", inputs).arg("weights", weights).arg("first", 0).arg("count", outputs);
    node.arg("activation", 0).arg("c_stride", outputs)
}

/// GELU on the CPU, then an int8 product, GELU again and a 4-bit product. The products run on `device`.
fn layers(device: &str) -> Program {
    let mut program = Program::new();
    program.input::<f32>("x", ROWS * INPUTS).output::<f32>("y", ROWS * OUTPUTS);
    program.constant::<i8>("bytes", HIDDEN * INPUTS).constant::<f32>("scales", HIDDEN).packed("first");
    program.constant::<BlockQ4>("blocks", OUTPUTS * HIDDEN / 32).packed("second");
    program.scratch::<f32>("a", ROWS * INPUTS).scratch::<f32>("b", ROWS * HIDDEN).scratch::<f32>("c", ROWS * HIDDEN);

    let pack = program.node("pack bytes", "pack_i8").on(device).arg("n", HIDDEN).arg("k", INPUTS);
    pack.arg("transposed", 0).arg("b", "bytes").arg("return", "first");
    let pack = program.node("pack blocks", "pack_q4").on(device).arg("n", OUTPUTS).arg("k", HIDDEN);
    pack.arg("blocks", "blocks").arg("return", "second");

    program.node("before", "gelu").arg("x", "x").arg("y", "a");
    let int8 = product(program.node("int8", "gemm_i8_f32").on(device), "first", INPUTS, HIDDEN);
    int8.arg("a", "a").arg("scales", "scales").arg("c", "b");
    program.node("between", "gelu").arg("x", "b").arg("y", "c");
    product(program.node("4-bit", "gemm_q4").on(device), "second", HIDDEN, OUTPUTS).arg("a", "c").arg("c", "y");
    program
}

#[test]
#[ignore = "needs a device"]
fn products_on_the_dsp_agree_with_the_cpus_in_a_graph() -> Result<()> {
    const ONE_SIXTEENTH: u16 = 0x2c00;
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<i8> = (0..HIDDEN * INPUTS).map(|_| random.i8(..)).collect();
    let block = |_| BlockQ4 { scale: ONE_SIXTEENTH, nibbles: std::array::from_fn(|_| random.u8(..)) };
    let blocks: Vec<BlockQ4> = (0..OUTPUTS * HIDDEN / 32).map(block).collect();
    let mut weights = Tensors::new();
    weights.insert("bytes", &bytes)?.insert("blocks", &blocks)?;
    weights.insert("scales", &[0.002_f32; HIDDEN])?;

    let runner = Runner::new().table(&TABLE).backend(hexagon::BACKEND);
    let mut graphs = [runner.finalise(&layers("cpu"), &weights)?, runner.finalise(&layers("hexagon:0"), &weights)?];
    for _ in 0..2 {
        let x: Vec<f32> = (0..ROWS * INPUTS).map(|_| 4.0 * random.f32() - 2.0).collect();
        for graph in &mut graphs {
            graph.input("x")?.copy_from_slice(&x);
            graph.run()?;
        }
        let (wanted, got) = (graphs[0].output::<f32>("y")?, graphs[1].output::<f32>("y")?);
        assert!(wanted.iter().any(|value| value.abs() > 1.0), "{wanted:?}");
        assert!(wanted.iter().zip(got).all(|(wanted, got)| (wanted - got).abs() < 1e-3), "{wanted:?}\n{got:?}");
    }
    Ok(())
}
