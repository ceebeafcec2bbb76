//! `init`: a first kernel, or a library of existing sources, for a crate that has no manifest.

mod library;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::console;
use crate::process::answer;
use crate::project::Package;
use crate::toolchain::Toolchain;

const MANIFEST: &str = include_str!("../../template/kernels.toml");
const SOURCES: [(&str, &str); 4] = [
    ("c/dot_i8.c", include_str!("../../template/dot_i8.c")),
    ("c/dot_i8_avx2.c", include_str!("../../template/dot_i8_avx2.c")),
    ("c/dot_i8_neon.c", include_str!("../../template/dot_i8_neon.c")),
    ("c/dot_i8_hvx.c", include_str!("../../template/dot_i8_hvx.c")),
];
const CALL: &str = "kernwright::build();";
const INCLUDE: &str = r#"include!(concat!(env!("OUT_DIR"), "/kernels.rs"));"#;

#[derive(clap::Args)]
pub(crate) struct Init {
    /// Start a library from the sources in this folder, in place of the example kernel
    #[arg(long, value_name = "FOLDER")]
    library: Option<PathBuf>,
    /// Depend on the `kernwright` package in this folder [default: the one that this program was built beside, if any]
    #[arg(long, value_name = "FOLDER", conflicts_with = "git")]
    path: Option<PathBuf>,
    /// Depend on `kernwright` from this repository
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

/// The `kernwright` of this very version, when this program was built from a checkout or from unpacked packages.
fn built_beside() -> Option<PathBuf> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    // Cargo's download folders are no place to point a project at.
    if own.join(".cargo-ok").exists() {
        return None;
    }
    let siblings = ["build-support", concat!("kernwright-", env!("CARGO_PKG_VERSION"))];
    siblings.into_iter().map(|name| own.with_file_name(name)).find(|folder| folder.join("Cargo.toml").exists())
}

impl Init {
    pub fn run(self) -> Result<bool> {
        let toolchain = Toolchain::here()?;
        let package = Package::here(&toolchain)?;
        let folder = package.folder();
        let root = package.root_source().context("the package has neither a library nor a program")?;
        let source = fs::read_to_string(root).with_context(|| format!("cannot read {}", root.display()))?;
        let mut manifest = match &self.library {
            Some(sources) => {
                let name = package.name.trim_end_matches("-sys").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                library::manifest(&name, &folder, sources)?
            }
            None => MANIFEST.to_owned(),
        };
        if package.may_be_no_std() {
            manifest.insert_str(0, "std = false\n\n");
        }
        let script = format!("fn main() {{\n    {CALL}\n}}\n");
        let mut files = vec![("kernels.toml", manifest.as_str())];
        if self.library.is_none() {
            files.extend(SOURCES);
        }
        if package.build_script().is_none() {
            files.push(("build.rs", script.as_str()));
        }
        for (path, _) in &files {
            let is_free =
                folder.join(path).symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
            ensure!(is_free, "{path} is in the way, and `init` overwrites nothing; no file was changed");
        }

        if !package.uses_kernwright() {
            let mut add = toolchain.cargo();
            add.args(["add", "--quiet", "--build", "--package", &package.name]);
            match (self.git, self.path.or_else(built_beside)) {
                (Some(url), _) => add.args([&format!("--git={url}"), "kernwright"]),
                (None, Some(path)) => add.arg("--path").arg(path).arg("kernwright"),
                (None, None) => add.arg(concat!("kernwright@", env!("CARGO_PKG_VERSION"))),
            };
            answer(&mut add).context("cannot add the build dependency; name its source with --path or --git")?;
            console::print("added    kernwright to [build-dependencies]\n");
        }
        for (path, contents) in files {
            let write = || {
                fs::create_dir_all(folder.join(path).parent().expect("a file of the crate"))?;
                File::create_new(folder.join(path))?.write_all(contents.as_bytes())
            };
            write().with_context(|| format!("cannot write {path}"))?;
            console::print(format_args!("created  {path}\n"));
        }

        let short = |path: &Path| path.strip_prefix(&folder).unwrap_or(path).display().to_string();
        let calls = |script: &&Path| fs::read_to_string(script).is_ok_and(|text| text.contains("kernwright::build"));
        if let Some(script) = package.build_script().filter(|script| !calls(script)) {
            let (script, root) = (short(script), short(root));
            console::print(format_args!("\nTwo steps are left, since {script} is your own:\n"));
            console::print(format_args!("  add to `main` in {script}:  {CALL}\n  add to {root}:  {INCLUDE}\n"));
            return Ok(true);
        }
        if !source.contains("/kernels.rs") {
            // A module keeps the kernel apart from a function of the same name.
            let item = if source.contains("dot_i8") {
                format!("pub mod kernels {{\n    {INCLUDE}\n}}")
            } else {
                INCLUDE.to_owned()
            };
            let gap = if source.is_empty() {
                ""
            } else if source.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            let added = format!("{gap}{item}\n").replace('\n', if source.contains("\r\n") { "\r\n" } else { "\n" });
            let appended =
                File::options().append(true).open(root).and_then(|mut file| file.write_all(added.as_bytes()));
            appended.with_context(|| format!("cannot add `{INCLUDE}` to {}", root.display()))?;
            console::print(format_args!("extended {}\n", short(root)));
        }
        let name = console::subcommand();
        console::print(format_args!("\nNext: `cargo test`, then `cargo {name} setup` and `cargo {name} matrix`.\n"));
        Ok(true)
    }
}
