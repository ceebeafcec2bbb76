//! From objects to the static libraries that rustc links.

use std::path::Path;
use std::process::Command;

use kernwright_probes::{Error, Result};

use super::{command, files};
use crate::model::{Archiver, Step};

/// Keeps a command line within the system's limit. Each further call writes the whole archive again.
const MEMBERS_PER_CALL: usize = if cfg!(windows) { 400 } else { 4000 };

pub(super) fn write(archiver: &Archiver, step: &Step, out_dir: &Path) -> Result<()> {
    let archive = &step.outputs[0];
    // An archiver adds to the file that it finds.
    files::replace(archive, &|| Ok(()))?;
    for members in step.inputs.chunks(MEMBERS_PER_CALL) {
        let mut command = Command::new(&archiver.program);
        command.args(&archiver.args).envs(archiver.env.iter().cloned()).current_dir(out_dir);
        command.arg(format!("{}{}", archiver.output_prefix, archive.display()));
        if archiver.starts_afresh && archive.exists() {
            command.arg(archive);
        }
        // Some archivers record a member's path, which must not depend on the checkout's place.
        command.args(members.iter().map(|member| member.strip_prefix(out_dir).unwrap_or(member)));
        let ran = command::run(&mut command)?;
        if !ran.succeeded {
            let problem = format!("`{}` could not write {}", archiver.program.display(), archive.display());
            return Err(Error::new(problem).detail(ran.printed));
        }
    }
    Ok(())
}
