//! What became of each row, and the closing report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::Result;
use serde::Serialize;

use super::{Matrix, junit};
use crate::progress::say;
use crate::resolve::Skip;
use crate::{Check, Table, Verdict, console, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Tested,
    Linked,
    Compiled,
    Skipped,
    Failed,
}

impl Status {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn coloured(self) -> String {
        let colour = match self {
            Self::Tested => AnsiColor::Green,
            Self::Linked | Self::Compiled => AnsiColor::Cyan,
            Self::Skipped => AnsiColor::Yellow,
            Self::Failed => AnsiColor::Red,
        };
        let style = colour.on_default().bold();
        format!("{style}{}{style:#}", self.name())
    }
}

/// One row's result, which is also its line of JSON.
#[derive(Serialize)]
pub(super) struct Outcome {
    pub platform: String,
    pub target: String,
    pub status: Status,
    /// The instruction sets that really ran, rightly or not.
    variants: BTreeSet<String>,
    /// Why the row failed, was skipped, or stopped short of its reach.
    pub reason: Option<String>,
    tests_passed: usize,
    pub seconds: f64,
    log: Option<PathBuf>,
    /// Repeats the row alone.
    pub command: String,
    /// The build scripts' warnings, and the user's settings that were used.
    notes: Vec<String>,
    #[serde(skip)]
    pub checks: Vec<Check>,
    /// The end of the output that explains a failure.
    #[serde(skip)]
    pub excerpt: String,
    #[serde(skip)]
    unsuited: bool,
}

impl Outcome {
    pub fn new(row: &str, target: &str, command: String) -> Self {
        Self {
            platform: row.to_owned(),
            target: target.to_owned(),
            status: Status::Failed,
            variants: BTreeSet::new(),
            reason: None,
            tests_passed: 0,
            seconds: 0.0,
            log: None,
            command,
            notes: Vec::new(),
            checks: Vec::new(),
            excerpt: String::new(),
            unsuited: false,
        }
    }

    pub fn ended_by(mut self, error: &anyhow::Error) -> Self {
        self.status = if error.is::<Skip>() { Status::Skipped } else { Status::Failed };
        self.unsuited = matches!(error.downcast_ref(), Some(Skip::Unsuited(_)));
        self.reason = Some(format!("{error:#}"));
        self
    }

    pub fn built(&mut self, log: &Path, output: &str, time: Duration, overridden: &[String]) {
        self.log = Some(log.to_owned());
        self.seconds = time.as_secs_f64();
        self.excerpt = text::tail(output.find("\nerror").map_or("", |start| &output[start + 1..]), 30);
        self.notes.extend(overridden.iter().map(|setting| format!("used your own {setting}")));
        // Cargo prints a build script's warning as `warning: NAME@VERSION: ..`. A dropped variant is one.
        let warnings = output.lines().filter_map(|line| line.strip_prefix("warning: ")?.split_once(": "));
        let from_scripts = warnings.filter(|(package, _)| package.contains('@') && !package.contains(' '));
        self.notes.extend(from_scripts.map(|(_, warning)| warning.to_owned()));
    }

    /// Judges a run by its output. `benchmarks` counts the programs that were run as such.
    pub fn ran(&mut self, output: &str, time: Duration, mut failures: Vec<String>, benchmarks: usize) {
        self.seconds += time.as_secs_f64();
        self.checks = Check::find_all(output);
        let ran = self.checks.iter().filter(|check| check.verdict != Verdict::Skipped);
        self.variants = ran.map(|check| check.variant.clone()).collect();
        let wrong = self.checks.iter().filter(|check| check.verdict == Verdict::Failed);
        failures
            .splice(..0, wrong.map(|check| format!("{} {} is wrong ({})", check.kernel, check.variant, check.details)));
        let summaries: Vec<&str> = output.lines().filter_map(|line| line.strip_prefix("test result: ")).collect();
        let count = |word: &str| -> usize {
            let before_word = summaries.iter().filter_map(|summary| summary.split_once(word));
            before_word.filter_map(|(before, _)| before.rsplit(' ').next()?.parse::<usize>().ok()).sum()
        };
        self.tests_passed = count(" passed;");
        // Benchmarks usually have a harness of their own, which prints no summary.
        let own_harness = benchmarks > summaries.len();
        let is_start =
            |line: &&str| line.starts_with("running ") && (line.ends_with(" test") || line.ends_with(" tests"));
        if failures.is_empty() && (count(" failed;") > 0 || output.lines().filter(is_start).count() > summaries.len()) {
            failures.push("the tests failed or were cut short, although the run command reported success".to_owned());
        }
        (self.status, self.reason) = if !failures.is_empty() {
            self.excerpt = text::tail(output, 30);
            (Status::Failed, Some(failures.join("; ")))
        } else if self.tests_passed + count(" measured;") > 0 || own_harness {
            (Status::Tested, None)
        } else {
            (Status::Linked, Some("no test ran".to_owned()))
        };
    }

    /// Fails a row on which a device was missing, or one of `variants` was left out although the crate has it.
    pub fn require(&mut self, variants: &[String]) {
        let mut gaps: BTreeSet<String> = BTreeSet::new();
        for check in self.checks.iter().filter(|check| check.verdict == Verdict::Skipped) {
            let Check { variant, details, .. } = check;
            let is_due = variants.contains(variant) && !check.is_for_another_target();
            if check.is_for_a_device() || (is_due && !self.variants.contains(variant)) {
                gaps.insert(format!("{variant} must run here, and did not: {details}"));
            }
        }
        if self.status != Status::Failed && !gaps.is_empty() {
            self.status = Status::Failed;
            self.reason = Some(format!("{}; KERNWRIGHT_STRICT=0 allows that", Vec::from_iter(gaps).join("; ")));
            self.excerpt.clear();
        }
    }

    pub fn progress(&self) -> String {
        format!("{} {}: {}", self.status.coloured(), self.platform, self.command)
    }

    fn passed(&self) -> bool {
        !matches!(self.status, Status::Skipped | Status::Failed)
    }
}

/// Prints the results, and returns whether the matrix passed.
pub(super) fn finish(outcomes: &[Outcome], options: &Matrix) -> Result<bool> {
    for outcome in outcomes.iter().filter(|outcome| outcome.status == Status::Failed && !outcome.excerpt.is_empty()) {
        say(format!("\n{} {}:\n{}", outcome.platform, outcome.status.coloured(), outcome.excerpt.trim_end()));
    }
    if options.json {
        outcomes
            .iter()
            .try_for_each(|outcome| serde_json::to_string(outcome).map(|line| console::print(line + "\n")))?;
    } else {
        console::print(table(outcomes));
    }
    if let Some(path) = &options.junit {
        junit::write(path, outcomes)?;
    }
    // A row that nobody asked for by name, and that cannot apply, is no gap.
    let excused = |outcome: &Outcome| {
        outcome.status == Status::Skipped && (options.allow_skips || (outcome.unsuited && options.platforms.is_empty()))
    };
    let proved_something = outcomes.iter().any(Outcome::passed) || options.shard.is_some();
    Ok(proved_something && outcomes.iter().all(|outcome| outcome.passed() || excused(outcome)))
}

fn table(outcomes: &[Outcome]) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let mut table = Table::new(["platform", "target", "status", "variants that ran", "time", "log"]);
    let mut remarks = String::new();
    for outcome in outcomes {
        let variants = outcome.variants.iter().cloned().collect::<Vec<_>>().join(" ");
        let log = outcome.log.as_ref().map(|log| log.strip_prefix(&here).unwrap_or(log).display().to_string());
        let time = log.as_ref().map(|_| format!("{:.1} s", outcome.seconds));
        let (platform, target, status) = (outcome.platform.clone(), outcome.target.clone(), outcome.status.coloured());
        table.row([platform, target, status, variants, time.unwrap_or_default(), log.unwrap_or_default()]);
        for remark in outcome.reason.iter().chain(&outcome.notes) {
            remarks += &format!("{}: {remark}\n", outcome.platform);
        }
        if outcome.status == Status::Failed {
            remarks += &format!("  repeat it: {}\n", outcome.command);
        }
    }
    let statuses = [Status::Tested, Status::Linked, Status::Compiled, Status::Skipped, Status::Failed];
    let counts = statuses.map(|status| {
        format!("{} {}", outcomes.iter().filter(|outcome| outcome.status == status).count(), status.name())
    });
    format!("\n{table}\n{remarks}{}\n", counts.join(", "))
}
