//! `cargo xtask test`: every lint and test, going on past a failure.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use cargo_kernwright::{Needs, Table};

use crate::codegen::Codegen;
use crate::shell::{self, cargo, repository};

/// Other releases lay the same code out differently.
const CLANG_FORMAT: &str = "clang-format-19";
const C_EXTENSIONS: [&str; 7] = ["c", "h", "cpp", "hpp", "cu", "cuh", "cl"];

#[derive(clap::Args)]
pub struct Test {
    /// First install the real SDKs, toolchains and emulators, then run the tests that need them too
    #[arg(long)]
    all: bool,
    /// Also install and run what is too large for CI
    #[arg(long, requires = "all")]
    heavy: bool,
    /// Run the lints only
    #[arg(long)]
    lints: bool,
}

/// The steps so far, and how many failed.
struct Steps {
    table: Table,
    failures: usize,
}

impl Steps {
    fn run(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        eprintln!("\n== {name}");
        let start = Instant::now();
        let outcome = step().map_or_else(|error| format!("FAILED: {error:#}"), |()| "passed".to_owned());
        self.failures += usize::from(outcome != "passed");
        self.table.row([name, &format!("{} s", start.elapsed().as_secs()), &outcome]);
    }

    fn skip(&mut self, name: &str) {
        self.table.row([name, "", "skipped: `--all` installs what it needs"]);
    }
}

impl Test {
    pub fn run(self) -> Result<()> {
        let mut steps = Steps { table: Table::new(["Step", "Time", "Outcome"]), failures: 0 };
        // The Rust lints need nothing installed, so they fill the waits for downloads.
        std::thread::scope(|scope| {
            let install = self.all.then(|| scope.spawn(|| self.install()));
            let linted = self.lint_rust(&mut steps);
            if let Some(install) = install {
                steps.run("rest of the install", || install.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            linted
        })?;
        if self.all || shell::command(CLANG_FORMAT, &["--version"]).output().is_ok() {
            let c = shell::files(repository(), &C_EXTENSIONS)?;
            steps.run("clang-format", || shell::run(shell::command(CLANG_FORMAT, &["--dry-run", "-Werror"]).args(c)));
        } else {
            steps.skip("clang-format");
        }
        if !self.lints {
            self.test(&mut steps);
        }
        println!("\n{}", steps.table);
        ensure!(steps.failures == 0, "{} of the steps failed", steps.failures);
        Ok(())
    }

    fn install(&self) -> Result<()> {
        for file in shell::files(&repository().join("tests/needs"), &["toml"])? {
            if self.heavy || !file.parent().is_some_and(|folder| folder.ends_with("heavy")) {
                Needs::read(file)?.install()?;
            }
        }
        shell::run(&mut shell::xtask(&["setup"])?)
    }

    fn lint_rust(&self, steps: &mut Steps) -> Result<()> {
        // By file, which reaches the templates and the crates outside the workspace too.
        let mut rust = shell::files(repository(), &["rs"])?;
        // Committed bindings must stay as they are generated.
        let examples = repository().join("examples");
        rust.retain(|file| !(file.starts_with(&examples) && file.parent().is_some_and(|it| it.ends_with("bindings"))));
        steps.run("rustfmt", || shell::run(shell::command("rustfmt", &["--check", "--edition=2024"]).args(rust)));
        steps.run("generated files", || Codegen { check: true }.run());
        steps.run("clippy", || clippy(repository(), &[]));
        steps.run("rustdoc", || {
            let mut doc = checking(&["doc", "--no-deps", "--lib", "--all-features"]);
            shell::run(doc.env("RUSTDOCFLAGS", "-Dwarnings"))
        });
        if !self.all {
            steps.skip("clippy of all features, examples and benchmarks");
            return Ok(());
        }
        steps.run("clippy of all features", || clippy(repository(), &["--all-features"]));
        for folder in other_workspaces()? {
            steps.run(&format!("clippy of {}", folder.strip_prefix(repository())?.display()), || clippy(&folder, &[]));
        }
        Ok(())
    }

    fn test(&self, steps: &mut Steps) {
        let mut tests = cargo(&["test", "--workspace", "--locked", "--no-fail-fast", "--"]);
        if self.all {
            tests.arg("--include-ignored");
        }
        if !self.heavy {
            tests.arg("--skip=heavy_");
        }
        steps.run("tests", || shell::run(&mut tests));
        if self.all {
            steps.run("each platform", || shell::run(&mut shell::xtask(&["matrix"])?));
        } else {
            steps.skip("tests on real SDKs and emulators, and on each platform");
        }
    }
}

/// A Cargo command that checks a whole workspace and builds no program.
fn checking(args: &[&str]) -> Command {
    let mut command = cargo(args);
    // This spares the C compiles, and the SDKs that some features need.
    command.env("DOCS_RS", "1");
    // One peer's build script takes minutes. Cargo skips a script whose output is given.
    command.arg(format!("--config=target.{}.numkong.rustc-flags=''", kernwright_probes::Target::current().triple));
    // One folder for all workspaces, so that the dependencies that they share are checked once.
    command.args(["--workspace", "--locked", "--target-dir"]).arg(repository().join("target/lints"));
    command
}

fn clippy(folder: &Path, options: &[&str]) -> Result<()> {
    shell::run(checking(&["clippy", "--all-targets"]).args(options).args(["--", "-Dwarnings"]).current_dir(folder))
}

/// The folders, other than the root, that have a lock file of their own.
fn other_workspaces() -> Result<Vec<PathBuf>> {
    let locks = shell::files(repository(), &["lock"])?;
    let folders = locks.iter().filter(|lock| lock.ends_with("Cargo.lock")).filter_map(|lock| lock.parent());
    Ok(folders.filter(|folder| *folder != repository()).map(Path::to_owned).collect())
}
