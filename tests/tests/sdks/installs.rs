//! Real SDKs, from `tests/needs/sdks.toml`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright_probes::cuda::Nvcc;
use kernwright_probes::{Binary, Machine, Request};
use kernwright_tests::{Downstream, installed, path_with, run};

use crate::layouts::ARM;
use crate::user::{Project, mapped};

fn real(name: &str) -> PathBuf {
    installed(name).canonicalize().unwrap()
}

/// The `nvidia` folder of a virtual environment.
fn wheels(name: &str) -> PathBuf {
    Machine::real().matching(&real(name), "lib/python*/site-packages/nvidia").remove(0)
}

/// Hands the crate the `CUDART_VERSION` that the C preprocessor sees with the folders that were found.
const CUDA_BUILD: &str = r##"
    let machine = Machine::real();
    let sdk = Request::new("cuda").link([machine.env("RUNTIME").unwrap_or("cudart".into())]).build().unwrap();
    let source = machine.out_dir().join("version.c");
    std::fs::write(&source, "#include <cuda_runtime_api.h>\nCUDART_VERSION\n").unwrap();
    let mut cc = machine.compiler(Language::C).unwrap().command();
    cc.args(sdk.compile_include_dirs().iter().map(|folder| format!("-I{}", folder.display())));
    let text = machine.run_command(cc.args(["-E", "-P"]).arg(source)).unwrap().stdout;
    println!("cargo::rustc-env=HEADERS={}", text.lines().last().unwrap());
    emit(&machine.triggers()).unwrap();"##;

const CUDA_LIBRARY: &str = r#"
    unsafe extern "C" { safe fn cudaRuntimeGetVersion(version: &mut i32) -> i32; }
    pub fn answer() -> String {
        let mut version = 0;
        cudaRuntimeGetVersion(&mut version);
        format!("headers {}, runtime {version}", env!("HEADERS"))
    }"#;

#[test]
#[ignore = "needs CUDA 12 and 13 from pip and conda"]
fn cuda_named_and_activated_starts_with_the_version_of_its_headers() {
    let project = Project::new("sdk-cuda", CUDA_BUILD, CUDA_LIBRARY);
    for (name, root, activation, version) in [
        ("pip-cu12", wheels("pip-cu12"), "VIRTUAL_ENV", 12090),
        ("pip-cu13", wheels("pip-cu13").join("cu13"), "VIRTUAL_ENV", 13050),
        ("conda-cu12", real("conda-cu12"), "CONDA_PREFIX", 12090),
        ("conda-cu13", real("conda-cu13"), "CONDA_PREFIX", 13020),
    ] {
        let (prefix, path) = (real(name), path_with(&real(name).join("bin")));
        for variables in [&[("CUDA_HOME", root.as_os_str())][..], &[(activation, prefix.as_os_str()), ("PATH", &path)]]
        {
            project.build(variables).succeeds();
            let ran = run(&mut project.app()).succeeds().says(&format!("headers {version}, runtime {version}\n"));
            let files = mapped(&ran, "libcudart");
            assert!(files.len() == 1 && Path::new(&files[0]).starts_with(&prefix), "{variables:?}: {files:?}");
        }
    }
    let root = real("pip-cu13");
    project.build(&[("CUDA_HOME", root.as_os_str()), ("RUNTIME", "cudart_static".as_ref())]).succeeds();
    assert!(mapped(&run(&mut project.app()).succeeds().says("runtime 13050\n"), "libcudart").is_empty());
}

#[test]
#[ignore = "needs CUDA from conda"]
fn the_drivers_stub_serves_only_the_linker() {
    let library = r#"unsafe extern "C" { safe fn cuInit(flags: u32) -> i32; } pub fn answer() -> i32 { cuInit(0) }"#;
    let project = Project::new("sdk-driver", r#"link("cuda", "*", &["cuda"]);"#, library);
    project.build(&[("CONDA_PREFIX", real("conda-cu13").as_os_str())]).succeeds();
    assert!(Binary::read(&project.0.binary()).unwrap().needed.contains(&"libcuda.so.1".into()));
    assert!(!String::from_utf8_lossy(&std::fs::read(project.0.binary()).unwrap()).contains("conda-cu13"));
}

#[test]
#[ignore = "needs CUDA 13 from pip, for both architectures, a cross g++ and QEMU"]
fn wheels_for_arm_link_with_the_hosts_compiler() {
    let machine = Machine::real().target(ARM).var("KERNWRIGHT_CUDA_ROOT", real("pip-cu13-aarch64"));
    let machine = machine.var("CUDA_HOME", "").var("VIRTUAL_ENV", real("pip-cu13"));
    let sdk = Request::new("cuda").link(["cudart"]).tools(["nvcc"]).find(&machine).unwrap();
    let nvcc = Nvcc::find(&machine, &sdk).unwrap();
    assert!(nvcc.host_compiler.ends_with("aarch64-linux-gnu-g++"));
    assert!(nvcc.architectures(&machine).unwrap().starts_with(&[75, 80]));

    let project = Project::new("sdk-cuda-arm", CUDA_BUILD, CUDA_LIBRARY);
    let options = kernwright_tests::for_aarch64();
    let args: Vec<&str> = ["build"].into_iter().chain(options.iter().map(String::as_str)).collect();
    project.cargo(&args, &[("CUDA_HOME", sdk.root.as_os_str())]).succeeds();
    let app = Downstream::target_dir().join(ARM).join("debug/sdk-cuda-arm");
    assert!(Binary::read(&app).unwrap().needed.iter().all(|name| !name.contains('/')));
    let mut qemu = Command::new("qemu-aarch64");
    qemu.args(["-L", "/usr/aarch64-linux-gnu", "-E", &format!("LD_LIBRARY_PATH={}", sdk.library_dirs[0].display())]);
    run(qemu.arg(app)).succeeds().says("headers 13050, runtime 13050\n");
}

#[test]
#[ignore = "needs OpenCL from Debian, conda, Intel and NVIDIA"]
fn the_named_opencl_is_loaded_and_not_the_systems() {
    let library = r#"
        unsafe extern "C" { fn clGetPlatformIDs(count: u32, platforms: *mut usize, found: &mut u32) -> i32; }
        pub fn answer() -> i32 { unsafe { clGetPlatformIDs(0, std::ptr::null_mut(), &mut 0) } }"#;
    let project = Project::new("sdk-opencl", r#"link("opencl", ">=1.2", &["OpenCL"]);"#, library);
    for root in [real("conda-oclicd"), real("pip-intel"), wheels("pip-nvocl").join("cu13"), real("pip-nvocl")] {
        project.build(&[("KERNWRIGHT_OPENCL_ROOT", root.as_os_str())]).succeeds();
        let files = mapped(&run(&mut project.app()).succeeds(), "libOpenCL");
        assert!(files.len() == 1 && Path::new(&files[0]).starts_with(&root), "{}: {files:?}", root.display());
    }
    let wrong = real("pip-cu12");
    project.build(&[("KERNWRIGHT_OPENCL_ROOT", wrong.as_os_str())]).fails().says("KERNWRIGHT_OPENCL_ROOT = ");

    project.build(&[]).succeeds();
    assert!(Binary::read(&project.0.binary()).unwrap().needed.contains(&"libOpenCL.so.1".into()));
    run(&mut project.app()).succeeds().says("answer: 0\n");
}

#[test]
#[ignore = "needs Debian's hipcc and Intel's SYCL runtime"]
fn rocm_and_oneapi_link_and_start() {
    let library = r#"
        unsafe extern "C" { safe fn hipRuntimeGetVersion(version: &mut i32) -> i32; }
        pub fn answer() -> i32 { hipRuntimeGetVersion(&mut 0) }"#;
    let build = r#"link("rocm", ">=5", &["amdhip64"]); link("oneapi", ">=2026", &["sycl"]);"#;
    let project = Project::new("sdk-vendors", build, library);
    project.build(&[("VIRTUAL_ENV", real("pip-intel").as_os_str())]).succeeds();
    let ran = run(&mut project.app()).succeeds();
    assert_eq!(mapped(&ran, "libamdhip64").len(), 1);
    assert!(Path::new(&mapped(&ran, "libsycl")[0]).starts_with(real("pip-intel")));
}
