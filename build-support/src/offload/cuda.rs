//! CUDA sources: a library's objects, and the images that kernels embed.

use kernwright_probes::cuda::Nvcc;
use kernwright_probes::{Compiler, Machine, Request, Result, Sdk};

use super::gpus::Code;
use super::outputs::{Output, Shape};
use super::spec::OffloadSpec;
use super::{DeviceSource, link_job, nvrtc};
use crate::compile::{Job, SourceKind};
use crate::device::{Devices, image_name};
use crate::manifest::device::CUDA;
use crate::manifest::library::LibrarySpec;
use crate::manifest::source::Options;
use crate::plan::Planner;

/// A source with one of these among its own flags has chosen its GPUs.
const GPU_FLAGS: &str = "-arch -gencode --gpu-architecture --generate-code";

impl Planner<'_> {
    pub(super) fn cuda_jobs(&mut self, sdk: &Sdk, library: &LibrarySpec, sources: &[DeviceSource]) -> Result<Vec<Job>> {
        let (mut nvcc, listed) = self.nvcc(self.machine, sdk)?;
        let target = self.machine.platform();
        let own: &[&str] = match target.os.as_str() {
            "windows" if target.has_cfg("target_feature", Some("crt-static")) => &["-MT", "-EHsc"],
            "windows" => &["-MD", "-EHsc"],
            _ => &["-fPIC"],
        };
        nvcc.args.push("-O3".to_owned());
        let abi = self.abi_flags();
        nvcc.args
            .extend(own.iter().copied().chain(abi.iter().map(String::as_str)).map(|it| format!("-Xcompiler={it}")));
        nvcc.args.extend(library.offload.is_separate.then(|| "-rdc=true".to_owned()));
        let mut jobs: Vec<Job> = Vec::new();
        for source in sources {
            let mut tool = self.with_options(&nvcc, &source.options);
            let codes = self.codes(&source.options, Some(&library.offload), &listed, sdk)?;
            tool.args.extend(codes.iter().map(Code::nvcc_flag));
            jobs.push(cuda_job(&source.file, SourceKind::Cuda, tool, ""));
        }
        if library.offload.is_separate {
            let mut tool = jobs[0].tool.clone();
            tool.args.extend(sdk.library_dirs.iter().map(|folder| format!("-L{}", folder.display())));
            tool.args.push("-dlink".to_owned());
            jobs.push(link_job(&jobs, SourceKind::Cuda, tool, "o"));
        }
        Ok(jobs)
    }

    /// Plans the image of each CUDA module, or drops them all if `[sdk.cuda]` is absent from this build.
    pub(crate) fn cuda_images(&mut self, devices: &mut Devices) -> Result<()> {
        if self.machine.is_docs_rs() || devices.modules.iter().all(|module| module.spec.backend != CUDA) {
            return Ok(());
        }
        if self.manifest.names_sdk(CUDA) && self.sdks.get(CUDA).is_none() {
            devices.modules.retain(|module| module.spec.backend != CUDA);
            return Ok(());
        }
        // An image is the same for every CPU, so a cross build needs no toolkit for its target.
        let host = self.machine.for_host();
        let (sdk, machine) = match self.sdks.get(CUDA) {
            Some(sdk) if sdk.tool("nvcc").is_some() || !self.machine.is_cross() => (sdk.clone(), self.machine),
            _ => (self.host_toolkit(&host)?, &host),
        };
        let library = sdk.libraries.get("nvrtc").filter(|_| sdk.tool("nvcc").is_none());
        let (mut compiler, listed) = match library.map(|library| library.dll.as_ref().unwrap_or(&library.path)) {
            Some(path) => (self.vendor_tool(path, "", ""), nvrtc::architectures(machine, path)?),
            None => self.nvcc(machine, &sdk)?,
        };
        match library {
            Some(_) => compiler.args.extend(sdk.include_dirs.iter().map(|folder| format!("-I{}", folder.display()))),
            // Uncompressed, since a driver may be too old for the toolkit's compression.
            None => compiler.args.extend(["-fatbin", "--no-compress"].map(str::to_owned)),
        }
        for (position, module) in devices.modules.iter().enumerate().filter(|(_, it)| it.spec.backend == CUDA) {
            self.require_folders(&module.options)?;
            let (kernels, file) = (module.kernels(self.manifest), &module.spec.source);
            let checks = crate::abi::cuda::checks(&kernels, self.manifest);
            let codes = self.codes(&module.options, None, &listed, &sdk)?;
            let mut tool = self.with_options(&compiler, &module.options);
            // As on the CPU, one source gives one result.
            let is_chosen = module.options.flags.iter().any(|flag| flag.contains("fmad") || flag.contains("fast_math"));
            tool.args.extend((!is_chosen).then(|| "--fmad=false".to_owned()));
            let mut jobs: Vec<Job> = Vec::new();
            if library.is_some() {
                // The runtime takes the first that loads: machine code before PTX, and the newest first.
                for is_ptx in [false, true] {
                    for code in codes.iter().rev().filter(|code| code.is_ptx == is_ptx) {
                        let mut job = cuda_job(file, SourceKind::Nvrtc, tool.clone(), &checks);
                        job.tool.args.push(format!("-arch={}", code.name()));
                        jobs.push(Job { product: if is_ptx { "ptx" } else { "cubin" }, ..job });
                    }
                }
            }
            if jobs.is_empty() {
                tool.args.extend(codes.iter().map(Code::nvcc_flag));
                let kind = if library.is_some() { SourceKind::Nvrtc } else { SourceKind::Cuda };
                jobs.push(Job { product: "image", ..cuda_job(file, kind, tool, &checks) });
            }
            let entries = kernels.iter().map(|kernel| kernel.name.clone()).collect();
            self.offload.outputs.push(Output { name: image_name(position), jobs, shape: Shape::Image(entries) });
        }
        Ok(())
    }

    /// The first install, if it has either compiler; otherwise the first with nvcc.
    fn host_toolkit(&mut self, host: &Machine) -> Result<Sdk> {
        let request = Request::new(CUDA);
        let sdk = match request.find(host)? {
            sdk if sdk.tool("nvcc").is_some() || sdk.libraries.contains_key("nvrtc") => sdk,
            _ => request.tools(["nvcc"]).find(host)?,
        };
        sdk.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        self.sdks.report += &format!("sdk {sdk}\n");
        Ok(sdk)
    }

    /// nvcc with its host compiler, and the architectures that it has.
    fn nvcc(&mut self, machine: &Machine, sdk: &Sdk) -> Result<(Compiler, Vec<u32>)> {
        let nvcc = Nvcc::find(machine, sdk)?;
        let listed = nvcc.architectures(machine)?;
        nvcc.warnings.into_iter().for_each(|warning| self.warn(warning));
        // The programs that nvcc runs come in packages of their own.
        let mut tool = nvcc.compiler;
        for part in ["ptxas", "../nvvm/bin/cicc"].map(|name| tool.program.with_file_name(name)) {
            tool.identity += &machine.which_unwatched(&part.to_string_lossy()).map_or(String::new(), |file| {
                machine.watch(&file);
                machine.identify(&file)
            });
        }
        tool.identity += &self.vendor_tool(&tool.program, "", "PTXAS_FLAGS CUDAFE_FLAGS").identity;
        tool.args.push("-Wno-deprecated-gpu-targets".to_owned());
        Ok((tool, listed))
    }

    fn codes(&mut self, own: &Options, library: Option<&OffloadSpec>, listed: &[u32], sdk: &Sdk) -> Result<Vec<Code>> {
        if own.flags.iter().any(|flag| GPU_FLAGS.split(' ').any(|prefix| flag.starts_with(prefix))) {
            return Ok(Vec::new());
        }
        self.gpus(library, listed, &sdk.label())
    }
}

/// nvcc splits its arguments at commas and hands them to a shell. So a file name or a macro that would not survive goes
/// into a file that includes the source, as do the `checks`.
fn cuda_job(source: &str, kind: SourceKind, mut tool: Compiler, checks: &str) -> Job {
    let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-+=./:".contains(c));
    let mut macros = String::new();
    for arg in &mut tool.args {
        match arg.strip_prefix("-D").filter(|define| !is_plain(define)).and_then(|define| define.split_once('=')) {
            Some((name, value)) => macros += &format!("#define {name} {value}\n\n"),
            None if arg.starts_with("-std=gnu") => *arg = arg.replace("=gnu", "=c"),
            None => {}
        }
    }
    tool.args.retain(|arg| !arg.starts_with("-D") || !arg.contains('=') || is_plain(arg));
    let is_wrapped = !(macros.is_empty() && checks.is_empty() && is_plain(source));
    let trailer = is_wrapped.then(|| format!("{macros}#include \"{source}\"\n{checks}"));
    Job { trailer, ..Job::new(source.to_owned(), kind, tool, CUDA) }
}
