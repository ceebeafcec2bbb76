//! Mach-O. The string table is the last thing in an object, so it grows in place.

use super::{Binding, Image, Strings, Symbol, Visitor};

const LC_SEGMENT: usize = 0x1;
const LC_SYMTAB: usize = 0x2;
const LC_SEGMENT_64: usize = 0x19;
const N_EXT: usize = 0x01;
const N_TYPE: usize = 0x0e;
const N_STAB: usize = 0xe0;
const N_WEAK_DEF: usize = 0x80;
const HOLDS_INSTRUCTIONS: usize = 0x8000_0400;

pub(super) fn rewrite(object: &[u8], visit: Visitor) -> Option<Vec<u8>> {
    let mut image = Image { bytes: object.to_vec(), big_endian: false };
    let (word, mut command): (usize, usize) = match image.get(0, 4)? {
        0xfeed_facf => (8, 32),
        0xfeed_face => (4, 28),
        _ => return None,
    };
    // Sections are numbered from 1.
    let mut holds_code: Vec<bool> = vec![false];
    let mut table: Option<usize> = None;
    for _ in 0..image.get(16, 4)? {
        match image.get(command, 4)? {
            LC_SYMTAB => table = Some(command),
            LC_SEGMENT | LC_SEGMENT_64 => {
                for index in 0..image.get(command + 32 + 4 * word, 4)? {
                    let section = command + 40 + 4 * word + index * (56 + 3 * word);
                    holds_code.push(image.get(section + 48 + 2 * word, 4)? & HOLDS_INSTRUCTIONS != 0);
                }
            }
            _ => {}
        }
        command += image.get(command + 4, 4).filter(|size| *size > 0)?;
    }
    let Some(table) = table else { return Some(image.bytes) };
    let (names, names_size) = (image.get(table + 16, 4)?, image.get(table + 20, 4)?);
    let mut strings = Strings(image.slice(names, names_size)?.to_vec());

    for index in 0..image.get(table + 12, 4)? {
        let entry = image.get(table + 8, 4)? + index * (8 + word);
        let kind = image.get(entry + 4, 1)?;
        if kind & N_STAB != 0 || kind & N_EXT == 0 {
            continue;
        }
        let binding = match kind & N_TYPE {
            0 if image.get(entry + 8, 4)? == 0 => Binding::Undefined,
            // An undefined symbol with a size is a common one.
            0 => Binding::Weak,
            _ if image.get(entry + 6, 2)? & N_WEAK_DEF != 0 => Binding::Weak,
            _ => Binding::Strong,
        };
        let is_code = *holds_code.get(image.get(entry + 5, 1)?)?;
        if let Some(new) = visit(Symbol { name: strings.at(image.get(entry, 4)?)?, binding, is_code }) {
            image.set(entry, 4, strings.add(&new))?;
        }
    }
    if names + names_size == object.len() {
        image.bytes.truncate(names);
    }
    strings.0.resize(strings.0.len().next_multiple_of(word), 0);
    image.set(table + 16, 4, image.bytes.len())?;
    image.set(table + 20, 4, strings.0.len())?;
    image.bytes.append(&mut strings.0);
    Some(image.bytes)
}
