//! `[kernel.*]`: one function with several implementations.

use kernwright_probes::{Machine, Result};

use super::device::{BACKENDS, DeviceSpec};
use super::node::{Node, Place};
use super::source::{Gate, OPTION_KEYS, Options, SourceSpec, VariantSpec};
use super::test_settings::TestSettings;
use super::types::Packed;
use super::{Manifest, family};
use crate::manifest::isa::{self, PORTABLE};
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::names;
use crate::manifest::syntax::signature::{Layout, Signature};

pub(super) const KEYS: &[&str] =
    &["signature", "doc", "for", "requires", "when", "feature", "target", "test", "tolerance", "range", "scratch"];
/// The keys of a source's table that only a kernel's sources have.
pub(super) const ENTRY_KEYS: &[&str] = &["symbol", "rust", "requires", "macros"];

#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub name: String,
    pub place: Place,
    pub doc: Option<String>,
    pub signature: Signature,
    pub requires: Vec<Condition>,
    pub gate: Gate,
    pub options: Options,
    pub variants: Vec<VariantSpec>,
    pub(super) entries: Vec<EntrySpec>,
    pub devices: Vec<DeviceSpec>,
    pub test: TestSettings,
}

/// What one table under an ISA's key says of that variant's entry.
#[derive(Clone, Debug)]
pub(super) struct EntrySpec {
    isa: String,
    pub gate: Gate,
    pub options: Options,
    entry: Entry,
}

/// The function that a variant is called through.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    /// Its name in the sources, where that is not the kernel's.
    pub symbol: Option<String>,
    /// The path of a Rust function, which stands in place of sources.
    pub rust: Option<String>,
    /// A call that does not meet these goes to the next variant.
    pub requires: Vec<Condition>,
}

impl Kernel {
    pub fn read(name: &str, table: &Node, manifest: &Manifest) -> Result<Self> {
        table.only(&[KEYS, OPTION_KEYS, BACKENDS, &["launch"], &isa::names(&manifest.isas)])?;
        let text = table.require("signature", "\"fn(n: usize, x: &[f32; n]) -> f32\"")?;
        let layouts: Vec<Layout> = manifest.packed.iter().map(Packed::as_layout).collect();
        let mut signature = text.place.locate(Signature::parse(text.text()?, &manifest.types, &layouts))?;
        table.require(PORTABLE, &format!("\"c/{name}.c\""))?;

        for node in table.items_of("requires") {
            signature.admit_negatives(&node.place.locate(Condition::parse(node.text()?))?);
        }
        let mut requires = read_conditions(table, &signature)?;
        for implied in signature.implied_conditions() {
            if !requires.contains(&implied) {
                requires.push(implied);
            }
        }
        let mut kernel = Self {
            name: name.to_owned(),
            place: table.place.clone(),
            doc: table.text_of("doc")?,
            requires,
            gate: Gate::read(table)?,
            options: Options::read(table)?,
            variants: Vec::new(),
            entries: Vec::new(),
            devices: DeviceSpec::read_all(name, table, &signature)?,
            test: TestSettings::read(table, &signature)?,
            signature,
        };
        let macros = family::macros(name, table)?;
        for isa in isa::names(&manifest.isas) {
            if let Some(node) = table.get(isa) {
                let sources = kernel.read_sources(isa, table, &macros)?;
                kernel.variants.push(VariantSpec {
                    isa: isa.to_owned(),
                    place: node.place.clone(),
                    sources,
                    is_whole_library: false,
                });
            }
        }
        for device in &mut kernel.devices {
            device.options.defines.extend_from_slice(&macros);
        }
        Ok(kernel)
    }

    /// The sources under the key `isa`. What their tables say of the entry is added to `entries`.
    fn read_sources(&mut self, isa: &str, table: &Node, macros: &[String]) -> Result<Vec<SourceSpec>> {
        let mut sources: Vec<SourceSpec> = Vec::new();
        for item in table.items_of(isa) {
            let entry = self.read_entry(isa, item)?;
            if entry.rust.is_none() {
                for mut source in SourceSpec::read_item(item, ENTRY_KEYS)? {
                    if item.bool_of("macros")? != Some(false) {
                        source.options.defines.extend_from_slice(macros);
                    }
                    sources.push(source);
                }
            }
            self.entries.push(EntrySpec {
                isa: isa.to_owned(),
                gate: Gate::read(item)?,
                options: Options::read(item)?,
                entry,
            });
        }
        Ok(sources)
    }

    fn read_entry(&self, isa: &str, item: &Node) -> Result<Entry> {
        let is_packed = !self.signature.packed_uses().is_empty();
        if let Some(path) = item.get("rust") {
            item.only(&[&["rust", "requires", "when", "feature", "target"]])?;
            path.place.locate(names::check_rust_path(path.text()?))?;
            if is_packed {
                return Err(path.error("a packed layout is opaque to Rust").help("write this variant in C"));
            }
        }
        if let Some(symbol) = item.get("symbol") {
            if !names::is_identifier(symbol.text()?) {
                return Err(symbol.error("a symbol has only ASCII letters, digits and `_`, and no digit first"));
            }
        }
        let requires = read_conditions(item, &self.signature)?;
        if let Some(node) = item.get("requires") {
            let refuse = |problem: &str| Err(node.error(problem).help("move it to the kernel's own `requires`"));
            if isa == PORTABLE {
                return refuse("`portable` takes the calls that no other variant does, so it can require nothing");
            } else if is_packed {
                return refuse("a packed value goes only to the variant that packed it, which must take every call");
            } else if requires.iter().any(|condition| condition.slice().is_some()) {
                return refuse("a variant is not chosen by the elements of a slice");
            }
        }
        Ok(Entry { symbol: item.text_of("symbol")?, rust: item.text_of("rust")?, requires })
    }

    /// The entry of the variant `isa`, from the tables whose gates are open.
    pub fn entry(&self, isa: &str, machine: &Machine) -> Result<Entry> {
        let open: Vec<&Entry> = self
            .entries
            .iter()
            .filter(|spec| spec.isa == isa && spec.gate.is_open(machine))
            .map(|spec| &spec.entry)
            .collect();
        let mut merged = Entry::default();
        for entry in &open {
            let names_another = merged.symbol.is_some() && entry.symbol.is_some() && merged.symbol != entry.symbol;
            if names_another || (entry.rust.is_some() && open.len() > 1) {
                let help =
                    "a variant is one Rust function, or sources with one `symbol`; a `target` tells others apart";
                return Err(self.place.error(format!("its {isa} variant has two entries")).help(help));
            }
            merged.symbol = merged.symbol.or_else(|| entry.symbol.clone());
            merged.rust = entry.rust.clone();
            merged.requires.extend_from_slice(&entry.requires);
        }
        Ok(merged)
    }

    pub fn makes(&self, layout: &str) -> bool {
        self.signature.made().is_some_and(|made| made.layout == layout)
    }

    pub fn uses(&self, layout: &str) -> bool {
        self.signature.packed_uses().iter().any(|packed| packed.layout == layout)
    }
}

fn read_conditions(table: &Node, signature: &Signature) -> Result<Vec<Condition>> {
    table.items_of("requires").iter().map(|node| node.place.locate(signature.condition(node.text()?))).collect()
}

/// Checks that one kernel makes `layout`, and that all which share it name the same ISAs.
pub(super) fn check_sharing(layout: &Packed, kernels: &[Kernel]) -> Result<()> {
    let makers: Vec<&Kernel> = kernels.iter().filter(|kernel| kernel.makes(&layout.name)).collect();
    let [maker] = makers[..] else {
        let help = format!("give exactly one kernel the return type `{}<{}>`", layout.name, layout.dims.join(", "));
        return Err(layout.place.error(format!("{} kernels make this layout", makers.len())).help(help));
    };
    let isas =
        |kernel: &Kernel| kernel.variants.iter().map(|variant| variant.isa.as_str()).collect::<Vec<_>>().join(", ");
    match kernels.iter().find(|kernel| kernel.uses(&layout.name) && isas(kernel) != isas(maker)) {
        Some(reader) => Err(reader
            .place
            .error(format!("it shares `{}` with `{}`, but their instruction sets differ", layout.name, maker.name))
            .detail(format!("{}: {}\n{}: {}", reader.name, isas(reader), maker.name, isas(maker)))
            .help("name the same instruction sets in both; one source may stand under several")),
        None => Ok(()),
    }
}
