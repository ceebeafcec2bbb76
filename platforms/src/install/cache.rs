//! The folder that holds installed packages, and the record of which are finished.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::log::Log;
use crate::progress::{self, Activity};

/// The folder that holds installed packages, one folder for each.
#[derive(Debug, Clone)]
pub struct Cache {
    root: PathBuf,
    /// A folder that the user named may hold other things, which must never be replaced.
    named: bool,
}

impl Cache {
    /// `KERNWRIGHT_CACHE`, or `.cache/kernwright` in the home folder. Nothing is created yet.
    pub fn locate() -> Result<Self> {
        match std::env::var_os("KERNWRIGHT_CACHE").filter(|folder| !folder.is_empty()) {
            Some(folder) => Ok(Self { root: std::path::absolute(folder)?.components().collect(), named: true }),
            None => {
                #[allow(deprecated, reason = "Rust 1.85 mended it, and 1.87 lifted the mark")]
                let home = std::env::home_dir().context("there is no home folder; set KERNWRIGHT_CACHE")?;
                Ok(Self { root: home.join(".cache/kernwright"), named: false })
            }
        }
    }

    /// The cache's own folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where the package `name` is, or will be.
    pub fn folder(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn state(&self, name: &str, extension: &str) -> PathBuf {
        self.root.join(".state").join(format!("{name}.{extension}"))
    }

    fn create(&self, name: &str, extension: &str) -> Result<File> {
        let path = self.state(name, extension);
        let file = fs::create_dir_all(self.root.join(".state")).and_then(|()| File::create(&path));
        let help = "set KERNWRIGHT_CACHE to a folder that you can write";
        file.with_context(|| format!("cannot write in {} ({help})", self.root.display()))
    }

    /// Starts the log of an installation.
    pub(crate) fn log(&self, name: &str) -> Result<Log> {
        Log::create(self.state(name, "log"))
    }

    /// Whether `name` was installed to the end, from this very recipe.
    pub(crate) fn has(&self, name: &str, recipe: &str) -> bool {
        self.folder(name).is_dir() && fs::read_to_string(self.state(name, "recipe")).is_ok_and(|done| done == recipe)
    }

    /// Fills the folder of `name`, which does not exist when `fill` starts, unless `recipe` already did.
    pub(crate) fn provide(&self, name: &str, recipe: &str, fill: impl FnOnce(&Path, &Log) -> Result<()>) -> Result<()> {
        if self.has(name, recipe) {
            return Ok(());
        }
        let _activity = Activity::start(format!("installing {name}"));
        let lock = self.create(name, "lock")?;
        fs4::FileExt::lock(&lock)?;
        if self.has(name, recipe) {
            return Ok(());
        }
        let started = Instant::now();
        let folder = self.folder(name);
        ensure!(
            !(self.named && folder.exists()) || self.state(name, "recipe").exists(),
            "{} was not made by kernwright\n  help: move it away, or set KERNWRIGHT_CACHE to another folder",
            folder.display()
        );
        // An empty record marks the folder as ours and unfinished.
        let mut record = self.create(name, "recipe")?;
        if folder.exists() {
            fs::remove_dir_all(&folder).with_context(|| format!("cannot replace {}", folder.display()))?;
        }
        fill(&folder, &self.log(name)?).with_context(|| format!("cannot install {name}"))?;
        record.write_all(recipe.as_bytes())?;
        progress::say(format!("installed {name} in {:.0} s", started.elapsed().as_secs_f64()));
        Ok(())
    }
}
