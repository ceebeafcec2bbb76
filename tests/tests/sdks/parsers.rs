//! Properties of what is parsed: versions, triples and library headers.

use std::process::Command;

use kernwright_probes::object::{Depth, Object};
use kernwright_probes::{Binary, Description, ObjectFormat, Request, Target, Version};
use kernwright_tests::{Project, holds, run};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::layouts::*;

/// No two of these can use one library.
const TARGETS: [&str; 16] = [
    LINUX,
    ARM,
    WINDOWS,
    "aarch64-apple-darwin",
    "aarch64-pc-windows-msvc",
    "aarch64_be-unknown-linux-gnu",
    "armv7-unknown-linux-gnueabi",
    "armv7-unknown-linux-gnueabihf",
    "hexagon-unknown-linux-musl",
    "i686-unknown-linux-gnu",
    "riscv64gc-unknown-linux-gnu",
    "s390x-unknown-linux-gnu",
    "wasm32-wasip1",
    "x86_64-apple-darwin",
    "x86_64-unknown-linux-gnux32",
    "x86_64-unknown-linux-musl",
];

fn library(target: &str, name: &str) -> Vec<u8> {
    let (_folder, tree) = computer();
    std::fs::read(tree.target(target).library(name).path(name)).unwrap()
}

#[test]
fn a_library_suits_its_own_target_and_no_other() {
    for built in TARGETS {
        for wanted in TARGETS.map(Target::from_triple) {
            let verdict = Binary::parse(&library(built, "libx.so")).unwrap().check(&wanted);
            assert_eq!(verdict.is_ok(), built == wanted.triple, "{built} for {}: {verdict:?}", wanted.triple);
        }
        assert_eq!(Binary::parse(&library(built, "libx.a")).unwrap().check(&Target::from_triple(built)), Ok(()));
    }
    assert_eq!(Binary::read(&std::env::current_exe().unwrap()).unwrap().check(&Target::current()), Ok(()));
}

#[test]
fn a_triple_is_read_as_rustc_reads_it() {
    let others = [
        ANDROID,
        "armv7-linux-androideabi",
        "x86_64-pc-windows-gnu",
        "thumbv7em-none-eabihf",
        "wasm32-unknown-unknown",
    ];
    for triple in TARGETS.iter().chain(&others) {
        let target = Target::from_triple(triple);
        let cfgs = run(Command::new("rustc").args(["--print", "cfg", "--target", triple])).succeeds().stdout;
        for line in cfgs
            .lines()
            .filter(|line| !["debug_", "panic", "target_has", "target_feature"].iter().any(|it| line.starts_with(it)))
        {
            let (key, value) =
                line.split_once('=').map_or((line, None), |(key, value)| (key, Some(value.trim_matches('"'))));
            assert!(target.has_cfg(key, value), "{triple} should have {line}: {target:?}");
        }
    }
}

#[test]
fn a_damaged_pc_file_is_named() {
    let (_folder, tree) = computer();
    let tree = tree.library("/sdk/lib/libfoo.so").file("/sdk/lib/pkgconfig/foo.pc", "Cflags: -DA\0\0\n");
    let request = Request::described(Description::new("foo")).link(["foo"]);
    let error = request.plan(&tree.machine().var("KERNWRIGHT_FOO_ROOT", "/sdk")).err().unwrap();
    holds(&error.to_string(), &["the `.pc` file of foo at ", "holds a NUL character", "install it again"]);
}

#[test]
fn a_version_macro_may_follow_a_byte_order_mark() {
    assert_eq!(Version::from_macros("\u{feff}#define V 4\r\n", &["V"]), Version::find_in("4"));
}

#[test]
#[cfg(all(target_os = "linux", target_endian = "little", target_pointer_width = "64"))]
fn an_object_whose_symbol_is_in_no_section_is_refused() {
    const SIZE: u64 = 0x5a5a;
    let project = Project::new(&[("a.c", &format!("static char hidden[{SIZE}]; char *at(void) {{ return hidden; }}"))]);
    run(Command::new("cc").args(["-c", "a.c"]).current_dir(project.root())).succeeds();
    let mut bytes = std::fs::read(project.path("a.o")).unwrap();
    assert!(Object::read(ObjectFormat::Elf, &bytes, Depth::Whole).is_some());
    // A symbol ends with the number of its section, its value and its size.
    let size = bytes.windows(8).position(|word| word == SIZE.to_le_bytes()).unwrap();
    bytes[size - 10] = 200;
    assert_eq!(Object::read(ObjectFormat::Elf, &bytes, Depth::Whole), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_library_is_an_answer_and_never_a_panic(
        target in prop::sample::select(&TARGETS[..]),
        name in prop::sample::select(&["libOpenCL.so", "libOpenCL.a", "OpenCL.lib"][..]),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..12),
        length in prop::option::of(any::<prop::sample::Index>()),
    ) {
        let mut bytes = library(target, name);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(length.map_or(bytes.len(), |length| length.index(bytes.len())));
        let (folder, tree) = computer();
        let tree = tree.opencl_headers("/include", "3.0").file(&format!("/lib/{name}"), &bytes);
        let machine = tree.machine().host(target).var("OPENCL_ROOT", "/").var("OUT_DIR", folder.path());
        let plan = Request::new("opencl").link(["OpenCL"]).plan(&machine);
        prop_assert!(Binary::parse(&bytes).is_ok() || plan.is_err());
        if let Err(error) = plan.and_then(|plan| plan.write()) {
            prop_assert!(!error.helps().is_empty(), "{error}");
        }
    }

    #[test]
    fn a_linker_script_is_read_however_it_is_laid_out(gap in "[ \t\r\n,]{1,3}", remark in "[^*]{0,40}", noise in "\\PC{0,40}") {
        let (_folder, tree) = computer();
        let tree = tree.opencl_headers("/include", "3.0").library("/lib/libreal.so.1").library("/lib/libextra.so");
        let links = |script: String| {
            let machine = tree.clone().file("/lib/libOpenCL.so", script).machine().var("OPENCL_ROOT", "/");
            let plan = Request::new("opencl").link(["OpenCL"]).plan(&machine).ok()?;
            Some(plan.link?.links.into_iter().map(|link| link.library.path).collect::<Vec<_>>())
        };
        let script = format!("/*{remark}*/ OUTPUT_FORMAT(a){gap}GROUP({gap}libreal.so.1{gap}AS_NEEDED(-lextra){gap})");
        prop_assert_eq!(links(script), Some(vec![tree.path("/lib/libreal.so.1"), tree.path("/lib/libextra.so")]));
        prop_assert_eq!(links(format!("INPUT({noise}")), None);
    }

    #[test]
    fn versions_compare_by_number(a in prop::collection::vec(0..300u64, 1..5), b in prop::collection::vec(0..300u64, 1..5)) {
        let read = |numbers: &[u64]| {
            let dotted: Vec<String> = numbers.iter().map(|number| format!("{number:02}")).collect();
            Version::find_in(&format!("release V{}.-beta 7", dotted.join("."))).unwrap()
        };
        prop_assert_eq!(read(&a).cmp(&read(&b)), a.cmp(&b));
    }

    #[test]
    fn a_version_macro_is_found_among_any_text(noise in "[^#]{0,80}", number in any::<u32>(), end in "(\r?\n)?") {
        let header = format!("{noise}\n#define V_OLD 1\n// #define V 2\n#if V > 3\n# define\tV  ({number}u) /* 4 */{end}");
        prop_assert_eq!(Version::from_macros(&header, &["V"]).map(|version| version.number(0)), Some(number.into()));
    }
}
