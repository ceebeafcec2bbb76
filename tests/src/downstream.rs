//! A user's crate in a scratch folder.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::files::{repository, write_file};
use crate::outcome::{Outcome, run};

/// A crate outside the workspace whose build script is the one call.
///
/// All of them share one target folder, so that kernwright is compiled once: give each a name of its own.
pub struct Downstream {
    name: String,
    root: PathBuf,
    _scratch: tempfile::TempDir,
}

impl Downstream {
    /// Makes the crate, with a `src/lib.rs` that includes the generated code. Its path has a space and an accent.
    pub fn new(name: &str) -> Self {
        let scratch = tempfile::tempdir().expect("a scratch folder");
        let root = scratch.path().join("my cräte");
        let made = Self { name: name.to_owned(), root, _scratch: scratch };
        made.cargo_toml("[build-dependencies]\nkernwright = { path = '$REPO/build-support' }\n")
            .file("Cargo.lock", fs::read(repository().join("Cargo.lock")).expect("the workspace's lock file"))
            .file("build.rs", "fn main() {\n    kernwright::build();\n}\n")
            .file("src/lib.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\n");
        made
    }

    /// The crate's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Writes `Cargo.toml`: the `[package]` table, then `rest`, in which `$REPO` is the repository.
    pub fn cargo_toml(&self, rest: &str) -> &Self {
        let rest = rest.replace("$REPO", &repository().to_string_lossy());
        let package = format!("[package]\nname = \"{}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n", self.name);
        self.file("Cargo.toml", format!("{package}{rest}\n[profile.dev]\ndebug = false\n\n[workspace]\n"))
    }

    /// Writes one file, and the folders above it.
    pub fn file(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        write_file(&self.root.join(path), contents);
        self
    }

    /// The text of one of the crate's files.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// The target folder that all downstream crates share.
    pub fn target_dir() -> PathBuf {
        repository().join("target/downstream")
    }

    /// A Cargo command in the crate's folder, without the library path that Cargo gave this test.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Self::outside_cargo(env!("CARGO"));
        command.args(args).current_dir(&self.root);
        command.env("CARGO_TARGET_DIR", Self::target_dir()).env("CARGO_TERM_COLOR", "never");
        command
    }

    /// Runs Cargo in the crate's folder.
    #[track_caller]
    pub fn cargo(&self, args: &[&str]) -> Outcome {
        run(&mut self.command(args))
    }

    /// The crate's binary, after a dev build for the host.
    pub fn binary(&self) -> PathBuf {
        Self::target_dir().join("debug").join(format!("{}{}", self.name, std::env::consts::EXE_SUFFIX))
    }

    /// A command that runs `program` as a user's shell would.
    pub fn outside_cargo(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_remove("LD_LIBRARY_PATH").env_remove("OUT_DIR");
        command
    }
}
