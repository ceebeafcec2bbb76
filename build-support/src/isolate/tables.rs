//! Which of a row's weak data leads to the row's own code.

use std::collections::HashSet;

use kernwright_probes::object::{Binding, Holds, Object, Symbol};

/// Whether the data at `symbol` points, directly or through the object's local data, to local code or to one of `own`.
pub(super) fn leads_to(object: &Object, symbol: &Symbol, own: &HashSet<&str>) -> bool {
    let mut seen: HashSet<usize> = HashSet::new();
    let mut unread: Vec<&Symbol> = vec![symbol];
    while let Some(data) = unread.pop() {
        for position in pointees(object, data) {
            let pointee = &object.symbols[position];
            match pointee.binding {
                Binding::Local if pointee.holds == Holds::Code => return true,
                Binding::Local if seen.insert(position) => unread.push(pointee),
                Binding::Local => {}
                _ if own.contains(pointee.name.as_str()) => return true,
                _ => {}
            }
        }
    }
    false
}

/// Whether `symbol` is an object of a class with virtual functions and no fields, so that its copies cannot differ.
pub(super) fn is_stateless(object: &Object, symbol: &Symbol, pointer_bytes: usize) -> bool {
    let pointees = pointees(object, symbol);
    let are_all_virtual = pointees.iter().all(|position| is_virtual_table(&object.symbols[*position].name));
    are_all_virtual && pointees.len() * pointer_bytes == symbol.span.len()
}

/// Whether `name` is that of a class's table of virtual functions, in either of the ways to mangle it.
pub(super) fn is_virtual_table(name: &str) -> bool {
    let mangled = name.trim_start_matches('_');
    ["ZTV", "ZTT", "ZTC", "??_7"].iter().any(|start| mangled.starts_with(start))
}

/// The positions of the symbols that the data at `symbol` points to.
fn pointees(object: &Object, symbol: &Symbol) -> Vec<usize> {
    let Some(section) = symbol.section.and_then(|section| object.sections.get(section)) else { return Vec::new() };
    let within = section.pointers.iter().filter(|pointer| symbol.span.contains(&pointer.offset));
    within.map(|pointer| pointer.symbol).collect()
}
