//! Yasm, which lists what a source reads only in a run of its own.
#![allow(clippy::disallowed_methods, reason = "this is the compiler of a step, and runs when the plan is executed")]

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Error, Machine, Result};

use crate::model::{Driver, Job, Translate, Translated, Translator};

pub(super) fn driver(root: &Path) -> Driver {
    Driver::InProcess(Translator(Arc::new(Yasm { root: root.to_owned() })))
}

#[derive(Debug)]
struct Yasm {
    root: PathBuf,
}

impl Translate for Yasm {
    fn translate(&self, job: &Job, _: &[String], object: &Path, _: &Machine) -> Result<Translated> {
        let run = |args: &[&std::ffi::OsStr]| {
            let output = job.tool.command().args(args).arg(&job.source).current_dir(&self.root).output();
            output.map_err(|cause| Error::io("run", &job.tool.program, &cause))
        };
        let rule = run(&["-M".as_ref(), "-o".as_ref(), "object".as_ref()])?.stdout;
        let assembled = run(&["-o".as_ref(), object.as_ref()])?;
        let product = std::fs::read(object).ok().filter(|_| assembled.status.success());
        // A scratch file that stays costs only space.
        let _ = std::fs::remove_file(object);

        // Yasm does not escape the spaces in a name, so words are joined until they name a file.
        let mut read: Vec<String> = vec![job.source.clone()];
        let mut name = String::new();
        for word in String::from_utf8_lossy(&rule).replace(" \\\n  ", " ").trim_end().split(' ').skip(1) {
            name += word;
            if self.root.join(&name).is_file() {
                read.push(std::mem::take(&mut name));
            } else if !name.is_empty() {
                name.push(' ');
            }
        }
        Ok(Translated { product, read, messages: String::from_utf8_lossy(&assembled.stderr).into_owned() })
    }
}
