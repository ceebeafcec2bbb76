//! Symbol renaming in each object format, judged by LLVM's own tools.

use std::process::Command;

use kernwright_tests::{Project, files_in, run};

const SOURCES: [(&str, &str); 3] = [
    (
        "kernels.toml",
        "[kernel.k]\nsignature = 'fn() -> i32'\nflags = ['-ffreestanding', '-O0', '-fno-rtti', '-fno-exceptions']\nmsvc_flags = ['-Od', '-GR-', '-GS-']\nportable = ['a.cpp', 'b.cpp']",
    ),
    ("a.cpp", "#include \"t.h\"\nextern \"C\" int k() { S<int> s; return s.get() + helper() + shared; }"),
    ("b.cpp", "#include \"t.h\"\nint shared = 2;\nint helper() { S<int> s; return s.get(); }"),
];
const HEADER: &str =
    "int helper();\nextern int shared;\ntemplate <class T> struct S { S() {} virtual T get() { return 1; } };";

#[test]
#[ignore = "needs clang and LLVM"]
fn every_symbol_of_a_variant_becomes_its_own_and_still_links() {
    let elf: &[&str] = &["ld.lld-19", "-o", "linked", "--whole-archive"];
    let coff: &[&str] =
        &["lld-link-19", "-dll", "-noentry", "-nodefaultlib", "-safeseh:no", "-out:linked.dll", "-wholearchive"];
    for (target, compiler, linker) in [
        ("x86_64-unknown-linux-gnu", "g++", elf),
        ("i686-unknown-linux-gnu", "clang++-19", elf),
        ("aarch64_be-unknown-linux-gnu", "clang++-19", elf),
        ("x86_64-pc-windows-gnu", "clang++-19", coff),
        ("i686-pc-windows-msvc", "clang++-19", coff),
        ("x86_64-pc-windows-msvc", "clang-19 --driver-mode=cl", coff),
        (
            "wasm32-unknown-unknown",
            "clang++-19",
            &["wasm-ld-19", "--no-entry", "--export-all", "-o", "linked", "--whole-archive"],
        ),
        (
            "aarch64-apple-darwin",
            "clang++-19",
            &["ld64.lld-19", "-dylib", "-arch", "arm64", "-platform_version", "macos", "11", "11", "-all_load"],
        ),
    ] {
        let project = Project::new(&SOURCES);
        project.write("t.h", HEADER);
        let archiver = if target.ends_with("msvc") { "llvm-lib-19" } else { "llvm-ar-19" };
        let machine = project.machine().target(target).var("CXX", compiler).var("AR", archiver).var("SDKROOT", "/");
        project.build_on(&machine).unwrap_or_else(|error| panic!("{target}: {error}"));
        let archive = files_in(&project.path("out/archives"), "").remove(0);

        let listed =
            run(Command::new("llvm-nm-19").args(["--extern-only", "--defined-only", "-j"]).arg(&archive)).succeeds();
        let symbols: Vec<_> = listed.stdout.lines().filter(|line| !line.is_empty() && !line.ends_with(':')).collect();
        assert!(symbols.len() >= 6 && symbols.iter().all(|name| name.contains(".portable.")), "{target}: {symbols:#?}");
        run(Command::new(linker[0]).args(&linker[1..]).arg(&archive).current_dir(project.path("out"))).succeeds();

        project.write("t.h", "#error edited");
        assert!(project.build_on(&machine).unwrap_err().to_string().contains("edited"), "{target}");
    }
}

#[test]
#[ignore = "needs clang and LLVM"]
fn masm_assembles_for_msvc_and_keeps_its_declared_convention() {
    let manifest = "[kernel.k]\nsignature = 'fn() -> i32'\nportable = 'k.c'\nsse2 = { source = 'k.asm', abi = 'win64' }\nsse41 = 'k.S'";
    let project = Project::new(&[
        ("kernels.toml", &format!("flags = ['-ffreestanding']\ninclude = ['.']\n{manifest}")),
        ("k.c", "int k(void) { return 0; }"),
        ("k.asm", "INCLUDE value.inc\n.code\nk PROC PUBLIC\nmov eax, VALUE\nret\nk ENDP\nEND\n"),
        ("k.S", ".globl k\nk: ret\n"),
    ]);
    let machine = project.machine().target("x86_64-pc-windows-msvc");
    let machine = machine.var("CC", "clang-19").var("AR", "llvm-lib-19").var("MASM", "llvm-ml-19");
    for value in [17, 18] {
        project.write("value.inc", format!("VALUE EQU {value}\n"));
        project.build_on(&machine).unwrap();
        let archive = files_in(&project.path("out/archives"), ".lib").remove(0);
        run(Command::new("llvm-objdump-19").arg("-d").arg(archive)).succeeds().says(&format!("${value:#x}, %eax"));
    }
    let generated = std::fs::read_to_string(project.path("out/kernels.rs")).unwrap();
    assert_eq!(generated.matches("extern \"sysv64\"").count(), 1, "only the GNU assembly is called as sysv64");
}

#[test]
#[ignore = "needs clang"]
fn an_object_for_another_machine_is_refused() {
    let project = Project::new(&[("kernels.toml", "[library.l]\nportable = 'a.c'"), ("a.c", "int a;")]);
    let machine = project.machine().target("armv7-unknown-linux-gnueabihf").var("CC", "clang-19");
    let machine = machine.var("CRATE_CC_NO_DEFAULTS", "1").var("CFLAGS", "-target aarch64-linux-android21");
    let error = project.build_on(&machine).unwrap_err().to_string();
    assert!(error.contains("the object made from `a.c` is not for armv7") && error.contains("aarch64"), "{error}");
}
