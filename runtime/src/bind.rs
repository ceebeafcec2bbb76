//! Checks arguments against a signature. A launch and a graph node both come through here.

use crate::describe::{Access, COMPUTE_UNITS, Condition, Formula, Kernel, Layout, Processor, Shape};
use crate::element::Type;
use crate::error::{Error, Result, error};

/// One word for each parameter, and room for those of a case.
pub(crate) type Words = [u64; COMPUTE_UNITS + 1];

pub(crate) const NO_WORDS: Words = [0; COMPUTE_UNITS + 1];

/// What the start of any buffer is a multiple of, on the host and on each device.
const MEMORY_ALIGNMENT: usize = 128;

/// What the checks need to know of an argument.
#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    /// A length to work out from the other arguments, a slice that is left out, or a packed result.
    Nothing,
    Scalar(Type, u64),
    Slice {
        element: Type,
        length: usize,
        /// In bytes, from the start of its memory.
        offset: usize,
        writable: bool,
    },
    Packed(&'static Layout, &'a [u64]),
}

/// Checks every type, length and condition on numbers, and puts the numbers in `words`, which start as [`NO_WORDS`].
#[inline]
pub(crate) fn bind<'a>(kernel: &Kernel, given: impl Fn(usize) -> &'a Given<'a>, words: &mut Words) -> Result<()> {
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let argument = given(index);
        if !accepts(&parameter.shape, argument) {
            return Err(mismatch(parameter.name, &parameter.shape, argument));
        }
        match *argument {
            Given::Scalar(_, word) => words[index] = word,
            // For `aligned` and `is_some`: an address that is aligned as the real one is.
            Given::Slice { offset, .. } => words[index] = (MEMORY_ALIGNMENT + offset) as u64,
            Given::Nothing | Given::Packed(..) => {}
        }
    }
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let Shape::Scalar(number) = &parameter.shape else { continue };
        if let Given::Nothing = given(index) {
            let Some(length) = supplied_length(kernel, index, &given) else {
                return Err(mismatch(parameter.name, &parameter.shape, &Given::Nothing));
            };
            if !number.integers().is_some_and(|values| values.contains(&length.into())) {
                let (name, number) = (parameter.name, number.name);
                return Err(error!(Invalid, "`{name}` is {length}, which does not fit in {number}"));
            }
            words[index] = length;
        }
    }
    for condition in kernel.conditions.iter().filter(|condition| condition.each.is_none()) {
        if !(condition.holds)(words) {
            return Err(error!(Invalid, "`{}` does not hold{}", condition.text, numbers(kernel, words)));
        }
    }
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let name = parameter.name;
        match (&parameter.shape, given(index)) {
            (Shape::Slice { length: formula, exact, .. }, &Given::Slice { length, .. }) => {
                let (wanted, text) = (evaluate(kernel, formula, words)?, formula.text);
                if length < wanted || (*exact && length != wanted) {
                    let bound = if *exact { "" } else { "at least " };
                    return Err(error!(
                        Invalid,
                        "`{name}` has {length} elements, but needs {bound}`{text}` = {wanted}"
                    ));
                }
            }
            (Shape::Packed { dims, .. }, Given::Packed(_, values)) => {
                if let Some((&dim, value)) = dims.iter().zip(*values).find(|&(&dim, &value)| words[dim] != value) {
                    let (dim, wanted) = (kernel.parameters[dim].name, words[dim]);
                    return Err(error!(Invalid, "`{name}` was packed with `{dim}` = {value}, but `{dim}` is {wanted}"));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

#[inline]
fn accepts(shape: &Shape, given: &Given<'_>) -> bool {
    match (shape, given) {
        (Shape::Scalar(_) | Shape::Slice { optional: true, .. }, Given::Nothing) => true,
        (Shape::Packed { access: Access::Return, .. }, Given::Nothing) => true,
        (Shape::Scalar(wanted), Given::Scalar(got, _)) => wanted == got,
        (Shape::Slice { element: wanted, access, .. }, Given::Slice { element, writable, .. }) => {
            wanted == element && (*writable || *access == Access::Read)
        }
        (Shape::Packed { layout, access: Access::Read, .. }, Given::Packed(got, _)) => std::ptr::eq(*layout, *got),
        _ => false,
    }
}

/// The value that the first slice or packed value to depend on parameter `wanted` gives it.
fn supplied_length<'a>(kernel: &Kernel, wanted: usize, given: impl Fn(usize) -> &'a Given<'a>) -> Option<u64> {
    kernel.parameters.iter().enumerate().find_map(|(index, parameter)| match (&parameter.shape, given(index)) {
        (Shape::Slice { whole, .. }, Given::Slice { length, .. }) if *whole == Some(wanted) => Some(*length as u64),
        (Shape::Packed { dims, .. }, Given::Packed(_, values)) => {
            dims.iter().position(|&dim| dim == wanted).map(|position| values[position])
        }
        _ => None,
    })
}

#[inline]
pub(crate) fn evaluate(kernel: &Kernel, formula: &Formula, words: &Words) -> Result<usize> {
    (formula.value)(words).ok_or_else(|| {
        error!(Invalid, "`{}` overflows, is negative or divides by zero{}", formula.text, numbers(kernel, words))
    })
}

/// Checks a condition on each element of `bytes`, which are those of the slice that it names.
pub(crate) fn check_elements(kernel: &Kernel, condition: &Condition, words: &Words, bytes: &[u8]) -> Result<()> {
    let Some(index) = condition.each else { return Ok(()) };
    let parameter = &kernel.parameters[index];
    let element = parameter.shape.element();
    let mut words = *words;
    for (position, bytes) in bytes.chunks_exact(element.size).enumerate() {
        words[index] = element.word(bytes);
        if !(condition.holds)(&words) {
            let (name, value, numbers) = (parameter.name, element.show(words[index]), numbers(kernel, &words));
            return Err(error!(
                Invalid,
                "`{}` does not hold: `{name}[{position}]` is {value}{numbers}", condition.text
            ));
        }
    }
    Ok(())
}

/// The packed value that a call returns.
pub(crate) struct Made {
    pub layout: &'static Layout,
    pub dims: Vec<u64>,
    pub bytes: usize,
}

/// What `kernel` returns for `words`, if it returns a packed value.
#[inline]
pub(crate) fn made(kernel: &Kernel, processor: Processor, words: &Words) -> Result<Option<Made>> {
    let last = kernel.parameters.last().map(|parameter| &parameter.shape);
    let Some(Shape::Packed { layout, access: Access::Return, dims }) = last else { return Ok(None) };
    let dims: Vec<u64> = dims.iter().map(|&dim| words[dim]).collect();
    let length = (layout.length)(processor, &dims)
        .ok_or_else(|| error!(TooLarge, "the length of `{}` overflows{}", layout.name, numbers(kernel, words)))?;
    Ok(Some(Made { layout, dims, bytes: layout.element.bytes(length as u64)? }))
}

#[cold]
fn mismatch(name: &str, shape: &Shape, got: &Given<'_>) -> Error {
    let wanted = match shape {
        Shape::Scalar(number) => format!("a number of type {}", number.name),
        Shape::Slice { element, access: Access::Read, .. } => format!("a buffer of {}", element.name),
        Shape::Slice { element, .. } => format!("a writable buffer of {}", element.name),
        Shape::Packed { layout, .. } => format!("a packed `{}`", layout.name),
    };
    let got = match got {
        Given::Nothing => "nothing".to_owned(),
        Given::Scalar(number, _) => format!("a number of type {}", number.name),
        Given::Slice { element, writable: true, .. } => format!("a buffer of {}", element.name),
        Given::Slice { element, .. } => format!("a read-only buffer of {}", element.name),
        Given::Packed(layout, _) => format!("a packed `{}`", layout.name),
    };
    error!(Invalid, "`{name}` takes {wanted}, but was given {got}")
}

/// ` (m = 2, k = 3)`: the integer arguments, for a message.
#[cold]
pub(crate) fn numbers(kernel: &Kernel, words: &Words) -> String {
    let shown = kernel.parameters.iter().zip(words).filter_map(|(parameter, &word)| match parameter.shape {
        Shape::Scalar(number) if number.integers().is_some() => {
            Some(format!("{} = {}", parameter.name, number.show(word)))
        }
        _ => None,
    });
    let shown = shown.collect::<Vec<_>>().join(", ");
    if shown.is_empty() { shown } else { format!(" ({shown})") }
}
