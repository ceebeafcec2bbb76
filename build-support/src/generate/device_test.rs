//! The test of a kernel's device code, which goes through its generated `launch`.

use super::Contents;
use super::test::{Call, scalar_value};
use super::{element_path, indent};
use crate::manifest::syntax::signature::{Kind, Returns};

pub(super) const HARNESS: &str = include_str!("../../templates/harness/devices.rs");

/// The statement that tests the last of `calls` on devices, where `kernel` is its CPU test. The others pack for it.
pub(super) fn check(calls: &[Call], plan: &Contents) -> Option<String> {
    let kernel = calls.last()?.kernel;
    let mut backends = String::new();
    for (_, spec, _) in plan.devices.code_of(kernel) {
        let (backend, tolerance) = (spec.backend, spec.tolerance.unwrap_or(kernel.test.tolerance));
        backends += &format!("(::kernwright_runtime::{backend}::BACKEND, {tolerance:?}, {}), ", spec.local.is_empty());
    }
    if backends.is_empty() {
        return None;
    }
    let (mut before, mut launches, mut after) = (String::new(), String::new(), String::new());
    let mut buffer = |index: usize, element: &str, mutable: bool| {
        before += &format!("let mut b{index} = run.upload::<{}>({index})?;\n", element_path(element, &plan.manifest));
        after += &format!("run.collect({index}, &b{index})?;\n");
        if mutable {
            format!("b{index}.slice_mut(run.range({index}))?")
        } else {
            format!("b{index}.slice(run.range({index}))?")
        }
    };
    for Call { kernel, positions } in calls {
        let (signature, mut arguments) = (&kernel.signature, vec!["run.queue".to_owned()]);
        for (argument, &index) in signature.arguments.iter().zip(positions) {
            arguments.push(match &argument.kind {
                Kind::Scalar(_) if signature.supplier(&argument.name).is_some() => continue,
                Kind::Scalar(number) => scalar_value(*number, &format!("v[{index}]")),
                Kind::Slice { mutable, element, .. } => buffer(index, element, *mutable),
                Kind::Packed(_) => format!("&b{index}"),
            });
        }
        let result = positions.last().copied().unwrap_or(0);
        if let Returns::Scalar(number) = signature.returns {
            arguments.push(buffer(result, number.rust, true));
        }
        let binding = if signature.made().is_some() { format!("let b{result} = ") } else { String::new() };
        launches += &format!("{binding}super::{}::launch({})?;\n", kernel.name, arguments.join(", "));
    }
    let body = indent(&format!("{before}{launches}{after}Ok(())"));
    Some(format!("unsafe {{ kw_harness::devices::check(&kernel, &[{backends}], &|run, v| {{\n{body}}}) }}\n"))
}
