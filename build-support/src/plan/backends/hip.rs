//! HIP sources, for AMD's GPUs.

pub(super) mod bundle;

use std::path::PathBuf;
use std::sync::Arc;

use kernwright_probes::{Compiler, Error, Machine, Request, Result, Sdk, Trial};

use super::{DeviceSource, Part, vendor};
use crate::manifest::architecture::amd_number;
use crate::manifest::library::LibrarySpec;
use crate::manifest::offload::OffloadSpec;
use crate::manifest::source::Options;
use crate::model::{Job, SourceKind};
use crate::plan::context::Context;
use crate::plan::draft::Draft;

/// AMD's code has no portable form. Those that the compiler does not know are left out.
const DEFAULT_GPUS: &[&str] = &[
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1151", "gfx1200",
    "gfx1201",
];
const VARIABLES: &[&str] =
    &["HIPCC_COMPILE_FLAGS_APPEND", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH", "HIP_COMPILER"];

pub(super) fn require(mut request: Request) -> Request {
    if !request.links("amdhip64") {
        request = request.link(["amdhip64"]);
    }
    request.tools(["hipcc"])
}

pub(super) fn library_part(
    context: &Context,
    draft: &mut Draft,
    sdk: &Sdk,
    library: &LibrarySpec,
    sources: &[DeviceSource],
) -> Result<Part> {
    let hipcc = hipcc(context.machine, sdk);
    let chosen = gpus(context, draft, &hipcc, sdk, &library.offload)?;
    draft.section(format!("hip sources of {}", library.name));
    let (mut part, header) = (Part::default(), vendor::offer_header(draft));
    for source in sources {
        let gpus = from_min_arch(context.machine, &chosen, source, &hipcc, sdk)?;
        let numbers: Vec<u32> = gpus.iter().filter_map(|name| amd_number(name)).collect();
        let (options, partial) = vendor::shared_options(source, &numbers);
        if let Some(extra) = partial.first() {
            let error = extra.place.error("these options are for only some of the GPUs that this object is built for");
            return Err(error.help("test a macro such as `__gfx90a__` in the source, or make it a `[module.*]`"));
        }
        part.jobs.push(job(context, &hipcc, &header, source, &options, &gpus));
        part.architectures.extend(gpus);
    }
    Ok(part)
}

fn job(
    context: &Context,
    hipcc: &Compiler,
    header: &vendor::Header,
    source: &DeviceSource,
    options: &Options,
    gpus: &[String],
) -> Job {
    let mut tool = hipcc.clone();
    tool.args.extend(gpus.iter().map(|name| format!("--offload-arch={name}")));
    let mut tool = vendor::with_options(context, &tool, options);
    tool.args.push(header.flag());
    let mut job = Job::new(source.file.clone(), SourceKind::Device, Arc::new(tool), "hip");
    header.precedes(&mut job, options);
    job
}

/// The install that compiles `[module.*]` tables. Their code is the same for every CPU, so the host's serves.
pub(super) fn module_sdk(context: &Context, draft: &mut Draft) -> Result<Sdk> {
    if let Some(sdk) = context.sdks.get("rocm").filter(|sdk| sdk.tool("hipcc").is_some()) {
        return Ok(sdk.clone());
    }
    let sdk = Request::new("rocm").tools(["hipcc"]).find(&context.machine.for_host())?;
    draft.section(format!("sdk {sdk}"));
    Ok(sdk)
}

/// Adds a step for each GPU of `source`, and returns their bundles and the GPUs.
pub(super) fn compile_module(
    context: &Context,
    draft: &mut Draft,
    sdk: &Sdk,
    source: &DeviceSource,
    table: &OffloadSpec,
) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let mut hipcc = hipcc(&context.machine.for_host(), sdk);
    let chosen = gpus(context, draft, &hipcc, sdk, table)?;
    let gpus = from_min_arch(context.machine, &chosen, source, &hipcc, sdk)?;
    hipcc.args.extend(["--genco", "-Wno-unused-command-line-argument"].map(str::to_owned));
    let (header, mut bundles) = (vendor::offer_header(draft), Vec::new());
    for gpu in &gpus {
        let options = amd_number(gpu).map_or(source.options.clone(), |number| source.options_for(number));
        let bundle = draft.product(&source.file, gpu, "image");
        draft.compile_to(job(context, &hipcc, &header, source, &options, std::slice::from_ref(gpu)), bundle.clone());
        bundles.push(bundle);
    }
    Ok((bundles, gpus))
}

/// Those of `chosen` from the source's `min_arch` on. With none the program could not link, so it gets the first that is.
fn from_min_arch(
    machine: &Machine,
    chosen: &[String],
    source: &DeviceSource,
    hipcc: &Compiler,
    sdk: &Sdk,
) -> Result<Vec<String>> {
    let Some(min_arch) = source.spec.min_arch else { return Ok(chosen.to_vec()) };
    let is_new_enough = |name: &String| amd_number(name).is_none_or(|number| number >= min_arch);
    if chosen.iter().any(is_new_enough) {
        return Ok(chosen.iter().filter(|name| is_new_enough(name)).cloned().collect());
    }
    match default_gpus(machine, hipcc, sdk)?.into_iter().find(is_new_enough) {
        Some(first) => Ok(vec![first]),
        None => {
            let error =
                source.spec.place.error(format!("no GPU that it is built for reaches its `min_arch`, {min_arch}"));
            Err(error.help("name one in `hip_architectures`, or use a newer ROCm"))
        }
    }
}

fn hipcc(machine: &Machine, sdk: &Sdk) -> Compiler {
    let mut hipcc = vendor::host_linked_compiler(machine, sdk, "hipcc", VARIABLES);
    // Left to itself it follows these to any install, and turns to nvcc where it sees no AMD GPU.
    hipcc.env = ["ROCM_PATH", "HIP_PATH"].map(|name| (name.into(), sdk.root.clone().into())).to_vec();
    hipcc.env.push(("HIP_PLATFORM".into(), "amd".into()));
    hipcc.identity += &machine.identify(&sdk.root.join("llvm/bin/clang"));
    hipcc.args.extend(["-x", "hip"].map(str::to_owned));
    hipcc
}

fn gpus(context: &Context, draft: &mut Draft, hipcc: &Compiler, sdk: &Sdk, table: &OffloadSpec) -> Result<Vec<String>> {
    let (machine, customary) = (context.machine, ["GPU_TARGETS", "AMDGPU_TARGETS"]);
    let Some(choice) = vendor::choice(context, "hip_architectures", &customary, Some(table))? else {
        if !vendor::is_for_this_computer(machine) {
            return default_gpus(machine, hipcc, sdk);
        }
        let local = known_among(machine, hipcc, sdk, local_gpus(machine, sdk))?;
        if !local.is_empty() {
            return Ok(local);
        }
        let gpus = default_gpus(machine, hipcc, sdk)?;
        draft.warn(format!(
            "this computer has no GPU to build for, so HIP code is built for the default GPUs: {}\n\
             fewer build faster: set KERNWRIGHT_HIP_ARCHITECTURES, or `hip_architectures` in kernels.toml",
            gpus.join(" ")
        ));
        return Ok(gpus);
    };
    let mut gpus: Vec<String> = Vec::new();
    for name in &choice.names {
        if name == "default" {
            gpus.extend(default_gpus(context.machine, hipcc, sdk)?);
        } else if name.starts_with("gfx") {
            gpus.push(name.clone());
        } else {
            let error = choice.error(format!("{name:?} is not a GPU architecture"));
            return Err(error.help("write `gfx90a`, `gfx90a:xnack-` or `default`"));
        }
    }
    Ok(gpus)
}

fn local_gpus(machine: &Machine, sdk: &Sdk) -> Vec<String> {
    let program = machine.which(&sdk.root.join("bin/rocm_agent_enumerator").to_string_lossy());
    let Some(answer) = program.and_then(|program| machine.run(&program, &[]).ok()) else { return Vec::new() };
    // It lists the CPU as gfx000.
    let is_gpu = |name: &&str| amd_number(name).is_some_and(|number| number > 0);
    let mut gpus: Vec<String> = answer.stdout.split_whitespace().filter(is_gpu).map(str::to_owned).collect();
    gpus.sort_unstable();
    gpus.dedup();
    gpus
}

fn default_gpus(machine: &Machine, hipcc: &Compiler, sdk: &Sdk) -> Result<Vec<String>> {
    let gpus = known_among(machine, hipcc, sdk, DEFAULT_GPUS.iter().map(|name| (*name).to_owned()).collect())?;
    if gpus.is_empty() {
        let error = Error::new(format!("hipcc of {} knows none of the default GPUs", sdk.label()));
        return Err(error.help("install its device libraries, or set `hip_architectures`"));
    }
    Ok(gpus)
}

/// The compiler's driver names those that it lacks before it compiles anything.
fn known_among(machine: &Machine, hipcc: &Compiler, sdk: &Sdk, mut gpus: Vec<String>) -> Result<Vec<String>> {
    while !gpus.is_empty() {
        let mut flags: Vec<String> = gpus.iter().map(|name| format!("--offload-arch={name}")).collect();
        flags.push("-nogpuinc".to_owned());
        let Trial::Rejected { message } = machine.try_compile(hipcc, &flags, "hip", "")? else { break };
        let count = gpus.len();
        // The rest of a line may give another GPU as an example.
        for (_, rest) in message.lines().filter_map(|line| line.split_once("error:")?.1.split_once("gfx")) {
            let refused = rest.split(|c: char| !c.is_ascii_alphanumeric()).next();
            gpus.retain(|name| name.strip_prefix("gfx") != refused);
        }
        if gpus.len() == count {
            let error = Error::new(format!("hipcc of {} cannot compile an empty file", sdk.label()));
            return Err(error.detail(message).help("install its device libraries, or set `hip_architectures`"));
        }
    }
    Ok(gpus)
}
