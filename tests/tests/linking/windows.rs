//! kernwright itself as a Windows program, under Wine, with a compiler that is one too.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use kernwright_tests::{Downstream, installed, options_for, readme_example, run};

const TARGET: &str = "x86_64-pc-windows-gnu";

fn wine(program: &Path) -> Command {
    let mut command = Downstream::outside_cargo("wine");
    command.env("WINEPREFIX", installed("wine").join("prefix")).env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8");
    command.env("WINEDLLOVERRIDES", "mscoree,mshtml=").arg(program);
    command
}

fn on_windows(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

/// The variables in which Cargo describes the target to a build script.
fn cfg_variables() -> BTreeMap<String, String> {
    let printed = run(Command::new("rustc").args(["--print=cfg", "--target", TARGET])).succeeds().stdout;
    let mut lists: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for line in printed.lines() {
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        lists.entry(format!("CARGO_CFG_{}", name.to_uppercase())).or_default().push(value.trim_matches('"'));
    }
    lists.into_iter().map(|(name, values)| (name, values.join(","))).collect()
}

#[test]
#[ignore = "needs Wine, and gcc for Windows"]
fn heavy_a_kernel_crate_is_built_on_windows() {
    let options = options_for("windows", TARGET, "x86_64-w64-mingw32-gcc");
    let program = |user: &Downstream, name: &str| {
        run(user.command(&["build"]).args(&options)).succeeds();
        Downstream::target_dir().join(TARGET).join(format!("debug/{name}.exe"))
    };
    // Cargo is not there, so the build script is a program of its own.
    let script = Downstream::new("windows_script");
    script.cargo_toml("build = false\n[dependencies]\nkernwright = { path = '$REPO/build-support' }");
    script.file("src/lib.rs", "").file("src/main.rs", "fn main() { kernwright::build(); }");
    let script = program(&script, "windows_script");

    let user = readme_example("windows_user");
    let tools = on_windows(&installed("mingw-windows").join("env/Library/mingw-w64/bin"));
    let out = user.root().join("target/öut");
    std::fs::create_dir_all(&out).unwrap();
    let mut command = wine(&script);
    command
        .current_dir(user.root())
        .env("OUT_DIR", on_windows(&out))
        .env("CARGO_MANIFEST_DIR", on_windows(user.root()));
    command.envs([("HOST", TARGET), ("TARGET", TARGET), ("NUM_JOBS", "2")]);
    command.envs(cfg_variables()).env("CARGO_PKG_NAME", "windows_user");
    command.env("WINEPATH", &tools).env("KERNWRIGHT_STRICT", "1");
    let directives = run(&mut command).succeeds().never_says("warning").stdout;

    // What it printed and wrote now serves as the crate's build script.
    let mut lines: Vec<String> =
        directives.lines().filter(|line| line.starts_with("cargo::rustc-")).map(String::from).collect();
    lines.push(format!("cargo::rustc-env=OUT_DIR={}", out.display()));
    let lines = lines.join("\n").replace("Z:", "").replace('\\', "/");
    user.cargo_toml("").file("build.rs", format!("fn main() {{ println!(\"{{}}\", {lines:?}); }}"));
    let fastest = if is_x86_feature_detected!("avx2") { "avx2" } else { "portable" };
    run(&mut wine(&program(&user, "windows_user"))).succeeds().says(&format!("300, by {fastest}"));
}
