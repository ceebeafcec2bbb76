//! One libFuzzer program for every parser. `FUZZ_PARSER` chooses which, and each asserts a property of what it reads.
//!
//! Most parsers are private to their crates, so their sources are compiled in, at the module paths that they expect.
//! Much of each goes unused, and they are linted in their own crate, for its older Rust.
#![no_main]

mod binaries;
mod bindings;
mod execute;
mod installs;
mod languages;
mod manifest;
mod plan {
    pub mod backends;
}
mod programs;

#[cfg(test)]
#[path = "../../build-support/src/tests.rs"]
mod tests;

/// As much of the build dependency's `model` as the sources that are compiled in name.
mod model {
    #[derive(Clone, Copy)]
    pub enum SourceKind {
        C,
        Nasm,
        Masm,
    }
}

use std::path::Path;
use std::sync::LazyLock;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_PARSER").expect("FUZZ_PARSER names a parser"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match PARSER.as_str() {
        "signature" => languages::signature(&text),
        "length" => languages::length_and_requirement(&text),
        "condition" => languages::condition(&text),
        "template" => languages::template(&text),
        "manifest" => manifest::whole(&text),
        "family" => manifest::family(&text),
        "depfile" => execute::dependency_lists(&text),
        "mentions" => execute::mentioned_files(&text),
        "macros" => execute::edited_macros(&text),
        "layouts" => bindings::layout_assertions(&text),
        "cache" => execute::cache_records(&text),
        "ptx" => plan::backends::ptx_entries(&text),
        "bundle" => plan::backends::hip_bundle(bytes),
        "opencl" => plan::backends::opencl_lines(bytes),
        "object" => binaries::object(bytes),
        "rename" => binaries::rename(bytes),
        "library" => binaries::library(bytes),
        "version" => installs::version(&text),
        "script" => installs::linker_script(&text),
        "install" => installs::install(bytes),
        "gpus" => installs::gpu_lists(&text),
        "program" => programs::program(bytes),
        "tensors" => programs::tensors(bytes),
        other => panic!("there is no parser `{other}`"),
    }
});

/// A folder that every input uses in turn.
fn scratch() -> &'static Path {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a scratch folder"));
    FOLDER.path()
}

/// `text` as an editor on Windows may save it.
fn saved_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}
