//! The example that takes rav1e's assembly as kernels.

use kernwright_tests::{in_example, run};

/// The kernels for which a variant of assembly passed.
fn passed(output: &str, isa: &str) -> usize {
    output.matches(&format!(" {isa} passed (")).count()
}

#[test]
#[ignore = "needs NASM"]
#[cfg(target_arch = "x86_64")]
fn each_x86_function_agrees_with_its_reference() {
    let mut test = in_example("rav1e", env!("CARGO"));
    test.args(["test", "--locked"]).env("KERNWRIGHT_TEST_SECONDS", "0.2");
    let output = run(&mut test).succeeds().never_says("warning").text();
    assert_eq!(passed(&output, "sse2"), 22);
    assert_eq!(passed(&output, "avx2"), if is_x86_feature_detected!("avx2") { 24 } else { 0 });
}

#[test]
#[ignore = "needs the aarch64 platform"]
fn each_arm_function_agrees_with_its_reference() {
    let output = run(&mut crate::test_on_aarch64(in_example("rav1e", env!("CARGO")))).succeeds().text();
    assert_eq!(passed(&output, "neon"), 34);
}
