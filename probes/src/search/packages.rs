//! What an install's pkg-config files add to it: folders, macros, and the libraries that its own need.

use std::path::{Path, PathBuf};

use super::libraries::Use;
use super::pkg_config::{Package, Usage};
use super::places::{is_system_root, prefix_of};
use super::{Install, is_c_library};
use crate::{Library, LibraryKind};

impl Install<'_> {
    /// Takes the install to be the one that pkg-config found.
    pub(super) fn start_from(&mut self, package: Package, usage: Usage) {
        // Nix keeps a package's headers under another prefix than its libraries.
        for folder in &usage.include_dirs {
            self.add_include_dir(folder.clone());
        }
        self.add_package(package, usage);
    }

    /// Reads the install's own `.pc` files: the one that is named, or else those named for the SDK or its libraries.
    pub(super) fn read_own_packages(&mut self) {
        if self.description.is_built_in || !self.packages.is_empty() || self.wanted.only_loads() {
            return;
        }
        let mut packages = Vec::from_iter(self.description.pkg_config.as_ref().and_then(|name| self.own_package(name)));
        if packages.is_empty() {
            let libraries = self.wanted.link.iter().map(|library| &library.name);
            for name in libraries.chain([&self.description.name]) {
                let package = self.own_package(name).or_else(|| self.own_package(&format!("lib{name}")));
                packages.extend(package.filter(|package| !packages.contains(package)));
            }
        }
        for package in packages {
            let usage = self
                .usage_here(&package, false)
                .unwrap_or_else(|| Usage { compile_flags: package.written_macros(self.machine), ..Usage::default() });
            self.add_package(package, usage);
        }
    }

    fn own_package(&self, name: &str) -> Option<Package> {
        let mut folders = self.sdk.library_dirs.clone();
        folders.push(self.sdk.root.join("share"));
        let mut folders = folders.iter().map(|folder| folder.join("pkgconfig"));
        let folder = folders.find(|folder| self.machine.is_file(&folder.join(format!("{name}.pc"))))?;
        Some(Package { name: name.to_owned(), folder: Some(folder) })
    }

    /// A package's usage. An install that was moved or unpacked still names the prefix that it was built for.
    fn usage_here(&self, package: &Package, is_static: bool) -> Option<Usage> {
        let mut usage = package.usage(self.machine, is_static)?;
        let root = &self.sdk.root;
        let folders = usage.include_dirs.iter_mut().chain(&mut usage.library_dirs);
        let outside: Vec<&mut PathBuf> = folders.filter(|folder| !folder.starts_with(root)).collect();
        if package.folder.is_some() && !outside.is_empty() {
            let prefix = package.path_in(self.machine, "prefix").unwrap_or_else(|| root.clone());
            for folder in outside {
                let Ok(below) = folder.strip_prefix(&prefix) else { continue };
                if self.machine.is_folder(&root.join(below)) {
                    *folder = root.join(below);
                }
            }
        }
        Some(usage)
    }

    fn add_package(&mut self, package: Package, usage: Usage) {
        if let Some(file) = package.file(self.machine) {
            self.machine.has_file(&file);
        }
        for folder in &usage.include_dirs {
            if folder.starts_with(&self.sdk.root) {
                self.add_include_dir(folder.clone());
            }
        }
        // `-L` comes before the usual folders.
        let usual = std::mem::take(&mut self.sdk.library_dirs);
        for folder in &usage.library_dirs {
            if folder.starts_with(&self.sdk.root) {
                self.add_library_dir(folder.clone());
            } else if package.folder.is_none() && !self.is_hosts(folder) {
                self.spare_library_dirs.push(folder.clone());
            }
        }
        for folder in usual {
            self.add_library_dir(folder);
        }
        if self.fallback_version.is_none() {
            self.fallback_version = usage.version.clone();
        }
        self.packages.push((package, usage));
    }

    /// Adds what the packages ask for beside the parts that were found, which may lie in other installs.
    pub(super) fn add_package_needs(&mut self) {
        let is_static = self.sdk.linked.iter().any(|linked| linked.library.kind == LibraryKind::Static);
        for (package, mut usage) in std::mem::take(&mut self.packages) {
            if is_static {
                usage = self.usage_here(&package, true).unwrap_or(usage);
            }
            for folder in &usage.include_dirs {
                self.add_include_dir(folder.clone());
            }
            // Packages of one install repeat each other's flags, of which some take two words.
            let flags = &usage.compile_flags;
            if !flags.is_empty() && !self.sdk.compile_flags.windows(flags.len()).any(|known| known == flags) {
                self.sdk.compile_flags.extend_from_slice(flags);
            }
            if self.sdk.linked.is_empty() || self.description.is_built_in {
                continue;
            }
            for folder in &usage.library_dirs {
                self.add_library_dir(folder.clone());
            }
            for name in &usage.libraries {
                self.add_needed(name, is_static);
            }
            self.add_link_flags(&usage.link_flags, is_static);
        }
    }

    fn add_link_flags(&mut self, flags: &[String], is_static: bool) {
        let mut words = flags.iter().flat_map(|flag| match flag.strip_prefix("-Wl,") {
            Some(list) => list.split(',').collect(),
            None => vec![flag.as_str()],
        });
        while let Some(word) = words.next() {
            match word {
                "-pthread" if self.target().os != "android" => self.add_needed("pthread", is_static),
                "-fopenmp" if self.target().vendor != "apple" => self.add_needed("gomp", is_static),
                "-framework" => {
                    let Some(name) = words.next() else { return };
                    let path = PathBuf::from(name);
                    self.add_linked(
                        Library { name: name.into(), path, kind: LibraryKind::Framework, dll: None },
                        false,
                    );
                }
                _ if Path::new(word).has_root() => self.add_needed_file(&self.machine.path(word)),
                _ => {}
            }
        }
    }

    fn add_needed_file(&mut self, path: &Path) {
        if let Some(library) = self.library_at(path, 0) {
            self.add_linked(library, false);
        }
    }

    /// Adds the library that a package names after `-l`.
    fn add_needed(&mut self, name: &str, is_static: bool) {
        let is_it = |library: &Library| library.name.trim_end_matches("_static") == name;
        if let Some(known) = self.sdk.linked.iter().find(|linked| is_it(&linked.library)) {
            // The package knows in which order archives must come.
            if is_static {
                self.add_linked(known.library.clone(), known.is_asked_for);
            }
            return;
        }
        if let Some(file) = name.strip_prefix(':') {
            let mut paths = self.sdk.library_dirs.iter().map(|folder| folder.join(file));
            if let Some(path) = paths.find(|path| self.machine.is_file(path)) {
                self.add_needed_file(&path);
            }
            return;
        }
        match self.needed_library(name, is_static) {
            Some(library) => self.add_linked(library, false),
            // A shared library has found what it needs itself.
            None if !is_static => {}
            None if self.target().is_msvc() && is_c_library(name) => {}
            None => self.add_system_library(name),
        }
    }

    /// Beside a static library, its install's other archives are taken. The system's libraries stay shared unless the
    /// whole program is static: their own archives often need more than is installed.
    fn needed_library(&mut self, name: &str, is_static: bool) -> Option<Library> {
        if is_c_library(name) {
            return None;
        }
        let is_systems = |install: &Self, library: &Library| {
            is_system_root(install.machine, &prefix_of(install.machine, &library.path))
        };
        if self.machine.is_static() {
            return self.look_up(name, Use::LinkStatic).ok();
        }
        // A program has one C++ runtime.
        if ["stdc++", "c++"].contains(&name) {
            return None;
        }
        if is_static {
            if let Some(archive) = self.look_up(name, Use::LinkStatic).ok().filter(|found| !is_systems(self, found)) {
                return Some(archive);
            }
        }
        self.look_up(name, Use::Link).ok()
    }
}
