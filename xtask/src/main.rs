//! The maintainers' commands. Any that is not listed here goes to `cargo-kernwright`.

mod bench;
mod codegen;
mod demo;
mod fuzz;
mod gpu;
mod shell;
mod test;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
#[command(
    after_help = "The commands of `cargo kernwright` work here too: probe, doctor, plan, setup, matrix and the rest."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build the kernels, look for SDKs, and check and time each variant
    Demo,
    /// Run the lints and the tests
    Test(test::Test),
    /// Run a benchmark beside its peers
    Bench(bench::Bench),
    /// On a machine with an NVIDIA GPU: run the device tests and benchmarks
    Gpu,
    /// Fuzz the parsers. It needs clang 19 and a C++ compiler
    Fuzz(fuzz::Fuzz),
    /// Write the generated files that are committed
    Codegen(codegen::Codegen),
    #[command(external_subcommand)]
    Other(Vec<OsString>),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Demo => demo::run(),
        Command::Test(test) => test.run(),
        Command::Bench(bench) => bench.run(),
        Command::Gpu => gpu::run(),
        Command::Fuzz(fuzz) => fuzz.run(),
        Command::Codegen(codegen) => codegen.run(),
        Command::Other(args) => return cargo_kernwright::run(std::env::args_os().take(1).chain(args)),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}
