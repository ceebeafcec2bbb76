//! Kernels' device code, as the generated Rust embeds it.

use crate::abi::{Definition, Parameter, Passed};
use crate::manifest::Manifest;
use crate::manifest::device::{BACKENDS, DeviceSpec, OPENCL, StepSpec};
use crate::manifest::kernel::Kernel;
use crate::manifest::source::Options;

/// What a build generates for `kernwright-runtime`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Devices {
    /// The owner's name in `TABLE`, if there is to be one.
    pub table: Option<String>,
    pub modules: Vec<Module>,
}

/// One source under one set of options, which is built once for all the cases that it serves.
#[derive(Clone, Debug)]
pub(crate) struct Module {
    /// That of its first case.
    pub spec: DeviceSpec,
    /// With the outer `include` and `defines`.
    pub options: Options,
    /// Each case, as its kernel's name and its position among that kernel's `devices`.
    pub cases: Vec<(String, usize)>,
    /// For OpenCL, each entry whose name a built-in function has, and the name that it gets.
    pub renamed: Vec<(String, String)>,
    /// For OpenCL, the source with all that it includes.
    pub text: String,
    /// For OpenCL, code that compiles after `text` only if the definitions match the signatures.
    pub checks: String,
}

/// A case that is built, and the position of its module.
pub(crate) type BuiltCase<'a> = (&'a DeviceSpec, usize);

impl Devices {
    /// Each backend that `kernel` is built for, with its cases in order.
    pub fn code_of<'a>(&self, kernel: &'a Kernel) -> Vec<(&'static str, Vec<BuiltCase<'a>>)> {
        let mut found: Vec<(&str, Vec<BuiltCase>)> = Vec::new();
        for backend in BACKENDS {
            let mut cases: Vec<BuiltCase> = Vec::new();
            for (index, spec) in kernel.devices.iter().enumerate().filter(|(_, spec)| spec.backend == *backend) {
                let has_case =
                    |module: &Module| module.cases.iter().any(|case| case.1 == index && case.0 == kernel.name);
                cases.extend(self.modules.iter().position(has_case).map(|module| (spec, module)));
            }
            if !cases.is_empty() {
                found.push((backend, cases));
            }
        }
        found
    }

    /// Whether the generated code describes `kernel` to the runtime.
    pub fn describes(&self, kernel: &Kernel) -> bool {
        (self.table.is_some() && !kernel.signature.is_unsafe) || !self.code_of(kernel).is_empty()
    }
}

impl Module {
    /// Each launch of one of its entries.
    pub fn steps<'a>(&self, manifest: &'a Manifest) -> Vec<(&'a Kernel, &'a DeviceSpec, &'a StepSpec)> {
        let mut steps: Vec<(&Kernel, &DeviceSpec, &StepSpec)> = Vec::new();
        for (name, index) in &self.cases {
            let kernel = manifest.kernels.iter().find(|kernel| kernel.name == *name).expect("a case has its kernel");
            let spec = &kernel.devices[*index];
            steps.extend(spec.steps.iter().map(|step| (kernel, spec, step)));
        }
        steps
    }

    /// The name that a step's function has in the image.
    pub fn entry<'a>(&'a self, step: &'a StepSpec) -> &'a str {
        self.renamed.iter().find(|(written, _)| *written == step.entry).map_or(&step.entry, |(_, given)| given)
    }

    /// The function of each of its steps.
    pub fn definitions<'a>(&'a self, manifest: &'a Manifest) -> Vec<Definition<'a>> {
        let mut definitions: Vec<Definition> = Vec::new();
        for (kernel, spec, step) in self.steps(manifest) {
            let mut definition = Definition::new(kernel, self.entry(step));
            for array in &spec.scratch {
                definition.extra.push(Parameter { name: &array.name, passed: Passed::to(&array.element, true) });
            }
            if let Some(array) = step.shared.as_ref().filter(|_| spec.backend == OPENCL) {
                definition.extra.push(Parameter { name: &array.name, passed: Passed::Local(&array.element) });
            }
            definitions.push(definition);
        }
        definitions
    }
}

/// Where the generated code finds the image of the module at `position`, below `OUT_DIR`.
pub(crate) fn image_name(position: usize) -> String {
    format!("devices/{position}.image")
}
