//! Reading what a build did.

use std::fs;
use std::path::{Path, PathBuf};

use kernwright::Machine;
use kernwright_tests::{Project, archives, files_in};

pub const LIBRARY: (&str, &str) = ("kernels.toml", "[library.l]\nportable = 'c/*.c'");
pub const NOTHING: [&str; 0] = [];

pub fn record(out_dir: &Path) -> String {
    fs::read_to_string(out_dir.join("records/kernwright.txt")).unwrap()
}

/// Builds, and lists the sources that were compiled.
pub fn compiled(project: &Project, machine: &Machine) -> Vec<String> {
    project.build_on(machine).unwrap();
    let record = record(&machine.out_dir());
    let lines = record.lines().filter(|line| line.starts_with("compiled"));
    let mut sources: Vec<_> = lines.map(|line| line[20..].split_once(" [").unwrap().0.to_owned()).collect();
    sources.sort();
    sources
}

/// The archives of a build with no cache at all.
pub fn clean(project: &Project, machine: Machine) -> Vec<Vec<u8>> {
    let out = tempfile::tempdir().unwrap();
    project.build_on(&machine.var("OUT_DIR", out.path()).var("KERNWRIGHT_OBJECT_CACHE", "")).unwrap();
    archives(out.path())
}

/// Every file below `folder`.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let below = |path: PathBuf| if path.is_dir() { files_below(&path) } else { vec![path] };
    files_in(folder, "").into_iter().flat_map(below).collect()
}

/// Makes a symbolic link, in place of any that is there.
pub fn point(link: &Path, target: &str) {
    let _ = fs::remove_file(link);
    std::os::unix::fs::symlink(target, link).unwrap();
}
