//! Reads and edits the symbols and sections of an object file, in each format that a target can have.
//!
//! An edit changes names and flags only: every index and every byte of code stays where it was.

mod coff;
mod elf;
mod image;
mod macho;
mod wasm;

use std::collections::{HashMap, HashSet};

use crate::ObjectFormat;

/// How a symbol meets those of other objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// No other object sees it.
    Local,
    /// Another object defines it.
    Undefined,
    /// A second definition is a mistake.
    Strong,
    /// The linker keeps one of any number of definitions.
    Weak,
    /// Like `Weak`, and known to be a copy that a compiler makes wherever it is used, as of an inline function.
    Inline,
}

/// What a section, or the place of a symbol, holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holds {
    /// Instructions.
    Code,
    /// Data that no running program changes.
    Constants,
    /// Data that it may change.
    Variables,
    /// Pointers to functions that run when the program starts or ends.
    Table(Table),
    /// Code or pointers that the system runs at a time that no other caller can stand in for.
    Hook,
    /// Nothing that a program uses by name, or nothing that is known.
    Other,
}

/// A table of constructors or destructors. Tables sort in the order in which they run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table {
    /// Whether it runs when the program ends.
    pub is_destructors: bool,
    /// Its place among the tables of its kind.
    pub order: String,
    /// Whether its last pointer is called first.
    pub is_reversed: bool,
}

impl Table {
    /// The priority of a function that was given none. Those up to 100 belong to the compiler and its libraries.
    const USUAL_PRIORITY: u32 = 65536;

    fn with_priority(is_destructors: bool, priority: u32, is_reversed: bool) -> Holds {
        if priority <= 100 {
            return Holds::Other;
        }
        let place = if is_destructors { Self::USUAL_PRIORITY - priority.min(Self::USUAL_PRIORITY) } else { priority };
        Holds::Table(Self { is_destructors, order: format!("{place:05}"), is_reversed })
    }

    /// What gcc and clang mean by a section's name, such as `.init_array.00200` or `.ctors`.
    fn of_gnu(name: &str) -> Option<Holds> {
        let (kind, number) = name.strip_prefix('.')?.split_once('.').unwrap_or((&name[1..], ""));
        let number: Option<u32> = number.parse().ok();
        let usual = Self::USUAL_PRIORITY;
        // The older sections count their priorities down.
        let counted_down = number.map_or(usual, |number| 65535_u32.saturating_sub(number));
        match kind {
            "init_array" => Some(Self::with_priority(false, number.unwrap_or(usual), false)),
            "fini_array" => Some(Self::with_priority(true, number.unwrap_or(usual), true)),
            "ctors" => Some(Self::with_priority(false, counted_down, true)),
            "dtors" => Some(Self::with_priority(true, counted_down, false)),
            "preinit_array" | "init" | "fini" => Some(Holds::Hook),
            _ => None,
        }
    }
}

/// A name for a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// As the linker sees it, with any leading underscore.
    pub name: String,
    /// How it meets other objects' symbols.
    pub binding: Binding,
    /// What is at its place.
    pub holds: Holds,
    /// Its position in [`Object::sections`].
    pub section: Option<usize>,
    /// Its bytes within that section.
    pub span: std::ops::Range<usize>,
}

impl Symbol {
    /// Whether it is a definition that other objects can see.
    pub fn is_offered(&self) -> bool {
        !matches!(self.binding, Binding::Local | Binding::Undefined)
    }

    /// One that has no place in the object.
    fn placeless(name: String, binding: Binding, holds: Holds) -> Self {
        Self { name, binding, holds, section: None, span: 0..0 }
    }
}

/// A run of code or data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub holds: Holds,
    /// The pointers in its data.
    pub pointers: Vec<Pointer>,
    /// Whether the linker keeps or discards it together with code, such as a variable's constructor.
    pub is_tied_to_code: bool,
}

impl Section {
    fn new(name: String, holds: Holds) -> Self {
        Self { name, holds, pointers: Vec::new(), is_tied_to_code: false }
    }

    /// Tables for unwinding point to every function, and no program calls through them.
    fn may_be_called_through(&self) -> bool {
        let unwinding = [".eh_frame", ".gcc_except", ".ARM.ex", ".pdata", ".xdata", "__eh_frame", "__gcc_except"];
        matches!(self.holds, Holds::Constants | Holds::Variables)
            && !unwinding.iter().any(|start| self.name.starts_with(start))
    }
}

/// An address that the linker writes into data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Where it is in its section.
    pub offset: usize,
    /// The position in [`Object::symbols`] of what it points to. A section has a symbol for this.
    pub symbol: usize,
}

/// How much of an object is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The symbols that other objects can see may be all that there is.
    Names,
    /// Local symbols, sections and pointers too.
    Whole,
}

/// The tables of an object file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// For WebAssembly, the segments of data.
    pub sections: Vec<Section>,
    /// In the order of the file.
    pub symbols: Vec<Symbol>,
}

/// Changes to an object.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    /// Old names to new, for definitions and uses alike.
    pub renames: HashMap<String, String>,
    /// Weak definitions that become uses of another object's. Only ELF and COFF can do this.
    pub yielded: HashSet<String>,
    /// Each [`Holds::Table`] that no longer runs by itself, by its position, with the name of the section that it joins.
    pub deferred: Vec<(usize, String)>,
}

impl Object {
    /// `None` if `bytes` are not a well-formed object.
    pub fn read(format: ObjectFormat, bytes: &[u8], depth: Depth) -> Option<Self> {
        match format {
            ObjectFormat::Elf => elf::read(bytes, depth),
            ObjectFormat::MachO => macho::read(bytes, depth),
            ObjectFormat::Coff => coff::read(bytes, depth),
            ObjectFormat::Wasm => wasm::read(bytes),
        }
    }

    /// Ends each symbol where the next one of its section starts, for formats that record no sizes.
    fn end_symbols_at_the_next(&mut self) {
        let mut starts: Vec<(usize, usize)> =
            self.symbols.iter().filter_map(|symbol| Some((symbol.section?, symbol.span.start))).collect();
        starts.sort_unstable();
        for symbol in &mut self.symbols {
            let Some(section) = symbol.section else { continue };
            let next = starts.get(starts.partition_point(|start| *start <= (section, symbol.span.start)));
            if let Some((_, start)) = next.filter(|(other, _)| *other == section) {
                symbol.span.end = *start;
            }
        }
    }
}

impl Edits {
    /// The edited copy of `bytes`, or `None` if they are not well formed or the format cannot hold the change.
    pub fn apply(&self, format: ObjectFormat, bytes: &[u8]) -> Option<Vec<u8>> {
        match format {
            ObjectFormat::Elf => elf::edit(bytes, self),
            ObjectFormat::Coff => coff::edit(bytes, self),
            _ if !self.yielded.is_empty() => None,
            ObjectFormat::MachO => macho::edit(bytes, self),
            ObjectFormat::Wasm => wasm::edit(bytes, self),
        }
    }
}
