//! Writes ELF files that hold names and no code, for a linker to read. No compiler is needed, for any machine.

use super::elf::{self, Encoding, Symbol};
use super::{Binary, machine_number};
use crate::{ObjectFormat, Target};

/// The machine that a file is written for.
#[derive(Clone, Copy)]
pub(crate) struct Elf {
    encoding: Encoding,
    machine: u32,
    flags: u32,
}

#[derive(Default)]
struct Section {
    name: &'static str,
    kind: u64,
    flags: u64,
    link: u64,
    info: u64,
    entry_size: usize,
    contents: Vec<u8>,
}

const PROGBITS: u64 = 1;
const STRTAB: u64 = 3;
const ALLOC: u64 = 2;

/// Appends `text` to a string table, and returns its offset.
fn intern(table: &mut Vec<u8>, text: &str) -> u64 {
    let offset = table.len() as u64;
    table.extend_from_slice(text.as_bytes());
    table.push(0);
    offset
}

/// The hash that a version's definition carries.
fn name_hash(name: &str) -> u64 {
    let step = |hash: u32, byte: u8| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash & 0xf000_0000) >> 24) & 0x0fff_ffff
    };
    name.bytes().fold(0, step).into()
}

impl Elf {
    /// The same machine as `binary`.
    pub fn like(binary: &Binary) -> Option<Self> {
        Some(Self { encoding: binary.elf?, machine: *binary.machines.first()?, flags: binary.flags })
    }

    pub fn for_target(target: &Target) -> Option<Self> {
        let encoding = Encoding { is_wide: target.pointer_width == 64, big_endian: target.big_endian };
        let flags = match &*target.arch {
            "arm" if target.abi == "eabihf" => 0x0500_0400,
            "arm" => 0x0500_0200,
            "riscv64" => 5,
            _ => 0,
        };
        Some(Self { encoding, machine: machine_number(&target.arch, ObjectFormat::Elf)?, flags })
    }

    /// Appends numbers, each given with its width in bytes.
    fn put(self, out: &mut Vec<u8>, fields: &[(u64, usize)]) {
        for &(value, width) in fields {
            if self.encoding.big_endian {
                out.extend_from_slice(&value.to_be_bytes()[8 - width..]);
            } else {
                out.extend_from_slice(&value.to_le_bytes()[..width]);
            }
        }
    }

    fn symbol_table(self, symbols: &[Symbol], section: u64, strings: &mut Vec<u8>) -> Vec<u8> {
        let (mut table, word) = (vec![0; self.encoding.symbol_size()], self.encoding.word());
        for symbol in symbols {
            let place = [(symbol.value, word), (symbol.size, word)];
            let nature = [(symbol.info.into(), 1), (symbol.other.into(), 1), (section, 2)];
            self.put(&mut table, &[(intern(strings, &symbol.name), 4)]);
            self.put(&mut table, if self.encoding.is_wide { &nature } else { &place });
            self.put(&mut table, if self.encoding.is_wide { &place } else { &nature });
        }
        table
    }

    /// A shared library that offers `symbols` and uses `imports`. A program linked with it asks the loader for `soname`.
    pub fn shared_library(self, soname: &str, needed: &[&str], symbols: &[Symbol], imports: &[Symbol]) -> Vec<u8> {
        const TEXT_SECTION: u64 = 4;
        let (mut strings, word) = (vec![0], self.encoding.word());
        let mut table = self.symbol_table(symbols, TEXT_SECTION, &mut strings);
        table.extend_from_slice(&self.symbol_table(imports, 0, &mut strings)[self.encoding.symbol_size()..]);
        let mut dynamic = Vec::new();
        for name in needed {
            self.put(&mut dynamic, &[(elf::DT_NEEDED, word), (intern(&mut strings, name), word)]);
        }
        self.put(&mut dynamic, &[(elf::DT_SONAME, word), (intern(&mut strings, soname), word), (0, word), (0, word)]);

        // Version 1 is the library itself, and belongs to the symbols that have none.
        let (mut versions, mut indices, mut definitions) = (vec![soname], vec![0; 2], Vec::new());
        for symbol in symbols.iter().chain(imports) {
            let index = symbol.version.as_deref().map_or(0, |version| {
                (1..versions.len()).find(|&known| versions[known] == version).unwrap_or_else(|| {
                    versions.push(version);
                    versions.len() - 1
                })
            });
            self.put(&mut indices, &[(index as u64 + 1, 2)]);
        }
        let count = versions.len() as u64;
        for (index, name) in (1..).zip(versions) {
            let (is_base, next) = (u64::from(index == 1), if index == count { 0 } else { 28 });
            self.put(&mut definitions, &[(1, 2), (is_base, 2), (index, 2), (1, 2), (name_hash(name), 4), (20, 4)]);
            self.put(&mut definitions, &[(next, 4), (intern(&mut strings, name), 4), (0, 4)]);
        }

        let section = |name, kind, link, info, entry_size, contents| Section {
            name,
            kind,
            flags: ALLOC,
            link,
            info,
            entry_size,
            contents,
        };
        let mut sections = vec![
            section(".dynstr", STRTAB, 0, 0, 0, strings),
            section(".dynsym", elf::DYNSYM, 1, 1, self.encoding.symbol_size(), table),
            section(".dynamic", elf::DYNAMIC, 1, 0, 2 * word, dynamic),
            Section { flags: 7, ..section(".text", PROGBITS, 0, 0, 0, Vec::new()) },
        ];
        if count > 1 {
            sections.push(section(".gnu.version", elf::VERSYM, 2, 0, 2, indices));
            sections.push(section(".gnu.version_d", elf::VERDEF, 1, count, 0, definitions));
        }
        self.file(3, sections)
    }

    /// An object that refers to `names` and does nothing else. It keeps their libraries under `--as-needed`.
    pub fn object_referring_to(self, names: &[String]) -> Vec<u8> {
        const RETAINED: u64 = 0x20_0000;
        let (mut strings, word) = (vec![0], self.encoding.word());
        let symbols: Vec<Symbol> = names.iter().map(|name| Symbol { info: 0x10, ..Symbol::function(name) }).collect();
        let table = self.symbol_table(&symbols, 0, &mut strings);
        // Relocation 0 changes nothing on any machine, but counts as a use. These three keep addends in place.
        let has_addend = self.encoding.is_wide || !matches!(self.machine, 3 | 8 | 40);
        let (name, kind, fields) = if has_addend { (".rela.line.keep", 4, 3) } else { (".rel.line.keep", 9, 2) };
        let mut relocations = Vec::new();
        for index in 1..=names.len() as u64 {
            let symbol = if self.encoding.is_wide { index << 32 } else { index << 8 };
            self.put(&mut relocations, &[(0, word), (symbol, word), (0, word)][..fields]);
        }
        let plain = |name, kind, contents| Section { name, kind, contents, ..Section::default() };
        let sections = vec![
            plain(".strtab", STRTAB, strings),
            Section { link: 1, info: 1, entry_size: self.encoding.symbol_size(), ..plain(".symtab", 2, table) },
            // LLD counts only the uses in a section that it retains. GNU ld allows this relocation only in debugging
            // data, which it knows by the name `.line`, and which LLD would strip if it were named `.debug`.
            Section { flags: RETAINED, ..plain(".line.keep", PROGBITS, vec![0; 8]) },
            Section { link: 2, info: 3, entry_size: fields * word, ..plain(name, kind, relocations) },
            // Without this section a linker makes the program's stack executable.
            plain(".note.GNU-stack", PROGBITS, Vec::new()),
        ];
        self.file(1, sections)
    }

    fn file(self, kind: u64, mut sections: Vec<Section>) -> Vec<u8> {
        let word = self.encoding.word();
        let (header_size, entry_size) = (40 + 3 * word, 16 + 6 * word);
        sections.push(Section { name: ".shstrtab", kind: STRTAB, ..Section::default() });
        let (mut body, mut table, mut names) = (vec![0; 64], vec![0; entry_size], vec![0]);
        for section in &sections {
            let name = intern(&mut names, section.name);
            let contents = if section.name == ".shstrtab" { &names } else { &section.contents };
            // A program that copies a library's variable aligns it no better than the variable's section.
            let alignment = if section.name == ".text" { 64 } else { word as u64 };
            self.put(&mut table, &[(name, 4), (section.kind, 4), (section.flags, word), (0, word)]);
            self.put(&mut table, &[(body.len() as u64, word), (contents.len() as u64, word), (section.link, 4)]);
            self.put(&mut table, &[(section.info, 4), (alignment, word), (section.entry_size as u64, word)]);
            body.extend_from_slice(contents);
            body.resize(body.len().next_multiple_of(8), 0);
        }
        let mut header = b"\x7fELF\0\0\x01\0\0\0\0\0\0\0\0\0".to_vec();
        (header[4], header[5]) = (1 + u8::from(self.encoding.is_wide), 1 + u8::from(self.encoding.big_endian));
        let count = sections.len() as u64;
        self.put(&mut header, &[(kind, 2), (self.machine.into(), 2), (1, 4), (0, word), (0, word)]);
        self.put(&mut header, &[(body.len() as u64, word), (self.flags.into(), 4), (header_size as u64, 2), (0, 4)]);
        self.put(&mut header, &[(entry_size as u64, 2), (count + 1, 2), (count, 2)]);
        body[..header_size].copy_from_slice(&header);
        body.extend_from_slice(&table);
        body
    }
}

/// An archive of one object that defines no symbol.
pub(crate) fn archive(object: &[u8]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (name, contents) in [("/", &[0; 4][..]), ("kernwright.o/", object)] {
        bytes.extend_from_slice(
            format!("{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`\n", 0, 644, contents.len()).as_bytes(),
        );
        bytes.extend_from_slice(contents);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}

/// The headers of a file of `kind` for `target`, or `None` if the architecture is unknown. `name` is a shared library's.
pub(crate) fn placeholder(target: &Target, kind: super::BinaryKind, name: &str, needed: &[&str]) -> Option<Vec<u8>> {
    use super::BinaryKind::{Archive, ImportLibrary, Shared};
    let machine = || machine_number(&target.arch, target.format());
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let mut bytes = match (target.format(), kind) {
        (ObjectFormat::Elf, Shared) => Elf::for_target(target)?.shared_library(name, needed, &[], &[]),
        (ObjectFormat::Elf, _) => Elf::for_target(target)?.object_referring_to(&[]),
        (ObjectFormat::MachO, Shared) => {
            let size = (25 + name.len() as u32).next_multiple_of(8);
            let mut bytes = words(&[0xfeed_facf, machine()?, 0, 6, 1, size, 0, 0, 0xd, size, 24, 0, 0, 0]);
            bytes.extend_from_slice(name.as_bytes());
            bytes.resize(32 + size as usize, 0);
            bytes
        }
        (ObjectFormat::MachO, _) => words(&[0xfeed_facf, machine()?, 0, 1, 0, 0, 0, 0]),
        (ObjectFormat::Coff, Shared) => [&b"MZ"[..], &[0; 58], &words(&[64, 0x4550, machine()?])].concat(),
        (ObjectFormat::Coff, ImportLibrary) => words(&[0xffff_0000, machine()? << 16, 0, 0, 0]),
        (ObjectFormat::Coff, _) => words(&[machine()?, 0, 0, 0, 0]),
        (ObjectFormat::Wasm, _) => b"\0asm\x01\0\0\0".to_vec(),
    };
    if matches!(kind, Archive | ImportLibrary) {
        bytes = archive(&bytes);
    }
    Some(bytes)
}
