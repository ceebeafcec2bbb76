//! `kernwright::compile`, beside the `cc` call that it replaces.

use std::fs;

use kernwright_tests::{Downstream, copy_folder, repository, run, write_script};

use crate::answering;

const SCRIPT: &str = r#"
fn main() {
    let mut build = kernwright::cc::Build::new();
    build.include("c").define("TWO", "2").flag_if_supported("-fno-such").files(["c/a.c", "c/b.c"]).opt_level(1);
    build.env("MARK", "set").link_lib_modifier("+whole-archive");
    CALL(&build, "libfirst.a");
    CALL(kernwright::cc::Build::new().cpp(true).file("c/c.c"), "second");
    CALL(kernwright::cc::Build::new().asm_flag("-DTEN=10").file("c/d.S"), "third");
}
"#;

/// Builds with `call`, and gives the compiler's command lines, without their files, and the link directives.
fn build(user: &Downstream, call: &str, answer: &str) -> (Vec<String>, Vec<String>) {
    let script = SCRIPT.replace("CALL", call);
    if fs::read_to_string(user.root().join("build.rs")).unwrap() != script {
        user.file("build.rs", script);
    }
    user.file("bin/log", "");
    let outcome = run(user.command(&["run", "-vv"]).env("CC", user.root().join("bin/cc"))).succeeds().says(answer);
    // These only have the tools list what they read.
    let lists =
        |word: &str| ["-M", "--MD", "-Xassembler", "-fno-canonical"].iter().any(|start| word.starts_with(start));
    let is_flag = |word: &&str| *word == "set" || word.starts_with('-') && !lists(word);
    let flags = |line: &str| {
        let mut flags: Vec<&str> = line.split(' ').filter(is_flag).collect();
        flags.sort_unstable();
        flags.join(" ")
    };
    let log = user.read("bin/log");
    let commands = log.lines().filter(|line| line.contains(" c/") && line.contains(" -c")).map(flags).collect();
    let directives = outcome.stdout.lines().filter(|line| line.contains("cargo:rustc-link"));
    (commands, directives.map(str::to_owned).collect())
}

#[test]
fn it_gives_the_flags_and_directives_of_cc_and_compiles_only_what_changed() {
    let user = answering("one_line", "");
    user.file(
        "c/a.c",
        "#include <h.h>\nint b(void), c(void); extern int d;\nint answer(void) { return H + b() + c() + d; }",
    )
    .file("c/h.h", "#define H 20")
    .file("c/b.c", "int b(void) { return TWO; }")
    .file("c/c.c", "extern \"C\" int c() { int *p = new int(10); return *p; }")
    .file("c/d.S", ".data\n.globl d\nd: .long TEN\n");
    write_script(&user.root().join("bin/cc"), "echo \"$MARK $*\" >> bin/log; exec cc \"$@\"");
    let (mut theirs, their_directives) = build(&user, "kernwright::cc::Build::compile", "<42>");
    let (mut ours, our_directives) = build(&user, "kernwright::compile", "<42>");
    theirs.sort();
    ours.sort();
    assert_eq!((theirs.len(), their_directives.len()), (3, 7));
    assert_eq!((ours, our_directives), (theirs, their_directives));

    user.file("c/h.h", "#define H 21");
    let (commands, _) = build(&user, "kernwright::compile", "<43>");
    assert_eq!(commands.iter().filter(|line| line.contains("-DTWO")).count(), 1);
    run(user.command(&["build", "-v"]).env("CC", user.root().join("bin/cc"))).succeeds().never_says("Running");
}

#[test]
#[ignore = "needs the registry"]
fn heavy_published_crates_pass_their_own_tests_after_the_one_line() {
    for (name, version, before, after, passed) in [
        ("libdeflate-sys", "1.27.1", "build.compile(", "kernwright::compile(&build, ", "7 passed"),
        ("lz4-sys", "1.11.1", "compiler.compile(", "kernwright::compile(&compiler, ", "2 passed"),
        ("psm", "0.1.32", "cfg.compile(", "kernwright::compile(&cfg, ", "1 passed"),
    ] {
        let user = Downstream::new("fetches");
        user.cargo_toml(&format!("[dependencies]\n{name} = '={version}'\n"));
        let metadata = user.cargo(&["metadata", "--format-version=1"]).succeeds().json_lines().remove(0);
        let package = metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        let published = std::path::Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        copy_folder(published, user.root());

        let script = user.read("build.rs");
        assert_eq!(script.matches(before).count(), 1);
        let path = repository().join("build-support");
        let dependency = format!("[build-dependencies.kernwright]\npath = {path:?}\ndefault-features = false\n");
        user.file("build.rs", script.replace(before, after))
            .file("Cargo.toml", format!("{}\n{dependency}", user.read("Cargo.toml")))
            .file("Cargo.lock", fs::read(repository().join("Cargo.lock")).unwrap());
        user.cargo(&["test", "--tests"]).succeeds().says(passed);
    }
}
