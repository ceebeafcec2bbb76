//! Hexagon's DSP: its shared library (the skel), and the stub that calls it from the CPU.

mod checks;

use std::path::PathBuf;
use std::sync::Arc;

use kernwright_probes::{Compiler, Error, Machine, Request, Result, Sdk, hexagon};

use super::stage::STAGE;
use super::{DeviceSource, Part, vendor};
use crate::manifest::library::LibrarySpec;
use crate::manifest::offload::{OffloadSpec, interface_name};
use crate::manifest::source::{Options, SourceSpec};
use crate::model::{Action, Driver, Job, Link, SourceKind, Word};
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::{flags, sources, toolchain};

/// The first version with floats in HVX, and the oldest that recent SDKs have.
const USUAL_VERSION: u32 = 68;
const COMPILE_FLAGS: &[&str] =
    &["-O2", "-mhvx", "-mhvx-length=128B", "-fvectorize", "-fdata-sections", "-fno-zero-initialized-in-bss"];
/// The DSP's loader supplies the wrappers, which allocate from the process's own heap.
const WRAPPED: &str = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=free,--wrap=realloc,--wrap=memalign";

/// What qaic makes of an interface's file.
struct Interface {
    name: String,
    header: PathBuf,
    stub: PathBuf,
    skel: PathBuf,
}

/// A library for one version of the DSP.
struct Skel<'a> {
    sdk: Option<&'a Sdk>,
    version: u32,
    file: String,
    sources: &'a [DeviceSource<'a>],
    interface: Option<&'a Interface>,
    /// Those of the library, for the generated source.
    options: &'a Options,
}

pub(super) fn require(mut request: Request) -> Request {
    if !["cdsprpc", "adsprpc", "sdsprpc"].iter().any(|runtime| request.links(runtime)) {
        request = request.link(["cdsprpc"]);
    }
    request.tools(["qaic"])
}

/// Adds the skels of `library` to `draft`, and returns its stub if it has an interface.
pub(super) fn library_part(
    context: &Context,
    draft: &mut Draft,
    sdk: Option<&Sdk>,
    library: &LibrarySpec,
    sources: &[DeviceSource],
) -> Result<Part> {
    let sdk = match sdk {
        Some(sdk) => Some(sdk.clone()),
        None => installed_sdk(context.machine)?,
    };
    let outer = context.manifest.options.then(&library.options);
    let mut part = Part::default();
    let mut interface: Option<Interface> = None;
    if let (Some(idl), Some(sdk)) = (&library.offload.idl, &sdk) {
        let generated = interface.insert(plan_interface(context, draft, sdk, idl, &outer, &library.name)?);
        let tool = toolchain::plain_tool(context, SourceKind::C, idl, &outer)?;
        let mut stub = [Job::new(generated.stub.display().to_string(), SourceKind::C, Arc::new(tool), "hexagon")];
        part.header = Some(generated.header.clone());
        part.offer_headers(&mut stub);
        part.jobs = stub.into();
    }

    let versions = versions(context, sdk.as_ref(), library)?;
    let options = Options { flags: Vec::new(), ..outer };
    for &version in &versions {
        // The stub's URI names the first. A program asks for another by changing that URI.
        let tag = if version == versions[0] { String::new() } else { format!("_v{version}") };
        let file = match &interface {
            Some(interface) => format!("lib{}_skel{tag}.so", interface.name),
            None => format!("lib{}{tag}.so", library.name),
        };
        let interface = interface.as_ref();
        Skel { sdk: sdk.as_ref(), version, file, sources, interface, options: &options }.plan(context, draft)?;
    }
    Ok(part)
}

/// DSP code with no interface is built by the SDK's compiler if there is one, and otherwise by LLVM's.
fn installed_sdk(machine: &Machine) -> Result<Option<Sdk>> {
    match Request::new("hexagon").find(machine) {
        Err(error) if error.is_not_installed() => Ok(None),
        found => found.map(Some),
    }
}

fn plan_interface(
    context: &Context,
    draft: &mut Draft,
    sdk: &Sdk,
    idl: &SourceSpec,
    options: &Options,
    library: &str,
) -> Result<Interface> {
    sources::expand(context.files, idl)?;
    let mut tool = vendor::tool(context.machine, sdk.tool("qaic").unwrap_or("qaic".as_ref()), &["-mdll"], &[]);
    tool.args.extend(options.include.iter().map(|(folder, _)| format!("-I{folder}")));
    tool.args.extend(sdk.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
    let name = interface_name(&idl.pattern).to_owned();
    let files = [".h", "_stub.c", "_skel.c"].map(|end| format!("{name}{end}"));

    let mut job = Job::new(idl.pattern.clone(), SourceKind::Device, Arc::new(tool), "idl");
    job.driver = Driver::Words { words: vec![Word::Text("-o"), Word::Output, Word::Unit], escaped: "" };
    let failure = Error::new(format!("qaic cannot compile `{}`", job.source));
    job.failure = Some(failure.help(format!("correct the file; it should give {}", files.join(", "))));
    let outputs = files.map(|file| draft.output(&format!("idl/{library}/{file}")));
    draft.section(format!("interface {name}"));
    draft.step(Vec::new(), outputs.to_vec(), Action::Run(job));
    draft.call(outputs.to_vec(), Vec::new(), checks::InterfaceName { source: idl.pattern.clone(), name: name.clone() });
    let [header, stub, skel] = outputs;
    Ok(Interface { name, header, stub, skel })
}

impl Skel<'_> {
    fn plan(&self, context: &Context, draft: &mut Draft) -> Result<()> {
        let staged = draft.output(&format!("{STAGE}/{}", self.file));
        if draft.has_output(&|output| output == staged) {
            let error = self.sources[0].spec.place.error(format!("another library makes {} too", self.file));
            return Err(error.help("rename one of the interfaces"));
        }
        let (compiler, mut linker) = self.tools(context.machine)?;
        let jobs = self.jobs(draft, &compiler)?;
        let has_cxx =
            jobs.iter().any(|job| SourceKind::of(&job.source, context.machine.platform()) == Ok(SourceKind::Cxx));
        if let (Some(cxx), true) = (self.sdk.and_then(|sdk| sdk.tool("hexagon-clang++")), has_cxx) {
            linker.program = cxx.to_owned();
        }
        linker.args.push(format!("-Wl,-soname,{}", self.file));

        draft.section(format!("DSP library {}", self.file));
        let mut inputs: Vec<PathBuf> = draft.compile(jobs).into_iter().map(|object| object.path).collect();
        let linked = draft.product(&self.file, &self.row(), "so");
        draft.step(
            inputs.clone(),
            vec![linked.clone()],
            Action::Link(Link { tool: linker, row: self.row(), escaped: "" }),
        );
        inputs.push(linked);
        let methods = self.interface.map(|interface| format!("{}_", interface.name));
        let name = format!("{STAGE}/{}", self.file);
        draft.call(inputs, vec![staged], checks::DspLibrary { name, version: self.version, methods });
        Ok(())
    }

    fn row(&self) -> String {
        format!("hexagon v{}", self.version)
    }

    fn jobs(&self, draft: &mut Draft, compiler: &Compiler) -> Result<Vec<Job>> {
        let version = self.version;
        let mut jobs: Vec<Job> = Vec::new();
        for source in self.sources {
            match source.spec.min_arch {
                Some(lowest) if version < lowest => {
                    let problem = format!("`{}` is left out for Hexagon v{version}: it needs v{lowest}", source.file);
                    if source.spec.is_required {
                        return Err(source.spec.place.error(problem).help("raise `hexagon_architectures`"));
                    }
                    draft.warn(problem);
                }
                _ => jobs.push(self.job(compiler, &source.file, &source.options)),
            }
        }
        if jobs.is_empty() {
            let error = self.sources[0].spec.place.error(format!("no source can be built for Hexagon v{version}"));
            return Err(error.help("add one without `min_arch`, or raise `hexagon_architectures`"));
        }
        if let Some(interface) = self.interface {
            jobs.push(self.job(compiler, &interface.skel.to_string_lossy(), self.options));
        }
        Ok(jobs)
    }

    fn job(&self, compiler: &Compiler, file: &str, options: &Options) -> Job {
        let mut tool = compiler.clone();
        let language = if file.ends_with(".c") { SourceKind::C } else { SourceKind::Cxx };
        tool.args.extend(flags::from_options(options, language, false));
        tool.args.extend_from_slice(&options.flags);
        let mut job = Job::new(file.to_owned(), SourceKind::Device, Arc::new(tool), &self.row());
        job.needs.extend(self.interface.map(|interface| interface.header.clone()));
        job
    }

    /// The compiler and the linker: the SDK's, or LLVM's, which has no C library for the DSP.
    fn tools(&self, machine: &Machine) -> Result<(Compiler, Compiler)> {
        let found = match self.sdk.and_then(|sdk| sdk.tool("hexagon-clang")) {
            Some(program) => hexagon::KernelCompiler { program: program.to_owned(), args: Vec::new() },
            None => hexagon::kernel_compiler(machine)?,
        };
        let version = format!("-mv{}", self.version);
        let mut common: Vec<&str> = found.args.iter().map(String::as_str).collect();
        common.extend([&version, "-G0", "-fpic"]);
        let (compiling, linking): (&[&str], &[&str]) = if found.args.is_empty() {
            (&[], &[WRAPPED, "-lc"])
        } else {
            (&["-ffreestanding"], &["-nostdlib", "-fuse-ld=lld"])
        };
        let mut compiler = vendor::tool(machine, &found.program, &[&common, COMPILE_FLAGS, compiling].concat(), &[]);
        let linking = [&common, &["-shared", "-Wl,-Bsymbolic"][..], linking].concat();
        let mut linker = vendor::tool(machine, &found.program, &linking, &[]);
        if let Some(sdk) = self.sdk {
            let parts = hexagon::dsp(machine, sdk, self.version)?;
            compiler.args.extend(parts.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
            linker.args.extend(parts.library_dir.iter().map(|folder| format!("-L{}", folder.display())));
        }
        if let Some(folder) = self.interface.and_then(|interface| interface.header.parent()) {
            compiler.args.push(format!("-I{}", folder.display()));
        }
        Ok((compiler, linker))
    }
}

/// The versions to build for, lowest first.
fn versions(context: &Context, sdk: Option<&Sdk>, library: &LibrarySpec) -> Result<Vec<u32>> {
    let named = named_versions(context, Some(&library.offload))?;
    if !named.is_empty() {
        return Ok(named);
    }
    let present = sdk.map(hexagon::architectures).unwrap_or_default();
    let usual = present.iter().find(|version| **version >= USUAL_VERSION).or(present.last());
    Ok(vec![usual.copied().unwrap_or(USUAL_VERSION)])
}

/// The versions that the user named, lowest first.
pub(super) fn named_versions(context: &Context, library: Option<&OffloadSpec>) -> Result<Vec<u32>> {
    let Some(choice) = vendor::choice(context, "hexagon_architectures", &[], library)? else { return Ok(Vec::new()) };
    let mut versions: Vec<u32> = Vec::new();
    for name in &choice.names {
        match name.strip_prefix('v').unwrap_or(name).parse() {
            Ok(version @ 60..1000) => versions.push(version),
            _ => return Err(choice.error(format!("{name:?} is not a Hexagon version")).help("write `68` or `v68`")),
        }
    }
    versions.sort_unstable();
    versions.dedup();
    Ok(versions)
}
