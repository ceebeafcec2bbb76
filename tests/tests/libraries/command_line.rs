//! `plan`, `doctor`, `explain` and `init` on crates with libraries.

use kernwright_tests::{Downstream, Outcome, cargo_kernwright, run};

use crate::answering;

fn kernwright(user: &Downstream, args: &[&str]) -> Outcome {
    let mut command = Downstream::outside_cargo(cargo_kernwright());
    run(command.args(args).current_dir(user.root()).env("CARGO_TARGET_DIR", Downstream::target_dir()))
}

#[test]
fn plan_and_doctor_see_what_the_script_generates_and_describes() {
    let user = answering("scripted", "[library.l]\nportable = '{OUT_DIR}/generated.c'");
    let script = r#"
        use kernwright::{Library, Manifest, Source};
        fn main() {
            let text = "int more(void), last(void); int answer(void) { return more() + last(); }";
            std::fs::write(std::env::var("OUT_DIR").unwrap() + "/generated.c", text).unwrap();
            let more = Library::new("more")
                .source("portable", Source::new("c/more.c").when("cfg(check = \"INT\")"))
                .check("INT", kernwright::Check::new().set("size_of", "int"))
                .template("more.h", "c/more.h.in")
                .value("TEN", "10")
                .options(kernwright::Options::when("cfg(unix)").define("THREE", "3").optional_flag("-fno-such"));
            Manifest::read("kernels.toml").unwrap().library(more).unwrap().build();
            kernwright::compile(kernwright::cc::Build::new().file("c/last.c"), "last");
        }"#;
    user.file("build.rs", script).file("c/more.h.in", "#define MORE (@TEN@ * THREE + INT)");
    user.file("c/more.c", "#include <more.h>\nint more(void) { return MORE; }")
        .file("c/last.c", "int last(void) { return 8; }");
    kernwright(&user, &["plan"]).succeeds().says("generated.c").says("-DINT=4").says("c/last.c");
    let commands = kernwright(&user, &["plan", "--compile-commands"]).succeeds().stdout;
    assert_eq!(serde_json::from_str::<Vec<serde_json::Value>>(&commands).unwrap().len(), 3);
    user.cargo(&["run"]).succeeds().says("<42>");
    // A text that no earlier run has left in the cache.
    user.file("c/last.c", format!("int last(void) {{ return 9; }} // {}", user.root().display()))
        .cargo(&["build"])
        .succeeds();
    let explained = kernwright(&user, &["explain"]).succeeds().says("0 compiled, 2 reused").says("c/last.c [last]");
    explained.never_says("c/more.c");
    kernwright(&user, &["explain", "--all"]).succeeds().says("c/more.c [portable]: unchanged");

    user.file("kernels.toml", "[library.l]\nportable = ['c/absent.c', '{OUT_DIR}/generated.c']");
    kernwright(&user, &["plan"]).fails().says("c/absent.c");
    kernwright(&user, &["doctor"]).fails().says("its build would fail").says("c/absent.c").says("working: gnu");
}

#[test]
fn init_starts_a_library_from_a_folder() {
    let user = answering("started", "");
    for file in ["kernels.toml", "build.rs"] {
        std::fs::remove_file(user.root().join(file)).unwrap();
    }
    user.file("my lib/include/l/l.h", "#define N 42")
        .file("my lib/src/l.c", "#include <l/l.h>\nint answer(void) { return N; }\n#ifdef TEST\nint main() {}\n#endif")
        .file("my lib/src/l_avx2.c", "#ifndef __AVX2__\n#error\n#endif\nint wide;")
        .file("my lib/src/tool.c", "int main(void) { broken }")
        .file("my lib/tests/check.c", "broken");
    kernwright(&user, &["init", "--library", "src"]).fails().says("holds no C");
    kernwright(&user, &["init", "--library", "my lib"]).succeeds();
    user.cargo(&["run"]).succeeds().says("<42>");
}
