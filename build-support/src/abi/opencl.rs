//! OpenCL C that makes a compiler check definitions against their signatures.

use kernwright_probes::Target;

use super::{Definition, Language, Lowered, type_checks};

const PRELUDE: &str =
    "#ifdef __clang__\n#define kw_offsetof __builtin_offsetof\n#define kw_alignof __alignof\n#endif\n";

/// What follows a source that has `definitions`.
pub(crate) fn checks(definitions: &[Definition], target: &Target) -> String {
    let mut text = PRELUDE.to_owned();
    for definition in definitions {
        let parameters = Lowered::for_device(definition).parameters;
        let types: Vec<String> =
            parameters.iter().map(|parameter| Language::OpenCl.spell(parameter.passed, target)).collect();
        text += &format!("{}__kernel void {}({});\n", definition.heading(), definition.name, types.join(", "));
    }
    text + &type_checks(definitions, Language::OpenCl, target)
}

/// A call of each entry, which compiles only if the source before it defines that entry.
pub(crate) fn calls(definitions: &[Definition]) -> String {
    let mut text = String::new();
    for (index, definition) in definitions.iter().enumerate() {
        let zeros = vec!["0"; Lowered::for_device(definition).parameters.len()].join(", ");
        text += &definition.heading();
        text += &format!("__kernel void kernwright_call_{index}(void) {{ {}({zeros}); }}\n", definition.name);
    }
    text
}
