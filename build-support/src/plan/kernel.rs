//! Which variants of each kernel are built, and the compiles that they share.

use kernwright_probes::Result;

use super::toolchain::{OrDropped, Owner};
use super::{Archive, Planner, Unit};
use crate::compile::{Job, SourceKind};
use crate::generate::{Detection, KernelPlan, VariantPlan};
use crate::manifest::isa::{Isa, PORTABLE};
use crate::manifest::kernel::Kernel;
use crate::manifest::source::{SourceSpec, VariantSpec};

impl Planner<'_> {
    pub(super) fn kernels(&mut self) -> Result<(Vec<KernelPlan>, Archive)> {
        let mut kernels: Vec<KernelPlan> = Vec::new();
        for kernel in self.manifest.kernels.iter().filter(|kernel| kernel.gate.is_open(self.machine)) {
            kernels.push(self.kernel(kernel)?);
        }
        self.select_together(&mut kernels)?;
        let units = self.share_compiles(&kernels);
        Ok((kernels, Archive { library: None, whole: false, units }))
    }

    /// The row and the sources of `spec` for this target, or why it has none.
    pub(super) fn applicable<'s>(&self, spec: &'s VariantSpec) -> OrDropped<(Isa, Vec<&'s SourceSpec>)> {
        let target = self.machine.platform();
        let sources: Vec<&SourceSpec> =
            spec.sources.iter().filter(|source| source.gate.is_open(self.machine)).collect();
        match self.manifest.isas.iter().find(|isa| isa.name == spec.isa && isa.applies_to(target)) {
            None => Err("not for this architecture".to_owned()),
            Some(_) if sources.is_empty() => Err("no source for this target and these features".to_owned()),
            Some(isa) => Ok((isa.clone(), sources)),
        }
    }

    fn kernel(&mut self, kernel: &Kernel) -> Result<KernelPlan> {
        let mut plan = KernelPlan { kernel: kernel.clone(), variants: Vec::new(), absent: Vec::new() };
        for spec in &kernel.variants {
            self.require_assembly_targets(spec)?;
            let reason = match self.applicable(spec) {
                Err(reason) if spec.isa == PORTABLE => {
                    return Err(spec
                        .place
                        .error(reason)
                        .help("add one, or give the whole kernel a `target` or `feature`"));
                }
                Err(reason) => reason,
                Ok((isa, sources)) => match self.variant(kernel, isa, &sources)? {
                    Ok(variant) => {
                        plan.variants.push(variant);
                        continue;
                    }
                    Err(reason) => {
                        self.warn(format!("the {} variant of `{}` is dropped: {reason}", spec.isa, kernel.name));
                        reason
                    }
                },
            };
            plan.absent.push((spec.isa.clone(), reason));
        }
        plan.variants.sort_by_key(|variant| std::cmp::Reverse(variant.isa.rank));
        Ok(plan)
    }

    /// Checked on every target, so that the author finds out on their own machine.
    fn require_assembly_targets(&self, spec: &VariantSpec) -> Result<()> {
        let spans = spec.isa == PORTABLE || self.manifest.isas.iter().filter(|isa| isa.name == spec.isa).count() > 1;
        match spec.sources.iter().find(|source| spans && self.is_untargeted_assembly(source)) {
            Some(source) => Err(source
                .place
                .error(format!("`{}` spans architectures, so its assembly must name its own", spec.isa))
                .help(format!("write {{ source = {:?}, target = 'cfg(target_arch = \"aarch64\")' }}", source.pattern))),
            None => Ok(()),
        }
    }

    fn is_untargeted_assembly(&self, source: &SourceSpec) -> bool {
        source.gate.target.is_none()
            && SourceKind::of(&source.pattern, self.machine.platform()).is_ok_and(SourceKind::is_assembly)
    }

    fn variant(&mut self, kernel: &Kernel, isa: Isa, sources: &[&SourceSpec]) -> Result<OrDropped<VariantPlan>> {
        if self.machine.platform().arch == "x86" && sources.iter().any(|source| self.is_untargeted_assembly(source)) {
            return Ok(Err("its assembly names no `target`, so it is taken to be for x86-64".to_owned()));
        }
        let detection = match Detection::choose(&isa, self.machine, self.std) {
            Ok(detection) => detection,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut options = self.manifest.options.then(&kernel.options);
        options.defines.push(format!("KERNWRIGHT_ISA_{}", isa.name.to_uppercase()));
        let jobs = match self.jobs(&isa, sources, &options, Owner::Kernel)? {
            Ok(jobs) => jobs,
            Err(reason) => return Ok(Err(reason)),
        };
        Ok(Ok(VariantPlan { foreign_abi: self.foreign_abi(sources, &jobs)?, isa, detection, jobs }))
    }

    fn foreign_abi(&self, sources: &[&SourceSpec], jobs: &[Job]) -> Result<Option<&'static str>> {
        let target = self.machine.platform();
        let assembly = jobs.iter().filter(|job| job.kind.is_assembly()).count();
        if target.arch != "x86_64" || assembly == 0 {
            return Ok(None);
        }
        let native = if matches!(target.os.as_str(), "windows" | "uefi" | "cygwin") { "win64" } else { "sysv64" };
        let abi = match sources.iter().find_map(|source| source.abi) {
            Some(abi) => abi,
            None if assembly == jobs.len() || native == "sysv64" => "sysv64",
            None => {
                let error =
                    sources[0].place.error("the variant mixes C and assembly, so its entry's convention is unknown");
                return Err(error.help("set `abi = \"C\"` if the entry is in C, or else the assembly's convention"));
            }
        };
        Ok(Some(abi).filter(|abi| ![native, "C"].contains(abi)))
    }

    /// Leaves the kernels that share a packed layout with the same variants.
    fn select_together(&mut self, kernels: &mut [KernelPlan]) -> Result<()> {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for layout in &self.manifest.packed {
                let mut sharing: Vec<&mut KernelPlan> =
                    kernels.iter_mut().filter(|plan| plan.kernel.uses(&layout.name)).collect();
                if !sharing.is_empty() && !sharing.iter().any(|plan| plan.kernel.makes(&layout.name)) {
                    let problem = format!("it reads `{}`, but the kernel that makes it is switched off", layout.name);
                    return Err(sharing[0]
                        .kernel
                        .place
                        .error(problem)
                        .help("give both the same `feature` and `target`"));
                }
                let mut lacking: Vec<(String, String)> = Vec::new();
                for plan in &sharing {
                    lacking.extend(plan.absent.iter().map(|(isa, _)| (isa.clone(), plan.kernel.name.clone())));
                }
                for plan in &mut sharing {
                    for (isa, other) in &lacking {
                        let Some(index) = plan.variants.iter().position(|variant| variant.isa.name == *isa) else {
                            continue;
                        };
                        let reason = format!("`{other}`, which shares `{}`, lacks it", layout.name);
                        self.warn(format!("the {isa} variant of `{}` is dropped: {reason}", plan.kernel.name));
                        plan.variants.remove(index);
                        plan.absent.push((isa.clone(), reason));
                        changed = true;
                    }
                }
            }
        }
        Ok(())
    }

    /// One unit for each distinct set of jobs, checked against the signatures of all the kernels that it defines.
    fn share_compiles(&self, kernels: &[KernelPlan]) -> Vec<Unit> {
        let mut shared: Vec<(&VariantPlan, Vec<&Kernel>)> = Vec::new();
        for plan in kernels {
            for variant in &plan.variants {
                match shared.iter_mut().find(|(first, _)| first.jobs == variant.jobs) {
                    Some((_, defined)) => defined.push(&plan.kernel),
                    None => shared.push((variant, vec![&plan.kernel])),
                }
            }
        }
        let units = shared.into_iter().map(|(variant, defined)| {
            let mut jobs = variant.jobs.clone();
            for job in jobs.iter_mut().filter(|job| !job.kind.is_assembly()) {
                job.trailer = Some(crate::abi::c::prototypes(&defined, self.manifest));
            }
            let entries = defined.iter().map(|kernel| kernel.name.clone()).collect();
            Unit { isa: variant.isa.name.clone(), rank: variant.isa.rank, jobs, entries }
        });
        units.collect()
    }
}
