//! The Rust side of `[type.*]` and `[packed.*]`, and of the half floats.

use kernwright_probes::Target;

use super::{doc_comment, indent};
use crate::abi::layout::{self, Layout};
use crate::manifest::Manifest;
use crate::manifest::syntax::number::Class;
use crate::manifest::syntax::types::{Field, Form, Type};
use crate::manifest::types::Packed;

const ALLOW: &str = "#[allow(dead_code, non_camel_case_types, non_snake_case, unreachable_pub, clippy::pedantic)]";
pub(super) const HALF_ARITHMETIC: &str = include_str!("../../templates/half.rs");

/// How code names a type, where `scope` leads to the generated ones.
pub(super) fn path(named: &Type, scope: &str) -> String {
    match &named.rust {
        Some(own) => own.clone(),
        None if matches!(named.form, Form::Number(_)) && !named.is(Class::Half) => named.name.clone(),
        None => format!("{scope}{}", named.name),
    }
}

/// The declared types, and the half floats that they or the kernels use.
pub(super) fn all(manifest: &Manifest) -> Vec<Type> {
    let mut types: Vec<Type> = Vec::new();
    for declared in &manifest.types {
        declared.add_parts(&mut types);
    }
    for kernel in &manifest.kernels {
        kernel.signature.add_types(&mut types);
    }
    types.retain(|used| used.is_struct() || used.is_enum() || used.is(Class::Half));
    types
}

/// The Rust for [`all`] of the types.
pub(super) fn definitions(manifest: &Manifest, target: &Target) -> String {
    let types = all(manifest);
    let mut code = String::new();
    for defined in &types {
        if defined.rust.is_none() {
            code += &match &defined.form {
                Form::Number(_) => half(defined),
                Form::Enum { repr, values } => enumeration(defined, repr.rust, values),
                Form::Struct(fields) => structure(defined, fields),
            };
        }
        code += &assertions(defined, target);
    }
    if types.iter().any(|defined| defined.is(Class::Half) && defined.rust.is_none()) {
        code += &format!(
            "\n{ALLOW}\n#[allow(clippy::precedence)]\nmod kernwright_halves {{\n{}}}\n",
            indent(HALF_ARITHMETIC)
        );
    }
    code
}

fn doc(defined: &Type, otherwise: &str) -> String {
    doc_comment(defined.doc.as_deref().unwrap_or(otherwise))
}

fn field_type(field: &Field) -> String {
    field.counts.iter().rev().fold(path(&field.element, ""), |inner, count| format!("[{inner}; {count}]"))
}

fn structure(defined: &Type, fields: &[Field]) -> String {
    let mut body = String::new();
    for field in fields {
        body += &format!("    /// C's `{0}`.\n    pub {0}: {1},\n", field.name, field_type(field));
    }
    let doc = doc(defined, &format!("C's `{}`.", defined.c.as_ref().unwrap_or(&defined.name)));
    format!(
        "\n{doc}#[repr(C)]\n#[derive(Clone, Copy, Debug, PartialEq)]\n{ALLOW}\npub struct {} {{\n{body}}}\n",
        defined.name
    )
}

fn enumeration(defined: &Type, repr: &str, values: &[(String, i64)]) -> String {
    let mut body = String::new();
    for (position, (name, value)) in values.iter().enumerate() {
        let default = if position == 0 { "    #[default]\n" } else { "" };
        body += &format!("    /// {value} in C.\n{default}    {name} = {value},\n");
    }
    format!(
        "\n{}#[repr({repr})]\n#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]\n{ALLOW}\n\
         #[allow(clippy::enum_variant_names, clippy::upper_case_acronyms)]\npub enum {} {{\n{body}}}\n",
        doc(defined, "A choice that kernels take."),
        defined.name
    )
}

fn half(defined: &Type) -> String {
    let name = &defined.name;
    let (summary, fraction) = match name.as_str() {
        "f16" => ("IEEE 754's 16-bit float.", 10),
        _ => ("The 16-bit float that has the range of an `f32`.", 7),
    };
    format!(
        "
{}#[repr(transparent)]
#[derive(Clone, Copy, Default)]
{ALLOW}
pub struct {name}(pub u16);

{ALLOW}
impl {name} {{
    /// The float that has these bits.
    pub const fn from_bits(bits: u16) -> Self {{
        Self(bits)
    }}

    /// Its bits.
    pub const fn to_bits(self) -> u16 {{
        self.0
    }}

    /// The nearest, with ties to even.
    pub const fn from_f32(value: f32) -> Self {{
        Self(kernwright_halves::half_from(value as f64, {fraction}))
    }}

    /// Its exact value.
    pub const fn to_f32(self) -> f32 {{
        kernwright_halves::half_value(self.0, {fraction}) as f32
    }}
}}

impl ::core::cmp::PartialEq for {name} {{
    fn eq(&self, other: &Self) -> bool {{
        self.to_f32().eq(&other.to_f32())
    }}
}}

impl ::core::cmp::PartialOrd for {name} {{
    fn partial_cmp(&self, other: &Self) -> Option<::core::cmp::Ordering> {{
        self.to_f32().partial_cmp(&other.to_f32())
    }}
}}

impl ::core::fmt::Debug for {name} {{
    fn fmt(&self, out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{
        ::core::fmt::Debug::fmt(&self.to_f32(), out)
    }}
}}
",
        doc(defined, summary)
    )
}

/// Constants that compile only if Rust lays the type out as native code was told. A crate's own type must also have
/// the manifest's fields or values and no others, so that every value that a kernel can make is one of its own.
fn assertions(defined: &Type, target: &Target) -> String {
    if defined.rust.is_none() && !defined.is_struct() {
        return String::new();
    }
    let layout = Layout::of(defined, target);
    let mut facts = vec![
        format!("::core::mem::size_of::<KwChecked>() == {}", layout.size),
        format!("::core::mem::align_of::<KwChecked>() == {}", layout.alignment),
    ];
    for (field, offset) in defined.fields().iter().zip(layout.offsets) {
        facts.push(format!("::core::mem::offset_of!(KwChecked, {}) == {offset}", field.name));
    }
    for (name, value) in defined.values() {
        facts.push(format!("KwChecked::{name} as i64 == {value}"));
    }
    let mut body = format!("type KwChecked = {};\n", path(defined, ""));
    body += &format!(
        "::core::assert!(\n    {},\n    \"`{}` is not laid out as kernels.toml says\"\n);\n",
        facts.join("\n        && "),
        defined.name
    );
    if defined.rust.is_some() {
        body += &format!("fn kw_copy(value: KwChecked) -> [KwChecked; 2] {{\n    [{}, value]\n}}\n", rebuilt(defined));
    }
    format!("\n{ALLOW}\n#[allow(clippy::all)]\nconst _: () = {{\n{}}};\n", indent(&body))
}

/// An expression that takes `value` apart and makes it again, naming all that the manifest says it has.
fn rebuilt(defined: &Type) -> String {
    match &defined.form {
        Form::Number(_) => "KwChecked::from_bits(value.to_bits())".to_owned(),
        Form::Enum { values, .. } => {
            let patterns: Vec<String> = values.iter().map(|(name, _)| format!("KwChecked::{name}")).collect();
            format!("match value {{ {} => value }}", patterns.join(" | "))
        }
        Form::Struct(fields) => {
            let copy = |field: &Field| {
                format!("{0}: ::core::convert::identity::<{1}>(value.{0})", field.name, field_type(field))
            };
            format!("KwChecked {{ {} }}", fields.iter().map(copy).collect::<Vec<String>>().join(", "))
        }
    }
}

/// The list of `support::Restricted` for the `bool`s and enums in `element`.
pub(super) fn restricted(element: &Type, target: &Target) -> String {
    let mut fields: Vec<String> = Vec::new();
    for run in layout::runs(element, target).into_iter().filter(|run| run.element.is_restricted()) {
        let bytes = Layout::of(&run.element, target).size;
        let bits = |(_, value): &(String, i64)| *value as u32 & (u32::MAX >> (32 - 8 * bytes));
        let values: Vec<u32> = run.element.values().iter().map(bits).collect();
        fields.push(format!("support::Restricted({}, {bytes}, {}, &{values:?})", run.offset, run.count));
    }
    format!("&[{}]", fields.join(", "))
}

pub(super) fn packed(layout: &Packed, maker: &str) -> String {
    let name = &layout.name;
    let doc = doc_comment(layout.doc.as_deref().unwrap_or(&format!("Data in the layout that `{maker}` makes.")));
    let mut methods = String::new();
    for (position, dim) in layout.dims.iter().enumerate() {
        methods += &format!(
            "/// The `{dim}` that it was packed with.\n#[inline]\n#[must_use]\npub fn {dim}(&self) -> usize {{\n    \
             self.0.dims()[{position}]\n}}\n\n"
        );
    }
    methods += &format!(
        "/// The name of the variant that packed it, and that will read it.\n#[must_use]\n\
         pub fn variant(&self) -> &'static str {{\n    {maker}::kw_variant(self.0.variant()).0\n}}\n"
    );
    format!(
        "\n{doc}#[derive(Clone, Debug)]\n{ALLOW}\npub struct {name}(kernwright_support::Packed<{name}, {}>);\n\n\
         {ALLOW}\n#[allow(clippy::len_without_is_empty)]\nimpl {name} {{\n{}}}\n",
        layout.dims.len(),
        indent(&methods)
    )
}
