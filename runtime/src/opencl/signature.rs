//! Compares an entry's parameters, as the driver reports them, with those that it should have.

use opencl_sys::*;

use super::api::{Api, Raw, call, query};
use crate::describe::{Access, Array, Case, Kernel, Step};
use crate::element::{Number, Type};
use crate::error::{Result, error};

/// A parameter that an entry should have.
pub(super) struct Expected {
    name: &'static str,
    element: Type,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Value,
    ConstGlobal,
    Global,
    Local,
}

/// The kernel's parameters, the case's scratch buffers, and the step's shared memory.
pub(super) fn expected(kernel: &Kernel, case: &Case, step: &Step) -> Vec<Expected> {
    let mut expected = Vec::new();
    for parameter in kernel.parameters {
        let place = match parameter.shape.access() {
            None => Place::Value,
            Some(Access::Read) => Place::ConstGlobal,
            Some(Access::Write | Access::Return) => Place::Global,
        };
        expected.push(Expected { name: parameter.name, element: parameter.shape.element(), place });
    }
    let supplied = |array: &Array, place| Expected { name: array.name, element: array.element, place };
    expected.extend(case.scratch.iter().map(|array| supplied(array, Place::Global)));
    if let Some(array) = &step.shared {
        expected.push(supplied(array, Place::Local));
    }
    expected
}

impl Expected {
    /// The size of a number. A length has 64 bits, whatever the host.
    pub fn value_size(&self) -> usize {
        if self.place == Place::Value && matches!(self.element.name, "usize" | "isize") { 8 } else { self.element.size }
    }

    fn type_name(&self) -> &'static str {
        type_name(&Type { size: self.value_size(), ..self.element })
    }

    /// The parameter's type, ready for a name to follow.
    fn declaration(&self) -> String {
        let element = self.type_name();
        match self.place {
            Place::Value => format!("{element} "),
            Place::ConstGlobal => format!("__global const {element} *"),
            Place::Global => format!("__global {element} *"),
            Place::Local => format!("__local {element} *"),
        }
    }
}

/// # Safety
///
/// `entry` is a live kernel object.
pub(super) unsafe fn check(api: &Api, entry: Raw, parameters: &[Expected]) -> Result<()> {
    // SAFETY: the caller vouches for `entry`.
    let count = unsafe { query!(api, clGetKernelInfo(entry, CL_KERNEL_NUM_ARGS) as cl_uint) }?;
    if count as usize != parameters.len() {
        let wanted: Vec<_> = parameters.iter().map(|parameter| parameter.declaration() + parameter.name).collect();
        return Err(error!(Invalid, "it has {count} parameters, but should have `({})`", wanted.join(", ")));
    }
    for (index, parameter) in (0..count).zip(parameters) {
        // SAFETY: as above, and the index is below the count.
        let (name, space, qualifiers) = unsafe {
            (
                query!(api, clGetKernelArgInfo(entry, index, CL_KERNEL_ARG_TYPE_NAME) as String)?,
                query!(api, clGetKernelArgInfo(entry, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER) as cl_uint)?,
                query!(api, clGetKernelArgInfo(entry, index, CL_KERNEL_ARG_TYPE_QUALIFIER) as cl_ulong)?,
            )
        };
        let is_const = qualifiers & cl_ulong::from(CL_KERNEL_ARG_TYPE_CONST) != 0;
        let place_agrees = match parameter.place {
            Place::Value => !name.ends_with('*'),
            Place::ConstGlobal => space == CL_KERNEL_ARG_ADDRESS_GLOBAL && is_const,
            Place::Global => space == CL_KERNEL_ARG_ADDRESS_GLOBAL && !is_const,
            Place::Local => space == CL_KERNEL_ARG_ADDRESS_LOCAL,
        };
        // Any other name is a typedef or a struct, which the module's checks cover.
        let base = name.trim_end_matches(['*', ' ']);
        let scalar = base.trim_end_matches(|c: char| c.is_ascii_digit());
        let built_in = Type::NUMBERS.iter().any(|number| type_name(number) == scalar);
        if !place_agrees || (built_in && base != parameter.type_name()) {
            let space = match space {
                CL_KERNEL_ARG_ADDRESS_GLOBAL => "__global ",
                CL_KERNEL_ARG_ADDRESS_LOCAL => "__local ",
                CL_KERNEL_ARG_ADDRESS_CONSTANT => "__constant ",
                _ => "",
            };
            let (constant, wanted) = (if is_const { "const " } else { "" }, parameter.declaration());
            let (parameter, wanted) = (parameter.name, wanted.trim_end());
            return Err(error!(Invalid, "`{parameter}` is `{space}{constant}{name}`, but should be `{wanted}`"));
        }
    }
    Ok(())
}

fn type_name(element: &Type) -> &'static str {
    let by_size = |names: [&'static str; 4]| names[element.size.ilog2() as usize];
    match element.number {
        // OpenCL has no `bf16`, and a kernel cannot take a `bool`.
        Some(Number::Unsigned | Number::BrainFloat | Number::Bool) => by_size(["uchar", "ushort", "uint", "ulong"]),
        Some(Number::Signed) => by_size(["char", "short", "int", "long"]),
        Some(Number::Float) => by_size(["", "half", "float", "double"]),
        None => element.name,
    }
}
