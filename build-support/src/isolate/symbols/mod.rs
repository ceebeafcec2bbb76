//! Lists and renames the global symbols of an object file, in each format that a target can have.
//!
//! Renaming after the compile, rather than with macros, reaches mangled, weak and assembly symbols too. Only names
//! change: every index and every byte of code stays where it was.

mod coff;
mod elf;
mod macho;
mod wasm;

use std::collections::HashMap;

use kernwright_probes::ObjectFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Undefined,
    Strong,
    /// The linker keeps one of any number of definitions.
    Weak,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub name: String,
    pub binding: Binding,
    pub is_code: bool,
}

/// Old names to new.
pub(crate) type Renames = HashMap<String, String>;

/// The symbols that other objects can see, or `None` if `object` is not well formed.
pub(crate) fn list(format: ObjectFormat, object: &[u8]) -> Option<Vec<Symbol>> {
    let mut symbols: Vec<Symbol> = Vec::new();
    rewrite(format, object, &mut |symbol| {
        symbols.push(symbol);
        None
    })?;
    Some(symbols)
}

pub(crate) fn rename(format: ObjectFormat, object: &[u8], renames: &Renames) -> Option<Vec<u8>> {
    rewrite(format, object, &mut |symbol| renames.get(&symbol.name).cloned())
}

/// Sees each symbol, and may give it a new name.
type Visitor<'a> = &'a mut dyn FnMut(Symbol) -> Option<String>;

fn rewrite(format: ObjectFormat, object: &[u8], visit: Visitor) -> Option<Vec<u8>> {
    match format {
        ObjectFormat::Elf => elf::rewrite(object, visit),
        ObjectFormat::MachO => macho::rewrite(object, visit),
        ObjectFormat::Coff => coff::rewrite(object, visit),
        ObjectFormat::Wasm => wasm::rewrite(object, visit),
    }
}

/// A copy of a file, whose fields are read and written with their bounds checked.
struct Image {
    bytes: Vec<u8>,
    big_endian: bool,
}

impl Image {
    fn slice(&self, offset: usize, length: usize) -> Option<&[u8]> {
        self.bytes.get(offset..)?.get(..length)
    }

    /// A field of `width` bytes. No offset or count in a real object is past 32 bits, so sums of them cannot overflow.
    fn get(&self, offset: usize, width: usize) -> Option<usize> {
        let mut little_endian = [0u8; 8];
        little_endian[..width].copy_from_slice(self.slice(offset, width)?);
        if self.big_endian {
            little_endian[..width].reverse();
        }
        u32::try_from(u64::from_le_bytes(little_endian)).ok().map(|value| value as usize)
    }

    fn set(&mut self, offset: usize, width: usize, value: usize) -> Option<()> {
        let field = self.bytes.get_mut(offset..)?.get_mut(..width)?;
        field.copy_from_slice(&(value as u64).to_le_bytes()[..width]);
        if self.big_endian {
            field.reverse();
        }
        Some(())
    }
}

/// A table of strings that each end in NUL.
struct Strings(Vec<u8>);

impl Strings {
    fn at(&self, offset: usize) -> Option<String> {
        Some(std::ffi::CStr::from_bytes_until_nul(self.0.get(offset..)?).ok()?.to_string_lossy().into_owned())
    }

    fn add(&mut self, name: &str) -> usize {
        let offset = self.0.len();
        self.0.extend_from_slice(name.as_bytes());
        self.0.push(0);
        offset
    }
}
