//! A std that the toolchain lacks. It gets a sysroot of its own, after which stable Cargo needs only `--sysroot`.

mod rustup;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub(crate) use rustup::Rustup;

use crate::files;
use crate::install::Package;
use crate::log::Log;
use crate::platform::{Patch, Platform};
use crate::process::answer;
use crate::toolchain::Toolchain;

const SOURCE: &str = "lib/rustlib/src/rust/library";
/// Unoptimised, since it builds several times faster, and generic code is compiled in the user's crate anyway.
const MANIFEST: &str = r#"
package = { name = "empty", edition = "2021" }
lib.path = "empty.rs"
profile.dev = { debug = false, debug-assertions = false, overflow-checks = false, incremental = false }
workspace.exclude = ["library", "patched"]
"#;

#[derive(Clone)]
pub(crate) struct StdBuild {
    /// Its folder in the cache.
    pub name: String,
    pub target: String,
    crates: &'static str,
    rustflags: Vec<String>,
    patches: Vec<Patch>,
    recipe: String,
}

impl StdBuild {
    pub fn new(platform: &Platform, toolchain: &Toolchain) -> Self {
        let crates = if platform.no_std { "core,alloc" } else { "std,panic_abort,test" };
        let (rustflags, patches) = (platform.std.rustflags.clone(), platform.std.patch.clone());
        let patched: Vec<_> = patches.iter().map(|patch| (&patch.name, &patch.file, &patch.replace)).collect();
        let recipe = format!("{}{crates}\n{rustflags:?}\n{patched:?}\n", toolchain.identity);
        let name = format!("std-{}-{}-{}", toolchain.release, platform.target, crate::text::digest(&recipe));
        Self { name, target: platform.target.clone(), crates, rustflags, patches, recipe }
    }

    pub fn sysroot(&self, toolchain: &Toolchain) -> PathBuf {
        rustup::fetched(toolchain, &self.target).unwrap_or_else(|| toolchain.cache.folder(&self.name))
    }

    /// Whether it is, or will be, built here rather than fetched.
    pub fn is_home_made(&self, toolchain: &Toolchain) -> bool {
        rustup::fetched(toolchain, &self.target).is_none()
    }

    pub fn is_done(&self, toolchain: &Toolchain) -> bool {
        !self.is_home_made(toolchain) || toolchain.cache.has(&self.name, &self.recipe)
    }

    pub fn run(&self, toolchain: &Toolchain, rustup: &mut Rustup<'_>) -> Result<()> {
        let source = source(toolchain, rustup)?;
        toolchain.cache.provide(&self.name, &self.recipe, |sysroot, log| {
            let work = sysroot.join("work");
            fs::create_dir_all(&work)?;
            fs::write(work.join("Cargo.toml"), MANIFEST)?;
            fs::write(work.join("empty.rs"), "#![no_std]\n")?;
            let source = if self.patches.is_empty() { source } else { self.patch(&source, &work, toolchain, log)? };
            let mut cargo = cargo(toolchain, &work);
            cargo.args(["build", "--target", &self.target, &format!("-Zbuild-std={}", self.crates)]);
            // Cargo otherwise looks for the source only inside the toolchain, which is not ours to change.
            cargo
                .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
                .env("CARGO_ENCODED_RUSTFLAGS", self.rustflags.join("\x1f"));
            log.run(&mut cargo)?;
            let libraries = sysroot.join("lib/rustlib").join(&self.target).join("lib");
            fs::create_dir_all(&libraries)?;
            for file in files::under(&work.join("target").join(&self.target))? {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                if (name.ends_with(".rlib") || name.ends_with(".rmeta")) && !name.starts_with("libempty") {
                    fs::rename(&file, libraries.join(&*name))?;
                }
            }
            Ok(fs::remove_dir_all(work)?)
        })
    }

    /// Makes a copy of the source that uses patched copies of its dependencies.
    fn patch(&self, source: &Path, work: &Path, toolchain: &Toolchain, log: &Log) -> Result<PathBuf> {
        let library = work.join("library");
        files::copy_tree(source, &library, &[], |_| false)?;
        let metadata = answer(cargo(toolchain, &library).args(["metadata", "--format-version=1"]))?;
        let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
        let mut manifest: toml::Table = fs::read_to_string(library.join("Cargo.toml"))?.parse()?;
        for patch in &self.patches {
            let copy = work.join("patched").join(&patch.name);
            if !copy.exists() {
                let package = metadata["packages"].as_array().into_iter().flatten().find(|p| p["name"] == *patch.name);
                let original = package.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
                files::copy_tree(
                    original.with_context(|| format!("std does not use `{}`", patch.name))?,
                    &copy,
                    &[],
                    |_| false,
                )?;
            }
            let file = copy.join(&patch.file);
            let mut text = fs::read_to_string(&file).with_context(|| format!("cannot patch {}", file.display()))?;
            for (old, new) in &patch.replace {
                // A later Rust may have the fix already.
                if !text.contains(old) {
                    crate::progress::say(format!("note: {}'s {} has no {old:?} to patch", patch.name, patch.file));
                }
                text = text.replace(old, new);
            }
            fs::write(file, text)?;
            let patches = manifest.get_mut("patch").and_then(|patch| patch.get_mut("crates-io")?.as_table_mut());
            let path = toml::Table::from_iter([("path".to_owned(), format!("../patched/{}", patch.name).into())]);
            patches.context("std's manifest has no [patch.crates-io]")?.insert(patch.name.clone(), path.into());
        }
        fs::write(library.join("Cargo.toml"), manifest.to_string())?;
        log.run(cargo(toolchain, &library).args(["update", "--workspace"]))?;
        Ok(library)
    }
}

/// The project's own Cargo in `folder`, where its toolchain file does not reach, without the user's build settings.
fn cargo(toolchain: &Toolchain, folder: &Path) -> Command {
    let own = |name: &str| which::which_in(name, Some(toolchain.sysroot.join("bin")), folder).ok();
    let mut cargo = own("cargo").map_or_else(|| toolchain.cargo(), Command::new);
    cargo.current_dir(folder).env("RUSTC_BOOTSTRAP", "1").envs(own("rustc").map(|rustc| ("RUSTC", rustc)));
    cargo.env("CARGO_TARGET_DIR", folder.join("target")).env("CARGO_BUILD_BUILD_DIR", folder.join("target"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_PROFILE_")) {
        cargo.env_remove(name);
    }
    cargo
}

/// The source of this very release: the toolchain's, or else rustup's, or else conda-forge's.
fn source(toolchain: &Toolchain, rustup: &mut Rustup<'_>) -> Result<PathBuf> {
    let name = format!("rust-src-{}", toolchain.release);
    let package = Package::conda_alone(format!("rust-src=={}", toolchain.release));
    let own = toolchain.sysroot.join(SOURCE);
    if own.exists() {
        return Ok(own);
    }
    if !package.is_installed(&name, &toolchain.cache) {
        rustup.fetch(rustup::SOURCE);
    }
    if let Some(sysroot) = rustup::fetched(toolchain, rustup::SOURCE) {
        return Ok(sysroot.join(SOURCE));
    }
    package.install(&name, &toolchain.cache).context("std's source is needed, and the toolchain lacks `rust-src`")?;
    let fetched = toolchain.cache.folder(&name).join(SOURCE);
    ensure!(fetched.exists(), "{} is missing", fetched.display());
    Ok(fetched)
}
