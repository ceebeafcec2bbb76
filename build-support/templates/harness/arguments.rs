// The description of a kernel that the generated code gives, and that the rest of the harness works from.

extern crate std;
use super::numbers::Number;
use std::{format, string::String, vec::Vec};

/// A formula over the scalars.
pub type Formula = fn(&[i128]) -> Option<i64>;

/// An argument that is one number, a field that a length or a condition names, or what is known of an address.
pub struct Scalar {
    pub name: &'static str,
    pub number: Number,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Data,
    /// Data that a condition speaks of.
    Constrained,
    Size,
    Stride,
    /// What a buffer is aligned to, or 0 if it is left out.
    Address,
}

/// How to move a scalar, given by its position, so that it meets a condition.
pub enum Hint {
    MultipleOf(usize, Formula),
    Equals(usize, Formula),
    AtLeast(usize, Formula),
    AtMost(usize, Formula),
    /// Any one of these lists will do.
    Either(&'static [&'static [Hint]]),
}

/// Conditions on the scalars.
pub struct Conditions {
    pub hold: fn(&[i128]) -> bool,
    pub hints: &'static [Hint],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Output,
    /// An output whose first contents must not matter.
    Uninit,
    Scratch,
    /// Zeroed, of a size that depends on the variant, and not compared.
    Packed,
}

/// How far an output may be from `portable`'s.
#[derive(Clone, Copy, PartialEq)]
pub enum Tolerance {
    Exact,
    Scaled(f64),
    Bounds { absolute: f64, relative: f64, ulps: f64 },
}

/// Numbers of one type that lie side by side in an element.
pub struct Run {
    /// The fields that lead to them, each after a dot.
    pub path: &'static str,
    pub number: Number,
    pub offset: usize,
    pub count: usize,
}

/// Memory that the kernel gets. A struct that goes by value, and the result, are buffers of one element.
pub struct Buffer {
    pub name: &'static str,
    pub role: Role,
    pub runs: &'static [Run],
    pub element_bytes: usize,
    pub alignment: usize,
    /// Its shape under the variant of this name.
    pub extent: fn(&[i128], &str) -> Option<Extent>,
    /// The scalar that says how it is aligned, and whether it is there.
    pub address: Option<usize>,
    /// The scalars that are fields of its one element, each with its offset.
    pub fields: &'static [(usize, usize)],
    /// The conditions on each element.
    pub accepts: Option<fn(&[i128], i128) -> bool>,
}

/// Rows of elements, whose starts are `stride` apart.
#[derive(Clone, Copy)]
pub struct Extent {
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    /// The first row is the last in memory.
    pub is_reversed: bool,
}

pub struct Arguments {
    pub scalars: &'static [Scalar],
    pub buffers: &'static [Buffer],
    pub conditions: Conditions,
}

pub struct Kernel {
    pub name: &'static str,
    /// Where its test is.
    pub module: &'static str,
    pub package: Option<&'static str>,
    pub arguments: &'static Arguments,
    /// Of each buffer.
    pub tolerances: &'static [Tolerance],
    /// Best first, so `portable` is last.
    pub variants: Vec<Variant>,
    /// Those that are not in this build, with the reasons.
    pub absent: &'static [(&'static str, &'static str)],
    pub selected: &'static str,
    /// The kernels that pack for it, and then itself.
    pub steps: Vec<Step>,
}

pub struct Variant {
    pub name: &'static str,
    pub can_run: bool,
    /// Beyond the kernel's own.
    pub conditions: Conditions,
}

pub struct Step {
    pub parameters: &'static [Passed],
    /// The buffer that receives its result.
    pub result: Option<usize>,
    /// Of each variant.
    pub entries: Vec<Entry>,
    /// Calls the variant at a position, as Rust would.
    pub call: unsafe fn(usize, &[i128], &[*mut u8]),
}

/// A parameter, by its position among the scalars or the buffers.
#[derive(Clone, Copy)]
pub enum Passed {
    Scalar(usize),
    Pointer(usize),
    Struct(usize),
}

#[derive(Clone, Copy)]
pub enum Entry {
    Rust,
    /// `abi` is `C`, `sysv64` or `win64`, and `start` runs the variant's constructors if they have not run.
    Native {
        address: *const (),
        abi: &'static str,
        has_assembly: bool,
        start: unsafe fn(),
    },
}

impl Extent {
    pub fn dense(length: Option<usize>) -> Option<Extent> {
        Some(Extent { rows: 1, columns: length?, stride: length?, is_reversed: false })
    }

    pub fn strided(rows: Option<usize>, columns: Option<usize>, stride: Option<i64>) -> Option<Extent> {
        let (rows, columns, stride) = (rows?, columns?, stride?);
        if rows == 0 || columns == 0 {
            return Extent::dense(Some(0));
        }
        let distance: usize = core::convert::TryFrom::try_from(stride.unsigned_abs()).ok()?;
        distance.checked_mul(rows - 1)?.checked_add(columns)?;
        Some(Extent { rows, columns, stride: if rows == 1 { columns } else { distance }, is_reversed: stride < 0 })
    }

    /// The elements from the start of the lowest row to the end of the highest.
    pub fn span(self) -> usize {
        (self.rows - 1) * self.stride + self.columns
    }

    /// Whether its rows are so far apart that only they are given memory. Its contents then leave the gaps out.
    pub fn is_sparse(self) -> bool {
        self.stride >= 1 << 17 && self.stride / 8 >= self.columns
    }

    /// The elements from one row to the next in its contents.
    pub fn pitch(self) -> usize {
        if self.is_sparse() { self.columns } else { self.stride }
    }

    /// The elements in its contents.
    pub fn length(self) -> usize {
        (self.rows - 1) * self.pitch() + self.columns
    }
}

impl Buffer {
    /// Its shape in a case that was found to be valid. One that is left out is empty.
    pub fn shape(&self, values: &[i128], variant: &str) -> Extent {
        let extent = if self.is_present(values) { (self.extent)(values, variant) } else { Extent::dense(Some(0)) };
        extent.expect("a length that has a value")
    }

    pub fn is_present(&self, values: &[i128]) -> bool {
        self.address.is_none_or(|scalar| values[scalar] != 0)
    }

    pub fn is_compared(&self) -> bool {
        matches!(self.role, Role::Output | Role::Uninit)
    }

    /// Whether the kernel may read what it holds before the call.
    pub fn is_read(&self) -> bool {
        matches!(self.role, Role::Input | Role::Output) && self.name != "return"
    }

    pub fn has_floats(&self) -> bool {
        self.runs.iter().any(|run| run.number.is_float())
    }

    /// Visits each number of the elements within `bytes`, with its offset.
    pub fn for_each_number(&self, bytes: core::ops::Range<usize>, visit: &mut dyn FnMut(&Run, usize)) {
        let mut element = bytes.start;
        while element < bytes.end {
            for run in self.runs {
                for index in 0..run.count {
                    visit(run, element + run.offset + index * run.number.bytes);
                }
            }
            element += self.element_bytes;
        }
    }

    /// How a message names the number at `offset` in its contents.
    pub fn place(&self, values: &[i128], run: &Run, offset: usize) -> String {
        let (extent, position) = (self.shape(values, "portable"), offset / self.element_bytes);
        let index = position / extent.pitch() * extent.stride + position % extent.pitch();
        let mut text = if self.name == "return" { "the result".into() } else { format!("{}[{index}]", self.name) };
        text += run.path;
        if run.count > 1 {
            text += &format!("[{}]", (offset % self.element_bytes - run.offset) / run.number.bytes);
        }
        text
    }
}

impl Arguments {
    /// The positions of the scalars that have this meaning.
    pub fn positions(&self, meaning: Meaning) -> Vec<usize> {
        (0..self.scalars.len()).filter(|position| self.scalars[*position].meaning == meaning).collect()
    }

    /// The memory that a case takes, if its scalars are in their ranges and meet the conditions.
    pub fn bytes(&self, values: &[i128]) -> Option<usize> {
        let is_admitted = self.scalars.iter().zip(values).all(|(scalar, value)| scalar.number.admits(*value));
        if !is_admitted || !(self.conditions.hold)(values) {
            return None;
        }
        let mut total: usize = 0;
        for buffer in self.buffers {
            let extent = (buffer.extent)(values, "portable")?;
            if extent.is_sparse() && extent.span().checked_mul(buffer.element_bytes)? > super::system::address_space() {
                return None;
            }
            total = total.checked_add(extent.length().checked_mul(buffer.element_bytes)?)?;
        }
        Some(total)
    }

    pub fn describe(&self, values: &[i128]) -> String {
        let mut parts: Vec<String> = Vec::new();
        for (scalar, &value) in self.scalars.iter().zip(values) {
            match scalar.meaning {
                Meaning::Address if value == 0 => parts.push(format!("{} = None", scalar.name)),
                Meaning::Address if value == 1 => {}
                Meaning::Address => parts.push(format!("aligned({}, {value})", scalar.name)),
                _ => parts.push(format!("{} = {}", scalar.name, scalar.number.show(value))),
            }
        }
        if parts.is_empty() { "no scalars".into() } else { parts.join(", ") }
    }
}

impl Variant {
    pub fn new((name, can_run): (&'static str, bool), conditions: Conditions) -> Variant {
        Variant { name, can_run, conditions }
    }
}

impl Kernel {
    /// The position of `portable`.
    pub fn portable(&self) -> usize {
        self.variants.len() - 1
    }
}
