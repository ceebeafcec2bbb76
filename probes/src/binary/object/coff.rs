//! COFF objects, plain and "big". The string table follows the symbols and ends the file.

use super::image::{Image, Strings};
use super::{Binding, Depth, Edits, Holds, Object, Pointer, Section, Symbol, Table};

/// Starts every header but the plain one: a big object's, an import's, and that of MSVC's link-time code.
const ANONYMOUS: usize = 0xffff_0000;
const BIG_CLASS: &[u8] = b"\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8";
const SECTION_SIZE: usize = 40;
const RELOCATION_SIZE: usize = 10;

const EXTERNAL: usize = 2;
const STATIC: usize = 3;
const WEAK_EXTERNAL: usize = 105;
const ASSOCIATIVE: usize = 5;

const HOLDS_CODE: usize = 0x20;
const INFORMATION: usize = 0x200;
const REMOVE: usize = 0x800;
const COMDAT: usize = 0x1000;
const MANY_RELOCATIONS: usize = 0x0100_0000;
const DISCARDABLE: usize = 0x0200_0000;
const WRITE: usize = 0x8000_0000;

struct Coff<'a> {
    image: Image<'a>,
    strings: Strings,
    /// Where each section's header is.
    sections: Vec<usize>,
    /// Where the symbols start, and how many records they take.
    table: usize,
    record_count: usize,
    /// The width of a symbol's section number.
    number_width: usize,
}

impl<'a> Coff<'a> {
    fn open(bytes: &'a [u8]) -> Option<Self> {
        let image = Image::little_endian(bytes);
        let (first_section, section_count, table_field, number_width) = match image.get(0, 4)? {
            ANONYMOUS if image.get(4, 2)? >= 2 && image.slice(12, 16)? == BIG_CLASS => (56, image.get(44, 4)?, 48, 4),
            ANONYMOUS => return None,
            _ => (20 + image.get(16, 2)?, image.get(2, 2)?, 8, 2),
        };
        image.slice(first_section, section_count * SECTION_SIZE)?;
        let sections = (0..section_count).map(|index| first_section + index * SECTION_SIZE).collect();
        let (table, record_count) = (image.get(table_field, 4)?, image.get(table_field + 4, 4)?);
        let names = table + record_count * (16 + number_width);
        let strings = Strings(image.slice(names, image.get(names, 4)?.max(4))?.to_vec());
        Some(Self { image, strings, sections, table, record_count, number_width })
    }

    /// Where the record at `index` is.
    fn record(&self, index: usize) -> usize {
        self.table + index * (16 + self.number_width)
    }

    /// The index of each symbol. The records between them add to the one before.
    fn symbols(&self) -> Option<Vec<usize>> {
        let (mut indices, mut index) = (Vec::new(), 0);
        while index < self.record_count {
            indices.push(index);
            index += 1 + self.added_records(index)?;
        }
        Some(indices)
    }

    fn added_records(&self, index: usize) -> Option<usize> {
        self.image.get(self.record(index + 1) - 1, 1)
    }

    fn class(&self, index: usize) -> Option<usize> {
        self.image.get(self.record(index + 1) - 2, 1)
    }

    fn value(&self, index: usize) -> Option<usize> {
        self.image.get(self.record(index) + 8, 4)
    }

    /// The position of the section that holds a symbol.
    fn section_of(&self, index: usize) -> Option<usize> {
        let number = self.image.get(self.record(index) + 12, self.number_width)?;
        number.checked_sub(1).filter(|position| *position < self.sections.len())
    }

    fn flags(&self, section: usize) -> Option<usize> {
        self.image.get(self.sections.get(section)? + 36, 4)
    }

    fn set_flags(&mut self, section: usize, flags: usize) -> Option<()> {
        self.image.set(self.sections.get(section)? + 36, 4, flags)
    }

    fn name(&self, index: usize) -> Option<String> {
        let record = self.record(index);
        if self.image.get(record, 4)? == 0 {
            return self.strings.at(self.image.get(record + 4, 4)?);
        }
        self.image.short_name(record, 8)
    }

    fn set_name(&mut self, index: usize, name: &str) -> Option<()> {
        let offset = self.strings.add(name);
        self.image.set(self.record(index), 4, 0)?;
        self.image.set(self.record(index) + 4, 4, offset)
    }

    fn section_name(&self, section: usize) -> Option<String> {
        let name = self.image.short_name(self.sections[section], 8)?;
        match name.strip_prefix('/').map(str::parse::<usize>) {
            Some(Ok(offset)) => self.strings.at(offset),
            _ => Some(name),
        }
    }

    fn set_section_name(&mut self, section: usize, name: &str) -> Option<()> {
        let reference = format!("/{}", self.strings.add(name));
        self.image.set_short_name(*self.sections.get(section)?, 8, &reference)
    }

    /// The section that a symbol stands for, if it is one that does.
    fn section_named_by(&self, index: usize) -> Option<usize> {
        let is_section = self.class(index)? == STATIC && self.value(index)? == 0 && self.added_records(index)? > 0;
        let is_function = self.image.get(self.record(index + 1) - 4, 2)? != 0;
        self.section_of(index).filter(|_| is_section && !is_function)
    }

    /// Each section that is kept only with another, and that other.
    fn associations(&self) -> Option<Vec<(usize, usize)>> {
        let mut pairs: Vec<(usize, usize)> = Vec::new();
        for index in self.symbols()? {
            let Some(section) = self.section_named_by(index) else { continue };
            let added = self.record(index + 1);
            if self.flags(section)? & COMDAT != 0 && self.image.get(added + 14, 1)? == ASSOCIATIVE {
                let high = if self.number_width == 4 { self.image.get(added + 16, 2)? } else { 0 };
                pairs.push((section, (high << 16 | self.image.get(added + 12, 2)?).checked_sub(1)?));
            }
        }
        Some(pairs)
    }

    fn section(&self, section: usize) -> Option<Section> {
        let (name, flags) = (self.section_name(section)?, self.flags(section)?);
        let table =
            |is_destructors: bool| Holds::Table(Table { is_destructors, order: name.clone(), is_reversed: false });
        let holds = match name.strip_prefix(".CRT$X").and_then(|rest| rest.get(..1)) {
            _ if self.image.get(self.sections[section] + 16, 4)? == 0 => Holds::Other,
            Some("C") => table(false),
            Some("T" | "P") => table(true),
            // These run for each thread, or before the C library is ready.
            Some(_) => Holds::Hook,
            None if flags & HOLDS_CODE != 0 => Holds::Code,
            None if flags & (INFORMATION | DISCARDABLE) != 0 => Holds::Other,
            None if flags & WRITE != 0 => Table::of_gnu(name.split('$').next()?).unwrap_or(Holds::Variables),
            None => Holds::Constants,
        };
        Some(Section::new(name, holds))
    }

    fn symbol(&self, index: usize, sections: &[Section]) -> Option<Symbol> {
        let (name, class) = (self.name(index)?, self.class(index)?);
        // A weak symbol's next record names the definition that it falls back on.
        let definition = if class == WEAK_EXTERNAL { self.image.get(self.record(index + 1), 4)? } else { index };
        let is_global = class == EXTERNAL || class == WEAK_EXTERNAL;
        let Some(section) = self.section_of(definition) else {
            return Some(match class {
                // An undefined symbol with a size is a common one.
                EXTERNAL if self.value(index)? > 0 => Symbol::placeless(name, Binding::Weak, Holds::Variables),
                _ if is_global => Symbol::placeless(name, Binding::Undefined, Holds::Other),
                _ => Symbol::placeless(name, Binding::Local, Holds::Other),
            });
        };
        let binding = match class {
            WEAK_EXTERNAL => Binding::Weak,
            EXTERNAL if self.flags(section)? & COMDAT == 0 => Binding::Strong,
            EXTERNAL => Binding::Inline,
            _ => Binding::Local,
        };
        let span = self.value(definition)?..self.image.get(self.sections[section] + 16, 4)?;
        Some(Symbol { name, binding, holds: sections[section].holds.clone(), section: Some(section), span })
    }

    /// `indices` are those of [`Coff::symbols`].
    fn pointers(&self, section: usize, indices: &[usize]) -> Option<Vec<Pointer>> {
        let start = self.image.get(self.sections[section] + 24, 4)?;
        let entries = match self.flags(section)? & MANY_RELOCATIONS {
            0 => 0..self.image.get(self.sections[section] + 32, 2)?,
            // The first holds their number.
            _ => 1..self.image.get(start, 4)?,
        };
        let mut pointers: Vec<Pointer> = Vec::new();
        for entry in entries.map(|entry| start + entry * RELOCATION_SIZE) {
            let symbol = indices.binary_search(&self.image.get(entry + 4, 4)?).ok()?;
            pointers.push(Pointer { offset: self.image.get(entry, 4)?, symbol });
        }
        Some(pointers)
    }

    /// For each section, the rule by which the linker chooses among its copies; 1 allows only one.
    fn selections(&self) -> Option<Vec<usize>> {
        let mut selections = vec![0; self.sections.len()];
        for index in self.symbols()? {
            if let Some(section) = self.section_named_by(index) {
                selections[section] = self.image.get(self.record(index + 1) + 14, 1)?;
            }
        }
        Some(selections)
    }
}

pub(super) fn read(bytes: &[u8], depth: Depth) -> Option<Object> {
    const NO_DUPLICATES: usize = 1;
    let file = Coff::open(bytes)?;
    let mut sections: Vec<Section> = Vec::new();
    for section in 0..file.sections.len() {
        sections.push(file.section(section)?);
    }
    let (indices, selections) = (file.symbols()?, file.selections()?);
    let mut symbols: Vec<Symbol> = Vec::new();
    for index in &indices {
        symbols.push(file.symbol(*index, &sections)?);
    }
    let mut object = Object { sections, symbols };
    for symbol in object.symbols.iter_mut().filter(|symbol| symbol.binding == Binding::Inline) {
        // `-ffunction-sections` and `/Gy` put ordinary definitions in such sections.
        if selections[symbol.section?] == NO_DUPLICATES {
            symbol.binding = Binding::Strong;
        }
    }
    if depth == Depth::Whole {
        for (follower, leader) in file.associations()? {
            if matches!(object.sections[follower].holds, Holds::Code | Holds::Table(_)) {
                object.sections.get_mut(leader)?.is_tied_to_code = true;
            }
        }
        for (position, section) in object.sections.iter_mut().enumerate() {
            if section.may_be_called_through() {
                section.pointers = file.pointers(position, &indices)?;
            }
        }
    }
    Some(object)
}

pub(super) fn edit(bytes: &[u8], edits: &Edits) -> Option<Vec<u8>> {
    let mut file = Coff::open(bytes)?;
    for (section, name) in &edits.deferred {
        file.set_section_name(*section, name)?;
        file.set_flags(*section, file.flags(*section)? & !WRITE)?;
    }
    for index in file.symbols()? {
        match file.class(index)? {
            EXTERNAL if edits.yielded.contains(&file.name(index)?) => yield_symbol(&mut file, index)?,
            EXTERNAL | WEAK_EXTERNAL => rename_symbol(&mut file, index, edits)?,
            STATIC => rename_section(&mut file, index, edits)?,
            _ => {}
        }
    }
    for section in 0..file.sections.len() {
        if file.section_name(section)? == ".drectve" {
            remove_exports(&mut file, section, edits)?;
        }
    }
    let names = file.record(file.record_count);
    file.image.bytes.to_mut().truncate(names);
    file.image.append(&file.strings.0);
    file.image.set(names, 4, file.strings.0.len())?;
    Some(file.image.bytes.into_owned())
}

fn rename_symbol(file: &mut Coff, index: usize, edits: &Edits) -> Option<()> {
    let name = file.name(index)?;
    // A header that says `dllimport` has its users go through this pointer, which the linker makes.
    let (pointer, plain) = name.strip_prefix("__imp_").map_or(("", name.as_str()), |plain| ("__imp_", plain));
    match (edits.renames.get(&name), edits.renames.get(plain)) {
        (Some(new), _) => file.set_name(index, new),
        (None, Some(new)) => file.set_name(index, &format!("{pointer}{new}")),
        (None, None) => Some(()),
    }
}

/// MinGW's linker merges COMDAT sections by their names, `.text$symbol`, so those follow their symbols.
fn rename_section(file: &mut Coff, index: usize, edits: &Edits) -> Option<()> {
    let Some(section) = file.section_named_by(index) else { return Some(()) };
    if let Some((_, name)) = edits.deferred.iter().find(|(deferred, _)| *deferred == section) {
        return file.set_name(index, name);
    }
    let name = file.name(index)?;
    let Some((kind, symbol)) = name.split_once('$') else { return Some(()) };
    match edits.renames.get(symbol) {
        Some(new) if file.flags(section)? & COMDAT != 0 => {
            file.set_name(index, &format!("{kind}${new}"))?;
            file.set_section_name(section, &format!("{kind}${new}"))
        }
        _ => Some(()),
    }
}

/// Turns a definition into a use, and leaves out its section with those that follow it, as the linker would for a copy.
fn yield_symbol(file: &mut Coff, index: usize) -> Option<()> {
    let Some(section) = file.section_of(index) else { return Some(()) };
    let followers = file.associations()?.into_iter().filter(|(_, leader)| *leader == section);
    for left_out in followers.map(|(follower, _)| follower).chain([section]) {
        file.set_flags(left_out, file.flags(left_out)? & !COMDAT | REMOVE)?;
    }
    file.image.set(file.record(index) + 8, 4, 0)?;
    file.image.set(file.record(index) + 12, file.number_width, 0)
}

/// `dllexport` has an object tell the linker to export a name, which after a rename nothing defines.
fn remove_exports(file: &mut Coff, section: usize, edits: &Edits) -> Option<()> {
    let header = file.sections[section];
    let mut start = file.image.get(header + 20, 4)?;
    let directives = file.image.slice(start, file.image.get(header + 16, 4)?)?.to_vec();
    for word in directives.split(|byte| *byte == b' ') {
        let text = String::from_utf8_lossy(word);
        if let Some((option, value)) = text.split_once(':') {
            let name = value.split(',').next()?.trim_matches(['"', '\0']);
            // MinGW leaves out the underscore that 32-bit symbols have.
            let is_renamed = edits.renames.contains_key(name) || edits.renames.contains_key(&format!("_{name}"));
            if option.get(1..).is_some_and(|option| option.eq_ignore_ascii_case("export")) && is_renamed {
                file.image.put(start, &vec![b' '; word.len()])?;
            }
        }
        start += word.len() + 1;
    }
    Some(())
}
