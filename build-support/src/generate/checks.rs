//! The checks that stand between a safe call and a kernel.

use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::signature::{Length, Signature, Slice, Supplier};

/// What the checks call, for the module that all kernels share.
pub(super) const SUPPORT: &str =
    concat!(include_str!("../../templates/sizes.rs"), "\n", include_str!("../../templates/checks.rs"));

/// How the surrounding code spells an integer. For a slice it spells the address, which is 0 for `None`.
pub(super) type Spell<'a> = &'a dyn Fn(&str) -> String;

/// `expr` as a `Size`. An element of a slice is `kw_element`.
pub(super) fn size(expr: &Expr, spell: Spell) -> String {
    if expr.is_signed() { format!("({}).size()", signed(expr, spell)) } else { arithmetic(expr, false, spell) }
}

/// `expr` as a `Signed`.
pub(super) fn signed(expr: &Expr, spell: Spell) -> String {
    arithmetic(expr, true, spell)
}

fn arithmetic(expr: &Expr, is_signed: bool, spell: Spell) -> String {
    let whole = |part: &Expr| if is_signed { signed(part, spell) } else { size(part, spell) };
    let operand = |part: &Expr| match part {
        Expr::Binary(..) | Expr::If(..) => format!("({})", whole(part)),
        _ => whole(part),
    };
    let value = |leaf: &Expr| leaf.name().map_or("kw_element".to_owned(), spell);
    let natural = match expr {
        Expr::Literal(literal) => format!("Size::of({literal}_u32)"),
        Expr::Constant(_, value) if *value >= 0 => format!("Size::of({value}_u32)"),
        Expr::Name(_) | Expr::Each(_) => format!("Size::of({})", value(expr)),
        Expr::Abs(inner) => format!("({}).abs()", signed(inner, spell)),
        Expr::Constant(_, value) => return format!("Size::signed({value}_i64)"),
        Expr::Signed(leaf) => return format!("Size::signed({})", value(leaf)),
        Expr::Negative(inner) => return format!("{}.negated()", operand(inner)),
        Expr::Binary(left, operator, right) => return format!("{} {operator} {}", operand(left), operand(right)),
        Expr::Method(left, method, right) => return format!("{}.{method}({})", operand(left), whole(right)),
        Expr::If(condition, chosen, other) => {
            return format!("if {} {{ {} }} else {{ {} }}", holds(condition, spell), whole(chosen), whole(other));
        }
    };
    if is_signed { format!("{natural}.to_signed()") } else { natural }
}

/// The elements that a slice must have, as a `Size`.
pub(super) fn length(length: &Length, spell: Spell) -> String {
    match length {
        Length::Exactly(length) | Length::AtLeast(length) => size(length, spell),
        Length::Strided { rows, columns, stride } => {
            let distance =
                if stride.is_signed() { format!("({}).abs()", signed(stride, spell)) } else { size(stride, spell) };
            format!("Size::strided({}, {}, {distance})", size(rows, spell), size(columns, spell))
        }
    }
}

/// For a slice whose stride may be negative: how many elements its first row lies from its start, as a `usize`.
pub(super) fn first_row(length: &Length, spell: Spell) -> Option<String> {
    match length {
        Length::Strided { rows, columns, stride } if stride.is_signed() => {
            Some(format!("Size::first_row({}, {}, {})", size(rows, spell), size(columns, spell), signed(stride, spell)))
        }
        _ => None,
    }
}

/// `condition` as a `bool`.
pub(super) fn holds(condition: &Condition, spell: Spell) -> String {
    condition.as_code(&|left, comparison, right| {
        let comparison = match comparison {
            "==" => "eq",
            "!=" => "ne",
            "<" => "lt",
            "<=" => "le",
            ">" => "gt",
            _ => "ge",
        };
        if left.is_signed() || right.is_signed() {
            format!("({}).is(i64::{comparison}, {})", signed(left, spell), signed(right, spell))
        } else {
            format!("Size::is({}, usize::{comparison}, {})", size(left, spell), size(right, spell))
        }
    })
}

/// Whether all of `conditions` hold, as a `bool`.
pub(super) fn all_hold<'a>(conditions: impl IntoIterator<Item = &'a Condition>, spell: Spell) -> String {
    let parts: Vec<String> = conditions.into_iter().map(|condition| holds(condition, spell)).collect();
    if parts.is_empty() { "true".to_owned() } else { parts.join(" && ") }
}

/// How the wrapper, where the arguments have their Rust types, spells an integer.
pub(super) fn in_wrapper(signature: &Signature, name: &str) -> String {
    let is_enum = signature.scope().type_of(name).is_ok_and(|found| found.is_enum());
    if is_enum { format!("{name} as i64") } else { name.to_owned() }
}

/// The pointer that native code gets for the argument `name`.
pub(super) fn pointer(signature: &Signature, name: &str, slice: &Slice, mutable: bool) -> String {
    let mut pointer = match (slice.is_single, mutable) {
        (true, true) => format!("::core::ptr::from_mut({name})"),
        (true, false) => format!("::core::ptr::from_ref(&*{name})"),
        (false, true) => format!("{name}.as_mut_ptr()"),
        (false, false) => format!("{name}.as_ptr()"),
    };
    if let Some(offset) = first_row(&slice.length, &|name| in_wrapper(signature, name)) {
        pointer += &format!(".wrapping_add({offset})");
    }
    match (slice.is_optional, mutable) {
        (false, _) => pointer,
        (true, true) => format!("{name}.as_deref_mut().map_or(::core::ptr::null_mut(), |{name}| {pointer})"),
        (true, false) => format!("{name}.as_deref().map_or(::core::ptr::null(), |{name}| {pointer})"),
    }
}

/// `let` statements for the integers that the caller does not pass.
pub(super) fn supplied(kernel: &Kernel) -> String {
    let mut code = String::new();
    for argument in &kernel.signature.arguments {
        let name = &argument.name;
        match (kernel.signature.supplier(name), argument.kind.element()) {
            (Some(Supplier::DimensionOf(packed, position)), _) => {
                code += &format!("let {name} = {packed}.0.dims()[{position}];\n");
            }
            (Some(Supplier::LengthOf(slice)), Some(integer)) if integer.name != "usize" => {
                let demand = format!("{slice}.len() <= {}::MAX", integer.name);
                let length = format!("support::narrowed({:?}, {demand:?}, {slice}.len())", kernel.name);
                code += &format!("let {name}: {} = {length};\n", integer.name);
            }
            (Some(Supplier::LengthOf(slice)), _) => code += &format!("let {name} = {slice}.len();\n"),
            (None, _) => {}
        }
    }
    code
}

/// One check: what it demands in words, and an expression of the type `Check`.
pub(super) struct Check {
    pub demand: String,
    pub code: String,
}

impl Check {
    fn that(demand: &str, holds: &str) -> Self {
        Self { demand: format!("`{demand}`"), code: format!("Check::that({demand:?}, {holds})") }
    }

    /// This check of the slice `name`, which an `Option` passes by being `None`.
    fn if_present(self, name: &str, slice: &Slice) -> Self {
        if !slice.is_optional {
            return self;
        }
        Self { code: format!("{name}.as_deref().map_or(Check(None), |{name}| {})", self.code), ..self }
    }
}

/// Every check, for code in which the arguments and the [`supplied`] sizes and [`addresses`] are in scope.
pub(super) fn all(kernel: &Kernel) -> Vec<Check> {
    let signature = &kernel.signature;
    // Inside `if_present`, the slice's name no longer stands for the `Option`.
    let spell = |name: &str| match signature.slices().iter().position(|(slice, _)| *slice == name) {
        Some(position) => format!("kw_address_{position}"),
        None => in_wrapper(signature, name),
    };
    let mut checks: Vec<Check> = Vec::new();
    for condition in kernel.requires.iter().filter(|condition| condition.slice().is_none()) {
        checks.push(Check::that(&condition.to_string(), &holds(condition, &spell)));
    }
    for (name, packed) in signature.packed_arguments() {
        for (position, dim) in packed.dims.iter().enumerate() {
            if signature.supplier(dim) != Some(Supplier::DimensionOf(name, position)) {
                let demand = format!("{name} was packed with the same {dim}");
                checks.push(Check::that(&demand, &format!("{name}.0.dims()[{position}] == {dim}")));
            }
        }
    }
    for (name, slice) in signature.slices().into_iter().filter(|(_, slice)| !slice.is_single) {
        let mut formula = slice.length.to_string();
        match signature.supplier(&formula) {
            Some(Supplier::LengthOf(supplier)) if supplier == name => continue,
            Some(Supplier::LengthOf(supplier)) => formula = format!("{supplier}.len()"),
            _ => {}
        }
        let method = if let Length::Exactly(_) = slice.length { "exactly" } else { "at_least" };
        let code = format!("Check::{method}({name:?}, {formula:?}, {name}.len(), {})", length(&slice.length, &spell));
        checks.push(Check { demand: format!("the length of `{name}` is `{formula}`"), code }.if_present(name, slice));
    }
    for (name, slice) in signature.slices() {
        for condition in kernel.requires.iter().filter(|condition| condition.slice() == Some(name)) {
            let text = condition.to_string();
            let code = format!("Check::each({text:?}, {name}, |kw_element| {})", holds(condition, &spell));
            checks.push(Check { demand: format!("`{text}`"), code }.if_present(name, slice));
        }
    }
    checks
}

/// `let` statements for the addresses that the kernel's conditions speak of.
pub(super) fn addresses(kernel: &Kernel) -> String {
    let parts: Vec<&Condition> = kernel.requires.iter().flat_map(Condition::simple_parts).collect();
    let mut code = String::new();
    for (position, (name, slice)) in kernel.signature.slices().into_iter().enumerate() {
        if parts.iter().any(|part| part.address() == Some(name)) {
            code +=
                &format!("let kw_address_{position} = {} as usize;\n", pointer(&kernel.signature, name, slice, false));
        }
    }
    code
}
