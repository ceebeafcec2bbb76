//! Precompiles the run of headers that sources start with, once for each set of flags, where that pays.

use std::sync::{Arc, OnceLock};

use kernwright_probes::{Compiler, Family, Result};

use super::cache::{Lookup, PRECOMPILED};
use super::compile::Task;
use super::setup::Setup;
use super::{Executor, first_include};
use crate::model::{Job, SourceKind};

/// Precompiling a header costs about as much as two compiles.
const SOURCES_WORTH_A_HEADER: usize = 3;

/// A run of headers for one set of flags.
pub(super) struct Precompiled {
    job: Job,
    setup: Setup,
    /// The positions of the tasks that can use it.
    pub users: Vec<usize>,
    /// `None` if it could not be built.
    ready: OnceLock<Option<Shortcut>>,
}

/// How a compile uses a precompiled header. The default is to use none.
#[derive(Default)]
pub(super) struct Shortcut {
    pub flags: Vec<String>,
    /// The files that went into the header.
    pub read: Vec<String>,
}

impl Executor<'_> {
    pub(super) fn headers_worth_precompiling(&self, tasks: &[Task]) -> Result<Vec<Precompiled>> {
        let mut headers: Vec<Precompiled> = Vec::new();
        if self.machine.env("KERNWRIGHT_PCH").is_some_and(|value| value == "0") {
            return Ok(headers);
        }
        for (index, task) in tasks.iter().enumerate().filter(|(_, task)| task.setup.object_bound_flag.is_none()) {
            let user = task.job;
            let Some(includes) = first_include::leading_run(user, &task.setup.folders, self.root) else { continue };
            let mut tool = Compiler::clone(&user.tool);
            tool.args.push(if user.kind == SourceKind::C { "-xc-header" } else { "-xc++-header" }.to_owned());
            if tool.family == Family::Clang {
                // The cache judges headers by their contents.
                tool.args.extend(["-Xclang", "-fno-pch-timestamp"].map(str::to_owned));
            }
            let source = self.cache.keep(&includes, "h")?.display().to_string();
            let job = Job::new(source, user.kind, Arc::new(tool), &user.row);
            match headers.iter_mut().find(|header| header.job == job) {
                Some(header) => header.users.push(index),
                None => {
                    let setup = self.setup(&job);
                    headers.push(Precompiled { job, setup, users: vec![index], ready: OnceLock::new() });
                }
            }
        }
        headers.retain(|header| {
            let request = header.setup.request(self, &header.job, PRECOMPILED);
            header.users.len() >= SOURCES_WORTH_A_HEADER
                || matches!(self.cache.find(&request), Ok(Lookup::Found { .. }))
        });
        Ok(headers)
    }

    pub(super) fn precompile<'h>(&self, header: &'h Precompiled) -> Option<&'h Shortcut> {
        let prepare = || {
            let product = self.product_of(&header.job, &header.setup, PRECOMPILED).ok()?;
            let path = product.path.to_string_lossy();
            let flags = match header.job.tool.family {
                Family::Clang => ["-include-pch", &path],
                // gcc takes `x.h.gch` in place of `x.h`. If it will not, the compile fails and is repeated without.
                _ => ["-include", path.strip_suffix(".gch")?],
            };
            Some(Shortcut { flags: flags.map(str::to_owned).to_vec(), read: self.cache.files_of(&product) })
        };
        header.ready.get_or_init(prepare).as_ref()
    }
}
