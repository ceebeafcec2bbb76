//! C source as the preprocessor divides it: into lines, which a backslash or a comment can join, and into tokens.

/// One line to the preprocessor.
#[derive(Default)]
pub(super) struct Line {
    /// As it was written, with the end of each of its lines.
    pub raw: String,
    /// Joined, and with a space for each comment.
    pub code: String,
    /// The number of the line after it.
    pub next_number: usize,
}

impl Line {
    /// A directive's name, and what follows that.
    pub fn directive(&self) -> Option<(&str, &str)> {
        let code = self.code.trim();
        let rest = code.strip_prefix('#').or(code.strip_prefix("%:"))?.trim_start();
        let (name, rest) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        Some((name, rest.trim_start()))
    }

    pub fn is_pragma_once(&self) -> bool {
        self.directive() == Some(("pragma", "once")) || tokens(&self.code) == ["_Pragma", "(", "\"once\"", ")"]
    }
}

/// `None` if a comment is never closed.
pub(super) fn split(bytes: &[u8]) -> Option<Vec<Line>> {
    let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
    let mut lines: Vec<Line> = Vec::new();
    let (mut line, mut joined, mut in_comment) = (Line::default(), String::new(), false);
    // The empty line at the end takes any backslash before it.
    for (index, raw) in text.trim_start_matches('\u{feff}').lines().chain([""]).enumerate() {
        line.raw += raw;
        line.raw.push('\n');
        let part = raw.replace("??=", "#").replace("??/", "\\");
        if let Some(start) = part.trim_end_matches([' ', '\t']).strip_suffix('\\') {
            joined += start;
            continue;
        }
        joined += &part;
        add_code(&mut line.code, &std::mem::take(&mut joined), &mut in_comment);
        if !in_comment {
            line.next_number = index + 2;
            lines.push(std::mem::take(&mut line));
        }
    }
    if in_comment { None } else { Some(lines) }
}

/// A byte that is not UTF-8 becomes an escape, which in a literal means that byte.
fn decode(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        for byte in chunk.invalid() {
            text += &format!("\\{byte:03o}");
        }
    }
    text
}

/// Appends `text` less its comments. `in_comment` says whether a block comment is open, before and after.
fn add_code(code: &mut String, mut text: &str, in_comment: &mut bool) {
    while !text.is_empty() {
        if *in_comment {
            let Some((_, after)) = text.split_once("*/") else { return };
            (text, *in_comment) = (after, false);
        } else if text.starts_with("//") {
            return;
        } else if let Some(after) = text.strip_prefix("/*") {
            code.push(' ');
            (text, *in_comment) = (after, true);
        } else {
            let is_header =
                text.starts_with('<') && code.trim_end().ends_with("include") && code.trim_start().starts_with('#');
            let length = match text.find('>') {
                Some(end) if is_header => end + 1,
                _ => token_length(text),
            };
            *code += &text[..length];
            text = &text[length..];
        }
    }
}

/// The words, literals and single characters of `code`, white space included.
pub(super) fn pieces(mut code: &str) -> Vec<&str> {
    let mut pieces: Vec<&str> = Vec::new();
    while !code.is_empty() {
        let (piece, rest) = code.split_at(token_length(code));
        pieces.push(piece);
        code = rest;
    }
    pieces
}

/// Its [`pieces`] that are not white space.
pub(super) fn tokens(code: &str) -> Vec<&str> {
    pieces(code).into_iter().filter(|piece| !piece.trim().is_empty()).collect()
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Of the token that starts `text`. A literal that is not closed takes the rest.
fn token_length(text: &str) -> usize {
    let mut characters = text.char_indices();
    match characters.next() {
        Some((_, quote @ ('"' | '\''))) => {
            while let Some((at, character)) = characters.next() {
                if character == quote {
                    return at + 1;
                } else if character == '\\' {
                    characters.next();
                }
            }
            text.len()
        }
        Some((_, first)) if !is_word(first) => first.len_utf8(),
        _ => text.find(|c| !is_word(c)).unwrap_or(text.len()),
    }
}

/// The macro that, once defined, leaves nothing of a file.
pub(super) fn guard(lines: &[Line]) -> Option<&str> {
    let mut lines = lines.iter().filter(|line| !line.code.trim().is_empty() && !line.is_pragma_once());
    let (directive, condition) = lines.next()?.directive()?;
    let name = match (directive, tokens(condition).as_slice()) {
        ("ifndef", [name]) | ("if", ["!", "defined", name] | ["!", "defined", "(", name, ")"]) => *name,
        _ => return None,
    };
    let mut depth = 1;
    for line in lines {
        match line.directive().map_or("", |(name, _)| name) {
            _ if depth == 0 => return None,
            "if" | "ifdef" | "ifndef" => depth += 1,
            "endif" => depth -= 1,
            other if depth == 1 && other.starts_with("el") => return None,
            _ => {}
        }
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn no_text_is_lost_and_lines_keep_their_numbers(text in r#"([a#"'<>/*\\ é\n]|include){0,30}"#) {
            let Some(lines) = split(text.as_bytes()) else { return Ok(()) };
            let mut whole = String::new();
            for line in &lines {
                whole += &line.raw;
                prop_assert_eq!(line.next_number, whole.matches('\n').count() + 1);
                prop_assert_eq!(&pieces(&line.code).concat(), &line.code);
            }
            prop_assert_eq!(whole.trim_end_matches('\n'), text.trim_end_matches('\n'));
        }
    }
}
