//! One side's copy of a published crate. Both sides have the same Rust: one test, which must see every edit.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::language::Language;
use super::subject::{Original, Subject};
use crate::peers::SKIP_COMPILES;
use crate::process::{Cost, command, repository, run, write, write_package};
use crate::project::replace_ending;

/// A feature that only Rust would see.
pub const FEATURE: &str = "--features=rust-only";

pub struct Checkout {
    subject: &'static Subject,
    folder: PathBuf,
    /// For every command.
    pub variables: Vec<(&'static str, String)>,
    edits: [i32; 4],
    revision: i32,
}

impl Checkout {
    /// With the crate's own build script.
    pub fn published(subject: &'static Subject, original: &Original, folder: PathBuf) -> Result<Self> {
        let mut checkout = Self::copy(subject, original, folder)?;
        // Not for the port, which would then make machine code too.
        checkout.variables.push(("CUDA_COMPUTE_CAP", "90".to_owned()));
        checkout.write_package(original, &subject.script(original)?, subject.dependencies, subject.sources)?;
        Ok(checkout)
    }

    /// With kernwright in its place.
    pub fn ported(subject: &'static Subject, original: &Original, folder: PathBuf) -> Result<Self> {
        let checkout = Self::copy(subject, original, folder)?;
        subject.write_port(&checkout.folder)?;
        let features = if subject.language == Language::Cuda { "['devices']" } else { "[]" };
        let path = repository().join("build-support");
        let dependency = format!("kernwright = {{ path = {path:?}, default-features = false, features = {features} }}");
        let script = "fn main() { kernwright::build(); println!(\"cargo:rustc-cfg=ported\"); }";
        checkout.write_package(original, script, &dependency, "kernels.toml")?;
        Ok(checkout)
    }

    fn copy(subject: &'static Subject, original: &Original, folder: PathBuf) -> Result<Self> {
        run(command("cp", &original.folder).args(["-R", "."]).arg(&folder))?;
        run(command("rm", &folder).args(["-rf", "tests"]).args(subject.left_out))?;
        let mut variables: Vec<(&str, String)> = Vec::new();
        if subject.language == Language::Cuda {
            let toolkit = harness::installed("conda-cu12");
            variables.push(("NVCC", toolkit.join("bin/nvcc").display().to_string()));
            variables.push(("KERNWRIGHT_CUDA_ROOT", toolkit.display().to_string()));
        }
        let mut checkout = Self { subject, folder, variables, edits: [0; 4], revision: 0 };
        checkout.set_macro(0)?;
        for index in 0..checkout.edits.len() {
            checkout.edit(index, 0)?;
        }
        Ok(checkout)
    }

    /// Some published scripts would not notice an edit, so Cargo is told to watch `watched`.
    fn write_package(&self, original: &Original, script: &str, dependencies: &str, watched: &str) -> Result<()> {
        let timer = include_str!("../../programs/timed_script.rs").replace("SOURCES", watched);
        write(&self.folder.join("build.rs"), &(script.replace("fn main()", "fn script()") + &timer))?;
        write(&self.folder.join("src/lib.rs"), self.subject.language.test())?;
        let mut features = format!("default = {:?}\nrust-only = []\n", self.subject.features);
        for name in &original.features {
            features += &format!("{name} = []\n");
        }
        let tables = format!("[lib]\ndoctest = false\n[features]\n{features}[build-dependencies]\n{dependencies}");
        write_package(&self.folder, &tables)
    }

    fn source(&self, path: &str) -> PathBuf {
        self.folder.join(self.subject.sources).join(path)
    }

    pub fn edit(&mut self, index: usize, value: i32) -> Result<()> {
        self.edits[index] = value;
        replace_ending(&self.source(self.subject.edited[index]), &self.subject.language.edit(index, value))
    }

    pub fn set_macro(&mut self, revision: i32) -> Result<()> {
        self.revision = revision;
        replace_ending(&self.source(self.subject.header), &self.subject.language.define(revision))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut cargo = command(env!("CARGO"), &self.folder);
        cargo.args(args).arg("--offline").envs(self.variables.iter().cloned());
        cargo.env("BENCH_EDITS", format!("{:?}", self.edits.map(|value| value + self.revision)));
        cargo
    }

    pub fn cargo(&self, args: &[&str]) -> Result<Cost> {
        Ok(run(&mut self.command(args))?.0)
    }

    /// Compiles the build script and its dependencies, and no C.
    pub fn build_script(&self) -> Result<Cost> {
        Ok(run(self.command(&["check"]).env(SKIP_COMPILES, "1"))?.0)
    }

    /// What the build script takes in a dev build that finds nothing of this package in the target folder.
    pub fn script_from_nothing(&self) -> Result<Cost> {
        self.cargo(&["clean", "--package=subject", "--release"])?;
        self.cargo(&["clean", "--package=subject"])?;
        self.cargo(&["test"])?;
        let seconds = fs::read_to_string(self.folder.join("target/script-seconds"))?;
        let (clock, cpu) = seconds.split_once(' ').context("the script wrote no times")?;
        Ok(Cost { clock: clock.parse()?, cpu: cpu.parse()? })
    }

    /// Makes it a checkout in another folder.
    pub fn move_away(&mut self) -> Result<()> {
        let elsewhere = self.folder.with_extension("elsewhere");
        fs::rename(&self.folder, &elsewhere)?;
        self.folder = elsewhere;
        Ok(())
    }
}
