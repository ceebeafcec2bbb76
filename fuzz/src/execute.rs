//! What the cache reads: the tools' lists of files, the files that a source mentions, edited headers, and its own records.

#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/execute/definitions.rs"]
mod definitions;
#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/execute/depfile.rs"]
mod depfile;
#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/execute/mentions.rs"]
mod mentions;
#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/execute/cache/places.rs"]
mod places;
#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/execute/cache/stamps.rs"]
mod stamps;

use std::collections::BTreeSet;
use std::path::Path;

use crate::model::SourceKind;
use crate::plan::backends::preprocessor_lines;
use mentions::Mentions;

/// A path as gcc writes it in a Makefile rule.
fn escaped(path: &str) -> String {
    let mut written = String::new();
    let mut backslashes = 0;
    for letter in path.chars() {
        match letter {
            ' ' | '\t' => written += &"\\".repeat(backslashes + 1),
            '#' => written.push('\\'),
            '$' => written.push('$'),
            _ => {}
        }
        backslashes = if letter == '\\' { backslashes + 1 } else { 0 };
        written.push(letter);
    }
    written
}

/// Each line is a path, which comes back from the lists of gcc and of `cl`.
pub fn dependency_lists(text: &str) {
    assert!(depfile::parse(text).iter().all(|path| !path.is_empty()));

    // A rule cannot hold these: `\:` is how some releases write a colon.
    let can_be_written =
        |path: &&str| !path.is_empty() && !path.contains('\r') && !path.contains("\\:") && !path.ends_with('\\');
    let paths: Vec<&str> = text.split('\n').filter(can_be_written).collect();
    let words: Vec<String> = paths.iter().map(|path| escaped(path)).collect();
    for gap in [" ", " \\\n ", " \\\r\n "] {
        assert_eq!(depfile::parse(&format!("C:\\a.o: {}\n", words.join(gap))), paths);
    }
    // No name on Windows has a colon.
    for path in paths.iter().filter(|path| !path.contains(':')) {
        let path = format!("C:\\{}", path.trim_end());
        assert_eq!(depfile::shown_include(&format!("Note: including file:   {path}")), Some(path.as_str()));
    }
}

/// No text before a line hides the file that it names.
pub fn mentioned_files(text: &str) {
    let found = Mentions::of(&format!("{text}\n#if __has_include(<a.h>)\n.incbin \"b.bin\"\n"), SourceKind::C);
    assert_eq!(found.tested.last().map(String::as_str), Some("a.h"));
    assert_eq!(found.embedded.last().map(String::as_str), Some("b.bin"));
    for (kind, line) in [(SourceKind::Nasm, "%include 'c.inc'"), (SourceKind::Masm, "INCLUDE c.inc")] {
        let found = Mentions::of(&format!("{text}\n{line}\n"), kind);
        assert_eq!(found.embedded.last().map(String::as_str), Some("c.inc"));
    }
    let macros = mentions::conditions_and_macros(&format!("{text}\n#define NAME \"d.h\"\n"));
    assert!(mentions::possible_names(&macros).iter().any(|name| name == "d.h"));
}

/// A record that is whole is read as it was written, a damaged one gives nothing, and a masked path comes back.
pub fn cache_records(text: &str) {
    let lines = |record: &str| record.lines().skip(1).map(str::to_owned).collect::<BTreeSet<String>>();
    let clean = text.replace('\r', "");
    let record = format!("{}\n{clean}", stamps::hash_bytes(clean.as_bytes()));
    let printed = stamps::print(&stamps::parse(&record));
    assert!(lines(&printed).is_subset(&lines(&record)));
    assert_eq!(lines(&stamps::print(&stamps::parse(&printed))), lines(&printed));
    assert!(stamps::parse(&format!("{record}x")).is_empty());

    let sdk = [("sdk".to_owned(), "/a/b".to_owned())];
    let places = places::Places::new(Path::new("/a"), Path::new("/a/a/out"), &sdk);
    if !text.contains('\u{1}') {
        assert_eq!(places.unmask(&places.mask(text)), text);
    }
}

/// The text is a header's start, a part, that part after an edit, and the rest, with a NUL between each two. If the edit
/// is taken to change only some macros' values, another reader of C must see nothing else change.
pub fn edited_macros(text: &str) {
    let [start, before, after, rest] = text.split('\0').collect::<Vec<&str>>()[..] else { return };
    let (old, new) = (format!("{start}{before}{rest}"), format!("{start}{after}{rest}"));
    let Some(names) = definitions::changed_values(old.as_bytes(), new.as_bytes()) else { return };
    let Some(old_lines) = preprocessor_lines(&old) else { return };
    let new_lines = preprocessor_lines(&new).expect("the edit leaves no comment open");
    assert_eq!(old_lines.len(), new_lines.len());
    for (old_line, new_line) in old_lines.iter().zip(&new_lines) {
        assert_eq!(old_line.0, new_line.0);
        if old_line.1 != new_line.1 {
            let words: String = new_line.1.split_whitespace().collect();
            assert!(
                names.iter().any(|name| words.starts_with(&format!("#define{name}"))),
                "{old_line:?}, {new_line:?}"
            );
        }
    }
}
