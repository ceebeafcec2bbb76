//! The headers that a source may read, found from its text.
//!
//! Some tools list no headers, and a compiler for devices may list those of only one of its passes.
//! sccache needs them before the compile.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::model::{Driver, Job};

/// The source, and every file that a directive or a macro names, whatever the conditions round it.
pub(super) fn named_files(job: &Job, root: &Path) -> Vec<String> {
    let mut seen: HashSet<PathBuf> = HashSet::new();
    let mut files: Vec<String> = vec![job.source.clone()];
    let mut unread: Vec<PathBuf> = vec![job.source.clone().into()];
    let mut macros = format!("{}\n#{}\n", job.trailer.as_deref().unwrap_or_default(), job.tool.args.join(" "));
    while let Some(file) = unread.pop() {
        let bytes = fs::read(root.join(&file)).unwrap_or_default();
        let text = std::mem::take(&mut macros) + String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}');
        let mut folders: Vec<&Path> = job.include_dirs().into_iter().map(Path::new).collect();
        folders.extend(file.parent());
        for line in text.lines().filter(|line| line.trim_start().starts_with('#')) {
            for name in line.split(['"', '<', '>']).skip(1).step_by(2) {
                for path in folders.iter().map(|folder| folder.join(name)) {
                    if root.join(&path).canonicalize().is_ok_and(|real| real.is_file() && seen.insert(real)) {
                        files.push(path.to_string_lossy().into_owned());
                        // An SDK's headers are many, and a compiler's own list is enough for them.
                        let is_own = path.is_relative() || line.contains('"');
                        if is_own || matches!(job.driver, Driver::InProcess(_)) {
                            unread.push(path);
                        }
                    }
                }
            }
        }
    }
    files
}
