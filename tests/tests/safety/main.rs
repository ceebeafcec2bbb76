//! Under default settings there is no crash, no wrong answer and no silent slow path.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod dropped;
mod flags;
mod formats;
mod old_cpus;
mod options;
mod state;
mod variants;

use std::process::Command;

use kernwright_tests::{Downstream, run};

/// A crate that is only a program: the generated code, and then `code`.
fn program(name: &str, manifest: &str, code: &str) -> Downstream {
    let user = Downstream::new(name);
    std::fs::remove_file(user.root().join("src/lib.rs")).unwrap();
    user.file("kernels.toml", manifest);
    user.file("src/main.rs", format!("include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\n{code}"));
    user
}

/// Builds the program with `linker`, which is `lld`, `bfd` or `mold`.
fn build_with(user: &Downstream, linker: &str) -> Command {
    let choice = format!("-Clink-arg=-fuse-ld={linker}");
    match linker {
        "lld" => user.command(&["build"]),
        _ => user.command(&["rustc", "--", "-Clinker-features=-lld", &choice]),
    }
}

/// What the program prints, outside Cargo.
fn output(user: &Downstream, cap: &str) -> String {
    run(Downstream::outside_cargo(user.binary()).env("KERNWRIGHT_MAX_ISA", cap)).succeeds().stdout
}

/// What it prints on an emulated CPU.
fn output_on(user: &Downstream, cpu: &str) -> String {
    run(Downstream::outside_cargo("qemu-x86_64").args(["-cpu", cpu]).arg(user.binary())).succeeds().stdout
}
