//! What generated code knows of the objects, which is learnt only once they are compiled.

use std::collections::HashMap;

use kernwright_probes::ObjectFormat;

use super::Detection;
use crate::manifest::isa::Isa;
use crate::manifest::variants::Export;

/// The default is for a build that compiles nothing, such as one of documentation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linked {
    /// By the names of the kernel and of the ISA.
    pub entries: HashMap<(String, String), LinkedEntry>,
    /// The names of the kernels that share state, and so must use the same variant.
    pub groups: Vec<Vec<String>>,
    pub startups: Vec<Startup>,
    pub rows: Vec<RowStartup>,
}

/// A kernel's function in one variant.
#[derive(Clone, Debug)]
pub(crate) struct LinkedEntry {
    pub symbol: String,
    /// The position of the startup that must have run before it is called.
    pub startup: Option<usize>,
}

/// The constructors and destructors of one variant, which generated code runs in the system's place.
#[derive(Clone, Debug)]
pub(crate) struct Startup {
    /// In the order in which they run.
    pub tables: Vec<DeferredTable>,
}

/// Pointers to functions, which the linker gathers in a section.
#[derive(Clone, Debug)]
pub(crate) struct DeferredTable {
    /// Twelve hexadecimal digits that no other table in the program has.
    pub id: String,
    pub is_destructors: bool,
    pub is_reversed: bool,
}

/// A startup that runs before `main`, if the CPU has the ISA.
#[derive(Clone, Debug)]
pub(crate) struct RowStartup {
    pub isa: Isa,
    pub detection: Detection,
    pub startup: usize,
}

/// A library with `variants`.
#[derive(Clone, Debug)]
pub(crate) struct LibraryPlan {
    pub name: String,
    /// Best first. The last one runs on every CPU of the target.
    pub variants: Vec<LibraryVariant>,
    pub exports: Vec<Export>,
    /// The symbols that `exports` turned out to match.
    pub symbols: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct LibraryVariant {
    pub isa: Isa,
    pub detection: Detection,
    /// What its symbols end with.
    pub suffix: String,
    pub startup: Option<usize>,
}

impl Linked {
    pub fn entry(&self, kernel: &str, isa: &str) -> LinkedEntry {
        let unlinked = || LinkedEntry { symbol: format!("{kernel}.{isa}"), startup: None };
        self.entries.get(&(kernel.to_owned(), isa.to_owned())).cloned().unwrap_or_else(unlinked)
    }
}

impl DeferredTable {
    /// The name that the objects give their part of it.
    pub fn section(&self, format: ObjectFormat) -> String {
        match format {
            // Every linker keeps these and sorts them by name, and the C library's own end before them.
            ObjectFormat::Coff => format!(".CRT$XTZkw{}_m", self.id),
            ObjectFormat::MachO => format!("__kw{}", self.id),
            ObjectFormat::Elf | ObjectFormat::Wasm => format!("kernwright_{}", self.id),
        }
    }
}
