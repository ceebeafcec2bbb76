//! `probe`, `doctor` and `plan`, as a user calls them.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::{Command, Output};

use kernwright_probes::{Fixture, Target};
use serde_json::Value;

fn call(folder: &Path, args: &[&str], variables: &[(&str, &Path)]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-kernwright"));
    command.current_dir(folder).args(args).env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
    command.envs(variables.iter().copied()).output().unwrap()
}

#[track_caller]
fn json(output: &Output, status: i32) -> Value {
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// An OpenCL whose library has no functions.
fn hollow_opencl(folder: &Path, header: &str) -> Fixture {
    let tree = Fixture::new(folder).target(&Target::current().triple);
    tree.file("sdk/include/CL/cl.h", format!("#define CL_VERSION_2_1 1\n{header}")).library("sdk/lib/libOpenCL.so.1")
}

#[test]
fn probe_answers_with_its_status_and_json() {
    let folder = tempfile::tempdir().unwrap();
    let root = hollow_opencl(folder.path(), "").path("sdk");
    let probe = |args: &[&str]| call(folder.path(), &[&["probe"], args].concat(), &[("KERNWRIGHT_OPENCL_ROOT", &root)]);

    let found = json(&probe(&["opencl", "--json"]), 0);
    assert_eq!((&found["version"], &found["origin"]), (&"2.1".into(), &"KERNWRIGHT_OPENCL_ROOT".into()));
    assert_eq!(found["root"], *root.to_string_lossy());
    assert_eq!(found["include_dirs"][0], *root.join("include").to_string_lossy());
    assert_eq!(found["libraries"]["OpenCL"], *root.join("lib/libOpenCL.so.1").to_string_lossy());
    assert!(found["tools"].as_object().unwrap().is_empty());

    for negative in [["--target", "s390x-unknown-linux-gnu"], ["--version", ">=3"], ["--link", "missing"]] {
        let output = probe(&[&["opencl", "--json"], &negative[..]].concat());
        assert!(json(&output, 1)["error"].is_string());
        assert!(String::from_utf8_lossy(&output.stderr).contains("KERNWRIGHT_OPENCL_ROOT = "));
    }
    for wrong in [&["metal"][..], &["opencl", "--target", "arm64"], &["opencl", "--version", "new"]] {
        assert_eq!(probe(wrong).status.code(), Some(2), "{wrong:?}");
    }
}

#[test]
fn doctor_tells_the_stages_apart() {
    let declarations = "typedef int cl_int; typedef unsigned cl_uint; typedef void *cl_platform_id, *cl_device_id;
        enum { CL_SUCCESS, CL_PLATFORM_NAME, CL_DEVICE_TYPE_ALL, CL_DEVICE_NAME };
        int clGetPlatformIDs(cl_uint, void **, cl_uint *), clGetDeviceIDs(void *, int, cl_uint, void **, cl_uint *);
        int clGetPlatformInfo(void *, int, long, char *, void *), clGetDeviceInfo(void *, int, long, char *, void *);\n";
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("sdk");
    let stages = |status| {
        let report =
            json(&call(folder.path(), &["doctor", "opencl", "--json"], &[("KERNWRIGHT_OPENCL_ROOT", &root)]), status);
        assert!(!report["remedies"].as_array().unwrap().is_empty(), "{report}");
        ["found", "headers", "links", "runs"].map(|stage| report[stage].as_str().unwrap().to_owned()).join(", ")
    };
    let compile = |body: &str| {
        let functions = ["clGetPlatformIDs", "clGetDeviceIDs", "clGetPlatformInfo", "clGetDeviceInfo"];
        let source = functions.map(|name| format!("int {name}(void) {{ {body} }}\n")).concat();
        std::fs::write(root.join("loader.c"), source).unwrap();
        let arguments = ["-shared", "-fPIC", "loader.c", "-o", "lib/libOpenCL.so.1"];
        assert!(Command::new("cc").current_dir(&root).args(arguments).status().unwrap().success());
    };
    assert_eq!(stages(1), "failed, skipped, skipped, skipped");
    hollow_opencl(folder.path(), "#include <CL/missing.h>\n");
    assert_eq!(stages(1), "yes, failed, skipped, skipped");
    hollow_opencl(folder.path(), declarations);
    assert_eq!(stages(1), "yes, yes, failed, skipped");
    compile("__builtin_trap();");
    assert_eq!(stages(1), "yes, yes, yes, failed");
    compile("return -1001;");
    assert_eq!(stages(0), "yes, yes, yes, no device");
}

#[test]
#[ignore = "needs OpenCL and PoCL"]
fn doctor_lists_real_devices() {
    let report = json(&call(Path::new("."), &["doctor", "opencl", "--json"], &[]), 0);
    assert_eq!(report["runs"], "yes");
    assert!(report["devices"].to_string().contains("Portable Computing Language"), "{report}");
}

#[test]
fn plan_sees_the_crate_as_its_build_would() {
    let folder = tempfile::tempdir().unwrap();
    let cargo = "[package]\nname = 'user'\nversion = '1.0.0'\nedition = '2024'\n\
        [features]\ndefault = ['gpu']\ngpu = ['opencl']\nopencl = []\n[workspace]";
    let tree = (hollow_opencl(folder.path(), "").file("Cargo.toml", cargo).file("src/lib.rs", ""))
        .file(".cargo/config.toml", "[env]\nKERNWRIGHT_OPENCL_ROOT = { value = 'sdk', relative = true }")
        .file("kernels.toml", "[sdk.opencl]\nlink = ['OpenCL']\nfeature = 'opencl'");
    let plan = |args: &[&str]| call(&tree.path("src"), &[&["plan"], args].concat(), &[]);

    let planned = json(&plan(&["--json"]), 0);
    assert_eq!(planned["sdks"][0]["root"], *tree.path("sdk").to_string_lossy());
    assert!(planned["directives"].to_string().contains("rustc-link-lib=dylib=OpenCL-HASH"));
    assert!(String::from_utf8_lossy(&plan(&["--no-default-features"]).stdout).contains("the feature `opencl` is off"));
    assert_eq!(plan(&["-F", "cuda"]).status.code(), Some(2));
    assert!(json(&plan(&["--json", "--target", "s390x-unknown-linux-gnu"]), 1)["error"].to_string().contains("`user`"));
    assert!(!tree.path("target").exists());
}

#[test]
fn plan_has_the_profiles_flags_and_what_dependents_are_told() {
    let folder = tempfile::tempdir().unwrap();
    let cargo = "[package]\nname = 'user'\nversion = '1.0.0'\nedition = '2024'\nlinks = 'a'\n[workspace]";
    Fixture::new(folder.path())
        .file("Cargo.toml", cargo)
        .file("build.rs", "fn main() { kernwright::build(); }")
        .file("src/lib.rs", "")
        .file("c/a.c", "int a;")
        .file("kernels.toml", "[library.a]\ninclude = 'c'\nportable = 'c/a.c'");
    let dev = json(&call(folder.path(), &["plan", "--json"], &[]), 0);
    let release = json(&call(folder.path(), &["plan", "--json", "--release"], &[]), 0);
    assert!(dev["commands"].to_string().contains("-O0") && !dev["commands"].to_string().contains("-O3"), "{dev}");
    assert!(release["commands"].to_string().contains("-O3"), "{release}");
    assert!(dev["directives"].to_string().contains("cargo::metadata=include="), "{dev}");
}
