//! The shared libraries that must travel with a program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use kernwright_probes::Binary;

/// Every library in `folders` that `program` needs, directly or not, by the name that the loader asks for.
/// Any other is left to the remote system.
pub(super) fn needed_by(program: &Path, folders: &[PathBuf]) -> Result<BTreeMap<String, PathBuf>> {
    let mut found = BTreeMap::new();
    let mut pending = vec![program.to_owned()];
    while let Some(file) = pending.pop() {
        for name in Binary::read(&file).map_err(|why| anyhow!("{}: {why}", file.display()))?.needed {
            ensure!(
                !name.contains('/'),
                "{} is pinned to {name}, a path on this machine; build it with KERNWRIGHT_LINK=portable",
                file.display()
            );
            if found.contains_key(&name) {
                continue;
            }
            if let Some(path) = folders.iter().map(|folder| folder.join(&name)).find(|path| travels(path)) {
                pending.push(path.clone());
                found.insert(name, path);
            }
        }
    }
    Ok(found)
}

/// A driver's stub never travels, nor does a library from the C library's own folder: the remote system has its own.
fn travels(library: &Path) -> bool {
    let Ok(real) = library.canonicalize() else { return false };
    let is_stub = real.parent().is_some_and(|folder| folder.ends_with("stubs"));
    let is_system = ["libc.so", "libc.so.6"].iter().any(|libc| real.with_file_name(libc).exists());
    real.is_file() && !is_stub && !is_system
}
