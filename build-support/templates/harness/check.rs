// Compares every variant of a kernel with `portable`, and makes each failure as small as it can.

extern crate std;
use super::arguments::{Entry, Kernel, Meaning};
use super::contents::{Case, PLAIN};
use super::judge::{Expected, Judge};
use super::memory::Placement;
use super::report::{self, Failure, Tally};
use super::run::Runner;
use super::sizes::{Request, Sizes};
use super::system::seconds;
use super::{settings, timing};
use std::{format, string::String, vec::Vec};

/// These many cases run, however slow the machine.
const LEAST_CASES: usize = 32;
/// A case with more bytes than this is placed in one way only.
const LARGE_BYTES: usize = 1 << 19;

struct Checker<'a> {
    kernel: &'a Kernel,
    sizes: Sizes<'a>,
    judge: Judge<'a>,
    runner: Runner<'a>,
    tally: Tally,
    /// Of each variant, as [`Judge::noise`].
    noise: Vec<Vec<f64>>,
}

/// # Safety
/// The kernel's steps must be sound for any case that its arguments describe, on the variants that can run.
pub unsafe fn check(kernel: &Kernel) {
    let (start, seed) = (seconds(), settings::seed());
    // SAFETY: the caller's promise.
    let (judge, runner) = unsafe { (Judge::new(kernel, seed), Runner::new(kernel)) };
    let (sizes, noise) = (Sizes::new(kernel, seed), std::vec![Vec::new(); kernel.variants.len()]);
    let mut checker = Checker { kernel, sizes, judge, runner, tally: Tally::new(kernel), noise };
    match settings::case(kernel) {
        Some(case) => checker.try_all(case),
        None => checker.try_sizes(start),
    }
    for variant in 0..kernel.variants.len() {
        if let Some(failure) = checker.tally.failures[variant].take() {
            let small = checker.shrink(variant, failure);
            checker.tally.failures[variant] = Some(checker.explain(variant, small));
        }
    }
    let Checker { mut tally, mut runner, mut judge, .. } = checker;
    tally.skipped_convention = runner.skipped_convention;
    if tally.failures.iter().all(Option::is_none) {
        tally.speeds = timing::measure(kernel, &mut runner, &mut judge.filler);
    }
    report::finish(kernel, &tally, &mut judge.filler);
}

impl Checker<'_> {
    /// A sample of the small cases, the large ones for as long as they are quick, and then the rest of the small.
    fn try_sizes(&mut self, start: f64) {
        let budget = settings::seconds(self.kernel);
        let (small, large) = (self.sizes.small(), self.sizes.large());
        let mut small = small.iter();
        for request in small.by_ref().take(400) {
            self.try_request(request);
            if self.tally.cases >= LEAST_CASES && seconds() - start > budget / 4.0 {
                break;
            }
        }
        let large_start = seconds();
        for (done, request) in large.iter().enumerate() {
            let before = seconds();
            self.try_request(request);
            // The next may take several times as long.
            if seconds() - before > budget / 8.0 || seconds() - large_start > budget / 2.0 {
                self.tally.left_out += large.len() - done - 1;
                break;
            }
        }
        // What the manifest asks for is tried whatever it costs.
        let asked_start = seconds();
        for case in self.sizes.range_ends() {
            self.try_all(case);
        }
        let deadline = start + budget + (seconds() - asked_start);
        for request in small.by_ref() {
            self.try_request(request);
            if self.tally.cases >= LEAST_CASES && seconds() > deadline {
                break;
            }
        }
        self.tally.left_out += small.len();
    }

    fn try_request(&mut self, request: &Request) {
        if self.tally.failures[self.kernel.portable()].is_some() {
            return;
        }
        if let Some(case) = self.sizes.solve(request) {
            self.try_all(case);
        }
    }

    /// Tries each variant that has not failed yet.
    fn try_all(&mut self, case: Case) {
        let portable = self.kernel.portable();
        let Some(contents) = self.judge.filler.fill(&case) else { return };
        self.tally.count(&case);
        let mut expected = match self.judge.expect(case.clone(), contents) {
            Ok(expected) => expected,
            Err(problem) => {
                self.tally.failures[portable].get_or_insert(Failure { case, problem });
                return;
            }
        };
        for (index, variant) in self.kernel.variants.iter().enumerate().rev() {
            let has_failed = self.tally.failures[index].is_some() || self.tally.failures[portable].is_some();
            if variant.can_run && !has_failed && (variant.conditions.hold)(&case.values) {
                self.tally.runs[index] += 1;
                if let Err(problem) = self.try_variant(index, &mut expected) {
                    self.tally.failures[index] = Some(Failure { case: case.clone(), problem });
                }
            }
        }
    }

    fn try_variant(&mut self, variant: usize, expected: &mut Expected) -> Result<(), String> {
        self.judge.noise.clone_from(&self.noise[variant]);
        let outcome = self.try_placements(variant, expected);
        if outcome.is_ok() || !self.noise[variant].is_empty() {
            return outcome;
        }
        let (runner, holds) = (&mut self.runner, self.kernel.variants[variant].conditions.hold);
        self.noise[variant] = self.judge.noise_of(self.kernel.tolerances, &mut |sample| {
            if !holds(&sample.case.values) {
                return None;
            }
            runner.run(variant, &sample.case, &sample.contents, Placement::Misaligned(0)).ok()?;
            Some(runner.outputs().into_iter().map(|output| output.into_owned()).collect())
        });
        self.judge.noise.clone_from(&self.noise[variant]);
        self.try_placements(variant, expected)
    }

    fn try_placements(&mut self, variant: usize, expected: &mut Expected) -> Result<(), String> {
        let is_portable = variant == self.kernel.portable();
        let is_rust = self.kernel.steps.iter().all(|step| matches!(step.entries[variant], Entry::Rust));
        let is_large = expected.contents.iter().map(Vec::len).sum::<usize>() > LARGE_BYTES;
        let has_uninit =
            self.kernel.arguments.buffers.iter().any(|buffer| buffer.role == super::arguments::Role::Uninit);
        // Canaries first: they say which buffer it was. `portable` has already been run between them.
        let all = [
            Placement::Misaligned(expected.case.seed as usize / 3 % 4096),
            Placement::AgainstEnd,
            Placement::AgainstStart,
        ];
        let placements = match (is_portable, is_large) {
            (true, _) if is_rust && !has_uninit => &[],
            (true, true) if self.kernel.variants.len() > 1 => &[],
            (_, true) => &all[1..2],
            (true, false) => &all[1..],
            (false, false) => &all[..],
        };
        // Placement seldom changes an output, and equal bytes are quick to compare.
        let mut accepted: Vec<Vec<u8>> = Vec::new();
        for &placement in placements {
            self.runner.run(variant, &expected.case, &expected.contents, placement)?;
            for (index, got) in self.runner.outputs().into_iter().enumerate() {
                if accepted.get(index).is_none_or(|old| **old != *got) {
                    self.judge.compare(expected, index, &got, self.kernel.tolerances[index])?;
                }
                if accepted.len() == index && !is_large {
                    accepted.push(got.into_owned());
                }
            }
        }
        Ok(())
    }

    /// What is wrong with the variant in this case, if the case is valid and anything is.
    fn problem(&mut self, variant: usize, case: &Case) -> Option<String> {
        self.kernel.arguments.bytes(&case.values).filter(|bytes| *bytes <= super::sizes::MOST_BYTES)?;
        if !(self.kernel.variants[variant].conditions.hold)(&case.values) {
            return None;
        }
        let contents = self.judge.filler.fill(case)?;
        match self.judge.expect(case.clone(), contents) {
            Ok(mut expected) => self.try_variant(variant, &mut expected).err(),
            Err(problem) if variant == self.kernel.portable() => Some(problem),
            Err(_) => None,
        }
    }

    /// Lowers each size for as long as the variant still fails.
    fn shrink(&mut self, variant: usize, mut failure: Failure) -> Failure {
        let (arguments, deadline) = (self.kernel.arguments, seconds() + 2.0);
        let sizes = [arguments.positions(Meaning::Size), arguments.positions(Meaning::Stride)].concat();
        let mut has_shrunk = settings::case(self.kernel).is_none();
        while core::mem::take(&mut has_shrunk) {
            for &size in &sizes {
                // Zero first, then ever nearer to the value that fails.
                let mut step = failure.case.values[size].abs();
                while step > 0 && seconds() < deadline {
                    match self.smaller(variant, &failure.case, size, step) {
                        Some(smaller) => (failure, has_shrunk) = (smaller, true),
                        None => step /= 2,
                    }
                    step = step.min(failure.case.values[size].abs());
                }
            }
        }
        failure
    }

    /// A failure with `size` nearer to zero by about `step`, and no size larger.
    fn smaller(&mut self, variant: usize, case: &Case, size: usize, step: i128) -> Option<Failure> {
        let mut values = case.values.clone();
        values[size] -= step * values[size].signum();
        let hints = [self.kernel.arguments.conditions.hints, self.kernel.variants[variant].conditions.hints];
        if self.kernel.arguments.bytes(&values).is_none() || !(self.kernel.variants[variant].conditions.hold)(&values) {
            self.sizes.follow(&hints, &mut values);
        }
        let has_grown = self.sizes.sizes.iter().any(|size| values[*size] > case.values[*size]);
        if has_grown || values[size].abs() >= case.values[size].abs() {
            return None;
        }
        // A failure that needs certain contents may come back at this size with others.
        let is_tiny = self.kernel.arguments.bytes(&values)? <= 1024;
        let mut tries: Vec<Case> = std::vec![Case { values: values.clone(), pattern: PLAIN, seed: case.seed }];
        for turn in 0..if is_tiny { 40 } else { 1 } {
            tries.push(Case { values: values.clone(), pattern: case.pattern, seed: case.seed + turn });
        }
        tries.into_iter().find_map(|case| Some(Failure { problem: self.problem(variant, &case)?, case }))
    }

    /// Names the cause, where a failure goes away once narrow arguments are extended.
    fn explain(&mut self, variant: usize, mut failure: Failure) -> Failure {
        let is_narrow = self.kernel.arguments.scalars.iter().any(|scalar| scalar.number.bytes < 8);
        if is_narrow && self.problem(variant, &failure.case).is_some() {
            self.set_dirty(false);
            if self.problem(variant, &failure.case).is_none() {
                failure.problem =
                    format!("it relies on the unused upper bits of a narrow argument: {}", failure.problem);
            }
            self.set_dirty(true);
        }
        failure
    }

    fn set_dirty(&mut self, is_dirty: bool) {
        self.runner.is_dirty = is_dirty;
        self.judge.set_dirty(is_dirty);
    }
}
