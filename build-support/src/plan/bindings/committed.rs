//! Bindings that were generated ahead.
//!
//! A committed file starts with a line `// kernwright-input HASH NAME` for its table's settings and for each of the
//! crate's headers, so that a build with no libclang can still tell that it is out of date.

use kernwright_probes::Result;

use crate::manifest::bindings::BindingsSpec;
use crate::plan::context::Context;
use crate::plan::files::Files;

const INPUT: &str = "// kernwright-input ";
pub(super) const SETTINGS: &str = "(settings)";

/// Where the file for `triple` belongs, if the table has committed bindings.
pub(super) fn path(spec: &BindingsSpec, triple: &str) -> Option<String> {
    let (folder, name) = (spec.committed.as_ref()?.trim_end_matches('/'), &spec.name);
    Some(if spec.any_target { format!("{folder}/{name}.rs") } else { format!("{folder}/{name}.{triple}.rs") })
}

/// `path` if it is there. Another target's file will do for documentation.
pub(super) fn find(files: Files, spec: &BindingsSpec, path: String) -> Option<String> {
    if files.is_file(&path) {
        return Some(path);
    }
    if !files.machine.is_docs_rs() {
        return None;
    }
    let (folder, start) = (spec.committed.as_ref()?, format!("{}.", spec.name));
    let name = files.list(folder).into_iter().rfind(|name| name.starts_with(&start) && name.ends_with(".rs"))?;
    Some(format!("{folder}/{name}"))
}

/// The text of the file at `path`, unless it is out of date.
pub(super) fn read(context: &Context, spec: &BindingsSpec, path: &str) -> Result<String> {
    let bytes = context.files.read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    let mut changed: Vec<&str> = Vec::new();
    if !text.contains(input_line(SETTINGS, spec.settings.as_bytes()).trim_end()) {
        changed.push("its settings in the manifest");
    }
    // Where an SDK stands in for the library, its headers are read in place of those that the file names.
    let library = context.manifest.libraries.iter().find(|library| spec.library.as_ref() == Some(&library.name));
    let reads_own_headers = library.is_none_or(|library| library.replaced_by.is_none());
    for line in text.lines().map(str::trim_end).filter(|_| reads_own_headers) {
        let Some((_, name)) = line.strip_prefix(INPUT).and_then(|rest| rest.split_once(' ')) else { continue };
        if name != SETTINGS && input_line(name, &header(context, name)).trim_end() != line {
            changed.push(name);
        }
    }
    if changed.is_empty() || context.machine.is_docs_rs() {
        return Ok(text.to_owned());
    }
    let error = spec.place.error(format!("{path} is out of date"));
    Err(error.detail(format!("changed since: {}", changed.join(", "))).help("run `cargo kernwright bindings`"))
}

/// The contents of a header that a committed file names. One that is gone counts as empty.
fn header(context: &Context, name: &str) -> Vec<u8> {
    let mut path = name.to_owned();
    for (known, folder) in &context.manifest.folders {
        if let Some(rest) = name.strip_prefix(&format!("{{{known}}}/")) {
            path = format!("{folder}/{rest}");
        }
    }
    context.files.read(path).unwrap_or_default()
}

/// The hash is FNV-1a, since it is stored and must be the same in every release. It is blind to what editors and
/// checkouts change unasked: line endings, a byte-order mark and the final newline.
pub(super) fn input_line(name: &str, contents: &[u8]) -> String {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for &byte in contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents).trim_ascii_end() {
        if byte != b'\r' {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    format!("{INPUT}{hash:016x} {name}\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_stored_hash_is_the_published_one() {
        assert_eq!(input_line("c/a.h", b"foobar"), "// kernwright-input 85944171f73967e8 c/a.h\n");
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(200))]

        #[test]
        fn only_a_real_edit_changes_the_hash(text in "([a-c;é ]{0,6}\n){0,5}x\n") {
            let line = |text: &str| input_line("a.h", text.as_bytes());
            prop_assert_eq!(line(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), line(text.trim_end()));
            prop_assert_ne!(line(&text.replace('x', "y")), line(&text));
        }
    }
}
