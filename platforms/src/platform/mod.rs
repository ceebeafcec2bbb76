//! Platform files: what each target needs, and how far it can go.

mod catalogue;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

pub(crate) use catalogue::Catalogue;

use crate::install::{self, Package};
use crate::runner::Runner;
use crate::text::check_name;

/// One platform file, after `extends`. The manual describes each key.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Platform {
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub target: String,
    pub reach: Reach,
    /// Whether a command that names no platform includes it.
    pub default: Option<bool>,
    /// The only host on which it works.
    pub host: Option<String>,
    /// An SDK whose root and tools the other keys use.
    pub sdk: Option<String>,
    /// A platform that takes this one's place when its SDK is found.
    pub prefer: Option<String>,
    #[serde(default)]
    pub no_std: bool,
    #[serde(default)]
    pub apt: Vec<String>,
    #[serde(default)]
    pub package: BTreeMap<String, Package>,
    #[serde(default)]
    pub requires: Vec<String>,
    pub cc: Option<String>,
    pub cxx: Option<String>,
    pub ar: Option<String>,
    pub linker: Option<String>,
    #[serde(default)]
    pub cflags: Vec<String>,
    #[serde(default)]
    pub cxxflags: Vec<String>,
    #[serde(default)]
    pub rustflags: Vec<String>,
    #[serde(default)]
    pub link_flags: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub std: StdRecipe,
    #[serde(default)]
    pub runner: Runner,
    #[serde(default, rename = "row")]
    pub rows: Vec<Row>,
}

/// How far a platform can go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reach {
    Compile,
    Link,
    Test,
}

/// One line of the matrix. The rows of a platform share a build, and differ in the CPU that runs it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Row {
    pub name: String,
    #[serde(default)]
    pub cpu: String,
    /// The variants that must run here, of those that the crate has.
    #[serde(default)]
    pub variants: Vec<String>,
}

/// How to build std where rustup cannot supply it.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct StdRecipe {
    pub rustflags: Vec<String>,
    pub patch: Vec<Patch>,
    /// What only a std that was built here needs.
    pub package: BTreeMap<String, Package>,
    pub link_flags: Vec<String>,
}

/// Replacements in one file of a crate that std depends on.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Patch {
    #[serde(rename = "crate")]
    pub name: String,
    pub file: String,
    pub replace: BTreeMap<String, String>,
}

impl Platform {
    /// Checks what the types cannot, and gives a platform without rows its single one.
    fn finish(mut self, name: &str) -> Result<Self> {
        check_name("platform", name)?;
        check_name("target", &self.target)?;
        self.name = name.to_owned();
        if self.rows.is_empty() {
            self.rows.push(Row { name: name.to_owned(), cpu: String::new(), variants: Vec::new() });
        }
        ensure!(self.rows.len() <= 256, "there are more than 256 `[[row]]` tables");
        self.rows.iter().try_for_each(|row| check_name("CPU model", &row.name))?;
        install::check(&self.apt, &self.package)?;
        install::check(&[], &self.std.package)?;
        for patch in &self.std.patch {
            check_name("crate", &patch.name)?;
            install::check_inside(&patch.file)?;
        }
        self.runner.check()?;
        Ok(self)
    }
}
