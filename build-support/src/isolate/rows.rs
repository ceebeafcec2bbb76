//! The rows of libraries, which keep their symbols and do their own dispatch.
//!
//! The linker keeps one copy of each inline function, template and table, whichever ISA it was built for. So a row
//! above `portable` gets copies under names of its own. Variables stay shared, and the copy that any CPU can use wins.

use std::collections::{HashMap, HashSet};

use kernwright_probes::object::{Binding, Edits, Holds, Symbol};
use kernwright_probes::{Error, ObjectFormat, Result, Target};

use super::listed::{self, Listed, Member};
use super::{Isolation, Outcome, Role, startup, tables};
use crate::generate::{Detection, RowStartup};
use crate::manifest::isa::Isa;
use crate::model::SourceKind;

/// The symbols of the rows of all of a crate's libraries, which the linker sees as one.
struct Rows<'a> {
    target: &'a Target,
    /// The ISAs of the rows that define each weak symbol.
    definers: HashMap<&'a str, Vec<&'a Isa>>,
    strong: HashSet<&'a str>,
    /// The names that a row uses and does not define.
    wanted: HashSet<&'a str>,
}

pub(super) fn isolate(isolation: &Isolation, all: &[Listed], outcome: &mut Outcome) -> Result<()> {
    let listed: Vec<&Listed> = all.iter().filter(|listed| matches!(listed.unit.role, Role::Row { .. })).collect();
    let mut members: Vec<&Member> = Vec::new();
    for row in &listed {
        members.extend(&row.members);
    }
    listed::reject_duplicates(&members, &|_| true)?;
    if !listed.iter().any(|row| row.unit.is_rewritten()) {
        return Ok(());
    }
    let target = &isolation.contents.target;
    let rows = Rows::new(&listed, target);
    for row in listed.iter().filter(|row| row.unit.is_rewritten()) {
        let suffix = isolation.suffix(&row.unit.isa, row.unit.library().expect("a row is a library's"));
        let own = rows.own_symbols(row);
        let mut edits = Edits::default();
        for name in &own {
            edits.renames.insert((*name).to_owned(), format!("{name}{suffix}"));
        }
        let mut deferred_by: Option<&str> = None;
        if row.unit.detection != Some(Detection::Always) {
            edits.yielded = rows.yielded_symbols(row, &own)?;
            if defer_startup(isolation, row, &suffix, outcome)? {
                deferred_by = Some(&suffix);
            }
        }
        outcome.objects[row.position] = row.rewrite(edits, deferred_by, target.format())?;
    }
    Ok(())
}

impl<'a> Rows<'a> {
    fn new(listed: &[&'a Listed], target: &'a Target) -> Self {
        let mut rows = Self { target, definers: HashMap::new(), strong: HashSet::new(), wanted: HashSet::new() };
        for row in listed {
            let mut defined: HashSet<&str> = HashSet::new();
            for symbol in row.offered() {
                if defined.insert(&symbol.name) {
                    rows.definers.entry(&symbol.name).or_default().push(&row.unit.isa);
                }
                if symbol.binding == Binding::Strong {
                    rows.strong.insert(&symbol.name);
                }
            }
            for member in &row.members {
                for name in member.wanted() {
                    if !defined.contains(name) {
                        rows.wanted.insert(name);
                    }
                }
            }
        }
        rows
    }

    /// Whether another row defines `name`, and runs wherever `isa` does.
    fn has_plainer_copy(&self, name: &str, isa: &Isa) -> bool {
        let is_plainer =
            |other: &&Isa| other.rank < isa.rank && other.features.iter().all(|it| isa.features.contains(it));
        self.definers[name].iter().any(is_plainer)
    }

    /// Whether this copy must keep its name, because it is the lowest and something may call it by name.
    fn is_public(&self, member: &Member, symbol: &Symbol, isa: &Isa) -> bool {
        let name = symbol.name.as_str();
        let is_lowest = self.definers[name].iter().all(|other| other.rank >= isa.rank);
        // Mach-O and WebAssembly do not tell a weak function, which Rust may call, from an inline one.
        let marks_inline = matches!(self.target.format(), ObjectFormat::Elf | ObjectFormat::Coff);
        let is_inline = symbol.binding == Binding::Inline || (!marks_inline && member.job.kind == SourceKind::Cxx);
        is_lowest && (!is_inline || self.wanted.contains(name))
    }

    /// The weak code of `row`, and the weak data that leads to it and of which a second copy does no harm.
    fn own_symbols(&self, row: &'a Listed) -> HashSet<&'a str> {
        let mut own: HashSet<&str> = HashSet::new();
        let mut data: Vec<(&Member, &Symbol)> = Vec::new();
        let pointer_bytes = self.target.pointer_width as usize / 8;
        for member in &row.members {
            for symbol in member.offered() {
                // A strong definition takes the place of every weak one.
                if self.strong.contains(symbol.name.as_str()) || self.is_public(member, symbol, &row.unit.isa) {
                    continue;
                }
                if symbol.holds == Holds::Code || tables::is_virtual_table(&symbol.name) {
                    own.insert(&symbol.name);
                } else if symbol.holds == Holds::Constants
                    || tables::is_stateless(&member.object, symbol, pointer_bytes)
                {
                    data.push((member, symbol));
                }
            }
        }
        // A table may lead to code through another table.
        loop {
            let count = data.len();
            data.retain(|(member, symbol)| {
                let is_own = tables::leads_to(&member.object, symbol, &own);
                if is_own {
                    own.insert(&symbol.name);
                }
                !is_own
            });
            if data.len() == count {
                return own;
            }
        }
    }

    /// The shared variables whose copy in `row` would bring the row's code with it.
    fn yielded_symbols(&self, row: &Listed, own: &HashSet<&str>) -> Result<HashSet<String>> {
        let isa = &row.unit.isa;
        let mut yielded: HashSet<String> = HashSet::new();
        for member in &row.members {
            for symbol in member.offered().filter(|symbol| symbol.holds != Holds::Code) {
                let name = symbol.name.as_str();
                let section = symbol.section.and_then(|section| member.object.sections.get(section));
                let brings_code = section.is_some_and(|section| section.is_tied_to_code)
                    || tables::leads_to(&member.object, symbol, own);
                if own.contains(name) || self.strong.contains(name) || !brings_code {
                    continue;
                }
                if self.has_plainer_copy(name, isa) && self.target.format() != ObjectFormat::MachO {
                    yielded.insert(name.to_owned());
                } else if !self.definers[name]
                    .iter()
                    .all(|other| isa.features.iter().all(|it| other.features.contains(it)))
                {
                    return Err(cannot_share(member, name));
                }
            }
        }
        Ok(yielded)
    }
}

fn cannot_share(member: &Member, name: &str) -> Error {
    let (source, row) = (&member.job.source, &member.job.row);
    Error::new(format!("`{source}` has a variable that would lead another variant to its {row} code"))
        .detail(format!("the variable is {name}, and the linker may keep either variant's copy"))
        .help("make it `const`, or define it once in a `portable` source and declare it `extern` in the header")
}

/// Has the row's constructors run only on a CPU that has its ISA. Returns whether it has any.
fn defer_startup(isolation: &Isolation, row: &Listed, name: &str, outcome: &mut Outcome) -> Result<bool> {
    let Some(first) = row.members.iter().find(|member| startup::has_any(member)) else { return Ok(false) };
    let (source, isa) = (&first.job.source, &row.unit.isa);
    let error = Error::new(format!("`{source}` has a constructor, which may run only on a CPU that has {}", isa.name));
    let remedy = "make its global objects local to a function, or move them to a `portable` source";
    let Some(detection) = row.unit.detection.clone() else {
        return Err(error.detail("a program for this target cannot tell whether its CPU has that").help(remedy));
    };
    if !isolation.includes_generated {
        let include =
            "add `include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));` to the crate, which then sees to that";
        return Err(error.help(include).help(format!("or {remedy}")));
    }
    let members: Vec<&Member> = row.members.iter().collect();
    if let Some(startup) = startup::add(&members, name, &mut outcome.contents)? {
        outcome.contents.linked.rows.push(RowStartup { isa: isa.clone(), detection, startup });
    }
    Ok(true)
}
