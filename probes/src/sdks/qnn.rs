//! Qualcomm's QNN, now a part of QAIRT.

use std::path::PathBuf;

use crate::search::{Install, names};
use crate::{Description, Error, Machine, Result, Sdk, Version};

pub(crate) fn describe() -> Description {
    let mut qnn = Description::new("qnn");
    qnn.title = "QNN".into();
    qnn.variables = names(&["QNN_SDK_ROOT", "QAIRT_SDK_ROOT"]);
    qnn.libraries = names(&["QnnHtp", "QnnSystem", "QnnHtpPrepare", "QnnCpu", "QnnGpu", "QnnDsp"]);
    qnn.places = vec![names(&["/opt/qcom/aistack/qairt/*", "/opt/qcom/aistack/qnn/*", "C:/Qualcomm/AIStack/QAIRT/*"])];
    qnn.remedy = Some("install Qualcomm's AI Runtime SDK (QAIRT)".into());
    qnn.layout.arrange = arrange;
    qnn
}

fn arrange(install: &mut Install) {
    let (machine, root, target) = (install.machine, install.root(), install.target());
    install.add_include_dir(root.join("include/QNN"));
    install.add_include_dir(root.join("include"));
    // Other keys of this file end in `version` too.
    let yaml = root.join("sdk.yaml");
    let text = machine.read(&yaml).unwrap_or_default();
    install.version_from(&yaml, text.lines().find_map(|line| Version::find_in(line.strip_prefix("version:")?)));
    if let Some(header) = install.require_header("QnnCommon.h") {
        let macros = ["QNN_API_VERSION_MAJOR", "QNN_API_VERSION_MINOR", "QNN_API_VERSION_PATCH"];
        if let Some(api) = Version::from_macros(&machine.read_start(&header), &macros) {
            install.fact("api_version", &api.to_string());
        }
        install.fallback_version = install.root_version();
    }
    let patterns: &[&str] = match &*target.os {
        "android" => &["{}-android"],
        "windows" if target.arch == "arm64ec" => &["arm64x-windows-msvc"],
        "windows" => &["{}-windows-msvc"],
        _ => &["{}-linux-*", "{}-oe-linux-*", "{}-ubuntu-*"],
    };
    for pattern in patterns {
        let folders = machine.matching(&root.join("lib"), &pattern.replace("{}", &target.arch)).into_iter();
        let newest = folders.max_by_key(|folder| Version::after("gcc", &install.sdk.relative(folder)));
        // The builds for different compilers are not mixed.
        if let Some(newest) = newest.filter(|_| install.sdk.library_dirs.is_empty()) {
            install.add_library_dir(newest);
        }
    }
    let skeletons = machine.list(&root.join("lib"));
    let versions: Vec<&str> = skeletons.iter().filter_map(|name| name.strip_prefix("hexagon-")).collect();
    if !versions.is_empty() {
        install.fact("architectures", &versions.join(" "));
    }
}

/// The files that a device needs for the HTP backend on DSP version `architecture`. They work only as a set from one SDK:
/// the backend, its helpers, the stub, and last the DSP's own library.
///
/// # Errors
/// If the SDK lacks one of them.
pub fn htp_files(machine: &Machine, sdk: &Sdk, architecture: u32) -> Result<Vec<PathBuf>> {
    let folder = sdk.library_dirs.first().unwrap_or(&sdk.root);
    let on_windows = machine.platform().os == "windows";
    let cpu = |name: &str| folder.join(if on_windows { format!("{name}.dll") } else { format!("lib{name}.so") });
    let dsp = |name: String| sdk.root.join(format!("lib/hexagon-v{architecture}/unsigned")).join(name);
    let optional = [cpu("QnnSystem"), cpu("QnnHtpPrepare"), dsp(format!("libqnnhtpv{architecture}.cat"))];
    let mut files = vec![cpu("QnnHtp")];
    files.extend(optional.into_iter().filter(|file| machine.has_file(file)));
    files.extend([cpu(&format!("QnnHtpV{architecture}Stub")), dsp(format!("libQnnHtpV{architecture}Skel.so"))]);
    match files.iter().find(|file| !machine.has_file(file)) {
        None => Ok(files),
        Some(missing) => Err(Error::new(format!("{} cannot serve Hexagon v{architecture}", sdk.label()))
            .detail(machine.shown(&format!("{} is missing", missing.display())))
            .help(format!(
                "name another SDK in QNN_SDK_ROOT, or use one of: {}",
                sdk.facts.get("architectures").map_or("none", String::as_str)
            ))),
    }
}
