//! Which files a compile read, as the tool says.

/// What the rule in `file` lists. `None` if the tool wrote none.
pub(super) fn read(file: &std::path::Path) -> Option<Vec<String>> {
    Some(parse(&String::from_utf8_lossy(&std::fs::read(file).ok()?)))
}

/// The prerequisites in a Makefile rule, as gcc, clang and nasm write it.
pub(super) fn parse(text: &str) -> Vec<String> {
    let mut paths: Vec<String> = vec![String::new()];
    let mut rest = prerequisites(text);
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

/// What follows the rule's colon. One in the target's own name, as after a drive, has no blank after it.
fn prerequisites(text: &str) -> &str {
    let mut rests = text.match_indices(':').map(|(colon, _)| &text[colon + 1..]);
    rests.find(|rest| rest.starts_with([' ', '\t', '\r', '\n'])).unwrap_or("")
}

/// The path in a line of `cl -showIncludes`. The words before it are in the user's language.
pub(super) fn shown_include(line: &str) -> Option<&str> {
    line.rsplit_once(": ").map(|(_, path)| path.trim())
}

/// Whether `text` is a path that `cl` wrote in the console's code page, so that letters of it are lost.
pub(super) fn is_garbled_path(text: &str) -> bool {
    let is_absolute = text.starts_with(['/', '\\']) || text.get(1..3).is_some_and(|it| it == ":\\" || it == ":/");
    // A letter that the page lacks becomes a question mark, or its look-alike.
    is_absolute || (text.contains(['\u{fffd}', '?']) && text.contains(['/', '\\']) && !text.contains(['\'', '"']))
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
    fn a_path_in_another_code_page_is_told_from_a_message() {
        assert!(is_garbled_path("C:\\Jos\u{fffd}\\a.h") && is_garbled_path("c\\??\\a.h"));
        assert!(!is_garbled_path("unreferenced local variable") && !is_garbled_path("did you mean 'a/b'?"));
    }
}
