//! Precompiles an intrinsics header once for each set of flags, where that pays.

use std::sync::{Arc, OnceLock};

use kernwright_probes::{Compiler, Family, Result};

use super::{Executor, first_include};
use crate::model::{Job, SourceKind};

/// Precompiling a header costs about as much as two compiles.
const SOURCES_WORTH_A_HEADER: usize = 3;
const EXTENSION: &str = "h.gch";

/// An intrinsics header for one set of flags.
pub(super) struct Precompiled {
    job: Job,
    /// The positions of the jobs that can use it.
    pub users: Vec<usize>,
    /// `None` if it could not be built.
    ready: OnceLock<Option<Shortcut>>,
}

/// How a compile uses a precompiled header. The default is to use none.
#[derive(Default)]
pub(super) struct Shortcut {
    pub flags: Vec<String>,
    /// The header's own inputs, as the cache lists them.
    pub inputs: String,
}

impl Executor<'_> {
    pub(super) fn headers_worth_precompiling(&self, jobs: &[&Job]) -> Result<Vec<Precompiled>> {
        let mut headers: Vec<Precompiled> = Vec::new();
        if self.machine.env("KERNWRIGHT_PCH").is_some_and(|value| value == "0") {
            return Ok(headers);
        }
        for (index, user) in jobs.iter().enumerate() {
            let Some(name) = first_include::header_for(user, self.root) else { continue };
            let mut tool = Compiler::clone(&user.tool);
            tool.args.push(if user.kind == SourceKind::C { "-xc-header" } else { "-xc++-header" }.to_owned());
            if tool.family == Family::Clang {
                // The cache judges headers by their contents.
                tool.args.extend(["-Xclang", "-fno-pch-timestamp"].map(str::to_owned));
            }
            let source = self.cache.keep(&format!("#include <{name}>\n"), "h")?.display().to_string();
            let job = Job::new(source, user.kind, Arc::new(tool), &user.row);
            match headers.iter_mut().find(|header| header.job == job) {
                Some(header) => header.users.push(index),
                None => headers.push(Precompiled { job, users: vec![index], ready: OnceLock::new() }),
            }
        }
        headers.retain(|header| {
            header.users.len() >= SOURCES_WORTH_A_HEADER || self.cache.find(&header.job, EXTENSION).is_some()
        });
        Ok(headers)
    }

    pub(super) fn precompile<'h>(&self, header: &'h Precompiled) -> Option<&'h Shortcut> {
        let prepare = || {
            let product = match self.cache.find(&header.job, EXTENSION) {
                Some(product) => product,
                None => self.compile(&header.job, EXTENSION, &Shortcut::default()).ok()?,
            };
            let path = product.path.to_string_lossy();
            let flags = match header.job.tool.family {
                Family::Clang => ["-include-pch", &path],
                // gcc takes `x.h.gch` in place of `x.h`. If it will not, the compile fails and is repeated without.
                _ => ["-include", path.strip_suffix(".gch")?],
            };
            Some(Shortcut { flags: flags.map(str::to_owned).to_vec(), inputs: product.inputs })
        };
        header.ready.get_or_init(prepare).as_ref()
    }
}
