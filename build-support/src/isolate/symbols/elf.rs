//! ELF, in both word sizes and byte orders. A longer copy of the string table goes at the end of the file.

use std::collections::HashSet;

use super::{Binding, Image, Strings, Symbol, Visitor};

const SHT_SYMTAB: usize = 2;
const SHT_GROUP: usize = 17;
const SHN_COMMON: usize = 0xfff2;
const STB_LOCAL: usize = 0;
const STB_GLOBAL: usize = 1;
const STT_FUNC: usize = 2;

pub(super) fn rewrite(object: &[u8], visit: Visitor) -> Option<Vec<u8>> {
    let [0x7f, b'E', b'L', b'F', class, order, ..] = *object else { return None };
    let mut image = Image { bytes: object.to_vec(), big_endian: order == 2 };
    let word: usize = if class == 2 { 8 } else { 4 };
    // The fields of a section's header, and its size.
    let (offset_field, size_field, link_field) = (8 + 2 * word, 8 + 3 * word, 8 + 4 * word);
    let (info_field, header_size) = (link_field + 4, 16 + 6 * word);

    let headers = image.get(24 + 2 * word, word)?;
    let count = match image.get(36 + 3 * word, 2)? {
        0 => image.get(headers + size_field, word)?,
        count => count,
    };
    let mut table: Option<usize> = None;
    let mut group_names: HashSet<usize> = HashSet::new();
    for header in (0..count).map(|index| headers + index * header_size) {
        match image.get(header + 4, 4)? {
            SHT_SYMTAB => table = Some(header),
            SHT_GROUP => drop(group_names.insert(image.get(header + info_field, 4)?)),
            _ => {}
        }
    }
    let Some(table) = table else { return Some(image.bytes) };
    let names = headers + image.get(table + link_field, 4)? * header_size;
    let old_names = image.slice(image.get(names + offset_field, word)?, image.get(names + size_field, word)?)?;
    let mut strings = Strings(old_names.to_vec());

    let (entry_size, kind_field) = if word == 8 { (24, 4) } else { (16, 12) };
    let entries = image.get(table + offset_field, word)?;
    for index in 1..image.get(table + size_field, word)? / entry_size {
        let entry = entries + index * entry_size;
        let (kind, section) = (image.get(entry + kind_field, 1)?, image.get(entry + kind_field + 2, 2)?);
        // The linker keeps one section group of each name, even where a local symbol gives that name.
        let names_group = kind >> 4 == STB_LOCAL && group_names.contains(&index);
        let binding = match (kind >> 4, section) {
            (STB_LOCAL, _) if !names_group => continue,
            (STB_GLOBAL.., 0) => Binding::Undefined,
            (STB_GLOBAL, _) if section != SHN_COMMON && !group_names.contains(&index) => Binding::Strong,
            _ => Binding::Weak,
        };
        let name = strings.at(image.get(entry, 4)?)?;
        if !name.is_empty()
            && let Some(new) = visit(Symbol { name, binding, is_code: names_group || kind & 15 == STT_FUNC })
        {
            image.set(entry, 4, strings.add(&new))?;
        }
    }
    image.set(names + offset_field, word, object.len())?;
    image.set(names + size_field, word, strings.0.len())?;
    image.bytes.append(&mut strings.0);
    Some(image.bytes)
}
