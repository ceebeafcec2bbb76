// One call of one variant, on buffers that are watched.

extern crate std;
use super::arguments::{Entry, Kernel, Role, Step};
use super::contents::Case;
use super::convention::{Call, Convention, Fault};
use super::memory::{Arena, Placement, Shape};
use super::{faults, report, trampoline};
use std::borrow::Cow;
use std::{format, string::String, vec::Vec};

pub struct Runner<'a> {
    kernel: &'a Kernel,
    arenas: Vec<Arena>,
    /// Whether the unused bits of narrow arguments hold junk.
    pub is_dirty: bool,
    /// Some call's arguments were too large for the trampoline.
    pub skipped_convention: bool,
}

impl<'a> Runner<'a> {
    /// # Safety
    /// The kernel's steps must be sound for any case that its arguments describe, on the variants that can run.
    pub unsafe fn new(kernel: &'a Kernel) -> Self {
        let arenas = kernel.arguments.buffers.iter().map(|_| Arena::new()).collect();
        Runner { kernel, arenas, is_dirty: true, skipped_convention: false }
    }

    /// Lays the buffers out, and gives the pointers that the kernel takes.
    pub fn place(&mut self, variant: usize, case: &Case, contents: &[Vec<u8>], placement: Placement) -> Vec<*mut u8> {
        let mut pointers: Vec<*mut u8> = Vec::new();
        for (index, buffer) in self.kernel.arguments.buffers.iter().enumerate() {
            let promised = buffer.address.map_or(1, |scalar| case.values[scalar] as usize);
            let shape = Shape {
                extent: buffer.shape(&case.values, self.kernel.variants[variant].name),
                element_bytes: buffer.element_bytes,
                alignment: buffer.alignment.max(promised),
            };
            // Each buffer is misaligned by its own amount.
            let own = match placement {
                Placement::Misaligned(steps) => Placement::Misaligned(steps + index * (1 + steps / 64)),
                flush => flush,
            };
            // Uninitialised elements differ from run to run, so one that is read or left unwritten shows.
            let is_whole = shape.extent.rows == 1;
            let (given, filler): (&[u8], u8) = match (buffer.role, placement) {
                (Role::Uninit, Placement::AgainstEnd) if is_whole => (&[], 0xff),
                (Role::Uninit, Placement::AgainstStart) if is_whole => (&[], 0),
                _ => (&contents[index], 0),
            };
            let pointer = self.arenas[index].place(shape, given, filler, own);
            pointers.push(if promised == 0 { core::ptr::null_mut() } else { pointer });
        }
        pointers
    }

    /// Runs a case that is valid for the variant, and checks all but the outputs.
    pub fn run(
        &mut self,
        variant: usize,
        case: &Case,
        contents: &[Vec<u8>],
        placement: Placement,
    ) -> Result<(), String> {
        let (kernel, pointers) = (self.kernel, self.place(variant, case, contents, placement));
        let last_words = || report::crash(kernel, variant, case, crash(0, placement));
        let outcome = faults::reporting(&last_words, &mut || {
            kernel.steps.iter().try_for_each(|step| self.call(step, variant, case, &pointers))
        });
        match outcome {
            Err(Fault::Signal(signal)) => return Err(crash(signal, placement).into()),
            Err(Fault::Broke(rule)) => return Err(rule),
            Ok(()) => {}
        }
        for (index, buffer) in kernel.arguments.buffers.iter().enumerate() {
            if let Some(side) = self.arenas[index].damage() {
                return Err(format!("it wrote {side} of `{}`", buffer.name));
            }
            if buffer.role == Role::Input && *self.arenas[index].contents() != *contents[index] {
                return Err(format!("it wrote to the input `{}`", buffer.name));
            }
        }
        Ok(())
    }

    fn call(&mut self, step: &Step, variant: usize, case: &Case, pointers: &[*mut u8]) -> Result<(), Fault> {
        // SAFETY: the case meets the conditions, each buffer has the length that they give, and `new` has the rest.
        unsafe {
            if let (Entry::Native { address, abi, has_assembly, start }, true) =
                (step.entries[variant], trampoline::IS_AVAILABLE)
            {
                start();
                let given = (case.values.as_slice(), pointers);
                match Call::new(Convention::of(abi), self.kernel.arguments, step, given, self.is_dirty) {
                    Some(call) => return call.make(address, has_assembly, case.seed as usize),
                    None => self.skipped_convention = true,
                }
            }
            (step.call)(variant, &case.values, pointers);
        }
        Ok(())
    }

    /// What the last run left in each output. The other buffers are given as empty.
    pub fn outputs(&self) -> Vec<Cow<'_, [u8]>> {
        let mut outputs: Vec<Cow<'_, [u8]>> = Vec::new();
        for (buffer, arena) in self.kernel.arguments.buffers.iter().zip(&self.arenas) {
            outputs.push(if buffer.is_compared() { arena.contents() } else { Cow::Borrowed(&[]) });
        }
        outputs
    }
}

/// What a signal most likely means. Misaligned buffers, which no guard page is near, are tried first.
fn crash(signal: i32, placement: Placement) -> &'static str {
    match (signal, placement) {
        (4, _) => "it ran an instruction that this CPU lacks",
        (8, _) => "it divided by zero, or a division overflowed",
        (_, Placement::Misaligned(_)) => "it crashed on misaligned buffers, went far outside them or ran out of stack",
        (_, Placement::AgainstEnd) => "it read or wrote past the end of a buffer",
        (_, Placement::AgainstStart) => "it read or wrote before the start of a buffer",
    }
}
