// Whether outputs agree with `portable`'s.
//
// A tolerance is taken from the size of each output. But a sum of floats that cancel is no more exact than its terms,
// in whatever order it is taken. So where an output is outside its tolerance, `portable` runs again on inputs that
// are nudged a little, and how far the output then moves shows how much of the difference is rounding.

extern crate std;
use super::arguments::{Buffer, Kernel, Meaning, Role, Tolerance};
use super::contents::{self, Case, Filler, PERIOD, PLAIN};
use super::memory::Placement;
use super::numbers::{Class, Number, Random, float, power_of_two};
use super::run::Runner;
use super::sizes::{Others, Request, Sizes};
use std::{format, string::String, vec, vec::Vec};

const NUDGES: usize = 8;

pub struct Judge<'a> {
    kernel: &'a Kernel,
    runner: Runner<'a>,
    pub filler: Filler,
    /// Of each buffer: its largest float in an ordinary case.
    typical: Vec<f64>,
    /// Whether an output may depend on many inputs, and so gather their rounding errors.
    accumulates: bool,
    /// Of each buffer: what [`Judge::noise_of`] found for the code that is being judged. Empty until that is needed.
    pub noise: Vec<f64>,
}

/// Runs some code on a case, and gives each buffer's contents if it could.
pub type Outputs<'a> = &'a mut dyn FnMut(&mut Expected) -> Option<Vec<Vec<u8>>>;

/// A case with its contents, and what `portable` makes of it.
pub struct Expected {
    pub case: Case,
    pub contents: Vec<Vec<u8>>,
    outputs: Vec<Vec<u8>>,
    /// The outputs for nudged inputs, as far as they have been needed.
    nudged: Vec<Vec<Vec<u8>>>,
}

/// How far the floats of one run of one output may be off, in one case.
struct Allowance {
    tolerance: Tolerance,
    /// What any may be, however small.
    floor: f64,
    /// What rounding may add, as a share of the terms that it was made from.
    rounding: f64,
}

impl<'a> Judge<'a> {
    /// # Safety
    /// As for [`Runner::new`].
    pub unsafe fn new(kernel: &'a Kernel, seed: u64) -> Self {
        // SAFETY: the caller's promise.
        let runner = unsafe { Runner::new(kernel) };
        let (filler, typical) = (Filler::new(kernel.arguments, seed), vec![0.0; kernel.arguments.buffers.len()]);
        let mut judge = Judge { kernel, runner, filler, typical, accumulates: false, noise: Vec::new() };
        let (mut sizes, mut has_studied) = (Sizes::new(kernel, seed), false);
        let (others, most_bytes) = (Others::Between(20, 40), super::sizes::MOST_BYTES);
        if kernel.arguments.buffers.iter().any(|buffer| buffer.is_compared() && buffer.has_floats()) {
            for _ in 0..3 {
                let case = sizes.solve(&Request { held: Vec::new(), others, pattern: PLAIN, most_bytes });
                has_studied |= case.and_then(|case| judge.study(case)).is_some();
            }
        }
        judge.accumulates |= !has_studied;
        judge
    }

    /// Learns from an ordinary case how large outputs are, and whether one input reaches many of them or many one.
    fn study(&mut self, case: Case) -> Option<()> {
        let contents = self.filler.fill(&case)?;
        let Expected { case, contents, outputs, .. } = self.expect(case, contents).ok()?;
        let buffers = self.kernel.arguments.buffers;
        let elements = |index: usize| contents[index].len() / buffers[index].element_bytes;
        let mut fewest_outputs = usize::MAX;
        for (index, buffer) in buffers.iter().enumerate().filter(|(_, buffer)| buffer.is_compared()) {
            fewest_outputs = fewest_outputs.min(elements(index));
            buffer.for_each_number(0..outputs[index].len(), &mut |run, offset| {
                let size = float(run.number.read(&outputs[index][offset..])).abs();
                if run.number.is_float() && size.is_finite() {
                    self.typical[index] = self.typical[index].max(size);
                }
            });
        }
        for (index, buffer) in
            buffers.iter().enumerate().filter(|(index, buffer)| buffer.is_read() && elements(*index) > 1)
        {
            self.accumulates |= elements(index) > 2 * fewest_outputs;
            let Some(run) = buffer.runs.iter().find(|run| run.number.is_float()) else { continue };
            let mut changed = contents.clone();
            let is_highest = float(run.number.read(&contents[index][run.offset..])) > float(run.number.at(0.5));
            run.number.write(run.number.at(if is_highest { 0.0 } else { 1.0 }), &mut changed[index][run.offset..]);
            let after = self.reference(&case, &changed).ok()?;
            let differing = outputs.iter().zip(&after).flat_map(|(old, new)| old.chunks(8).zip(new.chunks(8)));
            self.accumulates |= differing.filter(|(old, new)| old != new).count() > 3;
        }
        Some(())
    }

    /// For each output, how far off the code is where that is small but far above the tolerance. An approximation
    /// such as that of GELU is as far off at zero as there, and so may be. A bug among the tiny values is not excused.
    pub fn noise_of(&mut self, tolerances: &[Tolerance], outputs: Outputs<'_>) -> Vec<f64> {
        let (mut sizes, buffers) = (Sizes::new(self.kernel, 0), self.kernel.arguments.buffers);
        let others = if sizes.sizes.len() > 1 { Others::Between(16, 40) } else { Others::Between(900, 1100) };
        let request = Request { held: Vec::new(), others, pattern: PLAIN, most_bytes: super::sizes::MOST_BYTES };
        let mut noise = vec![0.0_f64; buffers.len()];
        if !tolerances.iter().any(|tolerance| matches!(tolerance, Tolerance::Scaled(_))) {
            return noise;
        }
        for _ in 0..24 {
            let Some(case) = sizes.solve(&request) else { continue };
            let Some(Ok(mut expected)) = self.filler.fill(&case).map(|contents| self.expect(case, contents)) else {
                continue;
            };
            let Some(got) = outputs(&mut expected) else { continue };
            for (index, buffer) in buffers.iter().enumerate() {
                let Tolerance::Scaled(share) = tolerances[index] else { continue };
                let (wanted, band) = (&expected.outputs[index], share.sqrt()..4.0 * share.sqrt());
                buffer.for_each_number(0..wanted.len(), &mut |run, offset| {
                    let value = |bytes: &[u8]| float(run.number.read(&bytes[offset..]));
                    if run.number.is_float() && band.contains(&value(wanted).abs()) {
                        noise[index] = noise[index].max((value(&got[index]) - value(wanted)).abs());
                    }
                });
            }
        }
        noise
    }

    /// Runs `portable`. The error is what it did wrong.
    pub fn expect(&mut self, case: Case, contents: Vec<Vec<u8>>) -> Result<Expected, String> {
        let outputs = self.reference(&case, &contents)?;
        Ok(Expected { case, contents, outputs, nudged: Vec::new() })
    }

    fn reference(&mut self, case: &Case, contents: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, String> {
        self.runner.run(self.kernel.portable(), case, contents, Placement::Misaligned(case.seed as usize % 4096))?;
        Ok(self.runner.outputs().into_iter().map(|output| output.into_owned()).collect())
    }

    pub fn set_dirty(&mut self, is_dirty: bool) {
        self.runner.is_dirty = is_dirty;
    }

    /// The first number of the output at `index` that is not within `tolerance`.
    pub fn compare(
        &mut self,
        expected: &mut Expected,
        index: usize,
        got: &[u8],
        tolerance: Tolerance,
    ) -> Result<(), String> {
        let buffer = &self.kernel.arguments.buffers[index];
        if !buffer.is_compared() || *got == *expected.outputs[index] {
            return Ok(());
        }
        let mut element = 0;
        loop {
            // Most of the work of a test is here, and only what this leaves is looked at closely.
            element = match buffer.runs {
                [run] if run.number.class == Class::Float(23) && run.count == 1 => {
                    let allowance = self.allowance(expected, index, run.number, tolerance);
                    next_distant_single(got, &expected.outputs[index], element, allowance.at_least())
                }
                _ => next_different(got, &expected.outputs[index], element, buffer.element_bytes),
            };
            if element == got.len() {
                return Ok(());
            }
            let mut problem: Option<String> = None;
            buffer.for_each_number(element..element + buffer.element_bytes, &mut |run, offset| {
                let number = run.number;
                let (found, wanted) = (number.read(&got[offset..]), number.read(&expected.outputs[index][offset..]));
                if problem.is_some()
                    || found == wanted
                    || self.is_close(expected, (index, offset), number, found, tolerance)
                {
                    return;
                }
                let note = match buffer.role {
                    Role::Uninit => ", perhaps from what it held before the call",
                    _ if found == number.read(&expected.contents[index][offset..]) => ", as it was before the call",
                    _ => "",
                };
                let place = buffer.place(&expected.case.values, run, offset);
                problem = Some(format!(
                    "{place} is {}{note}, but portable gives {}",
                    number.show(found),
                    number.show(wanted)
                ));
            });
            problem.map_or(Ok(()), Err)?;
            element += buffer.element_bytes;
        }
    }

    fn is_close(
        &mut self,
        expected: &mut Expected,
        at: (usize, usize),
        number: Number,
        found: i128,
        tolerance: Tolerance,
    ) -> bool {
        let (index, offset) = at;
        let wanted = number.read(&expected.outputs[index][offset..]);
        if !number.is_float() {
            let (distance, size) = ((found - wanted).abs() as f64, wanted.abs() as f64);
            let is_quantity = number.class != Class::Bool && number.values.is_empty();
            return match tolerance {
                Tolerance::Exact => false,
                _ if !is_quantity || self.kernel.arguments.buffers[index].has_floats() => false,
                Tolerance::Scaled(steps) if steps >= 1.0 => distance <= steps,
                Tolerance::Scaled(share) => distance <= share * size,
                Tolerance::Bounds { absolute, relative, ulps } => distance <= ulps.max(absolute + relative * size),
            };
        }
        let (found, wanted) = (float(found), float(wanted));
        if found.is_nan() && wanted.is_nan() || tolerance == Tolerance::Exact {
            return found.is_nan() && wanted.is_nan();
        }
        // An infinity is one step past the largest float, so a result may round to either.
        let beyond = (number.largest() * (1.0 + number.epsilon() / 2.0)).min(f64::MAX);
        let (distance, size) =
            ((found.clamp(-beyond, beyond) - wanted.clamp(-beyond, beyond)).abs(), wanted.abs().min(beyond));
        let allowance = self.allowance(expected, index, number, tolerance);
        if distance <= allowance.of(number, size, 0.0, false) {
            return true;
        }
        if allowance.rounding == 0.0 {
            return false;
        }
        let (nudge, is_wild) = (self.nudge(), expected.case.pattern.is_wild());
        for turn in 0..NUDGES {
            if expected.nudged.len() == turn {
                let contents = self.nudged_contents(expected, turn);
                let Ok(outputs) = self.reference(&expected.case, &contents) else { return false };
                expected.nudged.push(outputs);
            }
            let moved = float(number.read(&expected.nudged[turn][index][offset..]));
            let is_on_the_edge = moved.is_finite() != wanted.is_finite() && moved.is_finite() == found.is_finite();
            let terms = (moved - wanted).abs() / nudge;
            if is_on_the_edge || terms.is_finite() && distance <= allowance.of(number, size, terms, is_wild) {
                return true;
            }
        }
        false
    }

    fn allowance(&self, expected: &Expected, index: usize, number: Number, tolerance: Tolerance) -> Allowance {
        // Half floats are worked out as `f32`.
        let epsilon = number.epsilon().min(f32::EPSILON.into());
        let mut growth = 1.0;
        if self.accumulates {
            let count = self.most_terms(expected, index) as f64;
            // Errors that are random grow with the root of their count. Those of contents that repeat add up.
            let is_random = expected.case.pattern == PLAIN && count <= PERIOD as f64;
            growth = if is_random { count.sqrt() } else { count.sqrt().max(count / 8.0) };
        }
        let rounding = (4.0 * epsilon * growth).min(0.25);
        match tolerance {
            Tolerance::Scaled(share) => {
                let typical = if self.accumulates { self.typical[index] } else { self.typical[index].min(1.0) };
                let of_rounding = (8.0 * epsilon * typical).min(if self.accumulates { share } else { share / 8.0 });
                let of_method = self.noise.get(index).map_or(0.0, |noise| share.min(4.0 * noise));
                Allowance { tolerance, floor: of_rounding.max(of_method).max(number.tiniest()), rounding }
            }
            Tolerance::Bounds { absolute, relative, .. } if relative > 0.0 => {
                Allowance { tolerance, floor: absolute.max(number.tiniest()), rounding }
            }
            Tolerance::Bounds { absolute, .. } => Allowance { tolerance, floor: absolute, rounding: 0.0 },
            Tolerance::Exact => Allowance { tolerance, floor: 0.0, rounding: 0.0 },
        }
    }

    /// The most inputs that one number of this output is likely to be made from.
    fn most_terms(&self, expected: &Expected, output: usize) -> usize {
        let arguments = self.kernel.arguments;
        let outputs = (expected.outputs[output].len() / arguments.buffers[output].element_bytes).max(1);
        let mut most = 1;
        for (buffer, contents) in arguments.buffers.iter().zip(&expected.contents) {
            let numbers: usize = buffer.runs.iter().map(|run| run.count).sum();
            most = most.max(contents.len() / buffer.element_bytes * numbers / outputs);
        }
        for (scalar, value) in arguments.scalars.iter().zip(&expected.case.values) {
            if scalar.meaning == Meaning::Size {
                most = most.max(*value as usize);
            }
        }
        most
    }

    /// The share by which inputs are nudged: small, but not lost in the coarsest of them.
    fn nudge(&self) -> f64 {
        let read = self.kernel.arguments.buffers.iter().filter(|buffer| buffer.is_read());
        read.flat_map(|buffer| buffer.runs).fold(power_of_two(-16), |nudge, run| nudge.max(run.number.epsilon()))
    }

    fn nudged_contents(&self, expected: &Expected, turn: usize) -> Vec<Vec<u8>> {
        let (mut all, mut random, nudge) = (expected.contents.clone(), Random(turn as u64), self.nudge());
        for (index, buffer) in self.kernel.arguments.buffers.iter().enumerate() {
            if buffer.is_read() && buffer.has_floats() {
                nudge_buffer(buffer, &expected.contents[index], &mut all[index], nudge, &mut random);
            }
        }
        all
    }
}

/// Moves each float towards zero, which cannot overflow. Where the contents repeat, so does the change.
fn nudge_buffer(buffer: &Buffer, old: &[u8], new: &mut [u8], nudge: f64, random: &mut Random) {
    let period = contents::period(buffer) * buffer.element_bytes;
    for start in (0..old.len()).step_by(period) {
        let end = old.len().min(start + period);
        if start > 0 && old[start..end] == old[start - period..end - period] {
            new.copy_within(start - period..end - period, start);
            continue;
        }
        buffer.for_each_number(start..end, &mut |run, offset| {
            if run.number.is_float() {
                let value = float(run.number.read(&old[offset..])) * (1.0 - 2.0 * nudge * random.share());
                run.number.write(run.number.nearest(value), &mut new[offset..]);
            }
        });
    }
}

impl Allowance {
    /// For an output of this size, which was made from terms of that size.
    fn of(&self, number: Number, size: f64, terms: f64, is_wild: bool) -> f64 {
        let stated = match self.tolerance {
            Tolerance::Exact => 0.0,
            // Below 1 the share grows, but slowly enough that no small value can be simply wrong.
            Tolerance::Scaled(share) => share * size.max(size.sqrt()).max(if is_wild { terms } else { terms.min(1.0) }),
            Tolerance::Bounds { absolute, relative, ulps } => {
                let power = f64::from_bits(size.to_bits() & 0x7ff << 52);
                let step = (power * number.epsilon()).max(number.tiniest());
                (absolute + relative * size.max(if is_wild { terms } else { 0.0 })).max(ulps * step)
            }
        };
        stated.max(self.floor).max(self.rounding * size.max(terms))
    }

    /// A share of an output's size and a distance, either of which is allowed. `None` if bits must be equal.
    fn at_least(&self) -> Option<(f64, f64)> {
        match self.tolerance {
            Tolerance::Exact => None,
            Tolerance::Scaled(share) | Tolerance::Bounds { relative: share, .. } => {
                Some((share.max(self.rounding), self.floor))
            }
        }
    }
}

/// The offset of the next element whose bytes differ, or the end.
fn next_different(got: &[u8], wanted: &[u8], mut offset: usize, element_bytes: usize) -> usize {
    for step in [64 * element_bytes, element_bytes] {
        while offset + step <= got.len() && got[offset..offset + step] == wanted[offset..offset + step] {
            offset += step;
        }
    }
    offset
}

/// The offset of the next `f32` that is not plainly close, or the end. Tests are not optimised and often emulated,
/// so this makes no calls for each element.
fn next_distant_single(got: &[u8], wanted: &[u8], offset: usize, allowed: Option<(f64, f64)>) -> usize {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Unaligned(f32);

    let Some((share, floor)) = allowed else { return next_different(got, wanted, offset, 4) };
    let count = got.len().min(wanted.len()) / 4;
    // SAFETY: any four bytes are an `Unaligned`.
    let singles = |bytes: &[u8]| unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast::<Unaligned>(), count) };
    let (got, wanted, mut index) = (singles(got), singles(wanted), offset / 4);
    while index < count {
        let (found, expected) = (got[index].0 as f64, wanted[index].0 as f64);
        let distance = if found < expected { expected - found } else { found - expected };
        let size = if expected < 0.0 { -expected } else { expected };
        if !(found == expected || distance <= floor || distance <= share * size && size < f64::INFINITY) {
            break;
        }
        index += 1;
    }
    4 * index
}
