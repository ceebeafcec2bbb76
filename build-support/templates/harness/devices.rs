// Compares a kernel on every device that is present with `portable`.

extern crate std;
use super::arguments::{Conditions, Kernel, Meaning, Role, Tolerance, Variant};
use super::contents::Case;
use super::judge::{Expected, Judge};
use super::report::{self, say, verdict};
use super::settings::seed;
use super::sizes::Sizes;
use kernwright_runtime::{Backend, Buffer, Device, DeviceKind, Element, ErrorKind, Processor, Queue, bytemuck};
use std::string::{String, ToString};
use std::{format, vec, vec::Vec};

/// Elements of canary on each side: enough that any OpenCL device can start a view after them.
const MARGIN: usize = 512;
/// The cases to run where each is costly.
const FEW_CASES: usize = 40;
const FEWEST_CASES: usize = 4;
const MANY_CASES: usize = 700;
/// Beside those, the cases that span many work-groups, and their limits.
const LARGE_CASES: usize = 8;
const LARGE_BYTES: usize = 2 << 20;
const LARGE_WORK: i128 = 1 << 23;

/// Uploads a case's buffers, launches with its scalars, and collects the buffers.
pub type Launch<'a> = &'a dyn Fn(&mut Run<'_>, &[i128]) -> kernwright_runtime::Result<()>;

fn canary<T: Element>() -> u8 {
    if T::TYPE == kernwright_runtime::Type::BOOL { 1 } else { 0xfb }
}

/// One case on one device.
pub struct Run<'a> {
    pub queue: &'a Queue,
    kernel: &'a Kernel,
    expected: &'a mut Expected,
    margin: usize,
    /// Each buffer after the launch, with its margins, and the byte that those should hold.
    collected: Vec<Option<(Vec<u8>, u8)>>,
}

impl Run<'_> {
    fn element_bytes(&self, index: usize) -> usize {
        self.kernel.arguments.buffers[index].element_bytes
    }

    pub fn upload<T: Element>(&self, index: usize) -> kernwright_runtime::Result<Buffer<T>> {
        let margin = vec![canary::<T>(); self.margin * self.element_bytes(index)];
        let mut elements = vec![T::zeroed(); self.range(index).end + self.margin];
        let bytes = [&margin[..], &self.expected.contents[index], &margin].concat();
        assert_eq!(bytes.len(), core::mem::size_of_val(&elements[..]));
        // SAFETY: the sizes agree, and a case holds only values of the type, as the canary is.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(elements.as_mut_ptr().cast(), bytes.len()) };
        self.queue.upload(&elements)
    }

    /// The one element of a struct that goes by value.
    pub fn value<T: bytemuck::Pod>(&self, index: usize) -> T {
        bytemuck::pod_read_unaligned(&self.expected.contents[index])
    }

    pub fn is_present(&self, index: usize) -> bool {
        self.kernel.arguments.buffers[index].is_present(&self.expected.case.values)
    }

    /// The elements between the margins.
    pub fn range(&self, index: usize) -> core::ops::Range<usize> {
        self.margin..self.margin + self.expected.contents[index].len() / self.element_bytes(index)
    }

    pub fn collect<T: Element>(&mut self, index: usize, buffer: &Buffer<T>) -> kernwright_runtime::Result<()> {
        self.collected[index] = Some((bytemuck::cast_slice(&self.queue.download(buffer)?).to_vec(), canary::<T>()));
        Ok(())
    }

    fn judge(&mut self, judge: &mut Judge<'_>, tolerances: &[Tolerance]) -> Result<(), String> {
        for (index, buffer) in self.kernel.arguments.buffers.iter().enumerate() {
            // A packed value is opaque, and is not collected.
            let Some((bytes, canary)) = &self.collected[index] else { continue };
            let margin = self.margin * buffer.element_bytes;
            let (before, rest) = bytes.split_at(margin);
            let (contents, after) = rest.split_at(rest.len() - margin);
            for (canaries, side) in [(before, "before the start"), (after, "past the end")] {
                if *canaries != *vec![*canary; margin] {
                    return Err(format!("it wrote {side} of `{}`", buffer.name));
                }
            }
            if buffer.role == Role::Input && *contents != *self.expected.contents[index] {
                return Err(format!("it wrote to the input `{}`", buffer.name));
            }
            judge.compare(self.expected, index, contents, tolerances[index])?;
        }
        Ok(())
    }
}

/// Whether a backend without a device fails the test. The build's variables count too, for a test that runs elsewhere.
fn is_required(backend: Processor) -> bool {
    let variable = |name: &str, built: Option<&str>| std::env::var(name).ok().or_else(|| built.map(String::from));
    match variable("KERNWRIGHT_REQUIRE_DEVICES", option_env!("KERNWRIGHT_REQUIRE_DEVICES")) {
        Some(list) => {
            let names: Vec<&str> = list.split(',').map(str::trim).collect();
            let is_known = |name: &&str| ["opencl", "cuda", "hexagon", "none", ""].contains(name);
            assert!(
                names.iter().all(is_known),
                "KERNWRIGHT_REQUIRE_DEVICES is `none`, or a list of `opencl`, `cuda` and `hexagon`"
            );
            names.contains(&backend.name())
        }
        None => variable("KERNWRIGHT_STRICT", option_env!("KERNWRIGHT_STRICT")).is_some_and(|strict| strict == "1"),
    }
}

/// A kernel's code for one backend.
pub struct Code<'a> {
    pub backend: Backend,
    pub tolerances: &'a [Tolerance],
    pub cases: &'a [LaunchCase],
}

/// One of the ways to launch it.
pub struct LaunchCase {
    pub name: &'static str,
    pub requires: Conditions,
    /// The kind of device that it is written for, if not any.
    pub kind: Option<DeviceKind>,
    /// The size of a work-group varies, and PoCL compiles again for each.
    pub has_free_groups: bool,
}

/// # Safety
/// As for `check::check`.
pub unsafe fn check(kernel: &Kernel, codes: &[Code<'_>], launch: Launch<'_>) {
    let mut failed = String::new();
    for code in codes {
        let devices = code.backend.devices().unwrap_or_else(|reason| {
            let (name, reason) = (code.backend.processor().name(), reason.to_string());
            let is_required = is_required(code.backend.processor());
            let outcome = if is_required { "FAILED" } else { "skipped" };
            say(&verdict(kernel.name, name, outcome, reason.lines().next().unwrap_or_default()));
            if is_required {
                failed +=
                    &format!("\n{reason}\n  help: KERNWRIGHT_REQUIRE_DEVICES=none lets a missing device be a skip");
            }
            Vec::new()
        });
        for device in devices {
            // Oclgrind aborts if two threads launch at once.
            static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
            let _turn = is_oclgrind(&device).then(|| ONE_AT_A_TIME.lock());
            // SAFETY: the caller's promise.
            match unsafe { on_device(kernel, code, &device, launch) } {
                Ok(counts) => {
                    say(&verdict(kernel.name, device.id(), "passed", &format!("{counts}; {}", device.name())))
                }
                Err(problem) => {
                    say(&verdict(kernel.name, device.id(), "FAILED", problem.lines().next().unwrap_or_default()));
                    failed += &format!("\n`{}` on {device}: {problem}", kernel.name);
                }
            }
        }
    }
    assert!(failed.is_empty(), "{}", failed);
}

fn is_oclgrind(device: &Device) -> bool {
    device.name().starts_with("Oclgrind")
}

/// Why a way to launch did not pass.
enum Stop {
    /// The device cannot run it, so a launch would take another.
    Misfit(String),
    Failed(String),
}

/// Runs every way to launch, whichever this device would choose. Returns how many cases passed, or the first failure.
unsafe fn on_device(kernel: &Kernel, code: &Code<'_>, device: &Device, launch: Launch<'_>) -> Result<String, String> {
    let queue = device.queue().map_err(|error| error.to_string())?;
    let kind = device.kind().map_err(|error| error.to_string())?;
    let (mut total, mut counts): (usize, Vec<String>) = (0, Vec::new());
    for way in code.cases {
        // Oclgrind interprets, and a CPU is slow to play a GPU's groups.
        let is_slow = is_oclgrind(device) || (kind == DeviceKind::Cpu && way.kind == Some(DeviceKind::Gpu));
        let most = if is_slow || way.has_free_groups { FEW_CASES } else { MANY_CASES };
        let most = if is_slow { (most / code.cases.len()).max(FEWEST_CASES) } else { most };
        let (queue, cases) = (queue.with_case(kernel.name, way.name), cases(kernel, way, most, is_slow));
        // SAFETY: the caller's promise.
        match unsafe { run_all(kernel, code.tolerances, &queue, cases, launch) } {
            Ok(count) => {
                total += count;
                counts.push(format!("{} {count}", way.name));
            }
            Err(Stop::Misfit(problem) | Stop::Failed(problem)) if code.cases.len() == 1 => return Err(problem),
            Err(Stop::Misfit(reason)) => {
                let reason = reason.lines().next().unwrap_or_default();
                say(&verdict(kernel.name, &format!("{}/{}", device.id(), way.name), "skipped", reason));
            }
            Err(Stop::Failed(problem)) => return Err(format!("in `{}`, {problem}", way.name)),
        }
    }
    match code.cases.len() {
        _ if total == 0 => Err("this device can run no case of its launch".to_string()),
        1 => Ok(format!("{total} cases")),
        _ => Ok(format!("{total} cases: {}", counts.join(", "))),
    }
}

/// The number of cases that passed.
unsafe fn run_all(
    kernel: &Kernel,
    tolerances: &[Tolerance],
    queue: &Queue,
    cases: Vec<Case>,
    launch: Launch<'_>,
) -> Result<usize, Stop> {
    // SAFETY: the caller's promise.
    let (mut judge, mut count, mut misfit) = (unsafe { Judge::new(kernel, seed()) }, 0, None);
    'cases: for case in cases {
        let Some(contents) = judge.filler.fill(&case) else { continue };
        let (context, values) = (report::context(kernel, &case), case.values.clone());
        let failed = |problem: String| Stop::Failed(format!("{problem}; {context}"));
        let is_aligned = kernel.arguments.buffers.iter().any(|buffer| buffer.address.is_some_and(|at| values[at] > 1));
        let mut expected =
            judge.expect(case, contents).map_err(|problem| failed(format!("portable failed: {problem}")))?;
        // OpenCL passes no misaligned pointer on. The exact size is for tools that know where a buffer ends.
        let misalignment =
            if queue.device().processor() != Processor::OpenCl && !is_aligned { (count + 1) % 8 } else { 0 };
        for margin in [MARGIN + misalignment, 0] {
            let collected = vec![None; tolerances.len()];
            let mut run = Run { queue, kernel, expected: &mut expected, margin, collected };
            match launch(&mut run, &values) {
                // These sizes pass a limit of the device's, which the launch has rightly refused.
                Err(error) if matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::Missing) => {
                    misfit = Some(error.to_string());
                    continue 'cases;
                }
                outcome => outcome.map_err(|error| failed(error.to_string()))?,
            }
            if run.judge(&mut judge, tolerances).is_err() {
                if judge.noise.is_empty() {
                    judge.noise = judge.noise_of(tolerances, &mut |sample| outputs(kernel, queue, sample, launch));
                }
                run.judge(&mut judge, tolerances).map_err(failed)?;
            }
        }
        count += 1;
    }
    match (count, misfit) {
        (0, Some(reason)) => Err(Stop::Misfit(reason)),
        (0, None) => Err(Stop::Failed("no sizes were found that meet its conditions; give them a `range`".to_string())),
        _ => Ok(count),
    }
}

/// What the device leaves in each buffer, if it takes the case.
fn outputs(kernel: &Kernel, queue: &Queue, expected: &mut Expected, launch: Launch<'_>) -> Option<Vec<Vec<u8>>> {
    let (values, collected) = (expected.case.values.clone(), vec![None; kernel.tolerances.len()]);
    let mut run = Run { queue, kernel, expected, margin: 0, collected };
    launch(&mut run, &values).ok()?;
    Some(run.collected.into_iter().map(|buffer| buffer.map_or(Vec::new(), |(bytes, _)| bytes)).collect())
}

/// Up to `most` small cases that `way` takes, and a few large ones.
fn cases(kernel: &Kernel, way: &LaunchCase, most: usize, is_slow: bool) -> Vec<Case> {
    // The search aims at the conditions of a kernel's variants.
    let aim = Variant::new((way.name, true), Conditions { ..way.requires });
    let aimed = Kernel { variants: vec![aim], steps: Vec::new(), ..*kernel };
    let mut sizes = Sizes::new(&aimed, seed());
    let (small, large) = (sizes.small(), sizes.large());
    let takes = |case: &Case| fits_a_device(kernel, case) && (way.requires.hold)(&case.values);
    let work = |case: &Case| -> i128 {
        let sizes = kernel.arguments.positions(Meaning::Size);
        sizes.iter().fold(1, |work: i128, at| work.saturating_mul(case.values[*at].max(2)))
    };

    // The tiniest come first, and the rest are mixed.
    let step = if most < MANY_CASES { 5 } else { 1 };
    let found = small.iter().step_by(step).filter_map(|request| sizes.solve(request)).filter(takes);
    let mut chosen: Vec<Case> = found.take(if is_slow { 8 * most } else { most }).collect();
    if is_slow {
        chosen.sort_by_key(work);
        chosen.truncate(chosen.len().div_ceil(2).max(most));
        chosen = spread(chosen, most);
    }
    if chosen.is_empty() {
        let mut found: Vec<Case> = small.iter().chain(&large).filter_map(|request| sizes.solve(request)).collect();
        found.extend(sizes.range_ends());
        chosen.extend(found.into_iter().filter(takes).take(FEWEST_CASES));
    } else if most == MANY_CASES {
        let is_modest = |case: &Case| kernel.arguments.bytes(&case.values).is_some_and(|bytes| bytes <= LARGE_BYTES);
        let found = large.iter().filter_map(|request| sizes.solve(request)).filter(takes).filter(is_modest);
        chosen.extend(spread(found.filter(|case| work(case) <= LARGE_WORK).collect(), LARGE_CASES));
    }
    chosen
}

/// A device is given no rows that descend, or that are too far apart for its memory.
fn fits_a_device(kernel: &Kernel, case: &Case) -> bool {
    let mut shapes = kernel.arguments.buffers.iter().map(|buffer| (buffer.extent)(&case.values, "portable"));
    let strides = kernel.arguments.positions(Meaning::Stride);
    shapes.all(|shape| shape.is_some_and(|shape| !shape.is_sparse())) && strides.iter().all(|at| case.values[*at] >= 0)
}

/// Up to `most` of `cases`, evenly apart and with the last.
fn spread(cases: Vec<Case>, most: usize) -> Vec<Case> {
    let step = cases.len().div_ceil(most).max(1);
    cases.into_iter().rev().step_by(step).rev().collect()
}
