//! COFF, plain and "big". The string table follows the symbols and ends the file.

use super::{Binding, Image, Renames, Strings, Symbol, Visitor};

const EXTERNAL: usize = 2;
const STATIC: usize = 3;
const WEAK_EXTERNAL: usize = 105;
const HOLDS_CODE: usize = 0x20;
const COMDAT: usize = 0x1000;
const SECTION_SIZE: usize = 40;

struct Coff {
    image: Image,
    strings: Strings,
    sections: usize,
    section_count: usize,
    /// The width of a symbol's section number.
    number_width: usize,
}

pub(super) fn rewrite(object: &[u8], visit: Visitor) -> Option<Vec<u8>> {
    let image = Image { bytes: object.to_vec(), big_endian: false };
    let (sections, section_count, table_field, number_width) = match image.get(0, 4)? {
        0xffff_0000 => (56, image.get(44, 4)?, 48, 4),
        _ => (20 + image.get(16, 2)?, image.get(2, 2)?, 8, 2),
    };
    let (table, count, entry_size) = (image.get(table_field, 4)?, image.get(table_field + 4, 4)?, 16 + number_width);
    let names = table + count * entry_size;
    let strings = Strings(image.slice(names, image.get(names, 4)?.max(4))?.to_vec());
    let mut coff = Coff { image, strings, sections, section_count, number_width };

    let mut renamed = Renames::new();
    let mut section_symbols: Vec<usize> = Vec::new();
    let mut entry = table;
    while entry < names {
        let class = coff.image.get(entry + entry_size - 2, 1)?;
        if class == EXTERNAL || class == WEAK_EXTERNAL {
            // A weak symbol's next record names the definition that it falls back on.
            let definition =
                if class == EXTERNAL { entry } else { table + coff.image.get(entry + entry_size, 4)? * entry_size };
            let flags = coff.section_flags(definition);
            let binding = match flags {
                None if class == EXTERNAL && coff.image.get(entry + 8, 4)? > 0 => Binding::Weak,
                None => Binding::Undefined,
                Some(flags) if flags & COMDAT != 0 || class == WEAK_EXTERNAL => Binding::Weak,
                Some(_) => Binding::Strong,
            };
            let (name, is_code) = (coff.name(entry)?, flags.is_some_and(|flags| flags & HOLDS_CODE != 0));
            if let Some(new) = visit(Symbol { name: name.clone(), binding, is_code }) {
                coff.set_name(entry, &new)?;
                renamed.insert(name, new);
            }
        } else if class == STATIC {
            section_symbols.push(entry);
        }
        entry += entry_size * (1 + coff.image.get(entry + entry_size - 1, 1)?);
    }
    coff.rename_sections(&section_symbols, &renamed)?;

    coff.image.bytes.truncate(names);
    coff.image.bytes.extend_from_slice(&coff.strings.0);
    coff.image.set(names, 4, coff.strings.0.len())?;
    Some(coff.image.bytes)
}

impl Coff {
    /// The header of the section that holds a symbol.
    fn section(&self, entry: usize) -> Option<usize> {
        let number = self.image.get(entry + 12, self.number_width)?;
        (1..=self.section_count).contains(&number).then(|| self.sections + (number - 1) * SECTION_SIZE)
    }

    fn section_flags(&self, entry: usize) -> Option<usize> {
        self.image.get(self.section(entry)? + 36, 4)
    }

    fn name(&self, entry: usize) -> Option<String> {
        if self.image.get(entry, 4)? == 0 {
            return self.strings.at(self.image.get(entry + 4, 4)?);
        }
        Strings([self.image.slice(entry, 8)?, &[0]].concat()).at(0)
    }

    fn set_name(&mut self, entry: usize, name: &str) -> Option<usize> {
        let offset = self.strings.add(name);
        self.image.set(entry, 4, 0)?;
        self.image.set(entry + 4, 4, offset).map(|()| offset)
    }

    /// MinGW's linker merges COMDAT sections by their names, `.text$symbol`, so those follow their symbols.
    fn rename_sections(&mut self, symbols: &[usize], renamed: &Renames) -> Option<()> {
        for &entry in symbols {
            let name = self.name(entry)?;
            if let Some((kind, symbol)) = name.split_once('$')
                && let Some(new) = renamed.get(symbol)
                && let Some(header) = self.section(entry)
                && self.section_flags(entry)? & COMDAT != 0
            {
                let reference = format!("/{:\0<7}", self.set_name(entry, &format!("{kind}${new}"))?);
                self.image.bytes.get_mut(header..header + 8)?.copy_from_slice(reference.as_bytes().first_chunk::<8>()?);
                if reference.len() > 8 {
                    return None;
                }
            }
        }
        Some(())
    }
}
