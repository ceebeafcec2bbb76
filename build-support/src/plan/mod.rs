//! From a manifest and a machine to the steps of a build. Nothing here writes an output.

mod ambient;
mod archiver;
mod assembler;
#[cfg(feature = "devices")]
mod backends;
mod bindings;
mod checks;
mod configure;
mod context;
mod dependents;
mod detection;
mod draft;
mod features;
mod files;
mod flags;
mod folders;
pub(crate) mod from_cc;
mod instructions;
#[cfg(feature = "kernels")]
mod kernel;
mod library;
mod link;
mod lto;
mod prebuilt;
mod profile;
mod sdk;
mod sources;
mod toolchain;
mod trials;
mod unity;
mod variants;
mod yasm;

use kernwright_probes::{Machine, Result};

use crate::generate::Contents;
use crate::isolate::Unit;
use crate::manifest::Manifest;
use crate::model::Plan;
use context::Context;
use draft::Draft;
use sdk::Sdks;

impl Manifest {
    /// Decides what to compile, generate and link on `machine`. It may make trial compiles, and builds nothing.
    pub fn plan(&self, machine: &Machine) -> Result<Plan> {
        for file in &self.files {
            machine.watch(file);
        }
        features::check(self, machine)?;
        let mut draft = Draft::new("kernwright", &self.root, machine);
        let std = self.std.is_on(machine);
        draft.introduce(format!("target {}{}", machine.platform().triple, if std { "" } else { ", no_std" }));
        let sdks = Sdks::find(self, machine, &mut draft)?;
        let located = folders::locate(&configure::with_sdks(self, &sdks, machine)?, machine)?;
        let early = Context::new(&located, machine, sdks);
        let manifest = &configure::finish(&early, &mut draft)?;
        let context = Context { manifest, ..early };

        let mut contents = Contents::new(manifest, machine.platform(), std);
        let mut units: Vec<Unit> = Vec::new();
        #[cfg(feature = "kernels")]
        units.extend(kernel::plan_all(&context, &mut draft, &mut contents)?);
        for library in &manifest.libraries {
            units.extend(library::plan(&context, &mut draft, &mut contents, library)?);
        }
        #[cfg(feature = "devices")]
        {
            backends::plan_modules(&context, &mut draft, &mut contents)?;
            contents.device_items = backends::plan_loadable(&context, &mut draft)?;
            backends::finish_stage(&context, &mut draft)?;
        }
        contents.bindings = bindings::plan_all(&context, &mut draft, &units)?;
        dependents::plan(&context, &mut draft)?;
        for warning in context.toolchain.warnings() {
            draft.warn(warning);
        }
        link::plan(&context, &mut draft, units, contents)?;
        Ok(draft.finish(&manifest.folders, context.sdks))
    }
}
