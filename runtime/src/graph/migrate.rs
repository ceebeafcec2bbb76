//! Nodes as an earlier release wrote them.

use std::borrow::Cow;

use super::program::{Node, Operand};
use crate::describe::{Kernel, Shape};

/// In 0.1.0 no slice could be left out, so the shipped products took a `bias` together with a `biased` of 1 or 0.
pub(super) fn current<'a>(node: &'a Node, kernel: &Kernel) -> Cow<'a, Node> {
    let shape = |name: &str| kernel.parameters.iter().find(|known| known.name == name).map(|known| &known.shape);
    let (Some(&Operand::Integer(biased @ (0 | 1))), None, Some(Shape::Slice { optional: true, .. })) =
        (node.arguments.get("biased"), shape("biased"), shape("bias"))
    else {
        return Cow::Borrowed(node);
    };
    let mut node = node.clone();
    node.arguments.remove("biased");
    if biased == 0 {
        node.arguments.remove("bias");
    }
    Cow::Owned(node)
}
