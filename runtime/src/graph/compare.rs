//! Compares a graph's outputs with expected ones.

use std::fmt;

use super::tensor_file::{Header, Reader};
use super::{Graph, Tensors, port};
use crate::element::Type;
use crate::error::Result;

/// A file is compared in parts of this many elements.
const PART: usize = 1 << 14;

/// An output that is not what was expected.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The output's name.
    pub output: String,
    /// How many elements differ.
    pub count: usize,
    /// The first that does.
    pub first: usize,
    values: [String; 2],
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { output, count, first, values: [got, expected] } = self;
        write!(f, "`{output}[{first}]` is {got}, but {expected} was expected; {count} of its elements differ")
    }
}

impl Graph {
    /// Compares each tensor in `expected` with the output of its name, and returns those that differ.
    ///
    /// Floats agree within `tolerance * max(1, |expected|)`, and NaN equals NaN. All else is exact.
    pub fn compare(&self, expected: &Tensors, tolerance: f64) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        for name in expected.names() {
            let (element, range) = port(&self.outputs, "output", name)?;
            let (got, expected) = (self.output_bytes(range)?, expected.matching(name, element, range.bytes)?);
            let mut comparison = Comparison { output: name, element, tolerance, difference: None };
            comparison.add(0, got, expected);
            differences.extend(comparison.difference);
        }
        Ok(differences)
    }

    /// Like [`compare`](Self::compare), for a file that is never held whole.
    pub(super) fn compare_file(
        &self,
        headers: &[Header],
        mut file: Reader<'_>,
        tolerance: f64,
    ) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        for header in headers {
            let (element, range) = port(&self.outputs, "output", &header.name)?;
            header.check(element, range.bytes)?;
            let mut comparison = Comparison { output: &header.name, element, tolerance, difference: None };
            let mut part = crate::host::zeros(range.bytes.min(PART * element.size))?;
            for (index, got) in self.output_bytes(range)?.chunks(PART * element.size).enumerate() {
                let expected = &mut part[..got.len()];
                file.read(header, expected)?;
                comparison.add(index * PART, got, expected);
            }
            differences.extend(comparison.difference);
        }
        Ok(differences)
    }
}

struct Comparison<'a> {
    output: &'a str,
    element: Type,
    tolerance: f64,
    difference: Option<Difference>,
}

impl Comparison<'_> {
    /// Compares the elements from `start` on.
    fn add(&mut self, start: usize, got: &[u8], expected: &[u8]) {
        let element = self.element;
        let show = |bytes: &[u8]| match element.number {
            Some(_) => element.show(element.word(bytes)),
            None => format!("{bytes:02x?}"),
        };
        let pairs = got.chunks_exact(element.size).zip(expected.chunks_exact(element.size));
        for (position, (got, expected)) in pairs.enumerate() {
            if self.agree(got, expected) {
                continue;
            }
            let difference = self.difference.get_or_insert_with(|| {
                let values = [show(got), show(expected)];
                Difference { output: self.output.to_owned(), count: 0, first: start + position, values }
            });
            difference.count += 1;
        }
    }

    fn agree(&self, got: &[u8], expected: &[u8]) -> bool {
        if got == expected || self.element.number.is_none() {
            return got == expected;
        }
        let float = |bytes| self.element.float(self.element.word(bytes));
        let (Some(got), Some(expected)) = (float(got), float(expected)) else { return false };
        let is_near = expected.is_finite() && (got - expected).abs() <= self.tolerance * expected.abs().max(1.0);
        is_near || (got.is_nan() && expected.is_nan())
    }
}
