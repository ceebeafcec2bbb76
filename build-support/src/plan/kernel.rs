//! Which variants of each kernel are built, and the compiles that they share.

use kernwright_probes::Result;

use super::context::Context;
use super::detection;
use super::draft::Draft;
use super::sources::{self, Applicable};
use super::toolchain::{self, Attempt, Lack, Owner};
use crate::abi;
use crate::generate::{Contents, KernelPlan, VariantPlan};
use crate::isolate::{Entry, Role, Unit};
use crate::manifest::isa::{Isa, PORTABLE};
use crate::manifest::kernel::Kernel;
use crate::manifest::source::{SourceSpec, VariantSpec};
use crate::model::{Job, SourceKind};

/// A kernel, and what this build has of it.
struct Planned<'a> {
    kernel: &'a Kernel,
    /// Best first, so `portable` is last.
    variants: Vec<Variant>,
    /// The ISAs that the manifest names and this build lacks, each with the reason.
    absent: Vec<(String, String)>,
}

struct Variant {
    plan: VariantPlan,
    jobs: Vec<Job>,
}

/// Adds the kernels' steps to `draft` and the kernels to `contents`, and returns their objects.
pub(super) fn plan_all(context: &Context, draft: &mut Draft, contents: &mut Contents) -> Result<Vec<Unit>> {
    let mut kernels: Vec<Planned> = Vec::new();
    for kernel in context.manifest.kernels.iter().filter(|kernel| kernel.gate.is_open(context.machine)) {
        kernels.push(plan_kernel(context, draft, kernel)?);
    }
    keep_layouts_together(context, draft, &mut kernels)?;
    let units = add_steps(context, draft, &kernels);
    for Planned { kernel, variants, absent } in kernels {
        let variants = variants.into_iter().map(|variant| variant.plan).collect();
        contents.kernels.push(KernelPlan { kernel: kernel.clone(), variants, absent });
    }
    let (name, version) = context.machine.package();
    if context.manifest.table.is_on(context.machine) {
        contents.devices.table = Some(format!("{name} {version}"));
    }
    Ok(units)
}

fn plan_kernel<'a>(context: &Context, draft: &mut Draft, kernel: &'a Kernel) -> Result<Planned<'a>> {
    let mut planned = Planned { kernel, variants: Vec::new(), absent: Vec::new() };
    for spec in &kernel.variants {
        require_assembly_targets(context, spec)?;
        match sources::applicable(context, spec) {
            Applicable::No(reason) if spec.isa == PORTABLE => {
                let help = "add one, or give the whole kernel a `target` or `feature`";
                return Err(spec.place.error(reason).help(help));
            }
            Applicable::No(reason) => planned.absent.push((spec.isa.clone(), reason.to_owned())),
            Applicable::Yes { isa, specs } => match plan_variant(context, kernel, isa, &specs)? {
                Attempt::Built(variant) => planned.variants.push(variant),
                Attempt::Dropped(lack) => {
                    draft.drop_variant(&kernel.name, spec, &lack)?;
                    planned.absent.push((spec.isa.clone(), lack.reason().to_owned()));
                }
            },
        }
    }
    planned.variants.sort_by_key(|variant| std::cmp::Reverse(variant.plan.isa.rank));
    Ok(planned)
}

/// Checked on every target, so that the author finds out on their own machine.
fn require_assembly_targets(context: &Context, spec: &VariantSpec) -> Result<()> {
    let rows = context.manifest.isas.iter().filter(|isa| isa.name == spec.isa).count();
    if spec.isa != PORTABLE && rows == 1 {
        return Ok(());
    }
    let Some(source) = spec.sources.iter().find(|source| is_untargeted_assembly(context, source)) else {
        return Ok(());
    };
    let error = source.place.error(format!("`{}` spans architectures, so its assembly must name its own", spec.isa));
    Err(error.help(format!("write {{ source = {:?}, target = 'cfg(target_arch = \"aarch64\")' }}", source.pattern)))
}

fn is_untargeted_assembly(context: &Context, source: &SourceSpec) -> bool {
    !source.gate.names_target()
        && SourceKind::of(&source.pattern, context.machine.platform()).is_ok_and(SourceKind::is_assembly)
}

fn plan_variant(context: &Context, kernel: &Kernel, isa: &Isa, specs: &[&SourceSpec]) -> Result<Attempt<Variant>> {
    let machine = context.machine;
    if machine.platform().arch == "x86" && specs.iter().any(|spec| is_untargeted_assembly(context, spec)) {
        let reason = "its assembly names no `target`, so it is taken to be for x86-64";
        return Ok(Attempt::Dropped(Lack::Target(reason.to_owned())));
    }
    let detection = match detection::choose(isa, machine, context.manifest.std.is_on(machine)) {
        Ok(detection) => detection,
        Err(reason) => return Ok(Attempt::Dropped(Lack::Target(reason))),
    };
    let mut options = context.manifest.options.then(&kernel.options);
    options.defines.push(format!("KERNWRIGHT_ISA_{}", isa.name.to_uppercase()));
    let jobs = match toolchain::jobs(context, isa, specs, &options, Owner::Kernel)? {
        Attempt::Built(jobs) => jobs,
        Attempt::Dropped(lack) => return Ok(Attempt::Dropped(lack)),
    };
    let plan = VariantPlan { foreign_abi: foreign_abi(context, specs, &jobs)?, isa: isa.clone(), detection };
    Ok(Attempt::Built(Variant { plan, jobs }))
}

/// The calling convention of a variant's entry, where it is not the system's own.
fn foreign_abi(context: &Context, specs: &[&SourceSpec], jobs: &[Job]) -> Result<Option<&'static str>> {
    let target = context.machine.platform();
    let assembly = jobs.iter().filter(|job| job.kind.is_assembly()).count();
    if target.arch != "x86_64" || assembly == 0 {
        return Ok(None);
    }
    let native = if matches!(target.os.as_str(), "windows" | "uefi" | "cygwin") { "win64" } else { "sysv64" };
    let abi = match specs.iter().find_map(|spec| spec.abi) {
        Some(abi) => abi,
        None if assembly == jobs.len() || native == "sysv64" => "sysv64",
        None => {
            let error = specs[0].place.error("the variant mixes C and assembly, so its entry's convention is unknown");
            return Err(error.help("set `abi = \"C\"` if the entry is in C, or else the assembly's convention"));
        }
    };
    Ok(if abi == native || abi == "C" { None } else { Some(abi) })
}

/// Leaves the kernels that share a packed layout with the same variants.
fn keep_layouts_together(context: &Context, draft: &mut Draft, kernels: &mut [Planned]) -> Result<()> {
    // A kernel may read two layouts, so one that loses a variant can take it from others.
    loop {
        let mut has_changed = false;
        for layout in &context.manifest.packed {
            let mut sharing: Vec<&mut Planned> = kernels.iter_mut().filter(|it| it.kernel.uses(&layout.name)).collect();
            if !sharing.is_empty() && !sharing.iter().any(|planned| planned.kernel.makes(&layout.name)) {
                let problem = format!("it reads `{}`, but the kernel that makes it is switched off", layout.name);
                return Err(sharing[0].kernel.place.error(problem).help("give both the same `feature` and `target`"));
            }
            has_changed |= drop_what_one_lacks(draft, &mut sharing, &layout.name)?;
        }
        if !has_changed {
            return Ok(());
        }
    }
}

/// Returns whether it dropped a variant.
fn drop_what_one_lacks(draft: &mut Draft, sharing: &mut [&mut Planned], layout: &str) -> Result<bool> {
    let mut lacking: Vec<(String, String)> = Vec::new();
    for planned in sharing.iter() {
        lacking.extend(planned.absent.iter().map(|(isa, _)| (isa.clone(), planned.kernel.name.clone())));
    }
    let mut has_dropped = false;
    for planned in sharing {
        for (isa, other) in &lacking {
            let Some(index) = planned.variants.iter().position(|it| it.plan.isa.name == *isa) else { continue };
            let spec = planned.kernel.variants.iter().find(|spec| spec.isa == *isa).expect("a variant has its key");
            let reason = format!("`{other}`, which shares `{layout}`, lacks it");
            draft.drop_variant(&planned.kernel.name, spec, &Lack::Target(reason.clone()))?;
            planned.variants.remove(index);
            planned.absent.push((isa.clone(), reason));
            has_dropped = true;
        }
    }
    Ok(has_dropped)
}

/// One unit for each distinct set of jobs, checked against the signatures of all the kernels that it defines.
fn add_steps(context: &Context, draft: &mut Draft, kernels: &[Planned]) -> Vec<Unit> {
    let mut shared: Vec<(&Variant, Vec<&Kernel>)> = Vec::new();
    for planned in kernels {
        for variant in &planned.variants {
            match shared.iter_mut().find(|(first, _)| first.jobs == variant.jobs && !variant.jobs.is_empty()) {
                Some((_, defined)) => defined.push(planned.kernel),
                None => shared.push((variant, vec![planned.kernel])),
            }
        }
    }
    let mut units: Vec<Unit> = Vec::new();
    for planned in kernels {
        draft.section(format!("kernel {}", planned.kernel.name));
        for (variant, defined) in &shared {
            let isa = &variant.plan.isa;
            match defined.iter().position(|kernel| kernel.name == planned.kernel.name) {
                Some(0) => units.push(compile_unit(context, draft, variant, defined)),
                Some(_) => draft.note(format!("{}: compiled with `{}`", isa.name, defined[0].name)),
                None => {}
            }
        }
        for (isa, reason) in &planned.absent {
            draft.note(format!("{isa}: not built: {reason}"));
        }
    }
    units
}

fn compile_unit(context: &Context, draft: &mut Draft, variant: &Variant, defined: &[&Kernel]) -> Unit {
    let mut jobs = variant.jobs.clone();
    for job in jobs.iter_mut().filter(|job| !job.kind.is_assembly()) {
        job.trailer = Some(abi::c::prototypes(defined, context.manifest));
    }
    let VariantPlan { isa, detection, .. } = variant.plan.clone();
    let role = Role::Kernels(defined.iter().map(|kernel| entry(context, kernel, &isa)).collect());
    Unit { role, isa, detection: Some(detection), is_whole: false, objects: draft.compile(jobs) }
}

fn entry(context: &Context, kernel: &Kernel, isa: &Isa) -> Entry {
    let is_required = kernel.variants.iter().any(|spec| spec.isa == isa.name && spec.is_required(context.machine));
    let (kernel, place) = (kernel.name.clone(), kernel.place.clone());
    Entry { symbol: kernel.clone(), kernel, place, is_required, is_partial: false }
}
