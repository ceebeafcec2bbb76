//! Files from packages of another Debian release, fetched without root and without touching apt's own state.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::log::Log;
use crate::process::answer;
use crate::text;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Debian {
    release: String,
    package: Names,
    /// The files and folders to keep, as they would be under `/`.
    files: Vec<String>,
    /// The default is `main`.
    component: Option<String>,
    /// The default is the host's. `source` is the upstream source, whose `files` start from its top folder.
    architecture: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "a package's name, or a list of names")]
enum Names {
    One(String),
    Several(Vec<String>),
}

impl Debian {
    fn packages(&self) -> &[String] {
        match &self.package {
            Names::One(name) => std::slice::from_ref(name),
            Names::Several(names) => names,
        }
    }

    fn is_source(&self) -> bool {
        self.architecture.as_deref() == Some("source")
    }

    pub fn check(&self) -> Result<()> {
        text::check_name("release", &self.release)?;
        self.component.iter().try_for_each(|name| text::check_name("component", name))?;
        self.architecture.iter().try_for_each(|name| text::check_name("architecture", name))?;
        ensure!(!self.packages().is_empty(), "`package` names none");
        self.packages().iter().try_for_each(|name| super::apt::check_name(name))?;
        self.files.iter().try_for_each(|path| super::check_inside(path))
    }

    /// Where it comes from, for people.
    pub fn origin(&self) -> String {
        let component = self.component.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        format!("part of {} from Debian {}{component}", self.packages().join(" "), self.release)
    }

    pub fn fetch(&self, folder: &Path, log: &Log) -> Result<()> {
        let scratch = folder.join(".apt");
        self.download(&scratch, log)?;
        let root = scratch.join("root");
        self.unpack(&scratch, &root, log)?;
        for path in &self.files {
            let (found, kept) = (root.join(path), folder.join(path));
            fs::create_dir_all(kept.parent().unwrap_or(folder))?;
            // A folder keeps the links in it. A file that is named alone may be a link to one that is not kept.
            let outcome = if found.is_dir() { move_folder(&found, &kept) } else { fs::copy(&found, &kept).map(drop) };
            outcome.with_context(|| format!("cannot take {path} from {}", self.packages().join(" ")))?;
        }
        Ok(fs::remove_dir_all(scratch)?)
    }

    fn download(&self, scratch: &Path, log: &Log) -> Result<()> {
        let mirrors =
            answer(Command::new("apt-get").args(["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]))?;
        let mirror = mirrors.lines().next().context("apt knows no Debian mirror")?;
        let kind = if self.is_source() { "deb-src" } else { "deb" };
        let component = self.component.as_deref().unwrap_or("main");
        fs::create_dir_all(scratch.join("lists/partial"))?;
        let line = format!("{kind} [signed-by={KEYRING}] {mirror} {} {component}\n", self.release);
        fs::write(scratch.join("sources.list"), line)?;

        let apt_get = || {
            let mut command = Command::new("apt-get");
            for (key, path) in [("Etc::SourceList", "sources.list"), ("State::Lists", "lists"), ("Cache", "")] {
                command.arg("-o").arg(format!("Dir::{key}={}", scratch.join(path).display()));
            }
            for setting in ["Dir::Etc::SourceParts=-", "Dir::State::status=/dev/null", "Acquire::Languages=none"] {
                command.args(["-o", setting]);
            }
            if let Some(architecture) = self.architecture.as_ref().filter(|_| !self.is_source()) {
                command.arg("-o").arg(format!("APT::Architecture={architecture}"));
                command.arg("-o").arg(format!("APT::Architectures={architecture}"));
            }
            command.current_dir(scratch);
            command
        };
        log.run(apt_get().arg("update"))?;
        let action: &[&str] = if self.is_source() { &["source", "--download-only"] } else { &["download"] };
        log.run(apt_get().args(action).args(self.packages()))
    }

    fn unpack(&self, scratch: &Path, root: &Path, log: &Log) -> Result<()> {
        let is_archive = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".deb") || (name.contains(".orig.tar.") && !name.ends_with(".asc"))
        };
        let archives: Vec<PathBuf> = scratch.read_dir()?.flatten().map(|it| it.path()).filter(is_archive).collect();
        ensure!(!archives.is_empty(), "apt downloaded no package and no upstream source");
        fs::create_dir_all(root)?;
        for archive in archives {
            if self.is_source() {
                log.run(Command::new("tar").args(["--strip-components=1", "-xf"]).arg(archive).current_dir(root))?;
            } else {
                log.run(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(root))?;
            }
        }
        Ok(())
    }
}

/// `to` may already hold files that were named alone, which `from` has too.
fn move_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    if to.is_dir() {
        fs::remove_dir_all(to)?;
    }
    fs::rename(from, to)
}
