//! Which rows of a library are built, and the `cfg`s that say so.

use kernwright_probes::{Directive, Result};

use super::context::Context;
use super::draft::Draft;
use super::sources::{self, Applicable};
use super::toolchain::{self, Attempt, Owner};
use super::{detection, variants};
use crate::generate::Contents;
use crate::isolate::{Role, Unit};
use crate::manifest::isa::{Isa, PORTABLE};
use crate::manifest::library::LibrarySpec;
use crate::model::{Job, add_arguments};

/// The sources of a library for one ISA.
struct Row<'a> {
    isa: &'a Isa,
    jobs: Vec<Job>,
}

pub(super) fn plan(
    context: &Context,
    draft: &mut Draft,
    contents: &mut Contents,
    library: &LibrarySpec,
) -> Result<Vec<Unit>> {
    let mut rows = rows(context, draft, library)?;
    let mut variants = variants::build(context, draft, contents, library)?;
    #[cfg(feature = "devices")]
    let devices = super::backends::library_parts(context, draft, library)?;

    // A dispatcher written in C learns from these what Rust learns from the cfgs.
    let mut built: Vec<&str> = rows.iter().map(|row| row.isa.name.as_str()).filter(|isa| *isa != PORTABLE).collect();
    #[cfg(feature = "devices")]
    for part in &devices {
        built.push(part.backend);
        for row in &mut rows {
            part.offer_headers(&mut row.jobs);
        }
        for variant in &mut variants {
            part.offer_headers(&mut variant.jobs);
        }
    }
    let macros: Vec<String> = built.iter().map(|name| format!("-DKERNWRIGHT_HAS_{}", name.to_uppercase())).collect();

    let mut units: Vec<Unit> = Vec::new();
    let role = Role::Row { library: library.name.clone() };
    if !built.is_empty() || !rows.is_empty() || !variants.is_empty() {
        draft.section(format!("library {}", library.name));
    }
    for Row { isa, mut jobs } in rows {
        add_arguments(&mut jobs, &macros);
        let objects = draft.compile(jobs);
        let detection = detection::choose(isa, context.machine, contents.std).ok();
        units.push(Unit { role: role.clone(), isa: isa.clone(), detection, is_whole: library.whole_archive, objects });
    }
    for variants::Variant { isa, detection, mut jobs } in variants {
        add_arguments(&mut jobs, &macros);
        let (role, objects) = (Role::Variant { library: library.name.clone() }, draft.compile(jobs));
        units.push(Unit {
            role,
            isa: isa.clone(),
            detection: Some(detection),
            is_whole: library.whole_archive,
            objects,
        });
    }
    #[cfg(feature = "devices")]
    for part in devices {
        let is_whole = library.whole_archive || part.is_whole;
        let objects = part.add_steps(draft, &macros);
        units.push(Unit {
            role: role.clone(),
            isa: context.manifest.portable().clone(),
            detection: None,
            is_whole,
            objects,
        });
    }
    Ok(units)
}

fn rows<'a>(context: &Context<'a>, draft: &mut Draft, library: &LibrarySpec) -> Result<Vec<Row<'a>>> {
    let dispatches = library.variants.iter().any(|spec| spec.isa != PORTABLE);
    let owner = if dispatches { Owner::DispatchingLibrary } else { Owner::PlainLibrary };
    let options = context.manifest.options.then(&library.options);
    let mut rows: Vec<Row> = Vec::new();
    for spec in library.variants.iter().filter(|spec| !spec.is_whole_library) {
        let cfg = format!("{}_{}", library.name, spec.isa);
        draft.directives.push(Directive::CheckCfg(format!("cfg({cfg})")));
        if !library.gate.is_open(context.machine) {
            continue;
        }
        let Applicable::Yes { isa, specs } = sources::applicable(context, spec) else { continue };
        match toolchain::jobs(context, isa, &specs, &options, owner)? {
            Attempt::Built(jobs) => {
                draft.directives.push(Directive::Cfg(cfg));
                rows.push(Row { isa, jobs });
            }
            Attempt::Dropped(lack) => draft.drop_variant(&library.name, spec, &lack)?,
        }
    }
    Ok(rows)
}
