//! `explain`: what the last build of the crate in this folder did, from the records that it left.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use crate::console::print;
use crate::project::{Package, Project};
use crate::toolchain::Toolchain;

/// `[TRIPLE/]PROFILE`, below the folder of builds.
const PROFILES: [&str; 2] = ["*", "*/*"];

#[derive(clap::Args)]
pub(crate) struct Explain {
    /// Also list each source that was reused
    #[arg(long)]
    all: bool,
}

impl Explain {
    pub fn run(self) -> Result<bool> {
        let toolchain = Toolchain::here()?;
        let (package, project) = (Package::here(&toolchain)?, Project::read(&toolchain, &[], true)?);
        let builds = project.build_directory.unwrap_or(project.target_directory);
        let records = records(&builds, &package.name)?;
        let Some((_, newest)) = records.iter().max() else {
            bail!("kernwright has not built `{}` in {}; run `cargo build` first", package.name, builds.display());
        };
        // A script that makes several plans leaves a record of each.
        for (_, file) in records.iter().filter(|(_, file)| file.parent() == newest.parent()) {
            let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
            print(format_args!("{}\n", file.display()));
            for line in text.lines().filter(|line| self.all || !line.starts_with("reused")) {
                print(format_args!("  {line}\n"));
            }
        }
        Ok(true)
    }
}

/// Every record of `package`, after the time when it was written.
fn records(builds: &Path, package: &str) -> Result<Vec<(SystemTime, PathBuf)>> {
    let builds = glob::Pattern::escape(&builds.to_string_lossy());
    let hash = "[0-9a-f]".repeat(16);
    let mut found: Vec<(SystemTime, PathBuf)> = Vec::new();
    for profile in PROFILES {
        for separator in ['-', '/'] {
            let pattern = format!("{builds}/{profile}/build/{package}{separator}{hash}/out/records/*.txt");
            for file in glob::glob(&pattern)?.flatten() {
                found.push((file.metadata()?.modified()?, file));
            }
        }
    }
    Ok(found)
}
