//! A plan while it is written.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Directive, Machine, Result};

use super::files;
use super::sdk::Sdks;
use super::toolchain::Lack;
use crate::isolate::Object;
use crate::manifest::source::VariantSpec;
use crate::model::{Action, Dropped, Job, Plan, Routine, Section, Step, compile_commands};

/// Makes an error of each variant that the compiler cannot build.
pub(super) const STRICT: &str = "KERNWRIGHT_STRICT";

/// Collects steps, directives and the lines of the report.
pub(super) struct Draft<'a> {
    name: &'a str,
    root: &'a Path,
    machine: &'a Machine,
    /// The lines above the first section.
    introduction: Vec<String>,
    sections: Vec<Section>,
    pub directives: Vec<Directive>,
    pub dropped: Vec<Dropped>,
    /// In lower case, since some file systems and archivers ignore it.
    object_names: HashSet<String>,
}

impl<'a> Draft<'a> {
    /// `name` tells apart the plans of one build script, and `root` is where tools run.
    pub fn new(name: &'a str, root: &'a Path, machine: &'a Machine) -> Self {
        let (introduction, sections, directives, dropped, object_names) = Default::default();
        Self { name, root, machine, introduction, sections, directives, dropped, object_names }
    }

    /// The path of an output.
    pub fn output(&self, name: &str) -> PathBuf {
        self.machine.out_dir().join(name)
    }

    pub fn introduce(&mut self, lines: String) {
        self.introduction.push(lines);
    }

    /// Starts the section that the next steps and notes go to.
    pub fn section(&mut self, title: String) {
        self.sections.push(Section { title, steps: Vec::new(), notes: Vec::new() });
    }

    fn current(&mut self) -> &mut Section {
        self.sections.last_mut().expect("a section is started before its steps")
    }

    pub fn note(&mut self, line: String) {
        self.current().notes.push(line);
    }

    pub fn step(&mut self, inputs: Vec<PathBuf>, outputs: Vec<PathBuf>, action: Action) {
        self.current().steps.push(Step { inputs, outputs, action });
    }

    pub fn has_output(&self, is_wanted: &dyn Fn(&Path) -> bool) -> bool {
        crate::model::steps_of(&self.sections).iter().any(|step| step.outputs.iter().any(|output| is_wanted(output)))
    }

    /// Adds a step that writes the output `name`, and returns its path.
    pub fn write(&mut self, name: &str, contents: impl Into<Vec<u8>>) -> PathBuf {
        let path = self.output(name);
        self.step(Vec::new(), vec![path.clone()], Action::Write(contents.into()));
        path
    }

    pub fn call(&mut self, inputs: Vec<PathBuf>, outputs: Vec<PathBuf>, routine: impl Routine + 'static) {
        self.step(inputs, outputs, Action::Call(Arc::new(routine)));
    }

    /// Adds a step that compiles `job` to `output`.
    pub fn compile_to(&mut self, job: Job, output: PathBuf) {
        self.step(job.needs.clone(), vec![output], Action::Compile(job));
    }

    /// Adds a step for each job, to an object that is named after its source.
    pub fn compile(&mut self, jobs: Vec<Job>) -> Vec<Object> {
        let mut objects: Vec<Object> = Vec::new();
        for job in jobs {
            let path = self.product(&job.source, &job.row, "o");
            self.compile_to(job.clone(), path.clone());
            objects.push(Object { job, path });
        }
        objects
    }

    /// A new path for what is made of `source`. No other has its file name, as the members of an archive need.
    pub fn product(&mut self, source: &str, row: &str, extension: &str) -> PathBuf {
        let plain = |text: &str| -> String {
            text.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(40).collect()
        };
        let stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
        let mut name = format!("{}-{}", plain(&stem), plain(row));
        if !self.object_names.insert(name.to_lowercase()) {
            name = format!("{name}-{}", self.object_names.len());
            self.object_names.insert(name.to_lowercase());
        }
        self.output(&format!("objects/{}/{name}.{extension}", self.name))
    }

    pub fn warn(&mut self, text: String) {
        let warning = Directive::Warning(text);
        if !self.directives.contains(&warning) {
            self.directives.push(warning);
        }
    }

    /// Records that the kernel or library `owner` lacks a variant, unless that is an error.
    pub fn drop_variant(&mut self, owner: &str, spec: &VariantSpec, lack: &Lack) -> Result<()> {
        let problem = format!("the {} variant of `{owner}` is dropped: {}", spec.isa, lack.reason());
        if spec.is_required(self.machine) {
            let help = "it has `required = true`; use a toolchain and a target that have it";
            return Err(spec.place.error(problem).help(help));
        }
        if matches!(lack, Lack::Compiler(_)) && is_strict(self.machine) {
            let help = format!("use a compiler that has it, or unset {STRICT} to build without it");
            return Err(spec.place.error(problem).help(help));
        }
        self.dropped.push(Dropped { owner: owner.to_owned(), isa: spec.isa.clone(), reason: lack.reason().to_owned() });
        self.warn(problem);
        Ok(())
    }

    /// Adds the step that writes a compilation database of all the steps so far.
    pub fn write_compile_commands(&mut self, name: &str) {
        self.write(name, compile_commands(self.root, &self.sections));
    }

    /// `folders` are those that the report shows by their names.
    pub fn finish(self, folders: &[(String, String)], sdks: Sdks) -> Plan {
        let mut report = String::new();
        for lines in &self.introduction {
            report += &format!("{lines}\n");
        }
        for section in &self.sections {
            report += &section.to_string();
        }
        for directive in &self.directives {
            report += &format!("{directive}\n");
        }
        // These flags end a folder with `=`, where the machine's own masks expect a slash.
        report = report.replace(&format!("-map={}=", files::working_folder(self.root).display()), "-map=$CRATE=");
        for (name, folder) in folders {
            report = report.replace(&format!("-map={folder}="), &format!("-map=${name}="));
        }
        Plan {
            name: self.name.to_owned(),
            root: self.root.to_owned(),
            folders: folders.to_vec(),
            dropped: self.dropped,
            sections: self.sections,
            directives: self.directives,
            #[cfg(feature = "sdks")]
            sdks: sdks.found,
            report: self.machine.mask(&report),
        }
    }
}

fn is_strict(machine: &Machine) -> bool {
    machine.env(STRICT).is_some_and(|value| value != "0")
}
