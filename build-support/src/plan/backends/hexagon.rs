//! Hexagon's DSP: its shared library (the skel), and the stub that calls it from the CPU.

mod checks;
mod exports;
mod interface;
mod kernels;
mod skel;

use std::sync::Arc;

use kernwright_probes::{Machine, Request, Result, Sdk, hexagon};

use super::{DeviceSource, Part, vendor};
use crate::manifest::library::LibrarySpec;
use crate::manifest::offload::OffloadSpec;
use crate::manifest::source::{Options, SourceSpec};
use crate::model::{Job, SourceKind};
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::toolchain;
use interface::Interface;
pub(super) use kernels::plan_image;
use skel::{Skel, Tools};

/// The first version with floats in HVX, and the oldest that recent SDKs have.
const USUAL_VERSION: u32 = 68;

pub(super) fn require(mut request: Request) -> Request {
    if !["cdsprpc", "adsprpc", "sdsprpc"].iter().any(|runtime| request.links(runtime)) {
        request = request.link(["cdsprpc"]);
    }
    request.tools(["qaic"])
}

/// Adds the skels of `library` to `draft`, and returns its stubs if it has an interface.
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
        let generated = Interface::plan(context, draft, sdk, idl, &outer, &library.name)?;
        part = stubs(context, &generated, idl, &outer)?;
        interface = Some(generated);
    }

    let versions = versions(context, sdk.as_ref(), Some(&library.offload))?;
    let name = interface.as_ref().map_or(library.name.clone(), |interface| format!("{}_skel", interface.name));
    let options = Options { flags: Vec::new(), ..outer };
    for &version in &versions {
        let file = file_name(&name, version, &versions);
        draft.section(format!("DSP library {file}"));
        let mut tools = Tools::find(context, draft, sdk.as_ref(), version)?;
        tools.add_flags(&["-fvectorize"]);
        let mut jobs = library_jobs(draft, &tools, sources)?;
        if let Some(interface) = &interface {
            jobs.extend(interface.skels.iter().map(|skel| tools.job(&skel.to_string_lossy(), &options)));
            interface.offer_headers(&mut jobs);
        }
        let skel = Skel {
            file,
            place: &sources[0].spec.place,
            jobs,
            methods: interface.as_ref().map_or(Vec::new(), Interface::method_prefixes),
            imports: [&context.manifest.offload.imports[..], &library.offload.imports].concat(),
        };
        skel.plan(context, draft, &tools)?;
    }
    Ok(part)
}

fn stubs(context: &Context, interface: &Interface, idl: &SourceSpec, outer: &Options) -> Result<Part> {
    // The file's own `flags` are qaic's.
    let spec = SourceSpec { options: Options::default(), ..idl.clone() };
    let tool = Arc::new(toolchain::plain_tool(context, SourceKind::C, &spec, outer)?);
    let job = |stub: &std::path::PathBuf| Job::new(stub.display().to_string(), SourceKind::C, tool.clone(), "hexagon");
    let mut jobs: Vec<Job> = interface.stubs.iter().map(job).collect();
    interface.offer_headers(&mut jobs);
    Ok(Part { jobs, headers: interface.headers.clone(), ..Part::default() })
}

/// A job for each of `sources` that the version of `tools` can have.
fn library_jobs(draft: &mut Draft, tools: &Tools, sources: &[DeviceSource]) -> Result<Vec<Job>> {
    let version = tools.version;
    let mut jobs: Vec<Job> = Vec::new();
    for source in sources {
        match source.spec.min_arch {
            Some(lowest) if version < lowest => {
                let problem = format!("`{}` is left out for Hexagon v{version}: it needs v{lowest}", source.file);
                if source.spec.is_required {
                    return Err(source.spec.place.error(problem).help("raise `hexagon_architectures`"));
                }
                draft.warn(problem);
            }
            _ => jobs.push(tools.job(&source.file, &source.options)),
        }
    }
    if jobs.is_empty() {
        let error = sources[0].spec.place.error(format!("no source can be built for Hexagon v{version}"));
        return Err(error.help("add one without `min_arch`, or raise `hexagon_architectures`"));
    }
    Ok(jobs)
}

/// A stub's URI names the library of the lowest version. A program asks for another by changing that URI.
fn file_name(name: &str, version: u32, versions: &[u32]) -> String {
    if version == versions[0] { format!("lib{name}.so") } else { format!("lib{name}_v{version}.so") }
}

/// DSP code with no interface is built by the SDK's compiler if there is one, and otherwise by LLVM's.
fn installed_sdk(machine: &Machine) -> Result<Option<Sdk>> {
    match Request::new("hexagon").find(machine) {
        Err(error) if error.is_not_installed() => Ok(None),
        found => found.map(Some),
    }
}

/// The versions to build for, lowest first.
fn versions(context: &Context, sdk: Option<&Sdk>, library: Option<&OffloadSpec>) -> Result<Vec<u32>> {
    let named = named_versions(context, library)?;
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
