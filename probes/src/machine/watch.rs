//! Turning what was consulted into rerun triggers.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::resolved;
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
    /// The folders in which an install would appear.
    awaited: Vec<PathBuf>,
}

impl Machine {
    /// Reruns the build script when `path` changes. A missing path is left out, as it would rerun every build.
    pub fn watch(&self, path: &Path) {
        if path.exists() {
            lock(&self.consulted).paths.push(path.to_owned());
        }
    }

    /// Watches a folder of sources for new files, unless a build's outputs may be in it: Cargo looks to any depth.
    pub fn watch_folder(&self, folder: &Path) {
        let is_output = super::files::resolved(folder).starts_with(super::files::resolved(&self.out_dir()));
        if !is_output && !self.holds_outputs(folder) && !folder.join("Cargo.toml").exists() {
            self.watch(folder);
        }
    }

    pub(super) fn note_installed(&self, path: &Path, exists: bool) {
        let mut consulted = lock(&self.consulted);
        if exists {
            consulted.installed.push(path.to_owned());
        } else {
            consulted.absent.push(path.to_owned());
        }
    }

    pub(super) fn holds_outputs(&self, folder: &Path) -> bool {
        resolved(&self.out_dir()).starts_with(resolved(folder))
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
        settle(&mut consulted.awaited);
        for folder in &consulted.awaited {
            paths.extend(without_its_contents(folder));
        }
        let variables = consulted.variables.iter().cloned().map(Directive::RerunIfEnvChanged);
        variables.chain(paths.into_iter().map(Directive::RerunIfChanged)).collect()
    }

    /// Arranges a rerun when something appears where a search found nothing. Call it before [`Machine::triggers`].
    ///
    /// It watches the list of names in the nearest folder that exists, on Unix.
    pub fn watch_for_installs(&self) {
        if self.is_fixture() {
            return;
        }
        // Names come and go in these all day.
        let mut busy = vec![PathBuf::from("/"), std::env::temp_dir()];
        for name in ["HOME", "CARGO_MANIFEST_DIR"] {
            busy.extend(self.unwatched_env(name).map(PathBuf::from));
        }
        let busy: Vec<PathBuf> = busy.iter().map(|folder| resolved(folder)).collect();
        let consulted = &mut *lock(&self.consulted);
        settle(&mut consulted.absent);
        for path in consulted.absent.drain(..) {
            let Some(nearest) = path.ancestors().skip(1).find(|above| above.is_dir()) else { continue };
            let nearest = resolved(nearest);
            if !busy.contains(&nearest) {
                consulted.awaited.push(nearest);
            }
        }
    }
}

/// A spelling of `folder` by which Cargo sees its own timestamp, and nothing below it.
///
/// Cargo scans a watched folder to its depth, which for `/usr/lib` takes a second and answers to any change. It passes
/// over what it cannot read, so the name is padded with slashes until nothing below fits the system's limit on a path.
fn without_its_contents(folder: &Path) -> Option<PathBuf> {
    const LONGEST_PATHS: [usize; 2] = [4095, 1023];
    let name = folder.to_str().filter(|name| cfg!(unix) && !name.contains(['\n', '\r']))?;
    for longest in LONGEST_PATHS {
        let padded = format!("{name}{}", "/".repeat(longest.checked_sub(name.len())?));
        if Path::new(&padded).is_dir() && !Path::new(&format!("{padded}.")).is_dir() {
            return Some(padded.into());
        }
    }
    None
}

fn settle(paths: &mut Vec<PathBuf>) {
    paths.sort_unstable();
    paths.dedup();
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
