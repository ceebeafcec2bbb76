//! The end of every plan: checking and renaming symbols, the generated Rust, the archives and how they are linked.

use std::path::PathBuf;

use kernwright_probes::{Compiler, Directive, Language, Machine, Result};

use super::context::Context;
use super::draft::Draft;
use super::{archiver, flags};
use crate::generate::{self, Contents};
use crate::isolate::{Isolation, Role, Unit};
use crate::model::{Action, SourceKind};

/// Under `OUT_DIR`. It holds nothing else, since it is on the linker's search path.
const ARCHIVE_FOLDER: &str = "archives";

/// One static library.
struct Archive {
    /// The libraries in it, and `kernwright_kernels` for the kernels.
    parts: Vec<String>,
    is_whole: bool,
    members: Vec<PathBuf>,
    may_be_lto: bool,
}

pub(super) fn plan(context: &Context, draft: &mut Draft, mut units: Vec<Unit>, mut contents: Contents) -> Result<()> {
    let machine = context.machine;
    draft.section("crate".to_owned());
    contents.dropped = draft.dropped.clone();
    units.retain(|unit| !unit.objects.is_empty());
    if !machine.is_docs_rs() {
        draft.write_compile_commands("compile_commands.json");
    }
    let (name, version) = machine.package();
    let prefix = format!("{name}_{version}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if units.is_empty() {
        for (name, text) in generate::files(&contents) {
            draft.write(name, text);
        }
        draft.directives.extend_from_slice(&context.sdks.directives);
        return Ok(());
    }

    // GNU's linker has passed the archives by the time that a shared library asks for one of their members.
    for unit in units.iter_mut().filter(|unit| context.sdks.call_back && unit.isa.is_portable()) {
        unit.is_whole |= matches!(unit.role, Role::Row { .. });
    }
    let archives = group_into_archives(&units);
    draft.directives.push(Directive::LinkSearch(draft.output(ARCHIVE_FOLDER)));
    for archive in &archives {
        let kind = if archive.is_whole { "static:+whole-archive" } else { "static" };
        draft.directives.push(Directive::LinkLib(format!("{kind}={}", archive.link_name(&prefix))));
    }
    draft.directives.extend(flags::Sanitizers::read(machine)?.runtimes.into_iter().map(Directive::LinkLib));
    draft.directives.extend_from_slice(&context.sdks.directives);
    if let Some(compiler) = cxx_compiler(machine, &units) {
        let runtime = super::sdk::cxx_runtime(machine, &compiler, draft)?;
        draft.directives.extend(runtime);
    }

    let has_rows = units.iter().any(|unit| matches!(unit.role, Role::Row { .. }) && !unit.isa.is_portable());
    let includes_generated = !contents.detected().is_empty() || (has_rows && context.files.includes_generated());
    let isolation = Isolation { units, contents, prefix: prefix.clone(), includes_generated };
    draft.call(isolation.inputs(), isolation.outputs(&machine.out_dir()), isolation);
    for archive in archives {
        let name = archive.link_name(&prefix);
        let file = if machine.platform().is_msvc() { format!("{name}.lib") } else { format!("lib{name}.a") };
        let action = Action::Archive(archiver::choose(context.files, archive.may_be_lto)?);
        draft.step(archive.members, vec![draft.output(&format!("{ARCHIVE_FOLDER}/{file}"))], action);
    }
    Ok(())
}

/// The compiler whose C++ runtime the objects need, if any needs one.
fn cxx_compiler(machine: &Machine, units: &[Unit]) -> Option<Compiler> {
    let tool_of = |kind| {
        for unit in units {
            for object in &unit.objects {
                if object.job.kind == kind {
                    return Some(Compiler::clone(&object.job.tool));
                }
            }
        }
        None
    };
    tool_of(SourceKind::Cxx).or_else(|| {
        let vendors = tool_of(SourceKind::Device)?;
        Some(machine.compiler(Language::Cxx).unwrap_or(vendors))
    })
}

/// GNU's linker reads each archive once and in order. So those that are linked whole come first, and all the rest is
/// one archive, whose members may call each other in any order.
fn group_into_archives(units: &[Unit]) -> Vec<Archive> {
    let mut archives: Vec<Archive> = Vec::new();
    for is_whole in [true, false] {
        let mut archive = Archive { parts: Vec::new(), is_whole, members: Vec::new(), may_be_lto: false };
        for unit in units.iter().filter(|unit| unit.is_whole == is_whole) {
            let part = unit.library().unwrap_or("kernwright_kernels");
            if !archive.parts.iter().any(|known| known == part) {
                archive.parts.push(part.to_owned());
            }
            archive.members.extend(unit.members());
            archive.may_be_lto |= unit.objects.iter().any(|object| object.job.may_be_lto());
        }
        if !archive.members.is_empty() {
            archives.push(archive);
        }
    }
    archives
}

impl Archive {
    /// Its name for the linker, which no other crate or version has.
    fn link_name(&self, prefix: &str) -> String {
        let others = if self.parts.len() > 1 { "_and_others" } else { "" };
        format!("{prefix}_{}{others}", self.parts[0])
    }
}
