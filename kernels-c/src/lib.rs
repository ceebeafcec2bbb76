#![doc = include_str!("../README.md")]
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
