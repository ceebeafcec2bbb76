//! What a kernel's table says of its generated test.

use kernwright_probes::Result;

use super::node::{Node, Value};
use crate::manifest::syntax::signature::{Kind, Signature};
use crate::manifest::syntax::types::Type;
use crate::manifest::syntax::{Parsed, names};

/// What `tolerance` and the test call a kernel's result.
pub(crate) const RESULT: &str = "return";
const BOUNDS: &[&str] = &["absolute", "relative", "ulps"];

#[derive(Clone, Debug, Default)]
pub(crate) struct TestSettings {
    pub enabled: bool,
    pub tolerance: Tolerances,
    /// The range of floats that have none of their own.
    floats: Option<[f64; 2]>,
    /// By `argument` or `argument.field`.
    ranges: Vec<(String, [f64; 2])>,
    pub scratch: Vec<String>,
}

/// How far an output may be from `portable`'s.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Tolerance {
    #[default]
    Exact,
    /// One number, as in `tolerance = 1e-5`.
    Scaled(f64),
    Bounds {
        absolute: f64,
        relative: f64,
        ulps: f64,
    },
}

/// The value of a `tolerance` key.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tolerances {
    general: Tolerance,
    by_output: Vec<(String, Tolerance)>,
}

impl TestSettings {
    pub fn read(table: &Node, signature: &Signature) -> Result<Self> {
        let mut settings = Self { enabled: table.bool_of("test")?.unwrap_or(!signature.is_unsafe), ..Self::default() };
        if settings.enabled && signature.has_raw_pointers() {
            let help = "remove `test = true`, or give each pointer a length, as in `&[f32; n]`";
            return Err(table.error("the test cannot know what a raw pointer should point to").help(help));
        }
        if let Some(tolerance) = Tolerances::read(table, signature)? {
            settings.tolerance = tolerance;
        }
        for node in table.items_of("scratch") {
            let argument = node.place.locate(signature.argument(node.text()?))?;
            if !argument.slice().is_some_and(|slice| slice.mutable) {
                return Err(node.error(format!("`{}` is not a `&mut` slice", argument.name)));
            }
            settings.scratch.push(argument.name.clone());
        }
        match table.get("range") {
            Some(Node { value: Value::Table(entries), .. }) => {
                for (name, node) in entries {
                    let (element, range) = (node.place.locate(type_at(name, signature))?, read_range(node)?);
                    node.place.locate(check_range(range, element))?;
                    settings.ranges.push((name.clone(), range));
                }
            }
            Some(node) => settings.floats = Some(read_range(node)?),
            None => {}
        }
        Ok(settings)
    }

    /// The range of the number at `path`, such as `blocks.scale`: its own, or that of what holds it.
    pub fn range(&self, path: &str, is_float: bool) -> Option<[f64; 2]> {
        if let Some((_, range)) = self.ranges.iter().find(|(key, _)| key == path) {
            return Some(*range);
        }
        match path.rsplit_once('.') {
            Some((holder, _)) => self.range(holder, is_float),
            None if is_float => self.floats,
            None => None,
        }
    }
}

impl Tolerances {
    /// Reads the `tolerance` of a kernel's table, or of its device code.
    pub fn read(table: &Node, signature: &Signature) -> Result<Option<Self>> {
        let Some(node) = table.get("tolerance") else { return Ok(None) };
        let mut outputs: Vec<&str> = Vec::new();
        for (name, slice) in signature.slices() {
            if slice.mutable {
                outputs.push(name);
            }
        }
        if signature.returned_value().is_some() {
            outputs.push(RESULT);
        }
        let mut tolerances = Self::default();
        match &node.value {
            Value::Table(entries) if !entries.iter().all(|(key, _)| BOUNDS.contains(&key.as_str())) => {
                node.only(&[&outputs, BOUNDS])?;
                for (name, node) in entries {
                    if !outputs.contains(&name.as_str()) {
                        return Err(node.error("put it inside each output's table, as in `y = { ulps = 2 }`"));
                    }
                    tolerances.by_output.push((name.clone(), Tolerance::read(node)?));
                }
            }
            _ => tolerances.general = Tolerance::read(node)?,
        }
        Ok(Some(tolerances))
    }

    /// The tolerance that names `output`, if one does.
    pub fn named(&self, output: &str) -> Option<Tolerance> {
        self.by_output.iter().find(|(name, _)| name == output).map(|(_, tolerance)| *tolerance)
    }

    pub fn general(&self) -> Tolerance {
        self.general
    }
}

impl Tolerance {
    fn read(node: &Node) -> Result<Self> {
        let size = |node: &Node| match node.number()? {
            size if size < 0.0 => Err(node.error("a tolerance is not negative")),
            size => Ok(size),
        };
        if !matches!(node.value, Value::Table(_)) {
            let size = size(node)?;
            return Ok(if size == 0.0 { Self::Exact } else { Self::Scaled(size) });
        }
        node.only(&[BOUNDS])?;
        let bound = |key: &str| node.get(key).map_or(Ok(0.0), size);
        Ok(Self::Bounds { absolute: bound("absolute")?, relative: bound("relative")?, ulps: bound("ulps")? })
    }
}

/// The type of an argument's elements, or of a field of them.
fn type_at<'a>(path: &str, signature: &'a Signature) -> Parsed<&'a Type> {
    let Some((holder, name)) = path.rsplit_once('.') else {
        return match &signature.argument(path)?.kind {
            Kind::Value(element) => Ok(element),
            Kind::Slice(slice) => Ok(&slice.element),
            Kind::Packed(packed) => Ok(&packed.element),
            Kind::Pointer { .. } => Err(format!("`{path}` is a raw pointer, which the test does not fill")),
        };
    };
    if holder.len() > 1024 {
        return Err("no field has so long a name".to_owned());
    }
    let fields = type_at(holder, signature)?.fields();
    fields.iter().find(|field| field.name == name).map(|field| &field.element).ok_or_else(|| {
        let known: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        format!("`{holder}` has no field `{name}`; {}", names::suggest(name, &known))
    })
}

fn check_range([low, high]: [f64; 2], element: &Type) -> Parsed<()> {
    let is_inside = |(_, value): &(String, i64)| (low..=high).contains(&(*value as f64));
    if element.is_enum() && !element.values().iter().any(is_inside) {
        return Err(format!("no value of `{}` is in this range", element.name));
    }
    Ok(())
}

fn read_range(node: &Node) -> Result<[f64; 2]> {
    let end = |node: &Node| match node.value {
        Value::Float(end) if end.is_infinite() => Ok(end),
        _ => node.number(),
    };
    if let Value::List(ends) = &node.value {
        if let [low, high] = ends.as_slice() {
            let (low, high) = (end(low)?, end(high)?);
            if low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY {
                return Ok([low, high]);
            }
        }
    }
    Err(node.error("a range is `[lowest, highest]`"))
}
