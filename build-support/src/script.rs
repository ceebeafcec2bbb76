//! What a build script calls: planning, executing, and telling Cargo.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernwright_probes::{Directive, Error, Machine, Result, emit};

use crate::manifest::Manifest;
use crate::model::Plan;
use crate::plan::from_cc;

/// Names a folder that is called after a package. `cargo kernwright plan` sets it, and reads that script's plans there.
const RECORD: &str = "KERNWRIGHT_PLAN";

/// Builds what the `kernels.toml` beside `Cargo.toml` describes. A failure ends the build script with a message.
pub fn build() {
    match Manifest::read("kernels.toml") {
        Ok(manifest) => manifest.build(),
        Err(error) => error.exit_build(),
    }
}

impl Manifest {
    /// Builds this manifest from a build script. A failure ends the script with a message.
    pub fn build(&self) {
        if let Err(error) = self.try_build(&Machine::real()) {
            error.exit_build();
        }
    }

    /// Plans, executes, and prints Cargo's directives.
    pub fn try_build(&self, machine: &Machine) -> Result<()> {
        let plan = self.plan(machine)?;
        if record(&plan, machine)? {
            return emit(&machine.triggers());
        }
        emit(&plan.execute(machine)?)
    }
}

/// Does what `build.compile(name)` does, in parallel and through the cache. A failure ends the script with a message.
///
/// ```no_run
/// kernwright::compile(kernwright::cc::Build::new().file("c/codec.c"), "codec");
/// ```
pub fn compile(build: &cc::Build, name: &str) {
    if let Err(error) = try_compile(build, name) {
        error.exit_build();
    }
}

/// [`compile`], which returns its error.
pub fn try_compile(build: &cc::Build, name: &str) -> Result<()> {
    let machine = Machine::real();
    let failed = |why: cc::Error| Error::new(format!("cannot build `{name}`")).detail(why.to_string());
    let Some((plan, objects)) = from_cc::plan(build, name, &machine)? else {
        return build.try_compile(name).map_err(failed);
    };
    if record(&plan, &machine)? {
        return emit(&machine.triggers());
    }
    let settings = from_cc::Settings::of(build);
    let mut directives = plan.execute(&machine)?;
    directives.retain(|directive| match directive {
        Directive::Warning(_) => settings.shows_warnings(),
        _ => settings.prints_triggers(),
    });
    emit(&directives)?;
    let archive = build.try_create_archive(name, objects).map_err(failed)?;
    cc::try_emit_link_directives(build, archive).map_err(failed)
}

/// Writes `plan` for `cargo kernwright plan`, if that is who runs this script. Nothing is to be built then.
#[allow(clippy::disallowed_methods, reason = "the command names this folder, and no plan is executed")]
fn record(plan: &Plan, machine: &Machine) -> Result<bool> {
    static RECORDED: AtomicUsize = AtomicUsize::new(0);
    let Some(folder) = machine.env(RECORD) else { return Ok(false) };
    let folder = Path::new(&folder);
    if !folder.ends_with(machine.package().0) {
        return Ok(false);
    }
    let directives: String = plan.directives().iter().map(|it| machine.mask(&format!("{it}\n"))).collect();
    let mut sdks = String::new();
    #[cfg(feature = "sdks")]
    for sdk in plan.sdks() {
        let version = sdk.version.as_ref().map_or(String::new(), ToString::to_string);
        sdks += &format!("{}\t{version}\t{}\n", sdk.name, sdk.root.display());
    }
    let number = RECORDED.fetch_add(1, Ordering::Relaxed);
    let (report, commands) = (plan.to_string(), plan.compile_commands());
    for (extension, text) in [("report", report), ("commands", commands), ("directives", directives), ("sdks", sdks)] {
        let file = folder.join(format!("{number:06}.{extension}"));
        std::fs::write(&file, text).map_err(|cause| Error::io("write", &file, &cause))?;
    }
    Ok(true)
}
