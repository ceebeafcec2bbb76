//! The only way to the environment: variables, files and tools. Reading through it records the rerun trigger.
#![allow(clippy::disallowed_methods, reason = "this is the way that everything else takes")]

mod compiler;
mod cxx_runtime;
mod files;
#[cfg(feature = "sdks")]
mod generator;
#[cfg(feature = "sdks")]
mod installs;
mod kept;
mod process;
mod remembered;
mod settings;
mod toolchain;
mod trial;
mod watch;

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

pub use compiler::{Compiler, Family, Language};
#[cfg(feature = "sdks")]
pub(crate) use files::{read_bytes, resolved};
#[cfg(feature = "sdks")]
pub use generator::Generated;
pub use process::Answer;
pub use remembered::Sample;
#[cfg(feature = "sdks")]
pub(crate) use toolchain::Toolchain;
pub use trial::Trial;

use crate::{Result, Target};

/// A computer that builds for one target: the real one, or a fixture that is the same everywhere.
pub struct Machine {
    /// The folder that stands for `/`, on a fixture.
    fixture: Option<PathBuf>,
    variables: Vec<(String, OsString)>,
    /// The variables given through [`Machine::var`], which tools must be handed.
    overrides: Vec<(OsString, OsString)>,
    target: Target,
    host: Target,
    time_limit: Duration,
    declared: Vec<process::Declared>,
    rejected: Vec<Vec<String>>,
    consulted: Arc<Mutex<watch::Consulted>>,
    /// SDK roots, and the names that stand for them in snapshots.
    aliases: Arc<Mutex<Vec<(String, String)>>>,
    compilers: Mutex<[Option<Result<Compiler>>; 2]>,
    toolchain: OnceLock<toolchain::Toolchain>,
    is_static: OnceLock<bool>,
    other_out_dirs: OnceLock<Vec<PathBuf>>,
    /// Each question that a compiler was asked about itself, and its answer.
    introductions: Mutex<Vec<(Compiler, String)>>,
    /// Stands in for `OUT_DIR` outside a build script.
    scratch: OnceLock<PathBuf>,
}

/// Cargo sets these for a build script, and reruns it by itself when they change. A trailing `_` marks a prefix.
const SET_BY_CARGO: [&str; 15] = [
    "CARGO_CFG_",
    "CARGO_FEATURE_",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "DEP_",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_MAKEFLAGS",
    "DEBUG",
    "HOST",
    "NUM_JOBS",
    "OPT_LEVEL",
    "OUT_DIR",
    "PROFILE",
    "RUSTC_LINKER",
    "TARGET",
];

fn is_set_by_cargo(name: &str) -> bool {
    SET_BY_CARGO.iter().any(|known| if known.ends_with('_') { name.starts_with(known) } else { name == *known })
}

fn in_build_script() -> bool {
    std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some() && std::env::var_os("TARGET").is_some()
}

/// Sixteen hexadecimal digits that change when any of `parts` does. [`Machine::mask`] hides them.
pub fn fingerprint(parts: &[&str]) -> String {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Machine {
    fn new(fixture: Option<PathBuf>, host: Target) -> Self {
        Self {
            fixture,
            variables: Vec::new(),
            overrides: Vec::new(),
            target: host.clone(),
            host,
            time_limit: Duration::from_secs(30),
            declared: Vec::new(),
            rejected: Vec::new(),
            consulted: Arc::default(),
            aliases: Arc::default(),
            compilers: Default::default(),
            toolchain: OnceLock::new(),
            is_static: OnceLock::new(),
            other_out_dirs: OnceLock::new(),
            introductions: Mutex::default(),
            scratch: OnceLock::new(),
        }
    }

    /// This computer. In a build script the target is Cargo's; elsewhere it is the host.
    pub fn real() -> Self {
        let mut machine = Self::new(None, Target::current());
        let in_build_script = in_build_script();
        for (name, value) in std::env::vars_os() {
            let Ok(name) = name.into_string() else { continue };
            // Outside a build script those names mean other things: conda sets HOST, and `cargo run` describes its tool.
            if in_build_script || !is_set_by_cargo(&name) {
                machine.variables.push((machine.key(&name), value));
            }
        }
        if let (Some(host), Some(target)) = (machine.env("HOST"), machine.env("TARGET")) {
            machine.host = Target::from_triple(&host);
            machine.target = Target::from_triple(&target);
            machine.target.features.clear();
            for (name, value) in &machine.variables {
                if let Some(key) = name.strip_prefix("CARGO_CFG_") {
                    machine.target.set_cfg(&key.to_lowercase(), &value.to_string_lossy());
                }
            }
        }
        machine
    }

    /// An x86-64 Linux computer whose whole file system is `folder`, with no variables. It starts no process.
    ///
    /// Paths in its variables, absolute or relative, lead into `folder`.
    pub fn fixture(folder: impl AsRef<Path>) -> Self {
        let folder = files::resolved(folder.as_ref());
        Self::new(Some(folder), Target::from_triple("x86_64-unknown-linux-gnu"))
    }

    /// Builds for `triple`.
    pub fn target(mut self, triple: &str) -> Self {
        if triple != self.target.triple {
            self.target = Target::from_triple(triple);
            self.variables.retain(|(name, _)| !name.starts_with("CARGO_CFG_") && name != "TARGET");
            self.forget_tools();
        }
        self
    }

    /// Builds on `triple`, and for it too unless a target was given.
    pub fn host(mut self, triple: &str) -> Self {
        if !self.is_cross() {
            self = self.target(triple);
        }
        self.host = Target::from_triple(triple);
        self
    }

    /// This computer, building for itself. What is consulted through either value is recorded for both.
    pub fn for_host(&self) -> Self {
        let mut host = Self::new(self.fixture.clone(), self.host.clone());
        (host.variables, host.overrides) = (self.variables.clone(), self.overrides.clone());
        (host.declared, host.rejected) = (self.declared.clone(), self.rejected.clone());
        (host.consulted, host.aliases) = (Arc::clone(&self.consulted), Arc::clone(&self.aliases));
        (host.target, host.time_limit) = (self.target.clone(), self.time_limit);
        host.set_variable("OUT_DIR", self.out_dir().as_os_str());
        host.target(&self.host.triple)
    }

    /// Sets a variable for this value and the tools that it starts. An empty value unsets it.
    pub fn var(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.set_variable(name, value.as_ref());
        self
    }

    fn set_variable(&mut self, name: &str, value: &OsStr) {
        if let Some(key) = name.strip_prefix("CARGO_CFG_") {
            self.target.set_cfg(&key.to_lowercase(), &value.to_string_lossy());
        }
        let key = self.key(name);
        self.variables.retain(|(known, _)| *known != key);
        if !value.is_empty() {
            self.variables.push((key, value.to_owned()));
        }
        self.overrides.push((name.into(), value.to_owned()));
        self.forget_tools();
    }

    fn forget_tools(&mut self) {
        self.compilers = Default::default();
        self.toolchain = OnceLock::new();
        self.is_static = OnceLock::new();
    }

    /// Turns a Cargo feature on.
    pub fn feature(self, name: &str) -> Self {
        self.var(&feature_variable(name), "1")
    }

    /// Sets how long a tool may take to answer a question: 30 seconds by default. A trial compile gets ten times that.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// What is being built for.
    pub fn platform(&self) -> &Target {
        &self.target
    }

    /// What is being built on.
    pub fn host_platform(&self) -> &Target {
        &self.host
    }

    /// Whether the target differs from the host.
    pub fn is_cross(&self) -> bool {
        self.target.triple != self.host.triple
    }

    /// Whether this is a fixture.
    pub fn is_fixture(&self) -> bool {
        self.fixture.is_some()
    }

    /// Whether only documentation is wanted, so that no SDK or compiler may be needed.
    pub fn is_docs_rs(&self) -> bool {
        self.env("DOCS_RS").is_some()
    }

    /// Windows ignores the case of a variable's name.
    fn key(&self, name: &str) -> String {
        if cfg!(windows) && !self.is_fixture() { name.to_uppercase() } else { name.to_owned() }
    }

    fn unwatched_env(&self, name: &str) -> Option<&OsStr> {
        let key = self.key(name);
        self.variables.iter().find(|(known, value)| *known == key && !value.is_empty()).map(|(_, value)| &**value)
    }

    /// A variable. An empty one counts as unset.
    pub fn env(&self, name: &str) -> Option<String> {
        if !is_set_by_cargo(name) {
            lock(&self.consulted).variables.push(name.to_owned());
        }
        self.unwatched_env(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// The spellings of a per-target variable, most specific first, as `cc` reads them.
    pub fn target_spellings(&self, name: &str) -> [String; 4] {
        let triple = &self.target.triple;
        let side = if self.is_cross() { "TARGET" } else { "HOST" };
        let underscored = triple.replace(['-', '.'], "_");
        [format!("{name}_{triple}"), format!("{name}_{underscored}"), format!("{side}_{name}"), name.to_owned()]
    }

    /// The first of a variable's [spellings](Self::target_spellings) that is set.
    pub fn target_env(&self, name: &str) -> Option<String> {
        self.first_env(&self.target_spellings(name)).map(|(_, value)| value)
    }

    /// The first of `names` that is set, and its value.
    pub(crate) fn first_env(&self, names: &[String]) -> Option<(String, String)> {
        names.iter().find_map(|name| Some((name.clone(), self.env(name)?)))
    }

    /// Whether a Cargo feature of the package being built is on.
    pub fn has_feature(&self, name: &str) -> bool {
        self.env(&feature_variable(name)).is_some()
    }

    /// The name and version of the package being built; `demo` and `0.1.0` where Cargo gave none.
    pub fn package(&self) -> (String, String) {
        let name = self.env("CARGO_PKG_NAME").unwrap_or_else(|| "demo".into());
        (name, self.env("CARGO_PKG_VERSION").unwrap_or_else(|| "0.1.0".into()))
    }

    /// The folder for outputs: `OUT_DIR`, or else a temporary one that goes away with this value.
    pub fn out_dir(&self) -> PathBuf {
        match (self.unwatched_env("OUT_DIR"), &self.fixture) {
            (Some(folder), _) => folder.into(),
            (None, Some(fixture)) => fixture.join(".out"),
            (None, None) => self.scratch.get_or_init(files::scratch_folder).clone(),
        }
    }

    /// Makes `text` the same on every computer: `$OUT`, `$FIXTURE` and names such as `$CUDA` stand for folders, and
    /// `HASH` for each [`fingerprint`].
    pub fn mask(&self, text: &str) -> String {
        let mut text = text.replace(&*self.out_dir().to_string_lossy(), "$OUT");
        for (root, name) in lock(&self.aliases).iter() {
            text = text.replace(&format!("{root}{}", std::path::MAIN_SEPARATOR), &format!("${name}/"));
        }
        let text = self.shown(&text);
        let mut masked = String::new();
        for piece in text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()) {
            let digits = piece.bytes().take_while(u8::is_ascii_alphanumeric);
            let is_hash = digits.clone().count() == 16 && digits.clone().all(|digit| digit.is_ascii_hexdigit());
            masked.extend(if is_hash { ["HASH", &piece[16..]] } else { ["", piece] });
        }
        masked
    }

    /// `text` for a message, which on a fixture must not say where the fixture is.
    pub(crate) fn shown(&self, text: &str) -> String {
        self.fixture.as_ref().map_or_else(|| text.to_owned(), |fixture| mask_fixture(text, fixture))
    }

    /// Has [`Machine::mask`] show the files below `folder` as `$name/..`.
    pub fn mask_folder(&self, name: &str, folder: &Path) {
        let mut aliases = lock(&self.aliases);
        // A folder within another must be replaced first.
        let folder = folder.display().to_string();
        let place = aliases.iter().take_while(|(other, _)| other.len() >= folder.len()).count();
        aliases.insert(place, (folder, name.to_owned()));
    }
}

pub(crate) fn mask_fixture(text: &str, fixture: &Path) -> String {
    text.replace(&*fixture.to_string_lossy(), "$FIXTURE").replace(std::path::MAIN_SEPARATOR, "/")
}

fn feature_variable(feature: &str) -> String {
    format!("CARGO_FEATURE_{}", feature.to_uppercase().replace('-', "_"))
}

impl Drop for Machine {
    fn drop(&mut self) {
        if let Some(folder) = self.scratch.get() {
            // At worst a folder stays among the temporary files.
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}
