//! Building a manifest through the public API, for tests that need no Rust compiled.

use std::fs;
use std::path::{Path, PathBuf};

use kernwright::{Directive, Machine, Manifest, Result};

use crate::files::{files_in, write_file};

/// A manifest and its sources, in a scratch folder whose name troubles shells and Makefiles.
pub struct Project(tempfile::TempDir);

impl Project {
    /// Writes each of `files`: a path and its text.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::named("a $b #ç", files)
    }

    /// The same, in a folder whose name starts with `prefix`.
    pub fn named(prefix: &str, files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::Builder::new().prefix(prefix).tempdir().expect("a scratch folder"));
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// A path inside the project.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    /// Writes one file, and the folders above it.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        write_file(&self.path(path), contents);
    }

    /// Reads `kernels.toml`.
    pub fn manifest(&self) -> Result<Manifest> {
        Manifest::read(self.path("kernels.toml"))
    }

    /// An empty computer whose root is the project.
    pub fn fixture(&self) -> Machine {
        Machine::fixture(self.path(""))
    }

    /// This computer, with `out` in the project as `OUT_DIR`.
    pub fn machine(&self) -> Machine {
        Machine::real().var("OUT_DIR", self.path("out"))
    }

    /// Plans and builds on `machine`.
    pub fn build_on(&self, machine: &Machine) -> Result<Vec<Directive>> {
        self.manifest()?.plan(machine)?.execute(machine)
    }

    /// Plans and builds on this computer.
    pub fn build(&self) -> Result<Vec<Directive>> {
        self.build_on(&self.machine())
    }
}

/// The contents of every archive that a build left in `out_dir`.
pub fn archives(out_dir: &Path) -> Vec<Vec<u8>> {
    let paths = files_in(&out_dir.join("archives"), "");
    paths.iter().map(|path| fs::read(path).expect("a readable archive")).collect()
}
