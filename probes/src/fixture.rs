//! Makes the trees that [`Machine::fixture`] reads.
#![allow(clippy::disallowed_methods, reason = "it writes the tree")]

use std::fs;
use std::path::{Path, PathBuf};

use crate::binary::write::placeholder;
use crate::{BinaryKind, Machine, Target};

/// A folder that stands for a computer's whole file system, for tests. Its methods panic if they cannot write.
///
/// ```
/// # use kernwright_probes::{Fixture, Request};
/// # let folder = std::env::temp_dir().join(format!("fixture-{}", std::process::id()));
/// let fixture = Fixture::new(&folder)
///     .target("aarch64-unknown-linux-gnu")
///     .file("/opt/sdk/include/CL/cl.h", "#define CL_VERSION_3_0 1")
///     .library("/opt/sdk/lib/libOpenCL.so.1");
/// let machine = fixture.machine().var("OPENCL_ROOT", "/opt/sdk");
/// let error = Request::new("opencl").find(&machine).unwrap_err();
/// assert!(error.to_string().contains("built for aarch64, but the target is x86_64"));
/// # std::fs::remove_dir_all(folder).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Fixture {
    root: PathBuf,
    target: Target,
}

#[track_caller]
fn or_panic(path: &Path, result: std::io::Result<()>) {
    if let Err(cause) = result {
        panic!("cannot make {} in a fixture: {cause}", path.display());
    }
}

impl Fixture {
    /// Starts a tree in `folder`, with libraries for x86-64 Linux.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        let root = folder.as_ref().to_owned();
        or_panic(&root, fs::create_dir_all(&root));
        Self { root, target: Target::from_triple("x86_64-unknown-linux-gnu") }
    }

    /// Makes the libraries from here on for `triple`.
    pub fn target(mut self, triple: &str) -> Self {
        self.target = Target::from_triple(triple);
        self
    }

    /// A machine that sees this tree. Give it a target and variables next.
    pub fn machine(&self) -> Machine {
        Machine::fixture(&self.root)
    }

    /// Where `path` really is.
    pub fn path(&self, path: &str) -> PathBuf {
        self.machine().path(path)
    }

    /// The real place of a new file, with the folders above it made and no file there.
    fn vacant(&self, path: &str) -> PathBuf {
        let path = self.path(path);
        or_panic(&path, fs::create_dir_all(path.parent().unwrap_or(&path)));
        if path.symlink_metadata().is_ok() {
            or_panic(&path, fs::remove_file(&path));
        }
        path
    }

    /// Adds a file. An empty one serves as a program, whose [answers](Machine::answers) are declared.
    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.vacant(path);
        or_panic(&path, fs::write(&path, contents));
        self
    }

    /// Adds an empty folder.
    pub fn folder(self, path: &str) -> Self {
        let path = self.path(path);
        or_panic(&path, fs::create_dir_all(&path));
        self
    }

    /// Adds a symbolic link at `path`, to `destination` as seen from the link's folder.
    #[cfg(unix)]
    pub fn symlink(self, path: &str, destination: &str) -> Self {
        let path = self.vacant(path);
        or_panic(&path, std::os::unix::fs::symlink(destination, &path));
        self
    }

    /// Adds a library of a few hundred bytes, with headers and no code. A name that ends in `.a` or `_static.lib` makes
    /// a static library, another `.lib` or a `.dll.a` an import library, and any other a shared one.
    pub fn library(self, path: &str) -> Self {
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        self.library_as(path, name, &[])
    }

    /// Like [`Fixture::library`], with the name that the loader knows it by and the libraries that it needs.
    pub fn library_as(self, path: &str, soname: &str, needed: &[&str]) -> Self {
        let kind = match path {
            _ if path.ends_with("_static.lib") => BinaryKind::Archive,
            _ if path.ends_with(".lib") || path.ends_with(".dll.a") => BinaryKind::ImportLibrary,
            _ if path.ends_with(".a") => BinaryKind::Archive,
            _ => BinaryKind::Shared,
        };
        let c_library = match (&*self.target.os, &*self.target.env) {
            ("freebsd", _) => "libc.so.7",
            (_, "gnu") => "libc.so.6",
            _ => "libc.so",
        };
        let Some(bytes) = placeholder(&self.target, kind, soname, &[needed, &[c_library]].concat()) else {
            panic!("no library can be made for {}, whose machine number is unknown", self.target.triple)
        };
        self.file(path, bytes)
    }
}
