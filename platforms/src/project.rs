//! The user's workspace, and which of its packages to build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::console::WrongCall;
use crate::process::answer;
use crate::toolchain::Toolchain;

/// What `cargo metadata` says.
#[derive(Deserialize)]
pub(crate) struct Project {
    pub packages: Vec<Package>,
    pub target_directory: PathBuf,
    /// Where build scripts run, if Cargo is new enough to keep that apart.
    pub build_directory: Option<PathBuf>,
    workspace_root: PathBuf,
    workspace_default_members: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Package {
    pub id: String,
    pub name: String,
    version: String,
    pub links: Option<String>,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
    pub features: std::collections::BTreeMap<String, Vec<String>>,
    targets: Vec<Target>,
}

#[derive(Clone, Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

impl Project {
    /// Reads the workspace and keeps the packages to build: the `named` ones, or the crate in the current folder, or
    /// at a workspace's root those that build with kernwright.
    pub fn read(toolchain: &Toolchain, named: &[String], whole: bool) -> Result<Self> {
        let metadata = answer(toolchain.cargo().args(["metadata", "--format-version=1", "--no-deps"]))?;
        let mut project: Self = serde_json::from_str(&metadata)?;
        let members: Vec<&str> = project.packages.iter().map(|package| package.name.as_str()).collect();
        if let Some(unknown) = named.iter().find(|name| !members.contains(&name.as_str())) {
            bail!(WrongCall(format!("the workspace has no package {unknown:?}; it has {}", members.join(", "))));
        }
        let at_root = nearest_manifest_folder()? == project.workspace_root;
        if !named.is_empty() {
            project.packages.retain(|package| named.contains(&package.name));
        } else if !whole && at_root && project.packages.iter().any(Package::uses_kernwright) {
            project.packages.retain(Package::uses_kernwright);
        } else if !whole {
            project.packages.retain(|package| project.workspace_default_members.contains(&package.id));
        }
        anyhow::ensure!(!project.packages.is_empty(), "the workspace has no package to build");
        Ok(project)
    }

    pub fn may_be_no_std(&self) -> bool {
        self.packages.iter().any(Package::may_be_no_std)
    }
}

fn nearest_manifest_folder() -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    Ok(here.ancestors().find(|folder| folder.join("Cargo.toml").exists()).unwrap_or(&here).to_owned())
}

impl Package {
    /// The crate in the current folder.
    pub fn here(toolchain: &Toolchain) -> Result<Self> {
        let folder = nearest_manifest_folder()?;
        let found =
            Project::read(toolchain, &[], true)?.packages.into_iter().find(|package| package.folder() == folder);
        found.context("this is the root of a workspace; run the command in a member's folder")
    }

    pub fn uses_kernwright(&self) -> bool {
        self.dependencies.iter().any(|needed| needed.name == "kernwright" && needed.kind.as_deref() == Some("build"))
    }

    pub fn folder(&self) -> PathBuf {
        self.manifest_path.parent().expect("a manifest is in a folder").to_owned()
    }

    fn library(&self) -> Option<&Target> {
        self.targets.iter().find(|target| target.kind.iter().any(|kind| kind.ends_with("lib")))
    }

    fn source_of(&self, kind: &str) -> Option<&Path> {
        self.targets.iter().find(|target| target.kind == [kind]).map(|target| target.src_path.as_path())
    }

    /// The root of its library, or else of its first program.
    pub fn root_source(&self) -> Option<&Path> {
        self.library().map(|library| library.src_path.as_path()).or_else(|| self.source_of("bin"))
    }

    pub fn build_script(&self) -> Option<&Path> {
        self.source_of("custom-build")
    }

    /// Whether it has a library that builds without a linker.
    pub fn builds_unlinked(&self) -> bool {
        self.library().is_some_and(|library| !library.kind.iter().any(|kind| kind.ends_with("dylib")))
    }

    /// Whether its library or program claims to work without std, with some features at least.
    pub fn may_be_no_std(&self) -> bool {
        let source = self.root_source().and_then(|root| std::fs::read_to_string(root).ok());
        source.is_some_and(|source| source.contains("no_std]") || source.contains("no_std)]"))
    }

    /// The variables that `cargo test` gives its programs.
    pub fn variables(&self) -> Vec<(String, OsString)> {
        vec![
            ("CARGO_MANIFEST_DIR".to_owned(), self.folder().into()),
            ("CARGO_MANIFEST_PATH".to_owned(), self.manifest_path.clone().into()),
            ("CARGO_PKG_NAME".to_owned(), self.name.clone().into()),
            ("CARGO_PKG_VERSION".to_owned(), self.version.clone().into()),
        ]
    }
}
