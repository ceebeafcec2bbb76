//! The compiles of a `cc::Build`, as steps.

use std::path::PathBuf;
use std::sync::Arc;

use kernwright_probes::{Error, Machine, Result};

use super::draft::Draft;
use super::sdk::Sdks;
use super::{flags, profile};
use crate::model::{Job, Plan, SourceKind};

/// The settings that `cc` has no getter for. They are read from its `Debug` text, and a change of that text can only
/// send the build back to `cc` or leave it quieter.
pub(crate) struct Settings(String);

impl Settings {
    pub fn of(build: &cc::Build) -> Self {
        Self(format!("{build:?}"))
    }

    fn has(&self, field: &str) -> bool {
        self.0.contains(&format!(" {field},"))
    }

    pub fn shows_warnings(&self) -> bool {
        !self.0.contains("metadata: true, warnings: false") && !self.0.contains("metadata: false, warnings: false")
    }

    /// A script that prints no trigger has Cargo watch its whole package, which a first trigger would end.
    pub fn prints_triggers(&self) -> bool {
        !self.has("metadata: false") && !self.has("emit_rerun_if_env_changed: false")
    }
}

/// The plan of the compiles, and their objects. `None` if only `cc` knows their commands.
pub(crate) fn plan(build: &cc::Build, name: &str, machine: &Machine) -> Result<Option<(Plan, Vec<PathBuf>)>> {
    let settings = Settings::of(build);
    let is_set = |variable: &str| machine.env(variable).is_some();
    let is_usual = settings.has("cuda: false") && settings.has("reproducible_codeview: None");
    if !is_usual || is_set("CC_FORCE_DISABLE") || is_set("CC_REPRODUCIBLE_CODEVIEW") {
        return Ok(None);
    }
    let mut sources: Vec<(String, SourceKind)> = Vec::new();
    for file in build.get_files() {
        let Some(file) = file.to_str() else { return Ok(None) };
        let kind = match SourceKind::of(file, machine.platform()) {
            // The C++ compiler takes every source for C++.
            Ok(SourceKind::C) if !settings.has("cpp: false") => SourceKind::Cxx,
            Ok(kind @ (SourceKind::C | SourceKind::Cxx)) => kind,
            Ok(SourceKind::Assembly) if settings.has("asm_flags: []") => SourceKind::Assembly,
            _ => return Ok(None),
        };
        sources.push((file.to_owned(), kind));
    }
    if sources.is_empty() {
        return Ok(None);
    }
    let tool = build.try_get_compiler().map_err(|why| Error::new(format!("no compiler for `{name}`: {why}")))?;
    let root = std::path::absolute(".").map_err(|cause| Error::io("read", ".".as_ref(), &cause))?;
    let mut tool = machine.adopt(&tool)?;
    for flag in profile::debug_prefix_maps(&tool, &root, machine) {
        tool.args.extend(flags::gnu_flag(&tool, &flag));
    }
    let tool = Arc::new(tool);
    let jobs = sources.into_iter().map(|(file, kind)| Job::new(file, kind, Arc::clone(&tool), name)).collect();

    let plan_name = format!("cc-{}", &kernwright_probes::fingerprint(&[name])[..8]);
    let mut draft = Draft::new(&plan_name, &root, machine);
    draft.section(format!("library {name}, archived by cc"));
    let objects = draft.compile(jobs).into_iter().map(|object| object.path).collect();
    Ok(Some((draft.finish(&[], Sdks::default()), objects)))
}
