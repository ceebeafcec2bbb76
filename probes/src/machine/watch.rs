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
    /// The folders whose own lists of names matter.
    listed: Vec<PathBuf>,
}

impl Machine {
    /// Reruns the build script when `path` changes. A missing path is left out, as it would rerun every build.
    pub fn watch(&self, path: &Path) {
        if path.exists() {
            lock(&self.consulted).paths.push(path.to_owned());
        }
    }

    /// Watches a folder of sources for new files: to any depth, or only its own names if a build's outputs may be in it.
    pub fn watch_folder(&self, folder: &Path) {
        if resolved(folder).starts_with(resolved(&self.out_dir())) {
            return;
        }
        if self.holds_outputs(folder) || folder.join("Cargo.toml").exists() {
            lock(&self.consulted).listed.push(folder.to_owned());
        } else {
            self.watch(folder);
        }
    }

    /// Watches a folder in which a compiler that runs in `root` looks for headers. It need not exist.
    pub fn watch_searched(&self, folder: &Path, root: &Path) {
        let Some(nearest) = folder.ancestors().find(|above| above.is_dir()) else { return };
        let (found, root) = (resolved(nearest), resolved(root));
        if found.starts_with(resolved(&self.out_dir())) {
            return;
        }
        if !root.starts_with(&found) && self.holds_outputs(&found) {
            // It is Cargo's own.
            return;
        }
        if !found.starts_with(&root) {
            lock(&self.consulted).listed.push(nearest.to_owned());
            return;
        }
        self.watch_folder(nearest);
        // A folder can be exchanged for another by renaming, which shows only in the one above.
        for above in found.ancestors().skip(1).take_while(|above| above.starts_with(&root) && *above != root) {
            if !self.holds_outputs(above) {
                lock(&self.consulted).listed.push(above.to_owned());
            }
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
        settle(&mut consulted.listed);
        if !self.is_fixture() {
            let mut alone = self.links_on_the_way(&[&paths, &consulted.listed]);
            let busy = self.busy_folders();
            for folder in &consulted.listed {
                let folder = resolved(folder);
                if !busy.contains(&folder) {
                    alone.push(folder);
                }
            }
            alone.extend_from_slice(&consulted.awaited);
            settle(&mut alone);
            paths.extend(alone.iter().filter_map(|path| without_its_contents(path)));
        }
        let mut triggers: Vec<Directive> = Vec::new();
        for name in &consulted.variables {
            triggers.push(Directive::RerunIfEnvChanged(name.clone()));
        }
        for path in paths {
            triggers.push(Directive::RerunIfChanged(path));
        }
        triggers
    }

    /// Arranges a rerun when something appears where a search found nothing. Call it before [`Machine::triggers`].
    ///
    /// It watches the list of names in the nearest folder that exists, on Unix.
    pub fn watch_for_installs(&self) {
        if self.is_fixture() {
            return;
        }
        let busy = self.busy_folders();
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

    /// Names come and go in these all day.
    fn busy_folders(&self) -> Vec<PathBuf> {
        let mut busy = vec![PathBuf::from("/"), resolved(&std::env::temp_dir())];
        busy.extend(self.unwatched_env("HOME").map(|folder| resolved(folder.as_ref())));
        busy
    }

    /// The symbolic links that lead to the paths of `lists`. Cargo sees only the last part of a path.
    fn links_on_the_way(&self, lists: &[&[PathBuf]]) -> Vec<PathBuf> {
        const MOST_LINKS: usize = 10_000;
        let (mut links, mut last): (Vec<PathBuf>, PathBuf) = Default::default();
        let mut ways: Vec<PathBuf> = lists.concat();
        while let Some(path) = ways.pop().filter(|_| links.len() < MOST_LINKS) {
            for above in path.ancestors().take_while(|above| !last.starts_with(above)) {
                let Ok(target) = fs::read_link(above) else { continue };
                // A link to the target folder, or to one above it, would often look new.
                if !self.holds_outputs(above) && above.exists() && !links.iter().any(|known| known == above) {
                    links.push(above.to_owned());
                    ways.push(resolved(&above.with_file_name("")).join(target));
                }
            }
            last = path;
        }
        links
    }
}

/// A spelling of a folder or a link by which Cargo sees its own timestamp, and nothing below it.
///
/// Cargo scans a watched folder to its depth, which for `/usr/lib` takes a second and answers to any change. It passes
/// over what it cannot read, so the name is padded with slashes until nothing below fits the system's limit on a path.
/// With `/..` in front, Cargo does not take it for a path in the package, whose slashes it would trim.
fn without_its_contents(path: &Path) -> Option<PathBuf> {
    const LONGEST_PATHS: [usize; 2] = [4095, 1023];
    if !path.is_dir() {
        return path.exists().then(|| path.to_owned());
    }
    let name = path.to_str().filter(|name| cfg!(unix) && path.is_absolute() && !name.contains(['\n', '\r']))?;
    for longest in LONGEST_PATHS {
        let Some(slashes) = longest.checked_sub(name.len() + "/..".len()) else { continue };
        let padded = format!("/..{}{name}", "/".repeat(slashes));
        if Path::new(&padded).is_dir() && !Path::new(&format!("/{padded}")).is_dir() {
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
