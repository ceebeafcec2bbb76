//! `cargo xtask gpu`: what can be checked only on a machine with an NVIDIA GPU.

use anyhow::{Result, ensure};

use crate::shell;

pub fn is_present() -> bool {
    shell::command("nvidia-smi", &["--list-gpus"]).output().is_ok_and(|listed| listed.status.success())
}

/// Takes every step, so that one failure does not hide the other results. It installs nothing.
pub fn run() -> Result<()> {
    ensure!(is_present(), "nvidia-smi shows no GPU");
    let tests = ["test", "--package", "kernwright-kernels", "--features", "cuda,opencl", "--no-fail-fast"];
    let bench = ["run", "--release", "--features", "cuda", "--package"];
    // The measurements that these words leave out need CLBlast or PoCL.
    let steps: [(&str, &[&str]); 5] = [
        (".", &[&tests[..], &["--", "--include-ignored", "devices"]].concat()),
        ("bench", &[&bench[..], &["bench-devices", "--", "cuda", "opencl", "launch"]].concat()),
        ("bench", &[&bench[..], &["bench-graph", "--", "cuda"]].concat()),
        ("examples/candle", &["fetch"]),
        ("examples/candle", &["run", "--bin", "load", "--features", "cudarc"]),
    ];
    let mut failed: Vec<String> = Vec::new();
    for (folder, args) in steps {
        let mut cargo = shell::cargo(args);
        cargo.current_dir(shell::repository().join(folder)).env("KERNWRIGHT_REQUIRE_DEVICES", "cuda,opencl");
        if shell::run(&mut cargo).is_err() {
            failed.push(format!("`cargo {}` in {folder}", args.join(" ")));
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join("; "));
    Ok(())
}
