//! Has the target's C compiler confirm the layouts of committed bindings, with this build's headers and macros.

use kernwright_probes::{Compiler, Machine, Result, Sample, Trial};

use super::layouts;
use crate::manifest::node::Place;
use crate::model::{Made, Routine};

#[derive(Debug)]
pub(super) struct Verification {
    pub place: Place,
    /// The committed file, and its text.
    pub path: String,
    pub rust: String,
    /// The `#include` lines of the table's headers.
    pub includes: String,
    pub is_cxx: bool,
    pub compiler: Compiler,
}

impl Verification {
    fn sample<'a>(&'a self, source: &'a str) -> Sample<'a> {
        Sample { compiler: &self.compiler, extension: if self.is_cxx { "cpp" } else { "c" }, source }
    }

    /// What the compiler says of the layouts that differ. Empty if none does.
    fn objections(&self, machine: &Machine) -> Result<String> {
        let headers = self.sample(&self.includes);
        let preprocessed = headers.run_with(machine, &["-E"])?;
        // Bindings are committed so that an SDK's headers need not be there.
        if !preprocessed.success {
            return Ok(String::new());
        }
        let assertions = layouts::assertions(&self.rust, &preprocessed.stdout, self.is_cxx, machine.platform());
        let Trial::Rejected { message } = self.sample(&format!("{}{assertions}", self.includes)).compile(machine)?
        else {
            return Ok(String::new());
        };
        // libclang may take a header that this compiler does not, which then has nothing to say.
        if headers.compile(machine)? != Trial::Accepted {
            return Ok(String::new());
        }
        let errors: Vec<&str> = message.lines().filter(|line| line.contains("error")).take(12).collect();
        Ok(if errors.is_empty() { message } else { errors.join("\n") })
    }
}

impl Routine for Verification {
    fn describe(&self) -> String {
        format!("check the layouts with {}", self.compiler.program.display())
    }

    fn run(&self, _: Vec<Vec<u8>>, machine: &Machine) -> Result<Made> {
        let objections = self.sample(&self.includes).remember(machine, &self.rust, &|| self.objections(machine))?;
        if objections.is_empty() {
            return Ok(Made::default());
        }
        let problem = format!("the C compiler lays out a type differently from {}", self.path);
        Err(self.place.error(problem).detail(objections).help(
            "a header, a macro or a flag such as those in CFLAGS differs from when the file was made; undo that, or run \
             `cargo kernwright bindings`, with a file for each target in place of `any_target` if they differ",
        ))
    }
}
