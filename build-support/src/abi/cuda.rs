//! C++ that makes nvcc or NVRTC check a kernel's definition against its signature.

use super::c::layout_checks;
use crate::manifest::Manifest;
use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::number::Number;
use crate::manifest::syntax::signature::{Kind, Returns};

/// What follows a source that defines `kernels`.
pub(crate) fn checks(kernels: &[&Kernel], manifest: &Manifest) -> String {
    let mut text = include_str!("../../templates/cuda/signature.h").to_owned();
    let mut records: Vec<&str> = Vec::new();
    for kernel in kernels {
        let (name, signature) = (&kernel.name, &kernel.signature);
        let packed = |layout: &str| manifest.layout(layout).map_or("", |layout| &layout.element);
        let mut parameters: Vec<(&str, &str, &str, &str)> = Vec::new();
        for argument in &signature.arguments {
            parameters.push(match &argument.kind {
                Kind::Scalar(number) => ("", number.rust, "", &argument.name),
                Kind::Slice { mutable: true, element, .. } => ("", element, "*", &argument.name),
                Kind::Slice { element, .. } => ("const ", element, "*", &argument.name),
                Kind::Packed(used) => ("const ", packed(&used.layout), "*", &argument.name),
            });
        }
        parameters.extend(signature.made().map(|made| ("", packed(&made.layout), "*", "result")));
        if let Returns::Scalar(number) = signature.returns {
            parameters.push(("", number.rust, "*", "result"));
        }
        let (mut types, mut shown): (Vec<String>, Vec<String>) = (Vec::new(), Vec::new());
        for (constness, element, star, argument) in parameters {
            let c_type = match (manifest.record(element), element) {
                (Some(record), _) => {
                    if !records.contains(&element) {
                        records.push(element);
                        text += &layout_checks(record);
                    }
                    &record.c_name
                }
                (_, "usize") => "uint64_t",
                (_, "isize") => "int64_t",
                _ => Number::parse(element).map_or("void", |number| number.c),
            };
            types.push(format!("{constness}{c_type} {star}"));
            shown.push(format!("{constness}{c_type} {star}{argument}"));
        }
        text += &format!(
            "#line 1 \"<signature of {name} in kernels.toml>\"\n\
             static_assert(kw_same<decltype(kw_plain_of(&::{name})), decltype(kw_plain_of((void (*)({}))0))>::value,\n\
             \"expected: __global__ void {name}({})\");\n",
            types.join(", "),
            shown.join(", ")
        );
    }
    text
}
