//! What the back ends share: vendors' compilers, and the user's choice of architectures.

use std::path::Path;

use kernwright_probes::{Compiler, Family, Language, Machine, Result, Sdk, fingerprint};

use crate::manifest::offload::{Choice, OffloadSpec};
use crate::manifest::source::Options;
use crate::model::SourceKind;
use crate::plan::context::Context;
use crate::plan::flags;

/// The starts of the C++ compiler's flags that every object of one program must share.
const ABI_FLAGS: &[&str] = &["--target=", "--sysroot=", "-stdlib=", "-mabi=", "-D_GLIBCXX_", "-D_ITERATOR_DEBUG_LEVEL"];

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

/// The architectures under `key`: from its variable or one of `customary`, from `library`, or from the top level.
pub(super) fn choice(
    context: &Context,
    key: &str,
    customary: &[&str],
    library: Option<&OffloadSpec>,
) -> Result<Option<Choice>> {
    let own = context.machine.target_spellings(&format!("KERNWRIGHT_{}", key.to_uppercase()));
    for name in own.iter().map(String::as_str).chain(customary.iter().copied()) {
        if let Some(value) = context.machine.env(name) {
            return Choice::new(name.to_owned(), &value).map(Some);
        }
    }
    let in_library = library.and_then(|library| library.list(key));
    Ok(in_library.or(context.manifest.offload.list(key)).cloned())
}
