//! The device code of `kernwright-kernels`.

use std::process::Command;

use kernwright_tests::{Downstream, Outcome, files_in, installed, repository, run, write_file};

use crate::{oclgrind_is_silent, on_oclgrind, on_pocl};

const KERNELS: [&str; 12] = [
    "add_f32",
    "add_layer_norm",
    "dot_f32",
    "dot_i8",
    "gelu",
    "gemm_f32",
    "layer_norm",
    "quantize",
    "quantize_rows",
    "rms_norm",
    "saturating_add_i8",
    "softmax",
];

/// The generated device tests, and with `own` the crate's own too.
fn device_tests(backend: &str, own: bool) -> Command {
    let mut cargo = Downstream::outside_cargo(env!("CARGO"));
    cargo.current_dir(repository()).args(["test", "-p", "kernwright-kernels", "-F", backend, "--lib"]);
    if own {
        cargo.args(["--test", backend]);
    }
    cargo.args(["--", "--include-ignored", "devices"]);
    cargo
}

/// Checks that the first OpenCL device ran every case of every kernel.
#[track_caller]
fn all_passed(mut outcome: Outcome) -> Outcome {
    for kernel in KERNELS {
        outcome = outcome.says(&format!("{kernel} opencl:0 passed"));
    }
    outcome.succeeds().never_says("skipped").says(", up_to_8192 ").says(", large_tiles ")
}

#[test]
#[ignore = "needs PoCL"]
fn every_case_agrees_with_portable_on_pocl() {
    all_passed(run(on_pocl(&mut device_tests("opencl", true)).env("POCL_DEVICES", "pthread"))).says("ok. 7 passed");
}

#[test]
#[ignore = "needs Oclgrind"]
fn no_case_has_a_bad_access_or_a_race() {
    all_passed(oclgrind_is_silent(on_oclgrind(&mut device_tests("opencl", false)))).says("Oclgrind Simulator");
}

#[test]
#[ignore = "needs Oclgrind"]
fn heavy_long_inputs_have_no_bad_access_or_race() {
    oclgrind_is_silent(on_oclgrind(device_tests("opencl", true).args(["--skip", "huge_rows"]))).says("ok. 6 passed");
}

#[test]
#[ignore = "needs Intel's OpenCL runtime from pip"]
fn heavy_every_case_agrees_with_portable_on_intels_runtime() {
    let folders = ["pip-intel", "pip-tbb"].map(|package| installed(package).join("lib"));
    let mut tests = device_tests("opencl", true);
    // Intel's own loader is found first. It takes a driver by this variable, and the folder named has no other.
    tests.env("OCL_ICD_FILENAMES", folders[0].join("libintelocl.so")).env("OCL_ICD_VENDORS", &folders[1]);
    tests.env("LD_LIBRARY_PATH", std::env::join_paths(&folders).unwrap());
    all_passed(run(&mut tests)).says("ok. 7 passed").never_says("pthread-");
}

#[test]
#[ignore = "needs clang"]
fn no_source_needs_an_extension_of_opencl() {
    let include = tempfile::tempdir().unwrap();
    let header = std::fs::read(repository().join("build-support/templates/device/device.h")).unwrap();
    write_file(&include.path().join("kernwright/device.h"), header);
    let cases_macros = ["ROWS=4", "TILE_ROWS=32", "TILE_COLUMNS=64", "ITEM_ROWS=4", "ITEM_COLUMNS=4", "DEPTH=32"];
    for (folder, ending) in [("cpu", ".cl"), ("gpu", ".cu")] {
        for source in files_in(&repository().join("kernels-c/device").join(folder), ending) {
            let mut clang = Command::new("clang-19");
            clang.args(["--target=spir64", "-xcl", "-cl-std=CL1.2", "-fsyntax-only", "-Xclang", "-cl-ext=-all"]);
            clang.arg("-I").arg(include.path()).arg("-I").arg(repository().join("kernels-c/c"));
            if source.ends_with("rows.cu") {
                clang.args(["-DTEAM=32", "-DHELD=8"]);
            } else if folder == "gpu" {
                clang.args(cases_macros.map(|definition| format!("-D{definition}")));
            }
            run(clang.arg("-Werror").arg(&source)).succeeds();
        }
    }
}

#[test]
#[ignore = "needs CUDA from pip, with nvcc and with NVRTC alone"]
fn cuda_compiles_with_no_spills_and_its_tests_start_with_or_without_a_gpu() {
    for (toolkit, gpus) in [("pip-cu12", "75-virtual"), ("pip-cu13", "80,90")] {
        let mut tests = device_tests("cuda", false);
        tests.env("KERNWRIGHT_CUDA_ROOT", installed(toolkit)).env("KERNWRIGHT_CUDA_ARCHITECTURES", gpus);
        tests.env("NVCC_APPEND_FLAGS", "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error");
        let mut outcome = run(&mut tests).succeeds().never_says("warning");
        for kernel in KERNELS {
            outcome = outcome.says(&format!("kernwright-check: {kernel} cuda"));
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_headers_shuffles_merge_teams_of_every_size() {
    let scratch = tempfile::tempdir().unwrap();
    let mut cxx = Command::new("c++");
    cxx.args(["-pthread", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas", "-Ibuild-support/templates/device"]);
    cxx.args(["tests/tests/devices/warps.cpp", "-o"]).arg(scratch.path().join("warps"));
    run(cxx.current_dir(repository())).succeeds();
    run(&mut Command::new(scratch.path().join("warps"))).succeeds();
}
