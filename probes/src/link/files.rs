//! Fills the private folder that a [`LinkPlan`] names.
#![allow(clippy::disallowed_methods, reason = "it carries a plan out")]

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Binding, Link, LinkPlan, read};
use crate::binary::elf::{self, Symbol};
use crate::binary::write::{Elf, archive};
use crate::{Error, LibraryKind, ObjectFormat, Result};

impl LinkPlan {
    /// Makes the aliases and stubs under `OUT_DIR`. Only the linker reads them.
    ///
    /// # Errors
    /// If a library cannot be read, or the folder cannot be written.
    pub fn write(&self) -> Result<()> {
        let folder = &self.folder;
        if self.links.is_empty() {
            return Ok(());
        }
        fs::create_dir_all(folder).map_err(|cause| Error::io("make", folder, &cause))?;
        let save = |path: &Path, bytes: &[u8]| fs::write(path, bytes).map_err(|cause| Error::io("write", path, &cause));

        save(&folder.join("kernwright-library-folders"), self.library_folders().as_bytes())?;

        let (mut anchors, mut offered, mut machine) = (Vec::new(), Vec::new(), None);
        for link in &self.links {
            let path = folder.join(self.file_name(link));
            // An alias from an earlier run leads to the SDK's own file, which must not be written through it.
            if path.symlink_metadata().is_ok() {
                fs::remove_file(&path).map_err(|cause| Error::io("replace", &path, &cause))?;
            }
            let soname = match (&link.binding, self.format) {
                (Binding::Framework, _) => continue,
                (Binding::ByName(name), ObjectFormat::Elf) => name.clone(),
                (Binding::Pinned(file), _) => file.display().to_string(),
                _ => {
                    alias(&link.library.path, &path).map_err(|cause| Error::io("write", &path, &cause))?;
                    continue;
                }
            };
            let (elf, mut symbols) =
                Elf::like(&read(&link.library.path)?).zip(elf::exports(&link.library.path)).ok_or_else(|| {
                    Error::new(format!(
                        "{} has no table of symbols that a linker can read",
                        link.library.path.display()
                    ))
                    .help("install the SDK again")
                })?;
            if link.is_kept() {
                let anchor = anchor(link, &symbols, &offered);
                anchors.push(anchor.name.clone());
                if link.is_indirect || !symbols.contains(&anchor) {
                    symbols.retain(|_| !link.is_indirect);
                    symbols.push(anchor);
                }
            }
            save(&path, &elf.shared_library(&soname, &[], &symbols))?;
            offered.extend(symbols.into_iter().map(|symbol| symbol.name));
            offered.sort_unstable();
            machine = Some(elf);
        }
        match self.keeper.as_ref().zip(machine) {
            Some((name, elf)) => {
                save(&folder.join(format!("lib{name}.a")), &archive(&elf.object_referring_to(&anchors)))
            }
            None => Ok(()),
        }
    }

    /// Where the real shared libraries are, one folder a line, for whoever takes a program to another machine.
    fn library_folders(&self) -> String {
        let mut folders: Vec<&Path> = Vec::new();
        for link in self.links.iter().filter(|link| link.library.kind == LibraryKind::Shared) {
            folders.extend(link.library.path.parent());
            folders.extend(self.library_dirs.iter().map(PathBuf::as_path));
        }
        folders.extend(self.loader_dirs.iter().map(PathBuf::as_path));
        folders.dedup();
        folders.iter().map(|folder| format!("{}\n", folder.display())).collect()
    }

    fn file_name(&self, link: &Link) -> String {
        let name = &link.alias;
        match self.format {
            _ if self.is_msvc => format!("{name}.lib"),
            _ if link.binding == Binding::Static => format!("lib{name}.a"),
            ObjectFormat::Coff => format!("lib{name}.dll.a"),
            ObjectFormat::MachO if link.library.path.extension().is_some_and(|it| it == "tbd") => {
                format!("lib{name}.tbd")
            }
            ObjectFormat::MachO => format!("lib{name}.dylib"),
            ObjectFormat::Elf | ObjectFormat::Wasm => format!("lib{name}.so"),
        }
    }
}

/// A symbol whose mention keeps `link`'s library in the program; the loader never looks it up. It is one that no library
/// before has `offered`; of the oldest version, so that the program asks for no newer release than it uses; and the
/// longest, as the least likely to be another's too. One is made up for a library that offers none.
fn anchor(link: &Link, symbols: &[Symbol], offered: &[String]) -> Symbol {
    let is_own = |symbol: &&Symbol| {
        let is_linkers = ["_init", "_fini", "_end", "_edata", "__bss_start"].contains(&&*symbol.name);
        symbol.is_strong() && !is_linkers && offered.binary_search(&symbol.name).is_err()
    };
    let best = symbols.iter().filter(is_own).min_by_key(|symbol| (symbol.version_index, Reverse(symbol.name.len())));
    best.cloned().unwrap_or_else(|| Symbol::function(&format!("kernwright_keeps_{}", link.alias.replace('-', "_"))))
}

#[cfg(unix)]
fn alias(file: &Path, alias: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(file, alias)
}

#[cfg(not(unix))]
fn alias(file: &Path, alias: &Path) -> std::io::Result<()> {
    fs::copy(file, alias).map(drop)
}
