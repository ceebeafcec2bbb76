//! How nvcc is called. It splits its arguments at commas, and hands them to a shell between double quotes.

use std::sync::Arc;

use kernwright_probes::cuda::Nvcc;
use kernwright_probes::{Compiler, Machine, Result, Sdk};

use super::Toolkit;
use crate::manifest::device::CUDA;
use crate::model::{Driver, Job, SourceKind, Word};
use crate::plan::backends::vendor;
use crate::plan::draft::Draft;

/// What that shell would expand in a file's name.
pub(super) const ESCAPED: &str = if cfg!(unix) { "$`" } else { "" };

#[derive(PartialEq)]
pub(super) enum Product {
    Object,
    /// The tool's own flags say which kind.
    Image,
}

/// nvcc with its host compiler.
pub(super) fn find(machine: &Machine, draft: &mut Draft, sdk: &Sdk) -> Result<Toolkit> {
    let nvcc = Nvcc::find(machine, sdk)?;
    let architectures = nvcc.architectures(machine)?;
    nvcc.warnings.into_iter().for_each(|warning| draft.warn(warning));
    let mut compiler = nvcc.compiler;
    // The programs that nvcc runs come in packages of their own.
    for name in ["ptxas", "../nvvm/bin/cicc"] {
        if let Some(file) = machine.which_unwatched(&compiler.program.with_file_name(name).to_string_lossy()) {
            machine.watch(&file);
            compiler.identity += &machine.identify(&file);
        }
    }
    compiler.identity += &vendor::tool(machine, &compiler.program, &[], &["PTXAS_FLAGS", "CUDAFE_FLAGS"]).identity;
    compiler.args.push("-Wno-deprecated-gpu-targets".to_owned());
    Ok(Toolkit { compiler, is_nvrtc: false, host_family: nvcc.host_family, architectures, label: sdk.label() })
}

/// The compile of `source`, and after it `checks`.
pub(super) fn job(source: &str, mut tool: Compiler, checks: &str, product: Product) -> Job {
    tool.args = tool.args.into_iter().map(quoted).collect();
    let mut job = wrapped(source, tool, checks);
    let mut words: Vec<Word> = vec![Word::Text("-o"), Word::Output];
    if product == Product::Object {
        words.push(Word::Text("-c"));
    }
    if job.trailer.is_some() {
        words.push(Word::Text("-I."));
    }
    words.extend(["-MD", "-MT", "object", "-MF"].map(Word::Text));
    words.extend([Word::Depfile, Word::Text("-x"), Word::Text("cu"), Word::Unit]);
    job.driver = Driver::Words { words, escaped: ESCAPED };
    job
}

/// A file name or a macro that would not survive nvcc goes into a file that includes the source, as do the `checks`.
pub(super) fn wrapped(source: &str, mut tool: Compiler, checks: &str) -> Job {
    let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-+=./:".contains(c));
    let mut macros = String::new();
    for arg in std::mem::take(&mut tool.args) {
        match arg.strip_prefix("-D").and_then(|define| define.split_once('=')) {
            Some((name, value)) if !is_plain(&arg) => macros += &format!("#define {name} {value}\n\n"),
            _ if arg.starts_with("-std=gnu") => tool.args.push(arg.replace("=gnu", "=c")),
            _ => tool.args.push(arg),
        }
    }
    let mut job = Job::new(source.to_owned(), SourceKind::Device, Arc::new(tool), CUDA);
    if !macros.is_empty() || !checks.is_empty() || !is_plain(source) {
        job.trailer = Some(format!("{macros}#include \"{source}\"\n{checks}"));
    }
    job
}

/// `arg`, spelled so that a folder in it reaches nvcc's tools whole.
pub(super) fn quoted(arg: String) -> String {
    match arg.split_at_checked(2) {
        // Its own escape of an apostrophe is wrong.
        Some(("-I", folder)) if folder.contains('\'') => {
            format!("-Xcompiler=\"{}\"", escape(&escape(&arg, "$`"), "\\'"))
        }
        Some((flag @ ("-I" | "-L"), folder)) if folder.contains([',', '`']) => {
            format!("{flag}\"{}\"", escape(folder, "`"))
        }
        _ => arg,
    }
}

fn escape(text: &str, special: &str) -> String {
    let mut escaped = text.to_owned();
    for character in special.chars().filter(|_| cfg!(unix)) {
        escaped = escaped.replace(character, &format!("\\{character}"));
    }
    escaped
}
