//! Source files and their compile options, as the manifest gives them.

use std::collections::HashSet;

use kernwright_probes::Result;

use super::architecture::{self, ArchOptions};
use super::node::{Node, Place, Value};
use crate::manifest::isa::{self, Isa};
use crate::manifest::syntax::cfg::Predicate;
use crate::manifest::syntax::names;

pub(crate) const OPTION_KEYS: &[&str] = &[
    "include",
    "defines",
    "flags",
    "msvc_flags",
    "standard",
    "optional_flags",
    "optimize",
    "unity",
    "assembler",
    "options",
];
const SOURCE_KEYS: &[&str] =
    &["source", "exclude", "when", "target", "feature", "abi", "min_arch", "arch_options", "required"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// In the order of the search: the innermost table's first.
    pub include: Vec<(String, Place)>,
    /// `NAME` or `NAME=value`.
    pub defines: Vec<String>,
    /// The macros that are set to `false`.
    pub undefines: Vec<String>,
    pub flags: Vec<String>,
    pub msvc_flags: Vec<String>,
    pub standards: Vec<String>,
    /// Each is used if the compiler takes it.
    pub optional_flags: Vec<String>,
    /// Whether a library's portable sources are optimised in every profile.
    pub optimize: Option<bool>,
    /// Whether a library's sources are compiled several at a time, as one translation unit.
    pub unity: Option<bool>,
    /// What `.asm` sources are written for.
    pub assembler: Option<&'static str>,
    /// More options, each under a condition. Planning [settles](Self::settled) them first.
    pub conditional: Vec<(Gate, Options)>,
    /// The headers in `include` that the build itself writes.
    pub generated: Vec<std::path::PathBuf>,
}

/// The `when`, `target` and `feature` keys, which decide whether something is part of this build.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gate {
    pub when: Option<(Predicate, Place)>,
    pub target: Option<Predicate>,
    pub feature: Option<String>,
}

/// One path or pattern.
#[derive(Clone, Debug)]
pub(crate) struct SourceSpec {
    pub place: Place,
    pub pattern: String,
    pub exclude: Vec<String>,
    pub gate: Gate,
    pub abi: Option<&'static str>,
    pub min_arch: Option<u32>,
    pub arch_options: Vec<ArchOptions>,
    /// Whether dropping its variant is an error.
    pub is_required: bool,
    pub options: Options,
}

/// The sources under one ISA's key.
#[derive(Clone, Debug)]
pub(crate) struct VariantSpec {
    pub isa: String,
    pub place: Place,
    pub sources: Vec<SourceSpec>,
    /// Whether it comes from a library's `variants`, and not from a key of its own.
    pub is_whole_library: bool,
}

/// `define` is `NAME` or `NAME=value`.
fn macro_name(define: &str) -> &str {
    define.split_once('=').map_or(define, |(name, _)| name)
}

impl Options {
    pub fn read(table: &Node) -> Result<Self> {
        let mut options = Self {
            flags: table.texts_of("flags")?,
            msvc_flags: table.texts_of("msvc_flags")?,
            standards: table.texts_of("standard")?,
            optional_flags: table.texts_of("optional_flags")?,
            optimize: table.bool_of("optimize")?,
            unity: table.bool_of("unity")?,
            assembler: table.get("assembler").map(|node| node.choice(&["nasm", "yasm", "masm", "gnu"])).transpose()?,
            conditional: Self::read_conditional(table)?,
            ..Self::default()
        };
        for folder in table.items_of("include") {
            options.include.push((folder.path()?, folder.place.clone()));
        }
        for (name, node) in table.entries_of("defines")? {
            if !names::is_identifier(name) {
                return Err(node.error("a macro's name has only ASCII letters, digits and `_`"));
            }
            options.defines.push(match &node.value {
                Value::Bool(false) => {
                    options.undefines.push(name.clone());
                    continue;
                }
                Value::Bool(true) => name.clone(),
                Value::Integer(value) => format!("{name}={value}"),
                Value::Float(_) => format!("{name}={:?}", node.number()?),
                _ if node.text()?.contains(['\n', '\r']) => return Err(node.error("a macro's value is one line")),
                _ => format!("{name}={}", node.text()?),
            });
        }
        Ok(options)
    }

    /// These options followed by `inner`, which overrides them.
    pub fn then(&self, inner: &Self) -> Self {
        let mut all = self.clone();
        let set = inner.macro_names();
        all.defines.retain(|define| !set.contains(macro_name(define)));
        all.undefines.retain(|name| !set.contains(name.as_str()));
        all.flags = inner.without_overridden(&self.flags, &set);
        all.msvc_flags = inner.without_overridden(&self.msvc_flags, &set);
        all.include.splice(0..0, inner.include.iter().cloned());
        all.defines.extend_from_slice(&inner.defines);
        all.undefines.extend_from_slice(&inner.undefines);
        all.flags.extend_from_slice(&inner.flags);
        all.msvc_flags.extend_from_slice(&inner.msvc_flags);
        all.standards.extend_from_slice(&inner.standards);
        all.optional_flags.extend_from_slice(&inner.optional_flags);
        all.optimize = inner.optimize.or(self.optimize);
        all.unity = inner.unity.or(self.unity);
        all.assembler = inner.assembler.or(self.assembler);
        all.generated.extend_from_slice(&inner.generated);
        all
    }

    /// The macros that these options define or remove.
    fn macro_names(&self) -> HashSet<&str> {
        let mut names: HashSet<&str> = HashSet::new();
        for define in self.defines.iter().chain(&self.undefines) {
            names.insert(macro_name(define));
        }
        names
    }

    /// `outer` less the flags that would undo one of `macros` or this `standard`, by coming after them.
    fn without_overridden(&self, outer: &[String], macros: &HashSet<&str>) -> Vec<String> {
        let mut kept: Vec<String> = Vec::new();
        let mut flags = outer.iter().peekable();
        while let Some(flag) = flags.next() {
            let option = flag.strip_prefix(['-', '/']).unwrap_or("");
            let is_overridden = match (option.strip_prefix(['D', 'U']), option.strip_prefix("std")) {
                (Some(""), _) => flags.next_if(|define| macros.contains(macro_name(define))).is_some(),
                (Some(define), _) => macros.contains(macro_name(define)),
                (_, Some(standard)) if standard.starts_with(['=', ':']) => {
                    self.standards.iter().any(|own| own.contains("++") == standard.contains("++"))
                }
                _ => false,
            };
            if !is_overridden {
                kept.push(flag.clone());
            }
        }
        kept
    }

    pub fn is_empty(&self) -> bool {
        self.is_same_as(&Self::default())
    }

    /// Whether both give the same command, wherever they were written.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.include.iter().map(|(folder, _)| folder).eq(other.include.iter().map(|(folder, _)| folder))
            && (&self.defines, &self.undefines, &self.standards) == (&other.defines, &other.undefines, &other.standards)
            && (&self.flags, &self.msvc_flags) == (&other.flags, &other.msvc_flags)
            && (&self.optional_flags, self.assembler) == (&other.optional_flags, other.assembler)
            && (self.optimize, self.unity) == (other.optimize, other.unity)
    }
}

impl SourceSpec {
    /// `pattern`, with no settings of its own.
    pub fn plain(pattern: String, place: Place) -> Self {
        let (exclude, gate, options) = Default::default();
        Self {
            place,
            pattern,
            exclude,
            gate,
            abi: None,
            min_arch: None,
            arch_options: Vec::new(),
            is_required: false,
            options,
        }
    }

    /// Whether it has nothing of its own that changes how a file is compiled.
    pub fn is_bare(&self) -> bool {
        self.options.is_empty() && self.min_arch.is_none() && self.arch_options.is_empty()
    }

    pub fn is_built_like(&self, other: &Self) -> bool {
        self.options.is_same_as(&other.options)
            && (self.min_arch, &self.arch_options) == (other.min_arch, &other.arch_options)
    }

    pub fn is_pattern(&self) -> bool {
        self.pattern.contains('*')
    }

    /// The sources under `key`: a path, a table, or a list of either.
    pub fn read_all(table: &Node, key: &str) -> Result<Vec<Self>> {
        let mut sources: Vec<Self> = Vec::new();
        for item in table.items_of(key) {
            sources.extend(Self::read_item(item, &[])?);
        }
        Ok(sources)
    }

    /// The sources of one path or table, which may have `more_keys` too.
    pub fn read_item(item: &Node, more_keys: &[&str]) -> Result<Vec<Self>> {
        let paths: &[Node] = if let Value::Table(_) = item.value {
            item.only(&[SOURCE_KEYS, OPTION_KEYS, more_keys])?;
            item.require("source", "\"c/kernel.c\"")?;
            item.items_of("source")
        } else {
            std::slice::from_ref(item)
        };
        paths.iter().map(|path| Self::read(path, item)).collect()
    }

    fn read(path: &Node, settings: &Node) -> Result<Self> {
        Ok(Self {
            place: path.place.clone(),
            pattern: path.path()?,
            exclude: settings.paths_of("exclude")?,
            gate: Gate::read(settings)?,
            abi: settings.get("abi").map(|abi| abi.choice(&["sysv64", "win64", "C"])).transpose()?,
            min_arch: architecture::read(settings, "min_arch")?,
            arch_options: ArchOptions::read_all(settings)?,
            is_required: settings.bool_of("required")?.unwrap_or(false),
            options: Options::read(settings)?,
        })
    }
}

impl VariantSpec {
    /// Whether one of its sources for this build has `required = true`.
    pub fn is_required(&self, machine: &kernwright_probes::Machine) -> bool {
        self.sources.iter().any(|source| source.is_required && source.gate.is_open(machine))
    }

    /// One for each key of `table` that names a row of `isas`.
    pub fn read_all(table: &Node, isas: &[Isa]) -> Result<Vec<Self>> {
        let mut variants: Vec<Self> = Vec::new();
        for name in isa::names(isas) {
            if let Some(node) = table.get(name) {
                let sources = SourceSpec::read_all(table, name)?;
                variants.push(Self {
                    isa: name.to_owned(),
                    place: node.place.clone(),
                    sources,
                    is_whole_library: false,
                });
            }
        }
        Ok(variants)
    }
}
