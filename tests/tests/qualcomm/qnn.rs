//! QNN from Qualcomm's wheel, for each of its three targets.

use std::fs;
use std::path::Path;

use kernwright_tests::{Downstream, Project, files_in, for_aarch64, holds, installed, run};

use crate::support::*;

const MANIFEST: &str = "hexagon_architectures = [73]\n[sdk.qnn]\nversion = '>=2.53'\nload = ['QnnHtp']\n";

fn names_in(stage: &Path) -> String {
    let files = files_in(stage, "");
    files.iter().map(|file| file.file_name().unwrap().to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs QNN's wheels, a cross gcc and QEMU"]
fn a_graph_runs_on_the_simulator_and_the_backend_loads_on_arm() {
    let app = Downstream::new("qnn-graph");
    app.file("kernels.toml", MANIFEST)
        .file("src/lib.rs", "")
        .file("src/main.rs", include_str!("programs/qnn_graph.rs"));
    let cargo = || clean(app.command(&["build", "--message-format=json"]));
    run(cargo().env("VIRTUAL_ENV", installed("pip-qnn"))).succeeds();
    run(&mut Downstream::outside_cargo(app.binary())).succeeds().says("HTP").says("z = [10.0, -18.0, 2.0]");

    // A program that is shipped has nothing but its stage.
    let built = run(cargo().env("QNN_SDK_ROOT", installed("pip-qnn")).env("KERNWRIGHT_LINK", "portable")).succeeds();
    run(&mut Downstream::outside_cargo(app.binary())).fails().says("libQnnHtp.so does not load");
    let mut staged = Downstream::outside_cargo("sh");
    run(staged.arg(stage_of(&built).join("with-stage.sh")).arg(app.binary())).succeeds().says("z = [10.0, -18.0, 2.0]");

    let stage =
        stage_of(&run(cargo().args(for_aarch64()).env("QNN_SDK_ROOT", installed("pip-qnn-aarch64"))).succeeds());
    let expected = "libQnnHtp.so libQnnHtpPrepare.so libQnnHtpV73Skel.so libQnnHtpV73Stub.so libQnnSystem.so";
    assert_eq!(names_in(&stage), format!("{expected} with-stage.sh"));
    let mut device = Downstream::outside_cargo("sh");
    device.arg(stage.join("with-stage.sh")).args(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]);
    run(device.arg(Downstream::target_dir().join(ARM).join("debug/qnn-graph"))).succeeds().says("HTP");
}

#[test]
#[ignore = "needs QNN's wheels"]
fn arm_windows_gets_its_own_files_and_no_others() {
    let project = Project::new(&[("kernels.toml", MANIFEST)]);
    let windows = |root: &Path| machine(&project).target("aarch64-pc-windows-msvc").var("QNN_SDK_ROOT", root);
    let wheel = installed("pip-qnn-windows").join("onnxruntime_qnn");
    build(&project, &windows(&wheel)).unwrap();
    let expected = "QnnHtp.dll QnnHtpPrepare.dll QnnHtpV73Stub.dll QnnSystem.dll libQnnHtpV73Skel.so libqnnhtpv73.cat";
    assert_eq!(names_in(&project.root().join("out/stage")), format!("{expected} with-stage.sh"));

    let error = build(&project, &windows(&wheel).var("KERNWRIGHT_HEXAGON_ARCHITECTURES", "75")).unwrap_err();
    holds(&error, &["QNN 2.53.0 cannot serve Hexagon v75", "use one of: v68 v73 v81"]);
    let error = build(&project, &machine(&project).target(ARM).var("QNN_SDK_ROOT", installed("pip-qnn"))).unwrap_err();
    holds(&error, &["libQnnHtp.so", "built for"]);
}

#[test]
#[ignore = "needs QNN's wheel"]
fn doctor_loads_the_backend_and_reports_its_version() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernels.toml"), MANIFEST).unwrap();
    let ask = |args: &[&str]| run(kernwright(args).current_dir(&folder).env("VIRTUAL_ENV", installed("pip-qnn")));
    ask(&["probe", "qnn"]).succeeds().says("QNN 2.53.0").says("library QnnHtp");
    let report = ask(&["doctor", "qnn", "--json"]).succeeds().json_lines().remove(0);
    assert_eq!(["found", "headers", "links", "runs"].map(|stage| &report[stage]), ["yes", "skipped", "yes", "yes"]);
    holds(report["devices"][0].as_str().unwrap(), &["HTP", "API 2.", "build v2.53"]);
}
