//! What a build did and why, as a text file for people. `cargo kernwright explain` shows it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::lock;
use crate::model::Plan;

/// In the order of the file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Failed,
    Compiled,
    Ran,
    Reused,
}

impl Outcome {
    const ALL: [(Self, &str); 4] =
        [(Self::Failed, "failed"), (Self::Compiled, "compiled"), (Self::Ran, "ran"), (Self::Reused, "reused")];
}

struct Line {
    outcome: Outcome,
    took: Duration,
    text: String,
}

pub(super) struct Record {
    started: Instant,
    lines: Mutex<Vec<Line>>,
}

impl Record {
    pub fn start() -> Self {
        Self { started: Instant::now(), lines: Mutex::default() }
    }

    /// Notes a step that began at `started`, and has just ended.
    pub fn add(&self, outcome: Outcome, started: Instant, text: String) {
        lock(&self.lines).push(Line { outcome, took: started.elapsed(), text: text.replace('\n', " ") });
    }

    /// A summary, and then a line for each step and each dropped variant.
    pub fn text(&self, plan: &Plan) -> String {
        let lines = lock(&self.lines);
        let (mut counts, mut body): (Vec<String>, String) = Default::default();
        for dropped in &plan.dropped {
            let reason = dropped.reason.replace('\n', " ");
            body += &format!("{:<20}{} [{}]: {reason}\n", "dropped", dropped.owner, dropped.isa);
        }
        for (outcome, word) in Outcome::ALL {
            let mut count = 0;
            for line in lines.iter().filter(|line| line.outcome == outcome) {
                body += &format!("{word:<8}{:>8.3} s  {}\n", line.took.as_secs_f64(), line.text);
                count += 1;
            }
            if matches!(outcome, Outcome::Compiled | Outcome::Reused) || (outcome == Outcome::Failed && count > 0) {
                counts.push(format!("{count} {word}"));
            }
        }
        let seconds = self.started.elapsed().as_secs_f64();
        format!("{}, {} dropped, in {seconds:.3} s\n{body}", counts.join(", "), plan.dropped.len())
    }
}
