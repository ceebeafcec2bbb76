//! ELF objects, in both word sizes and byte orders. A longer copy of a string table goes at the end of the file.

use std::borrow::Cow;
use std::io::Cursor;

use super::image::{Image, Strings};
use super::{Binding, Depth, Edits, Holds, Object, Pointer, Section, Symbol, Table};
use crate::binary::Source;
use crate::binary::elf::{self, Header, SymbolEntry};

const PROGBITS: usize = 1;
const SYMTAB: u64 = 2;
const RELA: u64 = 4;
const REL: u64 = 9;
const GROUP: u64 = 17;
const SYMTAB_SHNDX: u64 = 18;

const WRITE: u64 = 0x1;
const ALLOC: u64 = 0x2;
const EXECINSTR: u64 = 0x4;
const GNU_RETAIN: u64 = 0x20_0000;

const FIRST_RESERVED_SECTION: u64 = 0xff00;
const COMMON_SECTION: u64 = 0xfff2;
const EXTENDED_SECTION: u64 = 0xffff;
const LOCAL: u8 = 0;
const GLOBAL: u8 = 1;
const MIPS: u64 = 8;

struct Elf<'a> {
    image: Image<'a>,
    header: Header,
    sections: Vec<elf::Section>,
    /// The position of the symbol table among the sections.
    table: usize,
    entries: Vec<SymbolEntry>,
    /// Of the symbols.
    names: Strings,
    groups: Vec<Group>,
}

/// Sections that the linker keeps or discards together. It keeps one group of each name.
struct Group {
    /// Where its flags are in the file.
    start: usize,
    /// The position of the symbol that names it.
    symbol: usize,
    members: Vec<usize>,
}

impl<'a> Elf<'a> {
    fn open(bytes: &'a [u8]) -> Option<Self> {
        let source = &mut Source { file: &mut Cursor::new(bytes), base: 0 };
        let header = Header::read(source).filter(|_| bytes.starts_with(b"\x7fELF"))?;
        let sections = header.sections(source)?;
        let image = Image { bytes: Cow::Borrowed(bytes), big_endian: header.encoding.big_endian };
        let contents = |section: &elf::Section| image.slice(section.offset as usize, section.size as usize);

        let mut groups: Vec<Group> = Vec::new();
        for section in sections.iter().filter(|section| section.kind == GROUP) {
            let start = section.offset as usize;
            let members = (1..contents(section)?.len() / 4).map(|index| image.get(start + 4 * index, 4));
            groups.push(Group { start, symbol: section.info, members: members.collect::<Option<_>>()? });
        }
        let (mut entries, mut names) = (Vec::new(), Strings(Vec::new()));
        let table = sections.iter().position(|section| section.kind == SYMTAB).unwrap_or(0);
        if table > 0 {
            entries = header.encoding.symbols(contents(&sections[table])?)?;
            names.0 = contents(sections.get(sections[table].link)?)?.to_vec();
        }
        Some(Self { image, header, sections, table, entries, names, groups })
    }

    fn section_names(&self) -> Option<(usize, Strings)> {
        let position = self.header.names_section(&self.sections)?;
        let section = self.sections.get(position)?;
        Some((position, Strings(self.image.slice(section.offset as usize, section.size as usize)?.to_vec())))
    }

    /// The section that holds the symbol at `index`.
    fn section_of(&self, index: usize) -> Option<usize> {
        match self.entries[index].section {
            EXTENDED_SECTION => {
                let numbers = self.sections.iter().find(|section| section.kind == SYMTAB_SHNDX)?;
                self.image.get(usize::try_from(numbers.offset).ok()?.checked_add(4 * index)?, 4)
            }
            0 | FIRST_RESERVED_SECTION.. => None,
            section => Some(section as usize),
        }
    }

    /// For each symbol, whether it names a group.
    fn group_names(&self) -> Option<Vec<bool>> {
        let mut names_group = vec![false; self.entries.len()];
        for group in &self.groups {
            *names_group.get_mut(group.symbol)? = true;
        }
        Some(names_group)
    }

    /// Makes the string table at `position` a copy of `strings` at the end of the file.
    fn replace_strings(&mut self, position: usize, strings: &Strings) -> Option<()> {
        let (word, header) = (self.header.encoding.word(), self.header.section_at(position));
        let start = self.image.append(&strings.0);
        self.image.set(header + 8 + 2 * word, word, start)?;
        self.image.set(header + 8 + 3 * word, word, strings.0.len())
    }
}

fn holds(section: &elf::Section, name: &str) -> Holds {
    if section.flags & ALLOC == 0 || section.size == 0 {
        Holds::Other
    } else if let Some(startup) = Table::of_gnu(name) {
        startup
    } else if section.flags & EXECINSTR != 0 {
        Holds::Code
    } else if section.flags & WRITE == 0 || name.starts_with(".data.rel.ro") {
        Holds::Constants
    } else {
        Holds::Variables
    }
}

pub(super) fn read(bytes: &[u8], depth: Depth) -> Option<Object> {
    let elf = Elf::open(bytes)?;
    let mut object = Object::default();
    if depth == Depth::Whole {
        object.sections = read_sections(&elf)?;
    }
    let names_group = elf.group_names()?;
    let mut is_grouped = vec![false; elf.sections.len()];
    for member in elf.groups.iter().flat_map(|group| &group.members) {
        *is_grouped.get_mut(*member)? = true;
    }
    for (index, entry) in elf.entries.iter().enumerate() {
        let is_local = entry.info >> 4 == LOCAL;
        if is_local && depth == Depth::Names {
            continue;
        }
        let (name, section) = (elf.names.at(entry.name as usize)?, elf.section_of(index));
        if section.is_some_and(|section| section >= elf.sections.len()) {
            return None;
        }
        let mut holds = section.and_then(|at| object.sections.get(at)).map_or(Holds::Other, |it| it.holds.clone());
        let binding = match section {
            // The name of the group of a class's constructors is a local symbol, which merges all the same.
            _ if is_local && names_group[index] && !name.is_empty() => {
                holds = Holds::Code;
                Binding::Inline
            }
            _ if is_local => Binding::Local,
            None if entry.section == 0 => Binding::Undefined,
            None if entry.section == COMMON_SECTION => {
                holds = Holds::Variables;
                Binding::Weak
            }
            Some(section) if *is_grouped.get(section)? => Binding::Inline,
            _ if entry.info >> 4 == GLOBAL => Binding::Strong,
            _ => Binding::Weak,
        };
        let start = entry.value as usize;
        // Assembly gives no sizes.
        let end = if entry.size == 0 { usize::MAX } else { start.saturating_add(entry.size as usize) };
        object.symbols.push(Symbol { name, binding, holds, section, span: start..end });
    }
    Some(object)
}

fn read_sections(elf: &Elf) -> Option<Vec<Section>> {
    let (_, names) = elf.section_names()?;
    let mut sections: Vec<Section> = Vec::new();
    for section in &elf.sections {
        let name = names.at(section.name as usize)?;
        let holds = holds(section, &name);
        sections.push(Section::new(name, holds));
    }
    for group in &elf.groups {
        let is_run =
            |member: &usize| sections.get(*member).is_some_and(|it| matches!(it.holds, Holds::Code | Holds::Table(_)));
        let has_code = group.members.iter().any(is_run);
        for member in &group.members {
            sections.get_mut(*member)?.is_tied_to_code = has_code;
        }
    }
    for relocations in elf.sections.iter().filter(|section| section.kind == REL || section.kind == RELA) {
        let section = sections.get_mut(relocations.info)?;
        if section.may_be_called_through() {
            section.pointers = read_pointers(elf, relocations)?;
        }
    }
    Some(sections)
}

fn read_pointers(elf: &Elf, relocations: &elf::Section) -> Option<Vec<Pointer>> {
    let encoding = elf.header.encoding;
    let word = encoding.word();
    let entry_size = word * if relocations.kind == RELA { 3 } else { 2 };
    let mut pointers: Vec<Pointer> = Vec::new();
    for entry in elf.image.slice(relocations.offset as usize, relocations.size as usize)?.chunks_exact(entry_size) {
        let symbol = match (encoding.is_wide, elf.header.machine) {
            (true, MIPS) => encoding.get(entry, word, 4)?,
            (true, _) => encoding.get(entry, word, word)? >> 32,
            (false, _) => encoding.get(entry, word, word)? >> 8,
        } as usize;
        elf.entries.get(symbol)?;
        pointers.push(Pointer { offset: encoding.get(entry, 0, word)? as usize, symbol });
    }
    Some(pointers)
}

pub(super) fn edit(bytes: &[u8], edits: &Edits) -> Option<Vec<u8>> {
    let mut elf = Elf::open(bytes)?;
    if elf.table == 0 {
        return Some(bytes.to_vec());
    }
    let names_group = elf.group_names()?;
    let (encoding, entries) = (elf.header.encoding, elf.sections[elf.table].offset as usize);
    let mut yielded: Vec<usize> = Vec::new();
    for (index, names_group) in names_group.into_iter().enumerate() {
        if elf.entries[index].info >> 4 == LOCAL && !names_group {
            continue;
        }
        let name = elf.names.at(elf.entries[index].name as usize)?;
        if edits.yielded.contains(&name) {
            yielded.push(index);
        } else if let Some(new) = edits.renames.get(&name) {
            let offset = elf.names.add(new);
            elf.image.set(entries + index * encoding.symbol_size(), 4, offset)?;
        }
    }
    for index in yielded {
        yield_symbol(&mut elf, index)?;
    }

    let names_position = elf.sections[elf.table].link;
    let mut names = Strings(std::mem::take(&mut elf.names.0));
    if !edits.deferred.is_empty() {
        // LLVM keeps the names of sections and of symbols in one table.
        let (position, mut section_names) = elf.section_names()?;
        let strings = if position == names_position { &mut names } else { &mut section_names };
        for (section, name) in &edits.deferred {
            defer(&mut elf, *section, strings.add(name))?;
        }
        if position != names_position {
            elf.replace_strings(position, &section_names)?;
        }
    }
    elf.replace_strings(names_position, &names)?;
    Some(elf.image.bytes.into_owned())
}

/// Turns a definition into a use. Its group stops standing for its name, so that another object's is kept.
fn yield_symbol(elf: &mut Elf, index: usize) -> Option<()> {
    let section = elf.section_of(index);
    if let Some(group) = elf.groups.iter().find(|group| section.is_some_and(|it| group.members.contains(&it))) {
        elf.image.set(group.start, 4, 0)?;
    }
    let encoding = elf.header.encoding;
    let entry = elf.sections[elf.table].offset as usize + index * encoding.symbol_size();
    let (info_at, value_at) = encoding.symbol_fields();
    elf.image.set(entry + info_at, 1, usize::from(GLOBAL << 4 | elf.entries[index].info & 0xf))?;
    elf.image.set(entry + info_at + 2, 2, 0)?;
    elf.image.put(entry + value_at, &vec![0; 2 * encoding.word()])
}

/// Makes a table plain data under another name, which the linker keeps although no symbol is in it.
fn defer(elf: &mut Elf, section: usize, name: usize) -> Option<()> {
    let (word, header) = (elf.header.encoding.word(), elf.header.section_at(section));
    let flags = elf.sections.get(section)?.flags | WRITE | GNU_RETAIN;
    elf.image.set(header, 4, name)?;
    elf.image.set(header + 4, 4, PROGBITS)?;
    elf.image.set(header + 8, word, flags as usize)
}
