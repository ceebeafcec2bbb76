//! What `cc` documents means the same here, and so do a distribution's flags.

use kernwright::probes::{Fixture, Language, Machine};
use kernwright_tests::{Project, holds, lacks};

use crate::support::plan;

const PLAIN: &str = "[library.l]\nportable = 'a.c'";
const CXX: &str = "[library.l]\nportable = 'a.cpp'";
const ROWS: &str = "[library.l]\nportable = 'a.c'\navx2 = 'a.c'";

#[test]
fn a_fixture_has_the_flags_of_a_real_machine() {
    let project = Project::new(&[]);
    let described = |machine: Machine| {
        let machine = machine.var("CC", "sccache gcc -pipe").var("CPPFLAGS", "-DA").var("CFLAGS", "-O2 '-DB=x y'");
        let compiler =
            machine.var("HOST_CFLAGS", "-w").var("CC_SHELL_ESCAPED_FLAGS", "1").compiler(Language::C).unwrap();
        (compiler.wrapper, compiler.program, compiler.family, compiler.args)
    };
    let real = described(project.machine());
    assert_eq!(described(project.fixture()), real);
    assert_eq!(real.0, Some("sccache".into()));
    assert!(
        real.3.starts_with(&["-pipe".into()]) && real.3.ends_with(&["-DA", "-O2", "-DB=x y", "-w"].map(String::from)),
        "{real:?}"
    );
}

#[test]
fn the_switches_of_cc_hold() {
    holds(&plan(PLAIN, |machine| machine.var("CC_FORCE_DISABLE", "1")), &["error", "CC_FORCE_DISABLE"]);
    lacks(&plan(PLAIN, |machine| machine.var("CRATE_CC_NO_DEFAULTS", "1")), &["-fPIC"]);
    holds(&plan(PLAIN, |machine| machine.var("CRATE_CC_NO_DEFAULTS", "no")), &["-fPIC"]);
    let cross =
        |machine: Machine| machine.target("aarch64-unknown-linux-gnu").var("CROSS_COMPILE", "aarch64-poky-linux-");
    holds(&plan(PLAIN, cross), &["aarch64-poky-linux-gcc "]);
    let windows = |machine: Machine| machine.target("x86_64-pc-windows-msvc").var("CC_PREFER_CLANG_CL_OVER_MSVC", "1");
    let text = plan(PLAIN, |machine| windows(machine).var("CFLAGS", "/W3 /link /NODEFAULTLIB"));
    holds(&text, &["clang-cl.exe ", "/W3"]);
    lacks(&text, &["NODEFAULTLIB"]);
}

#[test]
fn the_cxx_runtime_is_the_one_that_cc_links() {
    for (variables, runtime) in [
        (&[][..], "=stdc++\n"),
        (&[("CXX", "clang++"), ("CXXFLAGS", "-stdlib=libc++")], "=c++\n"),
        (&[("CXXSTDLIB_x86_64_unknown_linux_gnu", "static=c++")], "=static=c++\n"),
        (&[("CXXSTDLIB_STATIC", "1")], "=static:-bundle=stdc++\n"),
        (&[("CXXSTDLIB_STATIC", "false")], "=stdc++\n"),
    ] {
        let text =
            plan(CXX, |machine| variables.iter().fold(machine, |machine, (name, value)| machine.var(name, value)));
        holds(&text, &[&format!("rustc-link-lib{runtime}")]);
    }
    let musl = |machine: Machine| machine.target("x86_64-unknown-linux-musl");
    holds(&plan(CXX, musl), &["static:-bundle=stdc++"]);
    let text = plan(CXX, |machine| musl(machine).answers("x86_64-linux-musl-g++", &[], "libstdc++.a\n"));
    holds(&text, &["error: libstdc++.a is needed", "crt-static"]);
}

#[test]
fn link_time_optimisation_stays_only_where_the_linker_reads_it() {
    let distribution = |machine: Machine| machine.var("CFLAGS", "-O2 -flto=auto -ffat-lto-objects");
    let with_rust = |machine: Machine| {
        machine.var("CC", "clang").var("CFLAGS", "-flto=thin").var("CARGO_ENCODED_RUSTFLAGS", "-Clinker-plugin-lto")
    };
    lacks(&plan(PLAIN, distribution), &["lto"]);
    holds(&plan(PLAIN, with_rust), &["-flto=thin"]);
    lacks(&plan(ROWS, with_rust), &["lto"]);
    lacks(&plan(ROWS, |machine| machine.target("x86_64-pc-windows-msvc").var("CFLAGS", "/GL")), &["GL"]);
    holds(&plan(&format!("flags = ['-flto']\n{PLAIN}"), |machine| machine), &["-flto -ffat-lto-objects"]);
    holds(&plan(&format!("flags = ['-flto']\n{ROWS}"), |machine| machine), &["error", "`-flto`"]);
}

#[test]
fn the_ndk_that_is_found_compiles() {
    let project = Project::new(&[("a.c", "")]);
    let tools = "/ndk/toolchains/llvm/prebuilt/linux-x86_64";
    Fixture::new(project.root())
        .file("/ndk/source.properties", "Pkg.Revision = 27.2.1")
        .file(&format!("{tools}/bin/clang"), "")
        .file(&format!("{tools}/bin/llvm-ar"), "")
        .folder(&format!("{tools}/sysroot/usr/lib/aarch64-linux-android/24"));
    project.write("kernels.toml", format!("[sdk.ndk]\n{PLAIN}"));
    let machine = || project.fixture().target("aarch64-linux-android").var("ANDROID_NDK_HOME", "/ndk");
    let plan = |machine: Machine| project.manifest().unwrap().plan(&machine).unwrap().to_string();
    holds(&plan(machine()), &["linux-x86_64/bin/clang -O3", " --target=aarch64-linux-android24"]);
    holds(&plan(machine().var("CC", "own-clang")), &["own-clang -O3"]);
}

#[test]
fn nvccs_host_compiler_gets_no_flag_of_another() {
    let project =
        Project::new(&[("a.cu", ""), ("kernels.toml", "cuda_architectures = [80]\n[library.l]\ncuda = 'a.cu'")]);
    Fixture::new(project.root())
        .file("/opt/cuda/include/cuda.h", "#define CUDA_VERSION 12040")
        .file("/opt/cuda/bin/nvcc", "")
        .library("/opt/cuda/lib64/libcudart_static.a");
    let machine = || {
        let machine = project.fixture().var("CXX", "clang++").var("CXXFLAGS", "-D_GLIBCXX_USE_CXX11_ABI=0");
        machine.answers("nvcc", &["--list-gpu-code"], "sm_80")
    };
    let plan = |machine: Machine| project.manifest().unwrap().plan(&machine).unwrap().to_string();
    holds(&plan(machine()), &["-Xcompiler=--target="]);
    let with_gcc = plan(machine().var("NVCC_CCBIN", "g++"));
    holds(&with_gcc, &["_GLIBCXX_USE_CXX11_ABI=0"]);
    lacks(&with_gcc, &["--target="]);
}
