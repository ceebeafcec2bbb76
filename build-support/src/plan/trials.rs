//! Which flags a compiler takes, found by trial compiles.

use std::cell::RefCell;

use kernwright_probes::{Compiler, Family, Language, Machine, ObjectFormat, Result, Sample, Trial};

use super::toolchain::{Attempt, Lack};
use super::{flags, instructions};
use crate::manifest::isa::Isa;

const NOT_EMPTY: &str = "\ntypedef int not_empty;\n";

/// The flags of a row, if the compiler has it.
type RowFlags = Attempt<Vec<String>>;

/// A row's name, and the language and the arguments of the compiler.
type RowQuestion = (String, Language, Vec<String>);

/// The answers so far.
#[derive(Default)]
pub(super) struct Trials {
    rows: RefCell<Vec<(RowQuestion, RowFlags)>>,
    optional: RefCell<Vec<(String, Language, bool)>>,
    stack: RefCell<Vec<(Language, Vec<String>)>>,
}

pub(super) fn extension(language: Language) -> &'static str {
    if language == Language::C { "c" } else { "cpp" }
}

impl Trials {
    /// The first spelling of the row's flags that `compiler` accepts.
    pub fn row_flags(&self, machine: &Machine, isa: &Isa, compiler: &Compiler, language: Language) -> Result<RowFlags> {
        let question = (isa.name.clone(), language, compiler.args.clone());
        if let Some((_, known)) = self.rows.borrow().iter().find(|(asked, _)| *asked == question) {
            return Ok(known.clone());
        }
        let attempt = try_row(machine, isa, compiler, language)?;
        self.rows.borrow_mut().push((question, attempt.clone()));
        Ok(attempt)
    }

    /// Whether `compiler` takes `flag` without a word.
    pub fn takes(&self, machine: &Machine, compiler: &Compiler, language: Language, flag: &str) -> Result<bool> {
        if let Some((.., known)) = self.optional.borrow().iter().find(|it| it.0 == flag && it.1 == language) {
            return Ok(*known);
        }
        let mut compiler = compiler.clone();
        // Clang only warns of a flag that it does not know or use, and gcc of one for another language.
        compiler.args.push(if compiler.is_like_msvc() { "-WX" } else { "-Werror" }.to_owned());
        compiler.args.push(flag.to_owned());
        // gcc takes any `-Wno-`, and complains of it only beside another warning.
        if let Some(warning) = flag.strip_prefix("-Wno-").filter(|name| !name.starts_with("error")) {
            compiler.args.insert(compiler.args.len() - 1, format!("-W{warning}"));
        }
        let sample = Sample { compiler: &compiler, extension: extension(language), source: NOT_EMPTY };
        let ask = || Ok((sample.compile(machine)? == Trial::Accepted).to_string());
        let is_taken = sample.remember(machine, "flag", &ask)? == "true";
        self.optional.borrow_mut().push((flag.to_owned(), language, is_taken));
        Ok(is_taken)
    }

    /// The flags of gcc and clang that keep a function within its stack, as far as `compiler` takes them.
    pub fn stack_flags(&self, machine: &Machine, compiler: &Compiler, language: Language) -> Result<Vec<String>> {
        if let Some((_, known)) = self.stack.borrow().iter().find(|(known, _)| *known == language) {
            return Ok(known.clone());
        }
        let mut flags = wanted_stack_flags(machine, compiler);
        if !flags.is_empty() {
            // clang only warns of a flag that it ignores for the target.
            let tried = [flags.clone(), unused_flags_as_errors(compiler)].concat();
            if machine.try_compile(compiler, &tried, extension(language), NOT_EMPTY)? != Trial::Accepted {
                flags.clear();
            }
        }
        self.stack.borrow_mut().push((language, flags.clone()));
        Ok(flags)
    }
}

fn wanted_stack_flags(machine: &Machine, compiler: &Compiler) -> Vec<String> {
    let target = machine.platform();
    let flags: &[&str] = match (target.format(), compiler.family, target.arch.as_str()) {
        // MinGW's gcc cannot align the stack for AVX (its bug 54412), so the assembler must not rely on that.
        (ObjectFormat::Coff, Family::Gcc, "x86_64") => &["-Wa,-muse-unaligned-vector-move"],
        // Windows' compilers always touch each page of a large frame. The others have no guard page.
        (ObjectFormat::Coff | ObjectFormat::Wasm, ..) => &[],
        _ if target.os == "none" || compiler.is_like_msvc() => &[],
        // Here gcc counts on a guard of 64 KiB, where Rust may give one page.
        (_, Family::Gcc, "aarch64") => &["-fstack-clash-protection", "--param=stack-clash-protection-guard-size=12"],
        _ => &["-fstack-clash-protection"],
    };
    flags.iter().map(|flag| (*flag).to_owned()).collect()
}

/// The base flags may have unused ones of their own, which must not count against ours.
fn unused_flags_as_errors(compiler: &Compiler) -> Vec<String> {
    let has_linker_flags =
        compiler.args.iter().any(|arg| ["-Wl,", "-L", "-l", "-fuse-ld"].iter().any(|start| arg.starts_with(start)));
    if compiler.family == Family::Clang && !has_linker_flags {
        return vec!["-Werror=unused-command-line-argument".to_owned()];
    }
    Vec::new()
}

fn try_row(machine: &Machine, isa: &Isa, compiler: &Compiler, language: Language) -> Result<RowFlags> {
    if isa.is_portable() {
        return Ok(Attempt::Built(Vec::new()));
    }
    let mut sample = String::new();
    let mut spellings: Vec<Vec<String>> = Vec::new();
    if compiler.family == Family::Msvc {
        spellings.extend(isa.msvc_flags.clone());
    } else {
        for name in &isa.macros {
            sample += &format!("#ifndef {name}\n#error \"{name} is not defined\"\n#endif\n");
        }
        sample += &isa.sample;
        sample += &instructions::sample(machine.platform());
        for spelling in &isa.spellings {
            spellings.push(spelling.iter().filter_map(|flag| flags::gnu_flag(compiler, flag)).collect());
        }
        // Zig names each feature of its CPU, and so turns off the 512-bit registers that clang would turn on by itself.
        if compiler.family == Family::Clang && isa.features.iter().any(|feature| feature == "avx512f") {
            for mut spelling in spellings.clone() {
                spelling.push("-mevex512".to_owned());
                spellings.push(spelling);
            }
        }
    }
    sample += NOT_EMPTY;
    let compiler = &for_samples(compiler);

    let name = compiler.program.file_name().unwrap_or_default().to_string_lossy();
    let mut first_rejection: Option<String> = None;
    for flags in spellings {
        match machine.try_compile(compiler, &flags, extension(language), &sample)? {
            Trial::Accepted => return Ok(Attempt::Built(flags)),
            Trial::Rejected { message } => {
                first_rejection.get_or_insert(format!("`{name} {}` fails: {}", flags.join(" "), gist(&message)));
            }
        }
    }
    // A compiler that takes no source at all says nothing of the row.
    if let Trial::Rejected { message } = machine.try_compile(compiler, &[], extension(language), NOT_EMPTY)? {
        let error = kernwright_probes::Error::new(format!("`{name}` cannot compile an empty source")).detail(&message);
        return Err(machine
            .blame_variables(error, &message)
            .help(format!("check its flags: {}", compiler.args.join(" "))));
    }
    Ok(Attempt::Dropped(Lack::Compiler(first_rejection.unwrap_or_else(|| "MSVC does not support it".to_owned()))))
}

/// `compiler`, without what the user's flags would hold against a sample's style.
fn for_samples(compiler: &Compiler) -> Compiler {
    let mut compiler = compiler.clone();
    compiler.args.retain(|arg| !arg.ends_with("-masm=intel"));
    if compiler.family != Family::Msvc {
        compiler.args.push("-w".to_owned());
    }
    compiler
}

/// `compiler`, with those of a source's own `flags` that choose or restrict the assembler.
pub(super) fn with_assembler_flags(compiler: &Compiler, flags: &[String]) -> Compiler {
    let is_for_assembler = |flag: &&String| {
        flag.starts_with("-Wa,") || flag.ends_with("integrated-as") || (flag.starts_with("-B") && flag.len() > 2)
    };
    let mut compiler = compiler.clone();
    if !compiler.is_like_msvc() {
        compiler.args.extend(flags.iter().filter(is_for_assembler).cloned());
    }
    compiler
}

/// The line of a compiler's message that says what is wrong.
fn gist(message: &str) -> &str {
    message.lines().find(|line| line.contains("rror")).or(message.lines().next()).unwrap_or(message)
}
