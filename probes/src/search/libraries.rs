//! Finds an install's libraries, and checks each against the target.

use std::path::{Path, PathBuf};

use super::{Install, WantedLibrary};
use crate::machine::resolved;
use crate::{Binary, BinaryKind, Library, LibraryKind, ObjectFormat, Version};

/// What a library is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Link,
    LinkStatic,
    Load,
}

/// The file that was refused and why, if there was one.
type Refusal = Option<(PathBuf, String)>;

impl Install<'_> {
    pub(super) fn find_libraries(&mut self) {
        for WantedLibrary { name, must_be_static } in &self.wanted.link {
            let usage = if *must_be_static { Use::LinkStatic } else { Use::Link };
            let found = self.look_up(name, usage).or_else(|refusal| self.import_instead(name, usage).ok_or(refusal));
            if let Some(library) = self.record(name, usage, found) {
                self.add_linked(library, 0);
            }
        }
        for name in &self.wanted.load {
            let found = self.look_up(name, Use::Load);
            self.record(name, Use::Load, found);
        }
        // Asked for nothing, an install must still be for this target.
        if let Some((main, others)) = self.description.libraries.split_first().filter(|_| self.wanted.is_survey()) {
            let found = self.look_up(main, Use::Link);
            let is_of_use = |install: &mut Self| {
                install.has_optional_libraries
                    || others
                        .iter()
                        .any(|name| install.own_dirs_of(name).is_none() && install.look_up_any(name).is_ok())
            };
            if !(matches!(found, Err(None)) && is_of_use(self)) {
                self.record(main, Use::Link, found);
            }
        }
    }

    /// Adds every library that the SDK is known for and the install has.
    pub(super) fn list_libraries(&mut self) {
        for name in &self.description.libraries {
            if self.sdk.libraries.contains_key(name) {
                continue;
            }
            if let Ok(library) = self.look_up_any(name) {
                self.sdk.libraries.insert(name.clone(), library);
            }
        }
    }

    /// Most Windows SDKs ship their larger libraries only as DLLs.
    fn import_instead(&mut self, name: &str, usage: Use) -> Option<Library> {
        if usage != Use::LinkStatic || self.target().os != "windows" {
            return None;
        }
        let library = self.look_up(name, Use::Link).ok()?;
        self.sdk.warnings.push(format!("{} has `{name}` only as a DLL, so it is linked dynamically", self.sdk.title));
        Some(library)
    }

    fn record(&mut self, name: &str, usage: Use, found: Result<Library, Refusal>) -> Option<Library> {
        match found {
            Ok(library) => {
                self.found(&library.path, "found");
                self.sdk.libraries.insert(library.name.clone(), library.clone());
                return Some(library);
            }
            Err(Some((path, why))) => {
                self.is_foreign |= why.starts_with("built for");
                self.fault(&self.sdk.relative(&path), &why);
            }
            Err(None) => self.lacks(&self.file_names(name, usage)[0], &self.folders_of(name)),
        }
        None
    }

    /// Puts `library` last in the link order, followed by what it needs.
    fn add_linked(&mut self, library: Library, depth: usize) {
        self.sdk.linked.retain(|linked| linked.name != library.name);
        self.sdk.linked.push(library.clone());
        if library.kind != LibraryKind::Static || depth > 8 {
            return;
        }
        let (own, system) = (self.description.layout.static_needs)(self, &library.name);
        for name in own {
            if let Ok(needed) = self.look_up(&name, Use::LinkStatic) {
                self.sdk.libraries.insert(needed.name.clone(), needed.clone());
                self.add_linked(needed, depth + 1);
            }
        }
        self.sdk.system_libraries.retain(|name| !system.contains(name));
        self.sdk.system_libraries.extend(system);
    }

    fn own_dirs_of(&self, name: &str) -> Option<&Vec<PathBuf>> {
        self.own_dirs.iter().find(|(own, _)| own == name.trim_end_matches("_static")).map(|(_, folders)| folders)
    }

    fn folders_of(&self, name: &str) -> Vec<PathBuf> {
        self.own_dirs_of(name).unwrap_or(&self.sdk.library_dirs).clone()
    }

    /// The files that `name` may be in, best first.
    fn file_names(&self, name: &str, usage: Use) -> Vec<String> {
        let target = self.target();
        let (shared, fixed): (&[&str], &[&str]) = match target.format() {
            ObjectFormat::Coff if usage == Use::Load => (&["*.dll"], &[]),
            ObjectFormat::Coff if target.is_msvc() => (&["*.lib", "lib*.lib"], &["*_static.lib", "lib*.lib", "*.lib"]),
            ObjectFormat::Coff => (&["lib*.dll.a", "*.lib"], &["lib*_static.a", "lib*.a"]),
            ObjectFormat::MachO => (&["lib*.dylib", "lib*.tbd"], &["lib*_static.a", "lib*.a"]),
            ObjectFormat::Elf => (&["lib*.so"], &["lib*_static.a", "lib*.a", "*.a"]),
            ObjectFormat::Wasm => (&[], &["lib*.a"]),
        };
        let mut patterns = match usage {
            Use::Load if !shared.is_empty() => shared.to_vec(),
            Use::Link if !name.ends_with("_static") || target.is_msvc() => [shared, fixed].concat(),
            _ => fixed.to_vec(),
        };
        patterns.retain(|pattern| !(pattern.contains("_static") && name.ends_with("_static")));
        patterns.iter().map(|pattern| pattern.replace('*', name)).collect()
    }

    fn listing(&mut self, folder: &Path) -> &[String] {
        let index = self.listings.iter().take_while(|(listed, _)| listed != folder).count();
        if index == self.listings.len() {
            self.listings.push((folder.to_owned(), self.machine.list(folder)));
        }
        &self.listings[index].1
    }

    /// `lib<name>.so.<N>` in `folder`, as wheels have it with no plain name: the highest N, in its shortest spelling.
    fn versioned(&mut self, folder: &Path, plain: &str) -> Option<PathBuf> {
        let mut best: Option<(u64, &String)> = None;
        for file in self.listing(folder) {
            let suffix = file.strip_prefix(plain).and_then(|rest| rest.strip_prefix('.'));
            let version = suffix.and_then(Version::find_in).filter(|version| Some(&*version.to_string()) == suffix);
            let Some(major) = version.map(|version| version.number(0)) else { continue };
            if best.is_none_or(|(highest, _)| major > highest) {
                best = Some((major, file));
            }
        }
        best.map(|(_, file)| folder.join(file))
    }

    /// The DLL for `name`. Vendors append word sizes and versions, as in `cudart64_13.dll`.
    fn dll(&mut self, name: &str) -> Option<PathBuf> {
        let is_it = |file: &&String| {
            let suffix = file.strip_suffix(".dll").and_then(|stem| stem.trim_start_matches("lib").strip_prefix(name));
            suffix.is_some_and(|suffix| suffix.chars().all(|letter| letter.is_ascii_digit() || "_-".contains(letter)))
        };
        let folders = [self.dll_dirs.clone(), self.folders_of(name)].concat();
        folders.iter().find_map(|folder| self.listing(folder).iter().rfind(is_it).map(|file| folder.join(file)))
    }

    /// A library in any form. Some Windows SDKs have a DLL and nothing to link.
    fn look_up_any(&mut self, name: &str) -> Result<Library, Refusal> {
        let found = self.look_up(name, Use::Link);
        if found.is_err() && self.target().os == "windows" { self.look_up(name, Use::Load) } else { found }
    }

    fn look_up(&mut self, name: &str, usage: Use) -> Result<Library, Refusal> {
        if let Some(framework) = self.sdk.libraries.get(name).filter(|known| known.kind == LibraryKind::Framework) {
            return Ok(framework.clone());
        }
        let mut refusal = None;
        if usage == Use::Load && self.target().os == "windows" {
            let dll = self.dll(name).ok_or(None)?;
            return self.examine(name, usage, &dll).map_err(|why| Some((dll, why)));
        }
        let own = self.folders_of(name);
        let hosts = if self.own_dirs_of(name).is_some() { Vec::new() } else { self.host_dirs.clone() };
        for file in self.file_names(name, usage) {
            for folder in own.iter().chain(&hosts) {
                // The plain name may be missing, or be a linker script.
                for is_versioned in [false, true] {
                    let path = match is_versioned {
                        false => Some(folder.join(&file)),
                        true => file.ends_with(".so").then(|| self.versioned(folder, &file)).flatten(),
                    };
                    let Some(path) = path.filter(|path| self.machine.has_file(path)) else { continue };
                    match self.examine(name, usage, &path) {
                        Ok(library) if own.contains(folder) => return Ok(library),
                        Ok(_) => refusal.get_or_insert((path, "built for the host".to_owned())),
                        Err(why) => refusal.get_or_insert((path, why)),
                    };
                }
            }
            // A static library never stands in for a shared one that is there but wrong.
            if refusal.as_ref().is_some_and(|(path, _)| path.parent().is_some_and(|at| own.iter().any(|o| o == at))) {
                break;
            }
        }
        Err(refusal)
    }

    fn examine(&mut self, name: &str, usage: Use, path: &Path) -> Result<Library, String> {
        let binary = Binary::read(path)?;
        binary.check(self.target())?;
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let is_stub = resolved(path).parent().is_some_and(|folder| folder.ends_with("stubs"));
        let kind = match binary.kind {
            BinaryKind::Object => return Err("an object, not a library".into()),
            BinaryKind::ImportLibrary if usage == Use::LinkStatic => return Err("stands for a DLL".into()),
            BinaryKind::ImportLibrary => LibraryKind::Import,
            BinaryKind::Archive if file.ends_with(".dll.a") => LibraryKind::Import,
            BinaryKind::Archive if usage == Use::Load => return Err("a static library".into()),
            BinaryKind::Archive => LibraryKind::Static,
            BinaryKind::Shared if is_stub || self.drivers.iter().any(|driver| driver == name) => LibraryKind::Driver,
            BinaryKind::Shared => LibraryKind::Shared,
        };
        let is_suffixed = file.contains("_static.") && !name.ends_with("_static");
        let dll = (self.target().os == "windows" && !file.contains("_static.")).then(|| self.dll(name)).flatten();
        let name = if is_suffixed && usage == Use::LinkStatic { format!("{name}_static") } else { name.to_owned() };
        Ok(Library { name, path: path.to_owned(), kind, dll })
    }
}
