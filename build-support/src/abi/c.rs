//! C that makes the compiler check a definition against its signature.
//!
//! It follows the source rather than leading it, so that it changes nothing in the source's meaning and can use the
//! source's own types.

use crate::manifest::Manifest;
use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::number::Number;
use crate::manifest::syntax::signature::{Kind, Returns};
use crate::manifest::types::Record;

pub(crate) fn prototypes(kernels: &[&Kernel], manifest: &Manifest) -> String {
    let mut records: Vec<&Record> = Vec::new();
    let mut c_type = |element: &str| match manifest.record(element) {
        Some(record) => {
            if !records.iter().any(|seen| seen.name == record.name) {
                records.push(record);
            }
            record.c_name.clone()
        }
        None => Number::parse(element).map_or("void", |number| number.c).to_owned(),
    };
    let packed_element = |layout: &str| manifest.layout(layout).map_or("", |layout| &layout.element);

    let mut text =
        String::from("#include <stddef.h>\n#include <stdint.h>\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    for kernel in kernels {
        let mut parameters: Vec<String> = Vec::new();
        for argument in &kernel.signature.arguments {
            parameters.push(match &argument.kind {
                Kind::Scalar(number) => number.c.to_owned(),
                Kind::Slice { mutable: true, element, .. } => format!("{} *", c_type(element)),
                Kind::Slice { element, .. } => format!("const {} *", c_type(element)),
                Kind::Packed(packed) => format!("const {} *", c_type(packed_element(&packed.layout))),
            });
        }
        parameters.extend(kernel.signature.made().map(|made| format!("{} *", c_type(packed_element(&made.layout)))));
        let returns = if let Returns::Scalar(number) = kernel.signature.returns { number.c } else { "void" };
        let parameters = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
        let name = &kernel.name;
        text += &format!("#line 1 \"<signature of {name} in kernels.toml>\"\n{returns} {name}({parameters});\n");
    }
    text.extend(records.into_iter().map(layout_checks));
    text + "#ifdef __cplusplus\n}\n#endif\n"
}

/// An array of negative size is an error in every standard of C, and its name is the message.
pub(crate) fn layout_checks(record: &Record) -> String {
    let (name, c_name) = (&record.name, &record.c_name);
    let require =
        |what: &str, holds: &str| format!("typedef char {what}_differs_from_the_manifest[{holds} ? 1 : -1];\n");
    let alignment = record.fields.iter().filter_map(|field| field.number.bytes).max().unwrap_or(1);
    let mut text = format!("#line 1 \"<type {name} in kernels.toml>\"\n");
    text += &require(&format!("size_of_{name}"), &format!("sizeof({c_name}) == {}", record.bytes));
    text += &require(&format!("alignment_of_{name}"), &format!("__alignof({c_name}) <= {alignment}"));
    for field in &record.fields {
        let (member, label) = (&field.name, format!("{name}_{}", field.name));
        let count = field.count.map(|count| format!("[{count}]")).unwrap_or_default();
        text += &require(&format!("offset_of_{label}"), &format!("offsetof({c_name}, {member}) == {}", field.offset));
        text += &format!(
            "#if defined(__GNUC__) || defined(__clang__)\nextern __typeof__((({c_name} *)0)->{member}) type_of_{label};\n\
             extern {} type_of_{label}{count};\n#endif\n",
            field.number.c
        );
    }
    text
}
