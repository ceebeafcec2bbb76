//! What only the search for SDKs asks of a machine.

use std::path::{Path, PathBuf};

use super::Machine;
use super::files::read_up_to;

impl Machine {
    /// The first 64 KiB of a header, which is where its version is. `cuda.h` takes over a megabyte.
    pub(crate) fn read_start(&self, path: &Path) -> String {
        let bytes = self.has_file(path).then(|| read_up_to(path, 64 << 10)).flatten().unwrap_or_default();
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
        names.extend(self.which_unwatched(program).map(|_| program.to_owned()));
        names
    }

    /// Watches a symbolic link such as `/usr/local/cuda`, since watching files through it misses its being repointed.
    pub(crate) fn watch_link(&self, folder: &Path) {
        if folder.is_symlink() && !self.holds_outputs(folder) {
            self.watch(folder);
        }
    }
}
