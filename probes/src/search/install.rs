//! One candidate root under inspection.

use std::path::{Path, PathBuf};

use super::pkg_config::{Package, Usage};
use super::places::{is_compilers_prefix, is_environment, is_system_root, prefix_of};
use super::{Description, Wanted};
use crate::{Library, Machine, Sdk, Target, Version};

/// The linker scripts of one install are read for no more files than this.
const SCRIPT_INPUT_LIMIT: usize = 1000;

/// One line of the report on an install.
struct Finding {
    part: String,
    verdict: String,
    is_fault: bool,
}

/// An SDK's module says where the parts would be; this finds them and keeps the evidence.
pub(crate) struct Install<'a> {
    pub machine: &'a Machine,
    pub wanted: &'a Wanted,
    pub description: &'a Description,
    pub sdk: Sdk,
    pub tool_dirs: Vec<PathBuf>,
    /// Where Windows DLLs are.
    pub dll_dirs: Vec<PathBuf>,
    /// Libraries that come from folders of their own, and from nowhere else.
    pub own_dirs: Vec<(String, Vec<PathBuf>)>,
    /// The libraries that the running system supplies.
    pub drivers: Vec<String>,
    /// The version, if no file gives one.
    pub fallback_version: Option<Version>,
    /// Next steps, should the search fail.
    pub advice: Vec<String>,
    /// Whether a part was built for another target.
    pub is_foreign: bool,
    /// Whether a variable that the user set is at fault, which ends the search.
    pub is_misnamed: bool,
    /// Whether the install is of use with no library at all.
    pub has_optional_libraries: bool,
    /// The host's folders in a cross build. They are only looked in to say that they were refused.
    pub(super) host_dirs: Vec<PathBuf>,
    /// Whether it must have the headers that every install of the SDK has.
    pub needs_headers: bool,
    /// Folders that become the install's if a part is in none of its own.
    pub(super) spare_include_dirs: Vec<PathBuf>,
    pub(super) spare_library_dirs: Vec<PathBuf>,
    pub(super) packages: Vec<(Package, Usage)>,
    /// For each linker script that was read, the libraries that it stands for.
    pub(super) scripts: Vec<Vec<Library>>,
    pub(super) script_inputs_left: usize,
    pub(super) listings: Vec<(PathBuf, Vec<String>)>,
    findings: Vec<Finding>,
}

impl<'a> Install<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        description: &'a Description,
        wanted: &'a Wanted,
        root: &Path,
        origin: &str,
    ) -> Self {
        let sdk = Sdk {
            name: description.name.clone(),
            title: description.title.clone(),
            root: root.to_owned(),
            origin: origin.to_owned(),
            fixture: if machine.is_fixture() { Some(machine.path("/")) } else { None },
            ..Sdk::default()
        };
        Self {
            machine,
            wanted,
            description,
            sdk,
            tool_dirs: Vec::new(),
            dll_dirs: Vec::new(),
            own_dirs: Vec::new(),
            drivers: Vec::new(),
            fallback_version: None,
            advice: Vec::new(),
            is_foreign: false,
            is_misnamed: false,
            has_optional_libraries: false,
            host_dirs: Vec::new(),
            needs_headers: !wanted.only_loads(),
            spare_include_dirs: Vec::new(),
            spare_library_dirs: Vec::new(),
            packages: Vec::new(),
            scripts: Vec::new(),
            script_inputs_left: SCRIPT_INPUT_LIMIT,
            listings: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn root(&self) -> PathBuf {
        self.sdk.root.clone()
    }

    pub fn target(&self) -> &'a Target {
        self.machine.platform()
    }

    /// Records a part that is in order.
    pub fn found(&mut self, part: &Path, verdict: &str) {
        let part = self.sdk.relative(part);
        if self.findings.iter().all(|known| known.part != part) {
            self.findings.push(Finding { part, verdict: verdict.to_owned(), is_fault: false });
        }
    }

    /// Records why the install cannot serve.
    pub fn fault(&mut self, part: &str, verdict: &str) {
        self.findings.retain(|known| known.part != part);
        self.findings.push(Finding { part: part.to_owned(), verdict: verdict.to_owned(), is_fault: true });
    }

    /// Records that `part` is in none of `folders`.
    pub fn lacks(&mut self, part: &str, folders: &[PathBuf]) {
        let folders: Vec<String> = folders.iter().map(|folder| self.sdk.relative(folder)).collect();
        self.fault(
            part,
            &if folders.is_empty() { "not found".into() } else { format!("not found in {}", folders.join(", ")) },
        );
    }

    pub fn fact(&mut self, name: &str, value: &str) {
        self.sdk.facts.insert(name.to_owned(), value.to_owned());
    }

    /// Takes `version` as the install's, unless it has one, and shows it beside the file that gave it.
    pub fn version_from(&mut self, file: &Path, version: Option<Version>) {
        if let (None, Some(version)) = (&self.sdk.version, version) {
            let part = self.sdk.relative(file);
            self.findings.retain(|known| known.part != part);
            self.found(file, &version.to_string());
            self.sdk.version = Some(version);
        }
    }

    /// Reads the version from a file below the root, after `label`.
    pub fn version_in(&mut self, file: &str, label: &str) {
        if self.sdk.version.is_none() {
            let file = self.sdk.root.join(file);
            self.version_from(&file, self.machine.read(&file).and_then(|text| Version::after(label, &text)));
        }
    }

    /// The version in the root's name.
    pub fn root_version(&self) -> Option<Version> {
        Version::find_in(crate::machine::resolved(&self.sdk.root).file_name()?.to_str()?)
    }

    pub fn add_include_dir(&mut self, folder: PathBuf) {
        if self.machine.has_folder(&folder) && !self.sdk.include_dirs.contains(&folder) {
            let mut prefixes =
                folder.ancestors().skip(1).take(if folder.ends_with(self.target().multiarch()) { 2 } else { 1 });
            if prefixes.any(|prefix| is_compilers_prefix(self.machine, prefix)) {
                self.sdk.system_include_dirs.push(folder.clone());
            }
            self.sdk.include_dirs.push(folder);
        }
    }

    pub fn add_library_dir(&mut self, folder: PathBuf) {
        let resolved = crate::machine::resolved;
        if self.is_hosts(&folder) {
            self.host_dirs.push(folder);
        } else if self.machine.has_folder(&folder)
            && self.sdk.library_dirs.iter().all(|known| resolved(known) != resolved(&folder))
        {
            self.sdk.library_dirs.push(folder);
        }
    }

    /// A static library does not say which system it is for, so the host's own folders serve only the host's system.
    pub(super) fn is_hosts(&self, folder: &Path) -> bool {
        let (target, host) = (self.target(), self.machine.host_platform());
        if (target.os == host.os && target.env == host.env) || target.format() != host.format() {
            return false;
        }
        let is_shared =
            is_system_root(self.machine, &prefix_of(self.machine, folder)) || is_environment(&self.sdk.origin);
        is_shared && !folder.iter().any(|name| *name == *target.multiarch())
    }

    /// Adds the customary folders below `prefix`.
    pub fn add_prefix(&mut self, prefix: &Path) {
        let (target, host) = (self.target(), self.machine.host_platform());
        self.add_include_dir(prefix.join("include"));
        self.tool_dirs.push(prefix.join("bin"));
        if target.os == "windows" {
            let names: &[&str] = match &*target.arch {
                "x86_64" => &["x64", "x86_64", "intel64"],
                "x86" => &["Win32", "x86"],
                _ => &["arm64"],
            };
            for name in names.iter().chain(&[""]) {
                let [libraries, dlls] = ["lib", "bin"].map(|part| prefix.join(part).join(name).components().collect());
                self.add_library_dir(libraries);
                self.dll_dirs.push(dlls);
            }
            return;
        }
        self.add_library_dir(prefix.join("lib").join(target.multiarch()));
        let plain = if target.pointer_width == 64 { ["lib", "lib64"] } else { ["lib32", "lib"] };
        for name in plain {
            self.add_library_dir(prefix.join(name));
        }
        self.add_library_dir(prefix.join("lib").join(&target.arch));
        if self.machine.is_cross() {
            self.host_dirs.extend([prefix.join("lib").join(host.multiarch()), prefix.join("lib64")]);
        }
    }

    /// A header, if one of the install's folders has it.
    pub fn header(&mut self, name: &str) -> Option<PathBuf> {
        let folders = self.sdk.include_dirs.iter().chain(&self.spare_include_dirs);
        let folder = folders.into_iter().find(|folder| self.machine.has_file(&folder.join(name)))?.clone();
        let path = folder.join(name);
        self.add_include_dir(folder);
        self.found(&path, "found");
        if self.sdk.headers.iter().all(|(known, _)| known != name) {
            self.sdk.headers.push((name.to_owned(), path.clone()));
        }
        Some(path)
    }

    /// Like [`Install::header`], and a fault if it is missing and headers are wanted.
    pub fn require_header(&mut self, name: &str) -> Option<PathBuf> {
        let header = self.header(name);
        if header.is_none() && self.needs_headers {
            if self.sdk.include_dirs.is_empty() {
                self.machine.has_folder(&self.sdk.root.join("include"));
            }
            self.lacks(name, &self.sdk.include_dirs.clone());
        }
        header
    }

    /// A program, if one of the install's folders has it.
    pub fn tool(&mut self, name: &str) -> Option<PathBuf> {
        if !self.sdk.tools.contains_key(name) {
            let program = self.tool_dirs.iter().find_map(|folder| self.machine.tool_in(folder, name))?;
            self.sdk.tools.insert(name.to_owned(), program);
        }
        self.sdk.tools.get(name).cloned()
    }

    /// Finds the parts that are asked for, and says whether the install serves.
    pub(super) fn inspect(&mut self) -> bool {
        let (description, wanted) = (self.description, self.wanted);
        (description.layout.arrange)(self);
        if self.sdk.is_named && !description.is_built_in {
            // The variable may name the very folder of the files, as a compiler's own or a build's.
            self.spare_include_dirs.push(self.root());
            self.spare_library_dirs.push(self.root());
        }
        self.read_own_packages();
        if let Some(file) = &description.version_file {
            self.version_in(file, "");
        }
        let macros: Vec<&str> = description.version_macros.iter().map(String::as_str).collect();
        for name in description.headers.iter().chain(&wanted.headers) {
            let Some(header) = self.require_header(name) else { continue };
            if self.sdk.version.is_none() && !macros.is_empty() {
                let text = self.machine.read(&header).unwrap_or_default();
                self.version_from(&header, Version::from_macros(&text, &macros));
            }
        }
        self.find_libraries();
        for name in &wanted.tools {
            match self.tool(name) {
                Some(program) => self.found(&program, "found"),
                None => self.lacks(name, &self.tool_dirs.clone()),
            }
        }
        if self.serves() {
            (description.layout.verify)(self);
            self.add_package_needs();
        }
        self.sdk.version = self.sdk.version.take().or(self.fallback_version.take());
        if let Some(wanted) = wanted.version() {
            match self.sdk.version.clone() {
                Some(version) if version.meets(wanted) => {}
                Some(version) => self.fault("version", &format!("{version}, but {wanted} is needed")),
                None => self.fault("version", &format!("not given by any file, but {wanted} is needed")),
            }
        }
        self.serves()
    }

    fn serves(&self) -> bool {
        self.findings.iter().all(|finding| !finding.is_fault)
    }

    /// The winner, with every part that it has.
    pub(super) fn into_sdk(mut self) -> Sdk {
        self.list_libraries();
        for name in &self.description.tools {
            self.tool(name);
        }
        self.sdk
    }

    pub(super) fn has_any_part(&self) -> bool {
        self.is_foreign || self.sdk.version.is_some() || self.findings.iter().any(|finding| !finding.is_fault)
    }

    pub(super) fn rows(&self) -> Vec<(String, String)> {
        self.findings.iter().map(|finding| (finding.part.clone(), finding.verdict.clone())).collect()
    }

    /// Why this install lost to `winner`.
    pub(super) fn reason_against(&self, winner: &Sdk) -> String {
        match (self.findings.iter().find(|finding| finding.is_fault), &self.sdk.version) {
            (Some(fault), _) => format!("{} {}", fault.part, fault.verdict),
            (None, Some(version)) if self.sdk.version < winner.version => format!("{version} is older"),
            (None, _) => "no newer".to_owned(),
        }
    }
}
