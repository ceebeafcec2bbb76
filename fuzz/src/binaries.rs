//! Objects and libraries, in each format.

use std::fs;
use std::sync::LazyLock;

use kernwright_probes::object::{Binding, Depth, Edits, Object};
use kernwright_probes::{Binary, BinaryKind, ObjectFormat, Target};

const FORMATS: [ObjectFormat; 4] = [ObjectFormat::Elf, ObjectFormat::MachO, ObjectFormat::Coff, ObjectFormat::Wasm];

fn visible_names(object: &Object) -> Vec<&str> {
    let visible = object.symbols.iter().filter(|symbol| symbol.binding != Binding::Local);
    visible.map(|symbol| symbol.name.as_str()).collect()
}

/// A local symbol that names a group is an inline copy too, which only a whole reading sees.
fn plain_names(object: &Object) -> Vec<&str> {
    let plain = object.symbols.iter().filter(|symbol| !matches!(symbol.binding, Binding::Local | Binding::Inline));
    plain.map(|symbol| symbol.name.as_str()).collect()
}

/// Every position in an object that is accepted can be used as an index, and a quick reading finds the same names.
pub fn object(bytes: &[u8]) {
    for format in FORMATS {
        let Some(object) = Object::read(format, bytes, Depth::Whole) else { continue };
        for symbol in &object.symbols {
            assert!(symbol.section.is_none_or(|section| section < object.sections.len()));
        }
        for pointer in object.sections.iter().flat_map(|section| &section.pointers) {
            assert!(pointer.symbol < object.symbols.len());
        }
        let quick = Object::read(format, bytes, Depth::Names).expect("a part of what was read");
        assert_eq!(plain_names(&quick), plain_names(&object));

        // Tables that overlap in a malformed file may spoil each other, so `rename` checks the result of an edit.
        let renames = visible_names(&object).into_iter().map(|name| (name.to_owned(), format!("{name}.new")));
        drop(Edits { renames: renames.collect(), ..Edits::default() }.apply(format, bytes));
    }
}

/// The real objects in the folder that `FUZZ_OBJECTS` names.
fn compiled_objects() -> Vec<(ObjectFormat, Vec<u8>)> {
    let folder = std::env::var_os("FUZZ_OBJECTS").expect("FUZZ_OBJECTS names a folder");
    let mut objects: Vec<(ObjectFormat, Vec<u8>)> = Vec::new();
    for entry in fs::read_dir(folder).expect("a readable folder") {
        let bytes = fs::read(entry.expect("a readable folder").path()).expect("a readable file");
        if let Ok(Binary { kind: BinaryKind::Object, format: Some(format), .. }) = Binary::parse(&bytes) {
            objects.push((format, bytes));
        }
    }
    assert!(FORMATS.iter().all(|format| objects.iter().any(|(found, _)| found == format)));
    objects
}

/// Each line is a suffix for one symbol of a real object. The edit changes those names and nothing else.
pub fn rename(bytes: &[u8]) {
    static OBJECTS: LazyLock<Vec<(ObjectFormat, Vec<u8>)>> = LazyLock::new(compiled_objects);
    let suffixes = String::from_utf8_lossy(bytes).replace('\0', "");
    for (format, bytes) in OBJECTS.iter() {
        let before = Object::read(*format, bytes, Depth::Whole).expect("a compiler's object");
        let mut edits = Edits::default();
        for (name, suffix) in visible_names(&before).into_iter().zip(suffixes.lines()) {
            if !suffix.is_empty() {
                edits.renames.insert(name.to_owned(), format!("{name}.{suffix}"));
            }
        }
        let edited = edits.apply(*format, bytes).expect("an edit that every format can hold");
        let after = Object::read(*format, &edited, Depth::Whole).expect("an edited object is an object");
        // COFF names a function's section after it.
        assert_eq!(after.sections.len(), before.sections.len());
        for (old, new) in before.sections.iter().zip(&after.sections) {
            assert_eq!((&old.holds, &old.pointers), (&new.holds, &new.pointers));
        }
        assert_eq!(after.symbols.len(), before.symbols.len());
        for (old, new) in before.symbols.iter().zip(&after.symbols) {
            assert_eq!((old.binding, &old.holds, &old.span), (new.binding, &new.holds, &new.span));
            if old.binding != Binding::Local {
                assert_eq!(&new.name, edits.renames.get(&old.name).unwrap_or(&old.name), "{format:?}");
            }
        }
    }
}

/// A file suits targets of one format only, and an archive suits those that its member does.
pub fn library(bytes: &[u8]) {
    let Ok(binary) = Binary::parse(bytes) else { return };
    let mut archive = format!("!<arch>\n{:<48}{:<10}`\n", "a.o/", bytes.len()).into_bytes();
    archive.extend_from_slice(bytes);
    let archive = Binary::parse(&archive).expect("an archive");
    for triple in ["x86_64-unknown-linux-gnu", "aarch64-apple-darwin", "x86_64-pc-windows-msvc", "wasm32-wasip1"] {
        let target = Target::from_triple(triple);
        if binary.check(&target).is_ok() {
            assert!(binary.format.is_none_or(|format| format == target.format()));
        }
        if binary.kind == BinaryKind::Object {
            assert_eq!(archive.check(&target), binary.check(&target));
        }
    }
}
