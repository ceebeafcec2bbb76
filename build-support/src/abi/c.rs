//! C and C++ that make the compiler check a definition against its signature.
//!
//! It follows the source rather than leading it, so that it changes nothing in the source's meaning and can use the
//! source's own types. Each entry is declared again, which is harmless in a source that does not define it.

use kernwright_probes::Target;

use super::{Definition, Language, Lowered, Passed, open_half, type_checks};

const PRELUDE: &str = include_str!("../../templates/abi/c.h");
const HALVES: &str = include_str!("../../templates/abi/halves.h");
pub(super) const FITS: &str = include_str!("../../templates/abi/fits.hpp");

/// What follows each C or C++ source of a variant that has `definitions`.
pub(crate) fn prototypes(definitions: &[Definition], target: &Target) -> String {
    let mut text = PRELUDE.to_owned();
    if definitions.iter().any(points_to_halves) {
        text += &format!("#ifdef KW_DEDUCES\n{FITS}#endif\n{HALVES}");
    }
    text += &type_checks(definitions, Language::C, target);
    for definition in definitions {
        text += &prototype(definition, target);
    }
    text
}

/// The macro that makes the check declare an entry `noexcept`. The check sees that for itself, except where the
/// entry is in a namespace, or the compiler is cl.exe.
pub(crate) fn noexcept_macro(definition: &Definition) -> String {
    format!("KERNWRIGHT_NOEXCEPT_{}", definition.name)
}

fn prototype(definition: &Definition, target: &Target) -> String {
    let (name, heading) = (definition.name, definition.heading());
    let lowered = Lowered::for_cpu(&definition.kernel.signature);
    let returns = lowered.returns.map_or("void ".to_owned(), |passed| Language::C.spell(passed, target));
    // The parameters' types, where `half` spells a pointer to a half float from its name and its constness.
    let types = |half: &dyn Fn(&str, bool) -> String| -> Vec<String> {
        let spell = |passed: Passed| match (passed, open_half(passed)) {
            (Passed::Pointer { mutable, .. }, Some(element)) => half(&element.name, mutable),
            _ => Language::C.spell(passed, target).trim_end().to_owned(),
        };
        lowered.parameters.iter().map(|parameter| spell(parameter.passed)).collect()
    };
    let list = |types: &[String]| if types.is_empty() { "void".to_owned() } else { types.join(", ") };
    let pointer = |element: &str, mutable: bool| format!("{}{element} *", if mutable { "" } else { "const " });

    let in_c = types(&|half, mutable| format!("kw_{half}_{}", if mutable { "out" } else { "in" }));
    let plain = types(&|_, mutable| pointer("uint16_t", mutable));
    let deduced = types(&|half, mutable| pointer(&format!("kw_halves_{name}::{half}"), mutable));
    let values: Vec<String> = deduced.iter().map(|parameter| format!("kw_value<{parameter}>()")).collect();
    let mut deduction = String::new();
    if points_to_halves(definition) {
        let generic = types(&|half, mutable| pointer(&format!("kw_any_{half}"), mutable)).join(", ");
        deduction = format!(
            "template <class kw_any_f16 = uint16_t, class kw_any_bf16 = uint16_t> \
             kw_halves<kw_any_f16, kw_any_bf16> kw_halves_of_{name}({returns}(*)({generic})); \
             kw_halves<uint16_t, uint16_t> kw_halves_of_{name}(void (*)(...)); \
             typedef decltype(kw_halves_of_{name}(&::{name})) kw_halves_{name}; \
             static_assert(kw_halves_{name}::fit, \"the signature of {name} has another type of half float\"); "
        );
    }
    let (in_c, plain, deduced, values) = (list(&in_c), list(&plain), list(&deduced), values.join(", "));
    format!(
        "#if !defined(__cplusplus)
{heading}{returns}{name}({in_c});
#elif defined({noexcept})
{heading}extern \"C\" {returns}{name}({plain}) noexcept;
#elif defined(KW_DEDUCES)
namespace kw_absent {{ void {name}(...); }}
{heading}{deduction}extern \"C\" {returns}{name}({deduced}) noexcept(noexcept(::{name}({values})));
#else
{heading}extern \"C\" {returns}{name}({plain});
#endif
",
        noexcept = noexcept_macro(definition)
    )
}

/// Whether it takes pointers to half floats, which the source may name as it likes.
fn points_to_halves(definition: &Definition) -> bool {
    let is_one = |passed: Passed| matches!(passed, Passed::Pointer { .. }) && open_half(passed).is_some();
    Lowered::for_cpu(&definition.kernel.signature).parameters.iter().any(|parameter| is_one(parameter.passed))
}
