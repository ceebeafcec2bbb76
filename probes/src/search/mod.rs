//! The search, the choice and the report, for every SDK.
//!
//! Roots are tried in this order: `KERNWRIGHT_<SDK>_ROOT`, the SDK's own variables, the active Python and conda
//! environments, `PATH`, pkg-config, the usual places. A root that a variable names is final. The others come in groups;
//! the first group with an install that fits ends the search, and its newest such install wins.

mod description;
mod install;
mod libraries;
mod pkg_config;
mod places;
mod wanted;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use description::Description;
pub(crate) use description::{StaticNeeds, above_bin, names, prefix_roots, shouted};
pub(crate) use install::Install;
pub(crate) use places::{expand, is_system_root, python_packages};
pub(crate) use wanted::{Wanted, WantedLibrary};

use crate::machine::resolved;
use crate::sdk::columns;
use crate::{Error, Machine, Result, Sdk};

/// The variables that name an active environment. A Python one may be active within a conda one.
pub(crate) const ENVIRONMENTS: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];

struct Search<'a> {
    machine: &'a Machine,
    description: &'a Description,
    wanted: &'a Wanted,
    /// Every install that was looked at and is not the winner.
    losers: Vec<Install<'a>>,
    seen: Vec<PathBuf>,
    missing: Vec<String>,
}

pub(crate) fn find(machine: &Machine, description: &Description, wanted: &Wanted) -> Result<Sdk> {
    let mut search = Search { machine, description, wanted, losers: Vec::new(), seen: Vec::new(), missing: Vec::new() };
    let own = machine.first_env(&machine.target_spellings(&description.root_variable()));
    let customary = || {
        let spellings = description.variables.iter().map(|name| machine.first_env(std::slice::from_ref(name)));
        spellings.flatten().collect()
    };
    let named: Vec<(String, String)> = own.map_or_else(customary, |own| vec![own]);
    let mut sdk = match named.split_first() {
        Some((first, others)) => search.named(first, others)?,
        None => search.unnamed().ok_or_else(|| search.not_installed())?,
    };
    for loser in search.losers.iter().filter(|loser| loser.has_any_part()) {
        sdk.passed_over.push((loser.root(), loser.reason_against(&sdk)));
    }
    if !is_system_root(machine, &sdk.root) {
        machine.watch_link(&sdk.root);
        if machine.is_fixture() {
            machine.mask_folder(&shouted(&sdk.name), &sdk.root);
        }
    }
    Ok(sdk)
}

impl<'a> Search<'a> {
    /// The roots that a variable's value stands for. It may name a program, as `CUDACXX` does.
    fn roots_named(&self, variable: &str, value: &str) -> Vec<PathBuf> {
        let layout = self.description.layout;
        let program = variable.ends_with("CXX").then(|| self.machine.which(value)).flatten();
        let folder =
            program.map_or_else(|| self.machine.path(value), |program| (layout.root_of)(self.machine, &program));
        (layout.roots_in)(self.machine, &folder)
    }

    fn named(&mut self, (variable, value): &(String, String), others: &[(String, String)]) -> Result<Sdk> {
        let roots = self.roots_named(variable, value);
        let mut sdk = self.best_of(variable, &roots).ok_or_else(|| self.named_root_fails(variable, value))?;
        for (other, other_value) in others {
            if !self.roots_named(other, other_value).iter().any(|root| resolved(root) == resolved(&sdk.root)) {
                sdk.warnings.push(format!(
                    "{variable} and {other} name different {} installs; {variable} is used\n\
                     {variable} = {value}\n{other} = {other_value}",
                    sdk.title
                ));
            }
        }
        Ok(sdk)
    }

    fn unnamed(&mut self) -> Option<Sdk> {
        let (machine, description) = (self.machine, self.description);
        if let Some(sdk) = self.best_in("beside the SDK that it extends", &description.first_places) {
            return Some(sdk);
        }
        for variable in ENVIRONMENTS {
            if let Some(sdk) = self.best_in(variable, machine.env_path(variable).as_slice()) {
                return Some(sdk);
            }
        }
        if let Some(tool) = description.tools.first() {
            for folder in machine.search_path() {
                let Some(program) = machine.tool_in(&folder, tool) else { continue };
                if let Some(sdk) = self.best_in("PATH", &[(description.layout.root_of)(machine, &program)]) {
                    return Some(sdk);
                }
            }
        }
        if let Some(package) = description.pkg_config.as_ref().and_then(|name| pkg_config::ask(machine, name)) {
            let mut install = Install::new(machine, description, self.wanted, &package.root, "pkg-config");
            package.describe(&mut install);
            if let Some(sdk) = self.choose(vec![install]) {
                return Some(sdk);
            }
        }
        for group in &description.places {
            let folders: Vec<PathBuf> = group.iter().flat_map(|pattern| expand(machine, pattern)).collect();
            if let Some(sdk) = self.best_in("usual place", &folders) {
                return Some(sdk);
            }
        }
        self.best_in("usual place", &(description.layout.last_places)(machine))
    }

    fn best_in(&mut self, origin: &str, folders: &[PathBuf]) -> Option<Sdk> {
        let roots_in = self.description.layout.roots_in;
        let roots: Vec<PathBuf> = folders.iter().flat_map(|folder| roots_in(self.machine, folder)).collect();
        self.best_of(origin, &roots)
    }

    fn best_of(&mut self, origin: &str, roots: &[PathBuf]) -> Option<Sdk> {
        let mut installs = Vec::new();
        for root in roots {
            if !self.machine.has_folder(root) {
                self.missing.push(root.display().to_string());
            } else if !self.seen.contains(&resolved(root)) {
                self.seen.push(resolved(root));
                installs.push(Install::new(self.machine, self.description, self.wanted, root, origin));
            }
        }
        self.choose(installs)
    }

    /// The newest of `installs` that fits; of equals, the first.
    fn choose(&mut self, mut installs: Vec<Install<'a>>) -> Option<Sdk> {
        let mut best: Option<usize> = None;
        for index in 0..installs.len() {
            if installs[index].inspect()
                && best.is_none_or(|best| installs[index].sdk.version > installs[best].sdk.version)
            {
                best = Some(index);
            }
        }
        let winner = best.map(|best| installs.remove(best).into_sdk());
        for install in installs {
            // pkg-config often leads to a root that is also a usual place.
            if self.losers.iter().all(|known| known.sdk.root != install.sdk.root || known.rows() != install.rows()) {
                self.losers.push(install);
            }
        }
        winner
    }

    fn error(&self, outcome: &str, details: &str) -> Error {
        let mut wanted = self.description.title.clone();
        if let Some(requirement) = self.wanted.version() {
            wanted += &format!(" {requirement}");
        }
        let needed_by = self.wanted.needed_by.clone().unwrap_or_else(|| self.machine.package().0);
        Error::new(format!("{wanted} is needed by `{needed_by}`, and {outcome}")).detail(self.machine.shown(details))
    }

    fn named_root_fails(&self, variable: &str, value: &str) -> Error {
        let mut details = format!("{variable} = {}\n", value.replace('\n', "\\n"));
        let named = self.machine.path(value);
        for loser in &self.losers {
            if loser.sdk.root != named {
                details += &format!("  {}\n", loser.sdk.root.display());
            }
            details += &columns(if loser.sdk.root == named { "  " } else { "    " }, &loser.rows());
        }
        let unlisted = self.machine.listing_error(&named);
        let is_denied = unlisted.as_ref().is_some_and(|cause| cause.kind() == ErrorKind::PermissionDenied);
        if self.losers.is_empty() || is_denied {
            details += &format!("  {}\n", why_no_folder(&named, unlisted));
        }
        let target = self.machine.platform();
        let wanted = if self.losers.iter().any(|loser| loser.is_foreign) {
            format!("an SDK for {}", target.triple)
        } else {
            "the root of an SDK that has what is needed".to_owned()
        };
        let error = self.error("the SDK you named cannot be used", &details);
        self.with_advice(error.help(format!("name {wanted}, or unset the variable to search")))
    }

    fn not_installed(&self) -> Error {
        let description = self.description;
        let mut details =
            format!("not set: {}\n", [&[description.root_variable()], &description.variables[..]].concat().join(", "));
        let mut empty = self.missing.clone();
        for loser in &self.losers {
            if loser.has_any_part() {
                details +=
                    &format!("{} ({})\n{}", loser.sdk.root.display(), loser.sdk.origin, columns("  ", &loser.rows()));
            } else {
                empty.push(loser.sdk.root.display().to_string());
            }
        }
        if !empty.is_empty() {
            details += &format!("nothing of it in: {}\n", empty.join(", "));
        }
        let error = self.error(&format!("no install serves {}", self.machine.platform().triple), &details);
        let naming = format!("name its root in {}", description.root_variable());
        let help = description
            .remedy
            .as_ref()
            .map_or(format!("install it, or {naming}"), |how| format!("{how},\nor {naming}"));
        let error = self.with_advice(error.help(help));
        if self.losers.iter().any(|loser| loser.is_misnamed) { error } else { error.not_installed() }
    }

    fn with_advice(&self, mut error: Error) -> Error {
        let advice = self.losers.iter().flat_map(|loser| loser.advice.iter().cloned());
        for help in advice.chain((self.description.layout.hint)(self.machine)) {
            let help = self.machine.shown(&help);
            if !error.helps().contains(&help) {
                error = error.help(help);
            }
        }
        error
    }
}

fn why_no_folder(path: &Path, unlisted: Option<std::io::Error>) -> String {
    match unlisted {
        Some(cause) if cause.kind() == ErrorKind::NotFound => format!("there is no folder {}", path.display()),
        Some(cause) => format!("{} cannot be read as a folder: {cause}", path.display()),
        None => "the folder holds no install".to_owned(),
    }
}
