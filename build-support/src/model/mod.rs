//! A build as data: steps with named inputs and outputs. It is all that passes from planning to executing.

mod job;
mod report;
mod step;

use std::path::PathBuf;

use kernwright_probes::Directive;

pub(crate) use job::{Check, Driver, Job, SourceKind, Translate, Translated, Translator, Word, add_arguments};
pub(crate) use report::compile_commands;
pub(crate) use step::{Action, Archiver, Link, Made, Routine, Step};

/// Everything that a build will do. It displays as a report that is the same on every computer.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Tells apart the plans of one build script.
    pub(crate) name: String,
    /// The folder that tools run in, and that relative paths start from.
    pub(crate) root: PathBuf,
    /// The other folders that differ between computers or builds, each after its name.
    pub(crate) folders: Vec<(String, String)>,
    pub(crate) dropped: Vec<Dropped>,
    pub(crate) sections: Vec<Section>,
    pub(crate) directives: Vec<Directive>,
    #[cfg(feature = "sdks")]
    pub(crate) sdks: Vec<kernwright_probes::Sdk>,
    /// The displayed text, with names in place of this computer's folders.
    pub(crate) report: String,
}

/// The steps for one part of a manifest, such as a kernel or a library.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub title: String,
    pub steps: Vec<Step>,
    /// Lines of the report that are no steps, such as why a variant is not built.
    pub notes: Vec<String>,
}

/// A variant that the manifest names for this target, and that the program lacks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dropped {
    /// The name of the kernel or library.
    pub owner: String,
    pub isa: String,
    pub reason: String,
}

impl Plan {
    /// The link, `cfg` and warning directives that the build will emit.
    pub fn directives(&self) -> &[Directive] {
        &self.directives
    }

    /// The SDKs that were found.
    #[cfg(feature = "sdks")]
    pub fn sdks(&self) -> Vec<&kernwright_probes::Sdk> {
        self.sdks.iter().collect()
    }

    /// The plan's compiles as a `compile_commands.json`.
    pub fn compile_commands(&self) -> String {
        compile_commands(&self.root, &self.sections)
    }

    pub(crate) fn steps(&self) -> Vec<&Step> {
        steps_of(&self.sections)
    }
}

pub(crate) fn steps_of(sections: &[Section]) -> Vec<&Step> {
    let mut steps: Vec<&Step> = Vec::new();
    for section in sections {
        for step in &section.steps {
            steps.push(step);
        }
    }
    steps
}
