//! `probe`: finds one SDK and lists the parts that it has.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use kernwright_probes::{Request, Sdk, opencl};
use serde_json::{Value, json};

use super::{Common, known_sdk, refuse};
use crate::console::{WrongCall, print};

#[derive(clap::Args)]
pub(crate) struct Probe {
    /// opencl, cuda, hexagon, qnn, ndk, rocm or oneapi
    sdk: String,
    /// Require a version, such as ">=12.4"
    #[arg(long, value_name = "REQUIREMENT")]
    version: Option<String>,
    /// Require these libraries, and show how they would be linked
    #[arg(long, value_name = "LIBRARY", value_delimiter = ',')]
    link: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl Probe {
    pub fn run(self) -> Result<bool> {
        let mut request = Request::described(known_sdk(&self.sdk)?).link(&self.link).needed_by("probe");
        if let Some(version) = &self.version {
            request = request.version(version).map_err(|error| WrongCall(error.headline().to_owned()))?;
        }
        let machine = self.common.machine()?;
        let (sdk, link) = match request.find(&machine).and_then(|sdk| sdk.link_plan(&machine).map(|link| (sdk, link))) {
            Ok(found) => found,
            Err(error) => return Ok(refuse(&error, self.common.json)),
        };
        for warning in &sdk.warnings {
            anstream::eprintln!("warning: {}", warning.replace('\n', "\n  "));
        }
        let drivers = (sdk.name == "opencl").then(|| opencl::drivers(&machine, Some(&sdk)));
        if self.common.json {
            let mut answer = describe(&sdk);
            if let Some(drivers) = drivers {
                let each = |it: &opencl::Driver| json!({ "source": it.source, "library": it.library, "missing": it.is_missing });
                answer["drivers"] = drivers.iter().map(each).collect();
            }
            print(format_args!("{answer}\n"));
            return Ok(true);
        }
        print(format_args!("{sdk}\n"));
        if !link.links.is_empty() {
            print(format_args!("{link}\n"));
        }
        if let Some(drivers) = drivers {
            print(if drivers.is_empty() { "No driver is registered\n" } else { "Drivers\n" });
            for driver in drivers {
                let missing = if driver.is_missing { ", which does not exist" } else { "" };
                print(format_args!("  {} names {}{missing}\n", driver.source, driver.library));
            }
        }
        Ok(true)
    }
}

pub(super) fn describe(sdk: &Sdk) -> Value {
    let text = |path: &Path| path.display().to_string();
    json!({
        "sdk": sdk.name,
        "version": sdk.version.as_ref().map(ToString::to_string),
        "root": text(&sdk.root),
        "origin": sdk.origin,
        "include_dirs": sdk.include_dirs.iter().map(|folder| text(folder)).collect::<Vec<_>>(),
        "library_dirs": sdk.library_dirs.iter().map(|folder| text(folder)).collect::<Vec<_>>(),
        "libraries": sdk.libraries.iter().map(|(name, it)| (name, text(&it.path))).collect::<BTreeMap<_, _>>(),
        "dlls": sdk.libraries.iter().filter_map(|(name, it)| Some((name, text(it.dll.as_ref()?)))).collect::<BTreeMap<_, _>>(),
        "tools": sdk.tools.iter().map(|(name, path)| (name, text(path))).collect::<BTreeMap<_, _>>(),
        "facts": sdk.facts,
        "passed_over": sdk.passed_over.iter().map(|(root, why)| json!({ "root": text(root), "reason": why })).collect::<Vec<_>>(),
        "warnings": sdk.warnings,
    })
}
