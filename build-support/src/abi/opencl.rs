//! OpenCL C that makes a compiler check definitions against their signatures.

use kernwright_probes::Target;

use crate::manifest::Manifest;
use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::signature::{Kind, Returns};
use crate::manifest::types::Record;

/// What follows a source that defines `entries`: each is a kernel, and the name of its function.
pub(crate) fn checks(entries: &[(&Kernel, &str)], manifest: &Manifest, target: &Target) -> String {
    let mut text = String::new();
    let mut records: Vec<&Record> = Vec::new();
    for (kernel, entry) in entries {
        let parameters = parameters(kernel, manifest, target, &mut records).join(", ");
        let name = &kernel.name;
        text += &format!("#line 1 \"<signature of {name} in kernels.toml>\"\n__kernel void {entry}({parameters});\n");
    }
    text.extend(records.into_iter().map(layout_checks));
    text
}

/// A call of each entry, which compiles only if the source before it defines that entry.
pub(crate) fn calls(entries: &[(&Kernel, &str)], manifest: &Manifest, target: &Target) -> String {
    let mut text = String::new();
    for (kernel, entry) in entries {
        let zeros = vec!["0"; parameters(kernel, manifest, target, &mut Vec::new()).len()].join(", ");
        let name = &kernel.name;
        text += &format!("#line 1 \"<signature of {name} in kernels.toml>\"\n");
        text += &format!("__kernel void kernwright_call_{name}(void) {{ {entry}({zeros}); }}\n");
    }
    text
}

/// The types of a kernel's parameters. Structs among them are added to `records`.
fn parameters<'a>(
    kernel: &Kernel,
    manifest: &'a Manifest,
    target: &Target,
    records: &mut Vec<&'a Record>,
) -> Vec<String> {
    let mut pointer = |element: &str, mutable: bool| {
        let name = match manifest.record(element) {
            Some(record) => {
                if !records.iter().any(|seen| seen.name == record.name) {
                    records.push(record);
                }
                record.c_name.as_str()
            }
            // A buffer holds the host's own `usize`.
            None => number_name(&element.replace("size", &target.pointer_width.to_string())),
        };
        format!("__global {}{name} *", if mutable { "" } else { "const " })
    };
    let element_of = |layout: &str| manifest.layout(layout).map_or("", |layout| &layout.element);
    let mut types: Vec<String> = Vec::new();
    for argument in &kernel.signature.arguments {
        types.push(match &argument.kind {
            Kind::Scalar(number) => number_name(number.rust).to_owned(),
            Kind::Slice { mutable, element, .. } => pointer(element, *mutable),
            Kind::Packed(packed) => pointer(element_of(&packed.layout), false),
        });
    }
    match &kernel.signature.returns {
        Returns::Nothing => {}
        Returns::Scalar(number) => types.push(pointer(number.rust, true)),
        Returns::Packed(packed) => types.push(pointer(element_of(&packed.layout), true)),
    }
    types
}

fn number_name(rust: &str) -> &'static str {
    match rust {
        "u8" => "uchar",
        "u16" => "ushort",
        "u32" => "uint",
        "i8" => "char",
        "i16" => "short",
        "i32" => "int",
        "i64" | "isize" => "long",
        "f32" => "float",
        "f64" => "double",
        _ => "ulong",
    }
}

/// An array of negative size is an error to every compiler, and its name is the message.
fn layout_checks(record: &Record) -> String {
    let (name, c_name) = (&record.name, &record.c_name);
    let require =
        |what: String, holds: String| format!("typedef char {what}_differs_from_the_manifest[{holds} ? 1 : -1];\n");
    let mut text = format!("#line 1 \"<type {name} in kernels.toml>\"\n");
    text += &require(format!("size_of_{name}"), format!("sizeof({c_name}) == {}", record.bytes));
    text += "#ifdef __clang__\n";
    for field in &record.fields {
        let offset = format!("__builtin_offsetof({c_name}, {}) == {}", field.name, field.offset);
        text += &require(format!("offset_of_{name}_{}", field.name), offset);
    }
    text + "#endif\n"
}
