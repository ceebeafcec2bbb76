//! Which rows of a library are built, and the `cfg`s that say so.

use kernwright_probes::{Directive, Result};

use super::toolchain::Owner;
use super::{Archive, Planner, Unit};
use crate::manifest::isa::PORTABLE;
use crate::manifest::library::LibrarySpec;

impl Planner<'_> {
    pub(super) fn library(&mut self, library: &LibrarySpec) -> Result<Archive> {
        let dispatches = library.variants.iter().any(|spec| spec.isa != PORTABLE);
        let owner = if dispatches { Owner::DispatchingLibrary } else { Owner::PlainLibrary };
        let options = self.manifest.options.then(&library.options);
        let is_open = library.gate.is_open(self.machine);
        let mut units: Vec<Unit> = Vec::new();
        for spec in &library.variants {
            let cfg = format!("{}_{}", library.name, spec.isa);
            self.notes.push(Directive::CheckCfg(format!("cfg({cfg})")));
            let Some((isa, sources)) = self.applicable(spec).ok().filter(|_| is_open) else { continue };
            match self.jobs(&isa, &sources, &options, owner)? {
                Ok(jobs) => {
                    self.notes.push(Directive::Cfg(cfg));
                    units.push(Unit { isa: isa.name, rank: isa.rank, jobs, entries: Vec::new() });
                }
                Err(reason) => {
                    self.warn(format!("the {} sources of `{}` are dropped: {reason}", isa.name, library.name))
                }
            }
        }
        let mut archive = Archive { library: Some(library.name.clone()), whole: library.whole_archive, units };
        self.offload_library(library, &mut archive)?;
        // A dispatcher written in C learns from these what Rust learns from the cfgs.
        let built = archive.units.iter().filter(|unit| unit.isa != PORTABLE);
        let macros: Vec<String> = built.map(|unit| format!("-DKERNWRIGHT_HAS_{}", unit.isa.to_uppercase())).collect();
        for job in archive.units.iter_mut().flat_map(|unit| &mut unit.jobs) {
            // An SDK that was found has defined its own.
            job.tool.args.retain(|arg| !macros.contains(arg));
            job.tool.args.extend_from_slice(&macros);
        }
        Ok(archive)
    }
}
