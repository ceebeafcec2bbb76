//! The README's example and BLAKE3, built as packagers build.

use std::process::Command;

use kernwright_tests::{Downstream, Project, in_example, installed, path_with, readme_example, run};

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Runs the example and BLAKE3's test through `shell`, which prepares a packager's variables and starts `cargo "$@"`.
/// No row may be dropped, and the fastest that this CPU has must run.
fn build_both(name: &str, shell: &str) {
    let user = readme_example(name);
    let cargo = |mut command: Command, args: &[&str]| {
        command.env("KERNWRIGHT_STRICT", "1").env("CARGO_TARGET_DIR", Downstream::target_dir());
        run(command.args(["-c", shell, "bash"]).args(args)).succeeds()
    };
    let mut in_crate = Downstream::outside_cargo("bash");
    in_crate.current_dir(user.root());
    let fastest = if is_x86_feature_detected!("avx2") { "avx2" } else { "portable" };
    cargo(in_crate, &["run", "--target", TARGET]).says(&format!("300, by {fastest}"));
    cargo(in_example("blake3", "bash"), &["test", "--lib", "--target", TARGET])
        .says(&format!("blake3 {fastest} passed"));
}

fn with_flags(cflags: &str, rustflags: &str) -> String {
    format!("export CC=gcc CFLAGS='{cflags}' CXXFLAGS='{cflags}' RUSTFLAGS='{rustflags}'; exec cargo \"$@\"")
}

#[test]
#[ignore = "takes a minute"]
fn heavy_fedoras_flags() {
    // Fedora's own files of specs turn on position-independent code and its annobin plug-in, which Debian lacks.
    let specs = Project::named("specs", &[("hardened", "*cc1_options:\n+ %{!fPIC:%{!fPIE:-fPIE}}\n")]);
    let cflags = format!(
        "-O2 -flto=auto -ffat-lto-objects -fexceptions -g -grecord-gcc-switches -pipe -Wall -Werror=format-security \
         -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -Wp,-D_GLIBCXX_ASSERTIONS -specs={} -fstack-protector-strong -m64 \
         -march=x86-64 -mtune=generic -fasynchronous-unwind-tables -fstack-clash-protection -fcf-protection \
         -mtls-dialect=gnu2 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
        specs.path("hardened").display()
    );
    let rustflags =
        "-Copt-level=3 -Cdebuginfo=2 -Ccodegen-units=1 -Cstrip=none -Cforce-frame-pointers=yes --cap-lints=warn";
    build_both("for_fedora", &with_flags(&cflags, rustflags));
}

#[test]
#[ignore = "takes a minute"]
fn heavy_archs_flags() {
    let cflags = "-march=x86-64 -mtune=generic -O2 -pipe -fno-plt -fexceptions -Wp,-D_FORTIFY_SOURCE=3 -Wformat \
                  -Werror=format-security -fstack-clash-protection -fcf-protection -fno-omit-frame-pointer \
                  -mno-omit-leaf-frame-pointer -g -flto=auto";
    build_both("for_arch", &with_flags(cflags, "-Cforce-frame-pointers=yes"));
}

#[test]
#[ignore = "needs dpkg-buildflags"]
fn heavy_debians_flags() {
    let flags =
        "eval \"$(DEB_BUILD_MAINT_OPTIONS='hardening=+all optimize=+lto' env -C / dpkg-buildflags --export=sh)\"";
    let rustflags = "-Clinker-features=-lld -Clink-arg=-Wl,-z,relro -Clink-arg=-Wl,-z,now -Clink-arg=-flto=auto";
    build_both("for_debian", &format!("{flags}; [[ $CFLAGS = *-flto* ]] && RUSTFLAGS='{rustflags}' exec cargo \"$@\""));
}

#[test]
#[ignore = "needs conda's compilers"]
fn heavy_condas_activated_compilers() {
    let prefix = installed("conda-compilers");
    let path = path_with(&prefix.join("bin"));
    let activate = format!(
        "export CONDA_PREFIX={prefix:?} PATH={path:?}; for file in $CONDA_PREFIX/etc/conda/activate.d/*.sh; do . $file; done"
    );
    // Its C++ library is newer than that of the compiler which links, and than the loader's.
    let source = "#include <format>\n#include <chrono>\nextern \"C\" int answer() { return std::stoi(std::format(\"{:%Q}\", std::chrono::seconds(42))); }";
    let project = Project::named(
        "cxx",
        &[("a.cpp", source), ("kernels.toml", "[library.l]\nportable = 'a.cpp'\nstandard = 'c++20'")],
    );
    let machine = project.machine().var("CXX", prefix.join("bin/x86_64-conda-linux-gnu-g++"));
    assert_eq!(crate::support::answer(&project, &machine), "42");

    build_both("for_conda", &format!("{activate}; [[ $CC = *conda* ]] && exec cargo \"$@\""));
}

#[test]
#[ignore = "needs cargo-zigbuild"]
fn heavy_cargo_zigbuild() {
    let path = path_with(&installed("zigbuild").join("bin"));
    build_both("for_zig", &format!("PATH={path:?} exec cargo-zigbuild \"$@\""));

    // Its wrapper names a whole CPU, and its own linker reads the libraries.
    let user = Downstream::new("for_zig_rows");
    let sdk = Project::named("sdk", &[]);
    crate::support::shared_library(&sdk, "lib/libfoo.so.1", "int foo(void) { return 42; }", &[]);
    let wide = "#include <immintrin.h>\nvoid twice(void *x) { _mm512_storeu_si512(x, _mm512_slli_epi16(_mm512_loadu_si512(x), 1)); }";
    let text = "#include <string>\nextern \"C\" int foo(); extern \"C\" int answer() { return std::stoi(std::to_string(foo())); }";
    user.file(
        "kernels.toml",
        "[library.l]\nportable = 'a.cpp'\navx512 = 'wide.c'\n[sdk.foo]\nvariables = ['FOO']\nlink = ['foo']",
    )
    .file("a.cpp", text)
    .file("wide.c", wide)
    .file("src/lib.rs", "unsafe extern \"C\" { pub safe fn answer() -> i32; }")
    .file("src/main.rs", "fn main() { print!(\"{} {}\", for_zig_rows::answer(), cfg!(l_avx512)); }");
    for mode in ["exact", "portable"] {
        let mut cargo = Downstream::outside_cargo("cargo-zigbuild");
        cargo
            .args(["run", "--target", TARGET])
            .current_dir(user.root())
            .env("CARGO_TARGET_DIR", Downstream::target_dir());
        run(cargo.env("PATH", &path).env("FOO", sdk.root()).env("KERNWRIGHT_LINK", mode)).succeeds().says("42 true");
    }
}
