//! A kernel's device code and its cases, as they are described to the runtime.

use super::modules::BuiltCase;
use super::runtime::{Writer, element_type, processor};
use super::{checks, indent};
use crate::manifest::device::{Array, StepSpec};
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;

pub(super) fn device_code(writer: &Writer, backend: &str, cases: &[BuiltCase]) -> String {
    let cases: String = cases.iter().map(|built| case(writer, *built)).collect();
    format!("kw_describe::DeviceCode {{ processor: {}, cases: &[\n{}] }},\n", processor(backend), indent(&cases))
}

fn case(writer: &Writer, (spec, module): BuiltCase) -> String {
    let conditions =
        |list: &[Condition]| list.iter().map(|it| writer.condition(it)).collect::<Vec<String>>().join(", ");
    let requires = conditions(&[writer.kernel.signature.conditions_for_devices(), spec.requires.clone()].concat());
    let device = match spec.device {
        Some("cpu") => "Some(kw_runtime::DeviceKind::Cpu)",
        Some(_) => "Some(kw_runtime::DeviceKind::Gpu)",
        None => "None",
    };
    let scratch: Vec<String> = spec.scratch.iter().map(|buffer| array(writer, buffer)).collect();
    let steps: String = spec.steps.iter().map(|each| step(writer, each, module)).collect();
    format!(
        "kw_describe::Case {{ name: {:?}, requires: &[{requires}], prefer: &[{}], device: {device}, min_arch: {}, \
         scratch: &[{}], steps: &[\n{}] }},\n",
        spec.case,
        conditions(&spec.prefer),
        spec.min_arch.unwrap_or(0),
        scratch.join(", "),
        indent(&steps)
    )
}

fn step(writer: &Writer, step: &StepSpec, module: usize) -> String {
    let lengths = |list: &[Expr]| list.iter().map(|each| length(writer, each)).collect::<Vec<String>>().join(", ");
    format!(
        "kw_describe::Step {{ module: &super::kernwright_devices::MODULE_{module}, name: {:?}, entry: {:?}, \
         global: &[{}], local: &[{}], shared: {} }},\n",
        step.entry,
        writer.plan.devices.modules[module].entry(step),
        lengths(&step.global),
        lengths(&step.local),
        step.shared.as_ref().map_or("None".to_owned(), |shared| format!("Some({})", array(writer, shared)))
    )
}

fn array(writer: &Writer, array: &Array) -> String {
    let (element, length) = (element_type(&array.element), length(writer, &array.length));
    format!("kw_describe::Array {{ name: {:?}, element: {element}, length: {length} }}", array.name)
}

fn length(writer: &Writer, length: &Expr) -> String {
    writer.formula(&length.to_string(), &checks::size(length, &|name| writer.value(name)))
}
