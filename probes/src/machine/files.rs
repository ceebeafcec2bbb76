//! Paths, folders and small text files.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::Machine;

/// No more than this is read of a header or a version file. The largest that an SDK has is about 1 MB.
const TEXT_LIMIT: u64 = 16 << 20;

impl Machine {
    /// The absolute path that `text` names on this machine. On a fixture, `/opt` and `C:\opt` lead into its folder.
    pub fn path(&self, text: &str) -> PathBuf {
        let Some(fixture) = &self.fixture else {
            return std::path::absolute(text).unwrap_or_else(|_| text.into()).components().collect();
        };
        let text = Path::new(text).strip_prefix(fixture).map_or(text.into(), Path::to_string_lossy).replace('\\', "/");
        let mut path = fixture.clone();
        for part in Path::new(text.strip_prefix("C:").unwrap_or(&text)).components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::ParentDir if path != *fixture => drop(path.pop()),
                _ => {}
            }
        }
        path
    }

    /// A variable that names a file or folder.
    pub fn env_path(&self, name: &str) -> Option<PathBuf> {
        self.env(name).map(|value| self.path(&value))
    }

    /// Whether `path` is a file. If so it is watched, as a part of an installed package.
    pub fn has_file(&self, path: &Path) -> bool {
        let exists = self.can_see(path) && path.is_file();
        self.note_installed(path, exists);
        exists
    }

    /// Whether `path` is a folder.
    pub fn has_folder(&self, path: &Path) -> bool {
        let exists = self.can_see(path) && path.is_dir();
        if !exists {
            self.note_installed(path, false);
        }
        exists
    }

    pub(super) fn can_see(&self, path: &Path) -> bool {
        self.fixture.as_ref().is_none_or(|fixture| path.starts_with(fixture))
    }

    /// The text of an installed file, which is then watched.
    pub fn read(&self, path: &Path) -> Option<String> {
        if !self.has_file(path) {
            return None;
        }
        let bytes = read_bytes(path)?;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// The names in a folder, sorted. One that is missing or unreadable has none.
    pub fn list(&self, folder: &Path) -> Vec<String> {
        if !self.has_folder(folder) {
            return Vec::new();
        }
        let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
        let mut names: Vec<String> = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        names.sort_unstable();
        names
    }

    /// The paths below `folder` that match `pattern`, in which each name may have one `*`. Those without one are taken
    /// on trust.
    pub fn matching(&self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        let mut paths = vec![folder.to_owned()];
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            let mut below = Vec::new();
            for path in &paths {
                let Some((start, end)) = part.split_once('*') else {
                    below.push(path.join(part));
                    continue;
                };
                let fits = |name: &&String| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
                below.extend(self.list(path).iter().filter(fits).map(|name| path.join(name)));
            }
            paths = below;
        }
        paths
    }

    /// Finds a program by name on `PATH`, which is then watched, or by its path.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        let found = self.which_unwatched(program);
        if !program.contains(['/', '\\']) {
            self.env("PATH");
        }
        found.inspect(|path| self.watch(path))
    }

    /// Like [`Machine::which`], with no rerun trigger. `PATH` differs between an editor and a shell, so watching it for
    /// a tool that is always there would have each undo the other's build.
    pub fn which_unwatched(&self, program: &str) -> Option<PathBuf> {
        if !self.is_fixture() {
            let found = which::which_in(program, self.unwatched_env("PATH"), self.path("."));
            return found.ok();
        }
        let mut places = Vec::new();
        if program.contains(['/', '\\']) {
            places.push(self.path(program));
        } else {
            for folder in self.unwatched_search_path() {
                places.push(folder.join(program));
            }
        }
        let extensions: &[&str] = if self.host.os == "windows" { &[".exe", ".cmd", ".bat", ""] } else { &[""] };
        for place in places {
            for extension in extensions {
                let file = PathBuf::from(format!("{}{extension}", place.display()));
                if file.is_file() {
                    return Some(file);
                }
            }
        }
        None
    }

    pub(super) fn unwatched_search_path(&self) -> Vec<PathBuf> {
        self.unwatched_env("PATH").map_or(Vec::new(), |list| self.split_paths(&list.to_string_lossy()))
    }

    /// The folders in a value such as that of `PATH`.
    pub(crate) fn split_paths(&self, list: &str) -> Vec<PathBuf> {
        let is_windows = if self.is_fixture() { self.host.os == "windows" } else { cfg!(windows) };
        let mut folders = Vec::new();
        for folder in list.split(if is_windows { ';' } else { ':' }) {
            if !folder.is_empty() {
                folders.push(self.path(folder.trim_matches('"')));
            }
        }
        folders
    }
}

pub(crate) fn read_bytes(path: &Path) -> Option<Vec<u8>> {
    read_up_to(path, TEXT_LIMIT)
}

pub(super) fn read_up_to(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// `path` with its symbolic links followed. On Windows that would give a `\\?\` path, which compilers refuse.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let resolved = if cfg!(windows) { std::path::absolute(path) } else { fs::canonicalize(path) };
    resolved.or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

/// A path among the temporary files that nobody can guess. Whoever first writes there makes the folder.
pub(super) fn scratch_folder() -> PathBuf {
    std::env::temp_dir().join(format!("kernwright-{:016x}", RandomState::new().hash_one(0)))
}
