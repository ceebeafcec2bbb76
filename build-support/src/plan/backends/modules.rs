//! Kernels' device code: which modules a build embeds.

use kernwright_probes::Result;

use super::{cuda, hexagon, opencl};
use crate::generate::{Contents, Devices, KernelPlan, Module, image_name};
use crate::manifest::device::{CUDA, DeviceSpec, HEXAGON, OPENCL};
use crate::manifest::kernel::Kernel;
use crate::manifest::source::Options;
use crate::manifest::syntax::expr::Expr;
use crate::model::SourceKind;
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::files::RELATIVE_PATHS;
use crate::plan::flags;

/// As in `kernwright-runtime`.
const MAX_PARAMETERS: usize = 32;

/// Adds the modules of the kernels in `contents` to it, and the steps that make their images to `draft`.
pub(in crate::plan) fn plan_modules(context: &Context, draft: &mut Draft, contents: &mut Contents) -> Result<()> {
    contents.devices.modules = gather(context, &contents.kernels)?;
    for planned in &contents.kernels {
        check(&contents.devices, &planned.kernel, &contents.kernels)?;
    }
    let modules = &mut contents.devices.modules;
    let is_docs = context.machine.is_docs_rs();
    for sdk in [CUDA, HEXAGON] {
        if !is_docs && context.manifest.names_sdk(sdk) && context.sdks.get(sdk).is_none() {
            // It is optional and absent, which was reported, or its own table turns it off.
            modules.retain(|module| module.spec.backend != sdk);
        }
    }
    let has_cuda = !is_docs && modules.iter().any(|module| module.spec.backend == CUDA);
    let toolkit = if has_cuda { Some(cuda::image_toolkit(context, draft)?) } else { None };
    for (position, module) in modules.iter_mut().enumerate() {
        draft.section(format!("{} module {}", module.spec.backend, module.spec.source));
        let image = image_name(position);
        match &toolkit {
            _ if module.spec.backend == OPENCL => opencl::plan_image(context, draft, module, &image)?,
            _ if module.spec.backend == HEXAGON && !is_docs => {
                hexagon::plan_image(context, draft, module, draft.output(&image))?;
                continue;
            }
            Some(toolkit) => {
                context.files.require_folders(&module.options)?;
                cuda::plan_image(context, draft, toolkit, module, draft.output(&image))?;
            }
            None => drop(draft.write(&image, "")),
        }
        describe(context, draft, module);
    }
    Ok(())
}

/// One module for each source and set of options.
fn gather(context: &Context, kernels: &[KernelPlan]) -> Result<Vec<Module>> {
    let mut modules: Vec<Module> = Vec::new();
    for KernelPlan { kernel, .. } in kernels {
        for (index, spec) in kernel.devices.iter().enumerate().filter(|(_, spec)| spec.gate.is_open(context.machine)) {
            if !context.files.is_file(&spec.source) {
                return Err(context.files.missing(&spec.place, "file", &spec.source).help(RELATIVE_PATHS));
            }
            let outer = context.manifest.options.then(&kernel.options);
            let options = Options { include: outer.include, defines: outer.defines, ..Options::default() };
            let options = options.then(&spec.options);
            let case = (kernel.name.clone(), index);
            match modules.iter_mut().find(|module| is_made_by(module, spec, &options)) {
                Some(module) => module.cases.push(case),
                None => {
                    let (renamed, text, checks) = Default::default();
                    modules.push(Module { spec: spec.clone(), options, cases: vec![case], renamed, text, checks });
                }
            }
        }
    }
    Ok(modules)
}

fn is_made_by(module: &Module, spec: &DeviceSpec, options: &Options) -> bool {
    (module.spec.backend, &module.spec.source, module.spec.clang) == (spec.backend, &spec.source, spec.clang)
        && module.spec.min_arch == spec.min_arch
        && module.options.is_same_as(options)
}

fn check(devices: &Devices, kernel: &Kernel, kernels: &[KernelPlan]) -> Result<()> {
    if devices.describes(kernel) && kernel.signature.arguments.len() >= MAX_PARAMETERS {
        let problem = format!("a kernel in a `TABLE` or on a device has fewer than {MAX_PARAMETERS} arguments");
        return Err(kernel.place.error(problem).help("pass some of its numbers in a slice"));
    }
    for (backend, cases) in devices.code_of(kernel) {
        let (spec, _) = cases[0];
        let has_code = |maker: &Kernel| devices.code_of(maker).iter().any(|(its, _)| *its == backend);
        for (_, packed) in kernel.signature.packed_arguments() {
            if !kernels.iter().any(|maker| maker.kernel.makes(&packed.layout) && has_code(&maker.kernel)) {
                let problem = format!("it reads `{}`, but the kernel that makes it has no such code", packed.layout);
                return Err(spec
                    .place
                    .error(problem)
                    .help(format!("give both `{}`, with one `feature`", spec.backend)));
            }
        }
    }
    Ok(())
}

/// Notes the module's options, and how each of its entries is launched.
fn describe(context: &Context, draft: &mut Draft, module: &Module) {
    let options = [flags::from_options(&module.options, SourceKind::Cxx, false), module.options.flags.clone()].concat();
    if module.spec.backend == OPENCL && !options.is_empty() {
        draft.note(format!("options: {}", options.join(" ")));
    }
    let list = |lengths: &[Expr]| lengths.iter().map(ToString::to_string).collect::<Vec<String>>().join(", ");
    for (kernel, spec, step) in module.steps(context.manifest) {
        let mut line = format!("{}: global [{}], local [{}]", step.entry, list(&step.global), list(&step.local));
        if let Some(shared) = &step.shared {
            line += &format!(", shared [{}; {}]", shared.element.name, shared.length);
        }
        if kernel.devices.iter().filter(|other| other.backend == spec.backend).count() > 1 {
            line += &format!(", in the case `{}` of {}", spec.case, kernel.name);
        }
        draft.note(line);
    }
}
