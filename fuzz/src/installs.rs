//! An SDK's install: versions, linker scripts, `.pc` files, the loader's cache, and what its tools print.

#[allow(dead_code, clippy::all)]
#[path = "../../probes/src/search/script.rs"]
mod script;

use std::sync::LazyLock;

use kernwright::Manifest;
use kernwright_probes::{Binary, Description, Directive, Fixture, Machine, Request, Version};

use crate::scratch;
use script::Input;

/// A version is spelled as the text spells it, and a header gives the same one however it was saved.
pub fn version(text: &str) {
    let from_macros = Version::from_macros(text, &["A", "B"]);
    if !text.contains(['\r', '\u{feff}']) {
        assert_eq!(Version::from_macros(&crate::saved_on_windows(text), &["A", "B"]), from_macros);
    }
    for version in [Version::find_in(text), Version::after("V", text)].into_iter().flatten() {
        let printed = version.to_string();
        assert!(text.contains(&printed));
        let header = format!("/* 1.0 */\n#define A \"{printed}\" // 2.0\n");
        assert_eq!(Version::from_macros(&header, &["A"]), Some(version));
    }
}

/// Each line is a file's name, which comes back from a script that lists it.
pub fn linker_script(text: &str) {
    for Input::File(name) | Input::Library(name) in script::inputs(text) {
        assert!(text.contains(&name));
    }
    let names: Vec<&str> = text.lines().filter(|name| !name.contains('"') && !name.starts_with("-l")).collect();
    let listed = format!("\"{}\"", names.join("\", /* \" */ \""));
    let mut wanted: Vec<Input> = names.iter().map(|name| Input::File((*name).to_owned())).collect();
    wanted.push(Input::Library("m".to_owned()));
    if !names.is_empty() {
        let text = format!("OUTPUT_FORMAT(elf64-x86-64)\nGROUP ( {listed} AS_NEEDED(-lm) )");
        assert_eq!(script::inputs(&text), wanted);
    }
}

/// Whatever an install's files hold, each library that is found is one for the target, and directives stay directives.
pub fn install(bytes: &[u8]) {
    static COMPUTER: LazyLock<Fixture> =
        LazyLock::new(|| Fixture::new(scratch()).library("/sdk/lib/liba.so.1").library("/usr/lib/libb.so"));
    // A path stays inside the fixture.
    if bytes.windows(2).any(|pair| pair == b"..") {
        return;
    }
    for path in ["/sdk/lib/libfoo.so", "/sdk/lib/pkgconfig/foo.pc", "/sdk/include/foo.h", "/etc/ld.so.cache"] {
        Fixture::new(scratch()).file(path, bytes);
    }
    let machine = COMPUTER.machine().var("KERNWRIGHT_FOO_ROOT", "/sdk");
    let mut description = Description::new("foo");
    description.version_macros = vec!["A".to_owned()];
    let plan = match Request::described(description).headers(["foo.h"]).link(["foo"]).plan(&machine) {
        Ok(plan) => plan,
        Err(error) => return assert!(error.to_string().contains("foo"), "{error}"),
    };
    for library in plan.sdk.as_ref().expect("it is not optional").libraries.values() {
        assert!(library.path.starts_with(scratch()));
        if let Ok(binary) = Binary::read(&library.path) {
            assert_eq!(binary.check(machine.platform()), Ok(()));
        }
    }
    for directive in plan.directives("") {
        let printed = directive.to_string();
        assert!(printed.lines().all(|line| line.starts_with("cargo:")), "text escapes from {printed:?}");
    }
}

/// The text is what nvcc, nvidia-smi and rocm_agent_enumerator list, with a NUL between each two. Only plain names of GPUs
/// come of it.
pub fn gpu_lists(text: &str) {
    static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
        let computer = Fixture::new(scratch())
            .file("/usr/local/cuda/include/cuda.h", "#define CUDA_VERSION 13000")
            .file("/usr/local/cuda/include/cuda_runtime.h", "")
            .file("/usr/local/cuda/bin/nvcc", "")
            .library("/usr/local/cuda/lib64/libcudart_static.a")
            .file("/opt/rocm/include/hip/hip_version.h", "#define HIP_VERSION_MAJOR 6")
            .file("/opt/rocm/bin/hipcc", "")
            .library("/opt/rocm/lib/libamdhip64.so")
            .file("/crate/a.cu", "")
            .file("/crate/kernels.toml", "[library.l]\ncuda = 'a.cu'\nhip = 'a.cu'");
        let manifest = Manifest::read(computer.path("/crate/kernels.toml")).expect("a right manifest");
        let machine = computer.machine().answers("nvcc", &["--list-gpu-code"], "sm_80");
        manifest.plan(&machine).expect("a whole fixture");
        manifest
    });
    let [codes, nvidia, amd] = text.split('\0').collect::<Vec<&str>>()[..] else { return };
    let manifest = &*MANIFEST;
    let machine = Machine::fixture(scratch())
        .answers("nvcc", &["--list-gpu-code"], codes)
        .answers("nvidia-smi", &[], nvidia)
        .answers("rocm_agent_enumerator", &[], amd);
    let plan = match manifest.plan(&machine) {
        Ok(plan) => plan,
        Err(error) => return assert!(!error.helps().is_empty(), "{error}"),
    };
    for directive in plan.directives() {
        let Directive::Cfg(setting) = directive else { continue };
        let Some((_, gpu)) = setting.split_once("_arch=") else { continue };
        let gpu = gpu.trim_matches('"');
        assert!(gpu.chars().all(|c| c.is_ascii_alphanumeric() || "_:+-".contains(c)), "{setting}");
    }
}
