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

    /// Where a symbol's entry has its `st_info`, and its value.
    pub(super) fn symbol_fields(self) -> (usize, usize) {
        if self.is_wide { (4, 8) } else { (12, 4) }
    }

    /// The entries of a table of symbols.
    pub(super) fn symbols(self, table: &[u8]) -> Option<Vec<SymbolEntry>> {
        let ((info_at, value_at), word) = (self.symbol_fields(), self.word());
        let mut entries: Vec<SymbolEntry> = Vec::new();
        for entry in table.chunks_exact(self.symbol_size()) {
            entries.push(SymbolEntry {
                name: self.get(entry, 0, 4)?,
                info: entry[info_at],
                other: entry[info_at + 1],
                section: self.get(entry, info_at + 2, 2)?,
                value: self.get(entry, value_at, word)?,
                size: self.get(entry, value_at + word, word)?,
            });
        }
        Some(entries)
    }

    pub(super) fn get(self, bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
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

/// A symbol as a table holds it.
pub(super) struct SymbolEntry {
    /// Its place among the table's strings.
    pub name: u64,
    pub info: u8,
    pub other: u8,
    pub section: u64,
    pub value: u64,
    pub size: u64,
}

pub(super) struct Section {
    /// Its place among the sections' names.
    pub name: u64,
    pub kind: u64,
    pub flags: u64,
    pub offset: u64,
    pub size: u64,
    pub link: usize,
    pub info: usize,
}

/// The start of a file.
pub(super) struct Header {
    pub encoding: Encoding,
    is_object: bool,
    pub machine: u64,
    flags: u32,
    /// Where the sections' headers start.
    table: u64,
    /// If these two are too large for their fields, the first section's header holds them.
    section_count: u64,
    names_section: u64,
}

impl Header {
    pub(super) fn read(source: &mut Source) -> Option<Self> {
        let head = source.up_to(0, 64)?;
        let encoding = Encoding { is_wide: *head.get(4)? == 2, big_endian: *head.get(5)? == 2 };
        let word = encoding.word();
        Some(Self {
            encoding,
            is_object: encoding.get(&head, 16, 2)? == 1,
            machine: encoding.get(&head, 18, 2)?,
            flags: encoding.get(&head, 24 + 3 * word, 4)? as u32,
            table: encoding.get(&head, 24 + 2 * word, word)?,
            section_count: encoding.get(&head, 36 + 3 * word, 2)?,
            names_section: encoding.get(&head, 38 + 3 * word, 2)?,
        })
    }

    fn entry_size(&self) -> usize {
        16 + 6 * self.encoding.word()
    }

    /// Where the header of one of [`Header::sections`] is.
    pub(super) fn section_at(&self, position: usize) -> usize {
        self.table as usize + position * self.entry_size()
    }

    /// The position of the section that holds the sections' names.
    pub(super) fn names_section(&self, sections: &[Section]) -> Option<usize> {
        Some(if self.names_section == 0xffff { sections.first()?.link } else { self.names_section as usize })
    }

    pub(super) fn sections(&self, source: &mut Source) -> Option<Vec<Section>> {
        let size = self.entry_size() as u64;
        let count = match self.section_count {
            0 if self.table > 0 => self.section(&source.exactly(self.table, size)?)?.size,
            count => count,
        };
        let table = source.exactly(self.table, count.checked_mul(size)?)?;
        let mut sections: Vec<Section> = Vec::new();
        for entry in table.chunks(self.entry_size()) {
            sections.push(self.section(entry)?);
        }
        Some(sections)
    }

    fn section(&self, entry: &[u8]) -> Option<Section> {
        let (encoding, word) = (self.encoding, self.encoding.word());
        Some(Section {
            name: encoding.get(entry, 0, 4)?,
            kind: encoding.get(entry, 4, 4)?,
            flags: encoding.get(entry, 8, word)?,
            offset: encoding.get(entry, 8 + 2 * word, word)?,
            size: encoding.get(entry, 8 + 3 * word, word)?,
            link: encoding.get(entry, 8 + 4 * word, 4)? as usize,
            info: encoding.get(entry, 12 + 4 * word, 4)? as usize,
        })
    }
}

/// An object's sections are left unread.
fn read_sections(source: &mut Source) -> Option<(Binary, Encoding, Vec<Section>)> {
    let header = Header::read(source)?;
    let kind = if header.is_object { BinaryKind::Object } else { BinaryKind::Shared };
    let mut binary = Binary::of(ObjectFormat::Elf, kind, header.machine);
    binary.elf = Some(header.encoding);
    binary.flags = header.flags;
    let sections = if header.is_object { Vec::new() } else { header.sections(source)? };
    Some((binary, header.encoding, sections))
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

    let mut symbols = Vec::new();
    for (index, entry) in encoding.symbols(&table)?.into_iter().enumerate() {
        let (binding, kind, section) = (entry.info >> 4, entry.info & 0xf, entry.section);
        let version = encoding.get(&version_indices, 2 * index, 2).unwrap_or(1);
        if binding == 0
            || (section != 0) != are_defined
            || section >= FIRST_RESERVED_SECTION
            || version & HIDDEN_VERSION != 0
        {
            continue;
        }
        symbols.push(Symbol {
            name: text_at(&strings, entry.name)?,
            version: versions.iter().find(|(index, _)| *index == version && version > 1).map(|(_, name)| name.clone()),
            version_index: version,
            // GNU's unique symbols and indirect functions are, to their users, global ones and functions.
            info: (if binding == 10 { 1 } else { binding }) << 4 | if kind == 10 { 2 } else { kind },
            other: entry.other,
            value: entry.value,
            size: entry.size,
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
