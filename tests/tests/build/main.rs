//! The build dependency, as its users meet it.

mod errors;
mod formats;
mod libraries;
mod main_job;
mod plans;
mod sanitizers;
mod wrappers;
