//! The optimisation level and debug information. Trial compiles always have the highest level, so that profiles share
//! their answers.

use std::path::Path;

use kernwright_probes::{Compiler, Family, Machine};

use super::files;

/// Gives `compiler` the highest level, before the user's flags, which may change it.
pub(super) fn optimize(compiler: &mut Compiler) {
    // `zig cc` must have its subcommand first.
    let first_flag = compiler.args.iter().position(|arg| arg.starts_with('-')).unwrap_or(compiler.args.len());
    compiler.args.insert(first_flag, flag("3", compiler.family));
}

/// Replaces the level that [`optimize`] gave with that of Cargo's profile.
pub(super) fn follow(compiler: &mut Compiler, machine: &Machine) {
    let Some(level) = machine.env("OPT_LEVEL") else { return };
    let highest = flag("3", compiler.family);
    let given = compiler.args.iter_mut().find(|arg| **arg == highest).expect("every base compiler has a level");
    *given = flag(&level, compiler.family);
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
