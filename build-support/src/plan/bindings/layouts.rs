//! The layouts that bindgen's Rust declares, as assertions for a C compiler.
//!
//! The sizes are worked out from the Rust, so that a file for any target, which states none, is checked too.

use std::collections::{HashMap, HashSet};

use kernwright_probes::Target;

/// Types nest no deeper in real headers.
const MAX_DEPTH: usize = 64;
/// The fields that bindgen makes up.
const MADE_UP: &[&str] = &["_bitfield", "__bindgen", "_bindgen", "_base", "vtable_", "_address", "_phantom"];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Layout {
    size: u64,
    align: u64,
}

#[derive(Default)]
struct Record<'a> {
    is_union: bool,
    packed: Option<u64>,
    align: u64,
    /// Each one's name, and the words of its type.
    fields: Vec<(&'a str, &'a [&'a str])>,
}

enum Item<'a> {
    Record(Record<'a>),
    /// An alias, or an enum with this representation.
    Same(&'a [&'a str]),
}

/// The words and punctuation of Rust or preprocessed C, without comments, strings and lines that start with `#` in C.
fn words(text: &str, is_c: bool) -> Vec<&str> {
    let mut words: Vec<&str> = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let (length, is_kept) = if rest.starts_with("//") || (is_c && first == '#') {
            (rest.find('\n').unwrap_or(rest.len()), false)
        } else if rest.starts_with("/*") {
            (rest.find("*/").map_or(rest.len(), |end| end + 2), false)
        } else if first == '"' || (is_c && first == '\'') {
            let mut is_escaped = false;
            let end = rest[1..].find(|c: char| {
                let ends = c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                ends
            });
            (end.map_or(rest.len(), |end| end + 2), false)
        } else if is_word(first) {
            (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true)
        } else {
            (if !is_c && rest.starts_with("->") { 2 } else { first.len_utf8() }, true)
        };
        if is_kept {
            words.push(&rest[..length]);
        }
        rest = rest[length..].trim_start();
    }
    words
}

/// The words before the first of `ends` that is outside all brackets.
fn until<'a>(words: &'a [&'a str], ends: &[&str]) -> &'a [&'a str] {
    let mut depth = 0;
    for (index, word) in words.iter().enumerate() {
        match *word {
            _ if depth == 0 && ends.contains(word) => return &words[..index],
            "(" | "[" | "{" | "<" => depth += 1,
            ")" | "]" | "}" | ">" => depth -= 1,
            _ => {}
        }
    }
    words
}

fn number(word: &str) -> Option<u64> {
    word.trim_end_matches("usize").parse().ok()
}

/// The types of a module, in order.
fn items<'a>(words: &'a [&'a str]) -> Vec<(&'a str, Item<'a>)> {
    let mut items: Vec<(&str, Item)> = Vec::new();
    let mut record = Record::default();
    let mut representation: &[&str] = &[];
    for index in 0..words.len() {
        match &words[index..] {
            ["repr", "(", rest @ ..] => {
                representation = until(rest, &[")"]);
                for start in 0..representation.len() {
                    match representation[start..] {
                        ["packed", "(", limit, ..] => record.packed = number(limit),
                        ["packed", ..] => record.packed = Some(1),
                        ["align", "(", align, ..] => record.align = number(align).unwrap_or(1),
                        _ => {}
                    }
                }
            }
            ["pub", "type", name, "=", rest @ ..] => items.push((name, Item::Same(until(rest, &[";"])))),
            ["pub", "mod", name, "{", "pub", "type", "Type", "=", rest @ ..]
            | ["pub", "struct", name, "(", "pub", rest @ ..] => {
                items.push((name, Item::Same(until(rest, &[";", ")"]))))
            }
            ["pub", "enum", name, "{", ..] => items.push((name, Item::Same(representation))),
            ["pub", kind @ ("struct" | "union"), name, "{", rest @ ..] => {
                let mut body = until(rest, &["}"]);
                while !body.is_empty() {
                    let field = until(body, &[","]);
                    if let Some(colon) = field.iter().position(|word| *word == ":").filter(|colon| *colon > 0) {
                        record.fields.push((field[colon - 1], &field[colon + 1..]));
                    }
                    body = body.get(field.len() + 1..).unwrap_or(&[]);
                }
                record.is_union = *kind == "union";
                items.push((name, Item::Record(std::mem::take(&mut record))));
            }
            // A generic type, which takes its attributes with it.
            ["pub", "struct" | "union", ..] => record = Record::default(),
            _ => {}
        }
    }
    items
}

/// Works out layouts as rustc does for `repr(C)`. One that it does not understand is `None`, and is not checked.
struct Measurer<'a> {
    items: HashMap<&'a str, &'a Item<'a>>,
    known: HashMap<&'a str, Option<Layout>>,
    target: &'a Target,
}

impl<'a> Measurer<'a> {
    fn scalar(&self, name: &str) -> Option<Layout> {
        let (target, pointer) = (self.target, u64::from(self.target.pointer_width) / 8);
        let size = match name {
            "u8" | "i8" | "bool" | "c_char" | "c_schar" | "c_uchar" => 1,
            "u16" | "i16" | "c_short" | "c_ushort" => 2,
            "c_int" | "c_uint" => pointer.min(4),
            "u32" | "i32" | "f32" => 4,
            "u64" | "i64" | "f64" | "c_longlong" | "c_ulonglong" => 8,
            "u128" | "i128" => 16,
            "c_long" | "c_ulong" if matches!(target.os.as_str(), "windows" | "uefi") => 4,
            "c_long" | "c_ulong" => pointer.max(4),
            "usize" | "isize" => pointer,
            _ => return None,
        };
        let widest = match target.arch.as_str() {
            "x86" if size == 8 && !matches!(target.os.as_str(), "windows" | "uefi") => 4,
            "s390x" | "arm" => 8,
            "avr" | "msp430" | "m68k" => return None,
            _ => 16,
        };
        Some(Layout { size, align: size.min(widest) })
    }

    fn of_type(&mut self, words: &'a [&'a str], depth: usize) -> Option<Layout> {
        if depth > MAX_DEPTH {
            return None;
        }
        match words {
            ["*", ..] | ["Option", "<", ..] => self.scalar("usize"),
            ["[", rest @ ..] => {
                let element = until(rest, &[";"]);
                let count = number(rest.get(element.len() + 1)?)?;
                let element = self.of_type(element, depth + 1)?;
                Some(Layout { size: element.size.checked_mul(count)?, ..element })
            }
            ["__BindgenBitfieldUnit" | "ManuallyDrop", "<", rest @ ..] => {
                self.of_type(until(rest, &[">", ","]), depth + 1)
            }
            ["__IncompleteArrayField", "<", rest @ ..] => {
                Some(Layout { size: 0, ..self.of_type(until(rest, &[">", ","]), depth + 1)? })
            }
            [name] | [name, ":", ":", "Type"] => self.scalar(name).or_else(|| self.of_item(name, depth + 1)),
            [":", ":", rest @ ..] | [_, ":", ":", rest @ ..] => self.of_type(rest, depth),
            _ => None,
        }
    }

    fn of_item(&mut self, name: &'a str, depth: usize) -> Option<Layout> {
        if let Some(known) = self.known.get(name) {
            return *known;
        }
        let layout = match *self.items.get(name)? {
            Item::Same(words) => self.of_type(words, depth),
            Item::Record(record) => self.of_record(record, depth).map(|(layout, _)| layout),
        };
        self.known.insert(name, layout);
        layout
    }

    /// With each field's offset and size.
    fn of_record(&mut self, record: &'a Record<'a>, depth: usize) -> Option<(Layout, Vec<(u64, u64)>)> {
        let mut whole = Layout { size: 0, align: record.align.max(1) };
        let mut places: Vec<(u64, u64)> = Vec::new();
        for (name, words) in &record.fields {
            // The mark of a type that C only declares.
            if *name == "_unused" {
                return None;
            }
            let field = self.of_type(words, depth)?;
            let align = field.align.min(record.packed.unwrap_or(u64::MAX));
            let offset = if record.is_union { 0 } else { whole.size.checked_next_multiple_of(align)? };
            whole = Layout { size: whole.size.max(offset.checked_add(field.size)?), align: whole.align.max(align) };
            places.push((offset, field.size));
        }
        whole.size = whole.size.checked_next_multiple_of(whole.align)?;
        Some((whole, places))
    }

    /// Whether `name` is a number, however many aliases lie between.
    fn is_number(&self, mut name: &'a str) -> bool {
        for _ in 0..MAX_DEPTH {
            let Some(Item::Same(words)) = self.items.get(name) else { return self.scalar(name).is_some() };
            match words {
                [.., last] if words.iter().all(|word| !matches!(*word, "*" | "<" | "[")) => name = last,
                _ => return false,
            }
        }
        false
    }
}

/// How C spells each type that the preprocessed headers define at their top level, by its bare name.
fn c_spellings(preprocessed: &str) -> HashMap<&str, String> {
    let words = words(preprocessed, true);
    let mut spellings: HashMap<&str, String> = HashMap::new();
    let mut tags: HashSet<&str> = HashSet::new();
    let (mut braces, mut brackets) = (0, 0);
    let (mut keyword, mut tag, mut is_typedef) = ("", "", false);
    // `extern "C" {` opens no scope.
    let mut scopes: Vec<bool> = Vec::new();
    for (index, &word) in words.iter().enumerate() {
        match word {
            "{" => {
                if braces == 0 && !keyword.is_empty() && !tag.is_empty() {
                    spellings.insert(tag, format!("{keyword} {tag}"));
                    tags.insert(tag);
                }
                let is_scope = index == 0 || words[index - 1] != "extern";
                scopes.push(is_scope);
                (braces, keyword) = (braces + i32::from(is_scope), "");
            }
            "}" => braces -= i32::from(scopes.pop() == Some(true)),
            _ if braces > 0 => {}
            "(" | "[" => brackets += 1,
            ")" | "]" => brackets -= 1,
            _ if brackets > 0 || word.starts_with("__attribute") || word == "__declspec" => {}
            "typedef" => is_typedef = true,
            "struct" | "union" | "enum" | "class" => (keyword, tag) = (word, ""),
            ";" => (keyword, is_typedef) = ("", false),
            _ if !keyword.is_empty() && tag.is_empty() => tag = word,
            _ => {
                keyword = "";
                if is_typedef && !tags.contains(word) {
                    spellings.insert(word, word.to_owned());
                }
            }
        }
    }
    spellings
}

/// The items by their names, but for those that share one, as in two modules. A bare name could mean either of them.
fn named_once<'a>(items: &'a [(&'a str, Item<'a>)]) -> HashMap<&'a str, &'a Item<'a>> {
    let mut named: HashMap<&str, &Item> = HashMap::new();
    let mut repeated: HashSet<&str> = HashSet::new();
    for (name, item) in items {
        if named.insert(name, item).is_some() {
            repeated.insert(name);
        }
    }
    named.retain(|name, _| !repeated.contains(name));
    named
}

/// C that compiles, after the headers that gave `preprocessed`, only if they lay out each type as `rust` does.
/// A compiler's message for a failure names `kernwright_size_of_TYPE`, `.._alignment_of_..` or `.._field_TYPE_FIELD`.
pub(super) fn assertions(rust: &str, preprocessed: &str, is_cxx: bool, target: &Target) -> String {
    let rust = words(rust, false);
    let items = items(&rust);
    let spellings = c_spellings(preprocessed);
    let mut measurer = Measurer { items: named_once(&items), known: HashMap::new(), target };
    let align_of = match (is_cxx, target.is_msvc()) {
        (true, _) => "alignof",
        (false, true) => "__alignof",
        (false, false) => "_Alignof",
    };
    let mut text = "#include <stddef.h>\n".to_owned();
    let require = |name: String, holds: String| format!("typedef char kernwright_{name}[({holds}) ? 1 : -1];\n");
    for (name, item) in &items {
        let Some(c) = spellings.get(name) else { continue };
        let Some(layout) = measurer.of_item(name, 0) else { continue };
        let Item::Record(record) = item else {
            if measurer.is_number(name) {
                text += &require(format!("size_of_{name}"), format!("sizeof({c}) == {}", layout.size));
            }
            continue;
        };
        // bindgen gives an empty type of C++, and one that it cannot lay out, a single byte.
        if record.fields.iter().any(|(field, _)| *field == "_address") {
            continue;
        }
        text += &require(format!("size_of_{name}"), format!("sizeof({c}) == {}", layout.size));
        text += &require(format!("alignment_of_{name}"), format!("{align_of}({c}) <= {}", layout.align));
        let (_, places) = measurer.of_record(record, 0).expect("it has a layout");
        for ((field, _), (offset, size)) in record.fields.iter().zip(places) {
            // bindgen puts `_` after a keyword of Rust, and C++ may keep a field private.
            if is_cxx || field.ends_with('_') || MADE_UP.iter().any(|start| field.starts_with(start)) {
                continue;
            }
            let mut holds = format!("offsetof({c}, {field}) == {offset}");
            if size > 0 {
                holds += &format!(" && sizeof((({c} *)0)->{field}) == {size}");
            }
            text += &format!("#undef {field}\n{}", require(format!("field_{name}_{field}"), holds));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_two_types_have_is_not_checked() {
        let rust = "pub struct a { pub x: Unknown, } pub struct a { pub x: u8, } pub struct b { pub y: u16, }";
        let c = "struct a { long x; }; struct b { short y; };";
        let text = assertions(rust, c, false, &Target::from_triple("x86_64-unknown-linux-gnu"));
        assert!(text.contains("sizeof(struct b) == 2") && !text.contains("struct a"), "{text}");
    }
}
