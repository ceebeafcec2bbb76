//! A crate's own rows: `[isa.*]` tables, and names such as `avx2+bmi2`.

use kernwright_probes::Result;

use super::features::{self, Probe};
use super::{Isa, PORTABLE};
use crate::manifest::node::{Node, Place, Value};
use crate::manifest::syntax::names;
use crate::manifest::{checks, library, source};

const KEYS: &[&str] =
    &["extends", "arch", "rank", "flags", "msvc_flags", "features", "macros", "sample", "hwcap", "hwcap2", "detect"];

/// Adds the rows of `[isa.NAME]`, one for each row that it extends. They take the place of built-in rows of that name.
pub(in crate::manifest) fn read(name: &str, table: &Node, isas: &mut Vec<Isa>) -> Result<()> {
    table.only(&[KEYS])?;
    let mut taken: Vec<&str> = [&[PORTABLE], library::KEYS, checks::KEYS, source::OPTION_KEYS].concat();
    #[cfg(feature = "kernels")]
    taken.extend(crate::manifest::kernel::KEYS);
    if taken.contains(&name) || name != name.to_lowercase() {
        return Err(table.error("an instruction set needs a lower-case name that no other key has"));
    }
    let mut rows = bases(table, isas)?;
    let listed = table.require("features", "[\"gfni\"]")?;
    let features = table.texts_of("features")?;
    if features.is_empty() || !features.iter().all(|name| names::is_identifier(&name.replace(['.', '-'], "_"))) {
        return Err(listed.error("expected the names of Rust target features, such as \"gfni\""));
    }
    for row in &mut rows {
        row.name = name.to_owned();
        row.rank = match table.get("rank") {
            None => row.rank + 1,
            Some(Node { value: Value::Integer(rank @ 1..=9999), .. }) => *rank as u32,
            Some(other) => return Err(other.expected("a rank from 1 to 9999")),
        };
        extend(row, table, &features)?;
    }
    isas.retain(|isa| isa.name != name);
    isas.extend(rows);
    Ok(())
}

/// The rows that a table starts from.
fn bases(table: &Node, isas: &[Isa]) -> Result<Vec<Isa>> {
    let arches = table.texts_of("arch")?;
    if !arches.is_empty() && table.get("extends").is_none() {
        return Ok(vec![Isa { arches, msvc_flags: None, ..Isa::portable() }]);
    }
    let extends = table.require("extends", "\"avx2\"`, or for a new architecture `arch = \"s390x\"")?;
    let (name, known) = (extends.text()?, super::names(isas));
    if !known[1..].contains(&name) {
        return Err(extends.error(format!("cannot extend {name:?}")).help(names::suggest(name, &known[1..])));
    }
    let mut rows: Vec<Isa> = isas.iter().filter(|base| base.name == name).cloned().collect();
    if !arches.is_empty() {
        for row in &mut rows {
            row.arches.retain(|arch| arches.contains(arch));
        }
        rows.retain(|row| !row.arches.is_empty());
    }
    if rows.is_empty() {
        return Err(extends.error(format!("`{name}` is not an instruction set of {}", arches.join(" or "))));
    }
    Ok(rows)
}

fn extend(row: &mut Isa, table: &Node, features: &[String]) -> Result<()> {
    let probes = own_probes(table)?;
    for name in features {
        match features::find(&row.arches[0], name) {
            Some(known) if table.get("flags").is_none() => row.add(known),
            _ if row.features.contains(name) => continue,
            _ => row.features.push(name.clone()),
        }
        if !probes.is_empty() {
            row.probes.push((name.clone(), probes.clone()));
        }
    }
    row.add_flags(&spellings(table)?);
    // The compiler then uses SVE2 unasked, in any loop.
    if row.spellings.iter().flatten().any(|flag| flag.starts_with("-march=armv9") && !flag.contains("+nosve")) {
        row.features.push("sve2".to_owned());
    }
    if table.get("msvc_flags").is_some() && table.get("extends").is_none() {
        row.msvc_flags = Some(Vec::new());
    }
    if let Some(flags) = &mut row.msvc_flags {
        flags.extend(table.texts_of("msvc_flags")?);
    }
    for node in table.items_of("macros") {
        if !names::is_identifier(node.text()?) {
            return Err(node.error(format!("{:?} is not the name of a macro", node.text()?)));
        }
        row.macros.push(node.text()?.to_owned());
    }
    if let Some(sample) = table.text_of("sample")? {
        row.sample += &format!("{sample}\n");
    }
    Ok(())
}

/// `flags` is one list, or a list of lists to try in turn.
fn spellings(table: &Node) -> Result<Vec<Vec<String>>> {
    let mut spellings: Vec<Vec<String>> = Vec::new();
    for item in table.items_of("flags") {
        let Value::List(flags) = &item.value else { return Ok(vec![table.texts_of("flags")?]) };
        spellings.push(flags.iter().map(|flag| flag.text().map(str::to_owned)).collect::<Result<_>>()?);
    }
    Ok(if spellings.is_empty() { vec![Vec::new()] } else { spellings })
}

fn own_probes(table: &Node) -> Result<Vec<Probe>> {
    let bit = |node: &Node| match node.value {
        Value::Integer(bit @ 0..=63) => Ok(bit as u32),
        _ => Err(node.expected("the number of a bit, from 0 to 63")),
    };
    let mut probes: Vec<Probe> = Vec::new();
    for node in table.items_of("hwcap") {
        probes.push(Probe::Hwcap(bit(node)?));
    }
    for node in table.items_of("hwcap2") {
        probes.push(Probe::Hwcap2(bit(node)?));
    }
    if let Some(node) = table.get("detect") {
        let path = node.text()?;
        if !path.contains("::") || !path.split("::").all(names::is_identifier) {
            return Err(node.error("expected the path of a `fn() -> bool`, such as \"crate::has_vectors\""));
        }
        probes.push(Probe::Function(path.to_owned()));
    }
    Ok(probes)
}

pub(in crate::manifest) fn name_sums_in_file(file: &mut Node, isas: &mut Vec<Isa>) -> Result<()> {
    let Value::Table(kinds) = &mut file.value else { return Ok(()) };
    for (kind, tables) in kinds {
        if let ("kernel" | "library" | "packed", Value::Table(tables)) = (kind.as_str(), &mut tables.value) {
            for (_, table) in tables.iter_mut() {
                name_sums(table, isas)?;
            }
        }
    }
    Ok(())
}

/// Gives each `ROW+FEATURE..` in a kernel, library or layout its rows, and writes their name in its place.
pub(in crate::manifest) fn name_sums(table: &mut Node, isas: &mut Vec<Isa>) -> Result<()> {
    let Value::Table(entries) = &mut table.value else { return Ok(()) };
    for (key, node) in entries {
        match key.as_str() {
            "length" => name_sums(node, isas)?,
            "isa" | "variants" => name_sums_in_text(node, isas)?,
            "checks" => {
                if let Value::Table(checks) = &mut node.value {
                    for (_, check) in checks.iter_mut() {
                        name_sums(check, isas)?;
                    }
                }
            }
            _ if key.contains('+') => *key = sum(key, &node.place, isas)?,
            _ => {}
        }
    }
    Ok(())
}

fn name_sums_in_text(node: &mut Node, isas: &mut Vec<Isa>) -> Result<()> {
    match &mut node.value {
        Value::List(items) => items.iter_mut().try_for_each(|item| name_sums_in_text(item, isas))?,
        Value::Text(text) if text.contains('+') => *text = sum(text, &node.place, isas)?,
        _ => {}
    }
    Ok(())
}

/// The name of the rows for `ROW+FEATURE..`, which are added if they are new.
fn sum(text: &str, place: &Place, isas: &mut Vec<Isa>) -> Result<String> {
    let parts: Vec<&str> = text.split('+').map(str::trim).collect();
    let (base, added) = (parts[0], &parts[1..]);
    let name = parts.join("_").replace(['.', '-'], "");
    let mut rows: Vec<Isa> = isas.iter().filter(|isa| isa.name == base && !isa.is_portable()).cloned().collect();
    if rows.is_empty() {
        let error = place.error(format!("cannot add features to {base:?}"));
        return Err(error.help(names::suggest(base, &super::names(isas)[1..])));
    }
    // 32-bit Arm has a `neon` too, and none of AArch64's features.
    rows.retain(|row| !features::of(&row.arches[0]).is_empty());
    if rows.is_empty() {
        return Err(place.error(format!("no features are known beside `{base}`")).help("write an `[isa.*]` table"));
    }
    for row in &mut rows {
        let known = features::of(&row.arches[0]);
        for wanted in added {
            let Some(feature) = known.iter().find(|feature| feature.name == *wanted) else {
                let known: Vec<&str> = known.iter().map(|feature| feature.name).collect();
                return Err(place.error(format!("unknown feature {wanted:?}")).help(names::suggest(wanted, &known)));
            };
            row.add(feature);
        }
        row.name.clone_from(&name);
        row.rank += added.len() as u32;
    }
    match isas.iter().find(|isa| isa.name == name) {
        None => isas.extend(rows),
        Some(earlier) if *earlier == rows[0] => {}
        Some(_) => {
            return Err(place
                .error(format!("`[isa.{name}]` has this instruction set's name"))
                .help("rename that table"));
        }
    }
    Ok(name)
}
