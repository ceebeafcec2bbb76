//! Every form of the language, in the crate under `language/`, and the code that is generated for it.

use std::path::{Path, PathBuf};

use kernwright_tests::{Downstream, Project, files_in, installed, path_with, repository, run};

fn language(name: &str, edition: &str) -> Downstream {
    let user = Downstream::new(name);
    user.file("Cargo.toml", user.read("Cargo.toml").replace("2024", edition));
    for file in ["kernels.toml", "c/kernels.c", "c/named.c", "c/sad.c", "src/lib.rs"] {
        user.file(file, std::fs::read(repository().join("tests/tests/kernels/language").join(file)).unwrap());
    }
    user
}

#[test]
fn every_form_works_and_passes_clippy() {
    let user = language("language", "2024");
    let tested = user.cargo(&["test", "--lib"]).succeeds().never_says("warning").says("17 passed");
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        tested.says("sad_16x8 sse2 passed").says("by_value sse2 passed").says("; stride up to 429496");
    }
    user.cargo(&["clippy", "--all-targets", "--", "-Dwarnings"]).succeeds();
}

#[test]
#[ignore = "needs Rust 1.85"]
fn the_generated_code_suits_the_oldest_rust_and_edition() {
    let (user, tools) = (language("oldest_language", "2018"), installed("rust-1.85").join("bin"));
    let mut cargo = Downstream::outside_cargo(tools.join("cargo"));
    cargo.args(["check", "--all-targets"]).current_dir(user.root()).env("PATH", path_with(&tools));
    cargo.env("RUSTC", tools.join("rustc")).env("CARGO_TARGET_DIR", repository().join("target/oldest"));
    run(&mut cargo).succeeds().never_says("warning");
}

#[test]
#[ignore = "needs the aarch64 platform"]
fn every_form_works_on_aarch64() {
    let user = language("arm_language", "2021");
    run(&mut crate::test_on_aarch64(user.command(&[])))
        .succeeds()
        .says("by_value neon passed")
        .says("sad_4x4 neon passed");
}

fn c_files_below(folder: &Path) -> Vec<PathBuf> {
    let mut found = files_in(folder, ".c");
    for inner in files_in(folder, "").iter().filter(|path| path.is_dir()) {
        found.extend(c_files_below(inner));
    }
    found
}

#[test]
fn the_generated_rust_and_c_of_a_small_manifest() {
    let manifest = "[type.Gain]\nfields = { scale = 'f32', shift = 'i32' }\n\
                    [kernel.amplify]\nsignature = 'fn(n: usize, gain: &Gain, x: &[f32; n], y: &mut [f32; n]) -> bool'\n\
                    portable = 'k.c'\nsse2 = { source = 'k.c', requires = ['n % 4 == 0'] }";
    let source = "#include <stddef.h>\ntypedef struct { float scale; int shift; } Gain;\n\
                  _Bool amplify(size_t n, const Gain *gain, const float *x, float *y) { return n && gain && x && y; }";
    let project = Project::new(&[("kernels.toml", manifest), ("k.c", source)]);
    project.build().unwrap();
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    let before = |text: String, shared: &str| text[..text.find(shared).unwrap()].to_owned();
    let rust = read(&project.path("out/kernels.rs"));
    let wrapper = &rust[rust.find("/// C's `Gain`").unwrap()..rust.find("#[cfg(test)]").unwrap()];
    // A symbol ends with a digest of the objects, which depends on the compiler.
    let wrapper: Vec<&str> = wrapper.lines().filter(|line| !line.contains("#[link_name")).collect();
    let test = before(read(&project.path("out/kernwright_checks.rs")), "mod kw_harness");
    let mut sources = c_files_below(&project.path("out")).into_iter().map(|path| read(&path));
    let c = sources.find(|text| text.contains("<signature of")).unwrap();
    if cfg!(target_arch = "x86_64") {
        insta::assert_snapshot!(format!("{}\n{test}\n{c}", wrapper.join("\n")));
    }
}
