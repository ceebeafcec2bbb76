//! `examples/candle`, beside what the build script of candle-kernels makes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright_tests::{Outcome, files_in, holds, in_example, installed, run};

/// What that script passes for every source.
const SCRIPT_FLAGS: [&str; 3] = ["--expt-relaxed-constexpr", "-std=c++17", "-O3"];

/// Runs Cargo in the example, for one GPU.
fn cargo(args: &[&str]) -> Outcome {
    let mut cargo = in_example("candle", env!("CARGO"));
    cargo.env("KERNWRIGHT_CUDA_ROOT", installed("pip-cu13")).env("KERNWRIGHT_CUDA_ARCHITECTURES", "90");
    run(cargo.args(args).arg("--locked")).succeeds()
}

#[test]
#[ignore = "needs CUDA 13 from pip"]
fn a_few_of_candles_sources_build() {
    cargo(&["fetch"]);
    let listed = cargo(&["run", "--no-default-features"]).stdout;
    holds(&listed, &["module affine affine_bf16 affine_f16 ", "module fill ", " fill_u8"]);
    holds(&listed, &[r#"library moe for ["sm_90", "compute_90"]"#]);
}

#[test]
#[ignore = "needs CUDA 13 from pip, and takes a quarter of an hour"]
fn heavy_all_of_candle_builds_with_the_entries_of_its_own_script() {
    cargo(&["fetch"]);
    let listed = cargo(&["run"]).stdout;
    let package = published_folder();
    let script = std::fs::read_to_string(package.join("build.rs")).unwrap();
    holds(&script, &SCRIPT_FLAGS);

    let modules: Vec<&str> = listed.lines().filter_map(|line| line.strip_prefix("module ")).collect();
    assert_eq!(modules.len(), 11);
    for (name, entries) in modules.iter().map(|line| line.split_once(' ').unwrap()) {
        let ptx = run(scripts_nvcc().args(["--ptx", "-o", "-"]).arg(package.join(format!("src/{name}.cu"))));
        let ptx = ptx.succeeds().stdout;
        let theirs: BTreeSet<&str> = ptx.split(".entry ").skip(1).map(|rest| rest.split('(').next().unwrap()).collect();
        assert_eq!(entries.split(' ').collect::<BTreeSet<&str>>(), theirs, "{name}");
    }

    let (_, list) = script.split_once("moe_sources = vec![").unwrap();
    let sources: Vec<&str> = list.split_once(']').unwrap().0.split('"').skip(1).step_by(2).collect();
    assert_eq!(sources.len(), 15);
    let scratch = tempfile::tempdir().unwrap();
    for (index, source) in sources.iter().enumerate() {
        // The host's half of the object is whole without the GPU's code, which takes most of the time.
        let mut nvcc = scripts_nvcc();
        nvcc.args(["-c", "-Xcompiler", "-fPIC", "-fdevice-syntax-only", "-o"]);
        run(nvcc.arg(scratch.path().join(format!("{index}.o"))).arg(package.join(source))).succeeds();
    }
    let ours = functions(&files_in(&out_dir().join("archives"), ".a"));
    assert_eq!(ours, functions(&files_in(scratch.path(), ".o")));
    // A launcher, one of its kernels, and the launch on the thread's own stream.
    holds(&ours.join("\n"), &["T launch_mmq_gguf_q4_0", "t _Z9mul_mat_qI", "U __cudaLaunchKernel_ptsz"]);
}

/// nvcc as `cudaforge` calls it for that script on an H100.
fn scripts_nvcc() -> Command {
    let python = files_in(&installed("pip-cu13").join("lib"), "").remove(0);
    let mut nvcc = Command::new(python.join("site-packages/nvidia/cu13/bin/nvcc"));
    nvcc.args(["-gencode=arch=compute_90a,code=sm_90a", "--default-stream", "per-thread"]).args(SCRIPT_FLAGS);
    nvcc
}

fn published_folder() -> PathBuf {
    let metadata = cargo(&["metadata", "--format-version=1"]).json_lines().remove(0);
    let package = metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "candle-kernels").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap().to_owned()
}

fn out_dir() -> PathBuf {
    let messages = cargo(&["build", "--message-format=json"]).json_lines();
    let is_examples = |message: &&serde_json::Value| message["package_id"].to_string().contains("candle-example");
    messages.iter().filter(is_examples).find_map(|message| message["out_dir"].as_str()).unwrap().into()
}

/// The functions that `objects` define or call, each with its kind. A kernel has a host function of its own name.
fn functions(objects: &[PathBuf]) -> Vec<String> {
    let listing = run(Command::new("nm").arg("--format=posix").args(objects)).succeeds().stdout;
    let mut functions = Vec::new();
    for line in listing.lines() {
        if let [name, kind @ ("T" | "t" | "W" | "U"), ..] = line.split(' ').collect::<Vec<&str>>()[..] {
            functions.push(format!("{kind} {name}"));
        }
    }
    functions.sort();
    functions
}
