//! Reads the inputs of steps, and writes their outputs.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Result};

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Error::io("read", path, &cause))
}

/// A file that already holds `bytes` keeps its time, so that nothing is built again because of it.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    replace(path, &|| fs::write(path, bytes))
}

pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    replace(to, &|| fs::copy(from, to).map(drop))
}

/// Gives a file of the cache the name of a step's output.
pub(super) fn link(from: &Path, to: &Path) -> Result<()> {
    replace(to, &|| fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop)))
}

/// Calls `make` once `path` is free. The old file may be a link into the cache, which must not be written through.
pub(super) fn replace(path: &Path, make: &dyn Fn() -> io::Result<()>) -> Result<()> {
    let cleared = match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => fs::create_dir_all(path.parent().unwrap_or(path)),
        removed => removed,
    };
    cleared.and_then(|()| make()).map_err(|cause| Error::io("write", path, &cause))
}

/// Removes the outputs of the last build that are not among `outputs`. The file `list` names them.
pub(super) fn remove_outdated(list: &Path, outputs: &HashSet<PathBuf>) -> Result<()> {
    let out_dir = list.parent().expect("the list is under OUT_DIR");
    for name in fs::read_to_string(list).unwrap_or_default().lines() {
        let path = out_dir.join(name);
        if !outputs.contains(&path) {
            // It may never have been made.
            let _ = fs::remove_file(path);
        }
    }
    let mut names: Vec<String> = Vec::new();
    for output in outputs {
        names.push(output.strip_prefix(out_dir).expect("an output is under OUT_DIR").display().to_string());
    }
    names.sort_unstable();
    write(list, names.join("\n").as_bytes())
}
