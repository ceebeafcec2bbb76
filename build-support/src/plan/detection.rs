//! How generated code learns whether the CPU has an instruction set.

use kernwright_probes::Machine;

use super::flags::rustc_settings;
use crate::generate::Detection;
use crate::manifest::isa::Isa;

/// The error says why the row could never be selected.
pub(super) fn choose(isa: &Isa, machine: &Machine, std: bool) -> Result<Detection, String> {
    let target = machine.platform();
    // Features that Rust has not stabilised, such as HVX, show in the flags but not in the cfgs.
    let asked = rustc_settings(machine, "target-feature").join(",");
    let is_on = |feature: &String| {
        let last = asked.rsplit(',').find(|setting| setting.get(1..) == Some(feature));
        last.map_or(target.features.contains(feature), |setting| setting.starts_with('+'))
    };
    // Without SSE2 the target is a kernel or firmware, which does not save the vector registers.
    let is_x86 = target.arch == "x86" || (target.arch == "x86_64" && is_on(&"sse2".to_owned()));
    match isa.hwcap_bit {
        _ if isa.features.iter().all(is_on) => Ok(Detection::Always),
        _ if is_x86 && std => Ok(Detection::Macro("is_x86_feature_detected")),
        _ if is_x86 && isa.features.iter().all(|feature| crate::generate::cpuid_knows(feature)) => Ok(Detection::Cpuid),
        _ if std && target.arch == "aarch64" => Ok(Detection::Macro("is_aarch64_feature_detected")),
        Some(bit) if std && matches!(target.os.as_str(), "linux" | "android") => Ok(Detection::Hwcap(bit)),
        _ => Err(format!(
            "it cannot be detected at run time here, and the target does not enable it; \
                 if every CPU that you run on has it, set RUSTFLAGS=\"-C target-feature=+{}\"",
            isa.features.join(",+")
        )),
    }
}
