//! Has `cc` choose the target's tools and flags.
//!
//! `cc` reads the process's variables. Where a machine has others, as a fixture does, it is told the program, and the
//! process's flags are exchanged for the machine's.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Compiler, Family, Language, Machine, files};
use crate::{Error, ObjectFormat, Result};

/// The caches that `cc` takes from `RUSTC_WRAPPER`.
const RUSTC_WRAPPERS: [&str; 4] = ["sccache", "cachepot", "buildcache", "kache"];
/// The others that it knows before a compiler's name.
const OTHER_WRAPPERS: [&str; 3] = ["ccache", "distcc", "icecc"];

/// For each of Apple's systems, the variable that names the oldest release to build for, and a fixture's default.
const DEPLOYMENT_TARGETS: [(&str, &str, &str); 5] = [
    ("macos", "MACOSX_DEPLOYMENT_TARGET", "11.0"),
    ("ios", "IPHONEOS_DEPLOYMENT_TARGET", "14.0"),
    ("tvos", "TVOS_DEPLOYMENT_TARGET", "14.0"),
    ("watchos", "WATCHOS_DEPLOYMENT_TARGET", "7.0"),
    ("visionos", "XROS_DEPLOYMENT_TARGET", "1.0"),
];

/// The tools of an SDK, which serve where the user names none.
#[derive(Clone)]
#[cfg_attr(not(feature = "sdks"), allow(dead_code))]
pub(crate) struct Toolchain {
    pub c: PathBuf,
    pub cxx: PathBuf,
    pub archiver: PathBuf,
    /// What follows `--target=`.
    pub clang_target: String,
}

/// A value such as `ccache gcc -m32`.
#[derive(Default)]
struct NamedTool {
    wrapper: Option<PathBuf>,
    program: PathBuf,
    args: Vec<String>,
}

impl From<PathBuf> for NamedTool {
    fn from(program: PathBuf) -> Self {
        Self { program, ..Self::default() }
    }
}

fn is_named_one_of(program: &str, names: &[&str]) -> bool {
    Path::new(program).file_stem().is_some_and(|stem| names.iter().any(|name| stem.eq_ignore_ascii_case(name)))
}

fn words(args: &mut dyn Iterator<Item = &OsStr>) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for argument in args {
        words.push(argument.to_string_lossy().into_owned());
    }
    words
}

fn flags_of(tool: &cc::Tool) -> Vec<String> {
    words(&mut tool.args().iter().map(OsString::as_os_str))
}

fn variables_of(tool: &cc::Tool) -> Vec<(OsString, OsString)> {
    let mut variables: Vec<(OsString, OsString)> = Vec::new();
    for (name, value) in tool.get_envs() {
        variables.push((name.to_owned(), value.to_owned()));
    }
    variables
}

impl Machine {
    #[cfg(feature = "sdks")]
    pub(crate) fn use_toolchain(&self, toolchain: Toolchain) {
        if self.toolchain.set(toolchain).is_ok() {
            *super::lock(&self.compilers) = [None, None];
        }
    }

    /// The compiler with its flags, and as yet no identity.
    pub(super) fn ask_cc(&self, language: Language) -> std::result::Result<Compiler, String> {
        let mut build = self.cc();
        build.cpp(language == Language::Cxx);
        let variable = language.program_variable();
        let own = self.toolchain.get().filter(|_| self.target_env(variable).is_none());
        let chosen = match own {
            Some(own) => Some(NamedTool::from(if language == Language::C { &own.c } else { &own.cxx }.clone())),
            None if self.cc_reads_the_same(variable) => None,
            None => Some(self.named_tool(variable).unwrap_or_else(|| self.usual_compiler(language).into())),
        };
        if let Some(chosen) = &chosen {
            // A program that cannot be started is known by its name.
            let stand_in = || self.nowhere().join(chosen.program.to_string_lossy().replace(['/', '\\', ':'], "_"));
            if chosen.args.iter().any(|argument| argument == "--driver-mode=cl") {
                build.compiler(self.nowhere().join("clang-cl"));
            } else {
                build.compiler(if self.is_fixture() { stand_in() } else { chosen.program.clone() });
            }
        }
        // `cc` runs the compiler to learn its family, and would wait for ever.
        let tool = self.await_thread(std::thread::spawn(move || build.try_get_compiler())).map_err(|cause| {
            format!("`{}` {cause}", self.target_env(variable).as_deref().unwrap_or("the default compiler"))
        })?;
        let tool = tool.map_err(|cause| cause.to_string())?;

        let NamedTool { mut wrapper, program, args: leading } = chosen.unwrap_or_else(|| named_by(&tool));
        if wrapper.is_none() || (!self.shares_with_process("RUSTC_WRAPPER") && self.target_env(variable).is_none()) {
            wrapper = self
                .unwatched_env("RUSTC_WRAPPER")
                .and_then(OsStr::to_str)
                .filter(|name| is_named_one_of(name, &RUSTC_WRAPPERS))
                .map(PathBuf::from);
        }
        let family = family_of(&tool);
        let mut args = [leading, self.flags_from(&tool, language)].concat();
        if let Some(own) = own {
            let position = args.iter().position(|flag| flag.starts_with("--target="));
            match position {
                Some(position) => args[position] = format!("--target={}", own.clang_target),
                None => args.insert(0, format!("--target={}", own.clang_target)),
            }
        }
        let env = if self.is_fixture() { Vec::new() } else { variables_of(&tool) };
        Ok(Compiler { wrapper, program, args, env, family, identity: String::new() })
    }

    /// The compiler of a script's own `cc::Build`, with all of its flags. Its file is watched.
    ///
    /// # Errors
    /// If there is no such program.
    pub fn adopt(&self, tool: &cc::Tool) -> crate::Result<Compiler> {
        let NamedTool { wrapper, program, args: leading } = named_by(tool);
        let file = self.which_unwatched(&program.to_string_lossy());
        let file =
            file.ok_or_else(|| crate::Error::new(format!("the compiler `{}` was not found", program.display())))?;
        self.watch(&file);
        let (family, args) = (family_of(tool), [leading, flags_of(tool)].concat());
        let env = variables_of(tool);
        let identity = super::fingerprint(&[&self.identify(&file), &self.compiler_settings(family)]);
        Ok(Compiler { wrapper, program, args, env, family, identity })
    }

    /// The target's flags and then the user's.
    fn flags_from(&self, tool: &cc::Tool, language: Language) -> Vec<String> {
        let mut args = flags_of(tool);
        for variable in [language.flags_variable(), "CPPFLAGS"] {
            self.remove_flags_of_process(variable, &mut args);
        }
        // The level is the caller's choice, and `cc` turns its warning flags off by silencing every warning.
        args.retain(|flag| !["-O2", "-w", "-W0"].contains(&flag.as_str()));
        if family_of(tool) == Family::Gcc && self.target.has_cfg("target_feature", Some("crt-static")) {
            args.retain(|flag| flag != "-static");
            args.push("-static".to_owned());
        }
        for variable in ["CPPFLAGS", language.flags_variable()] {
            // cl hands all that follows this to the linker.
            let is_for_compiler = |flag: &String| !tool.is_like_msvc() || !["/link", "-link"].contains(&flag.as_str());
            args.extend(self.flags_in(variable).into_iter().take_while(is_for_compiler));
        }
        args
    }

    /// Takes the flags that `cc` read from the process's `variable` off the end of `args`.
    fn remove_flags_of_process(&self, variable: &str, args: &mut Vec<String>) {
        let of_process =
            self.flags_through(variable, &|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()));
        let kept = of_process.iter().position(|flag| ["/link", "-link"].contains(&flag.as_str()));
        let passed = if args.ends_with(&of_process) { of_process.len() } else { kept.unwrap_or(0) };
        args.truncate(args.len().saturating_sub(passed));
    }

    /// Whether `cc` would choose the tool in `variable` as this machine's variables have it.
    fn cc_reads_the_same(&self, variable: &str) -> bool {
        let mut names = self.target_spellings(variable).to_vec();
        names.extend(["CROSS_COMPILE", "CC_KNOWN_WRAPPER_CUSTOM", "CC_PREFER_CLANG_CL_OVER_MSVC"].map(String::from));
        for name in &names {
            self.env(name);
        }
        names.iter().all(|name| self.shares_with_process(name))
    }

    fn named_tool(&self, variable: &str) -> Option<NamedTool> {
        let value = self.target_env(variable)?;
        if self.path(value.trim()).is_file() {
            return Some(PathBuf::from(value.trim()).into());
        }
        let mut words: Vec<&str> = value.split_whitespace().collect();
        let custom = self.env("CC_KNOWN_WRAPPER_CUSTOM");
        let wrappers = [&RUSTC_WRAPPERS[..], &OTHER_WRAPPERS, custom.as_deref().as_slice()].concat();
        let is_wrapped = words.len() > 1 && is_named_one_of(words[0], &wrappers);
        let wrapper = if is_wrapped { Some(words.remove(0).into()) } else { None };
        let (program, args) = words.split_first()?;
        Some(NamedTool { wrapper, program: program.into(), args: args.iter().map(|&word| word.to_owned()).collect() })
    }

    fn usual_compiler(&self, language: Language) -> PathBuf {
        let target = &self.target;
        let (gnu, clang) = if language == Language::C { ("gcc", "clang") } else { ("g++", "clang++") };
        if target.is_msvc() {
            let prefers_clang = Self::is_on(self.env("CC_PREFER_CLANG_CL_OVER_MSVC").as_deref());
            return if prefers_clang { "clang-cl.exe" } else { "cl.exe" }.into();
        }
        let prefix = match self.env("CROSS_COMPILE").filter(|_| self.is_cross()) {
            Some(prefix) => format!("{}-", prefix.trim_end_matches('-')),
            None if target.os == "windows" => format!("{}-w64-mingw32-", target.arch),
            None if target.os != "linux" || target.arch == "hexagon" => return clang.into(),
            None if self.is_cross() => format!("{}-", target.multiarch()),
            None => String::new(),
        };
        format!("{prefix}{gnu}").into()
    }

    /// A folder that holds no program.
    fn nowhere(&self) -> PathBuf {
        self.scratch.get_or_init(files::scratch_folder).join("nowhere")
    }

    /// A silent `cc::Build` for this machine.
    fn cc(&self) -> cc::Build {
        let mut build = cc::Build::new();
        build.target(&self.target.triple).host(&self.host.triple).opt_level(2);
        build.cargo_metadata(false).cargo_warnings(false).cargo_output(false).emit_rerun_if_env_changed(false);
        build.warnings(false).extra_warnings(false);
        build.debug_str(self.env("DEBUG").as_deref().unwrap_or("false"));
        build.no_default_flags(Self::is_on(self.env("CRATE_CC_NO_DEFAULTS").as_deref()));
        build.static_crt(self.target.has_cfg("target_feature", Some("crt-static")));
        for (name, value) in &self.overrides {
            build.env(name, value);
        }
        let mut folders: &[&str] = &[];
        if self.target.format() == ObjectFormat::Wasm {
            folders = &["WASI_SDK_PATH", "WASI_SYSROOT", "WASM_MUSL_SYSROOT"];
        } else if self.target.abi == "pauthtest" {
            folders = &["PAUTHTEST_SYSROOT", "PAUTHTEST_RESOURCE_DIR"];
        }
        for name in folders {
            self.env(name);
        }
        if let Some((_, variable, default)) = DEPLOYMENT_TARGETS.iter().find(|(os, ..)| *os == self.target.os) {
            if self.env(variable).is_none() && self.is_fixture() {
                build.env(variable, default);
            }
        }
        if self.is_fixture() {
            let sdk = self.env_path("SDKROOT").filter(|sdk| sdk.exists()).unwrap_or_else(|| self.path("/"));
            build.env("PATH", self.nowhere()).env("SDKROOT", sdk).out_dir(self.nowhere());
        } else {
            // If this fails, so does the first write there, which says why.
            let _ = std::fs::create_dir_all(self.out_dir());
            build.out_dir(self.out_dir());
        }
        build
    }

    /// The target's archiver, from `AR`, `ARFLAGS` and their per-target forms. It may be run in any folder.
    ///
    /// # Errors
    /// If there is none for the target.
    pub fn archiver(&self) -> Result<Command> {
        let named = self.first_env(&self.target_spellings("AR"));
        let missing = |cause: String| {
            let error =
                Error::new(format!("an archiver for {} is needed by `{}`", self.target.triple, self.package().0));
            match &named {
                Some((name, value)) => {
                    error.detail(format!("{name} = {value}\n{cause}")).help(format!("correct or unset {name}"))
                }
                None => error.detail(cause).help(format!("name one in {}", self.target_spellings("AR")[1])),
            }
        };
        let usual = || PathBuf::from(if self.target.is_msvc() { "lib.exe" } else { "ar" });
        let mut env = Vec::new();
        let tool = match (self.named_tool("AR"), self.toolchain.get()) {
            (Some(named), _) => named,
            (None, Some(own)) => own.archiver.clone().into(),
            (None, None) if !self.target_spellings("AR").iter().all(|name| self.shares_with_process(name)) => {
                usual().into()
            }
            (None, None) => {
                let command = self.cc().try_get_archiver().map_err(|cause| missing(cause.to_string()))?;
                env.extend(command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))));
                let mut args = words(&mut command.get_args());
                self.remove_flags_of_process("ARFLAGS", &mut args);
                NamedTool { wrapper: None, program: command.get_program().into(), args }
            }
        };
        let name = tool.program.to_string_lossy();
        let program = match self.which_unwatched(&name) {
            Some(file) if name.contains(['/', '\\']) => file,
            None if named.is_some() && !self.is_fixture() => return Err(missing(format!("`{name}` was not found"))),
            _ => tool.program.clone(),
        };
        let mut command = Command::new(program);
        command.args(tool.args).args(self.flags_in("ARFLAGS")).envs(env).envs(self.overrides.clone());
        Ok(command)
    }
}

fn family_of(tool: &cc::Tool) -> Family {
    if tool.is_like_clang_cl() {
        Family::ClangCl
    } else if tool.is_like_msvc() {
        Family::Msvc
    } else if tool.is_like_clang() {
        Family::Clang
    } else {
        Family::Gcc
    }
}

/// What `cc` made of the variable that names `tool`.
fn named_by(tool: &cc::Tool) -> NamedTool {
    let command = tool.to_command();
    let mut args = words(&mut command.get_args());
    args.truncate(args.len() - tool.args().len());
    let mut wrapper = None;
    if command.get_program() != tool.path() {
        wrapper = Some(command.get_program().into());
        args.remove(0);
    }
    NamedTool { wrapper, program: tool.path().to_owned(), args }
}
