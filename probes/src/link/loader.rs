//! Works out what the ELF loader would do, and so which files must be pinned.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::{Binding, file_name, read};
use crate::binary::{elf, number, text_at};
use crate::machine::{read_bytes, resolved};
use crate::search::{USUAL_PLACE, prefix_of, system_roots};
use crate::{Binary, Error, Library, LibraryKind, Machine, Result, Sdk};

/// The parts of the C library, which must be the ones that came with the loader.
const C_LIBRARY: [&str; 7] = ["libc.", "libm.", "libdl.", "librt.", "libpthread.", "libutil.", "ld-"];

/// A process has one copy of each of these, and a newer one serves in an older one's place.
const RUNTIMES: [&str; 2] = [CXX_RUNTIME, "libgcc_s.so.1"];
pub(super) const CXX_RUNTIME: &str = "libstdc++.so.6";

pub(super) struct Loader<'a> {
    machine: &'a Machine,
    sdk: &'a Sdk,
    may_pin: bool,
    cache: OnceCell<Vec<u8>>,
}

/// The name by which a program that is linked with `file` asks for it.
pub(super) fn name_for_loader(file: &Path) -> Result<String> {
    let soname = read(file)?.soname;
    Ok(file_name(soname.as_deref().map_or(file, Path::new)))
}

impl<'a> Loader<'a> {
    pub fn new(machine: &'a Machine, sdk: &'a Sdk, may_pin: bool) -> Self {
        Self { machine, sdk, may_pin, cache: OnceCell::new() }
    }

    /// How a program names `library`.
    pub fn bind(&self, library: &Library) -> Result<Binding> {
        let name = name_for_loader(&library.path)?;
        if !self.may_pin || library.kind == LibraryKind::Driver || self.serves_by_name(&name, &library.path) {
            return Ok(Binding::ByName(name));
        }
        Ok(Binding::Pinned(lasting_path(self.machine, &library.path, &name)?))
    }

    /// Whether the file that the loader chooses for `name` is `file`, or the system's choice in its place.
    fn serves_by_name(&self, name: &str, file: &Path) -> bool {
        let Some(choice) = self.choice(name) else { return false };
        let is_distributions =
            ["/", "/usr"].map(|root| self.machine.path(root)).contains(&prefix_of(self.machine, file));
        let is_any = self.sdk.is_interchangeable && self.sdk.origin == USUAL_PLACE;
        let is_named = self.sdk.is_named && file.starts_with(&self.sdk.root);
        resolved(&choice) == resolved(file) || (!is_named && (is_distributions || is_any))
    }

    /// The files of the install that the library in `file` needs, each after those that it needs itself, with the names
    /// that they are asked for by.
    pub fn own_needs(&self, file: &Path) -> Result<Vec<(String, PathBuf)>> {
        let mut needs = Vec::new();
        self.add_own_needs(&resolved(file), &mut needs, &mut vec![name_for_loader(file)?])?;
        Ok(needs)
    }

    /// Like [`Loader::own_needs`], as the paths that a program records.
    pub fn pinned_needs(&self, file: &Path) -> Result<Vec<PathBuf>> {
        self.own_needs(file)?.iter().map(|(name, path)| lasting_path(self.machine, path, name)).collect()
    }

    /// The install's C++ runtime, if it is to be taken in place of the system's.
    pub fn pinned_cxx_runtime(&self) -> Result<Option<PathBuf>> {
        match self.in_install(CXX_RUNTIME, None) {
            Some(file) if self.may_pin && self.is_needed_from_install(CXX_RUNTIME, &file) => {
                Ok(Some(lasting_path(self.machine, &file, CXX_RUNTIME)?))
            }
            _ => Ok(None),
        }
    }

    fn add_own_needs(&self, file: &Path, needs: &mut Vec<(String, PathBuf)>, met: &mut Vec<String>) -> Result<()> {
        for name in read(file)?.needed {
            if met.contains(&name) {
                continue;
            }
            met.push(name.clone());
            let Some(path) = self.in_install(&name, file.parent()) else { continue };
            if self.is_needed_from_install(&name, &path) {
                self.add_own_needs(&resolved(&path), needs, met)?;
                needs.push((name, path));
            }
        }
        Ok(())
    }

    fn in_install(&self, name: &str, beside: Option<&Path>) -> Option<PathBuf> {
        let folders = beside.into_iter().chain(self.sdk.library_dirs.iter().map(PathBuf::as_path));
        folders.map(|folder| folder.join(name)).find(|path| self.machine.has_file(path) && self.suits(path))
    }

    /// Whether the install's `file` must be loaded for `name`, and not whichever the loader finds.
    fn is_needed_from_install(&self, name: &str, file: &Path) -> bool {
        let is_driver = |library: &Library| {
            library.kind == LibraryKind::Driver && name.starts_with(&format!("lib{}.so", library.name))
        };
        let is_stub = resolved(file).parent().is_some_and(|folder| folder.ends_with("stubs"));
        if name.contains('/')
            || is_stub
            || C_LIBRARY.iter().any(|prefix| name.starts_with(prefix))
            || self.sdk.libraries.values().any(is_driver)
            || self.serves_by_name(name, file)
        {
            return false;
        }
        if !RUNTIMES.contains(&name) {
            return true;
        }
        let systems = self.choice(name).map_or(Vec::new(), |choice| symbol_versions(&choice));
        let own = symbol_versions(file);
        own.len() > systems.len() && systems.iter().all(|version| own.contains(version))
    }

    /// Every file that is loaded with the library in `file`, and whether all of them were found.
    pub fn dependencies(&self, file: &Path) -> (Vec<PathBuf>, bool) {
        let (mut files, mut met, mut are_all) = (vec![resolved(file)], Vec::new(), true);
        let mut index = 0;
        while let Some(file) = files.get(index).cloned() {
            index += 1;
            for name in Binary::read(&file).map_or(Vec::new(), |binary| binary.needed) {
                if met.contains(&name) {
                    continue;
                }
                let beside = Some(file.with_file_name(&name)).filter(|path| self.suits(path));
                let own =
                    || self.sdk.library_dirs.iter().map(|folder| folder.join(&name)).find(|path| self.suits(path));
                match beside.or_else(own).or_else(|| self.choice(&name)) {
                    Some(path) => files.push(resolved(&path)),
                    None => are_all = false,
                }
                met.push(name);
            }
        }
        (files.split_off(1), are_all)
    }

    fn suits(&self, path: &Path) -> bool {
        Binary::read(path).is_ok_and(|binary| binary.check(self.machine.platform()).is_ok())
    }

    /// The file that the target's loader opens when it is asked for `name` with no variable set.
    pub fn choice(&self, name: &str) -> Option<PathBuf> {
        let machine = self.machine;
        // The cache changes with every package that is installed, so it is not watched.
        let cache = self.cache.get_or_init(|| read_bytes(&machine.path("/etc/ld.so.cache")).unwrap_or_default());
        let mut paths: Vec<PathBuf> =
            cached_paths(cache, name).unwrap_or_default().iter().map(|path| machine.path(path)).collect();
        let mut prefixes = if machine.is_cross() { system_roots(machine) } else { Vec::new() };
        prefixes.extend([machine.path("/"), machine.path("/usr")]);
        for folder in [&*format!("lib/{}", machine.platform().multiarch()), "lib64", "lib"] {
            paths.extend(prefixes.iter().map(|prefix| prefix.join(folder).join(name)));
        }
        paths.into_iter().find(|path| self.suits(path))
    }
}

/// The versions of a library's symbols, each once.
fn symbol_versions(file: &Path) -> Vec<String> {
    let mut versions = Vec::new();
    for version in elf::exports(file).unwrap_or_default().into_iter().filter_map(|symbol| symbol.version) {
        if !versions.contains(&version) {
            versions.push(version);
        }
    }
    versions
}

/// The files that glibc's cache lists for `name`, in its order.
fn cached_paths(cache: &[u8], name: &str) -> Option<Vec<String>> {
    let get = |bytes: &[u8], offset| number(bytes, offset, 4, cfg!(target_endian = "big"));
    // Before glibc 2.32 a table in an older format came first.
    let old_entries = if cache.starts_with(b"ld.so-1.7.0") { Some(get(cache, 12)? as usize) } else { None };
    let cache = cache.get(old_entries.map_or(0, |count| (16 + count * 12).next_multiple_of(8))..)?;
    let entries = cache.strip_prefix(b"glibc-ld.so.cache1.1")?.get(28..)?;
    let mut paths = Vec::new();
    for entry in entries.chunks_exact(24).take(get(cache, 20)? as usize) {
        let key = cache.get(get(entry, 4)? as usize..)?;
        if key.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0)) {
            paths.push(text_at(cache, get(entry, 8)?)?);
        }
    }
    Some(paths)
}

/// The path to record for `file`: in its real folder, which `$ORIGIN` relies on, and under `name` where that is the same
/// file, since a patch release keeps that name.
fn lasting_path(machine: &Machine, file: &Path, name: &str) -> Result<PathBuf> {
    let real = resolved(file);
    let named = real.with_file_name(name);
    let path = if machine.is_same_content(&named, &real) { named } else { real };
    let is_expanded = |text: &str| {
        ["ORIGIN", "LIB", "PLATFORM"]
            .iter()
            .any(|token| text.contains(&format!("${token}")) || text.contains(&format!("${{{token}}}")))
    };
    if path.to_str().is_none_or(is_expanded) {
        return Err(Error::new(format!("the loader cannot be given the path {}", path.display()))
            .detail("it is not UTF-8, or it holds $ORIGIN, $LIB or $PLATFORM, which the loader would replace")
            .help("move the SDK, or set KERNWRIGHT_LINK=portable"));
    }
    Ok(path)
}
