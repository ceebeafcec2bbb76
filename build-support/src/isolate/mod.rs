//! Looks into the compiled objects, so that no ISA's code can run on a CPU that lacks it, and generates the Rust that
//! calls them. This follows the compile, since no macro can reach mangled, weak or assembly symbols.

#[cfg(feature = "kernels")]
mod groups;
#[cfg(feature = "kernels")]
mod kernels;
mod listed;
mod rows;
mod startup;
mod tables;
mod variants;

use std::path::{Path, PathBuf};

use kernwright_probes::{Machine, Result};

use crate::generate::{self, Contents, Detection};
use crate::manifest::isa::Isa;
use crate::manifest::node::Place;
use crate::model::{Job, Made, Routine};
use listed::Listed;

/// Objects that are built for one ISA and may refer to each other's symbols.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub role: Role,
    pub isa: Isa,
    /// `None` where a program cannot tell whether its CPU has the ISA.
    pub detection: Option<Detection>,
    /// Whether the program keeps those that nothing refers to.
    pub is_whole: bool,
    pub objects: Vec<Object>,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// One variant of each of these kernels. All of its symbols are its own.
    Kernels(Vec<Entry>),
    /// A row of a library, which keeps its symbols and is called by the library's own dispatch.
    Row { library: String },
    /// One variant of a whole library. All of its symbols are its own, and generated code stands for its exports.
    Variant { library: String },
}

/// A kernel's function in a unit.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub kernel: String,
    /// The kernel's table, which the members of a family share.
    pub place: Place,
    /// The function's name in the source.
    pub symbol: String,
    /// Whether dropping this variant is an error.
    pub is_required: bool,
    /// Whether some calls go to the next variant.
    pub is_partial: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub job: Job,
    pub path: PathBuf,
}

impl Unit {
    fn is_rewritten(&self) -> bool {
        !matches!(self.role, Role::Row { .. }) || !self.isa.is_portable()
    }

    /// The library that it is part of, if it is no kernel's.
    pub fn library(&self) -> Option<&str> {
        match &self.role {
            Role::Kernels(_) => None,
            Role::Row { library } | Role::Variant { library } => Some(library),
        }
    }

    /// The files that stand for its objects in an archive.
    pub fn members(&self) -> Vec<PathBuf> {
        let extension = if self.is_rewritten() { "own.o" } else { "o" };
        self.objects.iter().map(|object| object.path.with_extension(extension)).collect()
    }
}

/// The step that comes between a crate's compiles and its archives.
#[derive(Debug)]
pub(crate) struct Isolation {
    pub units: Vec<Unit>,
    pub contents: Contents,
    /// The crate's name and version, as part of a symbol.
    pub prefix: String,
    /// Whether the crate is known to include the generated Rust.
    pub includes_generated: bool,
}

/// What the parts of the step fill in.
struct Outcome {
    contents: Contents,
    /// For each unit, its rewritten objects.
    objects: Vec<Vec<Vec<u8>>>,
    warnings: Vec<String>,
}

impl Isolation {
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs: Vec<PathBuf> = Vec::new();
        for unit in &self.units {
            for object in &unit.objects {
                inputs.push(object.path.clone());
            }
        }
        inputs
    }

    pub fn outputs(&self, out_dir: &Path) -> Vec<PathBuf> {
        let mut outputs: Vec<PathBuf> = Vec::new();
        for unit in &self.units {
            if unit.is_rewritten() {
                outputs.append(&mut unit.members());
            }
        }
        for (name, _) in &generate::files(&self.contents) {
            outputs.push(out_dir.join(name));
        }
        outputs
    }

    /// What a variant's symbols end with. Debuggers and profilers demangle a name with such parts, if in lower case.
    fn suffix(&self, isa: &Isa, owner: &str) -> String {
        format!(".{}.{}_{owner}", isa.name, self.prefix).to_lowercase()
    }
}

impl Routine for Isolation {
    fn describe(&self) -> String {
        "check the objects' symbols, give each variant its own, and generate Rust".to_owned()
    }

    fn run(&self, inputs: Vec<Vec<u8>>, machine: &Machine) -> Result<Made> {
        let listed: Vec<Listed> = listed::all(&self.units, &inputs, machine.platform())?;
        let objects = vec![Vec::new(); listed.len()];
        let mut outcome = Outcome { contents: self.contents.clone(), objects, warnings: Vec::new() };
        rows::isolate(self, &listed, &mut outcome)?;
        variants::isolate(self, &listed, &mut outcome)?;
        #[cfg(feature = "kernels")]
        kernels::isolate(self, &listed, &mut outcome)?;

        let mut outputs: Vec<Vec<u8>> = Vec::new();
        for objects in &mut outcome.objects {
            outputs.append(objects);
        }
        for (_, text) in generate::files(&outcome.contents) {
            outputs.push(text.into_bytes());
        }
        Ok(Made { outputs, warnings: outcome.warnings })
    }
}
