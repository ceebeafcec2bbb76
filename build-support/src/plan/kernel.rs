//! Which variants of each kernel are built, and the compiles that they share.

use std::collections::HashMap;
use std::sync::Arc;

use kernwright_probes::{Family, Result};

use super::context::Context;
use super::detection;
use super::draft::Draft;
use super::sources::{self, Applicable};
use super::toolchain::{self, Attempt, Lack, Owner};
use crate::abi::{self, Definition};
use crate::generate::{self, Contents, KernelPlan, VariantPlan};
use crate::isolate::{self, Role, Unit};
use crate::manifest::isa::{Isa, PORTABLE};
use crate::manifest::kernel::{Entry, Kernel};
use crate::manifest::source::{SourceSpec, VariantSpec};
use crate::model::{Check, Job, SourceKind};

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
        require_runtime_can_call(context, kernel)?;
        kernels.push(plan_kernel(context, draft, kernel)?);
    }
    keep_layouts_together(context, draft, &mut kernels)?;
    let units = add_steps(context, draft, &kernels)?;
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

fn require_runtime_can_call(context: &Context, kernel: &Kernel) -> Result<()> {
    let user = if !kernel.devices.is_empty() {
        "a device"
    } else if context.manifest.table.is_on(context.machine) && !kernel.signature.is_unsafe {
        "the `table`"
    } else {
        return Ok(());
    };
    match generate::obstacle(kernel, context.machine.platform()) {
        Some((problem, help)) => Err(kernel.place.error(format!("{user} cannot take it: {problem}")).help(help)),
        None => Ok(()),
    }
}

fn plan_kernel<'a>(context: &Context, draft: &mut Draft, kernel: &'a Kernel) -> Result<Planned<'a>> {
    let mut planned = Planned { kernel, variants: Vec::new(), absent: Vec::new() };
    for spec in &kernel.variants {
        require_assembly_targets(context, spec)?;
        let entry = kernel.entry(&spec.isa, context.machine)?;
        let mut rows = context.manifest.isas.iter().filter(|isa| isa.applies_to(context.machine.platform()));
        let applicable = match rows.find(|isa| isa.name == spec.isa) {
            Some(isa) if entry.rust.is_some() => Applicable::Yes { isa, specs: Vec::new() },
            _ => sources::applicable(context, spec),
        };
        match applicable {
            Applicable::No(reason) if spec.isa == PORTABLE => {
                let help = "add one, or give the whole kernel a `target` or `feature`";
                return Err(spec.place.error(reason).help(help));
            }
            Applicable::No(reason) => planned.absent.push((spec.isa.clone(), reason.to_owned())),
            Applicable::Yes { isa, specs } => match plan_variant(context, kernel, isa, &specs, entry)? {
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

fn plan_variant(
    context: &Context,
    kernel: &Kernel,
    isa: &Isa,
    specs: &[&SourceSpec],
    entry: Entry,
) -> Result<Attempt<Variant>> {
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
    let (foreign_abi, has_assembly) =
        (foreign_abi(context, specs, &jobs)?, jobs.iter().any(|job| job.kind.is_assembly()));
    let plan = VariantPlan { isa: isa.clone(), detection, foreign_abi, has_assembly, entry };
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

/// A set of jobs, and the kernels that it defines.
struct Shared<'a> {
    variant: &'a Variant,
    defined: Vec<Definition<'a>>,
}

/// Each distinct set of jobs, and for each kernel the positions of those that define it.
fn share_jobs<'a>(kernels: &'a [Planned]) -> (Vec<Shared<'a>>, Vec<Vec<usize>>) {
    let mut shared: Vec<Shared> = Vec::new();
    let mut positions_of_kernels: Vec<Vec<usize>> = Vec::new();
    // A family has thousands of members, so each is compared only with those that start with the same compile.
    let mut alike: HashMap<Option<(&str, &[String])>, Vec<usize>> = HashMap::new();
    for planned in kernels {
        let mut positions: Vec<usize> = Vec::new();
        for variant in planned.variants.iter().filter(|variant| variant.plan.entry.rust.is_none()) {
            let symbol = variant.plan.entry.symbol.as_ref().unwrap_or(&planned.kernel.name);
            // A function gets one name, so two kernels that are the same function need an object each.
            let can_join = |other: &Shared| {
                other.variant.jobs == variant.jobs
                    && !variant.jobs.is_empty()
                    && other.defined.iter().all(|definition| definition.name != symbol)
            };
            let first_compile = variant.jobs.first().map(|job| (job.source.as_str(), job.tool.args.as_slice()));
            let candidates = alike.entry(first_compile).or_default();
            let position = match candidates.iter().find(|position| can_join(&shared[**position])) {
                Some(position) => *position,
                None => {
                    candidates.push(shared.len());
                    shared.push(Shared { variant, defined: Vec::new() });
                    shared.len() - 1
                }
            };
            shared[position].defined.push(Definition::new(planned.kernel, symbol));
            positions.push(position);
        }
        positions.sort_unstable();
        positions.dedup();
        positions_of_kernels.push(positions);
    }
    (shared, positions_of_kernels)
}

/// One unit for each distinct set of jobs, checked against the signatures of all the kernels that it defines.
fn add_steps(context: &Context, draft: &mut Draft, kernels: &[Planned]) -> Result<Vec<Unit>> {
    let (shared, positions_of_kernels) = share_jobs(kernels);
    let mut units: Vec<Unit> = Vec::new();
    for (planned, positions) in kernels.iter().zip(positions_of_kernels) {
        draft.section(format!("kernel {}", planned.kernel.name));
        for position in positions {
            let Shared { variant, defined } = &shared[position];
            let first = &defined[0].kernel.name;
            if *first == planned.kernel.name {
                units.push(compile_unit(context, draft, variant, defined)?);
            } else {
                draft.note(format!("{}: compiled with `{first}`", variant.plan.isa.name));
            }
        }
        for VariantPlan { isa, entry, .. } in planned.variants.iter().map(|variant| &variant.plan) {
            if let Some(path) = &entry.rust {
                draft.note(format!("{}: the Rust function `{path}`", isa.name));
            }
        }
        for (isa, reason) in &planned.absent {
            draft.note(format!("{isa}: not built: {reason}"));
        }
    }
    Ok(units)
}

fn compile_unit(context: &Context, draft: &mut Draft, variant: &Variant, defined: &[Definition]) -> Result<Unit> {
    let mut jobs = variant.jobs.clone();
    for job in jobs.iter_mut().filter(|job| !job.kind.is_assembly()) {
        job.trailer = Some(abi::c::prototypes(defined, context.machine.platform()));
        if job.kind == SourceKind::Cxx {
            check_by_messages(job, defined);
        }
    }
    let VariantPlan { isa, detection, .. } = variant.plan.clone();
    let entries = defined.iter().map(|definition| linked_entry(context, definition, &isa));
    let role = Role::Kernels(entries.collect::<Result<_>>()?);
    Ok(Unit { role, isa, detection: Some(detection), is_whole: false, objects: draft.compile(jobs) })
}

/// g++ only warns of an entry in a namespace that differs from its signature, even if only by `noexcept`.
fn check_by_messages(job: &mut Job, defined: &[Definition]) {
    for definition in defined {
        job.checks
            .push(Check { label: definition.label(), second_try: format!("-D{}", abi::c::noexcept_macro(definition)) });
    }
    let silences = |arg: &String| arg == "-w" || arg == "--no-warnings";
    if job.tool.family == Family::Gcc && job.tool.args.iter().any(silences) {
        let args = &mut Arc::make_mut(&mut job.tool).args;
        args.retain(|arg| !silences(arg) && !arg.starts_with("-W") || arg.contains(','));
        args.push("-Wno-error".to_owned());
    }
}

fn linked_entry(context: &Context, definition: &Definition, isa: &Isa) -> Result<isolate::Entry> {
    let kernel = definition.kernel;
    Ok(isolate::Entry {
        kernel: kernel.name.clone(),
        place: kernel.place.clone(),
        symbol: definition.name.to_owned(),
        is_required: kernel.variants.iter().any(|spec| spec.isa == isa.name && spec.is_required(context.machine)),
        is_partial: !kernel.entry(&isa.name, context.machine)?.requires.is_empty(),
    })
}
