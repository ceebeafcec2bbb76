//! `[bindings.*]`, generated in the build or ahead of it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kernwright::{Machine, Manifest};
use kernwright_tests::{Downstream, Outcome, cargo_kernwright, holds, run};

const WITH_BINDGEN: &str =
    "[build-dependencies]\nkernwright = { path = '$REPO/build-support', features = ['bindgen'] }";
const MANIFEST: &str = r#"
[library.codec]
include = "c/include"
defines = { WIDTH = 3 }
portable = "c/codec.c"

[bindings.ffi]
library = "codec"
headers = "c/codec.h"
"#;
const HEADER: &str = r#"#include <stdlib.h>
#include <sample.h>
enum mode { PLAIN, DOUBLED };
typedef struct { sample lanes[WIDTH]; } frame;
sample codec_sum(const frame *frame, enum mode mode);
"#;
const SOURCE: &str = r#"#include "codec.h"
sample codec_sum(const frame *frame, enum mode mode) {
    sample sum = 0;
    for (int i = 0; i < WIDTH; i++) sum += frame->lanes[i];
    return mode == DOUBLED ? 2 * sum : sum;
}
"#;
const MAIN: &str = r#"
#![deny(warnings)]
use subject as ffi;
fn main() {
    let frame = ffi::frame { lanes: [7; _] };
    print!("{} {}", unsafe { ffi::codec_sum(&frame, ffi::mode_DOUBLED) }, size_of_val(&frame));
}
"#;

fn codec(name: &str) -> Downstream {
    let user = Downstream::new(name);
    user.file("kernels.toml", MANIFEST).file("c/codec.h", HEADER).file("c/codec.c", SOURCE);
    user.file("c/include/sample.h", "typedef short sample;\n").file("src/main.rs", MAIN.replace("subject", name));
    user.file(
        "src/lib.rs",
        "//! Documented.\ninclude!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\npub use ffi::*;\n",
    );
    user
}

/// Builds with `cargo`, and returns what the program prints.
fn result(user: &Downstream, cargo: &mut Command) -> String {
    run(cargo).succeeds().never_says("warning");
    run(&mut Downstream::outside_cargo(user.binary())).succeeds().stdout
}

fn build(user: &Downstream) -> String {
    result(user, &mut user.command(&["build"]))
}

fn out_dir(user: &Downstream) -> PathBuf {
    let messages = user.cargo(&["build", "--message-format=json"]).succeeds().stdout;
    let script = messages.lines().rfind(|line| line.contains("build-script-executed")).unwrap();
    serde_json::from_str::<serde_json::Value>(script).unwrap()["out_dir"].as_str().unwrap().into()
}

fn generated(user: &Downstream) -> String {
    fs::read_to_string(out_dir(user).join("bindings/ffi.rs")).unwrap()
}

fn bindings_command(user: &Downstream, args: &[&str]) -> Outcome {
    let mut command = Downstream::outside_cargo(cargo_kernwright());
    run(command.arg("bindings").args(args).current_dir(user.root()).env("CARGO_TARGET_DIR", Downstream::target_dir()))
}

/// Builds the documentation as docs.rs does, with no compiler and no SDK.
fn documentation_has(user: &Downstream, page: &str) {
    let mut cargo = user.command(&["doc", "--lib", "--no-deps"]);
    run(cargo.env("DOCS_RS", "1").env("CC", "no-such-compiler").env("KERNWRIGHT_OPENCL_ROOT", "nowhere")).succeeds();
    assert!(Downstream::target_dir().join("doc").join(page).is_file(), "{page}");
}

#[test]
#[ignore = "needs libclang"]
fn bindings_follow_the_library_s_options_and_headers() {
    let user = codec("bound");
    user.cargo_toml(WITH_BINDGEN);
    assert_eq!(build(&user), "42 6");
    assert!(!generated(&user).contains("malloc"), "the C library is left out");
    user.cargo(&["build"]).succeeds().never_says("Compiling");

    let cached_bindings = || {
        let mut find = Command::new("find");
        find.arg(out_dir(&user).join("cache")).args(["-name", "*.rs", "-printf", "%p %i\n"]);
        run(&mut find).succeeds().says(".rs").stdout
    };
    let before = cached_bindings();
    user.file("c/codec.c", SOURCE.replace("2 * sum", "3 * sum"));
    assert_eq!((build(&user), cached_bindings()), ("63 6".to_owned(), before), "a source's edit runs no bindgen");

    user.cargo_toml(&format!("[features]\nrust = []\n{WITH_BINDGEN}"));
    let messages = user.cargo(&["check", "--features=rust", "--message-format=json"]).succeeds().json_lines();
    let other = messages.iter().rev().find_map(|message| message["out_dir"].as_str()).unwrap();
    let record = fs::read_to_string(format!("{other}/records/kernwright.txt")).unwrap();
    assert!(record.starts_with("0 compiled, 2 reused"), "a feature runs no bindgen: {record}");

    user.file("c/include/sample.h", "typedef int sample;\n");
    assert_eq!(build(&user), "63 12");
    user.file("kernels.toml", MANIFEST.replace("WIDTH = 3", "WIDTH = 5"));
    assert_eq!(build(&user), "105 20");
    user.file("c/include/sample.h", "#ifndef SAMPLE\n#define SAMPLE int\n#endif\ntypedef SAMPLE sample;\n");
    assert_eq!(
        result(&user, user.command(&["build"]).env("CFLAGS", "-DSAMPLE=char -fconserve-stack").env("CC", "gcc")),
        "105 5"
    );
    documentation_has(&user, "bound/fn.codec_sum.html");
}

#[test]
#[ignore = "needs libclang"]
fn filters_and_failures() {
    let user = codec("filtered");
    user.cargo_toml(WITH_BINDGEN).file("src/main.rs", "fn main() {}");
    user.file(
        "kernels.toml",
        format!("{MANIFEST}allow = ['codec_.*', 'abs', 'frame']\nopaque = 'frame'\nenums = 'module'\n"),
    );
    let code = generated(&user);
    assert!(code.contains("pub mod mode") && code.contains("fn abs(") && !code.contains("lanes"), "{code}");
    user.file("kernels.toml", format!("{MANIFEST}block = 'codec_sum'\n"));
    assert!(!generated(&user).contains("codec_sum"));

    for (manifest, message) in [
        (format!("{MANIFEST}allow = 'codec_('"), "not a regular expression"),
        (format!("{MANIFEST}allow = 'codec_'"), "the bindings are empty"),
        (MANIFEST.replace("c/codec.h", "c/codecs.h"), "'c/codecs.h' file not found"),
    ] {
        user.file("kernels.toml", manifest).cargo(&["build"]).fails().says(message).never_says("panicked");
    }
    user.file("kernels.toml", MANIFEST);
    let outcome = run(user.command(&["build"]).env("LIBCLANG_PATH", user.root()));
    outcome.fails().says("libclang is needed").never_says("panicked");
}

#[test]
#[ignore = "needs libclang, g++ and a gcc for AArch64"]
fn a_cross_build_reads_the_target_s_headers_and_cxx_its_library() {
    let user = Downstream::new("crossed");
    let script = r#"fn main() {
        let machine = kernwright::Machine::real().target("aarch64-unknown-linux-gnu").var("CXX", "g++");
        kernwright::Manifest::read("kernels.toml").unwrap().try_build(&machine).unwrap();
    }"#;
    let header = "#include <sys/auxv.h>\n#define NEON HWCAP_ASIMD\nenum plain { CHAR_IS_SIGNED = (char)-1 < 0 };\n";
    user.cargo_toml(WITH_BINDGEN).file("build.rs", script).file("c/cpu.h", header);
    let code = generated(user.file("kernels.toml", "[bindings.ffi]\nheaders = 'c/cpu.h'"));
    assert!(code.contains("NEON: u32 = 2;") && code.contains("CHAR_IS_SIGNED: plain = 0;"), "{code}");

    user.file("build.rs", "fn main() { kernwright::build(); }");
    user.file(
        "c/pair.hpp",
        "#include <cstdlib>\nstruct Pair { std::size_t a, b; };\nextern \"C\" void swap(Pair &);\n",
    );
    let code = generated(user.file("kernels.toml", "[bindings.ffi]\nheaders = 'c/pair.hpp'"));
    assert!(code.contains("pub fn swap(arg1: *mut Pair)"), "{code}");
}

#[test]
#[ignore = "needs libclang and OpenCL"]
fn an_sdk_s_headers_are_bound_and_called() {
    let manifest = r#"
        [sdk.opencl]
        link = ["OpenCL"]

        [bindings.ffi]
        sdk = "opencl"
        headers = "CL/cl.h"
        defines = { CL_TARGET_OPENCL_VERSION = 120 }
        committed = "bindings"
    "#;
    let main = "use sdk_bound::*;\nfn main() {\nprint!(\"{}\", unsafe { clFlush(std::ptr::null_mut()) } == CL_INVALID_COMMAND_QUEUE);\n}";
    let user = codec("sdk_bound");
    user.file("kernels.toml", manifest).file("src/main.rs", main);
    bindings_command(&user, &[]).succeeds().says("written");
    assert_eq!(build(&user), "true");
    assert!(!generated(&user).contains("clSVMAlloc"), "that call came with OpenCL 2.0");

    // The documentation is for a target that has no file of its own.
    let file = fs::read_dir(user.root().join("bindings")).unwrap().next().unwrap().unwrap().path();
    fs::rename(&file, file.with_file_name("ffi.another-target.rs")).unwrap();
    documentation_has(&user, "sdk_bound/fn.clFlush.html");
    user.cargo(&["build"]).fails().says("no bindings are committed for");
}

#[test]
#[ignore = "needs libclang"]
fn committed_bindings_need_no_libclang_and_are_never_stale() {
    let user = codec("committed");
    let manifest = format!("{MANIFEST}committed = 'bindings'\nany_target = true\n");
    user.file("kernels.toml", &manifest);
    user.cargo(&["build"]).fails().says("feature `bindgen`").says("cargo kernwright bindings");
    assert_eq!(bindings_command(&user, &["--check"]).says("bindings/ffi.rs: out of date").code, Some(1));
    assert!(!user.root().join("bindings").exists());
    bindings_command(&user, &[]).succeeds().says("bindings/ffi.rs: written");
    assert_eq!(result(&user, user.command(&["build"]).env("LIBCLANG_PATH", "nowhere")), "42 6");

    let code = fs::read_to_string(user.root().join("bindings/ffi.rs")).unwrap();
    let as_on_windows = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    user.file("bindings/ffi.rs", as_on_windows(&code)).file("c/codec.h", as_on_windows(HEADER));
    assert_eq!(build(&user), "42 6");
    bindings_command(&user, &["--check", "--json"]).succeeds().says(r#""status":"current""#);

    user.file("kernels.toml", manifest.replace("WIDTH = 3", "WIDTH = 5"));
    user.cargo(&["build"]).fails().says("bindings/ffi.rs is out of date").says("its settings");
    user.file("kernels.toml", &manifest);
    assert_eq!(build(&user), "42 6");
    user.file("c/include/sample.h", "typedef int sample;\n");
    user.cargo(&["build"]).fails().says("changed since: c/include/sample.h");
    bindings_command(&user, &[]).succeeds().says("written");
    assert_eq!(build(&user), "42 12");
}

#[test]
fn a_plan_shows_the_bindings_that_are_in_the_build() {
    let user = codec("planned");
    user.cargo_toml("[features]\nraw = []");
    let plan = |manifest: String| {
        user.file("kernels.toml", manifest);
        let plan =
            Manifest::read(user.root().join("kernels.toml")).and_then(|it| it.plan(&Machine::fixture(user.root())));
        plan.map_or_else(|error| error.to_string(), |plan| plan.to_string())
    };
    let whole = plan(MANIFEST.to_owned());
    holds(&whole, &["bindings ffi\n", "-Ic/include -DWIDTH=3\n    $OUT/bindings/ffi.h\n  header: c/codec.h\n"]);
    for gated in [
        format!("{MANIFEST}feature = 'raw'"),
        MANIFEST.replace("defines", "target = 'cfg(windows)'\ndefines"),
        format!("{MANIFEST}sdk = 'opencl'\n[sdk.opencl]\noptional = true"),
    ] {
        let plan = plan(gated);
        assert!(plan.starts_with("target") && !plan.contains("bindings"), "{plan}");
    }
    for (manifest, message) in [
        (MANIFEST.replace("library = \"codec\"", "library = \"codek\""), "did you mean `codec`"),
        (format!("{MANIFEST}sdk = 'cuda'"), "add `[sdk.cuda]`"),
        (format!("{MANIFEST}enums = 'rusty'"), "kernels.toml:10"),
        (MANIFEST.replace("\"c/codec.h\"", "[]"), "it names no header"),
        (format!("{MANIFEST}[kernel.ffi]"), "has this name too"),
    ] {
        let error = plan(manifest);
        assert!(error.contains(message), "{error}");
    }
}
