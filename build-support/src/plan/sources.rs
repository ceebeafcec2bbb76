//! From a manifest's paths and patterns to files.

use std::collections::HashMap;
use std::path::Path;

use glob::{MatchOptions, Pattern};
use kernwright_probes::{Error, Result};

use super::context::Context;
use super::files::{Files, RELATIVE_PATHS};
use crate::manifest::isa::Isa;
use crate::manifest::source::{SourceSpec, VariantSpec};
use crate::manifest::syntax::names;

const MAX_MATCHES: usize = 20_000;
const MAX_DEPTH: usize = 32;
/// Editors keep their lock and swap files under names that start with a dot.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
/// The folders above a file may start with a dot, as `.cargo` does.
const EXCLUDING: MatchOptions = MatchOptions { require_literal_leading_dot: false, ..MATCHING };

/// Whether the sources under an ISA's key are for this build.
pub(super) enum Applicable<'m, 's> {
    Yes { isa: &'m Isa, specs: Vec<&'s SourceSpec> },
    No(&'static str),
}

pub(super) fn applicable<'m, 's>(context: &Context<'m>, variant: &'s VariantSpec) -> Applicable<'m, 's> {
    let machine = context.machine;
    let specs: Vec<&SourceSpec> = variant.sources.iter().filter(|spec| spec.gate.is_open(machine)).collect();
    match context.manifest.isas.iter().find(|isa| isa.name == variant.isa && isa.applies_to(machine.platform())) {
        None => Applicable::No("not for this architecture"),
        Some(_) if specs.is_empty() => Applicable::No("no source for this target and these features"),
        Some(isa) => Applicable::Yes { isa, specs },
    }
}

/// Each entry of one list, with the files that are compiled by its options.
///
/// An entry gives a file up to one that names it more exactly, and to an earlier one with the same options. Otherwise
/// a file is compiled once for each entry that has it.
pub(super) fn assign<'s>(files: Files, specs: &[&'s SourceSpec]) -> Result<Vec<(&'s SourceSpec, Vec<String>)>> {
    let mut matched: Vec<(&SourceSpec, Vec<String>)> = Vec::new();
    let mut claims: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, spec) in specs.iter().enumerate() {
        let names = expand(files, spec)?;
        for name in &names {
            claims.entry(same_file(name)).or_default().push(position);
        }
        matched.push((spec, names));
    }
    for (position, (_, names)) in matched.iter_mut().enumerate() {
        names.retain(|name| {
            let rivals = claims[&same_file(name)].iter().filter(|rival| **rival != position);
            !rivals.copied().any(|rival| takes_from(specs[rival], specs[position], rival < position))
        });
    }
    Ok(matched)
}

/// One spelling for `c/a.c`, `./c/a.c` and `c//a.c`.
fn same_file(name: &str) -> String {
    let parts: Vec<&str> = name.split('/').filter(|part| !part.is_empty() && *part != ".").collect();
    parts.join("/")
}

/// Whether `rival` compiles a file in place of `spec`, where both have it.
fn takes_from(rival: &SourceSpec, spec: &SourceSpec, is_earlier: bool) -> bool {
    if rival.is_built_like(spec) {
        return is_earlier;
    }
    match (rival.is_pattern(), spec.is_pattern()) {
        // A bare path after a pattern with options says nothing new. Before it, it spares the file those options.
        (false, true) => is_earlier || !rival.is_bare(),
        (true, false) => is_earlier && spec.is_bare(),
        (true, true) => spec.is_bare() && rival.pattern != spec.pattern,
        (false, false) => false,
    }
}

/// `pattern` with every character but `*` made literal.
fn escape(pattern: &str) -> String {
    pattern.split('*').map(Pattern::escape).collect::<Vec<String>>().join("*")
}

/// The files that `spec` names, in order, spelled as in the manifest.
pub(super) fn expand(files: Files, spec: &SourceSpec) -> Result<Vec<String>> {
    let Some((fixed, _)) = spec.pattern.split_once('*') else {
        require_file(files, spec)?;
        return Ok(vec![spec.pattern.clone()]);
    };
    let base = &fixed[..fixed.rfind('/').map_or(0, |slash| slash + 1)];
    let folder = files.root.join(base);
    files.machine.watch_folder(&folder);

    let malformed = |why: glob::PatternError| spec.place.error(format!("bad pattern: {}", why.msg));
    let mut excluded: Vec<Pattern> = Vec::new();
    for pattern in &spec.exclude {
        excluded.push(Pattern::new(&escape(pattern)).map_err(malformed)?);
    }
    let start = Pattern::escape(&folder.to_string_lossy());
    let matches = |rest: &str| glob::glob_with(&Path::new(&start).join(rest).to_string_lossy(), MATCHING);
    let rest = escape(&spec.pattern[base.len()..]);
    // A loop of links is found first, since a search that matches nothing in it would hardly end.
    if let Some((above, _)) = rest.split_once("**") {
        let deepest = folder.components().count() + MAX_DEPTH;
        let mut folders = matches(&format!("{above}**")).map_err(malformed)?.flatten();
        if folders.any(|path| path.components().count() > deepest) {
            return Err(too_many(spec));
        }
    }
    // The first folder may be watched for its own names only, so each that the pattern goes through is named too.
    for (slash, _) in rest.match_indices('/') {
        for path in matches(&rest[..slash]).map_err(malformed)?.flatten() {
            if files.is_folder(&path) && !files.is_in_target_folder(&path) {
                files.machine.watch_folder(&path);
            }
        }
    }
    let mut names: Vec<String> = Vec::new();
    for entry in matches(&rest).map_err(malformed)? {
        let path = entry.map_err(|why| spec.place.error(why))?;
        let below = path.strip_prefix(&folder).unwrap_or(&path);
        let name = format!("{base}{}", below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        if names.len() == MAX_MATCHES || below.components().count() > MAX_DEPTH {
            return Err(too_many(spec));
        }
        if !files.is_folder(&path) && !excluded.iter().any(|pattern| pattern.matches_with(&name, EXCLUDING)) {
            names.push(name);
        }
    }
    if names.is_empty() {
        let error = spec.place.error(format!("no file matches `{}`", spec.pattern));
        return Err(error.help("patterns are relative to the folder of Cargo.toml"));
    }
    Ok(names)
}

fn too_many(spec: &SourceSpec) -> Error {
    let problem = format!("the pattern matches over {MAX_MATCHES} files, or folders over {MAX_DEPTH} deep");
    spec.place.error(problem).help("narrow it, and look for a symbolic link to a parent folder")
}

fn require_file(files: Files, spec: &SourceSpec) -> Result<()> {
    if files.is_file(&spec.pattern) {
        return Ok(());
    }
    let (folder, name) = spec.pattern.rsplit_once('/').unwrap_or((".", &spec.pattern));
    let siblings = files.list(folder);
    let siblings: Vec<&str> = siblings.iter().map(String::as_str).collect();
    let help = match names::nearest(name, &siblings) {
        Some((name, true)) => format!("did you mean `{name}` in that folder?"),
        _ => RELATIVE_PATHS.to_owned(),
    };
    Err(files.missing(&spec.place, "file", &spec.pattern).help(help))
}
