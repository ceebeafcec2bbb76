//! The small languages: signatures, lengths, conditions and templates.

#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/generate/template.rs"]
mod template;

use std::sync::LazyLock;

use kernwright::Machine;

use crate::manifest::syntax::cfg::{Fact, Predicate};
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::signature::{Length, Signature, Supplier};
use crate::saved_on_windows;
use template::Setting;

/// What a wrapper's soundness rests on: it can work out every length from its arguments.
pub fn signature(text: &str) {
    let Ok(signature) = Signature::parse(text, &[], &[]) else { return };
    assert!(signature.is_unsafe || !signature.has_raw_pointers());
    for (_, slice) in signature.slices() {
        for name in slice.length.parts().into_iter().flat_map(Expr::names) {
            assert!(signature.scope().type_of(name).is_ok(), "a length names `{name}`, which is no value");
        }
    }
    for argument in &signature.arguments {
        let Some(Supplier::LengthOf(supplier)) = signature.supplier(&argument.name) else { continue };
        let (_, slice) = signature.slices().into_iter().find(|(name, _)| *name == supplier).expect("a slice");
        assert!(!slice.is_optional);
        assert!(matches!(&slice.length, Length::Exactly(whole) if whole.name() == Some(&argument.name)));
        assert!(signature.passed().iter().any(|passed| passed.name == supplier));
    }
}

/// Messages and documentation print a length or a kernel's condition, and that text must mean what was written.
pub fn length_and_requirement(text: &str) {
    // Printing adds spaces and brackets, which may pass a limit.
    let is_past_a_limit = |error: &str| error.contains("the limit of");
    if let Ok(length) = Expr::parse(text) {
        match Expr::parse(&length.to_string()) {
            Ok(again) => assert_eq!(shape_of_length(&again), shape_of_length(&length)),
            Err(error) => assert!(is_past_a_limit(&error), "`{length}`: {error}"),
        }
    }
    if let Ok(condition) = Condition::parse(text) {
        match Condition::parse(&condition.to_string()) {
            Ok(again) => assert_eq!(shape_of_condition(&again), shape_of_condition(&condition)),
            Err(error) => assert!(is_past_a_limit(&error), "`{condition}`: {error}"),
        }
    }
}

/// Its tree, with every bracket.
fn shape_of_length(length: &Expr) -> String {
    match length {
        Expr::Negative(value) => format!("negative({})", shape_of_length(value)),
        Expr::Abs(value) => format!("abs({})", shape_of_length(value)),
        Expr::Binary(left, operator, right) | Expr::Method(left, operator, right) => {
            format!("{operator}({}, {})", shape_of_length(left), shape_of_length(right))
        }
        Expr::If(condition, chosen, other) => {
            format!("if({}, {}, {})", shape_of_condition(condition), shape_of_length(chosen), shape_of_length(other))
        }
        leaf => format!("{leaf:?}"),
    }
}

/// The same, except that `(a && b) && c` is `a && b && c`.
fn shape_of_condition(condition: &Condition) -> String {
    match condition {
        Condition::Compare(left, sign, right) => {
            format!("{sign}({}, {})", shape_of_length(left), shape_of_length(right))
        }
        Condition::All(parts) => parts.iter().map(shape_of_condition).collect::<Vec<String>>().join(" and "),
        Condition::Any(parts) => {
            format!("any({})", parts.iter().map(shape_of_condition).collect::<Vec<String>>().join(", "))
        }
        leaf => format!("{leaf:?}"),
    }
}

/// A `when` that is decided before its checks are answered keeps that value after them, and `not` reverses it.
pub fn condition(text: &str) {
    static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine::fixture(crate::scratch()).feature("a"));
    let Ok(predicate) = Predicate::parse(text) else { return };
    let early = predicate.value(&MACHINE);
    for parity in [0, 1] {
        let mut settled = predicate.clone();
        settled.settle(&|(Fact::Check(name) | Fact::Sdk(name))| Some(name.len() % 2 == parity));
        let value = settled.value(&MACHINE).expect("every fact is settled");
        assert!(early.is_none_or(|early| early == value));
    }
    if let Some(inner) = text.strip_prefix("cfg")
        && let Ok(opposite) = Predicate::parse(&format!("cfg(not{inner})"))
    {
        assert_eq!(opposite.value(&MACHINE), early.map(|value| !value));
    }
}

/// A template is filled line by line, in the same way however it was saved, and an error names its line.
pub fn template(text: &str) {
    let setting = |name: &str, value: Option<&str>| Setting {
        name: name.to_owned(),
        value: value.map(str::to_owned),
        is_macro: false,
    };
    let settings = [setting("ON", Some("1")), setting("OFF", None), setting("TEXT", Some("@ON@"))];
    let text = text.replace(['\r', '\u{feff}'], "");
    for name in ["config.h", "config.asm"] {
        let filled = template::fill(name, &text, &settings);
        assert_eq!(filled, template::fill(name, &saved_on_windows(&text), &settings));
        match filled {
            Ok(filled) => {
                assert_eq!(filled.lines().count(), text.lines().count());
                for (before, after) in text.lines().zip(filled.lines()) {
                    assert!(before == after || before.contains(['@', '$', '#', '%']));
                }
            }
            Err(unknown) => assert!(text.lines().nth(unknown.line - 1).expect("a line").contains(&unknown.name)),
        }
    }
}
