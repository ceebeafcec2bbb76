//! Decides how each library is bound, and how the linker is offered it.

use std::path::{Path, PathBuf};

use super::loader::{Loader, name_for_loader};
use super::{Binding, Link, LinkPlan, Offer, callbacks, file_name, is_portable, may_pin, read};
use crate::search::{is_c_library, is_system_root, library_name, prefix_of, shouted, system_roots, values_of};
use crate::{Error, Library, LibraryKind, Machine, ObjectFormat, Result, Sdk, fingerprint};

struct Planner<'a> {
    machine: &'a Machine,
    sdk: &'a Sdk,
    loader: Loader<'a>,
    is_portable: bool,
}

pub(super) fn plan(machine: &Machine, sdk: &Sdk) -> Result<LinkPlan> {
    let target = machine.platform();
    let loader = Loader::new(machine, sdk, may_pin(machine)?);
    let planner = Planner { machine, sdk, loader, is_portable: is_portable(machine)? };
    let mut links = Vec::new();
    for linked in &sdk.linked {
        let mut link = planner.link(linked.library.clone(), planner.bind(&linked.library)?);
        link.offer = planner.offer(&link)?;
        // A library may work through its constructors alone.
        link.is_kept = linked.is_asked_for && link.can_be_kept();
        links.push(link);
    }
    let (mut callbacks, mut real_files, mut keeper) = (Vec::new(), Vec::new(), None);
    if target.format() == ObjectFormat::Elf {
        planner.add_needs(&mut links)?;
        callbacks = callbacks::settle(&planner.loader, &mut links);
        real_files = planner.real_files(&links)?;
        if links.iter().any(|link| link.is_kept) {
            let aliases: Vec<&str> = links.iter().map(|link| &*link.alias).collect();
            keeper = Some(format!("keep-{}", fingerprint(&aliases)));
        }
    }
    Ok(LinkPlan {
        loader_dirs: loader_dirs(&links),
        links,
        keeper,
        callbacks,
        real_files,
        title: sdk.title.clone(),
        root: sdk.root.clone(),
        library_dirs: sdk.library_dirs.clone(),
        system_libraries: sdk.system_libraries.clone(),
        folder: machine.out_dir().join(format!("link-{}", shouted(&sdk.name).to_lowercase())),
        format: target.format(),
        is_msvc: target.is_msvc(),
        is_static: machine.is_static(),
    })
}

/// The folders of DLLs, and of Apple's libraries that are named from an rpath.
fn loader_dirs(links: &[Link]) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = Vec::new();
    for link in links {
        let file = match &link.binding {
            Binding::ByName(name) if name.starts_with('@') => Some(&link.library.path),
            _ => link.library.dll.as_ref(),
        };
        let Some(folder) = file.and_then(|file| file.parent()) else { continue };
        if !folder.ends_with("System32") && folders.iter().all(|known| known != folder) {
            folders.push(folder.to_owned());
        }
    }
    folders
}

impl Planner<'_> {
    fn bind(&self, library: &Library) -> Result<Binding> {
        Ok(match library.kind {
            LibraryKind::Static => Binding::Static,
            LibraryKind::Framework => Binding::Framework,
            LibraryKind::Import => Binding::ByName(library.dll.as_deref().map_or("its DLL".into(), file_name)),
            _ if self.machine.platform().format() == ObjectFormat::MachO => {
                Binding::ByName(read(&library.path)?.soname.unwrap_or_else(|| file_name(&library.path)))
            }
            _ if self.machine.is_static() => {
                let headline =
                    format!("`{}` is a shared library, and the program is static (crt-static)", library.name);
                return Err(Error::new(headline)
                    .detail(self.machine.shown(&format!("{} ({})", library.path.display(), self.sdk.origin)))
                    .help("install its static library, or build with RUSTFLAGS=\"-C target-feature=-crt-static\""));
            }
            _ => self.loader.bind(library)?,
        })
    }

    fn link(&self, library: Library, binding: Binding) -> Link {
        // Two crates that link one file may give it different stubs, so the name is the package's own.
        let (package, version) = self.machine.package();
        let hash = fingerprint(&[&package, &version, &library.path.to_string_lossy(), &format!("{binding:?}")]);
        let name = library.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let alias = format!("{name}-{hash}");
        Link { alias, library, binding, is_indirect: false, offer: Offer::Private, is_kept: false }
    }

    fn is_hosts(&self, library: &Library) -> bool {
        !self.machine.is_cross() && is_system_root(self.machine, &prefix_of(self.machine, &library.path))
    }

    /// Whether the target's linker finds the library with no more said.
    fn is_toolchains(&self, library: &Library) -> bool {
        self.sdk.is_toolchains || system_roots(self.machine).contains(&prefix_of(self.machine, &library.path))
    }

    fn offer(&self, link: &Link) -> Result<Offer> {
        let library = &link.library;
        let is_toolchains = self.is_hosts(library) || self.is_toolchains(library);
        Ok(match &link.binding {
            _ if is_toolchains && is_c_library(&library.name) => Offer::LeftToLinker,
            Binding::Static if read(&library.path)?.is_thin => Offer::ThinArchive,
            // Rust copies an archive into its own, so nobody sees the name.
            Binding::Static | Binding::Framework => Offer::Private,
            Binding::Pinned(_) if library.name == "stdc++" => Offer::Replacement,
            _ if self.has_rival(link) => Offer::Private,
            Binding::ByName(_) if self.is_hosts(library) && self.names_itself(library)? => Offer::Original,
            _ if is_toolchains || self.is_portable || self.machine.builds_staticlib() => Offer::Public,
            _ => Offer::Private,
        })
    }

    /// Whether a program that is linked with the file itself asks the loader for the right name.
    fn names_itself(&self, library: &Library) -> Result<bool> {
        let has_plain_name = file_name(&library.path) == format!("lib{}.so", library.name);
        Ok(library.kind == LibraryKind::Shared && (has_plain_name || read(&library.path)?.soname.is_some()))
    }

    /// Whether a folder that rustc searches before ours has something else of the library's name.
    fn has_rival(&self, link: &Link) -> bool {
        let name = &link.library.name;
        let is_rival = |folder: &Path| {
            let is_same = link.library.path.parent() == Some(folder) && matches!(link.binding, Binding::ByName(_));
            let files =
                [format!("lib{name}.so"), format!("lib{name}.a"), format!("lib{name}.dylib"), format!("{name}.lib")];
            !is_same && files.iter().any(|file| self.machine.is_file(&folder.join(file)))
        };
        let flags = self.machine.rustflags();
        values_of("-L", &flags).iter().any(|folder| is_rival(&self.machine.path(folder.trim_start_matches("native="))))
    }

    /// Adds the files of the same install that the pinned libraries need, each before those that it needs.
    fn add_needs(&self, links: &mut Vec<Link>) -> Result<()> {
        let mut needs: Vec<PathBuf> = Vec::new();
        for link in links.iter() {
            let Binding::Pinned(file) = &link.binding else { continue };
            for path in self.loader.pinned_needs(file)? {
                if !needs.contains(&path) {
                    needs.push(path);
                }
            }
        }
        // An archive does not say what it needs, and its install's C++ runtime is the one that it was built with.
        let mut unsure = None;
        if links.iter().any(|link| link.binding == Binding::Static) && !self.machine.is_static() {
            unsure = self.loader.pinned_cxx_runtime()?.filter(|runtime| !needs.contains(runtime));
            needs.splice(0..0, unsure.clone());
        }
        for path in needs.into_iter().rev() {
            let binding = Binding::Pinned(path.clone());
            if let Some(direct) = links.iter_mut().find(|link| link.binding == binding) {
                direct.is_kept = true;
                continue;
            }
            let is_kept = unsure.as_ref() != Some(&path);
            let name = library_name(&path);
            let is_runtime = name == "stdc++";
            let link = self.link(Library { name, path, kind: LibraryKind::Shared, dll: None }, binding);
            let offer = if is_runtime { Offer::Replacement } else { Offer::Private };
            links.push(Link { is_indirect: !is_runtime, offer, is_kept, ..link });
        }
        Ok(())
    }

    /// The real file for each stub that has a library's own name, and all that a portable program takes from the install.
    fn real_files(&self, links: &[Link]) -> Result<Vec<(String, PathBuf)>> {
        let mut files: Vec<(String, PathBuf)> = Vec::new();
        for link in links {
            let library = &link.library;
            if self.is_portable && library.kind == LibraryKind::Shared && !self.is_toolchains(library) {
                files.push((name_for_loader(&library.path)?, library.path.clone()));
                files.extend(self.loader.own_needs(&library.path)?);
            }
            if matches!(link.offer, Offer::Public | Offer::Replacement) {
                let file = match (&link.binding, library.kind) {
                    (Binding::ByName(name), LibraryKind::Driver) => self.loader.choice(name),
                    _ => Some(library.path.clone()),
                };
                files.extend(file.map(|file| (format!("lib{}.so", library.name), file)));
            }
        }
        files.sort_by(|first, second| first.0.cmp(&second.0));
        files.dedup_by(|later, first| later.0 == first.0);
        Ok(files)
    }
}
