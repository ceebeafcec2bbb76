//! `gemm_f32` and `matmul_f32`. Not every peer has a bias, so nobody adds one.

use std::hint::black_box;

use fastrand::Rng;
use harness::{Bench, Contender};
use kernwright_kernels::{Finish, Layout, Matrix, MatrixMut, gemm_f32, matmul_f32, pack_f32, parallel};
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;

use super::{Series, Shape, random_floats, reference};
use crate::adapter::{Adapter, Inputs};
use crate::cpu::Cpu;

/// All 4,096 shapes with no side over 16. They are measured only when this is named.
pub const EVERY_TINY: &str = "every_tiny_f32";
const LARGEST_TINY: usize = 16;
/// How many shapes are drawn with each side under 16.
const ODD_TINY: usize = 8;

#[derive(Clone, Copy)]
enum Peer {
    Adapter(Adapter),
    GemmCrate,
    Rten,
}

#[derive(Clone, Copy)]
enum Weights {
    Packed,
    Plain,
}

/// Opens the named peers, but for those that cannot be held to the CPU's cap.
fn open(bench: &mut Bench, series: &Series, names: &[&'static str]) -> Vec<Peer> {
    bench.variant(series.op, gemm_f32::selected().name());
    let mut peers = Vec::new();
    for &name in names {
        match name {
            "gemm" | "rten" if series.cpu.held_to_avx2 => {
                bench.skip(&format!("{} by {name}", series.op), "it cannot be held to AVX2");
            }
            "libxsmm" if !cfg!(target_arch = "x86_64") => bench.skip(name, "this version is only for x86-64"),
            "gemm" => peers.push(Peer::GemmCrate),
            "rten" => peers.push(Peer::Rten),
            _ => peers.extend(Adapter::open(bench, name, name).map(Peer::Adapter)),
        }
    }
    peers
}

/// Weights are packed beforehand by whoever can, but ours are not at the tiny sizes.
pub fn run(bench: &mut Bench, series: &Series, rng: &mut Rng) {
    let mut peers = open(bench, series, &["openblas", "onednn", "gemm", "rten"]);
    if series.threads == 1 {
        peers.extend(open(bench, series, &["libxsmm"]));
        let mut tiny: Vec<Shape> = [4, 8, LARGEST_TINY].map(Shape::square).into();
        let mut side = || rng.usize(1..LARGEST_TINY);
        tiny.extend((0..ODD_TINY).map(|_| Shape { m: side(), n: side(), k: side() }));
        for shape in tiny {
            compare(bench, series, shape, Weights::Plain, &peers, rng);
        }
    }
    for &shape in series.shapes {
        compare(bench, series, shape, Weights::Packed, &peers, rng);
    }
}

/// Nobody packs anything beforehand.
pub fn run_unpacked(bench: &mut Bench, series: &Series, rng: &mut Rng) {
    let peers = open(bench, series, &["openblas", "libxsmm", "gemm"]);
    for &shape in series.shapes {
        compare(bench, series, shape, Weights::Plain, &peers, rng);
    }
}

pub fn run_every_tiny(bench: &mut Bench, cpu: &Cpu, rng: &mut Rng) {
    let series = Series { op: EVERY_TINY, cpu, threads: 1, shapes: &[] };
    let peers = open(bench, &series, &["libxsmm"]);
    for m in 1..=LARGEST_TINY {
        for n in 1..=LARGEST_TINY {
            for k in 1..=LARGEST_TINY {
                compare(bench, &series, Shape { m, n, k }, Weights::Plain, &peers, rng);
            }
        }
    }
}

fn compare(bench: &mut Bench, series: &Series, shape: Shape, weights: Weights, peers: &[Peer], rng: &mut Rng) {
    let (Shape { m, n, k }, threads) = (shape, series.threads);
    let (a, b) = (&*random_floats(m * k, rng), &*random_floats(k * n, rng));
    let expected: Vec<_> = reference(shape, a, |j, p| b[p * n + j].into()).iter().map(|&sum| sum as f32).collect();
    let (packed, finish) = (pack_f32(n, k, Layout::RowPerInput, b), Finish::default());
    let mut contenders = vec![match weights {
        // Hidden from the optimiser, which would otherwise lift our length checks out of the timed loop.
        Weights::Plain => Contender::ours(move |c| matmul_f32(black_box(m), n, k, a, b, c)),
        Weights::Packed if threads > 1 => {
            Contender::ours(|c| parallel::gemm_f32(Matrix::new(m, k, a), &packed, finish, MatrixMut::new(m, n, c)))
        }
        Weights::Packed => {
            Contender::ours(|c| gemm_f32(Matrix::new(m, k, a), &packed, finish, MatrixMut::new(m, n, c)))
        }
    }];
    let inputs = Inputs { shape, a, b, bias_and_scales: None, threads };
    for peer in peers {
        match peer {
            // SAFETY: these adapters take floats, m by k and k by n, and read nothing beyond them.
            Peer::Adapter(adapter) => contenders.extend(unsafe { adapter.prepare(bench, &inputs) }),
            Peer::GemmCrate => contenders.push(gemm_crate(shape, a, b, threads)),
            Peer::Rten => contenders.push(rten(shape, a, b)),
        }
    }
    series.case(bench, shape, &expected, 1e-3, series.cpu.f32_peak).with(contenders).run();
}

fn gemm_crate<'a>(Shape { m, n, k }: Shape, a: &'a [f32], b: &'a [f32], threads: usize) -> Contender<'a, f32> {
    let cores = if threads > 1 { gemm::Parallelism::Rayon(threads) } else { gemm::Parallelism::None };
    Contender::peer("gemm", move |c: &mut [f32]| {
        assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
        let (a, b, c, wide, deep) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), n as isize, k as isize);
        // SAFETY: the three matrices are dense and row-major, with the lengths checked above.
        unsafe { gemm::gemm(m, n, k, c, 1, wide, false, a, 1, deep, b, 1, wide, 0.0, 1.0, false, false, false, cores) }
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
