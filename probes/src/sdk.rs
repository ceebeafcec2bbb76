//! The answer of a search.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::Version;

/// How a library is linked and loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryKind {
    /// A shared library.
    Shared,
    /// A static library.
    Static,
    /// A Windows library that stands for a DLL.
    Import,
    /// One of Apple's frameworks.
    Framework,
    /// A shared library that the running system supplies. The SDK's file may be a stub, so only the linker sees it.
    Driver,
}

/// One library of an SDK, checked against the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    /// Its name, without prefix or extension.
    pub name: String,
    /// The file.
    pub path: PathBuf,
    /// How it is linked and loaded.
    pub kind: LibraryKind,
    /// On Windows, the DLL that goes with it.
    pub dll: Option<PathBuf>,
}

/// A library that a program is linked with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Linked {
    pub library: Library,
    /// Whether the request named it. Others come with one that it named.
    pub is_asked_for: bool,
}

/// One install of an SDK. It displays as a report that is stable on a fixture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sdk {
    /// The SDK's name in lower case.
    pub name: String,
    /// Its name in messages.
    pub title: String,
    /// Its version, if any of its files gives one.
    pub version: Option<Version>,
    /// The folder that holds it.
    pub root: PathBuf,
    /// What led to it: a variable's name, `PATH`, `pkg-config` or `usual place`.
    pub origin: String,
    /// The folders of its headers. To compile with them, use [`Sdk::compile_include_dirs`].
    pub include_dirs: Vec<PathBuf>,
    /// The folders of its libraries for the target. None holds stubs.
    pub library_dirs: Vec<PathBuf>,
    /// The libraries that it has for the target, by name.
    pub libraries: BTreeMap<String, Library>,
    /// Its programs, by name.
    pub tools: BTreeMap<String, PathBuf>,
    /// What else is known of it, such as Hexagon's `architectures`.
    pub facts: BTreeMap<String, String>,
    /// The other installs that were met, and why each lost.
    pub passed_over: Vec<(PathBuf, String)>,
    /// What the user should know, such as two variables that disagree.
    pub warnings: Vec<String>,
    /// Whether the user named the root in a variable.
    pub(crate) is_named: bool,
    /// Whether the target's own linker searches its folders.
    pub(crate) is_toolchains: bool,
    /// Whether any install's library serves with any other's headers, as OpenCL's do.
    pub(crate) is_interchangeable: bool,
    /// The libraries that were asked for and those that they need, in link order.
    pub(crate) linked: Vec<Linked>,
    /// The system's libraries that those need, which are left to the linker.
    pub(crate) system_libraries: Vec<String>,
    /// The headers that were found, as they are included, and their files.
    pub(crate) headers: Vec<(String, PathBuf)>,
    pub(crate) compile_flags: Vec<String>,
    /// The folders among `include_dirs` that the compiler searches by itself.
    pub(crate) system_include_dirs: Vec<PathBuf>,
    pub(crate) fixture: Option<PathBuf>,
}

impl Sdk {
    /// The folders to give a compiler. The system's are left out: naming one reorders the C library's headers, or
    /// hands a cross compiler the host's.
    pub fn compile_include_dirs(&self) -> Vec<PathBuf> {
        self.include_dirs.iter().filter(|folder| !self.system_include_dirs.contains(folder)).cloned().collect()
    }

    /// The macros and other flags that its pkg-config files ask every user to compile with, include folders aside.
    pub fn compile_flags(&self) -> &[String] {
        &self.compile_flags
    }

    /// One of its programs.
    pub fn tool(&self, name: &str) -> Option<&Path> {
        self.tools.get(name).map(PathBuf::as_path)
    }

    /// Its title and version: `CUDA 12.4`.
    pub fn label(&self) -> String {
        match &self.version {
            Some(version) => format!("{} {version}", self.title),
            None => self.title.clone(),
        }
    }

    /// `path`, from the root if it is below it.
    pub(crate) fn relative(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            Ok(below) => below.display().to_string(),
            Err(_) => path.display().to_string(),
        }
    }
}

/// Lines of two columns, each starting with `indent`.
pub(crate) fn columns(indent: &str, rows: &[(String, String)]) -> String {
    let width = rows.iter().map(|(left, _)| left.chars().count()).max().unwrap_or(0);
    rows.iter().map(|(left, right)| format!("{indent}{left:width$}   {right}\n")).collect()
}

impl fmt::Display for Sdk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::new();
        for folder in &self.include_dirs {
            rows.push(("include".to_owned(), self.relative(folder)));
        }
        if !self.compile_flags.is_empty() {
            rows.push(("flags".to_owned(), self.compile_flags.join(" ")));
        }
        for (name, library) in &self.libraries {
            let remark = match (library.kind, &library.dll) {
                (LibraryKind::Driver, _) => " (for the linker only)".to_owned(),
                (_, Some(dll)) if *dll != library.path => format!(" (for {})", self.relative(dll)),
                _ => String::new(),
            };
            rows.push((format!("library {name}"), self.relative(&library.path) + &remark));
        }
        for (name, path) in &self.tools {
            rows.push((format!("tool {name}"), self.relative(path)));
        }
        for (name, value) in &self.facts {
            rows.push((name.clone(), value.clone()));
        }
        for (root, why) in &self.passed_over {
            rows.push(("passed over".to_owned(), format!("{}: {why}", root.display())));
        }
        let mut text =
            format!("{} at {} ({})\n{}", self.label(), self.root.display(), self.origin, columns("  ", &rows));
        if let Some(fixture) = &self.fixture {
            text = crate::machine::mask_fixture(&text, fixture);
        }
        out.write_str(text.trim_end())
    }
}
