//! WebAssembly. Names stand inline in the `linking` section, which is written anew.

use std::collections::HashMap;

use super::{Binding, Edits, Holds, Object, Section, Symbol};

const CUSTOM_SECTION: u8 = 0;
const IMPORT_SECTION: u8 = 2;
const SEGMENT_INFO: u8 = 5;
const COMDATS: u8 = 7;
const SYMBOL_TABLE: u8 = 8;

const FUNCTION: u8 = 0;
const DATA: u8 = 1;
const SECTION: u8 = 3;

const WEAK: usize = 0x01;
const LOCAL: usize = 0x02;
const UNDEFINED: usize = 0x10;
const EXPLICIT_NAME: usize = 0x40;

/// Sees each symbol that has a name, and may give it a new name.
type Visitor<'a> = &'a mut dyn FnMut(Symbol) -> Option<String>;
type Renames = HashMap<String, String>;

pub(super) fn read(bytes: &[u8]) -> Option<Object> {
    let mut object = Object { sections: read_segments(bytes)?, symbols: Vec::new() };
    rewrite(bytes, &mut |symbol| {
        object.symbols.push(symbol);
        None
    })?;
    for symbol in &mut object.symbols {
        if let Some(segment) = symbol.section {
            symbol.holds = object.sections.get(segment)?.holds.clone();
        }
    }
    Some(object)
}

/// Memory is all writable, so only a segment's name tells constants from variables.
fn read_segments(bytes: &[u8]) -> Option<Vec<Section>> {
    let mut segments: Vec<Section> = Vec::new();
    let mut input = Reader(bytes.get(8..)?);
    while let Some(id) = input.byte() {
        let mut contents = Reader(input.sized()?);
        if id != CUSTOM_SECTION || contents.sized()? != b"linking" {
            continue;
        }
        let _version = contents.number()?;
        while let Some(id) = contents.byte() {
            let mut part = Reader(contents.sized()?);
            for _ in 0..if id == SEGMENT_INFO { part.number()? } else { 0 } {
                let (name, _alignment, _flags) = (part.name()?, part.number()?, part.number()?);
                let is_constant = name.starts_with(".rodata") || name.starts_with(".data.rel.ro");
                segments.push(Section::new(name, if is_constant { Holds::Constants } else { Holds::Variables }));
            }
        }
    }
    Some(segments)
}

pub(super) fn edit(bytes: &[u8], edits: &Edits) -> Option<Vec<u8>> {
    rewrite(bytes, &mut |symbol| edits.renames.get(&symbol.name).filter(|_| symbol.binding != Binding::Local).cloned())
}

fn rewrite(object: &[u8], visit: Visitor) -> Option<Vec<u8>> {
    let mut input = Reader(object);
    let mut output = Writer(input.take(8).filter(|header| header.starts_with(b"\0asm"))?.to_vec());
    let mut imported_functions: Vec<String> = Vec::new();
    while let Some(id) = input.byte() {
        let section = input.sized()?;
        let mut contents = Reader(section);
        output.0.push(id);
        if id == IMPORT_SECTION {
            imported_functions = read_imported_functions(&mut contents)?;
        }
        if id == CUSTOM_SECTION && contents.sized()? == b"linking" {
            output.sized(&rewrite_linking(contents, &imported_functions, visit)?);
        } else {
            output.sized(section);
        }
    }
    Some(output.0)
}

fn read_imported_functions(input: &mut Reader) -> Option<Vec<String>> {
    let mut functions: Vec<String> = Vec::new();
    for _ in 0..input.number()? {
        let (_module, name, kind) = (input.sized()?, input.name()?, input.byte()?);
        let numbers: usize = match kind {
            0 => 1,
            // A table or a memory has a minimum, and a maximum if its flags say so. A table's type comes first.
            1 | 2 => {
                input.take(usize::from(kind == 1))?;
                1 + (input.number()? & 1)
            }
            _ => 2,
        };
        (0..numbers).try_for_each(|_| input.number().map(drop))?;
        if kind == 0 {
            functions.push(name);
        }
    }
    Some(functions)
}

fn rewrite_linking(mut input: Reader, imported_functions: &[String], visit: Visitor) -> Option<Vec<u8>> {
    let mut output = Writer(Vec::new());
    output.sized(b"linking");
    output.number(input.number()?);
    let mut renamed = Renames::new();
    while let Some(id) = input.byte() {
        let mut part = Reader(input.sized()?);
        let mut new = Writer(Vec::new());
        if id == SYMBOL_TABLE || id == COMDATS {
            let count = part.number()?;
            new.number(count);
            for _ in 0..count {
                match id {
                    SYMBOL_TABLE => rewrite_symbol(&mut part, &mut new, imported_functions, &mut renamed, visit)?,
                    _ => rewrite_comdat(&mut part, &mut new, &renamed)?,
                }
            }
        }
        new.0.extend_from_slice(part.0);
        output.0.push(id);
        output.sized(&new.0);
    }
    Some(output.0)
}

fn rewrite_symbol(
    input: &mut Reader,
    output: &mut Writer,
    imported_functions: &[String],
    renamed: &mut Renames,
    visit: Visitor,
) -> Option<()> {
    let (kind, mut flags) = (input.byte()?, input.number()?);
    let index = if kind == DATA { None } else { Some(input.number()?) };
    let has_name = kind == DATA || (kind != SECTION && flags & (UNDEFINED | EXPLICIT_NAME) != UNDEFINED);
    let mut name = if has_name { Some(input.name()?) } else { None };

    let visible = if kind == FUNCTION && !has_name { imported_functions.get(index?).cloned() } else { name.clone() };
    // Defined data has a segment, an offset and a size.
    let is_placed = kind == DATA && flags & UNDEFINED == 0;
    let section = if is_placed { Reader(input.0).number() } else { None };
    if let Some(old) = visible {
        let binding = match flags & (UNDEFINED | WEAK) {
            _ if flags & LOCAL != 0 => Binding::Local,
            0 => Binding::Strong,
            WEAK => Binding::Weak,
            _ => Binding::Undefined,
        };
        let holds = if kind == FUNCTION { Holds::Code } else { Holds::Other };
        if let Some(new) = visit(Symbol { section, ..Symbol::placeless(old.clone(), binding, holds) }) {
            flags |= if has_name { 0 } else { EXPLICIT_NAME };
            renamed.insert(old, new.clone());
            name = Some(new);
        }
    }
    output.0.push(kind);
    output.number(flags);
    if let Some(index) = index {
        output.number(index);
    }
    if let Some(name) = name {
        output.sized(name.as_bytes());
    }
    output.copy_numbers(input, if is_placed { 3 } else { 0 })
}

fn rewrite_comdat(input: &mut Reader, output: &mut Writer, renamed: &Renames) -> Option<()> {
    let name = input.name()?;
    output.sized(renamed.get(&name).unwrap_or(&name).as_bytes());
    output.copy_numbers(input, 1)?;
    let members = input.number()?;
    output.number(members);
    output.copy_numbers(input, members.checked_mul(2)?)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        Some(taken)
    }

    fn byte(&mut self) -> Option<u8> {
        self.take(1).map(|bytes| bytes[0])
    }

    fn number(&mut self) -> Option<usize> {
        let mut value: usize = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    fn name(&mut self) -> Option<String> {
        String::from_utf8(self.sized()?.to_vec()).ok()
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    fn copy_numbers(&mut self, input: &mut Reader, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| input.number().map(|value| self.number(value)))
    }
}
