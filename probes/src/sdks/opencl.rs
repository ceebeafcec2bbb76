//! OpenCL. Its headers, its loader and its drivers are installed separately, and a build needs only the first two.

use std::path::{Path, PathBuf};

use crate::machine::read_bytes;
use crate::search::{self, Install, Wanted, apple_sdk, names, prefix_roots, python_packages};
use crate::{Description, Library, LibraryKind, Machine, Sdk, Version};

const FRAMEWORK: &str = "System/Library/Frameworks/OpenCL.framework";

pub(crate) fn describe() -> Description {
    let mut opencl = Description::new("opencl");
    opencl.title = "OpenCL".into();
    opencl.variables = names(&["OPENCL_ROOT", "OpenCL_ROOT", "OCL_ROOT", "OPENCL_SDK", "OPENCL_PATH"]);
    opencl.libraries = names(&["OpenCL"]);
    opencl.pkg_config = Some("OpenCL".into());
    // The system's loader sees every vendor's drivers, so it comes before any vendor's own.
    opencl.places.push(names(&[
        "$INTELOCLSDKROOT",
        "$AMDAPPSDKROOT",
        "$CUDA_HOME",
        "$CUDA_PATH",
        "$ROCM_PATH",
        "$ONEAPI_ROOT/compiler/latest",
        "/usr/local/cuda",
        "/opt/cuda",
        "/opt/rocm",
        "/opt/intel/oneapi/compiler/latest",
    ]));
    opencl.remedy =
        Some("install its headers and loader (Debian: ocl-icd-opencl-dev; conda: ocl-icd opencl-headers)".into());
    opencl.layout.roots_in = roots_in;
    opencl.layout.arrange = arrange;
    opencl.layout.last_places = last_places;
    opencl.layout.hint = hint;
    opencl
}

fn roots_in(machine: &Machine, folder: &Path) -> Vec<PathBuf> {
    let mut roots = prefix_roots(machine, folder);
    if !machine.has_file(&roots[0].join("include/CL/cl.h")) {
        for packages in python_packages(machine, folder) {
            let wheels = machine.matching(&packages, "nvidia/cu*");
            roots.extend(wheels.into_iter().filter(|wheel| machine.has_folder(&wheel.join("include/CL"))));
        }
    }
    roots
}

/// Apple's SDK, the NDK's sysroot (to which users add OpenCL), and Windows itself, which has a loader to load.
fn last_places(machine: &Machine) -> Vec<PathBuf> {
    match &*machine.platform().os {
        "macos" => match apple_sdk(machine) {
            Some(sdk) => vec![sdk.join(FRAMEWORK)],
            None if machine.host_platform().os == "macos" => vec![machine.path("/").join(FRAMEWORK)],
            None => Vec::new(),
        },
        "android" => {
            let ndk = search::find(machine, &super::ndk::describe(), &Wanted::default()).ok();
            ndk.and_then(|ndk| Some(ndk.root.join(ndk.facts.get("sysroot")?).join("usr"))).into_iter().collect()
        }
        "windows" => system32(machine).into_iter().collect(),
        _ => Vec::new(),
    }
}

fn system32(machine: &Machine) -> Option<PathBuf> {
    let windows = || machine.env_path("SystemRoot").unwrap_or_else(|| machine.path("C:/Windows"));
    (machine.host_platform().os == "windows" || machine.is_fixture()).then(|| windows().join("System32"))
}

fn hint(machine: &Machine) -> Option<String> {
    match &*machine.platform().os {
        "windows" if machine.has_file(&system32(machine)?.join("OpenCL.dll")) => Some(
            "the runtime is present (System32/OpenCL.dll), but linking needs the import library OpenCL.lib;\n\
             with `load` in place of `link`, the program loads the runtime by itself and needs no SDK"
                .into(),
        ),
        "android" => Some("the NDK has no OpenCL: name a folder with its headers and a device's libOpenCL.so".into()),
        _ => None,
    }
}

fn arrange(install: &mut Install) {
    let root = install.root();
    install.sdk.is_interchangeable = true;
    let is_framework = root.ends_with("OpenCL.framework") && install.target().vendor == "apple";
    if is_framework {
        install.add_include_dir(root.join("Headers"));
        install.sdk.system_include_dirs.push(root.join("Headers"));
        let framework = Library { name: "OpenCL".into(), path: root, kind: LibraryKind::Framework, dll: None };
        install.sdk.libraries.insert("OpenCL".into(), framework);
    } else {
        let tree = super::cuda::target_tree(install.machine, &root).ok().flatten();
        install.add_prefix(tree.as_ref().unwrap_or(&root));
        // Intel kept the headers here until 2024.
        if install.machine.has_folder(&root.join("include/sycl/CL")) && install.header("CL/cl.h").is_none() {
            install.add_include_dir(root.join("include/sycl"));
        }
        install.dll_dirs.extend(system32(install.machine).filter(|_| install.wanted.load.is_empty()));
        if root.ends_with("System32") {
            install.dll_dirs.push(root);
        }
    }
    if install.target().os == "android" {
        install.drivers.push("OpenCL".into());
    }
    if let Some(header) = install.require_header(if is_framework { "cl.h" } else { "CL/cl.h" }) {
        let text = install.machine.read(&header).unwrap_or_default();
        let versions = install.machine.read(&header.with_file_name("cl_version.h")).unwrap_or_default();
        install.version_from(&header, newest_version(&versions).or_else(|| newest_version(&text)));
    }
}

/// The highest `CL_VERSION_x_y` that a header names.
fn newest_version(header: &str) -> Option<Version> {
    let versions = header.split("CL_VERSION_").skip(1).filter_map(|rest| match rest.as_bytes() {
        [major @ b'0'..=b'9', b'_', minor @ b'0'..=b'9', ..] => Some([*major, *minor]),
        _ => None,
    });
    versions.max().and_then(|[major, minor]| Version::find_in(&format!("{}.{}", major as char, minor as char)))
}

/// A driver that is registered with the loader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Driver {
    /// The `.icd` file or the variable that registers it.
    pub source: String,
    /// The library that is named there.
    pub library: String,
    /// Whether that is a path at which there is no file.
    pub is_missing: bool,
}

/// The drivers (ICDs) that `sdk`'s loader, or else the system's, would try. Windows keeps its own in the registry, which
/// is not read.
pub fn drivers(machine: &Machine, sdk: Option<&Sdk>) -> Vec<Driver> {
    let loader = sdk.and_then(|sdk| read_bytes(&sdk.loaded_file(machine, "OpenCL")?)).unwrap_or_default();
    let loader = String::from_utf8_lossy(&loader);
    // Each loader reads only some of the variables, whose names are in its file.
    let is_read = |variable: &str| loader.contains(variable) || !loader.contains("OCL_ICD_");
    // conda's loader reads its own prefix, and not the system's folder.
    let conda = sdk.filter(|sdk| machine.has_folder(&sdk.root.join("conda-meta")));
    registered(machine, conda.map_or(&machine.path("/"), |sdk| &sdk.root), &is_read)
}

/// The drivers that are registered on this machine in a way that `sdk`'s loader does not read.
pub fn unseen_drivers(machine: &Machine, sdk: &Sdk) -> Vec<Driver> {
    let seen = drivers(machine, Some(sdk));
    let mut all = drivers(machine, None);
    all.retain(|driver| seen.iter().all(|other| other.library != driver.library));
    all
}

/// The drivers that a loader finds which is installed under `prefix`, and which reads the variables that `is_read`.
fn registered(machine: &Machine, prefix: &Path, is_read: &dyn Fn(&str) -> bool) -> Vec<Driver> {
    let variable = |name: &str| machine.env(name).filter(|_| is_read(name));
    let driver = |source: &str, library: &str| {
        let is_missing = library.contains('/') && !machine.has_file(&machine.path(library));
        Driver { source: machine.shown(source), library: library.to_owned(), is_missing }
    };
    let mut drivers = Vec::new();
    let separator = if machine.host_platform().os == "windows" { ';' } else { ':' };
    for library in variable("OCL_ICD_FILENAMES").iter().flat_map(|list| list.split(separator)) {
        drivers.push(driver("OCL_ICD_FILENAMES", library));
    }
    let files = match variable("OCL_ICD_VENDORS").or_else(|| variable("OPENCL_VENDOR_PATH")) {
        Some(named) if machine.has_folder(&machine.path(&named)) => machine.matching(&machine.path(&named), "*.icd"),
        Some(named) if named.ends_with(".icd") => vec![prefix.join("etc/OpenCL/vendors").join(named)],
        Some(library) => {
            drivers.push(driver("OCL_ICD_VENDORS", &library));
            Vec::new()
        }
        None => machine.matching(prefix, "etc/OpenCL/vendors/*.icd"),
    };
    for file in files {
        if let Some(text) = machine.read(&file) {
            drivers.push(driver(&file.to_string_lossy(), text.trim()));
        }
    }
    drivers
}
