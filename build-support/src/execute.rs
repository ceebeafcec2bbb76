//! Carries a plan out.

use std::fs;
use std::path::Path;

use kernwright_probes::{Directive, Error, Machine, Result};

use crate::compile::Workshop;
use crate::{Plan, generate};

impl Plan {
    /// Compiles, archives and generates, all under `OUT_DIR`.
    ///
    /// Returns what Cargo must be told: the plan's [directives](Self::directives), the compilers' warnings, and the
    /// triggers for everything that was consulted.
    pub fn execute(&self, machine: &Machine) -> Result<Vec<Directive>> {
        if machine.is_fixture() {
            return Err(Error::new("a fixture starts no process, so it can only plan").help("use `Machine::real()`"));
        }
        let mut directives = self.directives.clone();
        let mut prefix = self.prefix.clone();
        if self.docs_only {
            crate::bindings::build(self, machine, &Workshop::open(&self.manifest.root, machine)?)?;
        } else {
            self.offload.generate(&self.manifest.root, machine)?;
            let workshop = Workshop::open(&self.manifest.root, machine)?;
            let objects = workshop.compile_and_link(&[self.jobs(), self.offload.jobs()].concat())?;
            self.offload.write(&objects[self.jobs().len()..], machine)?;
            prefix = workshop.archive(self, &objects)?;
            crate::bindings::build(self, machine, &workshop)?;
            directives.extend(workshop.close().into_iter().map(Directive::Warning));
            write_if_changed(&machine.out_dir().join("compile_commands.json"), &self.compile_commands())?;
            self.sdks.write()?;
        }
        crate::device::build(self, machine)?;
        let contents = generate::Contents {
            manifest: self.manifest.clone(),
            target: self.target.clone(),
            std: self.std,
            kernels: self.kernels.clone(),
            devices: self.devices.clone(),
            bindings: self.bindings.iter().map(|bindings| bindings.module()).collect(),
        };
        for (name, text) in generate::files(&contents, &prefix) {
            write_if_changed(&machine.out_dir().join(name), &text)?;
        }
        directives.extend(machine.triggers());
        Ok(directives)
    }
}

pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).and_then(|()| fs::write(path, text)).map_err(|cause| Error::io("write", path, &cause))
}
