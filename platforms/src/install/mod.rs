//! Installing tools: system packages with apt, and everything else into the cache.

pub(crate) mod apt;
mod builtin;
mod cache;
mod debian;
mod package;

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

pub use cache::Cache;
pub(crate) use package::Package;

use crate::{progress, text};

/// A list of packages to install, in the notation of platform files.
///
/// ```toml
/// apt = ["cmake"]
///
/// [package.pocl]               # installed in the cache's `pocl` folder
/// conda = ["pocl-cpu=7.1"]     # or `pip = [..]`, or `venv = [..]`
/// ```
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Needs {
    #[serde(default)]
    apt: Vec<String>,
    #[serde(default)]
    package: BTreeMap<String, Package>,
}

impl Needs {
    /// Reads and checks a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let parse = |text: String| -> Result<Self> {
            let needs: Self = text::parse_toml(&text)?;
            check(&needs.apt, &needs.package)?;
            Ok(needs)
        };
        parse(text::read_config(path)?).with_context(|| format!("in {}", path.display()))
    }

    /// Installs whatever is missing into the [user's cache](Cache::locate), with progress on standard error.
    ///
    /// A second call does nothing, and a call after an interruption keeps the packages that were finished.
    pub fn install(&self) -> Result<()> {
        let cache = Cache::locate()?;
        let system = apt::missing(&self.apt);
        if !system.is_empty() {
            progress::say(format!("system packages: {}", system.join(" ")));
            apt::install(&system, &cache)?;
        }
        in_order(&self.package).try_for_each(|(name, package)| package.install(name, &cache))
    }
}

/// Refuses names and tables that cannot be installed.
pub(crate) fn check(apt: &[String], packages: &BTreeMap<String, Package>) -> Result<()> {
    apt.iter().try_for_each(|name| apt::check_name(name))?;
    packages.iter().try_for_each(|(name, package)| {
        text::check_name("package", name)?;
        package.check().with_context(|| format!("[package.{name}]"))
    })
}

/// Refuses a path that leaves the folder to which it is joined.
pub(crate) fn check_inside(path: &str) -> Result<()> {
    let inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(inside && !path.is_empty(), "{path:?} must be a relative path that stays inside its folder");
    Ok(())
}

/// Downloads come first, since the packages that are made by commands use them.
pub(crate) fn in_order(packages: &BTreeMap<String, Package>) -> impl Iterator<Item = (&String, &Package)> {
    let (downloads, made): (Vec<_>, Vec<_>) = packages.iter().partition(|(_, package)| package.is_download());
    downloads.into_iter().chain(made)
}
