//! Ways for the test to meet a condition directly, where drawing until it holds would seldom succeed.

use super::checks;
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;

/// The position among the harness's scalars of a name.
type Position<'a> = &'a dyn Fn(&str) -> usize;

/// The harness's `Hint`s for `condition`.
pub(super) fn of(condition: &Condition, position: Position) -> Vec<String> {
    let set = |kind: &str, name: &str, value: u32| vec![format!("Hint::{kind}({}, |_| Some({value}))", position(name))];
    match condition {
        Condition::All(list) => list.iter().flat_map(|part| of(part, position)).collect(),
        Condition::Any(list) => {
            let lists: Vec<String> = list.iter().map(|part| format!("&[{}]", of(part, position).join(", "))).collect();
            vec![format!("Hint::Either(&[{}])", lists.join(", "))]
        }
        Condition::Flag(name, value) => set("Equals", &name.to_string(), u32::from(*value)),
        Condition::Present(name, true) => set("AtLeast", name, 1),
        Condition::Present(name, false) => set("Equals", name, 0),
        Condition::Aligned(name, bytes) => set("MultipleOf", name, *bytes),
        Condition::Compare(left, comparison, right) => {
            let turned = match *comparison {
                "<" => ">",
                "<=" => ">=",
                ">" => "<",
                ">=" => "<=",
                symmetric => symmetric,
            };
            // Raising one size keeps the others as they were drawn, so that comes first.
            let mut sides = [(left, *comparison, right), (right, turned, left)];
            if comparison.starts_with('<') {
                sides.reverse();
            }
            let hint =
                sides.into_iter().find_map(|(moved, comparison, other)| moving(moved, comparison, other, position));
            hint.into_iter().collect()
        }
    }
}

/// A hint that changes the one name in `moved`, so that it compares thus with `other`.
fn moving(moved: &Expr, comparison: &str, other: &Expr, position: Position) -> Option<String> {
    let binary =
        |left: &Expr, operator, right: &Expr| Expr::Binary(left.clone().into(), operator, right.clone().into());
    let one = Expr::Literal(1);
    let (kind, name, bound) = match (moved, comparison) {
        (Expr::Abs(inner), ">" | ">=") => return moving(inner, comparison, other, position),
        (Expr::Binary(value, "/", by), ">=" | "==") => {
            return moving(value, comparison, &binary(other, "*", by), position);
        }
        (Expr::Binary(value, "%", step), "==") if *other == Expr::Literal(0) => {
            ("MultipleOf", value.name()?, Expr::clone(step))
        }
        (_, "==") => ("Equals", moved.name()?, other.clone()),
        (_, ">=") => ("AtLeast", moved.name()?, other.clone()),
        (_, ">") => ("AtLeast", moved.name()?, binary(other, "+", &one)),
        (_, "<=") => ("AtMost", moved.name()?, other.clone()),
        (_, "<") => ("AtMost", moved.name()?, binary(other, "-", &one)),
        _ => return None,
    };
    if bound.mentions(name) {
        return None;
    }
    let formula = checks::signed(&bound, &|name| format!("v[{}]", position(name)));
    Some(format!("Hint::{kind}({}, |v| ({formula}).0)", position(name)))
}
