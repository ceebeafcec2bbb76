//! `[library.*]`: existing sources that keep their own symbols and dispatch.

use kernwright_probes::Result;

use super::checks::{self, Configuration};
use super::node::Node;
use super::offload::{LIBRARY_KEYS, LIST_KEYS, OffloadSpec};
use super::source::{Gate, OPTION_KEYS, Options, SourceSpec, VariantSpec};
use super::variants::{self, Export};
use crate::manifest::isa::{self, Isa};

pub(super) const KEYS: &[&str] = &["when", "feature", "target", "whole_archive", "public_headers"];

#[derive(Clone, Debug)]
pub(crate) struct LibrarySpec {
    pub name: String,
    pub gate: Gate,
    pub options: Options,
    pub variants: Vec<VariantSpec>,
    pub exports: Vec<Export>,
    pub offload: OffloadSpec,
    /// Keep objects that nothing refers to, such as those with only a constructor.
    pub whole_archive: bool,
    pub configuration: Configuration,
    /// Files, patterns and names of templates, for dependent crates.
    pub public_headers: Vec<SourceSpec>,
    /// In a plan, the SDK that was found and so takes its place.
    pub replaced_by: Option<String>,
}

impl LibrarySpec {
    pub fn read(name: &str, table: &Node, isas: &[Isa]) -> Result<Self> {
        table.only(&[KEYS, checks::KEYS, OPTION_KEYS, LIBRARY_KEYS, LIST_KEYS, variants::KEYS, &isa::names(isas)])?;
        Ok(Self {
            name: name.to_owned(),
            gate: Gate::read(table)?,
            options: Options::read(table)?,
            variants: [VariantSpec::read_all(table, isas)?, variants::read(table, isas)?].concat(),
            exports: variants::read_exports(table)?,
            offload: OffloadSpec::read(table)?,
            whole_archive: table.bool_of("whole_archive")?.unwrap_or(false),
            configuration: Configuration::read(table, isas)?,
            public_headers: SourceSpec::read_all(table, "public_headers")?,
            replaced_by: None,
        })
    }
}
