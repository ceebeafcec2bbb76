//! Code that a vendor's compiler builds for another processor: CUDA, HIP, SYCL and Hexagon's DSP.

mod cuda;
mod gpus;
mod hexagon;
mod hip;
pub(crate) mod nvrtc;
pub(crate) mod outputs;
pub(crate) mod spec;
mod sycl;

use kernwright_probes::{Compiler, Directive, Family, Machine, Request, Result, Sdk, fingerprint};

use crate::Manifest;
use crate::compile::{Job, SourceKind};
use crate::manifest::library::LibrarySpec;
use crate::manifest::source::{Options, SourceSpec};
use crate::plan::{Archive, Planner, Unit, flags};
pub(crate) use outputs::Offload;

/// Each key of a library that takes device sources, and its SDK.
const BACKENDS: [(&str, &str); 4] = [("cuda", "cuda"), ("hip", "rocm"), ("sycl", "oneapi"), ("hexagon", "hexagon")];

/// One file of a backend.
struct DeviceSource<'a> {
    file: String,
    spec: &'a SourceSpec,
    /// The outer `flags` are for the C compiler, so only the source's own are here.
    options: Options,
}

/// Whether `library` has `backend` sources that need its SDK, and if so whether this build wants any. DSP code without
/// an interface needs only a compiler.
fn wants(library: &LibrarySpec, backend: &str, machine: &Machine) -> Option<bool> {
    let sources = library.offload.sources(backend).filter(|_| backend != "hexagon" || library.offload.idl.is_some())?;
    Some(library.gate.is_open(machine) && sources.iter().any(|source| source.gate.is_open(machine)))
}

/// The SDKs that the libraries' sources imply, and whether this build wants each.
pub(crate) fn implied_sdks(manifest: &Manifest, machine: &Machine) -> Vec<(&'static str, bool)> {
    let mut implied = Vec::new();
    for (backend, sdk) in BACKENDS {
        let is_wanted = manifest.libraries.iter().filter_map(|library| wants(library, backend, machine)).max();
        implied.extend(is_wanted.filter(|_| !manifest.names_sdk(sdk)).map(|is_wanted| (sdk, is_wanted)));
    }
    implied
}

/// Adds to `request` the compiler and the runtime that the libraries' sources need.
pub(crate) fn require(mut request: Request, manifest: &Manifest, machine: &Machine) -> Request {
    let Some((backend, _)) = BACKENDS.into_iter().find(|(_, sdk)| *sdk == request.name()) else { return request };
    for library in manifest.libraries.iter().filter(|library| wants(library, backend, machine) == Some(true)) {
        let (tool, runtimes): (&str, &[&str]) = match backend {
            "cuda" => ("nvcc", &["cudart"]),
            "hip" => ("hipcc", &["amdhip64"]),
            "sycl" => ("icpx", &["sycl"]),
            _ => ("qaic", &["cdsprpc", "adsprpc", "sdsprpc"]),
        };
        if backend == "cuda" && library.offload.is_separate && !request.links("cudadevrt") {
            request = request.link_static(["cudadevrt"]);
        }
        request = match runtimes.iter().any(|runtime| request.links(runtime)) {
            true => request,
            false if backend == "cuda" => request.link_static([runtimes[0]]),
            false => request.link([runtimes[0]]),
        };
        request = request.tools([tool]);
        if backend == "sycl" && !request.links("stdc++") && sycl::has_newer_cxx_runtime(&request, machine) {
            request = request.link(["stdc++"]);
        }
    }
    request
}

impl Planner<'_> {
    /// Adds the device sources of `library` to its archive.
    pub(crate) fn offload_library(&mut self, library: &LibrarySpec, archive: &mut Archive) -> Result<()> {
        for (backend, sdk_name) in BACKENDS {
            let Some(specs) = library.offload.sources(backend) else { continue };
            let cfg = format!("{}_{backend}", library.name);
            self.notes.push(Directive::CheckCfg(format!("cfg({cfg})")));
            let sources = self.device_sources(library, specs)?;
            if sources.is_empty() {
                continue;
            }
            let sdk = self.sdks.get(sdk_name).cloned();
            let jobs = match (backend, sdk) {
                _ if self.machine.is_docs_rs() => Vec::new(),
                // It is optional and absent, which was reported, or its own table turns it off.
                (_, None) if self.manifest.names_sdk(sdk_name) => continue,
                ("cuda", Some(sdk)) => self.cuda_jobs(&sdk, library, &sources)?,
                ("hip", Some(sdk)) => self.hip_jobs(&sdk, library, &sources)?,
                ("sycl", Some(sdk)) => {
                    // Nothing refers to the constructor that registers the kernels.
                    archive.whole = true;
                    self.sycl_jobs(&sdk, &sources)
                }
                (_, sdk) => self.hexagon_jobs(sdk, library, &sources, archive)?,
            };
            self.notes.push(Directive::Cfg(cfg));
            archive.units.push(Unit { isa: backend.to_owned(), rank: 0, jobs, entries: Vec::new() });
        }
        Ok(())
    }

    fn device_sources<'a>(&self, library: &LibrarySpec, specs: &'a [SourceSpec]) -> Result<Vec<DeviceSource<'a>>> {
        let outer = Options { flags: Vec::new(), ..self.manifest.options.then(&library.options) };
        let mut sources: Vec<DeviceSource> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for spec in specs.iter().filter(|spec| library.gate.is_open(self.machine) && spec.gate.is_open(self.machine)) {
            let options = outer.then(&spec.options);
            self.require_folders(&options)?;
            for file in self.files(spec)?.into_iter().filter(|file| seen.insert(file.clone())) {
                sources.push(DeviceSource { file, spec, options: options.clone() });
            }
        }
        Ok(sources)
    }

    /// `tool`, with a C++ source's options and what the SDKs that were found add to them.
    fn with_options(&self, tool: &Compiler, options: &Options) -> Compiler {
        let mut args = flags::from_options(options, SourceKind::Cxx, false);
        let folders = self.sdks.include_dirs.iter().map(|folder| format!("-I{}", folder.display()));
        args.extend(folders.filter(|flag| !tool.args.contains(flag)));
        args.extend(self.sdks.macros.iter().map(|name| format!("-D{name}")));
        args.extend_from_slice(&options.flags);
        Compiler { args: [tool.args.clone(), args].concat(), ..tool.clone() }
    }

    /// A vendor's program that takes clang's options. `variables` are those that change what it makes.
    fn vendor_tool(&self, program: &std::path::Path, args: &str, variables: &str) -> Compiler {
        self.machine.watch(program);
        let mut identity = self.machine.identify(program);
        for name in variables.split_whitespace().chain(["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]) {
            identity = fingerprint(&[&identity, &self.machine.env(name).unwrap_or_default()]);
        }
        let args = args.split_whitespace().map(str::to_owned).collect();
        Compiler { wrapper: None, program: program.to_owned(), args, env: Vec::new(), family: Family::Clang, identity }
    }

    /// The compiler `name` of an SDK, for code that is linked into the Rust program.
    fn offload_compiler(&self, sdk: &Sdk, name: &str, variables: &str) -> Compiler {
        let mut tool = self.vendor_tool(sdk.tool(name).unwrap_or(name.as_ref()), "-O3", variables);
        let target = self.machine.platform();
        tool.args.extend(self.machine.is_cross().then(|| format!("--target={}", target.triple)));
        tool.args.extend((target.os != "windows").then(|| "-fPIC".to_owned()));
        tool.args.extend(self.abi_flags());
        tool
    }

    /// Those of the C++ compiler's flags that every object of one program must share.
    fn abi_flags(&self) -> Vec<String> {
        const PREFIXES: &str = "--target= --sysroot= -stdlib= -mabi= -D_GLIBCXX_ -D_ITERATOR_DEBUG_LEVEL";
        let mut args = self.machine.compiler(kernwright_probes::Language::Cxx).map_or(Vec::new(), |tool| tool.args);
        args.retain(|flag| PREFIXES.split(' ').any(|prefix| flag.starts_with(prefix)));
        args
    }
}

/// The step that links what all of `jobs` make. Its arguments follow those objects.
fn link_job(jobs: &[Job], kind: SourceKind, tool: Compiler, product: &'static str) -> Job {
    Job { kind, tool, product, trailer: None, links: jobs.len(), ..jobs[0].clone() }
}
