//! Every form of signature, in the crate under `wrappers/`.

use kernwright_tests::Downstream;

#[test]
fn wrappers_check_their_arguments_and_pass_a_strict_clippy() {
    let user = Downstream::new("all_signatures");
    user.cargo_toml("[features]\noff = []\n[build-dependencies]\nkernwright = { path = '$REPO/build-support' }\n");
    user.file("kernels.toml", include_str!("wrappers/kernels.toml"));
    user.file("c/kernels.c", include_str!("wrappers/c/kernels.c"));
    user.file("src/lib.rs", include_str!("wrappers/src/lib.rs"));
    user.cargo(&["test", "--lib"])
        .succeeds()
        .says("tests::lengths_must_agree - should panic ... ok")
        .says("kernwright-check: gather portable passed")
        .says("kernwright-check: restore portable passed")
        .says("kernwright_checks::peek ... ignored")
        .never_says("warning");
    user.cargo(&["clippy", "--all-targets", "--", "-Dwarnings"]).succeeds();
}
