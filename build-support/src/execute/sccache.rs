//! Keeps the checkout's folder out of what sccache hashes, so that a second checkout hits.
//!
//! It hashes the preprocessed text with its line markers, and every flag but the preprocessor's. gcc and clang
//! preprocess and compile in one program, so a flag that is handed to the preprocessor still takes effect.

use std::fs;
use std::path::{Path, PathBuf};

use kernwright_probes::Family;

use super::cache::hash_bytes;
use super::include_scan::named_files;
use crate::model::{Job, SourceKind};

/// `job` and the file of its trailer as sccache should see them, or `None` if it does not run this job.
pub(super) fn adapt(job: &Job, trailer: Option<&Path>, root: &Path) -> Option<(Job, Option<PathBuf>)> {
    let is_sccache = job.tool.wrapper.as_ref()?.file_stem()? == "sccache";
    if !is_sccache || job.tool.is_like_msvc() || !matches!(job.kind, SourceKind::C | SourceKind::Cxx) {
        return None;
    }
    let mut adapted = job.clone();
    let args = &mut std::sync::Arc::make_mut(&mut adapted.tool).args;
    args.clear();
    let mut keeps_lines = false;
    for arg in &job.tool.args {
        let is_any = |starts: &[&str]| starts.iter().any(|start| arg.starts_with(start));
        keeps_lines |= arg != "-g0" && is_any(&["-g", "-fsanitize", "--coverage", "-fprofile", "-fcoverage"]);
        if is_any(&["-fdebug-prefix-map=", "-ffile-prefix-map="]) {
            args.push("-Xpreprocessor".to_owned());
        }
        args.push(arg.clone());
    }
    if job.tool.family == Family::Gcc {
        args.push("-fno-working-directory".to_owned());
    }
    if keeps_lines {
        // sccache may preprocess without line numbers, and would then not notice that code had moved.
        let mut texts: Vec<u8> = Vec::new();
        for name in named_files(job, root) {
            texts.append(&mut fs::read(root.join(name)).unwrap_or_default());
        }
        args.push(format!("-frandom-seed={}", hash_bytes(&texts)));
    } else if trailer.is_some() {
        // The trailer's file is under `OUT_DIR`. Without line markers it goes unnamed.
        args.extend(["-Xpreprocessor".to_owned(), "-P".to_owned()]);
    }
    Some((adapted, trailer.map(|file| relative(file, root).unwrap_or_else(|| file.to_owned()))))
}

fn relative(file: &Path, root: &Path) -> Option<PathBuf> {
    let (file, root) = (file.canonicalize().ok()?, root.canonicalize().ok()?);
    let mut path = PathBuf::new();
    for above in root.ancestors() {
        match file.strip_prefix(above) {
            Ok(below) => return Some(path.join(below)),
            Err(_) => path.push(".."),
        }
    }
    None
}
