//! Cargo's build-script instructions, as values.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use crate::{Error, Result};

const PREFIX: &str = "cargo::";
const OLD_PREFIX: &str = "cargo:";

/// One instruction to Cargo. It displays as its `cargo::` line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Directive {
    /// Run the script again when this file or folder changes.
    RerunIfChanged(PathBuf),
    /// Run the script again when this variable changes.
    RerunIfEnvChanged(String),
    /// A folder of native libraries.
    LinkSearch(PathBuf),
    /// A library, as rustc's `-l` spells it: `static=name`.
    LinkLib(String),
    /// An argument for the linker. It reaches this package's own binaries only.
    LinkArg(String),
    /// Sets a `cfg`.
    Cfg(String),
    /// Declares a `cfg`, given whole: `cfg(name)`.
    CheckCfg(String),
    /// A variable for `env!`.
    Env(String, String),
    /// A fact for dependent crates, which see it as `DEP_<links>_<KEY>`.
    Metadata(String, String),
    /// A warning of one or more lines.
    Warning(String),
}

impl Directive {
    fn key_and_value(&self) -> (&'static str, String) {
        match self {
            Self::RerunIfChanged(path) => ("rerun-if-changed", path.display().to_string()),
            Self::RerunIfEnvChanged(name) => ("rerun-if-env-changed", name.clone()),
            Self::LinkSearch(path) => ("rustc-link-search", format!("native={}", path.display())),
            Self::LinkLib(library) => ("rustc-link-lib", library.clone()),
            Self::LinkArg(argument) => ("rustc-link-arg", argument.clone()),
            Self::Cfg(cfg) => ("rustc-cfg", cfg.clone()),
            Self::CheckCfg(cfg) => ("rustc-check-cfg", cfg.clone()),
            Self::Env(name, value) => ("rustc-env", format!("{name}={value}")),
            Self::Metadata(key, value) => ("metadata", format!("{key}={value}")),
            Self::Warning(text) => ("warning", text.clone()),
        }
    }

    /// Its lines, each of which starts with `prefix`.
    fn lines(&self, prefix: &str) -> String {
        let (key, value) = self.key_and_value();
        let start = match self {
            // The older form takes any key that it does not know for metadata.
            Self::Metadata(..) if prefix == OLD_PREFIX => prefix.to_owned(),
            _ => format!("{prefix}{key}="),
        };
        let line_break = if matches!(self, Self::Warning(_)) { format!("\n{start}") } else { "\\n".to_owned() };
        start + &value.replace('\r', "").replace('\n', &line_break)
    }

    /// Whether Cargo would read back exactly this value.
    fn survives_printing(&self) -> bool {
        match self {
            Self::Warning(_) => true,
            Self::RerunIfChanged(path) | Self::LinkSearch(path) if path.to_str().is_none() => false,
            _ => !self.key_and_value().1.contains(['\n', '\r']),
        }
    }
}

impl fmt::Display for Directive {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.lines(PREFIX))
    }
}

/// Cargo refuses `cargo::` from a package whose `rust-version` is older than that form.
#[allow(clippy::disallowed_methods, reason = "Cargo itself reruns a script when the package's version changes")]
fn prefix_for_package() -> &'static str {
    let version = std::env::var("CARGO_PKG_RUST_VERSION").unwrap_or_default();
    let minor = version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    if version == "1" || minor.is_some_and(|minor| minor < 77) { OLD_PREFIX } else { PREFIX }
}

/// rustc refuses a library with modifiers that is named twice, as a static runtime is that two parts of a build need. So
/// each is named once: at its last place, which follows all that needs it, or where this script named it before.
fn without_repeated_runtimes(directives: &[Directive]) -> Vec<Directive> {
    const UNBUNDLED: &str = "static:-bundle=";
    static NAMED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut named = NAMED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut kept = Vec::new();
    for directive in directives.iter().rev() {
        let Directive::LinkLib(library) = directive else {
            kept.push(directive.clone());
            continue;
        };
        let runtime = format!("{UNBUNDLED}{}", library.rsplit_once('=').map_or(library.as_str(), |(_, name)| name));
        if named.contains(&runtime) {
            continue;
        }
        if directives.contains(&Directive::LinkLib(runtime.clone())) {
            named.push(runtime.clone());
            kept.push(Directive::LinkLib(runtime));
        } else {
            kept.push(directive.clone());
        }
    }
    kept.reverse();
    kept
}

/// Prints `directives` for Cargo, in the form that suits the `rust-version` of the package being built.
///
/// # Errors
/// If one holds a line break, or a path that is not UTF-8. Nothing is printed then.
pub fn emit(directives: &[Directive]) -> Result<()> {
    let prefix = prefix_for_package();
    let mut text = String::new();
    for directive in &without_repeated_runtimes(directives) {
        if !directive.survives_printing() {
            return Err(Error::new("Cargo cannot be given a value that has a line break or is not UTF-8")
                .detail(directive.to_string())
                .help("rename the file, or correct the variable that it came from"));
        }
        text += &directive.lines(prefix);
        text.push('\n');
    }
    print!("{text}");
    Ok(())
}
