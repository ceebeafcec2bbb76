//! The rows of the instruction-set table, and a crate's own.

use std::process::Command;

use kernwright::{Directive, Library, Manifest};
use kernwright_tests::{Downstream, Project, cargo_kernwright, for_aarch64, holds, run};

use crate::plan;

#[test]
#[ignore = "needs clang and the cross toolchains"]
fn real_compilers_build_every_row() {
    let project = Project::new(&[("a.c", "")]);
    for (triple, compiler, lacking) in [
        ("x86_64-unknown-linux-gnu", "gcc", ""),
        ("i686-unknown-linux-gnu", "clang-19", ""),
        ("x86_64-unknown-linux-gnu", "clang-19", ""),
        ("aarch64-unknown-linux-gnu", "clang-19", ""),
        ("aarch64-unknown-linux-gnu", "aarch64-linux-gnu-gcc", "sme"),
        ("armv7-unknown-linux-gnueabihf", "clang-19", ""),
        ("riscv64gc-unknown-linux-gnu", "clang-19", ""),
    ] {
        let machine = project.machine().target(triple).var("CC", compiler).var("AR", "ar");
        let manifest = Manifest::new(project.root()).unwrap();
        let mut rows = manifest.isas_of(machine.platform());
        rows.retain(|row| row != lacking);
        let library = rows.iter().fold(Library::new("l"), |library, row| library.source(row, "a.c"));
        let plan = manifest.library(library).unwrap().plan(&machine).unwrap();
        for row in rows {
            assert!(plan.directives().contains(&Directive::Cfg(format!("l_{row}"))), "{triple} {compiler}:\n{plan}");
        }
    }
}

#[test]
fn own_rows_join_their_parents_flags_and_may_start_an_architecture() {
    let manifest = r#"
        [isa.crc]
        extends = "dotprod"
        flags = ["-march=armv8-a+crc"]
        features = ["crc"]

        [isa.vsx]
        arch = "powerpc64"
        flags = [["-mold"], ["-mvsx"]]
        features = ["vsx"]
        detect = "crate::has_vsx"

        [library.l]
        crc = "a.c"
        vsx = "a.c"
        "i8mm+fp16" = "a.c"
        "sse42+bmi2" = "a.c""#;
    let project = Project::new(&[("kernels.toml", manifest), ("a.c", "")]);
    let on = |triple: &str| plan(&project, &project.fixture().target(triple).rejects_flag("-mold"));
    holds(&on("aarch64-unknown-linux-gnu"), &["armv8.2-a+dotprod+crc ", "armv8.2-a+dotprod+i8mm+fp16 ", "l_i8mm_fp16"]);
    holds(&on("x86_64-unknown-linux-gnu"), &["-mpopcnt -mbmi2"]);
    holds(&on("powerpc64le-unknown-linux-gnu"), &["-mvsx", "l_vsx"]);
    project.write("kernels.toml", "[library.l]\n'avx2+bmi3' = 'a.c'");
    holds(&on("x86_64-unknown-linux-gnu"), &["kernels.toml:2", "did you mean `bmi"]);
}

/// A program that lists those of `rows` that the CPU can run.
fn lister(name: &str, rows: &[&str]) -> Downstream {
    let user = Downstream::new(name);
    let variants: String = rows.iter().map(|row| format!("'{row}' = 'one.c'\n")).collect();
    let main = format!(
        "fn main() {{ let mut names: Vec<_> = {name}::one::variants().map(|it| it.name()).collect(); \
         names.reverse(); println!(\"<{{}}>\", names.join(\" \")); }}"
    );
    user.file("kernels.toml", format!("[kernel.one]\nsignature = 'fn() -> i32'\nportable = 'one.c'\n{variants}"));
    user.file("one.c", "int one(void) { return 1; }").file("src/main.rs", main);
    user
}

#[test]
#[ignore = "needs QEMU"]
#[cfg(target_arch = "x86_64")]
fn x86_cpus_run_exactly_their_rows() {
    let rows = ["ssse3", "sse42", "aes", "avx", "bmi2", "sse2+movbe", "vaes", "avx512vbmi", "avx512bf16", "amx"];
    let user = lister("x86_rows", &rows);
    user.cargo(&["build"]).succeeds().never_says("warning");
    for (cpu, expected) in [
        ("core2duo", "<portable ssse3>"),
        ("Nehalem", "<portable ssse3 sse42>"),
        ("SandyBridge", "<portable ssse3 sse42 aes avx>"),
        ("Haswell", "<portable sse2_movbe ssse3 sse42 aes avx bmi2>"),
    ] {
        run(Command::new("qemu-x86_64").args(["-cpu", cpu]).arg(user.binary())).succeeds().says(expected);
    }
    let here = run(&mut Downstream::outside_cargo(user.binary())).succeeds().stdout;
    let flags = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    for (row, flag) in
        [("vaes", "vaes"), ("avx512vbmi", "avx512_vbmi2"), ("avx512bf16", "avx512_bf16"), ("amx", "amx_int8")]
    {
        assert_eq!(here.contains(row), flags.contains(flag), "{row} in {here}");
    }
}

#[test]
#[ignore = "needs QEMU, clang and the AArch64 toolchain"]
fn arm_cpus_run_exactly_their_rows() {
    let user = lister("arm_rows", &["crc", "crypto", "fp16", "bf16", "sve", "sve2", "sme"]);
    run(user.command(&["build"]).args(for_aarch64()).env("CC_aarch64_unknown_linux_gnu", "clang-19")).succeeds();
    let binary = Downstream::target_dir().join("aarch64-unknown-linux-gnu/debug/arm_rows");
    for (cpu, expected) in [
        ("cortex-a53", "<portable crc crypto>"),
        ("a64fx", "<portable crc crypto fp16 sve>"),
        ("max,sme=off", "<portable crc crypto fp16 bf16 sve sve2>"),
        ("max", "<portable crc crypto fp16 bf16 sve sve2 sme>"),
    ] {
        let mut qemu = Command::new("qemu-aarch64");
        run(qemu.args(["-L", "/usr/aarch64-linux-gnu", "-cpu", cpu]).arg(&binary)).succeeds().says(expected);
    }
}

#[test]
#[ignore = "needs the platforms that `setup` installs"]
fn heavy_the_system_is_asked_on_risc_v_and_apple() {
    let user = lister("asked_rows", &["rvv", "sme"]);
    let no_vectors = "extends = 'riscv64'\nrunner.env.QEMU_CPU = 'rv64,v=false'";
    user.file(".kernwright/platforms/scalar.toml", no_vectors);
    let command = |args: &[&str]| {
        let mut command = Downstream::outside_cargo(cargo_kernwright());
        command.args(args).args(["riscv64", "scalar", "macos"]).current_dir(user.root());
        run(command.env("CARGO_TARGET_DIR", Downstream::target_dir())).succeeds()
    };
    command(&["setup"]);
    let rows = command(&["matrix", "--lib", "--json"]).json_lines();
    let found: Vec<String> =
        rows.iter().map(|row| format!("{} {} {}", row["status"], row["variants"], row["notes"])).collect();
    assert_eq!(found, [r#""tested" ["portable","rvv"] []"#, r#""tested" ["portable"] []"#, r#""linked" [] []"#]);
}
