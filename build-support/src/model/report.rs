//! A plan as text: for people and snapshots, and as a compilation database for editors.

use std::fmt;
use std::path::Path;

use kernwright_probes::Compiler;

use super::{Action, Driver, Job, Plan, Section, SourceKind, Step};

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.report)
    }
}

impl fmt::Display for Section {
    /// Each command stands once, above the sources that it compiles.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.title)?;
        let mut previous: Option<&Job> = None;
        for step in &self.steps {
            let Action::Compile(job) = &step.action else {
                previous = None;
                write_step(out, step)?;
                continue;
            };
            if previous.is_none_or(|previous| previous.tool != job.tool || previous.row != job.row) {
                write_command(out, &job.row, &job.tool)?;
            }
            writeln!(out, "    {}", job.source)?;
            previous = Some(job);
        }
        for note in &self.notes {
            writeln!(out, "  {note}")?;
        }
        Ok(())
    }
}

fn write_command(out: &mut fmt::Formatter, row: &str, tool: &Compiler) -> fmt::Result {
    writeln!(out, "  {row}: {} {}", tool.program.display(), tool.args.join(" "))
}

fn write_step(out: &mut fmt::Formatter, step: &Step) -> fmt::Result {
    match &step.action {
        Action::Compile(job) | Action::Run(job) => {
            write_command(out, &job.row, &job.tool)?;
            writeln!(out, "    {}", job.source)?;
        }
        Action::Link(link) => {
            write_command(out, &link.row, &link.tool)?;
            writeln!(out, "    (links the objects above)")?;
        }
        Action::Combine(tool) => write_command(out, "combine", tool)?,
        Action::Write(_) => return writeln!(out, "  write {}", step.outputs[0].display()),
        Action::Copy => writeln!(out, "  copy {}", step.inputs[0].display())?,
        Action::Archive(archiver) => {
            writeln!(out, "  archive: {} {}", archiver.program.display(), archiver.args.join(" "))?;
        }
        Action::Call(routine) => writeln!(out, "  {}", routine.describe())?,
    }
    // Objects are many, and named after their sources.
    for output in step.outputs.iter().filter(|output| output.extension().is_none_or(|end| end != "o")) {
        writeln!(out, "    -> {}", output.display())?;
    }
    Ok(())
}

/// The compiles of `sections`, which run in `root`, as a `compile_commands.json`.
pub(crate) fn compile_commands(root: &Path, sections: &[Section]) -> String {
    let mut jobs: Vec<&Job> = Vec::new();
    for step in super::steps_of(sections) {
        if let Action::Compile(job) = &step.action {
            let is_bindings = matches!(job.driver, Driver::InProcess(_)) && job.kind != SourceKind::Device;
            if !is_bindings {
                jobs.push(job);
            }
        }
    }
    let folder = json_string(&root.to_string_lossy());
    let mut entries: Vec<String> = Vec::new();
    for sharing in jobs.chunk_by(|a, b| a.tool == b.tool) {
        let mut words = json_string(&sharing[0].tool.program.to_string_lossy());
        for word in &sharing[0].tool.args {
            words += &format!(", {}", json_string(word));
        }
        for job in sharing {
            let file = json_string(&job.source);
            let arguments = format!("[{words}, \"-c\", {file}]");
            entries.push(format!("\n  {{\"directory\": {folder}, \"file\": {file}, \"arguments\": {arguments}}}"));
        }
    }
    format!("[{}\n]\n", entries.join(","))
}

fn json_string(text: &str) -> String {
    let mut quoted = text.replace('\\', "\\\\").replace('"', "\\\"");
    while let Some(index) = quoted.find(|c: char| c < ' ') {
        quoted.replace_range(index..=index, &format!("\\u{:04x}", quoted.as_bytes()[index]));
    }
    format!("\"{quoted}\"")
}
