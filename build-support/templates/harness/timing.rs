// Times the variants, for `KERNWRIGHT_BENCH` and for `cargo kernwright bench`.

extern crate std;
use super::arguments::{Kernel, Meaning};
use super::contents::{Case, Filler, PLAIN};
use super::memory::Placement;
use super::run::Runner;
use super::sizes::{MOST_BYTES, Others, Request, Sizes};
use super::system::seconds;
use super::{report, settings};
use std::{format, string::String, vec, vec::Vec};

const BATCH_SECONDS: f64 = 0.002;
const ROUNDS: usize = 9;

/// Each variant's speed over `portable`'s at a middling size, if timing is asked for. `KERNWRIGHT_BENCH=sizes` prints
/// a `kernwright-bench:` line for each variant at each of several sizes instead.
pub fn measure(kernel: &Kernel, runner: &mut Runner<'_>, filler: &mut Filler) -> Vec<Option<f64>> {
    let Some(mode) = settings::variable("KERNWRIGHT_BENCH").filter(|mode| mode != "0") else { return Vec::new() };
    let mut sizes = Sizes::new(kernel, settings::seed());
    if mode != "sizes" {
        let length = [16384, 16384, 256, 128][sizes.sizes.len().min(3)];
        let times =
            case_at(kernel, &mut sizes, length, &[]).map_or(Vec::new(), |case| time(kernel, &case, runner, filler));
        return times.iter().map(|own| Some(times[kernel.portable()]? / (*own)?)).collect();
    }
    let (mut lines, mut labels) = (String::new(), Vec::<String>::new());
    for (length, named) in wanted(kernel, sizes.sizes.len()) {
        let Some(case) = case_at(kernel, &mut sizes, length, &named) else {
            let asked: Vec<String> =
                named.iter().map(|(size, value)| format!("{}={value}", kernel.arguments.scalars[*size].name)).collect();
            if !asked.is_empty() {
                lines += &format!("kernwright-bench-skipped: {} {}\n", kernel.name, asked.join(","));
            }
            continue;
        };
        let shown =
            sizes.sizes.iter().map(|size| format!("{}={}", kernel.arguments.scalars[*size].name, case.values[*size]));
        let label = if sizes.sizes.is_empty() { "fixed".into() } else { shown.collect::<Vec<String>>().join(",") };
        if labels.contains(&label) {
            continue;
        }
        for (variant, time) in kernel.variants.iter().zip(time(kernel, &case, runner, filler)).rev() {
            if let Some(time) = time {
                lines += &format!("kernwright-bench: {} {} {label} {:.3}\n", kernel.name, variant.name, time * 1e9);
            }
        }
        labels.push(label);
    }
    report::say(&lines);
    Vec::new()
}

/// For each timing: a length for every size, and the sizes that `KERNWRIGHT_BENCH_SIZES` gives otherwise.
fn wanted(kernel: &Kernel, sizes: usize) -> Vec<(i128, Vec<(usize, i128)>)> {
    let lengths: &[i128] = match sizes {
        0 | 1 => &[16, 256, 4096, 65536, 1 << 20],
        2 => &[8, 64, 256, 1024],
        _ => &[8, 32, 128, 256],
    };
    let Some(text) = settings::variable("KERNWRIGHT_BENCH_SIZES") else {
        return lengths.iter().map(|length| (*length, Vec::new())).collect();
    };
    let mut all: Vec<(i128, Vec<(usize, i128)>)> = Vec::new();
    for set in text.split_whitespace() {
        let mut named: Vec<(usize, i128)> = Vec::new();
        for pair in set.split(',') {
            let parsed = pair.split_once('=').and_then(|(name, value)| Some((name, value.parse().ok()?)));
            let (name, value) = parsed.expect("KERNWRIGHT_BENCH_SIZES is such as `m=8,n=64 m=1,n=4096`");
            let is_named = |scalar: &super::arguments::Scalar| scalar.name == name && !scalar.number.is_float();
            named.extend(kernel.arguments.scalars.iter().position(is_named).map(|size| (size, value)));
        }
        if !named.is_empty() {
            all.push((lengths[1], named));
        }
    }
    all
}

/// A case whose sizes are `length`, as nearly as the conditions allow, and which the most variants can take.
fn case_at(kernel: &Kernel, sizes: &mut Sizes<'_>, length: i128, named: &[(usize, i128)]) -> Option<Case> {
    let mut best: Option<(Case, (usize, usize, isize))> = None;
    for attempt in 0..200 {
        let mut held = named.to_vec();
        for (index, scalar) in kernel.arguments.scalars.iter().enumerate() {
            let (low, high) = scalar.number.limits();
            // A condition may want some size to be small, so later attempts mix in zeros.
            let is_zero = attempt >> (held.len() % 7) & 1 == 1 && attempt < 128;
            match scalar.meaning {
                Meaning::Size => held.push((index, if is_zero { low.max(0) } else { length.clamp(low, high) })),
                Meaning::Stride => held.push((index, 0.clamp(low, high))),
                _ => {}
            }
        }
        let request = Request { held, others: Others::Between(0, 0), pattern: PLAIN, most_bytes: MOST_BYTES / 4 };
        let Some(case) = sizes.solve(&request) else { continue };
        if named.iter().any(|(size, value)| case.values[*size] != *value) {
            continue;
        }
        let takers = kernel.variants.iter().filter(|variant| (variant.conditions.hold)(&case.values)).count();
        let is_empty = |buffer: &&super::arguments::Buffer| buffer.shape(&case.values, "portable").length() == 0;
        let filled = kernel.arguments.buffers.len() - kernel.arguments.buffers.iter().filter(is_empty).count();
        let score = (filled, takers, -(kernel.arguments.bytes(&case.values)? as isize));
        if best.as_ref().is_none_or(|(_, most)| score > *most) {
            best = Some((case, score));
        }
    }
    best.map(|(case, _)| case)
}

/// The seconds of one call of each variant: the best of several batches, taken in turn since the clock drifts.
fn time(kernel: &Kernel, case: &Case, runner: &mut Runner<'_>, filler: &mut Filler) -> Vec<Option<f64>> {
    let mut best: Vec<Option<f64>> = vec![None; kernel.variants.len()];
    let (Some(contents), Some((last, packers))) = (filler.fill(case), kernel.steps.split_last()) else { return best };
    let mut calls: Vec<u32> = vec![1; kernel.variants.len()];
    for _ in 0..ROUNDS {
        for (index, variant) in kernel.variants.iter().enumerate() {
            if !variant.can_run || !(variant.conditions.hold)(&case.values) {
                continue;
            }
            let pointers = runner.place(index, case, &contents, Placement::AgainstStart);
            let batch = |step: &super::arguments::Step, calls: u32| {
                let start = seconds();
                // SAFETY: the case meets the conditions, and the runner's maker vouched for the steps.
                (0..calls).for_each(|_| unsafe { (step.call)(index, &case.values, &pointers) });
                seconds() - start
            };
            packers.iter().for_each(|packer| _ = batch(packer, 1));
            let mut time = batch(last, calls[index]);
            while time < BATCH_SECONDS && calls[index] < 1 << 24 {
                calls[index] *= 2;
                time = batch(last, calls[index]);
            }
            let each = time / f64::from(calls[index]);
            best[index] = Some(best[index].map_or(each, |old| old.min(each)));
        }
    }
    best
}
