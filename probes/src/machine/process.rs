//! Asking tools questions.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::Machine;

/// No more than this is kept of what a tool prints.
const OUTPUT_LIMIT: u64 = 16 << 20;

/// What a tool printed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Whether it exited with status 0.
    pub success: bool,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Answer {
    pub(super) fn of(output: &Output) -> Self {
        Self {
            success: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Both streams together.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// An answer that a fixture gives in a tool's place.
#[derive(Clone)]
pub(super) struct Declared {
    program: PathBuf,
    arguments: Vec<String>,
    output: String,
}

impl Machine {
    /// On a fixture, declares what a tool prints. It applies when the tool's path ends with `program` and the call has
    /// all of `arguments`; the last declaration that applies wins. `$FIXTURE` in `output` is the fixture's folder.
    pub fn answers(mut self, program: &str, arguments: &[&str], output: &str) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        let program = program.trim_start_matches('/').into();
        self.declared.push(Declared { program, arguments, output: output.to_owned() });
        self
    }

    /// Runs a tool in the C locale, within the [time limit](Self::time_limit).
    ///
    /// # Errors
    /// Why there is no answer: the tool did not start, it hung, or the fixture declares none.
    pub fn run(&self, program: &Path, arguments: &[&str]) -> Result<Answer, String> {
        self.run_command(Command::new(program).args(arguments))
    }

    /// Like [`Machine::run`], for a command with variables or a folder of its own.
    ///
    /// # Errors
    /// As for [`Machine::run`].
    pub fn run_command(&self, command: &mut Command) -> Result<Answer, String> {
        Ok(Answer::of(&self.output_of(command)?))
    }

    /// Like [`Machine::run_command`], with the bytes as they were printed.
    pub(crate) fn output_of(&self, command: &mut Command) -> Result<Output, String> {
        let Some(fixture) = &self.fixture else { return self.finish(command, self.time_limit) };
        let program = Path::new(command.get_program());
        let applies = |declared: &&Declared| {
            (program.ends_with(&declared.program) || program.with_extension("").ends_with(&declared.program))
                && declared.arguments.iter().all(|wanted| command.get_args().any(|given| given == &**wanted))
        };
        let Some(declared) = self.declared.iter().rfind(applies) else {
            return Err(format!("the fixture declares no answer from {}", program.display()));
        };
        let stdout = declared.output.replace("$FIXTURE", &fixture.to_string_lossy()).into_bytes();
        Ok(Output { status: ExitStatus::default(), stdout, stderr: Vec::new() })
    }

    /// Waits, within the time limit, for a thread that runs a tool through another crate.
    pub(crate) fn await_thread<T>(&self, thread: thread::JoinHandle<T>) -> Result<T, String> {
        wait_until(self.time_limit, &mut || thread.is_finished())?;
        thread.join().map_err(|_| "gave an answer that cannot be read".to_owned())
    }

    /// Prints a command that is about to run, if the process's `CC_ENABLE_DEBUG_OUTPUT` asks for that.
    pub fn log(command: &Command) {
        if Self::is_on(std::env::var("CC_ENABLE_DEBUG_OUTPUT").ok().as_deref()) {
            println!("running: {:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        }
    }

    /// Runs a real tool to its end, with this machine's variables.
    pub(super) fn finish(&self, command: &mut Command, limit: Duration) -> Result<Output, String> {
        for (name, _) in &self.overrides {
            if command.get_envs().all(|(own, _)| own != name) {
                match self.unwatched_env(&name.to_string_lossy()) {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
        }
        command.env("LC_ALL", "C").env("VSLANG", "1033");
        Self::log(command);
        spawn_and_wait(command, limit)
            .map_err(|cause| format!("{} {cause}", Path::new(command.get_program()).display()))
    }
}

fn spawn_and_wait(command: &mut Command, limit: Duration) -> Result<Output, String> {
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|cause| format!("cannot be started: {cause}"))?;
    let stdout = read_aside(child.stdout.take().map(|pipe| Box::new(pipe) as _));
    let stderr = read_aside(child.stderr.take().map(|pipe| Box::new(pipe) as _));
    let mut has_ended = || stdout.is_finished() && stderr.is_finished() && !matches!(child.try_wait(), Ok(None));
    if let Err(cause) = wait_until(limit, &mut has_ended) {
        // It may have ended by itself just now.
        let _ = child.kill().and_then(|()| child.wait());
        return Err(cause);
    }
    let status = child.wait().map_err(|cause| format!("was lost: {cause}"))?;
    let [stdout, stderr] = [stdout.join(), stderr.join()].map(Result::unwrap_or_default);
    Ok(Output { status, stdout, stderr })
}

fn wait_until(limit: Duration, is_done: &mut dyn FnMut() -> bool) -> Result<(), String> {
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() >= limit {
            return Err(format!("gave no answer in {limit:?}"));
        }
        // Waiting in proportion adds little to a quick tool's time, and few wake-ups to a slow one's.
        thread::sleep((started.elapsed() / 32).clamp(Duration::from_micros(20), Duration::from_millis(10)));
    }
    Ok(())
}

fn read_aside(stream: Option<Box<dyn Read + Send>>) -> thread::JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        // A broken pipe leaves what was read so far.
        let _ = stream.map(|stream| stream.take(OUTPUT_LIMIT).read_to_end(&mut bytes));
        bytes
    })
}
