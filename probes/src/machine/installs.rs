//! What only the search for SDKs asks of a machine.

use std::path::{Path, PathBuf};

use super::Machine;
use super::files::{read_bytes, read_up_to, resolved};

impl Machine {
    /// Like [`Machine::has_file`], for a hint at a layout. Nothing is watched.
    pub(crate) fn is_file(&self, path: &Path) -> bool {
        self.can_see(path) && path.is_file()
    }

    /// Like [`Machine::has_folder`], for a hint at a layout. Nothing is watched.
    pub(crate) fn is_folder(&self, path: &Path) -> bool {
        self.can_see(path) && path.is_dir()
    }

    /// Whether the package being built, or the one in which Cargo was started, is a `staticlib`. Cargo does not say.
    pub(crate) fn builds_staticlib(&self) -> bool {
        let says_so = |manifest: &Path| {
            let text = String::from_utf8_lossy(&read_bytes(manifest).unwrap_or_default()).into_owned();
            let mut code = text.lines().filter_map(|line| line.split('#').next());
            code.any(|line| line.split(['"', '\'']).any(|word| word == "staticlib"))
        };
        let manifest_in = |name| Some(self.path(&self.unwatched_env(name)?.to_string_lossy()).join("Cargo.toml"));
        let Some(own) = manifest_in("CARGO_MANIFEST_DIR") else { return false };
        self.watch(&own);
        says_so(&own) || manifest_in("PWD").is_some_and(|manifest| says_so(&manifest))
    }

    /// Why a folder cannot be listed, if it cannot.
    pub(crate) fn listing_error(&self, folder: &Path) -> Option<std::io::Error> {
        std::fs::read_dir(folder).err()
    }

    /// Whether two paths lead to one file, or to copies.
    pub(crate) fn is_same_content(&self, first: &Path, second: &Path) -> bool {
        let length = |path: &Path| path.metadata().ok().map(|metadata| metadata.len());
        resolved(first) == resolved(second)
            || (length(first) == length(second) && read_bytes(first) == read_bytes(second))
    }

    /// The first 64 KiB of a header, which is where its version is. `cuda.h` takes over a megabyte.
    pub(crate) fn read_start(&self, path: &Path) -> String {
        if !self.has_file(path) {
            return String::new();
        }
        let Some(bytes) = read_up_to(path, 64 << 10) else { return String::new() };
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
    }

    /// The program `name` in `folder`, which is then watched.
    pub(crate) fn tool_in(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let program = self.which_unwatched(&folder.join(name).to_string_lossy());
        self.note_installed(program.as_ref().unwrap_or(&folder.join(name)), program.is_some());
        program
    }

    /// The folders of `PATH`, which is then watched.
    pub(crate) fn search_path(&self) -> Vec<PathBuf> {
        self.env("PATH");
        self.unwatched_search_path()
    }

    /// The names `program-N` on `PATH`, newest first, and then `program` itself if it is there.
    pub(crate) fn versions_on_path(&self, program: &str) -> Vec<String> {
        let mut files = Vec::new();
        for folder in self.search_path() {
            files.extend(self.list(&folder));
        }
        let versions = crate::version::numbered(&files, &format!("{program}-"));
        let mut names: Vec<String> = versions.iter().rev().map(|version| format!("{program}-{version}")).collect();
        if self.which_unwatched(program).is_some() {
            names.push(program.to_owned());
        }
        names
    }

    /// Watches a symbolic link such as `/usr/local/cuda`, since watching files through it misses its being repointed.
    pub(crate) fn watch_link(&self, folder: &Path) {
        if folder.is_symlink() && !self.holds_outputs(folder) {
            self.watch(folder);
        }
    }
}
