//! C++ that makes nvcc or NVRTC check a kernel's definition against its signature.

use kernwright_probes::Target;

use super::{Definition, Language, Lowered, Passed, c, open_half, type_checks};

const PRELUDE: &str = include_str!("../../templates/abi/cuda.hpp");

/// What follows a source that has `definitions`.
pub(crate) fn checks(definitions: &[Definition], target: &Target) -> String {
    let mut text = format!("#include <stddef.h>\n#include <stdint.h>\n{}{PRELUDE}", c::FITS);
    text += &type_checks(definitions, Language::Cuda, target);
    for definition in definitions {
        let (mut types, mut shown): (Vec<String>, Vec<String>) = (Vec::new(), Vec::new());
        for parameter in Lowered::for_device(definition).parameters {
            let spelled = Language::Cuda.spell(parameter.passed, target);
            shown.push(format!("{spelled}{}", parameter.name));
            types.push(match (parameter.passed, open_half(parameter.passed)) {
                (Passed::Value(_), Some(half)) => format!("kw_{}", half.name),
                (Passed::Pointer { mutable: true, .. }, Some(half)) => format!("kw_{} *", half.name),
                (Passed::Pointer { mutable: false, .. }, Some(half)) => format!("const kw_{} *", half.name),
                _ => spelled,
            });
        }
        let (name, types, shown) = (definition.name, types.join(", "), shown.join(", "));
        text += &definition.heading();
        text += &format!(
            "static_assert(kw_all_fit<decltype(kw_parameters_of(&::{name})), kw_list<{types}>>::value,\n\
             \"expected: __global__ void {name}({shown})\");\n"
        );
    }
    text
}
