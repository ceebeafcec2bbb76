//! What the back ends share: vendors' compilers, and the user's choice of architectures.

use std::path::{Path, PathBuf};

use kernwright_probes::{Compiler, Family, Language, Machine, Result, Sdk, fingerprint};

use super::DeviceSource;
use crate::manifest::architecture::ArchOptions;
use crate::manifest::offload::{Choice, OffloadSpec};
use crate::manifest::source::Options;
use crate::model::{Job, SourceKind};
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::flags;

/// The starts of the C++ compiler's flags that every object of one program must share.
const ABI_FLAGS: &[&str] = &["--target=", "--sysroot=", "-stdlib=", "-mabi=", "-D_GLIBCXX_", "-D_ITERATOR_DEBUG_LEVEL"];

/// The header that every GPU source can include.
pub(super) const HEADER_NAME: &str = "kernwright/device.h";
pub(super) const HEADER: &str = include_str!("../../../templates/device/device.h");

/// [`HEADER`], as an output of the build.
pub(super) struct Header {
    folder: PathBuf,
}

pub(super) fn offer_header(draft: &mut Draft) -> Header {
    const FOLDER: &str = "device-include";
    let folder = draft.output(FOLDER);
    if !draft.has_output(&|output| output.starts_with(&folder)) {
        draft.write(&format!("{FOLDER}/{HEADER_NAME}"), HEADER);
    }
    Header { folder }
}

impl Header {
    pub fn flag(&self) -> String {
        format!("-I{}", self.folder.display())
    }

    /// Has `job` wait for this, and for the other headers that the build writes for its `options`.
    pub fn precedes(&self, job: &mut Job, options: &Options) {
        job.needs.push(self.folder.join(HEADER_NAME));
        job.needs.extend_from_slice(&options.generated);
    }
}

/// Whether the program is for the computer that builds it, and so for that one's GPUs.
pub(super) fn is_for_this_computer(machine: &Machine) -> bool {
    !machine.is_cross() && machine.env("KERNWRIGHT_LINK").is_none_or(|link| link != "portable")
}

/// For a source that is compiled once for all of `architectures`: its options with the `arch_options` that hold for
/// all of them, and those that hold for only some.
pub(super) fn shared_options<'a>(source: &DeviceSource<'a>, architectures: &[u32]) -> (Options, Vec<&'a ArchOptions>) {
    let (mut options, mut partial) = (source.options.clone(), Vec::new());
    for extra in &source.spec.arch_options {
        match architectures.iter().filter(|number| extra.range.contains(number)).count() {
            0 => {}
            count if count == architectures.len() => options = options.then(&extra.options()),
            _ => partial.push(extra),
        }
    }
    (options, partial)
}

/// A vendor's program that takes clang's options. `variables` are those that change what it makes.
pub(super) fn tool(machine: &Machine, program: &Path, args: &[&str], variables: &[&str]) -> Compiler {
    machine.watch(program);
    let mut identity = machine.identify(program);
    for name in variables.iter().chain(&["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]) {
        identity = fingerprint(&[&identity, &machine.env(name).unwrap_or_default()]);
    }
    let args = args.iter().map(|arg| (*arg).to_owned()).collect();
    Compiler { wrapper: None, program: program.to_owned(), args, env: Vec::new(), family: Family::Clang, identity }
}

/// The compiler `name` of an SDK, for code that is linked into the Rust program.
pub(super) fn host_linked_compiler(machine: &Machine, sdk: &Sdk, name: &str, variables: &[&str]) -> Compiler {
    let mut compiler = tool(machine, sdk.tool(name).unwrap_or(name.as_ref()), &["-O3"], variables);
    let target = machine.platform();
    if machine.is_cross() {
        compiler.args.push(format!("--target={}", target.triple));
    }
    if target.os != "windows" {
        compiler.args.push("-fPIC".to_owned());
    }
    if target.os == "linux" && target.arch == "x86_64" {
        // The host's code runs on Rust's stacks. These compilers are all clang, which has this here.
        compiler.args.extend(["-Xarch_host", "-fstack-clash-protection"].map(str::to_owned));
    }
    compiler.args.extend(abi_flags(machine));
    compiler
}

pub(super) fn abi_flags(machine: &Machine) -> Vec<String> {
    let mut args = machine.compiler(Language::Cxx).map_or(Vec::new(), |compiler| compiler.args);
    args.retain(|flag| ABI_FLAGS.iter().any(|start| flag.starts_with(start)));
    args
}

/// `tool`, with a C++ source's options and what the SDKs that were found add to them.
pub(super) fn with_options(context: &Context, tool: &Compiler, options: &Options) -> Compiler {
    let mut args = context.sdks.defines();
    args.extend(flags::from_options(options, SourceKind::Cxx, false));
    let folders = context.sdks.include_dirs.iter().map(|folder| format!("-I{}", folder.display()));
    args.extend(folders.filter(|flag| !tool.args.contains(flag)));
    args.extend(context.sdks.macros.iter().map(|name| format!("-D{name}")));
    args.extend_from_slice(&options.flags);
    Compiler { args: [tool.args.clone(), args].concat(), ..tool.clone() }
}

/// The architectures under `key`: from its variable or one of `customary`, from `table`, or from the top level.
pub(super) fn choice(
    context: &Context,
    key: &str,
    customary: &[&str],
    table: Option<&OffloadSpec>,
) -> Result<Option<Choice>> {
    let own = context.machine.target_spellings(&format!("KERNWRIGHT_{}", key.to_uppercase()));
    for name in own.iter().map(String::as_str).chain(customary.iter().copied()) {
        if let Some(value) = context.machine.env(name) {
            return Choice::new(name.to_owned(), &value).map(Some);
        }
    }
    let in_table = table.and_then(|table| table.list(key));
    Ok(in_table.or(context.manifest.offload.list(key)).cloned())
}

/// Refuses sources of one device link whose own flags choose different targets. The link would leave some code out.
pub(super) fn require_same_targets(sources: &[DeviceSource], chooses: fn(&str) -> bool) -> Result<()> {
    let targets = |source: &DeviceSource| -> Vec<String> {
        let with_values = source.options.flags.chunk_by(|_, next| !next.starts_with('-'));
        with_values.filter(|words| chooses(&words[0])).map(|words| words.join("=")).collect()
    };
    let Some(other) = sources.iter().find(|source| targets(source) != targets(&sources[0])) else { return Ok(()) };
    let problem = format!(
        "`{}` and `{}` are linked together, but their flags choose different targets",
        sources[0].file, other.file
    );
    Err(other.spec.place.error(problem).help("give both the same flags, or put them in separate libraries"))
}
