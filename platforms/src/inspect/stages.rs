//! Takes one SDK through finding, compiling, linking and running, each of which can fail alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use kernwright_probes::{
    Compiler, Description, Directive, Error, Family, Language, LinkPlan, Machine, Request, Sdk, cuda, hexagon, opencl,
};

pub(super) const STAGES: [&str; 4] = ["found", "headers", "links", "runs"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Passed,
    Failed,
    /// The SDK is not installed.
    Absent,
    /// The program started, and the SDK's runtime saw no device.
    NoDevice,
    Skipped,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "yes",
            Self::Failed => "failed",
            Self::Absent => "no",
            Self::NoDevice => "no device",
            Self::Skipped => "skipped",
        }
    }
}

/// A program that uses an SDK. Where it can, it prints a `device: ` line for each device, or why there is none.
struct Program {
    language: Language,
    source: String,
    /// What to install when it sees no device; `None` if it does not look for any.
    driver: Option<&'static str>,
}

impl Program {
    fn for_sdk(description: &Description, has_headers: bool) -> Self {
        let listing = |language, source: &str, driver| Self { language, source: source.into(), driver: Some(driver) };
        let headers = match &*description.name {
            "opencl" => {
                let driver = "install a driver: your GPU vendor's, or PoCL for the CPU (Debian: pocl-opencl-icd)";
                return listing(Language::C, include_str!("programs/opencl.c"), driver);
            }
            "cuda" => {
                return listing(
                    Language::C,
                    include_str!("programs/cuda.c"),
                    "install NVIDIA's driver, of this CUDA release or newer",
                );
            }
            "rocm" => {
                return listing(
                    Language::C,
                    include_str!("programs/rocm.c"),
                    "load the amdgpu driver, and get access to /dev/kfd",
                );
            }
            "oneapi" => {
                return listing(
                    Language::Cxx,
                    include_str!("programs/oneapi.cpp"),
                    "install an OpenCL or Level Zero driver",
                );
            }
            "hexagon" => {
                let driver = "run on a Qualcomm device, with access to /dev/fastrpc-cdsp or /dev/adsprpc-smd";
                return listing(Language::C, include_str!("programs/hexagon.c"), driver);
            }
            "qnn" => {
                let header = if has_headers { "#include <QnnCommon.h>\n" } else { "" };
                let source = format!("{header}{}", include_str!("programs/qnn.c"));
                return listing(Language::C, &source, "install the backend's libraries, all from one release");
            }
            "ndk" => vec!["android/log.h".to_owned()],
            _ => description.headers.clone(),
        };
        let includes: String = headers.iter().map(|header| format!("#include <{header}>\n")).collect();
        Self { language: Language::C, source: includes + "int main(void) { return 0; }\n", driver: None }
    }
}

pub(super) struct Examination {
    pub name: String,
    pub sdk: Option<Sdk>,
    /// One for each of [`STAGES`].
    pub stages: [Status; 4],
    pub devices: Vec<String>,
    pub notes: Vec<String>,
    pub remedies: Vec<String>,
}

/// Why the examination ended at a stage.
type Stop = (Status, Error);

fn failed(what: &str, output: &str, remedy: &str) -> Stop {
    let excerpt: Vec<&str> = output.lines().take(8).collect();
    (Status::Failed, Error::new(what).detail(excerpt.join("\n")).help(remedy))
}

fn skipped(why: String) -> Stop {
    (Status::Skipped, Error::new(why))
}

impl Examination {
    pub fn of(machine: &Machine, description: Description) -> Self {
        let mut examination = Self {
            name: description.name.clone(),
            sdk: None,
            stages: [Status::Skipped; 4],
            devices: Vec::new(),
            notes: Vec::new(),
            remedies: Vec::new(),
        };
        if let Err((status, error)) = examination.go_through(machine, description) {
            let stage = examination.stages.iter().position(|status| *status != Status::Passed).unwrap_or(3);
            examination.stages[stage] = status;
            examination.explain(&error);
        }
        if examination.sdk.as_ref().is_some_and(lacks_headers) {
            examination.stages[1] = Status::Skipped;
            examination
                .notes
                .push("it has no headers, so it serves `load`, and code that declares what it calls".into());
        }
        examination.examine_other_parts(machine);
        examination
    }

    fn explain(&mut self, error: &Error) {
        let is_plainly_absent = error.is_not_installed() && error.details().len() <= 2;
        if !is_plainly_absent {
            self.notes.push(error.headline().to_owned());
            self.notes.extend(error.details().iter().map(|line| format!("  {line}")));
        }
        self.remedies.extend(error.helps().iter().cloned());
    }

    fn go_through(&mut self, machine: &Machine, description: Description) -> Result<(), Stop> {
        let request = Request::described(description.clone());
        let absent_or_failed =
            |error: Error| (if error.is_not_installed() { Status::Absent } else { Status::Failed }, error);
        let sdk = self.sdk.insert(request.find(machine).map_err(absent_or_failed)?).clone();
        self.notes.extend(sdk.warnings.iter().cloned());
        self.stages[0] = Status::Passed;

        let program = Program::for_sdk(&description, !lacks_headers(&sdk));
        let compiler = compiler_for(machine, &sdk, program.language)?;
        let folder = machine.out_dir().join(&self.name);
        let source = folder.join(if program.language == Language::C { "program.c" } else { "program.cpp" });
        let (object, executable) = (folder.join("program.obj"), folder.join("program.exe"));
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&source, &program.source));
        written.map_err(|cause| (Status::Failed, Error::io("write", &source, &cause)))?;
        let mut compile = compiler.command();
        compile.args(sdk.compile_include_dirs().iter().map(|folder| format!("-I{}", folder.display())));
        if program.language == Language::Cxx {
            compile.arg(if compiler.is_like_msvc() { "-std:c++17" } else { "-std=c++17" });
        }
        compile.arg("-c").arg(&source).arg(output_option(&compiler, "-Fo", &object));
        succeed(machine, &mut compile).map_err(|output| {
            failed(
                "its headers do not compile",
                &output,
                "install the parts that the message names, from the same release",
            )
        })?;
        self.stages[1] = Status::Passed;

        let library = description.libraries.iter().find(|name| sdk.libraries.contains_key(*name));
        let library = library.ok_or_else(|| skipped(format!("it has no library for {}", machine.platform().triple)))?;
        let plan = request.link([library]).find(machine).and_then(|sdk| sdk.link_plan(machine));
        let plan = plan.and_then(|plan| plan.write().map(|()| plan)).map_err(|error| (Status::Failed, error))?;
        let mut link = compiler.command();
        link.arg(&object).arg(output_option(&compiler, "-Fe", &executable)).args(link_arguments(&compiler, &plan));
        succeed(machine, &mut link).map_err(|output| {
            failed(
                &format!("a program does not link with {library}"),
                &output,
                "install a library that matches the headers",
            )
        })?;
        self.stages[2] = Status::Passed;

        self.run(machine, &executable, &plan, program.driver)?;
        self.stages[3] = Status::Passed;
        Ok(())
    }

    fn run(&mut self, machine: &Machine, executable: &Path, plan: &LinkPlan, driver: Option<&str>) -> Result<(), Stop> {
        if machine.is_cross() {
            return Err(skipped(format!("programs for {} do not run here", machine.platform().triple)));
        }
        let mut command = Command::new(executable);
        if !plan.loader_dirs.is_empty() {
            let variable = if cfg!(windows) { "PATH" } else { "DYLD_LIBRARY_PATH" };
            let present = std::env::var_os(variable).unwrap_or_default();
            let folders = plan.loader_dirs.iter().cloned().chain(std::env::split_paths(&present));
            command.env(variable, std::env::join_paths(folders).unwrap_or(present.clone()));
        }
        let output = succeed(machine, &mut command).map_err(|output| {
            failed(
                "a program that links it does not run",
                &output,
                "install what the message names, or mend the driver",
            )
        })?;
        self.devices = output.lines().filter_map(|line| line.strip_prefix("device: ")).map(String::from).collect();
        match driver.filter(|_| self.devices.is_empty()) {
            Some(remedy) => {
                Err((Status::NoDevice, Error::new("a program starts, and sees no device").detail(output).help(remedy)))
            }
            None => Ok(()),
        }
    }

    /// The parts that are installed apart from the headers and libraries.
    fn examine_other_parts(&mut self, machine: &Machine) {
        let sdk = self.sdk.clone();
        if sdk.as_ref().is_some_and(|sdk| sdk.name == "hexagon" && sdk.tool("qaic").is_none()) {
            self.notes.push("qaic: not found, so a library with an `idl` does not build; kernels need none".into());
        }
        match (&*self.name, &sdk) {
            ("opencl", _) if !machine.is_cross() => {
                for driver in opencl::drivers(machine, sdk.as_ref()) {
                    let missing = if driver.is_missing { ", which does not exist" } else { "" };
                    self.notes.push(format!("driver: {} names {}{missing}", driver.source, driver.library));
                }
                for driver in sdk.iter().flat_map(|sdk| opencl::unseen_drivers(machine, sdk)) {
                    let (source, library) = (driver.source, driver.library);
                    self.notes.push(format!("driver: {source} names {library}, which this loader does not see"));
                }
            }
            ("cuda", Some(sdk)) => match cuda::Nvcc::find(machine, sdk) {
                Ok(nvcc) => self.notes.push(format!("compiler: nvcc works with {}", nvcc.host_compiler.display())),
                Err(error) => self.explain(&error),
            },
            ("hexagon", _) => match hexagon::kernel_compiler(machine) {
                Ok(compiler) => self.notes.push(format!("compiler: {} builds kernels", compiler.program.display())),
                Err(error) if error.is_not_installed() => {
                    self.notes.push(format!("compiler: {}", error.headline()));
                    self.remedies.extend(error.helps().iter().cloned());
                }
                // The search for the SDK met the same fault.
                Err(_) => {}
            },
            _ => {}
        }
    }
}

/// Whether it is QNN's wheel, or the like.
fn lacks_headers(sdk: &Sdk) -> bool {
    sdk.name == "qnn" && !sdk.include_dirs.iter().any(|folder| folder.join("QnnCommon.h").is_file())
}

fn compiler_for(machine: &Machine, sdk: &Sdk, language: Language) -> Result<Compiler, Stop> {
    if sdk.name != "ndk" {
        return machine.compiler(language).map_err(|error| (Status::Skipped, error));
    }
    let target = sdk.facts.get("clang_target").ok_or_else(|| skipped("give an Android `--target` to try it".into()))?;
    let program = sdk.tool("clang").ok_or_else(|| failed("it has no clang", "", "install the NDK again"))?.to_owned();
    let (args, identity) = (vec![format!("--target={target}")], machine.identify(&program));
    Ok(Compiler { wrapper: None, program, args, env: Vec::new(), family: Family::Clang, identity })
}

fn output_option(compiler: &Compiler, for_msvc: &str, path: &Path) -> String {
    format!("{}{}", if compiler.is_like_msvc() { for_msvc } else { "-o" }, path.display())
}

/// What rustc would make of the plan's directives.
fn link_arguments(compiler: &Compiler, plan: &LinkPlan) -> Vec<String> {
    let mut arguments = Vec::new();
    if compiler.is_like_msvc() {
        arguments.push("-link".to_owned());
    }
    for directive in plan.directives() {
        match (&directive, compiler.is_like_msvc()) {
            (Directive::LinkSearch(folder), true) => arguments.push(format!("-LIBPATH:{}", folder.display())),
            (Directive::LinkSearch(folder), false) => arguments.push(format!("-L{}", folder.display())),
            (Directive::LinkLib(library), is_msvc) => match library.split_once('=').unwrap_or(("", library)) {
                (_, name) if is_msvc => arguments.push(format!("{name}.lib")),
                ("framework", name) => arguments.extend(["-framework".into(), name.into()]),
                ("static:+whole-archive", name) => {
                    arguments.push(format!("-Wl,--whole-archive,-l{name},--no-whole-archive"))
                }
                (_, name) => arguments.push(format!("-l{name}")),
            },
            _ => {}
        }
    }
    arguments
}

/// Everything that the command printed, as the error if it failed.
fn succeed(machine: &Machine, command: &mut Command) -> Result<String, String> {
    let answer = machine.run_command(command)?;
    let text = answer.text().replace(&*machine.out_dir().to_string_lossy(), ".");
    if answer.success { Ok(text) } else { Err(text) }
}
