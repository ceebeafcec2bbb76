//! The optimisation level and debug information. A base compiler has the same of both in dev and release builds, so that
//! they share its objects and the answers of its trials.

use std::ops::Range;
use std::path::Path;

use kernwright_probes::{Compiler, Family, Language, Machine, Result};

use super::files;

/// In this order, since to gcc a version asks for the full amount. Some linkers cannot read version 5.
const LINE_TABLES: [&str; 2] = ["-gdwarf-4", "-g1"];

/// Gives `compiler` the highest level and line tables, before the user's flags, which may change either.
pub(super) fn optimize(compiler: &mut Compiler, machine: &Machine) {
    let mut flags: Vec<String> = vec![flag("3", compiler.family)];
    if has_only_line_tables(compiler, machine) {
        let place = debug_flags_in(&compiler.args, machine);
        compiler.args.drain(place);
        flags.extend(LINE_TABLES.map(str::to_owned));
    }
    // `zig cc` must have its subcommand first.
    let first_flag = compiler.args.iter().position(|arg| arg.starts_with('-')).unwrap_or(compiler.args.len());
    compiler.args.splice(first_flag..first_flag, flags);
}

/// Replaces what [`optimize`] gave with what Cargo's profile asks for.
pub(super) fn follow(compiler: &mut Compiler, language: Language, machine: &Machine) -> Result<()> {
    let highest = flag("3", compiler.family);
    let start = compiler.args.iter().position(|arg| *arg == highest).expect("every base compiler has a level");
    if let Some(level) = machine.env("OPT_LEVEL") {
        compiler.args[start] = flag(&level, compiler.family);
    }
    if has_only_line_tables(compiler, machine) {
        let from_cc = machine.compiler(language)?.args;
        let debug_flags = from_cc[debug_flags_in(&from_cc, machine)].to_vec();
        compiler.args.splice(start + 1..start + 1 + LINE_TABLES.len(), debug_flags);
    }
    Ok(())
}

fn has_debug_information(machine: &Machine) -> bool {
    machine.env("DEBUG").is_some_and(|debug| !["", "0", "false", "none"].contains(&debug.as_str()))
}

/// Cargo strips line tables from a release build. Microsoft's format has no such level, a compiler cache has more hits
/// without them, and a release profile with debug information has asked for all of it.
fn has_only_line_tables(compiler: &Compiler, machine: &Machine) -> bool {
    let Some(profile) = machine.env("PROFILE") else { return false };
    let has_defaults = machine.env("CRATE_CC_NO_DEFAULTS").is_none();
    let is_asked_for = profile == "release" && has_debug_information(machine);
    has_defaults && !is_asked_for && !machine.platform().is_msvc() && compiler.wrapper.is_none()
}

/// Where `cc` put the flags of the profile's debug information. They stand together, and end with those for frames.
fn debug_flags_in(args: &[String], machine: &Machine) -> Range<usize> {
    let frame = args.iter().position(|arg| arg == "-fno-omit-frame-pointer");
    let Some(frame) = frame.filter(|_| has_debug_information(machine)) else { return 0..0 };
    let start = args[..frame].iter().rposition(|arg| !arg.starts_with("-g")).map_or(0, |other| other + 1);
    let has_leaf_flag = args.get(frame + 1).is_some_and(|arg| arg == "-mno-omit-leaf-frame-pointer");
    start..frame + 1 + usize::from(has_leaf_flag)
}

/// The flag for one of Cargo's levels, as `cc` chooses it.
fn flag(level: &str, family: Family) -> String {
    match (family, level) {
        (Family::Msvc | Family::ClangCl, "0") => "-Od".to_owned(),
        (Family::Msvc | Family::ClangCl, "1" | "s" | "z") => "-O1".to_owned(),
        (Family::Msvc | Family::ClangCl, _) => "-O2".to_owned(),
        // gcc has `-Oz` only from release 12.
        (Family::Gcc, "z") => "-Os".to_owned(),
        (Family::Gcc | Family::Clang, _) => format!("-O{level}"),
    }
}

/// The flags of gcc and clang that keep debug information from tying an object to its checkout and its `OUT_DIR`.
pub(super) fn debug_prefix_maps(compiler: &Compiler, root: &Path, machine: &Machine) -> Vec<String> {
    if !compiler.args.iter().any(|flag| flag.starts_with("-g") && flag != "-g0") {
        return Vec::new();
    }
    let out_dir = machine.out_dir().display().to_string();
    // A debugger finds split information by its path.
    let is_split = compiler.args.iter().any(|flag| flag.starts_with("-gsplit-dwarf"));
    vec![
        format!("-fdebug-prefix-map={}=.", files::working_folder(root).display()),
        format!("-fdebug-prefix-map={out_dir}={}", if is_split { &out_dir } else { "out" }),
    ]
}
