//! SYCL sources, and the device link without which no kernel is found at run time.

use std::path::PathBuf;
use std::sync::Arc;

use kernwright_probes::{Machine, Request, Result, Sdk};

use super::{DeviceSource, Part, vendor};
use crate::model::{Job, Link, SourceKind};
use crate::plan::context::Context;
use crate::plan::files::Files;

/// By default icpx reorders float arithmetic, and calls libraries whose `sin` would replace the whole program's.
const FLAGS: [&str; 3] = ["-fsycl", "-fp-model=precise", "-no-intel-lib"];

pub(super) fn require(mut request: Request, machine: &Machine) -> Request {
    if !request.links("sycl") {
        request = request.link(["sycl"]);
    }
    request = request.tools(["icpx"]);
    if !request.links("stdc++") && has_newer_cxx_runtime(&request, machine) {
        request = request.link(["stdc++"]);
    }
    request
}

/// Whether the install has a newer libstdc++ than the system, as conda's has. Its device drivers then need that one,
/// and are loaded too late to choose it: with the system's, the program finds no device.
fn has_newer_cxx_runtime(request: &Request, machine: &Machine) -> bool {
    if machine.is_docs_rs() {
        return false;
    }
    let release_in = |folder: &PathBuf| -> Option<u32> {
        let file = Files { root: folder, machine }.resolved("libstdc++.so.6").ok()?;
        file.extension()?.to_str()?.parse().ok()
    };
    let system = [&format!("/usr/lib/{}", machine.platform().multiarch()), "/usr/lib64", "/usr/lib"];
    let of_system = system.iter().filter_map(|folder| release_in(&machine.path(folder))).max();
    request.find(machine).is_ok_and(|sdk| sdk.library_dirs.iter().filter_map(release_in).max() > of_system)
}

pub(super) fn library_part(context: &Context, sdk: &Sdk, sources: &[DeviceSource]) -> Result<Part> {
    vendor::require_same_targets(sources, |flag| flag.starts_with("-fsycl-targets"))?;
    let mut icpx = vendor::host_linked_compiler(context.machine, sdk, "icpx", &["ICPXCFG"]);
    icpx.args.extend(FLAGS.map(str::to_owned));
    // The options in this file come before ours.
    icpx.identity += &context.machine.read(&icpx.program.with_extension("cfg")).unwrap_or_default();
    let mut jobs: Vec<Job> = Vec::new();
    for source in sources {
        let mut tool = vendor::with_options(context, &icpx, &source.options);
        // Without the first, each object tells the linker to look for a library by its plain name.
        tool.args.extend(["-nolibsycl", "-x", "c++"].map(str::to_owned));
        jobs.push(Job::new(source.file.clone(), SourceKind::Device, Arc::new(tool), "sycl"));
    }
    icpx.args.extend_from_slice(&sources[0].options.flags);
    icpx.args.extend(["-fsycl-link", "-Wno-unused-command-line-argument"].map(str::to_owned));
    let link = Link { tool: icpx, row: "sycl".to_owned(), escaped: "" };
    // Nothing refers to the constructor that registers the kernels.
    Ok(Part { jobs, link: Some(link), is_whole: true, ..Part::default() })
}
