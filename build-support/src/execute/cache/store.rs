//! A folder of cache entries: `SHARD/KEY/HASH.inputs` is a list of inputs, and `SHARD/KEY/RESULT-HASH.EXTENSION` a
//! product. Each `HASH` is that of the file's own bytes, so damage is noticed. Files enter by renaming and never
//! change, so any number of builds may use a store at once, or be killed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::stamps::hash_bytes;

/// A key's first digit names its shard.
pub(super) const SHARDS: &str = "0123456789abcdef";
/// What a small file takes of a disk.
const BLOCK: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Own,
    /// That of another `OUT_DIR`, which is only read.
    Sibling,
    /// That of `KERNWRIGHT_OBJECT_CACHE`.
    Shared,
}

pub(super) struct Store {
    pub folder: PathBuf,
    pub kind: Kind,
}

/// How much may stay beside the files that are in use.
pub(super) struct Room {
    pub bytes: u64,
    pub files: usize,
}

impl Store {
    pub fn path(&self, key: &str, name: &str) -> PathBuf {
        self.folder.join(format!("{}/{key}/{name}", &key[..1]))
    }

    /// The files that it has for `key`.
    pub fn names(&self, key: &str) -> Vec<String> {
        names_in(&self.path(key, ""))
    }

    /// The bytes of a file, unless it is gone or damaged.
    pub fn read(&self, key: &str, name: &str) -> Option<Vec<u8>> {
        let path = self.path(key, name);
        let bytes = fs::read(&path).ok()?;
        if name.contains(&format!("{}.", hash_bytes(&bytes))) {
            return Some(bytes);
        }
        if self.kind != Kind::Sibling {
            // If it stays, it is passed over again.
            let _ = fs::remove_file(path);
        }
        None
    }

    pub fn read_text(&self, key: &str, name: &str) -> Option<String> {
        String::from_utf8(self.read(key, name)?).ok()
    }

    pub fn write(&self, key: &str, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        // Not the process's number, which builds in different containers share.
        let unfinished = self.path(key, &format!("unfinished{:x}", RandomState::new().hash_one(0)));
        let written = fs::create_dir_all(self.path(key, "")).and_then(|()| fs::write(&unfinished, bytes));
        let path = self.path(key, name);
        if let Err(cause) = written.and_then(|()| fs::rename(&unfinished, &path)) {
            // It may never have been made.
            let _ = fs::remove_file(unfinished);
            return Err(cause);
        }
        Ok(path)
    }

    /// Marks a file as just used. False if it is not there.
    pub fn refresh(&self, key: &str, name: &str) -> bool {
        let path = self.path(key, name);
        // Another user's file can be read, and keeps its age.
        let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        path.is_file()
    }

    /// Removes from `shards` the files that are not `in_use` and have no room, oldest first.
    pub fn trim(&self, shards: &str, in_use: &HashSet<PathBuf>, room: &Room) {
        let mut spare: Vec<(SystemTime, u64, PathBuf)> = Vec::new();
        for shard in shards.chars() {
            let shard = self.folder.join(shard.to_string());
            for key in names_in(&shard) {
                for name in names_in(&shard.join(&key)) {
                    let path = shard.join(&key).join(name);
                    if in_use.contains(&path) {
                        continue;
                    }
                    let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
                    let time = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
                    spare.push((time, metadata.len().next_multiple_of(BLOCK), path));
                }
            }
        }
        spare.sort_unstable();
        let mut bytes: u64 = 0;
        for (rank, (_, size, path)) in spare.iter().rev().enumerate() {
            bytes += size;
            // A precompiled header is unused in most builds, and wanted at the next edit.
            let is_wanted = rank < room.files || path.extension().is_some_and(|end| end == "gch");
            if bytes > room.bytes || !is_wanted {
                // Another build may have removed the file, and the folder goes only if it is empty.
                let _ = fs::remove_file(path).and_then(|()| fs::remove_dir(path.with_file_name("")));
            }
        }
    }
}

/// A folder that cannot be read has none.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let Ok(entries) = fs::read_dir(folder) else { return names };
    for entry in entries.flatten() {
        names.push(entry.file_name().to_string_lossy().into_owned());
    }
    names
}
