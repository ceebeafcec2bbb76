//! The flags that come from `CC`, `CFLAGS` and their kin, which were not written with this crate in mind.

use kernwright_probes::{Compiler, Language, Machine, Result, Target, Trial};

use super::{flags, trials};
use crate::manifest::isa::Isa;

/// The starts of the flags that let a compiler change the result of arithmetic on floats.
const INEXACT: &[&str] = &[
    "-ffast-math",
    "-funsafe-math-optimizations",
    "-fassociative-math",
    "-freciprocal-math",
    "-ffinite-math-only",
    "-fno-signed-zeros",
    "-fno-honor-",
    "-fapprox-func",
    "-ffp-model=",
    "-fp-model=",
    "-fdenormal-fp-math",
    "-ffp-eval-method=",
    "-fsingle-precision-constant",
    "-fcx-limited-range",
    "-fcx-fortran-rules",
    "-fcomplex-arithmetic=",
    "-mrecip",
    "-mlow-precision-",
    "-mfpmath=387",
    "-fp:fast",
    "/fp:fast",
    "-fp:contract",
    "/fp:contract",
];

/// So that a kernel gives the same results wherever it is built. Its own `flags` may ask for these.
pub(super) fn remove_inexact_arithmetic(compiler: &mut Compiler) {
    compiler.args.retain(|arg| !INEXACT.iter().any(|start| arg.trim_start_matches("-clang:").starts_with(start)));
    for arg in compiler.args.iter_mut().filter(|arg| *arg == "-Ofast") {
        *arg = "-O3".to_owned();
    }
}

/// Takes out, and returns, the user's flags that would put a row's instructions in every variant. Those that describe
/// the base machine or forbid instructions stay.
pub(super) fn remove_extra_instructions(
    compiler: &mut Compiler,
    language: Language,
    machine: &Machine,
) -> Result<Vec<String>> {
    let mut removed: Vec<String> = Vec::new();
    for flag in machine.user_flags(language) {
        if !flags::adds_instructions(&flag, machine.platform()) {
            continue;
        }
        let Some(index) = compiler.args.iter().rposition(|arg| *arg == flag) else { continue };
        if !describes_base_machine(&flag, compiler, language, machine)? {
            removed.push(compiler.args.remove(index));
        }
    }
    Ok(removed)
}

fn describes_base_machine(flag: &str, compiler: &Compiler, language: Language, machine: &Machine) -> Result<bool> {
    let target = machine.platform();
    let Some((_, name)) = flag.split_once('=') else {
        // One extension, such as `-mavx2`. It is the base machine's if Rust is built for it too.
        let extension = flag.trim_start_matches("-m");
        return Ok(["sse", "sse2"].contains(&extension) || target.features.iter().any(|known| known == extension));
    };
    if name.starts_with("native") {
        return Ok(false);
    }
    // An embedded SDK or a distribution names its oldest CPU, which may also decide the calling convention.
    if !target.arch.starts_with("x86") || name.starts_with("x86-64") || target.features.iter().any(|it| it == "avx") {
        return Ok(true);
    }
    // An x86 CPU with AVX is named for speed, and is no system's oldest.
    let mut alone = compiler.clone();
    alone.args.retain(|arg| arg == flag || !flags::adds_instructions(arg, target));
    let sample = "#ifdef __AVX__\n#error\n#endif\ntypedef int not_empty;\n";
    Ok(machine.try_compile(&alone, &[], trials::extension(language), sample)? == Trial::Accepted)
}

/// Takes out the base machine's CPU where the row names one of its own, since gcc will not have both.
pub(super) fn give_way_to_row(compiler: &mut Compiler, isa: &Isa, target: &Target) {
    let names_cpu = |flag: &String| flag.starts_with("-march=") || flag.starts_with("-mcpu=");
    if target.arch == "aarch64" && isa.spellings.iter().flatten().any(names_cpu) {
        compiler.args.retain(|arg| !arg.starts_with("-mcpu="));
    }
}

/// Takes out, and returns, each `-I` with its folder.
pub(super) fn take_include_flags(compiler: &mut Compiler) -> Vec<String> {
    let mut taken: Vec<String> = Vec::new();
    let mut args = std::mem::take(&mut compiler.args).into_iter();
    while let Some(arg) = args.next() {
        if arg.starts_with("-X") {
            // The next word is for another program.
            compiler.args.push(arg);
            compiler.args.extend(args.next());
        } else if arg == "-I" {
            taken.push(arg);
            taken.extend(args.next());
        } else if arg.starts_with("-I") {
            taken.push(arg);
        } else {
            compiler.args.push(arg);
        }
    }
    taken
}
