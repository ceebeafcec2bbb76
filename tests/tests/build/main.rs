//! The build dependency, as its users meet it.

mod errors;
mod formats;
mod libraries;
mod main_job;
mod plans;
mod precompiled;
mod rebuilds;
mod sanitizers;
mod wrappers;
