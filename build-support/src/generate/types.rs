//! The Rust side of `[type.*]` and `[packed.*]`.

use super::KernelPlan;
use super::{doc_comment, indent};
use crate::manifest::types::{Packed, Record};

const ALLOW: &str = "#[allow(dead_code, non_camel_case_types, non_snake_case, unreachable_pub)]";

pub(super) fn record(record: &Record) -> String {
    let mut fields = String::new();
    for field in &record.fields {
        let number = field.number.rust;
        let kind = field.count.map_or(number.to_owned(), |count| format!("[{number}; {count}]"));
        fields += &format!("    /// At byte {}.\n    pub {}: {kind},\n", field.offset, field.name);
    }
    let doc = doc_comment(record.doc.as_deref().unwrap_or(&format!("C's `{}`.", record.c_name)));
    format!(
        "\n{doc}#[repr(C)]\n#[derive(Clone, Copy, Debug, PartialEq)]\n{ALLOW}\npub struct {} {{\n{fields}}}\n",
        record.name
    )
}

pub(super) fn packed(layout: &Packed, maker: &KernelPlan) -> String {
    let (name, maker) = (&layout.name, &maker.kernel.name);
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
