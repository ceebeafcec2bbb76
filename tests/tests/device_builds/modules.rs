//! `[module.*]`: device code that a crate loads by name.

use std::process::Command;

use kernwright_tests::{Downstream, installed, run};

use crate::support::*;

const SCALE: &str = "#include <kernwright/device.h>
KW_KERNEL void scale(KW_GLOBAL float *x) { x[kw_global_item(0)] *= FACTOR; }
#define DEFINE(name) KW_KERNEL void name(KW_GLOBAL float *x) { KW_SHARED float room[64]; *x = kw_team_sum(*x, 64, room); }
DEFINE(sum)
#ifdef NEW
DEFINE(only_on_new)
#endif
";

const MANIFEST: &str = r#"
cuda_architectures = [75, 80]
hip_architectures = ["gfx906", "gfx90a"]
defines = { FACTOR = 2.5 }

[module.scale]
cuda = { source = "gpu/scale.cu", arch_options = [{ min_arch = 80, defines = { NEW = true } }] }
hip = { source = "gpu/scale.cu", arch_options = [{ min_arch = "gfx90a", defines = { NEW = true } }] }
opencl = { source = "gpu/scale.cu", flags = ["-cl-mad-enable"] }
ptx = true

[module.newer]
cuda = { source = "gpu/scale.cu", min_arch = 80 }

[module.each]
opencl = "cl/*.cl"
clang = false
"#;

const LIBRARY: &str = r#"
include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// Those of some GPUs that can run `built`.
pub fn served_by(built: &'static [&'static str]) -> Vec<i32> {
    let gpus = [80, 86, 87, 89, 90, 100, 103].into_iter();
    gpus.filter(|gpu| kernwright_gpus::check(built, 0, gpu / 10, gpu % 10).is_ok()).collect()
}
"#;

const MAIN: &str = r#"
#![deny(warnings)]
use modules_app::*;

fn main() {
    const IMAGE: &[u8] = scale::IMAGE;
    for (name, image) in [("cuda", IMAGE), ("hip", scale::hip::IMAGE)] {
        assert_eq!(image.as_ptr().addr() % 8, 0);
        std::fs::write(name, image).unwrap();
    }
    println!("cuda {:?} {:?} {}", scale::ENTRIES, scale::ARCHITECTURES, scale::PTX.contains(".target sm_75"));
    println!("hip {:?} {:?}", scale::hip::ENTRIES, scale::hip::ARCHITECTURES);
    println!("opencl {:?} {} {}", scale::opencl::ENTRIES, scale::opencl::OPTIONS, scale::opencl::SOURCE.contains("kw_item"));
    println!("each {:?} {:?} {:?}", each::ALL, each::my_file::ENTRIES, each::file_type::ENTRIES);
    assert_eq!(served_by(&["sm_80"]), [80, 86, 89]);
    assert_eq!(served_by(&["sm_87", "sm_100a"]), [87, 100]);
    assert_eq!(served_by(&["compute_86"]), [86, 87, 89, 90, 100, 103]);
    assert_eq!(served_by(&["compute_90a", "sm_100f"]), [90, 100, 103]);
    assert_eq!(newer::check_gpu(7, 5).unwrap_err().to_string(), "this GPU is sm_75, and the code needs sm_80 or later");
    println!("cfgs {}", cfg!(all(scale_cuda_arch = "sm_80", scale_hip, not(scale_cuda_arch = "sm_90"))));
    println!("{:?} {:?}", [(7, 5), (8, 9), (12, 0)].map(|(x, y)| scale::check_gpu(x, y)), scale::check_gpu(7, 0));
}
"#;

#[test]
#[ignore = "needs CUDA 13 from pip, Debian's hipcc and clang"]
fn one_source_is_a_module_for_each_backend() {
    let app = Downstream::new("modules-app");
    app.file("kernels.toml", MANIFEST)
        .file("gpu/scale.cu", SCALE)
        .file("src/lib.rs", LIBRARY)
        .file("src/main.rs", MAIN);
    app.file("cl/my-file.cl", "kernel __attribute__((vec_type_hint(float))) void\nb(void) {}\nvoid helper(void) {}")
        .file("cl/type.cl", "/* __kernel void gone(void) {} */ __kernel void a(void) {}");
    run(&mut cargo_build(&app, Some("pip-cu13"))).succeeds().never_says("warning");
    run(Downstream::outside_cargo(app.binary()).current_dir(app.root()))
        .succeeds()
        .says(r#"cuda ["only_on_new", "scale", "sum"] ["sm_75", "sm_80", "compute_80"] true"#)
        .says(r#"hip ["only_on_new", "scale", "sum"] ["gfx906", "gfx90a"]"#)
        .says(r#"opencl ["scale", "sum"] -cl-mad-enable true"#)
        .says(r#"each [my_file with 1 kernels, file_type with 1 kernels] ["b"] ["a"]"#)
        .says("cfgs true")
        .says("[Ok(()), Ok(()), Ok(())] Err(this GPU is sm_70")
        .says("KERNWRIGHT_CUDA_ARCHITECTURES=70");

    assert!(std::fs::read(app.root().join("cuda")).unwrap().starts_with(&0xba55_ed50_u32.to_le_bytes()));
    let image = bytes_as_text(&app.root().join("cuda"));
    let with_new: Vec<bool> = image.split("\x7fELF").skip(1).map(|code| code.contains("only_on_new")).collect();
    assert_eq!(with_new, [false, true]);
    holds(&image, &[".target sm_80"]);

    // Clang's own tool reads the bundle.
    let mut unbundle = Command::new("/usr/lib/llvm-15/bin/clang-offload-bundler");
    unbundle.args(["--unbundle", "--type=o", "--input=hip", "--output=old", "--output=new"]).current_dir(app.root());
    run(unbundle.arg("--targets=hipv4-amdgcn-amd-amdhsa--gfx906,hipv4-amdgcn-amd-amdhsa--gfx90a")).succeeds();
    let has_new = |name: &str| bytes_as_text(&app.root().join(name)).contains("only_on_new.kd");
    assert_eq!((has_new("old"), has_new("new")), (false, true));
}

#[test]
#[ignore = "needs CUDA 13 from pip"]
fn each_source_and_gpu_is_cached_by_itself() {
    let files = [("cu/a.cu", "extern \"C\" __global__ void a() {}"), ("cu/b.cu", "")];
    let module = Sources::new("[module.m]\ncuda = 'cu/*.cu'", &files);
    let build = |gpus: &str| {
        let machine = module.machine().var("VIRTUAL_ENV", installed("pip-cu13"));
        module.builds(&machine.var("KERNWRIGHT_CUDA_ARCHITECTURES", gpus));
        module.compiled_and_reused()
    };
    assert_eq!([build("80"), build("80,90-virtual")], [(4, 0), (2, 4)]);
    module.write("cu/b.cu", "extern \"C\" __global__ void b() {}");
    assert_eq!(build("80"), (2, 2));

    // Only the compiler knows that this header is read.
    module.write("cu/b.cu", "#define NAME \"b.cuh\"\n#ifdef __CUDA_ARCH__\n#include NAME\n#endif\n");
    for name in ["first", "second"] {
        module.write("cu/b.cuh", &format!("extern \"C\" __global__ void {name}() {{}}"));
        assert_eq!(build("80"), (2, 2));
    }
    assert_eq!(build("80"), (0, 4));
}
