//! Debian's FastRPC, and the emulated DSP under code that Qualcomm made.

use std::env::join_paths;
use std::path::Path;
use std::process::Command;

use kernwright_tests::{
    Downstream, Project, for_aarch64, holds, installed, lacks, path_with, repository, run, write_script,
};

use crate::support::*;

#[test]
#[ignore = "needs FastRPC's source and the emulated DSP"]
fn qualcomms_stub_reaches_qualcomms_skeleton() {
    let (bridge, built) = (bridge(), installed("fastrpc-source").join("test"));
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("calculator");
    let mut gcc = Command::new("aarch64-linux-gnu-gcc");
    gcc.arg(repository().join("tests/tests/qualcomm/programs/calculator.c")).arg(built.join("linux/libcalculator.so"));
    run(gcc.arg(bridge.join("libcdsprpc.so")).arg("-o").arg(&program)).succeeds();

    let start = |skels: &Path| {
        let mut qemu = clean(Command::new("qemu-aarch64"));
        qemu.args(["-L", "/usr/aarch64-linux-gnu"]).arg(&program).env("ADSP_LIBRARY_PATH", skels);
        run(qemu.env("LD_LIBRARY_PATH", join_paths([&bridge, &built.join("linux")]).unwrap()))
    };
    // The skeleton logs its result, through a function with variable arguments.
    let outcome = start(&built.join("v68")).succeeds().says("maximum result 2000000001");
    outcome.says("sum 4999999994, greatest 2000000001").says("the unsigned domain was not asked for");
    start(folder.path()).fails().says("open gave 0x6").says("libcalculator_skel.so is in no folder");
    std::fs::write(folder.path().join("libcalculator_skel.so"), "text").unwrap();
    start(folder.path()).fails().says("it is not a Hexagon library");
}

const CUBES: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "adsp_perf1.h"
int adsp_perf1_get_usecs(remote_handle64 handle, int64_t *values, int count) {
    char *text = malloc(32);
    for (int i = 0; i < count; i++) {
        snprintf(text, 32, "%d", i * i * i);
        values[i] = atoi(text);
    }
    free(text);
    return 0;
}"#;

const CALLER: &str = r#"
use perf as _;
unsafe extern "C" {
    safe fn adsp_perf1_open(uri: *const u8, handle: &mut u64) -> i32;
    safe fn adsp_perf1_get_usecs(handle: u64, values: &mut [i64; 4], count: i32) -> i32;
}
fn main() {
    let (mut handle, mut values) = (0, [0; 4]);
    let uri = b"file:///libadsp_perf1_skel.so?adsp_perf1_skel_handle_invoke&_modver=1.0&_dom=cdsp\0";
    let opened = adsp_perf1_open(uri.as_ptr(), &mut handle);
    println!("open gave {opened:#x}");
    println!("{} {values:?}", if opened == 0 { adsp_perf1_get_usecs(handle, &mut values, 4) } else { -1 });
}"#;

/// No registry serves qaic, so its stand-in replays a header and a stub that it did make.
#[test]
#[ignore = "needs Debian's FastRPC and the emulated DSP"]
fn debians_fastrpc_and_llvm_serve_an_interface() {
    let source = installed("fastrpc-source");
    let app = Downstream::new("perf");
    app.file("kernels.toml", "[library.perf]\nidl = 'adsp_perf1.idl'\nhexagon = 'cubes.c'\n").file("cubes.c", CUBES);
    app.file("adsp_perf1.idl", std::fs::read(source.join("idl/adsp_perf1.idl")).unwrap()).file("src/main.rs", CALLER);
    let skel = repository().join("tests/tests/qualcomm/programs/adsp_perf1_skel.c");
    let made = [source.join("inc/adsp_perf1.h"), source.join("src/adsp_perf1_stub.c"), skel];
    let made = made.map(|file| format!("'{}'", file.display())).join(" ");
    let qaic = format!("[ \"$2\" = -st ] || exit 1\nwhile [ \"$1\" != -o ]; do shift; done\ncp {made} \"$2\"");
    let cargo = || {
        let mut cargo = clean(app.command(&["build", "--message-format=json"]));
        cargo.args(for_aarch64()).env("HEXAGON_SDK_ROOT", installed("fastrpc"));
        run(cargo.env("PATH", path_with(&app.root().join("bin"))))
    };
    cargo().fails().says("put Qualcomm's qaic on PATH");
    write_script(&app.root().join("bin/qaic"), &qaic);
    let stage = stage_of(&cargo().succeeds());

    let program = Downstream::target_dir().join(ARM).join("debug/perf");
    run(&mut on_device(&program, &stage, real_library_folder())).succeeds().says("open gave 0x72");
    run(&mut on_device(&program, &stage, bridge())).succeeds().says("0 [0, 1, 8, 27]");
}

#[test]
#[ignore = "needs Debian's FastRPC, a cross gcc, clang and lld"]
fn doctor_links_the_real_library_and_tries_the_dsps_linker() {
    let doctor = || {
        let mut doctor = kernwright(&["doctor", "hexagon", "--json", "--target", ARM]);
        doctor.env("HEXAGON_SDK_ROOT", installed("fastrpc"));
        doctor
    };
    let report = run(&mut doctor()).succeeds().json_lines().remove(0);
    assert_eq!(["found", "headers", "links"].map(|stage| &report[stage]), ["yes"; 3], "{report}");
    holds(&report["notes"].to_string(), &["builds kernels", "qaic: not found"]);

    let project = Project::new(&[("kernels.toml", "[library.ops]\nhexagon = 'ops.c'"), ("ops.c", "int ops;")]);
    let without_lld = "case \"$*\" in *-fuse-ld=lld*) echo 'error: invalid linker name'; exit 1; esac\necho hexagon";
    write_script(&project.root().join("bin/clang-19"), without_lld);
    let report = run(doctor().env("PATH", project.root().join("bin"))).text();
    holds(&report, &["clang-19 cannot link for the DSP", "install lld-19"]);
    lacks(&report, &["builds kernels"]);
    let error = build(&project, &machine(&project).var("PATH", project.root().join("bin"))).unwrap_err();
    holds(&error, &["invalid linker name", "install lld-19"]);
}
