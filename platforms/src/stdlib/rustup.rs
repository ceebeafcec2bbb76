//! Fetching parts of the user's Rust release with rustup, for as long as that works.
//!
//! rustup installs into a toolchain, and the user's is not ours to change: it may be read-only, and stopping rustup
//! could damage it. So rustup gets a scratch home, whose toolchain is only the records of the real one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::log::{Log, succeed_within};
use crate::process::answer;
use crate::progress::say;
use crate::toolchain::Toolchain;

/// Behind some firewalls rustup waits for ever, and building std takes about this long.
const PATIENCE: Duration = Duration::from_secs(60);
const MANIFEST: &str = "lib/rustlib/multirust-channel-manifest.toml";
const CONFIG: &str = "lib/rustlib/multirust-config.toml";
pub(super) const SOURCE: &str = "rust-src";

pub(crate) struct Rustup<'a> {
    toolchain: &'a Toolchain,
    /// The targets on offer. Empty without rustup, and after its first failure.
    targets: Vec<String>,
}

fn package_name(toolchain: &Toolchain, part: &str) -> String {
    format!("rustup-{}-{part}", toolchain.release)
}

/// The sysroot in the cache that holds `part`, a target or [`SOURCE`], if rustup has supplied it.
pub(super) fn fetched(toolchain: &Toolchain, part: &str) -> Option<PathBuf> {
    let name = package_name(toolchain, part);
    toolchain.cache.has(&name, &toolchain.identity).then(|| toolchain.cache.folder(&name))
}

impl<'a> Rustup<'a> {
    pub fn new(toolchain: &'a Toolchain, allowed: bool) -> Self {
        let mut rustup = Self { toolchain, targets: Vec::new() };
        if allowed && toolchain.sysroot.join(MANIFEST).exists() {
            let listing = answer(&mut rustup.command(&["target", "list"])).unwrap_or_default();
            rustup.targets = listing.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect();
        }
        rustup
    }

    fn toolchain_name(&self) -> &std::ffi::OsStr {
        self.toolchain.sysroot.file_name().unwrap_or_default()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("rustup");
        command.args(args).arg("--toolchain").arg(self.toolchain_name());
        command
    }

    pub fn offers(&self, part: &str) -> bool {
        self.targets.iter().any(|target| target == part || part == SOURCE)
    }

    /// Fetches `part` if it is on offer. A failure is only noted, since there is another way to each part.
    pub fn fetch(&mut self, part: &str) {
        if !self.offers(part) {
            return;
        }
        let (name, cache) = (package_name(self.toolchain, part), &self.toolchain.cache);
        if let Err(error) = cache.provide(&name, &self.toolchain.identity, |folder, log| self.add(part, folder, log)) {
            say(format!("{error:#}; going on without rustup"));
            self.targets.clear();
        }
    }

    fn add(&self, part: &str, folder: &Path, log: &Log) -> Result<()> {
        let home = folder.join("home");
        let scratch = home.join("toolchains").join(self.toolchain_name());
        fs::create_dir_all(scratch.join("lib/rustlib"))?;
        for record in [MANIFEST, CONFIG] {
            fs::write(scratch.join(record), fs::read(self.toolchain.sysroot.join(record))?)?;
        }
        let (kind, result) = if part == SOURCE { ("component", "src") } else { ("target", part) };
        let mut command = self.command(&[kind, "add", part]);
        succeed_within(log.attach(command.env("RUSTUP_HOME", &home))?, PATIENCE)
            .with_context(|| format!("see {}", log.path.display()))?;
        anyhow::ensure!(scratch.join("lib/rustlib").join(result).exists(), "rustup installed nothing");
        fs::rename(scratch.join("lib"), folder.join("lib"))?;
        Ok(fs::remove_dir_all(home)?)
    }
}
