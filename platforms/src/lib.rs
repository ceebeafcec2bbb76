#![doc = include_str!("../README.md")]
//!
//! ## The library
//!
//! This is the library behind `cargo kernwright`. [`run`] is the whole command line.

mod bench;
mod bindings;
mod checks;
mod cli;
mod console;
mod files;
mod init;
mod inspect;
mod install;
mod log;
mod matrix;
mod platform;
mod process;
mod progress;
mod project;
mod resolve;
mod runner;
mod setup;
mod stdlib;
mod table;
mod text;
mod toolchain;
mod workflow;

pub use checks::{Check, Verdict};
pub use cli::run;
pub use install::{Cache, Needs};
pub use table::Table;
