//! The main job from each kind of source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright_tests::{Downstream, holds, repository, run};

const PUBLISHED: [&str; 5] =
    ["kernwright", "kernwright-probes", "kernwright-kernels", "kernwright-runtime", "cargo-kernwright"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn cargo(folder: &Path, args: &[&str]) -> Command {
    let mut command = Downstream::outside_cargo(env!("CARGO"));
    command.args(args).current_dir(folder).env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    command
}

/// Installs the command from `source`, and with it takes a new crate through the main job.
fn install_and_use(scratch: &Path, target: &Path, source: &[&str], init: &[&str]) {
    let command = |folder: &Path, args: &[&str]| {
        let mut command = cargo(folder, args);
        let path = std::env::var_os("PATH").unwrap();
        let path = std::iter::once(scratch.join("bin")).chain(std::env::split_paths(&path));
        command.env("CARGO_TARGET_DIR", target).env("PATH", std::env::join_paths(path).unwrap());
        command
    };
    run(command(scratch, &["install", "--debug", "--locked", "--root", "."]).args(source)).succeeds();
    run(&mut command(scratch, &["new", "--lib", "--vcs=none", "newcomer"])).succeeds();
    let user = scratch.join("newcomer");
    run(command(&user, &["kernwright", "init"]).args(init)).succeeds();
    run(&mut command(&user, &["test", "--lib"])).succeeds().says("kernwright-check: dot_i8 portable passed");
    run(&mut command(&user, &["kernwright", "plan"])).succeeds().says("kernel dot_i8");
}

/// Every file and folder below `folder`, with the time of its last change.
fn listing(folder: &Path) -> Vec<(PathBuf, std::time::SystemTime)> {
    let mut all = vec![(folder.to_owned(), folder.metadata().unwrap().modified().unwrap())];
    for entry in fs::read_dir(folder).into_iter().flatten() {
        all.extend(listing(&entry.unwrap().path()));
    }
    all.sort();
    all
}

#[test]
#[ignore = "needs the registry, and takes minutes"]
fn the_packages_verify_and_work_offline_from_read_only_vendored_sources() {
    let scratch = tempfile::tempdir().unwrap();
    let (target, vendor) = (scratch.path().join("target"), scratch.path().join("vendor"));
    // A new target folder, since Cargo keeps unpacked packages by version and would verify against stale ones.
    let package =
        ["package", "--workspace", "--allow-dirty", "--exclude=kernwright-tests", "--exclude=xtask", "--target-dir"];
    run(cargo(repository(), &package).arg(&target)).succeeds();

    run(cargo(repository(), &["vendor", "--locked", "--versioned-dirs", "--quiet"]).arg(&vendor)).succeeds();
    for name in PUBLISHED.map(|name| format!("{name}-{VERSION}")) {
        run(Command::new("tar").arg("-xzf").arg(target.join(format!("package/{name}.crate"))).current_dir(&vendor))
            .succeeds();
        let unpacked = vendor.join(&name);
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            assert!(unpacked.join(file).metadata().unwrap().len() > 1000, "{name} lacks {file}");
        }
        let title = fs::read_to_string(unpacked.join("README.md")).unwrap().lines().next().unwrap().to_owned();
        assert_eq!(format!("{title}-{VERSION}"), format!("# {name}"), "the README is another crate's");
        let manifest = fs::read_to_string(unpacked.join("Cargo.toml")).unwrap();
        holds(&manifest, &["rust-version =", "description =", "license =", "readme =", "keywords =", "categories ="]);
        let sum = run(Command::new("sha256sum").arg(target.join(format!("package/{name}.crate")))).succeeds().stdout;
        fs::write(unpacked.join(".cargo-checksum.json"), format!(r#"{{"files":{{}},"package":"{}"}}"#, &sum[..64]))
            .unwrap();
        // As in Cargo's own downloads, so that `init` depends on the release and not on this folder.
        fs::write(unpacked.join(".cargo-ok"), "").unwrap();
    }
    fs::create_dir(scratch.path().join(".cargo")).unwrap();
    let offline =
        "net.offline = true\nsource.crates-io.replace-with = 'vendored'\nsource.vendored.directory = 'vendor'\n";
    fs::write(scratch.path().join(".cargo/config.toml"), offline).unwrap();
    run(Command::new("chmod").args(["-R", "a-w"]).arg(&vendor)).succeeds();
    // Permissions do not stop root, so the files' times are compared too.
    let before = listing(&vendor);

    let config = scratch.path().join(".cargo/config.toml");
    install_and_use(scratch.path(), &target, &["cargo-kernwright", "--config", config.to_str().unwrap()], &[]);
    let user = scratch.path().join("newcomer");
    assert!(!fs::read_to_string(user.join("Cargo.toml")).unwrap().contains("path"));
    run(&mut cargo(&user, &["add", "kernwright-kernels@0.1"])).succeeds();
    fs::write(
        user.join("src/main.rs"),
        "fn main() { println!(\"<{}>\", kernwright_kernels::dot_i8(&[2; 50], &[3; 50])); }",
    )
    .unwrap();
    run(cargo(&user, &["run", "--target-dir"]).arg(&target)).succeeds().says("<300>");

    assert!(listing(&vendor) == before, "a build wrote among its sources");
    run(Command::new("chmod").args(["-R", "u+w"]).arg(&vendor)).succeeds();
}

#[test]
#[ignore = "needs git and the registry"]
fn the_checkout_works_from_a_git_url() {
    let scratch = tempfile::tempdir().unwrap();
    // A repository of its own, since the checkout may be shallow or have changes.
    let remote = scratch.path().join("remote.git");
    run(Command::new("git").args(["init", "--bare"]).arg(&remote)).succeeds();
    for step in ["add --all", "-c user.name=test -c user.email= -c commit.gpgsign=false commit --no-verify -m all"] {
        let mut git = Command::new("git");
        git.env("GIT_DIR", &remote).env("GIT_WORK_TREE", repository()).current_dir(repository());
        run(git.args(step.split(' '))).succeeds();
    }
    let url = format!("file://{}", remote.display());
    install_and_use(
        scratch.path(),
        &repository().join("target/from-git"),
        &["--git", &url, "cargo-kernwright"],
        &["--git", &url],
    );
}
