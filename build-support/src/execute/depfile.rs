//! Which files a compile read, from what the tool says and from the few things that it leaves out.

/// The prerequisites in a Makefile rule, as gcc, clang and nasm write it.
pub(super) fn parse(text: &str) -> Vec<String> {
    let mut paths: Vec<String> = vec![String::new()];
    let mut rest = text.split_once(':').map_or("", |(_, prerequisites)| prerequisites);
    while let Some(special) = rest.bytes().position(|c| matches!(c, b' ' | b'\t' | b'\r' | b'\n' | b'\\' | b'$')) {
        let mut path = paths.pop().unwrap_or_default() + &rest[..special];
        rest = &rest[special..];
        let slashes = rest.len() - rest.trim_start_matches('\\').len();
        let after = &rest[slashes..];
        let (used, ends_path) = match after.bytes().next() {
            // Backslashes before a blank are doubled, and one more makes the blank part of the name.
            Some(b' ' | b'\t') => {
                path += &rest[..slashes / 2];
                path += &after[..slashes % 2];
                (slashes + 1, slashes % 2 == 0)
            }
            Some(b'\r' | b'\n') if slashes == 0 => (rest.len(), true),
            Some(b'\r' | b'\n') => (slashes + if after.starts_with("\r\n") { 2 } else { 1 }, true),
            Some(b'#' | b':') => {
                path += &rest[1..slashes];
                (slashes, false)
            }
            Some(b'$') if slashes == 0 => {
                path.push('$');
                (if after.starts_with("$$") { 2 } else { 1 }, false)
            }
            _ => {
                path += &rest[..slashes];
                (slashes, false)
            }
        };
        rest = &rest[used..];
        paths.push(path);
        paths.extend(ends_path.then(String::new));
    }
    if let Some(last) = paths.last_mut() {
        last.push_str(rest);
    }
    paths.retain(|path| !path.is_empty());
    paths
}

/// The path in a line of `cl -showIncludes`. The words before it are in the user's language.
pub(super) fn shown_include(line: &str) -> Option<&str> {
    line.rsplit_once(": ").map(|(_, path)| path.trim())
}

/// The files that a source asks about or takes in without the preprocessor's listing them.
pub(super) fn mentions(text: &str, is_assembly: bool) -> Vec<&str> {
    let mut names: Vec<&str> = Vec::new();
    // One search for all of the keywords, since a build script is not optimised.
    for (start, _) in text.match_indices("inc") {
        let (before, rest) = text.split_at(start);
        let after =
            rest.strip_prefix("include").filter(|_| ["__has_", ".", "%"].iter().any(|sigil| before.ends_with(sigil)));
        let after =
            after.or(rest.strip_prefix("incbin")).unwrap_or_default().trim_start_matches([' ', '\t', '(', '\\']);
        let quoted = after.strip_prefix(['"', '<', '\'']).and_then(|name| name.split_once(['"', '>', '\'', '\n']));
        names.extend(quoted.map(|(name, _)| name.trim_end_matches('\\')));
    }
    // MASM's form has neither a sigil nor quotes.
    for line in if is_assembly { text } else { "" }.lines() {
        let directive =
            line.trim_start().split_once([' ', '\t']).filter(|(word, _)| word.eq_ignore_ascii_case("include"));
        names.extend(
            directive.and_then(|(_, rest)| rest.split(';').next()).map(|name| name.trim().trim_matches(['<', '>'])),
        );
    }
    names.retain(|name| !name.is_empty());
    names
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Writes a path as gcc does.
    fn escape(path: &str) -> String {
        let mut text = String::new();
        for c in path.chars() {
            match c {
                ' ' => text += &"\\".repeat(text.len() - text.trim_end_matches('\\').len() + 1),
                '#' => text.push('\\'),
                '$' => text.push('$'),
                _ => {}
            }
            text.push(c);
        }
        text
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn escaped_paths_come_back(paths in prop::collection::vec(r"[a-cé/\\ #$.]{0,8}[a-c]", 1..6), crlf: bool) {
            let end = if crlf { "\r\n" } else { "\n" };
            let listed: Vec<_> = paths.iter().map(|path| escape(path)).collect();
            let text = format!("object: {}{end}{end}phony:{end}", listed.join(&format!(" \\{end} ")));
            prop_assert_eq!(parse(&text), paths);
        }

        #[test]
        fn any_text_is_survived(text in r"[a-bé:\\ #$\r\n\t]{0,24}") {
            prop_assert!(parse(&text).iter().all(|path| !path.is_empty() && path.len() <= text.len()));
        }
    }

    #[test]
    fn windows_paths_keep_their_drive_and_backslashes() {
        assert_eq!(parse(r"object: C:\a\b.h D\:/c.h"), [r"C:\a\b.h", "D:/c.h"]);
        assert_eq!(shown_include(r"Hinweis: Einlesen der Datei:   C:\a b\c.h"), Some(r"C:\a b\c.h"));
    }

    #[test]
    fn unlisted_inputs_are_found() {
        let text =
            "#if __has_include(<a.h>)\n.incbin \"t.bin\"\nasm(\".include \\\"m.s\\\"\");\n INCLUDE x.inc ; why\n";
        assert_eq!(mentions(text, true), ["a.h", "t.bin", "m.s", "x.inc"]);
    }
}
