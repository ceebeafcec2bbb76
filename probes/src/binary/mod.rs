//! Reads what machine an object or library was built for, from its headers alone.
#![allow(clippy::disallowed_methods, reason = "it reads the files that a machine has found")]

#[cfg_attr(not(feature = "sdks"), allow(dead_code))]
pub(crate) mod elf;
mod macho;
pub mod object;
#[cfg(feature = "sdks")]
pub(crate) mod write;

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use crate::{ObjectFormat, Target};

/// The numbers that each format gives an architecture: `target_arch`, ELF, Mach-O and COFF. 0 means none.
const MACHINES: [(&str, u16, u32, u16); 15] = [
    ("x86_64", 62, 0x0100_0007, 0x8664),
    ("x86", 3, 7, 0x14c),
    ("aarch64", 183, 0x0100_000c, 0xaa64),
    ("arm", 40, 12, 0x1c4),
    ("arm64ec", 0, 0, 0xa641),
    ("hexagon", 164, 0, 0),
    ("loongarch64", 258, 0, 0),
    ("mips", 8, 0, 0),
    ("mips64", 8, 0, 0),
    ("powerpc", 20, 18, 0),
    ("powerpc64", 21, 0x0100_0012, 0),
    ("riscv64", 243, 0, 0),
    ("riscv32", 243, 0, 0),
    ("s390x", 22, 0, 0),
    ("sparc64", 43, 0, 0),
];

/// An architecture's number in `format`.
fn machine_number(arch: &str, format: ObjectFormat) -> Option<u32> {
    let &(_, elf, macho, coff) = MACHINES.iter().find(|row| row.0 == arch)?;
    let number = match format {
        ObjectFormat::Elf => elf.into(),
        ObjectFormat::MachO => macho,
        ObjectFormat::Coff => coff.into(),
        ObjectFormat::Wasm => 0,
    };
    (number != 0).then_some(number)
}

fn machine_name(number: u32, format: ObjectFormat) -> Option<&'static str> {
    MACHINES.iter().map(|row| row.0).find(|arch| machine_number(arch, format) == Some(number))
}

/// What a file is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BinaryKind {
    /// A compiled source.
    #[default]
    Object,
    /// A static library.
    Archive,
    /// A Windows library that stands for a DLL.
    ImportLibrary,
    /// A shared library or a program.
    Shared,
}

/// The headers of an ELF, Mach-O, COFF or WebAssembly file, or of an archive of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Binary {
    /// What it is for.
    pub kind: BinaryKind,
    /// Its format. An empty archive and LLVM bitcode have none, and suit any target.
    pub format: Option<ObjectFormat>,
    /// The name that a program linked with it asks the loader for.
    pub soname: Option<String>,
    /// The shared libraries that an ELF file needs.
    pub needed: Vec<String>,
    /// An ELF file's `e_flags`. For Hexagon they hold the version, such as `0x68`.
    pub flags: u32,
    /// Its machine numbers; a universal Mach-O file has several.
    machines: Vec<u32>,
    elf: Option<elf::Encoding>,
    is_android: bool,
    /// The systems that a Mach-O file was built for.
    apple_systems: Vec<macho::System>,
    /// Whether it is an archive that only names its members.
    pub(crate) is_thin: bool,
}

trait Seekable: Read + Seek {}
impl Seekable for File {}
impl Seekable for Cursor<&[u8]> {}

/// A file that is read in pieces, since an SDK's library can take a gigabyte.
struct Source<'a> {
    file: &'a mut dyn Seekable,
    /// Where the archive member being read starts.
    base: u64,
}

impl Source<'_> {
    /// No table that we read is larger, in the largest libraries known.
    const PIECE_LIMIT: u64 = 256 << 20;

    fn up_to(&mut self, offset: u64, length: u64) -> Option<Vec<u8>> {
        self.file.seek(SeekFrom::Start(self.base.checked_add(offset)?)).ok()?;
        let mut bytes = Vec::with_capacity(length.min(4096) as usize);
        self.file.take(length.min(Self::PIECE_LIMIT)).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn exactly(&mut self, offset: u64, length: u64) -> Option<Vec<u8>> {
        self.up_to(offset, length).filter(|bytes| bytes.len() as u64 == length)
    }
}

/// The unsigned number of `width` bytes at `offset`.
pub(crate) fn number(bytes: &[u8], offset: usize, width: usize, big_endian: bool) -> Option<u64> {
    let bytes = bytes.get(offset..offset.checked_add(width)?)?;
    // With no loop, since a build script is not optimised and reads millions of these.
    let mut padded = [0_u8; 8];
    padded[..width].copy_from_slice(bytes);
    Some(if big_endian { u64::from_be_bytes(padded) >> (64 - 8 * width) } else { u64::from_le_bytes(padded) })
}

/// The NUL-terminated text at `offset`.
pub(crate) fn text_at(bytes: &[u8], offset: u64) -> Option<String> {
    let bytes = bytes.get(usize::try_from(offset).ok()?..)?;
    let text = std::ffi::CStr::from_bytes_until_nul(&bytes[..bytes.len().min(1 << 16)]).ok()?;
    Some(text.to_string_lossy().into_owned())
}

const UNRECOGNISED: &str = "not a library or an object, or cut short";

impl Binary {
    /// Reads a file's headers.
    ///
    /// # Errors
    /// A phrase that says why it cannot be read.
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut file = File::open(path).map_err(|cause| format!("cannot be read: {cause}"))?;
        let source = &mut Source { file: &mut file, base: 0 };
        let is_thin = source.up_to(0, 8).is_some_and(|magic| magic == b"!<thin>\n");
        let binary = if is_thin { read_thin_archive(source, path) } else { read_any(source) };
        binary.ok_or_else(|| UNRECOGNISED.into())
    }

    /// Reads the headers of a file in memory.
    ///
    /// # Errors
    /// As for [`Binary::read`].
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        read_any(&mut Source { file: &mut Cursor::new(bytes), base: 0 }).ok_or_else(|| UNRECOGNISED.into())
    }

    /// Checks its format, machine, word size, byte order and C library against `target`.
    ///
    /// # Errors
    /// A phrase such as `built for x86_64, but the target is aarch64`.
    pub fn check(&self, target: &Target) -> Result<(), String> {
        let differ = |built: &str, wanted: &str| Err(format!("built for {built}, but the target is {wanted}"));
        let Some(format) = self.format else { return Ok(()) };
        if format != target.format() {
            let system = match format {
                ObjectFormat::Elf => "an ELF system such as Linux",
                ObjectFormat::MachO => "an Apple system",
                ObjectFormat::Coff => "Windows",
                ObjectFormat::Wasm => "WebAssembly",
            };
            return differ(system, &target.triple);
        }
        if let Some(&first) = self.machines.first() {
            let name = machine_name(first, format);
            // Of an architecture that is newer than the table, we can only tell that a known one is not it.
            if machine_number(&target.arch, format).map_or(name.is_some(), |wanted| !self.machines.contains(&wanted)) {
                return differ(&name.map_or_else(|| format!("machine {first}"), String::from), &target.arch);
            }
        }
        if let Some(system) = macho::foreign_system(&self.apple_systems, target) {
            return differ(system, &target.triple);
        }
        let Some(encoding) = self.elf else { return Ok(()) };
        if encoding.is_wide != (target.pointer_width == 64) {
            return differ(
                if encoding.is_wide { "64 bits" } else { "32 bits" },
                &format!("{}-bit", target.pointer_width),
            );
        }
        if encoding.big_endian != target.big_endian {
            let order = |big| if big { "big-endian" } else { "little-endian" };
            return differ(order(encoding.big_endian), order(target.big_endian));
        }
        if target.arch == "arm" && self.flags & 0x600 == if target.abi == "eabihf" { 0x200 } else { 0x400 } {
            return differ(if target.abi == "eabihf" { "soft floats" } else { "hard floats" }, &target.triple);
        }
        match self.foreign_c_library(target) {
            Some(library) => differ(library, &target.triple),
            None => Ok(()),
        }
    }

    /// The C library that it needs, if that is not the target's.
    fn foreign_c_library(&self, target: &Target) -> Option<&'static str> {
        let needs = |prefixes: &[&str]| self.needed.iter().any(|name| prefixes.iter().any(|p| name.starts_with(p)));
        let is_glibc = target.env == "gnu";
        let (library, suits) = if self.is_android {
            ("Android", target.os == "android")
        } else if needs(&["libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "ld-linux"]) {
            ("glibc", is_glibc)
        } else if needs(&["libc.musl", "ld-musl"]) {
            ("musl", target.env == "musl")
        } else if needs(&["libc.so.7"]) {
            ("FreeBSD", target.os == "freebsd")
        } else {
            ("musl or Android", !is_glibc || self.needed.iter().all(|name| name != "libc.so"))
        };
        (!suits).then_some(library)
    }

    fn of(format: ObjectFormat, kind: BinaryKind, machine: u64) -> Self {
        Self { kind, format: Some(format), machines: vec![machine as u32], ..Self::default() }
    }
}

fn read_any(source: &mut Source) -> Option<Binary> {
    if source.up_to(0, 8)? == b"!<arch>\n" { read_archive(source) } else { read_single(source) }
}

fn read_single(source: &mut Source) -> Option<Binary> {
    let head = source.up_to(0, 64)?;
    let little = |offset, width| number(&head, offset, width, false);
    match *head.first_chunk::<4>()? {
        [0x7f, b'E', b'L', b'F'] => elf::read(source),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe] => macho::read(source),
        [0xca, 0xfe, 0xba, 0xbe] => macho::read_universal(source),
        [0, b'a', b's', b'm'] => Some(Binary { format: Some(ObjectFormat::Wasm), ..Binary::default() }),
        [b'B', b'C', 0xc0, 0xde] | [0xde, 0xc0, 0x17, 0x0b] => Some(Binary::default()),
        _ if head.starts_with(b"--- !tapi") => macho::read_text_stub(source),
        [b'M', b'Z', ..] => {
            let header = source.exactly(little(60, 4)?, 6).filter(|header| header.starts_with(b"PE\0\0"))?;
            Some(Binary::of(ObjectFormat::Coff, BinaryKind::Shared, number(&header, 4, 2, false)?))
        }
        [0, 0, 0xff, 0xff] => {
            let kind = if little(4, 2)? == 0 { BinaryKind::ImportLibrary } else { BinaryKind::Object };
            Some(Binary::of(ObjectFormat::Coff, kind, little(6, 2)?))
        }
        _ => {
            let machine = little(0, 2).filter(|_| head.len() >= 20)?;
            machine_name(machine as u32, ObjectFormat::Coff)?;
            Some(Binary::of(ObjectFormat::Coff, BinaryKind::Object, machine))
        }
    }
}

/// An archive is taken to be for the machine of its first object. An import library's entries follow three of those.
fn read_archive(source: &mut Source) -> Option<Binary> {
    let (mut offset, mut first) = (source.base + 8, None);
    for _ in 0..16 {
        source.base = offset;
        let Some(header) = source.exactly(0, 60) else { break };
        let field = |from: usize, to: usize| std::str::from_utf8(&header[from..to]).ok().map(str::trim);
        let (name, size) = (field(0, 16)?, field(48, 58)?.parse::<u64>().ok()?);
        // BSD archives put a long name before the contents.
        source.base += 60 + name.strip_prefix("#1/").map_or(Some(0), |length| length.parse::<u64>().ok())?;
        offset += 60 + size + size % 2;
        let is_table = matches!(name, "/" | "//" | "/SYM64/" | "/<ECSYMBOLS>/") || name.starts_with("__.SYMDEF");
        let Some(member) = (!is_table).then(|| read_single(source)).flatten() else { continue };
        if member.kind == BinaryKind::ImportLibrary {
            return Some(member);
        }
        let may_import = member.format == Some(ObjectFormat::Coff);
        first.get_or_insert(member);
        if !may_import {
            break;
        }
    }
    Some(Binary { kind: BinaryKind::Archive, ..first.unwrap_or_default() })
}

/// A thin archive holds a table of symbols, and then one of its members' paths from its own folder.
fn read_thin_archive(source: &mut Source, path: &Path) -> Option<Binary> {
    let mut offset = 8;
    for _ in 0..2 {
        let header = source.exactly(offset, 60)?;
        let size: u64 = std::str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?;
        if header.starts_with(b"//") {
            let names = String::from_utf8_lossy(&source.up_to(offset + 60, size.min(4096))?).into_owned();
            let member = path.canonicalize().ok()?.with_file_name(names.split_once("/\n")?.0);
            let first = read_single(&mut Source { file: &mut File::open(member).ok()?, base: 0 })?;
            return Some(Binary { kind: BinaryKind::Archive, is_thin: true, ..first });
        }
        offset += 60 + size + size % 2;
    }
    None
}
