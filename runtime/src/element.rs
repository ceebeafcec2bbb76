//! The types that buffers hold and kernels take.

use crate::error::{Result, error};

/// How a number's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Number {
    /// An integer from zero up.
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// An IEEE 754 float.
    Float,
    /// A `bf16`: the upper half of an `f32`.
    BrainFloat,
    /// A byte that is true unless it is zero.
    Bool,
}

/// An element type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// The name in Rust, which is also the name in a program file.
    pub name: &'static str,
    /// The size in bytes.
    pub size: usize,
    /// `None` for a struct.
    pub number: Option<Number>,
}

/// A type that a buffer can hold: a number, `bool`, or a struct that a manifest declares.
///
/// # Safety
///
/// `TYPE.size` is the type's size, which is not zero, and its alignment is at most 128. Every pattern of bits is a
/// value of the type, unless `TYPE` is [`Type::BOOL`]: then 0 and 1 are.
pub unsafe trait Element: bytemuck::NoUninit + bytemuck::Zeroable + Send + Sync {
    /// This type as a value.
    const TYPE: Type;
}

macro_rules! numbers {
    ($($number:ident: $($name:ident)*;)*) => {
        $($(
            // SAFETY: the size is the type's own, and no number is aligned to more than 8.
            unsafe impl Element for $name {
                const TYPE: Type =
                    Type { name: stringify!($name), size: size_of::<$name>(), number: Some(Number::$number) };
            }
        )*)*

        impl Type {
            /// Every type but the structs.
            pub const NUMBERS: &[Self] = &[$($($name::TYPE,)*)* Self::F16, Self::BF16];
        }
    };
}

numbers! {
    Unsigned: u8 u16 u32 u64 usize;
    Signed: i8 i16 i32 i64 isize;
    Float: f32 f64;
    Bool: bool;
}

#[cfg(feature = "half")]
// SAFETY: it is a `u16`.
unsafe impl Element for half::f16 {
    const TYPE: Type = Type::F16;
}

#[cfg(feature = "half")]
// SAFETY: it is a `u16`.
unsafe impl Element for half::bf16 {
    const TYPE: Type = Type::BF16;
}

impl Type {
    /// IEEE 754's 16-bit float.
    pub const F16: Self = Self { name: "f16", size: 2, number: Some(Number::Float) };
    /// The 16-bit float that has the range of an `f32`.
    pub const BF16: Self = Self { name: "bf16", size: 2, number: Some(Number::BrainFloat) };
    /// `bool`.
    pub const BOOL: Self = bool::TYPE;

    /// The [word](crate::describe) that holds the number in `bytes`.
    pub(crate) fn word(&self, bytes: &[u8]) -> u64 {
        let negative = self.number == Some(Number::Signed) && bytes.last().is_some_and(|top| top & 0x80 != 0);
        let mut word = [if negative { 0xff } else { 0 }; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        u64::from_le_bytes(word)
    }

    /// The values of an integer type.
    pub(crate) fn integers(&self) -> Option<std::ops::Range<i128>> {
        let bits = 8 * self.size;
        match self.number? {
            Number::Unsigned => Some(0..1 << bits),
            Number::Signed => Some(-(1 << (bits - 1))..1 << (bits - 1)),
            Number::Bool => Some(0..2),
            Number::Float | Number::BrainFloat => None,
        }
    }

    /// The value of `word`, if this is a float.
    pub(crate) fn float(&self, word: u64) -> Option<f64> {
        match (self.number?, self.size) {
            (Number::Float, 2) => Some(f16_value(word as u16)),
            (Number::Float, 4) => Some(f32::from_bits(word as u32).into()),
            (Number::Float, _) => Some(f64::from_bits(word)),
            (Number::BrainFloat, _) => Some(f32::from_bits((word as u32) << 16).into()),
            _ => None,
        }
    }

    /// The number in `word`, for a message.
    pub(crate) fn show(&self, word: u64) -> String {
        match (self.float(word), self.number) {
            (Some(value), _) if self.size == 8 => value.to_string(),
            (Some(value), _) => (value as f32).to_string(),
            (None, Some(Number::Signed)) => (word as i64).to_string(),
            (None, Some(Number::Bool)) => (word != 0).to_string(),
            (None, _) => word.to_string(),
        }
    }

    /// The bytes that `length` elements take.
    pub(crate) fn bytes(&self, length: u64) -> Result<usize> {
        match length.checked_mul(self.size as u64) {
            Some(bytes) if bytes <= isize::MAX as u64 => Ok(bytes as usize),
            _ => Err(error!(TooLarge, "{length} elements of {} do not fit in memory", self.name)),
        }
    }

    /// Makes values of bytes that a kernel or a file supplied. Only `bool` has patterns that are none.
    pub(crate) fn make_valid(&self, bytes: &mut [u8]) {
        if self.number == Some(Number::Bool) {
            for byte in bytes {
                *byte = u8::from(*byte != 0);
            }
        }
    }
}

fn f16_value(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 0x1f), f64::from(bits & 0x3ff));
    let power_of_two = |power: i32| f64::from_bits(((1023 + power) as u64) << 52);
    let magnitude = match exponent {
        0 => fraction * power_of_two(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * power_of_two(exponent - 25),
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}

/// The elements in `bytes`.
///
/// # Safety
///
/// `bytes` are aligned for `T`, and [valid](Type::make_valid).
#[cfg(feature = "graph")]
pub(crate) unsafe fn elements<T: Element>(bytes: &[u8]) -> &[T] {
    // SAFETY: the caller's promise, and that of `Element`.
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>()) }
}
