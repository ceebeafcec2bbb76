//! Reading and writing whole files, with errors that name them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, Result, error};

/// Opens a file of at most `limit` bytes, and gives its length. A pipe has none.
pub(super) fn open(path: &Path, limit: u64) -> Result<(File, Option<u64>)> {
    let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    let metadata = file.metadata().map_err(|cause| unreadable(path, cause))?;
    match metadata.len() {
        _ if !metadata.is_file() => Ok((file, None)),
        length if length > limit => Err(too_large(path, limit)),
        length => Ok((file, Some(length))),
    }
}

/// Reads a file of at most `limit` bytes.
pub(super) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (file, _) = open(path, limit)?;
    let mut bytes = Vec::new();
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(|cause| unreadable(path, cause))?;
    if bytes.len() as u64 > limit {
        return Err(too_large(path, limit));
    }
    Ok(bytes)
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes).map_err(|cause| unwritable(path, cause))
}

pub(super) fn too_large(path: &Path, limit: u64) -> Error {
    error!(TooLarge, "{} is larger than the limit of {limit} bytes", path.display())
}

pub(super) fn unwritable(path: &Path, cause: io::Error) -> Error {
    error!(Io, "cannot write {}: {cause}", path.display())
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    error!(Io, "cannot read {}: {cause}", path.display())
}
