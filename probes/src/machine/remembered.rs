//! A compiler's answers about a source, kept until a header that the source reaches changes, appears or goes.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Answer, Compiler, Machine, Trial, fingerprint};
use crate::{Error, Result};

/// A source that is never built into anything, and the compiler to ask about it.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// The compiler, with all of its flags.
    pub compiler: &'a Compiler,
    /// `c` or `cpp`.
    pub extension: &'a str,
    /// The text.
    pub source: &'a str,
}

impl Sample<'_> {
    fn fingerprint(&self, question: &str) -> String {
        let Compiler { program, args, env, identity, .. } = self.compiler;
        fingerprint(&[&format!("{program:?} {args:?} {env:?}"), identity, self.extension, self.source, question])
    }

    /// Compiles it now, whatever was learnt before.
    ///
    /// # Errors
    /// As for [`Machine::try_compile`].
    pub fn compile(&self, machine: &Machine) -> Result<Trial> {
        if machine.is_fixture() {
            return machine.try_compile(self.compiler, &[], self.extension, self.source);
        }
        machine.run_trial(self.compiler, &[], self.extension, self.source, None)
    }

    /// Runs the compiler on it with `flags` that make no file, such as `-E`.
    ///
    /// # Errors
    /// If the compiler cannot be run.
    pub fn run_with(&self, machine: &Machine, flags: &[&str]) -> Result<Answer> {
        static STARTED: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let file = machine.out_dir().join(format!("trials/sample-{}-{number}.{}", std::process::id(), self.extension));
        write(&file, self.source)?;
        let mut command = Compiler { wrapper: None, ..self.compiler.clone() }.command();
        command.args(flags);
        if self.compiler.family == super::Family::ClangCl {
            command.arg("--");
        }
        let answer = machine.run_command(command.arg(&file));
        // A scratch file that stays costs only space.
        let _ = fs::remove_file(&file);
        answer.map_err(Error::new)
    }

    /// The answer to `question` from an earlier build if it still holds, or else what `ask` says now.
    /// The headers that it rests on are watched. Nothing is kept for MSVC, which cannot list a missing header.
    ///
    /// # Errors
    /// Those of `ask`, or if the compiler cannot be run.
    pub fn remember(&self, machine: &Machine, question: &str, ask: &dyn Fn() -> Result<String>) -> Result<String> {
        let reads_headers = self.source.contains("include") || self.compiler.args.iter().any(|arg| arg == "-include");
        if machine.is_fixture() || (reads_headers && self.compiler.is_like_msvc()) {
            return ask();
        }
        let record = machine.out_dir().join("trials").join(format!("{}.answer", self.fingerprint(question)));
        if let Some(answer) = recall(machine, &record) {
            return Ok(answer);
        }
        // Before asking, so that an edit in between makes the record stale.
        let mut text = String::new();
        if reads_headers {
            for header in self.headers(machine)? {
                watch(machine, &header);
                text += &format!("{} {}\n", machine.identify(&header), header.display());
            }
        }
        let answer = ask()?;
        write(&record, &format!("{text}\0{answer}\0"))?;
        Ok(answer)
    }

    /// The headers that it reads, and the places where one that it names or misses could appear.
    fn headers(&self, machine: &Machine) -> Result<Vec<PathBuf>> {
        let answer = self.run_with(machine, &["-M", "-MG", "-H", "-v"])?;
        let mut headers: Vec<PathBuf> = Vec::new();
        for line in answer.stderr.lines().filter(|line| line.starts_with('.')) {
            headers.push(line.trim_start_matches('.').trim_start().into());
        }
        let mut names: Vec<&str> = Vec::new();
        for line in self.source.lines().filter(|line| line.contains("include")) {
            names.extend(line.split(['<', '>', '"']).nth(1));
        }
        // A missing header is listed as it was written.
        for word in answer.stdout.split_whitespace().skip(1).filter(|word| !word.ends_with('\\')) {
            if Path::new(word).is_file() {
                headers.push(word.into());
            } else if Path::new(word).is_relative() {
                names.push(word);
            }
        }
        let list = answer.stderr.lines().skip_while(|line| !line.starts_with("#include \"")).skip(1);
        for line in list.take_while(|line| !line.starts_with("End of search")) {
            if let Some(folder) = line.strip_prefix(' ') {
                headers.extend(names.iter().map(|name| Path::new(folder).join(name)));
            }
        }
        headers.sort_unstable();
        headers.dedup();
        Ok(headers)
    }
}

/// The answer in a whole record whose headers are all as they were.
fn recall(machine: &Machine, record: &Path) -> Option<String> {
    let text = fs::read_to_string(record).ok()?;
    let (headers, answer) = text.strip_suffix('\0')?.split_once('\0')?;
    for line in headers.lines() {
        let (stamp, header) = line.split_once(' ')?;
        if machine.identify(Path::new(header)) != stamp {
            return None;
        }
        watch(machine, Path::new(header));
    }
    Some(answer.to_owned())
}

fn watch(machine: &Machine, header: &Path) {
    // The build script's own files would always look new.
    if !header.starts_with(machine.out_dir()) {
        machine.watch(header);
    }
}

fn write(file: &Path, text: &str) -> Result<()> {
    let folder = file.parent().expect("a file in the folder of trials");
    fs::create_dir_all(folder).and_then(|()| fs::write(file, text)).map_err(|cause| Error::io("write", file, &cause))
}
