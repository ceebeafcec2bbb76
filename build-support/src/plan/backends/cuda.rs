//! CUDA sources: a library's objects, and the images that kernels embed.

mod code;
mod image;
mod nvcc;
mod ptx;

use std::path::PathBuf;

use kernwright_probes::{Compiler, Error, Family, Machine, Request, Result, Sdk};

pub(super) use self::code::compile;
pub(super) use self::ptx::Ptx;
use super::gpus::{Code, Gpus};
use super::{DeviceSource, Part, nvrtc, vendor};
use crate::abi;
use crate::generate::Module;
use crate::manifest::architecture::ArchOptions;
use crate::manifest::device::CUDA;
use crate::manifest::library::LibrarySpec;
use crate::manifest::offload::OffloadSpec;
use crate::manifest::source::{Options, SourceSpec};
use crate::model::Link;
use crate::plan::context::Context;
use crate::plan::draft::Draft;

/// One of a toolkit's two compilers.
pub(super) struct Toolkit {
    compiler: Compiler,
    is_nvrtc: bool,
    /// Whether it has `--frandom-seed`.
    takes_seed: bool,
    fatbinary: PathBuf,
    /// That of the C++ compiler which nvcc drives.
    host_family: Family,
    /// The GPU architectures that it can build for, lowest first.
    architectures: Vec<u32>,
    label: String,
}

pub(super) fn require(mut request: Request, library: &LibrarySpec) -> Request {
    if library.offload.is_separate && !request.links("cudadevrt") {
        request = request.link_static(["cudadevrt"]);
    }
    if !request.links("cudart") {
        request = request.link_static(["cudart"]);
    }
    request.tools(["nvcc"])
}

pub(super) fn library_part(
    context: &Context,
    draft: &mut Draft,
    sdk: &Sdk,
    library: &LibrarySpec,
    sources: &[DeviceSource],
) -> Result<Part> {
    let mut toolkit = nvcc::find(context.machine, draft, sdk)?;
    toolkit.compiler.args.push("-O3".to_owned());
    toolkit
        .compiler
        .args
        .extend(host_flags(context.machine, toolkit.host_family).iter().map(|flag| format!("-Xcompiler={flag}")));
    if library.offload.is_separate {
        vendor::require_same_targets(sources, nvcc::is_gpu_flag)?;
        toolkit.compiler.args.push("-rdc=true".to_owned());
    }
    draft.section(format!("cuda sources of {}", library.name));
    let header = vendor::offer_header(draft);
    let (mut part, mut all_codes) = (Part::default(), Vec::new());
    for source in sources {
        let gpus = chosen_gpus(context, draft, &toolkit, source, Some(&library.offload))?;
        let numbers: Vec<u32> = gpus.codes.iter().map(|code| code.number).collect();
        let (options, partial) = vendor::shared_options(source, &numbers);
        let mut tool = vendor::with_options(context, &toolkit.compiler, &options);
        tool.args.push(header.flag());
        tool.args.extend(gpus.codes.iter().map(Code::nvcc_flag));
        tool.args.extend(nvcc::stable_names(context.machine, &toolkit, source));
        let product = nvcc::Product::object(context.machine, &tool);
        let mut job = nvcc::job(&source.file, tool, &macros_by_gpu(&partial, &numbers)?, "", product);
        header.precedes(&mut job, &options);
        gpus.explain_failure(&mut job);
        part.jobs.push(job);
        all_codes.extend(gpus.codes);
    }
    all_codes.sort_unstable();
    all_codes.dedup();
    part.architectures = all_codes.iter().map(Code::name).collect();
    if library.offload.is_separate {
        let mut tool = Compiler { wrapper: None, ..Compiler::clone(&part.jobs[0].tool) };
        // Another source may be built for GPUs that the first is not.
        let missing: Vec<String> =
            all_codes.iter().map(Code::nvcc_flag).filter(|flag| !tool.args.contains(flag)).collect();
        tool.args.extend(missing);
        tool.args.extend(sdk.library_dirs.iter().map(|folder| nvcc::quoted(format!("-L{}", folder.display()))));
        tool.args.push("-dlink".to_owned());
        part.link = Some(Link { tool, row: CUDA.to_owned(), escaped: nvcc::ESCAPED });
    }
    Ok(part)
}

/// One call of nvcc serves all of a library source's `gpus`, so macros for some of them are set in their own passes.
/// The host's code is compiled as for the newest.
fn macros_by_gpu(partial: &[&ArchOptions], gpus: &[u32]) -> Result<String> {
    let mut text = String::new();
    for extra in partial {
        if !extra.flags.is_empty() {
            let error = extra.place.error("these flags are for only some of the GPUs that this object is built for");
            return Err(
                error.help("a library's source can differ by GPU only in its `defines`; a module's also in flags")
            );
        }
        let (lowest, highest) = (extra.range.start(), extra.range.end());
        let is_for_host = gpus.iter().max().is_some_and(|newest| extra.range.contains(newest));
        text += &format!(
            "#if defined(__CUDA_ARCH__) ? __CUDA_ARCH__ / 10 >= {lowest} && __CUDA_ARCH__ / 10 <= {highest} : {}\n",
            u8::from(is_for_host)
        );
        for name in &extra.undefines {
            text += &format!("#undef {name}\n");
        }
        for define in &extra.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            text += &format!("#undef {name}\n#define {name} {value}\n\n");
        }
        text += "#endif\n";
    }
    Ok(text)
}

/// What nvcc's host compiler needs for code that is linked into the Rust program.
fn host_flags(machine: &Machine, family: Family) -> Vec<String> {
    let target = machine.platform();
    let own: &[&str] = match target.os.as_str() {
        "windows" if target.has_cfg("target_feature", Some("crt-static")) => &["-MT", "-EHsc"],
        "windows" => &["-MD", "-EHsc"],
        _ => &["-fPIC", "-fstack-clash-protection"],
    };
    let mut shared = vendor::abi_flags(machine);
    // Those are `CXX`'s, which may be another compiler than nvcc's.
    if family != Family::Clang {
        shared.retain(|flag| !flag.starts_with("--target=") && !flag.starts_with("-stdlib="));
    }
    own.iter().map(|flag| (*flag).to_owned()).chain(shared).collect()
}

/// The compiler of kernels' images: nvcc, or NVRTC in an install that has only that.
pub(super) fn image_toolkit(context: &Context, draft: &mut Draft) -> Result<Toolkit> {
    // An image is the same for every CPU, so a cross build needs no toolkit for its target.
    let host = context.machine.for_host();
    let (sdk, machine) = match context.sdks.get(CUDA) {
        Some(sdk) if sdk.tool("nvcc").is_some() || !context.machine.is_cross() => (sdk.clone(), context.machine),
        _ => (host_sdk(&host, draft)?, &host),
    };
    let Some(library) = sdk.libraries.get("nvrtc").filter(|_| sdk.tool("nvcc").is_none()) else {
        return nvcc::find(machine, draft, &sdk);
    };
    let path = library.dll.as_ref().unwrap_or(&library.path);
    let mut compiler = vendor::tool(machine, path, &[], &[]);
    compiler.args.extend(sdk.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
    Ok(Toolkit {
        compiler,
        is_nvrtc: true,
        takes_seed: false,
        fatbinary: PathBuf::new(),
        host_family: Family::Gcc,
        architectures: nvrtc::architectures(machine, path)?,
        label: sdk.label(),
    })
}

/// The compiler of `[module.*]` tables. NVRTC cannot make the fat binary that another crate's loader needs.
pub(super) fn module_toolkit(context: &Context, draft: &mut Draft) -> Result<Toolkit> {
    let toolkit = image_toolkit(context, draft)?;
    if toolkit.is_nvrtc {
        let error = Error::new(format!("a `[module.*]` needs nvcc, and {} has only NVRTC", toolkit.label));
        return Err(error.help("install the compiler, or name a whole toolkit in KERNWRIGHT_CUDA_ROOT"));
    }
    Ok(toolkit)
}

/// The first install, if it has either compiler; otherwise the first with nvcc.
fn host_sdk(host: &Machine, draft: &mut Draft) -> Result<Sdk> {
    let request = Request::new(CUDA);
    let sdk = match request.find(host)? {
        sdk if sdk.tool("nvcc").is_some() || sdk.libraries.contains_key("nvrtc") => sdk,
        _ => request.tools(["nvcc"]).find(host)?,
    };
    sdk.warnings.iter().for_each(|warning| draft.warn(warning.clone()));
    draft.section(format!("sdk {sdk}"));
    Ok(sdk)
}

/// Adds the steps that make `image` from `module`.
pub(super) fn plan_image(
    context: &Context,
    draft: &mut Draft,
    toolkit: &Toolkit,
    module: &Module,
    image: PathBuf,
) -> Result<()> {
    let checks = abi::cuda::checks(&module.definitions(context.manifest), context.machine.platform());
    let mut options = module.options.clone();
    // As on the CPU, one source gives one result.
    if !options.flags.iter().any(|flag| flag.contains("fmad") || flag.contains("fast_math")) {
        options.flags.push("--fmad=false".to_owned());
    }
    let mut spec = SourceSpec::plain(module.spec.source.clone(), module.spec.place.clone());
    spec.min_arch = module.spec.min_arch;
    let source = DeviceSource { owner: "kernels", file: module.spec.source.clone(), spec: &spec, options };
    let compiled = compile(context, draft, toolkit, &source, &checks, None)?;
    let mut entries: Vec<image::Entry> = Vec::new();
    for (_, _, step) in module.steps(context.manifest) {
        entries.push(image::Entry { name: step.entry.clone(), has_shared: step.shared.is_some() });
    }
    let routine = image::Image { source: source.file, entries, parts: compiled.parts.len(), is_list: toolkit.is_nvrtc };
    draft.call([compiled.parts, compiled.ptx].concat(), vec![image], routine);
    Ok(())
}

fn has_own_gpus(options: &Options) -> bool {
    options.flags.iter().any(|flag| nvcc::is_gpu_flag(flag))
}

/// None for a source whose own flags choose them.
fn chosen_gpus(
    context: &Context,
    draft: &mut Draft,
    toolkit: &Toolkit,
    source: &DeviceSource,
    table: Option<&OffloadSpec>,
) -> Result<Gpus> {
    let (spec, listed) = (source.spec, &toolkit.architectures);
    if has_own_gpus(&source.options) {
        if spec.min_arch.is_some() || !spec.arch_options.is_empty() {
            let problem = "its flags choose its GPUs, so it can have no `min_arch` or `arch_options`";
            return Err(spec.place.error(problem).help("remove those flags, and set `cuda_architectures`"));
        }
        return Ok(Gpus::default());
    }
    let choice = vendor::choice(context, "cuda_architectures", &["CUDAARCHS", "CUDA_COMPUTE_CAP"], table)?;
    let mut gpus = Gpus::choose(context.machine, draft, choice.as_ref(), listed, &toolkit.label)?;
    if let Some(min_arch) = spec.min_arch {
        let Some(&lowest) = listed.iter().find(|number| **number >= min_arch) else {
            let error = spec.place.error(format!("its `min_arch` is {min_arch}, and {} has {listed:?}", toolkit.label));
            return Err(error.help("name a newer toolkit in KERNWRIGHT_CUDA_ROOT"));
        };
        gpus.raise_to(lowest);
    }
    Ok(gpus)
}
