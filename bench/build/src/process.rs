//! Running and timing programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// A measurement is repeated until it has taken this long, or this many rounds.
const ENOUGH_SECONDS: f64 = 2.5;
const ENOUGH_ROUNDS: usize = 7;

/// The seconds that a program and its children took.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub clock: f64,
    pub cpu: f64,
}

impl Cost {
    pub fn median(costs: &[Self]) -> Self {
        let (mut clock, mut cpu): (Vec<f64>, Vec<f64>) = costs.iter().map(|cost| (cost.clock, cost.cpu)).unzip();
        Self { clock: harness::median(&mut clock), cpu: harness::median(&mut cpu) }
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.clock += other.clock;
        self.cpu += other.cpu;
    }
}

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// A command in `folder`, without the caches and the target folder that the user may have set.
pub fn command(program: impl AsRef<std::ffi::OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("RUSTC_WRAPPER", "").env("CARGO_TARGET_DIR", folder.join("target"));
    // Cargo compiles a dependency from a registry this way too.
    command.env("CARGO_INCREMENTAL", "0");
    command.env_remove("LD_LIBRARY_PATH").env_remove("KERNWRIGHT_OBJECT_CACHE");
    command
}

/// Runs `command`, which must succeed, and returns its standard output.
pub fn run(command: &mut Command) -> Result<(Cost, String)> {
    let (start, cpu_before) = (Instant::now(), children_cpu_seconds());
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let cost = Cost { clock: start.elapsed().as_secs_f64(), cpu: children_cpu_seconds() - cpu_before };
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(output.status.success(), "{command:?} failed:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    Ok((cost, stdout))
}

fn children_cpu_seconds() -> f64 {
    // SAFETY: `rusage` holds only integers, so zeros are a value, and the call writes nothing but that value.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6).sum()
}

/// The median of several rounds, or the one round of something slow.
pub fn typical(mut round: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let mut costs: Vec<Cost> = Vec::new();
    while costs.len() < ENOUGH_ROUNDS && costs.iter().map(|cost| cost.clock).sum::<f64>() < ENOUGH_SECONDS {
        costs.push(round()?);
    }
    Ok(Cost::median(&costs))
}

/// Makes a package outside the workspace, with the repository's versions of its dependencies downloaded.
pub fn write_package(folder: &Path, dependencies: &str) -> Result<()> {
    let package = "[package]\nname = \"subject\"\nversion = \"0.1.0\"\nedition = \"2024\"\n[workspace]\n";
    write(&folder.join("Cargo.toml"), &format!("{package}{dependencies}\n"))?;
    fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    run(command(env!("CARGO"), folder).arg("fetch")).map(drop)
}

/// What `cargo metadata` says of a dependency of the package in `folder`, which is then downloaded.
pub fn dependency(folder: &Path, name: &str) -> Result<serde_json::Value> {
    let (_, metadata) = run(command(env!("CARGO"), folder).args(["metadata", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let found = metadata["packages"].as_array().into_iter().flatten().find(|found| found["name"] == name);
    found.cloned().with_context(|| format!("{} does not depend on {name}", folder.display()))
}

pub fn folder_of(dependency: &serde_json::Value) -> Result<PathBuf> {
    Ok(Path::new(dependency["manifest_path"].as_str().context("a package has no manifest")?).with_file_name(""))
}
