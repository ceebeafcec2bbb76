//! Which driver library a binary loads, and what it does without one.

use kernwright_tests::{Downstream, installed, run};

use crate::on_pocl;

const MAIN: &str = r#"
use kernwright_runtime::{cuda, opencl};

fn main() {
    println!("{:?}\n{:?}", opencl::devices(), cuda::devices());
    print!("{}", std::fs::read_to_string("/proc/self/maps").unwrap());
}
"#;

fn lister(name: &str, features: &str) -> Downstream {
    let user = Downstream::new(name);
    user.cargo_toml(&format!(
        "[dependencies]\nkernwright-runtime = {{ path = '$REPO/runtime', default-features = false, features = [{features}] }}\n"
    ));
    user.file("build.rs", "fn main() {}").file("src/lib.rs", "").file("src/main.rs", MAIN);
    user
}

#[test]
#[ignore = "needs PoCL, and OpenCL loaders from conda and pip"]
fn the_library_that_was_found_is_the_one_that_is_loaded() {
    let user = lister("device-loading", "'opencl', 'cuda'");
    let build = |root: &std::path::Path| run(user.command(&["build"]).env("KERNWRIGHT_OPENCL_ROOT", root));
    let start = || {
        let mut binary = Downstream::outside_cargo(user.binary());
        run(on_pocl(&mut binary).env("LD_LIBRARY_PATH", "/usr/lib/x86_64-linux-gnu")).succeeds()
    };
    // Intel's loader needs other libraries from its own folder.
    for root in ["conda-oclicd", "pip-intel"].map(installed) {
        build(&root).succeeds();
        start().says(&format!("{}/lib/libOpenCL.so", root.display())).never_says("cannot load /");
    }

    let mut portable = user.command(&["build"]);
    run(portable.env("KERNWRIGHT_OPENCL_ROOT", installed("conda-oclicd")).env("KERNWRIGHT_LINK", "portable"))
        .succeeds();
    start().says("gnu/libOpenCL").never_says("conda-oclicd");

    let moved = tempfile::tempdir().unwrap();
    build(moved.path()).fails().says("KERNWRIGHT_OPENCL_ROOT");
    let library = moved.path().join("lib/libOpenCL.so.1");
    std::fs::create_dir(moved.path().join("lib")).unwrap();
    std::fs::copy(installed("conda-oclicd").join("lib/libOpenCL.so.1"), &library).unwrap();
    build(moved.path()).succeeds();
    drop(moved);
    start().says(&format!("no OpenCL device: cannot load {}", library.display())).never_says("gnu/libOpenCL");
}

#[test]
#[ignore = "needs an OpenCL loader, and the CUDA stub from conda"]
fn without_a_driver_a_program_starts_and_says_why() {
    let user = lister("device-no-driver", "'opencl', 'cuda'");
    user.cargo(&["build"]).succeeds();
    run(Downstream::outside_cargo("readelf").arg("-d").arg(user.binary()))
        .succeeds()
        .never_says("OpenCL")
        .never_says("cuda");

    let empty = tempfile::tempdir().unwrap();
    let mut binary = Downstream::outside_cargo(user.binary());
    // A stub on the loader's path is not taken for the driver. The variable hides any real GPU.
    let stubs = installed("conda-cu13").join("targets/x86_64-linux/lib/stubs");
    binary.env("OCL_ICD_VENDORS", empty.path()).env("CUDA_VISIBLE_DEVICES", "").env("LD_LIBRARY_PATH", &stubs);
    run(&mut binary).succeeds().says("lists no driver").says("no CUDA device: ").never_says("stubs/libcuda");

    std::fs::copy(stubs.join("libcuda.so"), empty.path().join("libcuda.so.1")).unwrap();
    run(binary.env("LD_LIBRARY_PATH", empty.path())).succeeds().says("no CUDA device: cuInit returned").says("stub");
}

#[test]
#[ignore = "needs to compile cudarc"]
fn the_cudarc_conversions_compile_beside_a_users_own_cuda_version() {
    let user = lister("device-cudarc", "'cudarc'");
    let manifest = std::fs::read_to_string(user.root().join("Cargo.toml")).unwrap();
    let cudarc = "[dependencies]\ncudarc = { version = '0.19', default-features = false, features = ['cuda-12060'] }\n";
    user.file("Cargo.toml", manifest.replace("[dependencies]\n", cudarc)).file(
        "src/main.rs",
        "use kernwright_runtime::cuda;
        fn main() -> Result<(), Box<dyn std::error::Error>> {
            let context = cudarc::driver::CudaContext::new(0)?;
            let device = cuda::device_from_cudarc(&context)?;
            let buffer = cuda::buffer_from_cudarc(&device, context.default_stream().alloc_zeros::<f32>(4)?)?;
            println!(\"{:?}\", device.queue()?.download(&buffer)?);
            Ok(())
        }",
    );
    user.cargo(&["check"]).succeeds();
}
