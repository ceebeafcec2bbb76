//! Checks that each Cargo feature that a manifest names is one of its crate's. Any other would always be off.

use kernwright_probes::{Machine, Result};

use super::files::Files;
use crate::manifest::Manifest;
use crate::manifest::node::Node;
use crate::manifest::syntax::names;

pub(super) fn check(manifest: &Manifest, machine: &Machine) -> Result<()> {
    if manifest.features.is_empty() {
        return Ok(());
    }
    let folder = machine.env_path("CARGO_MANIFEST_DIR").unwrap_or_else(|| manifest.root.clone());
    // Other build systems run a build script with no Cargo.toml.
    let Some(text) = (Files { root: &folder, machine }).read_unwatched("Cargo.toml") else { return Ok(()) };
    let Ok(package) = Node::parse("Cargo.toml", &text) else { return Ok(()) };
    let declared = declared_features(&package)?;
    // Cargo gives a script the same variable for both spellings.
    let spelled = |name: &str| name.to_lowercase().replace('-', "_");
    for (name, place) in &manifest.features {
        if !declared.iter().any(|known| spelled(known) == spelled(name)) && !machine.has_feature(name) {
            let error = place.error(format!("the crate has no feature `{name}`"));
            return Err(
                error.help(format!("{}; or add it to [features] in Cargo.toml", names::suggest(name, &declared)))
            );
        }
    }
    Ok(())
}

/// Those of `[features]`, and one for each optional dependency that no `dep:` names.
fn declared_features(package: &Node) -> Result<Vec<&str>> {
    let mut features: Vec<&str> = vec!["default"];
    let mut without_feature: Vec<&str> = Vec::new();
    if let Some(table) = package.get("features") {
        for (name, _) in table.entries()? {
            features.push(name);
            for enabled in table.items_of(name) {
                without_feature.extend(enabled.text()?.strip_prefix("dep:"));
            }
        }
    }
    let for_targets = package.entries_of("target")?.iter().map(|(_, table)| table);
    for table in for_targets.chain([package]) {
        for kind in ["dependencies", "build-dependencies", "build_dependencies"] {
            for (name, dependency) in table.entries_of(kind)? {
                if dependency.bool_of("optional")? == Some(true) && !without_feature.contains(&name.as_str()) {
                    features.push(name);
                }
            }
        }
    }
    Ok(features)
}
