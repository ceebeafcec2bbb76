//! The built-in platforms, with their real toolchains and emulators. Each test first sets up those that it uses.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use kernwright_tests::{Downstream, Outcome, repository, run};

use crate::init::initialised;
use crate::support::{Project, plain, ran, row, statuses, tool_in};

fn matrix(project: &Downstream, platforms: &[&str]) -> Outcome {
    run(project.tool(&["setup"]).args(platforms)).succeeds();
    run(project.tool(&["matrix", "--json"]).args(platforms))
}

fn failed(outcome: &Outcome) -> Vec<String> {
    statuses(outcome).into_iter().filter(|status| !status.ends_with(" tested")).collect()
}

const SVE: &str = "
#include <arm_sve.h>
#include <stddef.h>
#include <stdint.h>

int32_t dot_i8(size_t n, const int8_t *x, const int8_t *y) {
    svint32_t sums = svdup_s32(0);
    for (uint64_t i = 0; i < n; i += svcntb()) {
        svbool_t live = svwhilelt_b8(i, (uint64_t)n);
        sums = svdot(sums, svld1(live, x + i), svld1(live, y + i));
    }
    return (int32_t)svaddv(svptrue_b32(), sums);
}";

#[test]
#[ignore = "needs the AArch64 and Hexagon platforms"]
fn a_new_crate_passes_and_a_planted_bug_turns_only_its_row_red() {
    let project = initialised("planted");
    let platforms = ["native", "aarch64", "hexagon"];
    let outcome = matrix(&project, &platforms).succeeds();
    assert_eq!(failed(&outcome), [""; 0]);
    assert!(ran(&outcome, "aarch64-neon", "neon") && ran(&outcome, "hexagon", "hvx"), "{}", outcome.stdout);

    let hvx = project.read("c/dot_i8_hvx.c");
    project.file("kernels.toml", project.read("kernels.toml") + "sve = 'c/sve.c'\n").file("c/sve.c", SVE);
    project.file("c/dot_i8_hvx.c", hvx.replace("lane < 32", "lane < 31"));
    let outcome = matrix(&project, &platforms).fails().says("dot_i8 hvx is wrong");
    assert_eq!(failed(&outcome), ["hexagon failed"]);
    assert!(ran(&outcome, "aarch64-sve", "sve") && !ran(&outcome, "aarch64-dotprod", "sve"));

    project.file("c/dot_i8_hvx.c", hvx).file("c/sve.c", SVE.replace("(uint64_t)n", "(uint64_t)n - 1"));
    assert_eq!(failed(&matrix(&project, &platforms).fails()), ["aarch64-sve failed"]);
}

#[test]
#[ignore = "needs the Hexagon platform"]
fn hexagon_has_clocks_threads_files_and_the_users_variables() {
    let project = plain("hexagon-std");
    let test = r#"
        #[test]
        fn std_works() {
            use std::time::{Duration, Instant};
            let started = Instant::now();
            std::thread::spawn(|| std::thread::sleep(Duration::from_millis(20))).join().unwrap();
            assert!((20..600_000).contains(&started.elapsed().as_millis()));
            assert!(std::panic::catch_unwind(|| panic!()).is_err());
            assert!(std::fs::read_to_string("Cargo.toml").unwrap().contains("hexagon-std"));
        }"#;
    project.file("src/lib.rs", project.read("src/lib.rs") + test).kernwright(&["setup", "hexagon"]).succeeds();
    let outcome = run(project.tool(&["matrix", "hexagon", "--json", "--timeout=60"]).env("KERNWRIGHT_SEED", "3"));
    assert!(ran(&outcome.succeeds(), "hexagon", "seed3"));
}

/// One `no_std` crate, with the C library's headers, assembly for three object formats, and HVX floats.
#[test]
#[ignore = "needs every built-in platform"]
fn every_platform_goes_as_far_as_it_claims() {
    let project = Downstream::new("everywhere");
    let manifest = r#"
        std = false

        [kernel.magnitude]
        signature = "fn(n: usize, x: &[f32; n], y: &mut [f32; n])"
        portable = "magnitude.c"
        simd128 = "magnitude.c"
        hvx = [{ source = "hvx_float.c", min_arch = 68 }]

        [kernel.twice]
        signature = "fn(x: u32) -> u32"
        portable = "twice.c"
        sse2 = "twice_x86_64.S"
        hvx = "twice.c"
        neon = [{ source = "twice_a64.S", target = 'cfg(target_arch = "aarch64")' }]
    "#;
    let magnitude = "#include <math.h>\n#include <string.h>
        void magnitude(size_t n, const float *x, float *y) {
            memcpy(y, x, n * sizeof *x);
            for (size_t i = 0; i < n; i++) y[i] = fabsf(y[i]);
        }";
    let hvx_float = "#include <hexagon_types.h>\n#include <hvx_hexagon_protos.h>\n#include <stddef.h>
        void magnitude(size_t n, const float *x, float *y) {
            size_t i = 0;
            for (; n - i >= 32; i += 32) {
                HVX_Vector v = *(const HVX_UVector *)(x + i);
                *(HVX_UVector *)(y + i) = Q6_Vsf_vmax_VsfVsf(v, v ^ Q6_V_vsplat_R(0x80000000));
            }
            for (; i < n; i++) y[i] = __builtin_fabsf(x[i]);
        }";
    project
        .file("src/lib.rs", format!("#![no_std]\n{}", project.read("src/lib.rs")))
        .file("kernels.toml", manifest)
        .file("magnitude.c", magnitude)
        .file("hvx_float.c", hvx_float)
        .file("twice.c", "#include <stdint.h>\nuint32_t twice(uint32_t x) { return 2 * x; }")
        .file("twice_x86_64.S", ".text\n.globl twice\ntwice:\n leal (%rdi,%rdi), %eax\n ret\n")
        .file("twice_a64.S", ".text\n.p2align 2\n.globl twice\ntwice:\n add w0, w0, w0\n ret\n");
    let outcome = matrix(&project, &[]).succeeds();
    let android = format!("android {}", row(&outcome, "android")["status"].as_str().unwrap());
    let untested = ["macos linked", &android, "cortex-m compiled", "hexagon-v68 compiled", "windows-msvc compiled"];
    assert_eq!(failed(&outcome), untested);
    for (name, variant) in [("native", "sse2"), ("windows", "sse2"), ("aarch64-neon", "neon"), ("wasm", "simd128")] {
        assert!(ran(&outcome, name, variant), "{name} did not run {variant}");
    }
    for name in ["macos", "windows-msvc", "hexagon-v68"] {
        assert_eq!(row(&outcome, name)["notes"], serde_json::json!([]), "{name} dropped a variant");
    }
}

#[test]
#[ignore = "needs every built-in platform"]
fn heavy_the_repositorys_kernels_run_on_every_vector_unit() {
    run(&mut tool_in(repository(), &["setup"])).succeeds();
    let outcome = run(&mut tool_in(repository(), &["matrix", "--json"])).succeeds();
    for variant in ["avx2", "neon", "dotprod", "sve", "rvv", "simd128", "hvx"] {
        let mut rows = outcome.json_lines().into_iter();
        assert!(rows.any(|row| ran(&outcome, row["platform"].as_str().unwrap(), variant)), "{variant} never ran");
    }
}

/// No registry serves an NDK, so this one's `clang` records its arguments and writes an empty object.
#[test]
#[ignore = "needs the Android platform"]
fn android_links_with_an_ndk_and_a_named_one_is_final() {
    let project = plain("with-ndk");
    let clang = r#"echo "$*" > "${0%/bin/ndk/*}/call"; while [ "$1" != -o ]; do shift; done
        exec clang-19 --target=aarch64-linux-android -c -xc /dev/null -o "$2""#;
    let prebuilt = "ndk/toolchains/llvm/prebuilt/linux-x86_64";
    project
        .script(&format!("{prebuilt}/bin/clang"), clang)
        .script(&format!("{prebuilt}/bin/clang++"), "exit 1")
        .script(&format!("{prebuilt}/bin/llvm-ar"), "exit 1")
        .file(&format!("bin/{prebuilt}/sysroot/usr/include/stdlib.h"), "")
        .file(&format!("bin/{prebuilt}/sysroot/usr/lib/aarch64-linux-android/26/crtend_android.o"), "")
        .file("bin/ndk/source.properties", "Pkg.Revision = 27.2.12479018\n");
    project.kernwright(&["setup", "android"]).succeeds();
    let with = |root| {
        run(project.tool(&["matrix", "android", "--json"]).env("KERNWRIGHT_NDK_ROOT", project.root().join(root)))
    };
    assert_eq!(statuses(&with("bin/ndk").succeeds()), ["android linked"]);
    assert!(project.read("call").contains("--target=aarch64-linux-android26"));
    assert_eq!(statuses(&with("src").fails()), ["android failed"]);
}

#[test]
#[ignore = "needs every built-in platform"]
fn cxx_kernels_find_their_library() {
    let project = Downstream::new("with-cxx");
    let source = r#"
        #include <algorithm>
        #include <array>
        #include <cmath>
        #include <cstdint>
        #include <cstring>
        #ifdef __GLIBCXX__
        #include <vector>
        #endif
        extern "C" float largest(std::size_t n, const float *x) {
        #ifdef __GLIBCXX__
            std::vector<float> copy(x, x + n);
            std::sort(copy.begin(), copy.end());
            x = copy.data();
        #endif
            return n ? std::abs(*std::max_element(x, x + n)) : 0;
        }"#;
    let manifest = "[kernel.largest]\nsignature = 'fn(n: usize, x: &[f32; n]) -> f32'\nportable = 'largest.cpp'";
    project.file("kernels.toml", manifest).file("largest.cpp", source);
    let outcome = matrix(&project, &["aarch64-neon", "hexagon", "wasm", "windows", "macos", "android"]).succeeds();
    assert!(["hexagon", "wasm", "windows"].iter().all(|name| ran(&outcome, name, "portable")));
}
