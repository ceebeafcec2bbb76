//! HIP and SYCL libraries.

use insta::assert_snapshot;
use kernwright_probes::{Binary, Fixture};
use kernwright_tests::{Downstream, run};

use crate::layouts::computer;
use crate::support::*;

#[test]
fn plans() {
    let (_folder, tree) = computer();
    let compiler = "/opt/intel/oneapi/compiler/2025.1";
    let tree = (tree
        .file("/opt/rocm/include/hip/hip_version.h", "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 2"))
    .file("/opt/rocm/bin/hipcc", "")
    .library("/opt/rocm/lib/libamdhip64.so")
    .file(&format!("{compiler}/include/sycl/sycl.hpp"), "")
    .file(&format!("{compiler}/bin/icpx"), "")
    .library(&format!("{compiler}/lib/libsycl.so"));
    let manifest =
        "[library.amd]\nhip = 'a.hip'\n[library.intel]\nsycl = { source = '*.cpp', flags = ['-fsycl-targets=spir64'] }";
    let library = Sources::new(manifest, &[("a.hip", ""), ("a.cpp", ""), ("b.cpp", "")]);
    assert_snapshot!(library.plan(&tree.machine().rejects_flag("--offload-arch=gfx950")));
    holds(&library.plan(&tree.machine().var("GPU_TARGETS", "sm_80")), &["GPU_TARGETS: \"sm_80\" is not a GPU"]);
    let mixed = "[library.intel]\nsycl = ['a.cpp', { source = 'b.cpp', flags = ['-fsycl-targets=spir64_gen'] }]";
    let mixed = Sources::new(mixed, &[("a.cpp", ""), ("b.cpp", "")]);
    holds(&mixed.plan(&tree.machine()), &["`a.cpp` and `b.cpp` are linked together"]);

    let tree = tree.file("/opt/rocm/bin/rocm_agent_enumerator", "");
    let local = library.plan(&tree.machine().answers("rocm_agent_enumerator", &[], "gfx000\ngfx1100\ngfx1100\n"));
    assert_eq!(local.matches("--offload-arch=").count(), 1);
    holds(&local, &["--offload-arch=gfx1100 ", "rustc-cfg=amd_hip_arch=\"gfx1100\""]);
    let newer = Sources::new("[library.amd]\nhip = { source = 'a.hip', min_arch = 'gfx90a' }", &[("a.hip", "")]);
    let plan = newer.plan(&tree.machine().var("GPU_TARGETS", "gfx908;gfx90a:xnack-;gfx1030"));
    holds(&plan, &["hip --offload-arch=gfx90a:xnack- --offload-arch=gfx1030 "]);

    let with_cxx = |tree: Fixture, folder: &str, file: &str| {
        tree.library_as(&format!("{folder}/{file}"), "libstdc++.so.6", &[])
            .symlink(&format!("{folder}/libstdc++.so.6"), file)
    };
    let tree = with_cxx(
        with_cxx(tree, "/usr/lib64", "libstdc++.so.6.0.30"),
        &format!("{compiler}/lib"),
        "libstdc++.so.6.0.34",
    );
    holds(&library.plan(&tree.machine()), &["loaded from $ONEAPI/lib/libstdc++.so.6"]);
    lacks(&library.plan(&with_cxx(tree, "/usr/lib64", "libstdc++.so.6.0.35").machine()), &["$ONEAPI/lib/libstdc++"]);
}

const HIP: &str = r#"
#include <hip/hip_runtime.h>
#include "../scale.h"
__global__ void twice(float *x) { x[threadIdx.x] *= SCALE; }
extern "C" int scale() { twice<<<0, 0>>>(nullptr); return hipGetLastError() != hipSuccess ? SCALE : -1; }
"#;

#[test]
#[ignore = "needs Debian's hipcc"]
fn a_hip_library_links_and_starts() {
    let manifest = "[library.twice]\nhip = 'hip/*'\n";
    let app = app("hip-library", manifest, "unsafe extern \"C\" { safe fn scale() -> i32; }", "scale()");
    app.file("hip/twice.hip", HIP).file("hip/other.cpp", "#include <hip/hip_runtime.h>\n__global__ void other() {}");
    app.file("scale.h", "#define SCALE 2\n");
    run(&mut cargo_build(&app, None)).succeeds().says("the default GPUs: gfx906 gfx908 gfx90a");
    run(&mut Downstream::outside_cargo(app.binary())).succeeds().says("2\n");
    assert!(Binary::read(&app.binary()).unwrap().needed.iter().any(|name| name.contains("libamdhip64.so")));
    holds(&bytes_as_text(&app.binary()), &["amdhsa--gfx906", "amdhsa--gfx1030"]);
    run(&mut cargo_build(&app, None)).succeeds().never_says("Compiling");

    let mut cargo = cargo_build(&app, None);
    run(cargo.env("KERNWRIGHT_HIP_ARCHITECTURES", "gfx90a")).succeeds().never_says("warning");
    lacks(&bytes_as_text(&app.binary()), &["amdhsa--gfx906"]);
    app.file("scale.h", "#define SCALE 3\n");
    run(&mut cargo).succeeds();
    run(&mut Downstream::outside_cargo(app.binary())).succeeds().says("3\n");
}

const SYCL: &str = r#"
#include <sycl/sycl.hpp>
#include "step.h"
SYCL_EXTERNAL float step(float x);
extern "C" void apply(float *x, size_t n) {
    sycl::queue queue;
    sycl::buffer<float> buffer(x, n);
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor values(buffer, handler);
        handler.parallel_for(n, [=](sycl::id<1> i) { values[i] = step(values[i]) + OFFSET; });
    });
}
"#;

#[test]
#[ignore = "needs Intel's SYCL compiler"]
fn heavy_a_sycl_kernel_runs_after_its_target_folder_is_deleted() {
    let declarations = "unsafe extern \"C\" { fn apply(x: *mut f32, n: usize); }";
    let call = "let mut x = [1.0, 4.0, 9.0]; unsafe { apply(x.as_mut_ptr(), x.len()) }; x";
    let app = app("sycl-library", "[library.step]\nsycl = 'sycl/*.cpp'\n", declarations, call);
    let step = "#include <sycl/sycl.hpp>\nSYCL_EXTERNAL float step(float x) { return sycl::round(sycl::sqrt(x)); }";
    app.file("sycl/apply.cpp", SYCL).file("sycl/step.cpp", step).file("sycl/step.h", "#define OFFSET 0\n");
    let (target, copy) = (app.root().join("target"), app.root().join("program"));
    let mut cargo = cargo_build(&app, Some("conda-dpcpp"));
    run(cargo.env("CARGO_TARGET_DIR", &target)).succeeds().never_says("warning");
    run(&mut cargo).succeeds().never_says("Compiling");
    app.file("sycl/step.h", "#define OFFSET 10\n");
    run(&mut cargo).succeeds();

    std::fs::rename(target.join("debug/sycl-library"), &copy).unwrap();
    std::fs::remove_dir_all(target).unwrap();
    run(Downstream::outside_cargo(copy).env_clear()).succeeds().says("[11.0, 12.0, 13.0]");
}
