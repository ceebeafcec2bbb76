//! Qualcomm's Hexagon SDK and its tools; or a distribution's FastRPC for the CPU, and LLVM for the DSP.

use std::path::{Path, PathBuf};

use crate::search::{self, Install, Wanted, names};
use crate::version::numbered;
use crate::{Compiler, Description, Error, Family, Machine, Result, Sdk, Trial, Version};

const TOOLS_VARIABLES: &[&str] = &["HEXAGON_TOOLS_ROOT", "DEFAULT_HEXAGON_TOOLS_ROOT", "HEXAGON_TOOLCHAIN"];
/// Where a distribution has FastRPC's headers, below its prefix.
const PACKAGED_HEADERS: &str = "include/fastrpc";

pub(crate) fn describe() -> Description {
    let mut hexagon = Description::new("hexagon");
    hexagon.title = "Hexagon SDK".into();
    hexagon.variables = names(&["HEXAGON_SDK_ROOT"]);
    hexagon.libraries = names(&["cdsprpc", "adsprpc", "sdsprpc", "rpcmem"]);
    hexagon.tools = names(&["hexagon-clang", "hexagon-clang++", "hexagon-ar", "hexagon-link", "hexagon-sim", "qaic"]);
    hexagon.places = vec![names(&[
        "/opt/Hexagon_SDK/*",
        "/opt/qcom/Hexagon_SDK/*",
        "/local/mnt/workspace/Qualcomm/Hexagon_SDK/*",
        "$HOME/Qualcomm/Hexagon_SDK/*",
        "C:/Qualcomm/Hexagon_SDK/*",
    ])];
    hexagon.remedy =
        Some("install it from Qualcomm, or Debian's libfastrpc-dev (kernels need only clang and lld)".into());
    hexagon.layout.last_places = |machine| {
        let mut prefixes = search::system_roots(machine);
        prefixes.retain(|prefix| machine.has_folder(&prefix.join(PACKAGED_HEADERS)));
        prefixes
    };
    // Packages may have been unpacked in the folder.
    hexagon.layout.roots_in = |machine, folder| {
        let prefix = folder.join("usr");
        vec![if machine.has_folder(&prefix.join(PACKAGED_HEADERS)) { prefix } else { folder.to_owned() }]
    };
    hexagon.layout.root_of = |_, program| {
        // The compiler is a link to clang, and lies six levels down: tools/HEXAGON_Tools/<version>/Tools/bin.
        let is_tools = |folder: &&Path| folder.ends_with("tools/HEXAGON_Tools");
        program.ancestors().find(is_tools).unwrap_or(program).ancestors().nth(2).unwrap_or(program).to_owned()
    };
    hexagon.layout.arrange = arrange;
    hexagon
}

fn arrange(install: &mut Install) {
    let (machine, root) = (install.machine, install.root());
    install.drivers = names(&["cdsprpc", "adsprpc", "sdsprpc"]);
    // FastRPC's libraries run on the CPU beside the DSP, so a survey for any other target needs none.
    install.has_optional_libraries = true;
    if machine.has_folder(&root.join("incs")) || !machine.has_folder(&root.join(PACKAGED_HEADERS)) {
        arrange_sdk(install);
    } else {
        arrange_packages(install);
    }
}

/// A distribution has FastRPC alone. qaic is then the user's own.
fn arrange_packages(install: &mut Install) {
    let (machine, root) = (install.machine, install.root());
    install.add_prefix(&root);
    // The rest of the prefix's headers are for the CPU, and must not reach the DSP's compiler.
    install.sdk.include_dirs = vec![root.join(PACKAGED_HEADERS)];
    install.require_header("remote.h");
    install.tool_dirs.extend(machine.search_path());
    install.advice.push("for an `idl`, put Qualcomm's qaic on PATH; a `[kernel.*]` needs none".to_owned());
    choose_tools(install, "");
}

fn arrange_sdk(install: &mut Install) {
    let (machine, root) = (install.machine, install.root());
    for folder in ["incs", "incs/stddef", "ipc/fastrpc/incs", "ipc/fastrpc/rpcmem/inc", "libs/common/rpcmem/inc"] {
        install.add_include_dir(root.join(folder));
    }
    if !machine.has_folder(&root.join("incs")) {
        install.fault("incs", "not found");
    }
    let manifest = root.join("hexagon_sdk.json");
    let text = machine.read(&manifest).unwrap_or_default();
    install.version_from(&manifest, text.split_once("\"id\"").and_then(|(_, id)| Version::after("\"version\"", id)));
    install.version_in("incs/version.h", "VERSION_STRING");
    install.fallback_version = install.root_version().filter(|_| !install.sdk.include_dirs.is_empty());

    choose_tools(install, &text);
    let hosts: &[&str] = if machine.host_platform().os == "windows" { &["WinNT", "bin"] } else { &["Ubuntu*", "bin"] };
    for host in hosts {
        let folders = machine.matching(&root, &format!("ipc/fastrpc/qaic/{host}"));
        install.tool_dirs.extend(folders.into_iter().rev());
    }
    install.tool_dirs.push(root.join("tools/qaic/bin"));
    install.tool_dirs.retain(|folder| machine.has_folder(folder));
    add_fastrpc(install);
}

/// Those that a variable names; or of those in the install, the ones that its `manifest` lists, or the newest.
fn choose_tools(install: &mut Install, manifest: &str) {
    let (machine, root) = (install.machine, install.root());
    match named_tools(machine) {
        Some((variable, tools)) if machine.tool_in(&tools.join("bin"), "hexagon-clang").is_none() => {
            install.fault(&variable, &format!("{} has no bin/hexagon-clang", tools.display()));
            install.is_misnamed = true;
        }
        Some((_, tools)) => add_tools(install, &tools),
        None => {
            let all = machine.matching(&root, "tools/HEXAGON_Tools/*/Tools");
            let is_listed =
                |tools: &PathBuf| tools_version(tools).is_some_and(|it| manifest.contains(&format!("Tools/{it}")));
            let usable = all.into_iter().filter(|tools| machine.has_folder(&tools.join("bin")));
            if let Some(tools) = usable.max_by_key(|tools| (is_listed(tools), tools_version(tools))) {
                add_tools(install, &tools);
            }
        }
    }
}

/// The `Tools` folder that a variable names. The variables are spelt both with and without that last name.
fn named_tools(machine: &Machine) -> Option<(String, PathBuf)> {
    let (variable, value) = machine.first_env(&names(TOOLS_VARIABLES))?;
    let folder = machine.path(&value);
    Some((variable, if machine.has_folder(&folder.join("Tools")) { folder.join("Tools") } else { folder }))
}

fn tools_version(tools: &Path) -> Option<Version> {
    Version::find_in(tools.parent()?.file_name()?.to_str()?)
}

fn add_tools(install: &mut Install, tools: &Path) {
    let (machine, root) = (install.machine, install.root());
    install.tool_dirs.push(tools.join("bin"));
    install.fact("tools_root", &install.sdk.relative(tools));
    if let Some(version) = tools_version(tools) {
        install.fact("tools_version", &version.to_string());
    }
    let with_libc = numbered(&machine.list(&tools.join("target/hexagon/lib")), "v");
    let qurt = [machine.list(&root.join("rtos/qurt")), machine.list(&root.join("libs/common/qurt"))];
    let with_qurt = numbered(&qurt.concat(), "computev");
    let mut both = if with_libc.is_empty() { with_qurt.clone() } else { with_libc };
    both.retain(|version| with_qurt.is_empty() || with_qurt.contains(version));
    install.fact("architectures", &both.iter().map(|version| format!("v{version}")).collect::<Vec<_>>().join(" "));
}

fn add_fastrpc(install: &mut Install) {
    let target = install.target();
    let variant = match (&*target.os, &*target.arch) {
        ("android", "aarch64") => "android_aarch64",
        ("android", "arm") => "android",
        ("linux", "aarch64") => "UbuntuARM_aarch64",
        ("windows", "aarch64") => "windows_aarch64",
        _ => "none",
    };
    for folder in ["ipc/fastrpc/remote/ship", "ipc/fastrpc/rpcmem/prebuilt"] {
        install.add_library_dir(install.root().join(folder).join(variant));
    }
}

/// Whether its headers lack `int64` and the like, as a distribution's do. qaic then needs `-st`.
pub fn has_only_standard_types(machine: &Machine, sdk: &Sdk) -> bool {
    let header = sdk.include_dirs.iter().find_map(|folder| machine.read(&folder.join("AEEStdDef.h")));
    header.is_some_and(|text| !text.contains("int64;"))
}

/// What building for one version of the DSP takes from the SDK.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dsp {
    /// The folders of the SDK's, FastRPC's and QuRT's headers.
    pub include_dirs: Vec<PathBuf>,
    /// The folder of the position-independent C library.
    pub library_dir: Option<PathBuf>,
    /// QuRT's folder for this version.
    pub qurt: Option<PathBuf>,
    /// The folder of `run_main_on_hexagon`, which the trimmed SDK lacks.
    pub runner_dir: Option<PathBuf>,
}

/// The DSP versions that both the tools and QuRT have on disk, lowest first: 68 is `v68`.
pub fn architectures(sdk: &Sdk) -> Vec<u32> {
    let listed = sdk.facts.get("architectures").map_or("", String::as_str);
    numbered(&listed.split(' ').map(String::from).collect::<Vec<_>>(), "v")
}

/// The SDK's parts for DSP version `architecture`.
///
/// # Errors
/// If the SDK has other versions, and not this one.
pub fn dsp(machine: &Machine, sdk: &Sdk, architecture: u32) -> Result<Dsp> {
    let present = architectures(sdk);
    if !present.is_empty() && !present.contains(&architecture) {
        return Err(Error::new(format!(
            "Hexagon v{architecture} is needed by `{}`, and {} lacks it",
            machine.package().0,
            sdk.label()
        ))
        .detail(machine.shown(&format!("{} has {}", sdk.root.display(), sdk.facts["architectures"])))
        .help("build for one of those, or name another SDK in HEXAGON_SDK_ROOT"));
    }
    let existing = |folder: &Path, pattern: &str| {
        let folders = machine.matching(folder, &pattern.replace("{}", &architecture.to_string()));
        folders.into_iter().rfind(|folder| machine.has_folder(folder))
    };
    let root = &sdk.root;
    let qurt = existing(root, "rtos/qurt/computev{}").or_else(|| existing(root, "libs/common/qurt/computev{}"));
    let mut include_dirs = sdk.include_dirs.clone();
    for folder in ["include", "include/qurt", "include/posix"] {
        include_dirs.extend(qurt.as_ref().and_then(|qurt| existing(qurt, folder)));
    }
    let loader = existing(root, "ipc/fastrpc/rtld/ship/inc");
    include_dirs.extend(loader.or_else(|| existing(root, "ipc/fastrpc/rtld/ship/hexagon_tool*_v{}")));
    let tools = sdk.facts.get("tools_root").map(|tools| root.join(tools));
    // Tools 8.7 are tagged `v87`, and tools 19.0 `v19`.
    let tag = sdk.facts.get("tools_version").and_then(|text| Version::find_in(text)).map(|it| match it.number(0) {
        major @ ..10 => format!("v{major}{}", it.number(1)),
        major => format!("v{major}"),
    });
    let runner = |tag: &str| existing(root, &format!("libs/run_main_on_hexagon/ship/hexagon_tool{tag}_v{{}}"));
    Ok(Dsp {
        include_dirs,
        library_dir: tools.and_then(|tools| existing(&tools, "target/hexagon/lib/v{}/G0/pic")),
        qurt,
        runner_dir: tag.and_then(|tag| runner(&tag)).or_else(|| runner("*")),
    })
}

/// A compiler of DSP code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelCompiler {
    /// `hexagon-clang`, or LLVM's `clang`.
    pub program: PathBuf,
    /// What selects Hexagon. Qualcomm's compiler needs nothing.
    pub args: Vec<String>,
}

impl KernelCompiler {
    /// Whether it is LLVM's, which has no C library for the DSP.
    pub fn is_llvm(&self) -> bool {
        !self.args.is_empty()
    }
}

/// A compiler of DSP libraries: the named tools, the SDK's, or a clang that knows Hexagon and has lld.
///
/// # Errors
/// If a named root cannot serve, or there is no such compiler; [`Error::is_not_installed`] tells which.
pub fn kernel_compiler(machine: &Machine) -> Result<KernelCompiler> {
    let vendors = |program| Ok(KernelCompiler { program, args: Vec::new() });
    if let Some((variable, tools)) = named_tools(machine) {
        return vendors(machine.tool_in(&tools.join("bin"), "hexagon-clang").ok_or_else(|| {
            Error::new(format!(
                "a Hexagon compiler is needed by `{}`, and the tools you named have none",
                machine.package().0
            ))
            .detail(machine.shown(&format!("{variable}: {} has no bin/hexagon-clang", tools.display())))
            .help("name the folder HEXAGON_Tools/<version>, or unset the variable to search")
        })?);
    }
    let wanted = Wanted { tools: names(&["hexagon-clang"]), ..Wanted::default() };
    match search::find(machine, &describe(), &wanted) {
        Ok(sdk) => return vendors(sdk.tools["hexagon-clang"].clone()),
        Err(error) if error.is_not_installed() => {}
        // The named root may be FastRPC alone.
        Err(_) => drop(search::find(machine, &describe(), &Wanted::default())?),
    }
    match machine.which("hexagon-clang") {
        Some(program) => vendors(program),
        None => llvm(machine),
    }
}

fn llvm(machine: &Machine) -> Result<KernelCompiler> {
    let needed = format!("a Hexagon compiler is needed by `{}`", machine.package().0);
    let mut refusal = None;
    for name in machine.versions_on_path("clang") {
        let Some(program) = machine.which_unwatched(&name) else { continue };
        if !machine.run(&program, &["--print-targets"]).is_ok_and(|answer| answer.stdout.contains("hexagon")) {
            continue;
        }
        let found = KernelCompiler { program, args: names(&["--target=hexagon-unknown-none-elf"]) };
        match try_link(machine, &found)? {
            Trial::Accepted => {
                machine.watch(&found.program);
                return Ok(found);
            }
            Trial::Rejected { message } => refusal.get_or_insert((name, message)),
        };
    }
    let error = match refusal {
        Some((name, message)) => Error::new(format!("{needed}, and {name} cannot link for the DSP"))
            .detail(message)
            .help(format!("install {}, or name the SDK in HEXAGON_SDK_ROOT", name.replace("clang", "lld"))),
        None => Error::new(format!("{needed}, and there is none"))
            .detail("no Hexagon SDK was found, and no clang on PATH lists Hexagon among its targets")
            .help("install LLVM's clang and lld, or name the SDK in HEXAGON_SDK_ROOT"),
    };
    Err(error.not_installed())
}

fn try_link(machine: &Machine, found: &KernelCompiler) -> Result<Trial> {
    let KernelCompiler { program, args } = found.clone();
    let identity = String::new();
    let clang = Compiler { wrapper: None, program, args, env: Vec::new(), family: Family::Clang, identity };
    let link_flags = names(&["-shared", "-nostdlib", "-fuse-ld=lld"]);
    machine.try_link(&clang, &names(&["-G0", "-fpic"]), "c", "int answer(void) { return 1; }\n", &link_flags)
}
