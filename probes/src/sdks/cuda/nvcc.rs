//! nvcc, together with a host compiler that it accepts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::version::numbered;
use crate::{Compiler, Error, Family, Language, Machine, Result, Sdk, Trial, Version, fingerprint};

/// Some pairs of nvcc and C++ library pass every version check and then fail on this header.
const TRIAL: &str = "#include <functional>\n__global__ void kernel() {}\n";

/// How to call nvcc for the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nvcc {
    /// nvcc, with the arguments and variables that every call must have: `-ccbin`, `-target-dir` and the SDK's include
    /// folders. Its identity covers the host compiler and `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS`.
    pub compiler: Compiler,
    /// The C++ compiler that it drives.
    pub host_compiler: PathBuf,
    /// Its dialect, which need not be that of `CXX`.
    pub host_family: Family,
    /// What the user should know, such as that the default host compiler was passed over.
    pub warnings: Vec<String>,
}

impl Nvcc {
    /// Chooses the host compiler. One that `NVCC_CCBIN`, `CUDAHOSTCXX` or a `-ccbin` in nvcc's own variables names is
    /// final. Otherwise the target's C++ compiler is tried, and then the other versions of g++ and clang++ on `PATH`.
    ///
    /// # Errors
    /// If `sdk` has no nvcc, or no host compiler passes a trial compile.
    pub fn find(machine: &Machine, sdk: &Sdk) -> Result<Self> {
        let program = sdk.tool("nvcc").ok_or_else(|| {
            Error::new(format!("nvcc is needed by `{}`, and {} has none", machine.package().0, sdk.label()))
                .detail(machine.shown(&format!("{} ({})", sdk.root.display(), sdk.origin)))
                .help("install the compiler of the same release, or name a whole toolkit in KERNWRIGHT_CUDA_ROOT")
        })?;
        let flags =
            ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(|name| machine.env(name).unwrap_or_default()).join(" ");
        let mut choice = Choice { machine, sdk, program, flags: &flags, tried: Vec::new() };
        let named = ccbin_in(&flags).map(|value| ("-ccbin in nvcc's variables".to_owned(), value));
        let named = named.or_else(|| machine.first_env(&machine.target_spellings("NVCC_CCBIN")));
        if let Some((variable, value)) = named.or_else(|| machine.first_env(&machine.target_spellings("CUDAHOSTCXX"))) {
            let help = format!("change or unset {variable}");
            return choice
                .attempt(&value, Vec::new())?
                .ok_or_else(|| choice.error(&format!("{variable} names one that it refuses"), &help));
        }
        let default = machine.compiler(Language::Cxx);
        if let Ok(default) = &default {
            if let Some(nvcc) = choice.attempt(&default.program.to_string_lossy(), default.env.clone())? {
                return Ok(nvcc);
            }
        }
        for other in other_compilers(machine) {
            if let Some(mut nvcc) = choice.attempt(&other, Vec::new())? {
                nvcc.warnings.push(
                    format!("nvcc uses {other} as its host compiler\n{}", choice.tried.join("\n")).trim_end().into(),
                );
                return Ok(nvcc);
            }
        }
        let limit = gcc_limit(machine, sdk).map_or(String::new(), |limit| format!(" (g++ {limit} or older)"));
        match default {
            Err(error) if choice.tried.is_empty() => Err(error),
            _ => Err(choice.error(
                "it accepts none here",
                &format!("install one that it accepts{limit}, or name one in NVCC_CCBIN"),
            )),
        }
    }

    /// The GPU architectures that it can generate machine code for, lowest first: 75 is `sm_75`.
    ///
    /// # Errors
    /// If nvcc lists none.
    pub fn architectures(&self, machine: &Machine) -> Result<Vec<u32>> {
        let mut said = String::new();
        // Before CUDA 11.1 only the help text lists them.
        for question in ["--list-gpu-code", "--help"] {
            said = machine.run(&self.compiler.program, &[question]).map_or_else(|why| why, |answer| answer.text());
            let words = said.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            let words: Vec<String> = words.map(String::from).collect();
            let codes = numbered(&words, "sm_");
            if !codes.is_empty() {
                return Ok(codes);
            }
        }
        Err(Error::new("nvcc lists no GPU architecture")
            .detail(machine.shown(&said))
            .help("install the CUDA compiler again"))
    }
}

struct Choice<'a> {
    machine: &'a Machine,
    sdk: &'a Sdk,
    program: &'a Path,
    flags: &'a str,
    /// A line for each host compiler that failed.
    tried: Vec<String>,
}

impl Choice<'_> {
    /// nvcc with the host compiler `name`, if the two work together.
    fn attempt(&mut self, name: &str, env: Vec<(OsString, OsString)>) -> Result<Option<Nvcc>> {
        let (machine, sdk) = (self.machine, self.sdk);
        if self.tried.iter().any(|line| line.starts_with(&format!("{name}: "))) {
            return Ok(None);
        }
        let host = machine.which_unwatched(name).inspect(|file| machine.watch(file)).unwrap_or_else(|| name.into());
        let mut args = Vec::new();
        // nvcc warns when it is told twice.
        if ccbin_in(self.flags).is_none() {
            args.extend(["-ccbin".to_owned(), host.display().to_string()]);
        }
        let is_own = self.program.starts_with(&sdk.root);
        if let Some(tree) = sdk.facts.get("target_dir").filter(|_| is_own && machine.platform().arch != "x86_64") {
            args.extend(["-target-dir".to_owned(), tree.clone()]);
        }
        args.extend(sdk.compile_include_dirs().iter().map(|folder| format!("-I{}", folder.display())));
        let identity = fingerprint(&[&machine.identify(self.program), &machine.identify(&host), self.flags]);
        let compiler =
            Compiler { wrapper: None, program: self.program.to_owned(), args, env, family: Family::Gcc, identity };
        let title =
            machine.run(&host, &["--version"]).ok().and_then(|answer| answer.stdout.lines().next().map(String::from));
        let host_family = if machine.platform().is_msvc() {
            Family::Msvc
        } else if title.as_deref().unwrap_or(name).contains("clang") {
            Family::Clang
        } else {
            Family::Gcc
        };
        let trial = match self.too_new(&host, title.as_deref()).filter(|_| host_family == Family::Gcc) {
            Some(message) => Trial::Rejected { message },
            None => machine.try_compile(&compiler, &[], "cu", TRIAL)?,
        };
        let Trial::Rejected { message } = trial else {
            return Ok(Some(Nvcc { compiler, host_compiler: host, host_family, warnings: Vec::new() }));
        };
        let cause = message.lines().find(|line| line.contains("error")).or(message.lines().next()).unwrap_or("failed");
        // No other host compiler would mend what nvcc's own variables got wrong.
        if cause.starts_with("nvcc fatal") && !self.flags.trim().is_empty() && !cause.contains("host compiler") {
            let error = Error::new(format!("nvcc refuses its flags: {}", cause.trim()));
            return Err(machine.blame_variables(error, cause));
        }
        if is_clash_with_c_library(cause) {
            return Err(self.clash(&message));
        }
        self.tried.push(machine.shown(&format!("{name}: {}", cause.trim())));
        Ok(None)
    }

    /// Every host compiler has the same C library, so none would help.
    fn clash(&self, message: &str) -> Error {
        let (label, package) = (self.sdk.label(), self.machine.package().0);
        let errors: Vec<&str> = message.lines().filter(|line| line.contains("error")).take(4).collect();
        Error::new(format!("{label} is needed by `{package}`, and its headers clash with those of the C library"))
            .detail(self.machine.shown(&errors.join("\n")))
            .help(
                "install a CUDA release that supports this C library (a newer one, as a rule),\n\
                   or name a host compiler with an older C library of its own, such as conda's, in NVCC_CCBIN",
            )
    }

    /// Reading the toolkit's own limit spares a slow trial, and gives a plainer message. `title` starts gcc's `--version`.
    fn too_new(&self, host: &Path, title: Option<&str>) -> Option<String> {
        if self.flags.contains("-allow-unsupported-compiler") {
            return None;
        }
        let limit = gcc_limit(self.machine, self.sdk)?;
        let version = match title {
            Some(line) => Version::find_in(line.rsplit(')').next()?)?,
            None => Version::after("++-", host.file_name()?.to_str()?)?,
        };
        let major = version.number(0);
        if major > limit {
            Some(format!("gcc {major}, but {} accepts up to gcc {limit}", self.sdk.label()))
        } else {
            None
        }
    }

    fn error(&self, outcome: &str, help: &str) -> Error {
        let (label, package) = (self.sdk.label(), self.machine.package().0);
        Error::new(format!("nvcc of {label} needs a host compiler for `{package}`, and {outcome}"))
            .detail(self.tried.join("\n"))
            .help(help)
    }
}

/// Whether `error` is about a function that both CUDA and the C library declare, as they do `cospi` since glibc 2.41.
fn is_clash_with_c_library(error: &str) -> bool {
    let is_in_either = ["mathcalls", "math-vector", "crt/math_functions"].iter().any(|header| error.contains(header));
    is_in_either && !error.contains("/c++/")
}

/// The newest gcc that the toolkit's headers let through.
fn gcc_limit(machine: &Machine, sdk: &Sdk) -> Option<u64> {
    let header = sdk.include_dirs.iter().find_map(|folder| machine.read(&folder.join("crt/host_config.h")))?;
    Version::after("#if __GNUC__ > ", &header).map(|limit| limit.number(0))
}

fn ccbin_in(flags: &str) -> Option<String> {
    let mut words = flags.split(['=', ' ', '\t']).filter(|word| !word.is_empty());
    words.find(|word| ["-ccbin", "--compiler-bindir"].contains(word))?;
    words.next().map(|value| value.trim_matches('"').to_owned())
}

/// The versioned compilers for the target on `PATH`: g++ before clang++, and the newest first.
fn other_compilers(machine: &Machine) -> Vec<String> {
    if machine.is_cross() {
        return machine.versions_on_path(&format!("{}-g++", machine.platform().multiarch()));
    }
    [machine.versions_on_path("g++"), machine.versions_on_path("clang++")].concat()
}
