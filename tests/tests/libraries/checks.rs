//! Checks and templates, with real compilers.

use std::fs;

use kernwright_tests::{Project, holds, lacks, write_script};

use crate::{answering, plan};

const CHECKS: &str = r#"
[library.l]
portable = "a.c"
include = "inc"
flags = ["-Wall", "-Wextra", "-Werror"]
optional_flags = ["-fno-strict-aliasing", "-fno-such-flag", "-Wno-such-warning"]

[library.l.checks]
YES_HEADER = { header = ["stdio.h", "own.h"] }
NO_HEADER = { header = "sub/later.h" }
YES_FUNCTION = { function = "posix_memalign", header = "stdlib.h" }
YES_BARE_FUNCTION = { function = "cos" }
NO_FUNCTION = { function = "only_declared", header = "own.h" }
NO_BARE_FUNCTION = { function = "no_such_function" }
YES_CONSTANT = { symbol = "RED", header = "own.h" }
YES_MACRO = { symbol = "EOF", header = "stdio.h" }
NO_SYMBOL = { symbol = "GREEN", header = "own.h" }
YES_TYPE = { type = "ssize_t" }
NO_TYPE = { type = "stdin", header = "stdio.h" }
YES_MEMBER = { member = "struct stat.st_size", header = "sys/stat.h" }
NO_MEMBER = { member = "struct stat.st_colour", header = "sys/stat.h" }
YES_FILE = { compiles = "checks/good.c" }
NO_CODE = { code = "int f(void) { return undeclared(); }" }
YES_CXX = { type = "std::size_t", header = "cstddef", language = "c++" }
NO_TARGET = { header = "stdio.h", when = 'cfg(windows)' }
NO_SIZE = { size_of = "struct absent" }
SIZE = { size_of = "own", header = "own.h" }
ALIGN = { align_of = "short" }
LOW = { value_of = "RED", header = "own.h" }
ZERO = { value_of = "0" }
LONG = { size_of = "long" }
"#;
const OWN: &str = "enum { RED = -300 };\ntypedef char own[77];\nint only_declared(void);\n";

fn project() -> Project {
    let files = [("checks/good.c", "#include \"near.h\"\n"), ("checks/near.h", "int x;\n"), ("inc/own.h", OWN)];
    let project = Project::new(&files);
    project.write("kernels.toml", CHECKS);
    project.write("a.c", "int a;\n");
    project
}

fn assert_answers(text: &str) {
    for name in CHECKS.lines().filter_map(|line| line.split(' ').next()).filter(|name| name.starts_with("YES_")) {
        holds(text, &[&format!("-D{name}=1")]);
    }
    holds(text, &["-DSIZE=77", "-DALIGN=2", "-DLOW=-300", "-DZERO=0", "-fno-strict-aliasing"]);
    lacks(text, &["-DNO_", "-fno-such-flag", "-Wno-such-warning"]);
}

#[test]
fn each_kind_is_answered_once_and_again_when_its_headers_change() {
    let project = project();
    write_script(&project.path("bin/cc"), "echo \"$*\" >> \"$(dirname \"$0\")/log\"; exec cc \"$@\"");
    let planned = || plan(&project, &project.machine().var("CC", project.path("bin/cc")));
    assert_answers(&planned());
    fs::remove_file(project.path("bin/log")).unwrap();
    assert_answers(&planned());
    lacks(&fs::read_to_string(project.path("bin/log")).unwrap_or_default(), &["trials"]);

    project.write("inc/sub/later.h", "");
    project.write("inc/own.h", OWN.replace("77", "4").replace("-300", "8, GREEN"));
    project.write("checks/near.h", "broken\n");
    let text = planned();
    holds(&text, &["-DNO_HEADER=1", "-DNO_SYMBOL=1", "-DSIZE=4"]);
    lacks(&text, &["-DYES_FILE"]);
}

#[test]
#[ignore = "needs clang and the AArch64 toolchain"]
fn the_target_answers_in_a_cross_build() {
    let project = project();
    let machine = project.machine().target("aarch64-unknown-linux-gnu").var("CC", "clang-19").var("CXX", "clang++-19");
    assert_answers(&plan(&project, &machine));

    // This compiler has headers, and nothing to link with.
    let checks = "checks = { LONG.size_of = 'long', F = { function = 'only_declared', header = 'own.h' } }";
    project.write("kernels.toml", format!("[library.l]\nportable = 'a.c'\ninclude = 'inc'\n{checks}"));
    let machine = || project.machine().target("thumbv7em-none-eabihf").var("CC", "clang-19").var("AR", "llvm-ar-19");
    holds(&plan(&project, &machine()), &["-DLONG=4", "-DF=1"]);
    project.write("kernels.toml", "[library.l]\nportable = 'a.c'\nchecks.F.function = 'cos'");
    holds(&plan(&project, &machine()), &["cannot link a program", "KERNWRIGHT_CHECK_F"]);
}

#[test]
fn a_compiler_that_dies_gives_no_answer() {
    let project = project();
    write_script(&project.path("cc"), "case \"$*\" in *trial.c*) kill -9 $$;; esac; exec cc \"$@\"");
    holds(&plan(&project, &project.machine().var("CC", project.path("cc"))), &["killed"]);
}

#[test]
#[ignore = "needs NASM"]
#[cfg(target_arch = "x86_64")]
fn templates_reach_c_and_nasm_and_follow_their_inputs() {
    let manifest = r#"
        [library.l]
        portable = ["c/a.c", "c/b.asm"]
        flags = ["-Werror"]
        values = { BASE = 30, OFF = false }
        templates = { "l/config.h" = "c/config.h.in", "config.asm" = true }
        checks = { HAVE_STDIO_H.header = "stdio.h", INT.size_of = "int" }"#;
    let user = answering("templated", manifest);
    let template = "#cmakedefine HAVE_STDIO_H\n#cmakedefine OFF\n#define START @BASE@\n";
    let c = "#include <l/config.h>\nextern int extra;\n#if defined HAVE_STDIO_H && !defined OFF\n\
             int answer(void) { return START + extra; }\n#endif\n";
    let nasm = "%include \"config.asm\"\nsection .data\nglobal extra\nextra: dd INT * 3 + OFF\n";
    user.file("c/config.h.in", template).file("c/a.c", c).file("c/b.asm", nasm);
    user.cargo(&["run"]).succeeds().says("<42>").never_says("warning");
    user.cargo(&["build", "-v"]).succeeds().never_says("Running");
    user.file("c/config.h.in", template.replace("@BASE@", "@BASE@0")).cargo(&["run"]).succeeds().says("<312>");
    user.file("c/config.h.in", "\n@BASIS@").cargo(&["build"]).fails().says("c/config.h.in:2").says("`BASE`");
}
