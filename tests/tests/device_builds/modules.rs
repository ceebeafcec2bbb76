//! `[module.*]`: device code that a crate loads by name.

use std::collections::BTreeSet;
use std::process::Command;

use kernwright_tests::{Downstream, installed, repository, run};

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

[module.each]
opencl = "cl/*.cl"
clang = false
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
    println!("cfgs {}", cfg!(all(scale_cuda_arch = "sm_80", scale_hip, not(scale_cuda_arch = "sm_90"))));
    println!("{:?} {:?}", [(7, 5), (8, 9), (12, 0)].map(|(x, y)| scale::check_gpu(x, y)), scale::check_gpu(7, 0));
}
"#;

#[test]
#[ignore = "needs CUDA 13 from pip, Debian's hipcc and clang"]
fn one_source_is_a_module_for_each_backend() {
    let app = Downstream::new("modules-app");
    app.file("kernels.toml", MANIFEST).file("gpu/scale.cu", SCALE).file("src/main.rs", MAIN);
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
}

/// Builds the example for one GPU, and returns what it lists.
fn candle(features: &[&str]) -> String {
    let cargo = |words: &[&str]| {
        let mut cargo = Downstream::outside_cargo(env!("CARGO"));
        cargo.args(words).current_dir(repository().join("examples/candle"));
        cargo.env("CARGO_TARGET_DIR", Downstream::target_dir()).env("CARGO_PROFILE_DEV_DEBUG", "false");
        run(cargo.env("KERNWRIGHT_CUDA_ROOT", installed("pip-cu13")).env("KERNWRIGHT_CUDA_ARCHITECTURES", "90"))
            .succeeds()
    };
    cargo(&["fetch", "--locked"]);
    cargo(&[&["run", "--locked"], features].concat()).says("library moe for [\"sm_90\", \"compute_90\"]").text()
}

#[test]
#[ignore = "needs CUDA 13 from pip"]
fn a_few_of_candles_sources_build() {
    holds(&candle(&["--no-default-features"]), &["module affine affine_bf16 affine_f16 ", "module fill ", " fill_u8"]);
}

#[test]
#[ignore = "needs CUDA 13 from pip, and takes a quarter of an hour"]
fn heavy_all_of_candle_builds_with_the_entries_of_its_own_script() {
    let listed = candle(&[]);
    let mut metadata = Downstream::outside_cargo(env!("CARGO"));
    metadata.args(["metadata", "--quiet", "--format-version=1"]).current_dir(repository().join("examples/candle"));
    let metadata = run(&mut metadata).succeeds().json_lines().remove(0);
    let package = metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "candle-kernels").unwrap();
    let sources = std::path::Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src");
    let python = installed("pip-cu13").join("lib").read_dir().unwrap().next().unwrap().unwrap().path();

    let modules: Vec<&str> = listed.lines().filter_map(|line| line.strip_prefix("module ")).collect();
    assert_eq!(modules.len(), 11);
    for (name, entries) in modules.iter().map(|line| line.split_once(' ').unwrap()) {
        // The command of its build script.
        let mut nvcc = Command::new(python.join("site-packages/nvidia/cu13/bin/nvcc"));
        nvcc.args(["-arch=compute_90", "--ptx", "--default-stream", "per-thread", "--expt-relaxed-constexpr"]);
        let ptx =
            run(nvcc.args(["-std=c++17", "-O3", "-o", "-"]).arg(sources.join(format!("{name}.cu")))).succeeds().text();
        let theirs: BTreeSet<&str> = ptx.split(".entry ").skip(1).map(|rest| rest.split('(').next().unwrap()).collect();
        assert_eq!(entries.split(' ').collect::<BTreeSet<&str>>(), theirs, "{name}");
    }
}
