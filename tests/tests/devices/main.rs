//! Device kernels, graphs and runners, as their users meet them.
//!
//! `user/` is a crate with one kernel for each thing that a signature can hold, and with tests of its own.

mod faults;
mod loading;
mod manuals;
mod runners;
mod shipped;

use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use kernwright_tests::{Downstream, Outcome, copy_folder, installed, repository, run};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// The kernels of `user/` that have a device test. `pack` is tested through `apply`.
const KERNELS: [&str; 9] = ["add", "apply", "axpy", "churn", "dot", "gather", "to_ids", "total", "transpose"];

const CARGO_TOML: &str = r#"
[features]
opencl = ["kernwright-runtime/opencl3"]
cuda = ["kernwright-runtime/cuda"]

[dependencies]
kernwright-runtime = { path = '$REPO/runtime' }

[dev-dependencies]
opencl3 = "0.12"
proptest = { version = "1", default-features = false, features = ["std"] }
serde_json = "1"

[build-dependencies]
kernwright = { path = '$REPO/build-support' }
"#;

/// The crate in `user/`, for one test at a time.
fn user() -> MutexGuard<'static, Downstream> {
    static USER: LazyLock<Mutex<Downstream>> = LazyLock::new(|| {
        let user = Downstream::new("device-user");
        copy_folder(&repository().join("tests/tests/devices/user"), user.root());
        user.cargo_toml(CARGO_TOML);
        Mutex::new(user)
    });
    USER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Shows `command` two devices of PoCL and no other: one with threads, and one that runs on the caller's.
fn on_pocl(command: &mut Command) -> &mut Command {
    command.env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd").env("POCL_DEVICES", "pthread basic")
}

/// Runs `command` on Oclgrind. It reports on standard error and leaves the exit status alone.
fn on_oclgrind(command: &mut Command) -> Outcome {
    run(command.env("OCL_ICD_VENDORS", OCLGRIND).env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_CHECK_API", "1"))
}

#[track_caller]
fn oclgrind_is_silent(outcome: Outcome) -> Outcome {
    outcome.succeeds().never_says("Invalid ").never_says("data race").never_says("Oclgrind - ").never_says("FATAL")
}

fn own_tests(user: &Downstream, features: &str, filters: &[&str]) -> Command {
    user.command(&[&["test", "--features", features, "--test", "all", "--", "--test-threads=1"], filters].concat())
}

#[test]
fn programs_and_graphs_work_on_the_cpu() {
    run(&mut own_tests(&user(), "", &[])).succeeds().says("random_graphs_equal_a_serial_run_on_the_cpu ... ok");
}

#[test]
#[ignore = "needs PoCL"]
fn launches_and_random_graphs_work_on_the_cpu_and_two_opencl_devices() {
    run(on_pocl(&mut own_tests(&user(), "opencl", &["launches::", "graphs::"])))
        .succeeds()
        .says("slow_launches_survive_dropping_and_forgetting ... ok")
        .says("random_graphs_equal_a_serial_run_on_the_cpu ... ok");
}

#[test]
#[ignore = "needs PoCL and Oclgrind"]
fn opencl_kernels_agree_with_portable_on_two_devices_and_under_oclgrind() {
    let user = user();
    let test = || user.command(&["test", "--features", "opencl", "--lib", "devices"]);
    let (pocl, oclgrind) = (run(on_pocl(&mut test())).succeeds(), oclgrind_is_silent(on_oclgrind(&mut test())));
    for kernel in KERNELS {
        for (outcome, device) in [(&pocl, 0), (&pocl, 1), (&oclgrind, 0)] {
            let line = format!("kernwright-check: {kernel} opencl:{device} passed");
            assert!(outcome.text().contains(&line), "expected `{line}` in:\n{}", outcome.text());
        }
    }
    oclgrind.says("Oclgrind Simulator").says("total opencl:0/greedy skipped").says("cases: staged ").says(", split ");
    let views = ["views_work_at_any_offset", "a_result_starts_at_zero"];
    oclgrind_is_silent(on_oclgrind(&mut own_tests(&user, "opencl", &views))).says("2 passed");
}

#[test]
#[ignore = "needs an OpenCL loader"]
fn a_missing_device_is_a_skip_unless_one_is_required() {
    let (user, no_drivers) = (user(), tempfile::tempdir().unwrap());
    let built = user.cargo(&["test", "--features", "opencl", "--lib", "--no-run"]).succeeds().text();
    let binary = user.root().join(built.rsplit_once('(').unwrap().1.trim_end().trim_end_matches(')'));
    let test = |variables: &[(&str, &str)]| {
        let mut test = Downstream::outside_cargo(&binary);
        run(test.arg("devices").env("OCL_ICD_VENDORS", no_drivers.path()).envs(variables.iter().copied()))
    };
    test(&[]).succeeds().says("add opencl skipped (no OpenCL device");
    test(&[("KERNWRIGHT_STRICT", "1")]).fails().says("add opencl FAILED (no OpenCL device");
    test(&[("KERNWRIGHT_REQUIRE_DEVICES", "cuda,opencl")]).fails().says("add opencl FAILED");
    test(&[("KERNWRIGHT_STRICT", "1"), ("KERNWRIGHT_REQUIRE_DEVICES", "none")]).succeeds().says("skipped");
}

#[test]
#[ignore = "needs clang, for the check of the OpenCL source"]
fn generated_code_passes_clippy_and_rustdoc() {
    let user = user();
    user.cargo(&["clippy", "--features", "opencl", "--lib", "--profile", "test", "--", "-Dwarnings"]).succeeds();
    run(user.command(&["doc", "--features", "opencl", "--lib", "--no-deps"]).env("RUSTDOCFLAGS", "-Dwarnings"))
        .succeeds();
}

#[test]
#[ignore = "needs CUDA from pip, with nvcc and with NVRTC alone"]
fn cuda_kernels_build_and_reach_a_stand_in_driver() {
    let user = user();
    let python = installed("pip-cu13").join("lib").read_dir().unwrap().next().unwrap().unwrap().path();
    let driver = tempfile::tempdir().unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-I"])
        .arg(python.join("site-packages/nvidia/cu13/include"));
    cc.arg(repository().join("tests/tests/devices/stand_in_driver.c"))
        .arg("-o")
        .arg(driver.path().join("libcuda.so.1"));
    run(&mut cc).succeeds();

    for toolkit in ["pip-cu13", "pip-cu12"] {
        let with_driver = |command: &mut Command| {
            command.env("KERNWRIGHT_CUDA_ARCHITECTURES", "90");
            run(command.env("KERNWRIGHT_CUDA_ROOT", installed(toolkit)).env("LD_LIBRARY_PATH", driver.path()))
                .succeeds()
        };
        with_driver(&mut own_tests(&user, "cuda", &["cuda::"])).says("11 passed");
        with_driver(&mut user.command(&["test", "--features", "cuda", "--lib", "devices"]))
            .says("kernwright-check: add cuda:0 passed")
            .says("kernwright-check: total cuda:0/newer skipped")
            .says("kernwright-check: total cuda:0 passed")
            .says("kernwright-check: axpy cuda:1 passed");
    }
}
