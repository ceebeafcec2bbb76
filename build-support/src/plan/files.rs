//! The crate's own files. A fixture stands for the computer around a crate, so these are always read from the disk.
#![allow(clippy::disallowed_methods, reason = "this is planning's one way to them")]

use std::fs;
use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Machine, Result};

use crate::manifest::node::Place;
use crate::manifest::source::Options;

/// Paths are relative to `root`, or absolute.
#[derive(Clone, Copy)]
pub(super) struct Files<'a> {
    pub root: &'a Path,
    pub machine: &'a Machine,
}

impl Files<'_> {
    pub fn is_file(&self, path: impl AsRef<Path>) -> bool {
        self.root.join(path).is_file()
    }

    pub fn is_folder(&self, path: impl AsRef<Path>) -> bool {
        self.root.join(path).is_dir()
    }

    /// Whether `folder` is, or is below, one of the crate's that holds this build's or another's outputs.
    pub fn is_in_target_folder(&self, folder: &Path) -> bool {
        let out_dir = self.machine.out_dir();
        let mut below_root = folder.ancestors().take_while(|above| !self.root.starts_with(above));
        below_root.any(|above| out_dir.starts_with(above) || above.join("CACHEDIR.TAG").exists())
    }

    /// The file is then watched.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = self.root.join(path);
        self.machine.watch(&path);
        fs::read(&path).map_err(|cause| Error::io("read", &path, &cause))
    }

    /// The text of a file that only decides whether the build is refused, so that an edit need not repeat the build.
    pub fn read_unwatched(&self, path: impl AsRef<Path>) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok()
    }

    pub fn size(&self, path: impl AsRef<Path>) -> Result<u64> {
        let path = self.root.join(path);
        fs::metadata(&path).map(|found| found.len()).map_err(|cause| Error::io("read", &path, &cause))
    }

    /// `path` with its symbolic links followed.
    pub fn resolved(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.root.join(path);
        path.canonicalize().map_err(|cause| Error::io("read", &path, &cause))
    }

    /// The names in a folder, sorted. One that is missing has none.
    pub fn list(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort_unstable();
        names
    }

    /// The error for a "file" or "folder" that is not at `name`.
    pub fn missing(&self, place: &Place, kind: &str, name: &str) -> Error {
        match self.root.join(name).metadata() {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                place.error(format!("cannot reach `{name}`: {cause}"))
            }
            _ => place.error(format!("there is no {kind} `{name}`")),
        }
    }

    /// `options` with absolute include folders.
    pub fn anchored(&self, options: &Options) -> Options {
        let mut options = options.clone();
        for (folder, _) in &mut options.include {
            *folder = self.root.join(&folder).components().collect::<PathBuf>().display().to_string();
        }
        options
    }

    /// Whether one of the crate's Rust sources names the generated file. Only rustc knows for sure, and only later.
    pub fn includes_generated(&self) -> bool {
        let mut patterns = ["src/**/*.rs", "*.rs"].into_iter();
        let root = glob::Pattern::escape(&self.root.to_string_lossy());
        let names_it = |file: PathBuf| {
            !file.ends_with("build.rs") && fs::read_to_string(file).is_ok_and(|text| text.contains("kernels.rs"))
        };
        patterns.any(|pattern| glob::glob(&format!("{root}/{pattern}")).into_iter().flatten().flatten().any(names_it))
    }

    pub fn require_folders(&self, options: &Options) -> Result<()> {
        let is_planned = |folder: &str| options.generated.iter().any(|header| header.starts_with(folder));
        match options.include.iter().find(|(folder, _)| !self.is_folder(folder) && !is_planned(folder)) {
            Some((folder, place)) => Err(self.missing(place, "folder", folder).help(RELATIVE_PATHS)),
            None => Ok(()),
        }
    }
}

pub(super) const RELATIVE_PATHS: &str = "paths are relative to the folder of Cargo.toml";

/// The folder as a compiler that runs in it will see it.
pub(super) fn working_folder(root: &Path) -> PathBuf {
    match root.canonicalize() {
        Ok(resolved) if cfg!(unix) => resolved,
        _ => root.to_owned(),
    }
}
