//! What a crate tells `kernwright-runtime`: a description of each kernel, its `launch`, and the table.
//!
//! In the closures, `w` holds one word for each parameter. The lengths and conditions in them are the CPU wrapper's.

use super::Contents;
use super::image_name;
use super::{ALLOW_IN_MODULES, checks, doc_comment, element_path, indent};
use crate::manifest::device::{CUDA, DeviceSpec, OPENCL};
use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::signature::{Kind, Length, PackedUse, Returns};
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
    for name in plan.manifest.records.iter().map(|record| &record.name) {
        body += &format!(
            "
// SAFETY: its fields are numbers, with no padding.
unsafe impl kw_runtime::bytemuck::Zeroable for super::{name} {{}}
// SAFETY: likewise.
unsafe impl kw_runtime::bytemuck::Pod for super::{name} {{}}
// SAFETY: the size is its own, and it is aligned as a number is.
unsafe impl kw_runtime::Element for super::{name} {{
    const TYPE: kw_runtime::Type = kw_runtime::Type {{ name: {name:?}, size: ::core::mem::size_of::<Self>(), number: None }};
}}
"
        );
    }
    for packed in &plan.manifest.packed {
        body.extend(kernels().find(|kernel| kernel.uses(&packed.name)).map(|user| layout(packed, user, plan)));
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

/// `user` is a kernel that shares the layout, and so has the variants that all of them have.
fn layout(layout: &Packed, user: &Kernel, plan: &Contents) -> String {
    let spell = |dim: &str| format!("w[{}]", layout.dims.iter().position(|name| name == dim).unwrap_or(0));
    let length = |row: &str| format!("({}).0", checks::size(layout.length(row), &spell));
    let mut arms = String::new();
    for backend in [CUDA, OPENCL] {
        arms += &format!("        ({}, _) => {},\n", processor(backend), length(backend));
    }
    for isa in user.variants.iter().map(|variant| &variant.isa) {
        arms += &format!("        (_, {isa:?}) => {},\n", length(isa));
    }
    format!(
        "\npub static LAYOUT_{name}: kw_describe::Layout = kw_describe::Layout {{\n    name: {name:?},\n    element: {},\n    \
         length: |processor, w| match (processor, super::{}::selected().name()) {{\n{arms}        _ => None,\n    }},\n}};\n",
        element_type(&layout.element, plan),
        user.name,
        name = layout.name
    )
}

fn processor(backend: &str) -> &'static str {
    if backend == OPENCL { "kw_runtime::Processor::OpenCl" } else { "kw_runtime::Processor::Cuda" }
}

fn element_type(element: &str, plan: &Contents) -> String {
    format!("<{} as kw_runtime::Element>::TYPE", element_path(element, &plan.manifest))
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

struct Writer<'a> {
    kernel: &'a Kernel,
    plan: &'a Contents,
}

impl Writer<'_> {
    fn position(&self, name: &str) -> usize {
        self.kernel.signature.arguments.iter().position(|argument| argument.name == name).unwrap_or(0)
    }

    /// The value of a number, or of the element that stands in a slice's place.
    fn value(&self, name: &str) -> String {
        let position = self.position(name);
        let number = match &self.kernel.signature.arguments[position].kind {
            Kind::Scalar(number) => number.rust,
            Kind::Slice { element, .. } => element,
            Kind::Packed(_) => "usize",
        };
        match number {
            "f32" => format!("f32::from_bits(w[{position}] as u32)"),
            "f64" => format!("f64::from_bits(w[{position}])"),
            integer => format!("w[{position}] as {integer}"),
        }
    }

    fn formula(&self, text: &str, size: &str) -> String {
        format!("kw_describe::Formula {{ text: {text:?}, value: |w| ({size}).0 }}")
    }

    fn slice(&self, element: &str, access: &str, length: &Length) -> String {
        let size = checks::length(length, &|name| self.value(name));
        let (text, exact, whole) = match length {
            Length::Exactly(length) => (length.to_string(), true, length.name().map(|name| self.position(name))),
            Length::AtLeast(length) => (length.to_string(), false, None),
            Length::Strided { .. } => (checks::formula(length), false, None),
        };
        let (element, length) = (element_type(element, self.plan), self.formula(&text, &size));
        format!(
            "Slice {{ element: {element}, access: kw_describe::Access::{access}, length: {length}, exact: {exact}, whole: {whole:?}, optional: false }}"
        )
    }

    fn packed(&self, packed: &PackedUse, access: &str) -> String {
        let dims: Vec<usize> = packed.dims.iter().map(|dim| self.position(dim)).collect();
        format!(
            "Packed {{ layout: &super::kernwright_devices::LAYOUT_{}, access: kw_describe::Access::{access}, dims: &{dims:?} }}",
            packed.layout
        )
    }

    fn device_code(&self, module: usize, spec: &DeviceSpec, entry: &str) -> String {
        let size = |size: &Expr| self.formula(&size.to_string(), &checks::size(size, &|name| self.value(name)));
        let global: Vec<String> = spec.global.iter().map(size).collect();
        let local: Vec<String> = spec.local.iter().map(|&items| size(&Expr::Literal(items as _))).collect();
        format!(
            "        kw_describe::DeviceCode {{ processor: {}, cases: &[kw_describe::Case {{ name: \"default\", requires: &[], \
             prefer: &[], device: None, scratch: &[], steps: &[kw_describe::Step {{ \
             module: &super::kernwright_devices::MODULE_{module}, name: {:?}, entry: {entry:?}, \
             global: &[{}], local: &[{}], shared: None }}] }}] }},\n",
            processor(spec.backend),
            self.kernel.name,
            global.join(", "),
            local.join(", ")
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
                Kind::Scalar(number) => {
                    (format!("Scalar({})", element_type(number.rust, self.plan)), self.value(&argument.name))
                }
                Kind::Slice { mutable, element, length } => {
                    (self.slice(element, if *mutable { "Write" } else { "Read" }, length), pointer(position))
                }
                Kind::Packed(packed) => (self.packed(packed, "Read"), pointer(position)),
            };
            parameters += &parameter(&argument.name, shape);
            arguments.push(value);
        }
        match &signature.returns {
            Returns::Nothing => {}
            Returns::Scalar(number) => {
                parameters +=
                    &parameter("return", self.slice(number.rust, "Return", &Length::Exactly(Expr::Literal(1))));
                result = format!("*{} = ", pointer(arguments.len()));
            }
            Returns::Packed(packed) => {
                parameters += &parameter("return", self.packed(packed, "Return"));
                arguments.push(pointer(arguments.len()));
            }
        }
        let mut conditions = String::new();
        for condition in &self.kernel.requires {
            let element = condition.slice().map(|slice| format!("let kw_element = {}; ", self.value(slice)));
            conditions += &format!(
                "        kw_describe::Condition {{ text: {:?}, each: {:?}, holds: |w| {{ {}{} }} }},\n",
                condition.to_string(),
                condition.slice().map(|slice| self.position(slice)),
                element.unwrap_or_default(),
                checks::holds(condition, &|name| self.value(name))
            );
        }
        let code = self.plan.devices.code_of(self.kernel);
        let devices: String =
            code.into_iter().map(|(module, spec, entry)| self.device_code(module, spec, entry)).collect();
        // An unsafe kernel's description stays private, where only its unsafe `launch` can reach it.
        let visibility = if signature.is_unsafe { "" } else { "pub " };
        format!(
            "/// This kernel, as `kernwright-runtime` sees it.
// SAFETY: the description is made from the signature, within which the kernel promises to stay.
{visibility}static KERNEL: kw_runtime::Kernel = unsafe {{ kw_runtime::Kernel::new(kw_describe::Description {{
    name: {name:?},
    parameters: &[\n{parameters}    ],
    conditions: &[\n{conditions}    ],
    selected: || (self::selected().index, self::selected().name()),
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
        let (mut parameters, mut arguments) = (format!("    {queue}: &::kernwright_runtime::Queue,\n"), String::new());
        let mut add = |name: &str, kind: String, constructor: &str| {
            parameters += &if kind.is_empty() { kind } else { format!("    {name}: {kind},\n") };
            arguments += &format!("        kw_runtime::Argument::{constructor}({name}),\n");
        };
        let slice = |element: &str, mutable: bool| {
            let (kind, element) =
                (if mutable { "SliceMut" } else { "Slice" }, element_path(element, &self.plan.manifest));
            format!("impl ::core::convert::Into<::kernwright_runtime::{kind}<'a, {element}>>")
        };
        let packed = |packed: &PackedUse| format!("::kernwright_runtime::Packed<super::{}>", packed.layout);
        for argument in &signature.arguments {
            match &argument.kind {
                Kind::Scalar(_) if signature.supplier(&argument.name).is_some() => add("", String::new(), "inferred"),
                Kind::Scalar(number) => add(&argument.name, number.rust.to_owned(), "scalar"),
                Kind::Slice { mutable: true, element, .. } => add(&argument.name, slice(element, true), "slice_mut"),
                Kind::Slice { element, .. } => add(&argument.name, slice(element, false), "slice"),
                Kind::Packed(layout) => add(&argument.name, format!("&'a {}", packed(layout)), "packed"),
            }
        }
        let mut doc = format!("Enqueues `{name}` on a device, and returns without waiting for it.");
        if let Returns::Scalar(number) = signature.returns {
            add(&unused("result"), slice(number.rust, true), "slice_mut");
            doc += " The last argument has one element, which receives the result.";
        }
        doc += "\n\n# Errors\n\nWhere the CPU function would panic, if a buffer belongs to another device, or if the driver fails.";
        if signature.is_unsafe {
            doc += "\n\n# Safety\n\nThe caller must meet the kernel's contract.";
        }
        let (method, returns) = signature.made().map_or(("launch", "()".to_owned()), |made| ("pack", packed(made)));
        format!(
            "\n{}#[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]\n\
             pub {}fn launch<'a>(\n{parameters}) -> ::kernwright_runtime::Result<{returns}> {{\n    \
             {queue}.{method}(&KERNEL, &mut [\n{arguments}    ])\n}}\n",
            doc_comment(&doc),
            if signature.is_unsafe { "unsafe " } else { "" }
        )
    }
}
