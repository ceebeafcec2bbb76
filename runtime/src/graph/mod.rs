//! Programs, and the graphs that run them.
//!
//! Finalising goes `check` → `order` → `schedule` → `action`, and `replay` takes the result.

mod action;
mod check;
mod command;
mod compare;
mod dot;
mod files;
mod migrate;
mod order;
mod program;
mod replay;
mod runner;
mod schedule;
mod temporaries;
mod tensor_file;
mod tensors;
mod trace;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Instant;

use self::action::{Builder, HostRange, Storage};
use self::check::Checked;
pub use self::compare::Difference;
use self::program::Role;
pub use self::program::{Node, Operand, Program, view};
use self::replay::Replay;
pub use self::runner::Runner;
use self::schedule::{Schedule, Step, Task};
use self::tensor_file::{Header, Reader};
pub use self::tensors::Tensors;
pub use self::trace::{Span, Trace};
use crate::element::elements;
use crate::error::error;
use crate::{Device, Element, Queue, Result, Type};

const DEFAULT_MEMORY_LIMIT: u64 = 16 << 30;

/// A finalised [`Program`], with its memory. Set its inputs, run it, read its outputs, and do so again.
pub struct Graph {
    checked: Checked,
    replay: Replay,
    inputs: Ports,
    outputs: Ports,
    memory: u64,
    has_outputs: bool,
}

/// Inputs or outputs by name. Their memory belongs to the replay, and is touched only during a run.
type Ports = BTreeMap<String, (Type, HostRange)>;

impl Graph {
    fn new(runner: &Runner, program: &Program, weights: &Tensors) -> Result<Self> {
        let checked = check::check(runner, program)?;
        let schedule = schedule::schedule(&checked, &order::order(&checked)?);
        let slots = schedule::slots(&checked, &schedule);
        let temporaries = temporaries::sizes(&checked)?;
        let memory = slots
            .bytes
            .iter()
            .chain(temporaries.iter().flatten())
            .fold(0_u64, |sum, &bytes| sum.saturating_add(bytes as u64));
        if memory > runner.memory_limit {
            let limit = runner.memory_limit;
            return Err(error!(
                TooLarge,
                "the program needs {memory} bytes of memory, and the limit is {limit}\n  \
                 help: raise it with --memory-limit or `Runner::memory_limit`"
            ));
        }
        for constant in checked.buffers.iter().filter(|buffer| buffer.role == Role::Constant) {
            weights.matching(&constant.name, constant.element, constant.bytes)?;
        }

        // Declared before the queues, so that on an error they finish before it is freed.
        let mut storage = Storage::default();
        let queues = checked.lanes.iter().map(|lane| lane.device.as_ref().map(Device::queue).transpose());
        let queues = queues.collect::<Result<Vec<_>>>()?;
        let mut builder = Builder { checked: &checked, slots: &slots, weights, storage: &mut storage, queues: &queues };
        builder.allocate_shared(&temporaries, &schedule.each_run)?;
        take_once(&mut builder, &schedule)?;
        let mut lanes = lanes(&mut builder, &schedule.each_run)?;
        let mut ports = |role| -> Result<Ports> {
            let buffers = checked.buffers.iter().enumerate().filter(|(_, buffer)| buffer.role == role);
            buffers.map(|(id, buffer)| Ok((buffer.name.clone(), (buffer.element, builder.host(id)?)))).collect()
        };
        let (inputs, outputs) = (ports(Role::Input)?, ports(Role::Output)?);
        queues.iter().flatten().try_for_each(Queue::finish)?;
        lanes.iter_mut().try_for_each(replay::Lane::record)?;
        // SAFETY: the lanes were built from this schedule and this storage.
        let replay = unsafe { Replay::new(lanes, storage) }?;
        Ok(Self { checked, replay, inputs, outputs, memory, has_outputs: false })
    }

    /// An input's elements, to fill in. They start as zeros, and stay from one run to the next.
    pub fn input<T: Element>(&mut self, name: &str) -> Result<&mut [T]> {
        let range = typed_port::<T>(&self.inputs, "input", name)?;
        // SAFETY: the memory is alive, aligned and this input's alone. It holds only values of its type, and the borrow
        // keeps a run from starting.
        Ok(unsafe { std::slice::from_raw_parts_mut(range.start.cast(), range.bytes / size_of::<T>()) })
    }

    /// Fills every input from the tensor of its name. On an error, none has changed.
    pub fn set_inputs(&mut self, tensors: &Tensors) -> Result<()> {
        tensors.names().try_for_each(|name| port(&self.inputs, "input", name).map(drop))?;
        let sources = self.inputs.iter().map(|(name, (element, range))| tensors.matching(name, *element, range.bytes));
        for (source, (_, range)) in sources.collect::<Result<Vec<_>>>()?.into_iter().zip(self.inputs.values()) {
            // SAFETY: as in `input`, and the tensor has the input's size.
            unsafe { range.start.copy_from_nonoverlapping(source.as_ptr(), range.bytes) };
        }
        Ok(())
    }

    /// Like [`set_inputs`](Self::set_inputs), straight from a file.
    fn read_inputs(&mut self, headers: &[Header], mut file: Reader<'_>) -> Result<()> {
        for header in headers {
            let (element, range) = port(&self.inputs, "input", &header.name)?;
            header.check(element, range.bytes)?;
            // SAFETY: as in `input`; the reader leaves only values of the type.
            file.read(header, unsafe { std::slice::from_raw_parts_mut(range.start, range.bytes) })?;
        }
        let names: BTreeSet<&str> = headers.iter().map(|header| &*header.name).collect();
        match self.inputs.keys().find(|input| !names.contains(input.as_str())) {
            Some(missing) => Err(tensors::no_tensor(missing, names.into_iter())),
            None => Ok(()),
        }
    }

    /// Runs every node, and returns when the outputs are on the host. It allocates nothing.
    ///
    /// An error names the node that failed. The graph can be run again afterwards.
    pub fn run(&mut self) -> Result<()> {
        self.replay(None).map(drop)
    }

    /// Like [`run`](Self::run), and times each step. To do so it waits for each, which slows a device down.
    pub fn trace(&mut self) -> Result<Trace> {
        let mut spans = self.replay(Some(Instant::now()))?;
        spans.sort_by_key(|span| span.start);
        Ok(Trace { spans })
    }

    fn replay(&mut self, began: Option<Instant>) -> Result<Vec<Span>> {
        let outcome = self.replay.run(began);
        self.has_outputs = outcome.is_ok();
        outcome
    }

    /// An output's elements, from the last run, which must have succeeded.
    pub fn output<T: Element>(&self, name: &str) -> Result<&[T]> {
        let bytes = self.output_bytes(typed_port::<T>(&self.outputs, "output", name)?)?;
        // SAFETY: host memory is aligned for any element, and each step that writes it leaves it valid.
        Ok(unsafe { elements(bytes) })
    }

    /// A copy of every output.
    pub fn outputs(&self) -> Result<Tensors> {
        let mut tensors = Tensors::new();
        for (header, bytes) in self.output_tensors()? {
            tensors.insert_bytes(header, bytes)?;
        }
        Ok(tensors)
    }

    fn output_tensors(&self) -> Result<Vec<(Header, &[u8])>> {
        let mut tensors = Vec::new();
        for (name, &(element, range)) in &self.outputs {
            tensors.push((Header::flat(name.clone(), element, range.bytes), self.output_bytes(range)?));
        }
        Ok(tensors)
    }

    fn output_bytes(&self, range: HostRange) -> Result<&[u8]> {
        if !self.has_outputs {
            return Err(error!(Invalid, "there are no outputs: the graph has not run, or its last run failed"));
        }
        // SAFETY: the memory is alive, and the borrow keeps a run from starting.
        Ok(unsafe { std::slice::from_raw_parts(range.start, range.bytes) })
    }

    /// The bytes that it needed when it was finalised, on all devices together, with its constants and its scratch.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// The graph in Graphviz's DOT language.
    pub fn dot(&self) -> String {
        dot::dot(&self.checked)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (inputs, outputs) = (self.inputs.keys(), self.outputs.keys());
        write!(f, "a graph of {} nodes from {inputs:?} to {outputs:?}", self.checked.calls.len())
    }
}

/// Sends constants to their devices and packs them.
fn take_once(builder: &mut Builder<'_>, schedule: &Schedule) -> Result<()> {
    for &step in &schedule.once {
        let mut take = || {
            let action = builder.action(step)?;
            // SAFETY: the storage is alive, and each step is done before the next is taken.
            let outcome = unsafe { action.take() };
            outcome.and(builder.queues[step.lane].as_ref().map_or(Ok(()), Queue::finish))
        };
        take().map_err(|error| error.within(describe(builder.checked, step).0))?;
    }
    builder.keep_only(&schedule.each_run);
    Ok(())
}

fn lanes(builder: &mut Builder<'_>, steps: &[Step]) -> Result<Vec<replay::Lane>> {
    let waits = schedule::waits(builder.checked, steps);
    let mut is_awaited = vec![false; steps.len()];
    waits.iter().flatten().for_each(|&earlier| is_awaited[earlier] = true);
    let mut lanes: Vec<_> =
        builder.queues.iter().map(|queue| replay::Lane { queue: queue.clone(), steps: Vec::new() }).collect();
    for (index, &step) in steps.iter().enumerate() {
        let (label, span) = describe(builder.checked, step);
        lanes[step.lane].steps.push(replay::Step {
            action: builder.action(step).map_err(|error| error.within(&label))?,
            number: index + 1,
            waits: waits[index].iter().map(|&earlier| (steps[earlier].lane, earlier + 1)).collect(),
            is_awaited: is_awaited[index],
            recording: None,
            label,
            span,
        });
    }
    Ok(lanes)
}

/// How errors and traces refer to a step.
fn describe(checked: &Checked, step: Step) -> (String, Span) {
    let device = checked.lanes[step.lane].name.clone();
    let on_buffer = |verb, id: usize| {
        let name = &checked.buffers[id].name;
        (format!("cannot {verb} `{name}` on {device}"), format!("{verb} {name}"), None)
    };
    let (label, name, kernel) = match step.task {
        Task::Zero(id) => on_buffer("zero", id),
        Task::Upload(id) => on_buffer("upload", id),
        Task::Download(id) => on_buffer("download", id),
        Task::Check(id) | Task::Run(id) => {
            let call = &checked.calls[id];
            let label = checked.label(call);
            match step.task {
                Task::Run(_) => (label, call.name.clone(), Some(call.kernel.name)),
                _ => (label, format!("check {}", call.name), None),
            }
        }
    };
    (label, Span { name, kernel, device, ..Span::default() })
}

fn port(ports: &Ports, role: &str, name: &str) -> Result<(Type, HostRange)> {
    let missing =
        || error!(Missing, "there is no {role} `{name}`; there are: {}", some_of(ports.keys().map(|name| &**name)));
    ports.get(name).copied().ok_or_else(missing)
}

fn typed_port<T: Element>(ports: &Ports, role: &str, name: &str) -> Result<HostRange> {
    match port(ports, role, name)? {
        (element, range) if element == T::TYPE => Ok(range),
        (element, _) => Err(error!(Invalid, "the {role} `{name}` holds {}, not {}", element.name, T::TYPE.name)),
    }
}

/// The first few of `names`, for a message.
fn some_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown: Vec<_> = names.by_ref().take(16).map(|name| format!("`{name}`")).collect();
    match names.count() {
        _ if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
