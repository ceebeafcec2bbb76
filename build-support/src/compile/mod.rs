//! Runs a plan's jobs through the cache, and archives the objects.

mod archive;
mod cache;
mod depfile;
mod inputs;
mod job;
#[cfg(feature = "bindgen")]
mod made;
mod named;
mod narrow;
mod pch;
mod pool;
mod precompiled;
mod privacy;
mod sccache;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use kernwright_probes::{Error, Machine, Result};

pub(crate) use archive::ARCHIVE_FOLDER;
pub(crate) use inputs::watch_folder;
pub(crate) use job::{Job, SourceKind};
pub(crate) use named::named_files;

use cache::{Cache, Product};
use precompiled::{Precompiled, Shortcut};

/// The cache, open for one build.
pub(crate) struct Workshop<'a> {
    root: &'a Path,
    machine: &'a Machine,
    cache: Cache,
    warnings: Mutex<Vec<String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Workshop<'a> {
    pub fn open(root: &'a Path, machine: &'a Machine) -> Result<Self> {
        Ok(Self { root, machine, cache: Cache::open(root, machine)?, warnings: Mutex::default() })
    }

    /// Ends the build, and returns what the compilers warned of.
    pub fn close(self) -> Vec<String> {
        self.cache.close();
        self.cache.inputs.watch(self.machine);
        let mut warnings = std::mem::take(&mut *lock(&self.warnings));
        warnings.sort_unstable();
        warnings.dedup();
        warnings
    }

    /// The product of each job, in order. Links run once everything is compiled.
    pub fn compile_and_link(&self, jobs: &[&Job]) -> Result<Vec<PathBuf>> {
        let mut products = self.compile(&jobs.iter().copied().filter(|job| job.links == 0).collect::<Vec<&Job>>())?;
        for (position, &job) in jobs.iter().enumerate().filter(|(_, job)| job.links > 0) {
            let mut link = job.clone();
            for object in products[position - job.links..position].iter().rev() {
                link.tool.identity += &inputs::hash_bytes(&fs::read(object).unwrap_or_default());
                link.tool.args.insert(0, object.to_string_lossy().into_owned());
            }
            products.insert(position, self.compile(&[&link])?.remove(0));
        }
        Ok(products)
    }

    /// The product of each job, in order, from the cache where it is there.
    fn compile(&self, jobs: &[&Job]) -> Result<Vec<PathBuf>> {
        let products: Vec<OnceLock<Product>> =
            jobs.iter().map(|job| self.cache.find(job).map_or_else(OnceLock::new, OnceLock::from)).collect();
        let missing: Vec<usize> = (0..jobs.len()).filter(|index| products[*index].get().is_none()).collect();
        let headers = self.headers_worth_precompiling(jobs, &missing)?;

        // Headers first and their users last, so that other work fills the wait.
        let mut header_of: Vec<Option<&Precompiled>> = vec![None; jobs.len()];
        for header in &headers {
            header.users.iter().for_each(|index| header_of[*index] = Some(header));
        }
        let mut order: Vec<usize> = missing.into_iter().filter(|index| header_of[*index].is_none()).collect();
        order.extend(headers.iter().flat_map(|header| &header.users));
        pool::run(self.machine, headers.len() + order.len(), &|task| {
            match task.checked_sub(headers.len()).map(|position| order[position]) {
                None => _ = self.precompile(&headers[task]),
                Some(index) => _ = products[index].set(self.compile_one(jobs[index], header_of[index])?),
            }
            Ok(())
        })?;
        Ok(products.into_iter().filter_map(|product| Some(product.into_inner()?.path)).collect())
    }

    fn compile_one(&self, job: &Job, header: Option<&Precompiled>) -> Result<Product> {
        let quick = header.and_then(|header| self.run(job, self.precompile(header)?).ok());
        // Only a plain compile may fail the build, so a precompiled header can never be the cause.
        quick.map_or_else(|| self.run(job, &Shortcut::default()), Ok)
    }

    fn run(&self, job: &Job, shortcut: &Shortcut) -> Result<Product> {
        let extension = if job.kind == SourceKind::C { "c" } else { "cpp" };
        let trailer = job.trailer.as_ref().map(|text| self.cache.keep(text, extension)).transpose()?;
        let (output, depfile) = (self.cache.scratch(job.product), self.cache.scratch("d"));
        let adapted = sccache::adapt(job, trailer.as_deref(), self.root);
        let (called, trailer) = adapted.as_ref().map_or((job, trailer), |(job, trailer)| (job, trailer.clone()));
        let mut command = called.command(&shortcut.flags, trailer.as_deref(), &output, &depfile);
        let (succeeded, printed) = match job.kind {
            SourceKind::Nvrtc => crate::offload::nvrtc::compile(job, self.root, &output)?,
            _ => run_tool(command.current_dir(self.root))?,
        };

        let mut read = depfile::parse(&String::from_utf8_lossy(&fs::read(&depfile).unwrap_or_default()));
        // The key covers the trailer, by whatever path it was named.
        read.retain(|path| trailer.as_ref().is_none_or(|trailer| trailer != Path::new(path)));
        if matches!(job.kind, SourceKind::Cuda | SourceKind::Nvrtc | SourceKind::Device) && job.links == 0 {
            read.extend(named_files(job, self.root));
        }
        let mut messages: Vec<&str> = Vec::new();
        // Microsoft's tools announce their input, and the others say how the source came before its trailer.
        let is_noise = |line: &str| {
            ["from <command-line>:", "from <built-in>:"].iter().any(|origin| line.contains(origin))
                || trailer
                    .as_deref()
                    .unwrap_or(Path::new(&job.source))
                    .ends_with(line.trim_start_matches(" Assembling: "))
        };
        for line in printed.lines().filter(|line| !is_noise(line)) {
            match depfile::shown_include(line).filter(|path| job.tool.is_like_msvc() && self.root.join(path).is_file())
            {
                Some(path) => read.push(path.to_owned()),
                None => messages.push(line),
            }
        }
        if !succeeded || !output.is_file() {
            let tool = format!("{} {}", job.tool.program.display(), job.tool.args.join(" "));
            if job.links > 0 {
                let error = Error::new(format!("the objects for {} do not link", job.row)).detail(messages.join("\n"));
                return Err(error.help(format!("the command was: {tool}")));
            }
            return Err(Error::new(format!("`{}` does not compile for {}", job.source, job.row))
                .detail(messages.join("\n"))
                .help(format!("the command was: {tool} -c {}", job.source)));
        }
        // The compiler's own headers mention intrinsics in order to define them.
        let mut others = read.iter().filter(|path| !path.contains("/lib/gcc/"));
        if shortcut.is_narrow && others.any(|path| narrow::could_notice(&self.root.join(path))) {
            return Err(Error::new("the source needs the whole intrinsics header"));
        }
        if !messages.is_empty() {
            lock(&self.warnings).push(messages.join("\n"));
        }
        self.cache.store(job, output, &read, &shortcut.inputs)
    }
}

/// Whether the tool succeeded, and all that it printed.
pub(crate) fn run_tool(command: &mut Command) -> Result<(bool, String)> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|cause| Error::io("run", Path::new(command.get_program()), &cause))?;
    let mut printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if printed.is_empty() && !output.status.success() {
        printed = output.status.to_string();
    }
    Ok((output.status.success(), printed))
}
