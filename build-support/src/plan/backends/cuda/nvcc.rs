//! How nvcc is called. It splits its arguments at commas, and hands them to a shell between double quotes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::cuda::Nvcc;
use kernwright_probes::{Compiler, Family, Language, Machine, Result, Sdk, fingerprint};

use super::Toolkit;
use crate::manifest::device::CUDA;
use crate::model::{Driver, Job, SourceKind, Word};
use crate::plan::backends::gpus::Code;
use crate::plan::backends::{DeviceSource, vendor};
use crate::plan::draft::Draft;

/// What that shell would expand in a file's name.
pub(super) const ESCAPED: &str = if cfg!(unix) { "$`" } else { "" };

pub(super) enum Product {
    Object { keeps_files: bool },
    Ptx { host_lists_headers: bool },
    FatBinary,
}

impl Product {
    /// The name of an intermediate file ends up in an object, and only those that nvcc keeps have the same name each
    /// time. sccache names them itself, and no spelling of some folders serves both nvcc and its shell.
    pub fn object(machine: &Machine, nvcc: &Compiler) -> Self {
        let is_plain = !machine.out_dir().to_string_lossy().contains(|c| ESCAPED.contains(c) || "\"',".contains(c));
        Self::Object { keeps_files: is_plain && nvcc.wrapper.is_none() }
    }

    /// To list the headers, nvcc would also preprocess the host's code, on which PTX does not depend. gcc and clang can
    /// list them as they preprocess the device's, if the list's path survives nvcc's shell and no cache must know of it.
    pub fn ptx(machine: &Machine, toolkit: &Toolkit) -> Self {
        let is_plain = machine.out_dir().to_string_lossy().chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
        let is_gnu = matches!(toolkit.host_family, Family::Gcc | Family::Clang);
        Self::Ptx { host_lists_headers: is_plain && is_gnu && toolkit.compiler.wrapper.is_none() }
    }
}

pub(super) fn is_gpu_flag(flag: &str) -> bool {
    let name = flag.split('=').next().unwrap_or(flag);
    ["-arch", "-code", "-gencode", "--gpu-architecture", "--gpu-code", "--generate-code"].contains(&name)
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
    // Of the wrappers that a C++ compiler may have, only this one is known to follow all of nvcc's passes.
    let wrapper = machine.compiler(Language::Cxx).ok().and_then(|cxx| cxx.wrapper);
    compiler.wrapper = wrapper.filter(|wrapper| wrapper.file_stem().is_some_and(|name| name == "sccache"));
    let takes_seed =
        machine.run(&compiler.program, &["--help"]).is_ok_and(|help| help.text().contains("--frandom-seed"));
    let fatbinary = own_program(machine, sdk, &compiler.program, "fatbinary");
    Ok(Toolkit {
        compiler,
        is_nvrtc: false,
        takes_seed,
        fatbinary,
        host_family: nvcc.host_family,
        architectures,
        label: sdk.label(),
    })
}

/// The nvcc on `PATH` may be a wrapper far from the rest of its toolkit.
fn own_program(machine: &Machine, sdk: &Sdk, nvcc: &Path, name: &str) -> PathBuf {
    let beside = nvcc.with_file_name(name);
    let places = [&beside, &sdk.root.join("bin").join(name), Path::new(name)];
    places.iter().find_map(|place| machine.which_unwatched(&place.to_string_lossy())).unwrap_or(beside)
}

/// By default nvcc names private symbols after its process and the source's absolute path, so no two builds agree.
pub(super) fn stable_names(machine: &Machine, toolkit: &Toolkit, source: &DeviceSource) -> Vec<String> {
    if !toolkit.takes_seed {
        return Vec::new();
    }
    // A file that a library compiles twice has other options each time.
    let options = machine.mask(&[&source.options.defines[..], &source.options.flags].concat().join(" "));
    let seed = fingerprint(&[&machine.package().0, source.owner, &machine.mask(&source.file), &options]);
    let seed = format!("k{}", &seed[..12]);
    let path = format!("--orig_src_path_name={seed}.cu");
    vec![format!("--frandom-seed={seed}"), format!("-Xcudafe={path}"), format!("-Xcicc={path}")]
}

/// The step from the PTX at `ptx` to the machine code `code`. Among the source's `flags` may be some for ptxas.
pub(super) fn assemble(toolkit: &Toolkit, ptx: &Path, flags: &[String], code: &Code) -> Job {
    let mut tool = Compiler { wrapper: None, ..toolkit.compiler.clone() };
    tool.args.extend_from_slice(flags);
    tool.args.retain(|arg| !arg.starts_with("-I") || arg == "-I");
    tool.args.extend(["-cubin".to_owned(), format!("-arch={}", code.name())]);
    let mut job = Job::new(ptx.display().to_string(), SourceKind::Device, Arc::new(tool), &code.name());
    job.needs.push(ptx.to_owned());
    job.driver = Driver::Words { words: vec![Word::Text("-o"), Word::Output, Word::Unit], escaped: ESCAPED };
    job
}

/// The tool that joins machine code and PTX. It does not compress, since a driver may be too old to undo that.
pub(super) fn fatbinary(toolkit: &Toolkit) -> Compiler {
    let args = vec!["-64".to_owned(), "--compress=false".to_owned()];
    Compiler { wrapper: None, program: toolkit.fatbinary.clone(), args, ..toolkit.compiler.clone() }
}

/// The compile of `source`, between `prelude` and `checks`.
pub(super) fn job(source: &str, mut tool: Compiler, prelude: &str, checks: &str, product: Product) -> Job {
    tool.args = tool.args.into_iter().map(quoted).collect();
    let mut words: Vec<Word> = vec![Word::Text("-o"), Word::Output];
    match product {
        Product::Object { keeps_files: true } => {
            words.extend([Word::Text("-c"), Word::Text("--keep"), Word::Text("--keep-dir"), Word::Scratch]);
        }
        Product::Object { keeps_files: false } => words.push(Word::Text("-c")),
        Product::Ptx { .. } => tool.args.push("-ptx".to_owned()),
        Product::FatBinary => tool.args.extend(["-fatbin", "--no-compress"].map(str::to_owned)),
    }
    let mut job = wrapped(source, tool, prelude, checks);
    if job.trailer.is_some() {
        words.push(Word::Text("-I."));
    }
    if matches!(product, Product::Ptx { host_lists_headers: true }) {
        words.extend(["-Xcompiler=-MD,-MT,object,-MF", "-Xcompiler"].map(Word::Text));
    } else {
        words.extend(["-MD", "-MT", "object", "-MF"].map(Word::Text));
    }
    words.extend([Word::Depfile, Word::Text("-x"), Word::Text("cu"), Word::Unit]);
    job.driver = Driver::Words { words, escaped: ESCAPED };
    job
}

/// A file name or a macro that would not survive nvcc goes into a file that includes the source, as do `prelude` and
/// `checks`.
pub(super) fn wrapped(source: &str, mut tool: Compiler, prelude: &str, checks: &str) -> Job {
    let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-+=./:".contains(c));
    let mut macros = String::new();
    for arg in std::mem::take(&mut tool.args) {
        match arg.strip_prefix("-D").and_then(|define| define.split_once('=')) {
            Some((name, value)) if !is_plain(&arg) => macros += &format!("#define {name} {value}\n\n"),
            _ if arg.starts_with("-std=gnu") => tool.args.push(arg.replace("=gnu", "=c")),
            _ => tool.args.push(arg),
        }
    }
    macros += prelude;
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
