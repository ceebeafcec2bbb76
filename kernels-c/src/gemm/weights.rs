//! Packing weights, and taking bands of their columns.

use alloc::vec::Vec;
use core::ops::Range;

use crate::generated::{self, BlockQ4, WeightsF32, WeightsI8, WeightsQ4};

/// A [`Band`] starts at a multiple of this many columns.
pub const BAND_COLUMNS: usize = 32;

/// How the second matrix of a product, with `k` inputs and `n` outputs, is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `k` rows of `n`, as in `a * b`.
    RowPerInput,
    /// `n` rows of `k`, as PyTorch's `Linear` and GGUF store weights, and as attention's keys lie.
    RowPerOutput,
}

impl Layout {
    pub(super) fn is_transposed(self) -> bool {
        self == Self::RowPerOutput
    }
}

/// Packs weights for [`gemm_f32`](crate::gemm_f32()). Panics unless `b` has `n * k` elements.
#[track_caller]
pub fn pack_f32(n: usize, k: usize, layout: Layout, b: &[f32]) -> WeightsF32 {
    generated::pack_f32(n, k, layout.is_transposed(), b)
}

/// Packs weights for [`gemm_i8`](crate::gemm_i8()) and [`gemm_i8_f32`](crate::gemm_i8_f32()).
///
/// Panics unless `b` has `n * k` elements and `k` is at most 32,768, which keeps every sum within 32 bits.
#[track_caller]
pub fn pack_i8(n: usize, k: usize, layout: Layout, b: &[i8]) -> WeightsI8 {
    generated::pack_i8(n, k, layout.is_transposed(), b)
}

/// Packs the bytes of a GGUF Q4_0 tensor with `n` rows of `k` weights, for [`gemm_q4`](crate::gemm_q4()).
///
/// Panics unless `k` is a multiple of 32 and there are 18 bytes for every 32 weights.
#[track_caller]
pub fn pack_q4_bytes(n: usize, k: usize, bytes: &[u8]) -> WeightsQ4 {
    assert!(bytes.len() % 18 == 0, "`bytes` has {} elements, which is not whole blocks of 18", bytes.len());
    let block = |bytes: &[u8]| BlockQ4::from_bytes(bytes.try_into().expect("a chunk of 18 bytes"));
    generated::pack_q4(n, k, &bytes.chunks_exact(18).map(block).collect::<Vec<_>>())
}

/// Some columns of packed weights: one thread's share of a product. A reference to weights converts to all of them.
#[derive(Debug)]
pub struct Band<'a, W> {
    pub(super) weights: &'a W,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) first: usize,
    pub(super) count: usize,
}

impl<W> Clone for Band<'_, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W> Copy for Band<'_, W> {}

impl<W> Band<'_, W> {
    /// `columns` count from the start of this band.
    #[track_caller]
    pub(super) fn narrow(self, columns: Range<usize>) -> Self {
        let inside = columns.start <= columns.end && columns.end <= self.count;
        assert!(inside, "`columns` is {columns:?}, but the weights have {}", self.count);
        let aligned = columns.start % BAND_COLUMNS == 0;
        assert!(aligned, "`columns` is {columns:?}, which must start at a multiple of {BAND_COLUMNS}");
        Self { first: self.first + columns.start, count: columns.len(), ..self }
    }

    /// This band's share of `values`, which has one for each column of the whole weights.
    #[track_caller]
    pub(super) fn share<'v, T>(&self, name: &str, values: &'v [T]) -> &'v [T] {
        assert!(values.len() == self.n, "`{name}` has {} elements, but there are {} outputs", values.len(), self.n);
        &values[self.first..][..self.count]
    }
}

macro_rules! bands {
    ($($weights:ty),*) => {$(
        impl<'a> From<&'a $weights> for Band<'a, $weights> {
            #[inline]
            fn from(weights: &'a $weights) -> Self {
                Self { weights, n: weights.n(), k: weights.k(), first: 0, count: weights.n() }
            }
        }

        impl $weights {
            /// Some of the columns. Panics unless they are in range and start at a multiple of [`BAND_COLUMNS`].
            #[track_caller]
            pub fn band(&self, columns: Range<usize>) -> Band<'_, Self> {
                Band::from(self).narrow(columns)
            }
        }
    )*};
}

bands!(WeightsF32, WeightsQ4, WeightsI8);
