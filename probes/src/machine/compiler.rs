//! The target's C and C++ compilers, as `cc` chooses them, and trial compiles.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Machine, files, fingerprint};
use crate::{Error, ObjectFormat, Result};

/// A language that `cc` finds a compiler for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C, and assembly.
    C,
    /// C++.
    Cxx,
}

impl Language {
    pub(super) fn program_variable(self) -> &'static str {
        if self == Self::C { "CC" } else { "CXX" }
    }

    pub(super) fn flags_variable(self) -> &'static str {
        if self == Self::C { "CFLAGS" } else { "CXXFLAGS" }
    }
}

/// The dialect of a compiler's options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// GCC.
    Gcc,
    /// Clang.
    Clang,
    /// Microsoft's `cl`.
    Msvc,
    /// Clang with `cl`'s options.
    ClangCl,
}

/// A compiler for the target, with its base flags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiler {
    /// A cache such as `sccache`, which is run with the program as its first argument.
    pub wrapper: Option<PathBuf>,
    /// The compiler itself.
    pub program: PathBuf,
    /// The target's flags and then the user's `CFLAGS`, with no optimisation level but theirs. They must come first.
    pub args: Vec<String>,
    /// Variables that it needs.
    pub env: Vec<(OsString, OsString)>,
    /// The dialect of its options.
    pub family: Family,
    /// Changes when the program's file does, or a variable that moves its headers.
    pub identity: String,
}

impl Compiler {
    /// A command that runs it with its wrapper, flags and variables.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.wrapper.as_ref().unwrap_or(&self.program));
        if self.wrapper.is_some() {
            command.arg(&self.program);
        }
        command.args(&self.args);
        for (name, value) in &self.env {
            command.env(name, value);
        }
        command
    }

    /// Whether it takes `cl`'s options.
    pub fn is_like_msvc(&self) -> bool {
        matches!(self.family, Family::Msvc | Family::ClangCl)
    }
}

impl Machine {
    /// The compiler that `cc` chooses from `CC`, `CFLAGS` and their per-target and C++ forms.
    ///
    /// # Errors
    /// If there is none for the target.
    pub fn compiler(&self, language: Language) -> Result<Compiler> {
        self.compilers[language as usize].get_or_init(|| self.find_compiler(language)).clone()
    }

    fn find_compiler(&self, language: Language) -> Result<Compiler> {
        let (title, variable, flags) = match language {
            Language::C => ("C", "CC", "CFLAGS"),
            Language::Cxx => ("C++", "CXX", "CXXFLAGS"),
        };
        let named = self.target_env(variable);
        let spellings = [self.target_spellings(flags), self.target_spellings("CPPFLAGS")];
        let flags: Vec<String> = spellings.iter().flatten().rev().filter_map(|name| self.env(name)).collect();
        if self.is_fixture() {
            return Ok(self.fixture_compiler(language, named, &flags));
        }
        let missing = |cause: String| {
            let triple = &self.target.triple;
            let spelling = if self.is_cross() { &self.target_spellings(variable)[1] } else { variable };
            Error::new(format!("a {title} compiler for {triple} is needed by `{}`", self.package().0))
                .detail(cause)
                .help(format!("install one (`cargo kernwright setup` can), or name it in {spelling}"))
        };
        let settings = self.compiler_settings();
        // `cc` runs the compiler to learn its family, and would wait for ever.
        let mut build = self.cc();
        let asking = std::thread::spawn(move || build.cpp(language == Language::Cxx).try_get_compiler());
        let tool = self
            .await_thread(asking)
            .map_err(|cause| missing(format!("`{}` {cause}", named.as_deref().unwrap_or("the default compiler"))))?;
        let tool = tool.map_err(|cause| missing(cause.to_string()))?;
        let program = tool.path().to_owned();
        let file = self.which_unwatched(&program.to_string_lossy());
        let file = file.ok_or_else(|| missing(format!("`{}` was not found", program.display())))?;
        self.watch(&file);

        let command = tool.to_command();
        let wrapper = (command.get_program() != program).then(|| PathBuf::from(command.get_program()));
        let args = command.get_args().skip(usize::from(wrapper.is_some()));
        let mut args: Vec<String> = args.map(|argument| argument.to_string_lossy().into_owned()).collect();
        // The level is the caller's choice, and `cc` turns its warning flags off by silencing every warning.
        let level = self.env("CRATE_CC_NO_DEFAULTS").is_none().then_some("-O2");
        for own in level.into_iter().chain([if tool.is_like_msvc() { "-W0" } else { "-w" }]) {
            if let Some(index) = args.iter().position(|argument| argument == own) {
                args.remove(index);
            }
        }
        let mut env = self.overrides.clone();
        env.extend(tool.get_envs().map(|(name, value)| (name.to_owned(), value.to_owned())));
        let family = match (tool.is_like_clang_cl(), tool.is_like_msvc(), tool.is_like_clang()) {
            (true, ..) => Family::ClangCl,
            (_, true, _) => Family::Msvc,
            (.., true) => Family::Clang,
            _ => Family::Gcc,
        };
        Ok(Compiler { wrapper, program, args, env, family, identity: fingerprint(&[&self.identify(&file), &settings]) })
    }

    /// A fingerprint of a program's file, found without running it.
    pub fn identify(&self, program: &Path) -> String {
        let file = files::resolved(program);
        let stamp = fs::metadata(&file).map(|metadata| (metadata.len(), metadata.modified().ok())).ok();
        fingerprint(&[&format!("{file:?} {stamp:?}")])
    }

    /// Watches the other variables that `cc` and compilers read, and returns their values.
    fn compiler_settings(&self) -> String {
        let mut names = vec!["CRATE_CC_NO_DEFAULTS", "CC_SHELL_ESCAPED_FLAGS", "CC_KNOWN_WRAPPER_CUSTOM"];
        names.extend(["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]);
        names.extend(self.is_cross().then_some("CROSS_COMPILE"));
        names.extend::<&[&str]>(match self.target.format() {
            ObjectFormat::MachO => &["SDKROOT", "MACOSX_DEPLOYMENT_TARGET", "IPHONEOS_DEPLOYMENT_TARGET"],
            ObjectFormat::Wasm => &["WASI_SDK_PATH", "WASI_SYSROOT"],
            ObjectFormat::Coff => &["INCLUDE", "VCINSTALLDIR"],
            ObjectFormat::Elf => &[],
        });
        names.iter().map(|name| self.env(name).unwrap_or_default() + "\n").collect()
    }

    fn fixture_compiler(&self, language: Language, named: Option<String>, flags: &[String]) -> Compiler {
        let target = &self.target;
        let usual = if target.is_msvc() {
            ["cl.exe", "cl.exe"].map(String::from)
        } else if target.os == "linux" && target.arch != "hexagon" {
            let prefix = if self.is_cross() { target.multiarch() + "-" } else { String::new() };
            [format!("{prefix}gcc"), format!("{prefix}g++")]
        } else if target.os == "windows" {
            ["gcc", "g++"].map(|name| format!("{}-w64-mingw32-{name}", target.arch))
        } else {
            ["clang", "clang++"].map(String::from)
        };
        let line = named.unwrap_or_else(|| usual[language as usize].clone());
        let mut words: Vec<String> = line.split_whitespace().map(String::from).collect();
        let is_wrapped = words.len() > 1 && ["ccache", "distcc"].iter().any(|name| words[0].ends_with(name));
        let wrapper = is_wrapped.then(|| words.remove(0).into());
        let program = if words.is_empty() { line } else { words.remove(0) };
        let family = match program.trim_end_matches(".exe") {
            name if name.ends_with("clang-cl") => Family::ClangCl,
            name if name.contains("clang") => Family::Clang,
            name if name.ends_with("cl") => Family::Msvc,
            _ => Family::Gcc,
        };
        words.extend(flags.iter().flat_map(|flags| flags.split_whitespace()).map(String::from));
        let identity = fingerprint(&[&program]);
        Compiler { wrapper, program: program.into(), args: words, env: Vec::new(), family, identity }
    }

    /// A silent `cc::Build` that sees this machine's variables.
    fn cc(&self) -> cc::Build {
        let mut build = cc::Build::new();
        build.set_envs_snapshot(self.variables.iter().filter(|(_, value)| !value.is_empty()).cloned());
        let out_dir = self.out_dir();
        // If this fails, so does the first write there, which says why.
        let _ = fs::create_dir_all(&out_dir);
        build.target(&self.target.triple).host(&self.host.triple).out_dir(out_dir).opt_level(2);
        if self.env("DEBUG").is_none() {
            build.debug(false);
        }
        build.cargo_metadata(false).cargo_warnings(false).cargo_output(false).emit_rerun_if_env_changed(false);
        build.warnings(false).extra_warnings(false);
        build
    }

    /// The target's archiver, from `AR`, `ARFLAGS` and their per-target forms.
    ///
    /// # Errors
    /// If there is none for the target.
    pub fn archiver(&self) -> Result<Command> {
        let named = self.target_env("AR");
        for name in self.target_spellings("ARFLAGS") {
            self.env(&name);
        }
        if self.is_fixture() {
            return Ok(Command::new(named.as_deref().unwrap_or(if self.target.is_msvc() { "lib.exe" } else { "ar" })));
        }
        self.cc().try_get_archiver().map_err(|cause| {
            Error::new(format!("an archiver for {} is needed by `{}`", self.target.triple, self.package().0))
                .detail(cause.to_string())
                .help(format!("name one in {}", self.target_spellings("AR")[1]))
        })
    }
}
