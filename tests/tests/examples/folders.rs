//! Paths that start in `{OUT_DIR}`, a `{DEP_..}` variable or a published crate.

use kernwright::{Machine, Manifest, Result};
use kernwright_tests::{Downstream, run};

const MANIFEST: &str = r#"
crates = { codec-sys = "1.2.0" }

[library.codec]
include = "{codec-sys}/c"
portable = { source = "{codec-sys}/c/*.c", exclude = "**/demo.c" }
"#;

/// Puts a crate in `folder` as Cargo would, which marks it with `mark`.
fn unpack(user: &Downstream, folder: &str, version: &str, mark: &str) {
    user.file(&format!("{folder}/Cargo.toml"), format!("[package]\nname = \"codec-sys\"\nversion = \"{version}\"\n"));
    for file in [mark, "c/codec.c", "c/demo.c"] {
        user.file(&format!("{folder}/{file}"), "");
    }
}

fn plan(user: &Downstream, manifest: &str) -> Result<String> {
    user.file("kernels.toml", manifest);
    let machine = Machine::fixture(user.root()).var("HOME", "/home");
    Ok(Manifest::read(user.root().join("kernels.toml"))?.plan(&machine)?.to_string())
}

#[test]
fn a_crate_is_found_downloaded_or_vendored() {
    for (folder, mark) in [
        ("home/.cargo/registry/src/index/codec-sys-1.2.0", ".cargo-ok"),
        ("vendor/codec-sys", ".cargo-checksum.json"),
        ("vendor/codec-sys-1.2.0", ".cargo-checksum.json"),
    ] {
        let user = Downstream::new("folders");
        unpack(&user, folder, "1.2.0", mark);
        let plan = plan(&user, MANIFEST).unwrap();
        assert!(plan.contains("-I$codec-sys/c") && plan.contains("    $codec-sys/c/codec.c\n"), "{plan}");
        assert!(!plan.contains("demo.c"), "{plan}");
    }
}

#[test]
fn another_version_or_a_half_unpacked_crate_never_stands_in() {
    let user = Downstream::new("folders");
    unpack(&user, "vendor/codec-sys", "1.2.1", ".cargo-checksum.json");
    unpack(&user, "home/.cargo/registry/src/index/codec-sys-1.2.0", "1.2.0", "README");
    let error = plan(&user, MANIFEST).unwrap_err().to_string();
    assert!(error.contains("kernels.toml:2") && error.contains("add `codec-sys = \"=1.2.0\"`"), "{error}");
}

#[test]
fn only_what_is_built_must_be_there() {
    let user = Downstream::new("folders");
    user.cargo_toml("[features]\ncodec = []");
    assert!(!plan(&user, &format!("{MANIFEST}feature = \"codec\"\n")).unwrap().contains("codec.c"));
    for (path, message) in [("{zlib}/a.c", "write `./{zlib}`"), ("{DEP_Z_ROOT}/a.c", "DEP_Z_ROOT is not set")] {
        let error = plan(&user, &format!("[library.z]\nportable = \"{path}\"\n")).unwrap_err().to_string();
        assert!(error.contains("library.z.portable") && error.contains(message), "{error}");
    }
    user.file("{zlib}/a.c", "");
    assert!(plan(&user, "[library.z]\nportable = \"./{zlib}/a.c\"\n").unwrap().contains("./{zlib}/a.c"));
}

#[test]
fn a_kernel_uses_generated_headers_and_a_dependency_s() {
    let user = Downstream::new("generated_and_linked");
    let script = r##"fn main() {
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.h", "#define MADE 40\n").unwrap();
        kernwright::build();
    }"##;
    let manifest =
        "include = ['{OUT_DIR}', '{DEP_TWO_INCLUDE}']\n[kernel.sum]\nsignature = 'fn() -> i32'\nportable = 'sum.c'\n";
    user.cargo_toml("[dependencies]\ntwo.path = 'two'\n[build-dependencies]\nkernwright.path = '$REPO/build-support'")
        .file("two/Cargo.toml", "package = { name = 'two', edition = '2024', links = 'two' }")
        .file("two/build.rs", r#"fn main() { println!("cargo::metadata=include={}/c", env!("CARGO_MANIFEST_DIR")); }"#)
        .file("two/src/lib.rs", "")
        .file("two/c/two.h", "#define TWO 2\n")
        .file("build.rs", script)
        .file("kernels.toml", manifest)
        .file("sum.c", "#include <made.h>\n#include <two.h>\nint sum(void) { return MADE + TWO; }\n")
        .file("src/main.rs", "fn main() { print!(\"{}\", generated_and_linked::sum()); }");
    user.cargo(&["build"]).succeeds();
    assert_eq!(run(&mut Downstream::outside_cargo(user.binary())).succeeds().stdout, "42");
    user.cargo(&["build"]).succeeds().never_says("Compiling");
}
