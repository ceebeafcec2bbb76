//! The command line.

use std::ffi::OsString;
use std::process::ExitCode;

use anstyle::AnsiColor;
use clap::{Parser, Subcommand};

use crate::console::WrongCall;

#[derive(Parser)]
#[command(name = "cargo-kernwright", bin_name = "cargo kernwright", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add a working first kernel, or a library of existing sources, to the crate in this folder
    Init(crate::init::Init),
    /// Find one SDK, and list the parts that it has
    Probe(crate::inspect::Probe),
    /// Show whether each SDK and assembler works, and what the crate in this folder lacks
    Doctor(crate::inspect::Doctor),
    /// Show what building the crate in this folder would do
    Plan(crate::inspect::Plan),
    /// Show what the last build compiled, reused and dropped, why, and how long each step took
    Explain(crate::inspect::Explain),
    /// Renew or check the bindings that the crate in this folder commits
    Bindings(crate::bindings::Bindings),
    /// Time each variant of each kernel of the crate in this folder
    Bench(crate::bench::Bench),
    /// List the platforms, and whether each is ready
    Platforms(crate::setup::List),
    /// Install what platforms need
    Setup(crate::setup::Setup),
    /// Build for each platform, and test wherever the result can run
    Matrix(crate::matrix::Matrix),
    /// Print a GitHub Actions workflow that tests on each platform
    Workflow(crate::workflow::Workflow),
}

impl Command {
    /// `Ok(false)` is a negative answer that the command has already printed.
    fn run(self) -> anyhow::Result<bool> {
        match self {
            Self::Init(init) => init.run(),
            Self::Probe(probe) => probe.run(),
            Self::Doctor(doctor) => doctor.run(),
            Self::Plan(plan) => plan.run(),
            Self::Explain(explain) => explain.run(),
            Self::Bindings(bindings) => bindings.run(),
            Self::Bench(bench) => bench.run(),
            Self::Platforms(list) => list.run(),
            Self::Setup(setup) => setup.run(),
            Self::Matrix(matrix) => matrix.run(),
            Self::Workflow(workflow) => workflow.run(),
        }
    }
}

/// Runs a command line whose first item is the program's name, as in [`std::env::args_os`].
///
/// The status is 0 for success, 1 for a negative answer or a failure, and 2 for a wrong call.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut args: Vec<OsString> = args.into_iter().collect();
    // Cargo repeats the subcommand's name as the first argument.
    if args.get(1).is_some_and(|first| first == "kernwright") {
        args.remove(1);
    }
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
        }
    };
    match cli.command.run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let red = AnsiColor::Red.on_default().bold();
            anstream::eprintln!("{red}error:{red:#} {error:#}");
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}
