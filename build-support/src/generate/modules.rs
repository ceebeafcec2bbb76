//! Kernels' device code, as the generated Rust embeds it.

use crate::abi::Definition;
use crate::manifest::Manifest;
use crate::manifest::device::DeviceSpec;
use crate::manifest::kernel::Kernel;
use crate::manifest::source::Options;

/// What a build generates for `kernwright-runtime`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Devices {
    /// The owner's name in `TABLE`, if there is to be one.
    pub table: Option<String>,
    pub modules: Vec<Module>,
}

/// One source under one set of options, which is built once for all the kernels that it defines.
#[derive(Clone, Debug)]
pub(crate) struct Module {
    /// That of its first kernel.
    pub spec: DeviceSpec,
    /// With the outer `include` and `defines`.
    pub options: Options,
    /// Each kernel's name, and that of its entry.
    pub entries: Vec<(String, String)>,
    /// For OpenCL, the source with all that it includes.
    pub text: String,
    /// For OpenCL, code that compiles after `text` only if the definitions match the signatures.
    pub checks: String,
}

impl Devices {
    /// For each backend that `kernel` is built for: its module's position, its keys and its entry's name.
    pub fn code_of<'a>(&'a self, kernel: &'a Kernel) -> Vec<(usize, &'a DeviceSpec, &'a str)> {
        let mut found: Vec<(usize, &DeviceSpec, &str)> = Vec::new();
        for (position, module) in self.modules.iter().enumerate() {
            let spec = kernel.devices.iter().find(|spec| spec.backend == module.spec.backend);
            if let (Some(spec), Some((_, entry))) = (spec, module.entries.iter().find(|(name, _)| *name == kernel.name))
            {
                found.push((position, spec, entry));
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
    /// The kernels that it defines.
    pub fn kernels<'a>(&self, manifest: &'a Manifest) -> Vec<&'a Kernel> {
        manifest.kernels.iter().filter(|kernel| self.entries.iter().any(|(name, _)| *name == kernel.name)).collect()
    }

    /// The function of each kernel that it defines.
    pub fn definitions<'a>(&'a self, manifest: &'a Manifest) -> Vec<Definition<'a>> {
        let entries = self.kernels(manifest).into_iter().zip(&self.entries);
        entries.map(|(kernel, (_, entry))| Definition::new(kernel, entry)).collect()
    }
}

/// Where the generated code finds the image of the module at `position`, below `OUT_DIR`.
pub(crate) fn image_name(position: usize) -> String {
    format!("devices/{position}.image")
}
