//! Crates to run the command line in, and readers for its answers.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use kernwright_tests::{Downstream, Outcome, cargo_kernwright, path_with, run, write_script};
use serde_json::Value;

/// A crate without kernwright, which builds in a moment. Its one test prints a generated test's line.
pub fn plain(name: &str) -> Downstream {
    let made = Downstream::new(name);
    fs::remove_file(made.root().join("build.rs")).unwrap();
    let test = r#"
        #[test]
        fn first() {
            use std::io::Write;
            let seed = std::env::var("KERNWRIGHT_SEED").unwrap_or_default();
            writeln!(std::io::stderr(), "kernwright-check: k seed{seed} passed (1 case)").unwrap();
            writeln!(std::io::stderr(), "kernwright-check: k other skipped (this CPU cannot run it)").unwrap();
        }"#;
    made.cargo_toml("").file("src/lib.rs", test);
    made
}

pub trait Project {
    /// `cargo kernwright ARGS` in the crate's folder.
    fn tool(&self, args: &[&str]) -> Command;
    fn kernwright(&self, args: &[&str]) -> Outcome;
    fn platform(&self, name: &str, text: &str) -> &Self;
    /// Writes a shell script under `bin/`.
    fn script(&self, name: &str, body: &str) -> &Self;
}

impl Project for Downstream {
    fn tool(&self, args: &[&str]) -> Command {
        // Crates that compile kernwright share a target folder. The others keep their own, so as not to queue for it.
        let shares = self.read("Cargo.toml").contains("kernwright");
        let mut command = tool_in(self.root(), args);
        command.env("CARGO_TARGET_DIR", if shares { Self::target_dir() } else { self.root().join("target") });
        command
    }

    fn kernwright(&self, args: &[&str]) -> Outcome {
        run(&mut self.tool(args))
    }

    fn platform(&self, name: &str, text: &str) -> &Self {
        self.file(&format!(".kernwright/platforms/{name}.toml"), text)
    }

    fn script(&self, name: &str, body: &str) -> &Self {
        write_script(&self.root().join("bin").join(name), body);
        self
    }
}

pub fn tool_in(folder: &Path, args: &[&str]) -> Command {
    let mut command = Downstream::outside_cargo(cargo_kernwright());
    // A backtrace takes seconds under an emulator.
    command.arg("kernwright").args(args).current_dir(folder).env_remove("RUST_BACKTRACE");
    command
}

/// `PATH`, with the crate's `bin/` first.
pub fn path_with_scripts(project: &Downstream) -> std::ffi::OsString {
    path_with(&project.root().join("bin"))
}

/// `name status` for each row of `matrix --json`.
pub fn statuses(outcome: &Outcome) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    outcome.json_lines().iter().map(|row| format!("{} {}", text(&row["platform"]), text(&row["status"]))).collect()
}

pub fn row(outcome: &Outcome, name: &str) -> Value {
    let found = outcome.json_lines().into_iter().find(|row| row["platform"] == name);
    found.unwrap_or_else(|| panic!("no row `{name}` in:\n{}", outcome.text()))
}

pub fn ran(outcome: &Outcome, name: &str, variant: &str) -> bool {
    row(outcome, name)["variants"].as_array().unwrap().contains(&variant.into())
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Waits for the end of the process whose id a script or a test wrote to `file`.
#[track_caller]
pub fn assert_stopped(file: &Path) {
    let id = fs::read_to_string(file).unwrap();
    eventually("the hung process is stopped", || {
        let state = run(Command::new("ps").args(["-o", "stat=", "-p", id.trim()])).stdout;
        state.trim().is_empty() || state.trim().starts_with('Z')
    });
}
