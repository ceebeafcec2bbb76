//! `gemm_q4`, from float activations to float outputs.

use fastrand::Rng;
use harness::Bench;
use kernwright_kernels::{BlockQ4, Finish, Matrix, MatrixMut, gemm_q4, pack_q4, parallel};

use super::{Series, Shape, onnxruntime, random_floats, reference};
use crate::adapter::{Adapter, Inputs};

/// Outputs are about 1 in size, and rounding the activations to 8 bits moves them by about 0.004.
const TOLERANCE: f64 = 0.03;

pub fn run(bench: &mut Bench, series: &Series, rng: &mut Rng) {
    let Series { op, cpu, threads, shapes } = *series;
    bench.variant(op, gemm_q4::selected().name());
    let ggml = cpu.ggml(bench).and_then(|file| Adapter::open(bench, "ggml", file));
    let environment = if cpu.held_to_avx2 {
        bench.skip(&format!("{op} by onnxruntime"), "it cannot be held to AVX2");
        None
    } else {
        bench.require("onnxruntime", onnxruntime::environment())
    };

    // 4-bit weights serve up to 128 rows. The format needs whole blocks, and ggml needs whole groups of 8 columns.
    for shape in shapes.iter().filter(|shape| shape.m <= 128) {
        let shape @ Shape { m, n, k } =
            Shape { n: shape.n.next_multiple_of(8), k: shape.k.next_multiple_of(32), ..*shape };
        let a = &*random_floats(m * k, rng);
        let mut weight = |_| (rng.f32() * 6.0 - 3.0) / (k as f32).sqrt();
        let blocks: Vec<_> = (0..n * k / 32).map(|_| BlockQ4::quantize(&std::array::from_fn(&mut weight))).collect();
        let b: Vec<f32> = blocks.iter().flat_map(BlockQ4::weights).collect();
        let expected: Vec<_> = reference(shape, a, |j, p| b[j * k + p].into()).iter().map(|&sum| sum as f32).collect();

        let weights = pack_q4(n, k, &blocks);
        let inputs = Inputs { shape, a, b: &blocks, bias_and_scales: None, threads };
        // SAFETY: the adapter takes floats, m by k, and Q4_0 blocks, and reads nothing beyond them.
        let mut peers = Vec::from_iter(ggml.and_then(|ggml| unsafe { ggml.prepare(bench, &inputs) }));
        if let Some(environment) = environment {
            let peer = onnxruntime::prepare(environment, shape, a, &blocks, threads);
            peers.extend(bench.require(&format!("{op} {shape} by onnxruntime"), peer));
        }
        let ours = |c: &mut [f32]| {
            let (a, finish, c) = (Matrix::new(m, k, a), Finish::default(), MatrixMut::new(m, n, c));
            if threads > 1 { parallel::gemm_q4(a, &weights, finish, c) } else { gemm_q4(a, &weights, finish, c) }
        };
        series.case(bench, shape, &expected, TOLERANCE, cpu.i8_peak).ours(ours).with(peers).run();
    }
}
