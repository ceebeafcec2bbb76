//! Works out what the ELF loader would do, and so which files must be pinned.

use std::path::{Path, PathBuf};

use super::{Binding, file_name, read};
use crate::binary::{number, text_at};
use crate::machine::{read_bytes, resolved};
use crate::{Binary, Error, Library, LibraryKind, Machine, Result, Sdk};

/// The compiler's run-time libraries, of which a process has one copy: the program's own choice.
const TOOLCHAIN: [&str; 10] =
    ["libc.", "libm.", "libdl.", "librt.", "libpthread.", "libutil.", "libgcc_s.", "libstdc++.", "libc++.", "ld-"];

pub(super) struct Loader<'a> {
    machine: &'a Machine,
    sdk: &'a Sdk,
    may_pin: bool,
    cache: Option<Vec<u8>>,
}

impl<'a> Loader<'a> {
    pub fn new(machine: &'a Machine, sdk: &'a Sdk, may_pin: bool) -> Self {
        Self { machine, sdk, may_pin, cache: None }
    }

    /// How a program names `library`. What else must be pinned is added to `needs`, each file after those that it needs.
    pub fn bind(&mut self, library: &Library, needs: &mut Vec<PathBuf>) -> Result<Binding> {
        let binary = read(&library.path)?;
        let name = binary.soname.as_deref().map_or_else(|| file_name(&library.path), |name| file_name(name.as_ref()));
        if !self.may_pin || library.kind == LibraryKind::Driver || self.finds_by_itself(&name, &library.path) {
            return Ok(Binding::ByName(name));
        }
        let pinned = lasting_path(self.machine, &library.path, &name)?;
        self.add_needs(&pinned, &binary, needs, &mut vec![pinned.clone()])?;
        Ok(Binding::Pinned(pinned))
    }

    fn add_needs(
        &mut self,
        file: &Path,
        binary: &Binary,
        needs: &mut Vec<PathBuf>,
        met: &mut Vec<PathBuf>,
    ) -> Result<()> {
        for name in &binary.needed {
            let is_driver = |library: &Library| {
                library.kind == LibraryKind::Driver && name.starts_with(&format!("lib{}.so", library.name))
            };
            if name.contains('/')
                || TOOLCHAIN.iter().any(|prefix| name.starts_with(prefix))
                || self.sdk.libraries.values().any(is_driver)
            {
                continue;
            }
            let folders = file.parent().into_iter().chain(self.sdk.library_dirs.iter().map(PathBuf::as_path));
            let mut candidates = folders.map(|folder| folder.join(name)).filter(|path| self.machine.has_file(path));
            let Some((path, needed)) = candidates.find_map(|path| self.suitable(&path).map(|read| (path, read))) else {
                continue;
            };
            let path = lasting_path(self.machine, &path, name)?;
            let is_stub = path.parent().is_some_and(|folder| folder.ends_with("stubs"));
            if !is_stub && !met.contains(&path) && !self.finds_by_itself(name, &path) {
                met.push(path.clone());
                self.add_needs(&path, &needed, needs, met)?;
                if !needs.contains(&path) {
                    needs.push(path);
                }
            }
        }
        Ok(())
    }

    fn suitable(&self, path: &Path) -> Option<Binary> {
        Binary::read(path).ok().filter(|binary| binary.check(self.machine.platform()).is_ok())
    }

    /// Whether the loader, asked for `name` with no variable set, opens `file`.
    fn finds_by_itself(&mut self, name: &str, file: &Path) -> bool {
        let machine = self.machine;
        // The cache changes with every package that is installed, so it is not watched.
        let cache = self.cache.get_or_insert_with(|| read_bytes(&machine.path("/etc/ld.so.cache")).unwrap_or_default());
        let mut candidates = cached_paths(cache, name).unwrap_or_default();
        let multiarch = machine.platform().multiarch();
        for folder in [&*format!("lib/{multiarch}"), "lib64", "lib"] {
            candidates.extend([format!("/{folder}/{name}"), format!("/usr/{folder}/{name}")]);
        }
        let first = candidates.iter().map(|path| machine.path(path)).find(|path| self.suitable(path).is_some());
        first.is_some_and(|first| resolved(&first) == resolved(file))
    }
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
