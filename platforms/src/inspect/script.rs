//! Learning a crate's plans from its own build script, which may generate sources or describe libraries in code.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::files;
use crate::project::{Package, Project};
use crate::toolchain::Toolchain;

/// Names a folder that is called after a package. Its script then writes each plan there, and builds nothing.
const RECORD: &str = "KERNWRIGHT_PLAN";

/// What a crate's plans hold, together.
#[derive(Default)]
pub(super) struct Planned {
    pub report: String,
    pub commands: Vec<Value>,
    pub directives: Vec<String>,
    pub sdks: Vec<Value>,
}

/// Whether the manifest alone would not tell what the script does.
pub(super) fn is_needed(package: &Package) -> bool {
    let Some(script) = package.build_script().and_then(|path| fs::read_to_string(path).ok()) else { return false };
    let lines = script.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with("//"));
    let code: String = lines.flat_map(str::chars).filter(|c| !c.is_whitespace() && *c != ';').collect();
    package.uses_kernwright() && code != "fnmain(){kernwright::build()}"
}

/// Runs the script under `cargo check` with `options`, so that it has its real variables and dependencies.
pub(super) fn plans(package: &Package, toolchain: &Toolchain, options: &[String]) -> Result<Planned> {
    // A new name each time, for which Cargo runs the script again.
    let since = std::time::UNIX_EPOCH.elapsed()?.as_nanos();
    let scratch = Project::read(toolchain, &[], true)?.target_directory.join(format!("kernwright/plan-{since}"));
    let folder = scratch.join(&package.name);
    fs::create_dir_all(&folder).with_context(|| format!("cannot write in {}", scratch.display()))?;
    let planned = run(package, toolchain, options, &folder);
    fs::remove_dir_all(&scratch).with_context(|| format!("cannot remove {}", scratch.display()))?;
    planned
}

fn run(package: &Package, toolchain: &Toolchain, options: &[String], folder: &Path) -> Result<Planned> {
    eprintln!("Running the build script of {}", package.name);
    let mut cargo = toolchain.cargo();
    cargo.args(["check", "--keep-going", "--message-format=json-render-diagnostics", "--package", &package.id]);
    let output = cargo.args(options).env(RECORD, folder).stdin(Stdio::null()).output().context("cannot run Cargo")?;
    // The crate's own code may not compile without what was only planned, which is no matter here.
    let is_ours =
        |message: &Value| message["reason"] == "build-script-executed" && message["package_id"] == *package.id;
    let messages = String::from_utf8_lossy(&output.stdout);
    let has_finished = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).any(|it| is_ours(&it));
    ensure!(has_finished, "the build script did not finish\n{}", String::from_utf8_lossy(&output.stderr).trim_end());

    let mut planned = Planned::default();
    for file in files::under(folder)? {
        let text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("report") => planned.report += &text,
            Some("commands") => planned.commands.extend(serde_json::from_str::<Vec<Value>>(&text)?),
            Some("directives") => planned.directives.extend(text.lines().map(str::to_owned)),
            Some("sdks") => planned.sdks.extend(text.lines().map(sdk)),
            _ => {}
        }
    }
    ensure!(!planned.report.is_empty(), "the build script of `{}` builds nothing with kernwright", package.name);
    Ok(planned)
}

/// From a name, a version and a root, with tabs between.
fn sdk(line: &str) -> Value {
    let mut fields = line.splitn(3, '\t');
    json!({ "sdk": fields.next(), "version": fields.next().filter(|text| !text.is_empty()), "root": fields.next() })
}
