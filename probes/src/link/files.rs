//! Fills the private folder that a [`LinkPlan`] names.
#![allow(clippy::disallowed_methods, reason = "it carries a plan out")]

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Binding, Link, LinkPlan, Offer, read};
use crate::binary::elf::{self, Symbol};
use crate::binary::write::{Elf, archive};
use crate::machine::resolved;
use crate::search::shouted;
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
        save(&folder.join("kernwright-library-folders"), self.library_folders().as_bytes())?;
        let mut keeper = Keeper::default();
        for link in &self.links {
            self.offer(link, &mut keeper)?;
        }
        if let (Some(name), Some(elf)) = (&self.keeper, keeper.machine) {
            save(&folder.join(format!("lib{name}.a")), &archive(&elf.object_referring_to(&keeper.anchors)))?;
        }
        for (name, file) in &self.real_files {
            let folder = self.real_files_folder();
            fs::create_dir_all(&folder).map_err(|cause| Error::io("make", &folder, &cause))?;
            alias(file, &folder.join(name))?;
        }
        Ok(())
    }

    fn offer(&self, link: &Link, keeper: &mut Keeper) -> Result<()> {
        let file = &link.library.path;
        let soname = match (&link.binding, link.offer) {
            (Binding::Framework, _) | (_, Offer::LeftToLinker) => return Ok(()),
            (_, Offer::ThinArchive) => {
                return alias(resolved(file).parent().unwrap_or(file), &self.folder.join(&link.alias));
            }
            (Binding::Pinned(file), _) => file.display().to_string(),
            (Binding::ByName(name), _) if self.format == ObjectFormat::Elf => name.clone(),
            _ => return alias(file, &self.folder.join(self.file_name(link))),
        };
        let (elf, mut symbols) = Elf::like(&read(file)?).zip(elf::exports(file)).ok_or_else(|| {
            Error::new(format!("{} has no table of symbols that a linker can read", file.display()))
                .help("install the SDK again")
        })?;
        keeper.machine = Some(elf);
        keeper.note(link, &mut symbols);

        let offered = self.folder.join(self.file_name(link));
        if link.offer == Offer::Original {
            return alias(file, &offered);
        }
        remove(&offered)?;
        let stub = elf.shared_library(&soname, &[], &symbols, &self.imports(link));
        let needs = self.indirect_names();
        if link.offer != Offer::Public || needs.is_empty() {
            return save(&offered, &stub);
        }
        save(&self.folder.join(format!("lib{}.so", link.alias)), &stub)?;
        save(&offered, format!("INPUT(-l{} -l{})\n", link.alias, needs.join(" -l")).as_bytes())
    }

    /// What a stub asks of the program. A linker exports each of these that the program has, and insists on the callbacks.
    fn imports(&self, link: &Link) -> Vec<Symbol> {
        const GLOBAL: u8 = 0x10;
        const WEAK: u8 = 0x20;
        let mut imports = elf::imports(&link.library.path).unwrap_or_default();
        for symbol in &mut imports {
            let binding = if self.callbacks.binary_search(&symbol.name).is_ok() { GLOBAL } else { WEAK };
            *symbol = Symbol { info: binding | symbol.info & 0xf, ..Symbol::function(&symbol.name) };
        }
        imports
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
        let name = link.linker_name();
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

/// The symbols whose mention keeps libraries in a program that never calls them. The loader never looks them up.
#[derive(Default)]
struct Keeper {
    anchors: Vec<String>,
    /// What the libraries so far define, sorted.
    offered: Vec<String>,
    machine: Option<Elf>,
}

impl Keeper {
    /// Takes an anchor for `link` if it is kept, and leaves in `symbols` what its stub is to define.
    fn note(&mut self, link: &Link, symbols: &mut Vec<Symbol>) {
        if link.is_kept {
            let anchor = self.anchor(symbols).cloned();
            if link.is_indirect {
                *symbols = Vec::from_iter(anchor.clone());
            }
            match anchor {
                Some(anchor) => self.anchors.push(anchor.name),
                None if link.offer == Offer::Original => {}
                None => {
                    // Every crate that offers the library under its own name makes up the same one.
                    let name = format!("kernwright_keeps_{}", shouted(link.linker_name()));
                    symbols.push(Symbol::function(&name));
                    self.anchors.push(name);
                }
            }
        }
        self.offered.extend(symbols.iter().map(|symbol| symbol.name.clone()));
        self.offered.sort_unstable();
    }

    /// A symbol that no library before offers; of the oldest version, so that the program asks for no newer release than
    /// it uses; and the longest, as the least likely to be another's too.
    fn anchor<'a>(&self, symbols: &'a [Symbol]) -> Option<&'a Symbol> {
        let is_own = |symbol: &&Symbol| {
            let is_linkers = ["_init", "_fini", "_end", "_edata", "__bss_start"].contains(&&*symbol.name);
            symbol.is_strong() && !is_linkers && self.offered.binary_search(&symbol.name).is_err()
        };
        symbols.iter().filter(is_own).min_by_key(|symbol| (symbol.version_index, Reverse(symbol.name.len())))
    }
}

fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).map_err(|cause| Error::io("write", path, &cause))
}

/// An alias from an earlier run leads to the SDK's own file, which must not be written through it.
fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::io("replace", path, &cause)),
        _ => Ok(()),
    }
}

fn alias(file: &Path, alias: &Path) -> Result<()> {
    remove(alias)?;
    #[cfg(unix)]
    let made = std::os::unix::fs::symlink(file, alias);
    #[cfg(not(unix))]
    let made = fs::copy(file, alias).map(drop);
    made.map_err(|cause| Error::io("write", alias, &cause))
}
