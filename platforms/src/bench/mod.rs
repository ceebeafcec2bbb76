//! `cargo kernwright bench`: times each variant of each kernel, through the generated tests.

mod chart;
mod timing;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::console::{WrongCall, print};
use crate::project::Project;
use crate::toolchain::Toolchain;
use timing::{Report, Timing};

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Only the kernels whose names start with one of these
    kernels: Vec<String>,
    /// The sizes of one timing, such as `m=8,n=64`; repeat it for more [default: several for each kernel]
    #[arg(long = "size", value_name = "SIZES", value_parser = sizes)]
    sizes: Vec<String>,
    /// Print a line of JSON for each timing, in place of the table
    #[arg(long)]
    json: bool,
    /// Draw each variant's speed over `portable`'s as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Keep the timings under this name, in the target folder
    #[arg(long, value_name = "NAME", value_parser = baseline_name)]
    save_baseline: Option<String>,
    /// Compare with the timings that were kept under this name
    #[arg(long, value_name = "NAME", value_parser = baseline_name)]
    baseline: Option<String>,
    /// Exit with 1 if a timing is this many percent slower than the baseline's
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    fail_above: Option<u32>,
    /// The package to time [default: the one in this folder]
    #[arg(short, long)]
    package: Option<String>,
    /// Cargo features to turn on
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Turn the default features off
    #[arg(long)]
    no_default_features: bool,
    /// The Cargo profile
    #[arg(long, default_value = "release")]
    profile: String,
}

fn sizes(text: &str) -> Result<String, &'static str> {
    let is_size =
        |pair: &str| pair.split_once('=').is_some_and(|(name, value)| is_word(name) && value.parse::<i64>().is_ok());
    if text.split(',').all(is_size) { Ok(text.to_owned()) } else { Err("write it as `n=4096` or `m=8,n=64`") }
}

fn baseline_name(text: &str) -> Result<String, &'static str> {
    if is_word(text) { Ok(text.to_owned()) } else { Err("a name has only letters, digits, `.`, `-` and `_`") }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter))
}

impl Bench {
    pub fn run(self) -> Result<bool> {
        let toolchain = Toolchain::here()?;
        let project = Project::read(&toolchain, self.package.as_slice(), false)?;
        let [package] = project.packages.as_slice() else {
            let names: Vec<&str> = project.packages.iter().map(|package| package.name.as_str()).collect();
            bail!(WrongCall(format!("name one package with `--package`: {}", names.join(", "))));
        };
        let folder = project.target_directory.join("kernwright-bench").join(&package.name);
        let file = |name: &str| folder.join(format!("{name}.json"));
        let baseline = self.baseline.as_deref().map(|name| read_baseline(name, &file(name))).transpose()?;

        let mut report = self.measure(&toolchain, &package.name)?;
        if let Some(name) = &self.save_baseline {
            fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
            // A run of some kernels leaves the others' timings as they were.
            let mut kept = if file(name).exists() { read_baseline(name, &file(name))? } else { Vec::new() };
            kept.retain(|old| !report.timings.iter().any(|new| new.is_of_the_same(old)));
            kept.extend_from_slice(&report.timings);
            fs::write(file(name), serde_json::to_string(&kept)?).with_context(|| format!("cannot save `{name}`"))?;
        }
        if let Some(baseline) = &baseline {
            report.compare(baseline);
        }
        if let Some(path) = &self.chart {
            fs::write(path, chart::draw(&report.timings))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if self.json {
            for timing in &report.timings {
                print(serde_json::to_string(timing)? + "\n");
            }
        } else {
            print(report.table(baseline.is_some()));
        }
        for note in &report.notes {
            anstream::eprintln!("{note}");
        }
        Ok(self.fail_above.is_none_or(|percent| report.is_within(percent)))
    }

    /// The tests run one at a time, and each times its kernel once that has passed.
    fn measure(&self, toolchain: &Toolchain, package: &str) -> Result<Report> {
        let mut build = self.cargo_test(toolchain, package);
        let is_built = build.arg("--no-run").stdout(Stdio::null()).status().context("cannot start Cargo")?.success();
        ensure!(is_built, "the tests of `{package}` do not build");

        let mut tests = self.cargo_test(toolchain, package);
        tests.args(["--quiet", "--", "--test-threads=1", "--skip=kernwright_checks::kw_devices_"]);
        let starts = if self.kernels.is_empty() { &[String::new()][..] } else { &self.kernels };
        tests.args(starts.iter().map(|start| format!("kernwright_checks::{start}")));
        tests.env("KERNWRIGHT_BENCH", "sizes").env("KERNWRIGHT_BENCH_SIZES", self.sizes.join(" "));
        let output = tests.env_remove("KERNWRIGHT_CASE").output().context("cannot start Cargo")?;
        let text = String::from_utf8_lossy(&output.stderr) + String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.success(),
            "a kernel fails its test, so its time would mean nothing:\n{}",
            text.trim_end()
        );

        let report = Report::read(&text);
        if report.timings.is_empty() {
            let help = "a kernel is timed if it has a test, and every `--size` names sizes that it has and allows";
            bail!(WrongCall(format!("`{package}` has no such kernel to time; {help}")));
        }
        Ok(report)
    }

    fn cargo_test(&self, toolchain: &Toolchain, package: &str) -> Command {
        let mut cargo = toolchain.cargo();
        cargo.args(["test", "--tests", "--package", package, "--profile", &self.profile]);
        cargo.args(self.features.iter().map(|feature| format!("--features={feature}")));
        if self.no_default_features {
            cargo.arg("--no-default-features");
        }
        cargo
    }
}

fn read_baseline(name: &str, file: &Path) -> Result<Vec<Timing>> {
    if !file.exists() {
        bail!(WrongCall(format!("there is no baseline `{name}`; keep one first, with `--save-baseline {name}`")));
    }
    let timings =
        fs::read_to_string(file).map_err(anyhow::Error::from).and_then(|text| Ok(serde_json::from_str(&text)?));
    timings.with_context(|| format!("cannot read {}; delete it, and save the baseline again", file.display()))
}
