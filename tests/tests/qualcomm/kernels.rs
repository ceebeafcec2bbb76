//! A `hexagon` source on a kernel: from its signature to the emulated DSP.

use std::fs;
use std::process::Command;

use kernwright_tests::{Downstream, Outcome, Project, copy_folder, for_aarch64, holds, repository, run};

use crate::support::*;

const RUNTIME: &str = "[dependencies]\n\
                       kernwright-runtime = { path = '$REPO/runtime', default-features = false, features = ['hexagon'] }\n\
                       [build-dependencies]\nkernwright = { path = '$REPO/build-support' }\n";

/// A copy of a crate's sources.
fn copy_of(name: &str, folder: &str, parts: &[&str]) -> Downstream {
    let made = Downstream::new(name);
    fs::remove_file(made.root().join("src/lib.rs")).unwrap();
    for part in parts {
        match repository().join(folder).join(part) {
            from if from.is_dir() => copy_folder(&from, &made.root().join(part)),
            from => _ = made.file(part, fs::read(from).unwrap()),
        }
    }
    made.cargo_toml(RUNTIME);
    made
}

fn matrix(project: &Downstream) -> Outcome {
    bridge();
    run(kernwright(&["matrix", "hexagon-dsp", "--json"]).current_dir(project.root()))
}

/// The row's log, once its DSP is seen to have run.
#[track_caller]
fn log_of_a_pass(outcome: Outcome) -> String {
    let row = outcome.succeeds().json_lines().remove(0);
    holds(&row["variants"].to_string(), &["hexagon:0"]);
    fs::read_to_string(row["log"].as_str().unwrap()).unwrap()
}

#[test]
#[ignore = "needs Debian's FastRPC and the emulated DSP"]
fn the_example_runs_on_the_dsp_and_its_bugs_are_caught() {
    let example = copy_of("dsp", "examples/dsp", &["kernels.toml", "c", "src"]);
    assert!(!example.read("src/main.rs").contains("unsafe"));
    assert!(!log_of_a_pass(matrix(&example)).contains("unsigned domain"));

    let build =
        || stage_of(&run(clean(example.command(&["build", "--message-format=json"])).args(for_aarch64())).succeeds());
    let (stage, program) = (build(), Downstream::target_dir().join(ARM).join("debug/dsp"));
    let skel = stage.join("libdsp_0_1_0_average_hvx_skel.so");
    run(Command::new("llvm-objdump-19").args(["-d", "--mattr=+hvxv68"]).arg(&skel)).succeeds().says("vavg(v");
    run(&mut on_device(&program, &stage, bridge())).succeeds().says("hexagon:0 (Hexagon v73 DSP) agrees with the CPU");
    run(&mut on_device(&program, &stage, real_library_folder()))
        .fails()
        .says("no Hexagon DSP answers")
        .says("/dev/fastrpc-cdsp");
    run(&mut on_device(&program, &stage, ""))
        .fails()
        .says("FastRPC's library cannot be loaded")
        .says("matrix hexagon-dsp");

    let old_stage = tempfile::tempdir().unwrap();
    copy_folder(&stage, old_stage.path());
    let right = example.read("c/average_hvx.c");
    example.file("c/average_hvx.c", right.replace("_rnd(", "("));
    matrix(&example).fails().says("\"failed\"").says("hexagon:0");
    build();
    run(&mut on_device(&program, old_stage.path(), bridge())).fails().says("is from another build");
    fs::remove_file(old_stage.path().join(skel.file_name().unwrap())).unwrap();
    run(&mut on_device(&program, old_stage.path(), bridge())).fails().says("the DSP cannot load").says("with-stage.sh");

    example.file("c/average_hvx.c", right.replace("size_t i = 0;", "size_t i = *(volatile size_t *)8;"));
    run(&mut on_device(&program, &build(), bridge())).fails().says("the DSP's process has ended");
}

#[test]
#[ignore = "needs the emulated DSP"]
fn every_form_of_signature_crosses_and_the_dsp_checks_what_it_is_sent() {
    let shapes = copy_of("shapes", "tests/tests/qualcomm/shapes", &["kernels.toml", "shapes.c", "copy.cpp", "src"]);
    let log = log_of_a_pass(matrix(&shapes));
    for kernel in ["look_up", "combine", "count_within", "mark_ends", "total", "copy_2", "copy_4"] {
        holds(&log, &[&format!("{kernel} hexagon:0 passed")]);
    }

    let built = Project::new(&[]);
    copy_folder(&repository().join("tests/tests/qualcomm/shapes"), built.root());
    build(&built, &machine(&built).var("CARGO_PKG_NAME", "shapes").var("CARGO_PKG_VERSION", "0.1.0")).unwrap();
    let mut gcc = Command::new("aarch64-linux-gnu-gcc");
    gcc.arg(repository().join("tests/tests/qualcomm/programs/wrong_calls.c")).arg(bridge().join("libcdsprpc.so"));
    run(gcc.arg("-o").arg(built.path("wrong"))).succeeds();
    let printed = run(&mut on_device(&built.path("wrong"), &built.path("out/stage"), bridge())).succeeds().stdout;
    let accepted: Vec<&str> = printed.lines().filter(|line| !line.starts_with("0x4b570001 after")).collect();
    assert_eq!((printed.lines().count(), accepted), (19, vec!["0 after (void)0", "y = 30 31 10 11 99"]));
}

#[test]
#[ignore = "needs the emulated DSP"]
fn the_shipped_products_run_in_a_graph_with_cpu_nodes() {
    bridge();
    let mut matrix = kernwright(&[
        "matrix",
        "hexagon-dsp",
        "--json",
        "-p",
        "kernwright-kernels",
        "-Fhexagon,table,kernwright-runtime/graph",
    ]);
    matrix.args(["--lib", "--test", "hexagon", "--", "--include-ignored", "kw_devices_", "on_the_dsp"]);
    let log = log_of_a_pass(run(matrix.current_dir(repository())));
    for kernel in ["gemm_i8", "gemm_i8_f32", "gemm_q4", "dot_i8"] {
        holds(&log, &[&format!("{kernel} hexagon:0 passed")]);
    }
    holds(&log, &["test products_on_the_dsp_agree_with_the_cpus_in_a_graph ... ok"]);
}

#[test]
#[ignore = "needs clang and lld"]
fn what_the_dsp_cannot_run_is_a_build_error() {
    let error = |signature: &str, keys: &str, source: &str| {
        let manifest = format!("[kernel.sum]\nsignature = '{signature}'\nportable = 'cpu.c'\nhexagon = {keys}");
        let cpu = "#include <stddef.h>\nvoid sum(size_t n, float *x) {}";
        let project = Project::new(&[("kernels.toml", &manifest), ("cpu.c", cpu), ("dsp.c", source), ("dsp.S", "")]);
        build(&project, &machine(&project)).unwrap_err()
    };
    let floats = "fn(n: usize, x: &mut [f32; n])";
    holds(&error(floats, "'dsp.c'", "void sum(unsigned n, double *x) {}"), &["dsp.c", "conflicting types for 'sum'"]);
    holds(&error(floats, "'dsp.c'", "void summ(void) {}"), &["_dsp_skel.so defines `sum`"]);
    holds(
        &error(floats, "'dsp.c'", "void far(void);\nvoid sum(unsigned n, float *x) { far(); }"),
        &["nothing defines `far`"],
    );
    holds(&error(floats, "'dsp.S'", ""), &["C or C++"]);
    holds(&error(floats, "{ source = 'dsp.c', global = ['n'] }", ""), &["global"]);
    holds(&error("fn(n: usize, x: &mut [usize; n])", "'dsp.c'", ""), &["32 bits", "`u32` or `u64`"]);
}
