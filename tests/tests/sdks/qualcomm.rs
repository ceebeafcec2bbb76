//! The Hexagon SDK and QNN. No registry serves the SDKs' own layouts. The wheel and Debian's FastRPC are in `qualcomm`.

use insta::assert_snapshot;
use kernwright_probes::{Machine, Request, hexagon, qnn};

use crate::layouts::*;

fn dsp(machine: &Machine, architecture: u32) -> kernwright_probes::Result<hexagon::Dsp> {
    hexagon::dsp(machine, &Request::new("hexagon").find(machine)?, architecture)
}

#[test]
fn sdk_6() {
    let (_folder, tree) = computer();
    let root = "/opt/Hexagon_SDK/6.4.0.2";
    let manifest = r#"{"root": {"id": {"name": "Hexagon SDK", "version": "6.4.0.2"},
        "tools": {"info": [{"name": "Hexagon Tools", "path": "tools/HEXAGON_Tools/19.0.04"}]}}}"#;
    let tree = (tree.hexagon(root, "8.8.06", &[68]).hexagon(root, "19.0.04", &[69, 73, 75]))
        .file(&format!("{root}/hexagon_sdk.json"), manifest)
        .file(&format!("{root}/ipc/fastrpc/qaic/Ubuntu/qaic"), "")
        .hexagon("/opt/Hexagon_SDK/5.5.0.1", "8.7.06", &[66, 68]);
    let request = Request::new("hexagon").link(["cdsprpc"]).tools(["hexagon-clang", "qaic"]);
    let machine = tree.machine().target(ANDROID);
    assert_snapshot!(outcome(&request, &machine));
    assert_eq!(hexagon::architectures(&request.find(&machine).unwrap()), [69, 73, 75]);
    assert_snapshot!("architecture_not_on_disk", dsp(&tree.machine(), 66).unwrap_err());
    assert_eq!(
        crate::layouts::root(&Request::new("hexagon").version("5").unwrap(), &machine),
        "/opt/Hexagon_SDK/5.5.0.1"
    );
}

#[test]
fn the_loaders_header_is_added_where_the_sdk_has_it() {
    let (_folder, tree) = computer();
    let tree = (tree.hexagon("/5.3", "8.6.06", &[69]).file("/5.3/ipc/fastrpc/rtld/ship/inc/dlfcn.h", ""))
        .hexagon("/4.5", "8.5.08", &[69])
        .folder("/4.5/ipc/fastrpc/rtld/ship/hexagon_toolv84_v69")
        .hexagon("/trimmed", "19.0.04", &[69]);
    let last = |root| dsp(&tree.machine().var("HEXAGON_SDK_ROOT", root), 69).unwrap().include_dirs.pop().unwrap();
    assert_eq!(last("/5.3"), tree.path("/5.3/ipc/fastrpc/rtld/ship/inc"));
    assert_eq!(last("/4.5"), tree.path("/4.5/ipc/fastrpc/rtld/ship/hexagon_toolv84_v69"));
    assert_eq!(last("/trimmed"), tree.path("/trimmed/rtos/qurt/computev69/include/qurt"));
}

#[test]
fn the_tools_root_is_spelt_two_ways() {
    let (_folder, tree) = computer();
    let tree = (tree.hexagon("/sdk", "8.7.06", &[68]).hexagon("/apart", "8.8.02", &[68]))
        .folder("/sdk/libs/run_main_on_hexagon/ship/hexagon_toolv86_v68")
        .file("/sdk/incs/version.h", "#define VERSION_STRING \"HEXAGON SDK 5.5.0.1 (srcvers=1)\"\n");
    let machine = |tools| tree.machine().var("HEXAGON_SDK_ROOT", "/sdk").var("HEXAGON_TOOLS_ROOT", tools);
    for tools in ["/apart/tools/HEXAGON_Tools/8.8.02", "/apart/tools/HEXAGON_Tools/8.8.02/Tools"] {
        let sdk = Request::new("hexagon").find(&machine(tools)).unwrap();
        assert_eq!((&*sdk.label(), &*sdk.facts["tools_version"]), ("Hexagon SDK 5.5.0.1", "8.8.02"));
        assert!(dsp(&machine(tools), 68).unwrap().runner_dir.unwrap().ends_with("hexagon_toolv86_v68"));
    }
    assert_snapshot!("tools_misnamed", outcome(&Request::new("hexagon").optional(true), &machine("/sdk/incs")));
}

#[test]
fn kernels_alone_need_only_llvm() {
    let (_folder, tree) = computer();
    let tree = tree.file("/usr/bin/clang-9", "").file("/usr/bin/clang-19", "").file("/usr/bin/clang-20", "");
    let machine = || tree.machine().var("PATH", "/usr/bin");
    assert!(hexagon::kernel_compiler(&machine()).unwrap_err().is_not_installed());
    let llvm = machine().answers("clang-9", &[], "hexagon").answers("clang-19", &[], "hexagon").answers(
        "clang-20",
        &[],
        "x86",
    );
    assert_eq!(hexagon::kernel_compiler(&llvm).unwrap().program, tree.path("/usr/bin/clang-19"));
    tree.clone().hexagon("/opt/Hexagon_SDK/6.2.0.1", "8.8.06", &[73]);
    assert!(hexagon::kernel_compiler(&llvm).unwrap().program.ends_with("8.8.06/Tools/bin/hexagon-clang"));
}

#[test]
fn qnn_for_each_target() {
    let (_folder, tree) = computer();
    let root = "/opt/qcom/aistack/qairt/2.28.0.241029";
    let api = "#define QNN_API_VERSION_MAJOR 2\n#define QNN_API_VERSION_MINOR 21\n#define QNN_API_VERSION_PATCH 0\n";
    let mut tree = (tree.file(&format!("{root}/sdk.yaml"), "qnn_backend_api_version: 2.18.0\r\nversion: 2.28.0\r\n"))
        .file(&format!("{root}/include/QNN/QnnCommon.h"), api)
        .file(&format!("{root}/lib/hexagon-v75/unsigned/libQnnHtpV75Skel.so"), "");
    let folders = [
        (LINUX, "x86_64-linux-clang"),
        (ANDROID, "aarch64-android"),
        (ARM, "aarch64-oe-linux-gcc9.3"),
        (ARM, "aarch64-oe-linux-gcc11.2"),
    ];
    for (target, folder) in folders {
        for name in ["QnnHtp", "QnnHtpV75Stub"] {
            tree = tree.target(target).library(&format!("{root}/lib/{folder}/lib{name}.so"));
        }
    }
    let request = Request::new("qnn").load(["QnnHtp"]).headers(["QnnCommon.h"]);
    assert_snapshot!([LINUX, ANDROID, ARM].map(|target| outcome(&request, &tree.machine().target(target))).join("\n"));

    let machine = tree.library("/vendor/lib64/libQnnHtpV75Stub.so").machine().target(ANDROID);
    let sdk = request.find(&machine).unwrap();
    let files = qnn::htp_files(&machine, &sdk, 75).unwrap();
    assert!(files.len() == 3 && files.iter().all(|file| file.starts_with(&sdk.root)), "{files:?}");
    assert_snapshot!("qnn_without_that_dsp", qnn::htp_files(&machine, &sdk, 79).unwrap_err());
}

#[test]
fn a_distributions_fastrpc_serves_with_llvm() {
    let (_folder, tree) = computer();
    let tree = (tree.file("/usr/include/fastrpc/remote.h", "").file("/usr/bin/clang-19", "").target(ARM))
        .library_as("/usr/lib/aarch64-linux-gnu/libcdsprpc.so", "libcdsprpc.so.1", &[])
        .file("/home/me/bin/qaic", "");
    let machine = tree.machine().target(ARM).var("PATH", "/usr/bin:/home/me/bin").answers("clang-19", &[], "hexagon");
    let request = Request::new("hexagon").link(["cdsprpc"]).tools(["qaic"]);
    let sdk = request.find(&machine).unwrap();
    assert_eq!((&sdk.root, &sdk.tools["qaic"]), (&tree.path("/usr"), &tree.path("/home/me/bin/qaic")));
    assert_eq!(hexagon::dsp(&machine, &sdk, 68).unwrap().include_dirs, [tree.path("/usr/include/fastrpc")]);
    assert!(hexagon::kernel_compiler(&machine.var("HEXAGON_SDK_ROOT", "/usr")).unwrap().is_llvm());

    let tree =
        tree.hexagon("/opt/Hexagon_SDK/6.2.0.1", "8.8.06", &[73]).folder("/opt/Hexagon_SDK/6.2.0.1/ipc/fastrpc/incs");
    let sdk = Request::new("hexagon").find(&tree.machine()).unwrap();
    assert!(sdk.include_dirs.contains(&tree.path("/opt/Hexagon_SDK/6.2.0.1/ipc/fastrpc/incs")));
}
