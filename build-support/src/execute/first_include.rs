//! Finds the headers that can be precompiled for a source, with no change to its meaning or to its object.
//!
//! Parsing an intrinsics header is most of a small kernel's compile. If a source reaches one with nothing before but
//! comments, standard headers and include guards, those same headers, in the same order, may be included ahead of it.

use std::fs;
use std::path::{Path, PathBuf};

use kernwright_probes::Family;

use crate::model::{Job, SourceKind};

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
    ReachesIntrinsics,
    /// The file ended with nothing that matters.
    Harmless,
    Other,
}

/// The starts of the flags that put text ahead of the source's, may do so, or record each macro in the object.
const UNSUITABLE: &[&str] =
    &["-include", "--include", "-imacros", "-x", "@", "-Wp,", "-Xclang", "-specs", "-g3", "-ggdb3", "-fdebug-macro"];

/// The `#include` lines that `job` may have precompiled. `folders` are searched before the compiler's own.
pub(super) fn leading_run(job: &Job, folders: &[String], root: &Path) -> Option<String> {
    let is_suitable = job.is_usual_c()
        && matches!(job.tool.family, Family::Gcc | Family::Clang)
        // A compiler cache would miss on every precompiled header.
        && job.tool.wrapper.is_none()
        && !job.may_be_lto()
        && !job.tool.args.iter().any(|arg| UNSUITABLE.iter().any(|flag| arg.starts_with(flag)));
    // clang would leave the header's `using` declarations out of the debug information, if that is more than lines.
    let last_debug_flag = job.tool.args.iter().rfind(|arg| arg.starts_with("-g"));
    let has_debug_information = last_debug_flag.is_some_and(|flag| flag != "-g0" && flag != "-g1");
    if !is_suitable || (job.tool.family == Family::Clang && job.kind == SourceKind::Cxx && has_debug_information) {
        return None;
    }
    let mut run = String::new();
    match follow(&root.join(&job.source), &Headers { job, folders, root }, 0, &mut run) {
        Start::ReachesIntrinsics => Some(run),
        Start::Harmless | Start::Other => None,
    }
}

/// Where a job finds its headers.
struct Headers<'a> {
    job: &'a Job,
    folders: &'a [String],
    root: &'a Path,
}

impl Headers<'_> {
    /// Each file that `name` could mean.
    fn find(&self, name: &str) -> Vec<PathBuf> {
        let paths = self.folders.iter().map(|folder| self.root.join(folder).join(name));
        paths.filter(|path| path.is_file()).collect()
    }
}

/// Adds to `run` the system's headers that `file` starts with.
fn follow(file: &Path, headers: &Headers, depth: usize, run: &mut String) -> Start {
    let Ok(bytes) = fs::read(file) else { return Start::Other };
    let text = String::from_utf8_lossy(&bytes);
    let mut rest: &str = text.trim_start_matches('\u{feff}');
    let mut in_guard = false;
    while let Some(directive) = next_directive(&mut rest) {
        match directive {
            ("include", name) if name.starts_with('<') => {
                let name = name.trim_matches(['<', '>']);
                let is_intrinsics = INTRINSICS.contains(&name);
                if !(is_intrinsics || STANDARD.contains(&name)) || !headers.find(name).is_empty() {
                    return Start::Other;
                }
                *run += &format!("#include <{name}>\n");
                if is_intrinsics {
                    return Start::ReachesIntrinsics;
                }
            }
            ("include", name) if name.starts_with('"') && depth < MAX_DEPTH => {
                let name = name.trim_matches('"');
                let beside = file.with_file_name("").join(name);
                // Which of several folders comes first depends on the options that gave them.
                let found = if beside.is_file() { vec![beside] } else { headers.find(name) };
                let [header] = &found[..] else { return Start::Other };
                match follow(header, headers, depth + 1, run) {
                    Start::Harmless => {}
                    other => return other,
                }
            }
            ("pragma", "once") => {}
            ("ifndef", guard) if depth > 0 && !in_guard && is_fresh_guard(guard, headers.job) => {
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

    fn header(source: &str, others: &[(&str, &str)]) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("include")).unwrap();
        for (name, text) in others.iter().chain(&[("k.c", source)]) {
            fs::write(root.path().join(name), text).unwrap();
        }
        let tool = Machine::fixture(root.path()).compiler(Language::C).unwrap();
        leading_run(&Job::new("k.c".into(), SourceKind::C, tool.into(), "avx2"), &["include".into()], root.path())
    }

    #[test]
    fn comments_standard_headers_and_guards_may_come_first() {
        let source = "\u{feff}/* a\r\n b */ // c\r\n#include <stdint.h> /* d */\r\n# include <immintrin.h>\r\n";
        assert_eq!(header(source, &[]).unwrap(), "#include <stdint.h>\n#include <immintrin.h>\n");
        let guarded = "#ifndef SIMD_H\n#define SIMD_H\n#include <arm_neon.h>\n#endif\n";
        assert_eq!(header("#include \"simd.h\"\n", &[("include/simd.h", guarded)]).unwrap(), "#include <arm_neon.h>\n");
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
