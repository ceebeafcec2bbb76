//! NASM, Yasm and MASM.

use std::path::PathBuf;

use kernwright_probes::{Compiler, Error, Family, Language, ObjectFormat, Result};

use super::context::Context;
use super::flags;
use crate::manifest::source::{Options, SourceSpec};
use crate::model::SourceKind;

const NO_EXECUTABLE_STACK: &str = "[section .note.GNU-stack noalloc noexec nowrite progbits]";

/// What a source of `kind` is once `assembler` is heeded. Around a source, that key leaves `.S` and `.s` alone.
pub(super) fn chosen_kind(kind: SourceKind, source: &SourceSpec, options: &Options) -> SourceKind {
    let is_open = matches!(kind, SourceKind::Nasm | SourceKind::Masm)
        || (kind == SourceKind::Assembly && source.options.assembler.is_some());
    match options.assembler.filter(|_| is_open) {
        Some("gnu") => SourceKind::Assembly,
        Some("masm") => SourceKind::Masm,
        Some(_) => SourceKind::Nasm,
        None => kind,
    }
}

/// Only a source's own `flags` reach it, since those further out are for the C compiler.
pub(super) fn tool(context: &Context, kind: SourceKind, source: &SourceSpec, options: &Options) -> Result<Compiler> {
    let (machine, target) = (context.machine, context.machine.platform());
    if !target.arch.starts_with("x86") {
        let error = source.place.error(format!("NASM and MASM sources are for x86, not {}", target.arch));
        return Err(error.help("give the source a `target`"));
    }
    let is_yasm = options.assembler == Some("yasm");
    let program = find(context, kind, is_yasm, source)?;
    machine.watch(&program);

    let bits = target.pointer_width;
    let mut args: Vec<String> = match (kind, target.format()) {
        (SourceKind::Masm, _) => vec!["-nologo".to_owned()],
        (_, ObjectFormat::MachO) => vec![format!("-fmacho{bits}")],
        (_, ObjectFormat::Coff) => vec![format!("-fwin{bits}")],
        _ if is_yasm => vec![format!("-felf{bits}")],
        _ => {
            let args = [&format!("-felf{bits}"), "--before", NO_EXECUTABLE_STACK, "--before", "[section .text]"];
            args.map(str::to_owned).to_vec()
        }
    };
    if program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("llvm-ml")) {
        args.push(format!("-m{bits}"));
    }
    args.extend(flags::from_options(options, kind, false));
    args.extend_from_slice(&source.options.flags);
    let identity = machine.identify(&program);
    Ok(Compiler { wrapper: None, program, args, env: Vec::new(), family: Family::Gcc, identity })
}

fn find(context: &Context, kind: SourceKind, is_yasm: bool, source: &SourceSpec) -> Result<PathBuf> {
    let machine = context.machine;
    let (variable, usual): (&str, &[&str]) = match kind {
        SourceKind::Nasm if is_yasm => ("YASM", &["yasm"]),
        SourceKind::Nasm => ("NASM", &["nasm"]),
        _ if machine.platform().pointer_width == 64 => ("MASM", &["ml64", "llvm-ml"]),
        _ => ("MASM", &["ml", "llvm-ml"]),
    };
    if let Some(named) = machine.target_env(variable) {
        return machine.which_unwatched(&named).ok_or_else(|| {
            Error::new(format!("{variable} names `{named}`, which is not a program")).help("correct or unset it")
        });
    }
    if kind == SourceKind::Masm {
        // Microsoft's assembler is beside its compiler, which need not be on PATH.
        let beside = machine.compiler(Language::C)?.program.with_file_name(usual[0]).with_extension("exe");
        if beside.is_absolute() && machine.has_file(&beside) {
            return Ok(beside);
        }
    }
    usual.iter().find_map(|name| machine.which_unwatched(name)).ok_or_else(|| {
        let error = source.place.error(format!("`{}` needs `{}`, which was not found", source.pattern, usual[0]));
        error.help(format!("install it, or name it in {variable}"))
    })
}
