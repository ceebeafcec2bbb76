//! A `[kernel.*]` with `for`, which stands for one kernel for each combination of its parameters.

use std::collections::HashSet;

use kernwright_probes::Result;

use super::node::{Node, Value};
use crate::manifest::syntax::names;

/// Of all the families in one file.
const MAX_MEMBERS: usize = 2000;

/// One value for each parameter.
type Member = Vec<(String, Node)>;

/// Replaces each family among the kernels of `file` by its members. A member's `for` holds its own values.
pub(super) fn expand(file: &mut Node) -> Result<()> {
    let Value::Table(tables) = &mut file.value else { return Ok(()) };
    let Some((_, Node { value: Value::Table(kernels), .. })) = tables.iter_mut().find(|(key, _)| key == "kernel")
    else {
        return Ok(());
    };
    let mut names: HashSet<String> = HashSet::new();
    for (name, mut table) in std::mem::take(kernels) {
        let Some(parameters) = take_parameters(&mut table) else {
            if name.contains('{') {
                return Err(table.error("a family needs its values").help("add them, as in `for = { W = [8, 16] }`"));
            }
            names.insert(name.clone());
            kernels.push((name, table));
            continue;
        };
        for member in members(&parameters)? {
            if kernels.len() == MAX_MEMBERS {
                return Err(too_many(&parameters));
            }
            let mut own = table.clone();
            substitute(&mut own, &member);
            if let Value::Table(entries) = &mut own.value {
                let values = Node { place: parameters.place.clone(), value: Value::Table(member.clone()) };
                entries.push(("for".to_owned(), values));
            }
            let own_name = fill(&name, &member);
            if own_name.contains('{') {
                return Err(parameters.error(format!("it gives no value for all of `{own_name}`")));
            }
            if !names.insert(own_name.clone()) {
                let help = "put each parameter that varies in the name, as in `[kernel.\"sad_{W}x{H}\"]`";
                return Err(table.error(format!("two kernels would be named `{own_name}`")).help(help));
            }
            kernels.push((own_name, own));
        }
    }
    Ok(())
}

/// Takes `for` out of a kernel's table, so that its members do not each copy every value.
fn take_parameters(table: &mut Node) -> Option<Node> {
    let Value::Table(entries) = &mut table.value else { return None };
    let position = entries.iter().position(|(key, _)| key == "for")?;
    Some(entries.remove(position).1)
}

/// The macros that the sources of a family's member see: its parameters and its name. None for another kernel.
pub(super) fn macros(name: &str, table: &Node) -> Result<Vec<String>> {
    let mut macros: Vec<String> = Vec::new();
    for (parameter, value) in table.entries_of("for")? {
        macros.push(format!("{parameter}={}", text(value)));
    }
    if table.get("for").is_some() {
        macros.push(format!("KERNWRIGHT_ENTRY={name}"));
    }
    Ok(macros)
}

fn too_many(parameters: &Node) -> kernwright_probes::Error {
    parameters.error(format!("the limit is {MAX_MEMBERS} kernels")).help("split the crate")
}

/// Every combination of a table of lists, or of each table in a list.
fn members(parameters: &Node) -> Result<Vec<Member>> {
    let tables = if let Value::List(tables) = &parameters.value { tables } else { std::slice::from_ref(parameters) };
    let mut all: Vec<Member> = Vec::new();
    for table in tables {
        let mut combinations: Vec<Member> = vec![Vec::new()];
        for (name, list) in table.entries()? {
            list.place.locate(names::check(name))?;
            let values = table.items_of(name);
            if values.is_empty() {
                return Err(list.error("a parameter has at least one value"));
            }
            if all.len() + combinations.len() * values.len() > MAX_MEMBERS {
                return Err(too_many(parameters));
            }
            values.iter().try_for_each(check_value)?;
            let mut longer: Vec<Member> = Vec::new();
            for start in &combinations {
                for value in values {
                    longer.push([start.as_slice(), &[(name.clone(), value.clone())]].concat());
                }
            }
            combinations = longer;
        }
        all.extend(combinations);
    }
    if all.is_empty() {
        return Err(parameters.error("a family has at least one member"));
    }
    Ok(all)
}

fn check_value(value: &Node) -> Result<()> {
    let is_word = |text: &str| text.len() <= 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match &value.value {
        Value::Integer(_) => Ok(()),
        Value::Text(text) if is_word(text) => Ok(()),
        _ => Err(value.error("a parameter's value is a whole number, or a word of up to 64 letters, digits and `_`")),
    }
}

fn text(value: &Node) -> String {
    match &value.value {
        Value::Integer(number) => number.to_string(),
        Value::Text(word) => word.clone(),
        _ => unreachable!("`check_value` admits nothing else"),
    }
}

fn fill(template: &str, member: &Member) -> String {
    let mut filled = template.to_owned();
    for (name, value) in member {
        filled = filled.replace(&format!("{{{name}}}"), &text(value));
    }
    filled
}

/// Fills in every text. One that is only a placeholder becomes the value itself, so that it can stand for a number.
fn substitute(node: &mut Node, member: &Member) {
    match &mut node.value {
        Value::Text(template) => match member.iter().find(|(name, _)| *template == format!("{{{name}}}")) {
            Some((_, value)) => node.value = value.value.clone(),
            None => *template = fill(template, member),
        },
        Value::List(items) => items.iter_mut().for_each(|item| substitute(item, member)),
        Value::Table(entries) => entries.iter_mut().for_each(|(_, item)| substitute(item, member)),
        _ => {}
    }
}
