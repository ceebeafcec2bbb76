//! Intel's oneAPI compiler, with SYCL.

use std::path::{Path, PathBuf};

use crate::search::{Install, names, prefix_roots, python_packages};
use crate::{Description, Machine, Version};

pub(crate) fn describe() -> Description {
    let mut oneapi = Description::new("oneapi");
    oneapi.title = "oneAPI".into();
    oneapi.variables = names(&["CMPLR_ROOT", "ONEAPI_ROOT"]);
    oneapi.headers = names(&["sycl/sycl.hpp"]);
    oneapi.libraries = names(&["sycl", "svml", "imf", "irc", "irng", "intlc", "ur_loader"]);
    oneapi.tools = names(&["icpx", "icx", "sycl-ls"]);
    oneapi.places = vec![names(&["/opt/intel/oneapi", "$HOME/intel/oneapi"])];
    oneapi.places[0].push("C:/Program Files (x86)/Intel/oneAPI".into());
    oneapi.remedy = Some("install Intel's DPC++ compiler (conda: dpcpp_linux-64)".into());
    oneapi.layout.roots_in = roots_in;
    oneapi.layout.arrange = arrange;
    oneapi.layout.verify = ask_version;
    oneapi
}

/// Each release has a folder below `compiler`. Before 2024 that held another, named for the system.
fn roots_in(machine: &Machine, folder: &Path) -> Vec<PathBuf> {
    let mut roots = machine.matching(folder, "compiler/20*");
    if roots.is_empty() {
        let latest = folder.join("compiler/latest");
        roots = if machine.has_folder(&latest) { vec![latest] } else { prefix_roots(machine, folder) };
    }
    for root in &mut roots {
        let older = root.join(&machine.host_platform().os);
        if machine.has_folder(&older.join("bin")) {
            *root = older;
        }
    }
    roots
}

fn arrange(install: &mut Install) {
    let (machine, root) = (install.machine, install.root());
    install.add_prefix(&root);
    install.add_library_dir(root.join("compiler/lib/intel64_lin"));
    if install.header("sycl/sycl.hpp").is_none() {
        return;
    }
    // No header gives the release, but the name of its folder or of its package does.
    let mut named = crate::machine::resolved(&root).ancestors().take(2).map(Path::to_owned).collect::<Vec<_>>();
    named.retain(|folder| folder.parent().is_some_and(|parent| parent.ends_with("compiler")));
    named.extend(machine.matching(&root, "conda-meta/intel-sycl-rt-*"));
    for packages in python_packages(machine, &root) {
        named.extend(machine.matching(&packages, "intel_sycl_rt-*"));
    }
    install.fallback_version = named.iter().find_map(|path| Version::find_in(path.file_name()?.to_str()?));
}

fn ask_version(install: &mut Install) {
    if let Some(icpx) = install.tool("icpx").filter(|_| install.fallback_version.is_none()) {
        let answer = install.machine.run(&icpx, &["--version"]).ok();
        install.version_from(&icpx, answer.and_then(|answer| Version::after("Compiler", &answer.stdout)));
    }
}
