//! Real compilers, assemblers and archivers, in good order and not.

use std::time::Duration;

use kernwright::probes::{Binary, Language, Machine, Target, Trial};
use kernwright_tests::{Project, archives, holds, lacks, write_script};

use crate::support::*;

const ANSWER: &str = "int answer(void) { return 42; }";

#[test]
fn a_trial_tells_a_refusal_from_a_breakdown() {
    let project = Project::new(&[]);
    let machine = project.machine();
    let mut compiler = machine.compiler(Language::C).unwrap();
    let program = "int absent(void); int main(void) { return absent(); }";
    assert_eq!(machine.try_compile(&compiler, &[], "c", program), Ok(Trial::Accepted));
    assert!(matches!(machine.try_link(&compiler, &[], "c", program, &[]), Ok(Trial::Rejected { .. })));
    assert_eq!(
        machine.try_link(&compiler, &[], "c", "int main(void) { return 0; }", &["-lm".into()]),
        Ok(Trial::Accepted)
    );
    assert!(matches!(machine.try_compile(&compiler, &[], "c", "#error out of memory"), Ok(Trial::Rejected { .. })));

    write_script(&project.path("parts/cc1"), "kill -KILL $$");
    let machine = machine.time_limit(Duration::from_millis(500));
    for (index, (script, cause)) in [
        ("kill -KILL $$", "killed by a signal"),
        ("exec gcc -B\"${0%/*}/parts/\" \"$@\"", "killed by a signal"),
        ("echo 'a.c:1: internal compiler error: in expand' >&2; exit 1", "crashed"),
        ("echo 'fatal error: error writing to a.s: No space left on device' >&2; exit 1", "could not use the disk"),
        ("exec missing-compiler", "could not start"),
        ("exit 1", "gave no reason"),
        ("exec sleep 20", "gave no answer"),
    ]
    .into_iter()
    .enumerate()
    {
        compiler.program = project.path(&format!("cc{index}"));
        write_script(&compiler.program, script);
        holds(&machine.try_compile(&compiler, &[], "c", ANSWER).unwrap_err().to_string(), &[cause]);
    }
}

/// The rows of a library that has `avx2`, `avx512` and one of its own, as `machine` plans them.
fn rows(project: &Project, machine: &Machine) -> String {
    let own = "[isa.brain]\nextends = 'avx512'\nflags = ['-mavx512bf16']\nfeatures = ['avx512bf16']";
    project.write(
        "kernels.toml",
        format!("{own}\n[library.l]\nportable = 'a.c'\navx2 = 'a.c'\navx512 = 'a.c'\nbrain = 'a.c'"),
    );
    let plan = project.manifest().unwrap().plan(machine).unwrap().to_string();
    plan.lines().filter_map(|line| line.strip_prefix("cargo::rustc-cfg=l_")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_row_is_dropped_where_the_assembler_lacks_it() {
    let project = Project::named("tools", &[("a.c", "")]);
    let avx512 = "avx512f+avx512vl+avx512bw+avx512dq+avx512cd";
    for (index, (extensions, dropped)) in
        [("avx", "avx2"), ("avx2", "avx512"), (avx512, "brain")].into_iter().enumerate()
    {
        let folder = project.path(&index.to_string());
        write_script(&folder.join("as"), &format!("exec as -march=generic64+fma+f16c+popcnt+{extensions} \"$@\""));
        let built =
            rows(&project, &project.machine().var("CC", "gcc").var("CFLAGS", format!("-B{}/", folder.display())));
        lacks(&built, &[dropped]);
        assert_eq!(built.split(' ').count(), index + 1, "{built}");
    }
}

#[test]
fn strict_flags_drop_no_row() {
    let project = Project::new(&[("a.c", "")]);
    let flags = "-std=c89 -pedantic-errors -Wall -Wextra -Wmissing-prototypes -Werror -masm=intel";
    assert_eq!(rows(&project, &project.machine().var("CFLAGS", flags)).split(' ').count(), 4);
}

#[test]
#[ignore = "needs clang"]
fn every_instruction_of_the_samples_assembles() {
    let project = Project::new(&[("a.c", "")]);
    let x86 = "'-march=graniterapids-d', '-msse4a', '-mavxifma', '-mavxneconvert', '-mavxvnniint8', '-mavxvnniint16', \
               '-msha512', '-msm3', '-msm4', '-mavx512vp2intersect', '-mapxf'";
    for (triple, base, feature, flags) in [
        ("x86_64-unknown-linux-gnu", "avx2", "gfni", x86),
        ("aarch64-unknown-linux-gnu", "neon", "bf16", "'-march=armv9.2-a+aes+sha2+sha3+sm4+fp16fml+sme2'"),
    ] {
        let row = format!("[isa.all]\nextends = '{base}'\nflags = [{flags}]\nfeatures = ['{feature}']");
        project.write("kernels.toml", format!("{row}\n[library.l]\nportable = 'a.c'\nall = 'a.c'"));
        let machine = project.machine().target(triple).var("CC", "clang-19");
        holds(&project.manifest().unwrap().plan(&machine).unwrap().to_string(), &["rustc-cfg=l_all"]);
    }
}

#[test]
#[ignore = "needs clang"]
fn sve_is_dropped_where_clang_would_crash_on_it() {
    let project =
        Project::new(&[("a.c", ""), ("kernels.toml", "[library.l]\nportable = 'a.c'\nneon = 'a.c'\nsve = 'a.c'")]);
    let machine =
        project.machine().target("aarch64-pc-windows-msvc").var("CC", "clang-19").var("CFLAGS", "-ffreestanding");
    let plan = project.manifest().unwrap().plan(&machine).unwrap().to_string();
    holds(&plan, &["rustc-cfg=l_neon", "cannot describe SVE"]);
}

#[test]
fn a_distributions_link_time_optimisation_links() {
    let project = Project::new(&[("a.c", ANSWER), ("kernels.toml", "[library.l]\nportable = 'a.c'")]);
    assert_eq!(answer(&project, &project.machine().var("CC", "gcc").var("CFLAGS", "-O2 -flto=auto")), "42");
    project.write("kernels.toml", "[library.l]\nportable = 'a.c'\nflags = ['-flto']");
    assert_eq!(answer(&project, &project.machine().var("CC", "gcc")), "42");
}

#[test]
#[ignore = "needs clang and LLVM's archivers"]
fn each_flavour_of_archiver_is_called_in_its_own_way() {
    let project =
        Project::new(&[("a.c", ANSWER), ("kernels.toml", "[library.l]\nportable = 'a.c'\nflags = ['-flto']")]);
    write_script(&project.path("tools/ar"), "exec llvm-lib-19 \"$@\"");
    for (triple, archiver) in [
        ("aarch64-apple-darwin", "llvm-libtool-darwin-19".into()),
        ("x86_64-pc-windows-msvc", "llvm-ar-19".into()),
        ("x86_64-pc-windows-msvc", project.path("tools/ar")),
    ] {
        project.build_on(&project.machine().target(triple).var("CC", "clang-19").var("AR", &archiver)).unwrap();
        assert!(archives(&project.path("out")).iter().all(|bytes| bytes.starts_with(b"!<arch>\n")), "{archiver:?}");
    }
    let error = project.build_on(&project.machine().var("HOST_AR", "missing-ar")).unwrap_err();
    holds(&error.to_string(), &["HOST_AR = missing-ar"]);
}

#[test]
#[ignore = "needs clang and LLVM's tools"]
fn apples_systems_are_told_apart() {
    let project = Project::new(&[("a.c", ANSWER)]);
    let systems = [
        ("arm64-apple-macos11", "aarch64-apple-darwin"),
        ("arm64-apple-ios14", "aarch64-apple-ios"),
        ("arm64-apple-ios14-simulator", "aarch64-apple-ios-sim"),
        ("arm64-apple-ios14-macabi", "aarch64-apple-ios-macabi"),
        ("arm64-apple-tvos11", "aarch64-apple-tvos"),
        ("x86_64-apple-ios11-simulator", "x86_64-apple-ios"),
    ];
    let suits = |file: &str, triple: &str| {
        Binary::read(&project.path(file)).unwrap().check(&Target::from_triple(triple)).is_ok()
    };
    for (built_for, own_triple) in systems {
        tool(&project, &["clang-19", "-target", built_for, "-c", "a.c"]);
        tool(&project, &["llvm-libtool-darwin-19", "-static", "-o", own_triple, "a.o"]);
        for (_, triple) in systems {
            assert_eq!(suits(own_triple, triple), triple == own_triple, "{built_for} for {triple}");
        }
    }
    tool(&project, &["llvm-lipo-19", "-create", "x86_64-apple-ios", "aarch64-apple-ios", "-output", "both"]);
    assert!(
        suits("both", "aarch64-apple-ios")
            && suits("both", "x86_64-apple-ios")
            && !suits("both", "aarch64-apple-ios-sim")
    );
}

#[test]
fn a_flag_that_the_compiler_refuses_is_traced_to_its_variable() {
    let project = Project::new(&[("a.c", ANSWER)]);
    for rows in ["", "avx2 = 'a.c'"] {
        project.write("kernels.toml", format!("[library.l]\nportable = 'a.c'\n{rows}"));
        for flag in ["-fno-such-thing", "-mtune=nonesuch"] {
            let machine = project.machine().var("CFLAGS", "-O2 -pipe").var("HOST_CFLAGS", flag);
            let error = project.build_on(&machine).unwrap_err().to_string();
            holds(&error, &[&format!("`{flag}` comes from HOST_CFLAGS")]);
            lacks(&error, &["comes from CFLAGS"]);
        }
    }
}

#[test]
#[ignore = "needs clang and LLVM's tools"]
fn masm_is_named_as_for_cc_and_marks_a_32_bit_object_as_safe() {
    let source = ".386\n.model flat\n.code\n_answer PROC\nmov eax, VALUE\nret\n_answer ENDP\nEND\n";
    let project = Project::named("masm", &[("a.asm", source), ("kernels.toml", "[library.l]\nportable = 'a.asm'")]);
    let machine = project.machine().target("i686-pc-windows-msvc").var("CC", "clang-19").var("AR", "llvm-lib-19");
    project.build_on(&machine.var("CC_MASM_ASM", "llvm-ml-19 -DVALUE=42")).unwrap();
    project.write("l.lib", &archives(&project.path("out"))[0]);
    tool(
        &project,
        &["lld-link-19", "-safeseh", "-machine:x86", "-dll", "-noentry", "-export:answer", "-out:a.dll", "l.lib"],
    );
}
