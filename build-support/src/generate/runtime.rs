//! What a crate tells `kernwright-runtime`: a description of each kernel, its `launch`, and the table.
//!
//! In the closures, `w` holds one word for each parameter. The lengths and conditions in them are the CPU wrapper's.

use kernwright_probes::Target;

use super::Contents;
use super::image_name;
use super::{ALLOW_IN_MODULES, cases, checks, doc_comment, indent, raw, types};
use crate::abi::layout;
use crate::manifest::device::{BACKENDS, COMPUTE_UNITS, DeviceSpec, HEXAGON, OPENCL};
use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::number::Class;
use crate::manifest::syntax::signature::{Kind, Length, PackedUse, Slice};
use crate::manifest::syntax::types::Type;
use crate::manifest::types::Packed;

const IMPORTS: &str = "use ::kernwright_runtime::{self as kw_runtime, describe as kw_describe};\n";

/// The items that a crate has once: the table, and the element types, layouts and modules that kernels share.
pub(super) fn shared(plan: &Contents) -> String {
    let kernels = || plan.kernels.iter().map(|planned| &planned.kernel).filter(|kernel| plan.devices.describes(kernel));
    let mut code = String::new();
    if let Some(owner) = &plan.devices.table {
        let safe = kernels().filter(|kernel| !kernel.signature.is_unsafe);
        let entries: String = safe.map(|kernel| format!("        &{}::KERNEL,\n", kernel.name)).collect();
        code += &format!(
            "\n/// This crate's safe kernels, for a runner.\n#[allow(dead_code, unreachable_pub)]\n\
             pub static TABLE: ::kernwright_runtime::Table = ::kernwright_runtime::Table {{\n    \
             owner: {owner:?},\n    kernels: &[\n{entries}    ],\n}};\n"
        );
    }
    if kernels().next().is_none() {
        return code;
    }
    let mut body = format!("{IMPORTS}use super::kernwright_support::Size;\n");
    for element in types::all(&plan.manifest) {
        if !element.is_enum() && element.rust.is_none() && unfit(&element, &plan.target).is_none() {
            body += &element_impls(&element);
        }
    }
    for packed in &plan.manifest.packed {
        body.extend(kernels().find(|kernel| kernel.uses(&packed.name)).map(|user| layout(packed, user)));
    }
    for (position, module) in plan.devices.modules.iter().enumerate() {
        let options = if module.spec.backend == OPENCL { module.options.flags.join(" ") } else { String::new() };
        body += &format!(
            "\npub static MODULE_{position}: kw_describe::Module = kw_describe::Module {{\n    name: {:?},\n    \
             image: include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{}\")),\n    checks: {:?},\n    options: {options:?},\n}};\n",
            module.spec.source,
            image_name(position),
            module.checks
        );
    }
    code + &format!(
        "\n{ALLOW_IN_MODULES}\n#[allow(non_upper_case_globals)]\nmod kernwright_devices {{\n{}}}\n",
        indent(&body)
    )
}

/// Why the runtime cannot call `kernel`, and the way round that.
pub(crate) fn obstacle(kernel: &Kernel, target: &Target) -> Option<(String, &'static str)> {
    if kernel.signature.has_raw_pointers() {
        return Some(("it takes a raw pointer".to_owned(), "give it a length, as in `&[f32; n]`"));
    }
    let mut elements = kernel.signature.kinds().into_iter().filter_map(Kind::element);
    if let Some(problem) = elements.find_map(|element| unfit(element, target)) {
        return Some(problem);
    }
    let mut exprs: Vec<&Expr> = kernel.requires.iter().flat_map(Condition::exprs).collect();
    for (_, slice) in kernel.signature.slices() {
        exprs.extend(slice.length.parts().into_iter().flat_map(Expr::all));
    }
    exprs.extend(kernel.devices.iter().flat_map(DeviceSpec::exprs));
    let field = exprs.into_iter().filter_map(Expr::name).find(|name| name.contains('.'))?;
    Some((format!("it depends on the field `{field}`, which is in a buffer there"), "make that an argument of its own"))
}

/// Why a buffer cannot hold `element`. A buffer's bytes come from anywhere and go anywhere.
fn unfit(element: &Type, target: &Target) -> Option<(String, &'static str)> {
    let name = &element.name;
    if !element.is_struct() {
        None
    } else if element.rust.is_some() {
        Some((format!("`{name}` is the crate's own type"), "remove its `rust` key, and convert to the generated one"))
    } else if element.is_restricted() {
        Some((format!("`{name}` holds a `bool` or an enum"), "make that field an integer, or an argument of its own"))
    } else if layout::Layout::of(element, target).has_padding {
        Some((
            format!("`{name}` has padding"),
            "declare the padding as a field, such as `pad = \"[u8; 2]\"`, here and in C",
        ))
    } else {
        None
    }
}

fn element_impls(element: &Type) -> String {
    let name = &element.name;
    let description = match element.is_struct() {
        true => format!("kw_runtime::Type {{ name: {name:?}, size: ::core::mem::size_of::<Self>(), number: None }}"),
        false => element_type(element),
    };
    format!(
        "
// SAFETY: it is made of numbers, with no padding.
unsafe impl kw_runtime::bytemuck::Zeroable for super::{name} {{}}
// SAFETY: likewise.
unsafe impl kw_runtime::bytemuck::Pod for super::{name} {{}}
// SAFETY: the size is its own, and it is aligned as a number is.
unsafe impl kw_runtime::Element for super::{name} {{
    const TYPE: kw_runtime::Type = {description};
}}
"
    )
}

/// `user` is a kernel that shares the layout, and so has the variants that all of them have.
fn layout(layout: &Packed, user: &Kernel) -> String {
    let spell = |dim: &str| format!("w[{}]", layout.dims.iter().position(|name| name == dim).unwrap_or(0));
    let length = |row: &str| format!("({}).0", checks::size(layout.length(row), &spell));
    let mut arms = String::new();
    for backend in BACKENDS {
        arms += &format!("        ({}, _) => {},\n", processor(backend), length(backend));
    }
    for isa in user.variants.iter().map(|variant| &variant.isa) {
        arms += &format!("        (_, {isa:?}) => {},\n", length(isa));
    }
    format!(
        "\npub static LAYOUT_{name}: kw_describe::Layout = kw_describe::Layout {{\n    name: {name:?},\n    element: {},\n    \
         length: |processor, w| match (processor, super::{}::kw_best().name()) {{\n{arms}        _ => None,\n    }},\n}};\n",
        element_type(&layout.element),
        user.name,
        name = layout.name
    )
}

pub(super) fn processor(backend: &str) -> &'static str {
    match backend {
        OPENCL => "kw_runtime::Processor::OpenCl",
        HEXAGON => "kw_runtime::Processor::Hexagon",
        _ => "kw_runtime::Processor::Cuda",
    }
}

/// The Rust type of a buffer's elements. An enum is its integer there.
pub(super) fn element_path(element: &Type) -> String {
    if element.is_enum() { raw::value_type(element) } else { types::path(element, "super::") }
}

pub(super) fn element_type(element: &Type) -> String {
    if element.is(Class::Half) {
        return format!("kw_runtime::Type::{}", element.name.to_uppercase());
    }
    format!("<{} as kw_runtime::Element>::TYPE", element_path(element))
}

/// The raw number of this type that the word at `position` holds.
fn word(of: &Type, position: usize) -> String {
    match of.name.as_str() {
        "f32" => format!("f32::from_bits(w[{position}] as u32)"),
        "f64" => format!("f64::from_bits(w[{position}])"),
        _ => format!("w[{position}] as {}", raw::value_type(of)),
    }
}

/// The items that go into a kernel's own module.
pub(super) fn kernel(kernel: &Kernel, plan: &Contents) -> String {
    if !plan.devices.describes(kernel) {
        return String::new();
    }
    let writer = Writer { kernel, plan };
    let launch = if plan.devices.code_of(kernel).is_empty() { String::new() } else { writer.launch() };
    format!("\n{IMPORTS}\n{}{launch}", writer.description())
}

/// Spells one kernel's lengths and conditions over its words.
pub(super) struct Writer<'a> {
    pub kernel: &'a Kernel,
    pub plan: &'a Contents,
}

impl Writer<'_> {
    fn position(&self, name: &str) -> usize {
        self.kernel.signature.arguments.iter().position(|argument| argument.name == name).expect("an argument")
    }

    /// The value of a number, or the address of a slice.
    pub fn value(&self, name: &str) -> String {
        if name == COMPUTE_UNITS && self.kernel.signature.argument(name).is_err() {
            return "w[kw_describe::COMPUTE_UNITS]".to_owned();
        }
        let position = self.position(name);
        match &self.kernel.signature.arguments[position].kind {
            Kind::Value(value) => word(value, position),
            _ => format!("w[{position}]"),
        }
    }

    pub fn formula(&self, text: &str, size: &str) -> String {
        format!("kw_describe::Formula {{ text: {text:?}, value: |w| ({size}).0 }}")
    }

    fn slice(&self, element: &Type, access: &str, length: &Length, optional: bool) -> String {
        let size = checks::length(length, &|name| self.value(name));
        let (text, exact, whole) = match length {
            Length::Exactly(length) => (length.to_string(), true, length.name().map(|name| self.position(name))),
            Length::AtLeast(length) => (length.to_string(), false, None),
            Length::Strided { .. } => (length.to_string(), false, None),
        };
        let (element, length) = (element_type(element), self.formula(&text, &size));
        format!(
            "Slice {{ element: {element}, access: kw_describe::Access::{access}, length: {length}, exact: {exact}, \
             whole: {whole:?}, optional: {optional} }}"
        )
    }

    /// A slice of one element, which stands for a struct or a result.
    fn single(&self, element: &Type, access: &str) -> String {
        self.slice(element, access, &Length::Exactly(Expr::Literal(1)), false)
    }

    pub fn condition(&self, condition: &Condition) -> String {
        let (mut holds, each) = (checks::holds(condition, &|name| self.value(name)), condition.slice());
        let each = each.map(|slice| self.position(slice));
        if let Some(position) = each {
            let element = self.kernel.signature.arguments[position].kind.element().expect("a slice of integers");
            holds = format!("{{ let kw_element = {}; {holds} }}", word(element, position));
        }
        format!("kw_describe::Condition {{ text: {:?}, each: {each:?}, holds: |w| {holds} }}", condition.to_string())
    }

    /// The kernel's own, after those that keep each enum to its values.
    fn conditions(&self) -> Vec<String> {
        let mut conditions: Vec<String> = Vec::new();
        for (position, argument) in self.kernel.signature.arguments.iter().enumerate() {
            let (element, each) = match &argument.kind {
                Kind::Value(value) if value.is_enum() => (value, None),
                Kind::Slice(Slice { element, is_uninit: false, .. }) if element.is_enum() => (element, Some(position)),
                _ => continue,
            };
            let values: Vec<i64> = element.values().iter().map(|(_, value)| *value).collect();
            let named: Vec<String> = element.values().iter().map(|(name, value)| format!("{value} ({name})")).collect();
            let text = format!("{}{} is one of {}", argument.name, each.map_or("", |_| "[..]"), named.join(", "));
            let holds = format!("{values:?}.contains(&({}))", word(element, position));
            conditions.push(format!("kw_describe::Condition {{ text: {text:?}, each: {each:?}, holds: |w| {holds} }}"));
        }
        conditions.extend(self.kernel.requires.iter().map(|condition| self.condition(condition)));
        conditions
    }

    fn packed(&self, packed: &PackedUse, access: &str) -> String {
        let dims: Vec<usize> = packed.dims.iter().map(|dim| self.position(dim)).collect();
        format!(
            "Packed {{ layout: &super::kernwright_devices::LAYOUT_{}, access: kw_describe::Access::{access}, dims: &{dims:?} }}",
            packed.layout
        )
    }

    fn description(&self) -> String {
        let (name, signature) = (&self.kernel.name, &self.kernel.signature);
        let parameter = |name: &str, shape: String| {
            format!("        kw_describe::Parameter {{ name: {name:?}, shape: kw_describe::Shape::{shape} }},\n")
        };
        let pointer = |position: usize| format!("::core::ptr::with_exposed_provenance_mut(w[{position}] as usize)");
        let (mut parameters, mut arguments, mut result) = (String::new(), Vec::<String>::new(), String::new());
        for (position, argument) in signature.arguments.iter().enumerate() {
            let (shape, value) = match &argument.kind {
                Kind::Value(value) if value.is_struct() => {
                    (self.single(value, "Read"), format!("::core::ptr::read({})", pointer(position)))
                }
                Kind::Value(value) => (format!("Scalar({})", element_type(value)), word(value, position)),
                Kind::Slice(Slice { mutable, element, length, is_optional, .. }) => {
                    let mut first = pointer(position);
                    if let Some(offset) = checks::first_row(length, &|name| self.value(name)) {
                        first = format!("support::skip({first}, {offset})");
                    }
                    (self.slice(element, if *mutable { "Write" } else { "Read" }, length, *is_optional), first)
                }
                Kind::Packed(packed) => (self.packed(packed, "Read"), pointer(position)),
                Kind::Pointer { .. } => unreachable!("planning found no `obstacle`"),
            };
            parameters += &parameter(&argument.name, shape);
            arguments.push(value);
        }
        if let Some(value) = signature.returned_value() {
            parameters += &parameter("return", self.single(value, "Return"));
            result = format!("*{} = ", pointer(arguments.len()));
        }
        if let Some(packed) = signature.made() {
            parameters += &parameter("return", self.packed(packed, "Return"));
            arguments.push(pointer(arguments.len()));
        }
        let conditions: String = self.conditions().iter().map(|condition| format!("        {condition},\n")).collect();
        let code = self.plan.devices.code_of(self.kernel);
        let devices: String = code.iter().map(|(backend, built)| cases::device_code(self, backend, built)).collect();
        let devices = indent(&indent(&devices));
        // An unsafe kernel's description stays private, where only its unsafe `launch` can reach it.
        let visibility = if signature.is_unsafe { "" } else { "pub " };
        format!(
            "/// This kernel, as `kernwright-runtime` sees it.
// SAFETY: the description is made from the signature, within which the kernel promises to stay.
{visibility}static KERNEL: kw_runtime::Kernel = unsafe {{ kw_runtime::Kernel::new(kw_describe::Description {{
    name: {name:?},
    parameters: &[\n{parameters}    ],
    conditions: &[\n{conditions}    ],
    selected: || (self::kw_best().index, self::kw_best().name()),
    call: |variant, w| {{ {result}(KW_ALL[variant].entry)({}); }},
    devices: &[\n{devices}    ],
}}) }};
",
            arguments.join(", ")
        )
    }

    fn launch(&self) -> String {
        let (name, signature) = (&self.kernel.name, &self.kernel.signature);
        let unused =
            |name: &'static str| if signature.argument(name).is_ok() { format!("kw_{name}") } else { name.to_owned() };
        let queue = unused("queue");
        let mut launch =
            Launch { parameters: format!("    {queue}: &::kernwright_runtime::Queue,\n"), ..Launch::default() };
        let packed = |packed: &PackedUse| format!("::kernwright_runtime::Packed<super::{}>", packed.layout);
        for argument in &signature.arguments {
            let name = &argument.name;
            match &argument.kind {
                Kind::Value(_) if signature.supplier(name).is_some() => launch.pass("inferred()"),
                Kind::Value(value) => launch.take_value(name, value, &queue),
                Kind::Slice(slice) => launch.take_slice(name, &slice.element, slice.mutable, slice.is_optional),
                Kind::Packed(layout) => {
                    launch.take(name, &format!("&'a {}", packed(layout)), &format!("packed({name})"))
                }
                Kind::Pointer { .. } => unreachable!("planning found no `obstacle`"),
            }
        }
        let mut doc = format!("Enqueues `{name}` on a device, and returns without waiting for it.");
        if let Some(value) = signature.returned_value() {
            launch.take_slice(&unused("result"), value, true, false);
            doc += " The last argument has one element, which receives the result.";
        }
        let Launch { parameters, uploads, arguments } = launch;
        doc += "\n\n# Errors\n\nWhere the CPU function would panic, if a buffer belongs to another device, or if the driver fails.";
        if signature.is_unsafe {
            doc += "\n\n# Safety\n\nThe caller must meet the kernel's contract.";
        }
        let (method, returns) = signature.made().map_or(("launch", "()".to_owned()), |made| ("pack", packed(made)));
        format!(
            "\n{}#[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]\n\
             pub {}fn launch<'a>(\n{parameters}) -> ::kernwright_runtime::Result<{returns}> {{\n{uploads}    \
             {queue}.{method}(&KERNEL, &mut [\n{arguments}    ])\n}}\n",
            doc_comment(&doc),
            if signature.is_unsafe { "unsafe " } else { "" }
        )
    }
}

/// The pieces of a `launch` function.
#[derive(Default)]
struct Launch {
    parameters: String,
    uploads: String,
    arguments: String,
}

impl Launch {
    /// `argument` is a call of one of `Argument`'s functions.
    fn pass(&mut self, argument: &str) {
        self.arguments += &format!("        kw_runtime::Argument::{argument},\n");
    }

    fn take(&mut self, name: &str, kind: &str, argument: &str) {
        self.parameters += &format!("    {name}: {kind},\n");
        self.pass(argument);
    }

    fn take_value(&mut self, name: &str, value: &Type, queue: &str) {
        let argument = if value.is_struct() {
            self.uploads += &format!("    let {name} = {queue}.upload(&[{name}])?;\n");
            format!("slice(&{name})")
        } else if value.is_enum() {
            format!("scalar({})", raw::lower(value, name))
        } else {
            format!("scalar({name})")
        };
        self.take(name, &types::path(value, "super::"), &argument);
    }

    fn take_slice(&mut self, name: &str, element: &Type, mutable: bool, is_optional: bool) {
        let (kind, suffix) = if mutable { ("SliceMut", "_mut") } else { ("Slice", "") };
        let slice = format!("::kernwright_runtime::{kind}<'a, {}>", element_path(element));
        if is_optional {
            self.take(name, &format!("Option<{slice}>"), &format!("optional{suffix}({name})"));
        } else {
            self.take(name, &format!("impl ::core::convert::Into<{slice}>"), &format!("slice{suffix}({name})"));
        }
    }
}
