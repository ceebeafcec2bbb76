//! Helpers for tests that use kernwright as its users do: from a crate outside the workspace.

mod downstream;
mod files;
mod outcome;
mod project;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub use downstream::Downstream;
pub use files::{copy_folder, files_in, path_with, repository, write_file, write_script};
pub use outcome::{Outcome, holds, lacks, run};
pub use project::{Project, archives};

fn cache() -> PathBuf {
    match std::env::var_os("KERNWRIGHT_CACHE") {
        Some(folder) => folder.into(),
        None => std::env::home_dir().expect("a home folder").join(".cache/kernwright"),
    }
}

/// The folder of a package that `tests/needs/` lists. Panics with the remedy if it is not installed.
pub fn installed(name: &str) -> PathBuf {
    let folder = cache().join(name);
    assert!(folder.exists(), "{} is missing; `cargo xtask test --all` installs it", folder.display());
    folder
}

/// The language and the text of each fenced block of a page, such as `docs/devices.md`.
pub fn fenced_blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(repository().join(page)).expect("a page of the manual");
    let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, code)| (language.to_owned(), code.to_owned())).collect()
}

/// The text of those that are in one of `languages`.
pub fn code_blocks(page: &str, languages: &[&str]) -> Vec<String> {
    let blocks = fenced_blocks(page).into_iter();
    blocks.filter(|(language, _)| languages.contains(&language.as_str())).map(|(_, code)| code).collect()
}

/// The README's kernel, as the crate `name`.
pub fn readme_example(name: &str) -> Downstream {
    let user = Downstream::new(name);
    std::fs::remove_file(user.root().join("src/lib.rs")).expect("the library's source");
    for code in code_blocks("README.md", &["rust", "c", "toml"]) {
        // Each of its files starts with a comment that names it.
        if !code.trim_start().starts_with(['#', '/']) {
            continue;
        }
        match code.split_whitespace().nth(1).expect("a file's name") {
            "Cargo.toml" => user.cargo_toml(&code.replace("../kernwright", "$REPO")),
            path => user.file(path, &code),
        };
    }
    user
}

/// A command that runs `program` in a folder of `examples/`, with the target folder of the downstream crates.
pub fn in_example(name: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Downstream::outside_cargo(program);
    command.current_dir(repository().join("examples").join(name));
    command.env("CARGO_TARGET_DIR", Downstream::target_dir()).env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

/// Cargo's options for a build for AArch64 Linux.
pub fn for_aarch64() -> Vec<String> {
    options_for("aarch64", "aarch64-unknown-linux-gnu", "aarch64-linux-gnu-gcc")
}

/// Cargo's options for a build for one of the built-in platforms, with the std that `setup` fetched or built if the toolchain has none.
pub fn options_for(platform: &str, target: &str, linker: &str) -> Vec<String> {
    run(Downstream::outside_cargo(cargo_kernwright()).args(["setup", platform])).succeeds();
    let version = run(Command::new("rustc").arg("--version")).succeeds().stdout;
    let name = format!("-{}-{target}", version.split(' ').nth(1).expect("a release number"));
    let packages = cache().read_dir().expect("the cache").flatten().map(|entry| entry.path());
    let mut sysroots = packages.filter(|path| path.to_string_lossy().contains(&name) && path.join("lib").is_dir());
    let flags = sysroots.next().map(|path| format!("--config=target.{target}.rustflags=['--sysroot', {path:?}]"));
    let linker = format!("--config=target.{target}.linker='{linker}'");
    [format!("--target={target}"), linker].into_iter().chain(flags).collect()
}

/// The examples of these pages are compiled and run as tests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../../docs/sdks.md"), include_str!("../../docs/snapshots.md"))]
struct SdkPages;

#[cfg(doctest)]
#[doc = concat!(include_str!("../../docs/builds.md"), include_str!("../../docs/configure.md"), include_str!("../../docs/from-cc.md"))]
struct BuildsPage;

#[cfg(doctest)]
#[doc = concat!(include_str!("../../docs/kernels.md"), include_str!("../../docs/gemm.md"))]
struct KernelPages;

/// The command-line program, built on first use.
pub fn cargo_kernwright() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--package", "cargo-kernwright", "--message-format=json"]).current_dir(repository());
        let messages = run(&mut cargo).succeeds().stdout;
        let mut messages = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        messages.find_map(|message| Some(message["executable"].as_str()?.into())).expect("the built program")
    });
    &PROGRAM
}
