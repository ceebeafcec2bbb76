//! What planning decided, as far as generated code depends on it.

use kernwright_probes::Target;

use super::Detection;
#[cfg(feature = "kernels")]
use super::Devices;
use super::{LibraryPlan, Linked};
use crate::manifest::Manifest;
use crate::manifest::isa::Isa;
#[cfg(feature = "kernels")]
use crate::manifest::kernel::{Entry, Kernel};
use crate::model::Dropped;

/// All that a crate's generated code is made from.
#[derive(Clone, Debug)]
pub(crate) struct Contents {
    pub manifest: Manifest,
    pub target: Target,
    pub std: bool,
    #[cfg(feature = "kernels")]
    pub kernels: Vec<KernelPlan>,
    #[cfg(feature = "kernels")]
    pub devices: Devices,
    /// The modules that hold bindings, as Rust.
    pub bindings: Vec<String>,
    pub libraries: Vec<LibraryPlan>,
    pub linked: Linked,
    /// `[module.*]` tables and what libraries were built for, as Rust.
    pub device_items: String,
    pub dropped: Vec<Dropped>,
}

pub(crate) struct Detected<'a> {
    pub isa: &'a Isa,
    pub detection: &'a Detection,
}

impl Contents {
    /// With nothing to generate yet.
    pub fn new(manifest: &Manifest, target: &Target, std: bool) -> Self {
        Self {
            manifest: manifest.clone(),
            target: target.clone(),
            std,
            #[cfg(feature = "kernels")]
            kernels: Vec::new(),
            #[cfg(feature = "kernels")]
            devices: Devices::default(),
            bindings: Vec::new(),
            libraries: Vec::new(),
            linked: Linked::default(),
            device_items: String::new(),
            dropped: Vec::new(),
        }
    }

    /// Each ISA that the generated code asks the CPU about, once.
    pub fn detected(&self) -> Vec<Detected<'_>> {
        let mut all: Vec<Detected> = Vec::new();
        #[cfg(feature = "kernels")]
        for variant in self.kernels.iter().flat_map(|kernel| &kernel.variants) {
            all.push(Detected { isa: &variant.isa, detection: &variant.detection });
        }
        for library in &self.libraries {
            for variant in &library.variants {
                all.push(Detected { isa: &variant.isa, detection: &variant.detection });
            }
        }
        for row in &self.linked.rows {
            all.push(Detected { isa: &row.isa, detection: &row.detection });
        }
        let mut names = std::collections::HashSet::new();
        all.retain(|detected| names.insert(detected.isa.name.as_str()));
        all
    }
}

#[cfg(feature = "kernels")]
#[derive(Clone, Debug)]
pub(crate) struct KernelPlan {
    pub kernel: Kernel,
    /// Best first, so `portable` is last.
    pub variants: Vec<VariantPlan>,
    /// The ISAs that the manifest names and this build lacks, each with the reason.
    pub absent: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct VariantPlan {
    pub isa: Isa,
    pub detection: Detection,
    /// The calling convention, where it is not the system's own.
    pub foreign_abi: Option<&'static str>,
    pub has_assembly: bool,
    #[cfg(feature = "kernels")]
    pub entry: Entry,
}
