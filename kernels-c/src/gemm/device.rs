//! The views that a product takes on a device, where the CPU's take slices.
//!
//! ```no_run
//! use kernwright_kernels::device::{Finish, Matrix, MatrixMut};
//! use kernwright_kernels::{Activation, Layout, gemm_f32, pack_f32};
//!
//! # fn on(queue: &kernwright_runtime::Queue) -> kernwright_runtime::Result<()> {
//! let weights = pack_f32::launch(queue, 2, 3, Layout::RowPerOutput, &queue.upload(&[1.0; 6])?)?;
//! let (a, bias, mut c) = (queue.upload(&[1.0, 2.0, 3.0])?, queue.upload(&[0.5, 0.0])?, queue.zeros(2)?);
//! let finish = Finish { bias: Some(&bias), activation: Activation::Relu };
//! gemm_f32::launch(queue, Matrix::new(1, 3, &a), &weights, finish, MatrixMut::new(1, 2, &mut c))
//! # }
//! ```

use core::ops::Range;

use kernwright_runtime::{Buffer, Element, Error, Packed, Queue, Result, Slice, SliceMut};

use super::matrix::Shape;
use super::{Activation, Layout, shape_mismatch};
use crate::generated::{self, WeightsF32};

/// Rows of `D`, which is part of a buffer. A launch checks that they lie within it.
pub struct View<D> {
    shape: Shape,
    data: D,
}

/// A matrix to read.
pub type Matrix<'a, T> = View<Slice<'a, T>>;
/// A matrix to write. The gaps between its rows are left alone.
pub type MatrixMut<'a, T> = View<SliceMut<'a, T>>;

impl<D> View<D> {
    /// Rows with no gaps, from the start of `data`.
    pub fn new(rows: usize, columns: usize, data: impl Into<D>) -> Self {
        Self::strided(rows, columns, columns, data)
    }

    /// Rows that start `stride` elements apart.
    pub fn strided(rows: usize, columns: usize, stride: usize, data: impl Into<D>) -> Self {
        Self { shape: Shape { rows, columns, stride }, data: data.into() }
    }
}

/// What follows a product. The default does nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Finish<'a> {
    /// Added to each row: one value for each column of the whole weights, even with a [`Band`].
    pub bias: Option<&'a Buffer<f32>>,
    /// Applied after the bias.
    pub activation: Activation,
}

/// Some columns of packed weights. A reference to weights converts to all of them.
#[derive(Debug)]
pub struct Band<'a, W> {
    weights: &'a Packed<W>,
    columns: Range<usize>,
}

impl<'a, W> Band<'a, W> {
    /// `columns` must start at a multiple of [`BAND_COLUMNS`](crate::BAND_COLUMNS).
    pub fn new(weights: &'a Packed<W>, columns: Range<usize>) -> Self {
        Self { weights, columns }
    }

    /// The outputs and the inputs of the whole weights.
    fn n_and_k(weights: &Packed<W>) -> (usize, usize) {
        (weights.dims()[0] as usize, weights.dims()[1] as usize)
    }

    /// This band's share of `values`, which has one for each column of the whole weights.
    fn share<'v, T: Element>(&self, name: &str, values: &'v Buffer<T>) -> Result<Slice<'v, T>> {
        let (n, _) = Self::n_and_k(self.weights);
        if values.len() != n {
            return Err(Error::invalid(format!("`{name}` has {} elements, but there are {n} outputs", values.len())));
        }
        values.slice(self.columns.clone())
    }
}

impl<'a, W> From<&'a Packed<W>> for Band<'a, W> {
    fn from(weights: &'a Packed<W>) -> Self {
        Self::new(weights, 0..Self::n_and_k(weights).0)
    }
}

/// The variants of [`pack_f32()`](crate::pack_f32()), and its launch.
pub mod pack_f32 {
    use super::{Layout, Packed, Queue, Result, Slice, WeightsF32, generated};
    pub use crate::generated::pack_f32::*;

    /// Enqueues [`pack_f32()`](crate::pack_f32()) on a device, and returns without waiting for it.
    ///
    /// # Errors
    /// Where the CPU function would panic, if `b` belongs to another device, or if the driver fails.
    pub fn launch<'a>(
        queue: &Queue,
        n: usize,
        k: usize,
        layout: Layout,
        b: impl Into<Slice<'a, f32>>,
    ) -> Result<Packed<WeightsF32>> {
        generated::pack_f32::launch(queue, n, k, layout.is_transposed(), b)
    }
}

/// The variants of [`gemm_f32()`](crate::gemm_f32()), and its launch.
pub mod gemm_f32 {
    use super::{Band, Error, Finish, Matrix, MatrixMut, Queue, Result, WeightsF32, generated, shape_mismatch};
    pub use crate::generated::gemm_f32::*;

    /// Enqueues [`gemm_f32()`](crate::gemm_f32()) on a device, and returns without waiting for it.
    ///
    /// # Errors
    /// Where the CPU function would panic, if a buffer belongs to another device, or if the driver fails.
    pub fn launch<'w>(
        queue: &Queue,
        a: Matrix<'_, f32>,
        weights: impl Into<Band<'w, WeightsF32>>,
        finish: Finish<'_>,
        c: MatrixMut<'_, f32>,
    ) -> Result<()> {
        let band = weights.into();
        let (first, count) = (band.columns.start, band.columns.len());
        if let Some(mismatch) = shape_mismatch(a.shape, Band::n_and_k(band.weights).1, count, c.shape) {
            return Err(Error::invalid(mismatch));
        }
        let bias = finish.bias.map(|bias| band.share("bias", bias)).transpose()?;
        generated::gemm_f32::launch(
            queue,
            a.shape.rows,
            a.data,
            a.shape.stride,
            band.weights,
            first,
            count,
            bias,
            finish.activation,
            c.data,
            c.shape.stride,
        )
    }
}
