//! CUDA sources: a library's objects, and the images that kernels embed.

mod image;
mod nvcc;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Compiler, Family, Machine, Request, Result, Sdk};

use super::gpus::{self, Code};
use super::{DeviceSource, Part, nvrtc, vendor};
use crate::abi;
use crate::generate::Module;
use crate::manifest::device::CUDA;
use crate::manifest::library::LibrarySpec;
use crate::manifest::offload::OffloadSpec;
use crate::manifest::source::Options;
use crate::model::{Driver, Job, Link, Translator};
use crate::plan::context::Context;
use crate::plan::draft::Draft;

/// A source with one of these among its own flags has chosen its GPUs.
const GPU_FLAGS: &[&str] = &["-arch", "-gencode", "--gpu-architecture", "--generate-code"];

/// One of a toolkit's two compilers.
pub(super) struct Toolkit {
    compiler: Compiler,
    is_nvrtc: bool,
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
        toolkit.compiler.args.push("-rdc=true".to_owned());
    }
    let mut part = Part::default();
    for source in sources {
        let mut tool = vendor::with_options(context, &toolkit.compiler, &source.options);
        let codes = codes(context, draft, &toolkit, &source.options, Some(&library.offload))?;
        tool.args.extend(codes.iter().map(Code::nvcc_flag));
        part.jobs.push(nvcc::job(&source.file, tool, "", nvcc::Product::Object));
    }
    if library.offload.is_separate {
        let mut tool = Compiler::clone(&part.jobs[0].tool);
        tool.args.extend(sdk.library_dirs.iter().map(|folder| nvcc::quoted(format!("-L{}", folder.display()))));
        tool.args.push("-dlink".to_owned());
        part.link = Some(Link { tool, row: CUDA.to_owned(), escaped: nvcc::ESCAPED });
    }
    Ok(part)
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
        let mut toolkit = nvcc::find(machine, draft, &sdk)?;
        // Uncompressed, since a driver may be too old for the toolkit's compression.
        toolkit.compiler.args.extend(["-fatbin", "--no-compress"].map(str::to_owned));
        return Ok(toolkit);
    };
    let path = library.dll.as_ref().unwrap_or(&library.path);
    let mut compiler = vendor::tool(machine, path, &[], &[]);
    compiler.args.extend(sdk.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
    Ok(Toolkit {
        compiler,
        is_nvrtc: true,
        host_family: Family::Gcc,
        architectures: nvrtc::architectures(machine, path)?,
        label: sdk.label(),
    })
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
    let source = &module.spec.source;
    let checks = abi::cuda::checks(&module.definitions(context.manifest), context.machine.platform());
    let codes = codes(context, draft, toolkit, &module.options, None)?;
    let mut tool = vendor::with_options(context, &toolkit.compiler, &module.options);
    // As on the CPU, one source gives one result.
    if !module.options.flags.iter().any(|flag| flag.contains("fmad") || flag.contains("fast_math")) {
        tool.args.push("--fmad=false".to_owned());
    }
    let jobs = if toolkit.is_nvrtc {
        nvrtc_jobs(context.files.root, source, &tool, &checks, &codes)
    } else {
        tool.args.extend(codes.iter().map(Code::nvcc_flag));
        vec![nvcc::job(source, tool, &checks, nvcc::Product::Image)]
    };
    let mut parts: Vec<PathBuf> = Vec::new();
    for job in jobs {
        let part = draft.product(source, CUDA, "image");
        draft.compile_to(job, part.clone());
        parts.push(part);
    }
    let entries = module.entries.iter().map(|(_, entry)| entry.clone()).collect();
    draft.call(parts, vec![image], image::Image { source: source.clone(), entries, is_list: toolkit.is_nvrtc });
    Ok(())
}

/// NVRTC makes one code at a time. The runtime takes the first that loads: machine code before PTX, and the newest first.
fn nvrtc_jobs(root: &Path, source: &str, tool: &Compiler, checks: &str, codes: &[Code]) -> Vec<Job> {
    let mut tools: Vec<Compiler> = Vec::new();
    for is_ptx in [false, true] {
        for code in codes.iter().rev().filter(|code| code.is_ptx == is_ptx) {
            let mut tool = tool.clone();
            tool.args.push(format!("-arch={}", code.name()));
            tools.push(tool);
        }
    }
    if tools.is_empty() {
        tools.push(tool.clone());
    }
    let driver = Driver::InProcess(Translator(Arc::new(nvrtc::Nvrtc { root: root.to_owned() })));
    tools.into_iter().map(|tool| Job { driver: driver.clone(), ..nvcc::wrapped(source, tool, checks) }).collect()
}

fn codes(
    context: &Context,
    draft: &mut Draft,
    toolkit: &Toolkit,
    own: &Options,
    library: Option<&OffloadSpec>,
) -> Result<Vec<Code>> {
    if own.flags.iter().any(|flag| GPU_FLAGS.iter().any(|start| flag.starts_with(start))) {
        return Ok(Vec::new());
    }
    let choice = vendor::choice(context, "cuda_architectures", &["CUDAARCHS", "CUDA_COMPUTE_CAP"], library)?;
    gpus::codes(context.machine, draft, choice.as_ref(), &toolkit.architectures, &toolkit.label)
}
