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
    fn fingerprint(&self, machine: &Machine, question: &str) -> String {
        let Compiler { program, args, env, identity, .. } = self.compiler;
        let mut command = without_places(machine, &format!("{program:?} {env:?}"));
        for arg in args {
            // A path in a macro may be part of the answer.
            command +=
                &format!(" {:?}", if arg.starts_with("-D") { arg.clone() } else { without_places(machine, arg) });
        }
        fingerprint(&[&command, identity, &machine.introduction(self.compiler), self.extension, self.source, question])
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
        let name = self.fingerprint(machine, question);
        let kept = machine.recall(&name, &|record| headers_are_unchanged(machine, record));
        if let Some((_, answer)) = kept.as_ref().and_then(|record| record.split_once('\0')) {
            return Ok(answer.to_owned());
        }
        // Before asking, so that an edit in between makes the record stale.
        let mut text = String::new();
        if reads_headers {
            for header in self.headers(machine)? {
                watch(machine, &header);
                let spelling = without_places(machine, &header.to_string_lossy());
                text += &format!("{} {spelling}\n", stamp(machine, &spelling));
            }
        }
        let answer = ask()?;
        machine.keep(&name, &format!("{text}\0{answer}"));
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

/// The folders that differ between builds which share answers, each after a character that stands for it.
fn places(machine: &Machine) -> Vec<(&'static str, String)> {
    let mut places = vec![("\u{1}", machine.out_dir().to_string_lossy().into_owned())];
    places.extend(machine.env("CARGO_MANIFEST_DIR").map(|folder| ("\u{2}", folder)));
    places
}

pub(super) fn without_places(machine: &Machine, text: &str) -> String {
    places(machine).iter().fold(text.to_owned(), |text, (mark, folder)| text.replace(folder, mark))
}

fn with_places(machine: &Machine, text: &str) -> PathBuf {
    places(machine).iter().fold(text.to_owned(), |text, (mark, folder)| text.replace(mark, folder)).into()
}

/// Changes when the header of this spelling does. Each checkout has its own copy of the crate's.
fn stamp(machine: &Machine, spelling: &str) -> String {
    let header = with_places(machine, spelling);
    if Path::new(spelling).is_absolute() {
        return machine.identify(&header);
    }
    fs::read(header).map_or("missing".to_owned(), |bytes| fingerprint(&[&String::from_utf8_lossy(&bytes)]))
}

/// If so, they are watched.
fn headers_are_unchanged(machine: &Machine, record: &str) -> bool {
    let lines = record.split('\0').next().unwrap_or(record).lines();
    let headers: Vec<(&str, &str)> = lines.filter_map(|line| line.split_once(' ')).collect();
    if headers.iter().any(|(kept, spelling)| stamp(machine, spelling) != *kept) {
        return false;
    }
    for (_, spelling) in headers {
        watch(machine, &with_places(machine, spelling));
    }
    true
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
