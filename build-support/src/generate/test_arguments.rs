//! A kernel as the test's harness sees it. In the generated closures `v` holds the scalars and `b` the buffers.

use super::{Contents, KernelPlan, VariantPlan, checks, hints, indent, raw};
use crate::abi::layout::{self, Layout};
use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::number::Class;
use crate::manifest::syntax::signature::{Kind, Length, PackedUse, Slice};
use crate::manifest::syntax::types::Type;
use crate::manifest::test_settings::{RESULT, Tolerance, Tolerances};

/// What a packed value's storage is aligned to.
const PACKED_ALIGNMENT: usize = 128;

/// The arguments of a kernel, together with those of the kernels that pack for it.
pub(super) struct Description<'a> {
    plan: &'a Contents,
    tested: &'a KernelPlan,
    scalars: Vec<String>,
    buffers: Vec<Buffer<'a>>,
    conditions: Vec<String>,
    hints: Vec<String>,
    /// Those that fill the packed buffers, and then the kernel's own.
    pub calls: Vec<Call<'a>>,
}

pub(super) struct Call<'a> {
    pub planned: &'a KernelPlan,
    /// The position in `v` of each integer, field and address that has one, by its name.
    scalars: Vec<(String, usize)>,
    /// The position in `v` or `b` of each argument.
    pub positions: Vec<usize>,
    /// The position in `b` of the result.
    pub result: Option<usize>,
}

struct Buffer<'a> {
    name: &'a str,
    role: &'static str,
    element: &'a Type,
    /// Whose ranges apply.
    kernel: Option<&'a Kernel>,
    extent: String,
    address: Option<usize>,
    fields: Vec<(usize, usize)>,
    accepts: Option<String>,
}

impl Call<'_> {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.scalars.iter().find(|(known, _)| known == name).map(|(_, position)| *position)
    }

    fn known(&self, name: &str) -> usize {
        self.position(name).expect("a scalar for each name in a length or a condition")
    }

    fn spell(&self, name: &str) -> String {
        format!("v[{}]", self.known(name))
    }
}

impl<'a> Description<'a> {
    /// `None` if the kernel has no test, or one that packs for it has none.
    pub fn of(tested: &'a KernelPlan, plan: &'a Contents) -> Option<Self> {
        let (scalars, buffers, conditions, hints, calls) = Default::default();
        let mut description = Self { plan, tested, scalars, buffers, conditions, hints, calls };
        description.add(tested, Vec::new(), None)?;
        Some(description)
    }

    /// Describes a call. For a kernel that packs for another, `shared` has its dimensions, and `into` is the buffer
    /// that it fills.
    fn add(&mut self, planned: &'a KernelPlan, shared: Vec<(String, usize)>, into: Option<usize>) -> Option<()> {
        let kernel = &planned.kernel;
        if !kernel.test.enabled {
            return None;
        }
        let mut call = Call { planned, scalars: shared, positions: Vec::new(), result: into };
        self.add_scalars(&mut call);
        for condition in kernel.requires.iter().filter(|condition| condition.slice().is_none()) {
            self.conditions.push(checks::holds(condition, &|name| call.spell(name)));
            self.hints.extend(hints::of(condition, &|name| call.known(name)));
        }
        for argument in &kernel.signature.arguments {
            let name = argument.name.as_str();
            let position = match &argument.kind {
                Kind::Value(value) if value.is_struct() => {
                    self.add_buffer(Buffer { kernel: Some(kernel), ..Buffer::single(name, "Input", value) }, &call)
                }
                Kind::Value(_) => call.known(name),
                Kind::Slice(slice) => self.add_slice(name, slice, &call, into.is_some()),
                Kind::Packed(packed) => self.add_read_packed(name, packed, &call)?,
                Kind::Pointer { .. } => unreachable!("a kernel with a raw pointer has no test"),
            };
            call.positions.push(position);
        }
        match &kernel.signature.returns {
            Some(Kind::Value(value)) => {
                call.result = Some(self.add_buffer(Buffer::single(RESULT, "Output", value), &call))
            }
            Some(Kind::Packed(made)) if into.is_none() => call.result = Some(self.add_packed(RESULT, made, &call)),
            _ => {}
        }
        self.calls.push(call);
        Some(())
    }

    fn add_scalars(&mut self, call: &mut Call<'a>) {
        // One argument may stand for two dimensions.
        for (name, position) in &call.scalars {
            let first = call.known(name);
            if first != *position {
                self.hints.push(format!("Hint::Equals({position}, |v| Size::signed(v[{first}]).0)"));
                self.conditions.push(format!("v[{position}] == v[{first}]"));
            }
        }
        let (kernel, variants) = (&call.planned.kernel, &call.planned.variants);
        let signature = &kernel.signature;
        let mut conditions: Vec<&Condition> =
            kernel.requires.iter().chain(variants.iter().flat_map(|variant| &variant.entry.requires)).collect();
        conditions.extend(kernel.devices.iter().flat_map(|case| &case.requires));
        let mut names: Vec<&str> = signature.arguments.iter().map(|argument| argument.name.as_str()).collect();
        for condition in &conditions {
            names.extend(condition.exprs().into_iter().filter_map(Expr::name));
        }
        for (_, slice) in signature.slices() {
            names.extend(slice.length.parts().into_iter().flat_map(Expr::names));
        }
        for name in names {
            let slice = signature.slices().into_iter().find(|(slice, _)| *slice == name);
            let scalar = match (slice, signature.scope().type_of(name)) {
                _ if call.position(name).is_some() => continue,
                (Some((_, slice)), _) => address(name, slice, &conditions),
                (_, Ok(value)) if !value.is_struct() => Some(self.scalar(name, value, kernel, &conditions)),
                _ => None,
            };
            if let Some(scalar) = scalar {
                call.scalars.push((name.to_owned(), self.scalars.len()));
                self.scalars.push(scalar);
            }
        }
    }

    fn scalar(&self, name: &str, value: &Type, kernel: &Kernel, conditions: &[&Condition]) -> String {
        let is_in_a_length = kernel.signature.slices().iter().any(|(_, slice)| slice.length.mentions(name));
        let meaning = match value.is_integer() {
            true if kernel.signature.is_stride(name) => "Stride",
            true if is_in_a_length || value.name == "usize" => "Size",
            true if conditions.iter().any(|condition| condition.mentions(name)) => "Constrained",
            _ => "Data",
        };
        let number = self.number(value, kernel.test.range(name, is_float(value)));
        format!("Scalar {{ name: {name:?}, number: {number}, meaning: Meaning::{meaning} }}")
    }

    fn add_slice(&mut self, name: &'a str, slice: &'a Slice, call: &Call<'a>, is_packing: bool) -> usize {
        let (kernel, spell) = (&call.planned.kernel, |name: &str| call.spell(name));
        let role = match slice.mutable {
            false => "Input",
            true if is_packing || kernel.test.scratch.iter().any(|scratch| scratch == name) => "Scratch",
            true if slice.is_uninit && matches!(slice.length, Length::Exactly(_)) => "Uninit",
            true => "Output",
        };
        let extent = match &slice.length {
            Length::Strided { rows, columns, stride } => {
                let (rows, columns) = (checks::size(rows, &spell), checks::size(columns, &spell));
                format!("Extent::strided(({rows}).0, ({columns}).0, ({}).0)", checks::signed(stride, &spell))
            }
            length => format!("Extent::dense(({}).0)", checks::length(length, &spell)),
        };
        let on_elements: Vec<&Condition> =
            kernel.requires.iter().filter(|condition| condition.slice() == Some(name)).collect();
        let buffer = Buffer {
            kernel: Some(kernel),
            extent: format!("|v, _| {extent}"),
            address: call.position(name),
            accepts: if on_elements.is_empty() { None } else { Some(checks::all_hold(on_elements, &spell)) },
            ..Buffer::single(name, role, &slice.element)
        };
        self.add_buffer(buffer, call)
    }

    fn add_buffer(&mut self, mut buffer: Buffer<'a>, call: &Call) -> usize {
        for run in layout::runs(buffer.element, &self.plan.target).iter().filter(|run| !run.path.is_empty()) {
            if let Some(scalar) = call.position(&format!("{}{}", buffer.name, run.path)) {
                buffer.fields.push((scalar, run.offset));
            }
        }
        self.buffers.push(buffer);
        self.buffers.len() - 1
    }

    fn add_packed(&mut self, name: &'a str, packed: &'a PackedUse, call: &Call) -> usize {
        let layout = self.plan.manifest.layout(&packed.layout).expect("a layout that the signature found");
        let spell = |dim: &str| call.spell(packed.argument_for(&layout.dims, dim));
        let mut arms = String::new();
        for isa in call.planned.variants.iter().map(|variant| &variant.isa.name) {
            arms += &format!("{isa:?} => ({}).0, ", checks::size(layout.length(isa), &spell));
        }
        let extent = format!("|v, variant| Extent::dense(match variant {{ {arms}_ => None }})");
        self.add_buffer(Buffer { extent, ..Buffer::single(name, "Packed", &packed.element) }, call)
    }

    /// Adds a packed buffer, and the call that fills it.
    fn add_read_packed(&mut self, name: &'a str, packed: &'a PackedUse, call: &Call) -> Option<usize> {
        let buffer = self.add_packed(name, packed, call);
        let mut kernels = self.plan.kernels.iter();
        let maker = kernels.find(|maker| maker.kernel.makes(&packed.layout)).expect("planning checked for a maker");
        let theirs = &maker.kernel.signature.made().expect("it makes the layout").dims;
        let shared = theirs.iter().zip(&packed.dims).map(|(theirs, ours)| (theirs.clone(), call.known(ours)));
        self.add(maker, shared.collect(), Some(buffer))?;
        Some(buffer)
    }

    fn number(&self, of: &Type, range: Option<[f64; 2]>) -> String {
        let number = of.number().expect("a number or an enum");
        let class = match (number.class, number.rust) {
            (Class::Unsigned | Class::Signed | Class::Bool, _) => format!("{:?}", number.class),
            (_, "bf16") => "Float(7)".to_owned(),
            (_, "f16") => "Float(10)".to_owned(),
            (_, "f32") => "Float(23)".to_owned(),
            _ => "Float(52)".to_owned(),
        };
        let range = format!("{range:?}").replace("inf", "f64::INFINITY");
        let values: Vec<i64> = of.values().iter().map(|(_, value)| *value).collect();
        let bytes = Layout::of(of, &self.plan.target).size;
        format!("Number {{ class: Class::{class}, bytes: {bytes}, range: {range}, values: &{values:?} }}")
    }

    fn buffer(&self, buffer: &Buffer) -> String {
        let Buffer { name, role, extent, address, fields, .. } = buffer;
        let mut runs = String::new();
        for layout::Run { path, element, offset, count } in layout::runs(buffer.element, &self.plan.target) {
            let range =
                buffer.kernel.and_then(|kernel| kernel.test.range(&format!("{name}{path}"), is_float(&element)));
            let number = self.number(&element, range);
            runs += &format!("Run {{ path: {path:?}, number: {number}, offset: {offset}, count: {count} }}, ");
        }
        let Layout { size, alignment, .. } = Layout::of(buffer.element, &self.plan.target);
        let alignment = if *role == "Packed" { PACKED_ALIGNMENT } else { alignment };
        let accepts =
            buffer.accepts.as_ref().map_or("None".to_owned(), |holds| format!("Some(|v, kw_element| {holds})"));
        format!(
            "Buffer {{\n    name: {name:?},\n    role: Role::{role},\n    runs: &[{runs}],\n    element_bytes: {size},\n    \
             alignment: {alignment},\n    extent: {extent},\n    address: {address:?},\n    fields: &{fields:?},\n    \
             accepts: {accepts},\n}}"
        )
    }

    /// The tolerance of each buffer, as a slice. One that is for all outputs loosens integers only where none is a float.
    pub fn tolerances(&self, tolerances: &Tolerances) -> String {
        let has_floats = |buffer: &Buffer| buffer.element.parts().iter().any(is_float);
        let is_compared = |buffer: &Buffer| matches!(buffer.role, "Output" | "Uninit");
        let has_float_outputs = self.buffers.iter().any(|buffer| is_compared(buffer) && has_floats(buffer));
        let mut list: Vec<String> = Vec::new();
        for buffer in &self.buffers {
            let tolerance = match tolerances.named(buffer.name) {
                _ if !is_compared(buffer) => Tolerance::Exact,
                Some(own) => own,
                None if has_float_outputs && !has_floats(buffer) => Tolerance::Exact,
                None => tolerances.general(),
            };
            list.push(format!("Tolerance::{tolerance:?}"));
        }
        format!("&[{}]", list.join(", "))
    }

    /// The harness's `Conditions` for what a variant or a device `requires` beyond the kernel.
    pub fn narrower(&self, requires: &[Condition]) -> String {
        let own = self.calls.last().expect("the kernel's own call");
        let hints: Vec<String> = requires.iter().flat_map(|it| hints::of(it, &|name| own.known(name))).collect();
        conditions(&checks::all_hold(requires, &|name| own.spell(name)), &hints)
    }

    /// The body of a function that gives the harness's `Kernel`.
    pub fn kernel(&self) -> String {
        let name = &self.tested.kernel.name;
        let buffers: Vec<String> = self.buffers.iter().map(|buffer| self.buffer(buffer)).collect();
        let mut variants: Vec<String> = Vec::new();
        for (index, variant) in self.tested.variants.iter().enumerate() {
            let conditions = self.narrower(&variant.entry.requires);
            variants.push(format!("Variant::new(super::{name}::kw_variant({index}), {conditions})"));
        }
        let steps: Vec<String> = self.calls.iter().map(|call| step(call, self.plan)).collect();
        let hold = if self.conditions.is_empty() { "true".to_owned() } else { self.conditions.join(" && ") };
        let arguments = format!(
            "scalars: &{},\nbuffers: &{},\nconditions: {},\n",
            list(&self.scalars),
            list(&buffers),
            conditions(&hold, &self.hints)
        );
        let kernel = format!(
            "name: {name:?},\nmodule: module_path!(),\npackage: option_env!(\"CARGO_PKG_NAME\"),\narguments: &ARGUMENTS,\n\
             tolerances: {},\nvariants: {}.into(),\nabsent: &{:?},\nselected: super::{name}::selected().name(),\nsteps: {}.into(),\n",
            self.tolerances(&self.tested.kernel.test.tolerance),
            list(&variants),
            self.tested.absent,
            list(&steps)
        );
        format!(
            "static ARGUMENTS: Arguments = Arguments {{\n{}}};\nKernel {{\n{}}}\n",
            indent(&arguments),
            indent(&kernel)
        )
    }
}

impl<'a> Buffer<'a> {
    /// Of one element.
    fn single(name: &'a str, role: &'static str, element: &'a Type) -> Self {
        let extent = "|_, _| Extent::dense(Some(1))".to_owned();
        Self { name, role, element, kernel: None, extent, address: None, fields: Vec::new(), accepts: None }
    }
}

fn is_float(of: &Type) -> bool {
    of.number().is_some_and(|number| number.is_float())
}

fn list(items: &[String]) -> String {
    let lines: String = items.iter().map(|item| format!("{item},\n")).collect();
    format!("[\n{}]", indent(&lines))
}

fn conditions(hold: &str, hints: &[String]) -> String {
    format!("Conditions {{ hold: |v| {hold}, hints: &[{}] }}", hints.join(", "))
}

/// The scalar that says whether a slice is there and how it is aligned, if either can matter.
fn address(name: &str, slice: &Slice, conditions: &[&Condition]) -> Option<String> {
    let mut values: Vec<u32> = if slice.is_optional { vec![0, 1] } else { vec![1] };
    let mut matters = slice.is_optional;
    for part in conditions.iter().flat_map(|condition| condition.simple_parts()) {
        match part {
            Condition::Aligned(aligned, bytes) if aligned == name => values.push(*bytes),
            _ => continue,
        }
        matters = true;
    }
    let number = format!("Number {{ class: Class::Unsigned, bytes: 8, range: None, values: &{values:?} }}");
    matters.then(|| format!("Scalar {{ name: {name:?}, number: {number}, meaning: Meaning::Address }}"))
}

/// The raw form of a number or an enum, from the harness's value.
pub(super) fn raw_value(of: &Type, held: &str) -> String {
    match of.name.as_str() {
        "f64" => format!("f64::from_bits({held} as u64)"),
        "f32" => format!("f64::from_bits({held} as u64) as f32"),
        "f16" => format!("kw_harness::halves::half_from(f64::from_bits({held} as u64), 10)"),
        "bf16" => format!("kw_harness::halves::half_from(f64::from_bits({held} as u64), 7)"),
        _ => format!("{held} as {}", raw::value_type(of)),
    }
}

fn entry(kernel: &str, variant: &VariantPlan, plan: &Contents) -> String {
    if variant.entry.rust.is_some() {
        return "Entry::Rust".to_owned();
    }
    let (isa, abi) = (&variant.isa.name, variant.foreign_abi.unwrap_or("C"));
    let startup = plan.linked.entry(kernel, isa).startup;
    let start = startup.map_or("|| ()".to_owned(), |startup| format!("super::kernwright_startup::start_{startup}"));
    let function = if variant.foreign_abi.is_some() || startup.is_some() { "native" } else { "isa" };
    format!(
        "Entry::Native {{ address: super::{kernel}::kw_{function}_{isa} as *const (), abi: {abi:?}, has_assembly: {}, \
         start: {start} }}",
        variant.has_assembly
    )
}

fn step(call: &Call, plan: &Contents) -> String {
    let (name, signature) = (&call.planned.kernel.name, &call.planned.kernel.signature);
    let (mut parameters, mut arguments): (Vec<String>, Vec<String>) = (Vec::new(), Vec::new());
    for (argument, position) in signature.arguments.iter().zip(&call.positions) {
        let (passed, value) = match &argument.kind {
            Kind::Value(value) if value.is_struct() => ("Struct", format!("::core::ptr::read(b[{position}].cast())")),
            Kind::Value(value) => ("Scalar", raw_value(value, &format!("v[{position}]"))),
            _ => ("Pointer", format!("b[{position}].cast()")),
        };
        parameters.push(format!("Passed::{passed}({position})"));
        arguments.push(value);
    }
    let mut result = call.result;
    if let Some(position) = result.take_if(|_| signature.made().is_some()) {
        parameters.push(format!("Passed::Pointer({position})"));
        arguments.push(format!("b[{position}].cast()"));
    }
    let (mut entries, mut typed): (Vec<String>, Vec<String>) = (Vec::new(), Vec::new());
    for variant in &call.planned.variants {
        let isa = &variant.isa.name;
        typed.push(format!("super::{name}::kw_isa_{isa} as super::{name}::Entry"));
        entries.push(entry(name, variant, plan));
    }
    let mut made = format!("[{}][variant]({})", typed.join(", "), arguments.join(", "));
    if let Some(position) = result {
        made = format!("::core::ptr::write(b[{position}].cast(), {made})");
    }
    format!(
        "Step {{\n    parameters: &[{}],\n    result: {result:?},\n    entries: [{}].into(),\n    \
         // SAFETY: the harness lays the buffers out as described.\n    call: |variant, v, b| unsafe {{ {made} }},\n}}",
        parameters.join(", "),
        entries.join(", ")
    )
}
