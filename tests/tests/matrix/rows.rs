//! What the matrix makes of good, bad and hung rows, with only the host's own tools.

use std::process::{Command, Stdio};

use kernwright_tests::run;
use serde_json::json;

use crate::support::{Project, assert_stopped, eventually, plain, row, statuses};

#[test]
fn it_goes_on_past_a_failure_and_reports_each_row() {
    let project = plain("mixed");
    project
        .platform("bad-build", "extends = 'native'\nrustflags = ['--no-such-flag']")
        .platform("bad-run", "extends = 'native'\nrunner.command = ['bin/wrong']")
        .script("wrong", r"printf 'kernwright-check: k sve FAILED (1 < 2 & \033[1m\001]]>)\n'; exit 101")
        .platform("compiles", "extends = 'native'\nreach = 'compile'")
        .platform("links", "extends = 'native'\nreach = 'link'");
    let args = ["matrix", "native", "bad-build", "bad-run", "compiles", "links", "--junit", "out/results.xml"];
    let outcome = run(project.tool(&args).arg("--json").env("KERNWRIGHT_SEED", "7"));
    assert_eq!(outcome.code, Some(1));
    let expected = ["native tested", "bad-build failed", "bad-run failed", "links linked", "compiles compiled"];
    assert_eq!(statuses(&outcome), expected);
    assert_eq!(row(&outcome, "native")["variants"], json!(["seed7"]), "a skipped variant did not run");
    assert_eq!(row(&outcome, "bad-run")["command"], "KERNWRIGHT_SEED=7 cargo kernwright matrix bad-run");
    assert!(project.read(row(&outcome, "bad-build")["log"].as_str().unwrap()).contains("no-such-flag"));

    let xml = project.read("out/results.xml");
    assert!(xml.contains(r#"<testsuite name="native" tests="3" failures="0" skipped="1""#), "{xml}");
    assert!(xml.contains(r#"<failure message="1 &lt; 2 &amp; ]]&gt;">"#), "{xml}");

    let table = project.kernwright(&args).says("k sve is wrong").says("repeat it: cargo kernwright matrix bad-run");
    table.says("logs/mixed/native.log").says("1 tested, 1 linked, 1 compiled, 0 skipped, 2 failed");
}

#[test]
fn missing_tools_are_a_skip_with_the_remedy_and_never_a_pass() {
    let project = plain("missing");
    project.platform("board", "extends = 'native'\nrunner = { kind = 'ssh', host = '${env:NO_SUCH_BOARD}' }");
    project.platform("exotic", "extends = 'native'\ncc = 'no-such-cc'");
    let matrix = |args: &[&str]| run(project.tool(&["matrix", "--json"]).args(args).env("KERNWRIGHT_CACHE", "empty"));
    let outcome =
        matrix(&["native", "hexagon", "board", "exotic"]).fails().says("run `cargo kernwright setup hexagon`");
    assert_eq!(statuses(&outcome), ["native tested", "board skipped", "exotic skipped", "hexagon skipped"]);
    assert_eq!(row(&outcome, "hexagon")["variants"], json!([]));
    outcome.says("set the variable NO_SUCH_BOARD").says("missing no-such-cc");
    matrix(&["native", "hexagon", "--allow-skips"]).succeeds();
    matrix(&["hexagon", "--allow-skips"]).fails();
    matrix(&["cortex-m"]).fails().says("#![no_std]");
    assert!(!project.root().join("empty").exists(), "the matrix installs nothing");
}

#[test]
fn a_runner_that_ran_nothing_is_not_believed() {
    let project = plain("untrue");
    project
        .platform("echoes", "extends = 'native'\nrunner.command = ['echo']")
        .platform("stops", "extends = 'native'\nrunner.command = ['sh', '-c', 'echo running 2 tests']");
    let outcome = project.kernwright(&["matrix", "native", "echoes", "stops", "--json", "--", "no_such_test"]);
    assert_eq!(statuses(&outcome), ["native linked", "echoes linked", "stops failed"]);
    outcome.says("no test ran");
}

#[test]
fn a_row_fails_unless_its_variants_and_devices_ran() {
    let project = plain("strict");
    let script =
        r#"fn main() { println!("cargo::warning=strict is {}", std::env::var("KERNWRIGHT_STRICT").unwrap()) }"#;
    project
        .file("build.rs", script)
        .platform("has", "extends = 'native'\nrow = [{ name = 'has', variants = ['seed', 'unused'] }]")
        .platform("lacks", "extends = 'native'\nrow = [{ name = 'lacks', variants = ['other'] }]")
        .platform("no-device", "extends = 'native'\nrunner.command = ['bin/no-device']")
        .script("no-device", "echo 'kernwright-check: k opencl skipped (no driver)'; exec \"$@\"");
    let args = ["matrix", "has", "lacks", "no-device", "--json"];
    let outcome = project.kernwright(&args).fails();
    assert_eq!(statuses(&outcome), ["has tested", "lacks failed", "no-device failed"]);
    outcome.says("strict is 1").says("other must run here, and did not: this CPU cannot").says("opencl must run here");
    run(project.tool(&args).env("KERNWRIGHT_STRICT", "0")).succeeds().says("strict is 0");
}

#[test]
fn a_hung_emulator_is_stopped_by_the_limit_and_by_a_signal() {
    let project = plain("hung");
    project.platform("hangs", "extends = 'native'\nrunner.command = ['bin/emulator']");
    project.script("emulator", "sleep 600 & echo $! > id.new; mv id.new id; wait");
    let id = project.root().join("id");
    project.kernwright(&["matrix", "hangs", "--timeout", "2"]).fails().says("stopped at the time limit of 2 s");
    assert_stopped(&id);

    std::fs::remove_file(&id).unwrap();
    let mut matrix = project.tool(&["matrix", "hangs"]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the emulator starts", || id.exists());
    run(Command::new("sh").args(["-c", "kill $0", &matrix.id().to_string()])).succeeds();
    assert!(!matrix.wait().unwrap().success());
    assert_stopped(&id);
}

#[test]
fn flags_choose_packages_features_profile_and_tests() {
    let project = plain("chosen");
    let tests = "#[test] fn wanted() { assert!(cfg!(all(feature = \"fast\", not(debug_assertions)))) }
                 #[test] fn unwanted() { panic!() }";
    project
        .file("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['good', 'broken']")
        .file("good/Cargo.toml", "package = { name = 'good', edition = '2024' }\nfeatures.fast = []")
        .file("good/src/lib.rs", tests)
        .file("broken/Cargo.toml", "package = { name = 'broken', edition = '2024' }")
        .file("broken/src/lib.rs", "compile_error!(\"not chosen\");");
    let flags = ["--release", "--features", "fast", "--", "--exact", "wanted"];
    let outcome = run(project.tool(&["matrix", "native", "--json", "-p", "good"]).args(flags)).succeeds();
    let repeat = "cargo kernwright matrix native --package good --release --features fast -- --exact wanted";
    assert_eq!(row(&outcome, "native")["command"], repeat);
    run(project.tool(&["matrix", "native"]).args(flags).current_dir(project.root().join("good/src"))).succeeds();
    project.kernwright(&["matrix", "native"]).fails().says("not chosen");
}

#[test]
fn shards_share_out_every_row_once() {
    let project = plain("sharded");
    project.platform("many", "extends = 'native'\nrow = [{ name = 'a' }, { name = 'b' }, { name = 'c' }]");
    let shard = |which| statuses(&project.kernwright(&["matrix", "many", "--json", "--shard", which]).succeeds());
    assert_eq!(shard("1/2"), ["a tested", "c tested"]);
    assert_eq!(shard("2/2"), ["b tested"]);
    assert!(shard("4/4").is_empty());
}

#[test]
fn a_wrong_call_exits_with_2() {
    let project = plain("wrong-call");
    for (args, cause) in
        [(["--shard", "3/2"], "I from 1 to N"), (["native", "arch64"], "aarch64"), (["-p", "x"], "wrong-call")]
    {
        assert_eq!(run(project.tool(&["matrix"]).args(args)).says(cause).code, Some(2));
    }
}

#[test]
fn the_users_own_settings_win() {
    let project = plain("own-settings");
    let host = kernwright_probes::Target::current().triple;
    let test =
        "#[test] fn flags() { assert!(cfg!(all(from_user, from_platform))); assert_eq!(env!(\"CC\"), \"mine\"); }";
    let variable = format!("CC_{}", host.replace('-', "_"));
    project
        .file("src/lib.rs", test.replace("CC", &variable))
        .file(".cargo/config.toml", format!("build.rustflags = '--cfg from_user'\ntarget.{host}.linker = 'cc'"))
        .platform("other", "extends = 'native'\ncc = 'absent'\nlinker = 'absent'\nrustflags = ['--cfg=from_platform']");
    let outcome = run(project.tool(&["matrix", "other"]).env(&variable, "mine").env_remove("RUSTFLAGS")).succeeds();
    outcome.says(&format!("used your own {variable}")).says("used your own linker");
}

#[test]
fn a_build_script_is_compiled_once_for_all_rows_and_again_after_an_edit() {
    let project = plain("shared-host");
    let script = |word: &str| format!("fn main() {{ println!(\"cargo::rustc-env=WORD={word}\"); }}");
    project
        .cargo_toml("[build-dependencies]\nhelper.path = 'helper'")
        .file("helper/Cargo.toml", "package = { name = 'helper', edition = '2024' }")
        .file("helper/src/lib.rs", "")
        .file("build.rs", script("old"))
        .file("src/lib.rs", "#[test] fn word() { assert_eq!(env!(\"WORD\"), \"old\"); }")
        .platform("second", "extends = 'native'\nrustflags = ['--cfg=second']");
    let args = ["matrix", "native", "second", "--json"];
    let outcome = project.kernwright(&args).succeeds();
    let log = |outcome: &_, name| project.read(row(outcome, name)["log"].as_str().unwrap());
    assert!(
        log(&outcome, "native").contains("Compiling helper") && !log(&outcome, "second").contains("Compiling helper")
    );
    assert!(!log(&project.kernwright(&args), "second").contains("Compiling"), "an unchanged build does nothing");
    project.file("build.rs", script("new"));
    assert_eq!(statuses(&project.kernwright(&args)), ["native failed", "second failed"]);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn an_object_for_another_machine_fails_even_a_row_that_does_not_link() {
    let project = plain("foreign");
    let script = r#"
        use std::process::Command;
        fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            std::env::set_current_dir(&out).unwrap();
            std::fs::write("f.c", "int f;").unwrap();
            Command::new("cc").args(["-c", "f.c"]).status().unwrap();
            let mut object = std::fs::read("f.o").unwrap();
            object[18] = 183; // EM_AARCH64
            std::fs::write("stray.o", object).unwrap();
            Command::new("ar").args(["rcS", "libf.a", "f.o", "stray.o"]).status().unwrap();
            println!("cargo::rustc-link-search=native={out}\ncargo::rustc-link-lib=static=f");
        }"#;
    project.file("build.rs", script).platform("compiles", "extends = 'native'\nreach = 'compile'");
    project.kernwright(&["matrix", "compiles"]).fails().says("stray.o in").says("was built for aarch64");
}
