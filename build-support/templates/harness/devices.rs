// Compares a kernel on every device that is present with `portable`.

extern crate std;
use super::arguments::{Kernel, Role, Tolerance};
use super::contents::Case;
use super::judge::{Expected, Judge};
use super::report::{self, say, verdict};
use super::settings::seed;
use super::sizes::Sizes;
use kernwright_runtime::{Backend, Buffer, Device, Element, Processor, Queue, bytemuck};
use std::string::{String, ToString};
use std::{format, vec, vec::Vec};

/// Elements of canary on each side: enough that any OpenCL device can start a view after them.
const MARGIN: usize = 512;
/// The cases to run where each is costly.
const FEW_CASES: usize = 40;
const MANY_CASES: usize = 700;
const LARGE_CASES: usize = 14;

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

/// Each backend comes with its tolerances, and with whether the driver chooses the size of a work-group.
///
/// # Safety
/// As for `check::check`.
pub unsafe fn check(kernel: &Kernel, backends: &[(Backend, &[Tolerance], bool)], launch: Launch<'_>) {
    let mut failed = String::new();
    for &(backend, tolerances, has_free_groups) in backends {
        let devices = backend.devices().unwrap_or_else(|reason| {
            let (name, reason) = (backend.processor().name(), reason.to_string());
            let is_required = is_required(backend.processor());
            let outcome = if is_required { "FAILED" } else { "skipped" };
            say(&verdict(kernel.name, name, outcome, reason.lines().next().unwrap_or_default()));
            if is_required {
                failed +=
                    &format!("\n{reason}\n  help: KERNWRIGHT_REQUIRE_DEVICES=none lets a missing device be a skip");
            }
            Vec::new()
        });
        for device in devices {
            let is_oclgrind = device.name().starts_with("Oclgrind");
            // Oclgrind aborts if two threads launch at once.
            static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
            let _turn = is_oclgrind.then(|| ONE_AT_A_TIME.lock());
            // It also interprets, and PoCL compiles again for each size of work-group.
            let is_costly = is_oclgrind || has_free_groups;
            // SAFETY: the caller's promise.
            match unsafe { on_device(kernel, &device, tolerances, is_costly, launch) } {
                Ok(count) => {
                    say(&verdict(kernel.name, device.id(), "passed", &format!("{count} cases; {}", device.name())))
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

/// The number of cases that passed, or the first failure.
unsafe fn on_device(
    kernel: &Kernel,
    device: &Device,
    tolerances: &[Tolerance],
    is_costly: bool,
    launch: Launch<'_>,
) -> Result<usize, String> {
    let queue = device.queue().map_err(|error| error.to_string())?;
    // SAFETY: the caller's promise.
    let (mut judge, mut count) = (unsafe { Judge::new(kernel, seed()) }, 0);
    for case in cases(kernel, is_costly) {
        let Some(contents) = judge.filler.fill(&case) else { continue };
        count += 1;
        let (context, values) = (report::context(kernel, &case), case.values.clone());
        let is_aligned = kernel.arguments.buffers.iter().any(|buffer| buffer.address.is_some_and(|at| values[at] > 1));
        let mut expected =
            judge.expect(case, contents).map_err(|problem| format!("portable failed: {problem}; {context}"))?;
        // OpenCL passes no misaligned pointer on. The exact size is for tools that know where a buffer ends.
        let misalignment = if device.processor() != Processor::OpenCl && !is_aligned { count % 8 } else { 0 };
        for margin in [MARGIN + misalignment, 0] {
            let collected = vec![None; tolerances.len()];
            let mut run = Run { queue: &queue, kernel, expected: &mut expected, margin, collected };
            let outcome = launch(&mut run, &values).map_err(|error| error.to_string());
            let outcome = outcome.and_then(|()| {
                if run.judge(&mut judge, tolerances).is_ok() {
                    return Ok(());
                }
                if judge.noise.is_empty() {
                    judge.noise = judge.noise_of(tolerances, &mut |sample| outputs(kernel, &queue, sample, launch));
                }
                run.judge(&mut judge, tolerances)
            });
            outcome.map_err(|problem| format!("{problem}; {context}"))?;
        }
    }
    if count == 0 { Err("no sizes were found that meet its conditions".to_string()) } else { Ok(count) }
}

/// What the device leaves in each buffer, if it takes the case.
fn outputs(kernel: &Kernel, queue: &Queue, expected: &mut Expected, launch: Launch<'_>) -> Option<Vec<Vec<u8>>> {
    let (values, collected) = (expected.case.values.clone(), vec![None; kernel.tolerances.len()]);
    let mut run = Run { queue, kernel, expected, margin: 0, collected };
    launch(&mut run, &values).ok()?;
    Some(run.collected.into_iter().map(|buffer| buffer.map_or(Vec::new(), |(bytes, _)| bytes)).collect())
}

/// A sample of the small cases, and the least of the large. A device is given no rows that descend, or that are too far apart for its memory.
fn cases(kernel: &Kernel, is_costly: bool) -> Vec<Case> {
    let mut sizes = Sizes::new(kernel, seed());
    let small = sizes.small();
    let fits = |case: &Case| {
        let mut shapes = kernel.arguments.buffers.iter().map(|buffer| (buffer.extent)(&case.values, "portable"));
        let strides = kernel.arguments.positions(super::arguments::Meaning::Stride);
        shapes.all(|shape| shape.is_some_and(|shape| !shape.is_sparse()))
            && strides.iter().all(|at| case.values[*at] >= 0)
    };
    // The tiniest come first, and the rest are mixed.
    let (step, most) = if is_costly { (5, FEW_CASES) } else { (1, MANY_CASES) };
    let mut cases: Vec<Case> =
        small.iter().step_by(step).filter_map(|it| sizes.solve(it)).filter(fits).take(most).collect();
    let large = if is_costly { Vec::new() } else { sizes.large() };
    cases.extend(large.iter().filter_map(|request| sizes.solve(request)).filter(fits).take(LARGE_CASES));
    cases
}
