//! Compiling device code: planned on fixtures, and built with real toolkits and with stand-ins.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod candle;
mod cuda;
mod cuda_plans;
mod hexagon;
mod hexagon_plans;
mod hip_sycl;
mod images;
#[allow(dead_code)]
#[path = "../sdks/layouts.rs"]
mod layouts;
mod modules;
mod support;
