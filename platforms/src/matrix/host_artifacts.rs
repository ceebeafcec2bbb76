//! Sharing compiled build scripts and macros between builds.
//!
//! Cargo locks a target folder, so parallel builds need one each, and each would compile kernwright again. Instead the
//! first build's host folder is copied to the others. Cargo still checks every file in it before use.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use crate::files;

fn last_compiled(folder: &Path) -> Option<SystemTime> {
    files::under(&folder.join(".fingerprint"))
        .ok()?
        .iter()
        .filter_map(|file| file.metadata().ok()?.modified().ok())
        .max()
}

/// The large files, which rustc and Cargo replace whole and never write into.
fn is_never_rewritten(name: &str) -> bool {
    let is_script = name.starts_with("build_script_") || name.starts_with("build-script-");
    name.ends_with(".rlib") || name.ends_with(".rmeta") || (is_script && !name.contains('.'))
}

/// Replaces `to` by a copy of `from`, if that has something newer. `to` is never left half copied.
pub(super) fn refresh(from: &Path, to: &Path) -> Result<()> {
    if last_compiled(from) <= last_compiled(to) {
        return Ok(());
    }
    let [new, old] = [".new", ".old"].map(|ending| {
        let mut name = to.as_os_str().to_owned();
        name.push(ending);
        std::path::PathBuf::from(name)
    });
    let _ = (fs::remove_dir_all(&new), fs::remove_dir_all(&old));
    if files::copy_tree(from, &new, &["incremental"], is_never_rewritten).is_ok() {
        let _ = fs::rename(to, &old);
        fs::rename(&new, to)?;
    }
    // A copy that failed costs only time, since Cargo then compiles for itself.
    let _ = (fs::remove_dir_all(new), fs::remove_dir_all(old));
    Ok(())
}
