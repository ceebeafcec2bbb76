//! The language on a device and in a graph, in the crate under `devices/`.

use kernwright_tests::Downstream;

#[test]
#[ignore = "needs an OpenCL device"]
fn each_form_reaches_a_device_and_a_graph() {
    let user = Downstream::new("language_on_devices");
    user.cargo_toml(
        "[dependencies]\nkernwright-runtime = { path = '$REPO/runtime', features = ['opencl'] }\n\
         [build-dependencies]\nkernwright = { path = '$REPO/build-support' }\n",
    );
    user.file("kernels.toml", include_str!("devices/kernels.toml")).file("src/lib.rs", include_str!("devices/lib.rs"));
    user.file("kernels.cl", include_str!("devices/kernels.cl")).file("firsts.cl", include_str!("devices/firsts.cl"));
    let tested = user.cargo(&["test", "--lib"]).succeeds().never_says("warning").says("9 passed");
    tested.says("shift opencl:0 passed").says("firsts_3 opencl:0 passed");
}
