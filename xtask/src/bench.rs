//! `cargo xtask bench`: installs a suite's peers and runs it.

use std::ffi::OsString;

use anyhow::Result;
use cargo_kernwright::Needs;

use crate::shell;

#[derive(clap::Args)]
pub struct Bench {
    #[arg(value_parser = ["build", "kernels", "devices", "graph", "model"])]
    suite: String,
    /// For the suite: `--json`, or words that select rows
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    args: Vec<OsString>,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let folder = shell::repository().join("bench");
        let needs = match self.suite.as_str() {
            "model" => shell::repository().join("tests/needs/minilm.toml"),
            suite => folder.join(format!("needs/{suite}.toml")),
        };
        Needs::read(needs)?.install()?;
        let mut command = shell::cargo(&["run", "--release", "--package", &format!("bench-{}", self.suite)]);
        if matches!(self.suite.as_str(), "devices" | "graph") && crate::gpu::is_present() {
            command.args(["--features", "cuda"]);
        }
        command.arg("--");
        // These hold OpenBLAS to an older CPU's kernels, which would flatter ours.
        command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        shell::run(command.args(self.args).current_dir(folder))
    }
}
