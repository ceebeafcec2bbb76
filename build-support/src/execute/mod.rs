//! Carries a plan out. It knows steps, and nothing of manifests or vendors.
#![allow(clippy::disallowed_methods, reason = "this is the layer that runs tools and writes files")]

mod archive;
mod cache;
mod command;
mod compile;
mod definitions;
mod dependencies;
mod depfile;
mod files;
mod first_include;
mod include_scan;
mod mentions;
mod pool;
mod precompiled;
mod record;
mod sccache;
mod setup;
mod survey;
mod tools;
mod turn;
mod unused_macros;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use kernwright_probes::{Compiler, Directive, Error, Machine, Result};

use crate::model::{Action, Job, Plan, Routine, Step};
use cache::Cache;
use mentions::Mentions;
use record::{Outcome, Record};
use survey::Survey;

impl Plan {
    /// Runs the steps, which write only under `OUT_DIR`.
    ///
    /// Returns what Cargo must be told: the plan's [directives](Self::directives), the compilers' warnings, and the
    /// triggers for everything that was consulted.
    pub fn execute(&self, machine: &Machine) -> Result<Vec<Directive>> {
        if machine.is_fixture() {
            return Err(Error::new("a fixture starts no process, so it can only plan").help("use `Machine::real()`"));
        }
        let out_dir = machine.out_dir();
        let turn = fs::create_dir_all(&out_dir).and_then(|()| turn::wait_for(&out_dir.join("kernwright.lock")));
        let _turn = turn.map_err(|cause| Error::io("write in", &out_dir, &cause))?;

        let steps = self.steps();
        let outputs = outputs_of(&steps);
        files::remove_outdated(&out_dir.join(format!("{}.outputs", self.name)), &outputs)?;
        let (record, cache) = (Record::start(), Cache::open(self, machine)?);
        let (surveys, mentions, warnings) = Default::default();
        let executor = Executor { root: &self.root, machine, cache, surveys, mentions, record, warnings };
        let outcome = executor.run_in_order(steps);
        executor.cache.close(machine);
        let record = out_dir.join(format!("records/{}.txt", self.name));
        let recorded = files::replace(&record, &|| fs::write(&record, executor.record.text(self)));
        outcome.and(recorded)?;

        let mut warnings = std::mem::take(&mut *lock(&executor.warnings));
        warnings.sort_unstable();
        warnings.dedup();
        let mut directives = self.directives.clone();
        for warning in warnings {
            directives.push(Directive::Warning(warning));
        }
        directives.extend(machine.triggers());
        Ok(directives)
    }
}

/// One build in progress.
struct Executor<'a> {
    root: &'a Path,
    machine: &'a Machine,
    cache: Cache,
    /// Each question that a compiler was asked about itself.
    surveys: Mutex<Vec<(Compiler, Arc<Survey>)>>,
    /// Of each file that this round's compiles read.
    mentions: Mutex<HashMap<String, Arc<Mentions>>>,
    record: Record,
    warnings: Mutex<Vec<String>>,
}

fn outputs_of(steps: &[&Step]) -> HashSet<PathBuf> {
    let mut outputs: HashSet<PathBuf> = HashSet::new();
    for step in steps {
        for output in &step.outputs {
            outputs.insert(output.clone());
        }
    }
    outputs
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Executor<'_> {
    /// Runs the steps in rounds. Compiles wait for the quick steps, so that as many as can be share the pool.
    fn run_in_order(&self, mut waiting: Vec<&Step>) -> Result<()> {
        while !waiting.is_empty() {
            let unmade = outputs_of(&waiting);
            let (mut compiles, mut others, mut later): (Vec<&Step>, Vec<&Step>, Vec<&Step>) = Default::default();
            for step in waiting {
                match step.action {
                    _ if step.inputs.iter().any(|input| unmade.contains(input)) => later.push(step),
                    Action::Compile(_) => compiles.push(step),
                    _ => others.push(step),
                }
            }
            assert!(!compiles.is_empty() || !others.is_empty(), "the steps of a plan form no circle");
            if others.is_empty() {
                self.compile_all(&compiles)?;
            } else {
                for step in others {
                    self.run(step)?;
                }
                later = [compiles, later].concat();
            }
            waiting = later;
        }
        Ok(())
    }

    fn run(&self, step: &Step) -> Result<()> {
        let started = Instant::now();
        let done = match &step.action {
            Action::Compile(_) => return self.compile_all(&[step]),
            Action::Link(link) => self.link(link, step),
            Action::Run(job) => self.generate(job, &step.outputs),
            Action::Combine(tool) => command::combine(tool, &step.outputs[0]),
            Action::Write(bytes) => files::write(&step.outputs[0], bytes),
            Action::Copy => {
                self.watch(&step.inputs[0]);
                files::copy(&step.inputs[0], &step.outputs[0])
            }
            Action::Archive(archiver) => archive::write(archiver, step, &self.machine.out_dir()),
            Action::Call(routine) => self.call(&**routine, step),
        };
        self.record.add(if done.is_ok() { Outcome::Ran } else { Outcome::Failed }, started, step.describe());
        done
    }

    fn watch(&self, file: &Path) {
        // The build script's own files would always look new.
        if !file.starts_with(self.machine.out_dir()) {
            self.machine.watch(file);
        }
    }

    fn call(&self, routine: &dyn Routine, step: &Step) -> Result<()> {
        let mut inputs: Vec<Vec<u8>> = Vec::new();
        for input in &step.inputs {
            inputs.push(files::read(input)?);
        }
        let made = routine.run(inputs, self.machine)?;
        assert_eq!(made.outputs.len(), step.outputs.len(), "a routine makes each output of its step");
        for (path, bytes) in step.outputs.iter().zip(&made.outputs) {
            files::write(path, bytes)?;
        }
        lock(&self.warnings).extend(made.warnings);
        Ok(())
    }

    /// Runs a tool that fills a folder. An output that is the same as before is left alone.
    fn generate(&self, job: &Job, outputs: &[PathBuf]) -> Result<()> {
        let folder = self.cache.scratch("folder");
        fs::create_dir_all(&folder).map_err(|cause| Error::io("write", &folder, &cause))?;
        for file in include_scan::named_files(job, self.root) {
            self.watch(&self.root.join(file));
        }
        let files = command::Files { trailer: None, output: &folder, depfile: &self.cache.scratch("d") };
        let ran = command::run(command::for_job(job, &[], &files).current_dir(self.root))?;
        for output in outputs {
            let made = folder.join(output.file_name().expect("an output is a file"));
            if !ran.succeeded || !made.is_file() {
                return Err(compile::failure(job, &ran.printed));
            }
            files::write(output, &files::read(&made)?)?;
        }
        Ok(())
    }
}
