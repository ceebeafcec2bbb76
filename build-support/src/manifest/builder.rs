//! `[library.*]` for build scripts that need logic. It builds the very table that a manifest would hold, so the two
//! cannot differ, and errors point at the line of the build script.

use std::panic::Location;
use std::path::Path;

use kernwright_probes::Result;

use super::Manifest;
use super::node::{Node, Place, Value};

/// A `[library.NAME]` table, described in code.
///
/// ```no_run
/// use kernwright::{Library, Manifest, Source};
///
/// let codec = Library::new("codec")
///     .include("c/include")
///     .define("LEVEL", "3")
///     .source("portable", "c/codec.c")
///     .source("avx2", Source::new("c/*_avx2.c").flag("-funroll-loops"));
/// Manifest::new(".")?.library(codec)?.build();
/// # Ok::<(), kernwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Library {
    name: String,
    table: Table,
}

/// One path or pattern of a [`Library`], with settings of its own.
#[derive(Clone, Debug)]
pub struct Source {
    table: Table,
}

/// One entry of a [`Library`]'s `checks`. Its subject is [set](Self::set) by its key, such as `function` or `size_of`.
#[derive(Clone, Debug, Default)]
pub struct Check {
    table: Table,
}

/// Compile options that apply under a condition.
#[derive(Clone, Debug)]
pub struct Options {
    table: Table,
}

#[derive(Clone, Debug, Default)]
struct Table(Vec<(String, Value)>);

impl Table {
    fn set(&mut self, key: &str, value: Value) {
        self.0.retain(|(name, _)| name != key);
        self.0.push((key.to_owned(), value));
    }

    /// The list or table under `key`, which starts as `empty`.
    fn slot(&mut self, key: &str, empty: Value) -> &mut Value {
        let index = self.0.iter().position(|(name, _)| name == key).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push((key.to_owned(), empty));
        }
        &mut self.0[index].1
    }

    fn push(&mut self, key: &str, value: Value) {
        if let Value::List(items) = self.slot(key, Value::List(Vec::new())) {
            items.push(unplaced(value));
        }
    }

    /// Sets `name` in the table under `key`.
    fn insert(&mut self, key: &str, name: &str, value: Value) {
        if let Value::Table(entries) = self.slot(key, Value::Table(Vec::new())) {
            entries.retain(|(earlier, _)| earlier != name);
            entries.push((name.to_owned(), unplaced(value)));
        }
    }

    fn into_value(self) -> Value {
        Value::Table(self.0.into_iter().map(|(key, value)| (key, unplaced(value))).collect())
    }
}

fn unplaced(value: Value) -> Node {
    Node { place: Place::default(), value }
}

fn place(node: &mut Node, at: Place) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| place(item, at.clone())),
        Value::Table(entries) => entries.iter_mut().for_each(|(key, item)| place(item, at.child(key, at.line))),
        _ => {}
    }
    node.place = at;
}

fn path_value(path: &Path) -> Value {
    Value::Text(path.to_string_lossy().into_owned())
}

/// The keys that all the tables have in common.
macro_rules! common_keys {
    () => {
        /// Adds a folder of headers.
        pub fn include(mut self, folder: impl AsRef<Path>) -> Self {
            self.table.push("include", path_value(folder.as_ref()));
            self
        }

        /// Defines a macro.
        pub fn define(mut self, name: &str, value: &str) -> Self {
            self.table.insert("defines", name, Value::Text(value.to_owned()));
            self
        }

        /// Adds a flag for gcc and clang.
        pub fn flag(mut self, flag: &str) -> Self {
            self.table.push("flags", Value::Text(flag.to_owned()));
            self
        }

        /// Adds a flag that is used if the compiler takes it.
        pub fn optional_flag(mut self, flag: &str) -> Self {
            self.table.push("optional_flags", Value::Text(flag.to_owned()));
            self
        }

        /// Adds a flag for MSVC.
        pub fn msvc_flag(mut self, flag: &str) -> Self {
            self.table.push("msvc_flags", Value::Text(flag.to_owned()));
            self
        }

        /// Sets the standard of C or of C++, such as `c11` or `c++17`.
        pub fn standard(mut self, standard: &str) -> Self {
            self.table.push("standard", Value::Text(standard.to_owned()));
            self
        }

        /// Builds this only for a target triple, or where a `cfg(..)` expression holds.
        pub fn target(self, filter: &str) -> Self {
            self.set("target", filter)
        }

        /// Builds this only when a Cargo feature is on.
        pub fn feature(self, feature: &str) -> Self {
            self.set("feature", feature)
        }

        /// Sets any key of the manifest whose value is text.
        pub fn set(mut self, key: &str, value: &str) -> Self {
            self.table.set(key, Value::Text(value.to_owned()));
            self
        }

        /// Sets any key of the manifest whose value is a boolean, such as `whole_archive`.
        pub fn enable(mut self, key: &str) -> Self {
            self.table.set(key, Value::Bool(true));
            self
        }
    };
}

/// The keys of all the tables but [`Options`].
macro_rules! conditional_keys {
    () => {
        /// Builds this only where a condition holds, such as `cfg(feature = "threads")`.
        pub fn when(self, condition: &str) -> Self {
            self.set("when", condition)
        }

        /// Adds options that have a condition of their own.
        pub fn options(mut self, options: Options) -> Self {
            self.table.push("options", options.table.into_value());
            self
        }
    };
}

impl Library {
    /// A library with no sources yet.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), table: Table::default() }
    }

    /// Adds a path, a pattern or a [`Source`] under an instruction set, such as `portable` or `avx2`.
    pub fn source(mut self, isa: &str, source: impl Into<Source>) -> Self {
        self.table.push(isa, source.into().table.into_value());
        self
    }

    /// Adds an instruction set for which the whole library is built: each source that is added under `"sources"`.
    pub fn variant(mut self, isa: &str) -> Self {
        self.table.push("variants", Value::Text(isa.to_owned()));
        self
    }

    /// Adds the name, or a pattern with `*`, of functions that callers reach in the chosen variant.
    pub fn export(mut self, pattern: &str) -> Self {
        self.table.push("exports", Value::Text(pattern.to_owned()));
        self
    }

    /// Adds a check, which defines the macro `name` if it holds.
    pub fn check(mut self, name: &str, check: Check) -> Self {
        self.table.insert("checks", name, check.table.into_value());
        self
    }

    /// Makes the header `name` from a template.
    pub fn template(mut self, name: &str, input: impl AsRef<Path>) -> Self {
        self.table.insert("templates", name, path_value(input.as_ref()));
        self
    }

    /// Makes the header `name`, which lists every macro, check and value.
    pub fn listing(mut self, name: &str) -> Self {
        self.table.insert("templates", name, Value::Bool(true));
        self
    }

    /// Gives templates a value that is no macro.
    pub fn value(mut self, name: &str, value: &str) -> Self {
        self.table.insert("values", name, Value::Text(value.to_owned()));
        self
    }

    /// Adds a file, a pattern or a template's name to the headers that dependent crates get.
    pub fn public_header(mut self, header: impl AsRef<Path>) -> Self {
        self.table.push("public_headers", path_value(header.as_ref()));
        self
    }

    common_keys!();
    conditional_keys!();
}

impl Check {
    /// A check of nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a header, which must be there and comes before the subject.
    pub fn header(mut self, name: &str) -> Self {
        self.table.push("header", Value::Text(name.to_owned()));
        self
    }

    common_keys!();
    conditional_keys!();
}

impl Options {
    /// No options yet, for where `condition` holds.
    pub fn when(condition: &str) -> Self {
        Self { table: Table(vec![("when".to_owned(), Value::Text(condition.to_owned()))]) }
    }

    common_keys!();
}

impl Source {
    /// A path or pattern with no settings yet.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { table: Table(vec![("source".to_owned(), path_value(path.as_ref()))]) }
    }

    /// Leaves out the files that match `pattern`.
    pub fn exclude(mut self, pattern: impl AsRef<Path>) -> Self {
        self.table.push("exclude", path_value(pattern.as_ref()));
        self
    }

    /// Sets the lowest Hexagon version that can build it.
    pub fn min_arch(mut self, version: u32) -> Self {
        self.table.set("min_arch", Value::Integer(version.into()));
        self
    }

    common_keys!();
    conditional_keys!();
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

impl Manifest {
    /// Adds a flag for gcc and clang to every source, after the top-level `flags`.
    pub fn flag(mut self, flag: &str) -> Self {
        self.options.flags.push(flag.to_owned());
        self
    }

    /// Adds a library, checked as if the manifest had held it.
    #[track_caller]
    pub fn library(mut self, library: Library) -> Result<Self> {
        let caller = Location::caller();
        let key = format!("library.{}", library.name);
        let mut table = unplaced(library.table.into_value());
        place(&mut table, Place { file: caller.file().to_owned(), line: caller.line() as usize, key });
        self.features.extend(super::features::named_in(&table));
        super::isa::custom::name_sums(&mut table, &mut self.isas)?;
        self.add_library(&library.name, &table)?;
        Ok(self)
    }
}
