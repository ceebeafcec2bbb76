//! Kernels' device code: which modules a build embeds, and making their images.

mod includes;
mod opencl;

use std::path::PathBuf;

use kernwright_probes::{Machine, Result};

use crate::generate::KernelPlan;
pub(crate) use crate::generate::{Devices, Module, image_name};
use crate::manifest::device::{DeviceSpec, OPENCL};
use crate::manifest::kernel::Kernel;
use crate::manifest::source::Options;
use crate::{Manifest, Plan};

/// As in `kernwright-runtime`.
const MAX_PARAMETERS: usize = 32;

impl Devices {
    pub fn plan(manifest: &Manifest, machine: &Machine, kernels: &[KernelPlan]) -> Result<Self> {
        let (name, version) = machine.package();
        let table = manifest.table.is_on(machine).then(|| format!("{name} {version}"));
        let mut modules: Vec<Module> = Vec::new();
        for KernelPlan { kernel, .. } in kernels {
            for spec in kernel.devices.iter().filter(|spec| spec.gate.is_open(machine)) {
                let outer = manifest.options.then(&kernel.options);
                let options = Options { include: outer.include, defines: outer.defines, ..Options::default() };
                let (options, entry) = (options.then(&spec.options), (kernel.name.clone(), kernel.name.clone()));
                match modules.iter_mut().find(|module| module.is_made_by(spec, &options)) {
                    Some(module) => module.entries.push(entry),
                    None => {
                        let (text, checks) = Default::default();
                        modules.push(Module { spec: spec.clone(), options, entries: vec![entry], text, checks });
                    }
                }
            }
        }
        for module in &mut modules {
            if !manifest.root.join(&module.spec.source).is_file() {
                let error = module.spec.place.missing("file", &manifest.root, &module.spec.source);
                return Err(error.help("paths are relative to the folder of Cargo.toml"));
            }
            if module.spec.backend == OPENCL {
                opencl::prepare(module, manifest, machine)?;
            }
        }
        let devices = Self { table, modules };
        kernels.iter().try_for_each(|plan| devices.check(&plan.kernel, kernels))?;
        Ok(devices)
    }

    fn check(&self, kernel: &Kernel, kernels: &[KernelPlan]) -> Result<()> {
        let signature = &kernel.signature;
        if self.describes(kernel) && signature.arguments.len() >= MAX_PARAMETERS {
            let problem = format!("a kernel in a table or on a device has fewer than {MAX_PARAMETERS} arguments");
            return Err(kernel.place.error(problem).help("pass some of its numbers in a slice"));
        }
        for (_, spec, _) in self.code_of(kernel) {
            for (_, packed) in signature.packed_arguments() {
                let mut makers = kernels.iter().map(|plan| &plan.kernel).filter(|maker| maker.makes(&packed.layout));
                if !makers.any(|maker| self.code_of(maker).iter().any(|(_, theirs, _)| theirs.backend == spec.backend))
                {
                    let problem =
                        format!("it reads `{}`, but the kernel that makes it has no such code", packed.layout);
                    return Err(spec
                        .place
                        .error(problem)
                        .help(format!("give both `{}`, with one `feature`", spec.backend)));
                }
            }
        }
        Ok(())
    }

    /// Its part of the printed plan.
    pub fn describe(&self, kernel: &Kernel) -> String {
        let mut text = String::new();
        for (position, spec, _) in self.code_of(kernel) {
            let global: Vec<String> = spec.global.iter().map(ToString::to_string).collect();
            let words = self.modules[position].words().join(" ");
            let line = format!("{}: global [{}], local {:?} {words}", spec.backend, global.join(", "), spec.local);
            text += &format!("  {}\n    {}\n", line.trim_end(), spec.source);
        }
        text
    }
}

impl Module {
    fn is_made_by(&self, spec: &DeviceSpec, options: &Options) -> bool {
        let folders = |options: &Options| options.include.iter().map(|(folder, _)| folder.clone()).collect::<Vec<_>>();
        (self.spec.backend, &self.spec.source, self.spec.clang) == (spec.backend, &spec.source, spec.clang)
            && (&self.options.defines, &self.options.flags) == (&options.defines, &options.flags)
            && folders(&self.options) == folders(options)
    }

    /// Its options, as a compiler takes them.
    pub fn words(&self) -> Vec<String> {
        let mut words: Vec<String> = self.options.include.iter().map(|(folder, _)| format!("-I{folder}")).collect();
        words.extend(self.options.defines.iter().map(|define| format!("-D{define}")));
        words.extend_from_slice(&self.options.flags);
        words
    }
}

/// Makes the image of each OpenCL module. CUDA's are compiled with the rest of the build.
pub(crate) fn build(plan: &Plan, machine: &Machine) -> Result<()> {
    for (position, module) in plan.devices.modules.iter().enumerate() {
        let image: PathBuf = machine.out_dir().join(image_name(position));
        if plan.docs_only || module.spec.backend == OPENCL {
            crate::execute::write_if_changed(&image, &module.text)?;
        }
        if !plan.docs_only && module.spec.backend == OPENCL {
            opencl::check_with_clang(module, &plan.manifest, machine, &image)?;
        }
    }
    Ok(())
}
