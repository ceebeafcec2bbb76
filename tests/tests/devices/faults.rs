//! Wrong device code is found, at the earliest point that can find it.

use kernwright_tests::{Downstream, Outcome, run};

use crate::{on_oclgrind, on_pocl};

const PORTABLE: &str = "#include <stddef.h>
void twice(size_t n, const float *x, float *y) { for (size_t i = 0; i < n; i++) y[i] = 2 * x[i]; }
";
const SIGNATURE: &str = "fn(n: usize, x: &[f32; n], y: &mut [f32; n])";
const PARAMETERS: &str = "ulong n, __global const float *x, __global float *y";
const BODY: &str = "if (i < n) y[i] = 2 * x[i];";

/// A crate whose kernels are all the C function above, each with its own OpenCL source.
fn crate_with(name: &str, keys: &str, kernels: &[(&str, String)]) -> Downstream {
    let user = Downstream::new(name);
    user.cargo_toml(
        "[dependencies]\nkernwright-runtime = { path = '$REPO/runtime', features = ['opencl3'] }\n\
         [build-dependencies]\nkernwright = { path = '$REPO/build-support' }\n",
    );
    let mut manifest = String::new();
    for (kernel, source) in kernels {
        user.file(&format!("c/{kernel}.c"), PORTABLE.replace("twice", kernel)).file(&format!("cl/{kernel}.cl"), source);
        manifest += &format!(
            "[kernel.{kernel}]\nsignature = '{SIGNATURE}'\nportable = 'c/{kernel}.c'\n\
             opencl = {{ source = 'cl/{kernel}.cl', global = ['n'], local = [8]{keys} }}\n"
        );
    }
    user.file("kernels.toml", manifest);
    user
}

fn kernel<'a>(name: &'a str, parameters: &str, body: &str) -> (&'a str, String) {
    (name, format!("__kernel void {name}({parameters}) {{\n    size_t i = get_global_id(0);\n    {body}\n}}\n"))
}

fn device_tests(user: &Downstream) -> Outcome {
    run(on_pocl(&mut user.command(&["test", "--lib", "devices"])).env("POCL_DEVICES", "pthread"))
}

#[test]
#[ignore = "needs clang"]
fn clang_finds_a_wrong_definition_at_build_time() {
    let user = crate_with("device-build-faults", "", &[kernel("twice", PARAMETERS, BODY)]);
    let check = |source: String| user.file("cl/twice.cl", source).cargo(&["check"]);
    check(kernel("twice", &PARAMETERS.replace("ulong", "uint"), BODY).1)
        .fails()
        .says("`cl/twice.cl` does not compile, or does not match its signature")
        .says("conflicting types");
    check(kernel("thrice", PARAMETERS, BODY).1).fails().says("'twice'");
    check(format!("#include \"gone.h\"\n{}", kernel("twice", PARAMETERS, BODY).1)).fails().says("no header \"gone.h\"");

    // Lines keep their numbers after a header, a skipped header, and one in a comment.
    user.file("cl/two.h", "#pragma once\n\n\n#include \"two.h\"\ntypedef struct { int a; } once;\n");
    let top =
        "#include \"two.h\" /* a\n#include \"gone.h\" */\n#if 0\n#include \"two.h\"\n#endif\n#include \"two.h\"\n";
    check(format!("{top}{}", kernel("twice", PARAMETERS, BODY).1)).succeeds();
    user.file("cl/two.h", "#pragma once\n\nbroken\n").cargo(&["check"]).fails().says("cl/two.h:3");
    user.file("cl/two.h", "");
    check(format!("{top}{}", kernel("twice", PARAMETERS, "oops;").1)).fails().says("cl/twice.cl:9");
}

#[test]
#[ignore = "needs PoCL"]
fn the_driver_and_the_generated_test_find_what_clang_did_not() {
    let typedef = kernel("hidden", &PARAMETERS.replace("ulong", "count"), BODY);
    let kernels = [
        kernel("narrow", &PARAMETERS.replace("ulong", "uint"), BODY),
        kernel("writable", &PARAMETERS.replace("const ", ""), BODY),
        kernel("fewer", "ulong n, __global float *y", ""),
        (typedef.0, format!("typedef uint count;\n{}", typedef.1)),
        kernel("broken", PARAMETERS, "oops;"),
        ("absent", kernel("present", PARAMETERS, BODY).1),
        kernel("overrun", PARAMETERS, "y[i] = 2 * x[i];"),
        kernel("wrong", PARAMETERS, "if (i < n) y[i] = (i == 40 ? 3 : 2) * x[i];"),
    ];
    device_tests(&crate_with("device-load-faults", ", clang = false", &kernels))
        .fails()
        .says("cl/narrow.cl does not match the signature: `n` is `uint`, but should be `ulong`")
        .says("`x` is `__global float*`, but should be `__global const float *`")
        .says("it has 2 parameters, but should have `(ulong n, __global const float *x, __global float *y)`")
        .says("`hidden`: a definition does not match its signature")
        .says("cannot build cl/broken.cl: clBuildProgram returned CL_BUILD_PROGRAM_FAILURE")
        .says("undeclared identifier 'oops'")
        .says("cl/absent.cl defines no `__kernel void absent`")
        .says("kernwright-check: overrun opencl:0 FAILED (it wrote past the end of `y`; n = 1;")
        .says("kernwright-check: wrong opencl:0 FAILED (y[40] is")
        .says("0 passed; 8 failed");
}

/// Otherwise its silence in the other tests would mean nothing.
#[test]
#[ignore = "needs Oclgrind"]
fn oclgrind_finds_what_canaries_cannot() {
    let kernels = [
        kernel("peeks", PARAMETERS, "if (i < n && x[i + 1] != 7) y[i] = 2 * x[i];"),
        kernel("races", PARAMETERS, "if (i < n) { y[0] = i; y[i] = 2 * x[i]; }"),
    ];
    let user = crate_with("device-oclgrind", "", &kernels);
    on_oclgrind(&mut user.command(&["test", "--lib", "devices"])).says("Invalid read of size 4").says("data race");
}

#[test]
#[ignore = "needs PoCL"]
fn the_generated_test_reaches_cases_that_this_device_would_not_choose() {
    let wrong = kernel("rare", PARAMETERS, "if (i < n) y[i] = 3 * x[i];").1;
    let user = crate_with("device-cases", "", &[("twice", kernel("twice", PARAMETERS, BODY).1 + &wrong)]);
    let with_case = |keys: &str| {
        let manifest = format!(
            "[kernel.twice]\nsignature = '{SIGNATURE}'\nportable = 'c/twice.c'\nopencl = {{ source = 'cl/twice.cl' }}\n\
             launch.rare = {{ entry = 'rare', global = 'n', local = 8, {keys} }}\nlaunch.usual = {{ global = 'n', local = 8 }}"
        );
        device_tests(user.file("kernels.toml", manifest)).fails()
    };
    with_case("device = 'gpu', requires = 'n > 70000 && n % 1024 == 0'").says("FAILED (in `rare`, y[");
    with_case("requires = 'n + 1 == n'").says("in `rare`, no sizes were found that meet its conditions");
}

#[test]
#[ignore = "needs PoCL"]
fn a_source_may_be_saved_on_windows_and_use_the_built_in_of_its_name() {
    let (name, source) = kernel("fma", PARAMETERS, "if (i < n) y[i] = fma(x[i], TWO, -0.0f);");
    let source = format!("\u{feff}#include \"née #1 $a.h\"\n{}", source.trim_end()).replace('\n', "\r\n");
    let user = crate_with("device-windows", "", &[(name, source)]);
    user.file("c/fma.c", PORTABLE.replace("twice", "fma"))
        .file("cl/née #1 $a.h", b"// caf\xe9\r\n#define TWO \\\r\n 2.0f");
    let manifest = std::fs::read_to_string(user.root().join("kernels.toml")).unwrap();
    user.file("kernels.toml", format!("flags = ['-fno-builtin']\n{manifest}"));
    device_tests(&user).succeeds().says("kernwright-check: fma opencl:0 passed");
}

#[test]
#[ignore = "needs PoCL"]
fn an_embedded_source_means_what_its_files_do() {
    // Each adds its own bit, and any that is lost or doubled changes the sum.
    let body =
        "int sum = 0;\n#include \"bits.h\"\nif (i < n) y[i] = sum == 127 && \"\u{1}\"[0] == (char)0xe9 ? 2 * x[i] : 0;";
    let (name, source) = kernel("twice", PARAMETERS, body);
    let calling = "__kernel void caller(ulong n, __global float *y) { twice(n, y, y); }";
    let user = crate_with("device-embedding", "", &[(name, String::new())]);
    let latin1: Vec<u8> =
        format!("{source}{calling}").bytes().map(|byte| if byte == 1 { 0xe9 } else { byte }).collect();
    let bits = "#if __has_include ( \"one.h\" ) && !__has_include(\"absent.h\")\n#include \"one.h\"\n#endif\n\
                #include \"twice.h\"\n#inc\\\nlude /* a\nb */ \"eight.h\"\n// \\\n#include \"one.h\"\n\
                %:include \"once.h\"\r#include \"once.h\"\n#include \"guarded.h\"\n\
                #define TEXT(include) \\\n#include\nsum += sizeof(TEXT(abc)) * 16;\n";
    user.file("cl/twice.cl", latin1)
        .file("cl/bits.h", bits)
        .file("cl/one.h", "sum += 1;")
        .file("cl/eight.h", "sum += 8;");
    user.file("cl/twice.h", "#ifndef AGAIN\n#define AGAIN\n#include \"twice.h\"\n#endif\nsum += 3;\n")
        .file("cl/once.h", "_Pragma(\"once\")\nsum += 16;\n")
        .file("cl/guarded.h", "#if !defined(GUARD)\n#define GUARD\n#include \"guarded.h\"\nsum += 32;\n#endif\n");
    device_tests(&user).succeeds().says("kernwright-check: twice opencl:0 passed");

    for (header, cause) in [
        ("#define HAS(name) __has_include(name)\n", "cl/bits.h:1: this `__has_include` cannot be embedded"),
        ("#include \"bits.h\"\n", "includes itself too deeply"),
        ("#define NAME \"one.h\"\n#include NAME\n", "a header that a macro names cannot be embedded"),
    ] {
        device_tests(user.file("cl/bits.h", header)).fails().says(cause);
    }
}

#[test]
fn mistakes_in_the_manifest_name_their_key() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.c"), "").unwrap();
    std::fs::write(folder.path().join("k.cl"), "").unwrap();
    let packs = "source = 'k.cl', global = [1] }\n[packed.P]\ndims = ['n']\nelement = 'u8'\nlength = 'n'\n\
                 [kernel.pack]\nsignature = 'fn(n: usize) -> P<n>'\nportable = 'k.c'\n\
                 [kernel.read]\nsignature = 'fn(n: usize, p: &P<n>)'\nportable = 'k.c'\nopencl = { source = 'k.cl', global = 1";
    let cases = [
        ("source = 'k.cl'", "`global` is missing"),
        ("source = 'k.cl', global = ['m']", "`kernel.k.opencl.global`: `m` is not an argument"),
        ("source = 'k.cl', global = [1, 1, 1, 1]", "one to three axes"),
        ("source = 'k.cl', global = ['n'], local = [8, 8]", "as many axes as `global`"),
        ("source = 'k.cl', global = ['n'], local = [0]", "from 1 to 65536"),
        ("source = 'k.cl', global = ['n'], locals = [8]", "did you mean `local`?"),
        ("source = 'gone.cl', global = ['n']", "there is no file `gone.cl`"),
        ("source = 'k.cl', global = ['n'], shared = 'n * 4'", "expected a type and a length"),
        ("source = 'k.cl', global = ['n'], scratch = { s = '[float; n]' }", "`float` is not a number type"),
        ("source = 'k.cl', global = ['n'], steps = [{ global = 1 }]", "has this in each of them"),
        ("source = 'k.cl', global = ['n'], requires = 'n < compute_units'", "`compute_units`"),
        ("source = 'k.cl', global = ['n'], entry = 'a(); b'", "no function's name"),
        ("source = 'k.cl', global = 1 }\nlaunch = { a = { global = 1 }", "`kernel.k.launch.a`: no backend takes"),
        ("source = 'k.cl' }\nlaunch = { a = { backend = 'cuda', global = 1 }", "no case of `launch` is for this"),
        (packs, "it reads `P`, but the kernel that makes it has no such code"),
    ];
    for (keys, cause) in cases {
        let path = folder.path().join("kernels.toml");
        std::fs::write(
            &path,
            format!("[kernel.k]\nsignature = '{SIGNATURE}'\nportable = 'k.c'\nopencl = {{ {keys} }}"),
        )
        .unwrap();
        let machine = kernwright::Machine::fixture(folder.path());
        let error = kernwright::Manifest::read(&path).and_then(|manifest| manifest.plan(&machine)).unwrap_err();
        assert!(error.to_string().contains(cause), "expected `{cause}` in: {error}");
    }
}
