//! One `[package.NAME]` table: a download from a registry, or files made by commands.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::debian::Debian;
use super::{Cache, builtin};
use crate::log::Log;
use crate::progress::say;
use crate::text;

#[derive(Debug, Default, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Package {
    /// Requirements for `pip install --target`.
    pip: Vec<String>,
    /// Wheel tags, to fetch wheels of another machine.
    pip_platform: Vec<String>,
    /// Requirements for a virtual environment.
    venv: Vec<String>,
    /// Specifications for a conda-forge environment.
    conda: Vec<String>,
    no_deps: bool,
    debian: Option<Debian>,
    /// Whether a failed download only leaves the folder empty.
    optional: bool,
    /// Text files to write, by path.
    files: BTreeMap<String, String>,
    /// The name of more files to write, which come with this program.
    builtin: Option<String>,
    /// Commands to run in the package's folder.
    run: Vec<Vec<String>>,
    /// Variables for those commands.
    env: BTreeMap<String, String>,
    /// Files to copy in at the end: a path, and a pattern whose first match is taken.
    copy: BTreeMap<String, String>,
}

impl Package {
    pub fn conda_alone(specification: String) -> Self {
        Self { conda: vec![specification], no_deps: true, ..Self::default() }
    }

    fn requirements(&self) -> impl Iterator<Item = &String> {
        self.pip.iter().chain(&self.venv).chain(&self.conda)
    }

    pub fn is_download(&self) -> bool {
        self.requirements().next().is_some() || self.debian.is_some()
    }

    pub fn uses_pip(&self) -> bool {
        !(self.pip.is_empty() && self.venv.is_empty())
    }

    pub(super) fn check(&self) -> Result<()> {
        let sources = [&self.pip, &self.venv, &self.conda].into_iter().filter(|list| !list.is_empty()).count();
        ensure!(sources + self.debian.iter().len() <= 1, "give only one of `pip`, `venv`, `conda` and `debian`");
        self.debian.iter().try_for_each(Debian::check)?;
        self.builtin_files()?;
        ensure!(
            *self != Self::default(),
            "it is empty: give `pip`, `venv`, `conda`, `debian`, `files`, `run` or `copy`"
        );
        ensure!(self.pip_platform.is_empty() || !self.pip.is_empty(), "`pip_platform` needs `pip`");
        ensure!(self.run.iter().all(|command| !command.is_empty()), "a command in `run` is empty");
        for requirement in self.requirements() {
            ensure!(!requirement.starts_with('-'), "{requirement:?} is an option, not a package");
        }
        self.files.keys().chain(self.copy.keys()).try_for_each(|path| super::check_inside(path))
    }

    /// Where the package comes from, for people.
    pub fn origin(&self) -> String {
        let list = self.requirements().cloned().collect::<Vec<_>>().join(" ");
        match &self.debian {
            Some(debian) => debian.origin(),
            None if self.uses_pip() => format!("{list} from PyPI"),
            None if self.is_download() => format!("{list} from conda-forge"),
            None => "made here".to_owned(),
        }
    }

    /// Unset keys are left out, so that a release with more keys keeps what is installed.
    fn recipe(&self) -> String {
        let table = |package: &Self| toml::Table::try_from(package).expect("a package is a table");
        let (mut set, unset) = (table(self), table(&Self::default()));
        set.retain(|key, value| unset.get(key) != Some(value));
        if let Ok(files @ [_, ..]) = self.builtin_files() {
            set.insert("builtin".to_owned(), text::digest(&files).into());
        }
        set.to_string()
    }

    fn builtin_files(&self) -> Result<&'static [(&'static str, &'static str)]> {
        self.builtin.as_deref().map_or(Ok(&[]), builtin::files)
    }

    pub fn is_installed(&self, name: &str, cache: &Cache) -> bool {
        cache.has(name, &self.recipe())
    }

    pub fn install(&self, name: &str, cache: &Cache) -> Result<()> {
        cache.provide(name, &self.recipe(), |folder, log| match self.download(folder, log) {
            Ok(()) => self.make(folder, cache, log),
            Err(error) if self.optional => {
                say(format!("note: doing without {name}; remove {} to try again: {error:#}", folder.display()));
                let _ = fs::remove_dir_all(folder);
                Ok(fs::create_dir_all(folder)?)
            }
            Err(error) => Err(error),
        })
    }

    fn download(&self, folder: &Path, log: &Log) -> Result<()> {
        let no_deps = self.no_deps.then_some("--no-deps");
        if let Some(debian) = &self.debian {
            debian.fetch(folder, log)?;
        } else if !self.conda.is_empty() {
            let help = "install micromamba, a single file that needs no root";
            let mut conda = Command::new(first_program(&["micromamba", "mamba", "conda"], help)?);
            conda.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
            log.run(conda.arg(folder).args(no_deps).args(&self.conda))?;
        } else if self.uses_pip() {
            let help = "install Python 3 with pip and venv (on Debian, python3-pip and python3-venv)";
            let mut python = first_program(&["python3", "python"], help)?;
            if !self.venv.is_empty() {
                log.run(Command::new(&python).args(["-m", "venv"]).arg(folder)).context(help)?;
                python = folder.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" });
            }
            let mut pip = Command::new(python);
            pip.args(["-m", "pip", "install", "--no-input", "--no-compile"]).args(no_deps);
            if self.venv.is_empty() {
                pip.arg("--target").arg(folder);
            }
            for tag in &self.pip_platform {
                pip.args(["--only-binary=:all:", "--platform", tag]);
            }
            log.run(pip.args(self.requirements()))?;
        }
        Ok(fs::create_dir_all(folder)?)
    }

    fn make(&self, folder: &Path, cache: &Cache, log: &Log) -> Result<()> {
        let place = |path: &str| -> Result<PathBuf> {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            Ok(path)
        };
        let root = cache.root().to_string_lossy();
        let expand = |text: &String| text.replace("${cache}", &root);
        for (path, contents) in self.builtin_files()? {
            fs::write(place(path)?, contents)?;
        }
        for (path, contents) in &self.files {
            fs::write(place(path)?, contents)?;
        }
        for words in &self.run {
            let mut command = Command::new(expand(&words[0]));
            command.args(words[1..].iter().map(expand)).current_dir(folder);
            log.run(command.envs(self.env.iter().map(|(name, value)| (name, expand(value)))))?;
        }
        for (path, pattern) in &self.copy {
            let base = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
            let full = base.join(pattern.replace("${cache}", &glob::Pattern::escape(&root)));
            let found = glob::glob(&full.to_string_lossy())?.next();
            let found = found.with_context(|| format!("no file matches `{pattern}`"))??;
            fs::copy(&found, place(path)?).with_context(|| format!("cannot copy {}", found.display()))?;
        }
        Ok(())
    }
}

fn first_program(names: &[&str], help: &str) -> Result<PathBuf> {
    let found = names.iter().find_map(|name| which::which(name).ok());
    found.with_context(|| format!("none of {} is on PATH\n  help: {help}", names.join(", ")))
}
