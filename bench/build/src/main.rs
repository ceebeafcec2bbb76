//! A working day beside published build scripts, and single builds beside `cc` and CMake with Ninja.
//!
//! A filter is part of `OPERATION/PROJECT`, such as `day/zstd`, `second_checkout`, `edit/3000-files` or `blake3`.

mod builder;
mod day;
mod own_cost;
mod peers;
mod process;
mod project;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use harness::{Bench, Row};

use builder::{Builder, Tool};
use process::{Cost, typical};
use project::Project;

/// What has happened when a build starts.
#[derive(Clone, Copy, PartialEq)]
enum Scenario {
    /// The target folder is empty, so build dependencies are compiled too.
    Cold,
    /// The package's outputs are gone, its cache and precompiled header with them. Its dependencies are built.
    All,
    /// A header that every source includes was edited.
    Header,
    /// One source was edited.
    Edit,
    /// Nothing.
    Unchanged,
}

const SCENARIOS: [(Scenario, &str, &[Tool]); 5] = [
    (Scenario::Cold, "cold", &[Tool::Cc]),
    (Scenario::All, "all", &[Tool::Cmake]),
    (Scenario::Header, "header", &[Tool::Cmake]),
    (Scenario::Edit, "edit", &[Tool::Cc, Tool::Cmake]),
    (Scenario::Unchanged, "unchanged", &[Tool::Cc]),
];
const MAIN_PROJECT: &str = "40-files";

fn main() -> Result<ExitCode> {
    let mut bench = Bench::unpinned("build");
    bench.note("cores", std::thread::available_parallelism()?);
    bench.note("times", "whole commands of Cargo or Ninja, by the clock; `_cpu` rows are CPU time");
    let scratch = tempfile::tempdir()?;
    day::compare(&mut bench, &scratch.path().join("day"))?;
    own_cost::compare(&mut bench, &scratch.path().join("own_cost"))?;
    for project in Project::all() {
        match project.obstacle() {
            Some(reason) => bench.skip(&project.name(), reason),
            None => compare(&mut bench, project, &scratch.path().join(project.name()))?,
        }
    }
    Ok(bench.finish())
}

fn compare(bench: &mut Bench, project: Project, folder: &Path) -> Result<()> {
    let name = project.name();
    let is_wanted = |scenario, op: &str| project.has(scenario) && bench.wants(&format!("{op}/{name}"));
    let wanted: Vec<_> = SCENARIOS.into_iter().filter(|(scenario, op, _)| is_wanted(*scenario, op)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let mut ours = Builder::new(Tool::Kernwright, project, folder, &[])?;
    let mut peers: Vec<Builder> = Vec::new();
    let mut peak_memory = 0;
    for (scenario, op, tools) in wanted {
        let our_cost = typical(|| ours.measure(scenario))?;
        ensure!(
            !ours.has_precompiled_header()? || project.precompiled_header().is_some(),
            "{name}: kernwright precompiles a header that Ninja is not given"
        );
        peak_memory = peak_memory.max(ours.script_peak_kib()?);
        for &tool in tools.iter().filter(|tool| project.has_peer(**tool)) {
            if peers.iter().all(|peer| peer.tool != tool) {
                peers.push(Builder::new(tool, project, folder, &ours.compiles()?)?);
            }
            for peer in peers.iter_mut().filter(|peer| peer.tool == tool) {
                let cost = typical(|| peer.measure(scenario))?;
                ensure!(peer.answer == ours.answer, "{name}: {} and kernwright compute different things", tool.name());
                record(bench, op, &name, tool.name(), our_cost, cost);
            }
        }
    }
    bench.note(&format!("{name}: our build script's peak memory"), format!("{:.1} MiB", peak_memory as f64 / 1024.0));
    Ok(())
}

fn record(bench: &mut Bench, op: &str, shape: &str, peer: &str, ours: Cost, theirs: Cost) {
    bench.record(Row::new(op, shape, peer, ours.clock, theirs.clock));
    bench.record(Row::new(&format!("{op}_cpu"), shape, peer, ours.cpu, theirs.cpu));
}
