//! Runs the tool of one job, and hears what it read.

use std::path::{Path, PathBuf};

use kernwright_probes::Result;

use super::cache::Dependencies;
use super::compile::failure;
use super::dependencies::Reported;
use super::precompiled::Shortcut;
use super::setup::Setup;
use super::{Executor, command, depfile, files, include_scan, lock, sccache};
use crate::model::{Check, Driver, Job, SourceKind, Translator};

/// What one run of a compiler left.
struct Compiled {
    succeeded: bool,
    reported: Reported,
    messages: String,
}

impl Executor<'_> {
    /// Makes `output`.
    pub(super) fn run_job(&self, job: &Job, setup: &Setup, shortcut: &Shortcut, output: &Path) -> Result<Dependencies> {
        let named = if job.kind == SourceKind::Device { include_scan::named_files(job, self.root) } else { Vec::new() };
        let mut compiled = match &job.driver {
            Driver::InProcess(translator) => self.translate(translator, job, &named, output)?,
            _ => self.run_checked(job, setup, &shortcut.flags, output)?,
        };
        if compiled.succeeded && job.tool.wrapper.is_some() && self.embeds(job, &compiled.reported.read) {
            // A compiler cache knows nothing of what an assembler takes in, and may have answered with an old object.
            files::replace(output, &|| Ok(()))?;
            compiled = self.run_checked(&job.without_wrapper(), setup, &shortcut.flags, output)?;
        }
        if !compiled.succeeded || !output.is_file() {
            return Err(self.machine.blame_variables(failure(job, &compiled.messages), &compiled.messages));
        }
        if !compiled.messages.is_empty() {
            lock(&self.warnings).push(compiled.messages);
        }
        let mut reported = compiled.reported;
        reported.read.extend(named);
        reported.read.extend_from_slice(&shortcut.read);
        if reported.doubt.is_some() {
            // So that Cargo watches them.
            reported.read.extend(include_scan::named_files(job, self.root));
        }
        Ok(self.dependencies(job, setup, reported))
    }

    fn translate(&self, translator: &Translator, job: &Job, named: &[String], output: &Path) -> Result<Compiled> {
        let translated = translator.0.translate(job, named, &self.cache.scratch("folder"), self.machine)?;
        if let Some(bytes) = &translated.product {
            files::write(output, bytes)?;
        }
        let reported = Reported { read: translated.read, ..Reported::default() };
        Ok(Compiled { succeeded: translated.product.is_some(), reported, messages: translated.messages })
    }

    /// Even a warning on one of the job's checks is a failure, unless its second try ends that.
    fn run_checked(&self, job: &Job, setup: &Setup, extra: &[String], output: &Path) -> Result<Compiled> {
        let (mut extra, mut first_messages) = (extra.to_vec(), None);
        loop {
            let compiled = self.run_compiler(job, setup, &extra, output)?;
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

    /// The file that holds the job's trailer.
    pub(super) fn trailer(&self, job: &Job) -> Result<Option<PathBuf>> {
        let extension = if job.kind == SourceKind::C { "c" } else { "cpp" };
        job.trailer.as_ref().map(|text| self.cache.keep(text, extension)).transpose()
    }

    fn run_compiler(&self, job: &Job, setup: &Setup, shortcut: &[String], output: &Path) -> Result<Compiled> {
        let trailer = self.trailer(job)?;
        let adapted = sccache::adapt(job, trailer.as_deref(), self.root);
        let (called, trailer) = match &adapted {
            Some((job, trailer)) => (job, trailer.as_deref()),
            None => (job, trailer.as_deref()),
        };

        let (depfile, assembler_depfile) = (self.cache.scratch("d"), self.cache.scratch("d"));
        let mut extra: Vec<String> = shortcut.to_vec();
        if setup.survey.is_gcc {
            // It would list resolved paths, which do not show that a link has moved.
            extra.push("-fno-canonical-system-headers".to_owned());
        }
        // A compiler cache would hash the file's name, and with `-flto` the assembler runs only at the link.
        if setup.survey.has_gnu_assembler && job.tool.wrapper.is_none() && !job.may_be_lto() {
            extra.extend(["-Xassembler".to_owned(), format!("--MD={}", assembler_depfile.display())]);
        }
        let files = command::Files { trailer, output, depfile: &depfile };
        let ran = command::run(command::for_job(called, &extra, &files).current_dir(self.root))?;

        let mut reported = Reported { assembled: self.assembled(&assembler_depfile), ..Reported::default() };
        match depfile::read(&depfile) {
            Some(read) => reported.read = read,
            None if job.is_usual_c() && !job.tool.is_like_msvc() => {
                reported.doubt = Some("the compiler did not list its headers".to_owned());
            }
            None => {}
        }
        // The source is always listed, and the key covers the trailer. nvcc repeats the name with our escapes in it.
        let unit = trailer.unwrap_or(job.source.as_ref());
        let spelled = command::spelled(job, unit);
        reported.read.retain(|path| Path::new(path) != unit && *path != spelled);
        let mut messages: Vec<&str> = Vec::new();
        for line in ran.printed.lines().filter(|line| !is_noise(line, unit)) {
            match depfile::shown_include(line).filter(|_| job.tool.is_like_msvc()) {
                Some(path) if self.root.join(path).is_file() => reported.read.push(path.to_owned()),
                Some(path) if depfile::is_garbled_path(path) => {
                    reported.doubt = Some(format!("the compiler wrote `{path}` in another encoding"));
                }
                _ => messages.push(line),
            }
        }
        Ok(Compiled { succeeded: ran.succeeded, reported, messages: messages.join("\n") })
    }

    /// The files that GNU's assembler took in.
    fn assembled(&self, depfile: &Path) -> Option<Vec<String>> {
        let mut listed = depfile::read(depfile)?;
        // It also lists the compiler's temporary file, and the bare name of the source.
        listed.retain(|path| self.root.join(path).is_file() && !self.cache.holds(Path::new(path)));
        Some(listed)
    }
}

/// Microsoft's tools announce their input, and the others say how the source came before its trailer.
fn is_noise(line: &str, unit: &Path) -> bool {
    line.contains("from <command-line>:")
        || line.contains("from <built-in>:")
        || unit.ends_with(line.trim_start_matches(" Assembling: "))
}
