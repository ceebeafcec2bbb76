//! Which of a library's `variants` are built.

use kernwright_probes::{Directive, Result};

use super::context::Context;
use super::detection;
use super::draft::Draft;
use super::sources::{self, Applicable};
use super::toolchain::{self, Attempt, Lack, Owner};
use crate::generate::{Contents, Detection, LibraryPlan, LibraryVariant, trampolines};
use crate::manifest::isa::{Isa, PORTABLE};
use crate::manifest::library::LibrarySpec;
use crate::manifest::source::{SourceSpec, VariantSpec};
use crate::model::Job;

/// All of a library's `sources`, for one ISA.
pub(super) struct Variant<'a> {
    pub isa: &'a Isa,
    pub detection: Detection,
    pub jobs: Vec<Job>,
}

/// The variants that this target can have, best first. They are added to `contents`.
pub(super) fn build<'a>(
    context: &Context<'a>,
    draft: &mut Draft,
    contents: &mut Contents,
    library: &LibrarySpec,
) -> Result<Vec<Variant<'a>>> {
    let mut candidates: Vec<(&VariantSpec, &Isa, Vec<&SourceSpec>)> = Vec::new();
    for spec in library.variants.iter().filter(|spec| spec.is_whole_library) {
        declare(draft, Directive::CheckCfg(format!("cfg({}_{})", library.name, spec.isa)));
        match sources::applicable(context, spec) {
            _ if !library.gate.is_open(context.machine) => {}
            Applicable::Yes { isa, specs } => {
                let better = candidates.iter().filter(|(_, other, _)| other.rank >= isa.rank).count();
                candidates.insert(better, (spec, isa, specs));
            }
            Applicable::No(reason) if spec.isa == PORTABLE => {
                return Err(spec.place.error(reason).help("add one, or give the whole library a condition"));
            }
            Applicable::No(_) => {}
        }
    }

    let mut variants: Vec<Variant> = Vec::new();
    for (spec, isa, specs) in candidates {
        if !variants.is_empty() && !trampolines::exist_for(context.machine.platform()) {
            break;
        }
        match attempt(context, library, isa, &specs, contents.std)? {
            Attempt::Built(variant) => {
                declare(draft, Directive::Cfg(format!("{}_{}", library.name, isa.name)));
                variants.push(variant);
            }
            Attempt::Dropped(lack) => draft.drop_variant(&library.name, spec, &lack)?,
        }
    }
    if !variants.is_empty() {
        let unlinked = |variant: &Variant| LibraryVariant {
            isa: variant.isa.clone(),
            detection: variant.detection.clone(),
            suffix: String::new(),
            startup: None,
        };
        let (name, exports) = (library.name.clone(), library.exports.clone());
        let variants = variants.iter().map(unlinked).collect();
        contents.libraries.push(LibraryPlan { name, variants, exports, symbols: Vec::new() });
    }
    Ok(variants)
}

/// A row of the library may have given the same `cfg`.
fn declare(draft: &mut Draft, directive: Directive) {
    if !draft.directives.contains(&directive) {
        draft.directives.push(directive);
    }
}

fn attempt<'a>(
    context: &Context,
    library: &LibrarySpec,
    isa: &'a Isa,
    specs: &[&SourceSpec],
    std: bool,
) -> Result<Attempt<Variant<'a>>> {
    let detection = match detection::choose(isa, context.machine, std) {
        Ok(Detection::Always) => Detection::Always,
        Ok(detection) if trampolines::exist_for(context.machine.platform()) => detection,
        Ok(_) => {
            let reason = "on this architecture a library has one variant, the best that the target's features allow";
            return Ok(Attempt::Dropped(Lack::Target(reason.to_owned())));
        }
        Err(reason) => return Ok(Attempt::Dropped(Lack::Target(reason))),
    };
    let mut options = context.manifest.options.then(&library.options);
    options.defines.push(format!("KERNWRIGHT_ISA_{}", isa.name.to_uppercase()));
    Ok(match toolchain::jobs(context, isa, specs, &options, Owner::LibraryVariant)? {
        Attempt::Built(jobs) => Attempt::Built(Variant { isa, detection, jobs }),
        Attempt::Dropped(lack) => Attempt::Dropped(lack),
    })
}
