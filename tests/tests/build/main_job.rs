//! From a manifest to a binary that runs outside Cargo.
#![cfg(target_arch = "x86_64")]

use kernwright_tests::{Downstream, run};

const MANIFEST: &str = r#"
[kernel.count]
doc = "How many of `text`'s bytes equal `byte`."
signature = "fn(n: usize, text: &[u8; n], byte: u8) -> usize"
portable = "c/count.c"
avx2 = "c/count_avx2.c"
"#;

const PORTABLE: &str = r#"
#include "bias.h"
size_t count(size_t n, const uint8_t *text, uint8_t byte) {
    size_t total = BIAS;
    for (size_t i = 0; i < n; i++) total += text[i] == byte;
    return total;
}
"#;

const AVX2: &str = r#"
#include <immintrin.h>
#include "bias.h"
size_t count(size_t n, const uint8_t *text, uint8_t byte) {
    size_t total = BIAS, i = 0;
    for (; i + 32 <= n; i += 32) {
        __m256i same = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(text + i)), _mm256_set1_epi8(byte));
        total += __builtin_popcount(_mm256_movemask_epi8(same));
    }
    for (; i < n; i++) total += text[i] == byte;
    return total;
}
"#;

fn header(bias: u32) -> String {
    format!("#include <stddef.h>\n#include <stdint.h>\n#define BIAS {bias}\n")
}

fn counter(name: &str) -> Downstream {
    let user = Downstream::new(name);
    user.file("kernels.toml", MANIFEST).file("c/count.c", PORTABLE).file("c/count_avx2.c", AVX2);
    user.file("c/bias.h", header(0)).file(
        "src/main.rs",
        format!(
            "fn main() {{ println!(\"{{}} by {{}}\", {name}::count(&b\"banana\".repeat(100), b'a'), {name}::count::selected().name()); }}"
        ),
    );
    user
}

fn best() -> &'static str {
    if is_x86_feature_detected!("avx2") { "avx2" } else { "portable" }
}

#[test]
fn the_best_variant_answers_unless_it_is_capped() {
    let user = counter("best_variant");
    user.cargo(&["build"]).succeeds().never_says("warning");
    let capped = |cap: &str| run(Downstream::outside_cargo(user.binary()).env("KERNWRIGHT_MAX_ISA", cap)).succeeds();
    for cap in ["", "AVX2", "avx512", "neon"] {
        capped(cap).says(&format!("300 by {}", best())).never_says("warning");
    }
    capped("sse41").says("300 by portable");
    capped("avx3").says("300 by portable").says("warning: KERNWRIGHT_MAX_ISA=avx3 is none of portable, sse2");
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn an_old_cpu_gets_portable_whatever_cflags_say() {
    let user = counter("old_cpu");
    let flags = "-march=haswell -mavx2 -flto";
    run(user.command(&["build"]).env("CFLAGS", flags)).succeeds().says("`-march=haswell -mavx2` is left out");
    for (cpu, answer) in [("Nehalem", "300 by portable"), ("Haswell", "300 by avx2")] {
        run(Downstream::outside_cargo("qemu-x86_64").args(["-cpu", cpu]).arg(user.binary())).succeeds().says(answer);
    }
}

#[test]
fn a_header_edit_rebuilds_and_no_edit_runs_nothing() {
    let user = counter("header_edit");
    user.cargo(&["run"]).succeeds().says("300 by");
    user.cargo(&["build", "-v"]).succeeds().says("Fresh header_edit").never_says("Running");
    user.file("c/bias.h", header(7));
    user.cargo(&["run"]).succeeds().says("307 by");
    user.cargo(&["build", "-v"]).succeeds().never_says("Running");
}

#[test]
fn a_definition_that_disagrees_with_the_signature_fails_the_build() {
    let user = counter("wrong_definition");
    user.file("c/count_avx2.c", AVX2.replace("uint8_t byte", "int byte"));
    user.cargo(&["build"])
        .fails()
        .says("`c/count_avx2.c` does not compile for avx2")
        .says("<signature of count in kernels.toml>")
        .says("conflicting types for")
        .never_says("panicked");
}

#[test]
fn two_versions_of_one_crate_link_together() {
    let app = Downstream::new("two_versions");
    for (folder, version, bias) in [("old", "1.0.0", 1), ("new", "2.0.0", 2)] {
        let package = format!("[package]\nname = 'counter'\nversion = '{version}'\nedition = '2018'\n");
        let dependency =
            format!("kernwright = {{ path = {:?} }}", kernwright_tests::repository().join("build-support"));
        for (path, text) in [
            ("Cargo.toml", format!("{package}[build-dependencies]\n{dependency}\n").as_str()),
            ("build.rs", "fn main() { kernwright::build(); }"),
            ("src/lib.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));"),
            ("kernels.toml", MANIFEST),
            ("c/count.c", PORTABLE),
            ("c/count_avx2.c", AVX2),
            ("c/bias.h", &header(bias)),
        ] {
            app.file(&format!("../{folder}/{path}"), text);
        }
    }
    app.cargo_toml("build = false\n[dependencies]\nold = { package = 'counter', path = '../old' }\nnew = { package = 'counter', path = '../new' }\n");
    app.file("src/lib.rs", "");
    app.file("src/main.rs", "fn main() { println!(\"{} and {}\", old::count(b\"\", 0), new::count(b\"\", 0)); }");
    app.cargo(&["build"]).succeeds().never_says("warning");
    run(&mut Downstream::outside_cargo(app.binary())).succeeds().says("1 and 2");
}

#[test]
fn one_source_under_two_isas_never_runs_the_others_helpers() {
    let user = Downstream::new("shared_source");
    user.file(
        "kernels.toml",
        "[kernel.in_c]\nsignature = 'fn() -> u32'\nportable = ['a.c', 'b.c']\nsse41 = ['a.c', 'b.c']\n\
         [kernel.in_cxx]\nsignature = 'fn() -> u32'\nportable = 'c.cpp'\nsse41 = 'c.cpp'\nflags = ['-fno-inline', '-O0']\n",
    );
    user.file("level.h", "#include <stdint.h>\n#ifdef __SSE4_1__\n#define LEVEL 4\n#else\n#define LEVEL 1\n#endif\n");
    user.file("a.c", "#include \"level.h\"\nint helper(void);\nextern int table;\nuint32_t in_c(void) { return 10 * helper() + table; }");
    user.file(
        "b.c",
        "#include \"level.h\"\nint table = LEVEL;\n__attribute__((weak)) int helper(void) { return LEVEL; }",
    );
    user.file(
        "c.cpp",
        "#include \"level.h\"\ntemplate <class T> struct S { T v; S() : v(LEVEL) {} virtual T get() { return 10 * v + LEVEL; } };\n\
         extern \"C\" uint32_t in_cxx() { S<int> s; S<int> *volatile p = &s; return p->get(); }",
    );
    user.file(
        "src/main.rs",
        "use shared_source::*;\nfn main() {\n\
         for v in in_c::variants() { println!(\"c {} {}\", v.name(), v.call()); }\n\
         for v in in_cxx::variants() { println!(\"c++ {} {}\", v.name(), v.call()); }\n}",
    );
    let output = user.cargo(&["run"]).succeeds();
    assert_eq!(output.stdout, "c sse41 44\nc portable 11\nc++ sse41 44\nc++ portable 11\n");
}

#[test]
fn a_no_std_crate_builds_dispatches_and_tests() {
    let user = counter("without_std");
    user.file("kernels.toml", format!("std = false\n{MANIFEST}"));
    user.file("src/lib.rs", "#![no_std]\ninclude!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\n");
    user.cargo(&["run"]).succeeds().says(&format!("300 by {}", best())).never_says("warning");
    user.cargo(&["test", "--lib"]).succeeds().says("count portable passed").never_says("warning");

    // A second panic handler is an error if anything brings std in.
    let handler = "#[panic_handler]\nfn stop(_: &core::panic::PanicInfo) -> ! { loop {} }\n";
    user.file("src/lib.rs", format!("#![no_std]\ninclude!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\n{handler}"));
    user.cargo(&["build", "--lib"]).succeeds();
}

#[test]
#[cfg(unix)]
fn a_variant_that_the_compiler_cannot_build_is_dropped_with_its_reason() {
    let user = counter("old_compiler");
    let compiler = user.root().parent().unwrap().join("old-cc");
    kernwright_tests::write_script(
        &compiler,
        "case \"$*\" in *-mavx2*) echo 'error: too old' >&2; exit 1;; esac\nexec cc \"$@\"",
    );
    run(user.command(&["run"]).env("CC", &compiler))
        .succeeds()
        .says("the avx2 variant of `count` is dropped: `old-cc -mavx -mavx2 -mfma -mf16c` fails: error: too old")
        .says("300 by portable");
    run(user.command(&["test", "--lib"]).env("CC", &compiler)).succeeds().says("count avx2 skipped (`old-cc");
}

#[test]
fn documentation_needs_no_compiler() {
    let user = counter("only_docs");
    let mut doc = user.command(&["doc", "--no-deps", "--lib"]);
    run(doc.env("DOCS_RS", "1").env("CC", "no-such-compiler").env("RUSTDOCFLAGS", "-Dwarnings")).succeeds();
    let page = std::fs::read_to_string(Downstream::target_dir().join("doc/only_docs/fn.count.html")).unwrap();
    assert!(page.contains("How many of"));
}
