//! `matrix`: every row is built, and tested where it has a runner.

mod build;
mod host_artifacts;
mod junit;
mod objects;
mod options;
mod report;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

pub(crate) use options::Matrix;

use crate::log::Log;
use crate::platform::{Catalogue, Platform, Reach, Row};
use crate::progress::{Activity, say};
use crate::project::Project;
use crate::resolve::{Resolved, Skip};
use crate::runner::{Launch, Runner};
use crate::toolchain::Toolchain;
use build::{Build, Built};
use report::{Outcome, Status};

struct Session {
    options: Matrix,
    toolchain: Toolchain,
    project: Project,
    /// `kernwright` in the project's target folder.
    folder: PathBuf,
    /// One limit for all Cargo processes, their compilers and the test binaries.
    jobs: jobserver::Client,
    /// A benchmark takes this exclusively, so that no other work disturbs it.
    quiet: RwLock<()>,
    outcomes: Mutex<Vec<Outcome>>,
}

/// The platforms that share a build.
struct Group {
    build: Build,
    members: Vec<Resolved>,
}

impl Matrix {
    pub fn run(self) -> Result<bool> {
        let catalogue = Catalogue::load(&std::env::current_dir()?)?;
        let mut platforms = catalogue.select(&self.platforms)?;
        if let Some(shard) = self.shard {
            let mut positions = 0..;
            for platform in &mut platforms {
                platform.rows.retain(|_| positions.next().is_some_and(|position| shard.takes(position)));
            }
            platforms.retain(|platform| !platform.rows.is_empty());
        }
        let toolchain = Toolchain::here()?;
        let project = Project::read(&toolchain, &self.packages, self.workspace)?;
        let folder = project.target_directory.join("kernwright");
        let _lock = lock(&folder)?;
        let cpus = || thread::available_parallelism().map_or(1, usize::from);
        let jobs = jobserver::Client::new(self.jobs.map_or_else(cpus, |jobs| jobs.get().into()))?;
        let (quiet, outcomes) = Default::default();
        let session = Session { options: self, toolchain, project, folder, jobs, quiet, outcomes };
        session.run(&session.group(&platforms, &catalogue));
        let mut outcomes = session.outcomes.into_inner().unwrap_or_else(PoisonError::into_inner);
        let order: Vec<&String> = platforms.iter().flat_map(|platform| &platform.rows).map(|row| &row.name).collect();
        outcomes.sort_by_key(|outcome| order.iter().position(|name| **name == outcome.platform));
        report::finish(&outcomes, &session.options)
    }
}

fn lock(folder: &std::path::Path) -> Result<File> {
    let file = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(".lock")));
    let file = file.with_context(|| format!("cannot write in {}", folder.display()))?;
    if fs4::FileExt::try_lock(&file).is_err() {
        let _activity = Activity::start("waiting for another `matrix` command in this target folder".to_owned());
        fs4::FileExt::lock(&file)?;
    }
    Ok(file)
}

impl Session {
    /// Groups the platforms that can start, and settles the rows of the others.
    fn group(&self, platforms: &[Platform], catalogue: &Catalogue) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        for platform in platforms {
            match self.resolve(platform, catalogue) {
                Ok(resolved) => {
                    let build = Build::of(&resolved);
                    match groups.iter_mut().find(|group| group.build == build) {
                        Some(group) => group.members.push(resolved),
                        None => groups.push(Group { build, members: vec![resolved] }),
                    }
                }
                Err(error) => {
                    for row in &platform.rows {
                        self.record(self.outcome(&row.name, platform).ended_by(&error));
                    }
                }
            }
        }
        groups
    }

    fn resolve(&self, platform: &Platform, catalogue: &Catalogue) -> Result<Resolved> {
        if platform.no_std && !self.project.may_be_no_std() {
            let remedy = "it needs `#![no_std]` in the crate, and `std = false` in kernels.toml";
            bail!(Skip::Unsuited(format!("the target has no std: {remedy}")));
        }
        let resolved = Resolved::new(platform, catalogue, &self.toolchain)?;
        resolved.check_ready(&self.toolchain)?;
        Ok(resolved)
    }

    fn outcome(&self, row: &str, platform: &Platform) -> Outcome {
        Outcome::new(row, platform.triple(&self.toolchain), self.options.repeat(row))
    }

    fn record(&self, outcome: Outcome) {
        say(outcome.progress());
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner).push(outcome);
    }

    fn run(&self, groups: &[Group]) {
        thread::scope(|scope| {
            for (index, group) in groups.iter().enumerate() {
                // The others wait for the first, whose host artifacts they reuse.
                let first = (index == 0).then(|| self.build(group, true));
                scope.spawn(move || self.finish(group, &first.unwrap_or_else(|| self.build(group, false))));
            }
        });
    }

    fn build(&self, group: &Group, is_first: bool) -> Attempt {
        let _quiet = self.quiet.read();
        let _job = self.jobs.acquire();
        let names: Vec<&str> = group.members.iter().map(|member| member.platform.name.as_str()).collect();
        let _activity = Activity::start(format!("building {}", names.join(", ")));
        let started = Instant::now();
        let mut output = String::new();
        let built = Log::create(group.build.folder(self).join("build.log")).and_then(|log| {
            let built = group.build.run(self, &log, is_first);
            output = log.read();
            built
        });
        Attempt { built, output, time: started.elapsed() }
    }

    fn finish(&self, group: &Group, attempt: &Attempt) {
        thread::scope(|scope| {
            for member in &group.members {
                for (row, runner) in member.platform.rows.iter().zip(&member.runners) {
                    scope.spawn(move || {
                        let mut outcome = self.outcome(&row.name, &member.platform);
                        self.record(match self.finish_row(&mut outcome, member, row, runner, attempt) {
                            Ok(()) => outcome,
                            Err(error) => outcome.ended_by(&error),
                        });
                    });
                }
            }
        });
    }

    fn finish_row(
        &self,
        outcome: &mut Outcome,
        member: &Resolved,
        row: &Row,
        runner: &Runner,
        attempt: &Attempt,
    ) -> Result<()> {
        let logs = self.folder.join("logs").join(&self.project.packages[0].name);
        let log = Log::create(logs.join(format!("{}.log", outcome.platform)))?;
        log.write(&format!("# {}\n{}", outcome.command, attempt.output))?;
        outcome.built(&log.path, &attempt.output, attempt.time, &member.overridden);
        let built = attempt.built.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))?;
        outcome.status = match member.platform.reach {
            Reach::Compile => Status::Compiled,
            _ if built.programs.is_empty() => Status::Compiled,
            Reach::Link => Status::Linked,
            Reach::Test => {
                self.test(outcome, runner, built, &log)?;
                if member.is_strict() {
                    outcome.require(&row.variants);
                }
                outcome.status
            }
        };
        Ok(())
    }

    fn test(&self, outcome: &mut Outcome, runner: &Runner, built: &Built, log: &Log) -> Result<()> {
        let options = &self.options;
        let _quiet = options.bench.then(|| self.quiet.write());
        let _job = self.jobs.acquire();
        let _activity = Activity::start(format!("running {}", outcome.platform));
        let (started, before) = (Instant::now(), log.read().len());
        let mut args = options.args.clone();
        if options.bench {
            args.insert(0, "--bench".to_owned());
        }
        let mut failures = Vec::new();
        for program in &built.programs {
            let launch = Launch {
                program: &program.path,
                args: &args,
                folder: &program.folder,
                cargo_env: &program.env,
                libraries: &built.libraries,
                staged: &built.staged,
                limit: Duration::from_secs(options.timeout),
                log,
            };
            if let Err(error) = runner.run(&launch) {
                let failure = format!("{}: {error:#}", program.path.file_name().unwrap_or_default().to_string_lossy());
                log.write(&format!("\nerror: {failure}\n"))?;
                failures.push(failure);
            }
        }
        let output = log.read().split_off(before);
        if options.bench || std::env::var_os("KERNWRIGHT_BENCH").is_some_and(|value| !value.is_empty()) {
            say(format!("--- {}\n{output}", outcome.platform));
        }
        outcome.ran(&output, started.elapsed(), failures, if options.bench { built.programs.len() } else { 0 });
        Ok(())
    }
}

/// A finished build, good or bad.
struct Attempt {
    built: Result<Built>,
    output: String,
    time: Duration,
}
