//! How DSP libraries and QNN's files are planned, on fixtures.

use insta::assert_snapshot;
use kernwright_probes::{Fixture, Machine};

use crate::layouts::*;
use crate::support::*;

const SDK: &str = "/opt/Hexagon_SDK/5.5.0.1";

fn with_sdk(tree: Fixture) -> Fixture {
    tree.hexagon(SDK, "8.7.06", &[66, 69, 73]).file(&format!("{SDK}/ipc/fastrpc/qaic/Ubuntu20/qaic"), "")
}

fn android(tree: &Fixture) -> Machine {
    tree.machine().target(ANDROID)
}

fn calculator(more: &str) -> Sources {
    let manifest = format!(
        "[library.calc]\nidl = 'calculator.idl'\nportable = 'client.c'\n\
         hexagon = ['scalar.c', {{ source = 'qfloat.c', min_arch = 68 }}]\n{more}"
    );
    Sources::new(&manifest, &[("calculator.idl", ""), ("client.c", ""), ("scalar.c", ""), ("qfloat.c", "")])
}

#[test]
fn an_interface_gives_a_skel_and_a_stub() {
    let (_folder, tree) = computer();
    let tree = with_sdk(tree);
    lacks(&calculator("").plan(&android(&tree)), &["error", "rtld"]);
    let tree = tree.file(&format!("{SDK}/ipc/fastrpc/rtld/ship/inc/dlfcn.h"), "");
    let plan = calculator("").plan(&android(&tree));
    holds(&plan, &["-mv69", "-I$HEXAGON/ipc/fastrpc/rtld/ship/inc"]);
    assert_snapshot!(plan);
}

#[test]
fn a_source_for_a_newer_dsp_is_left_out_and_reported() {
    let (_folder, tree) = computer();
    let plan = calculator("hexagon_architectures = ['v73', 66]").plan(&android(&with_sdk(tree)));
    let (older, newer) = plan.split_once("DSP library libcalculator_skel_v73.so").unwrap();
    holds(older, &["-> $OUT/stage/libcalculator_skel.so", "-mv66", "scalar.c"]);
    lacks(older, &["qfloat.c"]);
    holds(newer, &["-mv73", "    qfloat.c", "warning=`qfloat.c` is left out for Hexagon v66: it needs v68"]);
}

#[test]
fn what_the_sdk_lacks_is_an_early_error() {
    let (_folder, tree) = computer();
    holds(&calculator("").plan(&android(&tree)), &["error: Hexagon SDK is needed by `demo`"]);
    let tree = with_sdk(tree);
    holds(&calculator("").plan(&tree.machine()), &["error: ", "cdsprpc"]);
    let asking = |list: &str| calculator("").plan(&android(&tree).var("KERNWRIGHT_HEXAGON_ARCHITECTURES", list));
    holds(&asking("79"), &["error: Hexagon v79 is needed", "v66 v69 v73"]);
    holds(&asking("hvx"), &["error: KERNWRIGHT_HEXAGON_ARCHITECTURES: \"hvx\" is not a Hexagon version"]);
}

fn with_qnn(tree: Fixture, root: &str, release: &str) -> Fixture {
    let mut tree = tree.target(ANDROID).file(&format!("{root}/include/QNN/QnnCommon.h"), "");
    for name in ["QnnHtp", "QnnSystem", "QnnHtpV75Stub"] {
        tree = tree.library_as(&format!("{root}/lib/aarch64-android/lib{name}.so"), &format!("{name}-{release}"), &[]);
    }
    tree.file(&format!("{root}/lib/hexagon-v75/unsigned/libQnnHtpV75Skel.so"), release)
        .file(&format!("{root}/sdk.yaml"), format!("version: {release}\n"))
}

#[test]
fn qnn_is_staged_from_one_sdk_and_leads_the_search_paths() {
    let (_folder, tree) = computer();
    let tree = with_qnn(with_qnn(tree, "/new", "2.28.0"), "/old", "2.25.0");
    let user = Sources::new("hexagon_architectures = [75]\n[sdk.qnn]\nload = ['QnnHtp']\n", &[]);
    let machine = |root: &str| user.machine().target(ANDROID).var("QNN_SDK_ROOT", tree.path(root));
    user.builds(&machine("/old"));
    holds(&user.builds(&machine("/new")), &[&format!("metadata=stage={}\n", user.out("stage").display())]);
    for name in ["libQnnHtp.so", "libQnnSystem.so", "libQnnHtpV75Stub.so", "libQnnHtpV75Skel.so"] {
        holds(&bytes_as_text(&user.out("stage").join(name)), &["2.28.0"]);
    }

    let mut shell = std::process::Command::new("sh");
    shell.arg(user.out("stage/with-stage.sh")).arg("env").env("LD_LIBRARY_PATH", "/vendor/lib64");
    let stage = user.out("stage").display().to_string();
    kernwright_tests::run(shell.env_remove("ADSP_LIBRARY_PATH"))
        .succeeds()
        .says(&format!("LD_LIBRARY_PATH={stage}:/vendor/lib64\n"))
        .says(&format!("ADSP_LIBRARY_PATH={stage};/vendor/lib/rfsa/adsp;"));

    let missing = user.build(&machine("/new").var("KERNWRIGHT_HEXAGON_ARCHITECTURES", "73"));
    holds(&missing.unwrap_err(), &["cannot serve Hexagon v73"]);
}
