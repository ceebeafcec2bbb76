//! Matrix products over views. Each checks its shapes, then calls the generated wrapper of the same name.

mod block;
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub mod device;
mod matrix;
#[cfg(feature = "rayon")]
pub mod parallel;
mod weights;

use alloc::format;
use alloc::string::String;

use matrix::Shape;
pub use matrix::{Matrix, MatrixMut};
pub use weights::{BAND_COLUMNS, Band, Layout, pack_f32, pack_i8, pack_q4_bytes};

use crate::generated::{self, WeightsF32, WeightsI8, WeightsQ4};

/// A function that is applied to each output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Activation {
    /// The output is left as it is.
    #[default]
    None = 0,
    /// `max(x, 0)`, keeping NaN.
    Relu = 1,
    /// GELU in its erf form, to within 2e-6.
    Gelu = 2,
}

/// What follows a product with a float output. The default does nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Finish<'a> {
    /// Added to each row: one value for each column of the whole weights, even with a [`Band`].
    pub bias: Option<&'a [f32]>,
    /// Applied after the bias.
    pub activation: Activation,
}

/// How [`gemm_i8`] turns its exact sums into bytes. Slices have one value for each column of the whole weights.
#[derive(Clone, Copy, Debug)]
pub struct Requantize<'a> {
    /// The input's scale times each column's, over the output's. They should be finite.
    pub scales: &'a [f32],
    /// Added to the sums, before scaling. The addition wraps.
    pub bias: Option<&'a [i32]>,
    /// The input that stands for zero.
    pub input_zero: i8,
    /// The output that stands for zero.
    pub output_zero: i8,
    /// The least output. Setting it to `output_zero` gives ReLU.
    pub lowest: i8,
    /// The greatest output.
    pub highest: i8,
}

impl<'a> Requantize<'a> {
    /// No bias, zero points of 0, and the whole range of a byte.
    pub fn new(scales: &'a [f32]) -> Self {
        Self { scales, bias: None, input_zero: 0, output_zero: 0, lowest: i8::MIN, highest: i8::MAX }
    }
}

/// `c = activation(a * weights + bias)` in f32.
///
/// ```
/// use kernwright_kernels::{Activation, Finish, Layout, Matrix, MatrixMut, gemm_f32, pack_f32};
///
/// let weights = pack_f32(2, 3, Layout::RowPerOutput, &[1.0, 1.0, 1.0, -1.0, 0.0, 0.0]);
/// let finish = Finish { bias: Some(&[0.5, 0.0]), activation: Activation::Relu };
/// let mut c = [0.0; 2];
/// gemm_f32(Matrix::new(1, 3, &[1.0, 2.0, 3.0]), &weights, finish, MatrixMut::new(1, 2, &mut c));
/// assert_eq!(c, [6.5, 0.0]);
/// ```
///
/// # Panics
/// If shapes disagree. So do the other products.
#[track_caller]
pub fn gemm_f32<'w>(a: Matrix<f32>, weights: impl Into<Band<'w, WeightsF32>>, finish: Finish, c: MatrixMut<f32>) {
    float_product(generated::gemm_f32, a, weights.into(), finish, c);
}

/// `c = activation(a * weights + bias)` with 4-bit weights. `a` is rounded to 8 bits, with a scale for every 32 values.
#[track_caller]
pub fn gemm_q4<'w>(a: Matrix<f32>, weights: impl Into<Band<'w, WeightsQ4>>, finish: Finish, c: MatrixMut<f32>) {
    float_product(generated::gemm_q4, a, weights.into(), finish, c);
}

/// `c = activation(a * weights * scales + bias)` with 8-bit weights and a scale for each of their columns. `a` is
/// rounded to 8 bits, with a scale for each row.
#[track_caller]
pub fn gemm_i8_f32<'w>(
    a: Matrix<f32>,
    weights: impl Into<Band<'w, WeightsI8>>,
    scales: &[f32],
    finish: Finish,
    c: MatrixMut<f32>,
) {
    let band = weights.into();
    let scales = band.share("scales", scales);
    let kernel = |m, a: &_, a_stride, weights: &_, first, count, bias: Option<&_>, activation, c: &mut _, c_stride| {
        generated::gemm_i8_f32(m, a, a_stride, weights, first, count, bias, scales, activation, c, c_stride);
    };
    float_product(kernel, a, band, finish, c);
}

/// `c = clamp(round(((a - input_zero) * weights + bias) * scales) + output_zero, lowest, highest)`.
///
/// The sums are exact. Each is converted to f32, scaled, and rounded with ties to even, so all variants agree.
#[track_caller]
pub fn gemm_i8<'w>(a: Matrix<i8>, weights: impl Into<Band<'w, WeightsI8>>, requantize: Requantize, c: MatrixMut<i8>) {
    let band = weights.into();
    check_shapes(a.shape, band.k, band.count, c.shape);
    let Requantize { scales, bias, input_zero, output_zero, lowest, highest } = requantize;
    assert!(lowest <= highest, "`lowest` is {lowest}, above `highest`, which is {highest}");
    let bias = bias_of(&band, bias);
    generated::gemm_i8(
        a.shape.rows,
        a.data,
        a.shape.stride,
        input_zero,
        band.weights,
        band.first,
        band.count,
        bias,
        band.share("scales", scales),
        output_zero,
        lowest,
        highest,
        c.data,
        c.shape.stride,
    );
}

/// `c = a * b` for views that change at each call, such as attention's. Nothing is packed beforehand.
#[track_caller]
pub fn matmul_f32_strided(a: Matrix<f32>, b: Matrix<f32>, layout: Layout, c: MatrixMut<f32>) {
    let (k, n) = match layout {
        Layout::RowPerInput => (b.shape.rows, b.shape.columns),
        Layout::RowPerOutput => (b.shape.columns, b.shape.rows),
    };
    check_shapes(a.shape, k, n, c.shape);
    let (m, a_stride, b_stride, c_stride) = (a.shape.rows, a.shape.stride, b.shape.stride, c.shape.stride);
    generated::matmul_f32_strided(
        m,
        n,
        k,
        a.data,
        a_stride,
        layout.is_transposed(),
        b.data,
        b_stride,
        c.data,
        c_stride,
    );
}

#[inline]
#[track_caller]
fn float_product<W>(
    kernel: impl FnOnce(usize, &[f32], usize, &W, usize, usize, Option<&[f32]>, Activation, &mut [f32], usize),
    a: Matrix<f32>,
    band: Band<W>,
    finish: Finish,
    c: MatrixMut<f32>,
) {
    check_shapes(a.shape, band.k, band.count, c.shape);
    let bias = bias_of(&band, finish.bias);
    let Band { weights, first, count, .. } = band;
    kernel(
        a.shape.rows,
        a.data,
        a.shape.stride,
        weights,
        first,
        count,
        bias,
        finish.activation,
        c.data,
        c.shape.stride,
    );
}

#[track_caller]
fn bias_of<'b, T, W>(band: &Band<W>, bias: Option<&'b [T]>) -> Option<&'b [T]> {
    Some(band.share("bias", bias?))
}

#[inline]
#[track_caller]
fn check_shapes(a: Shape, k: usize, n: usize, c: Shape) {
    if let Some(mismatch) = shape_mismatch(a, k, n, c) {
        panic!("{mismatch}");
    }
}

/// Why `a` times a matrix of `k` inputs and `n` outputs is not `c`.
#[inline]
fn shape_mismatch(a: Shape, k: usize, n: usize, c: Shape) -> Option<String> {
    if a.columns != k {
        Some(format!("`a` has {} columns, but the other matrix takes {k} inputs", a.columns))
    } else if (c.rows, c.columns) != (a.rows, n) {
        Some(format!("`c` is {} x {}, not {} x {n}", c.rows, c.columns, a.rows))
    } else {
        None
    }
}
