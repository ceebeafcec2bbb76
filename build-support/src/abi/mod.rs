//! A kernel's signature as C, OpenCL and CUDA spell it, and the code that makes their compilers check it.

pub(crate) mod c;
pub(crate) mod cuda;
pub(crate) mod opencl;
