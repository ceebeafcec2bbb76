//! The matrix products. Everyone packs weights beforehand if they can, and quantising activations is always timed.

mod float;
mod int8;
mod onnxruntime;
mod q4;

use std::fmt;

use fastrand::Rng;
use harness::{Aligned, Bench, Case, Element};

use crate::cpu::Cpu;
pub use float::EVERY_TINY;

/// `m` rows of `k` inputs give `n` outputs each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    fn square(size: usize) -> Self {
        Self { m: size, n: size, k: size }
    }

    fn operations(self) -> f64 {
        2.0 * (self.m * self.n * self.k) as f64
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.m, self.n, self.k)
    }
}

const MODEL_SHAPES: [[usize; 3]; 8] = [
    [1, 4096, 4096],
    [1, 768, 768],
    [8, 768, 768],
    [16, 1536, 384],
    [128, 1536, 384],
    [128, 768, 3072],
    [12544, 32, 27],
    [49, 1024, 512],
];

/// One operation's measurements.
struct Series<'a> {
    op: &'static str,
    cpu: &'a Cpu,
    threads: usize,
    shapes: &'a [Shape],
}

impl Series<'_> {
    /// Starts the comparison at one shape. `peak` is that of one core.
    fn case<'a, T: Element>(
        &self,
        bench: &'a mut Bench,
        shape: Shape,
        expected: &'a [T],
        tolerance: f64,
        peak: Option<f64>,
    ) -> Case<'a, T> {
        let mut case = bench.case(self.op, shape, expected, tolerance);
        if let Some(peak) = peak {
            case = case.work(shape.operations(), peak * self.threads as f64);
        }
        if self.cpu.held_to_avx2 {
            case = case.capped();
        }
        if self.threads > 1 { case.threaded() } else { case }
    }
}

type Measure = fn(&mut Bench, &Series, &mut Rng);

/// Squares, the models' shapes, and four odd ones.
fn shapes(rng: &mut Rng) -> Vec<Shape> {
    let mut shapes: Vec<_> = [32, 64, 128, 256, 512, 1024].map(Shape::square).into();
    shapes.extend(MODEL_SHAPES.map(|[m, n, k]| Shape { m, n, k }));
    let mut odd = |most: usize| rng.usize(most / 16..most) | 1;
    shapes.extend([16, 64, 128, 128].map(|rows| Shape { m: odd(rows), n: odd(1200), k: odd(1200) }));
    shapes
}

pub fn run_on_one_core(bench: &mut Bench, cpu: &Cpu) {
    // rten works on rayon's threads. With this one as the pool, it pays for no hand-over.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
    let _pool = pool.expect("this thread is in no pool yet");
    let mut rng = Rng::with_seed(bench.seed());
    let shapes = shapes(&mut rng);
    let operations: [(_, Measure); _] =
        [("gemm_q4", q4::run), ("gemm_i8", int8::run), ("gemm_f32", float::run), ("matmul_f32", float::run_unpacked)];
    for (op, measure) in operations {
        if bench.wants(op) {
            // A copy, so that a filter does not change the sizes.
            measure(bench, &Series { op, cpu, threads: 1, shapes: &shapes }, &mut rng.clone());
        }
    }
    if bench.names(EVERY_TINY) {
        float::run_every_tiny(bench, cpu, &mut rng);
    }
}

pub fn run_on_all_cores(bench: &mut Bench, cpu: &Cpu) {
    /// Under this many multiplications, nobody gains from a second thread.
    const LEAST_WORK: usize = 1 << 21;
    let mut rng = Rng::with_seed(bench.seed());
    let mut shapes = shapes(&mut rng);
    shapes.retain(|shape| shape.m * shape.n * shape.k >= LEAST_WORK);
    let operations: [(_, Measure); _] =
        [("parallel_q4", q4::run), ("parallel_i8", int8::run), ("parallel_f32", float::run)];
    for (op, measure) in operations {
        if !bench.wants(op) {
            continue;
        }
        match rayon::current_num_threads() {
            1 => bench.skip(op, "there is only one core"),
            threads => {
                bench.note(op, format!("{threads} threads"));
                measure(bench, &Series { op, cpu, threads, shapes: &shapes }, &mut rng.clone());
            }
        }
    }
}

fn random_floats(length: usize, rng: &mut Rng) -> Aligned<f32> {
    (0..length).map(|_| rng.f32() * 2.0 - 1.0).collect()
}

/// The product in f64, which is also exact for bytes. `b(j, p)` is the weight from input `p` to output `j`.
fn reference<T: Copy + Into<f64>>(shape: Shape, a: &[T], b: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let Shape { m, n, k } = shape;
    let mut c = vec![0.0; m * n];
    for p in 0..k {
        let weights: Vec<f64> = (0..n).map(|j| b(j, p)).collect();
        for (i, row) in c.chunks_mut(n).enumerate() {
            let input: f64 = a[i * k + p].into();
            row.iter_mut().zip(&weights).for_each(|(sum, weight)| *sum += input * weight);
        }
    }
    c
}
