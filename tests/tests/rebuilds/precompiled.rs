//! A precompiled header changes no byte of any object.
#![cfg(target_arch = "x86_64")]

use std::fs;

use kernwright_tests::{Project, archives, write_script};

use crate::support::files_below;

fn same_with_and_without(compiler: &str, extension: &str, flag: &str, profile: &str) {
    let project = Project::new(&[("kernels.toml", &format!("[library.l]\navx2 = 'c/*.{extension}'"))]);
    project.write("c/simd.h", "#ifndef SIMD_H\n#define SIMD_H\n#include <math.h>\n#include <immintrin.h>\n#endif\n");
    let starts = [
        "#include <math.h>\n#include <immintrin.h>",
        "/* A comment. */\n#include <math.h>\n#include <immintrin.h>\n#include <string.h>",
        "#include \"simd.h\"",
        // Neither of these may take the header of the others.
        "#include <immintrin.h>\n#include <math.h>",
        "#define _GNU_SOURCE 1\n#include <math.h>\n#include <immintrin.h>",
    ];
    for (index, start) in starts.iter().enumerate() {
        let body = format!(
            "float f{index}(float *x) {{ __m256 v = _mm256_loadu_ps(x); return _mm256_fmadd_ps(v, v, v)[{index}] + (float_t)sinf(*x); }}"
        );
        project.write(&format!("c/{index}.{extension}"), format!("{start}\n{body}\n"));
    }
    let (script, log) = (project.path("compiler"), project.path("log"));
    write_script(&script, &format!("echo \"$*\" >> \"$(dirname \"$0\")/log\"\nexec {compiler} \"$@\""));
    let build = |out: &str, precompile: &str| {
        let machine = project.machine().var("OUT_DIR", project.path(out)).var("KERNWRIGHT_PCH", precompile);
        let machine = machine.var("CC", &script).var("CXX", &script);
        project.build_on(&machine.var("PROFILE", profile).var("DEBUG", "true")).unwrap();
        archives(&project.path(out))
    };
    let with = build("with", "");
    let calls = fs::read_to_string(&log).unwrap();
    let compiles: Vec<_> = calls.lines().filter(|call| call.contains(" c/")).collect();
    assert_eq!(compiles.len(), 5, "none is repeated without the header: {calls}");
    assert_eq!(compiles.iter().filter(|call| call.contains(flag)).count(), 3, "{calls}");
    let kept = files_below(&project.path("with/cache"));
    assert_eq!(kept.iter().filter(|file| file.extension().is_some_and(|end| end == "gch")).count(), 1);
    assert!(with == build("without", "0"), "the objects differ");
}

#[test]
fn the_default_compiler_makes_the_same_objects() {
    same_with_and_without("cc", "c", " -include", "release");
    same_with_and_without("cc", "c", " -include", "debug");
}

#[test]
#[ignore = "needs clang and g++"]
fn gcc_and_clang_make_the_same_objects_in_c_and_cxx() {
    same_with_and_without("g++", "cpp", " -include ", "release");
    same_with_and_without("g++", "cpp", " -include ", "debug");
    same_with_and_without("clang-19", "c", " -include-pch ", "release");
    // With more than line tables it gets no precompiled header.
    same_with_and_without("clang++-19", "cpp", " -include-pch ", "debug");
}
