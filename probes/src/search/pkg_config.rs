//! Asks pkg-config about a package. Its libraries are then found and checked like any others.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::places::values_of;
use super::shouted;
use crate::{Machine, Version};

/// The variables that point pkg-config at a target.
const SETTINGS: [&str; 3] = ["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR"];

/// A `.pc` file.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Package {
    pub name: String,
    /// The folder of an install that holds it. Without one, it is wherever pkg-config finds it.
    pub folder: Option<PathBuf>,
}

/// What a package, with those that it requires, asks of its users.
#[derive(Clone, Default)]
pub(super) struct Usage {
    pub include_dirs: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    /// What follows each `-l`.
    pub libraries: Vec<String>,
    pub compile_flags: Vec<String>,
    /// Its other words for the linker, such as `-pthread` and whole paths.
    pub link_flags: Vec<String>,
    pub version: Option<Version>,
}

impl Package {
    /// The package `name`, if pkg-config may be asked where it is. Unless it is set up for the target, pkg-config answers
    /// for the host.
    pub fn anywhere(machine: &Machine, name: &str) -> Option<Self> {
        let mut is_set_up = machine.target_env("PKG_CONFIG").is_some();
        for variable in SETTINGS {
            is_set_up |= machine.target_env(variable).is_some();
        }
        if machine.is_cross() && !machine.target_env("PKG_CONFIG_ALLOW_CROSS").map_or(is_set_up, |allow| allow != "0") {
            return None;
        }
        if machine.env(&format!("{}_NO_PKG_CONFIG", shouted(name))).is_some() {
            return None;
        }
        Some(Self { name: name.to_owned(), folder: None })
    }

    pub fn usage(&self, machine: &Machine, is_static: bool) -> Option<Usage> {
        let ask = |questions: &[&str]| {
            let linkage: &[&str] = if is_static { &["--static"] } else { &[] };
            self.ask(machine, &[questions, linkage].concat())
        };
        let mut usage = if self.is_seen_by_the_crate(machine) {
            self.probe(machine, is_static)?
        } else {
            let flags = ask(&["--cflags-only-I", "--libs-only-L", "--libs-only-l"])?;
            let folders = |option| values_of(option, &flags).iter().map(|folder| machine.path(folder)).collect();
            let version = self.ask(machine, &["--modversion"]).unwrap_or_default().join(" ");
            Usage {
                include_dirs: folders("-I"),
                library_dirs: folders("-L"),
                libraries: values_of("-l", &flags).into_iter().map(String::from).collect(),
                version: Version::find_in(&version).filter(|_| !version.starts_with('-')),
                ..Usage::default()
            }
        };
        // The crate drops these, and cuts a macro's value at its first `=`.
        let mut flags = ask(&["--cflags-only-other"]).unwrap_or_default().into_iter();
        while let Some(flag) = flags.next() {
            match flag.strip_prefix("-isystem") {
                Some("") => usage.include_dirs.extend(flags.next().map(|folder| machine.path(&folder))),
                Some(folder) => usage.include_dirs.push(machine.path(folder)),
                None if ["-I", "-L", "-l"].iter().any(|option| flag.starts_with(option)) => {}
                None => usage.compile_flags.push(flag),
            }
        }
        usage.link_flags = ask(&["--libs-only-other"]).unwrap_or_default();
        Some(usage)
    }

    /// The macros on the file's own `Cflags` line, for when pkg-config is missing or lacks a package that it requires.
    pub fn written_macros(&self, machine: &Machine) -> Vec<String> {
        let text = self.file(machine).and_then(|file| machine.read(&file)).unwrap_or_default();
        let line = text.lines().find_map(|line| line.strip_prefix("Cflags:")).unwrap_or_default();
        shlex::Shlex::new(line).filter(|word| word.starts_with("-D") && !word.contains("${")).collect()
    }

    pub fn file(&self, machine: &Machine) -> Option<PathBuf> {
        let folder = self.folder.clone().or_else(|| self.path_in(machine, "pcfiledir"))?;
        Some(folder.join(format!("{}.pc", self.name)))
    }

    /// One of its variables that names a folder.
    pub fn path_in(&self, machine: &Machine, variable: &str) -> Option<PathBuf> {
        let words = self.ask(machine, &[&format!("--variable={variable}")])?;
        if words.is_empty() { None } else { Some(machine.path(&words.join(" "))) }
    }

    /// Whether the `pkg-config` crate would ask the same question. It reads the process's own variables, and refuses a
    /// cross build that only `PKG_CONFIG_PATH` sets up.
    fn is_seen_by_the_crate(&self, machine: &Machine) -> bool {
        let mut names = vec!["PATH".to_owned()];
        for variable in SETTINGS.iter().chain(&["PKG_CONFIG"]) {
            names.extend(machine.target_spellings(variable));
        }
        self.folder.is_none()
            && !machine.is_cross()
            && ["HOST", "TARGET"].iter().all(|name| machine.shares_with_process(name))
            && names.iter().all(|name| machine.shares_with_process(name))
    }

    fn probe(&self, machine: &Machine, is_static: bool) -> Option<Usage> {
        let mut config = pkg_config::Config::new();
        config.cargo_metadata(false).env_metadata(false).statik(is_static).arg("--");
        let name = self.name.clone();
        let library = machine.await_thread(std::thread::spawn(move || config.probe(&name).ok())).ok()??;
        let folders = |paths: &[PathBuf]| paths.iter().map(|path| machine.path(&path.to_string_lossy())).collect();
        Some(Usage {
            include_dirs: folders(&library.include_paths),
            library_dirs: folders(&library.link_paths),
            libraries: library.libs,
            version: Version::find_in(&library.version),
            ..Usage::default()
        })
    }

    /// The words of an answer. pkgconf escapes each byte of an accented letter, so they are split as bytes.
    fn ask(&self, machine: &Machine, questions: &[&str]) -> Option<Vec<String>> {
        let program = machine.target_env("PKG_CONFIG").unwrap_or_else(|| {
            let is_only_pkgconf =
                machine.which_unwatched("pkg-config").is_none() && machine.which_unwatched("pkgconf").is_some();
            if is_only_pkgconf { "pkgconf" } else { "pkg-config" }.to_owned()
        });
        let mut command = Command::new(program);
        command.env("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "1").env("PKG_CONFIG_ALLOW_SYSTEM_LIBS", "1");
        for variable in SETTINGS {
            match machine.target_env(variable) {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        if let Some(folder) = &self.folder {
            search_first(machine, folder, &mut command)?;
        }
        let output = machine.output_of(command.args(questions).args(["--", &self.name])).ok()?;
        if !output.status.success() {
            return None;
        }
        let words = shlex::bytes::split(&output.stdout)?;
        Some(words.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect())
    }
}

/// Has pkg-config look in an install's own `folder` before any other.
fn search_first(machine: &Machine, folder: &Path, command: &mut Command) -> Option<()> {
    let mut folders = vec![folder.to_owned(), super::prefix_of(machine, folder).join("share/pkgconfig")];
    folders.extend(machine.split_paths(&machine.target_env("PKG_CONFIG_PATH").unwrap_or_default()));
    command.env("PKG_CONFIG_PATH", std::env::join_paths(folders).ok()?);
    if machine.is_cross() && machine.target_env("PKG_CONFIG_LIBDIR").is_none() {
        command.env("PKG_CONFIG_LIBDIR", folder);
    }
    Some(())
}
