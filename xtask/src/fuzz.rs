//! `cargo xtask fuzz`: runs libFuzzer on the parsers, with the stable compiler.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use kernwright_probes::Target;

use crate::shell::{self, repository};

/// Each parser of `fuzz/src/main.rs`, and inputs from which mutation quickly reaches the rest.
const PARSERS: [(&str, &[&str]); 23] = [
    (
        "signature",
        &[
            "unsafe fn(n: usize, s: isize, x: &mut [f32; strided(n, 2, s)], p: *const c_void) -> bool",
            "fn(n: u32, a: Option<&[f16; n]>, b: &mut [MaybeUninit<u8>; n], c: &[i8; at_least(4)], d: &u8)",
        ],
    ),
    (
        "length",
        &[
            "(a + 1).div_ceil(b[..]) % 2 <= c || !d && aligned(x, 32)",
            "if a.is_some() && M::A == p.q { -a.abs() << 0x2 } else { min(a, b) as usize }",
        ],
    ),
    ("condition", &[r#"cfg(all(unix, not(target_os = "a"), any(has_z, check = "AB", feature = "a")))"#, "a-b-c"]),
    (
        "template",
        &["#cmakedefine ON @TEXT@ ${OFF}\n# cmakedefine01 OFF\n", "#mesondefine ON\n", "#undef ON\n%undef OFF\n"],
    ),
    (
        "manifest",
        &[
            include_str!("../../tests/tests/build/wrappers/kernels.toml"),
            include_str!("../../tests/tests/kernels/language/kernels.toml"),
            include_str!("../../tests/tests/devices/user/kernels.toml"),
            include_str!("../../tests/tests/safety/everywhere/kernels.toml"),
            LIBRARY,
        ],
    ),
    ("family", &["sad_{W}x{H}\n8 16\n4 f32", "{W}{H}\na b\nc"]),
    ("depfile", &["o: a\\ b.h \\\n c$$.h\n", "a b#.h\nc\\ d$.h\n"]),
    ("mentions", &["__has_include(<a>) .incbin \"b\"\nINCLUDE c\n%include \"d\"\n#if A \\\n"]),
    ("macros", &["int a; /* b */\n#define A \0 1 /* c */\0 (2) \\\n\0\nint d; // e\n", "#define A(x) \0x\0\"b\"\0\n"]),
    (
        "layouts",
        &[
            "#[repr(C, packed(2))] pub struct a { pub b: [u8; 2usize], pub c: *mut d, } pub type d = ::core::ffi::c_int;\0\
           struct a { char b[2]; int *c; };\ntypedef int d;\n",
        ],
    ),
    ("cache", &["0123 1/2/3 /a/b/c d.h\n4567 new /a/a/out/e.h\n"]),
    ("ptx", &[".func (.param .b32 r) f(\n)\n{\n\tcall g;\n}\n.extern .entry a;\n.visible .entry b(\n"]),
    ("bundle", &["__CLANG_OFFLOAD_BUNDLE__\x01\0\0\0\0\0\0\0\x39\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0ab"]),
    ("opencl", &["#ifndef A\n#define A /* \n */ \"b\" ??/\n'c' // d\n#include <e>\n%:endif\n"]),
    ("object", &[]),
    ("rename", &["avx2\n\na_long_suffix_of_more_than_eight_letters\nb\nc\n"]),
    ("library", &["!<arch>\n", "--- !tapi-tbd\ntargets: [ arm64-macos ]\ninstall-name: /a\n", "MZ"]),
    ("version", &["release 12.4, V12.4.131", "#define A 1\n#define B (2)\n"]),
    ("script", &["/* a */ GROUP ( /lib/a.so \"b c\" AS_NEEDED ( -ld ) )\n"]),
    (
        "install",
        &["INPUT(liba.so.1 -lb)\nCflags: -DA=1\n#define A 2\n", "glibc-ld.so.cache1.1\x01\0\0\0 INPUT(liba.so.1)"],
    ),
    ("gpus", &["sm_75\nsm_90a\nsm_120\n\x009.0\n8.6\n\0gfx000\ngfx90a\n"]),
    ("program", &[PROGRAM]),
    ("tensors", &["\x38\0\0\0\0\0\0\0{\"a\":{\"dtype\":\"U8\",\"shape\":[1,2],\"data_offsets\":[0,2]}} ab"]),
];
const LIBRARY: &str = r#"
[sdk.z]
link = ["z"]
optional = true
[library.zip]
when = 'cfg(any(unix, not(has_z)))'
portable = ["a.c", { source = "b.c", when = 'cfg(check = "A")' }]
"avx2+bmi2" = "c.c"
templates = { "config.h" = true }
values = { V = "1" }
checks = { A = { header = "a.h" }, B = { function = "b", isa = "avx2" } }
options = [{ when = 'cfg(unix)', defines = { C = true } }]
[module.unary]
cuda = { source = "unary.cu", min_arch = 80 }
ptx = true
"#;
const PROGRAM: &str = r#"{"version":1,"buffers":[{"name":"x","role":"input","type":"f32","length":8},
{"name":"w","role":"packed"},{"name":"y","role":"output","type":"f32","length":4}],"nodes":[
{"name":"a","kernel":"pack_f32","arguments":{"n":2,"k":4,"transposed":0,"b":"x","return":"w"}},
{"name":"b","kernel":"gelu","device":"cpu","arguments":{"x":{"buffer":"x","offset":4,"length":4},"y":"y"}}]}"#;
const OBJECT_TARGETS: [&str; 5] =
    ["x86_64-linux-gnu", "armv7-linux-gnueabihf", "arm64-apple-darwin", "x86_64-windows-gnu", "wasm32"];
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
                        -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub struct Fuzz {
    /// Default: all of them
    #[arg(value_parser = PARSERS.map(|(name, _)| name))]
    parsers: Vec<String>,
    /// For each parser
    #[arg(long, default_value_t = 60)]
    seconds: u32,
}

impl Fuzz {
    pub fn run(self) -> Result<()> {
        let objects = repository().join("fuzz/target/objects");
        compile_seeds(&objects)?;
        let mut failed: Vec<&str> = Vec::new();
        for (name, seeds) in PARSERS {
            if !self.parsers.is_empty() && !self.parsers.iter().any(|asked| asked == name) {
                continue;
            }
            let corpus = repository().join("fuzz/target/corpus").join(name);
            fs::create_dir_all(&corpus)?;
            let seeds =
                if name == "manifest" { tables_of(seeds) } else { seeds.iter().map(|it| it.to_string()).collect() };
            for (index, seed) in seeds.iter().enumerate() {
                fs::write(corpus.join(format!("seed-{index}")), seed)?;
            }
            let mut command = shell::cargo(&["run", "--quiet", "--release", "--manifest-path=fuzz/Cargo.toml"]);
            // Naming the target keeps the coverage flags away from build scripts.
            command.args(["--target", &Target::current().triple, "--"]).arg(&corpus);
            if ["object", "library"].contains(&name) {
                command.arg(&objects);
            }
            command.arg(format!("-max_total_time={}", self.seconds));
            command.arg(format!("-artifact_prefix=fuzz/target/{name}-"));
            command.args(["-timeout=10", "-verbosity=0", "-print_final_stats=1"]);
            command.env("RUSTFLAGS", COVERAGE).env("FUZZ_PARSER", name).env("FUZZ_OBJECTS", &objects);
            eprintln!("== {name}");
            if shell::run(&mut command).is_err() {
                failed.push(name);
            }
        }
        ensure!(failed.is_empty(), "{} failed; each input is in fuzz/target", failed.join(", "));
        Ok(())
    }
}

/// Each paragraph of `manifests`, after the types that it names. A whole one would take a tenth of a second for each input.
fn tables_of(manifests: &[&str]) -> Vec<String> {
    let mut seeds: Vec<String> = Vec::new();
    for manifest in manifests {
        // A manifest with a slash is passed over, since it could lead out of its folder.
        let manifest = manifest.replace(['/', '\\'], "");
        let (types, tables): (Vec<&str>, Vec<&str>) = manifest.split("\n\n").partition(|it| it.starts_with("[type."));
        for table in tables {
            let signature = table.lines().find(|line| line.starts_with("signature"));
            // Only a declared type has a capital letter.
            let has_types = signature.is_some_and(|line| line.contains(char::is_uppercase));
            seeds.push(if has_types { format!("{}\n{table}", types.join("\n")) } else { table.to_owned() });
        }
    }
    seeds
}

/// An object of each format, and a shared library.
fn compile_seeds(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let source = folder.join("seed.cpp");
    fs::write(&source, "int other();\ninline int shared() { return other(); }\nint data = shared();\n")?;
    for target in OBJECT_TARGETS {
        shell::run(shell::command("clang-19", &["-c", "-target", target, "-o"]).arg(folder.join(target)).arg(&source))?;
    }
    shell::run(
        shell::command("clang-19", &["-shared", "-fPIC", "-Wl,-soname,a,-n", "-nostdlib", "-o"])
            .arg(folder.join("so"))
            .arg(&source),
    )
}
