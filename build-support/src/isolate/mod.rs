//! Looks into the compiled objects, so that no ISA's code can stand in for another's, and generates the Rust that calls
//! them. Symbols are renamed after the compile, since macros cannot reach mangled, weak or assembly symbols.

mod privacy;
pub(crate) mod symbols;

use std::path::{Path, PathBuf};

use kernwright_probes::{Binary, Error, Machine, Result, Target, fingerprint};

use crate::generate::{self, Contents};
use crate::manifest::isa::Isa;
use crate::model::{Job, Made, Routine};
use privacy::Listed;
use symbols::{Renames, Symbol};

/// Objects that are built for one ISA and may refer to each other's symbols.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub role: Role,
    pub isa: Isa,
    /// Whether the program keeps those that nothing refers to.
    pub is_whole: bool,
    pub objects: Vec<Object>,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// One variant of each of these kernels.
    Kernels(Vec<String>),
    /// A row of a library, which keeps its own symbols.
    Row { library: String },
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
    pub is_strict: bool,
}

impl Isolation {
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.units.iter().flat_map(|unit| &unit.objects).map(|object| object.path.clone()).collect()
    }

    pub fn outputs(&self, out_dir: &Path) -> Vec<PathBuf> {
        let rewritten = self.units.iter().filter(|unit| unit.is_rewritten());
        let mut outputs: Vec<PathBuf> = rewritten.flat_map(Unit::members).collect();
        outputs.extend(generate::files(&self.contents, &self.prefix).iter().map(|(name, _)| out_dir.join(name)));
        outputs
    }
}

impl Routine for Isolation {
    fn describe(&self) -> String {
        "check the objects' symbols, give each variant its own, and generate Rust".to_owned()
    }

    fn run(&self, inputs: Vec<Vec<u8>>, machine: &Machine) -> Result<Made> {
        let target = machine.platform();
        let mut rest = inputs.iter();
        let mut listed: Vec<(Listed, Vec<&Vec<u8>>)> = Vec::new();
        let mut hashes = String::new();
        for unit in &self.units {
            let files: Vec<&Vec<u8>> = rest.by_ref().take(unit.objects.len()).collect();
            let mut symbols: Vec<Vec<Symbol>> = Vec::new();
            for (object, bytes) in unit.objects.iter().zip(&files) {
                symbols.push(inspect(&object.job, bytes, unit, target)?);
                if matches!(unit.role, Role::Kernels(_)) {
                    hashes += &fingerprint(&[&String::from_utf8_lossy(bytes)]);
                }
            }
            listed.push((Listed { unit, symbols }, files));
        }
        let prefix = format!("{}_{}", self.prefix, &fingerprint(&[&hashes])[..8]);
        let rows: Vec<&Listed> =
            listed.iter().map(|(it, _)| it).filter(|it| matches!(it.unit.role, Role::Row { .. })).collect();
        let mut of_rows = privacy::for_library(&rows, &self.prefix)?.into_iter();
        let mut made = Made::default();
        for (listed, files) in &listed {
            let renames: Renames = match &listed.unit.role {
                Role::Kernels(entries) => privacy::for_kernel(listed, entries, &prefix, target)?,
                Role::Row { .. } => of_rows.next().expect("each row has its renames"),
            };
            for bytes in files.iter().filter(|_| listed.unit.is_rewritten()) {
                let renamed = symbols::rename(target.format(), bytes, &renames);
                made.outputs.push(renamed.ok_or_else(|| Error::new("cannot rename the symbols of an object"))?);
            }
        }
        let _ = self.is_strict;
        made.outputs.extend(generate::files(&self.contents, &prefix).into_iter().map(|(_, text)| text.into_bytes()));
        Ok(made)
    }
}

/// The symbols of an object, once it is known to be for the target.
fn inspect(job: &Job, bytes: &[u8], unit: &Unit, target: &Target) -> Result<Vec<Symbol>> {
    // With `-flto` a plain library may be bitcode, bare or in Apple's wrapper, or cl's own form. Its symbols need no change.
    if !unit.is_rewritten()
        && [&b"BC\xc0\xde"[..], b"\xde\xc0\x17\x0b", b"\0\0\xff\xff\x01"].iter().any(|magic| bytes.starts_with(magic))
    {
        return Ok(Vec::new());
    }
    let listed = Binary::parse(bytes)
        .and_then(|binary| binary.check(target))
        .and_then(|()| symbols::list(target.format(), bytes).ok_or_else(|| "its symbols cannot be read".to_owned()));
    listed.map_err(|problem| {
        Error::new(format!("the object made from `{}` is not for {}", job.source, target.triple))
            .detail(problem)
            .detail(format!("compiled by: {} {}", job.tool.program.display(), job.tool.args.join(" ")))
            .help("check CC and CFLAGS; set their per-target forms when you build for several targets")
    })
}
