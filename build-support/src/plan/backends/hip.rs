//! HIP sources, for AMD's GPUs.

use std::sync::Arc;

use kernwright_probes::{Compiler, Error, Machine, Request, Result, Sdk, Trial};

use super::{DeviceSource, Part, vendor};
use crate::manifest::library::LibrarySpec;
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
    let mut hipcc = hipcc(context.machine, sdk);
    let gpus = gpus(context, draft, &hipcc, sdk, library)?;
    hipcc.args.extend(gpus.iter().map(|name| format!("--offload-arch={name}")));
    let mut jobs: Vec<Job> = Vec::new();
    for source in sources {
        let tool = vendor::with_options(context, &hipcc, &source.options);
        jobs.push(Job::new(source.file.clone(), SourceKind::Device, Arc::new(tool), "hip"));
    }
    Ok(Part { jobs, ..Part::default() })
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

fn gpus(
    context: &Context,
    draft: &mut Draft,
    hipcc: &Compiler,
    sdk: &Sdk,
    library: &LibrarySpec,
) -> Result<Vec<String>> {
    let customary = ["GPU_TARGETS", "AMDGPU_TARGETS"];
    let Some(choice) = vendor::choice(context, "hip_architectures", &customary, Some(&library.offload))? else {
        let gpus = default_gpus(context.machine, hipcc, sdk)?;
        draft.warn(format!(
            "HIP code is built for the default GPUs: {}\n\
             to choose, set `hip_architectures` in kernels.toml, or KERNWRIGHT_HIP_ARCHITECTURES",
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

/// The compiler's driver names those that it lacks before it compiles anything.
fn default_gpus(machine: &Machine, hipcc: &Compiler, sdk: &Sdk) -> Result<Vec<String>> {
    let mut gpus: Vec<String> = DEFAULT_GPUS.iter().map(|name| (*name).to_owned()).collect();
    loop {
        let mut flags: Vec<String> = gpus.iter().map(|name| format!("--offload-arch={name}")).collect();
        flags.push("-nogpuinc".to_owned());
        let Trial::Rejected { message } = machine.try_compile(hipcc, &flags, "hip", "")? else { return Ok(gpus) };
        let count = gpus.len();
        // The rest of a line may give another GPU as an example.
        for (_, rest) in message.lines().filter_map(|line| line.split_once("error:")?.1.split_once("gfx")) {
            let refused = rest.split(|c: char| !c.is_ascii_alphanumeric()).next();
            gpus.retain(|name| name.strip_prefix("gfx") != refused);
        }
        if gpus.is_empty() || gpus.len() == count {
            let error = Error::new(format!("hipcc of {} cannot compile an empty file", sdk.label()));
            return Err(error.detail(message).help("install its device libraries, or set `hip_architectures`"));
        }
    }
}
