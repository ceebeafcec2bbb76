//! The examples that build a published library with nothing but a manifest.

use std::collections::BTreeSet;
use std::process::Command;

use kernwright_tests::{Downstream, Outcome, cargo_kernwright, in_example, run};
use serde_json::Value;

const AARCH64: &str = "aarch64-unknown-linux-gnu";

fn test(name: &str, options: &[&str]) -> Outcome {
    run(in_example(name, env!("CARGO")).args(["test", "--lib", "--locked"]).args(options)).succeeds()
}

/// Each of `rows` is tested. The result has the variants that ran on each.
fn matrix(name: &str, rows: &[&str]) -> Vec<Value> {
    run(Downstream::outside_cargo(cargo_kernwright()).arg("setup").args(rows)).succeeds();
    let mut command = in_example(name, cargo_kernwright());
    let lines = run(command.args(["matrix", "--lib", "--locked", "--json"]).args(rows)).succeeds().json_lines();
    let of_row = |row: &&str| {
        let line = lines.iter().find(|line| line["platform"] == *row).unwrap();
        assert_eq!(line["status"], "tested", "{line}");
        line["variants"].clone()
    };
    rows.iter().map(of_row).collect()
}

#[test]
#[ignore = "needs the registry and QEMU"]
fn zlib_ng_works_here_and_on_old_cpus_and_arm() {
    matrix("zlib-ng", &["native", "x86_64-sse2", "x86_64-avx2", "aarch64-neon"]);
}

/// The names of the macros with which `commands` compile zlib-ng's `deflate.c`.
fn macros(commands: &str) -> BTreeSet<String> {
    let commands: Vec<Value> = serde_json::from_str(commands).unwrap();
    let entry = commands.iter().find(|entry| entry["file"].as_str().unwrap().ends_with("/deflate.c")).unwrap();
    let line = format!("{} {}", entry["command"], entry["arguments"]);
    let defines = line.split([' ', '"', ',']).filter_map(|word| word.strip_prefix("-D"));
    defines.map(|define| define.split('=').next().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs CMake and the AArch64 toolchain"]
fn zlib_ngs_checks_give_the_answers_of_its_cmake() {
    let cross =
        ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64", "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc"];
    run(in_example("zlib-ng", env!("CARGO")).args(["fetch", "--locked"])).succeeds();
    for (target, options) in [("x86_64-unknown-linux-gnu", &[][..]), (AARCH64, &cross[..])] {
        let mut plan = in_example("zlib-ng", cargo_kernwright());
        let commands = run(plan.args(["plan", "--compile-commands", "--target", target])).succeeds().stdout;
        let source = commands.split('"').find_map(|word| word.strip_suffix("/deflate.c")).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mut cmake = Command::new("cmake");
        cmake.args(["-DBUILD_TESTING=OFF", "-DBUILD_SHARED_LIBS=OFF", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", source]);
        run(cmake.args(options).current_dir(&folder)).succeeds();
        let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
        let mut theirs = macros(&read("compile_commands.json"));
        // CMake keeps these two answers to itself. The third only chooses an intrinsic over the same instruction.
        for name in ["HAVE_UNISTD_H", "HAVE_STRERROR"] {
            assert!(read("CMakeCache.txt").contains(&format!("{name}:INTERNAL=1")));
            theirs.insert(name.to_owned());
        }
        theirs.remove("X86_HAVE_XSAVE_INTRIN");
        let mut ours = macros(&commands);
        ours.retain(|name| !name.starts_with("KERNWRIGHT_"));
        assert_eq!(ours, theirs, "{target}");
    }
}

#[test]
#[ignore = "needs the registry and the system's zstd"]
fn zstd_is_built_or_taken_from_the_system() {
    test("zstd", &["--no-default-features", "--features=thin,zstdmt,no_asm,experimental,seekable"]).says("4 passed");
    test("zstd", &["--features=pkg-config"]).says("3 passed");
}

#[test]
#[ignore = "needs the registry and QEMU, and takes minutes"]
fn heavy_zstd_works_on_old_cpus_and_arm() {
    matrix("zstd", &["native", "x86_64-sse2", "x86_64-avx2", "aarch64-neon"]);
}

#[test]
#[ignore = "needs the registry and QEMU, and takes a quarter of an hour"]
fn heavy_ggml_picks_its_isa_in_one_program() {
    let ran =
        matrix("ggml", &["x86_64-sse2", "x86_64-sse41", "x86_64-avx2", "aarch64-neon", "aarch64-dotprod", "native"]);
    let ran: Vec<&Value> = ran.iter().map(|variants| &variants[0]).collect();
    assert_eq!(ran[..5], ["portable", "sse42", "bmi2", "portable", "dotprod_fp16"]);
}
