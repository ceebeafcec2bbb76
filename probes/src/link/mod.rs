//! Links and loads exactly the files that were found.
//!
//! Cargo passes only search paths and library names on to a final binary, and both can be overtaken by another crate's.
//! So each library gets a unique name in a private folder. To have the loader take one file and no other, that name is
//! a stub with the library's symbols, whose `SONAME` is the file's absolute path. Where others will read the name, as in
//! a `staticlib`'s list, the folder offers the library under its own.

mod callbacks;
mod cxx_runtime;
mod files;
mod loader;
mod planner;

use std::fmt;
use std::path::{Path, PathBuf};

use crate::machine::resolved;
use crate::sdk::columns;
use crate::search::is_c_library;
use crate::{Binary, Directive, Error, Library, LibraryKind, Machine, ObjectFormat, Result, Sdk, fingerprint};
use loader::Loader;

/// How a program comes by a library's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binding {
    /// It is copied into the program.
    Static,
    /// The loader looks for this name in its usual way.
    ByName(String),
    /// The loader opens this file.
    Pinned(PathBuf),
    /// It is one of Apple's frameworks.
    Framework,
}

/// One library in a [`LinkPlan`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// The library that was found.
    pub library: Library,
    /// How the program comes by it.
    pub binding: Binding,
    /// Whether it is here only because another library needs it.
    pub is_indirect: bool,
    /// Its unique name in the private folder.
    alias: String,
    offer: Offer,
    /// Whether it stays in a program that never calls it.
    is_kept: bool,
}

/// How the linker is offered a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Offer {
    /// Under its alias.
    Private,
    /// Under its own name.
    Public,
    /// The file itself, under its own name, just as the system offers it.
    Original,
    /// In place of the compiler's own copy, to every crate of the program.
    Replacement,
    /// In its own folder, since it only names its members.
    ThinArchive,
    /// Not at all: it is a part of the C library, which the linker knows.
    LeftToLinker,
}

/// How an SDK's libraries are linked: a plain value until it is [written](LinkPlan::write).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkPlan {
    /// The libraries, in link order.
    pub links: Vec<Link>,
    /// The folders that the loader must be told of, where the format cannot pin a file.
    pub loader_dirs: Vec<PathBuf>,
    title: String,
    root: PathBuf,
    library_dirs: Vec<PathBuf>,
    system_libraries: Vec<String>,
    /// The symbols that its shared libraries expect of the program.
    callbacks: Vec<String>,
    /// The libraries that are looked for on the search path by others than the linker, each with the name looked for.
    real_files: Vec<(String, PathBuf)>,
    is_static: bool,
    folder: PathBuf,
    format: ObjectFormat,
    is_msvc: bool,
    /// The name of the archive that keeps shared libraries from being dropped as unused.
    keeper: Option<String>,
}

/// What a program passes to `dlopen` or `LoadLibrary` to get the library that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loading {
    /// An absolute path, or a plain name where the loader finds the file by itself or nothing may be pinned.
    pub name: String,
    /// The libraries from the same install that it needs. Open them first, in this order, and keep them open.
    pub preload: Vec<String>,
}

fn is_portable(machine: &Machine) -> Result<bool> {
    match machine.env("KERNWRIGHT_LINK").as_deref() {
        None | Some("exact") => Ok(false),
        Some("portable") => Ok(true),
        Some(other) => Err(Error::new(format!("KERNWRIGHT_LINK is `{}`", other.escape_debug()))
            .help("set it to `portable` to record no path, or to `exact`, the default")),
    }
}

/// Whether a path of this machine may be recorded in the program.
fn may_pin(machine: &Machine) -> Result<bool> {
    Ok(!is_portable(machine)? && !machine.is_cross())
}

fn read(path: &Path) -> Result<Binary> {
    Binary::read(path).map_err(|why| Error::new(format!("{}: {why}", path.display())).help("install the SDK again"))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Sdk {
    /// How the libraries that the request named are linked.
    ///
    /// # Errors
    /// If `KERNWRIGHT_LINK` has an unknown value, or a library cannot be linked as it is.
    pub fn link_plan(&self, machine: &Machine) -> Result<LinkPlan> {
        planner::plan(machine, self)
    }

    /// The file that the loader opens for one of [`Sdk::libraries`] on this machine, with no variable set.
    pub(crate) fn loaded_file(&self, machine: &Machine, name: &str) -> Option<PathBuf> {
        let library = self.libraries.get(name)?;
        let loader = Loader::new(machine, self, may_pin(machine).ok()?);
        match loader.bind(library).ok()? {
            Binding::ByName(name) => loader.choice(&name),
            _ => Some(library.path.clone()),
        }
    }

    /// How a program loads one of [`Sdk::libraries`] by itself, under the same rules as linking.
    ///
    /// # Errors
    /// If the install has no such shared library, or `KERNWRIGHT_LINK` has an unknown value.
    pub fn loading(&self, machine: &Machine, name: &str) -> Result<Loading> {
        let may_pin = may_pin(machine)?;
        let library =
            self.libraries.get(name).filter(|library| library.kind != LibraryKind::Static).ok_or_else(|| {
                Error::new(format!("{} has no shared library `{name}` to load", self.label()))
                    .help("require it with `load`, so that the search finds an install that has it")
            })?;
        let mut preload = Vec::new();
        let name = match machine.platform().format() {
            _ if library.kind == LibraryKind::Framework => {
                format!("/System/Library/Frameworks/{name}.framework/{name}")
            }
            ObjectFormat::Elf => {
                let loader = Loader::new(machine, self, may_pin);
                match loader.bind(library)? {
                    Binding::Pinned(path) => {
                        preload = loader.pinned_needs(&path)?;
                        path.display().to_string()
                    }
                    _ => loader::name_for_loader(&library.path)?,
                }
            }
            ObjectFormat::Coff if library.dll.is_none() => format!("{name}.dll"),
            _ => {
                let file = library.dll.as_ref().unwrap_or(&library.path);
                let is_systems = file.parent().is_some_and(|folder| folder.ends_with("System32"));
                if may_pin && !is_systems { file.display().to_string() } else { file_name(file) }
            }
        };
        Ok(Loading { name, preload: preload.iter().map(|path| path.display().to_string()).collect() })
    }
}

impl Link {
    /// A driver is left to `--as-needed`, so that a program that never calls it starts without one.
    fn can_be_kept(&self) -> bool {
        self.library.kind == LibraryKind::Shared && self.offer != Offer::LeftToLinker
    }

    /// What follows `-l`.
    fn linker_name(&self) -> &str {
        if self.offer == Offer::Private { &self.alias } else { &self.library.name }
    }
}

impl LinkPlan {
    /// The functions and variables that its shared libraries use, and that the program must define.
    pub fn callbacks(&self) -> &[String] {
        &self.callbacks
    }

    /// What Cargo is told.
    pub fn directives(&self) -> Vec<Directive> {
        let mut directives = Vec::new();
        if self.links.iter().any(|link| link.binding != Binding::Framework) {
            directives.push(Directive::LinkSearch(self.folder.clone()));
        }
        if !self.real_files.is_empty() {
            directives.push(Directive::LinkSearch(self.real_files_folder()));
        }
        directives.extend(self.libraries_for_rustc().into_iter().map(Directive::LinkLib));
        let search_path = if self.format == ObjectFormat::Coff { "PATH" } else { "DYLD_LIBRARY_PATH or an rpath" };
        for folder in &self.loader_dirs {
            let text = format!("to run, programs that use {} need {} in {search_path}", self.title, folder.display());
            directives.push(Directive::Warning(text));
        }
        directives
    }

    fn libraries_for_rustc(&self) -> Vec<String> {
        let mut libraries = Vec::new();
        if let Some(keeper) = &self.keeper {
            libraries.push(format!("static:+whole-archive={keeper}"));
        }
        for link in self.links.iter().filter(|link| !link.is_indirect) {
            libraries.push(match (&link.binding, link.offer) {
                (Binding::Framework, _) => format!("framework={}", link.library.name),
                (Binding::Static, Offer::LeftToLinker) => format!("static:-bundle={}", link.library.name),
                (Binding::Static, Offer::ThinArchive) => {
                    format!("static:+verbatim={}/{}", link.alias, file_name(&resolved(&link.library.path)))
                }
                (Binding::Static, _) => format!("static={}", link.alias),
                _ => format!("dylib={}", link.linker_name()),
            });
        }
        // A public name brings these in by itself.
        if self.links.iter().any(|link| !link.is_indirect && link.offer == Offer::Private) {
            libraries.extend(self.indirect_names().iter().map(|name| format!("dylib={name}")));
        }
        for name in &self.system_libraries {
            // A static program gets every part of the C library from Rust's own.
            if !self.is_static {
                libraries.push(format!("dylib={name}"));
            } else if !is_c_library(name) {
                libraries.push(format!("static:-bundle={name}"));
            }
        }
        libraries
    }

    /// What follows `-l` for the libraries that are only needed by others.
    fn indirect_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.links.iter().filter(|link| link.is_indirect).map(Link::linker_name).collect();
        // A vendor's own `sin` must not come before the system's.
        if !names.is_empty() {
            names.insert(0, "m");
        }
        names
    }

    /// `cargo run` has the loader search the linker's folders in the order of their names, so this one comes before the
    /// stubs' there. For the linker it comes after. maturin searches them too, for the libraries of a wheel.
    fn real_files_folder(&self) -> PathBuf {
        self.folder.with_file_name(format!("files-{}", fingerprint(&[&format!("{:?}", self.real_files)])))
    }
}

impl fmt::Display for LinkPlan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let below_root = |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).display().to_string();
        let mut rows = Vec::new();
        for link in &self.links {
            let how = match &link.binding {
                Binding::Static => "static".to_owned(),
                Binding::ByName(name) => format!("loaded by name, as {name}"),
                Binding::Pinned(path) => format!("loaded from {}", path.display()),
                Binding::Framework => "a framework".to_owned(),
            };
            let verb = if link.is_indirect { "needs" } else { "links" };
            let file = if link.binding == Binding::Framework {
                link.library.name.clone()
            } else {
                below_root(&link.library.path)
            };
            rows.push((format!("{verb} {file}"), how));
        }
        out.write_str(columns("  ", &rows).trim_end())
    }
}
