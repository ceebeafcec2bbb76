//! `[type.*]` and `[packed.*]`: the data that kernels share with Rust.

use kernwright_probes::Result;

use super::node::{Node, Place, Value};
use crate::manifest::isa::{self, Isa, PORTABLE};
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::number::{self, Number};
use crate::manifest::syntax::{Parsed, names, signature};

/// A `#[repr(C)]` struct of numbers, without padding.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub name: String,
    pub doc: Option<String>,
    pub c_name: String,
    pub fields: Vec<Field>,
    pub bytes: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub number: Number,
    /// The length, if the field is an array.
    pub count: Option<usize>,
    pub offset: usize,
}

/// An opaque layout, whose size may differ from one variant to another.
#[derive(Clone, Debug)]
pub(crate) struct Packed {
    pub name: String,
    pub place: Place,
    pub doc: Option<String>,
    pub dims: Vec<String>,
    pub element: String,
    default_length: Expr,
    lengths: Vec<(String, Expr)>,
}

/// Checks that `element` is a number type or one of `records`.
pub(crate) fn check_element(element: &str, records: &[Record]) -> Parsed<()> {
    let mut known: Vec<&str> = records.iter().map(|record| record.name.as_str()).collect();
    if records.is_empty() {
        return Number::parse(element).map(drop);
    }
    known.extend(number::ALL.map(|number| number.rust));
    if known.contains(&element) {
        return Ok(());
    }
    Err(format!("`{element}` is neither a number type nor a `[type.*]`; {}", names::suggest(element, &known)))
}

impl Record {
    pub fn read(name: &str, table: &Node) -> Result<Self> {
        table.only(&[&["doc", "c", "fields"]])?;
        let c_name = table.text_of("c")?.unwrap_or_else(|| name.to_owned());
        if !names::is_identifier(c_name.strip_prefix("struct ").unwrap_or(&c_name)) {
            return Err(table.error(format!("{c_name:?} is not the name of a C type")));
        }
        let mut record =
            Self { name: name.to_owned(), doc: table.text_of("doc")?, c_name, fields: Vec::new(), bytes: 0 };
        let fields = table.require("fields", "{ scale = \"f32\", values = \"[i8; 32]\" }")?;
        let padding_help = "declare the padding as a field, such as `pad = \"[u8; 2]\"`, here and in C";
        let mut alignment: usize = 0;
        for (name, node) in fields.entries()? {
            node.place.locate(names::check(name))?;
            let (number, count) = node.place.locate(parse_field(node.text()?))?;
            let width = number.bytes.ok_or_else(|| node.error("a field has a fixed width, such as `u64`"))?;
            if record.bytes % width != 0 {
                return Err(node.error("there would be padding before this field").help(padding_help));
            }
            record.fields.push(Field { name: name.clone(), number, count, offset: record.bytes });
            record.bytes += width * count.unwrap_or(1);
            alignment = alignment.max(width);
        }
        if record.fields.is_empty() {
            return Err(fields.error("a type has at least one field"));
        }
        if record.bytes % alignment != 0 {
            return Err(fields.error("there would be padding after the last field").help(padding_help));
        }
        Ok(record)
    }
}

fn parse_field(text: &str) -> Parsed<(Number, Option<usize>)> {
    let array = text.trim().strip_prefix('[').and_then(|inside| inside.strip_suffix(']')?.split_once(';'));
    let Some((element, count)) = array else { return Ok((Number::parse(text.trim())?, None)) };
    match count.trim().parse::<u16>() {
        Ok(count @ 1..) => Ok((Number::parse(element.trim())?, Some(count.into()))),
        _ => Err(format!("an array's length is a whole number from 1 to {}", u16::MAX)),
    }
}

impl Packed {
    pub fn read(name: &str, table: &Node, records: &[Record], isas: &[Isa]) -> Result<Self> {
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
        element.place.locate(check_element(element.text()?, records))?;

        let dim_names: Vec<&str> = dims.iter().map(String::as_str).collect();
        let read_length = |node: &Node| -> Result<Expr> {
            let length = node.place.locate(Expr::parse(node.text()?))?;
            node.place.locate(signature::check_length(&length, &dim_names))?;
            Ok(length)
        };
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
            element: element.text()?.to_owned(),
            default_length: read_length(default)?,
            lengths,
            dims,
        })
    }

    /// The number of elements under `isa`, in terms of `dims`.
    pub fn length(&self, isa: &str) -> &Expr {
        self.lengths.iter().find(|(name, _)| name == isa).map_or(&self.default_length, |(_, length)| length)
    }
}
