//! Qualcomm's QNN: the SDK, which is now a part of QAIRT, or the wheel, which has its libraries in one folder.

use std::path::{Path, PathBuf};

use crate::search::{Install, names, python_packages};
use crate::version::numbered;
use crate::{Description, Error, Machine, Result, Sdk, Version};

/// The wheel's package.
const WHEEL: &str = "onnxruntime_qnn";

pub(crate) fn describe() -> Description {
    let mut qnn = Description::new("qnn");
    qnn.title = "QNN".into();
    qnn.variables = names(&["QNN_SDK_ROOT", "QAIRT_SDK_ROOT"]);
    qnn.libraries = names(&["QnnHtp", "QnnSystem", "QnnHtpPrepare", "QnnCpu", "QnnGpu", "QnnDsp"]);
    qnn.places = vec![names(&["/opt/qcom/aistack/qairt/*", "/opt/qcom/aistack/qnn/*", "C:/Qualcomm/AIStack/QAIRT/*"])];
    qnn.remedy = Some("install Qualcomm's AI Runtime SDK (QAIRT), or `pip install onnxruntime-qnn`".into());
    qnn.layout.roots_in = roots_in;
    qnn.layout.arrange = arrange;
    qnn
}

fn roots_in(machine: &Machine, folder: &Path) -> Vec<PathBuf> {
    let mut wheels: Vec<PathBuf> = python_packages(machine, folder).iter().map(|above| above.join(WHEEL)).collect();
    wheels.retain(|wheel| machine.has_folder(wheel));
    if wheels.is_empty() { vec![folder.to_owned()] } else { wheels }
}

fn arrange(install: &mut Install) {
    let (machine, root) = (install.machine, install.root());
    install.add_include_dir(root.join("include/QNN"));
    install.add_include_dir(root.join("include"));
    // Other keys of this file end in `version` too.
    let yaml = root.join("sdk.yaml");
    let text = machine.read(&yaml).unwrap_or_default();
    install.version_from(&yaml, text.lines().find_map(|line| Version::find_in(line.strip_prefix("version:")?)));
    install.version_in("build_and_package_info.py", "qnn_version");

    // A backend is of use without headers, and the wheel has none.
    let only_looks = install.wanted.is_survey() && !install.wanted.is_compiled_against;
    let header = if only_looks { install.header("QnnCommon.h") } else { install.require_header("QnnCommon.h") };
    if let Some(header) = header {
        let macros = ["QNN_API_VERSION_MAJOR", "QNN_API_VERSION_MINOR", "QNN_API_VERSION_PATCH"];
        if let Some(api) = Version::from_macros(&machine.read_start(&header), &macros) {
            install.fact("api_version", &api.to_string());
        }
        install.fallback_version = install.root_version();
    }

    let files = machine.list(&root);
    let versions = if files.iter().any(|file| file.starts_with("libQnn") || file.starts_with("Qnn")) {
        install.add_library_dir(root);
        let skels: Vec<String> = files.iter().filter_map(|file| Some(file.strip_suffix("Skel.so")?.into())).collect();
        numbered(&skels, "libQnnHtpV")
    } else {
        add_targets_libraries(install);
        numbered(&machine.list(&root.join("lib")), "hexagon-v")
    };
    if !versions.is_empty() {
        let versions: Vec<String> = versions.iter().map(|version| format!("v{version}")).collect();
        install.fact("architectures", &versions.join(" "));
    }
}

/// The SDK has a folder for each target and compiler. The builds for different compilers are not mixed.
fn add_targets_libraries(install: &mut Install) {
    let (machine, target) = (install.machine, install.target());
    let patterns: &[&str] = match &*target.os {
        "android" => &["{}-android"],
        "windows" if target.arch == "arm64ec" => &["arm64x-windows-msvc"],
        "windows" => &["{}-windows-msvc"],
        _ => &["{}-linux-*", "{}-oe-linux-*", "{}-ubuntu-*"],
    };
    for pattern in patterns {
        let folders = machine.matching(&install.root().join("lib"), &pattern.replace("{}", &target.arch)).into_iter();
        let newest = folders.max_by_key(|folder| Version::after("gcc", &install.sdk.relative(folder)));
        if let Some(newest) = newest.filter(|_| install.sdk.library_dirs.is_empty()) {
            install.add_library_dir(newest);
        }
    }
}

/// The files that the HTP backend needs on DSP version `architecture`. They work only as a set from one SDK: the backend,
/// its helpers, the stub, and last the DSP's own library. On x86-64 the backend is a simulator, which needs neither of
/// the last two.
///
/// # Errors
/// If the SDK lacks one of them.
pub fn htp_files(machine: &Machine, sdk: &Sdk, architecture: u32) -> Result<Vec<PathBuf>> {
    let (target, folder) = (machine.platform(), sdk.library_dirs.first().unwrap_or(&sdk.root));
    let cpu =
        |name: &str| folder.join(if target.os == "windows" { format!("{name}.dll") } else { format!("lib{name}.so") });
    let dsp_folder = if *folder == sdk.root {
        folder.clone()
    } else {
        sdk.root.join(format!("lib/hexagon-v{architecture}/unsigned"))
    };

    let mut files = vec![cpu("QnnHtp")];
    let helpers = [cpu("QnnSystem"), cpu("QnnHtpPrepare"), cpu("HtpPrepare")];
    files.extend(helpers.into_iter().filter(|file| machine.has_file(file)));
    // The wheel keeps its C++ library apart.
    files.extend(machine.matching(&folder.with_file_name(format!("{WHEEL}.libs")), "lib*"));
    if target.arch != "x86_64" {
        files.extend(machine.matching(&dsp_folder, &format!("libqnnhtpv{architecture}*.cat")));
        files.push(cpu(&format!("QnnHtpV{architecture}Stub")));
        files.push(dsp_folder.join(format!("libQnnHtpV{architecture}Skel.so")));
    }
    match files.iter().find(|file| !machine.has_file(file)) {
        None => Ok(files),
        Some(missing) => Err(Error::new(format!("{} cannot serve Hexagon v{architecture}", sdk.label()))
            .detail(machine.shown(&format!("{} is missing", missing.display())))
            .help(match sdk.facts.get("architectures") {
                Some(all) if !all.contains(&architecture.to_string()) => {
                    format!("name another SDK in QNN_SDK_ROOT, or use one of: {all}")
                }
                _ => format!("name an SDK that has it for {} in QNN_SDK_ROOT", target.triple),
            })),
    }
}
