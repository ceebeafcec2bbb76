//! CUDA: NVIDIA's installer, distributions' packages, conda, wheels and the HPC SDK.

mod companions;
mod nvcc;

use std::path::{Path, PathBuf};

pub use nvcc::Nvcc;

use crate::search::{Install, StaticNeeds, above_bin, is_system_root, names, prefix_roots, python_packages};
use crate::{Description, Machine, Version};

/// The libraries that come with the GPU's driver. A toolkit has only stubs of them.
const DRIVERS: [&str; 2] = ["cuda", "nvidia-ml"];

/// Chooses between the builds below `targets/` where a toolkit has several for one architecture.
const TREE_VARIABLE: &str = "KERNWRIGHT_CUDA_TARGET_DIR";

pub(crate) fn describe() -> Description {
    let mut cuda = Description::new("cuda");
    cuda.title = "CUDA".into();
    cuda.variables =
        names(&["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "CUDACXX", "NVCC"]);
    cuda.libraries = names(&[
        "cudart",
        "cudart_static",
        "cudadevrt",
        "cuda",
        "nvidia-ml",
        "nvrtc",
        "nvJitLink",
        "nvfatbin",
        "cublas",
        "cublasLt",
        "cufft",
        "curand",
        "cusolver",
        "cusparse",
        "cufile",
        "nppc",
        "nvjpeg",
    ]);
    cuda.tools = names(&["nvcc", "ptxas", "nvlink", "fatbinary", "cuobjdump", "nvdisasm", "compute-sanitizer"]);
    cuda.pkg_config = Some("cudart".into());
    let mut places =
        names(&["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/opt/cuda-*", "/usr/lib/cuda", "$SYSTEM"]);
    places.push("C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*".into());
    cuda.places = vec![places, names(&["/opt/nvidia/hpc_sdk/*/*/cuda/*"])];
    cuda.remedy = Some("install NVIDIA's toolkit, or activate an environment with its wheels or conda packages".into());
    cuda.layout.roots_in = roots_in;
    cuda.layout.root_of = root_of;
    cuda.layout.arrange = arrange;
    cuda.layout.verify = verify;
    cuda.layout.static_needs = static_needs;
    cuda
}

/// `cu13`: from CUDA 13 on, the wheels of one release share a folder.
fn is_release_folder(name: &str) -> bool {
    name.strip_prefix("cu").is_some_and(|major| major.parse::<u32>().is_ok())
}

/// The `nvidia` folders of wheels that `folder` is or holds.
fn wheel_folders(machine: &Machine, folder: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = python_packages(machine, folder).iter().map(|site| site.join("nvidia")).collect();
    if folder.ends_with("nvidia") {
        folders.push(folder.to_owned());
    }
    folders.retain(|nvidia| machine.has_folder(nvidia));
    folders
}

fn roots_in(machine: &Machine, folder: &Path) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for nvidia in wheel_folders(machine, folder) {
        roots.extend(machine.list(&nvidia).iter().filter(|name| is_release_folder(name)).map(|name| nvidia.join(name)));
        if machine.has_folder(&nvidia.join("cuda_runtime")) {
            roots.push(nvidia);
        }
    }
    if machine.has_folder(&folder.join("math_libs")) {
        let toolkits = machine.matching(folder, "cuda/*");
        roots.extend(toolkits.into_iter().filter(|toolkit| machine.has_folder(&toolkit.join("include"))));
    }
    // Debian names this folder as the toolkit's, and leaves it hollow.
    let is_hollow = folder == machine.path("/usr/lib/cuda") && !machine.has_file(&folder.join("include/cuda.h"));
    if is_hollow && machine.has_file(&machine.path("/usr/include/cuda.h")) {
        roots.push(machine.path("/usr"));
    }
    let is_toolkit = machine.is_folder(&folder.join("targets"))
        || machine.is_file(&folder.join("include/cuda.h"))
        || machine.is_file(&folder.join("Library/include/cuda.h"));
    if roots.is_empty() || is_toolkit {
        roots.splice(0..0, prefix_roots(machine, folder));
    }
    roots
}

/// The nvcc on `PATH` may be a wrapper far from its toolkit, and then only it knows the way.
fn root_of(machine: &Machine, nvcc: &Path) -> PathBuf {
    let root = above_bin(machine, nvcc);
    if machine.has_file(&root.join("include/cuda.h")) || machine.has_folder(&root.join("targets")) {
        return root;
    }
    let steps = machine.run(nvcc, &["--dryrun", "-E", "-x", "cu", "-"]).map(|answer| answer.text()).unwrap_or_default();
    let Some(top) = steps.lines().find_map(|line| line.strip_prefix("#$ TOP=")) else { return root };
    let top = crate::machine::resolved(&machine.path(top.trim()));
    let above_targets = top.parent().filter(|parent| parent.ends_with("targets")).and_then(Path::parent);
    above_targets.unwrap_or(&top).to_owned()
}

/// The folder below `targets/` for the target, if the toolkit is laid out so.
///
/// # Errors
/// The name of the folder that a toolkit with others lacks.
pub(super) fn target_tree(machine: &Machine, root: &Path) -> Result<Option<PathBuf>, String> {
    let (target, present) = (machine.platform(), machine.list(&root.join("targets")));
    if present.is_empty() {
        return Ok(None);
    }
    let chosen = machine.target_env(TREE_VARIABLE);
    let is_jetson = || !machine.is_cross() && machine.has_file(&machine.path("/etc/nv_tegra_release"));
    let wanted = match (&chosen, &*target.arch, &*target.os) {
        (Some(chosen), ..) => vec![chosen.clone()],
        (_, "aarch64", "linux") if is_jetson() => names(&["aarch64-linux", "sbsa-linux"]),
        (_, "aarch64", "linux") => names(&["sbsa-linux", "aarch64-linux"]),
        (_, "aarch64", "android") => names(&["aarch64-linux-androideabi"]),
        (_, "aarch64", "nto") => names(&["aarch64-qnx"]),
        (_, "powerpc64", "linux") => names(&["ppc64le-linux"]),
        (_, arch, os) => vec![format!("{arch}-{os}")],
    };
    match wanted.iter().find(|name| present.contains(name)) {
        Some(name) => Ok(Some(root.join("targets").join(name))),
        None if machine.is_cross() || chosen.is_some() => Err(wanted[0].clone()),
        None => Ok(None),
    }
}

fn arrange(install: &mut Install) {
    add_folders(install);
    for folder in install.sdk.include_dirs.clone() {
        install.add_include_dir(folder.join("cccl"));
    }
    add_drivers(install);
    // Stray headers are no install, unless the user says so.
    install.has_optional_libraries = install.sdk.is_named;
    read_version(install);
    if install.header("cuda.h").is_none() && install.header("cuda_runtime.h").is_none() {
        install.require_header("cuda.h");
    }
    companions::add(install);
    if install.machine.is_cross() && (wants_nvcc(install) || install.wanted.is_survey()) {
        borrow_host_tools(install);
    }
}

fn wants_nvcc(install: &Install) -> bool {
    install.wanted.tools.iter().any(|tool| tool == "nvcc")
}

fn add_folders(install: &mut Install) {
    let (machine, root) = (install.machine, install.root());
    if machine.has_folder(&root.join("cuda_runtime")) {
        // CUDA 12 has a folder for each wheel.
        let is_part = |name: &&String| !is_release_folder(name) && !["cudnn", "nccl"].contains(&name.as_str());
        install.add_prefix(&root.join("cuda_runtime"));
        for wheel in machine.list(&root).iter().filter(is_part).map(|name| root.join(name)) {
            if machine.has_folder(&wheel) {
                install.add_prefix(&wheel);
            }
        }
        install.tool_dirs.retain(|folder| machine.has_folder(folder));
        if wants_nvcc(install) {
            install.advice.push("CUDA 12's wheels hold no nvcc; CUDA 13's and conda's packages do".into());
        }
        return;
    }
    match target_tree(machine, &root) {
        Ok(None) => {
            install.add_prefix(&root);
            // The root may itself be one of a toolkit's trees.
            install
                .tool_dirs
                .extend(root.parent().filter(|it| it.ends_with("targets")).map(|it| it.with_file_name("bin")));
        }
        Ok(Some(tree)) => {
            install.tool_dirs.push(root.join("bin"));
            install.add_prefix(&tree);
            let name = tree.file_name().unwrap_or_default().to_string_lossy();
            install.fact("target_dir", &name);
            let is_ambiguous =
                ["sbsa-linux", "aarch64-linux"].iter().all(|arm| machine.is_folder(&tree.with_file_name(arm)));
            if is_ambiguous && install.target().arch == "aarch64" && machine.target_env(TREE_VARIABLE).is_none() {
                install.sdk.warnings.push(format!(
                    "CUDA has builds for both Arm servers (sbsa-linux) and Jetson (aarch64-linux); {name} is used\n\
                     set {TREE_VARIABLE} to choose"
                ));
            }
        }
        Err(wanted) => {
            let present = machine.list(&root.join("targets")).join(", ");
            install.fault(&format!("targets/{wanted}"), &format!("not found; there is only {present}"));
            install.is_foreign = true;
            install.tool_dirs.push(root.join("bin"));
        }
    }
    // The HPC SDK keeps the maths libraries beside the toolkit.
    let toolkit = crate::machine::resolved(&root);
    if let Some(release) = toolkit.ancestors().take(3).skip(1).find(|above| machine.is_folder(&above.join("math_libs")))
    {
        let versioned = release.join("math_libs").join(toolkit.file_name().unwrap_or_default());
        let maths = if machine.has_folder(&versioned) { versioned } else { release.join("math_libs") };
        install.add_include_dir(maths.join("include"));
        install.add_library_dir(maths.join("lib64"));
    }
}

/// The linker takes the toolkit's stub, or else the driver itself.
fn add_drivers(install: &mut Install) {
    let (machine, own) = (install.machine, install.sdk.library_dirs.clone());
    let mut folders: Vec<PathBuf> = own.iter().map(|folder| folder.join("stubs")).chain(own.iter().cloned()).collect();
    if !machine.is_cross() {
        let multiarch = format!("/usr/lib/{}", install.target().multiarch());
        let system = ["/usr/lib/wsl/lib", "/run/opengl-driver/lib", &multiarch, "/usr/lib64", "/usr/lib"];
        folders.extend(system.map(|folder| machine.path(folder)));
    }
    folders.retain(|folder| machine.has_folder(folder));
    for driver in DRIVERS {
        install.drivers.push(driver.into());
        install.own_dirs.push((driver.into(), folders.clone()));
    }
    if install.wanted.links("cuda") && !folders.iter().any(|folder| folder.ends_with("stubs")) {
        install.advice.push("wheels hold no stub of the driver: have the program load libcuda.so.1 by itself".into());
    }
}

fn read_version(install: &mut Install) {
    for (name, symbol) in [("cuda.h", "CUDA_VERSION"), ("cuda_runtime_api.h", "CUDART_VERSION")] {
        if install.sdk.version.is_some() {
            return;
        }
        let Some(header) = install.header(name) else { continue };
        let packed = Version::from_macros(&install.machine.read_start(&header), &[symbol]).map(|it| it.number(0));
        install
            .version_from(&header, packed.and_then(|n| Version::find_in(&format!("{}.{}", n / 1000, n % 1000 / 10))));
    }
    if install.sdk.version.is_none() && !is_system_root(install.machine, &install.sdk.root) {
        // The third number in this file may be a date.
        let file = install.root().join("version.json");
        let text = install.machine.read(&file).unwrap_or_default();
        let version = text.split_once("\"cuda\"").and_then(|(_, rest)| Version::after("\"version\"", rest));
        install.version_from(&file, version.and_then(|it| release(&it)));
        install.version_in("version.txt", "CUDA Version");
        install.fallback_version = install.root_version().filter(|version| version.to_string().contains('.'));
    }
    if install.sdk.version.is_none() && install.fallback_version.is_none() && !install.needs_headers {
        install.fallback_version = runtime_version(install);
    }
}

/// The release in the name of the runtime's file, such as `libcudart.so.12.4.127`.
fn runtime_version(install: &Install) -> Option<Version> {
    let files = install.sdk.library_dirs.iter().flat_map(|folder| install.machine.list(folder));
    let newest = files.filter_map(|file| Version::after("libcudart.so.", &file)).max()?;
    if newest.to_string().contains('.') { release(&newest) } else { Some(newest) }
}

/// The first two numbers, which are all that the parts of one toolkit share.
fn release(version: &Version) -> Option<Version> {
    Version::find_in(&format!("{}.{}", version.number(0), version.number(1)))
}

/// `Ok(None)` where a fixture declares no answer.
fn nvcc_release(machine: &Machine, nvcc: &Path) -> Result<Option<Version>, String> {
    match machine.run(nvcc, &["--version"]) {
        Ok(answer) if answer.success => Ok(Version::after("release ", &answer.stdout).and_then(|it| release(&it))),
        Ok(answer) => Err(format!("fails: {}", answer.text().lines().next().unwrap_or("it prints nothing"))),
        Err(_) if machine.is_fixture() => Ok(None),
        Err(why) => Err(why),
    }
}

/// Wheels for the target hold no compiler that runs here. The host's serves if it is of the same release.
fn borrow_host_tools(install: &mut Install) {
    let machine = install.machine;
    if install.tool("nvcc").is_some_and(|nvcc| nvcc_release(machine, &nvcc).is_ok()) || install.sdk.version.is_none() {
        return;
    }
    let variables = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];
    let roots = variables.iter().filter_map(|name| machine.env_path(name)).flat_map(|root| roots_in(machine, &root));
    let serves = |folder: &PathBuf| {
        let Some(nvcc) = machine.tool_in(folder, "nvcc") else { return false };
        nvcc_release(machine, &nvcc).is_ok_and(|found| found.is_none() || found == install.sdk.version)
    };
    let named = roots.map(|root| root.join("bin")).find(serves);
    if let Some(folder) = named.or_else(|| machine.search_path().into_iter().find(serves)) {
        install.sdk.tools.clear();
        install.tool_dirs = vec![folder];
        return;
    }
    if wants_nvcc(install) {
        let advice =
            "a cross build can use the host's nvcc of the same release, from CUDA_HOME, an environment or PATH";
        install.advice.push(advice.into());
    }
}

/// A compiler and headers of different releases fail in ways that name neither.
fn verify(install: &mut Install) {
    let is_wanted = wants_nvcc(install);
    let is_asked = is_wanted || install.wanted.is_survey() || install.sdk.version.is_none();
    let Some(nvcc) = install.tool("nvcc").filter(|_| is_asked) else { return };
    let part = install.sdk.relative(&nvcc);
    match (nvcc_release(install.machine, &nvcc), install.sdk.version.as_ref().and_then(release)) {
        (Ok(Some(compiler)), Some(headers)) if compiler != headers => {
            install.fault(&part, &format!("is from CUDA {compiler}, but the headers are from {headers}"));
            install.advice.push("install the compiler and the runtime of one CUDA release".into());
        }
        (Ok(compiler), _) => install.version_from(&nvcc, compiler),
        (Err(why), _) if is_wanted => install.fault(&part, &why),
        (Err(why), _) => install.sdk.warnings.push(format!("CUDA's nvcc cannot be used: {why}")),
    }
}

fn static_needs(install: &Install, library: &str) -> StaticNeeds {
    let library = library.trim_end_matches("_static");
    let mut own = names(match library {
        "cudart" | "cudadevrt" | "culibos" | "nvptxcompiler" | "nvrtc-builtins" | "nvfatbin" => &[],
        "nvrtc" => &["nvrtc-builtins", "nvptxcompiler"],
        "nvJitLink" => &["nvptxcompiler"],
        "cublas" => &["cublasLt", "culibos"],
        "cusparse" => &["nvJitLink", "culibos"],
        "cufftw" => &["cufft", "culibos"],
        "cusolver" => &["cusolver_lapack", "cusolver_metis", "metis", "cublas", "cusparse", "culibos"],
        npp if npp.starts_with("npp") && npp != "nppc" => &["nppc", "culibos"],
        _ => &["culibos"],
    });
    let calls_runtime = own.last().is_some_and(|last| last == "culibos") || library == "cudadevrt";
    let has_shared_runtime =
        !install.machine.is_static() && install.wanted.link.iter().any(|it| it.name == "cudart" && !it.must_be_static);
    if calls_runtime && !has_shared_runtime {
        own.push("cudart".into());
    }
    let system = match &*install.target().os {
        "linux" => vec!["stdc++", "pthread", "dl", "rt"],
        "android" => vec!["dl"],
        _ => Vec::new(),
    };
    (own, system)
}
