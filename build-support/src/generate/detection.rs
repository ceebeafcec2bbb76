//! The Rust that asks the CPU and the system for an instruction set.

use crate::manifest::isa::features::Probe;

/// How a program learns whether it may run a row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Detection {
    /// The target itself guarantees it.
    Always,
    /// Each must say yes, in this order.
    Probes(Vec<Probe>),
}

impl Detection {
    fn probes(&self) -> &[Probe] {
        match self {
            Self::Always => &[],
            Self::Probes(probes) => probes,
        }
    }

    /// An expression of type `bool`.
    pub(super) fn expression(&self) -> String {
        let calls: Vec<String> = self.probes().iter().map(call).collect();
        if calls.is_empty() { "true".to_owned() } else { calls.join("\n        && ") }
    }

    /// The definitions of the functions that the expression calls.
    pub(super) fn helpers(&self) -> Vec<&'static str> {
        self.probes().iter().filter_map(helper).collect()
    }
}

fn call(probe: &Probe) -> String {
    match probe {
        Probe::Cpuid { leaf, subleaf, register, bit, state } => {
            format!("cpuid_has({leaf:#x}, {subleaf}, {register}, {bit}, {state:#x})")
        }
        Probe::AmxPermission => "may_use_tiles()".to_owned(),
        Probe::Std(name, feature) => format!("std::arch::{name}!({feature:?})"),
        Probe::Hwcap(bit) => format!("hwcap_has(/* AT_HWCAP */ 16, {bit})"),
        Probe::Hwcap2(bit) => format!("hwcap_has(/* AT_HWCAP2 */ 26, {bit})"),
        Probe::Sysctl(name) => format!("sysctl_has(b\"hw.optional.arm.{name}\\0\")"),
        Probe::RatifiedVectors => "has_ratified_vectors()".to_owned(),
        Probe::Function(path) => format!("{path}()"),
    }
}

fn helper(probe: &Probe) -> Option<&'static str> {
    match probe {
        Probe::Cpuid { .. } => Some(include_str!("../../templates/detection/cpuid.rs")),
        Probe::AmxPermission => Some(include_str!("../../templates/detection/amx.rs")),
        Probe::Hwcap(_) | Probe::Hwcap2(_) => Some(include_str!("../../templates/detection/hwcap.rs")),
        Probe::Sysctl(_) => Some(include_str!("../../templates/detection/sysctl.rs")),
        Probe::RatifiedVectors => Some(include_str!("../../templates/detection/rvv.rs")),
        Probe::Std(..) | Probe::Function(_) => None,
    }
}
