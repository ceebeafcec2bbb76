//! The examples in the manuals are real.

use kernwright_tests::{Downstream, code_blocks, run};

use crate::{on_pocl, user};

#[test]
#[ignore = "needs PoCL"]
fn the_first_launch_runs() {
    let [toml, c, rust] = ["toml", "c", "rust"].map(|language| code_blocks("docs/devices.md", &[language]));
    let user = Downstream::new("device-manual");
    std::fs::remove_file(user.root().join("src/lib.rs")).unwrap();
    let dependencies = toml[0].replace("../kernwright", "$REPO");
    user.cargo_toml(&format!("{dependencies}[build-dependencies]\nkernwright = {{ path = '$REPO/build-support' }}\n"));
    user.file("kernels.toml", &toml[1]).file("cl/scale.cl", &c[0]).file("src/main.rs", &rust[0]).file(
        "c/scale.c",
        "#include <stddef.h>\nvoid scale(size_t n, float a, const float *x, float *y) { while (n--) y[n] = a * x[n]; }\n",
    );
    run(on_pocl(&mut user.command(&["run", "--features", "opencl"]))).succeeds().says("[2.0, 4.0, 6.0]");
    user.cargo(&["tree"]).succeeds().never_says("kernwright-runtime");
}

#[test]
#[ignore = "needs clang, for the check of the OpenCL source"]
fn the_runners_examples_compile() {
    let user = user();
    for (index, block) in code_blocks("docs/runner.md", &["rust"]).iter().enumerate() {
        user.file(&format!("examples/block_{index}.rs"), block.replace("kernwright_kernels", "device_user"));
    }
    user.cargo(&["build", "--features", "opencl", "--example", "block_0", "--example", "block_1"]).succeeds();
}
