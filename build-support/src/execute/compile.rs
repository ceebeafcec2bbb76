//! Makes the products of compiles and links, through the cache.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use kernwright_probes::{Error, Result};

use super::cache::{Dependencies, Lookup, Product, Request, hash_bytes};
use super::precompiled::{Precompiled, Shortcut};
use super::record::Outcome;
use super::setup::Setup;
use super::{Executor, command, files, lock, pool};
use crate::model::{Action, Job, Link, SourceKind, Step};

/// A compile that the cache does not have.
pub(super) struct Task<'a> {
    pub job: &'a Job,
    pub setup: Arc<Setup>,
    pub output: &'a Path,
    why: String,
    /// The size of its source, as a guess of how long it takes.
    size: u64,
}

impl Task<'_> {
    pub fn request(&self, executor: &Executor) -> Request<'_> {
        self.setup.request(executor, self.job, extension(self.output))
    }
}

impl Executor<'_> {
    /// Makes the output of each step, in parallel where the cache does not have it.
    pub(super) fn compile_all(&self, steps: &[&Step]) -> Result<()> {
        let tasks = self.keep_unaffected(self.reuse(steps)?)?;
        let headers = self.headers_worth_precompiling(&tasks)?;
        let mut header_of: Vec<Option<&Precompiled>> = vec![None; tasks.len()];
        for header in &headers {
            for index in &header.users {
                header_of[*index] = Some(header);
            }
        }
        pool::run(self.machine, headers.len() + tasks.len(), &|number| match number.checked_sub(headers.len()) {
            Some(index) => self.carry_out(&tasks[index], header_of[index]),
            None => {
                self.precompile(&headers[number]);
                Ok(())
            }
        })
    }

    /// Takes from the cache what it has, and returns the rest. The longest is first, so that none runs alone at the end.
    fn reuse<'s>(&self, steps: &[&'s Step]) -> Result<Vec<Task<'s>>> {
        self.start_round()?;
        let mut tasks: Vec<Task> = Vec::new();
        let mut last: Option<(&Job, Arc<Setup>)> = None;
        for step in steps {
            let Action::Compile(job) = &step.action else { unreachable!("these steps are compiles") };
            let (output, started) = (&step.outputs[0], Instant::now());
            let setup = match last {
                Some((other, setup)) if other.has_command_of(job) => setup,
                _ => Arc::new(self.setup(job)),
            };
            last = Some((job, Arc::clone(&setup)));
            match self.cache.find(&setup.request(self, job, extension(output)))? {
                Lookup::Found { product, origin } => {
                    files::link(&product.path, output)?;
                    self.record.add(Outcome::Reused, started, describe(job, &origin));
                }
                Lookup::Missing { why } => {
                    let size = fs::metadata(self.root.join(&job.source)).map_or(0, |found| found.len());
                    let position = tasks.partition_point(|task| task.size >= size);
                    tasks.insert(position, Task { job, setup, output, why, size });
                }
            }
        }
        Ok(tasks)
    }

    fn start_round(&self) -> Result<()> {
        lock(&self.mentions).clear();
        self.cache.start_round()
    }

    fn carry_out(&self, task: &Task, header: Option<&Precompiled>) -> Result<()> {
        let shortcut = header.and_then(|header| self.precompile(header));
        let started = Instant::now();
        let made = match shortcut.map(|shortcut| self.make(task, shortcut)) {
            Some(Ok(doubt)) => Ok(doubt),
            // Only a plain compile may fail the build, so a precompiled header can never be the cause.
            _ => self.make(task, &Shortcut::default()),
        };
        let (outcome, why) = match &made {
            Ok(None) => (Outcome::Compiled, task.why.clone()),
            Ok(Some(doubt)) => (Outcome::Compiled, format!("it is never kept, since {doubt}")),
            Err(_) => (Outcome::Failed, task.why.clone()),
        };
        self.record.add(outcome, started, describe(task.job, &why));
        made.map(drop)
    }

    /// Makes the task's output. Returns the reason if the cache cannot keep it.
    fn make(&self, task: &Task, shortcut: &Shortcut) -> Result<Option<String>> {
        let Task { job, setup, output, .. } = task;
        let extension = extension(output);
        let doubt = match &setup.object_bound_flag {
            Some(flag) => format!("`{flag}` ties other files to the object"),
            None => {
                let folder = self.cache.scratch("made");
                fs::create_dir(&folder).map_err(|cause| Error::io("write", &folder, &cause))?;
                let made = folder.join(format!("product.{extension}"));
                let needs = self.run_job(job, setup, shortcut, &made)?;
                if job.kind == SourceKind::Device || fs::read_dir(&folder).is_ok_and(|names| names.count() == 1) {
                    let (product, doubt) = self.cache.store(&task.request(self), made, &needs)?;
                    files::link(&product.path, output)?;
                    return Ok(doubt);
                }
                "the compiler writes other files beside the object".to_owned()
            }
        };
        // Those files must stay, and the object may name them.
        files::replace(output, &|| Ok(()))?;
        let needs = Dependencies { doubt: Some(doubt), ..self.run_job(job, setup, shortcut, output)? };
        Ok(self.cache.store(&task.request(self), output.to_path_buf(), &needs)?.1)
    }

    /// The product of a job that is no step's, and whose tool takes no shortcut.
    pub(super) fn product_of(&self, job: &Job, setup: &Setup, extension: &str) -> Result<Product> {
        let (request, started) = (setup.request(self, job, extension), Instant::now());
        if let Lookup::Found { product, .. } = self.cache.find(&request)? {
            return Ok(product);
        }
        let made = self.cache.scratch(extension);
        let needs = self.run_job(job, setup, &Shortcut::default(), &made)?;
        self.record.add(Outcome::Ran, started, format!("precompile headers [{}]", job.row));
        Ok(self.cache.store(&request, made, &needs)?.0)
    }

    /// The cache knows a link by its tool and the contents of its objects.
    pub(super) fn link(&self, link: &Link, step: &Step) -> Result<()> {
        self.start_round()?;
        let mut tool = link.tool.clone();
        for object in &step.inputs {
            tool.identity += &hash_bytes(&files::read(object)?);
        }
        let mut job = Job::new(step.inputs[0].display().to_string(), SourceKind::Device, Arc::new(tool), &link.row);
        let (setup, output) = (self.setup(&job), &step.outputs[0]);
        let request = setup.request(self, &job, extension(output));
        if let Lookup::Found { product, .. } = self.cache.find(&request)? {
            return files::link(&product.path, output);
        }
        let objects = step.inputs.iter().map(|object| command::escape(object, link.escaped));
        Arc::make_mut(&mut job.tool).args.splice(0..0, objects);
        let made = self.cache.scratch(extension(output));
        let mut command = job.tool.command();
        let ran = command::run(command.arg("-o").arg(command::escape(&made, link.escaped)).current_dir(self.root))?;
        if !ran.succeeded || !made.is_file() {
            let error = Error::new(format!("the objects for {} do not link", link.row)).detail(ran.printed);
            return Err(error.help(format!("the command was: {}", command_line(&job))));
        }
        if !ran.printed.is_empty() {
            lock(&self.warnings).push(ran.printed);
        }
        let needs = Dependencies { files: setup.named_files.clone(), ..Dependencies::default() };
        files::link(&self.cache.store(&request, made, &needs)?.0.path, output)
    }
}

pub(super) fn describe(job: &Job, why: &str) -> String {
    format!("{} [{}]: {why}", job.source, job.row)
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
