//! Finds the sources for which a precompiled intrinsics header cannot change the meaning.
//!
//! Parsing that header is most of a small kernel's compile. It may be included ahead of the source if the source
//! reaches it anyway with nothing before but comments, standard headers (whose order does not matter) and include guards.

use std::fs;
use std::path::{Path, PathBuf};

use kernwright_probes::Family;

use crate::model::{Driver, Job, SourceKind};

const INTRINSICS: &[&str] = &["immintrin.h", "x86intrin.h", "arm_neon.h"];
const STANDARD: &[&str] = &[
    "stddef.h",
    "stdint.h",
    "stdbool.h",
    "stdlib.h",
    "string.h",
    "stdio.h",
    "math.h",
    "float.h",
    "limits.h",
    "assert.h",
    "inttypes.h",
    "stdalign.h",
    "cstddef",
    "cstdint",
    "cstdlib",
    "cstring",
    "cstdio",
    "cmath",
    "cfloat",
    "climits",
    "cassert",
];
const MAX_DEPTH: usize = 8;

/// How far the start of a file could be followed.
enum Start {
    Reaches(&'static str),
    /// The file ended with nothing that matters.
    Harmless,
    Other,
}

/// The intrinsics header that `job` may have precompiled.
pub(super) fn header_for(job: &Job, root: &Path) -> Option<&'static str> {
    let is_suitable = matches!(job.kind, SourceKind::C | SourceKind::Cxx)
        && job.driver == Driver::Usual
        && matches!(job.tool.family, Family::Gcc | Family::Clang)
        // A compiler cache would miss on every precompiled header.
        && job.tool.wrapper.is_none()
        && !job.tool.args.iter().any(|arg| ["-include", "-imacros", "-x", "@"].iter().any(|flag| arg.starts_with(flag)));
    let folders: Vec<PathBuf> = job.include_dirs().iter().map(|folder| root.join(folder)).collect();
    match is_suitable.then(|| follow(&root.join(&job.source), &folders, job, 0))? {
        Start::Reaches(header) => Some(header),
        _ => None,
    }
}

fn follow(file: &Path, folders: &[PathBuf], job: &Job, depth: usize) -> Start {
    let Ok(bytes) = fs::read(file) else { return Start::Other };
    let text = String::from_utf8_lossy(&bytes);
    let mut rest: &str = text.trim_start_matches('\u{feff}');
    let find = |name: &str| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    let mut in_guard = false;
    while let Some(directive) = next_directive(&mut rest) {
        match directive {
            ("include", name) if name.starts_with('<') => {
                let name = name.trim_matches(['<', '>']);
                match INTRINSICS.iter().find(|known| **known == name) {
                    _ if find(name).is_some() => return Start::Other,
                    Some(header) => return Start::Reaches(header),
                    None if STANDARD.contains(&name) => {}
                    None => return Start::Other,
                }
            }
            ("include", name) if name.starts_with('"') && depth < MAX_DEPTH => {
                let name = name.trim_matches('"');
                let header = file.parent().map(|folder| folder.join(name)).filter(|path| path.is_file());
                match header.or_else(|| find(name)).map(|header| follow(&header, folders, job, depth + 1)) {
                    Some(Start::Harmless) => {}
                    other => return other.unwrap_or(Start::Other),
                }
            }
            ("pragma", "once") => {}
            ("ifndef", guard) if depth > 0 && !in_guard && is_fresh_guard(guard, job) => {
                if next_directive(&mut rest) != Some(("define", guard)) {
                    return Start::Other;
                }
                in_guard = true;
            }
            _ => return Start::Other,
        }
    }
    if rest.is_empty() { Start::Harmless } else { Start::Other }
}

/// Names that start with an underscore belong to the system's headers, and may change them.
fn is_fresh_guard(name: &str, job: &Job) -> bool {
    !name.starts_with('_') && name.contains("_H") && !job.tool.args.iter().any(|arg| arg.contains(name))
}

/// Skips blanks and comments. If a plain directive of one operand follows, takes it and returns its two words.
fn next_directive<'a>(rest: &mut &'a str) -> Option<(&'a str, &'a str)> {
    loop {
        *rest = rest.trim_start();
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        if rest.starts_with("/*") {
            *rest = rest[2..].split_once("*/")?.1;
        } else if line.trim_end().ends_with('\\') {
            return None;
        } else if rest.starts_with("//") {
            *rest = after;
        } else {
            let code = line.split("//").next()?.split("/*").next()?;
            let (word, operand) = code.strip_prefix('#')?.trim().split_once([' ', '\t'])?;
            *rest = &rest[code.len()..];
            return Some((word, operand.trim()));
        }
    }
}

#[cfg(test)]
mod tests {
    use kernwright_probes::{Language, Machine};

    use super::*;

    fn header(source: &str, others: &[(&str, &str)]) -> Option<&'static str> {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("include")).unwrap();
        for (name, text) in others.iter().chain(&[("k.c", source)]) {
            fs::write(root.path().join(name), text).unwrap();
        }
        let mut tool = Machine::fixture(root.path()).compiler(Language::C).unwrap();
        tool.args.push("-Iinclude".into());
        header_for(&Job::new("k.c".into(), SourceKind::C, tool.into(), "avx2"), root.path())
    }

    #[test]
    fn comments_standard_headers_and_guards_may_come_first() {
        let source = "\u{feff}/* a\r\n b */ // c\r\n#include <stdint.h> /* d */\r\n# include <immintrin.h>\r\n";
        assert_eq!(header(source, &[]), Some("immintrin.h"));
        let guarded = "#ifndef SIMD_H\n#define SIMD_H\n#include <arm_neon.h>\n#endif\n";
        assert_eq!(header("#include \"simd.h\"\n", &[("include/simd.h", guarded)]), Some("arm_neon.h"));
    }

    #[test]
    fn anything_that_could_change_the_header_rules_it_out() {
        for first in
            ["#define _GNU_SOURCE", "#pragma GCC target(\"avx2\")", "#if 0", "int x;", "// \\", "#include <a.h>"]
        {
            assert_eq!(header(&format!("{first}\n#include <immintrin.h>\n"), &[]), None, "{first}");
        }
        let source = "#include <stdint.h>\n#include <immintrin.h>\n";
        assert_eq!(header(source, &[("include/stdint.h", "#define A")]), None);
        let feature_test = "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#include <immintrin.h>\n#endif\n";
        assert_eq!(header("#include \"a.h\"\n", &[("a.h", feature_test)]), None);
    }
}
