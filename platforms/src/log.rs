//! A file that takes the output of commands.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::{process, text};

pub(crate) struct Log {
    pub path: PathBuf,
    file: File,
}

impl Log {
    pub fn create(path: PathBuf) -> Result<Self> {
        let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&path));
        Ok(Self { file: file.with_context(|| format!("cannot write {}", path.display()))?, path })
    }

    pub fn write(&self, text: &str) -> Result<()> {
        (&self.file).write_all(text.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// All that was written, in whatever encoding.
    pub fn read(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.path).unwrap_or_default()).into_owned()
    }

    /// Notes `command` as a shell would take it, and sends its output here.
    pub fn attach<'a>(&self, command: &'a mut Command) -> Result<&'a mut Command> {
        let variables = command.get_envs().filter_map(|(name, value)| {
            Some(format!("{}={} ", name.to_string_lossy(), text::quote(&value?.to_string_lossy())))
        });
        let words = std::iter::once(command.get_program()).chain(command.get_args()).map(|word| word.to_string_lossy());
        self.write(&format!("$ {}{}\n", variables.collect::<String>(), text::quote_all(words)))?;
        Ok(command.stdin(Stdio::null()).stdout(self.file.try_clone()?).stderr(self.file.try_clone()?))
    }

    /// Runs `command`. If it fails, the error ends with its last lines.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        let program = command.get_program().to_string_lossy().into_owned();
        let status = self.attach(command)?.status().with_context(|| format!("cannot start `{program}`"))?;
        let (path, last) = (self.path.display(), text::tail(&self.read(), 12));
        ensure!(status.success(), "`{program}` failed ({status})\n{last}  log: {path}");
        Ok(())
    }
}

/// Runs a command that is [attached](Log::attach) to a log, and must succeed within `limit`.
pub(crate) fn succeed_within(command: &mut Command, limit: Duration) -> Result<()> {
    match process::run_within(command, limit)? {
        Some(status) if status.success() => Ok(()),
        Some(status) => bail!("ended with {status}"),
        None => bail!("stopped at the time limit of {} s", limit.as_secs()),
    }
}
