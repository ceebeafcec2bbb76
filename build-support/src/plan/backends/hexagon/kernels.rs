//! Kernels on the DSP. Each source becomes a library for each version, with the DSP's end of the call in it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Machine, Result};

use super::skel::{Skel, Tools};
use super::{file_name, installed_sdk, versions};
use crate::abi;
use crate::generate::Module;
use crate::manifest::device::HEXAGON;
use crate::manifest::kernel::Kernel;
use crate::manifest::source::Options;
use crate::model::{Made, Routine, SourceKind};
use crate::plan::backends::stage::STAGE;
use crate::plan::context::Context;
use crate::plan::draft::Draft;

/// What comes before the stamp, in `skeleton.h`.
const STAMP_LABEL: &[u8] = b"kernwright-stamp:";
const STAMP_BYTES: usize = 16;

/// Adds the steps that stage the libraries of `module`, and that make its `image` of them.
pub(in crate::plan::backends) fn plan_image(
    context: &Context,
    draft: &mut Draft,
    module: &Module,
    image: PathBuf,
) -> Result<()> {
    let (Context { manifest, machine, .. }, spec) = (context, &module.spec);
    let kernels: Vec<&Kernel> = module.steps(manifest).into_iter().map(|(kernel, ..)| kernel).collect();
    let kind = check(context, module, &kernels)?;
    let sdk = match context.sdks.get(HEXAGON) {
        Some(sdk) => Some(sdk.clone()),
        None => installed_sdk(machine)?,
    };
    // So that one source serves the `hvx` variant too.
    let mut options = Options { standards: manifest.options.then(&kernels[0].options).standards, ..Options::default() };
    options.defines.push("KERNWRIGHT_ISA_HVX".to_owned());
    let options = options.then(&module.options);

    let (name, versions) = (free_name(machine, draft, &spec.source), versions(context, sdk.as_ref(), None)?);
    let (mut libraries, mut staged): (Vec<(u32, String)>, Vec<PathBuf>) = Default::default();
    for &version in &versions {
        let tools = Tools::find(context, draft, sdk.as_ref(), version)?;
        let mut job = tools.job(&spec.source, &options);
        job.kind = kind;
        job.trailer = Some(abi::hexagon::skeleton(&kernels, &manifest.packed, machine.platform()));
        let file = file_name(&name, version, &versions);
        staged.push(draft.output(&format!("{STAGE}/{file}")));
        libraries.push((version, file.clone()));
        let methods = kernels.iter().map(|kernel| kernel.name.clone()).collect();
        let imports = manifest.offload.imports.clone();
        Skel { file, place: &spec.place, jobs: vec![job], methods, imports }.plan(context, draft, &tools)?;
    }
    draft.call(staged, vec![image], Image { libraries });
    Ok(())
}

/// Returns the source's language.
fn check(context: &Context, module: &Module, kernels: &[&Kernel]) -> Result<SourceKind> {
    let (spec, target) = (&module.spec, context.machine.platform());
    context.files.require_folders(&module.options)?;
    for kernel in kernels {
        if let Some(unshared) = abi::hexagon::unshared_type(kernel, target) {
            let problem = format!("the DSP's sizes have 32 bits, so it would read `{}` unlike the CPU", unshared.name);
            return Err(kernel.place.error(problem).help("in slices and structs, use `u32` or `u64` for `usize`"));
        }
    }
    match SourceKind::of(&spec.source, target) {
        Ok(kind @ (SourceKind::C | SourceKind::Cxx)) => Ok(kind),
        _ => Err(spec.place.error("a kernel's DSP source is C or C++").help("assembly can go in its `asm` statements")),
    }
}

/// A name for the libraries of `source`. A program's stages share one folder, so it has the crate's name and version.
fn free_name(machine: &Machine, draft: &Draft, source: &str) -> String {
    let (package, version) = machine.package();
    let stem = Path::new(source).file_stem().expect("a source is a file").to_string_lossy();
    let plain = format!("{package}_{version}_{stem}").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let mut name = format!("{plain}_skel").to_lowercase();
    let mut number = 1;
    while draft.has_output(&|output| output == draft.output(&format!("{STAGE}/lib{name}.so"))) {
        number += 1;
        name = format!("{plain}_{number}_skel").to_lowercase();
    }
    name
}

fn stamp_in(library: &[u8]) -> Option<Range<usize>> {
    let label = library.windows(STAMP_LABEL.len() + STAMP_BYTES).position(|part| part.starts_with(STAMP_LABEL))?;
    let start = label + STAMP_LABEL.len();
    Some(start..start + STAMP_BYTES)
}

/// Writes a hash of a kernel's library into it, by which the CPU knows it from that of another build.
pub(super) fn stamp(library: &mut [u8]) {
    if let Some(place) = stamp_in(library) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&*library);
        library[place].copy_from_slice(format!("{hash:016x}").as_bytes());
    }
}

/// Joins its inputs in the form that `kernwright-runtime` reads.
#[derive(Debug)]
struct Image {
    /// The version and the file name of each.
    libraries: Vec<(u32, String)>,
}

impl Routine for Image {
    fn describe(&self) -> String {
        "join them for the program".to_owned()
    }

    fn run(&self, inputs: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        let mut image: Vec<u8> = Vec::new();
        for ((version, file), library) in self.libraries.iter().zip(inputs) {
            let place =
                stamp_in(&library).ok_or_else(|| Error::new(format!("{file} lacks the DSP's end of the call")))?;
            let stamp = String::from_utf8_lossy(&library[place]);
            image.extend(format!("{version} {file} {stamp} {}\n", library.len()).bytes());
            image.extend(library);
        }
        Ok(Made::file(image))
    }
}
