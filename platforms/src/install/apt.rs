//! System packages, on Debian and its relatives.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Cache;
use crate::progress::Activity;

pub(super) fn check_name(name: &str) -> Result<()> {
    // apt reads a final `-` as a request to remove the package.
    let plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !name.ends_with('-')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.:".contains(letter));
    ensure!(plain, "{name:?} in `apt` is not the name of a Debian package");
    Ok(())
}

/// Those of `names` that are not installed. Without dpkg, that is all of them.
pub(crate) fn missing(names: &[String]) -> Vec<String> {
    if names.is_empty() {
        return Vec::new();
    }
    let format = "--showformat=${db:Status-Status} ${Package} ${Package}:${Architecture}\\n";
    let listing = Command::new("dpkg-query").args(["--show", format]).args(names).output();
    let listing = listing.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let installed: BTreeSet<&str> =
        listing.lines().filter_map(|line| line.strip_prefix("installed ")).flat_map(str::split_whitespace).collect();
    let wanted: BTreeSet<&String> = names.iter().collect();
    wanted.into_iter().filter(|name| !installed.contains(name.as_str())).cloned().collect()
}

/// Installs `names` as root, through `sudo` if need be.
pub(crate) fn install(names: &[String], cache: &Cache) -> Result<()> {
    let list = names.join(" ");
    ensure!(
        which::which("apt-get").is_ok(),
        "this system has no apt-get\n  help: install its equivalents of these Debian packages: {list}"
    );
    let by_hand = format!("help: ask an administrator to run `apt-get install {list}`");
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout == b"0\n");
    if !is_root {
        // Ask for the password now, before the output goes to a log.
        let mut sudo = Command::new("sudo");
        if !std::io::stdin().is_terminal() {
            sudo.arg("-n");
        }
        let allowed = sudo.arg("true").status().is_ok_and(|status| status.success());
        ensure!(allowed, "system packages need root, and `sudo` is missing or refused\n  {by_hand}");
    }
    let apt_get = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        if !is_root {
            command.arg("env");
        }
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=600"]);
        command
    };
    let _activity = Activity::start(format!("installing {} system packages", names.len()));
    let log = cache.log("apt")?;
    // One unreachable source fails the update, although the others may hold all that is wanted.
    let _ = log.run(apt_get().arg("update"));
    log.run(apt_get().args(["install", "--yes", "--no-install-recommends", "--no-remove"]).args(names))
        .with_context(|| format!("cannot install the system packages {list}"))
}
