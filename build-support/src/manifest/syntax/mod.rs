//! The small languages inside the manifest's strings: signatures, lengths, conditions and `cfg` expressions.
//!
//! Errors are plain sentences; the manifest adds the file, line and key.

pub(crate) mod cfg;
#[cfg(feature = "kernels")]
pub(crate) mod expr;
pub(crate) mod names;
#[cfg(feature = "kernels")]
pub(crate) mod number;
#[cfg(feature = "kernels")]
pub(crate) mod signature;
mod tokens;

pub(crate) type Parsed<T> = Result<T, String>;
