#![doc = include_str!("../README.md")]
//!
//! ## The API
//!
//! Below [`build`], data flows one way. A [`Machine`] observes the environment, [`Manifest::plan`] turns a
//! [`Manifest`] and those observations into a [`Plan`], and [`Plan::execute`] compiles and generates. A plan builds
//! nothing and prints the same on every computer, so it can be a snapshot:
//!
//! ```no_run
//! use kernwright::{Machine, Manifest};
//!
//! let machine = Machine::fixture("tests/sdks/two-toolkits").target("aarch64-unknown-linux-gnu");
//! let plan = Manifest::read("kernels.toml")?.plan(&machine)?;
//! println!("{plan}");
//! # Ok::<(), kernwright::Error>(())
//! ```

// Code that only the missing features call stays in the shared files.
#![cfg_attr(not(feature = "devices"), allow(unused))]

#[cfg(feature = "kernels")]
mod abi;
mod execute;
mod generate;
mod isolate;
mod manifest;
mod model;
mod plan;
mod script;
#[cfg(test)]
mod tests;

pub use cc;
pub use kernwright_probes::{self as probes, Directive, Error, Machine, Result};
pub use manifest::{Check, Library, Manifest, Options, Source};
pub use model::Plan;
pub use script::{build, compile, try_compile};
