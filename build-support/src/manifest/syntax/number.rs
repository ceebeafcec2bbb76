//! The number types that cross between Rust and native code.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub rust: &'static str,
    pub c: &'static str,
    pub class: Class,
    /// `None` for the types as wide as a pointer.
    pub bytes: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Unsigned,
    Signed,
    Float,
    /// `f16` or `bf16`, for which stable Rust has no type.
    Half,
    Bool,
}

const fn fixed(rust: &'static str, c: &'static str, class: Class, bytes: usize) -> Number {
    Number { rust, c, class, bytes: Some(bytes) }
}

pub(crate) const USIZE: Number = Number { rust: "usize", c: "size_t", class: Class::Unsigned, bytes: None };
pub(crate) const U8: Number = fixed("u8", "uint8_t", Class::Unsigned, 1);
pub(crate) const U16: Number = fixed("u16", "uint16_t", Class::Unsigned, 2);
pub(crate) const U32: Number = fixed("u32", "uint32_t", Class::Unsigned, 4);
pub(crate) const I32: Number = fixed("i32", "int32_t", Class::Signed, 4);

pub(crate) const ALL: [Number; 15] = [
    USIZE,
    Number { rust: "isize", c: "ptrdiff_t", class: Class::Signed, bytes: None },
    U8,
    U16,
    U32,
    fixed("u64", "uint64_t", Class::Unsigned, 8),
    fixed("i8", "int8_t", Class::Signed, 1),
    fixed("i16", "int16_t", Class::Signed, 2),
    I32,
    fixed("i64", "int64_t", Class::Signed, 8),
    fixed("f32", "float", Class::Float, 4),
    fixed("f64", "double", Class::Float, 8),
    fixed("f16", "uint16_t", Class::Half, 2),
    fixed("bf16", "uint16_t", Class::Half, 2),
    fixed("bool", "bool", Class::Bool, 1),
];

/// Other names that C, OpenCL and CUDA have for them.
#[rustfmt::skip]
const NATIVE_NAMES: &[(&str, &str)] = &[
    ("int", "i32"), ("c_int", "i32"), ("unsigned", "u32"), ("uint", "u32"), ("c_uint", "u32"), ("short", "i16"),
    ("ushort", "u16"), ("long", "i64"), ("ulong", "u64"), ("char", "i8"), ("uchar", "u8"), ("ssize_t", "isize"),
    ("intptr_t", "isize"), ("uintptr_t", "usize"), ("_Bool", "bool"), ("half", "f16"), ("__half", "f16"),
    ("_Float16", "f16"), ("__fp16", "f16"), ("float16_t", "f16"), ("__bf16", "bf16"), ("bfloat16", "bf16"),
    ("bfloat16_t", "bf16"), ("__nv_bfloat16", "bf16"),
];

impl Number {
    pub fn named(name: &str) -> Option<Self> {
        ALL.iter().find(|number| number.rust == name).copied()
    }

    /// Rust's name for the number that C calls `name`.
    pub fn translate(name: &str) -> Option<&'static str> {
        let usual = ALL.iter().find(|number| number.c == name).map(|number| number.rust);
        usual.or_else(|| NATIVE_NAMES.iter().find(|(native, _)| *native == name).map(|(_, rust)| *rust))
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::Half)
    }
}
