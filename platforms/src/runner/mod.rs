//! Running a built program: here, in an emulator, or on real hardware.

mod libraries;
mod remote;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::log::{Log, succeed_within};

/// The user's variables that reach a program wherever it runs.
pub(crate) const FORWARDED: [&str; 5] =
    ["KERNWRIGHT_MAX_ISA", "KERNWRIGHT_SEED", "KERNWRIGHT_BENCH", "KERNWRIGHT_CASE", TEST_SECONDS];
const TEST_SECONDS: &str = "KERNWRIGHT_TEST_SECONDS";
/// The time of each generated test under an emulator, unless the user sets another.
const EMULATED_SECONDS: &str = "0.6";

/// A platform's `[runner]` table.
#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Runner {
    pub kind: Kind,
    /// The emulator or client, with its options. With none, the program runs as it is.
    pub command: Vec<String>,
    /// Folders in which to look for that program before `PATH`.
    pub path: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub host: Option<String>,
    /// The remote folder under which programs are staged.
    pub folder: Option<String>,
    /// More folders here that hold shared libraries for the target.
    pub libraries: Vec<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    #[default]
    Command,
    Ssh,
    Adb,
    HexagonSim,
}

impl Kind {
    pub fn is_remote(self) -> bool {
        matches!(self, Self::Ssh | Self::Adb)
    }

    /// The program to use when `command` names none.
    pub fn client(self) -> Option<&'static str> {
        match self {
            Self::Command => None,
            Self::Ssh => Some("ssh"),
            Self::Adb => Some("adb"),
            Self::HexagonSim => Some("hexagon-sim"),
        }
    }
}

/// One run of a test or benchmark binary.
pub(crate) struct Launch<'a> {
    pub program: &'a Path,
    pub args: &'a [String],
    /// The package's folder, where Cargo would run it.
    pub folder: &'a Path,
    /// The variables that Cargo would set.
    pub cargo_env: &'a [(String, OsString)],
    /// The folders that Cargo would put on the library path.
    pub libraries: &'a [PathBuf],
    /// Files that go to a remote machine although nothing links them.
    pub staged: &'a [PathBuf],
    pub limit: Duration,
    pub log: &'a Log,
}

/// Those of [`FORWARDED`] that are set.
pub(crate) fn forwarded() -> impl Iterator<Item = (&'static str, String)> {
    FORWARDED.into_iter().filter_map(|name| Some((name, env::var(name).ok().filter(|value| !value.is_empty())?)))
}

impl Runner {
    pub fn check(&self) -> Result<()> {
        let is_remote = self.kind.is_remote();
        ensure!(self.kind != Kind::Ssh || self.host.is_some(), "a `[runner]` of the kind `ssh` needs a `host`");
        ensure!(
            is_remote || (self.host.is_none() && self.folder.is_none()),
            "`host` and `folder` are for `ssh` and `adb`"
        );
        for name in self.env.keys() {
            let plain = name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            ensure!(plain, "{name:?} in `runner.env` is not a variable's name");
        }
        Ok(())
    }

    /// Runs the program with its output in the log. It must succeed within the limit.
    pub fn run(&self, launch: &Launch<'_>) -> Result<()> {
        let mut command = match self.kind {
            Kind::Ssh | Kind::Adb => return remote::run(self, launch),
            Kind::Command if self.command.is_empty() => Command::new(launch.program),
            Kind::Command => self.client([launch.program.as_os_str()]),
            Kind::HexagonSim => {
                if let Some((name, _)) = forwarded().next() {
                    anyhow::bail!("hexagon-sim gives a program no variables, so {name} would be ignored; unset it");
                }
                // Without this option the simulator succeeds whatever the program returns.
                self.client(["--simulated_returnval".as_ref(), launch.program.as_os_str(), "--".as_ref()])
            }
        };
        command.args(launch.args).current_dir(launch.folder).envs(&self.env);
        launch.log.attach(&mut command)?;
        // Set after the log took the command line, which these would drown.
        command.envs(launch.cargo_env.iter().cloned());
        if !self.command.is_empty() && !self.env.contains_key(TEST_SECONDS) && env::var_os(TEST_SECONDS).is_none() {
            command.env(TEST_SECONDS, EMULATED_SECONDS);
        }
        if let Some(name) = library_path(launch.program) {
            let users = self.env.get(name).map(OsString::from).or_else(|| env::var_os(name)).unwrap_or_default();
            let users = env::split_paths(&users).filter(|folder| !folder.as_os_str().is_empty());
            let folders = self.library_folders(launch).into_iter().chain(users);
            if name == "WINEPATH" {
                command.env(name, folders.map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(";"));
            } else {
                command.env(name, env::join_paths(folders).context("a library folder cannot be put on a path")?);
            }
        }
        self.point_dsp_at_stages(&mut command, launch);
        succeed_within(&mut command, launch.limit)
    }

    /// Has FastRPC look for DSP libraries first where the build staged them.
    fn point_dsp_at_stages(&self, command: &mut Command, launch: &Launch<'_>) {
        let folders = launch.staged.iter().filter_map(|file| file.parent());
        let mut folders: Vec<String> = folders.map(|folder| folder.display().to_string()).collect();
        folders.dedup();
        if folders.is_empty() {
            return;
        }
        // FastRPC reads only the first of these that is set.
        let names = ["DSP_LIBRARY_PATH", "ADSP_LIBRARY_PATH"];
        folders.extend(names.iter().find_map(|name| self.env.get(*name).cloned().or_else(|| env::var(name).ok())));
        command.envs(names.map(|name| (name, folders.join(";"))));
    }

    fn client<'a>(&self, args: impl IntoIterator<Item = &'a std::ffi::OsStr>) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).args(args);
        command
    }

    fn library_folders(&self, launch: &Launch<'_>) -> Vec<PathBuf> {
        self.libraries.iter().map(PathBuf::from).chain(launch.libraries.iter().cloned()).collect()
    }
}

/// The variable in which the loader of `program` looks.
fn library_path(program: &Path) -> Option<&'static str> {
    match program.extension().and_then(|extension| extension.to_str()) {
        Some("wasm") => None,
        Some("exe") if cfg!(windows) => Some("PATH"),
        Some("exe") => Some("WINEPATH"),
        _ if cfg!(target_os = "macos") => Some("DYLD_FALLBACK_LIBRARY_PATH"),
        _ => Some("LD_LIBRARY_PATH"),
    }
}
