//! The whole command of a job, and running it.

use std::path::Path;
use std::process::{Command, Stdio};

use kernwright_probes::{Compiler, Error, Family, Result};

use crate::model::{Driver, Job, SourceKind, Word};

/// The files of one run of a job.
pub(super) struct Files<'a> {
    /// The file that holds [`Job::trailer`].
    pub trailer: Option<&'a Path>,
    pub output: &'a Path,
    /// Where the tool lists what it read, unless it prints that.
    pub depfile: &'a Path,
}

/// `path` as the job's tool is given it.
pub(super) fn spelled(job: &Job, path: &Path) -> String {
    match &job.driver {
        Driver::Words { escaped, .. } => escape(path, escaped),
        _ => escape(path, ""),
    }
}

/// `extra` follows the tool's own arguments.
pub(super) fn for_job(job: &Job, extra: &[String], files: &Files) -> Command {
    let mut command = job.tool.command();
    command.args(extra);
    let unit = files.trailer.unwrap_or(Path::new(&job.source));
    if let Driver::Words { words, escaped } = &job.driver {
        for word in words {
            match word {
                Word::Text(text) => command.arg(text),
                Word::Unit => command.arg(escape(unit, escaped)),
                Word::Output => command.arg(escape(files.output, escaped)),
                Word::Depfile => command.arg(files.depfile),
                Word::Scratch => {
                    let folder = files.depfile.with_extension("folder");
                    // If this fails the tool says so.
                    let _ = std::fs::create_dir_all(&folder);
                    command.arg(escape(&folder, escaped))
                }
            };
        }
        return command;
    }
    match job.kind {
        SourceKind::Nasm => {
            command.arg("-MD").arg(files.depfile).args(["-MT", "object", "-o"]).arg(files.output);
        }
        SourceKind::Masm => {
            command.args(["-c", "-Fo"]).arg(files.output);
        }
        _ if job.tool.is_like_msvc() => {
            command.args(["-c", "-showIncludes"]).arg(format!("-Fo{}", files.output.display()));
            if files.trailer.is_some() {
                command.args(["-I.", "-FI", &job.source]);
            }
            if job.tool.family == Family::ClangCl {
                command.arg("--");
            }
        }
        _ => {
            if !extra.iter().any(|flag| flag == "-E") {
                command.arg("-c");
            }
            command.args(["-MD", "-MT", "object", "-MF"]).arg(files.depfile).arg("-o").arg(files.output);
            if files.trailer.is_some() {
                command.args(["-include", &job.source]);
            }
        }
    }
    command.arg(unit);
    command
}

/// `file` with a backslash before each of the characters in `escaped`.
pub(super) fn escape(file: &Path, escaped: &str) -> String {
    let mut name = file.to_string_lossy().into_owned();
    for character in escaped.chars() {
        name = name.replace(character, &format!("\\{character}"));
    }
    name
}

/// Runs `tool` in the folder of `output`, which it makes.
pub(super) fn combine(tool: &Compiler, output: &Path) -> Result<()> {
    let ran = run(tool.command().current_dir(output.parent().expect("an output is in a folder")))?;
    if !ran.succeeded {
        return Err(
            Error::new(format!("{} cannot make {}", tool.program.display(), output.display())).detail(ran.printed)
        );
    }
    Ok(())
}

/// How a tool ended.
pub(super) struct Ran {
    pub succeeded: bool,
    /// Both of its streams.
    pub printed: String,
}

pub(super) fn run(command: &mut Command) -> Result<Ran> {
    kernwright_probes::Machine::log(command);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|cause| Error::io("run", Path::new(command.get_program()), &cause))?;
    let mut printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if printed.is_empty() && !output.status.success() {
        printed = output.status.to_string();
    }
    Ok(Ran { succeeded: output.status.success(), printed })
}
