//! Resolves a program's names and checks its calls. What passes here cannot make a kernel leave its buffers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::program::{Declaration, Node, Operand, Role};
use super::{Program, Runner};
use crate::bind::{self, Given, Made, Words};
use crate::describe::{Access, Kernel, Parameter, Shape};
use crate::error::error;
use crate::{Device, Element, Processor, Result, Type};

/// The lane of the CPU, whose memory is the host's.
pub(super) const HOST: usize = 0;
const MAX_NODES: usize = 1 << 20;

/// A program with every name resolved and every call checked.
pub(super) struct Checked {
    pub lanes: Vec<Lane>,
    pub buffers: Vec<Buffer>,
    pub calls: Vec<Call>,
}

impl Checked {
    /// How errors refer to a call.
    pub fn label(&self, call: &Call) -> String {
        label(&call.name, call.kernel.name, &self.lanes[call.lane].name)
    }
}

/// Something that does one thing at a time: the CPU, or a queue on a device.
pub(super) struct Lane {
    pub name: String,
    pub device: Option<Device>,
}

pub(super) struct Buffer {
    pub name: String,
    pub role: Role,
    pub element: Type,
    pub bytes: usize,
    /// For a packed value, what it is and the lane that packs it.
    pub packed: Option<(Made, usize)>,
    /// Whether it is the same in every run.
    pub is_fixed: bool,
}

pub(super) struct Call {
    pub name: String,
    pub kernel: &'static Kernel,
    pub lane: usize,
    /// The numbers; memory is filled in later.
    pub words: Words,
    pub uses: Vec<Use>,
    /// Whether it packs fixed buffers, and so runs only once.
    pub is_fixed: bool,
}

/// Memory that a call is given, in bytes.
pub(super) struct Use {
    pub parameter: usize,
    pub buffer: usize,
    pub offset: usize,
    pub bytes: usize,
    pub writes: bool,
}

pub(super) fn check(runner: &Runner, program: &Program) -> Result<Checked> {
    if program.nodes.len().max(program.buffers.len()) > MAX_NODES {
        return Err(error!(TooLarge, "the program has more than {MAX_NODES} nodes or buffers"));
    }
    let kernels = runner.kernels()?;
    let missing: BTreeSet<_> =
        program.nodes.iter().map(|node| &*node.kernel).filter(|name| !kernels.contains_key(name)).collect();
    if !missing.is_empty() {
        return Err(runner.missing(&missing));
    }
    let parameters = kernels.values().flat_map(|(kernel, _)| kernel.parameters);
    let types = parameters.map(|parameter| parameter.shape.element()).chain(Type::NUMBERS.iter().copied());
    let types: BTreeMap<_, _> = types.map(|element| ((element.name, element.size), element)).collect();

    let cpu = Lane { name: "cpu".to_owned(), device: None };
    let mut checker = Checker { runner, names: HashMap::new(), lanes: vec![cpu], buffers: Vec::new() };
    for declaration in &program.buffers {
        let name = &declaration.name;
        if checker.names.insert(name, checker.buffers.len()).is_some() {
            return Err(error!(Invalid, "two buffers are named `{name}`"));
        }
        checker.buffers.push(buffer(declaration, &types).map_err(|error| error.within(format!("buffer `{name}`")))?);
    }
    let (mut calls, mut names) = (Vec::new(), HashSet::new());
    for node in &program.nodes {
        if !names.insert(&node.name) {
            return Err(error!(Invalid, "two nodes are named `{}`", node.name));
        }
        let call = checker.call(node, kernels[&*node.kernel].0);
        calls.push(call.map_err(|error| error.within(label(&node.name, &node.kernel, &node.device)))?);
    }
    Ok(Checked { lanes: checker.lanes, buffers: checker.buffers, calls })
}

fn label(node: &str, kernel: &str, device: &str) -> String {
    format!("node `{node}` ({kernel} on {device})")
}

fn buffer(declaration: &Declaration, types: &BTreeMap<(&str, usize), Type>) -> Result<Buffer> {
    let (element, bytes) = match (declaration.role, &declaration.element, declaration.length) {
        (Role::Packed, None, None) => (u8::TYPE, 0),
        (Role::Packed, ..) => {
            return Err(error!(Invalid, "a packed value has no `type` or `length`; its kernel decides"));
        }
        (_, Some(name), Some(length)) => {
            let mut named = types.values().filter(|element| element.name == name);
            match (named.next(), named.next()) {
                (Some(element), None) => (*element, element.bytes(length)?),
                (Some(_), Some(_)) => return Err(error!(Invalid, "two crates have different types named `{name}`")),
                (None, _) => {
                    let known = super::some_of(types.values().map(|element| element.name));
                    return Err(error!(Invalid, "there is no type `{name}`; there are {known}"));
                }
            }
        }
        _ => return Err(error!(Invalid, "it needs a `type` and a `length`")),
    };
    let role = match declaration.role {
        // Not every byte that another buffer leaves behind is a `bool`.
        Role::Scratch if element == Type::BOOL => Role::Temporary,
        role => role,
    };
    let name = declaration.name.clone();
    Ok(Buffer { name, role, element, bytes, packed: None, is_fixed: role == Role::Constant })
}

struct Checker<'a> {
    runner: &'a Runner,
    names: HashMap<&'a str, usize>,
    lanes: Vec<Lane>,
    buffers: Vec<Buffer>,
}

impl Checker<'_> {
    fn call(&mut self, node: &Node, kernel: &'static Kernel) -> Result<Call> {
        let node = super::migrate::current(node, kernel);
        let lane = self.lane(&node.device)?;
        let device = self.lanes[lane].device.as_ref();
        device.map(|device| device.code(kernel)).transpose()?;
        let processor = device.map_or(Processor::Cpu, Device::processor);

        let names = || kernel.parameters.iter().map(|parameter| parameter.name);
        if let Some(unknown) = node.arguments.keys().find(|given| !names().any(|name| name == *given)) {
            return Err(error!(Invalid, "there is no parameter `{unknown}`; there are {}", super::some_of(names())));
        }
        let (mut given, mut uses) = (Vec::new(), Vec::new());
        for (index, parameter) in kernel.parameters.iter().enumerate() {
            let (argument, used) = self.argument(index, parameter, node.arguments.get(parameter.name), lane)?;
            given.push(argument);
            uses.extend(used);
        }
        let mut words = bind::NO_WORDS;
        bind::bind(kernel, |index| &given[index], &mut words)?;
        self.refuse_overlap(kernel, &uses)?;

        let mut is_fixed = false;
        if let (Some(made), Some((result, sources))) = (bind::made(kernel, processor, &words)?, uses.split_last_mut()) {
            is_fixed = sources.iter().all(|source| self.buffers[source.buffer].is_fixed);
            let buffer = &mut self.buffers[result.buffer];
            (result.bytes, buffer.bytes, buffer.element) = (made.bytes, made.bytes, made.layout.element);
            (buffer.is_fixed, buffer.packed) = (is_fixed, Some((made, lane)));
        }
        Ok(Call { name: node.name.clone(), kernel, lane, words, uses, is_fixed })
    }

    fn lane(&mut self, name: &str) -> Result<usize> {
        let Some((name, device)) = self.runner.find_device(name)? else { return Ok(HOST) };
        let known = self.lanes.iter().position(|lane| lane.name == name && lane.device.as_ref() == Some(&device));
        Ok(known.unwrap_or_else(|| {
            self.lanes.push(Lane { name, device: Some(device) });
            self.lanes.len() - 1
        }))
    }

    fn argument(
        &self,
        index: usize,
        parameter: &Parameter,
        operand: Option<&Operand>,
        lane: usize,
    ) -> Result<(Given<'_>, Option<Use>)> {
        let role = parameter.name;
        let makes = matches!(parameter.shape, Shape::Packed { access: Access::Return, .. });
        let (name, range) = match operand {
            Some(Operand::Buffer(name)) => (name, None),
            Some(Operand::View { buffer, offset, length }) => (buffer, Some((*offset, *length))),
            _ if makes => return Err(error!(Invalid, "`return` has to name a buffer with the role `packed`")),
            Some(Operand::Integer(value)) => return Ok((integer(parameter, *value)?, None)),
            Some(Operand::Float(value)) => return Ok((float(parameter, *value)?, None)),
            None => return Ok((Given::Nothing, None)),
        };
        let &id =
            self.names.get(&**name).ok_or_else(|| error!(Invalid, "`{role}` names `{name}`, which is not declared"))?;
        let buffer = &self.buffers[id];
        let writes = parameter.shape.access() != Some(Access::Read);
        let whole = Use { parameter: index, buffer: id, offset: 0, bytes: buffer.bytes, writes };
        if buffer.role != Role::Packed {
            let (size, total) = (buffer.element.size, (buffer.bytes / buffer.element.size) as u64);
            let (offset, length) = range.unwrap_or((0, total));
            if offset.checked_add(length).is_none_or(|end| end > total) {
                return Err(error!(
                    Invalid,
                    "`{role}` takes {length} elements from {offset}, but `{name}` has {total}"
                ));
            }
            let (offset, length) = (offset as usize, length as usize);
            let writable = !matches!(buffer.role, Role::Input | Role::Constant);
            let given = Given::Slice { element: buffer.element, length, offset: offset * size, writable };
            return Ok((given, Some(Use { offset: offset * size, bytes: length * size, ..whole })));
        }
        match &buffer.packed {
            _ if range.is_some() => Err(error!(Invalid, "`{name}` is packed, so it has no views")),
            None if makes => Ok((Given::Nothing, Some(whole))),
            None => Err(error!(Invalid, "`{role}` reads `{name}`, which no earlier node packs")),
            Some(_) if makes => Err(error!(Invalid, "`{name}` is already packed by an earlier node")),
            Some((_, packer)) if *packer != lane => Err(error!(
                Invalid,
                "`{name}` is packed on {}, and each device has its own layout; pack it on {} too",
                self.lanes[*packer].name,
                self.lanes[lane].name
            )),
            Some((made, _)) => Ok((Given::Packed(made.layout, &made.dims), Some(whole))),
        }
    }

    /// A kernel's author may rely on what Rust's borrows promise.
    fn refuse_overlap(&self, kernel: &Kernel, uses: &[Use]) -> Result<()> {
        for (position, first) in uses.iter().enumerate() {
            for second in uses[position + 1..].iter().filter(|second| second.buffer == first.buffer) {
                let overlap =
                    first.offset.max(second.offset) < (first.offset + first.bytes).min(second.offset + second.bytes);
                if overlap && (first.writes || second.writes) {
                    let [one, other] = [first, second].map(|used| kernel.parameters[used.parameter].name);
                    let buffer = &self.buffers[first.buffer].name;
                    return Err(error!(
                        Invalid,
                        "`{one}` and `{other}` overlap in `{buffer}`, and one of them is written"
                    ));
                }
            }
        }
        Ok(())
    }
}

fn integer(parameter: &Parameter, value: i128) -> Result<Given<'static>> {
    let Shape::Scalar(wanted) = parameter.shape else { return Ok(Given::Scalar(i64::TYPE, 0)) };
    let Some(range) = wanted.integers() else { return float(parameter, value as f64) };
    if !range.contains(&value) {
        return Err(error!(Invalid, "`{}` is {value}, which does not fit in {}", parameter.name, wanted.name));
    }
    Ok(Given::Scalar(wanted, value as u64))
}

fn float(parameter: &Parameter, value: f64) -> Result<Given<'static>> {
    let (wanted, word) = match parameter.shape {
        Shape::Scalar(f32::TYPE) => (f32::TYPE, (value as f32).to_bits().into()),
        Shape::Scalar(Type::F16) => (Type::F16, nearest_half(Type::F16, 0x7c00, value)),
        Shape::Scalar(Type::BF16) => (Type::BF16, nearest_half(Type::BF16, 0x7f80, value)),
        _ => (f64::TYPE, value.to_bits()),
    };
    if value.is_finite() && wanted.float(word).is_some_and(f64::is_infinite) {
        return Err(error!(Invalid, "`{}` is {value:e}, which does not fit in {}", parameter.name, wanted.name));
    }
    Ok(Given::Scalar(wanted, word))
}

/// The bits of the 16-bit float that is nearest to `value`, ties to even. Magnitudes grow with the bits.
fn nearest_half(half: Type, infinity: u64, value: f64) -> u64 {
    if value.is_nan() {
        return 0x7fff;
    }
    let magnitude = |bits: u64| half.float(bits).expect("it is a float");
    let mut below = 0;
    for bit in (0..15).rev() {
        if below | 1 << bit < infinity && magnitude(below | 1 << bit) <= value.abs() {
            below |= 1 << bit;
        }
    }
    // The step to infinity counts as large as the one before it.
    let from = below.min(infinity - 2);
    let middle = magnitude(below) + (magnitude(from + 1) - magnitude(from)) / 2.0;
    let rounds_up = value.abs() > middle || (value.abs() == middle && below % 2 == 1);
    (below + u64::from(rounds_up)) | u64::from(value.is_sign_negative()) << 15
}
