//! Turns an SDK's usual places into folders.

use std::path::{Path, PathBuf};

use crate::{Language, Machine};

/// The variables that name an active environment. A Python one may be active within a conda one, and conda-build keeps
/// a package's libraries in `PREFIX`, apart from its tools.
const ENVIRONMENTS: [&str; 3] = ["VIRTUAL_ENV", "PREFIX", "CONDA_PREFIX"];

pub(crate) fn is_environment(origin: &str) -> bool {
    ENVIRONMENTS.contains(&origin)
}

/// The active environments, innermost first, each with the variable that names it.
pub(crate) fn environments(machine: &Machine) -> Vec<(&'static str, PathBuf)> {
    let mut active = Vec::new();
    for variable in ENVIRONMENTS {
        if variable == "PREFIX" && machine.env("CONDA_BUILD").is_none() {
            continue;
        }
        if let Some(folder) = machine.env_path(variable) {
            active.push((variable, folder));
        }
    }
    active
}

/// The values of `option` among `flags`, whether joined to it or in the next word.
pub(crate) fn values_of<'a>(option: &str, flags: &'a [String]) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut words = flags.iter();
    while let Some(word) = words.next() {
        match word.strip_prefix(option) {
            Some("") => values.extend(words.next().map(String::as_str)),
            Some(value) => values.push(value.trim_start_matches('=')),
            None => {}
        }
    }
    values
}

/// The prefix that a folder of headers or libraries belongs to; the folder itself, if it is in no usual place.
pub(crate) fn prefix_of(machine: &Machine, folder: &Path) -> PathBuf {
    let top = machine.path("/");
    let is_part =
        |above: &&Path| ["lib", "lib64", "lib32", "include", "share"].iter().any(|part| above.ends_with(part));
    let mut above = folder.ancestors().take_while(|above| *above != top);
    above.find(is_part).and_then(Path::parent).unwrap_or(folder).to_owned()
}

/// The folder that the user's flags have the compiler take for `/`, as an embedded SDK's do.
fn sysroot(machine: &Machine) -> Option<PathBuf> {
    let flags = machine.user_flags(Language::C);
    let named = values_of("--sysroot", &flags).pop().or_else(|| values_of("-isysroot", &flags).pop());
    named.map(|folder| machine.path(folder)).filter(|folder| *folder != machine.path("/"))
}

/// Whether the compiler searches the `include` of `prefix` by itself.
pub(super) fn is_compilers_prefix(machine: &Machine, prefix: &Path) -> bool {
    is_system_root(machine, prefix)
        || (prefix.ends_with("usr") && sysroot(machine).is_some_and(|sysroot| sysroot.join("usr") == prefix))
}

/// The folders that a pattern of [`Description::places`](crate::Description::places) stands for.
pub(crate) fn expand(machine: &Machine, pattern: &str) -> Vec<PathBuf> {
    let on_windows = machine.host_platform().os == "windows";
    let (start, rest) = match pattern.strip_prefix('$').map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
        Some(("SYSTEM", rest)) => (system_roots(machine), rest),
        Some((variable, rest)) => (machine.env_path(variable).into_iter().collect(), rest),
        None if pattern.starts_with(if on_windows { "/" } else { "C:" }) => return Vec::new(),
        None => {
            let fixed =
                pattern.find('*').map_or(pattern.len(), |star| pattern[..star].rfind('/').map_or(0, |at| at + 1));
            (vec![machine.path(if fixed == 0 { "." } else { &pattern[..fixed] })], &pattern[fixed..])
        }
    };
    start.iter().flat_map(|folder| machine.matching(folder, rest)).collect()
}

/// The prefixes that the target's own packages are installed under.
pub(crate) fn system_roots(machine: &Machine) -> Vec<PathBuf> {
    if let Some(sysroot) = sysroot(machine) {
        let mut roots = vec![sysroot.join("usr")];
        // Homebrew's packages are used beside Apple's SDK, where any other sysroot replaces the host's folders.
        if machine.platform().vendor == "apple" {
            roots.splice(0..0, hosts_roots(machine));
        }
        return roots;
    }
    let mut roots = Vec::new();
    if machine.is_cross() {
        if let Some(sysroot) = machine.target_env("PKG_CONFIG_SYSROOT_DIR") {
            roots.push(machine.path(&sysroot).join("usr"));
        }
        if machine.platform().os == "linux" {
            roots.push(machine.path(&format!("/usr/{}", machine.platform().multiarch())));
        }
    }
    roots.extend(hosts_roots(machine));
    roots
}

fn hosts_roots(machine: &Machine) -> Vec<PathBuf> {
    let roots: &[&str] = match &*machine.host_platform().os {
        "windows" => &[],
        "macos" => &["/opt/homebrew", "/usr/local"],
        _ => &["/usr/local", "/usr"],
    };
    roots.iter().map(|root| machine.path(root)).collect()
}

/// Whether `root` is shared by all of the host's packages.
pub(crate) fn is_system_root(machine: &Machine, root: &Path) -> bool {
    ["/", "/usr", "/usr/local"].iter().any(|system| machine.path(system) == root)
}

/// The folders where pip may have put packages: those of the environment at `prefix`, and `prefix` itself.
pub(crate) fn python_packages(machine: &Machine, prefix: &Path) -> Vec<PathBuf> {
    if is_system_root(machine, prefix) {
        return Vec::new();
    }
    let on_windows = machine.host_platform().os == "windows";
    let mut folders =
        machine.matching(prefix, if on_windows { "Lib/site-packages" } else { "lib/python*/site-packages" });
    folders.push(prefix.to_owned());
    folders
}

/// Apple's SDK for the target, which holds the system's headers and libraries.
pub(crate) fn apple_sdk(machine: &Machine) -> Option<PathBuf> {
    let target = machine.platform();
    let is_simulator = target.env == "sim" || target.abi == "sim" || target.arch.starts_with("x86");
    let is_catalyst = target.env == "macabi" || target.abi == "macabi";
    let name = match (&*target.os, is_simulator) {
        _ if is_catalyst => "MacOSX",
        ("macos", _) => "MacOSX",
        ("ios", false) => "iPhoneOS",
        ("ios", true) => "iPhoneSimulator",
        ("tvos", false) => "AppleTVOS",
        ("tvos", true) => "AppleTVSimulator",
        ("watchos", false) => "WatchOS",
        ("watchos", true) => "WatchSimulator",
        ("visionos", false) => "XROS",
        ("visionos", true) => "XRSimulator",
        _ => return None,
    };
    // Xcode names one SDK for a whole build, in which build scripts are for the host.
    let is_another = |sdk: &String| sdk.contains(".platform") && !sdk.contains(&format!("{name}.platform"));
    if let Some(named) = machine.env("SDKROOT").filter(|sdk| !is_another(sdk)) {
        return Some(machine.path(&named));
    }
    machine.env("DEVELOPER_DIR");
    let answer = machine.run(Path::new("xcrun"), &["--sdk", &name.to_lowercase(), "--show-sdk-path"]).ok()?;
    if answer.success { Some(machine.path(answer.stdout.trim())) } else { None }
}
