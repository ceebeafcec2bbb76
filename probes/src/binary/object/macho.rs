//! Mach-O objects. The string table is the last thing in one, so it grows in place.

use super::image::{Image, Strings};
use super::{Binding, Depth, Edits, Holds, Object, Pointer, Section, Symbol, Table};

const LC_SEGMENT: usize = 0x1;
const LC_SYMTAB: usize = 0x2;
const LC_SEGMENT_64: usize = 0x19;
const N_EXT: usize = 0x01;
const N_TYPE: usize = 0x0e;
const N_STAB: usize = 0xe0;
const N_WEAK_DEF: usize = 0x80;

const SECTION_TYPE: usize = 0xff;
const MOD_INIT_FUNC_POINTERS: usize = 0x9;
const MOD_TERM_FUNC_POINTERS: usize = 0xa;
const INIT_FUNC_OFFSETS: usize = 0x16;
const HOLDS_INSTRUCTIONS: usize = 0x8000_0400;
const NO_DEAD_STRIP: usize = 0x1000_0000;

const SCATTERED: usize = 0x8000_0000;
const EXTERN: usize = 1 << 27;

struct MachO<'a> {
    image: Image<'a>,
    word: usize,
    /// Where each section's header is.
    sections: Vec<usize>,
    /// Where the command for the symbol table is.
    table: Option<usize>,
}

impl<'a> MachO<'a> {
    fn open(bytes: &'a [u8]) -> Option<Self> {
        let image = Image::little_endian(bytes);
        let (word, mut command): (usize, usize) = match image.get(0, 4)? {
            0xfeed_facf => (8, 32),
            0xfeed_face => (4, 28),
            _ => return None,
        };
        let (mut sections, mut table) = (Vec::new(), None);
        for _ in 0..image.get(16, 4)? {
            match image.get(command, 4)? {
                LC_SYMTAB => table = Some(command),
                LC_SEGMENT | LC_SEGMENT_64 => {
                    for index in 0..image.get(command + 32 + 4 * word, 4)? {
                        let header = command + 40 + 4 * word + index * (56 + 3 * word);
                        image.slice(header, 56 + 3 * word)?;
                        sections.push(header);
                    }
                }
                _ => {}
            }
            command += image.get(command + 4, 4).filter(|size| *size > 0)?;
        }
        Some(Self { image, word, sections, table })
    }

    /// Where each symbol is, and their names.
    fn symbols(&self) -> Option<(Vec<usize>, Strings)> {
        let Some(table) = self.table else { return Some((Vec::new(), Strings(Vec::new()))) };
        let (start, count, size) = (self.image.get(table + 8, 4)?, self.image.get(table + 12, 4)?, 8 + self.word);
        self.image.slice(start, count * size)?;
        let names = self.image.slice(self.image.get(table + 16, 4)?, self.image.get(table + 20, 4)?)?;
        Some(((0..count).map(|index| start + index * size).collect(), Strings(names.to_vec())))
    }

    fn flags_at(&self, header: usize) -> usize {
        header + 48 + 2 * self.word
    }

    /// The addresses of the section's first byte and of the one after its last.
    fn addresses(&self, header: usize) -> Option<(usize, usize)> {
        let start = self.image.get(header + 32, self.word)?;
        Some((start, start + self.image.get(header + 32 + self.word, self.word)?))
    }

    fn section(&self, header: usize) -> Option<Section> {
        let (name, segment) = (self.image.short_name(header, 16)?, self.image.short_name(header + 16, 16)?);
        let flags = self.image.get(self.flags_at(header), 4)?;
        let holds = match (flags & SECTION_TYPE, segment.as_str()) {
            (MOD_INIT_FUNC_POINTERS, _) => Table::with_priority(false, Table::USUAL_PRIORITY, false),
            (MOD_TERM_FUNC_POINTERS, _) => Table::with_priority(true, Table::USUAL_PRIORITY, true),
            (INIT_FUNC_OFFSETS, _) => Holds::Hook,
            _ if flags & HOLDS_INSTRUCTIONS != 0 => Holds::Code,
            (_, "__DATA") if name != "__const" => Holds::Variables,
            (_, "__DATA" | "__DATA_CONST" | "__TEXT") => Holds::Constants,
            _ => Holds::Other,
        };
        Some(Section::new(name, holds))
    }

    fn symbol(&self, entry: usize, names: &Strings, sections: &[Section]) -> Option<Symbol> {
        let (name, kind) = (names.at(self.image.get(entry, 4)?)?, self.image.get(entry + 4, 1)?);
        let value = self.image.get(entry + 8, 4)?;
        let binding = match kind & N_TYPE {
            _ if kind & N_STAB != 0 => return Some(Symbol::placeless(name, Binding::Local, Holds::Other)),
            _ if kind & N_EXT == 0 => Binding::Local,
            0 if value == 0 => Binding::Undefined,
            // An undefined symbol with a size is a common one.
            0 => return Some(Symbol::placeless(name, Binding::Weak, Holds::Variables)),
            _ if self.image.get(entry + 6, 2)? & N_WEAK_DEF != 0 => Binding::Weak,
            _ => Binding::Strong,
        };
        // Sections are numbered from 1.
        let Some(section) = self.image.get(entry + 5, 1)?.checked_sub(1) else {
            return Some(Symbol::placeless(name, binding, Holds::Other));
        };
        let (start, end) = self.addresses(*self.sections.get(section)?)?;
        let span = value.checked_sub(start)?..end - start;
        Some(Symbol { name, binding, holds: sections[section].holds.clone(), section: Some(section), span })
    }

    /// The symbol of the first section is at `first_section_symbol`, and those of the others follow it.
    fn pointers(&self, header: usize, first_section_symbol: usize) -> Option<Vec<Pointer>> {
        let start = self.image.get(header + 40 + 2 * self.word, 4)?;
        let mut pointers: Vec<Pointer> = Vec::new();
        for entry in (0..self.image.get(header + 44 + 2 * self.word, 4)?).map(|index| start + 8 * index) {
            let (offset, fields) = (self.image.get(entry, 4)?, self.image.get(entry + 4, 4)?);
            let number = fields & 0xff_ffff;
            if offset & SCATTERED != 0 {
                continue;
            } else if fields & EXTERN != 0 && number < first_section_symbol {
                pointers.push(Pointer { offset, symbol: number });
            } else if (1..=self.sections.len()).contains(&number) {
                pointers.push(Pointer { offset, symbol: first_section_symbol + number - 1 });
            }
        }
        Some(pointers)
    }
}

pub(super) fn read(bytes: &[u8], depth: Depth) -> Option<Object> {
    let file = MachO::open(bytes)?;
    let mut sections: Vec<Section> = Vec::new();
    for header in &file.sections {
        sections.push(file.section(*header)?);
    }
    let (entries, names) = file.symbols()?;
    let mut symbols: Vec<Symbol> = Vec::new();
    for entry in &entries {
        symbols.push(file.symbol(*entry, &names, &sections)?);
    }
    let mut object = Object { sections, symbols };
    if depth == Depth::Whole {
        object.end_symbols_at_the_next();
        for (position, section) in object.sections.iter_mut().enumerate() {
            if section.may_be_called_through() {
                section.pointers = file.pointers(file.sections[position], entries.len())?;
            }
            let symbol = Symbol::placeless(String::new(), Binding::Local, section.holds.clone());
            object.symbols.push(Symbol { section: Some(position), span: 0..usize::MAX, ..symbol });
        }
    }
    Some(object)
}

pub(super) fn edit(bytes: &[u8], edits: &Edits) -> Option<Vec<u8>> {
    let mut file = MachO::open(bytes)?;
    for (section, name) in &edits.deferred {
        let header = *file.sections.get(*section)?;
        file.image.set_short_name(header, 16, name)?;
        file.image.set_short_name(header + 16, 16, "__DATA")?;
        file.image.set(file.flags_at(header), 4, NO_DEAD_STRIP)?;
    }
    let Some(table) = file.table else { return Some(file.image.bytes.into_owned()) };
    let (entries, mut names) = file.symbols()?;
    let old_start = file.image.get(table + 16, 4)?;
    let was_last = old_start + names.0.len() == bytes.len();
    for entry in entries {
        let kind = file.image.get(entry + 4, 1)?;
        if kind & N_STAB != 0 || kind & N_EXT == 0 {
            continue;
        }
        if let Some(new) = edits.renames.get(&names.at(file.image.get(entry, 4)?)?) {
            file.image.set(entry, 4, names.add(new))?;
        }
    }
    if was_last {
        file.image.bytes.to_mut().truncate(old_start);
    }
    names.0.resize(names.0.len().next_multiple_of(file.word), 0);
    let start = file.image.append(&names.0);
    file.image.set(table + 16, 4, start)?;
    file.image.set(table + 20, 4, names.0.len())?;
    Some(file.image.bytes.into_owned())
}
