/// How a call's arguments break the kernel's signature.
#[derive(Clone, Copy)]
pub enum Mismatch {
    /// An argument, how its length is written in the signature, its length, and the one that is wanted.
    Length(&'static str, &'static str, usize, Size),
    Condition(&'static str),
    /// A condition, and the index of an element that breaks it.
    Element(&'static str, usize),
    /// An output, and bits in it that are no value of their enum.
    Invalid(&'static str, u32),
}

impl core::fmt::Display for Mismatch {
    fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match *self {
            Mismatch::Length(name, formula, found, Size(Some(wanted))) => {
                write!(out, "`{name}` has {found} elements, but `{formula}` is {wanted}")
            }
            Mismatch::Length(name, formula, ..) => {
                write!(out, "the length of `{name}`, `{formula}`, overflows, is negative or divides by zero")
            }
            Mismatch::Condition(condition) => write!(out, "`{condition}` does not hold"),
            Mismatch::Element(condition, index) => write!(out, "`{condition}` does not hold at index {index}"),
            Mismatch::Invalid(name, bits) => write!(out, "it put {bits:#x} in `{name}`, which is no value of the enum"),
        }
    }
}

/// The outcome of one check of a call's arguments.
#[must_use]
pub struct Check(pub Option<Mismatch>);

impl Check {
    #[inline(always)]
    pub fn exactly(name: &'static str, formula: &'static str, found: usize, wanted: Size) -> Check {
        Check((wanted.0 != Some(found)).then_some(Mismatch::Length(name, formula, found, wanted)))
    }

    #[inline(always)]
    pub fn at_least(name: &'static str, formula: &'static str, found: usize, wanted: Size) -> Check {
        Check(wanted.0.is_none_or(|wanted| found < wanted).then_some(Mismatch::Length(name, formula, found, wanted)))
    }

    #[inline(always)]
    pub fn that(condition: &'static str, holds: bool) -> Check {
        Check((!holds).then_some(Mismatch::Condition(condition)))
    }

    #[inline(always)]
    pub fn each<T: Copy>(condition: &'static str, elements: &[T], holds: impl Fn(T) -> bool) -> Check {
        Check(elements.iter().position(|element| !holds(*element)).map(|index| Mismatch::Element(condition, index)))
    }

    #[inline(always)]
    #[track_caller]
    pub fn or_panic(self, kernel: &'static str) {
        if let Some(mismatch) = self.0 {
            fail(kernel, mismatch);
        }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn fail(kernel: &str, mismatch: Mismatch) -> ! {
    core::panic!("{}: {}", kernel, mismatch)
}

/// A slice's length as the narrower integer that the kernel takes.
#[inline(always)]
#[track_caller]
pub fn narrowed<T: core::convert::TryFrom<usize>>(kernel: &'static str, demand: &'static str, length: usize) -> T {
    match T::try_from(length) {
        Ok(length) => length,
        Err(_) => fail(kernel, Mismatch::Condition(demand)),
    }
}

/// Some `bool`s or enums within an element: their offset, the bytes of each, their count, and an enum's values.
pub struct Restricted(pub usize, pub usize, pub usize, pub &'static [u32]);

/// Makes values of whatever native code left in `length` elements. A `bool` is true unless it is 0. An enum that has
/// no such value gets its first, and fails the check.
///
/// # Safety
/// The elements are writable and initialised, and `fields` lie within each.
#[inline(always)]
pub unsafe fn settle<T>(name: &'static str, elements: *mut T, length: usize, fields: &[Restricted]) -> Check {
    let mut check = Check(None);
    for element in 0..length {
        for &Restricted(offset, bytes, count, values) in fields {
            for index in 0..count {
                // SAFETY: the caller's promise. Each field is aligned to its size.
                unsafe {
                    let place = elements.add(element).cast::<u8>().add(offset + index * bytes);
                    let found = match bytes {
                        1 => u32::from(*place),
                        2 => u32::from(*place.cast::<u16>()),
                        _ => *place.cast::<u32>(),
                    };
                    if values.is_empty() {
                        *place = u8::from(found != 0);
                    } else if !values.contains(&found) {
                        check = Check(Some(Mismatch::Invalid(name, found)));
                        match bytes {
                            1 => *place = values[0] as u8,
                            2 => *place.cast::<u16>() = values[0] as u16,
                            _ => *place.cast::<u32>() = values[0],
                        }
                    }
                }
            }
        }
    }
    check
}
