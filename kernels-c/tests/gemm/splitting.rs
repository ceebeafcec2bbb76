//! However a product is cut up, its outputs are the same to the bit.

use std::fmt::Debug;
use std::ops::Range;

use fastrand::Rng;
use kernwright_kernels::*;

use crate::{blocks, bytes, floats, through_views};

/// `product` computes the given columns.
fn check_pieces<T: Copy + PartialEq + Debug + From<i8>>(
    shape @ (m, n, k): (usize, usize, usize),
    a: &[T],
    product: impl Fn(Matrix<T>, Range<usize>, MatrixMut<T>),
) {
    let whole = through_views(shape, a, |a, c| product(a, 0..n, c));
    for row in [0, 1, m / 2, m] {
        let pieces = through_views(shape, a, |a, c| {
            let (above, below) = c.split_at_row(row);
            for (rows, mut c) in [(0..row, above), (row..m, below)] {
                for columns in [0..32, 32..32, 32..96, 96..n] {
                    product(a.part(rows.clone(), 0..k), columns.clone(), c.part(0..rows.len(), columns));
                }
            }
        });
        assert_eq!(pieces, whole, "split at row {row}");
    }
}

#[test]
fn bands_and_rows_give_the_whole() {
    let rng = &mut Rng::with_seed(7);
    let shape @ (m, n, k) = (9, 107, 96);
    let (a, bias, scales) = (floats(rng, m * k), floats(rng, n), floats(rng, n));
    let finish = Finish { bias: Some(&bias), activation: Activation::Gelu };
    let weights = pack_f32(n, k, Layout::RowPerInput, &floats(rng, n * k));
    check_pieces(shape, &a, |a, columns, c| gemm_f32(a, weights.band(columns), finish, c));
    let weights = pack_q4(n, k, &blocks(rng, n * k));
    check_pieces(shape, &a, |a, columns, c| gemm_q4(a, weights.band(columns), finish, c));
    let weights = pack_i8(n, k, Layout::RowPerInput, &bytes(rng, n * k));
    check_pieces(shape, &a, |a, columns, c| gemm_i8_f32(a, weights.band(columns), &scales, finish, c));
    let (scales, bias): (Vec<_>, Vec<_>) = scales.iter().map(|scale| (scale / 512.0, rng.i32(-9000..9000))).unzip();
    let requantize = Requantize { bias: Some(&bias), ..Requantize::new(&scales) };
    check_pieces(shape, &bytes(rng, m * k), |a, columns, c| gemm_i8(a, weights.band(columns), requantize, c));
}

#[cfg(feature = "rayon")]
#[test]
fn threads_give_what_one_thread_gives() {
    let rng = &mut Rng::with_seed(8);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    // Split by rows, by columns, and not at all.
    for shape @ (m, n, k) in [(400, 41, 608), (5, 650, 3072), (3, 40, 32), (0, 650, 4096), (0, 0, 0)] {
        let (a, bias, scales) = (floats(rng, m * k), floats(rng, n), vec![1e-4; n]);
        let finish = Finish { bias: Some(&bias), activation: Activation::Relu };
        let weights_f32 = pack_f32(n, k, Layout::RowPerInput, &floats(rng, n * k));
        let weights_q4 = pack_q4(n, k, &blocks(rng, n * k));
        let weights_i8 = pack_i8(n, k, Layout::RowPerInput, &bytes(rng, n * k));
        let a_bytes = bytes(rng, m * k);
        macro_rules! compare {
            ($product:ident, $a:expr, $($argument:expr),*) => {
                let threaded = pool.install(|| through_views(shape, $a, |a, c| parallel::$product(a, $($argument),*, c)));
                let from_outside = through_views(shape, $a, |a, c| parallel::$product(a, $($argument),*, c));
                let alone = through_views(shape, $a, |a, c| $product(a, $($argument),*, c));
                assert!(threaded == alone && from_outside == alone, "{shape:?}");
            };
        }
        compare!(gemm_f32, &a, &weights_f32, finish);
        compare!(gemm_q4, &a, &weights_q4, finish);
        compare!(gemm_i8_f32, &a, &weights_i8, &scales, finish);
        compare!(gemm_i8, &a_bytes, &weights_i8, Requantize::new(&scales));
    }
}
