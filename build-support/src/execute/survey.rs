//! Asks a compiler what it is and where it looks for headers. Its file says neither if it is a script.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use kernwright_probes::{Compiler, Family, fingerprint};

use super::setup::is_object_bound;
use super::{Executor, lock};
use crate::model::{Driver, Job, SourceKind};

/// The starts of the lines that describe the computer, and not the compiler.
const INCIDENTAL: &[&str] = &["GGC heuristics", "Found "];
/// Options before a file's name that may be new each time.
const BEFORE_OUTPUT: &[&str] = &["-o", "-MF", "-MD", "-MT", "-dependency-file", "-serialize-diagnostic-file"];
/// The starts of gcc's options that put unused macros into an object, or hide from `-dU` which are used.
const HIDING_MACRO_USE: &[&str] =
    &["-g3", "-ggdb3", "-gcodeview", "-flto", "-fdirectives-only", "-fpreprocessed", "-traditional", "-fplugin", "-dM"];

#[derive(Default)]
pub(super) struct Survey {
    /// Covers its version, its own programs, the flags that a script adds, and what `-march=native` means here.
    pub identity: String,
    /// The header folders that it searches unasked, or would if they were there.
    pub folders: Vec<String>,
    pub is_gcc: bool,
    /// Whether GNU's assembler makes the objects, which can list what it reads.
    pub has_gnu_assembler: bool,
    /// Whether `-dU` shows each macro whose value can reach an object.
    pub tells_macro_use: bool,
}

impl Executor<'_> {
    pub(super) fn survey(&self, job: &Job) -> Arc<Survey> {
        let mut args: Vec<String> = job.tool.args.iter().take_while(|arg| is_subcommand(arg)).cloned().collect();
        let mut compiles = false;
        match (&job.driver, job.kind, job.tool.family) {
            (Driver::InProcess(_), ..) | (_, SourceKind::Masm, _) => return Arc::default(),
            (Driver::Words { .. }, ..) | (_, SourceKind::Device, _) | (.., Family::ClangCl) => {
                args = vec!["--version".to_owned()]
            }
            (_, SourceKind::Nasm, _) => args.push("-v".to_owned()),
            // With no argument it prints its version.
            (.., Family::Msvc) => {}
            _ => {
                args = telling_flags(&job.tool.args);
                let language = if job.kind == SourceKind::Cxx { "c++" } else { "c" };
                args.extend(["-v", "-c", "-x", language].map(str::to_owned));
                compiles = true;
            }
        }
        let question = Compiler { wrapper: None, args, ..Compiler::clone(&job.tool) };
        let mut surveys = lock(&self.surveys);
        if let Some((_, known)) = surveys.iter().find(|(asked, _)| *asked == question) {
            return Arc::clone(known);
        }
        let survey = Arc::new(self.ask(&question, compiles));
        surveys.push((question, Arc::clone(&survey)));
        survey
    }

    fn ask(&self, question: &Compiler, compiles: bool) -> Survey {
        let mut command = question.command();
        let folder = self.cache.scratch("survey");
        if compiles {
            // If this fails the compiler says so, and then so does the first compile.
            let _ = fs::create_dir(&folder).and_then(|()| fs::write(folder.join("survey"), "typedef int not_empty;\n"));
            command.arg("-o").arg(folder.join("survey.o")).arg(folder.join("survey"));
        }
        // A tool that gives no answer fails in its compile too, with a better message.
        let text = self.machine.run_command(command.current_dir(self.root)).map_or_else(|why| why, |it| it.text());
        let text = text.replace(&*folder.to_string_lossy(), "");

        let mut survey = Survey::default();
        let mut lines: Vec<String> = Vec::new();
        let mut in_list = false;
        for line in text.lines().filter(|line| !INCIDENTAL.iter().any(|start| line.starts_with(start))) {
            survey.is_gcc |= line.starts_with("gcc version ");
            survey.has_gnu_assembler |= line.starts_with("GNU assembler version ");
            if line.ends_with("search starts here:") || line.starts_with("End of search list") {
                in_list = line.starts_with('#');
            } else if let Some(folder) = line.strip_prefix("ignoring nonexistent directory ") {
                survey.folders.push(folder.trim_matches('"').to_owned());
            } else if let Some(folder) = line.strip_prefix(' ').filter(|_| in_list) {
                survey.folders.push(folder.trim_end_matches(" (framework directory)").to_owned());
            } else if let Some(program) = program_of(line).and_then(|name| self.machine.which_unwatched(name)) {
                self.machine.watch(&program);
                lines.push(self.machine.identify(&program));
            }
            lines.push(without_outputs(&self.cache.places.mask(line)));
        }
        let hides = |word: &str| HIDING_MACRO_USE.iter().any(|start| word.trim_matches('"').starts_with(start));
        survey.tells_macro_use = survey.is_gcc && !lines.iter().any(|line| line.split(' ').any(hides));
        survey.identity = fingerprint(&[&lines.join("\n")]);
        survey
    }
}

/// As in `zig cc`.
fn is_subcommand(arg: &str) -> bool {
    !arg.starts_with(['-', '/', '@'])
}

/// Leaves out the flags that the answer would only repeat, so that one answer serves many commands.
fn telling_flags(args: &[String]) -> Vec<String> {
    let mut kept: Vec<String> = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let is_extension = arg.strip_prefix("-m").is_some_and(|name| name.starts_with(char::is_alphabetic));
        if arg.starts_with("-X") || arg == "-mllvm" {
            kept.push(arg.clone());
            kept.extend(args.next().cloned());
        } else if ["-D", "-U", "-I", "-include", "-imacros", "-x"].contains(&arg.as_str()) {
            args.next();
        } else if ["-D", "-U", "-I", "-x", "-include", "-imacros"].iter().any(|start| arg.starts_with(start)) {
            continue;
        } else if arg == "-pipe" {
            // The compiler and the assembler would print at the same time.
            continue;
        } else if (!is_extension || arg.contains('=')) && !is_object_bound(arg) {
            kept.push(arg.clone());
        }
    }
    kept
}

/// The program of a line that shows a command.
fn program_of(line: &str) -> Option<&str> {
    let command = line.strip_prefix(' ')?;
    let program = match command.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?.0,
        None => command.split_once(" -")?.0,
    };
    Path::new(program).file_name().map(|_| program)
}

fn without_outputs(line: &str) -> String {
    let mut kept = String::new();
    let mut previous = "";
    for word in line.split(' ') {
        let is_temporary = word.trim_end_matches('"').ends_with(".s");
        if !is_temporary && !BEFORE_OUTPUT.contains(&previous) {
            kept += word;
            kept.push(' ');
        }
        previous = word;
    }
    kept
}
