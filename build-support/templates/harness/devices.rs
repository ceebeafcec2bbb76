// Compares a kernel on every device that is present with `portable`.

extern crate std;
use super::cases::{Case, Cases};
use super::check::{Kernel, say, seed, verdict};
use kernwright_runtime::{Backend, Buffer, Device, Element, Processor, Queue, bytemuck};
use std::string::{String, ToString};
use std::{format, vec, vec::Vec};

/// Elements of canary on each side: enough that any OpenCL device can start a view after them.
const MARGIN: usize = 512;
/// The cases to run where each is costly.
const FEW_CASES: usize = 40;

/// Uploads a case's buffers, launches with its scalars, and collects the buffers.
pub type Launch<'a> = &'a dyn Fn(&mut Run<'_>, &[i128]) -> kernwright_runtime::Result<()>;

fn canary<T: Element>() -> u8 {
    if T::TYPE == kernwright_runtime::Type::BOOL { 1 } else { 0xfb }
}

/// One case on one device.
pub struct Run<'a> {
    pub queue: &'a Queue,
    kernel: &'a Kernel<'a>,
    case: &'a Case,
    margin: usize,
    /// Each buffer after the launch, with its margins, and the byte that those should hold.
    collected: Vec<(Vec<u8>, u8)>,
}

impl Run<'_> {
    fn element_bytes(&self, index: usize) -> usize {
        self.kernel.arguments.buffers[index].element_bytes()
    }

    pub fn upload<T: Element>(&self, index: usize) -> kernwright_runtime::Result<Buffer<T>> {
        let margin = vec![canary::<T>(); self.margin * self.element_bytes(index)];
        let mut elements = vec![T::zeroed(); self.range(index).end + self.margin];
        let bytes = [&margin[..], &self.case.contents[index], &margin].concat();
        assert_eq!(bytes.len(), core::mem::size_of_val(&elements[..]));
        // SAFETY: the sizes agree, and a case holds only values of the type, as the canary is.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(elements.as_mut_ptr().cast(), bytes.len()) };
        self.queue.upload(&elements)
    }

    /// The elements between the margins.
    pub fn range(&self, index: usize) -> core::ops::Range<usize> {
        self.margin..self.margin + self.case.contents[index].len() / self.element_bytes(index)
    }

    pub fn collect<T: Element>(&mut self, index: usize, buffer: &Buffer<T>) -> kernwright_runtime::Result<()> {
        self.collected[index] = (bytemuck::cast_slice(&self.queue.download(buffer)?).to_vec(), canary::<T>());
        Ok(())
    }

    fn judge(&self, wanted: &[Vec<u8>], tolerance: f64) -> Result<(), String> {
        let mut got: Vec<&[u8]> = Vec::new();
        for (index, (bytes, canary)) in self.collected.iter().enumerate() {
            // A packed value is opaque, and is not collected.
            let margin = bytes.len().min(self.margin * self.element_bytes(index));
            let (before, rest) = bytes.split_at(margin);
            let (contents, after) = rest.split_at(rest.len() - margin);
            for (canaries, side) in [(before, "before the start"), (after, "past the end")] {
                if canaries.iter().any(|byte| byte != canary) {
                    return Err(format!("it wrote {side} of `{}`", self.kernel.arguments.buffers[index].name));
                }
            }
            got.push(contents);
        }
        self.kernel.arguments.compare(self.case, &got, wanted, tolerance)
    }
}

/// Whether a backend without a device fails the test. The build's variables count too, for a test that runs elsewhere.
fn is_required(backend: Processor) -> bool {
    let variable = |name: &str, built: Option<&str>| std::env::var(name).ok().or_else(|| built.map(String::from));
    match variable("KERNWRIGHT_REQUIRE_DEVICES", option_env!("KERNWRIGHT_REQUIRE_DEVICES")) {
        Some(list) => {
            let names: Vec<&str> = list.split(',').map(str::trim).collect();
            let is_known = |name: &&str| ["opencl", "cuda", "none", ""].contains(name);
            assert!(
                names.iter().all(is_known),
                "KERNWRIGHT_REQUIRE_DEVICES is `none`, `opencl`, `cuda` or `opencl,cuda`"
            );
            names.contains(&backend.name())
        }
        None => variable("KERNWRIGHT_STRICT", option_env!("KERNWRIGHT_STRICT")).is_some_and(|strict| strict == "1"),
    }
}

/// Each backend comes with its tolerance, and with whether the driver chooses the size of a work-group.
///
/// # Safety
/// As for `Kernel::check`.
pub unsafe fn check(kernel: &Kernel<'_>, backends: &[(Backend, f64, bool)], launch: Launch<'_>) {
    let mut failed = String::new();
    for &(backend, tolerance, has_free_groups) in backends {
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
            match unsafe { on_device(kernel, &device, tolerance, is_costly, launch) } {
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
    kernel: &Kernel<'_>,
    device: &Device,
    tolerance: f64,
    is_costly: bool,
    launch: Launch<'_>,
) -> Result<usize, String> {
    let queue = device.queue().map_err(|error| error.to_string())?;
    let (mut cases, mut arenas, mut count) = (Cases::new(kernel.arguments, seed()), kernel.arenas(), 0);
    let all = cases.all_values();
    // An odd step reaches every remainder of a tile's size.
    let step = if is_costly { (all.len() / FEW_CASES) | 1 } else { 1 };
    for values in all.into_iter().step_by(step) {
        let Some(case) = cases.fill(values) else { continue };
        count += 1;
        let context = format!("{}; KERNWRIGHT_SEED={}", kernel.arguments.describe(&case.values), seed());
        // SAFETY: the caller's promise.
        let wanted = unsafe { kernel.reference(&case, &mut arenas, &context) }
            .map_err(|problem| format!("portable failed: {problem}; {context}"))?;
        // Only CUDA passes a misaligned pointer on. The exact size is for tools that know where a buffer ends.
        let misalignment = if device.processor() == Processor::Cuda { count % 8 } else { 0 };
        for margin in [MARGIN + misalignment, 0] {
            let mut run =
                Run { queue: &queue, kernel, case: &case, margin, collected: vec![(Vec::new(), 0); wanted.len()] };
            let outcome = launch(&mut run, &case.values).map_err(|error| error.to_string());
            outcome.and_then(|()| run.judge(&wanted, tolerance)).map_err(|problem| format!("{problem}; {context}"))?;
        }
    }
    if count == 0 { Err("no sizes were found that meet its conditions".to_string()) } else { Ok(count) }
}
