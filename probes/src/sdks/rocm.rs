//! AMD's ROCm, with HIP.

use std::path::{Path, PathBuf};

use crate::search::{Install, is_system_root, names, prefix_roots};
use crate::{Description, Machine};

pub(crate) fn describe() -> Description {
    let mut rocm = Description::new("rocm");
    rocm.title = "ROCm".into();
    rocm.variables = names(&["ROCM_PATH", "HIP_PATH", "ROCM_HOME", "ROCM_ROOT"]);
    rocm.headers = names(&["hip/hip_version.h"]);
    rocm.version_macros = names(&["HIP_VERSION_MAJOR", "HIP_VERSION_MINOR"]);
    rocm.libraries = names(&[
        "amdhip64",
        "hiprtc",
        "hipblas",
        "hipblaslt",
        "rocblas",
        "hipfft",
        "hiprand",
        "hipsparse",
        "MIOpen",
        "rccl",
    ]);
    rocm.tools = names(&["hipcc", "hipconfig", "amdclang++", "rocm_agent_enumerator", "rocminfo"]);
    let mut places = names(&["/opt/rocm", "/opt/rocm-*", "/opt/rocm/core-*", "$SYSTEM"]);
    places.push("C:/Program Files/AMD/ROCm/*".into());
    rocm.places = vec![places];
    rocm.remedy = Some("install ROCm from AMD, or your distribution's hipcc".into());
    rocm.layout.roots_in = roots_in;
    rocm.layout.arrange = arrange;
    rocm
}

/// `HIP_PATH` may still name the `hip` folder that older releases had.
fn roots_in(machine: &Machine, folder: &Path) -> Vec<PathBuf> {
    let flat = folder.parent().filter(|root| folder.ends_with("hip") && machine.has_folder(&root.join("include/hip")));
    prefix_roots(machine, flat.unwrap_or(folder))
}

fn arrange(install: &mut Install) {
    let root = install.root();
    install.add_prefix(&root);
    if !is_system_root(install.machine, &root) {
        install.tool_dirs.push(root.join("llvm/bin"));
        install.version_in(".info/version", "");
    }
    let bitcode = root.join("amdgcn/bitcode");
    if install.machine.has_folder(&bitcode) {
        install.fact("device_libraries", &install.sdk.relative(&bitcode));
    }
}
