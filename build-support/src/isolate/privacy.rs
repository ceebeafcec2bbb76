//! Decides which symbols are renamed, so that no ISA's code can stand in for another's.

use std::collections::{HashMap, HashSet};

use kernwright_probes::{Error, ObjectFormat, Result, Target};

use super::Unit;
use super::symbols::{Binding, Renames, Symbol};
use crate::generate::entry_symbol;

/// A unit, and the symbols of each of its objects.
pub(super) struct Listed<'a> {
    pub unit: &'a Unit,
    pub symbols: Vec<Vec<Symbol>>,
}

impl Listed<'_> {
    fn defined(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().flatten().filter(|symbol| symbol.binding != Binding::Undefined)
    }
}

/// Makes every symbol of a kernel's variant its own.
pub(super) fn for_kernel(listed: &Listed, entries: &[String], prefix: &str, target: &Target) -> Result<Renames> {
    reject_duplicates(&[listed])?;
    let unit = listed.unit;
    let has_underscore =
        target.format() == ObjectFormat::MachO || (target.format() == ObjectFormat::Coff && target.arch == "x86");
    let lead = if has_underscore { "_" } else { "" };
    let own = entry_symbol(prefix, &entries[0], &unit.isa.name);
    let mut renames: Renames =
        listed.defined().map(|symbol| (symbol.name.clone(), format!("{lead}{own}__{}", symbol.name))).collect();
    for kernel in entries {
        // Assembly, which no prototype checks, may spell its entry either way on any system.
        let mut spellings = vec![format!("{lead}{kernel}")];
        if unit.objects.iter().map(|object| &object.job).any(|job| job.kind.is_assembly()) {
            spellings.extend([kernel.clone(), format!("_{kernel}")]);
        }
        let Some(name) = spellings.into_iter().find(|name| renames.contains_key(name)) else {
            let sources: Vec<&str> =
                unit.objects.iter().map(|object| &object.job).map(|job| job.source.as_str()).collect();
            let defined: Vec<&str> = listed.defined().map(|symbol| symbol.name.as_str()).take(12).collect();
            return Err(Error::new(format!("the {} variant of `{kernel}` does not define `{kernel}`", unit.isa.name))
                .detail(format!("sources: {}\nthey define: {}", sources.join(", "), defined.join(", ")))
                .help("name the function after the kernel, and make it neither `static` nor `inline`; assembly needs `.globl`"));
        };
        renames.insert(name, format!("{lead}{}", entry_symbol(prefix, kernel, &unit.isa.name)));
    }
    Ok(renames)
}

/// A library keeps its symbols, but the linker would keep only one ISA's copy of each template, inline function and
/// virtual table. So each row above `portable` gets copies under names of its own. Static data stays shared.
pub(super) fn for_library(rows: &[&Listed], prefix: &str) -> Result<Vec<Renames>> {
    reject_duplicates(rows)?;
    let mut lowest_definer: HashMap<&str, u32> = HashMap::new();
    let mut wanted_elsewhere: HashSet<&str> = HashSet::new();
    for row in rows {
        let defined: HashSet<&str> = row.defined().map(|symbol| symbol.name.as_str()).collect();
        let all = row.symbols.iter().flatten().map(|symbol| symbol.name.as_str());
        wanted_elsewhere.extend(all.filter(|name| !defined.contains(name)));
        for name in defined {
            let rank = lowest_definer.entry(name).or_insert(row.unit.isa.rank);
            *rank = row.unit.isa.rank.min(*rank);
        }
    }
    let mut all: Vec<Renames> = Vec::new();
    for row in rows {
        let strong: HashSet<&str> = row
            .defined()
            .filter(|symbol| symbol.binding == Binding::Strong)
            .map(|symbol| symbol.name.as_str())
            .collect();
        let mut renames = Renames::new();
        for symbol in row.defined().filter(|symbol| row.unit.isa.rank > 0 && !strong.contains(symbol.name.as_str())) {
            let name = symbol.name.as_str();
            let itanium = name.strip_prefix("_Z").or(name.strip_prefix("__Z"));
            let is_table = itanium.is_some_and(|rest| ["TV", "TT", "TC"].iter().any(|kind| rest.starts_with(kind)))
                || name.starts_with("??_7");
            // The lowest copy keeps its name if something calls it by name: another row, or Rust for a C symbol.
            let is_cxx = itanium.is_some() || name.starts_with('?');
            let is_public = lowest_definer[name] == row.unit.isa.rank && (!is_cxx || wanted_elsewhere.contains(name));
            if (symbol.is_code || is_table) && !is_public {
                renames.insert(name.to_owned(), format!("{name}.{prefix}_{}", row.unit.isa.name));
            }
        }
        all.push(renames);
    }
    Ok(all)
}

/// From an archive the linker would take the first of two definitions, and say nothing.
fn reject_duplicates(rows: &[&Listed]) -> Result<()> {
    let mut definers: HashMap<&str, (&str, &str)> = HashMap::new();
    for row in rows {
        for (job, symbols) in row.unit.objects.iter().map(|object| &object.job).zip(&row.symbols) {
            for symbol in symbols.iter().filter(|symbol| symbol.binding == Binding::Strong) {
                if let Some((source, isa)) = definers.insert(&symbol.name, (&job.source, &job.row)) {
                    return Err(Error::new(format!("`{}` is defined twice", symbol.name))
                        .detail(format!("by {source} ({isa})\nby {} ({})", job.source, job.row))
                        .help("rename one or make it `static`; if a pattern caught a file twice, `exclude` it"));
                }
            }
        }
    }
    Ok(())
}
