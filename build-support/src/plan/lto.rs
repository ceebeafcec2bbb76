//! Link-time optimisation, whose objects hold a compiler's own form of the code in place of machine code.

use kernwright_probes::{Compiler, Family, Machine, Result};

use super::toolchain::Owner;
use crate::manifest::source::{Options, SourceSpec};

/// Whether `flag` turns it on.
fn is_switch(flag: &str) -> bool {
    let flag = flag.trim_start_matches("-clang:").trim_start_matches("/clang:");
    ["-flto", "-GL", "/GL", "-ipo"].contains(&flag) || flag.starts_with("-flto=")
}

/// Whether a compiler refuses `flag`, or warns of it, without a switch.
fn needs_switch(flag: &str) -> bool {
    const STARTS: [&str; 8] = [
        "-flto-",
        "-ffat-lto-objects",
        "-fno-fat-lto-objects",
        "-fsplit-lto-unit",
        "-funified-lto",
        "-fwhole-program-vtables",
        "-fvirtual-function-elimination",
        "-fuse-linker-plugin",
    ];
    STARTS.iter().any(|start| flag.trim_start_matches("-clang:").starts_with(start))
}

/// Whether rustc's linker reads clang's bitcode.
fn is_bitcode_linked(machine: &Machine) -> bool {
    let turns_on = |flag: &String| {
        flag.contains("linker-plugin-lto") && !["=n", "=no", "=off", "=false"].iter().any(|end| flag.ends_with(end))
    };
    machine.rustflags().iter().any(turns_on)
}

/// Takes it out of the environment's flags, which a distribution writes for programs that its C compiler links. rustc's
/// linker may not read such objects, and symbols are renamed in machine code. A plain library keeps it where Rust and
/// clang optimise together.
pub(super) fn remove_ambient(compiler: &mut Compiler, machine: &Machine, owner: Owner) {
    let is_clang = matches!(compiler.family, Family::Clang | Family::ClangCl);
    if owner == Owner::PlainLibrary && is_clang && is_bitcode_linked(machine) {
        return;
    }
    compiler.args.retain(|flag| !is_switch(flag) && !needs_switch(flag));
    // cl takes flags from this variable by itself.
    if compiler.family == Family::Msvc && machine.env("CL").is_some_and(|flags| flags.split(' ').any(is_switch)) {
        compiler.args.push("-GL-".to_owned());
    }
}

/// What must follow the manifest's own flags where they ask for it.
pub(super) fn for_own_flags(
    compiler: &Compiler,
    spec: &SourceSpec,
    options: &Options,
    owner: Owner,
) -> Result<Vec<String>> {
    let flags = if compiler.is_like_msvc() { &options.msvc_flags } else { &options.flags };
    let last = flags.iter().rfind(|flag| is_switch(flag) || ["-fno-lto", "-GL-", "/GL-"].contains(&flag.as_str()));
    let Some(switch) = last.filter(|flag| is_switch(flag)) else { return Ok(Vec::new()) };
    if owner != Owner::PlainLibrary {
        let problem = format!("the flag `{switch}` would let the linker move one variant's instructions into another");
        return Err(spec.place.error(problem).help("remove it, or keep it to a library that has only `portable`"));
    }
    // LLD cannot read gcc's form, so it needs the machine code beside it.
    Ok(if compiler.family == Family::Gcc { vec!["-ffat-lto-objects".to_owned()] } else { Vec::new() })
}
