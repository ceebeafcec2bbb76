//! An incremental build equals a clean one, and compiles no more than it must.
#![cfg(unix)]

mod inputs;
mod macros;
mod precompiled;
mod profiles;
mod random;
mod sharing;
mod support;
mod unity;
mod watching;
