//! Runs compiles and links, through the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Error, Result};

use super::cache::{Product, hash_bytes};
use super::precompiled::{Precompiled, Shortcut};
use super::{Executor, command, depfile, files, include_scan, lock, pool, sccache};
use crate::model::{Action, Check, Driver, Job, Link, SourceKind, Step, Translator};

/// What one run of a compiler left.
struct Compiled {
    succeeded: bool,
    /// The files that the compiler says it read.
    read: Vec<String>,
    messages: String,
}

impl Executor<'_> {
    /// Makes the output of each step, in parallel where the cache does not have it.
    pub(super) fn compile_all(&self, steps: &[&Step]) -> Result<()> {
        let (mut jobs, mut outputs): (Vec<&Job>, Vec<&PathBuf>) = (Vec::new(), Vec::new());
        for step in steps {
            let Action::Compile(job) = &step.action else { unreachable!("these steps are compiles") };
            match self.cache.find(job, extension(&step.outputs[0])) {
                Some(product) => files::link(&product.path, &step.outputs[0])?,
                None => {
                    jobs.push(job);
                    outputs.push(&step.outputs[0]);
                }
            }
        }
        let headers = self.headers_worth_precompiling(&jobs)?;
        let mut header_of: Vec<Option<&Precompiled>> = vec![None; jobs.len()];
        for header in &headers {
            header.users.iter().for_each(|index| header_of[*index] = Some(header));
        }
        // Headers first and their users last, so that other work fills the wait.
        let mut order: Vec<usize> = (0..jobs.len()).filter(|index| header_of[*index].is_none()).collect();
        order.extend(headers.iter().flat_map(|header| &header.users));
        pool::run(self.machine, headers.len() + order.len(), &|task| {
            let Some(position) = task.checked_sub(headers.len()) else {
                self.precompile(&headers[task]);
                return Ok(());
            };
            let index = order[position];
            self.compile_to(jobs[index], header_of[index], outputs[index])
        })
    }

    fn compile_to(&self, job: &Job, header: Option<&Precompiled>, output: &Path) -> Result<()> {
        let shortcut = header.and_then(|header| self.precompile(header));
        let product = match shortcut.map(|shortcut| self.compile(job, extension(output), shortcut)) {
            Some(Ok(product)) => product,
            // Only a plain compile may fail the build, so a precompiled header can never be the cause.
            _ => self.compile(job, extension(output), &Shortcut::default())?,
        };
        files::link(&product.path, output)
    }

    /// Runs `job`, and stores what it makes.
    pub(super) fn compile(&self, job: &Job, extension: &str, shortcut: &Shortcut) -> Result<Product> {
        let output = self.cache.scratch(extension);
        let named = if job.kind == SourceKind::Device { include_scan::named_files(job, self.root) } else { Vec::new() };
        let mut compiled = match &job.driver {
            Driver::InProcess(translator) => self.translate(translator, job, &named, &output)?,
            _ => self.run_checked(job, &shortcut.flags, &output)?,
        };
        if !compiled.succeeded || !output.is_file() {
            return Err(failure(job, &compiled.messages));
        }
        if !compiled.messages.is_empty() {
            lock(&self.warnings).push(compiled.messages);
        }
        compiled.read.extend(named);
        self.cache.store(job, extension, output, &compiled.read, &shortcut.inputs)
    }

    fn translate(&self, translator: &Translator, job: &Job, named: &[String], output: &Path) -> Result<Compiled> {
        let translated = translator.0.translate(job, named, &self.cache.scratch("folder"), self.machine)?;
        if let Some(bytes) = &translated.product {
            files::write(output, bytes)?;
        }
        Ok(Compiled { succeeded: translated.product.is_some(), read: translated.read, messages: translated.messages })
    }

    /// Even a warning on one of the job's checks is a failure, unless its second try ends that.
    fn run_checked(&self, job: &Job, extra: &[String], output: &Path) -> Result<Compiled> {
        let (mut extra, mut first_messages) = (extra.to_vec(), None);
        loop {
            let compiled = self.run_compiler(job, &extra, output)?;
            let failed: Vec<&Check> =
                job.checks.iter().filter(|check| compiled.messages.contains(&check.label)).collect();
            if failed.is_empty() {
                return Ok(compiled);
            }
            let messages = first_messages.take().unwrap_or(compiled.messages);
            if failed.iter().any(|check| extra.contains(&check.second_try)) {
                return Ok(Compiled { succeeded: false, messages, ..compiled });
            }
            extra.extend(failed.iter().map(|check| check.second_try.clone()));
            first_messages = Some(messages);
        }
    }

    fn run_compiler(&self, job: &Job, extra: &[String], output: &Path) -> Result<Compiled> {
        let extension = if job.kind == SourceKind::C { "c" } else { "cpp" };
        let trailer = job.trailer.as_ref().map(|text| self.cache.keep(text, extension)).transpose()?;
        let adapted = sccache::adapt(job, trailer.as_deref(), self.root);
        let (called, trailer) = match &adapted {
            Some((job, trailer)) => (job, trailer.as_deref()),
            None => (job, trailer.as_deref()),
        };
        let depfile = self.cache.scratch("d");
        let files = command::Files { trailer, output, depfile: &depfile };
        let ran = command::run(command::for_job(called, extra, &files).current_dir(self.root))?;

        let mut read = depfile::parse(&String::from_utf8_lossy(&fs::read(&depfile).unwrap_or_default()));
        // The key covers the trailer, by whatever path it was named.
        read.retain(|path| trailer != Some(Path::new(path)));
        let mut messages: Vec<&str> = Vec::new();
        for line in ran.printed.lines().filter(|line| !is_noise(line, trailer.unwrap_or(job.source.as_ref()))) {
            match depfile::shown_include(line) {
                Some(path) if job.tool.is_like_msvc() && self.root.join(path).is_file() => read.push(path.to_owned()),
                _ => messages.push(line),
            }
        }
        Ok(Compiled { succeeded: ran.succeeded, read, messages: messages.join("\n") })
    }

    /// The cache knows a link by its tool and the contents of its objects.
    pub(super) fn link(&self, link: &Link, step: &Step) -> Result<()> {
        let mut tool = link.tool.clone();
        for object in &step.inputs {
            tool.identity += &hash_bytes(&files::read(object)?);
        }
        tool.args.splice(0..0, step.inputs.iter().map(|object| command::escape(object, link.escaped)));
        let job = Job::new(step.inputs[0].display().to_string(), SourceKind::Device, Arc::new(tool), &link.row);
        let (output, extension) = (&step.outputs[0], extension(&step.outputs[0]));
        if let Some(product) = self.cache.find(&job, extension) {
            return files::link(&product.path, output);
        }
        let made = self.cache.scratch(extension);
        let mut command = job.tool.command();
        let ran = command::run(command.arg("-o").arg(command::escape(&made, link.escaped)).current_dir(self.root))?;
        if !ran.succeeded || !made.is_file() {
            let error = Error::new(format!("the objects for {} do not link", link.row)).detail(ran.printed);
            return Err(error.help(format!("the command was: {}", command_line(&job))));
        }
        if !ran.printed.is_empty() {
            lock(&self.warnings).push(ran.printed);
        }
        files::link(&self.cache.store(&job, extension, made, &[], "")?.path, output)
    }
}

/// Microsoft's tools announce their input, and the others say how the source came before its trailer.
fn is_noise(line: &str, unit: &Path) -> bool {
    line.contains("from <command-line>:")
        || line.contains("from <built-in>:")
        || unit.ends_with(line.trim_start_matches(" Assembling: "))
}

fn extension(output: &Path) -> &str {
    output.extension().and_then(|extension| extension.to_str()).expect("a product's name has an extension")
}

fn command_line(job: &Job) -> String {
    format!("{} {}", job.tool.program.display(), job.tool.args.join(" "))
}

/// The error for a job whose tool failed with `messages`.
pub(super) fn failure(job: &Job, messages: &str) -> Error {
    if let Some(error) = &job.failure {
        return error.clone().detail(messages);
    }
    Error::new(format!("`{}` does not compile for {}", job.source, job.row)).detail(messages).help(format!(
        "the command was: {} -c {}",
        command_line(job),
        job.source
    ))
}
