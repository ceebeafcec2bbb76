//! `gemm_f32`, and `matmul_f32` for the tiny sizes. Not every peer has a bias, so nobody adds one.

use std::hint::black_box;

use fastrand::Rng;
use harness::{Bench, Contender, FASTEST};
use kernwright_kernels::{Finish, Layout, Matrix, MatrixMut, gemm_f32, matmul_f32, pack_f32};
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;

use super::adapter::{Adapter, Inputs};
use super::{Shape, random_floats, reference};
use crate::cpu::Cpu;

/// Each tiny size, and its goal against the Rust crates.
const TINY: [(usize, f64); 3] = [(4, 8.0), (8, 4.0), (16, 1.7)];
/// How many more shapes are drawn, with each size under 16.
const ODD_TINY: usize = 8;

pub fn run(bench: &mut Bench, cpu: &Cpu, shapes: &[Shape], rng: &mut Rng) {
    bench.variant("gemm_f32", gemm_f32::selected().name());
    bench.goal("gemm_f32", "openblas", 1.0);
    bench.goal("gemm_f32", FASTEST, 0.95);
    for (size, ratio) in TINY {
        for peer in ["gemm", "rten"] {
            bench.goal_at("gemm_f32", &[&Shape::square(size).to_string()], peer, ratio);
        }
    }
    if cpu.held_to_avx2 {
        bench.skip("gemm_f32 by gemm and rten", "they cannot be held to AVX2");
    }
    let adapters = ["openblas", "libxsmm", "onednn"].map(|name| Adapter::open(bench, name, name));

    let mut tiny: Vec<Shape> = TINY.map(|(size, _)| Shape::square(size)).into();
    tiny.extend((0..ODD_TINY).map(|_| Shape { m: rng.usize(1..16), n: rng.usize(1..16), k: rng.usize(1..16) }));
    for &shape in tiny.iter().chain(shapes) {
        let Shape { m, n, k } = shape;
        let (a, b) = (&*random_floats(m * k, rng), &*random_floats(k * n, rng));
        let expected: Vec<_> = reference(shape, a, |j, p| b[p * n + j].into()).iter().map(|&sum| sum as f32).collect();
        let weights = pack_f32(n, k, Layout::RowPerInput, b);
        // Hidden from the optimiser, which would otherwise lift our length checks out of the timed loop.
        let ours = if m * n * k <= 16 * 16 * 16 {
            Contender::ours(|c| matmul_f32(black_box(m), n, k, a, b, c))
        } else {
            Contender::ours(|c| gemm_f32(Matrix::new(m, k, a), &weights, Finish::default(), MatrixMut::new(m, n, c)))
        };
        let inputs = Inputs { shape, a, b, bias_and_scales: None };
        // SAFETY: these adapters take floats, m by k and k by n, and read nothing beyond them.
        let peers = adapters.iter().flatten().filter_map(|adapter| unsafe { adapter.prepare(bench, &inputs) });
        let peers: Vec<_> = peers.collect();
        let crates = (!cpu.held_to_avx2).then(|| [gemm_crate(shape, a, b), rten(shape, a, b)]);
        let mut case = bench.case("gemm_f32", shape, &expected, 1e-3);
        if let Some(peak) = cpu.f32_peak {
            case = case.work(shape.operations(), peak);
        }
        case.with([ours]).with(peers).with(crates.into_iter().flatten()).run();
    }
}

fn gemm_crate<'a>(Shape { m, n, k }: Shape, a: &'a [f32], b: &'a [f32]) -> Contender<'a, f32> {
    Contender::peer("gemm", move |c: &mut [f32]| {
        assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
        let (a, b, c, wide, deep) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), n as isize, k as isize);
        let serial = gemm::Parallelism::None;
        // SAFETY: the three matrices are dense and row-major, with the lengths checked above.
        unsafe { gemm::gemm(m, n, k, c, 1, wide, false, a, 1, deep, b, 1, wide, 0.0, 1.0, false, false, false, serial) }
    })
}

fn rten<'a>(Shape { m, n, k }: Shape, a: &'a [f32], b: &'a [f32]) -> Contender<'a, f32> {
    let executor = GemmExecutor::<f32>::new();
    let (a, b) = (NdTensorView::from_data([m, k], a), NdTensorView::from_data([k, n], b));
    let packed = executor.prepack_b(b);
    Contender::peer("rten", move |c| {
        // Its kernel for one row takes only weights that are not packed.
        let b = if m == 1 { GemmInputB::Unpacked(b) } else { GemmInputB::Packed(&packed) };
        executor.gemm(c, GemmInputA::Unpacked(a), b, GemmOptions::default()).expect("the shapes agree");
    })
}
