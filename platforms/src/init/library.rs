//! A first `[library.*]` table for a folder of existing sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files;

const SOURCES: &[&str] = &["c", "cc", "cpp", "cxx", "S", "s", "asm"];
const HEADERS: &[&str] = &["h", "hh", "hpp", "hxx"];
/// Folders that hold programs, not the library.
const BESIDE: &[&str] =
    &["test", "tests", "example", "examples", "bench", "benchmarks", "fuzz", "doc", "docs", "target"];
/// A part of a file's name, and the row that it points to. The first that is found counts.
const ROWS: &[(&str, &str)] = &[
    ("avx512_vnni", "avx512vnni"),
    ("avx512vnni", "avx512vnni"),
    ("avx512", "avx512"),
    ("avx2", "avx2"),
    ("avx", "avx"),
    ("sse42", "sse42"),
    ("sse4_2", "sse42"),
    ("sse41", "sse41"),
    ("sse4_1", "sse41"),
    ("ssse3", "ssse3"),
    ("sse2", "sse2"),
    ("dotprod", "dotprod"),
    ("i8mm", "i8mm"),
    ("sve2", "sve2"),
    ("sve", "sve"),
    ("neon", "neon"),
    ("rvv", "rvv"),
    ("hvx", "hvx"),
];

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list<'a>(key: &str, paths: impl IntoIterator<Item = &'a String>) -> String {
    let lines: String = paths.into_iter().map(|path| format!("    {},\n", quoted(path))).collect();
    format!("{key} = [\n{lines}]\n")
}

fn row_of(stem: &str) -> &'static str {
    let stem = format!("_{}_", stem.to_lowercase().replace(['-', '.'], "_"));
    ROWS.iter().find(|(part, _)| stem.contains(&format!("_{part}_"))).map_or("portable", |(_, row)| row)
}

/// Whether a line starts a definition of `main` outside every `#if`, under which libraries keep their self-tests.
fn is_program(file: &Path) -> Result<bool> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let mut depth = 0;
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        let line: String = line.split_whitespace().collect();
        if line.starts_with("#if") {
            depth += 1;
        } else if line.starts_with("#endif") {
            depth -= 1;
        } else if depth == 0 && (line.starts_with("intmain(") || line.starts_with("main(")) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The manifest for the sources under `folder`, which is inside the crate at `root`.
pub(super) fn manifest(name: &str, root: &Path, folder: &Path) -> Result<String> {
    let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let root = root.canonicalize()?;
    ensure!(folder.starts_with(&root), "{} is outside the crate, so it would not be published", folder.display());
    let mut rows: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let (mut include, mut left_out, mut templates) = (BTreeSet::new(), String::new(), String::new());
    for file in files::under(&folder)? {
        let is_beside =
            |part: &std::ffi::OsStr| part.to_str().is_some_and(|it| BESIDE.contains(&it) || it.starts_with('.'));
        if file.strip_prefix(&folder)?.iter().any(is_beside) {
            continue;
        }
        let path = file.strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
        let (parent, file_name) = path.rsplit_once('/').unwrap_or((".", &path));
        let Some((stem, extension)) = file_name.rsplit_once('.') else { continue };
        if HEADERS.contains(&extension) {
            // Headers under `include/NAME/` are included with that name.
            let above = format!("/{parent}/").find("/include/").map(|start| &parent[..start + "include".len()]);
            include.insert(above.unwrap_or(parent).to_owned());
        } else if stem.ends_with(".h") && ["in", "cmake", "cmakein"].contains(&extension) {
            templates += &format!("{} = {}\n", quoted(stem), quoted(&path));
        } else if SOURCES.contains(&extension) && is_program(&file)? {
            left_out += &format!("# Left out, since it has a `main`: {}\n", path.escape_debug());
        } else if SOURCES.contains(&extension) {
            rows.entry(row_of(stem)).or_default().push(path.clone());
        }
    }
    ensure!(!rows.is_empty(), "{} holds no C, C++ or assembly source of a library", folder.display());

    let mut text = format!("{left_out}[library.{name}]\n");
    if !include.is_empty() {
        text += &list("include", &include);
    }
    for (row, paths) in rows.remove("portable").map(|paths| ("portable", paths)).into_iter().chain(rows) {
        text += &list(row, &paths);
    }
    if !templates.is_empty() {
        text += &format!("\n# What these name goes in [library.{name}.checks] and [library.{name}.values].\n");
        text += &format!("[library.{name}.templates]\n{templates}");
    }
    Ok(text)
}
