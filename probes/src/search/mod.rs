//! The search, the choice and the report, for every SDK.
//!
//! Roots are tried in this order: `KERNWRIGHT_<SDK>_ROOT`, the SDK's own variables, the active Python and conda
//! environments, `PATH`, pkg-config, the usual places, the compiler's own folders. A root that a variable names is final.
//! The others come in groups; the first group with an install that fits ends the search, and its newest such install wins.

mod compiler_folders;
mod description;
mod install;
mod libraries;
mod packages;
mod pkg_config;
mod places;
mod report;
mod script;
mod wanted;

use std::path::{Path, PathBuf};

pub use description::Description;
pub(crate) use description::{StaticNeeds, above_bin, names, prefix_roots, shouted};
pub(crate) use install::Install;
pub(crate) use libraries::library_name;
pub(crate) use places::{
    apple_sdk, environments, expand, is_environment, is_system_root, prefix_of, python_packages, system_roots,
    values_of,
};
pub(crate) use wanted::{Wanted, WantedLibrary};

use crate::machine::resolved;
use compiler_folders::CompilerFolders;
use pkg_config::Package;

use crate::{Machine, Result, Sdk};

/// The origin of an install that nothing but its place led to.
pub(crate) const USUAL_PLACE: &str = "usual place";

/// Whether `-l<name>` is a part of the C library or of the compiler's runtime, which only the linker may choose.
pub(crate) fn is_c_library(name: &str) -> bool {
    ["c", "m", "dl", "pthread", "rt", "util", "gcc", "gcc_s", "gcc_eh", "System"].contains(&name)
}

struct Search<'a> {
    machine: &'a Machine,
    description: &'a Description,
    wanted: &'a Wanted,
    /// Whether an install with libraries and no headers serves.
    takes_libraries_alone: bool,
    /// Every install that was looked at and is not the winner.
    losers: Vec<Install<'a>>,
    seen: Vec<PathBuf>,
    missing: Vec<String>,
}

pub(crate) fn find(machine: &Machine, description: &Description, wanted: &Wanted) -> Result<Sdk> {
    // A description of the user's own names its headers because they are needed.
    let needs_only_libraries = wanted.only_links() && description.is_built_in;
    let named = named_roots(machine, description);
    let mut search = Search::new(machine, description, wanted, needs_only_libraries && !named.is_empty());
    let mut sdk = match named.split_first() {
        Some((first, others)) => search.named(first, others)?,
        None => {
            // A whole install comes before stray libraries, which do not turn an optional SDK on.
            let mut found = search.unnamed();
            if found.is_none() && needs_only_libraries && !wanted.is_optional && search.met_headerless_install() {
                found = Search::new(machine, description, wanted, true).unnamed();
            }
            found.ok_or_else(|| search.not_installed())?
        }
    };
    let root = sdk.root.clone();
    for loser in search.losers.iter().filter(|loser| loser.has_any_part() && loser.sdk.root != root) {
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

/// The variables that name a root, strongest first, with their values.
fn named_roots(machine: &Machine, description: &Description) -> Vec<(String, String)> {
    if let Some(own) = machine.first_env(&machine.target_spellings(&description.root_variable())) {
        return vec![own];
    }
    let mut named = Vec::new();
    for variable in &description.variables {
        // As with `cc`, this one has a spelling for each target.
        let spellings =
            if variable == "NVCC" { machine.target_spellings(variable).to_vec() } else { vec![variable.clone()] };
        named.extend(machine.first_env(&spellings));
    }
    named
}

impl<'a> Search<'a> {
    fn new(
        machine: &'a Machine,
        description: &'a Description,
        wanted: &'a Wanted,
        takes_libraries_alone: bool,
    ) -> Self {
        let (losers, seen, missing) = (Vec::new(), Vec::new(), Vec::new());
        Self { machine, description, wanted, takes_libraries_alone, losers, seen, missing }
    }

    fn install(&self, root: &Path, origin: &str) -> Install<'a> {
        let mut install = Install::new(self.machine, self.description, self.wanted, root, origin);
        install.needs_headers &= !self.takes_libraries_alone;
        install
    }

    fn met_headerless_install(&self) -> bool {
        self.losers.iter().any(|loser| loser.sdk.headers.is_empty() && !loser.sdk.linked.is_empty())
    }

    /// The program that a variable such as `CUDACXX` names.
    fn program_named(&self, variable: &str, value: &str) -> Option<PathBuf> {
        if variable.ends_with("CXX") || variable.contains("NVCC") { self.machine.which(value) } else { None }
    }

    /// The folders in a variable's value. Nix keeps each part of an SDK apart, and lists them as CMake does.
    fn folders_named(&self, value: &str) -> Vec<PathBuf> {
        let whole = self.machine.path(value);
        if self.machine.is_folder(&whole) {
            return vec![whole];
        }
        value.split_terminator(';').filter(|part| !part.is_empty()).map(|part| self.machine.path(part)).collect()
    }

    /// The roots that a variable's value stands for.
    fn roots_named(&self, variable: &str, value: &str) -> Vec<PathBuf> {
        let mut folders = self.folders_named(value);
        folders.truncate(1);
        if let Some(program) = self.program_named(variable, value) {
            folders = self.prefixes_of(&program);
        }
        folders.iter().flat_map(|folder| (self.description.layout.roots_in)(self.machine, folder)).collect()
    }

    /// The prefix that a program's file lies in, and then the one that it is linked into, as in a profile of Nix.
    fn prefixes_of(&self, program: &Path) -> Vec<PathBuf> {
        let mut prefixes = vec![(self.description.layout.root_of)(self.machine, program)];
        if let Some(linked_into) = program.ancestors().nth(2) {
            if resolved(program) != program && !is_system_root(self.machine, linked_into) {
                prefixes.push(linked_into.to_owned());
            }
        }
        prefixes
    }

    fn named(&mut self, (variable, value): &(String, String), others: &[(String, String)]) -> Result<Sdk> {
        let mut installs = self.installs_at(variable, &self.roots_named(variable, value));
        for install in &mut installs {
            install.sdk.is_named = true;
            for part in self.folders_named(value).iter().skip(1) {
                install.add_prefix(part);
            }
            if let (Some(program), Some(tool)) = (self.program_named(variable, value), self.description.tools.first()) {
                install.sdk.tools.insert(tool.clone(), program);
            }
        }
        let mut sdk = self.choose(installs).ok_or_else(|| self.named_root_fails(variable, value))?;
        for (other, other_value) in others {
            let roots = [self.roots_named(other, other_value), self.folders_named(other_value)].concat();
            if !roots.iter().any(|root| resolved(root) == resolved(&sdk.root)) {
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
        for (variable, folder) in environments(machine) {
            if let Some(sdk) = self.best_in(variable, &[folder]) {
                return Some(sdk);
            }
        }
        if let Some(sdk) = self.on_path().or_else(|| self.through_pkg_config()) {
            return Some(sdk);
        }
        for group in &description.places {
            // The compiler puts the folders that it is given before the system's.
            if group.iter().any(|pattern| pattern == "$SYSTEM") {
                if let Some(sdk) = self.among(&CompilerFolders::from_variables(machine)) {
                    return Some(sdk);
                }
            }
            let folders: Vec<PathBuf> = group.iter().flat_map(|pattern| expand(machine, pattern)).collect();
            // It takes the first of the system's headers, whichever is newer.
            let is_in_turn = !description.is_built_in && *group == ["$SYSTEM"];
            for rivals in folders.chunks(if is_in_turn { 1 } else { usize::MAX }) {
                if let Some(sdk) = self.best_in(USUAL_PLACE, rivals) {
                    return Some(sdk);
                }
            }
        }
        if description.is_built_in {
            self.best_in(USUAL_PLACE, &(description.layout.last_places)(machine))
        } else {
            self.among(&CompilerFolders::built_in(machine))
        }
    }

    fn on_path(&mut self) -> Option<Sdk> {
        let tool = self.description.tools.first()?;
        for folder in self.machine.search_path() {
            let Some(program) = self.machine.tool_in(&folder, tool) else { continue };
            for prefix in self.prefixes_of(&program) {
                if let Some(sdk) = self.best_in("PATH", &[prefix]) {
                    return Some(sdk);
                }
            }
        }
        None
    }

    fn through_pkg_config(&mut self) -> Option<Sdk> {
        let package = Package::anywhere(self.machine, self.description.pkg_config.as_ref()?)?;
        let usage = package.usage(self.machine, false)?;
        let known = match usage.library_dirs.first().or(usage.include_dirs.first()) {
            Some(folder) => folder.clone(),
            None => package.file(self.machine)?.parent()?.to_owned(),
        };
        let mut install = self.install(&prefix_of(self.machine, &known), "pkg-config");
        install.start_from(package, usage);
        self.choose(vec![install])
    }

    /// The install around the first of the compiler's folders that holds a wanted library, or else a wanted header.
    fn among(&mut self, folders: &CompilerFolders) -> Option<Sdk> {
        let has_libraries = !self.wanted.link.is_empty() || !self.wanted.load.is_empty();
        let header = self.description.headers.iter().chain(&self.wanted.headers).next();
        for folder in if has_libraries { &folders.libraries } else { &folders.includes } {
            let mut install = self.install(&prefix_of(self.machine, &folder.path), folder.origin);
            if has_libraries && !folder.path.ends_with("stubs") && install.may_hold_a_library(&folder.path) {
                install.add_library_dir(folder.path.clone());
            } else if !has_libraries && header.is_some_and(|name| self.machine.is_file(&folder.path.join(name))) {
                install.add_include_dir(folder.path.clone());
            } else {
                continue;
            }
            install.sdk.is_toolchains = true;
            install.spare_library_dirs = folders.libraries.iter().map(|folder| folder.path.clone()).collect();
            // Another prefix that has the library has headers of its own release.
            for include in &folders.includes {
                let prefix = prefix_of(self.machine, &include.path);
                if !install.may_hold_a_library(&prefix.join("lib")) || prefix == install.sdk.root {
                    install.spare_include_dirs.push(include.path.clone());
                }
                if folders.are_built_in {
                    install.sdk.system_include_dirs.push(include.path.clone());
                }
            }
            if let Some(sdk) = self.choose(vec![install]) {
                return Some(sdk);
            }
        }
        None
    }

    fn best_in(&mut self, origin: &str, folders: &[PathBuf]) -> Option<Sdk> {
        let roots_in = self.description.layout.roots_in;
        let roots: Vec<PathBuf> = folders.iter().flat_map(|folder| roots_in(self.machine, folder)).collect();
        let mut installs = self.installs_at(origin, &roots);
        if origin == "PREFIX" {
            let tools = self.machine.env_path("BUILD_PREFIX");
            for install in &mut installs {
                install.tool_dirs.extend(tools.iter().map(|prefix| prefix.join("bin")));
            }
        }
        self.choose(installs)
    }

    /// An install for each of `roots` that exists and was not met before.
    fn installs_at(&mut self, origin: &str, roots: &[PathBuf]) -> Vec<Install<'a>> {
        let mut installs = Vec::new();
        for root in roots {
            if !self.machine.has_folder(root) {
                self.missing.push(root.display().to_string());
            } else if !self.seen.contains(&resolved(root)) {
                self.seen.push(resolved(root));
                installs.push(self.install(root, origin));
            }
        }
        installs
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
}
