//! Linker scripts that stand for a library, such as `INPUT(libncurses.so.6 -ltinfo)`.

/// One file that a script names.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Input {
    /// A path, or a file's name.
    File(String),
    /// The name after `-l`.
    Library(String),
}

/// What the `INPUT` and `GROUP` commands of `text` name. Any other text names nothing.
pub(super) fn inputs(text: &str) -> Vec<Input> {
    let mut inputs = Vec::new();
    // The commands whose brackets are open.
    let mut commands: Vec<&str> = Vec::new();
    let mut tokens = tokens(text).into_iter().peekable();
    while let Some(token) = tokens.next() {
        if token == ")" {
            commands.pop();
        } else if tokens.next_if_eq(&"(").is_some() {
            commands.push(token);
        } else if matches!(commands.first(), Some(&("INPUT" | "GROUP"))) {
            let word = token.trim_matches('"');
            inputs.push(match word.strip_prefix("-l") {
                Some(name) => Input::Library(name.to_owned()),
                None => Input::File(word.to_owned()),
            });
        }
    }
    inputs
}

fn tokens(mut text: &str) -> Vec<&str> {
    let is_gap = |letter: char| letter.is_whitespace() || letter == ',' || letter == ';';
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(is_gap);
        if let Some(comment) = text.strip_prefix("/*") {
            text = comment.split_once("*/").map_or("", |(_, rest)| rest);
            continue;
        }
        let length = match text.chars().next() {
            None => return tokens,
            Some('(' | ')') => 1,
            Some('"') => text[1..].find('"').map_or(text.len(), |end| end + 2),
            Some(_) => text.find(|letter| is_gap(letter) || "()".contains(letter)).unwrap_or(text.len()),
        };
        tokens.push(&text[..length]);
        text = &text[length..];
    }
}
