//! `[type.*]` and `[packed.*]`: the data that kernels share with Rust.

use kernwright_probes::Result;

use super::node::{Node, Place, Value};
use crate::manifest::isa::{self, Isa, PORTABLE};
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::number::{Class, I32, Number, U32};
use crate::manifest::syntax::signature::{Layout, Signature};
use crate::manifest::syntax::types::{Definition, Field, Form, Type};
use crate::manifest::syntax::{Parsed, names};

const COMMON_KEYS: &[&str] = &["doc", "c", "rust"];
/// Of structs within structs.
const MAX_DEPTH: usize = 16;
/// In one struct, with those of its arrays and inner structs.
const MAX_NUMBERS: usize = 1 << 24;
/// Of the fields that a struct has in all, an array of structs counting once for each element.
const MAX_RUNS: usize = 4096;

/// An opaque layout, whose size may differ from one variant to another.
#[derive(Clone, Debug)]
pub(crate) struct Packed {
    pub name: String,
    pub place: Place,
    pub doc: Option<String>,
    pub dims: Vec<String>,
    pub element: Type,
    default_length: Expr,
    lengths: Vec<(String, Expr)>,
}

/// Reads the `[type.*]` tables. Each comes after the types of its fields, in whatever order they were written.
pub(super) fn read_all(tables: &[(&str, &Node)]) -> Result<Vec<Type>> {
    let mut types: Vec<Type> = Vec::new();
    for (name, table) in tables {
        read_with_its_fields(name, table, tables, &mut types, 0)?;
    }
    Ok(types)
}

fn read_with_its_fields(
    name: &str,
    table: &Node,
    tables: &[(&str, &Node)],
    types: &mut Vec<Type>,
    depth: usize,
) -> Result<()> {
    if types.iter().any(|known| known.name == name) {
        return Ok(());
    }
    if depth > MAX_DEPTH {
        return Err(table.error(format!("it holds itself, or is nested deeper than the limit of {MAX_DEPTH} levels")));
    }
    for (_, field) in table.entries_of("fields")? {
        let (element, _) = field.place.locate(parse_field(field.text()?))?;
        if let Some((inner, inner_table)) = tables.iter().find(|(name, _)| *name == element) {
            read_with_its_fields(inner, inner_table, tables, types, depth + 1)?;
        }
    }
    types.push(read(name, table, types)?);
    Ok(())
}

fn read(name: &str, table: &Node, types: &[Type]) -> Result<Type> {
    let half = Number::named(name).filter(|number| number.class == Class::Half);
    let form = match half {
        // A manifest of 0.1.0 may have a struct of this name.
        Some(half) if table.get("fields").is_none() => {
            table.only(&[COMMON_KEYS])?;
            Form::Number(half)
        }
        _ if table.get("values").is_some() => {
            table.only(&[COMMON_KEYS, &["values", "repr"]])?;
            read_enum(table)?
        }
        _ => {
            table.only(&[COMMON_KEYS, &["fields", "values"]])?;
            Form::Struct(read_fields(table, types)?)
        }
    };
    let c = table.text_of("c")?;
    if let Some(c) = &c {
        let tag = c.strip_prefix("struct ").or(c.strip_prefix("enum ")).unwrap_or(c);
        if !tag.split("::").all(names::is_identifier) {
            return Err(table.error(format!("{c:?} is not the name of a C type")));
        }
    }
    if let Some(path) = table.get("rust") {
        path.place.locate(names::check_rust_path(path.text()?))?;
    }
    Ok(Definition { name: name.to_owned(), doc: table.text_of("doc")?, c, rust: table.text_of("rust")?, form }.into())
}

fn read_enum(table: &Node) -> Result<Form> {
    let list = table.require("values", "[\"Nearest\", \"Linear\"]")?;
    let mut written: Vec<(&str, i128, &Node)> = Vec::new();
    if let Value::Table(entries) = &list.value {
        for (name, node) in entries {
            let Value::Integer(value) = node.value else { return Err(node.expected("a whole number")) };
            written.push((name, value, node));
        }
    } else {
        for (value, node) in (0..).zip(table.items_of("values")) {
            written.push((node.text()?, value, node));
        }
    }
    if !(1..=MAX_RUNS).contains(&written.len()) {
        return Err(list.error(format!("an enum has from 1 to {MAX_RUNS} values")));
    }
    // The types that gcc and clang give to a C enum.
    let mut repr = if written.iter().any(|(_, value, _)| *value < 0) { I32 } else { U32 };
    if let Some(node) = table.get("repr") {
        repr = Number::named(node.choice(&["u8", "u16", "u32", "i8", "i16", "i32"])?).expect("the name of a number");
    }
    let count: i128 = 1 << (8 * repr.bytes.expect("a fixed width"));
    let lowest = if repr.class == Class::Signed { -count / 2 } else { 0 };
    let mut values: Vec<(String, i64)> = Vec::new();
    for (name, value, node) in written {
        node.place.locate(names::check_member(name))?;
        if !(lowest..lowest + count).contains(&value) {
            return Err(node.error(format!("{value} does not fit in `{}`", repr.rust)).help("set another `repr`"));
        }
        if let Some((first, _)) = values.iter().find(|(other, number)| other == name || i128::from(*number) == value) {
            return Err(node.error(format!("`{first}` has this name or value too")));
        }
        values.push((name.to_owned(), value as i64));
    }
    Ok(Form::Enum { repr, values })
}

fn read_fields(table: &Node, types: &[Type]) -> Result<Vec<Field>> {
    let list = table.require("fields", "{ scale = \"f32\", values = \"[i8; 32]\" }")?;
    let mut fields: Vec<Field> = Vec::new();
    for (name, node) in list.entries()? {
        node.place.locate(names::check(name))?;
        let (element, counts) = node.place.locate(parse_field(node.text()?))?;
        fields.push(Field { name: name.clone(), element: node.place.locate(Type::named(element, types))?, counts });
    }
    if fields.is_empty() {
        return Err(list.error("a type has at least one field"));
    }
    let (runs, numbers) = measure(&fields);
    if runs > MAX_RUNS || numbers > MAX_NUMBERS {
        let problem = format!("a type has at most {MAX_RUNS} fields and {MAX_NUMBERS} numbers, inner ones included");
        return Err(list.error(problem).help("pass its large arrays as slices"));
    }
    Ok(fields)
}

/// How many runs of like numbers the fields hold, and how many numbers.
fn measure(fields: &[Field]) -> (usize, usize) {
    let (mut runs, mut numbers): (usize, usize) = (0, 0);
    for field in fields {
        let (mut own_runs, mut each) = (1, 1);
        if field.element.is_struct() {
            (own_runs, each) = measure(field.element.fields());
            own_runs = own_runs.saturating_mul(field.count());
        }
        runs = runs.saturating_add(own_runs);
        numbers = numbers.saturating_add(each.saturating_mul(field.count()));
    }
    (runs, numbers)
}

/// The element and the lengths of `T`, `[T; 4]` or `[[T; 4]; 3]`.
fn parse_field(text: &str) -> Parsed<(&str, Vec<usize>)> {
    let (mut element, mut counts) = (text.trim(), Vec::new());
    while let Some((inner, count)) = element.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.rsplit_once(';'))
    {
        let Ok(count @ 1..) = count.trim().parse::<u16>() else {
            return Err(format!("an array's length is a whole number from 1 to {}", u16::MAX));
        };
        counts.push(usize::from(count));
        if counts.len() > 2 {
            return Err("an array has one or two dimensions".to_owned());
        }
        element = inner.trim();
    }
    if element.starts_with(['*', '&']) {
        return Err("a field cannot be a pointer, since nothing could check it; pass a slice beside the struct".into());
    }
    Ok((element, counts))
}

impl Packed {
    pub fn read(name: &str, table: &Node, types: &[Type], isas: &[Isa]) -> Result<Self> {
        table.only(&[&["doc", "dims", "element", "length"]])?;
        let dims_node = table.require("dims", "[\"n\", \"k\"]")?;
        let dims = table.texts_of("dims")?;
        for (index, dim) in dims.iter().enumerate() {
            dims_node.place.locate(names::check(dim))?;
            if dim == "variant" || dims[..index].contains(dim) {
                return Err(dims_node.error(format!("the type already has a method `{dim}`; choose another name")));
            }
        }
        let element = table.require("element", "\"f32\"")?;
        let element = element.place.locate(Type::named(element.text()?, types))?;

        let sizes = Signature::of_sizes(&dims);
        let read_length = |node: &Node| node.place.locate(sizes.length(node.text()?));
        let mut default = table.require("length", "\"n * k\"")?;
        let mut lengths: Vec<(String, Expr)> = Vec::new();
        if let Value::Table(entries) = &default.value {
            default.only(&[&isa::names(isas), super::device::BACKENDS])?;
            for (isa, node) in entries {
                lengths.push((isa.clone(), read_length(node)?));
            }
            default = default.require(PORTABLE, "\"n * k\"")?;
        }
        Ok(Self {
            name: name.to_owned(),
            place: table.place.clone(),
            doc: table.text_of("doc")?,
            element,
            default_length: read_length(default)?,
            lengths,
            dims,
        })
    }

    pub fn as_layout(&self) -> Layout<'_> {
        Layout { name: &self.name, element: &self.element, dims: &self.dims }
    }

    /// The number of elements under `isa`, in terms of `dims`.
    pub fn length(&self, isa: &str) -> &Expr {
        self.lengths.iter().find(|(name, _)| name == isa).map_or(&self.default_length, |(_, length)| length)
    }
}
