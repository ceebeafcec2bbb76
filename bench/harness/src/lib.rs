//! Times our code beside its peers, and reports each ratio: the peer's time over ours.
//!
//! ```no_run
//! let mut bench = harness::Bench::pinned("example");
//! bench.goal("double", harness::FASTEST, 1.0);
//! if bench.wants("double") {
//!     let x = [1.0f32, 2.0];
//!     bench
//!         .case("double", "2", &[2.0f32, 4.0], 1e-6)
//!         .ours(|y| y.copy_from_slice(&x.map(|x| x + x)))
//!         .peer("multiply", |y| y.copy_from_slice(&x.map(|x| x * 2.0)))
//!         .run();
//! }
//! bench.finish();
//! ```
#![warn(missing_docs)]

mod aligned;
mod case;
mod chart;
mod library;
mod options;
mod report;
mod threads;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

pub use aligned::Aligned;
pub use case::{Case, Contender, Element, OURS, median};
pub use library::Library;
use options::Options;
pub use report::{FASTEST, Row};
use report::{Goal, Statistic};

/// One run of a suite.
#[derive(Default)]
pub struct Bench {
    options: Options,
    /// The suite, the CPU and the notes: what the figures depend on.
    context: Vec<String>,
    rows: Vec<Row>,
    goals: Vec<Goal>,
    /// The operations that each ISA runs.
    variants: BTreeMap<String, Vec<String>>,
    left_out: Vec<String>,
    failures: Vec<String>,
}

impl Bench {
    /// Reads the command line, and [pins](Bench::pin) this thread.
    pub fn pinned(suite: &str) -> Self {
        let mut bench = Self::unpinned(suite);
        bench.pin();
        bench
    }

    /// Pins this thread, and those that it starts later, to one core.
    pub fn pin(&mut self) {
        let core = core_affinity::get_core_ids().and_then(|cores| cores.last().copied());
        if !core.is_some_and(core_affinity::set_for_current) {
            self.note("thread", "could not be pinned");
        }
    }

    /// Reads the command line, for a suite that uses several cores. Exits with status 2 on a wrong call.
    pub fn unpinned(suite: &str) -> Self {
        let options = Options::from_command_line(suite);
        let context = vec![format!("bench {suite}")];
        let mut bench = Self { options, context, ..Self::default() };
        bench.note("CPU", cpu_name());
        bench
    }

    /// Whether the command line's filters select `op`. Ask before preparing costly inputs.
    pub fn wants(&self, op: &str) -> bool {
        self.options.filters.is_empty() || self.options.filters.iter().any(|filter| op.contains(filter))
    }

    /// Whether the command line has `op` in full. For what is too long to measure unasked.
    pub fn names(&self, op: &str) -> bool {
        self.options.filters.iter().any(|filter| filter == op)
    }

    /// The seed for inputs and odd sizes: `--seed`, or 1.
    pub fn seed(&self) -> u64 {
        self.options.seed
    }

    /// Prints a fact that the figures depend on, such as the ISA in use.
    pub fn note(&mut self, name: &str, value: impl Display) {
        let note = format!("{name}: {value}");
        self.say(&note);
        self.context.push(note);
    }

    /// Records which variant of ours runs `op`, for the summary and the chart.
    pub fn variant(&mut self, op: &str, isa: &str) {
        let ops = self.variants.entry(isa.to_owned()).or_default();
        ops.push(op.to_owned());
        ops.dedup();
    }

    /// Declares the geometric mean wanted of `op` against `peer`, which may be [`FASTEST`]. If `op` is then measured,
    /// but not against that peer, the run fails.
    pub fn goal(&mut self, op: &str, peer: &str, ratio: f64) {
        self.goal_at(op, &[], peer, ratio);
    }

    /// As [`Bench::goal`], over the named shapes only.
    pub fn goal_at(&mut self, op: &str, shapes: &[&str], peer: &str, ratio: f64) {
        let shapes = shapes.iter().map(|&shape| shape.to_owned()).collect();
        self.goals.push(Goal { op: op.to_owned(), shapes, peer: peer.to_owned(), of: Statistic::Mean, ratio });
    }

    /// Declares the ratio that no shape of `op` should fall under.
    pub fn floor(&mut self, op: &str, peer: &str, ratio: f64) {
        let shapes = Vec::new();
        self.goals.push(Goal { op: op.to_owned(), shapes, peer: peer.to_owned(), of: Statistic::Lowest, ratio });
    }

    /// Fails the run, for a peer that should be here and is missing or does not work. The rest is still measured.
    pub fn fail(&mut self, what: &str, reason: impl Display) {
        self.failures.push(format!("{what}: {reason:#}"));
    }

    /// The peer, or else `None` and a run that [fails](Bench::fail).
    pub fn require<T>(&mut self, what: &str, peer: Result<T, impl Display>) -> Option<T> {
        peer.map_err(|error| self.fail(what, error)).ok()
    }

    /// Reports something that cannot be measured on this machine, for want of a GPU or an instruction set, say.
    pub fn skip(&mut self, what: &str, reason: impl Display) {
        self.left_out.push(format!("{what}: {reason}"));
    }

    /// Starts one comparison. Outputs must be within `tolerance * max(1, |expected|)` of `expected`.
    pub fn case<'a, T: Element>(
        &'a mut self,
        op: &str,
        shape: impl Display,
        expected: &'a [T],
        tolerance: f64,
    ) -> Case<'a, T> {
        Case::new(self, op.to_owned(), shape.to_string(), expected, tolerance)
    }

    /// Prints and keeps a measurement. Suites that take their own times, and check their own outputs, call this directly.
    pub fn record(&mut self, row: Row) {
        if self.options.json {
            println!("{}", row.json());
        } else {
            if self.rows.is_empty() {
                println!("\n{}", Row::heading());
            }
            println!("{row}");
        }
        self.rows.push(row);
    }

    /// Prints the geometric means and draws the chart. A wrong output or a missing peer fails the run, and no chart
    /// is drawn. A missed goal does not.
    pub fn finish(mut self) -> ExitCode {
        self.say(&format!("\n{}", report::summary(&self.rows, &self.goals)));
        for (isa, ops) in std::mem::take(&mut self.variants) {
            self.note(&format!("ISA {isa}"), ops.join(", "));
        }
        for line in &self.left_out {
            self.say(&format!("not measured: {line}"));
        }
        self.failures.extend(report::absent_peers(&self.rows, &self.goals));
        for failure in &self.failures {
            eprintln!("error: {failure}");
        }
        if !self.failures.is_empty() {
            return ExitCode::FAILURE;
        }
        if self.rows.is_empty() {
            let hint = if self.left_out.is_empty() { "; a filter must be part of an operation's name" } else { "" };
            eprintln!("error: nothing was measured{hint}");
            return ExitCode::FAILURE;
        }
        if let Some(path) = &self.options.chart
            && let Err(error) = svg::save(path, &chart::draw(&self.context, &self.rows))
        {
            eprintln!("error: cannot write {}: {error}", path.display());
            return ExitCode::FAILURE;
        }
        ExitCode::SUCCESS
    }

    /// Text for people, kept off standard output when that carries JSON.
    fn say(&self, text: &str) {
        if self.options.json { eprintln!("{text}") } else { println!("{text}") }
    }
}

/// The folder of a package that `bench/needs/` lists.
pub fn installed(name: &str) -> PathBuf {
    let default = || std::env::home_dir().unwrap_or_default().join(".cache/kernwright");
    std::env::var_os("KERNWRIGHT_CACHE").map_or_else(default, PathBuf::from).join(name)
}

fn cpu_name() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name| info.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    match (field("model name"), field("cpu family"), field("model")) {
        (Some(name), Some(family), Some(model)) => format!("{} (family{}, model{})", name.1.trim(), family.1, model.1),
        _ => std::env::consts::ARCH.to_owned(),
    }
}
