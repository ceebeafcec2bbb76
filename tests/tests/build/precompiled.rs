//! A precompiled header changes no byte of any object.
#![cfg(all(unix, target_arch = "x86_64"))]

use kernwright_tests::{Project, archives, files_in, write_script};
use std::fs;

fn same_with_and_without(compiler: &str, extension: &str, flag: &str) {
    let project = Project::new(&[("kernels.toml", &format!("[library.l]\navx2 = 'c/*.{extension}'"))]);
    project.write("c/simd.h", "#ifndef SIMD_H\n#define SIMD_H\n#include <immintrin.h>\n#endif\n");
    let starts = [
        "#include <immintrin.h>",
        "#include <math.h>\n#include <immintrin.h>",
        "#include \"simd.h\"",
        "#define _GNU_SOURCE 1\n#include <immintrin.h>",
    ];
    for (index, start) in starts.iter().enumerate() {
        let body = format!(
            "float f{index}(float *x) {{ __m256 v = _mm256_loadu_ps(x); return _mm256_fmadd_ps(v, v, v)[{index}]; }}"
        );
        project.write(&format!("c/{index}.{extension}"), format!("{start}\n{body}\n"));
    }
    let (script, log) = (project.path("compiler"), project.path("log"));
    write_script(&script, &format!("echo \"$*\" >> \"$(dirname \"$0\")/log\"\nexec {compiler} \"$@\""));
    let build = |out: &str, precompile: &str| {
        let machine = project.machine().var("OUT_DIR", project.path(out)).var("KERNWRIGHT_PCH", precompile);
        project.build_on(&machine.var("CC", &script).var("CXX", &script)).unwrap();
        archives(&project.path(out))
    };
    let with = build("with", "");
    let calls = fs::read_to_string(&log).unwrap();
    let compiles: Vec<_> = calls.lines().filter(|call| call.contains(" c/")).collect();
    assert_eq!(compiles.len(), 4, "none is repeated without the header: {calls}");
    assert_eq!(compiles.iter().filter(|call| call.contains(flag)).count(), 3, "{calls}");
    assert_eq!(files_in(&project.path("with/cache"), ".gch").len(), 1);
    assert!(with == build("without", "0"), "the objects differ");
}

#[test]
fn the_default_compiler_makes_the_same_objects() {
    same_with_and_without("cc", "c", " -include");
}

#[test]
#[ignore = "needs clang and g++"]
fn gcc_and_clang_make_the_same_objects_in_c_and_cxx() {
    same_with_and_without("g++", "cpp", " -include ");
    same_with_and_without("clang-19", "c", " -include-pch ");
    same_with_and_without("clang++-19", "cpp", " -include-pch ");
}

#[test]
fn a_source_that_wants_the_wide_intrinsics_below_avx512_still_gets_them() {
    let project = Project::new(&[
        ("kernels.toml", "[library.l]\navx2 = '*.c'"),
        ("wide.h", "#define WIDE __attribute__((target(\"avx512f\")))"),
        ("plain.c", "#include <immintrin.h>\nvoid plain(__m256i *v) { *v = _mm256_abs_epi8(*v); }"),
        ("calls.c", "#include <immintrin.h>\n#include \"wide.h\"\nWIDE int calls(int m) { return _knot_mask16(m); }"),
        (
            "asks.c",
            "#include <immintrin.h>\nint asks =\n#if defined (_MM_FROUND_NO_EXC) && defined(\\\n _MM_CMPINT_EQ)\n1 +\n#endif\n1;",
        ),
    ]);
    project.build().unwrap();
    project.build_on(&project.machine().var("OUT_DIR", project.path("without")).var("KERNWRIGHT_PCH", "0")).unwrap();
    assert!(archives(&project.path("out")) == archives(&project.path("without")));
}
