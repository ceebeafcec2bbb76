//! The checks that stand between a safe call and a kernel.

use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::expr::{Condition, Expr};
use crate::manifest::syntax::signature::{Kind, Length, Signature, Supplier};

/// How the surrounding code spells an argument.
pub(super) type Spell<'a> = &'a dyn Fn(&str) -> String;

/// `expr` as a `Size`. An element of a slice is `kw_element`.
pub(super) fn size(expr: &Expr, spell: Spell) -> String {
    expr.render(&|leaf| match leaf {
        Expr::Name(name) => format!("Size::of({})", spell(name)),
        Expr::Each(_) => "Size::of(kw_element)".to_owned(),
        literal => format!("Size::of({literal}_u32)"),
    })
}

/// The elements that a slice must have, as a `Size`.
pub(super) fn length(length: &Length, spell: Spell) -> String {
    let parts: Vec<String> = length.parts().into_iter().map(|part| size(part, spell)).collect();
    if let Length::Strided { .. } = length { format!("Size::strided({})", parts.join(", ")) } else { parts.concat() }
}

/// `condition` as a `bool`.
pub(super) fn holds(condition: &Condition, spell: Spell) -> String {
    let comparison = match condition.comparison {
        "==" => "eq",
        "!=" => "ne",
        "<" => "lt",
        "<=" => "le",
        ">" => "gt",
        _ => "ge",
    };
    format!("Size::is({}, usize::{comparison}, {})", size(&condition.left, spell), size(&condition.right, spell))
}

/// A length as the signature has it.
pub(super) fn formula(length: &Length) -> String {
    match length {
        Length::Exactly(length) => length.to_string(),
        Length::AtLeast(length) => format!("at_least({length})"),
        Length::Strided { rows, columns, stride } => format!("strided({rows}, {columns}, {stride})"),
    }
}

/// `let` statements for the `usize`s that the caller does not pass. `dims` spells a packed argument's dimensions.
pub(super) fn supplied(signature: &Signature, dims: Spell) -> String {
    let mut code = String::new();
    for name in signature.arguments.iter().map(|argument| &argument.name) {
        code += &match signature.supplier(name) {
            Some(Supplier::LengthOf(slice)) => format!("let {name} = {slice}.len();\n"),
            Some(Supplier::DimensionOf(packed, position)) => format!("let {name} = {}[{position}];\n", dims(packed)),
            None => continue,
        };
    }
    code
}

/// One check: what it demands in words, and an expression of the type `Check`.
pub(super) struct Check {
    pub demand: String,
    pub code: String,
}

/// Every check, for code in which the arguments and the [`supplied`] sizes are in scope.
pub(super) fn all(kernel: &Kernel, dims: Spell) -> Vec<Check> {
    let signature = &kernel.signature;
    let that = |demand: &str, holds: String| Check {
        demand: format!("`{demand}`"),
        code: format!("Check::that({demand:?}, {holds})"),
    };
    let mut checks: Vec<Check> = Vec::new();
    for condition in kernel.requires.iter().filter(|condition| condition.slice().is_none()) {
        checks.push(that(&condition.to_string(), holds(condition, &str::to_owned)));
    }
    for (name, packed) in signature.packed_arguments() {
        for (position, dim) in packed.dims.iter().enumerate() {
            if !matches!(signature.supplier(dim), Some(Supplier::DimensionOf(first, at)) if (first, at) == (name, position))
            {
                checks.push(that(
                    &format!("{name} was packed with the same {dim}"),
                    format!("{}[{position}] == {dim}", dims(name)),
                ));
            }
        }
    }
    for argument in &signature.arguments {
        let Kind::Slice { length: wanted, .. } = &argument.kind else { continue };
        let (name, mut formula) = (&argument.name, formula(wanted));
        match signature.supplier(&formula) {
            Some(Supplier::LengthOf(slice)) if slice == name => continue,
            Some(Supplier::LengthOf(slice)) => formula = format!("{slice}.len()"),
            _ => {}
        }
        let method = if let Length::Exactly(_) = wanted { "exactly" } else { "at_least" };
        checks.push(Check {
            demand: format!("the length of `{name}` is `{formula}`"),
            code: format!("Check::{method}({name:?}, {formula:?}, {name}.len(), {})", length(wanted, &str::to_owned)),
        });
    }
    for condition in &kernel.requires {
        let Some(slice) = condition.slice() else { continue };
        let (text, holds) = (condition.to_string(), holds(condition, &str::to_owned));
        checks.push(Check {
            demand: format!("`{text}`"),
            code: format!("Check::each({text:?}, {slice}, |kw_element| {holds})"),
        });
    }
    checks
}
