//! The user's Rust toolchain, Cargo configuration and cache, as seen from the current folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use cargo_config2::{Config, EnvConfigValue, TargetConfig};

use crate::install::Cache;
use crate::process::answer;

pub(crate) struct Toolchain {
    config: Mutex<Config>,
    /// The `[env]` table of Cargo's configuration.
    pub env: BTreeMap<String, EnvConfigValue>,
    cargo: OsString,
    pub cache: Cache,
    pub host: String,
    /// Such as `1.95.0`.
    pub release: String,
    /// All of `rustc -vV`, which tells any two compilers apart.
    pub identity: String,
    pub sysroot: PathBuf,
}

impl Toolchain {
    pub fn here() -> Result<Self> {
        let config = Config::load().context("cannot read Cargo's configuration")?;
        let rustc = || Command::new(config.build.rustc.as_deref().unwrap_or(Path::new("rustc")));
        let identity = answer(rustc().arg("-vV"))?;
        let field = |name: &str| {
            let value = identity.lines().find_map(|line| line.strip_prefix(name));
            value.map(str::to_owned).with_context(|| format!("`rustc -vV` printed no `{name}`"))
        };
        let (host, release) = (field("host: ")?, field("release: ")?);
        let sysroot = answer(rustc().args(["--print", "sysroot"]))?.trim_end().into();
        let (env, cargo) = (config.env.clone(), config.cargo().to_owned());
        Ok(Self { config: Mutex::new(config), env, cargo, cache: Cache::locate()?, host, release, identity, sysroot })
    }

    pub fn cargo(&self) -> Command {
        Command::new(&self.cargo)
    }

    /// The user's linker, runner and flags for `target`, from variables and configuration files alike.
    pub fn settings(&self, target: &str) -> Result<TargetConfig> {
        Ok(self.config.lock().unwrap_or_else(PoisonError::into_inner).target(target)?)
    }

    /// Where the toolchain keeps its libraries for `target`.
    pub fn libraries(&self, target: &str) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(target).join("lib")
    }

    /// Whether the toolchain itself has std for `target`.
    pub fn has_std(&self, target: &str) -> bool {
        let mut entries = self.libraries(target).read_dir().into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with("libcore-"))
    }
}
