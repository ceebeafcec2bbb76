//! `bindings`: renews or checks the bindings that a crate commits.
//!
//! The crate's own build script generates them, since only it knows all of its options. It may write nowhere but
//! `OUT_DIR`, so it says through a variable where each file belongs.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::console::print;
use crate::project::Package;
use crate::toolchain::Toolchain;

/// Holds the package's name on the way in. With `_NAME` after it, it holds the path for `[bindings.NAME]` on the way out.
const RENEW: &str = "KERNWRIGHT_BINDINGS";

#[derive(clap::Args)]
pub(crate) struct Bindings {
    /// Write nothing, and fail if a committed file would change
    #[arg(long)]
    check: bool,
    /// The target to generate for [default: the host]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Cargo features to turn on, separated by commas
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Print a line of JSON for each file
    #[arg(long)]
    json: bool,
}

/// Cargo's message that a build script has run.
#[derive(Deserialize)]
struct ScriptOutput {
    package_id: String,
    env: Vec<(String, String)>,
    out_dir: PathBuf,
}

impl Bindings {
    pub fn run(self) -> Result<bool> {
        let toolchain = Toolchain::here()?;
        let package = Package::here(&toolchain)?;
        ensure!(package.uses_kernwright(), "`{}` does not have kernwright among its build dependencies", package.name);
        let script = self.run_script(&toolchain, &package)?;
        let files = script.env.iter().filter_map(|(name, path)| Some((name.strip_prefix(RENEW)?.get(1..)?, path)));
        let files: Vec<(&str, &String)> = files.collect();
        ensure!(
            !files.is_empty(),
            "no `[bindings.*]` table of this build has `committed`; add it, or a feature with -F"
        );

        let mut is_current = true;
        for (name, path) in files {
            let (made, file) = (script.out_dir.join(format!("bindings/{name}.rs")), package.folder().join(path));
            let made = fs::read_to_string(&made).with_context(|| format!("cannot read {}", made.display()))?;
            let committed = fs::read_to_string(&file).unwrap_or_default();
            // A file from before bindings had comments is current, although renewing it adds them.
            let lacks_only_docs = self.check && without_layout(&committed).eq(without_layout(&without_docs(&made)));
            let status = if without_layout(&committed).eq(without_layout(&made)) || lacks_only_docs {
                "current"
            } else if self.check {
                is_current = false;
                "out of date"
            } else {
                let written = fs::create_dir_all(file.parent().unwrap_or(&file)).and_then(|()| fs::write(&file, made));
                written.with_context(|| format!("cannot write {}", file.display()))?;
                "written"
            };
            let line = serde_json::json!({ "bindings": name, "file": path, "status": status });
            print(if self.json { format!("{line}\n") } else { format!("{path}: {status}\n") });
        }
        if !is_current {
            eprintln!("help: run the same command without --check, and commit the result");
        }
        Ok(is_current)
    }

    /// Rust code that no longer fits the new bindings fails to compile after the script has run, which is no matter here.
    fn run_script(&self, toolchain: &Toolchain, package: &Package) -> Result<ScriptOutput> {
        let mut cargo = toolchain.cargo();
        cargo.args(["check", "--message-format=json", "--features=kernwright/bindgen", "--package", &package.id]);
        cargo.args(self.features.iter().map(|features| format!("--features={features}")));
        cargo.args(self.target.iter().map(|target| format!("--target={target}")));
        eprintln!("Generating the bindings of {}", package.name);
        let output = cargo.env(RENEW, &package.name).stdin(Stdio::null()).output().context("cannot run Cargo")?;
        let messages = String::from_utf8_lossy(&output.stdout);
        let mut scripts = messages.lines().filter_map(|line| serde_json::from_str::<ScriptOutput>(line).ok());
        let failure = || format!("the build script did not finish\n{}", String::from_utf8_lossy(&output.stderr));
        scripts.rfind(|script| script.package_id == package.id).with_context(failure)
    }
}

/// What is left of Rust code whether or not rustfmt or an editor has been over it.
fn without_layout(code: &str) -> impl Iterator<Item = char> {
    code.chars().filter(|c| !c.is_whitespace() && !matches!(c, ',' | '\u{feff}'))
}

/// Generated code without its doc comments, each of which starts a line.
fn without_docs(code: &str) -> String {
    let mut kept = String::new();
    let mut is_in_block = false;
    for line in code.lines().map(str::trim) {
        if is_in_block || line.starts_with("/**") {
            is_in_block = !line.ends_with("*/");
        } else if !line.starts_with("///") && !line.starts_with("#[doc = ") {
            kept += line;
        }
    }
    kept
}
