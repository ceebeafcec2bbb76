//! How generated code learns whether the CPU has an instruction set.

use kernwright_probes::{Machine, Target};

use super::flags::rustc_settings;
use crate::generate::Detection;
use crate::manifest::isa::Isa;
use crate::manifest::isa::features::{self, Probe, Report, TILES};

/// The error says why the row could never be selected.
pub(super) fn choose(isa: &Isa, machine: &Machine, std: bool) -> Result<Detection, String> {
    let target = machine.platform();
    // Features that Rust has not stabilised, such as HVX, show in the flags but not in the cfgs.
    let asked = rustc_settings(machine, "target-feature").join(",");
    let is_on = |feature: &str| {
        let last = asked.rsplit(',').find(|setting| setting.get(1..) == Some(feature));
        last.map_or(target.features.iter().any(|on| on == feature), |setting| setting.starts_with('+'))
    };
    // Without SSE2 the target is a kernel or firmware, which does not save the vector registers.
    // In an enclave, CPUID is itself an illegal instruction.
    let may_ask = (target.arch != "x86_64" || is_on("sse2")) && target.env != "sgx";
    let mut probes: Vec<Probe> = Vec::new();
    for feature in &isa.features {
        if is_on(feature) && !feature.starts_with("amx") {
            continue;
        }
        let Some(needed) = probes_for(feature, isa, target, std).filter(|_| may_ask) else {
            return Err(format!(
                "it cannot be detected at run time here, and the target does not enable it; \
                     if every CPU that you run on has it, set RUSTFLAGS=\"-C target-feature=+{}\"",
                isa.features.join(",+")
            ));
        };
        for probe in needed {
            if !probes.contains(&probe) {
                probes.push(probe);
            }
        }
    }
    Ok(if probes.is_empty() { Detection::Always } else { Detection::Probes(probes) })
}

/// The questions that settle one feature, if this target can ask them.
fn probes_for(feature: &str, isa: &Isa, target: &Target, std: bool) -> Option<Vec<Probe>> {
    let is_linux = matches!(target.os.as_str(), "linux" | "android");
    if let Some((_, own)) = isa.probes.iter().find(|(name, _)| name == feature) {
        let can_ask = |probe: &Probe| matches!(probe, Probe::Function(_)) || (std && is_linux);
        return own.iter().all(can_ask).then(|| own.clone());
    }
    let probe = match features::find(&target.arch, feature).map(|known| known.report) {
        Some(Report::Cpuid(leaf, subleaf, register, bit, state)) => {
            let cpuid = Probe::Cpuid { leaf, subleaf, register, bit, state };
            if state == TILES && is_linux && target.arch == "x86_64" {
                return Some(vec![cpuid, Probe::AmxPermission]);
            }
            cpuid
        }
        _ if !std => return None,
        Some(Report::System(bit, _)) if is_linux => Probe::Hwcap2(bit),
        Some(Report::System(_, name)) if target.vendor == "apple" => Probe::Sysctl(name),
        Some(Report::System(..)) => return None,
        _ if target.arch == "aarch64" => Probe::Std("is_aarch64_feature_detected", feature.to_owned()),
        _ if target.arch.starts_with("x86") => Probe::Std("is_x86_feature_detected", feature.to_owned()),
        _ => return None,
    };
    Some(vec![probe])
}
