#![doc = include_str!("../README.md")]
//!
//! ## A launch
//!
//! ```
//! # use kernwright_runtime::{Buffer, Queue};
//! # mod gelu { use super::*; pub fn launch(_: &Queue, _: &Buffer<f32>, _: &mut Buffer<f32>) -> Result<()> { Ok(()) } }
//! use kernwright_runtime::{Device, Result};
//!
//! /// `device` is one of `opencl::devices()` or `cuda::devices()`.
//! fn activate(device: &Device, x: &[f32]) -> Result<Vec<f32>> {
//!     let queue = device.queue()?;
//!     let mut y = queue.zeros(x.len())?;
//!     gelu::launch(&queue, &queue.upload(x)?, &mut y)?;
//!     queue.download(&y)
//! }
//! # fn main() {}
//! ```

// Device arguments and safetensors are read as little-endian bytes.
#[cfg(target_endian = "big")]
compile_error!("kernwright-runtime supports only little-endian targets");

mod bind;
mod buffer;
mod case;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod describe;
mod device;
mod driver;
mod element;
mod error;
#[cfg(feature = "graph")]
mod graph;
#[cfg(feature = "hexagon")]
pub mod hexagon;
mod host;
mod launch;
#[cfg(any(feature = "opencl", feature = "cuda", feature = "hexagon"))]
mod loader;
mod memory;
#[cfg(feature = "opencl")]
pub mod opencl;
mod queue;
#[cfg(any(feature = "opencl", feature = "hexagon"))]
mod spares;
mod stream;

pub use buffer::{Buffer, Packed, Pinned, Slice, SliceMut};
pub use bytemuck;
pub use describe::{DeviceKind, Kernel, Processor, Table};
pub use device::{Backend, Device};
pub use element::{Element, Number, Type};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "graph")]
pub use graph::{Difference, Graph, Node, Operand, Program, Runner, Span, Tensors, Trace, view};
pub use launch::Argument;
pub use queue::Queue;
pub use stream::Event;
