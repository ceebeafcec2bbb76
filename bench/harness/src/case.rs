//! One comparison: check every output, then time the contenders in turn.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::threads::{Neighbours, wait_for_workers_to_sleep};
use crate::{Aligned, Bench, Row};

/// Short enough that most samples see no interrupt, and long enough to dwarf the clock.
const SAMPLE: Duration = Duration::from_micros(100);
/// Workers take this long to wake and to spread over the cores, and a threaded contender is then timed for as long.
const THREADED_TURN: Duration = Duration::from_millis(8);
/// More than the drift of a clock, and less than the gain from vectors twice as wide.
const FAR_ABOVE_PEAK: f64 = 1.7;
const FEWEST_ROUNDS: usize = 7;
/// The name of our own contender.
pub const OURS: &str = "ours";

/// A number that an output is made of.
pub trait Element: Copy + Default + Into<f64> + From<i8> {}
impl<T: Copy + Default + Into<f64> + From<i8>> Element for T {}

type Repeat<'a, T> = Box<dyn FnMut(&mut [T], u32) + 'a>;
type Fetch<'a, T> = Box<dyn FnMut(&mut [T]) + 'a>;

/// One implementation in a [`Case`].
pub struct Contender<'a, T> {
    name: String,
    repeat: Repeat<'a, T>,
    fetch: Option<Fetch<'a, T>>,
    tolerance: Option<f64>,
}

impl<'a, T> Contender<'a, T> {
    /// Our implementation. `run` does the work once, into the buffer that all contenders share.
    pub fn ours(run: impl FnMut(&mut [T]) + 'a) -> Self {
        Self::peer(OURS, run)
    }

    /// A peer's implementation.
    pub fn peer(name: &str, mut run: impl FnMut(&mut [T]) + 'a) -> Self {
        // The loop is inside the box, so that a call of a few nanoseconds pays for no indirection of ours.
        let repeat = Box::new(move |output: &mut [T], times| (0..times).for_each(|_| run(black_box(&mut *output))));
        Self { name: name.to_owned(), repeat, fetch: None, tolerance: None }
    }

    /// Gives this contender a tolerance of its own.
    pub fn within(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// For a result that lies elsewhere, or in another layout: `fetch` puts it in the buffer, and is not timed.
    pub fn fetched(self, fetch: impl FnMut(&mut [T]) + 'a) -> Self {
        Self { fetch: Some(Box::new(fetch)), ..self }
    }

    fn time(&mut self, output: &mut [T], times: u32) -> Duration {
        let start = Instant::now();
        (self.repeat)(output, times);
        start.elapsed()
    }

    /// Seconds a call, over `times` calls.
    fn sample(&mut self, output: &mut [T], times: u32) -> f64 {
        self.time(output, times).as_secs_f64() / f64::from(times)
    }

    /// One sample, with warm caches.
    fn turn(&mut self, output: &mut [T], times: u32) -> f64 {
        // Brings back what the others evicted.
        let warming = self.time(output, times.div_ceil(8));
        // The last-level cache keeps megabytes of weights only once they have been read a few times.
        if times < 8 && warming < 20 * SAMPLE {
            self.time(output, 4);
        }
        self.sample(output, times)
    }

    /// The median of several samples, with warm workers.
    fn threaded_turn(&mut self, output: &mut [T], times: u32) -> f64 {
        wait_for_workers_to_sleep();
        let mut samples_of_a_turn = || {
            let (start, mut samples) = (Instant::now(), Vec::new());
            while start.elapsed() < THREADED_TURN || samples.is_empty() {
                samples.push(self.sample(output, times));
            }
            samples
        };
        samples_of_a_turn();
        median(&mut samples_of_a_turn())
    }

    /// The number of calls that fill a sample.
    fn calibrate(&mut self, output: &mut [T]) -> u32 {
        let mut times = 1;
        // The lesser of two, since one interruption would end the search too soon.
        while times < 1 << 24 && self.time(output, times).min(self.time(output, times)) < SAMPLE {
            times *= 2;
        }
        times
    }
}

impl<T: Element> Contender<'_, T> {
    fn check(&mut self, output: &mut [T], expected: &[T], tolerance: f64) -> Result<(), String> {
        let tolerance = self.tolerance.unwrap_or(tolerance);
        // Otherwise the last contender's answer would pass for this one's.
        output.fill(T::from(-77));
        (self.repeat)(output, 1);
        if let Some(fetch) = &mut self.fetch {
            fetch(output);
        }
        for (index, (&got, &wanted)) in output.iter().zip(expected).enumerate() {
            let (got, wanted): (f64, f64) = (got.into(), wanted.into());
            if got.is_nan() || (got - wanted).abs() > tolerance * wanted.abs().max(1.0) {
                return Err(format!("wrong output: element {index} is {got}, not {wanted}"));
            }
        }
        Ok(())
    }
}

/// One operation at one shape, made by [`Bench::case`].
#[must_use = "nothing is measured until `run`"]
pub struct Case<'a, T> {
    bench: &'a mut Bench,
    op: String,
    shape: String,
    expected: &'a [T],
    tolerance: f64,
    least_seconds: Option<f64>,
    is_threaded: bool,
    is_capped: bool,
    contenders: Vec<Contender<'a, T>>,
}

impl<'a, T: Element> Case<'a, T> {
    pub(crate) fn new(bench: &'a mut Bench, op: String, shape: String, expected: &'a [T], tolerance: f64) -> Self {
        Self {
            bench,
            op,
            shape,
            expected,
            tolerance,
            least_seconds: None,
            is_threaded: false,
            is_capped: false,
            contenders: Vec::new(),
        }
    }

    /// Adds [`Contender::ours`].
    pub fn ours(self, run: impl FnMut(&mut [T]) + 'a) -> Self {
        self.with([Contender::ours(run)])
    }

    /// Adds [`Contender::peer`].
    pub fn peer(self, name: &str, run: impl FnMut(&mut [T]) + 'a) -> Self {
        self.with([Contender::peer(name, run)])
    }

    /// Adds any number of contenders, or an `Option` of one.
    pub fn with(mut self, contenders: impl IntoIterator<Item = Contender<'a, T>>) -> Self {
        self.contenders.extend(contenders);
        self
    }

    /// Also reports our share of the machine's peak, given the work in one call and the peak a second.
    pub fn work(self, operations: f64, peak: f64) -> Self {
        Self { least_seconds: Some(operations / peak), ..self }
    }

    /// For peers that are held to the instruction set whose peak [`Case::work`] was given. One that is far above that
    /// peak has escaped, and fails the run.
    pub fn capped(self) -> Self {
        Self { is_capped: true, ..self }
    }

    /// For contenders with thread pools of their own. Each takes long turns, with the others' workers asleep. The case is
    /// skipped if other programs keep the cores busy.
    pub fn threaded(self) -> Self {
        Self { is_threaded: true, ..self }
    }

    /// Checks, times and records. A contender whose output is wrong fails the run, and is not timed.
    pub fn run(mut self) {
        if !self.bench.wants(&self.op) {
            return;
        }
        assert!(self.contenders.iter().any(|contender| contender.name == OURS), "{} has no contender of ours", self.op);
        if self.contenders.len() == 1 {
            self.bench.fail(&format!("{} {}", self.op, self.shape), "it has no peer");
            return;
        }
        let mut output = Aligned::zeroed(self.expected.len());
        self.contenders.retain_mut(|contender| {
            let Err(fault) = contender.check(&mut output, self.expected, self.tolerance) else { return true };
            self.bench.fail(&format!("{} {} by {}", self.op, self.shape, contender.name), fault);
            false
        });
        let Some(ours) = self.contenders.iter().position(|contender| contender.name == OURS) else { return };
        let neighbours = self.is_threaded.then(Neighbours::watch);
        let seconds = self.measure(&mut output);
        if neighbours.is_some_and(|neighbours| neighbours.were_busy()) {
            self.bench.skip(&format!("{} {}", self.op, self.shape), "other programs kept the cores busy");
            return;
        }
        for (index, peer) in self.contenders.iter().enumerate().filter(|&(index, _)| index != ours) {
            let row = Row::new(&self.op, &self.shape, &peer.name, seconds[ours], seconds[index]);
            if self.is_capped && self.least_seconds.is_some_and(|least| least > FAR_ABOVE_PEAK * seconds[index]) {
                self.bench.fail(&format!("{} {} by {}", self.op, self.shape, peer.name), "it outruns its cap");
                continue;
            }
            self.bench.record(Row { share_of_peak: self.least_seconds.map(|least| least / seconds[ours]), ..row });
        }
    }

    /// Each contender's median seconds a call. They take turns, so that a drifting clock treats all alike.
    fn measure(&mut self, output: &mut [T]) -> Vec<f64> {
        let mut runs: Vec<_> = self.contenders.iter_mut().map(|each| (each.calibrate(output), vec![], each)).collect();
        let start = Instant::now();
        while runs[0].1.len() < FEWEST_ROUNDS || start.elapsed() < self.bench.options.budget {
            for (times, samples, contender) in &mut runs {
                let turn = if self.is_threaded { Contender::threaded_turn } else { Contender::turn };
                samples.push(turn(contender, output, *times));
            }
        }
        runs.iter_mut().map(|(_, samples, _)| median(samples)).collect()
    }
}

/// The middle of `samples`, which must not be empty.
pub fn median(samples: &mut [f64]) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

#[cfg(test)]
mod tests {
    use std::process::ExitCode;

    use super::*;
    use crate::options::Options;

    fn bench() -> Bench {
        let options = Options { budget: Duration::ZERO, ..Options::default() };
        Bench { options, ..Bench::default() }
    }

    #[test]
    fn a_wrong_peer_fails_the_run_and_is_not_timed() {
        let mut bench = bench();
        let case = bench.case("one", 1, &[1.0f32], 1e-3).ours(|y| y[0] = 1.0).peer("idle", |_| ());
        case.peer("nan", |y| y[0] = f32::NAN).peer("right", |y| y[0] = 1.0001).run();
        assert_eq!(bench.rows.iter().map(|row| row.peer.as_str()).collect::<Vec<_>>(), ["right"]);
        assert_eq!(bench.failures.len(), 2);
        assert_eq!(bench.finish(), ExitCode::FAILURE);
    }

    #[test]
    fn our_wrong_output_fails_the_run() {
        let mut bench = bench();
        bench.case("one", 1, &[1], 0.0).ours(|y| y[0] = 2).peer("right", |y| y[0] = 1).run();
        assert!(bench.rows.is_empty());
        assert_eq!(bench.failures, ["one 1 by ours: wrong output: element 0 is 2, not 1"]);
    }

    /// The status of a run that has one good measurement, and then does `more`.
    fn status_after(more: impl FnOnce(&mut Bench)) -> ExitCode {
        let mut bench = bench();
        bench.case("one", 1, &[1], 0.0).ours(|y| y[0] = 1).peer("right", |y| y[0] = 1).run();
        more(&mut bench);
        bench.finish()
    }

    #[test]
    fn a_missing_peer_fails_the_run() {
        let unopened = |bench: &mut Bench| assert!(bench.require("peer", Err::<(), _>("no such file")).is_none());
        assert_eq!(status_after(unopened), ExitCode::FAILURE);
        assert_eq!(status_after(|bench| bench.goal("one", "absent", 1.0)), ExitCode::FAILURE);
        assert_eq!(status_after(|bench| bench.case("one", 2, &[1], 0.0).ours(|y| y[0] = 1).run()), ExitCode::FAILURE);
    }

    #[test]
    fn a_peer_far_above_its_cap_fails_the_run() {
        let status = status_after(|bench| {
            let case = bench.case("one", 2, &[1], 0.0).work(1e9, 1.0).capped();
            case.ours(|y| y[0] = 1).peer("uncapped", |y| y[0] = 1).run();
        });
        assert_eq!(status, ExitCode::FAILURE);
    }

    #[test]
    fn a_skip_a_missed_goal_and_an_operation_left_out_do_not() {
        let status = status_after(|bench| {
            bench.skip("cuBLAS", "there is no GPU");
            bench.goal("one", "right", 1e9);
            bench.goal("other", "absent", 1.0);
        });
        assert_eq!(status, ExitCode::SUCCESS);
    }
}
