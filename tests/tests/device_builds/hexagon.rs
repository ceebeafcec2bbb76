//! Real DSP libraries from LLVM, and Qualcomm's tools as stand-ins that record their calls.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright_probes::{Binary, Fixture};
use kernwright_tests::{Downstream, run};

use crate::layouts::*;
use crate::support::*;

fn inspect(tool: &str, flags: &[&str], file: &Path) -> String {
    run(Command::new(tool).args(flags).arg(file)).succeeds().stdout
}

#[test]
#[ignore = "needs clang, lld and LLVM's tools"]
fn llvm_alone_makes_a_dsp_library_for_each_version() {
    let vector = "#include <hexagon_types.h>\n#include <hvx_hexagon_protos.h>\n";
    let add = format!("{vector}void add(HVX_Vector *x) {{ x[0] = Q6_Vw_vadd_VwVw(x[1], x[2]); }}");
    let multiply = format!("{vector}void multiply(HVX_Vector *x) {{ x[0] = Q6_Vqf16_vmpy_VhfVhf(x[1], x[2]); }}");
    let manifest = "[library.ops]\nhexagon = ['add.c', { source = 'qfloat.c', min_arch = 68 }]\n\
                    hexagon_architectures = [66, 73]\n";
    let library = Sources::new(manifest, &[("add.c", &add), ("qfloat.c", &multiply)]);
    let told = library.builds(&library.machine());
    holds(&told, &["cfg=ops_hexagon", "`qfloat.c` is left out for Hexagon v66"]);
    lacks(&told, &["rustc-link"]);
    for (name, flags, has_floats) in [("libops.so", 0x66, false), ("libops_v73.so", 0x73, true)] {
        let file = library.out("stage").join(name);
        let binary = Binary::read(&file).unwrap();
        assert_eq!((binary.flags, binary.soname.as_deref()), (flags, Some(name)));
        holds(&inspect("llvm-readelf-19", &["-hd"], &file), &["ELF32", "DYN", "Qualcomm Hexagon", "SYMBOLIC"]);
        let code = inspect("llvm-objdump-19", &["-d", "--mattr=+hvxv68,+hvx-qfloat"], &file);
        holds(&code, &["<add>:", "vadd(v"]);
        assert_eq!(code.contains(".qf16 = vmpy("), has_floats, "{code}");
    }

    library.write("kernels.toml", "[library.ops]\nhexagon = 'add.c'\n");
    library.builds(&library.machine());
    assert_eq!(Binary::read(&library.out("stage/libops.so")).unwrap().flags, 0x68);
    assert!(!library.out("stage/libops_v73.so").exists());
    library.write("kernels.toml", "[library.ops]\nhexagon = { source = 'add.c', flags = ['-mv73'] }\n");
    holds(&library.build(&library.machine()).unwrap_err(), &["is not a library for Hexagon v68", "it is for v73"]);
}

const QAIC: &str = include_str!("qaic.sh");

/// Has LLVM do the work. It has no C library for the DSP.
const HEXAGON_CLANG: &str = r#"
for word; do shift; [ "$word" = -lc ] || set -- "$@" "$word"; done
exec clang-19 --target=hexagon-unknown-none-elf -nostdlib -fuse-ld=lld -Qunused-arguments "$@""#;

/// Looks for the skel where the DSP's loader would look first.
const FASTRPC: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int remote_handle64_open(const char *uri) {
    const char *folders = getenv("ADSP_LIBRARY_PATH"), *name = uri + strlen("file:///");
    char path[4096];
    if (!folders) return 1;
    snprintf(path, sizeof path, "%.*s/%.*s", (int)strcspn(folders, ";"), folders, (int)strcspn(name, "?"), name);
    return !fopen(path, "r");
}"#;

/// An SDK in `folder`, and the file in which its tools write each call as a line.
fn stand_in_sdk(folder: &Path) -> (PathBuf, PathBuf) {
    let tree = Fixture::new(folder).hexagon("/sdk 6", "19.0.04", &[68, 73]);
    let tree = (tree.file("/sdk 6/incs/remote.h", "int remote_handle64_open(const char *uri);\n"))
        .file("/sdk 6/ipc/fastrpc/rtld/ship/inc/dlfcn.h", "#define RTLD_DI_LOAD_ADDR 5\n")
        .folder("/sdk 6/ipc/fastrpc/remote/ship/UbuntuARM_aarch64")
        .file("/fastrpc.c", FASTRPC);
    let (root, log) = (tree.path("/sdk 6"), tree.path("/calls"));
    for (tool, body) in
        [("ipc/fastrpc/qaic/Ubuntu/qaic", QAIC), ("tools/HEXAGON_Tools/19.0.04/Tools/bin/hexagon-clang", HEXAGON_CLANG)]
    {
        write_script(&root.join(tool), &format!("echo \"$(basename \"$0\") $*\" >> '{}'\n{body}", log.display()));
    }
    let mut gcc = Command::new("aarch64-linux-gnu-gcc");
    gcc.args(["-shared", "-fPIC", "-Wl,-soname,libcdsprpc.so", "-o"])
        .arg(root.join(FASTRPC_FOLDER).join("libcdsprpc.so"));
    run(gcc.arg(tree.path("/fastrpc.c"))).succeeds();
    (root, log)
}

const FASTRPC_FOLDER: &str = "ipc/fastrpc/remote/ship/UbuntuARM_aarch64";
const MANIFEST: &str = "[library.calc]\nidl = 'idl/calculator.idl'\nhexagon = 'dsp/*.c'\nportable = 'client.c'\n";
const FILES: [(&str, &str); 4] = [
    ("idl/calculator.idl", "#include \"types.idl\"\ninterface calculator { long twice(in int32 x); };\n"),
    ("idl/types.idl", ""),
    (
        "dsp/twice.c",
        "#include <dlfcn.h>\n#include \"calculator.h\"\nint calculator_twice(int x) { return x + RTLD_DI_LOAD_ADDR; }",
    ),
    ("client.c", "#include \"calculator.h\"\nint client(void) { return calculator_twice(21); }"),
];

#[test]
#[ignore = "needs clang, lld, a cross gcc and QEMU"]
fn the_stub_reaches_its_skel_through_the_stage() {
    let app = app("dsp-call", MANIFEST, "unsafe extern \"C\" { safe fn client() -> i32; }", "client()");
    FILES.iter().for_each(|(path, text)| _ = app.file(path, text));
    let folder = tempfile::tempdir().unwrap();
    let (sdk, log) = stand_in_sdk(folder.path());
    let mut cargo = cargo_build(&app, None);
    cargo.args(kernwright_tests::for_aarch64()).arg("--message-format=json").env("HEXAGON_SDK_ROOT", &sdk);
    let built = run(&mut cargo).succeeds();
    let messages = built.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let out_dir = messages.filter_map(|message| Some(PathBuf::from(message["out_dir"].as_str()?))).next_back().unwrap();

    let calls = fs::read_to_string(&log).unwrap().replace(&*out_dir.to_string_lossy(), "$OUT");
    let mut calls: Vec<String> =
        calls.replace(&*sdk.to_string_lossy(), "$SDK").lines().map(without_cache_names).collect();
    calls.retain(|call| !["/trials/", " -v ", "--version"].iter().any(|question| call.contains(question)));
    calls.sort();
    insta::assert_snapshot!(calls.join("\n"));
    let skel = out_dir.join("stage/libcalculator_skel.so");
    holds(&inspect("llvm-nm-19", &["-D"], &skel), &["T calculator_skel_handle_invoke", "T calculator_twice"]);

    let binary = Downstream::target_dir().join(ARM).join("debug/dsp-call");
    assert!(Binary::read(&binary).unwrap().needed.contains(&"libcdsprpc.so".to_owned()));
    assert!(!out_dir.join("stage/libcdsprpc.so").exists(), "the device has its own");
    for (launcher, expected) in
        [(vec!["env".into()], "-1\n"), (vec!["sh".into(), out_dir.join("stage/with-stage.sh")], "21\n")]
    {
        let mut device = Command::new(&launcher[0]);
        device.args(&launcher[1..]).args(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]).arg(&binary);
        run(device.env("LD_LIBRARY_PATH", sdk.join(FASTRPC_FOLDER))).succeeds().says(expected);
    }
    run(&mut cargo).succeeds().never_says("Compiling");
}

fn without_cache_names(call: &str) -> String {
    let short = |word: &str| match word.starts_with("$OUT/cache/") {
        true => format!("_.{}", word.rsplit('.').next().unwrap()),
        false => word.to_owned(),
    };
    call.split(' ').map(short).collect::<Vec<String>>().join(" ")
}

#[test]
#[ignore = "needs clang, lld and a cross gcc"]
fn edits_redo_only_their_steps_and_mistakes_fail_the_build() {
    let (library, folder) = (Sources::new(MANIFEST, &FILES), tempfile::tempdir().unwrap());
    let (sdk, log) = stand_in_sdk(folder.path());
    let machine = || library.machine().target(ARM).var("HEXAGON_SDK_ROOT", &sdk);
    let compiler_calls = || {
        fs::write(&log, "").unwrap();
        holds(&library.builds(&machine()), &["/idl/types.idl\n"]);
        // Each build also asks the compiler what it is.
        let is_work =
            |call: &&str| call.contains("hexagon-clang ") && !call.contains("--version") && !call.contains(" -v ");
        fs::read_to_string(&log).unwrap().lines().filter(is_work).count()
    };
    assert_eq!([compiler_calls(), compiler_calls()], [3, 0]);
    library.write("dsp/twice.c", "int calculator_twice(int x) { return 2 * x; }");
    assert_eq!(compiler_calls(), 2);

    library.write("dsp/twice.c", "int calculator_twise(int x) { return 2 * x; }");
    holds(&library.build(&machine()).unwrap_err(), &["libcalculator_skel.so defines `calculator_twice`"]);
    library.write("idl/calculator.idl", "typedef int count;");
    holds(&library.build(&machine()).unwrap_err(), &["qaic finds no interface in `idl/calculator.idl`"]);
    library.write("idl/calculator.idl", "interfac");
    holds(&library.build(&machine()).unwrap_err(), &["qaic cannot compile `idl/calculator.idl`", ":1: parse error"]);
}

#[test]
#[ignore = "needs clang, lld and a cross gcc"]
fn qaic_names_the_files_and_gets_the_defines_and_flags() {
    let idl = "#include \"types.idl\"\nmodule maths {\ninterface adder { long add(in count x); };\n};\n\
               #ifdef WITH_CLOCK\ninterface timer { long now(in count x); };\n#endif\n";
    let manifest = "[library.calc]\nidl = { source = 'idl/api.idl', flags = ['-st'] }\nhexagon = 'dsp.c'\n\
                    include = ['common']\nportable = 'client.c'\n";
    let files = [
        ("idl/api.idl", idl),
        ("idl/types.idl", "#include \"base.idl\"\ntypedef word count;\n"),
        ("common/base.idl", "typedef int word;\n"),
        ("dsp.c", "#include \"api.h\"\nint maths_adder_add(count x) { return x; }"),
        ("client.c", "#include \"api.h\"\nword client(void) { return maths_adder_add(1); }"),
    ];
    let (library, folder) = (Sources::new(manifest, &files), tempfile::tempdir().unwrap());
    let (sdk, log) = stand_in_sdk(folder.path());
    let machine = || library.machine().target(ARM).var("HEXAGON_SDK_ROOT", &sdk);
    let exports = || inspect("llvm-nm-19", &["-D"], &library.out("stage/libapi_skel.so"));
    holds(&library.builds(&machine()), &["/idl/types.idl\n", "/common/base.idl\n"]);
    holds(&fs::read_to_string(log).unwrap(), &[" -st -o "]);
    holds(&exports(), &["T maths_adder_skel_handle_invoke"]);
    lacks(&exports(), &["timer"]);

    library.write("kernels.toml", &format!("{manifest}defines = {{ WITH_CLOCK = true }}\n"));
    holds(&library.build(&machine()).unwrap_err(), &["libapi_skel.so defines `timer_now`"]);
    library.write("dsp.c", "int maths_adder_add(int x) { return x; }\nint timer_now(int x) { return x; }");
    library.write("client.c", "#include \"api.h\"\nword client(void) { return timer_now(1); }");
    library.builds(&machine());
    holds(&exports(), &["T maths_adder_skel_handle_invoke", "T timer_skel_handle_invoke"]);
    library.write("common/base.idl", "typedef short word;\n");
    library.builds(&machine());
    holds(&bytes_as_text(&library.out("idl/calc/base.h")), &["short word"]);
}

#[test]
#[ignore = "needs clang and lld"]
fn a_library_in_cxx_travels_with_the_sdks_cxx_libraries() {
    let source = "int *make() { return new int; }";
    let (library, folder) =
        (Sources::new("[library.ops]\nhexagon = 'ops.cpp'", &[("ops.cpp", source)]), tempfile::tempdir());
    let (sdk, _) = stand_in_sdk(folder.as_ref().unwrap().path());
    let machine = || library.machine().var("HEXAGON_SDK_ROOT", &sdk);
    holds(&library.build(&machine()).unwrap_err(), &["nothing defines `_Znwj`"]);

    let tools = sdk.join("tools/HEXAGON_Tools/19.0.04/Tools");
    library.write("new.c", "void _Znwj(void) {}");
    for name in ["libc++.so.1", "libc++abi.so.1"] {
        let mut clang = Command::new(tools.join("bin/hexagon-clang"));
        clang.args(["-shared", "-fpic", "-o"]).arg(tools.join("target/hexagon/lib/v68/G0/pic").join(name));
        run(clang.arg(library.root().join("new.c"))).succeeds();
    }
    library.builds(&machine());
    assert!(library.out("stage/libc++.so.1").is_file() && library.out("stage/libc++abi.so.1").is_file());
}

#[test]
#[ignore = "needs clang"]
fn flags_for_another_abi_are_caught_in_the_object() {
    let library = Sources::new("[library.codec]\nportable = 'codec.c'\n", &[("codec.c", "int codec;")]);
    let machine = || library.machine().target("armv7-linux-androideabi").var("CC", "clang-19").var("AR", "llvm-ar-19");
    for flags in
        ["-target aarch64-linux-android21", "-target aarch64-linux-android21 -march=armv8-a -Qunused-arguments"]
    {
        let error = library.build(&machine().var("CFLAGS", flags)).unwrap_err();
        holds(&error, &["aarch64", "armv7-linux-androideabi", "CFLAGS"]);
    }
    library.builds(&machine().var("CFLAGS_aarch64_linux_android", "-target aarch64-linux-android21"));
}
