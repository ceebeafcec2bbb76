//! Files, scripts and search paths.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::outcome::run;

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests crate is inside the repository")
}

/// Writes one file, and the folders above it.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().expect("a parent folder")).expect("a writable scratch folder");
    fs::write(path, contents).expect("a writable scratch folder");
}

/// Writes a shell script that can be run at once.
pub fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().expect("a parent folder")).expect("a writable scratch folder");
    // Written by another process: a descriptor of this one could leak into a test's fork, and make the script "busy".
    let mut write = Command::new("sh");
    write.args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\" && chmod +x \"$0\""]).arg(path).arg(body);
    run(&mut write).succeeds();
}

/// Copies everything below `from` into `to`.
pub fn copy_folder(from: &Path, to: &Path) {
    for path in files_in(from, "") {
        let copy = to.join(path.file_name().expect("an entry has a name"));
        if path.is_dir() {
            copy_folder(&path, &copy);
        } else {
            write_file(&copy, fs::read(&path).expect("a readable file"));
        }
    }
}

/// The entries of `folder` whose names end in `ending`, in order.
pub fn files_in(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.expect("a readable folder").path()).collect();
    files.retain(|path| path.to_string_lossy().ends_with(ending));
    files.sort();
    files
}

/// `PATH`, with `folder` first.
pub fn path_with(folder: &Path) -> OsString {
    let usual = std::env::var_os("PATH").expect("a PATH");
    let folders = std::iter::once(folder.to_owned()).chain(std::env::split_paths(&usual));
    std::env::join_paths(folders).expect("a folder that can be on PATH")
}
