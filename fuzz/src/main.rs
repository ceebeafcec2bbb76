//! One libFuzzer program for every parser. `FUZZ_PARSER` chooses which.
#![no_main]

// These are private to the build dependency, so their sources are compiled in. Most of each goes unused,
// and they are linted in their own crate, for its older Rust.
#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/execute/depfile.rs"]
mod depfile;
#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/manifest/syntax/mod.rs"]
mod syntax;
#[cfg(test)]
#[path = "../../build-support/src/tests.rs"]
mod tests;

use std::sync::LazyLock;

use kernwright::{Machine, Manifest};
use kernwright_probes::object::{Binding, Depth, Edits, Object};
use kernwright_probes::{Binary, ObjectFormat, Target, Version};
use kernwright_runtime::{Program, Runner, Tensors};
use syntax::condition::Condition;
use syntax::expr::Expr;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_PARSER").expect("FUZZ_PARSER names a parser"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match PARSER.as_str() {
        "signature" => signature(&text),
        "manifest" => manifest(bytes),
        "depfile" => assert!(depfile::parse(&text).iter().all(|path| !path.is_empty() && path.len() <= text.len())),
        "object" => object(bytes),
        "library" => drop(Binary::parse(bytes).map(|binary| binary.check(&Target::current()))),
        "version" => {
            drop((Version::find_in(&text), Version::after("V", &text), Version::from_macros(&text, &["A", "B"])))
        }
        "program" => program(bytes),
        other => panic!("there is no parser `{other}`"),
    }
});

fn signature(text: &str) {
    if let Ok(signature) = syntax::signature::Signature::parse(text, &[], &[]) {
        assert!(signature.passed().len() <= signature.arguments.len());
    }
    if let Ok(length) = Expr::parse(text)
        && let Ok(again) = Expr::parse(&length.to_string())
    {
        assert_eq!(length, again);
    }
    drop((Condition::parse(text), syntax::cfg::Predicate::parse(text)));
}

fn manifest(bytes: &[u8]) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a scratch folder"));
    // Paths and patterns stay inside the scratch folder.
    if bytes.iter().any(|byte| b"/\\".contains(byte)) || bytes.windows(2).any(|pair| pair == b".*") {
        return;
    }
    let path = FOLDER.path().join("kernels.toml");
    std::fs::write(&path, bytes).expect("a writable scratch folder");
    // With no compiler, this plans and generates all the same.
    let machine = Machine::real().var("DOCS_RS", "1").var("OUT_DIR", FOLDER.path().join("out"));
    drop(Manifest::read(path).and_then(|manifest| manifest.plan(&machine)?.execute(&machine)));
}

fn object(bytes: &[u8]) {
    for format in [ObjectFormat::Elf, ObjectFormat::MachO, ObjectFormat::Coff, ObjectFormat::Wasm] {
        let Some(object) = Object::read(format, bytes, Depth::Whole) else { continue };
        let names = |object: &Object| -> Vec<String> {
            let seen = object.symbols.iter().filter(|symbol| symbol.binding != Binding::Local);
            seen.map(|symbol| symbol.name.clone()).collect()
        };
        let renames = names(&object).into_iter().map(|name| (name.clone(), format!("{name}.new"))).collect();
        let Some(edited) = (Edits { renames, ..Edits::default() }).apply(format, bytes) else { continue };
        // Tables that overlap in a malformed file may spoil each other, but nothing may panic.
        drop(Object::read(format, &edited, Depth::Whole));
    }
}

fn program(bytes: &[u8]) {
    drop(Tensors::from_bytes(bytes));
    let Ok(program) = Program::from_json(bytes) else { return };
    let runner = Runner::new().table(&kernwright_kernels::TABLE).memory_limit(1 << 20);
    if let Ok(mut graph) = runner.finalise(&program, &Tensors::new()) {
        drop(graph.run());
    }
}
