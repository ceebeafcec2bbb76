//! Finds an install's libraries, and checks each against the target.

use std::path::{Path, PathBuf};

use super::script::{self, Input};
use super::{Install, WantedLibrary, is_c_library};
use crate::machine::resolved;
use crate::sdk::Linked;
use crate::{Binary, BinaryKind, Library, LibraryKind, ObjectFormat, Version};

/// What a library is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Link,
    LinkStatic,
    Load,
}

/// The file that was refused and why, if there was one.
type Refusal = Option<(PathBuf, String)>;

/// Scripts that name scripts, and archives that need archives, are followed no further than this.
const DEPTH_LIMIT: usize = 8;

/// `z` for `libz.so.1`.
pub(crate) fn library_name(file: &Path) -> String {
    let file = file.file_name().unwrap_or(file.as_os_str()).to_string_lossy();
    let stem = match file.split_once(".so").or_else(|| file.split_once(".dll")) {
        Some((stem, _)) => stem,
        None => file.rsplit_once('.').map_or(&*file, |(stem, _)| stem),
    };
    stem.strip_prefix("lib").unwrap_or(stem).to_owned()
}

impl Install<'_> {
    pub(super) fn find_libraries(&mut self) {
        for WantedLibrary { name, must_be_static } in &self.wanted.link {
            let usage = if *must_be_static { Use::LinkStatic } else { Use::Link };
            let found = self.library_to_link(name, usage);
            if let Some(library) = self.record(name, usage, found) {
                self.add_with_needs(library, true, 0);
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

    fn library_to_link(&mut self, name: &str, usage: Use) -> Result<Library, Refusal> {
        if usage == Use::Link && self.machine.is_static() {
            if let Ok(archive) = self.look_up(name, Use::LinkStatic) {
                return Ok(archive);
            }
        }
        let mut found = self.look_up(name, usage);
        if found == Err(None) {
            for folder in std::mem::take(&mut self.spare_library_dirs) {
                if self.may_hold_a_library(&folder) {
                    self.add_library_dir(folder);
                    return self.library_to_link(name, usage);
                }
            }
        }
        // Most Windows SDKs ship their larger libraries only as DLLs.
        if found.is_err() && usage == Use::LinkStatic && self.target().os == "windows" {
            if let Ok(import) = self.look_up(name, Use::Link) {
                let title = &self.sdk.title;
                self.sdk.warnings.push(format!("{title} has `{name}` only as a DLL, so it is linked dynamically"));
                found = Ok(import);
            }
        }
        found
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

    /// Puts `library` last in the link order, followed by the others that its linker script names.
    pub(super) fn add_linked(&mut self, library: Library, mut is_asked_for: bool) {
        let script = self.scripts.iter().find(|libraries| libraries[0] == library);
        for library in script.cloned().unwrap_or_else(|| vec![library]) {
            let is_it = |linked: &Linked| linked.library.name == library.name || linked.library.path == library.path;
            is_asked_for |= self.sdk.linked.iter().any(|linked| is_it(linked) && linked.is_asked_for);
            self.sdk.linked.retain(|linked| !is_it(linked));
            self.sdk.linked.push(Linked { library, is_asked_for });
            is_asked_for = false;
        }
    }

    pub(super) fn add_system_library(&mut self, name: &str) {
        self.sdk.system_libraries.retain(|known| known != name);
        self.sdk.system_libraries.push(name.to_owned());
    }

    /// Links `library`, and what the SDK's own module says that it needs.
    fn add_with_needs(&mut self, library: Library, is_asked_for: bool, depth: usize) {
        self.add_linked(library.clone(), is_asked_for);
        if library.kind != LibraryKind::Static || depth > DEPTH_LIMIT {
            return;
        }
        let (own, system) = (self.description.layout.static_needs)(self, &library.name);
        for name in own {
            if let Ok(needed) = self.look_up(&name, Use::LinkStatic) {
                self.sdk.libraries.insert(needed.name.clone(), needed.clone());
                self.add_with_needs(needed, false, depth + 1);
            }
        }
        for name in system {
            self.add_system_library(name);
        }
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
            ObjectFormat::Coff => (&["lib*.dll.a", "*.dll.a", "*.lib"], &["lib*_static.a", "lib*.a"]),
            ObjectFormat::MachO => (&["lib*.dylib", "lib*.tbd"], &["lib*_static.a", "lib*.a"]),
            ObjectFormat::Elf => (&["lib*.so"], &["lib*_static.a", "lib*.a", "*.a"]),
            ObjectFormat::Wasm => (&[], &["lib*.a"]),
        };
        let mut patterns = match usage {
            Use::Load if !shared.is_empty() => shared.to_vec(),
            Use::Link if !name.ends_with("_static") || target.is_msvc() => [shared, fixed].concat(),
            _ => fixed.to_vec(),
        };
        if usage == Use::Link && target.format() == ObjectFormat::Coff && !target.is_msvc() {
            // MinGW links with a DLL itself where there is nothing else.
            patterns.extend(["lib*.dll", "*.dll"]);
        }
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

    /// Whether `folder` has a file that is named for one of the libraries that are wanted.
    pub(super) fn may_hold_a_library(&mut self, folder: &Path) -> bool {
        let wanted = self.wanted;
        let is_wanted = |file: &String| {
            let name = library_name(Path::new(file));
            wanted.links(name.trim_end_matches("_static")) || wanted.load.contains(&name)
        };
        self.listing(folder).iter().any(is_wanted)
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

    pub(super) fn look_up(&mut self, name: &str, usage: Use) -> Result<Library, Refusal> {
        self.look_up_at(name, usage, 0)
    }

    fn look_up_at(&mut self, name: &str, usage: Use, depth: usize) -> Result<Library, Refusal> {
        if let Some(framework) = self.sdk.libraries.get(name).filter(|known| known.kind == LibraryKind::Framework) {
            return Ok(framework.clone());
        }
        let mut refusal = None;
        if usage == Use::Load && self.target().os == "windows" {
            let dll = self.dll(name).ok_or(None)?;
            return self.examine(name, usage, &dll, depth).map_err(|why| Some((dll, why)));
        }
        let own = self.folders_of(name);
        let hosts = if self.own_dirs_of(name).is_some() { Vec::new() } else { self.host_dirs.clone() };
        for file in self.file_names(name, usage) {
            for folder in own.iter().chain(&hosts) {
                let mut paths = vec![folder.join(&file)];
                if file.ends_with(".so") {
                    paths.extend(self.versioned(folder, &file));
                }
                for path in paths {
                    if !self.machine.has_file(&path) {
                        continue;
                    }
                    match self.examine(name, usage, &path, depth) {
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

    /// The library in a file that is named by its path.
    pub(super) fn library_at(&mut self, path: &Path, depth: usize) -> Option<Library> {
        if !self.machine.has_file(path) {
            return None;
        }
        self.examine(&library_name(path), Use::Link, path, depth).ok()
    }

    /// The first library that a linker script names. The others are linked with it.
    fn follow_script(&mut self, name: &str, usage: Use, path: &Path, depth: usize) -> Option<Library> {
        let mut libraries = Vec::new();
        for input in script::inputs(&self.machine.read_start(path)) {
            self.script_inputs_left = self.script_inputs_left.checked_sub(1)?;
            libraries.extend(match input {
                Input::Library(other) if is_c_library(&other) => None,
                Input::Library(other) => self.look_up_at(&other, usage, depth + 1).ok(),
                Input::File(file) => self.script_file(path, &file).and_then(|file| self.library_at(&file, depth + 1)),
            });
        }
        // The linker reads the C library's own scripts by itself.
        if is_c_library(name) {
            libraries.truncate(1);
        }
        let inner = self.scripts.iter().find(|inner| inner.first() == libraries.first());
        libraries.extend_from_slice(inner.map_or(&[], |inner| &inner[1..]));
        libraries.first_mut()?.name = name.to_owned();
        self.scripts.push(libraries.clone());
        libraries.into_iter().next()
    }

    /// Where a file is that `script` names. An absolute path starts at the sysroot that the script lies in.
    fn script_file(&self, script: &Path, file: &str) -> Option<PathBuf> {
        let mut places = Vec::new();
        match file.trim_start_matches('=').strip_prefix('/') {
            Some(below) => places.extend(script.ancestors().skip(1).map(|above| above.join(below))),
            None => {
                places.extend([script.with_file_name(file), resolved(script).with_file_name(file)]);
                places.extend(self.sdk.library_dirs.iter().map(|folder| folder.join(file)));
            }
        }
        places.into_iter().find(|place| self.machine.is_file(place))
    }

    fn examine(&mut self, name: &str, usage: Use, path: &Path, depth: usize) -> Result<Library, String> {
        let binary = match Binary::read(path) {
            Ok(binary) => binary,
            Err(why) if depth >= DEPTH_LIMIT => return Err(why),
            Err(why) => return self.follow_script(name, usage, path, depth).ok_or(why),
        };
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
            BinaryKind::Shared if usage == Use::Link && file.ends_with(".dll") => LibraryKind::Import,
            BinaryKind::Shared => LibraryKind::Shared,
        };
        let is_suffixed = file.contains("_static.") && !name.ends_with("_static");
        let dll = if self.target().os == "windows" && !file.contains("_static.") { self.dll(name) } else { None };
        let name = if is_suffixed && usage == Use::LinkStatic { format!("{name}_static") } else { name.to_owned() };
        Ok(Library { name, path: path.to_owned(), kind, dll })
    }
}
