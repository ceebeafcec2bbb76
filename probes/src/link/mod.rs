//! Links and loads exactly the files that were found.
//!
//! Cargo passes only search paths and library names on to a final binary, and both can be overtaken by another crate's.
//! So each library gets a unique name in a private folder. To have the loader take one file and no other, that name is
//! a stub with the library's symbols, whose `SONAME` is the file's absolute path.

mod files;
mod loader;

use std::fmt;
use std::path::{Path, PathBuf};

use crate::sdk::columns;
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
    system_libraries: Vec<&'static str>,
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

/// Whether a path of this machine may be recorded in the program.
fn may_pin(machine: &Machine) -> Result<bool> {
    match machine.env("KERNWRIGHT_LINK").as_deref() {
        None | Some("exact") => Ok(!machine.is_cross()),
        Some("portable") => Ok(false),
        Some(other) => Err(Error::new(format!("KERNWRIGHT_LINK is `{}`", other.escape_debug()))
            .help("set it to `portable` to record no path, or to `exact`, the default")),
    }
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
        let target = machine.platform();
        let mut loader = Loader::new(machine, self, may_pin(machine)?);
        let (mut links, mut indirect, mut loader_dirs) = (Vec::new(), Vec::new(), Vec::<PathBuf>::new());
        for library in &self.linked {
            let mut needs_folder = library.dll.as_ref();
            let binding = match library.kind {
                LibraryKind::Static => Binding::Static,
                LibraryKind::Framework => Binding::Framework,
                LibraryKind::Import => Binding::ByName(library.dll.as_deref().map_or("its DLL".into(), file_name)),
                _ if target.format() == ObjectFormat::MachO => {
                    let name = read(&library.path)?.soname.unwrap_or_else(|| file_name(&library.path));
                    needs_folder = name.starts_with('@').then_some(&library.path);
                    Binding::ByName(name)
                }
                _ if target.os == "linux" && target.has_cfg("target_feature", Some("crt-static")) => {
                    return Err(Error::new(format!(
                        "`{}` is a shared library, and the program is static",
                        library.name
                    ))
                    .detail(library.path.display().to_string())
                    .help("link a static library, or build with RUSTFLAGS=\"-C target-feature=-crt-static\""));
                }
                _ => loader.bind(library, &mut indirect)?,
            };
            let folder = needs_folder.and_then(|file| file.parent()).filter(|folder| !folder.ends_with("System32"));
            loader_dirs.extend(folder.filter(|&new| loader_dirs.iter().all(|known| known != new)).map(Path::to_owned));
            links.push(Link::new(machine, library.clone(), binding, false));
        }
        for path in indirect.into_iter().rev() {
            let binding = Binding::Pinned(path.clone());
            if links.iter().all(|link| link.binding != binding) {
                let name =
                    file_name(&path).split(".so").next().unwrap_or_default().trim_start_matches("lib").to_owned();
                links.push(Link::new(
                    machine,
                    Library { name, path, kind: LibraryKind::Shared, dll: None },
                    binding,
                    true,
                ));
            }
        }
        let aliases: Vec<&str> = links.iter().map(|link| &*link.alias).collect();
        let keeps = target.format() == ObjectFormat::Elf && links.iter().any(Link::is_kept);
        Ok(LinkPlan {
            keeper: keeps.then(|| format!("keep-{}", fingerprint(&aliases))),
            links,
            loader_dirs,
            title: self.title.clone(),
            root: self.root.clone(),
            library_dirs: self.library_dirs.clone(),
            system_libraries: self.system_libraries.clone(),
            folder: machine.out_dir().join(format!("link-{}", crate::search::shouted(&self.name).to_lowercase())),
            format: target.format(),
            is_msvc: target.is_msvc(),
        })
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
            ObjectFormat::Elf => match Loader::new(machine, self, may_pin).bind(library, &mut preload)? {
                Binding::Pinned(path) => path.display().to_string(),
                Binding::ByName(name) => name,
                Binding::Static | Binding::Framework => file_name(&library.path),
            },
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
    fn new(machine: &Machine, library: Library, binding: Binding, is_indirect: bool) -> Self {
        // Two crates that link one file may give it different stubs, so the name is the package's own.
        let (package, version) = machine.package();
        let hash = fingerprint(&[&package, &version, &library.path.to_string_lossy(), &format!("{binding:?}")]);
        let name = library.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        Self { alias: format!("{name}-{hash}"), library, binding, is_indirect }
    }

    /// A library may work through its constructors alone. A driver is left to `--as-needed`, so that a program that
    /// never calls it starts without one.
    fn is_kept(&self) -> bool {
        self.library.kind == LibraryKind::Shared
    }
}

impl LinkPlan {
    /// What Cargo is told.
    pub fn directives(&self) -> Vec<Directive> {
        let mut directives = Vec::new();
        if self.links.iter().any(|link| link.binding != Binding::Framework) {
            directives.push(Directive::LinkSearch(self.folder.clone()));
        }
        let mut link = |library: String| directives.push(Directive::LinkLib(library));
        if let Some(keeper) = &self.keeper {
            link(format!("static:+whole-archive={keeper}"));
        }
        for direct in self.links.iter().filter(|link| !link.is_indirect) {
            link(match direct.binding {
                Binding::Static => format!("static={}", direct.alias),
                Binding::Framework => format!("framework={}", direct.library.name),
                _ => format!("dylib={}", direct.alias),
            });
        }
        // A vendor's own `sin`, in a library that is only needed by another, must not come before the system's.
        if self.links.iter().any(|link| link.is_indirect) {
            link("dylib=m".into());
        }
        for indirect in self.links.iter().filter(|link| link.is_indirect) {
            link(format!("dylib={}", indirect.alias));
        }
        for name in &self.system_libraries {
            link(format!("dylib={name}"));
        }
        let search_path = if self.format == ObjectFormat::Coff { "PATH" } else { "DYLD_LIBRARY_PATH or an rpath" };
        for folder in &self.loader_dirs {
            let text = format!("to run, programs that use {} need {} in {search_path}", self.title, folder.display());
            directives.push(Directive::Warning(text));
        }
        directives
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
