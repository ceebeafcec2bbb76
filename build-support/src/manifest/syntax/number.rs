//! The number types that cross between Rust and C.

use super::{Parsed, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub rust: &'static str,
    pub c: &'static str,
    /// `None` for the types as wide as a pointer.
    pub bytes: Option<usize>,
}

const fn fixed(rust: &'static str, c: &'static str, bytes: usize) -> Number {
    Number { rust, c, bytes: Some(bytes) }
}

pub(crate) const USIZE: Number = Number { rust: "usize", c: "size_t", bytes: None };

pub(crate) const ALL: [Number; 12] = [
    USIZE,
    Number { rust: "isize", c: "ptrdiff_t", bytes: None },
    fixed("u8", "uint8_t", 1),
    fixed("u16", "uint16_t", 2),
    fixed("u32", "uint32_t", 4),
    fixed("u64", "uint64_t", 8),
    fixed("i8", "int8_t", 1),
    fixed("i16", "int16_t", 2),
    fixed("i32", "int32_t", 4),
    fixed("i64", "int64_t", 8),
    fixed("f32", "float", 4),
    fixed("f64", "double", 8),
];

impl Number {
    pub fn parse(name: &str) -> Parsed<Self> {
        let as_written_in_c = ALL.iter().find(|number| number.c == name);
        ALL.iter().find(|number| number.rust == name).copied().ok_or_else(|| match as_written_in_c {
            Some(number) => format!("`{name}` is C; did you mean `{}`?", number.rust),
            None => format!("`{name}` is not a number type; {}", names::suggest(name, &ALL.map(|number| number.rust))),
        })
    }

    pub fn is_float(self) -> bool {
        self.rust.starts_with('f')
    }
}
