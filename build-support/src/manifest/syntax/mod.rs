//! The small languages inside the manifest's strings: signatures, lengths, conditions and `cfg` expressions.
//!
//! Errors are plain sentences; the manifest adds the file, line and key.

pub(crate) mod cfg;
#[cfg(feature = "kernels")]
pub(crate) mod condition;
#[cfg(feature = "kernels")]
pub(crate) mod expr;
pub(crate) mod names;
#[cfg(feature = "kernels")]
pub(crate) mod number;
#[cfg(feature = "kernels")]
pub(crate) mod scope;
#[cfg(feature = "kernels")]
pub(crate) mod signature;
#[cfg(feature = "kernels")]
mod signature_parser;
mod tokens;
#[cfg(feature = "kernels")]
pub(crate) mod types;

pub(crate) type Parsed<T> = Result<T, String>;
