//! Building and linking on the set-ups that users have: their libraries, their flags and their tools.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod cargo;
mod compilers;
mod forms;
mod headers;
mod packagers;
mod packages;
mod real_libraries;
mod support;
mod systems;
mod variables;
mod windows;
