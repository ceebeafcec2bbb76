//! Where `cc -lfoo` gives a working program, so does `link = ["foo"]`.

use kernwright::probes::Binary;
use kernwright_tests::holds;

use crate::support::*;

const CALLS_FOO: &str = "int foo(void); int answer(void) { return foo(); }";

#[test]
fn a_linker_script_stands_for_all_that_it_names() {
    let project = project(
        "link = ['foo']",
        "int foo(void), bar(void), baz(void); int answer(void) { return foo() + bar() + baz(); }",
    );
    shared_library(&project, "sdk/lib/libfoo-real.so.1", "int foo(void) { return 30; }", &[]);
    shared_library(&project, "sdk/lib/libbar.so", "int bar(void) { return 10; }", &[]);
    archive(&project, "sdk/lib/libfoo_nonshared.a", "int baz(void) { return 2; }", "rcs");
    let script = "/* GNU ld (script) */\r\nOUTPUT_FORMAT(elf64-x86-64)\r\nGROUP ( \"libfoo-real.so.1\", /lib/libfoo_nonshared.a AS_NEEDED(-lbar) )";
    project.write("sdk/lib/libfoo.so", script);
    assert_eq!(answer(&project, &named(&project)), "42");

    project.write("sdk/lib/libfoo.so", "INPUT(-lfoo -lfoo -lfoo -lfoo -lfoo -lfoo -lfoo -lfoo -lfoo -lfoo)");
    holds(&link(&project, &named(&project), LLD).unwrap_err(), &["lib/libfoo.so", "not a library"]);
}

#[test]
fn a_thin_archive_finds_its_members() {
    let project = project("link = ['foo']", CALLS_FOO);
    archive(&project, "sdk/lib/libfoo.a", "int foo(void) { return 42; }", "rcsT");
    assert_eq!(answer(&project, &named(&project)), "42");
}

#[test]
fn a_library_calls_the_program_back() {
    let project = project("link = ['foo']", CALLS_FOO);
    let source = "int hook(void); __attribute__((weak)) int optional(void); extern int bias;
        int foo(void) { return hook() + bias + (optional ? optional() : 0); }";
    shared_library(&project, "sdk/lib/libfoo.so", source, &[]);
    holds(&link(&project, &named(&project), LLD).unwrap_err(), &["undefined", "hook"]);
    // Nothing else refers to this member of the archive.
    project.write("c/hook.c", "int bias = 10; int hook(void) { return 30; } int optional(void) { return 2; }");
    assert_eq!(answer(&project, &named(&project)), "42");
}

#[test]
fn the_compilers_variables_lead_to_a_library() {
    let project =
        project("link = ['foo']\nheaders = ['foo.h']", "#include <foo.h>\nint answer(void) { return foo(); }");
    shared_library(&project, "built/libfoo.so", "int foo(void) { return 42; }", &[]);
    project.write("headers/foo.h", "int foo(void);");
    let machine = project.machine().var("LIBRARY_PATH", project.path("built")).var("CPATH", project.path("headers"));
    assert_eq!(answer(&project, &machine), "42");

    project.write("built/foo.h", "int foo(void);");
    assert_eq!(answer(&project, &project.machine().var("DEP_HOME", project.path("built"))), "42");
}

#[test]
fn the_parts_of_the_c_library_are_left_to_the_linker() {
    let source = "double cbrt(double); volatile double cube = 74088; int answer(void) { return cbrt(cube) + 0.5; }";
    let project = project("link = ['m', 'dl', 'pthread']", source);
    assert_eq!(answer(&project, &project.machine()), "42");
    let fully_static = project.machine().var("CARGO_CFG_TARGET_FEATURE", "crt-static");
    assert_eq!(output_of(&link(&project, &fully_static, &["-Ctarget-feature=+crt-static"]).unwrap()), "42");
}

#[test]
fn a_static_program_takes_the_compilers_archives_and_runtime() {
    let source = "extern \"C\" int omp_get_max_threads();\n#include <sstream>
        extern \"C\" int answer() { std::istringstream in(\"42\"); int n = 0; in >> n; return omp_get_max_threads() ? n : 0; }";
    let project = project("", "");
    project.write("kernels.toml", "[library.l]\nportable = 'a.cpp'\n[sdk.gomp]\nheaders = ['omp.h']\nlink = ['gomp']");
    project.write("a.cpp", source);
    let machine = project.machine().var("CARGO_CFG_TARGET_FEATURE", "crt-static");
    let program = link(&project, &machine, &["-Ctarget-feature=+crt-static"]).unwrap();
    assert_eq!(output_of(&program), "42");
    assert_eq!(Binary::read(&program).unwrap().needed, [""; 0]);
}

#[test]
fn a_static_program_refuses_a_shared_library() {
    let project = project("link = ['foo']", CALLS_FOO);
    shared_library(&project, "sdk/lib/libfoo.so", "int foo(void) { return 42; }", &[]);
    let error = link(&project, &named(&project).var("CARGO_CFG_TARGET_FEATURE", "crt-static"), LLD).unwrap_err();
    holds(&error, &["`foo` is a shared library", "crt-static", "DEP_HOME"]);
}

#[test]
fn a_portable_program_is_linked_by_plain_names_that_a_packager_can_follow() {
    let project = project("link = ['foo']", CALLS_FOO);
    shared_library(&project, "sdk/lib/libinner.so.2", "int inner(void) { return 42; }", &[]);
    let source = "int inner(void); int foo(void) { return inner(); }";
    shared_library(&project, "sdk/lib/libfoo.so.1", source, &["sdk/lib/libinner.so.2"]);
    let machine = named(&project).var("KERNWRIGHT_LINK", "portable");
    let directives = project.build_on(&machine).unwrap();
    assert!(directives.contains(&kernwright::Directive::LinkLib("dylib=foo".into())), "{directives:?}");
    let folders = directives.iter().filter_map(|directive| match directive {
        kernwright::Directive::LinkSearch(folder) => Some(folder),
        _ => None,
    });
    let search_path = std::env::join_paths(folders).unwrap();
    for linker in [LLD, GNU_LD] {
        let mut program = std::process::Command::new(link(&project, &machine, linker).unwrap());
        kernwright_tests::run(program.env("LD_LIBRARY_PATH", &search_path)).succeeds().says("42");
    }
}

#[test]
fn a_folder_in_rustflags_does_not_replace_a_library_with_a_plain_name() {
    let project = project("link = ['foo']", CALLS_FOO);
    shared_library(&project, "sdk/lib/libfoo.so", "int foo(void) { return 42; }", &[]);
    archive(&project, "rival/libfoo.a", "int foo(void) { return 0; }", "rcs");
    project.write("Cargo.toml", "[lib]\ncrate-type = ['staticlib']");
    let rival = format!("-L{}", project.path("rival").display());
    let machine = named(&project).var("CARGO_MANIFEST_DIR", project.root()).var("CARGO_ENCODED_RUSTFLAGS", &rival);
    assert_eq!(output_of(&link(&project, &machine, &[&rival]).unwrap()), "42");
}

#[test]
fn a_librarys_name_is_description_enough_and_its_variables_work() {
    let source = "extern __thread int local; extern int shared; extern const int fixed; int foo(void);
        int answer(void) { local += 10; shared += 10; return foo() + fixed; }";
    let project = project("", source);
    project.write("kernels.toml", "[library.l]\nportable = 'c/a.c'\n[sdk.foo]\nlink = ['foo']");
    let library =
        "__thread int local = 10; int shared = 10; const int fixed = 2; static int sum(void) { return local + shared; }
        static void *choose(void) { return sum; } int foo(void) __attribute__((ifunc(\"choose\")));";
    shared_library(&project, "sdk/lib/libfoo.so.3", library, &[]);
    assert_eq!(answer(&project, &project.machine().var("KERNWRIGHT_FOO_ROOT", project.path("sdk"))), "42");
}
