//! Qualcomm's own files: QNN from its wheels, Debian's FastRPC, real DSPs' loaders, and calls that reach Hexagon code.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod fastrpc;
mod imports;
mod kernels;
mod qnn;
mod support;
