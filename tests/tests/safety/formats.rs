//! Rows and variants in the object formats that do not run here, judged by LLVM's linkers.

use std::process::Command;

use kernwright_tests::{Project, files_in, holds, lacks, run};

const HEADER: &str = "int start();\ntemplate <int K> int scaled() { return K; }\n\
                      inline int by_table(int i) { static int (*const table[])() = {scaled<1>, scaled<2>}; return table[i](); }\n";

/// A library whose `portable` and `avx2` rows both use `shared`, which is C++ that defines `int get()`.
fn build(target: &str, compiler: &str, shared: &str) -> (Project, Result<(), String>) {
    let manifest = "standard = 'c++17'\nflags = ['-ffreestanding', '-fno-exceptions', '-fno-threadsafe-statics']\nmsvc_flags = ['-GS-']\n\
                    [library.l]\navx2 = 'fast.cpp'\nportable = 'plain.cpp'";
    let source =
        |name: &str| format!("#include \"shared.h\"\nextern \"C\" int {name}(int i) {{ return by_table(i) + get(); }}");
    let project =
        Project::new(&[("kernels.toml", manifest), ("src/lib.rs", "kernels.rs"), ("fast.cpp", &source("fast"))]);
    project.write("plain.cpp", source("plain") + "\nint start() { return 1; }");
    project.write("shared.h", format!("{HEADER}{shared}"));
    let archiver = if target.ends_with("msvc") { "llvm-lib-19" } else { "llvm-ar-19" };
    let machine = project.machine().target(target).var("CXX", compiler).var("AR", archiver).var("SDKROOT", "/");
    let built = project.build_on(&machine).map(drop).map_err(|error| error.to_string());
    (project, built)
}

/// The symbols of the row's rewritten object.
fn symbols_of_row(project: &Project) -> String {
    let object = files_in(&project.path("out/objects/kernwright"), ".own.o").remove(0);
    run(Command::new("llvm-nm-19").arg(object)).succeeds().stdout
}

#[test]
#[ignore = "needs clang and LLVM"]
fn coff_keeps_the_portable_copy_of_a_variable_that_brings_code() {
    let shared = "inline int (*hook)() = scaled<3>;\ninline int started = start();\nstatic int get() { return hook() + started; }";
    for (target, compiler, hook, table) in [
        ("x86_64-pc-windows-msvc", "clang-19 --driver-mode=cl", "U ?hook@", "?table@"),
        ("x86_64-pc-windows-gnu", "clang++-19", "U hook", "_ZZ8by_tableiE5table"),
    ] {
        let (project, built) = build(target, compiler, shared);
        built.unwrap();
        let symbols = symbols_of_row(&project);
        holds(&symbols, &[hook]);
        assert!(symbols.lines().any(|line| line.contains(table) && line.contains(".avx2.")), "{symbols}");
        let archive = files_in(&project.path("out/archives"), "").remove(0);
        let mut link = Command::new("lld-link-19");
        link.args(["-dll", "-noentry", "-nodefaultlib", "-lldmingw", "-out:linked.dll", "-wholearchive"]).arg(archive);
        run(link.current_dir(project.path("out"))).succeeds();
    }
}

#[test]
#[ignore = "needs clang and LLVM"]
fn what_a_format_cannot_keep_apart_is_refused_by_name() {
    let (project, built) = build("x86_64-apple-darwin", "clang++-19", "static int get() { return 0; }");
    built.unwrap();
    holds(&symbols_of_row(&project), &["__ZZ8by_tableiE5table.avx2."]);

    let hook = "inline int (*hook)() = scaled<3>;\nstatic int get() { return hook(); }";
    holds(&build("x86_64-apple-darwin", "clang++-19", hook).1.unwrap_err(), &["`fast.cpp`", "_hook", "`const`"]);
    let for_each_thread = "static thread_local int started = start();\nstatic int get() { return started; }";
    let error = build("x86_64-pc-windows-msvc", "clang-19 --driver-mode=cl", for_each_thread).1.unwrap_err();
    holds(&error, &["`fast.cpp`", "every CPU", "thread_local"]);
}

#[test]
#[ignore = "needs clang and LLVM"]
fn a_renamed_symbol_is_no_longer_exported_and_still_demangles() {
    let source = "namespace tools { __declspec(dllexport) int twice(int x) { return x * 2; } }\n\
                  extern \"C\" int k() { return tools::twice(21); }";
    let manifest =
        "[kernel.k]\nsignature = 'fn() -> i32'\nflags = ['-ffreestanding']\nportable = 'k.cpp'\navx2 = 'k.cpp'";
    let project = Project::new(&[("kernels.toml", manifest), ("k.cpp", source)]);
    let machine = project.machine().target("x86_64-pc-windows-gnu").var("CXX", "clang++-19").var("AR", "llvm-ar-19");
    project.build_on(&machine).unwrap();
    let archive = files_in(&project.path("out/archives"), "").remove(0);
    let mut link = Command::new("lld-link-19");
    link.args(["-dll", "-noentry", "-nodefaultlib", "-out:linked.dll", "-wholearchive"]).arg(&archive);
    run(link.current_dir(project.path("out"))).succeeds();

    let names = run(Command::new("llvm-nm-19").args(["--extern-only", "--demangle"]).arg(&archive)).succeeds().stdout;
    holds(&names, &["tools::twice(int) (.avx2.", "tools::twice(int) (.portable."]);
    lacks(&names, &["_ZN5tools"]);
}
