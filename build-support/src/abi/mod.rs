//! A kernel's signature as each language spells it, and the code that makes their compilers check it.

pub(crate) mod c;
pub(crate) mod cuda;
#[cfg(feature = "devices")]
pub(crate) mod hexagon;
pub(crate) mod layout;
pub(crate) mod opencl;

use kernwright_probes::Target;

use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::number::{Class, Number};
use crate::manifest::syntax::signature::{Kind, Signature};
use crate::manifest::syntax::types::Type;

/// A function in native code, which must match a kernel's signature.
pub(crate) struct Definition<'a> {
    pub kernel: &'a Kernel,
    /// Its name in the source.
    pub name: &'a str,
    /// What it takes after the kernel's own parameters.
    pub extra: Vec<Parameter<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub passed: Passed<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Passed<'a> {
    Value(&'a Type),
    /// The element is `None` for `void`.
    Pointer {
        mutable: bool,
        element: Option<&'a Type>,
    },
    /// A pointer to a work-group's memory, in OpenCL.
    Local(&'a Type),
}

/// A signature as native code sees it.
pub(crate) struct Lowered<'a> {
    pub parameters: Vec<Parameter<'a>>,
    pub returns: Option<Passed<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    C,
    OpenCl,
    Cuda,
}

impl<'a> Lowered<'a> {
    /// A packed result is written through a last parameter.
    pub fn for_cpu(signature: &'a Signature) -> Self {
        let parameters = signature.arguments.iter();
        let mut parameters: Vec<Parameter> =
            parameters.map(|argument| Parameter { name: &argument.name, passed: passed(&argument.kind) }).collect();
        let Some(made) = signature.made() else {
            return Self { parameters, returns: signature.returns.as_ref().map(passed) };
        };
        parameters.push(Parameter { name: "kw_packed", passed: Passed::to(&made.element, true) });
        Self { parameters, returns: None }
    }

    /// Any result is written through a last parameter, and a struct is read through a pointer.
    fn for_device(definition: &Definition<'a>) -> Self {
        let signature = &definition.kernel.signature;
        let mut parameters = Self::for_cpu(signature).parameters;
        for parameter in &mut parameters {
            match parameter.passed {
                Passed::Value(value) if value.is_struct() => parameter.passed = Passed::to(value, false),
                _ if parameter.name == "kw_packed" => parameter.name = "result",
                _ => {}
            }
        }
        if let Some(value) = signature.returned_value() {
            parameters.push(Parameter { name: "result", passed: Passed::to(value, true) });
        }
        parameters.extend_from_slice(&definition.extra);
        Self { parameters, returns: None }
    }
}

fn passed(kind: &Kind) -> Passed<'_> {
    match kind {
        Kind::Value(value) => Passed::Value(value),
        Kind::Slice(slice) => Passed::to(&slice.element, slice.mutable),
        Kind::Packed(packed) => Passed::to(&packed.element, false),
        Kind::Pointer { mutable, element } => Passed::Pointer { mutable: *mutable, element: element.as_ref() },
    }
}

impl<'a> Passed<'a> {
    pub fn to(element: &'a Type, mutable: bool) -> Self {
        Self::Pointer { mutable, element: Some(element) }
    }

    fn element(self) -> Option<&'a Type> {
        match self {
            Self::Value(value) | Self::Local(value) => Some(value),
            Self::Pointer { element, .. } => element,
        }
    }
}

impl<'a> Definition<'a> {
    pub fn new(kernel: &'a Kernel, name: &'a str) -> Self {
        Self { kernel, name, extra: Vec::new() }
    }

    /// What a compiler gives as the file's name, in its messages on this definition's check.
    pub fn label(&self) -> String {
        format!("<signature of {} in kernels.toml>", self.kernel.name)
    }

    fn heading(&self) -> String {
        format!("#line 1 \"{}\"\n", self.label())
    }
}

impl Language {
    /// The type of a parameter or a result, ready for a name to follow.
    fn spell(self, passed: Passed, target: &Target) -> String {
        match passed {
            // Compilers disagree on the register that a half float travels in, so its bits go as an integer.
            Passed::Value(value) if value.is(Class::Half) => {
                format!("{} ", if self == Self::OpenCl { "ushort" } else { "uint16_t" })
            }
            // A device takes any size as 64 bits.
            Passed::Value(value) => format!("{} ", self.type_name(value, 8)),
            Passed::Local(element) => format!("__local {} *", self.type_name(element, layout::pointer_bytes(target))),
            Passed::Pointer { mutable, element } => {
                let pointer_bytes = layout::pointer_bytes(target);
                let element = element.map_or("void", |element| self.type_name(element, pointer_bytes));
                let space = if self == Self::OpenCl { "__global " } else { "" };
                format!("{space}{}{element} *", if mutable { "" } else { "const " })
            }
        }
    }

    /// On a device, `usize` and `isize` have `pointer_bytes`.
    fn type_name(self, of: &Type, pointer_bytes: usize) -> &str {
        match (&of.c, of.number()) {
            (Some(name), _) if self != Self::OpenCl || !of.is(Class::Half) => name,
            (_, Some(number)) => self.number_name(number, number.bytes.unwrap_or(pointer_bytes)),
            (_, None) => &of.name,
        }
    }

    fn number_name(self, number: Number, bytes: usize) -> &'static str {
        let by_width = |names: [&'static str; 4]| names[bytes.ilog2() as usize];
        match (self, number.class) {
            (Self::C, Class::Bool) => "kw_bool",
            (Self::Cuda, Class::Unsigned) => by_width(["uint8_t", "uint16_t", "uint32_t", "uint64_t"]),
            (Self::Cuda, Class::Signed) => by_width(["int8_t", "int16_t", "int32_t", "int64_t"]),
            (Self::OpenCl, Class::Half) if number.rust == "f16" => "half",
            (Self::OpenCl, Class::Signed) => by_width(["char", "short", "int", "long"]),
            (Self::OpenCl, Class::Unsigned | Class::Bool | Class::Half) => {
                by_width(["uchar", "ushort", "uint", "ulong"])
            }
            _ => number.c,
        }
    }
}

/// The half float that `passed` is or points to, if the manifest leaves its name in the sources open.
fn open_half(passed: Passed<'_>) -> Option<&Type> {
    passed.element().filter(|element| element.is(Class::Half) && element.c.is_none())
}

/// The layout checks of every type that `definitions` use.
fn type_checks(definitions: &[Definition], language: Language, target: &Target) -> String {
    let mut types: Vec<Type> = Vec::new();
    for definition in definitions {
        definition.kernel.signature.add_types(&mut types);
        for element in definition.extra.iter().filter_map(|parameter| parameter.passed.element()) {
            element.add_parts(&mut types);
        }
    }
    types.iter().map(|checked| layout::checks(checked, language, target)).collect()
}
