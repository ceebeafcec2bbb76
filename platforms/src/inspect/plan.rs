//! `plan`: what building the crate in this folder would do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use kernwright::Manifest;
use serde_json::json;

use super::script::{self, Planned};
use super::{Common, refuse};
use crate::console::{WrongCall, print};
use crate::project::Package;
use crate::toolchain::Toolchain;

/// What Cargo tells a build script of its two usual profiles.
const DEV: [(&str, &str); 3] = [("PROFILE", "debug"), ("OPT_LEVEL", "0"), ("DEBUG", "true")];
const RELEASE: [(&str, &str); 3] = [("PROFILE", "release"), ("OPT_LEVEL", "3"), ("DEBUG", "false")];
const NEEDS_CARGO: [&str; 2] = ["Cargo has not unpacked", "dependency with a `links` key"];

#[derive(Default, clap::Args)]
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
    /// Plan a release build
    #[arg(short, long)]
    release: bool,
    /// The manifest, from the crate's folder [default: what the build script builds]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Print a compile_commands.json, for editors
    #[arg(long, conflicts_with = "json")]
    compile_commands: bool,
    #[command(flatten)]
    common: Common,
}

impl Plan {
    /// With the default features and the usual manifest.
    pub(super) fn usual(common: &Common) -> Self {
        Self { common: common.clone(), ..Self::default() }
    }

    pub fn run(self) -> Result<bool> {
        let package = Package::here(&Toolchain::here()?)?;
        let planned = match self.make(&package) {
            Ok(planned) => planned,
            Err(error) => return Ok(refuse(&error.downcast()?, self.common.json)),
        };
        if self.common.json {
            let answer = json!({
                "package": package.name,
                "target": self.common.machine()?.platform().triple,
                "sdks": planned.sdks,
                "commands": planned.commands,
                "directives": planned.directives,
            });
            print(format_args!("{answer}\n"));
        } else if self.compile_commands {
            let entries: Vec<String> = planned.commands.iter().map(|entry| format!("\n  {entry}")).collect();
            print(format_args!("[{}\n]\n", entries.join(",")));
        } else {
            print(planned.report);
        }
        Ok(true)
    }

    /// Plans from the manifest, which is quick, unless only the build script can tell.
    pub(super) fn make(&self, package: &Package) -> Result<Planned> {
        let features = self.enabled(&package.features)?;
        let mut machine = self.common.machine()?;
        let by_script = || script::plans(package, &Toolchain::here()?, &self.cargo_options());
        if self.manifest.is_none() && script::is_needed(package) {
            return by_script();
        }
        for (name, value) in package.variables() {
            machine = machine.var(&name, value);
        }
        for (name, value) in if self.release { RELEASE } else { DEV } {
            machine = machine.var(name, value);
        }
        if let Some(links) = &package.links {
            machine = machine.var("CARGO_MANIFEST_LINKS", links);
        }
        for feature in features {
            machine = machine.feature(feature);
        }
        // A relative root in a variable is read from where the build script runs.
        let folder = package.folder();
        std::env::set_current_dir(&folder).with_context(|| format!("cannot enter {}", folder.display()))?;
        let manifest = Manifest::read(self.manifest.as_deref().unwrap_or("kernels.toml".as_ref()))?;
        let plan = match manifest.plan(&machine) {
            // Cargo has yet to download a crate, or to run the script that sets a variable.
            Err(error)
                if self.manifest.is_none() && NEEDS_CARGO.iter().any(|words| error.to_string().contains(words)) =>
            {
                return by_script();
            }
            plan => plan?,
        };
        Ok(Planned {
            report: plan.to_string(),
            commands: serde_json::from_str(&plan.compile_commands())?,
            directives: plan.directives().iter().map(|directive| machine.mask(&directive.to_string())).collect(),
            sdks: plan.sdks().into_iter().map(super::probe::describe).collect(),
        })
    }

    fn cargo_options(&self) -> Vec<String> {
        let mut options: Vec<String> = self.features.iter().map(|list| format!("--features={list}")).collect();
        options.extend(self.common.target.iter().map(|target| format!("--target={target}")));
        if self.release {
            options.push("--release".to_owned());
        }
        if self.all_features {
            options.push("--all-features".to_owned());
        }
        if self.no_default_features {
            options.push("--no-default-features".to_owned());
        }
        options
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
