//! Tells whether an edit of a header changed nothing but the values of macros.

/// One `#define`, whose value cannot change how the lines after it are read.
#[derive(PartialEq)]
struct Definition {
    name: String,
    /// Its text up to the value, with any parameters.
    head: String,
    line_count: usize,
    /// That would also end a comment which began on an earlier line.
    ends_with_block_comment: bool,
}

/// The macros whose values differ. `None` if anything else does, or has moved to another line or column.
pub(super) fn changed_values(old: &[u8], new: &[u8]) -> Option<Vec<String>> {
    let (old, new) = (logical_lines(old), logical_lines(new));
    if old.len() != new.len() {
        return None;
    }
    let mut names: Vec<String> = Vec::new();
    for index in 0..old.len() {
        if old[index] == new[index] {
            continue;
        }
        let definition = Definition::parse(old[index])?;
        if Definition::parse(new[index])? != definition {
            return None;
        }
        names.push(definition.name);
    }
    Some(names)
}

/// The lines of `text`, each with those that continue it.
fn logical_lines(text: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<&[u8]> = Vec::new();
    let (mut start, mut last_start) = (0, 0);
    for end in 0..text.len() {
        if text[end] == b'\n' {
            let last = text[last_start..end].trim_ascii_end();
            last_start = end + 1;
            if !last.ends_with(b"\\") && !last.ends_with(b"??/") {
                lines.push(&text[start..end]);
                start = end + 1;
            }
        }
    }
    lines.push(&text[start..]);
    lines
}

impl Definition {
    fn parse(line: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(line).ok()?;
        let line_count = text.split('\n').count();
        let text = text.strip_suffix('\r').unwrap_or(text).replace("\\\r\n", "").replace("\\\n", "");
        // Compilers differ on odd ends of lines and on trigraphs, and a raw string can span lines.
        if text.contains(|c: char| c.is_control() && c != '\t') || text.contains("??") || text.contains("R\"") {
            return None;
        }
        let directive = text.trim_start().strip_prefix('#')?.trim_start();
        let named = directive.strip_prefix("define")?.strip_prefix([' ', '\t'])?.trim_start();
        let after_name = named.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let value = match after_name.chars().next() {
            Some('(') => after_name.split_once(')')?.1,
            Some(' ' | '\t') | None => after_name,
            Some(_) => return None,
        };
        let (name, head) = (&named[..named.len() - after_name.len()], &text[..text.len() - value.len()]);
        let may_end_raw_string = text.contains('"') && text.contains(')');
        if name.is_empty() || head.contains(['/', '\'', '"']) || may_end_raw_string {
            return None;
        }
        let ends_with_block_comment = ends_with_block_comment(value)?;
        Some(Self { name: name.to_owned(), head: head.to_owned(), line_count, ends_with_block_comment })
    }
}

/// `None` unless `value` has no comment, or plainly ends with its only one.
fn ends_with_block_comment(value: &str) -> Option<bool> {
    let mut start = value.len();
    for mark in ["/*", "*/", "//"] {
        start = start.min(value.find(mark).unwrap_or(start));
    }
    let (code, comment) = value.split_at(start);
    let comment = comment.trim_end();
    if comment.is_empty() {
        Some(false)
    } else if code.contains(['"', '\'']) {
        None
    } else if comment.starts_with("/*") && comment.len() >= "/**/".len() {
        Some(true).filter(|_| comment.find("*/") == Some(comment.len() - "*/".len()))
    } else {
        Some(false).filter(|_| !comment.contains("/*") && !comment.contains("*/"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn changed(old: &str, new: &str) -> Option<String> {
        changed_values(old.as_bytes(), new.as_bytes()).map(|names| names.join(" "))
    }

    #[test]
    fn new_values_are_named() {
        for (old, new, names) in [
            ("int a;\n#define A 1\nint b;\n", "int a;\n#define A (2 << 4)\nint b;\n", "A"),
            ("# define A\r\n#define B(x) x\r\n", "# define A 1\r\n#define B(x) -x\r\n", "A B"),
            ("#define A 1 /* it's one */", "#define A 2 /* two */ ", "A"),
            ("#define A 1 // one", "#define A 2", "A"),
            ("#define VERSION \"1.2\"", "#define VERSION \"1.3\"", "VERSION"),
            ("#define A \\\n 1\n", "#define A 1 \\\n + 1\n", "A"),
        ] {
            assert_eq!(changed(old, new).as_deref(), Some(names), "{new}");
        }
    }

    #[test]
    fn any_other_change_is_refused() {
        for (old, new) in [
            ("#define A 1", "#define B 1"),
            ("#define A (x) 1", "#define A(x) 1"),
            ("#define A(x) 1", "#define A(x, y) 1"),
            ("#define A 1\nint a;", "#define A \\\n1\nint a;"),
            ("#define A 1\nint a;\n/* */", "#define A 1 /*\nint a;\n/* */"),
            ("#define A 1", "#define A 1 */ int a; /*"),
            ("#define A 1", "#define A 1 /* ends an outer comment */"),
            ("#define A 1 /* */", "#define A 1 /*/ int a; /* */"),
            ("#define A \"/* */", "#define A /* */"),
            ("#define A 1", "#define A R\"("),
            ("#define A 1", "#define A )\";"),
            ("#define A 1\rint a;", "#define A 1\rint b;"),
            ("#define A 1 \\\n\nint a;", "#define A 1 \\\n\nint b;"),
            ("#define A 1 ??/\nint a;", "#define A 1 ??/\nint b;"),
            ("#define B \\\n#define A 1", "#define B \\\n#define A 1\n"),
            ("int a; \\\n#define A 1", "int a; \\\n#define A 2"),
        ] {
            assert_eq!((changed(old, new), changed(new, old)), (None, None), "{new}");
        }
        assert_eq!(changed_values(b"char a = '\xe9';", b"char a = '\xe8';"), None);
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(2000))]

        #[test]
        fn an_accepted_edit_keeps_every_other_line_in_place(
            old in r#"(#define A|#define B\(x\)|[ 1é"'\\\n\n*/]){0,9}"#,
            value in r#"[ 2"'\\\n*/]{0,3}"#,
        ) {
            let new = old.replacen('1', &value, 1);
            if let Some(names) = changed(&old, &new) {
                prop_assert_eq!(old.split('\n').count(), new.split('\n').count());
                prop_assert_eq!(names.is_empty(), old == new);
            }
        }
    }
}
