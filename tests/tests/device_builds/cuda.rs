//! CUDA libraries, built with real toolkits. No test needs a GPU.

use std::process::Command;

use kernwright_tests::{Downstream, installed, run};

use crate::layouts::ARM;
use crate::support::*;

const SAXPY: &str = r#"
#include "scale.cuh"
__global__ void saxpy(float *x) { x[threadIdx.x] *= SCALE; }
extern "C" int scale() { return SCALE; }
extern "C" int compiler() { return __CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10; }
extern "C" int launch() { saxpy<<<0, 0>>>(nullptr); return cudaGetLastError(); }
"#;
const DECLARATIONS: &str = r#"unsafe extern "C" {
    safe fn scale() -> i32;
    safe fn compiler() -> i32;
    safe fn launch() -> i32;
    safe fn cudaRuntimeGetVersion(version: &mut i32) -> i32;
}"#;
/// An empty launch is refused with a GPU or without.
const REPORT: &str =
    "let mut runtime = 0; cudaRuntimeGetVersion(&mut runtime); (scale(), compiler(), runtime, launch() != 0)";

fn saxpy(name: &str, manifest: &str) -> Downstream {
    let app = app(name, manifest, DECLARATIONS, REPORT);
    app.file("cu/saxpy.cu", SAXPY).file("cu/scale.cuh", "#define SCALE 2\n");
    app
}

fn prints(app: &Downstream, expected: &str) {
    run(Downstream::outside_cargo(app.binary()).env_clear()).succeeds().says(expected);
}

#[test]
#[ignore = "needs CUDA from pip and conda"]
fn a_library_builds_starts_and_follows_its_headers_and_its_toolkit() {
    let app = saxpy("cu-library", "[library.saxpy]\ncuda = 'cu/saxpy.cu'\n");
    run(&mut cargo_build(&app, Some("pip-cu13"))).succeeds().says("the default GPUs: sm_75 sm_80 sm_90");
    prints(&app, "(2, 13050, 13050, true)");
    run(&mut cargo_build(&app, Some("pip-cu13"))).succeeds().never_says("Compiling");

    app.file("kernels.toml", "[library.saxpy]\ncuda = 'cu/saxpy.cu'\ncuda_architectures = [86]\n");
    run(&mut cargo_build(&app, Some("pip-cu13"))).succeeds().never_says("warning");
    app.file("cu/scale.cuh", "#define SCALE 3\n");
    run(&mut cargo_build(&app, Some("pip-cu13"))).succeeds();
    prints(&app, "(3, 13050, 13050, true)");

    run(&mut cargo_build(&app, Some("conda-cu12"))).succeeds().never_says("warning");
    prints(&app, "(3, 12090, 12090, true)");
    run(cargo_build(&app, Some("conda-cu12")).env("NVCC_APPEND_FLAGS", "-Dsaxpy=renamed_kernel")).succeeds();
    holds(&bytes_as_text(&app.binary()), &["renamed_kernel"]);
    run(&mut cargo_build(&app, Some("pip-cu12"))).fails().says("CUDA 12's wheels hold no nvcc");
}

#[test]
#[ignore = "needs CUDA 13 from pip, for both architectures, a cross g++ and QEMU"]
fn the_library_cross_builds_and_starts_under_emulation() {
    let manifest = "[library.saxpy]\ncuda = 'cu/saxpy.cu'\ncuda_architectures = [87]\nseparate_compilation = true\n";
    let app = saxpy("cu-cross", manifest);
    let mut cargo = cargo_build(&app, Some("pip-cu13"));
    cargo.args(kernwright_tests::for_aarch64());
    run(&mut cargo).fails().says("aarch64");
    run(cargo.env("KERNWRIGHT_CUDA_ROOT_aarch64_unknown_linux_gnu", installed("pip-cu13-aarch64"))).succeeds();
    let binary = Downstream::target_dir().join(ARM).join("debug/cu-cross");
    let mut qemu = Command::new("qemu-aarch64");
    run(qemu.args(["-L", "/usr/aarch64-linux-gnu"]).arg(binary)).succeeds().says("(2, 13050, 13050, true)");
}

#[test]
#[ignore = "needs CUDA 13 from pip"]
fn device_functions_link_across_files_in_two_libraries() {
    let library = |name: &str| format!("[library.{name}]\ncuda = '{name}/*.cu'\nseparate_compilation = true\n");
    let manifest = format!("cuda_architectures = [80]\n{}{}", library("one"), library("two"));
    let app = app(
        "cu-separate",
        &manifest,
        "unsafe extern \"C\" { safe fn one() -> i32; safe fn two() -> i32; }",
        "(one(), two())",
    );
    for (name, value) in [("one", 1), ("two", 2)] {
        // The second starts a kernel from a kernel, which takes the device's runtime library.
        let nested = if value == 2 { "child<<<1, 1>>>();" } else { "" };
        let caller = format!(
            "__device__ int {name}_helper();\nstatic __global__ void child() {{}}\n\
             __global__ void {name}_kernel(int *x) {{ *x = {name}_helper(); {nested} }}\n\
             extern \"C\" int {name}() {{ child<<<0, 0>>>(); {name}_kernel<<<0, 0>>>(0); return {value}; }}\n"
        );
        app.file(&format!("{name}/caller.cu"), caller);
        app.file(&format!("{name}/helper.cu"), format!("__device__ int {name}_helper() {{ return 7; }}\n"));
    }
    run(&mut cargo_build(&app, Some("pip-cu13"))).succeeds();
    prints(&app, "(1, 2)");

    app.file("one/helper.cu", "");
    run(&mut cargo_build(&app, Some("pip-cu13"))).fails().says("the objects for cuda do not link").says("one_helper");
}

#[test]
#[ignore = "needs CUDA 13 from conda"]
fn an_optional_toolkit_is_noticed_when_it_comes_onto_the_path() {
    // The version passes over any other toolkit of this computer.
    let manifest = "cuda_architectures = [75]\n[library.saxpy]\ncuda = 'cu/saxpy.cu'\n\
                    [sdk.cuda]\noptional = true\nversion = '~13.2'\n";
    let app = app("cu-optional", manifest, "", "cfg!(saxpy_cuda)");
    app.file("cu/saxpy.cu", SAXPY).file("cu/scale.cuh", "#define SCALE 2\n");
    run(&mut cargo_build(&app, None)).succeeds().says("CUDA was not found");
    prints(&app, "false");
    let mut cargo = cargo_build(&app, None);
    run(cargo.env("PATH", path_with(&installed("conda-cu13").join("bin")))).succeeds();
    prints(&app, "true");
    run(&mut cargo).succeeds().never_says("Compiling");
}

#[test]
#[ignore = "needs CUDA 13 from pip"]
fn host_code_finds_thrust_and_odd_text_stays_text() {
    let manifest = r#"
        cuda_architectures = [75]
        [library.odd]
        include = ["in, $c #1", "it's, $d", "`e`"]
        defines = { TEXT = '"a, b $HOME `id` \"q\" \\"', PLAIN = 3 }
        standard = "gnu++17"
        portable = "host.cpp"
        cuda = "cu/*.cu"
        separate_compilation = true"#;
    let source = "\u{feff}#include \"é $x.cuh\"\r\nextern \"C\" const char *text() { return TEXT; }\r\n\
                  #if __CUDA_ARCH__ >= 750\r\n#include \"device_only.cuh\"\r\n#endif\r\nstatic_assert(PLAIN == 3, \"\");";
    let files = [
        ("host.cpp", "#include <thrust/version.h>\nint version = THRUST_VERSION;"),
        ("cu/a $b, #c.cu", source),
        ("cu/device_only.cuh", "#include <second.h>\n#include <third.h>"),
        ("it's, $d/second.h", ""),
        ("`e`/third.h", ""),
        ("in, $c #1/é $x.cuh", ""),
    ];
    let library = Sources::new(manifest, &files);
    let machine = || library.machine().var("VIRTUAL_ENV", installed("pip-cu13"));
    let told = library.builds(&machine());
    holds(&told, &["/in, $c #1/é $x.cuh\n", "/cu/device_only.cuh\n"]);
    lacks(&told, &["cargo::warning"]);
    holds(&bytes_as_text(&library.out("archives/libdemo_0_1_0_odd.a")), &["a, b $HOME `id` \"q\" \\\0"]);

    library.builds(&machine());
    assert_eq!(library.compiled_and_reused(), (0, 2));
    library.write("cu/device_only.cuh", "#error seen by the device's pass");
    holds(&library.build(&machine()).unwrap_err(), &["does not compile for cuda", "seen by the device's pass"]);
}

#[test]
#[ignore = "needs CUDA 13 from pip"]
fn a_library_is_the_same_from_any_folder_and_each_gpu_gets_its_own_macros() {
    let manifest = "cuda_architectures = ['75-virtual', '80-virtual']\n[library.l]\ncuda = { source = 'k.cu', \
                    flags = ['--no-compress'], arch_options = [{ max_arch = 75, defines = { VALUE = 1234567 } }] }";
    let source = "#ifndef VALUE\n#define VALUE 7654321\n#endif\nnamespace { __global__ void k(int *x) { *x = VALUE; } }\n\
                  extern \"C\" void launch(int *x) { k<<<1, 1>>>(x); }";
    let object = || {
        let library = Sources::new(manifest, &[("k.cu", source)]);
        let out = tempfile::tempdir().unwrap();
        library.builds(&library.machine().var("VIRTUAL_ENV", installed("pip-cu13")).var("OUT_DIR", out.path()));
        std::fs::read(out.path().join("objects/kernwright/k-cuda.o")).unwrap()
    };
    let first = object();
    assert!(first == object());
    let text = String::from_utf8_lossy(&first);
    for (target, value) in [(".target sm_75", "1234567"), (".target sm_80", "7654321")] {
        holds(text.split_once(target).unwrap().1.split_once("ret;").unwrap().0, &[value]);
    }
}

#[test]
#[ignore = "needs CUDA 13 from pip"]
fn sccache_gets_the_compile_and_a_failure_names_who_chose_the_gpus() {
    let source = "__global__ void k(unsigned *x) { *x = __reduce_add_sync(~0u, *x); }";
    let library = Sources::new("cuda_architectures = [80]\n[library.l]\ncuda = 'k.cu'", &[("k.cu", source)]);
    let folder = tempfile::tempdir().unwrap();
    let (wrapper, calls) = (folder.path().join("sccache"), folder.path().join("calls"));
    write_script(&wrapper, &format!("echo \"$*\" >> '{}'\nexec \"$@\"", calls.display()));
    let machine = library.machine().var("VIRTUAL_ENV", installed("pip-cu13")).var("RUSTC_WRAPPER", &wrapper);
    let error = library.build(&machine.var("CUDAARCHS", "75")).unwrap_err();
    holds(&error, &["__reduce_add_sync", "the GPUs that CUDAARCHS names: sm_75", "`min_arch`"]);
    holds(&bytes_as_text(&calls), &["nvcc ", " k.cu"]);
}
