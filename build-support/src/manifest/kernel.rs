//! `[kernel.*]`: one function with several implementations.

use kernwright_probes::Result;

use super::Manifest;
use super::device::{BACKENDS, DeviceSpec};
use super::node::{Node, Place, Value};
use super::source::{Gate, OPTION_KEYS, Options, VariantSpec};
use super::types::{Packed, check_element};
use crate::manifest::isa::{self, PORTABLE};
use crate::manifest::syntax::expr::Condition;
use crate::manifest::syntax::signature::{Kind, Length, Signature};
use crate::manifest::syntax::{Parsed, names};

pub(super) const KEYS: &[&str] =
    &["signature", "doc", "requires", "when", "feature", "target", "test", "tolerance", "range", "scratch"];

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
    pub devices: Vec<DeviceSpec>,
    pub test: TestSettings,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TestSettings {
    pub enabled: bool,
    pub tolerance: f64,
    /// The range of floats that have none of their own.
    pub floats: Option<[f64; 2]>,
    /// By `argument` or `argument.field`.
    pub ranges: Vec<(String, [f64; 2])>,
    pub scratch: Vec<String>,
}

impl Kernel {
    pub fn read(name: &str, table: &Node, manifest: &Manifest) -> Result<Self> {
        table.only(&[KEYS, OPTION_KEYS, BACKENDS, &isa::names(&manifest.isas)])?;
        let text = table.require("signature", "\"fn(n: usize, x: &[f32; n]) -> f32\"")?;
        let signature = text.place.locate(Signature::parse(text.text()?))?;
        text.place.locate(check_types(&signature, manifest))?;
        table.require(PORTABLE, &format!("\"c/{name}.c\""))?;

        let mut requires: Vec<Condition> = Vec::new();
        for node in table.items_of("requires") {
            let condition = node.place.locate(Condition::parse(node.text()?))?;
            node.place.locate(signature.check_condition(&condition))?;
            requires.push(condition);
        }
        for argument in &signature.arguments {
            if let Kind::Slice { length: Length::Strided { columns, stride, .. }, .. } = &argument.kind {
                let rows_apart = Condition { left: stride.clone(), comparison: ">=", right: columns.clone() };
                if !requires.contains(&rows_apart) {
                    requires.push(rows_apart);
                }
            }
        }
        Ok(Self {
            name: name.to_owned(),
            place: table.place.clone(),
            doc: table.text_of("doc")?,
            requires,
            gate: Gate::read(table)?,
            options: Options::read(table)?,
            variants: VariantSpec::read_all(table, &manifest.isas)?,
            devices: DeviceSpec::read_all(table, &signature)?,
            test: TestSettings::read(table, &signature, manifest)?,
            signature,
        })
    }

    pub fn makes(&self, layout: &str) -> bool {
        self.signature.made().is_some_and(|made| made.layout == layout)
    }

    pub fn uses(&self, layout: &str) -> bool {
        self.signature.packed_uses().iter().any(|packed| packed.layout == layout)
    }
}

fn check_types(signature: &Signature, manifest: &Manifest) -> Parsed<()> {
    for argument in &signature.arguments {
        if let Kind::Slice { element, .. } = &argument.kind {
            check_element(element, &manifest.records)?;
        }
    }
    for packed in signature.packed_uses() {
        let Some(layout) = manifest.layout(&packed.layout) else {
            let known: Vec<&str> = manifest.packed.iter().map(|layout| layout.name.as_str()).collect();
            return Err(format!(
                "there is no `[packed.{}]`; {}",
                packed.layout,
                names::suggest(&packed.layout, &known)
            ));
        };
        if layout.dims.len() != packed.dims.len() {
            return Err(format!("the layout's dimensions are `{}<{}>`", layout.name, layout.dims.join(", ")));
        }
    }
    if signature.made().is_some() && !signature.packed_arguments().is_empty() {
        return Err("a kernel that makes a packed layout cannot read one".to_owned());
    }
    Ok(())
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
            .error(format!("it shares `{}` with `{}`, but their ISAs differ", layout.name, maker.name))
            .detail(format!("{}: {}\n{}: {}", reader.name, isas(reader), maker.name, isas(maker)))
            .help("name the same ISAs in both; one source may stand under several")),
        None => Ok(()),
    }
}

impl TestSettings {
    fn read(table: &Node, signature: &Signature, manifest: &Manifest) -> Result<Self> {
        let mut settings = Self { enabled: table.bool_of("test")?.unwrap_or(!signature.is_unsafe), ..Self::default() };
        settings.tolerance = read_tolerance(table)?.unwrap_or(0.0);
        for node in table.items_of("scratch") {
            let argument = node.place.locate(signature.argument(node.text()?))?;
            if !matches!(argument.kind, Kind::Slice { mutable: true, .. }) {
                return Err(node.error(format!("`{}` is not a `&mut` slice", argument.name)));
            }
            settings.scratch.push(argument.name.clone());
        }
        match table.get("range") {
            Some(Node { value: Value::Table(entries), .. }) => {
                for (name, node) in entries {
                    node.place.locate(check_range_key(name, signature, manifest))?;
                    settings.ranges.push((name.clone(), read_range(node)?));
                }
            }
            Some(node) => settings.floats = Some(read_range(node)?),
            None => {}
        }
        Ok(settings)
    }

    pub fn range(&self, name: &str) -> Option<[f64; 2]> {
        self.ranges.iter().find(|(key, _)| key == name).map(|(_, range)| *range)
    }
}

pub(super) fn read_tolerance(table: &Node) -> Result<Option<f64>> {
    let Some(node) = table.get("tolerance") else { return Ok(None) };
    if node.number()? < 0.0 { Err(node.error("a tolerance is not negative")) } else { node.number().map(Some) }
}

fn check_range_key(key: &str, signature: &Signature, manifest: &Manifest) -> Parsed<()> {
    let Some((name, field)) = key.split_once('.') else { return signature.argument(key).map(drop) };
    let record = match &signature.argument(name)?.kind {
        Kind::Slice { element, .. } => manifest.record(element),
        _ => None,
    };
    let fields: Vec<&str> = record.iter().flat_map(|record| &record.fields).map(|field| field.name.as_str()).collect();
    if fields.contains(&field) {
        return Ok(());
    }
    Err(format!("`{name}` has no field `{field}`; {}", names::suggest(field, &fields)))
}

fn read_range(node: &Node) -> Result<[f64; 2]> {
    match &node.value {
        Value::List(ends) if ends.len() == 2 && ends[0].number()? <= ends[1].number()? => {
            Ok([ends[0].number()?, ends[1].number()?])
        }
        _ => Err(node.error("a range is `[lowest, highest]`")),
    }
}
