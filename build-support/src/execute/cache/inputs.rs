//! The present state of the files that compiles read: their contents, and whatever could shadow them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use kernwright_probes::{Machine, fingerprint};

use crate::execute::lock;

/// What a file's metadata looked like when its contents had a hash.
#[derive(Clone)]
struct Stamp {
    metadata: String,
    contents: String,
}

pub(in crate::execute) struct Inputs {
    root: PathBuf,
    /// When this build began, by the file system's own clock.
    start: i128,
    /// From the last build, so that unchanged files need not be read again.
    remembered: HashMap<String, Stamp>,
    /// `None` for a file that cannot be read.
    seen: Mutex<HashMap<String, Option<Stamp>>>,
    listings: Mutex<HashMap<String, Arc<HashSet<String>>>>,
}

pub(in crate::execute) fn hash_bytes(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{:016x}", hasher.finish())
}

/// When a file last changed, and its identity. No program can set the first back, as it can the modification time.
#[cfg(unix)]
fn last_change(metadata: &fs::Metadata) -> (i128, u64) {
    use std::os::unix::fs::MetadataExt;
    (i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec()), metadata.ino())
}

#[cfg(not(unix))]
fn last_change(metadata: &fs::Metadata) -> (i128, u64) {
    let since_epoch = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    (since_epoch.map_or(0, |time| time.as_nanos() as i128), 0)
}

impl Inputs {
    /// `started` describes a file that was just written, and `saved` is what [`Inputs::save`] gave the last time.
    pub fn new(root: &Path, started: &fs::Metadata, saved: &str) -> Self {
        let mut remembered: HashMap<String, Stamp> = HashMap::new();
        // Without a change time, metadata does not prove that the contents are the same.
        for line in saved.lines().filter(|_| cfg!(unix)) {
            if let [contents, metadata, path] = line.splitn(3, ' ').collect::<Vec<&str>>()[..] {
                remembered
                    .insert(path.to_owned(), Stamp { metadata: metadata.to_owned(), contents: contents.to_owned() });
            }
        }
        let start = last_change(started).0;
        Self { root: root.to_owned(), start, remembered, seen: Mutex::default(), listings: Mutex::default() }
    }

    pub fn save(&self) -> String {
        let mut text = String::new();
        for (path, stamp) in lock(&self.seen).iter() {
            text.extend(stamp.iter().map(|stamp| format!("{} {} {path}\n", stamp.contents, stamp.metadata)));
        }
        text
    }

    /// Whether a file is gone or has changed since the build began, so that a compile may have seen either version.
    pub fn is_unsettled(&self, path: &str) -> bool {
        !fs::metadata(self.root.join(path)).is_ok_and(|metadata| last_change(&metadata).0 < self.start)
    }

    /// A hash of the file, as it was when this build first looked.
    pub fn contents(&self, path: &str) -> Option<String> {
        let known = lock(&self.seen).get(path).cloned();
        let stamp = known.unwrap_or_else(|| {
            let stamp = self.stamp(path);
            lock(&self.seen).insert(path.to_owned(), stamp.clone());
            stamp
        });
        stamp.map(|stamp| stamp.contents)
    }

    fn stamp(&self, path: &str) -> Option<Stamp> {
        let file = self.root.join(path);
        let found = fs::metadata(&file).ok().filter(fs::Metadata::is_file)?;
        let (changed, identity) = last_change(&found);
        let metadata = format!("{changed}/{identity}/{}", found.len());
        if let Some(stamp) = self.remembered.get(path).filter(|stamp| stamp.metadata == metadata) {
            return Some(stamp.clone());
        }
        // A file this new could change again within the same tick of the clock.
        let metadata = if changed < self.start { metadata } else { "unsettled".to_owned() };
        Some(Stamp { metadata, contents: hash_bytes(&fs::read(file).ok()?) })
    }

    pub fn search_path<'a>(&self, folders: &[&'a str]) -> SearchPath<'a> {
        let mut listings = lock(&self.listings);
        let listed = folders.iter().map(|&folder| {
            let names = listings.entry(folder.to_owned()).or_insert_with(|| {
                let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
                Arc::new(entries.map(|entry| entry.file_name().to_string_lossy().to_lowercase()).collect())
            });
            (folder, Arc::clone(names))
        });
        SearchPath { key: fingerprint(folders), folders: listed.collect() }
    }

    /// Every file that `#include "name"` could mean.
    pub fn candidates(&self, name: &str, search: &SearchPath) -> Vec<String> {
        if Path::new(name).is_absolute() {
            return vec![name.to_owned()];
        }
        let first = name.split(['/', '\\']).next().unwrap_or(name).to_lowercase();
        let holders =
            search.folders.iter().filter(|(_, names)| first == ".." || first == "." || names.contains(&first));
        holders.map(|(folder, _)| format!("{folder}/{name}")).filter(|path| self.root.join(path).is_file()).collect()
    }

    /// The contents of `path`, and the files that could take its place. Which name it was included by is not known, so
    /// each ending of its path counts.
    pub fn file_state(&self, path: &str, search: &SearchPath) -> Option<String> {
        let mut state = self.contents(path)?;
        let endings = path.rmatch_indices(['/', '\\']).map(|(slash, _)| &path[slash + 1..]);
        for name in endings.chain(Some(path).filter(|path| Path::new(path).is_relative())) {
            state.extend(self.candidates(name, search));
        }
        Some(state)
    }

    /// Has Cargo watch every file that was read, and the crate's own folders that were searched.
    pub fn watch(&self, machine: &Machine) {
        let out_dir = machine.out_dir();
        for path in lock(&self.seen).keys().map(|path| self.root.join(path)) {
            // The build script wrote these itself, so they would always look new.
            if !path.starts_with(&out_dir) {
                machine.watch(&path);
            }
        }
        for folder in lock(&self.listings).keys().map(|folder| self.root.join(folder)) {
            if folder.starts_with(&self.root) {
                machine.watch_folder(&folder);
            }
        }
    }
}

/// Folders that headers are looked up in, each with the lower-case names in it.
pub(in crate::execute) struct SearchPath<'a> {
    pub key: String,
    folders: Vec<(&'a str, Arc<HashSet<String>>)>,
}
