//! What a DSP library imports, and what a DSP's loader exports.

use std::collections::HashSet;

use kernwright_probes::{Error, Result};

use crate::plan::context::Context;

pub(super) const LOADER_VARIABLE: &str = "KERNWRIGHT_HEXAGON_LOADER";
const KNOWN: &str = include_str!("../../../../templates/hexagon/exports.txt");
/// The versions in [`KNOWN`], lowest first.
const KNOWN_VERSIONS: [u32; 3] = [68, 73, 79];

const PT_LOAD: usize = 1;
const PT_DYNAMIC: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const STB_GLOBAL: usize = 1;

/// Whose exports a library is checked against.
#[derive(Debug)]
pub(super) struct Loader {
    /// Its name in messages.
    pub label: String,
    pub exports: HashSet<String>,
}

impl Loader {
    /// The user's copy of a device's own, or else the newest known one that a library for `version` runs on.
    pub fn choose(context: &Context, version: u32) -> Result<Self> {
        let Some(path) = context.machine.env_path(LOADER_VARIABLE) else {
            let known = KNOWN_VERSIONS.into_iter().rfind(|known| *known <= version).unwrap_or(KNOWN_VERSIONS[0]);
            return Ok(Self { label: format!("the loader of a v{known} DSP"), exports: known_exports(known) });
        };
        let (label, file) = (path.display().to_string(), context.files.read(&path)?);
        let Some(symbols) = Symbols::read(&file) else {
            let error = Error::new(format!("{LOADER_VARIABLE} names {label}, which is not a DSP's loader"));
            return Err(error.help("name a copy of the device's fastrpc_shell_unsigned_3, or unset the variable"));
        };
        Ok(Self { label, exports: symbols.exports.into_iter().map(str::to_owned).collect() })
    }
}

fn known_exports(version: u32) -> HashSet<String> {
    let mut names: HashSet<String> = HashSet::new();
    let mut applies = false;
    for line in KNOWN.lines() {
        match line.strip_prefix('[') {
            Some(versions) => applies = versions.split([' ', ']']).any(|listed| listed.parse() == Ok(version)),
            None if applies => names.extend(line.split(' ').map(str::to_owned)),
            None => {}
        }
    }
    names
}

/// The dynamic symbols of a Hexagon file.
#[derive(Debug, Default)]
pub(super) struct Symbols<'a> {
    /// Without the weak ones, which may be missing.
    pub imports: Vec<&'a str>,
    pub exports: Vec<&'a str>,
}

impl<'a> Symbols<'a> {
    /// Reads them as a loader does, since Qualcomm's files have no sections. `None` if `file` is not well formed.
    pub fn read(file: &'a [u8]) -> Option<Self> {
        let elf = Elf32(file);
        if !file.starts_with(b"\x7fELF\x01\x01") {
            return None;
        }
        let (table, names) = (elf.dynamic_part(DT_SYMTAB)?, elf.dynamic_part(DT_STRTAB)?);
        let count = elf.dynamic_part(DT_HASH)?.field(4, 4)?;
        let mut symbols = Self::default();
        for index in 1..count {
            let entry = table.from(index.checked_mul(16)?)?;
            let name = std::ffi::CStr::from_bytes_until_nul(names.from(entry.field(0, 4)?)?.0).ok()?.to_str().ok()?;
            let (binding, is_defined) = (entry.field(12, 1)? >> 4, entry.field(14, 2)? != 0);
            if is_defined {
                symbols.exports.push(name);
            } else if binding == STB_GLOBAL {
                symbols.imports.push(name);
            }
        }
        Some(symbols)
    }
}

/// A little-endian file, or the rest of it from some place.
#[derive(Clone, Copy)]
struct Elf32<'a>(&'a [u8]);

impl Elf32<'_> {
    fn from(self, offset: usize) -> Option<Self> {
        self.0.get(offset..).map(Self)
    }

    fn field(self, offset: usize, bytes: usize) -> Option<usize> {
        Some(self.0.get(offset..offset + bytes)?.iter().rfold(0, |value, byte| value << 8 | usize::from(*byte)))
    }

    /// The headers of the segments of one kind.
    fn segments(self, kind: usize) -> Option<Vec<Self>> {
        let first = self.from(self.field(28, 4)?)?;
        let mut headers: Vec<Self> =
            (0..self.field(44, 2)?).map(|index| first.from(index * 32)).collect::<Option<_>>()?;
        headers.retain(|header| header.field(0, 4) == Some(kind));
        Some(headers)
    }

    /// What a dynamic tag points to.
    fn dynamic_part(self, tag: usize) -> Option<Self> {
        let mut entry = self.from(self.segments(PT_DYNAMIC)?.first()?.field(4, 4)?)?;
        while entry.field(0, 4).filter(|found| *found != 0)? != tag {
            entry = entry.from(8)?;
        }
        let address = entry.field(4, 4)?;
        self.segments(PT_LOAD)?.into_iter().find_map(|segment| {
            let within = address.checked_sub(segment.field(8, 4)?)?;
            if within < segment.field(16, 4)? { self.from(segment.field(4, 4)?)?.from(within) } else { None }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Symbols, known_exports};

    #[test]
    fn each_version_has_its_own_names() {
        assert!(known_exports(68).contains("memcpy") && !known_exports(68).contains("HAP_mmap2"));
        assert!(known_exports(73).contains("HAP_mmap2") && !known_exports(73).contains("malloc"));
    }

    /// One segment, and the symbols `in` and `out`.
    fn small_library() -> Vec<u8> {
        let mut words = [0_u32; 60];
        words[..2].copy_from_slice(&[0x464c_457f, 0x0101]);
        (words[7], words[11]) = (52, 2);
        words[13..18].copy_from_slice(&[1, 0, 0, 0, 240]);
        words[21..23].copy_from_slice(&[2, 116]);
        words[29..35].copy_from_slice(&[4, 144, 5, 200, 6, 152]);
        words[37] = 3;
        words[42..50].copy_from_slice(&[1, 0, 0, 0x10, 4, 0, 0, 0x1_0010]);
        words[50..52].copy_from_slice(&[u32::from_le_bytes(*b"\0in\0"), u32::from_le_bytes(*b"out\0")]);
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn damage_is_read_or_refused(at in 0..240_usize, byte: u8, length in 0..=240_usize) {
            let mut file = small_library();
            let whole = Symbols::read(&file).unwrap();
            prop_assert_eq!((whole.imports, whole.exports), (vec!["in"], vec!["out"]));
            prop_assert!(length >= 208 || Symbols::read(&file[..length]).is_none());
            file[at] = byte;
            prop_assert!(Symbols::read(&file).is_none_or(|found| found.imports.len() + found.exports.len() <= 5));
        }
    }
}
