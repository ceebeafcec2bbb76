//! Code that a vendor's compiler builds for another processor. Each back end only emits steps.

mod announce;
mod cuda;
mod gpus;
mod hexagon;
mod hip;
mod loadable;
mod modules;
mod nvrtc;
mod opencl;
mod stage;
mod sycl;
mod vendor;

use std::path::PathBuf;

use kernwright_probes::{Machine, Request, Result};

pub(super) use loadable::plan_loadable;
pub(super) use modules::plan_modules;
pub(super) use stage::finish_stage;

use super::context::Context;
use super::draft::Draft;
use super::sources;
use crate::isolate::Object;
use crate::manifest::Manifest;
use crate::manifest::library::LibrarySpec;
use crate::manifest::offload::BACKENDS;
use crate::manifest::source::{Gate, Options, SourceSpec};
use crate::model::{Action, Job, Link, add_arguments};

/// One file of a back end.
struct DeviceSource<'a> {
    /// The library, module or kernel that it is part of.
    owner: &'a str,
    file: String,
    spec: &'a SourceSpec,
    /// The outer `flags` are for the C compiler, so only the source's own are here.
    options: Options,
}

impl DeviceSource<'_> {
    /// Its options for one architecture.
    fn options_for(&self, architecture: u32) -> Options {
        let applying = self.spec.arch_options.iter().filter(|extra| extra.range.contains(&architecture));
        applying.fold(self.options.clone(), |options, extra| options.then(&extra.options()))
    }
}

/// What one back end adds to a library's archive.
#[derive(Default)]
pub(super) struct Part {
    pub backend: &'static str,
    /// Whether the program must keep objects that nothing refers to.
    pub is_whole: bool,
    jobs: Vec<Job>,
    /// The GPUs that any of the jobs builds for.
    architectures: Vec<String>,
    /// Makes one more object from those of the jobs.
    link: Option<Link>,
    /// Generated headers, for all of the library's sources.
    headers: Vec<PathBuf>,
}

impl Part {
    /// Lets `jobs` include the headers that this part generates.
    pub fn offer_headers(&self, jobs: &mut [Job]) {
        offer_headers(&self.headers, jobs);
    }

    /// Adds its compiles, each with `macros`, and its link to `draft`.
    pub fn add_steps(mut self, draft: &mut Draft, macros: &[String]) -> Vec<Object> {
        add_arguments(&mut self.jobs, macros);
        let mut objects = draft.compile(self.jobs);
        if let Some(link) = self.link {
            let path = draft.product("linked", self.backend, "o");
            let inputs = objects.iter().map(|object| object.path.clone()).collect();
            draft.step(inputs, vec![path.clone()], Action::Link(link));
            objects.push(Object { job: objects[0].job.clone(), path });
        }
        objects
    }
}

/// Lets `jobs` include `headers`, which lie in the folder of the first or below it.
fn offer_headers(headers: &[PathBuf], jobs: &mut [Job]) {
    let Some(first) = headers.first() else { return };
    add_arguments(jobs, &[format!("-I{}", first.parent().expect("a header is in a folder").display())]);
    jobs.iter_mut().for_each(|job| job.needs.extend_from_slice(headers));
}

/// Whether `library` has `backend` sources that need its SDK, and if so whether this build wants any. DSP code without
/// an interface needs only a compiler.
fn wants(library: &LibrarySpec, backend: &str, machine: &Machine) -> Option<bool> {
    if backend == "hexagon" && library.offload.idl.is_none() {
        return None;
    }
    let sources = library.offload.sources(backend)?;
    Some(library.gate.is_open(machine) && sources.iter().any(|source| source.gate.is_open(machine)))
}

/// The SDKs that the libraries' sources imply, and whether this build wants each.
pub(super) fn implied_sdks(manifest: &Manifest, machine: &Machine) -> Vec<(&'static str, bool)> {
    let mut implied: Vec<(&str, bool)> = Vec::new();
    for (backend, sdk) in BACKENDS.into_iter().filter(|(_, sdk)| !manifest.names_sdk(sdk)) {
        if let Some(is_wanted) = manifest.libraries.iter().filter_map(|it| wants(it, backend, machine)).max() {
            implied.push((sdk, is_wanted));
        }
    }
    implied
}

/// Adds to `request` the compiler and the runtime that the libraries' sources need.
pub(super) fn require(mut request: Request, manifest: &Manifest, machine: &Machine) -> Request {
    let Some((backend, _)) = BACKENDS.into_iter().find(|(_, sdk)| *sdk == request.name()) else { return request };
    for library in manifest.libraries.iter().filter(|library| wants(library, backend, machine) == Some(true)) {
        request = match backend {
            "cuda" => cuda::require(request, library),
            "hip" => hip::require(request),
            "sycl" => sycl::require(request, machine),
            _ => hexagon::require(request),
        };
    }
    request
}

/// What each back end adds to `library`. Files for a device itself get sections of their own in `draft`.
pub(super) fn library_parts(context: &Context, draft: &mut Draft, library: &LibrarySpec) -> Result<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    for (backend, sdk_name) in BACKENDS {
        let Some(specs) = library.offload.sources(backend) else { continue };
        announce::declare(draft, &library.name, backend);
        let sources = device_sources(context, &library.name, &library.gate, &library.options, specs)?;
        if sources.is_empty() {
            continue;
        }
        let part = match (backend, context.sdks.get(sdk_name)) {
            _ if context.machine.is_docs_rs() => Part::default(),
            // It is optional and absent, which was reported, or its own table turns it off.
            (_, None) if context.manifest.names_sdk(sdk_name) => continue,
            ("cuda", Some(sdk)) => cuda::library_part(context, draft, sdk, library, &sources)?,
            ("hip", Some(sdk)) => hip::library_part(context, draft, sdk, library, &sources)?,
            ("sycl", Some(sdk)) => sycl::library_part(context, sdk, &sources)?,
            (_, sdk) => hexagon::library_part(context, draft, sdk, library, &sources)?,
        };
        announce::built(draft, &library.name, backend, part.architectures.iter());
        parts.push(Part { backend, ..part });
    }
    Ok(parts)
}

/// The files of `specs`, which are in the table of `owner` with its `gate` and `options`.
fn device_sources<'a>(
    context: &Context,
    owner: &'a str,
    gate: &Gate,
    options: &Options,
    specs: &'a [SourceSpec],
) -> Result<Vec<DeviceSource<'a>>> {
    let mut found: Vec<DeviceSource> = Vec::new();
    if !gate.is_open(context.machine) {
        return Ok(found);
    }
    let outer = Options { flags: Vec::new(), ..context.manifest.options.then(options) };
    let open: Vec<&SourceSpec> = specs.iter().filter(|spec| spec.gate.is_open(context.machine)).collect();
    for (spec, files) in sources::assign(context.files, &open)? {
        if !spec.options.optional_flags.is_empty() {
            return Err(spec.place.error("`optional_flags` are tried only on the C compiler").help("use `flags`"));
        }
        let options = outer.then(&spec.options);
        context.files.require_folders(&options)?;
        found.extend(files.into_iter().map(|file| DeviceSource { owner, file, spec, options: options.clone() }));
    }
    Ok(found)
}
