//! `plan`: what building the crate in this folder would do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use kernwright::Manifest;
use serde_json::json;

use super::{Common, refuse};
use crate::console::{WrongCall, print};
use crate::project::Package;
use crate::toolchain::Toolchain;

#[derive(clap::Args)]
pub(crate) struct Plan {
    /// Turn these Cargo features on
    #[arg(long, short = 'F', value_name = "FEATURES")]
    features: Vec<String>,
    /// Turn every feature on
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
    /// The manifest, from the crate's folder
    #[arg(long, value_name = "FILE", default_value = "kernels.toml")]
    manifest: PathBuf,
    /// Print a compile_commands.json, for editors
    #[arg(long, conflicts_with = "json")]
    compile_commands: bool,
    #[command(flatten)]
    common: Common,
}

impl Plan {
    pub fn run(self) -> Result<bool> {
        let package = Package::here(&Toolchain::here()?)?;
        let mut machine = self.common.machine()?;
        for (name, value) in package.variables() {
            machine = machine.var(&name, value);
        }
        for feature in self.enabled(&package.features)? {
            machine = machine.feature(feature);
        }
        // A relative root in a variable is read from where the build script runs.
        let folder = package.folder();
        std::env::set_current_dir(&folder).with_context(|| format!("cannot enter {}", folder.display()))?;
        let plan = match Manifest::read(&self.manifest).and_then(|manifest| manifest.plan(&machine)) {
            Ok(plan) => plan,
            Err(error) => return Ok(refuse(&error, self.common.json)),
        };
        if self.common.json {
            let directives: Vec<String> = plan.directives().iter().map(|it| machine.mask(&it.to_string())).collect();
            let commands: serde_json::Value = serde_json::from_str(&plan.compile_commands())?;
            let answer = json!({
                "package": package.name,
                "target": machine.platform().triple,
                "sdks": plan.sdks().into_iter().map(super::probe::describe).collect::<Vec<_>>(),
                "commands": commands,
                "directives": directives,
            });
            print(format_args!("{answer}\n"));
        } else if self.compile_commands {
            print(plan.compile_commands());
        } else {
            print(plan);
        }
        Ok(true)
    }

    /// The features that are asked for, and those that they turn on.
    fn enabled<'a>(&'a self, declared: &'a BTreeMap<String, Vec<String>>) -> Result<BTreeSet<&'a str>> {
        let asked = self.features.iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty());
        let mut pending: Vec<&str> = asked.collect();
        if let Some(unknown) = pending.iter().find(|name| !name.contains('/') && !declared.contains_key(**name)) {
            bail!(WrongCall(format!("the crate has no feature {unknown:?}")));
        }
        if !self.no_default_features {
            pending.push("default");
        }
        if self.all_features {
            pending.extend(declared.keys().map(String::as_str));
        }
        let mut enabled = BTreeSet::new();
        while let Some(entry) = pending.pop() {
            // `dependency/feature` turns an optional dependency on, and with it the feature of that name.
            let name = entry.split('/').next().unwrap_or(entry);
            let Some(implied) = declared.get(name) else { continue };
            if enabled.insert(name) {
                pending.extend(implied.iter().map(String::as_str));
            }
        }
        Ok(enabled)
    }
}
