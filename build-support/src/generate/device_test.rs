//! The test of a kernel's device code, which goes through its generated `launch`.

use super::test_arguments::{Call, Description, raw_value};
use super::{Contents, indent, raw, runtime};
use crate::manifest::device::DeviceSpec;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::signature::Kind;
use crate::manifest::syntax::types::Type;

pub(super) const HARNESS: &str = include_str!("../../templates/harness/devices.rs");

/// The statement that tests a kernel on devices, where `kernel` is its CPU test.
pub(super) fn check(description: &Description, plan: &Contents) -> Option<String> {
    let kernel = &description.calls.last()?.planned.kernel;
    let mut backends = String::new();
    for (backend, cases) in plan.devices.code_of(kernel) {
        let tolerances = description.tolerances(cases[0].0.tolerance.as_ref().unwrap_or(&kernel.test.tolerance));
        let has_cpu_case = cases.iter().any(|(spec, _)| spec.device == Some("cpu"));
        let cases: String = cases.iter().map(|(spec, _)| case(spec, has_cpu_case, description)).collect();
        backends += &format!(
            "kw_harness::devices::Code {{ backend: ::kernwright_runtime::{backend}::BACKEND, tolerances: {tolerances}, cases: &[\n{}] }},\n",
            indent(&cases)
        );
    }
    if backends.is_empty() {
        return None;
    }
    let mut body = Body::default();
    for call in &description.calls {
        body.launch(call);
    }
    let body = indent(&format!("{}{}{}Ok(())", body.uploads, body.launches, body.downloads));
    Some(format!(
        "unsafe {{ kw_harness::devices::check(&kernel, &[\n{}], &|run, v| {{\n{body}}}) }}\n",
        indent(&backends)
    ))
}

/// Where CPUs have a case of their own, the others are for GPUs.
fn case(spec: &DeviceSpec, has_cpu_case: bool, description: &Description) -> String {
    let kind = match spec.device {
        Some("cpu") => "Some(::kernwright_runtime::DeviceKind::Cpu)",
        None if !has_cpu_case => "None",
        _ => "Some(::kernwright_runtime::DeviceKind::Gpu)",
    };
    format!(
        "kw_harness::devices::LaunchCase {{ name: {:?}, requires: {}, kind: {kind}, has_free_groups: {} }},\n",
        spec.case,
        description.narrower(&spec.requires),
        spec.steps.iter().any(|step| !matches!(step.local.first(), Some(Expr::Literal(_))))
    )
}

/// The statements of one case.
#[derive(Default)]
struct Body {
    uploads: String,
    launches: String,
    downloads: String,
}

impl Body {
    /// The argument for the buffer at `index`, which is uploaded before and collected after.
    fn buffer(&mut self, index: usize, element: &Type, mutable: bool) -> String {
        self.uploads += &format!("let mut b{index} = run.upload::<{}>({index})?;\n", runtime::element_path(element));
        self.downloads += &format!("run.collect({index}, &b{index})?;\n");
        format!("b{index}.{}(run.range({index}))?", if mutable { "slice_mut" } else { "slice" })
    }

    fn launch(&mut self, call: &Call) {
        let (name, signature) = (&call.planned.kernel.name, &call.planned.kernel.signature);
        let mut arguments = vec!["run.queue".to_owned()];
        for (argument, &index) in signature.arguments.iter().zip(&call.positions) {
            arguments.push(match &argument.kind {
                Kind::Value(_) if signature.supplier(&argument.name).is_some() => continue,
                Kind::Value(value) if value.is_struct() => format!("run.value({index})"),
                Kind::Value(value) => raw::lift(value, &format!("({})", raw_value(value, &format!("v[{index}]")))),
                Kind::Slice(slice) if slice.is_optional => {
                    let buffer = self.buffer(index, &slice.element, slice.mutable);
                    format!("if run.is_present({index}) {{ Some({buffer}) }} else {{ None }}")
                }
                Kind::Slice(slice) => self.buffer(index, &slice.element, slice.mutable),
                Kind::Packed(_) | Kind::Pointer { .. } => format!("&b{index}"),
            });
        }
        let mut binding = String::new();
        match (signature.returned_value(), call.result) {
            (Some(value), Some(index)) => arguments.push(self.buffer(index, value, true)),
            (None, Some(index)) => binding = format!("let b{index} = "),
            _ => {}
        }
        self.launches += &format!("{binding}super::{name}::launch({})?;\n", arguments.join(", "));
    }
}
