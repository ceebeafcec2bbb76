//! The private module that all of a crate's kernels share: checked arithmetic and CPU detection.

use super::Contents;
use super::{ALLOW_IN_MODULES, indent};
use super::{Detection, VariantPlan};
use crate::manifest::isa;

/// The registers that the system must save, as bits of `XCR0`.
const YMM: u64 = 0x06;
const ZMM: u64 = 0xe6;

/// Where CPUID reports features: leaf, subleaf, register (0 is EAX), saved state, and each feature's bit.
type CpuidWord = (u32, u32, usize, u64, &'static [(&'static str, u32)]);

const CPUID: &[CpuidWord] = &[
    (1, 0, 3, 0, &[("sse", 25), ("sse2", 26)]),
    (1, 0, 2, 0, &[("sse3", 0), ("ssse3", 9), ("sse4.1", 19), ("sse4.2", 20)]),
    (1, 0, 2, 0, &[("pclmulqdq", 1), ("popcnt", 23), ("aes", 25)]),
    (1, 0, 2, YMM, &[("fma", 12), ("avx", 28), ("f16c", 29)]),
    (7, 0, 1, 0, &[("bmi1", 3), ("bmi2", 8), ("adx", 19), ("sha", 29)]),
    (7, 0, 1, YMM, &[("avx2", 5)]),
    (7, 0, 1, ZMM, &[("avx512f", 16), ("avx512dq", 17), ("avx512ifma", 21)]),
    (7, 0, 1, ZMM, &[("avx512cd", 28), ("avx512bw", 30), ("avx512vl", 31)]),
    (7, 0, 2, 0, &[("gfni", 8)]),
    (7, 0, 2, YMM, &[("vaes", 9), ("vpclmulqdq", 10)]),
    (7, 0, 2, ZMM, &[("avx512vbmi", 1), ("avx512vbmi2", 6), ("avx512vnni", 11)]),
    (7, 0, 2, ZMM, &[("avx512bitalg", 12), ("avx512vpopcntdq", 14)]),
    (7, 0, 3, ZMM, &[("avx512fp16", 23)]),
    (7, 1, 0, YMM, &[("avxvnni", 4)]),
    (7, 1, 0, ZMM, &[("avx512bf16", 5)]),
];

fn cpuid_call(feature: &str) -> Option<String> {
    CPUID.iter().find_map(|(leaf, subleaf, register, state, bits)| {
        let (_, bit) = bits.iter().find(|(name, _)| *name == feature)?;
        Some(format!("/* {feature} */ cpuid_has({leaf}, {subleaf}, {register}, {bit}, {state:#x})"))
    })
}

pub(crate) fn cpuid_knows(feature: &str) -> bool {
    cpuid_call(feature).is_some()
}

fn detection(variant: &VariantPlan) -> String {
    let features = variant.isa.features.iter();
    let tests: Vec<String> = match variant.detection {
        Detection::Always => vec!["true".to_owned()],
        Detection::Macro(name) => features.map(|feature| format!("std::arch::{name}!({feature:?})")).collect(),
        Detection::Cpuid => features.filter_map(|feature| cpuid_call(feature)).collect(),
        Detection::Hwcap(bit) => vec![format!("hwcap_has({bit})")],
    };
    tests.join("\n        && ")
}

#[cfg(feature = "kernels")]
pub(super) fn module(plan: &Contents) -> String {
    let mut parts: Vec<String> = vec![include_str!("../../templates/support.rs").to_owned()];
    let mut used: Vec<&VariantPlan> = Vec::new();
    for variant in plan.kernels.iter().flat_map(|kernel| &kernel.variants) {
        if !used.iter().any(|seen| seen.isa.name == variant.isa.name) {
            used.push(variant);
            let (name, rank, tests) = (&variant.isa.name, variant.isa.rank, detection(variant));
            parts.push(format!(
                "pub static ISA_{}: Isa = Isa::new({name:?}, {rank}, || {{\n    {tests}\n}});\n",
                name.to_uppercase()
            ));
        }
    }
    let mut add_if = |is_needed: bool, template: &str| parts.extend(is_needed.then(|| template.to_owned()));
    add_if(used.iter().any(|variant| variant.detection == Detection::Cpuid), include_str!("../../templates/cpuid.rs"));
    add_if(
        used.iter().any(|variant| matches!(variant.detection, Detection::Hwcap(_))),
        include_str!("../../templates/hwcap.rs"),
    );
    add_if(
        plan.kernels.iter().any(|kernel| kernel.kernel.signature.made().is_some()),
        include_str!("../../templates/packed.rs"),
    );
    add_if(!plan.std, "fn highest_rank() -> u32 {\n    u32::MAX\n}\n");
    add_if(plan.std, &(include_str!("../../templates/cap.rs").to_owned() + &ranks(plan)));
    format!("\n{ALLOW_IN_MODULES}\nmod kernwright_support {{\n{}}}\n", indent(&parts.join("\n")))
}

/// What each row's name caps the rank at.
fn ranks(plan: &Contents) -> String {
    let names = isa::names(&plan.manifest.isas);
    let mut code =
        format!("\n/// A row of another architecture caps nothing.\nconst RANKS: [(&str, u32); {}] = [\n", names.len());
    for name in names {
        let row = plan.manifest.isas.iter().find(|isa| isa.name == name && isa.applies_to(&plan.target));
        code += &format!("    ({name:?}, {}),\n", row.map_or("u32::MAX".to_owned(), |row| row.rank.to_string()));
    }
    code + "];\n"
}
