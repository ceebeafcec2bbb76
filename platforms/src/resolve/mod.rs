//! A platform on this machine: placeholders filled in, the user's own settings applied, and what is missing.

mod placeholders;

use std::collections::BTreeMap;
use std::env;

use anyhow::{Context, Result, anyhow, bail};
use kernwright_probes::{Machine, Request, Sdk};

use crate::install::{self, Package};
use crate::platform::{Catalogue, Platform, Reach, Row};
use crate::runner::{Kind, Runner};
use crate::stdlib::StdBuild;
use crate::toolchain::Toolchain;
use crate::{console, text};

/// Makes a dropped variant an error.
const STRICT: &str = "KERNWRIGHT_STRICT";

/// The error that makes a row `skipped`, where any other makes it `failed`.
#[derive(Debug, Clone)]
pub(crate) enum Skip {
    /// Something could be installed or set.
    Missing(String),
    /// The platform is not for this host or this crate.
    Unsuited(String),
}

impl std::fmt::Display for Skip {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Missing(reason) | Self::Unsuited(reason)) = self;
        formatter.write_str(reason)
    }
}

impl std::error::Error for Skip {}

pub(crate) struct Resolved {
    pub platform: Platform,
    /// The variables with which Cargo builds.
    pub build_env: BTreeMap<String, String>,
    /// Each row's runner, in the order of the rows.
    pub runners: Vec<Runner>,
    /// The user's settings that replaced the platform's.
    pub overridden: Vec<String>,
    /// Programs and files that are not on this machine.
    pub missing_tools: Vec<String>,
    /// The std to use, if the toolchain has none.
    pub std_build: Option<StdBuild>,
}

struct Resolver<'a> {
    platform: &'a Platform,
    catalogue: &'a Catalogue,
    toolchain: &'a Toolchain,
    sdk: Option<Sdk>,
    overridden: Vec<String>,
    missing_tools: Vec<String>,
}

/// An SDK that is not installed is a skip. One that the user named and that cannot serve is a failure.
fn find_sdk(name: &str, platform: &Platform) -> Result<Sdk> {
    let found = Request::new(name).needed_by(&platform.name).find(&Machine::real().target(&platform.target));
    found.map_err(|error| match error.is_not_installed() {
        true => anyhow!(Skip::Missing(format!("{}; {}", error.headline(), error.helps().join("; ")))),
        false => anyhow!("{}", error.to_string().trim_start_matches("error: ")),
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Resolved {
    pub fn new(platform: &Platform, catalogue: &Catalogue, toolchain: &Toolchain) -> Result<Self> {
        if let Some(preferred) = platform.prefer.as_ref().and_then(|name| catalogue.get(name)) {
            let (name, rows) = (platform.name.clone(), platform.rows.clone());
            match Self::new(&Platform { name, rows, prefer: None, ..preferred.clone() }, catalogue, toolchain) {
                Err(error) if error.is::<Skip>() => {}
                resolved => return resolved,
            }
        }
        if let Some(host) = platform.host.as_ref().filter(|&host| *host != toolchain.host) {
            bail!(Skip::Unsuited(format!("it works only on a host that is {host}")));
        }
        let mut platform = platform.clone();
        platform.target = platform.triple(toolchain).to_owned();
        let std_build = (!toolchain.has_std(&platform.target)).then(|| StdBuild::new(&platform, toolchain));
        let sdk = platform.sdk.as_ref().map(|name| find_sdk(name, &platform)).transpose()?;
        let mut resolver =
            Resolver { platform: &platform, catalogue, toolchain, sdk, overridden: vec![], missing_tools: vec![] };
        let build_env = resolver.build_env(std_build.as_ref())?;
        let runners: Vec<Runner> = platform.rows.iter().map(|row| resolver.runner(row)).collect::<Result<_>>()?;
        let Resolver { mut overridden, mut missing_tools, .. } = resolver;
        overridden.dedup();
        missing_tools.dedup();
        let cannot_run = platform.target != toolchain.host && runners.iter().all(|runner| runner.command.is_empty());
        if platform.reach == Reach::Test && cannot_run {
            platform.reach = Reach::Link;
        }
        Ok(Self { platform, build_env, runners, overridden, missing_tools, std_build })
    }

    /// Whether a variant or a device that should run, and does not, fails the row.
    pub fn is_strict(&self) -> bool {
        self.build_env[STRICT] != "0"
    }

    /// The packages that are wanted and not yet in the cache, in the order to install them.
    pub fn missing_packages(&self, toolchain: &Toolchain) -> Vec<(&String, &Package)> {
        let home_made = self.std_build.as_ref().is_some_and(|build| build.is_home_made(toolchain));
        let for_std = install::in_order(&self.platform.std.package).filter(|_| home_made);
        let wanted = install::in_order(&self.platform.package).chain(for_std);
        wanted.filter(|(name, package)| !package.is_installed(name, &toolchain.cache)).collect()
    }

    pub fn missing_std(&self, toolchain: &Toolchain) -> Option<&StdBuild> {
        self.std_build.as_ref().filter(|build| !build.is_done(toolchain))
    }

    /// Fails with a [`Skip`] that gives the remedy, unless everything is there.
    pub fn check_ready(&self, toolchain: &Toolchain) -> Result<()> {
        let mut missing = self.missing_tools.clone();
        missing.extend(self.missing_packages(toolchain).into_iter().map(|(name, _)| name.clone()));
        if self.missing_std(toolchain).is_some() {
            missing.push("the target's std".to_owned());
        }
        if missing.is_empty() {
            return Ok(());
        }
        let remedy = if missing == self.missing_tools && install::apt::missing(&self.platform.apt).is_empty() {
            "`setup` has no package for that, so install it or put it on PATH".to_owned()
        } else {
            format!("run `cargo {} setup {}`", console::subcommand(), self.platform.name)
        };
        bail!(Skip::Missing(format!("missing {}; {remedy}", missing.join(", "))))
    }
}

impl Platform {
    pub fn triple<'a>(&'a self, toolchain: &'a Toolchain) -> &'a str {
        if self.target == "host" { &toolchain.host } else { &self.target }
    }
}

impl Resolver<'_> {
    fn expand(&self, text: &str, cpu: Option<&str>) -> Result<String> {
        let sdk = || self.sdk.as_ref().with_context(|| format!("{text:?} needs the platform to name an `sdk`"));
        let missing = |reason: String| anyhow!(Skip::Missing(reason));
        placeholders::expand(text, |name| match (name.split_once(':').unwrap_or((name, "")), cpu) {
            (("cache", ""), _) => Ok(self.toolchain.cache.root().display().to_string()),
            (("project", ""), _) => Ok(self.catalogue.project.display().to_string()),
            (("cpu", ""), Some(cpu)) => Ok(cpu.to_owned()),
            (("sdk", ""), _) => Ok(sdk()?.root.display().to_string()),
            (("tool", tool), _) => match sdk()?.tools.get(tool) {
                Some(path) => Ok(path.display().to_string()),
                None => Err(missing(format!("the SDK in {} has no `{tool}`", sdk()?.root.display()))),
            },
            (("fact", fact), _) => {
                sdk()?.facts.get(fact).cloned().with_context(|| format!("the SDK has no fact `{fact}`"))
            }
            (("env", name), _) => variable(name).ok_or_else(|| missing(format!("set the variable {name}"))),
            _ => bail!(
                "`${{{name}}}` in {text:?} is unknown\n  help: use cache, project, sdk, tool:NAME, fact:NAME, env:NAME or, \
                 in a runner, cpu; `$${{` is a plain `${{`"
            ),
        })
    }

    fn expand_all(&self, texts: &[String], cpu: Option<&str>) -> Result<Vec<String>> {
        texts.iter().map(|text| self.expand(text, cpu)).collect()
    }

    /// Notes `name` if it is missing. A relative path becomes absolute, since tools run in other folders.
    fn require(&mut self, name: String) -> String {
        let is_path = name.contains(std::path::is_separator);
        let path = self.catalogue.project.join(&name);
        // rustc finds its own linker.
        let found = if is_path { path.exists() } else { name == "rust-lld" || which::which(&name).is_ok() };
        // What lies in the cache is accounted for by its package.
        if !found && !path.starts_with(self.toolchain.cache.root()) {
            self.missing_tools.push(name.clone());
        }
        if is_path { path.display().to_string() } else { name }
    }

    /// The user's value of a variable for this target, in either spelling that `cc` reads.
    fn users(&self, prefix: &str) -> Option<(String, String)> {
        let names = [format!("{prefix}_{}", self.platform.target), self.name_for_cc(prefix)];
        names.into_iter().find_map(|name| Some((name.clone(), variable(&name).or_else(|| self.configured(&name))?)))
    }

    fn configured(&self, name: &str) -> Option<String> {
        self.toolchain.env.get(name).map(|entry| entry.value.to_string_lossy().into_owned())
    }

    fn name_for_cc(&self, prefix: &str) -> String {
        format!("{prefix}_{}", self.platform.target.replace(['-', '.'], "_"))
    }

    fn build_env(&mut self, std_build: Option<&StdBuild>) -> Result<BTreeMap<String, String>> {
        let platform = self.platform;
        let mut env = BTreeMap::new();
        for (name, value) in &platform.env {
            match variable(name).or_else(|| self.configured(name)) {
                Some(_) => self.overridden.push(name.clone()),
                None => drop(env.insert(name.clone(), self.expand(value, None)?)),
            }
        }
        if !env.contains_key(STRICT) {
            let users = variable(STRICT).or_else(|| self.configured(STRICT));
            env.insert(STRICT.to_owned(), users.unwrap_or_else(|| "1".to_owned()));
        }
        self.c_tools(&mut env)?;
        self.rust_tools(&mut env, std_build)?;
        // Remote programs get their libraries staged beside them, so none may be pinned to a path here.
        if platform.runner.kind.is_remote() || variable("KERNWRIGHT_LINK").as_deref() == Some("portable") {
            env.insert("KERNWRIGHT_LINK".to_owned(), "portable".to_owned());
        }
        for name in self.expand_all(&platform.requires, None)? {
            self.require(name);
        }
        Ok(env)
    }

    fn c_tools(&mut self, env: &mut BTreeMap<String, String>) -> Result<()> {
        let platform = self.platform;
        let cflags = self.expand_all(&platform.cflags, None)?;
        let cxxflags = [self.expand_all(&platform.cxxflags, None)?, cflags.clone()].concat();
        let tools = [
            ("CC", &platform.cc, "CFLAGS", cflags),
            ("CXX", &platform.cxx, "CXXFLAGS", cxxflags),
            ("AR", &platform.ar, "ARFLAGS", Vec::new()),
        ];
        for (prefix, tool, flags_prefix, cflags) in tools {
            // The platform's flags are written for the platform's compiler, so they go when it does.
            if let Some((name, _)) = self.users(prefix) {
                if tool.is_some() {
                    self.overridden.push(name);
                }
                continue;
            }
            if let Some(tool) = tool {
                let tool = self.require(self.expand(tool, None)?);
                env.insert(self.name_for_cc(prefix), tool);
            }
            if cflags.is_empty() {
                continue;
            }
            let needs_quotes = cflags.iter().any(|flag| flag.contains(char::is_whitespace));
            if needs_quotes {
                env.insert("CC_SHELL_ESCAPED_FLAGS".to_owned(), "1".to_owned());
            }
            let quoted = needs_quotes || variable("CC_SHELL_ESCAPED_FLAGS").is_some();
            let ours = if quoted { text::quote_all(&cflags) } else { cflags.join(" ") };
            match self.users(flags_prefix) {
                Some((name, users)) => env.insert(name, format!("{ours} {users}")),
                None => env.insert(self.name_for_cc(flags_prefix), ours),
            };
        }
        Ok(())
    }

    fn rust_tools(&mut self, env: &mut BTreeMap<String, String>, std_build: Option<&StdBuild>) -> Result<()> {
        let platform = self.platform;
        let users = self.toolchain.settings(&platform.target)?;
        let mut flags = self.expand_all(&platform.rustflags, None)?;
        if let Some(build) = std_build {
            flags.push(format!("--sysroot={}", build.sysroot(self.toolchain).display()));
        }
        if users.linker.is_some() {
            if platform.linker.is_some() {
                self.overridden.push("linker".to_owned());
            }
        } else {
            flags.extend(self.expand_all(&platform.link_flags, None)?);
            if std_build.is_some_and(|build| build.is_home_made(self.toolchain)) {
                flags.extend(self.expand_all(&platform.std.link_flags, None)?);
            }
            if let Some(linker) = &platform.linker {
                let name = format!("CARGO_TARGET_{}_LINKER", platform.target.to_uppercase().replace(['-', '.'], "_"));
                env.insert(name, self.require(self.expand(linker, None)?));
            }
        }
        let is_this_cpu = platform.target == self.toolchain.host && platform.runner == Runner::default();
        for flag in users.rustflags.unwrap_or_default().flags {
            if is_this_cpu || !flag.ends_with("target-cpu=native") {
                flags.push(flag);
            } else if flag == "target-cpu=native" {
                // It was the value of a separate `-C`.
                flags.pop();
            }
        }
        env.insert("CARGO_ENCODED_RUSTFLAGS".to_owned(), flags.join("\x1f"));
        Ok(())
    }

    fn runner(&mut self, row: &Row) -> Result<Runner> {
        let mut runner = self.platform.runner.clone();
        if self.platform.reach != Reach::Test {
            return Ok(Runner::default());
        }
        let cpu = Some(row.cpu.as_str());
        runner.command = self.expand_all(&runner.command, cpu)?;
        runner.libraries = self.expand_all(&runner.libraries, cpu)?;
        for value in runner.env.values_mut().chain(&mut runner.host).chain(&mut runner.folder) {
            *value = self.expand(value, cpu)?;
        }
        for folder in &mut runner.libraries {
            *folder = self.catalogue.project.join(&folder).display().to_string();
        }
        if let Some(program) = runner.command.first_mut() {
            let folders = self.expand_all(&runner.path, cpu)?;
            let mut nearer = folders.iter().map(|folder| self.catalogue.project.join(folder).join(&program));
            if let Some(found) = nearer.find(|path| path.is_file()) {
                *program = found.display().to_string();
            }
        }
        // A runner for the host's own target is for running there, and cannot stand in for an emulator.
        let emulates_host = self.platform.target == self.toolchain.host && !runner.command.is_empty();
        let is_replaceable = runner.kind == Kind::Command && !emulates_host;
        if let (true, Some(users)) = (is_replaceable, self.toolchain.settings(&self.platform.target)?.runner) {
            let words = std::iter::once(users.path.into_os_string()).chain(users.args);
            runner.command = words.map(|word| word.to_string_lossy().into_owned()).collect();
            self.overridden.push("runner".to_owned());
        }
        if runner.command.is_empty() {
            runner.command.extend(runner.kind.client().map(str::to_owned));
        }
        if let Some(program) = runner.command.first_mut() {
            *program = self.require(program.clone());
        }
        Ok(runner)
    }
}
