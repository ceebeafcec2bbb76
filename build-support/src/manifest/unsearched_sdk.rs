//! `[sdk.*]` without the feature `sdks`. A crate need not compile the search while the table's condition is false.

use kernwright_probes::{Error, Result};

use super::features::SDKS;
use super::node::Node;
use super::source::Gate;
use super::syntax::names;

#[derive(Clone, Debug)]
pub(crate) struct SdkSpec {
    pub name: String,
    pub gate: Gate,
    /// The `cfg`s that it would set if it were found.
    pub cfgs: Vec<String>,
    /// For a build in which its condition holds.
    pub refusal: Error,
}

impl SdkSpec {
    pub fn read(name: &str, table: &Node) -> Result<Self> {
        let mut cfgs: Vec<String> = vec![format!("has_{}", name.to_lowercase())];
        for (cfg, node) in table.entries_of("cfgs")? {
            if !names::is_identifier(cfg) {
                return Err(node.error("a cfg's name has only ASCII letters, digits and `_`"));
            }
            cfgs.push(cfg.clone());
        }
        let mut refusal = SDKS.missing_for(table);
        let gate = Gate::read(table)?;
        if gate.feature.is_some() || gate.when.is_some() {
            refusal = refusal.help("or have the feature that asks for this SDK turn on `kernwright/sdks`");
        }
        Ok(Self { name: name.to_owned(), gate, cfgs, refusal })
    }
}
