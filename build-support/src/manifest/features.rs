//! Cargo features: those of its own crate that a manifest names, and those of kernwright that it needs.

use kernwright_probes::{Error, Result};

use super::node::{Node, Place, Value};
use super::syntax::cfg::Predicate;

/// The tables whose keys are the user's own words, among which `feature` means nothing.
const FREE_TABLES: &[&str] = &["defines", "range", "fields", "length", "cfgs", "crates", "templates", "values", "for"];

/// One of kernwright's features.
pub(super) struct Feature {
    name: &'static str,
    is_on: bool,
}

const KERNELS: Feature = Feature { name: "kernels", is_on: cfg!(feature = "kernels") };
#[cfg(not(feature = "sdks"))]
pub(super) const SDKS: Feature = Feature { name: "sdks", is_on: false };
pub(super) const DEVICES: Feature = Feature { name: "devices", is_on: cfg!(feature = "devices") };

impl Feature {
    /// Fails if this is off and there is a `node`.
    pub fn require_for(&self, node: Option<&Node>) -> Result<()> {
        match node {
            Some(node) if !self.is_on => Err(self.missing_for(node)),
            _ => Ok(()),
        }
    }

    pub fn missing_for(&self, node: &Node) -> Error {
        let name = self.name;
        let error = node.error(format!("this needs kernwright's feature `{name}`, which is off"));
        error.help(format!("add `features = [\"{name}\"]` to kernwright under [build-dependencies] in Cargo.toml"))
    }
}

/// Checks that this build of kernwright has what the tables of `file` need.
pub(super) fn require_own(file: &Node) -> Result<()> {
    for (kind, feature) in [("kernel", KERNELS), ("type", KERNELS), ("packed", KERNELS), ("module", DEVICES)] {
        feature.require_for(file.entries_of(kind)?.first().map(|(_, table)| table))?;
    }
    KERNELS.require_for(file.get("table").filter(|table| table.value != Value::Bool(false)))
}

/// The features of the user's crate that `file` names.
pub(super) fn named_in(file: &Node) -> Vec<(String, Place)> {
    let mut named: Vec<(String, Place)> = Vec::new();
    for switch in ["std", "table"].iter().filter_map(|key| file.get(key)) {
        add_name(switch, &mut named);
    }
    add_gates(file, &mut named);
    named
}

fn add_gates(node: &Node, named: &mut Vec<(String, Place)>) {
    match &node.value {
        Value::List(items) => items.iter().for_each(|item| add_gates(item, named)),
        Value::Table(entries) => {
            for (key, inner) in entries.iter().filter(|(key, _)| !FREE_TABLES.contains(&key.as_str())) {
                if key == "feature" {
                    add_name(inner, named);
                }
                if key == "when" {
                    add_condition(inner, named);
                }
                add_gates(inner, named);
            }
        }
        _ => {}
    }
}

/// One that does not parse is reported when its table is read.
fn add_condition(node: &Node, named: &mut Vec<(String, Place)>) {
    let Some(predicate) = node.text().ok().and_then(|text| Predicate::parse(text).ok()) else { return };
    for leaf in predicate.leaves() {
        if let Predicate::Feature(name) = leaf {
            named.push((name.clone(), node.place.clone()));
        }
    }
}

fn add_name(node: &Node, named: &mut Vec<(String, Place)>) {
    if let Value::Text(name) = &node.value {
        named.push((name.clone(), node.place.clone()));
    }
}
