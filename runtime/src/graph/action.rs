//! Steps with their memory allocated and their arguments in place.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Tensors;
use super::check::{Checked, HOST};
use super::program::Role;
use super::schedule::{Place, Slots, Step, Task};
use crate::bind::{self, Words};
use crate::describe::{Condition, DeviceKind, Kernel};
use crate::driver::{Address, Owned};
use crate::element::Type;
use crate::host::HostMemory;
use crate::launch::Launch;
use crate::{Queue, Result};

/// A range of host memory, which the graph keeps alive.
#[derive(Clone, Copy)]
pub(super) struct HostRange {
    pub start: *mut u8,
    pub bytes: usize,
}

// SAFETY: only actions and the graph follow the pointer, and the schedule keeps them from racing.
unsafe impl Send for HostRange {}
// SAFETY: likewise.
unsafe impl Sync for HostRange {}

impl HostRange {
    /// # Safety
    ///
    /// The range is alive, and nothing else is using it.
    unsafe fn make_bools(self) {
        // SAFETY: the caller's promise.
        Type::BOOL.make_valid(unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) });
    }
}

/// What a step does, ready to be done without allocating.
pub(super) enum Action {
    Nothing,
    Call { call: unsafe fn(usize, &[u64]), variant: usize, words: Box<[u64]>, written_bools: Box<[HostRange]> },
    Launch { queue: Queue, launch: Box<Launch>, words: Box<Words> },
    ZeroHost(HostRange),
    ZeroDevice(Queue, Address, usize),
    Upload(Queue, HostRange, Address),
    Download(Queue, Address, HostRange),
    DownloadBools(Queue, Address, HostRange),
    Check(&'static Kernel, Box<Words>, Vec<(&'static Condition, HostRange)>),
}

impl Action {
    /// Whether it only enqueues work within a device, which a driver can record.
    pub fn stays_on_device(&self) -> bool {
        matches!(self, Self::Launch { .. } | Self::ZeroDevice(..))
    }

    /// Does it, or on a device enqueues it.
    ///
    /// # Safety
    ///
    /// The [`Storage`] that made it is alive until it is done. Every step that it follows in the schedule has succeeded,
    /// or is ahead of it on its queue.
    #[inline]
    pub unsafe fn take(&self) -> Result<()> {
        // SAFETY: the ranges are those of checked calls, in live slots that are large enough. By the caller's promise
        // nothing races with them, and conditions on elements have been tested on what the kernel will read.
        unsafe {
            match self {
                Self::Nothing => {}
                Self::Call { call, variant, words, written_bools } => {
                    call(*variant, words);
                    for range in written_bools {
                        range.make_bools();
                    }
                }
                Self::Launch { queue, launch, words } => launch.enqueue(queue, words)?,
                Self::ZeroHost(range) => range.start.write_bytes(0, range.bytes),
                Self::ZeroDevice(queue, at, bytes) => queue.driver().zero(queue.handle(), *at, *bytes)?,
                Self::Upload(queue, from, to) => {
                    queue.driver().write(queue.handle(), from.start, *to, from.bytes, false)?
                }
                Self::Download(queue, from, to) => {
                    queue.driver().read(queue.handle(), *from, to.start, to.bytes, false)?
                }
                Self::DownloadBools(queue, from, to) => {
                    queue.driver().read(queue.handle(), *from, to.start, to.bytes, true)?;
                    to.make_bools();
                }
                Self::Check(kernel, words, tests) => {
                    for (condition, range) in tests {
                        bind::check_elements(
                            kernel,
                            condition,
                            words,
                            std::slice::from_raw_parts(range.start, range.bytes),
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// A graph's memory, by slot.
#[derive(Default)]
pub(super) struct Storage {
    host: HashMap<usize, Arc<HostMemory>>,
    device: HashMap<usize, Owned>,
    /// By lane, each with its size.
    temporaries: Vec<Vec<(Owned, usize)>>,
}

/// Makes actions, and allocates each slot when it is first needed.
pub(super) struct Builder<'a> {
    pub checked: &'a Checked,
    pub slots: &'a Slots,
    pub weights: &'a Tensors,
    pub storage: &'a mut Storage,
    /// By lane; the CPU has none.
    pub queues: &'a [Option<Queue>],
}

impl Builder<'_> {
    /// Allocates each lane's temporaries, and pins the host memory that `steps` copy to or from a GPU.
    pub fn allocate_shared(&mut self, temporaries: &[Vec<usize>], steps: &[Step]) -> Result<()> {
        for (queue, sizes) in self.queues.iter().zip(temporaries) {
            let mut buffers = Vec::new();
            if let Some(queue) = queue {
                for &bytes in sizes {
                    buffers.push((zeroed(queue, bytes)?, bytes));
                }
            }
            self.storage.temporaries.push(buffers);
        }
        for step in steps {
            let (Task::Upload(buffer) | Task::Download(buffer), Some(queue)) = (step.task, &self.queues[step.lane])
            else {
                continue;
            };
            let slot = self.slots.of[&Place { buffer, lane: HOST }];
            if queue.device().kind()? == DeviceKind::Gpu && !self.storage.host.contains_key(&slot) {
                // The system limits pinned memory. Past that the slot gets the ordinary kind, which is only slower.
                if let Ok(memory) = HostMemory::pinned(queue.stream(), self.slots.bytes[slot]) {
                    self.storage.host.insert(slot, Arc::new(memory));
                }
            }
        }
        Ok(())
    }

    pub fn host(&mut self, id: usize) -> Result<HostRange> {
        let (buffer, slot) = (&self.checked.buffers[id], self.slots.of[&Place { buffer: id, lane: HOST }]);
        if !self.storage.host.contains_key(&slot) {
            let memory = match buffer.role {
                Role::Constant => self.weights.share(&buffer.name, buffer.element, buffer.bytes)?,
                _ => Arc::new(HostMemory::zeroed(self.slots.bytes[slot])?),
            };
            self.storage.host.insert(slot, memory);
        }
        Ok(HostRange { start: self.storage.host[&slot].start(), bytes: buffer.bytes })
    }

    fn device(&mut self, queue: &Queue, buffer: usize, lane: usize) -> Result<Address> {
        let slot = self.slots.of[&Place { buffer, lane }];
        if !self.storage.device.contains_key(&slot) {
            self.storage.device.insert(slot, zeroed(queue, self.slots.bytes[slot])?);
        }
        Ok(self.storage.device[&slot].at(0))
    }

    pub fn action(&mut self, step: Step) -> Result<Action> {
        let Checked { buffers, calls, .. } = self.checked;
        Ok(match (step.task, &self.queues[step.lane]) {
            // Drivers refuse empty copies.
            (Task::Zero(id) | Task::Upload(id) | Task::Download(id), _) if buffers[id].bytes == 0 => Action::Nothing,
            // What is packed once goes into new memory.
            (Task::Zero(id), _) if buffers[id].is_fixed => Action::Nothing,
            (Task::Zero(id), None) => Action::ZeroHost(self.host(id)?),
            (Task::Zero(id), Some(queue)) => {
                Action::ZeroDevice(queue.clone(), self.device(queue, id, step.lane)?, buffers[id].bytes)
            }
            (Task::Upload(id), Some(queue)) => {
                Action::Upload(queue.clone(), self.host(id)?, self.device(queue, id, step.lane)?)
            }
            (Task::Download(id), Some(queue)) if buffers[id].element == Type::BOOL => {
                Action::DownloadBools(queue.clone(), self.device(queue, id, step.lane)?, self.host(id)?)
            }
            (Task::Download(id), Some(queue)) => {
                Action::Download(queue.clone(), self.device(queue, id, step.lane)?, self.host(id)?)
            }
            (Task::Upload(_) | Task::Download(_), None) => unreachable!("a copy runs on its device's lane"),
            (Task::Check(call), _) => {
                let (call, mut tests) = (&calls[call], Vec::new());
                for condition in call.kernel.conditions {
                    for used in call.uses.iter().filter(|used| condition.each == Some(used.parameter)) {
                        let start = self.host(used.buffer)?.start.wrapping_add(used.offset);
                        tests.push((condition, HostRange { start, bytes: used.bytes }));
                    }
                }
                Action::Check(call.kernel, Box::new(call.words), tests)
            }
            (Task::Run(call), None) => self.call(call)?,
            (Task::Run(call), Some(queue)) => self.launch(queue, call)?,
        })
    }

    fn launch(&mut self, queue: &Queue, index: usize) -> Result<Action> {
        let call = &self.checked.calls[index];
        let mut words = Box::new(call.words);
        let mut launch = Launch::new(queue, call.kernel, &mut words)?;
        for used in &call.uses {
            let at = Address { offset: used.offset, ..self.device(queue, used.buffer, call.lane)? };
            let shared = call.uses.iter().filter(|other| other.buffer == used.buffer).count() > 1;
            // SAFETY: the use is inside its buffer, whose slot is on this device and no smaller.
            words[used.parameter] = unsafe { launch.pass(queue, used.parameter, at, used.bytes, shared) }?;
        }
        let mut temporaries = Vec::new();
        for (position, needed) in launch.temporaries().enumerate() {
            let (memory, bytes) = &self.storage.temporaries[call.lane][position];
            assert!(needed <= *bytes, "the lane's temporaries were sized for each of its calls");
            temporaries.push(memory.handle);
        }
        launch.pass_temporaries(temporaries.into_iter(), &mut words);
        Ok(Action::Launch { queue: queue.clone(), launch: Box::new(launch), words })
    }

    /// A call on the CPU. One that packs constants is made here and now, unless an earlier graph has made it.
    fn call(&mut self, index: usize) -> Result<Action> {
        let call = &self.checked.calls[index];
        let mut words = call.words[..call.kernel.parameters.len()].to_vec();
        let (variant, _) = (call.kernel.selected)();
        let word = |start: *mut u8| start.expose_provenance() as u64;
        let (result, uses) = match call.uses.split_last() {
            Some((result, sources)) if call.is_fixed => (Some(result), sources),
            _ => (None, &call.uses[..]),
        };
        let mut written_bools = Vec::new();
        for used in uses {
            let start = self.host(used.buffer)?.start.wrapping_add(used.offset);
            words[used.parameter] = word(start);
            if used.writes && self.checked.buffers[used.buffer].element == Type::BOOL {
                written_bools.push(HostRange { start, bytes: used.bytes });
            }
        }
        let Some(result) = result else {
            let (words, written_bools) = (words.into(), written_bools.into());
            return Ok(Action::Call { call: call.kernel.call, variant, words, written_bools });
        };
        let key = [&words[..], &[std::ptr::from_ref(call.kernel).addr() as u64]].concat();
        let packed = self.weights.packed(key, || {
            let memory = HostMemory::zeroed(result.bytes)?;
            words[result.parameter] = word(memory.start());
            // SAFETY: the call was checked, and the step before tested its elements. It reads memory that never changes,
            // and writes zeroed memory of the layout's size.
            unsafe { (call.kernel.call)(variant, &words) };
            Ok(memory)
        })?;
        self.storage.host.insert(self.slots.of[&Place { buffer: result.buffer, lane: HOST }], packed);
        Ok(Action::Nothing)
    }

    /// Frees the memory that `steps` do not use, such as weights that have been packed. Every queue must be idle.
    pub fn keep_only(&mut self, steps: &[Step]) {
        let accesses = steps.iter().flat_map(|step| step.accesses(self.checked));
        let used: HashSet<usize> = accesses.map(|(place, _)| self.slots.of[&place]).collect();
        self.storage.host.retain(|slot, _| used.contains(slot));
        self.storage.device.retain(|slot, _| used.contains(slot));
    }
}

/// Scratch may hold anything of this graph's, but not what another program left on the device.
fn zeroed(queue: &Queue, bytes: usize) -> Result<Owned> {
    let memory = Owned::memory(queue.driver(), bytes)?;
    // SAFETY: the memory is of this device and that large, and the call waits.
    unsafe { queue.driver().zero(queue.handle(), memory.at(0), bytes.max(1)) }?;
    queue.finish()?;
    Ok(memory)
}
