//! Takes a variant's constructors and destructors from the system, which would run them on every CPU.

use kernwright_probes::object::{Holds, Table};
use kernwright_probes::{Error, ObjectFormat, Result, fingerprint};

use super::listed::Member;
use crate::generate::{Contents, DeferredTable, Startup};

/// Whether `member` has code that runs without being called.
pub(super) fn has_any(member: &Member) -> bool {
    member.object.sections.iter().any(|section| matches!(section.holds, Holds::Table(_) | Holds::Hook))
}

/// Adds to `contents` a startup for the tables of `members`, if they have any, and returns its position. `name` is one
/// that no other startup in the program has.
pub(super) fn add(members: &[&Member], name: &str, contents: &mut Contents) -> Result<Option<usize>> {
    let mut tables: Vec<&Table> = Vec::new();
    for member in members {
        for section in &member.object.sections {
            match &section.holds {
                Holds::Table(table) => tables.push(table),
                Holds::Hook => return Err(unavoidable(member, &section.name)),
                _ => {}
            }
        }
    }
    if tables.is_empty() {
        return Ok(None);
    }
    tables.sort_unstable();
    tables.dedup();
    contents.linked.startups.push(Startup { tables: tables.into_iter().map(|table| deferred(table, name)).collect() });
    Ok(Some(contents.linked.startups.len() - 1))
}

/// Each table of `member`, and the section that it joins for the startup `name`.
pub(super) fn deferred_sections(member: &Member, name: &str, format: ObjectFormat) -> Vec<(usize, String)> {
    let mut sections: Vec<(usize, String)> = Vec::new();
    for (position, section) in member.object.sections.iter().enumerate() {
        if let Holds::Table(table) = &section.holds {
            sections.push((position, deferred(table, name).section(format)));
        }
    }
    sections
}

fn deferred(table: &Table, name: &str) -> DeferredTable {
    let mut id = fingerprint(&[name, &format!("{table:?}")]);
    // Mach-O gives a section's name 16 bytes.
    id.truncate(12);
    DeferredTable { id, is_destructors: table.is_destructors, is_reversed: table.is_reversed }
}

fn unavoidable(member: &Member, section: &str) -> Error {
    let (source, row) = (&member.job.source, &member.job.row);
    Error::new(format!("`{source}` has start-up code for {row} that would run on every CPU"))
        .detail(format!("it is in the section {section}, as for the constructor of a `thread_local` global"))
        .help("make that variable local to a function, or move it to a library's `portable` sources")
}
