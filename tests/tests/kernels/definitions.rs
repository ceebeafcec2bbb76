//! Each compiler refuses a definition that differs from its signature, and takes any that matches.

use kernwright_tests::Project;

const SUM: &str = "[kernel.sum]\nsignature = 'fn(n: usize, x: &[f32; n]) -> f32'";
const HALVES: &str = "[kernel.sum]\nsignature = 'fn(n: usize, x: &[f16; n], y: &mut [bf16; n]) -> bool'";
const STRUCT: &str = "[type.T]\nfields = { a = 'u8', b = '[f32; 2]', e = 'E' }\n[type.E]\nvalues = ['A']\n\
                      [kernel.sum]\nsignature = 'fn(x: &T)'";
const STRICT: &str = "flags = ['-Wall', '-Wextra', '-Wpedantic', '-Werror', '-Wno-unused-parameter']";
const CONFLICT: &str = "<signature of sum in kernels.toml>";

/// A manifest, its settings, a source's extension and text, and what the error holds if there is to be one.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, &str, Option<&str>)] = &[
    (SUM, STRICT, "c", "float sum(size_t n, const float x[restrict n]) { return 0; }", None),
    (SUM, STRICT, "c", "float sum(size_t n, const double x[n]) { return 0; }", Some(CONFLICT)),
    (SUM, STRICT, "cpp", "extern \"C\" float sum(size_t, const float *) noexcept { return 0; }", None),
    (SUM, "standard = 'c++11'", "cpp", "extern \"C\" float sum(size_t, const float *) noexcept { return 0; }", None),
    (SUM, "standard = 'c++98'", "cpp", "extern \"C\" float sum(size_t, const float *) { return 0; }", None),
    (SUM, "", "cpp", "extern \"C\" float sum(unsigned, const float *) noexcept { return 0; }", Some(CONFLICT)),
    (SUM, STRICT, "cpp", "int sum(int); extern \"C\" float sum(size_t, const float *) { return 0; }", None),
    (SUM, STRICT, "cpp", "namespace a { extern \"C\" float sum(size_t, const float *) { return 0; } }", None),
    (SUM, STRICT, "cpp", "namespace a { extern \"C\" float sum(size_t, const float *) noexcept { return 0; } }", None),
    (SUM, "", "cpp", "namespace a { extern \"C\" float sum(size_t, const float *) noexcept { return 0; } }", None),
    (SUM, "", "cpp", "namespace a { extern \"C\" float sum(size_t, float *) { return 0; } }", Some(CONFLICT)),
    (SUM, "", "cpp", "namespace { extern \"C\" int sum(size_t, const float *) noexcept { return 0; } }", Some("sum")),
    (SUM, "flags = ['-w']", "cpp", "namespace a { extern \"C\" float sum(int) { return 0; } }", Some(CONFLICT)),
    (HALVES, STRICT, "c", "_Bool sum(size_t n, const uint16_t *x, uint16_t *y) { return 0; }", None),
    (HALVES, "", "c", "_Bool sum(size_t n, const _Float16 *x, uint16_t *y) { return 0; }", None),
    (HALVES, "", "c", "_Bool sum(size_t n, const uint16_t *x, _Float16 *y) { return 0; }", Some(CONFLICT)),
    (HALVES, "", "c", "int sum(size_t n, const uint16_t *x, uint16_t *y) { return 0; }", Some(CONFLICT)),
    (HALVES, "", "cpp", "extern \"C\" bool sum(size_t, const _Float16 *, uint16_t *) noexcept { return 0; }", None),
    (HALVES, "", "cpp", "extern \"C\" bool sum(size_t, const float *, uint16_t *) { return 0; }", Some(CONFLICT)),
    (STRUCT, STRICT, "c", "typedef struct { uint8_t a; float b[2]; enum { A } e; } T; void sum(const T *x) {}", None),
    (STRUCT, "", "c", "typedef struct { uint8_t a; int b[2]; int e; } T; void sum(const T *x) {}", Some("type_of_T_b")),
    (STRUCT, "", "c", "typedef struct { uint8_t a; float b[2]; char e; } T; void sum(const T *x) {}", Some("size_of_T_e")),
];

fn check_with(c: &str, cxx: &str) {
    for (manifest, settings, extension, text, wanted) in CASES {
        let (file, source) = (format!("k.{extension}"), format!("#include <stddef.h>\n#include <stdint.h>\n{text}\n"));
        let manifest = format!("{manifest}\nportable = '{file}'\n{settings}");
        let project = Project::new(&[("kernels.toml", &manifest), (&file, &source)]);
        let built = project.build_on(&project.machine().var("CC", c).var("CXX", cxx));
        match (built.map_err(|error| error.to_string()), wanted) {
            (Ok(directives), None) => assert!(!format!("{directives:?}").contains("Warning"), "{text}: {directives:?}"),
            (Err(error), Some(wanted)) => assert!(error.contains(wanted), "{text}: {error}"),
            (built, _) => panic!("{cxx}: {text}: {built:?}"),
        }
    }
}

#[test]
#[ignore = "needs gcc 12 and g++"]
fn with_gcc() {
    check_with("gcc", "g++");
}

#[test]
#[ignore = "needs clang 19"]
fn with_clang() {
    check_with("clang-19", "clang++-19");
}

#[test]
#[ignore = "needs clang"]
fn opencl_checks_the_type_of_each_field() {
    let manifest = "[type.T]\nfields = { a = 'u32', b = 'f32' }\n[kernel.k]\nsignature = 'fn(x: &T, y: &mut [f16; 1])'\n\
                    portable = { rust = 'crate::plain' }\nopencl = { source = 'k.cl', global = [1] }";
    let build = |field: &str| {
        let source = format!(
            "typedef struct {{ uint a; {field} b; }} T;\n__kernel void k(__global const T *x, __global half *y) {{}}"
        );
        Project::new(&[("kernels.toml", manifest), ("k.cl", &source)]).build()
    };
    build("float").unwrap();
    assert!(build("int").unwrap_err().to_string().contains("type_of_T_b_differs_from_the_manifest"));
}
