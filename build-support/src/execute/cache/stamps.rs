//! Hashes of files, and how to tell without reading a file that it still has its hash.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::Path;
use std::time::Duration;

/// In place of the metadata of a file so new that it could change again within one tick of the clock.
const TOO_NEW: &str = "new";

/// What a file's metadata looked like when its contents had a hash.
#[derive(Clone)]
pub(super) struct Stamp {
    metadata: String,
    pub contents: String,
}

/// A moment by the file system's own clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment(i128);

pub(in crate::execute) fn hash_bytes(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{:016x}", hasher.finish())
}

fn modified(metadata: &Metadata) -> i128 {
    let since_epoch = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    since_epoch.map_or(0, |time| time.as_nanos() as i128)
}

/// When a file last changed, and its identity. No program can set the first back, as it can the modification time.
#[cfg(unix)]
fn last_change(metadata: &Metadata) -> (i128, u64) {
    use std::os::unix::fs::MetadataExt;
    (i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec()), metadata.ino())
}

#[cfg(not(unix))]
fn last_change(metadata: &Metadata) -> (i128, u64) {
    (modified(metadata), 0)
}

fn describe(metadata: &Metadata) -> String {
    let (changed, identity) = last_change(metadata);
    format!("{changed}/{identity}/{}", metadata.len())
}

impl Moment {
    /// Writes `file` until the clock ticks, so that all that was written before this call is older than the result.
    pub fn next_tick(file: &Path) -> io::Result<Self> {
        const MOST_MILLISECONDS: usize = 20;
        let write = || fs::write(file, "tick").and_then(|()| Ok(last_change(&fs::metadata(file)?).0));
        let first = write()?;
        let mut latest = write()?;
        for _ in 0..MOST_MILLISECONDS {
            if latest > first {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
            latest = write()?;
        }
        Ok(Self(latest))
    }

    /// Whether `path` has since become another file or folder: as a new link, or by being renamed.
    pub fn precedes_exchange_of(self, path: &Path) -> bool {
        let Ok(metadata) = fs::symlink_metadata(path) else { return true };
        let changed = last_change(&metadata).0;
        // A new name in a folder sets both of its times.
        changed >= self.0 && (metadata.is_symlink() || changed != modified(&metadata))
    }
}

impl Stamp {
    /// `None` if `file` cannot be read.
    pub fn take(file: &Path, earlier: Option<&Self>, start: Moment) -> Option<Self> {
        let found = fs::metadata(file).ok().filter(Metadata::is_file)?;
        let metadata = describe(&found);
        // Without a change time, metadata does not prove that the contents are the same.
        if let Some(stamp) = earlier.filter(|stamp| cfg!(unix) && stamp.metadata == metadata) {
            return Some(stamp.clone());
        }
        let metadata = if last_change(&found).0 < start.0 { metadata } else { TOO_NEW.to_owned() };
        Some(Self { metadata, contents: hash_bytes(&fs::read(file).ok()?) })
    }

    /// Whether `file` was older than the start when this was taken, and has not changed since.
    pub fn still_holds(&self, file: &Path) -> bool {
        fs::metadata(file).is_ok_and(|found| describe(&found) == self.metadata)
    }
}

pub(super) fn parse(text: &str) -> HashMap<String, Stamp> {
    let mut stamps: HashMap<String, Stamp> = HashMap::new();
    let Some((checksum, lines)) = text.split_once('\n') else { return stamps };
    if checksum != hash_bytes(lines.as_bytes()) {
        return stamps;
    }
    for line in lines.lines() {
        let Some((contents, rest)) = line.split_once(' ') else { continue };
        let Some((metadata, path)) = rest.split_once(' ') else { continue };
        stamps.insert(path.to_owned(), Stamp { metadata: metadata.to_owned(), contents: contents.to_owned() });
    }
    stamps
}

pub(super) fn print(stamps: &HashMap<String, Stamp>) -> String {
    let mut lines = String::new();
    for (path, stamp) in stamps {
        lines += &format!("{} {} {path}\n", stamp.contents, stamp.metadata);
    }
    format!("{}\n{lines}", hash_bytes(lines.as_bytes()))
}
