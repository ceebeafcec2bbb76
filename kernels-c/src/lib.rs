//! Tuned matrix and vector micro-kernels behind a safe API.
//!
//! Each function runs the best variant for this CPU, takes any length, and panics if lengths disagree. The module of
//! the same name lists its variants. Kernels hold no state, so threads can share the work by rows.
//!
//! ```
//! use kernwright_kernels::{dot_i8, softmax};
//!
//! assert_eq!(dot_i8(&[-128, 2], &[-128, 3]), 16390);
//!
//! // Two rows of two, with one element masked.
//! let mut shares = [0.0; 4];
//! softmax(2, 2, 1.0, &[7.0, 7.0, f32::NEG_INFINITY, 3.0], &mut shares);
//! assert_eq!(shares, [0.5, 0.5, 0.0, 1.0]);
//!
//! println!("softmax uses {}", softmax::selected().name());
//! ```
#![cfg_attr(not(feature = "std"), no_std)]

extern crate alloc;

mod gemm;
mod generated {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

#[cfg(any(feature = "opencl", feature = "cuda"))]
pub use gemm::device::{self, gemm_f32, pack_f32};
#[cfg(feature = "rayon")]
pub use gemm::parallel;
// These shadow the generated functions of the same names, which take each size and stride as an argument.
pub use gemm::{Activation, BAND_COLUMNS, Band, Finish, Layout, Matrix, MatrixMut, Requantize};
pub use gemm::{gemm_f32, gemm_i8, gemm_i8_f32, gemm_q4, matmul_f32_strided, pack_f32, pack_i8, pack_q4_bytes};
pub use generated::*;
