//! One thing that a build does.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use kernwright_probes::{Compiler, Machine, Result};

use super::Job;

/// It runs once the steps that make its inputs have run.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// What it needs beside the files that a compiler finds by itself.
    pub inputs: Vec<PathBuf>,
    /// All are under `OUT_DIR`.
    pub outputs: Vec<PathBuf>,
    pub action: Action,
}

impl Step {
    /// What it does, in a few words.
    pub fn describe(&self) -> String {
        let verb = match &self.action {
            Action::Call(routine) => return routine.describe(),
            Action::Compile(_) => "compile",
            Action::Link(_) => "link",
            Action::Run(_) => "generate",
            Action::Write(_) => "write",
            Action::Copy => "copy",
            Action::Archive(_) => "archive",
            Action::Combine(_) => "combine",
        };
        format!("{verb} {}", self.outputs[0].file_name().expect("an output is a file").to_string_lossy())
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// Makes the one output from a source, through the cache.
    Compile(Job),
    /// Makes the one output from the inputs, through the cache.
    Link(Link),
    /// Runs a tool whose [`Word::Output`](super::Word::Output) is a folder. The outputs are its files of those names.
    Run(Job),
    /// Runs a tool in the folder of its inputs and its one output, all of which its arguments name.
    Combine(Compiler),
    /// The bytes of the one output.
    Write(Vec<u8>),
    /// The one output is a copy of the one input.
    Copy,
    /// The one output is a static library of the inputs.
    Archive(Archiver),
    /// Work that needs no tool.
    Call(Arc<dyn Routine>),
}

/// The command is the tool's program, the inputs, the tool's arguments, `-o` and the output.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub tool: Compiler,
    /// What the inputs were built for, in messages.
    pub row: String,
    /// The characters of a file's name that the tool needs a backslash before.
    pub escaped: &'static str,
}

/// The command is the program, its arguments, the archive and the members.
#[derive(Clone, Debug)]
pub(crate) struct Archiver {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(OsString, OsString)>,
    /// What comes before the archive's path, in the same word.
    pub output_prefix: &'static str,
    /// Whether a later call must name the archive as a member too, in order to keep what it holds.
    pub starts_afresh: bool,
}

/// A step that turns the bytes of its inputs into those of its outputs, or only checks them.
pub(crate) trait Routine: Send + Sync {
    /// What it does, for the printed plan.
    fn describe(&self) -> String;

    fn run(&self, inputs: Vec<Vec<u8>>, machine: &Machine) -> Result<Made>;
}

// Not derived by each routine: every user would compile that for all of the manifest's types.
impl fmt::Debug for dyn Routine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.describe())
    }
}

/// What a [`Routine`] gives.
#[derive(Default)]
pub(crate) struct Made {
    /// One for each of the step's outputs.
    pub outputs: Vec<Vec<u8>>,
    pub warnings: Vec<String>,
}

impl Made {
    pub fn file(bytes: Vec<u8>) -> Self {
        Self { outputs: vec![bytes], warnings: Vec::new() }
    }
}
