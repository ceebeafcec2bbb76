//! An object that was built beforehand. It passes through the cache as a source does, and so is watched and checked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Compiler, Family, Machine, Result};

use super::files::Files;
use crate::model::{Driver, Job, Translate, Translated, Translator};

/// What stands for the compiler in plans.
pub(super) fn tool() -> Compiler {
    let (args, env, identity) = Default::default();
    Compiler { wrapper: None, program: "(prebuilt)".into(), args, env, family: Family::Gcc, identity }
}

pub(super) fn driver(root: &Path) -> Driver {
    Driver::InProcess(Translator(Arc::new(Prebuilt { root: root.to_owned() })))
}

#[derive(Debug)]
struct Prebuilt {
    root: PathBuf,
}

impl Translate for Prebuilt {
    fn translate(&self, job: &Job, _: &[String], _: &Path, machine: &Machine) -> Result<Translated> {
        let bytes = Files { root: &self.root, machine }.read(&job.source)?;
        Ok(Translated { product: Some(bytes), read: vec![job.source.clone()], messages: String::new() })
    }
}
