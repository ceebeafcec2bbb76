//! The files that a text names in ways that tools leave out of their lists.

use crate::model::SourceKind;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Mentions {
    /// The operands of `__has_include`.
    pub tested: Vec<String>,
    /// Whether a macro gives such an operand.
    pub tests_by_macro: bool,
    /// The files that an assembler is told to take in.
    pub embedded: Vec<String>,
    /// Whether a macro gives the name of such a file.
    pub embeds_by_macro: bool,
}

impl Mentions {
    pub fn of(text: &str, kind: SourceKind) -> Self {
        let mut found = Self::default();
        match kind {
            SourceKind::Nasm | SourceKind::Masm => found.scan_intel(text),
            _ => found.scan_gnu(text),
        }
        found
    }

    pub fn embeds(&self) -> bool {
        self.embeds_by_macro || !self.embedded.is_empty()
    }

    fn scan_gnu(&mut self, text: &str) {
        for (start, _) in text.match_indices("__has_") {
            let rest = &text[start + "__has_".len()..];
            let Some(after) = ["include_next", "include", "embed"].iter().find_map(|it| rest.strip_prefix(it)) else {
                continue;
            };
            // Without a bracket it is a test of whether the compiler has the operator.
            let Some(operand) = after.trim_start_matches(' ').strip_prefix('(') else { continue };
            match between(operand.trim_start(), &[("<", ">"), ("\"", "\"")]) {
                Some(name) => self.tested.push(name.to_owned()),
                None => self.tests_by_macro |= !text[..start].trim_end().ends_with("define"),
            }
        }
        for (start, _) in text.match_indices('.') {
            let rest = &text[start + 1..];
            let Some(after) = rest.strip_prefix("incbin").or(rest.strip_prefix("include")) else { continue };
            // Otherwise it is a field, or a part of a longer name.
            if after.starts_with([' ', '\t', '"', '\\']) {
                self.embed(between(after.trim_start(), &[("\"", "\""), ("\\\"", "\\\"")]));
            }
        }
    }

    fn scan_intel(&mut self, text: &str) {
        // Most lines are passed over here, since a build script is not optimised.
        for line in text.lines().filter(|line| line.contains('%') || line.trim_start().starts_with(['i', 'I'])) {
            let code = line.split(';').next().unwrap_or(line).trim();
            let lower_case = code.to_ascii_lowercase();
            if let Some(operand) = lower_case.strip_prefix("%include") {
                let operand = code[code.len() - operand.len()..].trim_start();
                self.embed(between(operand, &[("\"", "\""), ("'", "'")]));
            } else if lower_case.contains("%include") || lower_case.contains("%pathsearch") {
                self.embed(None);
            } else if lower_case.starts_with("include ") || lower_case.starts_with("include\t") {
                self.embed(
                    Some(code["include".len()..].trim_matches([' ', '\t', '<', '>'])).filter(|it| !it.is_empty()),
                );
            }
        }
    }

    fn embed(&mut self, name: Option<&str>) {
        match name {
            Some(name) => self.embedded.push(name.to_owned()),
            None => self.embeds_by_macro = true,
        }
    }
}

/// The name that `text` starts with, between one of the pairs of marks, if no macro has a part in it.
fn between<'a>(text: &'a str, marks: &[(&str, &str)]) -> Option<&'a str> {
    let (name, _) = marks.iter().find_map(|(open, close)| text.strip_prefix(open)?.split_once(close))?;
    Some(name).filter(|name| !name.is_empty() && !name.contains(['"', '\\', '%', '\n']))
}

pub(super) fn has_embed_directive(text: &str) -> bool {
    text.split('#').skip(1).any(|directive| directive.trim_start().starts_with("embed"))
}

/// Every word of `text` that a macro could make the name of a file of: those in quotes or angles, and those with a dot.
pub(super) fn possible_names(text: &str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for line in text.lines() {
        for name in line.split(['"', '<', '>', '\'']).skip(1).step_by(2) {
            names.push(name.trim_end_matches('\\').to_owned());
        }
        for word in line.split([' ', '\t', '(', ')', ',', '=', '"', '\\']).filter(|word| word.contains('.')) {
            names.push(word.to_owned());
        }
    }
    names.retain(|name| name.starts_with(|c: char| c.is_alphanumeric() || "_./".contains(c)));
    names
}

/// The lines of `text` in which a macro can get, or pass on, the operand of `__has_include`.
pub(super) fn conditions_and_macros(text: &str) -> String {
    let mut kept = String::new();
    let mut is_continued = false;
    for line in text.lines() {
        let directive = line.trim_start().strip_prefix('#').unwrap_or("").trim_start();
        if is_continued || ["if", "elif", "define"].iter().any(|word| directive.starts_with(word)) {
            is_continued = line.ends_with('\\');
            kept += line;
            kept.push('\n');
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn plain_names_are_found() {
        let text = "#if defined(__has_include) && __has_include (<a.h>)\n.incbin \"t.bin\"\n\
            asm(\".include \\\"m.s\\\"\"); x.included = y.include;\n#define __has_include(x) 0\n";
        let found = Mentions::of(text, SourceKind::C);
        assert_eq!((found.tested.join(" "), found.embedded.join(" ")), ("a.h".into(), "t.bin m.s".into()));
        assert!(!found.tests_by_macro && !found.embeds_by_macro);
        let text = " INCLUDE x.inc ; why\r\n%include 'y.asm'\n; %include Z\n";
        assert_eq!(Mentions::of(text, SourceKind::Nasm).embedded, ["x.inc", "y.asm"]);
    }

    #[test]
    fn a_name_from_a_macro_is_noticed() {
        for text in [".incbin TABLE", r#".incbin "\file""#, r#"asm(".incbin \"" file "\"")"#, r#"".incbin " #f"#] {
            assert!(Mentions::of(text, SourceKind::C).embeds_by_macro, "{text}");
        }
        assert!(Mentions::of("%include FILE", SourceKind::Nasm).embeds_by_macro);
        assert!(Mentions::of("#define HAS(x) __has_include(x)", SourceKind::C).tests_by_macro);
        let names = possible_names(&conditions_and_macros("#if HAS(<a>) || \\\n STR(b/c.h)\nint d.e;"));
        assert_eq!(names, ["a", "b/c.h"]);
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn any_text_is_survived(text in r#"(__has_include|\.incbin|%include|[é "\\<>(\n.]){0,12}"#) {
            let found = [Mentions::of(&text, SourceKind::C), Mentions::of(&text, SourceKind::Nasm)];
            let names = found.iter().flat_map(|found| found.tested.iter().chain(&found.embedded));
            prop_assert!(names.chain(&possible_names(&text)).all(|name| !name.is_empty() && !name.contains('\n')));
        }
    }
}
