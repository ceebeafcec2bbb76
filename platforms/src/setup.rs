//! `setup` and `platforms`: what each platform lacks, and installing it.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Result, bail};

use crate::install::{Package, apt};
use crate::platform::{Catalogue, Platform};
use crate::process::answer;
use crate::progress::say;
use crate::resolve::{Resolved, Skip};
use crate::stdlib::{Rustup, StdBuild};
use crate::toolchain::Toolchain;
use crate::{Table, console};

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// Platforms, CPU models or targets [default: all but those for real hardware]
    #[arg(value_name = "PLATFORM")]
    platforms: Vec<String>,
    /// Only say what would be installed
    #[arg(long)]
    dry_run: bool,
    /// Build each missing std from source, without trying rustup
    #[arg(long)]
    no_rustup: bool,
    /// Print a line of JSON for each platform
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// Print a line of JSON for each platform
    #[arg(long)]
    json: bool,
}

/// All that some platforms lack, each thing once.
#[derive(Default)]
struct Work {
    system: Vec<String>,
    packages: Vec<(String, Package)>,
    std: BTreeMap<String, StdBuild>,
}

impl Work {
    fn find(platforms: &[Platform], catalogue: &Catalogue, toolchain: &Toolchain) -> Result<Self> {
        let mut work = Self::default();
        // One that cannot be resolved has nothing to install, and the closing report says why.
        for resolved in platforms.iter().filter_map(|platform| Resolved::new(platform, catalogue, toolchain).ok()) {
            // Tools that the user got some other way are as good as the system's.
            if !resolved.missing_tools.is_empty() {
                work.system.extend(resolved.platform.apt.iter().cloned());
            }
            for (name, package) in resolved.missing_packages(toolchain) {
                match work.packages.iter().find(|(known, _)| known == name) {
                    Some((_, known)) if known != package => bail!("two platforms define [package.{name}] differently"),
                    Some(_) => {}
                    None => work.packages.push((name.clone(), package.clone())),
                }
            }
            work.std.extend(resolved.missing_std(toolchain).map(|build| (build.name.clone(), build.clone())));
        }
        let has_pip = || answer(Command::new("python3").args(["-m", "pip", "--version"])).is_ok();
        if work.packages.iter().any(|(_, package)| package.uses_pip()) && !has_pip() {
            work.system.push("python3-pip".to_owned());
        }
        work.system = apt::missing(&work.system);
        Ok(work)
    }

    fn announce(&self, toolchain: &Toolchain, rustup: &Rustup<'_>) {
        let mut table = Table::new(["  install", "how"]);
        if !self.system.is_empty() {
            table.row(["  system packages", &self.system.join(" ")]);
        }
        for (name, package) in &self.packages {
            table.row([format!("  {name}"), package.origin()]);
        }
        for build in self.std.values() {
            let built = format!("built from rust-src {}", toolchain.release);
            let how = if rustup.offers(&build.target) { format!("from rustup, or else {built}") } else { built };
            table.row([format!("  std for {}", build.target), how]);
        }
        say(format!("The cache is {}.\n{table}", toolchain.cache.root().display()));
    }

    fn is_empty(&self) -> bool {
        self.system.is_empty() && self.packages.is_empty() && self.std.is_empty()
    }
}

/// One failure leaves the other platforms worth finishing, and the closing report counts it.
fn go_on(result: Result<()>) {
    if let Err(error) = result {
        say(format!("error: {error:#}"));
    }
}

impl Setup {
    pub fn run(self) -> Result<bool> {
        let catalogue = Catalogue::load(&std::env::current_dir()?)?;
        let platforms = catalogue.select(&self.platforms)?;
        let toolchain = Toolchain::here()?;
        let work = Work::find(&platforms, &catalogue, &toolchain)?;
        if work.is_empty() {
            say("There is nothing to install.");
        } else {
            let mut rustup = Rustup::new(&toolchain, !self.no_rustup);
            work.announce(&toolchain, &rustup);
            if self.dry_run {
                return Ok(true);
            }
            if !work.system.is_empty() {
                go_on(apt::install(&work.system, &toolchain.cache));
            }
            work.std.values().for_each(|build| rustup.fetch(&build.target));
            // What rustup supplied no longer needs building, nor the packages that go with that.
            let work = Work::find(&platforms, &catalogue, &toolchain)?;
            let cache = &toolchain.cache;
            std::thread::scope(|scope| {
                scope.spawn(|| work.packages.iter().for_each(|(name, package)| go_on(package.install(name, cache))));
                work.std.values().for_each(|build| go_on(build.run(&toolchain, &mut rustup)));
            });
        }
        Ok(report(&platforms, &catalogue, &toolchain, self.json, self.platforms.is_empty()))
    }
}

impl List {
    pub fn run(self) -> Result<bool> {
        let catalogue = Catalogue::load(&std::env::current_dir()?)?;
        report(&catalogue.platforms, &catalogue, &Toolchain::here()?, self.json, true);
        Ok(true)
    }
}

/// Prints each platform's state, and returns whether all are ready.
fn report(platforms: &[Platform], catalogue: &Catalogue, toolchain: &Toolchain, json: bool, lenient: bool) -> bool {
    let mut table = Table::new(["platform", "target", "reach", "state"]);
    let mut all_ready = true;
    for platform in platforms {
        let resolved = Resolved::new(platform, catalogue, toolchain);
        let reach = resolved.as_ref().map_or(platform.reach, |resolved| resolved.platform.reach);
        let reach = format!("{reach:?}").to_lowercase();
        let gap = resolved.and_then(|resolved| resolved.check_ready(toolchain)).err();
        all_ready &= gap.as_ref().is_none_or(|gap| lenient && matches!(gap.downcast_ref(), Some(Skip::Unsuited(_))));
        let (target, gap) = (platform.triple(toolchain), gap.map(|gap| format!("{gap:#}")));
        table.row([&platform.name, target, &reach, gap.as_deref().unwrap_or("ready")]);
        if json {
            let rows: Vec<&String> = platform.rows.iter().map(|row| &row.name).collect();
            let line = serde_json::json!({
                "platform": platform.name, "description": platform.description, "target": target,
                "reach": reach, "rows": rows, "ready": gap.is_none(), "reason": gap,
            });
            console::print(format_args!("{line}\n"));
        }
    }
    if !json {
        console::print(table);
    }
    all_ready
}
