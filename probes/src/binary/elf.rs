//! Reads an ELF file through its section headers, as linkers do.

use std::fs::File;
use std::path::Path;

use super::{Binary, BinaryKind, Source, number, text_at};
use crate::ObjectFormat;

pub(super) const DYNAMIC: u64 = 6;
pub(super) const NOTE: u64 = 7;
pub(super) const DYNSYM: u64 = 11;
pub(super) const VERDEF: u64 = 0x6fff_fffd;
pub(super) const VERSYM: u64 = 0x6fff_ffff;
pub(super) const DT_NEEDED: u64 = 1;
pub(super) const DT_SONAME: u64 = 14;

/// How a file lays out its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    pub is_wide: bool,
    pub big_endian: bool,
}

impl Encoding {
    /// The bytes in an address.
    pub(super) fn word(self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }

    pub(super) fn symbol_size(self) -> usize {
        8 + 2 * self.word()
    }

    fn get(self, bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
        number(bytes, offset, width, self.big_endian)
    }
}

/// A symbol that a shared library offers to the linker.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub name: String,
    pub version: Option<String>,
    /// Its version's place in the library's list, where the oldest comes first.
    pub version_index: u64,
    /// `st_info`: its binding and type.
    pub info: u8,
    pub other: u8,
    pub value: u64,
    pub size: u64,
}

impl Symbol {
    pub fn function(name: &str) -> Self {
        Self { name: name.to_owned(), info: 0x12, ..Self::default() }
    }

    pub fn is_weak(&self) -> bool {
        self.info >> 4 == 2
    }

    /// Whether it is a global function or variable, neither weak nor thread-local.
    pub fn is_strong(&self) -> bool {
        matches!(self.info, 0x11 | 0x12)
    }
}

struct Section {
    kind: u64,
    offset: u64,
    size: u64,
    link: usize,
}

fn read_sections(source: &mut Source) -> Option<(Binary, Encoding, Vec<Section>)> {
    let head = source.up_to(0, 64)?;
    let encoding = Encoding { is_wide: *head.get(4)? == 2, big_endian: *head.get(5)? == 2 };
    let word = encoding.word();
    let kind = if encoding.get(&head, 16, 2)? == 1 { BinaryKind::Object } else { BinaryKind::Shared };
    let mut binary = Binary::of(ObjectFormat::Elf, kind, encoding.get(&head, 18, 2)?);
    binary.elf = Some(encoding);
    binary.flags = encoding.get(&head, 24 + 3 * word, 4)? as u32;
    let mut sections = Vec::new();
    if kind == BinaryKind::Shared {
        let (entry_size, count) = (16 + 6 * word, encoding.get(&head, 36 + 3 * word, 2)?);
        let table = source.exactly(encoding.get(&head, 24 + 2 * word, word)?, count * entry_size as u64)?;
        for entry in table.chunks(entry_size) {
            sections.push(Section {
                kind: encoding.get(entry, 4, 4)?,
                offset: encoding.get(entry, 8 + 2 * word, word)?,
                size: encoding.get(entry, 8 + 3 * word, word)?,
                link: encoding.get(entry, 8 + 4 * word, 4)? as usize,
            });
        }
    }
    Some((binary, encoding, sections))
}

pub(super) fn read(source: &mut Source) -> Option<Binary> {
    let (mut binary, encoding, sections) = read_sections(source)?;
    for note in sections.iter().filter(|section| section.kind == NOTE) {
        binary.is_android |= source.up_to(note.offset, 20)?.get(12..) == Some(b"Android\0");
    }
    let Some(dynamic) = sections.iter().find(|section| section.kind == DYNAMIC) else { return Some(binary) };
    let (strings, word) = (sections.get(dynamic.link)?.offset, encoding.word());
    for entry in source.exactly(dynamic.offset, dynamic.size.min(1 << 16))?.chunks_exact(2 * word) {
        let tag = encoding.get(entry, 0, word)?;
        if tag == DT_NEEDED || tag == DT_SONAME {
            let name = text_at(&source.up_to(strings.checked_add(encoding.get(entry, word, word)?)?, 4096)?, 0)?;
            if tag == DT_NEEDED { binary.needed.push(name) } else { binary.soname = Some(name) }
        }
    }
    Some(binary)
}

/// The symbols that a shared library defines, each in its default version.
pub(crate) fn exports(path: &Path) -> Option<Vec<Symbol>> {
    dynamic_symbols(path, true)
}

/// The symbols that a shared library uses and asks no version of, so that any file may define them.
pub(crate) fn imports(path: &Path) -> Option<Vec<Symbol>> {
    let mut symbols = dynamic_symbols(path, false)?;
    symbols.retain(|symbol| symbol.version_index <= 1);
    Some(symbols)
}

fn dynamic_symbols(path: &Path, are_defined: bool) -> Option<Vec<Symbol>> {
    const FIRST_RESERVED_SECTION: u64 = 0xff00;
    const HIDDEN_VERSION: u64 = 0x8000;
    let mut file = File::open(path).ok()?;
    let source = &mut Source { file: &mut file, base: 0 };
    let (_, encoding, sections) = read_sections(source)?;
    let find = |kind| sections.iter().find(|section| section.kind == kind);
    let mut contents =
        |section: Option<&Section>| section.map_or(Some(Vec::new()), |s| source.exactly(s.offset, s.size));
    let table = contents(Some(find(DYNSYM)?))?;
    let strings = contents(sections.get(find(DYNSYM)?.link))?;
    let version_indices = contents(find(VERSYM))?;
    let versions = version_names(encoding, &contents(find(VERDEF))?, &strings)?;

    let word = encoding.word();
    let (info_at, value_at) = if encoding.is_wide { (4, 8) } else { (12, 4) };
    let mut symbols = Vec::new();
    for (index, entry) in table.chunks_exact(encoding.symbol_size()).enumerate() {
        let (binding, kind) = (entry[info_at] >> 4, entry[info_at] & 0xf);
        let section = encoding.get(entry, info_at + 2, 2)?;
        let version = encoding.get(&version_indices, 2 * index, 2).unwrap_or(1);
        if binding == 0
            || (section != 0) != are_defined
            || section >= FIRST_RESERVED_SECTION
            || version & HIDDEN_VERSION != 0
        {
            continue;
        }
        symbols.push(Symbol {
            name: text_at(&strings, encoding.get(entry, 0, 4)?)?,
            version: versions.iter().find(|(index, _)| *index == version && version > 1).map(|(_, name)| name.clone()),
            version_index: version,
            // GNU's unique symbols and indirect functions are, to their users, global ones and functions.
            info: (if binding == 10 { 1 } else { binding }) << 4 | if kind == 10 { 2 } else { kind },
            other: entry[info_at + 1],
            value: encoding.get(entry, value_at, word)?,
            size: encoding.get(entry, value_at + word, word)?,
        });
    }
    Some(symbols)
}

fn version_names(encoding: Encoding, mut definitions: &[u8], strings: &[u8]) -> Option<Vec<(u64, String)>> {
    let mut names = Vec::new();
    while !definitions.is_empty() && names.len() < 0x8000 {
        let name = encoding.get(definitions, encoding.get(definitions, 12, 4)? as usize, 4)?;
        names.push((encoding.get(definitions, 4, 2)?, text_at(strings, name)?));
        match encoding.get(definitions, 16, 4)? {
            0 => break,
            next => definitions = definitions.get(next as usize..)?,
        }
    }
    Some(names)
}
