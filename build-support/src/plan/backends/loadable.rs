//! `[module.*]`: device code that the crate loads by name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Machine, Result, Sdk};

use super::cuda::{self, Ptx, Toolkit};
use super::{DeviceSource, announce, device_sources, hip, opencl};
use crate::generate::loadable::{self, Backend, File, Gpus};
use crate::manifest::module::{BACKENDS, ModuleSpec};
use crate::manifest::syntax::names;
use crate::model::{Action, Made, Routine};
use crate::plan::context::Context;
use crate::plan::draft::Draft;

/// Each compiler, once a module has needed it.
#[derive(Default)]
struct Compilers {
    cuda: Option<Toolkit>,
    rocm: Option<Sdk>,
}

/// Adds the steps of every module to `draft`, and returns their Rust, with that which describes the libraries' GPUs.
pub(in crate::plan) fn plan_loadable(context: &Context, draft: &mut Draft) -> Result<String> {
    let (mut compilers, mut rust) = (Compilers::default(), String::new());
    for module in &context.manifest.modules {
        let mut built: Vec<Backend> = Vec::new();
        for (backend, sdk) in BACKENDS {
            let Some(specs) = module.offload.sources(backend) else { continue };
            announce::declare(draft, &module.name, backend);
            let sources = device_sources(context, &module.name, &module.gate, &module.options, specs)?;
            // Its SDK is optional and absent, which was reported, or its own table turns it off.
            let is_absent = sdk.is_some_and(|sdk| context.manifest.names_sdk(sdk) && context.sdks.get(sdk).is_none());
            if sources.is_empty() || (is_absent && !context.machine.is_docs_rs()) {
                continue;
            }
            let files = plan_backend(context, draft, &mut compilers, module, backend, &sources)?;
            announce::built(draft, &module.name, backend, files.iter().flat_map(|file| &file.gpus.architectures));
            built.push(Backend { name: backend, is_set: specs.len() > 1 || specs[0].is_pattern(), files });
        }
        rust += &loadable::module(&module.name, &built);
    }
    let mut libraries: Vec<(String, Gpus)> = Vec::new();
    for library in &context.manifest.libraries {
        if let Some(architectures) = announce::architectures(draft, &library.name, "cuda") {
            let specs = library.offload.sources("cuda").expect("it has CUDA code");
            let min_arch = specs.iter().map(|spec| spec.min_arch.unwrap_or(0)).min().unwrap_or(0);
            libraries.push((library.name.clone(), Gpus { architectures, min_arch }));
        }
    }
    if !rust.is_empty() || !libraries.is_empty() {
        rust += &loadable::support(&libraries);
    }
    Ok(rust)
}

fn plan_backend(
    context: &Context,
    draft: &mut Draft,
    compilers: &mut Compilers,
    module: &ModuleSpec,
    backend: &'static str,
    sources: &[DeviceSource],
) -> Result<Vec<File>> {
    let is_docs = context.machine.is_docs_rs();
    if backend == "cuda" && compilers.cuda.is_none() && !is_docs {
        compilers.cuda = Some(cuda::module_toolkit(context, draft)?);
    }
    if backend == "hip" && compilers.rocm.is_none() && !is_docs {
        compilers.rocm = Some(hip::module_sdk(context, draft)?);
    }
    draft.section(format!("module {} for {backend}", module.name));
    let mut files: Vec<File> = Vec::new();
    for source in sources {
        let name = rust_name(&source.file);
        if let Some(other) = files.iter().find(|file| file.name.eq_ignore_ascii_case(&name)) {
            let problem = format!("`{}` and `{}` would both be the module `{name}`", other.source, source.file);
            return Err(source.spec.place.error(problem).help("give one of them a `[module.*]` of its own"));
        }
        let stem = format!("modules/{}/{backend}/{name}", module.name);
        let has_ptx = module.has_ptx && backend == "cuda";
        let gpus = Gpus { architectures: Vec::new(), min_arch: source.spec.min_arch.unwrap_or(0) };
        let mut file = File { name, source: source.file.clone(), stem, has_ptx, gpus, options: None };
        let outputs = vec![draft.output(&file.image()), draft.output(&file.entries())];
        match (backend, &compilers.cuda, &compilers.rocm) {
            ("opencl", ..) => {
                let listing = opencl::plan_loadable(context, draft, source, &file.image(), module.clang)?;
                let reader = if listing == outputs[0] { Reader::OpenClText } else { Reader::OpenClIr };
                draft.call(vec![listing], vec![outputs[1].clone()], reader);
                file.options = Some(source.options.flags.join(" "));
            }
            ("cuda", Some(toolkit), _) => {
                let compiled = cuda::compile(context, draft, toolkit, source, "", Some(&module.offload))?;
                draft.step(compiled.parts, vec![outputs[0].clone()], Action::Copy);
                if file.has_ptx {
                    draft.step(vec![compiled.ptx[0].clone()], vec![draft.output(&file.ptx())], Action::Copy);
                }
                draft.call(compiled.ptx, vec![outputs[1].clone()], Reader::Ptx);
                file.gpus.architectures = compiled.codes.iter().map(|code| code.name()).collect();
            }
            ("hip", _, Some(sdk)) => {
                let bundles: Vec<PathBuf>;
                (bundles, file.gpus.architectures) = hip::compile_module(context, draft, sdk, source, &module.offload)?;
                draft.call(bundles, outputs, Reader::Bundles);
            }
            _ => {
                draft.write(&file.image(), "");
                draft.write(&file.entries(), loadable::entries(BTreeSet::new()));
                draft.write(&file.ptx(), "");
            }
        }
        files.push(file);
    }
    Ok(files)
}

/// A file's name as that of a Rust module.
fn rust_name(file: &str) -> String {
    let stem = Path::new(file).file_stem().expect("a source is a file").to_string_lossy();
    let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if names::check(&name).is_ok() { name } else { format!("file_{name}") }
}

/// Lists the kernels in a compiler's products.
#[derive(Debug)]
enum Reader {
    Ptx,
    /// It first joins them into one.
    Bundles,
    OpenClIr,
    OpenClText,
}

impl Routine for Reader {
    fn describe(&self) -> String {
        if let Self::Bundles = self { "join these, and list the kernels" } else { "list the kernels" }.to_owned()
    }

    fn run(&self, inputs: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        let (mut made, mut names) = (Made::default(), BTreeSet::new());
        if let Self::Bundles = self {
            let unreadable = || Error::new("hipcc made no plain offload bundle").help("remove `--offload-compress`");
            made.outputs.push(hip::bundle::merge(&inputs).ok_or_else(unreadable)?);
        }
        for input in &inputs {
            let text = || String::from_utf8_lossy(input);
            match self {
                Self::Ptx => names.extend(Ptx::parse(&text()).entries.into_iter().map(str::to_owned)),
                Self::Bundles => names.extend(hip::bundle::entries(input)),
                Self::OpenClIr => names.extend(opencl::entries_in_ir(&text())),
                Self::OpenClText => names.extend(opencl::entries_in_source(input)),
            }
        }
        made.outputs.push(loadable::entries(names).into_bytes());
        Ok(made)
    }
}
