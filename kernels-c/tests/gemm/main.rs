//! The matrix products against f64, on every variant that this CPU can run.

mod accuracy;
mod extremes;
mod splitting;
mod wrong_calls;

use std::array;

use fastrand::Rng;
use kernwright_kernels::{BlockQ4, Matrix, MatrixMut};

/// Sizes as (m, n, k): empty ones, ones past each block of rows and of depth, every tile, and a seeded sample.
fn shapes(rng: &mut Rng) -> Vec<(usize, usize, usize)> {
    let mut shapes = vec![(0, 5, 7), (5, 0, 7), (5, 7, 0), (4, 4, 4), (8, 8, 8), (16, 16, 16)];
    shapes.extend([(1, 131, 70), (1, 70, 333), (2, 131, 33), (301, 3, 5), (50, 2, 1100), (3, 1, 32_768)]);
    for m in 1..=8 {
        shapes.extend([3, 7, 11, 16, 23, 32, 45, 64].map(|n| (m, n, rng.usize(1..9))));
    }
    shapes.extend((0..8).map(|_| (rng.usize(1..15), rng.usize(1..100), rng.usize(1..80))));
    shapes
}

fn floats(rng: &mut Rng, length: usize) -> Vec<f32> {
    (0..length).map(|_| rng.f32() * 2.0 - 1.0).collect()
}

fn bytes(rng: &mut Rng, length: usize) -> Vec<i8> {
    (0..length).map(|_| rng.i8(..)).collect()
}

fn blocks(rng: &mut Rng, weights: usize) -> Vec<BlockQ4> {
    (0..weights / 32).map(|_| BlockQ4::quantize(&array::from_fn(|_| rng.f32() * 2.0 - 1.0))).collect()
}

/// Runs `product` on views with gaps between their rows, checks that it leaves the gaps alone, and returns `c`.
fn through_views<T: Copy + PartialEq + From<i8>>(
    (m, n, k): (usize, usize, usize),
    a: &[T],
    product: impl FnOnce(Matrix<T>, MatrixMut<T>),
) -> Vec<T> {
    let gap = T::from(77);
    let spaced: Vec<T> = (0..m).flat_map(|i| a[i * k..][..k].iter().copied().chain([gap; 3])).collect();
    let mut c = vec![gap; m * (n + 2)];
    product(Matrix::strided(m, k, k + 3, &spaced), MatrixMut::strided(m, n, n + 2, &mut c));
    assert!(c.chunks(n + 2).all(|row| row[n..] == [gap; 2]), "a gap was written at {m}x{n}x{k}");
    c.chunks(n + 2).flat_map(|row| &row[..n]).copied().collect()
}

fn transpose<T: Copy>(rows: usize, columns: usize, data: &[T]) -> Vec<T> {
    (0..rows * columns).map(|at| data[at % rows * columns + at / rows]).collect()
}
