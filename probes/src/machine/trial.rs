//! Trial compiles, which tell a compiler's refusal from its failure.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Answer, Compiler, Family, Machine, fingerprint};
use crate::{Error, Result};

/// What a working compiler made of a source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trial {
    /// It took the source and the flags.
    Accepted,
    /// It ran to its end, and refused them.
    Rejected {
        /// What it printed.
        message: String,
    },
}

const KILLED: &str = "was killed by a signal";
const CRASHED: &str = "crashed";
const NO_MEMORY: &str = "ran out of memory or processes";
const NO_DISK: &str = "could not use the disk";
const NO_TOOL: &str = "could not start one of its programs";

/// What gcc, clang, cl, nvcc and shells print, in lower case, when the fault is not in the source or the flags.
const BREAKDOWNS: &[(&str, &str)] = &[
    ("no space left on device", NO_DISK),
    ("disk quota exceeded", NO_DISK),
    ("file size limit exceeded", NO_DISK),
    ("file too large", NO_DISK),
    ("read-only file system", NO_DISK),
    ("input/output error", NO_DISK),
    ("too many open files", NO_DISK),
    ("cannot create temporary file", NO_DISK),
    ("unable to make temporary file", NO_DISK),
    ("error c1085", NO_DISK),
    ("out of memory", NO_MEMORY),
    ("memory exhausted", NO_MEMORY),
    ("cannot allocate memory", NO_MEMORY),
    ("resource temporarily unavailable", NO_MEMORY),
    ("error c1060", NO_MEMORY),
    ("internal compiler error", CRASHED),
    ("please submit a bug report", CRASHED),
    ("segmentation fault", CRASHED),
    ("signal terminated program", KILLED),
    ("terminated with signal", KILLED),
    ("due to signal", KILLED),
    ("unable to execute command", NO_TOOL),
    ("cannot execute", NO_TOOL),
    ("error trying to exec", NO_TOOL),
    ("error while loading shared libraries", NO_TOOL),
    ("command not found", NO_TOOL),
];

/// Why a compiler that failed with `status` has not judged `source`, if it has not.
fn breakdown(status: ExitStatus, message: &str, source: &str) -> Option<&'static str> {
    // A shell reports its child's end with these numbers, and Windows an exception with a negative one.
    match status.code() {
        None | Some(129..=192) => return Some(KILLED),
        Some(126 | 127) => return Some(NO_TOOL),
        Some(..0) => return Some(CRASHED),
        Some(_) if message.is_empty() => return Some("failed, and gave no reason"),
        Some(_) => {}
    }
    // A compiler quotes the source, which may hold the same words.
    let (message, source) = (message.to_lowercase(), source.to_lowercase());
    for (words, cause) in BREAKDOWNS {
        if message.contains(words) && !source.contains(words) {
            return Some(cause);
        }
    }
    None
}

impl Machine {
    /// On a fixture, declares that trial compiles with `flag` fail.
    pub fn rejects_flag(self, flag: &str) -> Self {
        self.rejects(&[flag])
    }

    /// On a fixture, declares that a trial compile fails when each of `words` is the compiler, one of its arguments, or
    /// the end of such a path.
    pub fn rejects(mut self, words: &[&str]) -> Self {
        self.rejected.push(words.iter().map(|&word| word.to_owned()).collect());
        self
    }

    /// Compiles `source`, as a file with `extension`, in a scratch folder. Several threads may do so at once.
    ///
    /// An acceptance is remembered between builds. A rejection is not, since installing a header can mend it.
    ///
    /// # Errors
    /// If the compiler gave no verdict: it is missing, was killed, crashed, hung, or ran out of disk or memory.
    pub fn try_compile(&self, compiler: &Compiler, flags: &[String], extension: &str, source: &str) -> Result<Trial> {
        if self.is_fixture() {
            return Ok(self.declared_trial(compiler, flags));
        }
        let variables = super::remembered::without_places(self, &format!("{:?}", compiler.env));
        let command = format!("{:?} {:?} {flags:?} {variables}", compiler.program, compiler.args);
        let name = fingerprint(&[&command, &compiler.identity, &self.introduction(compiler), extension, source]);
        if self.recall(&name, &|_| true).is_some() {
            return Ok(Trial::Accepted);
        }
        let trial = self.run_trial(compiler, flags, extension, source, None)?;
        if trial == Trial::Accepted {
            self.keep(&name, "");
        }
        Ok(trial)
    }

    /// Like [`Machine::try_compile`], and links a program, which is never run. `link_flags`, such as `-lm`, follow the
    /// source. Nothing is remembered.
    ///
    /// # Errors
    /// As for [`Machine::try_compile`].
    pub fn try_link(
        &self,
        compiler: &Compiler,
        flags: &[String],
        extension: &str,
        source: &str,
        link_flags: &[String],
    ) -> Result<Trial> {
        if self.is_fixture() {
            return Ok(self.declared_trial(compiler, &[flags, link_flags].concat()));
        }
        self.run_trial(compiler, flags, extension, source, Some(link_flags))
    }

    fn declared_trial(&self, compiler: &Compiler, flags: &[String]) -> Trial {
        let is_given = |word: &String| {
            compiler.program.ends_with(word)
                || compiler.args.iter().chain(flags).any(|given| Path::new(given).ends_with(word))
        };
        match self.rejected.iter().find(|words| words.iter().all(is_given)) {
            Some(words) => Trial::Rejected { message: format!("error: the fixture rejects `{}`", words.join(" ")) },
            None => Trial::Accepted,
        }
    }

    /// A name for a scratch folder that no other trial has.
    pub(super) fn trial_folder(&self) -> std::path::PathBuf {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        self.out_dir().join("trials").join(format!("running-{}-{number}", std::process::id()))
    }

    pub(super) fn run_trial(
        &self,
        compiler: &Compiler,
        flags: &[String],
        extension: &str,
        source: &str,
        link_flags: Option<&[String]>,
    ) -> Result<Trial> {
        let folder = self.trial_folder();
        let name = format!("trial.{extension}");
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(&name), source));
        written.map_err(|cause| Error::io("write", &folder.join(&name), &cause))?;

        let mut command = trial_command(compiler, flags, &folder, &name, link_flags);
        let finished = self.finish(&mut command, self.time_limit * 10);
        // Scratch files that stay cost only space.
        let _ = fs::remove_dir_all(&folder);

        let failure = |headline: String| {
            Error::new(headline)
                .detail(format!("in a trial compile with: {}", flags.join(" ")))
                .help("mend that and build again; nothing was learnt about the source or the flags")
        };
        let output = finished.map_err(failure)?;
        let (status, answer) = (output.status, Answer::of(&output));
        let message = answer.text().replace(&*folder.join(&name).to_string_lossy(), &name).trim().to_owned();
        if status.success() {
            // `cl` only warns of an option that it does not know.
            return Ok(if message.contains("D9002") { Trial::Rejected { message } } else { Trial::Accepted });
        }
        match breakdown(status, &message, source) {
            None => Ok(Trial::Rejected { message }),
            Some(cause) => {
                let mut error = failure(format!("{} {cause} ({status})", compiler.program.display()));
                for line in message.lines().take(12) {
                    error = error.detail(line);
                }
                Err(error)
            }
        }
    }
}

/// The command that compiles the file `name` in `folder`, and links it if there are `link_flags`.
fn trial_command(
    compiler: &Compiler,
    flags: &[String],
    mut folder: &Path,
    name: &str,
    link_flags: Option<&[String]>,
) -> Command {
    let mut command = Compiler { wrapper: None, ..compiler.clone() }.command();
    command.args(flags);
    // nvcc hands its files' names to a shell, which would expand a `$` in the folder's.
    if name.ends_with(".cu") {
        command.current_dir(folder);
        folder = Path::new("");
    }
    let (object, program) = (folder.join("trial.o"), folder.join("trial.exe"));
    if link_flags.is_none() {
        command.arg("-c");
    }
    if compiler.is_like_msvc() {
        command.arg(format!("-Fo{}", object.display()));
        if link_flags.is_some() {
            command.arg(format!("-Fe{}", program.display()));
        }
    } else {
        command.arg("-o").arg(if link_flags.is_some() { program } else { object });
    }
    // clang-cl would take a path such as /Users/.. for an option.
    match (compiler.family, link_flags) {
        (Family::ClangCl, None) => command.arg("--").arg(folder.join(name)),
        (Family::ClangCl, Some(_)) => {
            command.arg(if name.ends_with(".c") { "-Tc" } else { "-Tp" }).arg(folder.join(name))
        }
        _ => command.arg(folder.join(name)),
    };
    command.args(link_flags.unwrap_or_default());
    command
}
