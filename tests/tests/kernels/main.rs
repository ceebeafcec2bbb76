//! Kernels: the language of their signatures, the checks of their definitions, and their generated tests.

mod bench;
mod conventions;
mod definitions;
mod devices;
mod language;
mod mistakes;
mod planted;
mod rav1e;

use std::process::Command;

/// Makes `cargo` run its crate's unit tests on an emulated AArch64.
fn test_on_aarch64(mut cargo: Command) -> Command {
    let runner = "--config=target.aarch64-unknown-linux-gnu.runner=['qemu-aarch64', '-L', '/usr/aarch64-linux-gnu']";
    cargo.args(["test", "--lib", runner]).args(kernwright_tests::for_aarch64()).env("KERNWRIGHT_TEST_SECONDS", "0.2");
    cargo
}
