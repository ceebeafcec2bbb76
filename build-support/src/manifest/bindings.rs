//! `[bindings.*]`: Rust declarations of what C headers declare.

use kernwright_probes::{Machine, Result};

use super::Manifest;
use super::node::{Node, Place};
use super::source::{Gate, OPTION_KEYS, Options, SourceSpec};
use crate::manifest::syntax::names;

const KEYS: &[&str] = &[
    "headers",
    "library",
    "sdk",
    "allow",
    "block",
    "opaque",
    "enums",
    "comments",
    "committed",
    "any_target",
    "when",
    "feature",
    "target",
];

#[derive(Clone, Debug)]
pub(crate) struct BindingsSpec {
    pub name: String,
    pub place: Place,
    /// Each has the table's gate and options. Planning puts those of its library before them.
    pub headers: Vec<SourceSpec>,
    pub library: Option<String>,
    pub sdk: Option<String>,
    /// The lists of regular expressions under `allow`, `block` and `opaque`.
    #[cfg_attr(not(feature = "bindgen"), expect(dead_code))]
    pub filters: [Vec<String>; 3],
    #[cfg_attr(not(feature = "bindgen"), expect(dead_code))]
    pub enums: &'static str,
    pub has_comments: bool,
    /// The folder of those that were generated ahead.
    pub committed: Option<String>,
    pub any_target: bool,
    /// All of the above that shapes the result, as the manifest spells it. Committed files hold a hash of this text.
    pub settings: String,
}

impl BindingsSpec {
    pub fn read(name: &str, table: &Node, manifest: &Manifest) -> Result<Self> {
        table.only(&[KEYS, OPTION_KEYS])?;
        let mut levels: Vec<&Options> = vec![&manifest.options];
        if let Some(node) = table.get("library") {
            let known: Vec<&str> = manifest.libraries.iter().map(|library| library.name.as_str()).collect();
            let name = node.text()?;
            let library = manifest.libraries.iter().find(|library| library.name == name);
            let missing = || node.error("the manifest has no such library").help(names::suggest(name, &known));
            levels.push(&library.ok_or_else(missing)?.options);
        }
        let own = Options::read(table)?;
        levels.push(&own);
        let options = levels.iter().fold(Options::default(), |outer, inner| outer.then(inner));
        let filters = [table.texts_of("allow")?, table.texts_of("block")?, table.texts_of("opaque")?];
        let enums =
            table.get("enums").map_or(Ok("consts"), |node| node.choice(&["consts", "module", "newtype", "rust"]))?;

        let mut settings = format!("{enums}\n");
        let mut headers: Vec<SourceSpec> = Vec::new();
        for node in table.items_of("headers") {
            let header = SourceSpec::plain(node.path()?, node.place.clone());
            settings += &header.pattern;
            headers.push(SourceSpec { gate: Gate::read(table)?, options: own.clone(), ..header });
        }
        if headers.is_empty() {
            return Err(table.error("it names no header").help("add `headers = [\"c/codec.h\"]`"));
        }
        for list in [&filters[0], &filters[1], &filters[2], &options.defines, &options.flags, &options.standards] {
            settings += &format!("\n{}", list.join("\0"));
        }
        for (folder, _) in levels.iter().flat_map(|level| &level.include) {
            settings += &format!("\n{folder}");
        }
        Ok(Self {
            name: name.to_owned(),
            place: table.place.clone(),
            headers,
            library: table.text_of("library")?,
            sdk: table.text_of("sdk")?,
            filters,
            enums,
            has_comments: table.bool_of("comments")?.unwrap_or(true),
            committed: table.get("committed").map(Node::path).transpose()?,
            any_target: table.bool_of("any_target")?.unwrap_or(false),
            settings,
        })
    }

    pub fn is_cxx(&self) -> bool {
        self.headers[0].options.standards.last().is_some_and(|standard| standard.contains("++"))
            || self.headers.iter().any(|header| [".hpp", ".hh", ".hxx"].iter().any(|end| header.pattern.ends_with(end)))
    }

    /// Whether its own condition and its library's let it into this build. An SDK may stand in for the library.
    pub fn is_open(&self, manifest: &Manifest, machine: &Machine) -> bool {
        let library = manifest.libraries.iter().find(|library| self.library.as_ref() == Some(&library.name));
        self.headers[0].gate.is_open(machine)
            && library.is_none_or(|library| library.gate.is_open(machine) || library.replaced_by.is_some())
    }
}
