//! A whole library for several ISAs in one program.

use std::path::Path;

use kernwright_tests::{Downstream, Project, cargo_kernwright, copy_folder, holds, run};

use crate::{output, program};

fn everywhere(name: &str) -> Downstream {
    let user = Downstream::new(name);
    copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/safety/everywhere"), user.root());
    user
}

#[test]
fn one_variant_takes_every_call_and_the_cap_chooses_it() {
    let user = everywhere("variants_native");
    for cap in ["portable", "sse41"] {
        let mut test = user.command(&["test", "--lib", "--", "--nocapture"]);
        run(test.env("KERNWRIGHT_MAX_ISA", cap))
            .succeeds()
            .says(&format!("the engine is \"{cap}\""))
            .never_says("warning");
    }
    user.cargo(&["clippy", "--all-targets", "--", "-Dwarnings"]).succeeds();
}

#[test]
#[ignore = "needs the platforms"]
fn it_runs_or_links_in_each_object_format() {
    let user = everywhere("variants_everywhere");
    let tool = |args: &[&str]| {
        let mut command = Downstream::outside_cargo(cargo_kernwright());
        command.arg("kernwright").args(args).args(["x86_64", "aarch64", "armv7", "wasm", "windows", "macos"]);
        run(command
            .current_dir(user.root())
            .env("CARGO_TARGET_DIR", Downstream::target_dir())
            .env_remove("RUST_BACKTRACE"))
    };
    tool(&["setup"]).succeeds();
    tool(&["matrix"]).succeeds().says("tested").says("linked");
}

#[test]
fn the_first_call_keeps_its_arguments_also_in_a_shared_library_with_lto() {
    let manifest = "[library.mix]\nvariants = ['portable', 'sse41']\nsources = 'mix.c'\nexports = 'mix'";
    let code = r#"
        unsafe extern "C" { safe fn mix(a: i32, p: f64, b: i32, c: i32, d: i32, e: i32, f: i32, g: i32, q: f32) -> f64; }
        #[unsafe(no_mangle)]
        pub extern "C" fn mixed() -> f64 { mix(1, 0.5, 2, 3, 4, 5, 6, 7, 0.25) }
        #[allow(dead_code)]
        fn main() { print!("{} {} {}", mixed(), mixed(), mix::selected().name()); }"#;
    let user = program("first_call", manifest, code);
    let source = "double mix(int a, double p, int b, int c, int d, int e, int f, int g, float q) {\n\
                  return ((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) + p + q; }";
    user.file("mix.c", source).cargo(&["rustc", "--", "-Clto=fat", "-Cembed-bitcode=yes", "-O"]).succeeds();
    assert_eq!(output(&user, ""), "1234567.75 1234567.75 sse41");
    user.file("src/lib.rs", user.read("src/main.rs"));
    user.cargo(&["rustc", "--lib", "--crate-type=cdylib"]).succeeds();
}

#[test]
fn the_builder_describes_the_same_library() {
    let manifest = "[library.lib]\nvariants = ['portable', 'avx2']\nsources = 'a.c'\nexports = 'lib_*'";
    let project = Project::new(&[("kernels.toml", manifest), ("a.c", "")]);
    let library =
        kernwright::Library::new("lib").variant("portable").variant("avx2").source("sources", "a.c").export("lib_*");
    let built = kernwright::Manifest::new(project.root()).unwrap().library(library).unwrap();
    let plan = built.plan(&project.fixture()).unwrap().to_string();
    holds(&plan, &["-DKERNWRIGHT_ISA_AVX2"]);
    assert_eq!(plan, project.manifest().unwrap().plan(&project.fixture()).unwrap().to_string());
}

#[test]
fn mistakes_name_their_cause() {
    let error = |keys: &str| {
        let source = "int lib_data;\nint lib_all(void) { return 0; }\n#ifdef __SSE4_1__\nint lib_some(void) { return 0; }\n#endif";
        let manifest = format!("[library.lib]\nsources = 'a.c'\n{keys}");
        let project = Project::new(&[("kernels.toml", &manifest), ("a.c", source), ("b.c", "int lib_all;")]);
        project.build().unwrap_err().to_string()
    };
    let both = "variants = ['portable', 'sse41']";
    holds(&error(both), &["`exports` is missing"]);
    holds(&error("variants = ['avx2']\nexports = 'lib_all'"), &["add \"portable\""]);
    holds(
        &error("variants = ['portable', 'avx3']\nexports = 'lib_all'"),
        &["unknown instruction set \"avx3\"", "did you mean"],
    );
    holds(&error(&format!("{both}\nexports = 'lib_*'")), &["the portable variant does not define `lib_some`", "!NAME"]);
    holds(&error(&format!("{both}\nexports = 'lib_data'")), &["no function of the sources matches `lib_data`"]);
    holds(&error(&format!("{both}\nexports = 'lib_all'\nportable = 'b.c'")), &["`lib_all` is defined twice"]);
    holds(
        &error(&format!("{both}\nexports = 'lib_all'\nflags = ['-mavx2']")),
        &["`-mavx2`", "dispatch does not check"],
    );
}
