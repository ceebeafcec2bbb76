//! The conventions of other systems, on fixtures.

use kernwright::probes::{Description, Fixture, Machine, Request, opencl};
use kernwright_tests::{holds, lacks};

fn computer() -> (tempfile::TempDir, Fixture) {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Fixture::new(folder.path());
    (folder, fixture)
}

fn outcome(request: &Request, machine: &Machine) -> String {
    machine.mask(&match request.plan(machine) {
        Ok(plan) => format!("{plan}\n{:?}", plan.directives("")),
        Err(error) => error.to_string(),
    })
}

fn library(name: &str) -> Request {
    let mut description = Description::new(name);
    description.pkg_config = Some(name.to_owned());
    Request::described(description).link([name])
}

/// What `ldconfig` writes for one library.
fn loader_cache(name: &str, path: &str) -> Vec<u8> {
    let mut cache = b"glibc-ld.so.cache1.1".to_vec();
    for word in [1, 0, 0, 0, 0, 0, 0, 0x303, 72, 73 + name.len() as u32, 0, 0, 0] {
        cache.extend(word.to_le_bytes());
    }
    cache.extend(format!("{name}\0{path}\0").bytes());
    cache
}

#[test]
fn the_systems_choice_among_alternatives_is_loaded() {
    let (_folder, tree) = computer();
    let tree = (tree.library("/usr/lib/blas/libblas.so.3").library("/usr/lib/openblas/libblas.so.3"))
        .symlink("/usr/lib/libblas.so", "blas/libblas.so.3")
        .symlink("/usr/lib/libblas.so.3", "openblas/libblas.so.3");
    holds(&outcome(&library("blas"), &tree.machine()), &["loaded by name, as libblas.so.3", "\"dylib=blas\""]);
    let named = tree.machine().var("KERNWRIGHT_BLAS_ROOT", "/usr/lib/blas");
    holds(&outcome(&library("blas"), &named), &["loaded from $BLAS/libblas.so.3"]);
}

#[test]
fn the_opencl_loader_is_the_one_that_ldconfig_puts_first() {
    let (_folder, tree) = computer();
    let tree = (tree.library_as("/usr/lib/libOpenCL.so.1", "libOpenCL.so.1", &["OCL_ICD_VENDORS"])).library_as(
        "/cuda/lib/libOpenCL.so.1",
        "libOpenCL.so.1",
        &["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"],
    );
    let machine = || tree.machine().var("OCL_ICD_FILENAMES", "libnvidia-opencl.so.1");
    let unseen = |machine: &Machine| {
        let sdk = Request::new("opencl").load(["OpenCL"]).find(machine).unwrap();
        assert_eq!(sdk.loading(machine, "OpenCL").unwrap().name, "libOpenCL.so.1");
        opencl::unseen_drivers(machine, &sdk).into_iter().map(|driver| driver.library).collect::<Vec<_>>()
    };
    assert_eq!(unseen(&machine()), ["libnvidia-opencl.so.1"]);
    tree.clone().file("/etc/ld.so.cache", loader_cache("libOpenCL.so.1", "/cuda/lib/libOpenCL.so.1"));
    assert_eq!(unseen(&machine()), [""; 0]);
}

#[test]
fn musl_takes_no_archive_of_the_hosts() {
    let (_folder, tree) = computer();
    let tree = tree.library("/usr/lib/x86_64-linux-gnu/libz.a").library("/conda/lib/libz.a");
    let machine = || {
        let machine = tree.machine().target("x86_64-unknown-linux-musl").var("CONDA_PREFIX", "/conda");
        machine.var("PKG_CONFIG_ALLOW_CROSS", "1").answers(
            "pkg-config",
            &["--libs-only-L"],
            "-L/usr/lib/x86_64-linux-gnu -lz",
        )
    };
    holds(&outcome(&library("z"), &machine()), &["no install serves", "built for the host"]);
    tree.clone()
        .target("x86_64-unknown-linux-musl")
        .library("/usr/lib/x86_64-linux-musl/libz.a")
        .library("/usr/lib/x86_64-linux-musl/libz.so");
    holds(&outcome(&library("z"), &machine()), &["links lib/x86_64-linux-musl/libz.a   static"]);
    let dynamic = machine().var("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=-crt-static");
    holds(&outcome(&library("z"), &dynamic), &["loaded by name, as libz.so"]);
}

#[test]
fn apples_sdk_holds_the_systems_libraries() {
    let (_folder, tree) = computer();
    let tree = (tree.file("/sdk/usr/include/zlib.h", ""))
        .file("/sdk/usr/lib/libz.tbd", "--- !tapi-tbd\ntbd-version: 4\ninstall-name:    '/usr/lib/libz.1.dylib'\n");
    let mac = || tree.machine().host("aarch64-apple-darwin");
    let for_phone = mac().target("aarch64-apple-ios").var("SDKROOT", "/Xcode/MacOSX.platform/sdk");
    for machine in [mac().var("SDKROOT", "/sdk"), for_phone.answers("xcrun", &["iphoneos"], "/sdk\n")] {
        let request = library("z").headers(["zlib.h"]);
        holds(&outcome(&request, &machine), &["(Apple's SDK)", "as /usr/lib/libz.1.dylib", "\"dylib=z\""]);
        assert!(request.find(&machine).unwrap().compile_include_dirs().is_empty());
    }
}

#[test]
fn a_sysroot_in_the_flags_replaces_the_hosts_folders() {
    let (_folder, tree) = computer();
    let tree = tree.library("/usr/lib/libz.so").library("/yocto/usr/lib/libz.so");
    let machine = tree.machine().target("x86_64-poky-linux-gnu").var("CC", "x86_64-poky-linux-gcc --sysroot=/yocto");
    holds(&outcome(&library("z"), &machine), &["at $FIXTURE/yocto/usr", "loaded by name"]);
}

#[test]
fn nix_keeps_each_part_in_a_folder_of_its_own() {
    let (_folder, tree) = computer();
    let tree = (tree.file("/nix/nvcc/bin/nvcc", "").file("/nix/cudart/include/cuda.h", "#define CUDA_VERSION 12040"))
        .library("/nix/cudart/lib/libcudart.so")
        .symlink("/nix/joined/bin/nvcc", "../../nvcc/bin/nvcc")
        .symlink("/nix/joined/include", "../cudart/include")
        .symlink("/nix/joined/lib", "../cudart/lib")
        .library("/nix/zlib/lib/libz.so")
        .file("/nix/zlib-dev/include/zlib.h", "");
    let cuda = Request::new("cuda").link(["cudart"]).tools(["nvcc"]);
    for (name, value) in
        [("PATH", "/nix/joined/bin"), ("NVCC", "/nix/joined/bin/nvcc"), ("CUDAToolkit_ROOT", "/nix/nvcc;/nix/cudart")]
    {
        holds(
            &outcome(&cuda, &tree.machine().var(name, value)),
            &["CUDA 12.4 at", "tool nvcc", "cudart/lib/libcudart.so"],
        );
    }
    let shell = tree
        .machine()
        .var("NIX_LDFLAGS", "-rpath /out/lib -L/nix/zlib/lib")
        .var("NIX_CFLAGS_COMPILE", "-isystem /nix/zlib-dev/include");
    holds(&outcome(&library("z").headers(["zlib.h"]), &shell), &["(NIX_LDFLAGS)", "zlib-dev/include"]);
}

#[test]
fn conda_build_keeps_libraries_apart_from_tools() {
    let (_folder, tree) = computer();
    let tree = tree.library("/host/lib/libz.so").library("/build/lib/libz.so");
    let machine = || tree.machine().var("PREFIX", "/host").var("CONDA_PREFIX", "/build");
    holds(&outcome(&library("z"), &machine().var("CONDA_BUILD", "1")), &["$FIXTURE/host (PREFIX)"]);
    holds(&outcome(&library("z"), &machine()), &["$FIXTURE/build (CONDA_PREFIX)"]);
}

#[test]
fn a_crate_that_only_links_needs_no_headers() {
    let (_folder, tree) = computer();
    let tree = tree
        .library("/opt/cuda/lib64/libcudart.so.12.4.127")
        .symlink("/opt/cuda/lib64/libcudart.so", "libcudart.so.12.4.127");
    let cudart = Request::new("cuda").link(["cudart"]).version(">=12.2").unwrap();
    for machine in [tree.machine(), tree.machine().var("CUDA_HOME", "/opt/cuda")] {
        holds(&outcome(&cudart, &machine), &["CUDA 12.4 at $FIXTURE/opt/cuda"]);
        holds(&outcome(&cudart.clone().compiled_against(true), &machine), &["error", "cuda.h"]);
    }
    lacks(&outcome(&cudart.optional(true), &tree.machine()), &["links "]);
}
