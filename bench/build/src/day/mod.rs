//! A working day on a published crate, and a second checkout of it, against the crate's own build script.

mod checkout;
mod language;
mod subject;

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};
use harness::{Bench, Row};

use crate::process::{Cost, command, run, write};
use crate::record;
use checkout::{Checkout, FEATURE};
use language::Language;
use subject::{SUBJECTS, Subject};

const PEER: &str = "script";

/// What a developer does before a command.
#[derive(Clone, Copy)]
enum Edit {
    Nothing,
    Source(usize),
    Macro(i32),
}

/// The day's first two commands.
const FIRST: [&[&str]; 2] = [&["check"], &["test"]];
const REST: [(Edit, &[&str]); 10] = [
    (Edit::Source(0), &["test"]),
    (Edit::Source(1), &["test"]),
    (Edit::Source(2), &["test"]),
    (Edit::Source(3), &["test"]),
    (Edit::Macro(10), &["test"]),
    (Edit::Macro(0), &["test"]),
    (Edit::Nothing, &["test", FEATURE]),
    (Edit::Nothing, &["clippy", "--all-targets"]),
    (Edit::Nothing, &["build", "--release"]),
    (Edit::Nothing, &["build", "--release", FEATURE]),
];

pub fn compare(bench: &mut Bench, scratch: &Path) -> Result<()> {
    for measure in ["", "_cpu"] {
        bench.goal(&format!("day{measure}"), PEER, 3.0);
        bench.floor(&format!("day{measure}"), PEER, 2.0);
        bench.floor(&format!("first{measure}"), PEER, 0.95);
        bench.goal(&format!("second_checkout{measure}"), PEER, 20.0);
    }
    for subject in &SUBJECTS {
        let [day, first, second] =
            ["day", "first", "second_checkout"].map(|op| bench.wants(&format!("{op}/{}", subject.name)));
        if !(day || first || second) {
            continue;
        }
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            bench.skip(subject.name, "it needs Linux on x86-64");
            continue;
        }
        let folder = scratch.join(subject.name);
        let original = subject.fetch(&folder.join("fetch"))?;
        let ours = Checkout::ported(subject, &original, folder.join("kernwright"))?;
        let mut sides = [ours, Checkout::published(subject, &original, folder.join("published"))?];
        if day || first {
            work(bench, subject.name, &mut sides, day)?;
        }
        if second {
            second_checkout(bench, subject, &mut sides, &folder)?;
        }
    }
    Ok(())
}

/// The sides take turns at each command, so that a change in the machine's load meets both.
fn work(bench: &mut Bench, name: &str, sides: &mut [Checkout; 2], is_whole_day: bool) -> Result<()> {
    let mut day = [sides[0].build_script()?, sides[1].build_script()?];
    let mut steps = vec![format!("the script {:.1}/{:.1}", day[0].cpu, day[1].cpu)];
    let mut first = [Cost::default(); 2];
    for args in FIRST {
        for (side, sum) in sides.iter().zip(&mut first) {
            *sum += side.cargo(args)?;
        }
    }
    record(bench, "first", name, PEER, first[0], first[1]);
    if !is_whole_day {
        return Ok(());
    }
    day[0] += first[0];
    day[1] += first[1];
    for (edit, args) in REST {
        let mut costs = [Cost::default(); 2];
        for (index, side) in sides.iter_mut().enumerate() {
            match edit {
                Edit::Nothing => {}
                Edit::Source(source) => side.edit(source, 1)?,
                Edit::Macro(revision) => side.set_macro(revision)?,
            }
            costs[index] = side.cargo(args)?;
            day[index] += costs[index];
        }
        steps.push(format!("{} {:.1}/{:.1}", args[0], costs[0].cpu, costs[1].cpu));
    }
    record(bench, "day", name, PEER, day[0], day[1]);
    bench.note(&format!("{name}: CPU seconds of the other steps, ours/theirs"), steps.join(", "));
    Ok(())
}

fn second_checkout(bench: &mut Bench, subject: &Subject, sides: &mut [Checkout; 2], folder: &Path) -> Result<()> {
    let ([ours, published], name) = (sides, subject.name);
    ours.variables.push(("KERNWRIGHT_OBJECT_CACHE", folder.join("objects").display().to_string()));
    ours.cargo(&["check"])?;
    ours.move_away()?;
    let our_cost = ours.script_from_nothing()?;
    record(bench, "second_checkout", name, PEER, our_cost, published.script_from_nothing()?);

    // The other scripts have no way to use sccache.
    if subject.language != Language::C {
        return Ok(());
    }
    bench.goal_at("second_checkout", &[name], "sccache", 2.0);
    // It stays in its folder, without which sccache would miss in a dev build.
    let sccache = Sccache::start(&folder.join("sccache"))?;
    published.variables.extend(sccache.variables.clone());
    for name in ["RUSTC_WRAPPER", "CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"] {
        published.variables.push((name, SCCACHE.to_owned()));
    }
    published.script_from_nothing()?;
    // The server's CPU time is no child's, so there is only the clock.
    let their_cost = published.script_from_nothing()?;
    ensure!(sccache.hits()? > 0, "{name}: sccache was not used");
    bench.record(Row::new("second_checkout", name, "sccache", our_cost.clock, their_cost.clock));
    Ok(())
}

const SCCACHE: &str = "sccache";

/// A server with a port and a store of its own.
struct Sccache {
    variables: Vec<(&'static str, String)>,
}

impl Sccache {
    fn start(folder: &Path) -> Result<Self> {
        write(&folder.join("config"), "")?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let variables = vec![
            ("SCCACHE_SERVER_PORT", port.to_string()),
            ("SCCACHE_DIR", folder.join("objects").display().to_string()),
            ("SCCACHE_CONF", folder.join("config").display().to_string()),
        ];
        let server = Self { variables };
        let status = server.command("--start-server").stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        ensure!(status.success(), "sccache did not start");
        Ok(server)
    }

    /// Without the user's variables, which may name a remote store.
    fn command(&self, action: &str) -> std::process::Command {
        let mut sccache = command(SCCACHE, Path::new("/"));
        sccache.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        sccache.envs(self.variables.iter().cloned()).arg(action);
        sccache
    }

    fn hits(&self) -> Result<u64> {
        let (_, stats) = run(self.command("--show-stats").arg("--stats-format=json"))?;
        let stats: serde_json::Value = serde_json::from_str(&stats)?;
        Ok(stats["stats"]["cache_hits"]["counts"]["C/C++"].as_u64().unwrap_or(0))
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        // At worst it stops when it has been idle.
        let _ = self.command("--stop-server").output();
    }
}
