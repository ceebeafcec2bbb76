//! The objects of each unit, read and checked.

use std::collections::HashMap;

use kernwright_probes::object::{self, Binding, Depth, Edits, Symbol};
use kernwright_probes::{Binary, Error, ObjectFormat, Result, Target};

use super::{Unit, startup};
use crate::model::Job;

/// How LLVM's bitcode starts, bare and in Apple's wrapper, and cl's own form. A plain library may hold these.
const LINK_TIME_CODE: [&[u8]; 3] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b"\0\0\xff\xff\x01"];

/// A unit, with what its objects hold.
pub(super) struct Listed<'a> {
    /// Its place among the units.
    pub position: usize,
    pub unit: &'a Unit,
    pub members: Vec<Member<'a>>,
}

pub(super) struct Member<'a> {
    pub job: &'a Job,
    pub bytes: &'a [u8],
    pub object: object::Object,
}

/// `inputs` are the objects of all the units, in order.
pub(super) fn all<'a>(units: &'a [Unit], inputs: &'a [Vec<u8>], target: &Target) -> Result<Vec<Listed<'a>>> {
    let mut inputs = inputs.iter();
    let mut listed: Vec<Listed> = Vec::new();
    for (position, unit) in units.iter().enumerate() {
        let mut members: Vec<Member> = Vec::new();
        for (object, bytes) in unit.objects.iter().zip(inputs.by_ref()) {
            members.push(Member { job: &object.job, bytes, object: read(&object.job, bytes, unit, target)? });
        }
        listed.push(Listed { position, unit, members });
    }
    Ok(listed)
}

fn read(job: &Job, bytes: &[u8], unit: &Unit, target: &Target) -> Result<object::Object> {
    let not_for_target = |problem: String| {
        Error::new(format!("the object made from `{}` is not for {}", job.source, target.triple))
            .detail(problem)
            .detail(format!("compiled by: {} {}", job.tool.program.display(), job.tool.args.join(" ")))
            .help("check CC and CFLAGS; set their per-target forms when you build for several targets")
    };
    if !unit.is_rewritten() && LINK_TIME_CODE.iter().any(|magic| bytes.starts_with(magic)) {
        return Ok(object::Object::default());
    }
    Binary::parse(bytes).and_then(|binary| binary.check(target)).map_err(not_for_target)?;
    let depth = if unit.is_rewritten() { Depth::Whole } else { Depth::Names };
    let object = object::Object::read(target.format(), bytes, depth);
    object.ok_or_else(|| not_for_target("its symbols cannot be read".to_owned()))
}

impl Member<'_> {
    /// The definitions that other objects can see.
    pub fn offered(&self) -> impl Iterator<Item = &Symbol> {
        self.object.symbols.iter().filter(|symbol| symbol.is_offered())
    }

    /// The names that it leaves to other objects.
    pub fn wanted(&self) -> impl Iterator<Item = &str> {
        let undefined = self.object.symbols.iter().filter(|symbol| symbol.binding == Binding::Undefined);
        undefined.map(|symbol| symbol.name.as_str())
    }
}

impl Listed<'_> {
    pub fn offered(&self) -> Vec<&Symbol> {
        let mut symbols: Vec<&Symbol> = Vec::new();
        for member in &self.members {
            symbols.extend(member.offered());
        }
        symbols
    }

    /// Edits that end each name that it defines with `suffix`.
    pub fn all_private(&self, suffix: &str) -> Edits {
        let mut edits = Edits::default();
        for symbol in self.offered() {
            edits.renames.insert(symbol.name.clone(), format!("{}{suffix}", symbol.name));
        }
        edits
    }

    /// Its objects after `edits`. With `deferred_by`, their constructors wait for the startup of that name.
    pub fn rewrite(&self, mut edits: Edits, deferred_by: Option<&str>, format: ObjectFormat) -> Result<Vec<Vec<u8>>> {
        let mut rewritten: Vec<Vec<u8>> = Vec::new();
        for member in &self.members {
            edits.deferred = deferred_by.map_or(Vec::new(), |name| startup::deferred_sections(member, name, format));
            let Some(bytes) = edits.apply(format, member.bytes) else {
                let error = Error::new(format!("the symbols of `{}` cannot be renamed", member.job.source));
                return Err(error.help("check that its flags make an ordinary object, with no link-time optimisation"));
            };
            rewritten.push(bytes);
        }
        Ok(rewritten)
    }
}

/// What the symbol of a C function starts with.
pub(super) fn symbol_lead(target: &Target) -> &'static str {
    match (target.format(), target.arch.as_str()) {
        (ObjectFormat::MachO, _) | (ObjectFormat::Coff, "x86") => "_",
        _ => "",
    }
}

/// From an archive the linker would take the first of two definitions, and say nothing. Only the names for which
/// `is_shared` holds count.
pub(super) fn reject_duplicates(members: &[&Member], is_shared: &dyn Fn(&str) -> bool) -> Result<()> {
    let mut definers: HashMap<&str, &Job> = HashMap::new();
    for member in members {
        for symbol in member.offered().filter(|symbol| symbol.binding == Binding::Strong && is_shared(&symbol.name)) {
            let (second, Some(first)) = (member.job, definers.insert(&symbol.name, member.job)) else { continue };
            return Err(Error::new(format!("`{}` is defined twice", symbol.name))
                .detail(format!("by {} ({})\nby {} ({})", first.source, first.row, second.source, second.row))
                .help("rename one or make it `static`; if a pattern caught a file twice, `exclude` it"));
        }
    }
    Ok(())
}
