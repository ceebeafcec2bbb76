//! The environment's flags, and those that kernwright adds for safety.

use kernwright_tests::{Downstream, Project, holds, lacks, run};

use crate::{output, program};

#[test]
fn flags_that_describe_the_base_machine_or_forbid_instructions_are_kept() {
    let manifest = "[kernel.k]\nsignature = 'fn()'\nportable = 'k.c'";
    let project = Project::new(&[("kernels.toml", manifest), ("k.c", "")]);
    let commands =
        |machine: kernwright::Machine| project.manifest().unwrap().plan(&machine).unwrap().compile_commands();
    for (target, kept) in [
        ("x86_64-unknown-linux-gnu", "-mno-sse -mno-sse2 -mno-avx -march=x86-64-v2"),
        ("i686-unknown-linux-gnu", "-march=i586 -msse2"),
        ("armv7-unknown-linux-gnueabihf", "-mcpu=cortex-a7 -mfpu=vfpv4-d16"),
        ("aarch64-unknown-linux-gnu", "-march=armv8-a+nosimd"),
        ("riscv64gc-unknown-linux-gnu", "-march=rv64imafdc_zba"),
    ] {
        holds(&commands(project.fixture().target(target).var("CFLAGS", kept)), &kept.split(' ').collect::<Vec<&str>>());
    }
    holds(&commands(project.machine().var("CFLAGS", "-march=nocona")), &["-march=nocona"]);
    for flag in ["-march=native", "-march=haswell", "-mavx2", "-mbmi2"] {
        lacks(&commands(project.machine().var("CFLAGS", flag)), &[flag]);
    }
}

#[test]
fn ambient_fast_math_changes_no_result_of_a_kernel() {
    let kernel = |name: &str, more: &str| {
        format!("[kernel.{name}]\nsignature = 'fn(x: f32) -> f32'\nportable = '{name}.c'\n{more}\n")
    };
    let manifest = kernel("exact", "") + &kernel("quick", "flags = ['-ffast-math']");
    let user =
        program("fast_math", &manifest, "fn main() { print!(\"{} {} {}\", exact(1.0), exact(f32::NAN), quick(1.0)); }");
    for name in ["exact", "quick"] {
        user.file(
            &format!("{name}.c"),
            format!("float {name}(float x) {{ return x != x ? -1 : (x + 1e20f) - 1e20f; }}"),
        );
    }
    for flags in ["-Ofast", "-ffast-math", "-ffinite-math-only -fassociative-math -fno-signed-zeros -fno-trapping-math"]
    {
        run(user.command(&["build"]).env("CFLAGS", flags)).succeeds();
        assert_eq!(output(&user, ""), "0 -1 1", "{flags}");
    }
}

#[test]
fn a_large_frame_cannot_jump_the_guard_page() {
    let manifest = "[kernel.deep]\nsignature = 'fn(index: u8) -> u8'\nportable = 'deep.c'";
    let code = r#"
        fn main() {
            let work = || {
                // The system puts these just below the thread's stack.
                let others: Vec<Vec<u8>> = (0..8).map(|_| vec![7; 256 << 10]).collect();
                deep(0);
                print!("{} bytes changed", others.iter().flatten().filter(|byte| **byte != 7).count());
            };
            std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap();
        }"#;
    let user = program("stack_clash", manifest, code);
    let source = "unsigned char deep(unsigned char index) { volatile unsigned char frame[400000]; frame[index] = 1; return frame[index]; }";
    user.file("deep.c", source).cargo(&["build"]).succeeds();
    run(&mut Downstream::outside_cargo(user.binary())).fails().says("overflowed its stack");
}
