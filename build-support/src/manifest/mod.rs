//! `kernels.toml`, read and checked. Nothing here depends on the target or the machine.

pub(crate) mod architecture;
pub(crate) mod bindings;
mod builder;
pub(crate) mod checks;
mod conditions;
#[cfg(feature = "kernels")]
pub(crate) mod device;
#[cfg(feature = "kernels")]
mod family;
mod features;
pub(crate) mod isa;
#[cfg(feature = "kernels")]
pub(crate) mod kernel;
pub(crate) mod library;
#[cfg(feature = "devices")]
pub(crate) mod module;
pub(crate) mod node;
pub(crate) mod offload;
#[cfg_attr(not(feature = "sdks"), path = "unsearched_sdk.rs")]
pub(crate) mod sdk;
pub(crate) mod source;
pub(crate) mod syntax;
#[cfg(feature = "kernels")]
pub(crate) mod test_settings;
#[cfg(feature = "kernels")]
pub(crate) mod types;
pub(crate) mod variants;

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Result};

pub use builder::{Check, Library, Options, Source};

use crate::manifest::syntax::names;
use bindings::BindingsSpec;
use isa::Isa;
#[cfg(feature = "kernels")]
use kernel::Kernel;
use library::LibrarySpec;
use node::{Node, Place, Value};
use offload::{LIST_KEYS, OffloadSpec};
use sdk::SdkSpec;
use source::OPTION_KEYS;
#[cfg(feature = "kernels")]
use types::Packed;

const TABLES: &[&str] = &["kernel", "library", "module", "bindings", "sdk", "type", "packed", "isa"];
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Of each kind of table, and of imports.
const MAX_TABLES: usize = 2000;

/// What a crate wants built: the contents of its `kernels.toml`.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// The absolute folder that paths are relative to.
    pub(crate) root: PathBuf,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) std: Switch,
    /// Whether to generate `TABLE`.
    pub(crate) table: Switch,
    pub(crate) options: source::Options,
    pub(crate) offload: OffloadSpec,
    pub(crate) isas: Vec<Isa>,
    #[cfg(feature = "kernels")]
    pub(crate) types: Vec<syntax::types::Type>,
    #[cfg(feature = "kernels")]
    pub(crate) packed: Vec<Packed>,
    #[cfg(feature = "kernels")]
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) libraries: Vec<LibrarySpec>,
    #[cfg(feature = "devices")]
    pub(crate) modules: Vec<module::ModuleSpec>,
    pub(crate) sdks: Vec<SdkSpec>,
    pub(crate) bindings: Vec<BindingsSpec>,
    /// The published crates that paths may start in, with their versions.
    pub(crate) crates: Vec<(String, Node)>,
    /// The Cargo features that it names, each with its place.
    pub(crate) features: Vec<(String, Place)>,
    /// In a plan, the folder that each `{NAME}` stood for.
    pub(crate) folders: Vec<(String, String)>,
}

/// A key that is `true`, `false` or the name of a Cargo feature.
#[derive(Clone, Debug)]
pub(crate) enum Switch {
    Fixed(bool),
    WithFeature(String),
}

impl Switch {
    fn read(table: &Node, key: &str, default: bool) -> Result<Self> {
        Ok(match table.get(key) {
            Some(Node { value: Value::Text(feature), .. }) => Self::WithFeature(feature.clone()),
            _ => Self::Fixed(table.bool_of(key)?.unwrap_or(default)),
        })
    }

    pub fn is_on(&self, machine: &kernwright_probes::Machine) -> bool {
        match self {
            Self::Fixed(is_on) => *is_on,
            Self::WithFeature(feature) => machine.has_feature(feature),
        }
    }
}

impl Manifest {
    /// An empty manifest whose paths are relative to `folder`, for a build script that describes everything in code.
    pub fn new(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = Path::new(".").join(folder);
        let root = std::path::absolute(&folder)
            .map_err(|why| Error::new(format!("cannot use the folder {}: {why}", folder.display())))?;
        Ok(Self {
            root,
            files: Vec::new(),
            std: Switch::Fixed(true),
            table: Switch::Fixed(false),
            options: source::Options::default(),
            offload: OffloadSpec::default(),
            isas: isa::built_in(),
            #[cfg(feature = "kernels")]
            types: Vec::new(),
            #[cfg(feature = "kernels")]
            packed: Vec::new(),
            #[cfg(feature = "kernels")]
            kernels: Vec::new(),
            libraries: Vec::new(),
            #[cfg(feature = "devices")]
            modules: Vec::new(),
            sdks: Vec::new(),
            bindings: Vec::new(),
            crates: Vec::new(),
            features: Vec::new(),
            folders: Vec::new(),
        })
    }

    /// Reads and checks a manifest, and the files that it imports.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut manifest = Self::new(path.parent().unwrap_or(path))?;
        let main = manifest.load(&path.file_name().unwrap_or_default().to_string_lossy())?;
        main.only(&[TABLES, &["import", "crates", "std", "table"], OPTION_KEYS, LIST_KEYS])?;
        manifest.offload = OffloadSpec::read(&main)?;
        manifest.options = source::Options::read(&main)?;
        manifest.std = Switch::read(&main, "std", true)?;
        manifest.table = Switch::read(&main, "table", false)?;
        manifest.crates = main.entries_of("crates")?.to_vec();
        let mut files: Vec<Node> = Vec::new();
        for (count, import) in main.items_of("import").iter().enumerate() {
            if count == MAX_TABLES {
                return Err(import.error(format!("the limit is {MAX_TABLES} imports")));
            }
            let imported = manifest.load(&import.path()?)?;
            imported.only(&[TABLES])?;
            files.push(imported);
        }
        files.insert(0, main);
        #[cfg(feature = "kernels")]
        files.iter_mut().try_for_each(family::expand)?;
        manifest.add_tables(&mut files)?;
        Ok(manifest)
    }

    #[allow(clippy::disallowed_methods, reason = "a manifest is read before there is a machine; its plan watches it")]
    fn load(&mut self, name: &str) -> Result<Node> {
        let path = self.root.join(name);
        let mut text = String::new();
        let read = std::fs::File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
        if let Err(why) = read {
            let help =
                "a manifest is a TOML file in UTF-8, beside Cargo.toml; `cargo kernwright init` writes a first one";
            return Err(Error::new(format!("cannot read {}: {why}", path.display())).help(help));
        }
        if text.len() as u64 > MAX_FILE_BYTES {
            let problem = format!("{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Error::new(problem).help("list sources by pattern, or split the file with `import`"));
        }
        self.files.push(path);
        Node::parse(name, &text)
    }

    /// Reads the tables of all `files`, each kind after those that it may refer to.
    fn add_tables(&mut self, files: &mut [Node]) -> Result<()> {
        for file in files.iter() {
            features::require_own(file)?;
            self.features.extend(features::named_in(file));
        }
        for (name, table) in tables(files, &["isa"])? {
            isa::custom::read(name, table, &mut self.isas)?;
        }
        for file in files.iter_mut() {
            isa::custom::name_sums_in_file(file, &mut self.isas)?;
        }
        // These share Rust's namespace of types and modules.
        let modules = tables(files, &["type", "packed", "kernel", "bindings", "module"])?;
        #[cfg(feature = "kernels")]
        self.add_kernels(files)?;
        for (name, table) in tables(files, &["library"])? {
            if table.get("variants").is_some() && modules.iter().any(|(other, _)| *other == name) {
                let problem = "a library with `variants` has a module of its name, as a kernel or `[bindings.*]` does";
                return Err(table.error(problem).help("rename one of them"));
            }
            self.add_library(name, table)?;
        }
        #[cfg(feature = "devices")]
        for (name, table) in tables(files, &["module"])? {
            // They would share their `cfg`s.
            if self.libraries.iter().any(|library| library.name == name) {
                return Err(table.error("a library has this name too").help("rename one of them"));
            }
            self.modules.push(module::ModuleSpec::read(name, table)?);
        }
        for (name, table) in tables(files, &["sdk"])? {
            self.sdks.push(SdkSpec::read(name, table)?);
        }
        for (name, table) in tables(files, &["bindings"])? {
            self.bindings.push(BindingsSpec::read(name, table, self)?);
        }
        Ok(())
    }

    #[cfg(feature = "kernels")]
    fn add_kernels(&mut self, files: &[Node]) -> Result<()> {
        self.types = types::read_all(&tables(files, &["type"])?)?;
        for (name, table) in tables(files, &["packed"])? {
            self.packed.push(Packed::read(name, table, &self.types, &self.isas)?);
        }
        for (name, table) in tables(files, &["kernel"])? {
            self.kernels.push(Kernel::read(name, table, self)?);
        }
        self.packed.iter().try_for_each(|layout| kernel::check_sharing(layout, &self.kernels))
    }

    fn add_library(&mut self, name: &str, table: &Node) -> Result<()> {
        table.place.locate(names::check(name))?;
        if self.libraries.iter().any(|library| library.name.eq_ignore_ascii_case(name)) {
            return Err(table.error("another library has this name").help("rename one of them"));
        }
        self.libraries.push(LibrarySpec::read(name, table, &self.isas)?);
        Ok(())
    }

    /// The names of the instruction sets that `target` has, but for `portable`.
    pub fn isas_of(&self, target: &kernwright_probes::Target) -> Vec<String> {
        let rows = self.isas.iter().filter(|isa| isa.applies_to(target) && !isa.is_portable());
        rows.map(|isa| isa.name.clone()).collect()
    }

    pub(crate) fn portable(&self) -> &Isa {
        self.isas.iter().find(|isa| isa.is_portable()).expect("the built-in rows include `portable`")
    }

    /// Whether it has a table for this SDK.
    #[cfg(feature = "sdks")]
    pub(crate) fn names_sdk(&self, name: &str) -> bool {
        self.sdks.iter().any(|spec| spec.request.name() == name)
    }

    #[cfg(feature = "kernels")]
    pub(crate) fn layout(&self, name: &str) -> Option<&Packed> {
        self.packed.iter().find(|layout| layout.name == name)
    }
}

/// Every `[KIND.NAME]` of `files`, with names that are valid and distinct.
fn tables<'a>(files: &'a [Node], kinds: &[&str]) -> Result<Vec<(&'a str, &'a Node)>> {
    let mut found: Vec<(&str, &Node)> = Vec::new();
    let mut seen: HashMap<&str, &Place> = HashMap::new();
    for kind in kinds {
        for file in files {
            for (name, table) in file.entries_of(kind)? {
                table.place.locate(names::check(name))?;
                if let Some(first) = seen.insert(name, &table.place) {
                    let problem = format!("`{}` at {}:{} has this name too", first.key, first.file, first.line);
                    return Err(table.error(problem).help("rename one of them"));
                }
                if found.len() == MAX_TABLES {
                    return Err(table.error(format!("the limit is {MAX_TABLES} tables")).help("split the crate"));
                }
                found.push((name, table));
            }
        }
    }
    Ok(found)
}
