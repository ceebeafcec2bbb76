//! Files from a package of another Debian release, fetched without root and without touching apt's own state.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::log::Log;
use crate::process::answer;
use crate::text;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Debian {
    pub release: String,
    pub package: String,
    /// The paths to keep, as they would be under `/`.
    files: Vec<String>,
}

impl Debian {
    pub fn check(&self) -> Result<()> {
        text::check_name("release", &self.release)?;
        super::apt::check_name(&self.package)?;
        self.files.iter().try_for_each(|path| super::check_inside(path))
    }

    pub fn fetch(&self, folder: &Path, log: &Log) -> Result<()> {
        let mirrors =
            answer(Command::new("apt-get").args(["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]))?;
        let mirror = mirrors.lines().next().context("apt knows no Debian mirror")?;
        let scratch = folder.join(".apt");
        fs::create_dir_all(scratch.join("lists/partial"))?;
        fs::write(scratch.join("sources.list"), format!("deb [signed-by={KEYRING}] {mirror} {} main\n", self.release))?;
        let apt_get = || {
            let mut command = Command::new("apt-get");
            for (key, path) in [("Etc::SourceList", "sources.list"), ("State::Lists", "lists"), ("Cache", "")] {
                command.arg("-o").arg(format!("Dir::{key}={}", scratch.join(path).display()));
            }
            command.args(["-o", "Dir::Etc::SourceParts=-", "-o", "Acquire::Languages=none"]).current_dir(&scratch);
            command
        };
        log.run(apt_get().arg("update"))?;
        log.run(apt_get().args(["download", &format!("{}/{}", self.package, self.release)]))?;
        let mut downloads = scratch.read_dir()?.flatten().map(|entry| entry.path());
        let archive = downloads.find(|path| path.extension().is_some_and(|end| end == "deb"));
        let root = scratch.join("root");
        log.run(Command::new("dpkg-deb").arg("--extract").arg(archive.context("apt downloaded nothing")?).arg(&root))?;
        for path in &self.files {
            let kept = folder.join(path);
            fs::create_dir_all(kept.parent().unwrap_or(folder))?;
            fs::copy(root.join(path), kept).with_context(|| format!("{} has no {path}", self.package))?;
        }
        Ok(fs::remove_dir_all(scratch)?)
    }
}
