//! A kernel's arguments in their two forms, Rust's and the raw one of native code, and the way from each to the other.
//!
//! A raw value is a plain number or a struct: `bool`, an enum and a half float travel as integers. This code is for a
//! module beside the generated types.

use kernwright_probes::Target;

use super::{checks, types};
use crate::abi::{Lowered, Passed};
use crate::manifest::syntax::number::{Class, U8, U16};
use crate::manifest::syntax::signature::{Kind, Signature, Slice};
use crate::manifest::syntax::types::Type;

/// The type that the Rust caller sees. `scope` leads to the generated types.
pub(super) fn rust_type(kind: &Kind, scope: &str) -> String {
    match kind {
        Kind::Value(value) => types::path(value, scope),
        Kind::Packed(packed) => format!("{scope}{}", packed.layout),
        Kind::Pointer { mutable, element } => pointer_type(*mutable, element.as_ref(), scope),
        Kind::Slice(slice) => {
            let mut spelled = types::path(&slice.element, scope);
            if slice.is_uninit {
                spelled = format!("::core::mem::MaybeUninit<{spelled}>");
            }
            if !slice.is_single {
                spelled = format!("[{spelled}]");
            }
            spelled = format!("&{}{spelled}", if slice.mutable { "mut " } else { "" });
            if slice.is_optional { format!("Option<{spelled}>") } else { spelled }
        }
    }
}

fn pointer_type(mutable: bool, element: Option<&Type>, scope: &str) -> String {
    let element = element.map_or("::core::ffi::c_void".to_owned(), |element| types::path(element, scope));
    format!("*{} {element}", if mutable { "mut" } else { "const" })
}

pub(super) fn value_type(value: &Type) -> String {
    match value.number() {
        None => types::path(value, "super::"),
        Some(number) if number.class == Class::Bool => U8.rust.to_owned(),
        Some(number) if number.class == Class::Half => U16.rust.to_owned(),
        Some(number) => number.rust.to_owned(),
    }
}

fn raw_type(passed: Passed) -> String {
    match passed {
        Passed::Value(value) => value_type(value),
        Passed::Pointer { mutable, element } => pointer_type(mutable, element, "super::"),
        Passed::Local(_) => unreachable!("only a device has such memory"),
    }
}

/// The raw function's parameters in brackets, and its result. A struct comes back as bytes that may be no value yet.
pub(super) fn header(signature: &Signature) -> String {
    let lowered = Lowered::for_cpu(signature);
    let parameters = lowered.parameters.iter();
    let parameters: Vec<String> =
        parameters.map(|parameter| format!("{}: {}", parameter.name, raw_type(parameter.passed))).collect();
    let returns = match lowered.returns {
        None => String::new(),
        Some(Passed::Value(value)) if value.is_struct() => {
            format!(" -> ::core::mem::MaybeUninit<{}>", value_type(value))
        }
        Some(passed) => format!(" -> {}", raw_type(passed)),
    };
    format!("({}){returns}", parameters.join(", "))
}

/// The raw parameters, as the arguments of a call.
pub(super) fn names(signature: &Signature) -> String {
    let names: Vec<&str> = Lowered::for_cpu(signature).parameters.iter().map(|parameter| parameter.name).collect();
    names.join(", ")
}

/// How a function with the raw parameters spells an integer or an address, inside an `unsafe` block.
pub(super) fn spell(signature: &Signature, name: &str) -> String {
    let is_slice = |name: &str| signature.slices().iter().any(|(slice, _)| *slice == name);
    match name.split_once('.') {
        Some((holder, _)) if is_slice(holder) => {
            checks::in_wrapper(signature, name).replacen(holder, &format!("(*{holder})"), 1)
        }
        None if is_slice(name) => format!("{name} as usize"),
        _ => checks::in_wrapper(signature, name),
    }
}

/// `held`, which is a Rust value of this type, in its raw form.
pub(super) fn lower(value: &Type, held: &str) -> String {
    if value.is(Class::Half) {
        format!("{held}.to_bits()")
    } else if value.is_restricted() && !value.is_struct() {
        format!("{held} as {}", value_type(value))
    } else {
        held.to_owned()
    }
}

/// The reverse, inside an `unsafe` block. An enum's integer must be one of its values.
pub(super) fn lift(value: &Type, held: &str) -> String {
    let path = types::path(value, "super::");
    if value.is(Class::Half) {
        format!("<{path}>::from_bits({held})")
    } else if value.is(Class::Bool) {
        format!("{held} != 0")
    } else if value.is_enum() {
        format!("::core::mem::transmute::<{}, {path}>({held})", value_type(value))
    } else {
        held.to_owned()
    }
}

/// The statements, inside an `unsafe` block, that call `kw_entry` with the Rust arguments and give the Rust result.
pub(super) fn call(kernel: &str, signature: &Signature, target: &Target) -> String {
    let (mut code, mut arguments, mut settled) = (String::new(), Vec::<String>::new(), Vec::<String>::new());
    for (position, argument) in signature.arguments.iter().enumerate() {
        let name = &argument.name;
        arguments.push(match &argument.kind {
            Kind::Value(value) => lower(value, name),
            Kind::Pointer { .. } => name.clone(),
            Kind::Packed(_) => format!("{name}.0.as_ptr()"),
            Kind::Slice(slice) => {
                if slice.mutable && slice.element.is_restricted() && !slice.is_uninit {
                    code += &format!("let kw_length_{position} = {};\n", count(name, slice));
                    settled.push(settle(signature, name, position, slice, target));
                }
                code += &format!("let kw_{position} = {};\n", checks::pointer(signature, name, slice, slice.mutable));
                format!("kw_{position}{}", if slice.is_uninit { ".cast()" } else { "" })
            }
        });
    }
    if signature.made().is_some() {
        arguments.push("kw_packed.as_mut_ptr()".to_owned());
    }
    let call = format!("kw_entry({})", arguments.join(", "));
    if let Some(value) = signature.returned_value().filter(|value| value.is_restricted()) {
        let fields = types::restricted(value, target);
        settled.push(format!("support::settle(\"return\", &raw mut kw_result, 1, {fields})"));
    }
    let mut result = call.clone();
    if !settled.is_empty() || signature.made().is_some() {
        code += &format!("let mut kw_result = {call};\n");
        result = "kw_result".to_owned();
    }
    if !settled.is_empty() {
        // Every output is a value again before anything can panic.
        code += &format!("for kw_check in [{}] {{\n    kw_check.or_panic({kernel:?});\n}}\n", settled.join(", "));
    }
    code + &match &signature.returns {
        Some(Kind::Packed(made)) => format!("super::{}(kw_packed)\n", made.layout),
        Some(Kind::Value(value)) if value.is_struct() => format!("{result}.assume_init()\n"),
        Some(Kind::Value(value)) => format!("{}\n", lift(value, &result)),
        _ => format!("{result}\n"),
    }
}

/// How many elements the argument `name` has.
fn count(name: &str, slice: &Slice) -> String {
    match (slice.is_optional, slice.is_single) {
        (false, true) => "1".to_owned(),
        (false, false) => format!("{name}.len()"),
        (true, true) => format!("usize::from({name}.is_some())"),
        (true, false) => format!("{name}.as_deref().map_or(0, <[_]>::len)"),
    }
}

fn settle(signature: &Signature, name: &str, position: usize, slice: &Slice, target: &Target) -> String {
    let mut start = format!("kw_{position}");
    if let Some(offset) = checks::first_row(&slice.length, &|name| checks::in_wrapper(signature, name)) {
        start += &format!(".wrapping_sub({offset})");
    }
    format!("support::settle({name:?}, {start}, kw_length_{position}, {})", types::restricted(&slice.element, target))
}

/// The statements, inside an `unsafe` block, that call the Rust function at `path` with the raw arguments.
pub(super) fn call_rust(path: &str, signature: &Signature) -> String {
    let mut arguments: Vec<String> = Vec::new();
    let mut code = String::new();
    for (position, argument) in signature.passed().into_iter().enumerate() {
        let lifted = match &argument.kind {
            Kind::Value(value) => lift(value, &argument.name),
            Kind::Slice(slice) => lift_slice(signature, &argument.name, slice),
            Kind::Pointer { .. } | Kind::Packed(_) => argument.name.clone(),
        };
        code += &format!("let kw_{position}: {} = {lifted};\n", rust_type(&argument.kind, "super::"));
        arguments.push(format!("kw_{position}"));
    }
    let returns = signature.returns.as_ref().map_or("()".to_owned(), |kind| rust_type(kind, "super::"));
    code += &format!("let kw_result: {returns} = {path}({});\n", arguments.join(", "));
    code + &match signature.returned_value() {
        Some(value) if value.is_struct() => "::core::mem::MaybeUninit::new(kw_result)\n".to_owned(),
        Some(value) => format!("{}\n", lower(value, "kw_result")),
        None => "kw_result\n".to_owned(),
    }
}

fn lift_slice(signature: &Signature, name: &str, slice: &Slice) -> String {
    let spell = |name: &str| spell(signature, name);
    let mut start = name.to_owned();
    if let Some(offset) = checks::first_row(&slice.length, &spell) {
        start += &format!(".sub({offset})");
    }
    if slice.is_uninit {
        start += ".cast()";
    }
    let length = format!("({}).0.expect(\"a length that was checked\")", checks::length(&slice.length, &spell));
    let reference = match (slice.is_single, slice.mutable) {
        (true, true) => format!("&mut *{start}"),
        (true, false) => format!("&*{start}"),
        (false, true) => format!("::core::slice::from_raw_parts_mut({start}, {length})"),
        (false, false) => format!("::core::slice::from_raw_parts({start}, {length})"),
    };
    if slice.is_optional { format!("if {name}.is_null() {{ None }} else {{ Some({reference}) }}") } else { reference }
}
