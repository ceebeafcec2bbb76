//! Paths that start outside the crate: `{OUT_DIR}/..`, `{DEP_..}/..`, or `{NAME}/..` for a crate in `crates`.

use std::path::{Path, PathBuf};

use kernwright_probes::{Machine, Result};

use super::files::Files;
use crate::manifest::Manifest;
use crate::manifest::checks::{Configuration, Subject};
use crate::manifest::node::{Node, Place};
use crate::manifest::source::{Options, SourceSpec};

/// Replaces the `{NAME}` at the start of paths.
struct Locator<'a> {
    machine: &'a Machine,
    root: &'a Path,
    crates: &'a [(String, Node)],
    /// Each name met so far, and its folder.
    found: Vec<(String, String)>,
}

/// `original` with plain paths in all that `machine` builds. The rest may name what is not there.
pub(super) fn locate(original: &Manifest, machine: &Machine) -> Result<Manifest> {
    let mut locator = Locator { machine, root: &original.root, crates: &original.crates, found: Vec::new() };
    let mut manifest = original.clone();
    locator.options(&mut manifest.options)?;
    #[cfg(feature = "kernels")]
    for kernel in manifest.kernels.iter_mut().filter(|kernel| kernel.gate.is_open(machine)) {
        locator.options(&mut kernel.options)?;
        for variant in &mut kernel.variants {
            locator.sources(&mut variant.sources)?;
        }
        for device in kernel.devices.iter_mut().filter(|device| device.gate.is_open(machine)) {
            locator.options(&mut device.options)?;
            locator.path(&mut device.source, &device.place)?;
        }
    }
    for library in manifest.libraries.iter_mut().filter(|library| library.gate.is_open(machine)) {
        locator.options(&mut library.options)?;
        for variant in &mut library.variants {
            locator.sources(&mut variant.sources)?;
        }
        for (_, sources) in &mut library.offload.sources {
            locator.sources(sources)?;
        }
        locator.sources(library.offload.idl.as_mut_slice())?;
        locator.sources(&mut library.public_headers)?;
        locator.configuration(&mut library.configuration)?;
    }
    #[cfg(feature = "devices")]
    for module in manifest.modules.iter_mut().filter(|module| module.gate.is_open(machine)) {
        locator.options(&mut module.options)?;
        for (_, sources) in &mut module.offload.sources {
            locator.sources(sources)?;
        }
    }
    for bindings in manifest.bindings.iter_mut().filter(|bindings| bindings.is_open(original, machine)) {
        locator.sources(&mut bindings.headers)?;
    }
    manifest.folders = locator.found;
    Ok(manifest)
}

impl Locator<'_> {
    fn sources(&mut self, sources: &mut [SourceSpec]) -> Result<()> {
        for source in sources.iter_mut().filter(|source| source.gate.is_open(self.machine)) {
            self.options(&mut source.options)?;
            self.path(&mut source.pattern, &source.place)?;
            for pattern in &mut source.exclude {
                self.path(pattern, &source.place)?;
            }
        }
        Ok(())
    }

    fn options(&mut self, options: &mut Options) -> Result<()> {
        for (mut folder, place) in std::mem::take(&mut options.include) {
            let name = folder.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            // A dependency may list several folders.
            let listed = name.filter(|name| name.starts_with("DEP_")).and_then(|name| self.machine.env(name));
            let listed: Vec<PathBuf> = listed.iter().flat_map(std::env::split_paths).collect();
            if listed.len() > 1 {
                options.include.extend(listed.iter().map(|folder| (folder.display().to_string(), place.clone())));
            } else {
                self.path(&mut folder, &place)?;
                options.include.push((folder, place));
            }
        }
        for (_, inner) in options.conditional.iter_mut().filter(|(gate, _)| gate.is_open(self.machine)) {
            self.options(inner)?;
        }
        Ok(())
    }

    fn configuration(&mut self, configuration: &mut Configuration) -> Result<()> {
        for check in configuration.checks.iter_mut().filter(|check| check.gate.is_open(self.machine)) {
            self.options(&mut check.options)?;
            if let Subject::File { path, .. } = &mut check.subject {
                self.path(path, &check.place)?;
            }
        }
        for template in &mut configuration.templates {
            if let Some(input) = &mut template.input {
                self.path(input, &template.place)?;
            }
        }
        Ok(())
    }

    fn path(&mut self, path: &mut String, place: &Place) -> Result<()> {
        let Some((name, rest)) = path.strip_prefix('{').and_then(|path| path.split_once('}')) else { return Ok(()) };
        let known = self.found.iter().position(|(known, _)| known == name).unwrap_or(self.found.len());
        if known == self.found.len() {
            let folder = match self.folder(name, place) {
                // A dependency that builds nothing for documentation may say nothing either.
                Err(_) if self.machine.is_docs_rs() => return Ok(()),
                folder => folder?,
            };
            self.machine.mask_folder(name, &folder);
            self.found.push((name.to_owned(), folder.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")));
        }
        *path = format!("{}{rest}", self.found[known].1);
        Ok(())
    }

    fn folder(&self, name: &str, place: &Place) -> Result<PathBuf> {
        if name == "OUT_DIR" {
            return Ok(self.machine.out_dir());
        } else if name.starts_with("DEP_") {
            let help = "Cargo sets it from what the build script of a direct dependency with a `links` key prints";
            return self.machine.env_path(name).ok_or_else(|| place.error(format!("{name} is not set")).help(help));
        }
        let Some((_, node)) = self.crates.iter().find(|(listed, _)| listed == name) else {
            let help = format!("list its version in `crates`; for a folder of your own, write `./{{{name}}}`");
            return Err(place.error(format!("`{{{name}}}` is not OUT_DIR, a DEP_ variable or a crate")).help(help));
        };
        let version = node.text()?;
        self.unpacked(name, version).ok_or_else(|| {
            let help = format!("add `{name} = \"={version}\"` to [build-dependencies], so that Cargo downloads it");
            node.error(format!("Cargo has not unpacked {name} {version}")).help(help)
        })
    }

    /// Cargo tells a script nothing of where its dependencies are. They lie beside each other, whether they were
    /// downloaded or vendored, and only `cargo metadata` would say more, which needs the network for dev-dependencies.
    fn unpacked(&self, name: &str, version: &str) -> Option<PathBuf> {
        let machine = self.machine;
        let kernwright = if machine.is_fixture() { self.root } else { Path::new(env!("CARGO_MANIFEST_DIR")) };
        let mut places: Vec<PathBuf> =
            [kernwright, self.root].iter().filter_map(|own| Some(own.parent()?.into())).collect();
        places.extend(self.root.ancestors().map(|above| above.join("vendor")));
        let usual_home = || Some(machine.env_path(if cfg!(windows) { "USERPROFILE" } else { "HOME" })?.join(".cargo"));
        if let Some(home) = machine.env_path("CARGO_HOME").or_else(usual_home) {
            places.extend(machine.matching(&home, "registry/src/*"));
        }
        for place in places {
            for folder in [place.join(format!("{name}-{version}")), place.join(name)] {
                let files = Files { root: &folder, machine };
                let is_published = files.is_file(".cargo-ok") || files.is_file(".cargo-checksum.json");
                let package = files.read_unwatched("Cargo.toml").unwrap_or_default();
                let stated = package.lines().find_map(|line| line.strip_prefix("version = "));
                if is_published && stated.is_some_and(|stated| stated.trim_matches('"') == version) {
                    return Some(folder);
                }
            }
        }
        None
    }
}
