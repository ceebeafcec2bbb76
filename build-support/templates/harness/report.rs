// What the test prints: a line for each variant, and for a failure its inputs and the command that repeats it.

extern crate std;
use super::arguments::{Kernel, Meaning};
use super::contents::{Case, Filler};
use super::settings;
use std::{format, string::String, vec, vec::Vec};

/// Of one buffer, in a failure's message.
const MOST_SHOWN: usize = 40;

pub struct Failure {
    pub case: Case,
    pub problem: String,
}

/// What has been tried.
pub struct Tally {
    pub cases: usize,
    /// The cases that there was no time for.
    pub left_out: usize,
    /// Of each scalar, the greatest magnitude.
    reached: Vec<i128>,
    pub skipped_convention: bool,
    /// Of each variant: the cases that it ran, its first failure, and its speed over `portable`'s.
    pub runs: Vec<usize>,
    pub failures: Vec<Option<Failure>>,
    pub speeds: Vec<Option<f64>>,
}

impl Tally {
    pub fn new(kernel: &Kernel) -> Tally {
        Tally {
            cases: 0,
            left_out: 0,
            reached: vec![0; kernel.arguments.scalars.len()],
            skipped_convention: false,
            runs: vec![0; kernel.variants.len()],
            failures: kernel.variants.iter().map(|_| None).collect(),
            speeds: Vec::new(),
        }
    }

    pub fn count(&mut self, case: &Case) {
        self.cases += 1;
        for (most, value) in self.reached.iter_mut().zip(&case.values) {
            *most = value.abs().max(*most);
        }
    }

    /// How far the sizes went, and what was not tried.
    fn coverage(&self, kernel: &Kernel) -> String {
        let mut text = String::new();
        for (scalar, &most) in kernel.arguments.scalars.iter().zip(&self.reached) {
            if matches!(scalar.meaning, Meaning::Size | Meaning::Stride) {
                text += &format!("; {} up to {most}", scalar.name);
                let end = scalar.number.limits().1;
                if scalar.number.range.is_some_and(|[_, high]| high.is_finite()) && most < end - end / 8 - 64 {
                    text += ", where memory or a condition cut its range short";
                }
            }
        }
        if self.left_out > 0 {
            text += &format!("; {} more cases need a higher KERNWRIGHT_TEST_SECONDS", self.left_out);
        }
        if self.skipped_convention {
            text += "; its arguments are too large for the check of the calling convention";
        }
        text
    }
}

/// Prints past the test runner's capture, so that a skip is seen even when the test passes.
pub fn say(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}

pub fn verdict(kernel: &str, variant: &str, outcome: &str, details: &str) -> String {
    format!("kernwright-check: {kernel} {variant} {outcome} ({details})\n")
}

pub fn context(kernel: &Kernel, case: &Case) -> String {
    format!("{}; KERNWRIGHT_SEED={}", kernel.arguments.describe(&case.values), settings::seed())
}

fn command(kernel: &Kernel, case: &Case) -> String {
    let (seed, case) = (settings::seed(), settings::spell(kernel, case));
    let package = kernel.package.map_or(String::new(), |name| format!("-p {name} "));
    let (_crate, module) = kernel.module.split_once("::").expect("the tests have a module of their own");
    let test = format!("{package}-- --exact {module}::{}", kernel.name);
    format!("to repeat it: KERNWRIGHT_SEED={seed} KERNWRIGHT_CASE={case} cargo test {test}\n")
}

/// The last words of a process that a variant has crashed.
pub fn crash(kernel: &Kernel, variant: usize, case: &Case, problem: &str) -> String {
    let details = format!("{problem}; {}", context(kernel, case));
    verdict(kernel.name, kernel.variants[variant].name, "FAILED", &details) + &command(kernel, case)
}

/// A line for each buffer that the kernel may read, with its first and last numbers.
fn inputs(kernel: &Kernel, case: &Case, filler: &mut Filler) -> String {
    let mut text = String::new();
    let all = filler.fill(case).expect("a case that was filled before");
    for (buffer, contents) in kernel
        .arguments
        .buffers
        .iter()
        .zip(all)
        .filter(|(buffer, _)| buffer.is_read() && buffer.is_present(&case.values))
    {
        let edge = MOST_SHOWN / 2 * buffer.element_bytes;
        let mut shown: Vec<String> = Vec::new();
        let mut show = |bytes: core::ops::Range<usize>, then: Option<&str>| {
            buffer.for_each_number(bytes, &mut |run, offset| {
                shown.push(run.number.show(run.number.read(&contents[offset..])))
            });
            shown.extend(then.map(String::from));
        };
        if contents.len() <= 2 * edge {
            show(0..contents.len(), None);
        } else {
            show(0..edge, Some(".."));
            show(contents.len() - edge..contents.len(), None);
        }
        if shown.len() > 2 * MOST_SHOWN {
            shown.splice(MOST_SHOWN / 2..shown.len() - MOST_SHOWN / 2, Some("..".into()));
        }
        text += &format!("  {} = [{}]\n", buffer.name, shown.join(", "));
    }
    text
}

/// Prints each variant's line, and panics if any failed.
pub fn finish(kernel: &Kernel, tally: &Tally, filler: &mut Filler) {
    let (mut lines, mut failed) = (String::new(), String::new());
    let is_one_case = settings::case(kernel).is_some();
    for (index, variant) in kernel.variants.iter().enumerate().rev() {
        let (outcome, details) = if let Some(Failure { case, problem }) = &tally.failures[index] {
            let details = format!("{problem}; {}", context(kernel, case));
            failed += &format!("\nthe {} variant of `{}`: {details}\n", variant.name, kernel.name);
            failed += &(inputs(kernel, case, filler) + &command(kernel, case));
            ("FAILED", details)
        } else if !variant.can_run {
            ("skipped", "this CPU cannot run it".into())
        } else if tally.failures[kernel.portable()].is_some() {
            ("skipped", "portable failed".into())
        } else if tally.runs[index] == 0 && is_one_case {
            ("skipped", "its conditions rule this case out".into())
        } else if tally.runs[index] == 0 {
            let problem = "no sizes were found that meet its conditions; give them a `range`";
            failed += &format!("\nthe {} variant of `{}`: {problem}\n", variant.name, kernel.name);
            ("FAILED", problem.into())
        } else {
            let mut details = format!("{} cases", tally.runs[index]);
            if variant.name == kernel.selected {
                details += "; selected";
            }
            if let Some(Some(speed)) = tally.speeds.get(index) {
                details += &format!("; {speed:.1}x portable");
            }
            if index == kernel.portable() {
                details += &tally.coverage(kernel);
            }
            ("passed", details)
        };
        lines += &verdict(kernel.name, variant.name, outcome, &details);
    }
    lines.extend(kernel.absent.iter().map(|(name, reason)| verdict(kernel.name, name, "skipped", reason)));
    say(&lines);
    assert!(failed.is_empty(), "{}", failed);
}
