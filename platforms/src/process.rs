//! Running a program: for its answer, or under a time limit.

use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Runs `command` and returns what it printed.
pub(crate) fn answer(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot start `{program}`"))?;
    ensure!(output.status.success(), "`{program}` failed:\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs `command` to its end, or stops it and all that it started after `limit`, which gives `None`.
pub(crate) fn run_within(command: &mut Command, limit: Duration) -> Result<Option<ExitStatus>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let mut child = group::spawn(command).with_context(|| format!("cannot start `{program}`"))?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break Some(status);
        }
        if started.elapsed() >= limit {
            group::kill(&mut child);
            child.wait()?;
            break None;
        }
        std::thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    };
    group::forget(&child);
    Ok(status)
}

/// A child leads its own process group, so that a runner's script cannot leave its emulator behind.
/// The terminal's Ctrl-C then no longer reaches it, so signals are passed on.
#[cfg(unix)]
mod group {
    use std::os::unix::process::CommandExt;
    use std::sync::{Mutex, MutexGuard, Once, PoisonError};

    use rustix::process::{Pid, Signal, kill_process_group};
    use signal_hook::consts::{SIGINT, SIGTERM};

    use super::{Child, Command};

    fn running() -> MutexGuard<'static, Vec<Pid>> {
        static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
        RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass_on_signals() {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else { return };
        std::thread::spawn(move || {
            for signal in &mut signals {
                let running = running();
                for &group in running.iter() {
                    let _ = kill_process_group(group, Signal::KILL);
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    }

    pub fn spawn(command: &mut Command) -> std::io::Result<Child> {
        static WATCH: Once = Once::new();
        WATCH.call_once(pass_on_signals);
        let mut running = running();
        let child = command.process_group(0).spawn()?;
        running.push(Pid::from_child(&child));
        Ok(child)
    }

    pub fn kill(child: &mut Child) {
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }

    pub fn forget(child: &Child) {
        running().retain(|&group| group != Pid::from_child(child));
    }
}

#[cfg(not(unix))]
mod group {
    use super::{Child, Command};

    pub fn spawn(command: &mut Command) -> std::io::Result<Child> {
        command.spawn()
    }

    pub fn kill(child: &mut Child) {
        let _ = child.kill();
    }

    pub fn forget(_: &Child) {}
}
