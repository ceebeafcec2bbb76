//! The optimisation level. Trial compiles always have the highest, so that all profiles share their answers.

use kernwright_probes::{Compiler, Family, Machine};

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
