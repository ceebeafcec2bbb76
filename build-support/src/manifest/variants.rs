//! A library's `variants`, `sources` and `exports`: the whole library, once for each of several ISAs.

use kernwright_probes::Result;

use super::isa::{self, Isa, PORTABLE};
use super::node::{Node, Place};
use super::source::{SourceSpec, VariantSpec};
use super::syntax::names;

pub(super) const KEYS: &[&str] = &["variants", "sources", "exports"];

/// The functions that match one pattern.
#[derive(Clone, Debug)]
pub(crate) struct Export {
    pub place: Place,
    /// A name in which `*` stands for any text.
    pub pattern: String,
    /// The patterns that were written with a `!`.
    excluded: Vec<String>,
}

/// One for each name of `variants`, with all of the sources.
pub(super) fn read(table: &Node, isas: &[Isa]) -> Result<Vec<VariantSpec>> {
    let mut variants: Vec<VariantSpec> = Vec::new();
    if KEYS.iter().all(|key| table.get(key).is_none()) {
        return Ok(variants);
    }
    let list = table.require("variants", "[\"portable\", \"avx2\"]")?;
    table.require("exports", "[\"name_*\"]")?;
    let sources = SourceSpec::read_all(table, "sources")?;
    if sources.is_empty() {
        return Err(table.error("its variants have no source").help("add `sources = [\"c/*.c\"]`"));
    }
    let known = isa::names(isas);
    for node in table.items_of("variants") {
        let name = node.text()?;
        if !known.contains(&name) {
            return Err(node.error(format!("unknown instruction set {name:?}")).help(names::suggest(name, &known)));
        } else if variants.iter().any(|variant| variant.isa == name) {
            return Err(node.error(format!("{name:?} is named twice")));
        }
        let (isa, place) = (name.to_owned(), node.place.clone());
        variants.push(VariantSpec { isa, place, sources: sources.clone(), is_whole_library: true });
    }
    if !variants.iter().any(|variant| variant.isa == PORTABLE) {
        return Err(list.error("a CPU that has none of these could not run it").help("add \"portable\""));
    }
    Ok(variants)
}

pub(super) fn read_exports(table: &Node) -> Result<Vec<Export>> {
    let patterns = table.texts_of("exports")?;
    let excluded: Vec<String> = patterns.iter().filter_map(|it| it.strip_prefix('!')).map(str::to_owned).collect();
    let mut exports: Vec<Export> = Vec::new();
    for (pattern, node) in patterns.iter().zip(table.items_of("exports")) {
        if !pattern.starts_with('!') {
            exports.push(Export { place: node.place.clone(), pattern: pattern.clone(), excluded: excluded.clone() });
        }
    }
    match table.get("exports") {
        Some(node) if exports.is_empty() => {
            Err(node.error("it exports nothing").help("name the functions that callers use, as in \"name_*\""))
        }
        _ => Ok(exports),
    }
}

impl Export {
    pub fn matches(&self, name: &str) -> bool {
        fits(&self.pattern, name) && !self.excluded.iter().any(|pattern| fits(pattern, name))
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut left) = name.strip_prefix(start).and_then(|name| name.strip_suffix(end)) else { return false };
    for part in middle.split('*') {
        match left.split_once(part) {
            Some((_, after)) => left = after,
            None => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn a_star_means_what_it_does_in_a_path(pattern in r"\*?([ab_]{1,2}\*?){0,3}", name in "[ab_]{0,6}") {
            prop_assert_eq!(fits(&pattern, &name), glob::Pattern::new(&pattern).unwrap().matches(&name));
        }
    }
}
