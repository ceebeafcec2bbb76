//! Whole libraries, built once for each of several ISAs. Generated code stands for their exports, and calls one variant.

use std::collections::HashSet;

use kernwright_probes::object::{Binding, Holds};
use kernwright_probes::{Error, Result};

use super::listed::{self, Listed, Member};
use super::{Isolation, Outcome, Role, startup};
use crate::manifest::variants::Export;

pub(super) fn isolate(isolation: &Isolation, all: &[Listed], outcome: &mut Outcome) -> Result<()> {
    let mut taken: HashSet<String> = HashSet::new();
    for listed in all {
        if matches!(listed.unit.role, Role::Row { .. }) {
            for symbol in listed.offered() {
                if symbol.binding == Binding::Strong {
                    taken.insert(symbol.name.clone());
                }
            }
        }
    }
    for (position, library) in isolation.contents.libraries.iter().enumerate() {
        let is_own =
            |listed: &&Listed| matches!(&listed.unit.role, Role::Variant { library: name } if *name == library.name);
        let variants: Vec<&Listed> = all.iter().filter(is_own).collect();
        if variants.is_empty() {
            // Only documentation is built.
            continue;
        }
        let exports = exported_symbols(isolation, &library.exports, &variants)?;
        if let Some(name) = exports.iter().find(|name| !taken.insert((*name).clone())) {
            let error = Error::new(format!("`{name}` is defined twice"));
            return Err(error
                .detail(format!(
                    "`{}` exports it, and sources outside its variants define or export it too",
                    library.name
                ))
                .help("rename one, or narrow `exports`"));
        }
        for variant in &variants {
            isolate_variant(isolation, position, variant, &exports, outcome)?;
        }
        outcome.contents.libraries[position].symbols = exports;
    }
    Ok(())
}

/// `library` is the position of the variant's library in the contents.
fn isolate_variant(
    isolation: &Isolation,
    library: usize,
    variant: &Listed,
    exports: &[String],
    outcome: &mut Outcome,
) -> Result<()> {
    let members: Vec<&Member> = variant.members.iter().collect();
    listed::reject_duplicates(&members, &|_| true)?;
    let planned = &isolation.contents.libraries[library];
    let suffix = isolation.suffix(&variant.unit.isa, &planned.name);
    let mut edits = variant.all_private(&suffix);
    let mut startup: Option<usize> = None;
    if planned.variants.len() == 1 {
        // Every CPU of the target has it, so it needs nothing in between.
        for name in exports {
            edits.renames.remove(name);
        }
    } else {
        startup = startup::add(&members, &suffix, &mut outcome.contents)?;
    }
    let deferred_by = startup.map(|_| suffix.as_str());
    outcome.objects[variant.position] = variant.rewrite(edits, deferred_by, isolation.contents.target.format())?;

    let mut linked = outcome.contents.libraries[library].variants.iter_mut();
    let linked = linked.find(|linked| linked.isa.name == variant.unit.isa.name).expect("each unit has its variant");
    (linked.suffix, linked.startup) = (suffix, startup);
    Ok(())
}

/// The symbols of the functions that `exports` match, each of which every variant must define.
fn exported_symbols(isolation: &Isolation, exports: &[Export], variants: &[&Listed]) -> Result<Vec<String>> {
    let lead = listed::symbol_lead(&isolation.contents.target);
    let functions: Vec<HashSet<&str>> = variants.iter().map(|variant| functions(variant)).collect();
    let mut exported: Vec<String> = Vec::new();
    for export in exports {
        let mut matched: Vec<String> = Vec::new();
        for defined in &functions {
            for symbol in defined {
                if export.matches(symbol.strip_prefix(lead).unwrap_or(symbol)) {
                    matched.push((*symbol).to_owned());
                }
            }
        }
        matched.sort_unstable();
        if matched.is_empty() {
            let error = export.place.error(format!("no function of the sources matches `{}`", export.pattern));
            return Err(error
                .help("only functions are exported, and none that is `static` or `inline`; C++ needs `extern \"C\"`"));
        }
        for name in matched {
            if let Some(lacking) = functions.iter().position(|defined| !defined.contains(name.as_str())) {
                let problem = format!("the {} variant does not define `{name}`", variants[lacking].unit.isa.name);
                return Err(export
                    .place
                    .error(problem)
                    .help("define it in every variant, or leave it out with \"!NAME\""));
            }
            exported.push(name);
        }
    }
    exported.sort_unstable();
    exported.dedup();
    Ok(exported)
}

/// Those that the variant's sources define in their own right.
fn functions<'a>(variant: &'a Listed) -> HashSet<&'a str> {
    let mut functions: HashSet<&str> = HashSet::new();
    for symbol in variant.offered() {
        let is_assembled_plainly =
            symbol.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_?@$".contains(&byte));
        if symbol.holds == Holds::Code && symbol.binding != Binding::Inline && is_assembled_plainly {
            functions.insert(&symbol.name);
        }
    }
    functions
}
