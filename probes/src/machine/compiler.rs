//! The target's C and C++ compilers, as `cc` chooses them, and trial compiles.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Machine, files, fingerprint, lock};
use crate::{Error, Result};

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
            if value.is_empty() {
                command.env_remove(name);
            } else {
                command.env(name, value);
            }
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
        let mut compilers = lock(&self.compilers);
        compilers[language as usize].get_or_insert_with(|| self.find_compiler(language)).clone()
    }

    fn find_compiler(&self, language: Language) -> Result<Compiler> {
        let variable = language.program_variable();
        let named = self.first_env(&self.target_spellings(variable));
        let missing = |cause: String| {
            let (title, triple) = (if language == Language::C { "C" } else { "C++" }, &self.target.triple);
            let error = Error::new(format!("a {title} compiler for {triple} is needed by `{}`", self.package().0));
            let spelling = if self.is_cross() { &self.target_spellings(variable)[1] } else { variable };
            match &named {
                Some((name, value)) => {
                    error.detail(format!("{name} = {value}\n{cause}")).help(format!("correct or unset {name}"))
                }
                None => error
                    .detail(cause)
                    .help(format!("install one (`cargo kernwright setup` can), or name it in {spelling}")),
            }
        };
        if Self::is_on(self.env("CC_FORCE_DISABLE").as_deref()) {
            return Err(Error::new(format!(
                "`{}` compiles native code, which CC_FORCE_DISABLE forbids",
                self.package().0
            ))
            .help("unset it, or have your build system supply the libraries"));
        }
        // Setting it must rerun the script, or there is nothing to see.
        self.env("CC_ENABLE_DEBUG_OUTPUT");
        let mut compiler = self.ask_cc(language).map_err(&missing)?;
        if self.is_fixture() {
            compiler.identity = fingerprint(&[&compiler.program.to_string_lossy()]);
            return Ok(compiler);
        }
        let file = self.which_unwatched(&compiler.program.to_string_lossy());
        let file = file.ok_or_else(|| missing(format!("`{}` was not found", compiler.program.display())))?;
        self.watch(&file);
        compiler.identity = fingerprint(&[&self.identify(&file), &self.compiler_settings(compiler.family)]);
        Ok(compiler)
    }

    /// A fingerprint of a program's file, found without running it.
    pub fn identify(&self, program: &Path) -> String {
        let file = files::resolved(program);
        let stamp = fs::metadata(&file).map(|metadata| (metadata.len(), metadata.modified().ok())).ok();
        fingerprint(&[&format!("{file:?} {stamp:?}")])
    }

    /// Watches the variables that a compiler reads by itself, and returns their values.
    pub(super) fn compiler_settings(&self, family: Family) -> String {
        let mut names = Vec::new();
        if family != Family::Msvc {
            names.extend_from_slice(&[
                "CPATH",
                "C_INCLUDE_PATH",
                "CPLUS_INCLUDE_PATH",
                "OBJC_INCLUDE_PATH",
                "OBJCPLUS_INCLUDE_PATH",
            ]);
            names.extend_from_slice(&[
                "COMPILER_PATH",
                "SOURCE_DATE_EPOCH",
                "NIX_CFLAGS_COMPILE",
                "NIX_HARDENING_ENABLE",
            ]);
        }
        names.extend_from_slice(match family {
            Family::Gcc => &["GCC_EXEC_PREFIX"],
            Family::Clang => &["CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG", "ZIG_LIB_DIR", "ZIG_LIBC"],
            Family::ClangCl => &["CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG", "CL", "_CL_"],
            Family::Msvc => &["CL", "_CL_", "LIBPATH"],
        });
        if self.target.is_msvc() {
            names.extend_from_slice(&[
                "INCLUDE",
                "EXTERNAL_INCLUDE",
                "VCToolsInstallDir",
                "VCINSTALLDIR",
                "VSINSTALLDIR",
            ]);
        }
        if self.target.vendor == "apple" || self.host.os == "macos" {
            names.extend_from_slice(&[
                "SDKROOT",
                "DEVELOPER_DIR",
                "TOOLCHAINS",
                "RC_DEBUG_OPTIONS",
                "RC_DEBUG_PREFIX_MAP",
            ]);
        }
        if self.target.os == "emscripten" {
            names.extend_from_slice(&[
                "EMCC_CFLAGS",
                "EMCC_LOCAL_PORTS",
                "EM_CONFIG",
                "EM_CACHE",
                "EM_PORTS",
                "EM_LLVM_ROOT",
            ]);
            names.extend_from_slice(&["EM_CLANG_ADD_VERSION", "EM_COMPILER_WRAPPER"]);
        }
        names.iter().map(|name| self.env(name).unwrap_or_default() + "\n").collect()
    }
}
