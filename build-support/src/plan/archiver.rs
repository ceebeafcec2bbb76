//! How the target's archiver is called.

use std::path::{Path, PathBuf};

use kernwright_probes::Result;

use super::files::Files;
use crate::model::Archiver;

/// `may_be_lto` says whether a member may be a compiler's own format, and not machine code.
pub(super) fn choose(files: Files, may_be_lto: bool) -> Result<Archiver> {
    let command = files.machine.archiver()?;
    let mut archiver = Archiver {
        program: PathBuf::from(command.get_program()),
        args: command.get_args().map(|arg| arg.to_string_lossy().into_owned()).collect(),
        env: command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect(),
        output_prefix: "",
        starts_afresh: false,
    };
    let name = archiver.program.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if name.contains("libtool") {
        // Apple's. With `-D` it leaves out timestamps.
        archiver.args.extend(["-static", "-D", "-o"].map(str::to_owned));
        archiver.starts_afresh = true;
        return Ok(archiver);
    }
    // As with `cc`, a tool for an MSVC target takes the options of `lib.exe` whatever its name, unless it is `llvm-ar`.
    let is_named_lib = name == "lib" || name == "lib.exe" || name.starts_with("llvm-lib");
    if is_named_lib || (files.machine.platform().is_msvc() && !name.contains("llvm-ar")) {
        archiver.args.push("-nologo".to_owned());
        archiver.output_prefix = "-out:";
        archiver.starts_afresh = true;
        return Ok(archiver);
    }
    // Apple's `ar` needs this to leave out timestamps.
    archiver.env.push(("ZERO_AR_DATE".into(), "1".into()));
    match gnu_format(files, &archiver.program).filter(|_| !may_be_lto) {
        // It writes the index unasked. With `r` or `s` it would compare the name of each member with every other.
        Some(format) => archiver.args.extend(["cq", format].map(str::to_owned)),
        None => archiver.args.push("crs".to_owned()),
    }
    Ok(archiver)
}

/// Unless it is told the objects' format, GNU `ar` loads each installed LLVM to ask it, which outlasts a compile.
fn gnu_format(files: Files, archiver: &Path) -> Option<&'static str> {
    let file = files.resolved(files.machine.which_unwatched(archiver.to_str()?)?).ok()?;
    match (file.file_name()?.to_str()?, files.machine.platform().triple.as_str()) {
        ("x86_64-linux-gnu-ar", "x86_64-unknown-linux-gnu") => Some("--target=elf64-x86-64"),
        ("aarch64-linux-gnu-ar", "aarch64-unknown-linux-gnu") => Some("--target=elf64-littleaarch64"),
        _ => None,
    }
}
