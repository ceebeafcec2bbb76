//! The manifest's keys for device sources and their architectures.

use kernwright_probes::{Error, Result};

use super::node::{Node, Value};
use super::source::SourceSpec;
use super::syntax::names;

/// Each key of a library that takes device sources, and its SDK.
pub(crate) const BACKENDS: [(&str, &str); 4] =
    [("cuda", "cuda"), ("hip", "rocm"), ("sycl", "oneapi"), ("hexagon", "hexagon")];
/// Allowed at the top level and in a library.
pub(crate) const LIST_KEYS: &[&str] =
    &["cuda_architectures", "hip_architectures", "hexagon_architectures", HEXAGON_IMPORTS];
const HEXAGON_IMPORTS: &str = "hexagon_imports";
pub(crate) const LIBRARY_KEYS: &[&str] = &["cuda", "hip", "sycl", "hexagon", "idl", "separate_compilation"];
const MAX_ARCHITECTURES: usize = 64;

/// The device keys of one table.
#[derive(Clone, Debug, Default)]
pub(crate) struct OffloadSpec {
    pub sources: Vec<(&'static str, Vec<SourceSpec>)>,
    lists: Vec<(&'static str, Choice)>,
    pub idl: Option<SourceSpec>,
    /// What a DSP library may import, beside what the loader is known to export.
    pub imports: Vec<String>,
    pub is_separate: bool,
}

/// A list of architectures, as the user wrote it.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub names: Vec<String>,
    /// The variable, or the place in the manifest.
    origin: String,
}

impl Choice {
    pub fn new(origin: String, text: &str) -> Result<Self> {
        let names = text.split([',', ';', ' ', '\t', '\r', '\n']).filter(|name| !name.is_empty());
        let choice = Self { names: names.map(str::to_lowercase).collect(), origin };
        match choice.names.len() {
            1..=MAX_ARCHITECTURES => Ok(choice),
            _ => Err(choice.error(format!("name from 1 to {MAX_ARCHITECTURES} architectures"))),
        }
    }

    /// The variable that it is the value of, unless it is in the manifest.
    #[cfg(feature = "devices")]
    pub fn variable(&self) -> Option<&str> {
        if self.origin.ends_with('`') { None } else { Some(&self.origin) }
    }

    pub fn error(&self, problem: String) -> Error {
        Error::new(format!("{}: {problem}", self.origin))
    }
}

impl OffloadSpec {
    pub fn read(table: &Node) -> Result<Self> {
        let mut spec = Self { is_separate: table.bool_of("separate_compilation")?.unwrap_or(false), ..Self::default() };
        for (backend, _) in BACKENDS.into_iter().filter(|(backend, _)| table.get(backend).is_some()) {
            super::features::DEVICES.require_for(table.get(backend))?;
            spec.sources.push((backend, SourceSpec::read_all(table, backend)?));
        }
        spec.imports = table.texts_of(HEXAGON_IMPORTS)?;
        for key in LIST_KEYS.iter().filter(|key| **key != HEXAGON_IMPORTS) {
            let Some(Node { place, .. }) = table.get(key) else { continue };
            let mut text = String::new();
            for item in table.items_of(key) {
                text += &match item.value {
                    Value::Integer(number) => format!("{number} "),
                    Value::Float(number) => format!("{number:?} "),
                    _ => format!("{} ", item.text()?),
                };
            }
            spec.lists.push((key, Choice::new(format!("{}:{}: `{}`", place.file, place.line, place.key), &text)?));
        }
        for (key, backend) in [("idl", "hexagon"), ("separate_compilation", "cuda")] {
            if let Some(node) = table.get(key).filter(|_| spec.sources(backend).is_none()) {
                return Err(node.error(format!("it is for a library with `{backend}` sources")).help("add some"));
            }
        }
        if let Some(node) = table.get("idl") {
            let mut files = SourceSpec::read_all(table, "idl")?;
            spec.idl = files.pop().filter(|idl| files.is_empty() && names::is_identifier(interface_name(&idl.pattern)));
            if spec.idl.is_none() {
                return Err(node.error("it is one file, whose name is an identifier, as in `idl/calculator.idl`"));
            }
        }
        Ok(spec)
    }

    pub fn list(&self, key: &str) -> Option<&Choice> {
        self.lists.iter().find(|(name, _)| *name == key).map(|(_, choice)| choice)
    }

    pub fn sources(&self, backend: &str) -> Option<&[SourceSpec]> {
        self.sources.iter().find(|(name, _)| *name == backend).map(|(_, sources)| &sources[..])
    }
}

/// What qaic names the header and the DSP library of the file `idl` after.
pub(crate) fn interface_name(idl: &str) -> &str {
    idl.rsplit('/').next().and_then(|name| name.strip_suffix(".idl")).unwrap_or_default()
}
