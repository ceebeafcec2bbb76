//! Turns one ISA's sources into compile jobs, or says why this toolchain cannot build them.

use std::cell::RefCell;
use std::sync::Arc;

use kernwright_probes::{Compiler, Family, Language, ObjectFormat, Result};

use super::context::Context;
use super::trials::{self, Trials};
use super::{ambient, assembler, flags, lto, prebuilt, profile, sources, unity, yasm};
use crate::manifest::isa::Isa;
use crate::manifest::source::{Options, SourceSpec};
use crate::model::{Job, SourceKind};

/// Clang's lowest, which it builds for unless it is told another.
const OLDEST_HEXAGON: u32 = 60;

/// What became of a variant.
#[derive(Clone)]
pub(super) enum Attempt<T> {
    Built(T),
    Dropped(Lack),
}

/// Why a variant is dropped.
#[derive(Clone)]
pub(super) enum Lack {
    /// The compiler works, and lacks the instructions.
    Compiler(String),
    /// No compiler would help: the target cannot run the variant, or cannot tell whether it can.
    Target(String),
}

impl Lack {
    pub fn reason(&self) -> &str {
        match self {
            Self::Compiler(reason) | Self::Target(reason) => reason,
        }
    }
}

/// Who the sources belong to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Kernel,
    /// One of a library's `variants`.
    LibraryVariant,
    /// A library with rows beside `portable`.
    DispatchingLibrary,
    PlainLibrary,
}

/// What has been learnt of the compilers.
#[derive(Default)]
pub(super) struct Toolchain {
    pub trials: Trials,
    bases: RefCell<Vec<(Language, Owner, Compiler)>>,
    warnings: RefCell<Vec<String>>,
}

impl Toolchain {
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.take()
    }
}

/// A job for each file of `specs`. `outer` holds the options of all that encloses them.
pub(super) fn jobs(
    context: &Context,
    isa: &Isa,
    specs: &[&SourceSpec],
    outer: &Options,
    owner: Owner,
) -> Result<Attempt<Vec<Job>>> {
    let mut jobs: Vec<Job> = Vec::new();
    if context.machine.is_docs_rs() {
        return Ok(Attempt::Built(jobs));
    }
    for (spec, files) in sources::assign(context.files, specs)? {
        let options = outer.then(&spec.options);
        context.files.require_folders(&options)?;
        if matches!(owner, Owner::Kernel | Owner::LibraryVariant) {
            refuse_instruction_flags(context, spec, &options)?;
        }
        let mut tools: Vec<(SourceKind, Arc<Compiler>)> = Vec::new();
        let first_job = jobs.len();
        for file in files {
            let kind = spec.place.locate(SourceKind::of(&file, context.machine.platform()))?;
            let kind = assembler::chosen_kind(kind, spec, &options);
            let shared = match tools.iter().find(|(known, _)| *known == kind) {
                Some((_, shared)) => Arc::clone(shared),
                None => match tool(context, isa, kind, spec, &options, owner)? {
                    Attempt::Built(mut tool) => {
                        let is_library = matches!(owner, Owner::PlainLibrary | Owner::DispatchingLibrary);
                        if is_library && isa.is_portable() && !kind.is_assembly() && options.optimize != Some(true) {
                            profile::follow(&mut tool, language_of(kind), context.machine)?;
                        }
                        Arc::new(tool)
                    }
                    Attempt::Dropped(lack) if isa.is_portable() => {
                        return Err(spec.place.error(format!("`{file}` cannot be built: {}", lack.reason())));
                    }
                    Attempt::Dropped(lack) => return Ok(Attempt::Dropped(lack)),
                },
            };
            tools.push((kind, Arc::clone(&shared)));
            tools.dedup_by_key(|(kind, _)| *kind);
            let mut job = Job::new(file, kind, shared, &isa.name);
            job.needs.clone_from(&options.generated);
            if kind == SourceKind::Object {
                job.driver = prebuilt::driver(context.files.root);
            } else if kind == SourceKind::Nasm && options.assembler == Some("yasm") {
                job.driver = yasm::driver(context.files.root);
            }
            jobs.push(job);
        }
        if options.unity == Some(true) && owner != Owner::Kernel {
            let joined = unity::join(jobs.split_off(first_job));
            jobs.extend(joined);
        }
    }
    Ok(Attempt::Built(jobs))
}

fn language_of(kind: SourceKind) -> Language {
    if kind == SourceKind::Cxx { Language::Cxx } else { Language::C }
}

fn refuse_instruction_flags(context: &Context, spec: &SourceSpec, options: &Options) -> Result<()> {
    let mut given = options.flags.iter().chain(&options.msvc_flags).chain(&options.optional_flags);
    let Some(flag) = given.find(|flag| flags::adds_instructions(flag, context.machine.platform())) else {
        return Ok(());
    };
    let problem = format!("the flag `{flag}` would let this variant use instructions that dispatch does not check");
    Err(spec.place.error(problem).help("move it to an `[isa.*]` table, with the features that the CPU must have"))
}

/// The compiler of a library that has only `portable`.
pub(super) fn plain_tool(
    context: &Context,
    kind: SourceKind,
    spec: &SourceSpec,
    options: &Options,
) -> Result<Compiler> {
    match tool(context, context.manifest.portable(), kind, spec, options, Owner::PlainLibrary)? {
        Attempt::Built(tool) => Ok(tool),
        Attempt::Dropped(lack) => Err(spec.place.error(lack.reason())),
    }
}

/// The program for `kind`, with every flag but the files.
pub(super) fn tool(
    context: &Context,
    isa: &Isa,
    kind: SourceKind,
    spec: &SourceSpec,
    options: &Options,
    owner: Owner,
) -> Result<Attempt<Compiler>> {
    if matches!(kind, SourceKind::Nasm | SourceKind::Masm) {
        return assembler::tool(context, kind, spec, options).map(Attempt::Built);
    }
    if kind == SourceKind::Object {
        return Ok(Attempt::Built(prebuilt::tool()));
    }
    let language = language_of(kind);
    let mut tool = base_compiler(context, language, owner)?;
    let options = &with_optional_flags(context, &tool, language, options)?;
    if kind == SourceKind::Assembly && tool.family == Family::Msvc {
        let reason = "MSVC cannot assemble GNU assembly; set CC=clang-cl, or add a MASM source";
        return Ok(Attempt::Dropped(Lack::Compiler(reason.to_owned())));
    }
    if let (Some(lowest), "hexagon") = (spec.min_arch, context.machine.platform().arch.as_str()) {
        let version = flags::hexagon_version(&tool.args).unwrap_or(OLDEST_HEXAGON);
        if version < lowest {
            return Ok(Attempt::Dropped(Lack::Target(format!(
                "it needs Hexagon v{lowest}, and the target is v{version}"
            ))));
        }
    }
    let fixed = fixed_flags(context, &tool, language, kind, owner)?;
    ambient::give_way_to_row(&mut tool, isa, context.machine.platform());
    let tried = trials::with_assembler_flags(&tool, &options.flags);
    let row_flags = match context.toolchain.trials.row_flags(context.machine, isa, &tried, language)? {
        Attempt::Built(flags) => flags,
        Attempt::Dropped(lack) => return Ok(Attempt::Dropped(lack)),
    };
    // The first folder that has a header wins, so the environment's go after the manifest's and the SDKs'.
    let ambient_folders = ambient::take_include_flags(&mut tool);
    tool.args.extend(fixed);
    tool.args.extend(row_flags);
    tool.args.extend(flags::from_options(options, kind, tool.is_like_msvc()));
    for folder in &context.sdks.include_dirs {
        tool.args.push(format!("-I{}", folder.display()));
    }
    for name in &context.sdks.macros {
        tool.args.push(format!("-D{name}"));
    }
    tool.args.extend_from_slice(if tool.is_like_msvc() { &options.msvc_flags } else { &options.flags });
    tool.args.extend(lto::for_own_flags(&tool, spec, options, owner)?);
    tool.args.extend(ambient_folders);
    context.sdks.settle_include_path(context, &mut tool)?;
    if kind == SourceKind::Assembly && options.assembler == Some("gnu") {
        tool.args.extend(flags::gnu_flag(&tool, "-xassembler-with-cpp"));
    }
    Ok(Attempt::Built(tool))
}

/// `options`, with those of its optional flags that `compiler` takes among the plain ones.
fn with_optional_flags(
    context: &Context,
    compiler: &Compiler,
    language: Language,
    options: &Options,
) -> Result<Options> {
    let mut options = options.clone();
    for flag in std::mem::take(&mut options.optional_flags) {
        if context.toolchain.trials.takes(context.machine, compiler, language, &flag)? {
            options.msvc_flags.push(flag.clone());
            options.flags.push(flag);
        }
    }
    Ok(options)
}

/// The compiler as `cc` gives it, optimising, and for the target's base machine.
fn base_compiler(context: &Context, language: Language, owner: Owner) -> Result<Compiler> {
    let (machine, toolchain) = (context.machine, &context.toolchain);
    if let Some((.., known)) = toolchain.bases.borrow().iter().find(|base| (base.0, base.1) == (language, owner)) {
        return Ok(known.clone());
    }
    let mut compiler = machine.compiler(language)?;
    compiler.args.extend(context.sdks.flags_for(&compiler, language, machine.platform(), owner));
    lto::remove_ambient(&mut compiler, machine, owner);
    if owner != Owner::PlainLibrary {
        let removed = ambient::remove_extra_instructions(&mut compiler, language, machine)?.join(" ");
        if !removed.is_empty() {
            let warning =
                format!("`{removed}` is left out of the compiler's flags: each variant has its own instruction set");
            toolchain.warnings.borrow_mut().push(warning);
        }
    }
    if owner == Owner::Kernel {
        ambient::remove_inexact_arithmetic(&mut compiler);
    }
    profile::optimize(&mut compiler, machine);
    if machine.platform().arch == "hexagon" && flags::hexagon_version(&compiler.args).is_none() {
        let cpu = flags::rustc_settings(machine, "target-cpu").pop();
        compiler.args.extend(cpu.and_then(|cpu| Some(format!("-m{}", cpu.strip_prefix("hexagon")?))));
    }
    toolchain.bases.borrow_mut().push((language, owner, compiler.clone()));
    Ok(compiler)
}

/// The flags that kernwright itself needs.
fn fixed_flags(
    context: &Context,
    compiler: &Compiler,
    language: Language,
    kind: SourceKind,
    owner: Owner,
) -> Result<Vec<String>> {
    let machine = context.machine;
    let mut wanted: Vec<String> = Vec::new();
    if kind != SourceKind::Assembly {
        if owner == Owner::Kernel {
            // Some compilers and wrappers reorder arithmetic with no flag that could be taken out.
            wanted.extend(["-fno-fast-math", "-ffp-contract=off"].map(str::to_owned));
        }
        wanted.extend(context.toolchain.trials.stack_flags(machine, compiler, language)?);
        wanted.extend(flags::Sanitizers::read(machine)?.flags);
    } else if machine.platform().format() == ObjectFormat::Elf {
        // Without it, one object that lacks the note makes the program's stack executable.
        wanted.push("-Wa,--noexecstack".to_owned());
    }
    wanted.extend(profile::debug_prefix_maps(compiler, context.files.root, machine));
    for (name, folder) in &context.manifest.folders {
        wanted.push(format!("-ffile-prefix-map={folder}={name}"));
    }
    let mut flags: Vec<String> = wanted.iter().filter_map(|flag| flags::gnu_flag(compiler, flag)).collect();
    if kind == SourceKind::Cxx && compiler.is_like_msvc() {
        flags.push("-EHsc".to_owned());
    }
    Ok(flags)
}
