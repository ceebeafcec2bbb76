//! Turning what was consulted into rerun triggers.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Machine, lock};
use crate::Directive;

/// Cargo scans a watched folder to its depth on every build, so only folders with no more entries than this are watched.
const SMALL_FOLDER: usize = 1000;

/// Lists, not sets: every user compiles this crate, and each kind of set adds to that.
#[derive(Default)]
pub(super) struct Consulted {
    pub variables: Vec<String>,
    paths: Vec<PathBuf>,
    installed: Vec<PathBuf>,
    absent: Vec<PathBuf>,
}

impl Machine {
    /// Reruns the build script when `path` changes. A missing path is left out, as it would rerun every build.
    pub fn watch(&self, path: &Path) {
        if path.exists() {
            lock(&self.consulted).paths.push(path.to_owned());
        }
    }

    pub(super) fn note_installed(&self, path: &Path, exists: bool) {
        let mut consulted = lock(&self.consulted);
        if exists { &mut consulted.installed } else { &mut consulted.absent }.push(path.to_owned());
    }

    pub(super) fn holds_outputs(&self, folder: &Path) -> bool {
        super::files::resolved(&self.out_dir()).starts_with(super::files::resolved(folder))
    }

    /// The triggers for everything consulted so far, in a stable order.
    pub fn triggers(&self) -> Vec<Directive> {
        let mut consulted = lock(&self.consulted);
        consulted.variables.sort_unstable();
        consulted.variables.dedup();
        settle(&mut consulted.installed);
        let mut paths = consulted.paths.clone();
        // A package's files keep their old timestamps, so only their folder shows that they were replaced.
        let mut folder: Option<(&Path, bool)> = None;
        for file in &consulted.installed {
            let parent = file.parent().unwrap_or(file);
            if folder.is_none_or(|(last, _)| last != parent) {
                folder = Some((parent, is_small(parent, &mut { SMALL_FOLDER }) && !self.holds_outputs(parent)));
            }
            paths.push(if folder == Some((parent, true)) { parent.to_owned() } else { file.clone() });
        }
        settle(&mut paths);
        let variables = consulted.variables.iter().cloned().map(Directive::RerunIfEnvChanged);
        variables.chain(paths.into_iter().map(Directive::RerunIfChanged)).collect()
    }

    /// Arranges a rerun when something appears where a search found nothing. Call it before [`Machine::triggers`].
    ///
    /// This is best effort: it watches a folder of dangling symbolic links, which misses files with old timestamps.
    pub fn watch_for_installs(&self) {
        if self.is_fixture() {
            return;
        }
        let mut missing = Vec::new();
        for path in &lock(&self.consulted).absent {
            missing.extend(path.ancestors().take_while(|above| !above.exists()).last().map(Path::to_owned));
        }
        settle(&mut missing);
        // One build script may search for several SDKs.
        let folder = self.out_dir().join("awaited").join(super::fingerprint(&[&format!("{missing:?}")]));
        if link_all(&folder, &missing).is_ok() {
            self.watch(&folder);
        }
    }
}

fn settle(paths: &mut Vec<PathBuf>) {
    paths.sort_unstable();
    paths.dedup();
}

#[cfg(unix)]
fn link_all(folder: &Path, targets: &[PathBuf]) -> std::io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    for (index, target) in targets.iter().enumerate() {
        std::os::unix::fs::symlink(target, folder.join(index.to_string()))?;
    }
    // A folder newer than the script's start would count as a change.
    fs::File::open(folder)?.set_modified(std::time::UNIX_EPOCH)
}

#[cfg(not(unix))]
fn link_all(_: &Path, _: &[PathBuf]) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

/// Whether `folder`, followed as Cargo follows it, has at most `budget` entries.
fn is_small(folder: &Path, budget: &mut usize) -> bool {
    let Ok(entries) = fs::read_dir(folder) else { return false };
    entries.flatten().all(|entry| {
        let Some(left) = budget.checked_sub(1) else { return false };
        *budget = left;
        entry.file_type().is_ok_and(|kind| kind.is_file()) || !entry.path().is_dir() || is_small(&entry.path(), budget)
    })
}
