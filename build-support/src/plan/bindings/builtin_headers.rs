//! The headers that come with a compiler and not with the C library, such as `stddef.h` and `immintrin.h`.
#![allow(clippy::disallowed_methods, reason = "this serves the compiler of a step, and runs when the plan is executed")]

use std::path::Path;

use kernwright_probes::Error;

/// `flags`, which name the compiler's system folders, without the one that holds its own headers.
pub(super) fn without_compilers(flags: &[String]) -> Vec<String> {
    let is_compilers = |folder: &Path| folder.join("stdarg.h").is_file() && !folder.join("stdio.h").exists();
    let mut kept: Vec<String> = Vec::new();
    for pair in flags.chunks(2) {
        if !matches!(pair, [option, folder] if option == "-idirafter" && is_compilers(folder.as_ref())) {
            kept.extend_from_slice(pair);
        }
    }
    kept
}

/// `error`, which libclang gave on the compiler's own headers, with the cause if that is its having none itself.
pub(super) fn explain(error: Error) -> Error {
    let sample = bindgen::Builder::default().header_contents("sample.h", "#include <stddef.h>\n");
    if sample.detect_include_paths(false).clang_arg("-nostdlibinc").generate().is_ok()
        || error.to_string().contains("file not found")
    {
        return error;
    }
    let release = bindgen::clang_version().full;
    let headline = format!("libclang ({release}) has no built-in headers of its own, and cannot read the C compiler's");
    let first_errors: Vec<&str> =
        error.details().iter().map(String::as_str).filter(|line| line.contains("error")).take(3).collect();
    Error::new(headline).detail(first_errors.join("\n")).help(
        "install its headers (Debian: libclang-common-N-dev), or name a libclang of the compiler's release in LIBCLANG_PATH",
    )
}
