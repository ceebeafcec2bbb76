//! Turns one ISA's sources into compile jobs, or says why this toolchain cannot build them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use kernwright_probes::{Compiler, Error, Family, Language, ObjectFormat, Result};

use super::{Planner, flags};
use crate::compile::{Job, SourceKind};
use crate::manifest::isa::Isa;
use crate::manifest::source::{Options, SourceSpec};

/// A value, or the reason why a variant is dropped.
pub(crate) type OrDropped<T> = std::result::Result<T, String>;

/// The ISA flags that trial compiles have found, by row and by whether the language is C++.
#[derive(Default)]
pub(super) struct Toolchain(HashMap<(String, bool), OrDropped<Vec<String>>>);

/// Who the sources belong to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Kernel,
    /// A library with rows beside `portable`.
    DispatchingLibrary,
    PlainLibrary,
}

impl Planner<'_> {
    pub(super) fn jobs(
        &mut self,
        isa: &Isa,
        sources: &[&SourceSpec],
        options: &Options,
        owner: Owner,
    ) -> Result<OrDropped<Vec<Job>>> {
        let mut jobs: Vec<Job> = Vec::new();
        if self.machine.is_docs_rs() {
            return Ok(Ok(jobs));
        }
        let mut seen: HashSet<String> = HashSet::new();
        for source in sources {
            let options = self.checked(options.then(&source.options), source, owner)?;
            // The files of one pattern share their tool.
            let mut current: Option<(SourceKind, Compiler)> = None;
            for file in self.files(source)?.into_iter().filter(|file| seen.insert(file.clone())) {
                let kind = source.place.locate(SourceKind::of(&file, self.machine.platform()))?;
                if current.as_ref().is_none_or(|(last, _)| *last != kind) {
                    match self.tool(isa, kind, source, &options, owner)? {
                        Ok(tool) => current = Some((kind, tool)),
                        Err(reason) if isa.is_portable() => {
                            return Err(source.place.error(format!("`{file}` cannot be built: {reason}")));
                        }
                        Err(reason) => return Ok(Err(reason)),
                    }
                }
                jobs.extend(current.as_ref().map(|(_, tool)| Job::new(file, kind, tool.clone(), &isa.name)));
            }
        }
        Ok(Ok(jobs))
    }

    /// The C compiler for a library's `portable` row.
    pub(crate) fn portable_compiler(&mut self, source: &SourceSpec, options: &Options) -> Result<Compiler> {
        let portable = self.manifest.isas.iter().find(|isa| isa.is_portable()).unwrap_or(&self.manifest.isas[0]);
        self.tool(portable, SourceKind::C, source, options, Owner::PlainLibrary)?.map_err(|why| source.place.error(why))
    }

    pub(crate) fn require_folders(&self, options: &Options) -> Result<()> {
        if let Some((folder, place)) =
            options.include.iter().find(|(folder, _)| !self.manifest.root.join(folder).is_dir())
        {
            let error = place.missing("folder", &self.manifest.root, folder);
            return Err(error.help("paths are relative to the folder of Cargo.toml"));
        }
        Ok(())
    }

    fn checked(&self, options: Options, source: &SourceSpec, owner: Owner) -> Result<Options> {
        self.require_folders(&options)?;
        let mut given = options.flags.iter().chain(&options.msvc_flags);
        match given.find(|flag| owner == Owner::Kernel && flags::selects_isa(flag, self.machine.platform())) {
            Some(flag) => Err(source
                .place
                .error(format!(
                    "the flag `{flag}` would let this variant use instructions that dispatch does not check"
                ))
                .help("move it to an `[isa.*]` row, with the features that the CPU must have")),
            None => Ok(options),
        }
    }

    /// The program for `kind`, with every flag but the files.
    pub(super) fn tool(
        &mut self,
        isa: &Isa,
        kind: SourceKind,
        source: &SourceSpec,
        options: &Options,
        owner: Owner,
    ) -> Result<OrDropped<Compiler>> {
        if matches!(kind, SourceKind::Nasm | SourceKind::Masm) {
            return self.assembler(kind, source, options);
        }
        let language = if kind == SourceKind::Cxx { Language::Cxx } else { Language::C };
        let mut tool = self.base_compiler(language, owner)?;
        if kind == SourceKind::Assembly && tool.family == Family::Msvc {
            return Ok(Err("MSVC cannot assemble GNU assembly; set CC=clang-cl, or add a MASM source".to_owned()));
        }
        // Clang's lowest Hexagon version is 60.
        let version = flags::hexagon_version(&tool.args).unwrap_or(60);
        if let Some(lowest) =
            source.min_arch.filter(|lowest| self.machine.platform().arch == "hexagon" && version < *lowest)
        {
            return Ok(Err(format!("it needs Hexagon v{lowest}, and the target is v{version}")));
        }
        let isa_flags = match self.isa_flags(isa, &tool, language) {
            Ok(flags) => flags,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut own: Vec<String> = self.fixed_flags(&tool, kind, owner)?;
        own.extend(isa_flags);
        own.extend(flags::from_options(options, kind, tool.is_like_msvc()));
        own.extend(self.sdks.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
        own.extend(self.sdks.macros.iter().map(|name| format!("-D{name}")));
        own.extend_from_slice(if tool.is_like_msvc() { &options.msvc_flags } else { &options.flags });
        tool.args.extend(own);
        Ok(Ok(tool))
    }

    /// The compiler as `cc` gives it, optimising, and for the target's baseline CPU.
    fn base_compiler(&mut self, language: Language, owner: Owner) -> Result<Compiler> {
        let mut compiler = self.machine.compiler(language)?;
        if owner != Owner::PlainLibrary {
            let removed = flags::remove_isa_flags(&mut compiler, language, self.machine).join(" ");
            if !removed.is_empty() {
                self.warn(format!("`{removed}` is left out of the compiler's flags: each variant has its own ISA"));
            }
        }
        // Before the user's flags, which may change it. `zig cc` must have its subcommand first.
        let first_flag = compiler.args.iter().position(|arg| arg.starts_with('-')).unwrap_or(compiler.args.len());
        compiler.args.insert(first_flag, if compiler.is_like_msvc() { "-O2" } else { "-O3" }.to_owned());
        if self.machine.platform().arch == "hexagon" && flags::hexagon_version(&compiler.args).is_none() {
            let cpu = flags::rustc_settings(self.machine, "target-cpu").pop();
            compiler.args.extend(cpu.and_then(|cpu| Some(format!("-m{}", cpu.strip_prefix("hexagon")?))));
        }
        Ok(compiler)
    }

    /// The flags that kernwright itself needs.
    fn fixed_flags(&self, compiler: &Compiler, kind: SourceKind, owner: Owner) -> Result<Vec<String>> {
        let mut wanted: Vec<String> = Vec::new();
        if kind == SourceKind::Assembly {
            // Without it, one object that lacks the note makes the program's stack executable.
            wanted.extend(
                (self.machine.platform().format() == ObjectFormat::Elf).then(|| "-Wa,--noexecstack".to_owned()),
            );
        } else {
            wanted.extend((owner == Owner::Kernel).then(|| "-ffp-contract=off".to_owned()));
            wanted.extend(flags::Sanitizers::read(self.machine)?.flags);
        }
        // Symbols are renamed in machine code, and link-time optimisation could move one ISA's code into another's.
        if owner != Owner::PlainLibrary && compiler.args.iter().any(|flag| flag.starts_with("-flto")) {
            wanted.push("-fno-lto".to_owned());
        }
        // Debug information would otherwise tie the object to the checkout's folder.
        if compiler.args.iter().any(|flag| flag.starts_with("-g") && flag != "-g0") && !self.machine.is_fixture() {
            wanted.push(format!("-fdebug-prefix-map={}=.", working_folder(&self.manifest.root).display()));
            wanted.push(format!("-fdebug-prefix-map={}=out", self.machine.out_dir().display()));
        }
        for (name, folder) in self.manifest.folders.iter().filter(|_| !self.machine.is_fixture()) {
            wanted.push(format!("-ffile-prefix-map={folder}={name}"));
        }
        let mut flags: Vec<String> = wanted.iter().filter_map(|flag| flags::gnu_flag(compiler, flag)).collect();
        flags.extend((kind == SourceKind::Cxx && compiler.is_like_msvc()).then(|| "-EHsc".to_owned()));
        Ok(flags)
    }

    /// The first spelling of the row's flags that `compiler` accepts.
    fn isa_flags(&mut self, isa: &Isa, compiler: &Compiler, language: Language) -> OrDropped<Vec<String>> {
        let machine = self.machine;
        let find = || {
            if isa.is_portable() {
                return Ok(Vec::new());
            }
            let name = compiler.program.file_name().unwrap_or_default().to_string_lossy();
            let mut sample = String::new();
            let spellings: Vec<Vec<String>> = if compiler.family == Family::Msvc {
                vec![isa.msvc_flags.clone().ok_or("MSVC does not support it")?]
            } else {
                for name in &isa.macros {
                    sample += &format!("#ifndef {name}\n#error \"{name} is not defined\"\n#endif\n");
                }
                sample += isa.sample;
                let spell =
                    |flags: &Vec<String>| flags.iter().filter_map(|flag| flags::gnu_flag(compiler, flag)).collect();
                isa.spellings.iter().map(spell).collect()
            };
            sample += "\ntypedef int not_empty;\n";
            let extension = if language == Language::C { "c" } else { "cpp" };
            let mut first_failure: Option<String> = None;
            for flags in spellings {
                let Err(message) = machine.trial(compiler, &flags, extension, &sample) else { return Ok(flags) };
                let line =
                    message.lines().find(|line| line.contains("rror")).or(message.lines().next()).unwrap_or_default();
                first_failure.get_or_insert(format!("`{name} {}` fails: {line}", flags.join(" ")));
            }
            Err(first_failure.unwrap_or_default())
        };
        self.toolchain.0.entry((isa.name.clone(), language == Language::Cxx)).or_insert_with(find).clone()
    }

    /// NASM or MASM. Only a source's own `flags` reach them, since those further out are for the C compiler.
    fn assembler(&self, kind: SourceKind, source: &SourceSpec, options: &Options) -> Result<OrDropped<Compiler>> {
        let (machine, target) = (self.machine, self.machine.platform());
        let bits = target.pointer_width;
        if !target.arch.starts_with("x86") {
            let error = source.place.error(format!("NASM and MASM sources are for x86, not {}", target.arch));
            return Err(error.help("give the source a `target`"));
        }
        let (variable, usual, mut args): (&str, &[&str], Vec<String>) = match (kind, target.format()) {
            (SourceKind::Nasm, ObjectFormat::MachO) => ("NASM", &["nasm"], vec![format!("-fmacho{bits}")]),
            (SourceKind::Nasm, ObjectFormat::Coff) => ("NASM", &["nasm"], vec![format!("-fwin{bits}")]),
            (SourceKind::Nasm, _) => {
                let no_executable_stack = "[section .note.GNU-stack noalloc noexec nowrite progbits]";
                let args = [&format!("-felf{bits}"), "--before", no_executable_stack, "--before", "[section .text]"];
                ("NASM", &["nasm"], args.map(str::to_owned).to_vec())
            }
            _ if bits == 64 => ("MASM", &["ml64", "llvm-ml"], vec!["-nologo".to_owned()]),
            _ => ("MASM", &["ml", "llvm-ml"], vec!["-nologo".to_owned()]),
        };
        // Microsoft's assembler is beside its compiler, which need not be on PATH.
        let beside_compiler = || {
            let compiler = (kind == SourceKind::Masm).then(|| machine.compiler(Language::C))?.ok()?;
            Some(compiler.program.with_file_name(usual[0]).with_extension("exe")).filter(|path| path.is_file())
        };
        let program = match machine.target_env(variable) {
            Some(named) => Some(machine.which_unwatched(&named).ok_or_else(|| {
                Error::new(format!("{variable} names `{named}`, which is not a program")).help("correct or unset it")
            })?),
            None => beside_compiler().or_else(|| usual.iter().find_map(|name| machine.which_unwatched(name))),
        };
        let Some(program) = program else {
            // Looked up again so that installing it reruns the build.
            machine.which(usual[0]);
            machine.watch_for_installs();
            return Ok(Err(format!("`{}` was not found; install it, or name it in {variable}", usual[0])));
        };
        machine.watch(&program);
        if program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("llvm-ml")) {
            args.push(format!("-m{bits}"));
        }
        args.extend(flags::from_options(options, kind, false));
        args.extend_from_slice(&source.options.flags);
        let identity = machine.identify(&program);
        Ok(Ok(Compiler { wrapper: None, program, args, env: Vec::new(), family: Family::Gcc, identity }))
    }
}

/// The folder as a compiler that runs in it will see it.
fn working_folder(root: &Path) -> PathBuf {
    root.canonicalize().ok().filter(|_| cfg!(unix)).unwrap_or_else(|| root.to_owned())
}
