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
    let (program, leading) = match named_for_cc(context, kind)? {
        Some(named) => named,
        None => (find(context, kind, is_yasm, source)?, Vec::new()),
    };
    machine.watch(&program);

    let bits = target.pointer_width;
    let mut args: Vec<String> = match (kind, target.format()) {
        // rustc links 32-bit programs with /SAFESEH, which refuses an object that lacks the mark.
        (SourceKind::Masm, _) if bits == 32 => vec!["-nologo".to_owned(), "-safeseh".to_owned()],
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
    args.extend(leading);
    args.extend(flags::from_options(options, kind, false));
    args.extend_from_slice(&source.options.flags);
    let mut identity = machine.identify(&program);
    if kind == SourceKind::Masm {
        // Microsoft's takes flags from this variable by itself.
        identity += &machine.env("ML").unwrap_or_default();
    }
    Ok(Compiler { wrapper: None, program, args, env: Vec::new(), family: Family::Gcc, identity })
}

/// The program and the arguments in `cc`'s variable for MASM, unless our own names one.
fn named_for_cc(context: &Context, kind: SourceKind) -> Result<Option<(PathBuf, Vec<String>)>> {
    let machine = context.machine;
    if kind != SourceKind::Masm || machine.target_env("MASM").is_some() {
        return Ok(None);
    }
    let Some(line) = machine.target_env("CC_MASM_ASM") else { return Ok(None) };
    if let Some(program) = machine.which_unwatched(line.trim()) {
        return Ok(Some((program, Vec::new())));
    }
    let mut words = line.split_whitespace();
    let Some(program) = words.next().and_then(|name| machine.which_unwatched(name)) else {
        return Err(
            Error::new(format!("CC_MASM_ASM names `{line}`, which is not a program")).help("correct or unset it")
        );
    };
    Ok(Some((program, words.map(String::from).collect())))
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
        // An assembler is beside its compiler, which need not be on PATH.
        let compiler = machine.compiler(Language::C)?.program;
        for name in usual.iter().filter(|_| compiler.is_absolute()) {
            if let Some(beside) = machine.which_unwatched(&compiler.with_file_name(name).to_string_lossy()) {
                return Ok(beside);
            }
        }
    }
    usual.iter().find_map(|name| machine.which_unwatched(name)).ok_or_else(|| {
        let error = source.place.error(format!("`{}` needs `{}`, which was not found", source.pattern, usual[0]));
        error.help(format!("install it, or name it in {variable}"))
    })
}
