//! Which names are allowed, and which one a misspelling was meant to be.

use super::Parsed;

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "_", "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "macro",
    "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return", "self", "Self", "static", "struct",
    "super", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use", "virtual", "where", "while",
    "yield",
];

/// The names that generated code cannot do without.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "bool", "str", "usize", "isize", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "i128", "f32", "f64",
    "Some", "None", "Ok", "Err", "Option", "Iterator", "Variant", "Entry", "KERNEL", "TABLE",
];

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
}

/// Checks a name that becomes an identifier in Rust and C.
pub(crate) fn check(name: &str) -> Parsed<()> {
    let lower = name.to_ascii_lowercase();
    if RESERVED.contains(&name) || lower.starts_with("kw_") || lower.starts_with("kernwright_") {
        return Err(reserved(name));
    }
    check_member(name)
}

/// Checks a name that stays inside a type, where it hides nothing.
pub(crate) fn check_member(name: &str) -> Parsed<()> {
    if !is_identifier(name) {
        Err(format!("{name:?} is not a name: use ASCII letters, digits and `_`, and no digit first"))
    } else if KEYWORDS.contains(&name) {
        Err(reserved(name))
    } else {
        Ok(())
    }
}

fn reserved(name: &str) -> String {
    format!("`{name}` is reserved in the generated Rust; choose another name")
}

/// Checks the path of a Rust item, such as `crate::sad::<8, 8>`. It must mean the same in every module.
pub(crate) fn check_rust_path(path: &str) -> Parsed<()> {
    let (item, arguments) = path.split_once('<').unwrap_or((path, ">"));
    let names: Vec<&str> = item.trim_start_matches("::").trim_end_matches("::").split("::").collect();
    let is_argument = |c: char| c.is_ascii_alphanumeric() || "_:, -".contains(c);
    let has_plain_arguments = arguments.strip_suffix('>').is_some_and(|inside| inside.chars().all(is_argument));
    let is_absolute = names.len() > 1 && !["self", "super"].contains(&names[0]);
    if is_absolute && has_plain_arguments && names.iter().all(|name| is_identifier(name)) {
        return Ok(());
    }
    Err(format!("{path:?} is not a path that starts at a crate, such as `crate::plain` or `crate::sad::<8, 8>`"))
}

/// The next step after a name that is not among `known`.
pub(crate) fn suggest(wrong: &str, known: &[&str]) -> String {
    match nearest(wrong, known) {
        Some((name, true)) => format!("did you mean `{name}`?"),
        Some((name, false)) => format!("the nearest is `{name}`, of: {}", known.join(", ")),
        None => "none is defined".to_owned(),
    }
}

/// The most similar of `known`, and whether it is near enough to be what was meant.
pub(crate) fn nearest<'a>(wrong: &str, known: &[&'a str]) -> Option<(&'a str, bool)> {
    let wrong: String = wrong.to_ascii_lowercase().chars().take(64).collect();
    let edits = |name: &str| distance(&wrong, &name.to_ascii_lowercase());
    known.iter().min_by_key(|name| edits(name)).map(|name| (*name, edits(name) <= wrong.len().div_ceil(3)))
}

fn distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for (i, a) in from.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, b) in to.bytes().enumerate() {
            let best = (diagonal + usize::from(a != b)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[to.len()]
}
