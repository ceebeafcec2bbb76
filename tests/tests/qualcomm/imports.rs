//! What a DSP library imports is checked against what real loaders export.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kernwright_tests::{Project, files_in, holds, installed, lacks, repository, run};

use crate::support::*;

const BOARDS: [(&str, &str); 3] = [
    ("68", "qcm6490/Thundercomm/RB3gen2"),
    ("73", "sa8775p/Qualcomm/SA8775P-RIDE"),
    ("79", "sm8750/Qualcomm/SM8750-MTP"),
];

fn loader(board: &str) -> PathBuf {
    installed("dsp-loaders").join("usr/share/hexagon-dsp").join(board).join("dsp/cdsp/fastrpc_shell_unsigned_3")
}

#[test]
#[ignore = "needs real DSPs' loaders, and readelf"]
fn each_name_that_is_taken_for_granted_is_exported() {
    let list = fs::read_to_string(repository().join("build-support/templates/hexagon/exports.txt")).unwrap();
    for (version, board) in BOARDS {
        let table = run(Command::new("readelf").args(["-D", "-sW"]).arg(loader(board))).succeeds().stdout;
        let defined = table.lines().filter(|line| !line.contains(" UND "));
        let exported: BTreeSet<&str> = defined.filter_map(|line| line.split(' ').next_back()).collect();
        let groups = list.split('[').skip(1).filter_map(|group| group.split_once(']'));
        let ours = groups.filter(|(versions, _)| versions.contains(version));
        let listed: BTreeSet<&str> = ours.flat_map(|(_, names)| names.split_whitespace()).collect();
        assert!(listed.len() > 1700);
        assert_eq!(Vec::from_iter(listed.difference(&exported)), [] as [&&str; 0], "v{version}");
    }
}

fn library(keys: &str, source: &str) -> Project {
    Project::new(&[("kernels.toml", &format!("[library.ops]\nhexagon = 'ops.c'\n{keys}")), ("ops.c", source)])
}

#[test]
#[ignore = "needs real DSPs' loaders, clang and lld"]
fn a_missing_symbol_is_a_build_error() {
    let source = "int HAP_mmap2(void), helper(void), HAP_perf_get_time_us(void);\n\
                  __attribute__((weak)) int maybe(void);\n\
                  int ops(void) { return HAP_mmap2() + helper() + HAP_perf_get_time_us() + maybe(); }";
    let project = library("", source);
    let error = build(&project, &machine(&project)).unwrap_err();
    holds(&error, &["could not load stage/libops.so: nothing defines `HAP_mmap2`, `helper`\n", "a v68 DSP"]);
    assert!(!project.root().join("out/stage/libops.so").exists());

    let newer = machine(&project).var("KERNWRIGHT_HEXAGON_ARCHITECTURES", "73");
    let own = machine(&project).var("KERNWRIGHT_HEXAGON_LOADER", loader(BOARDS[2].1));
    for machine in [newer, own] {
        holds(&build(&project, &machine).unwrap_err(), &["nothing defines `helper`\n"]);
    }
    let wrong = machine(&project).var("KERNWRIGHT_HEXAGON_LOADER", project.root().join("ops.c"));
    holds(&build(&project, &wrong).unwrap_err(), &["ops.c, which is not a DSP's loader"]);

    let project = library("hexagon_imports = ['helper', 'HAP_mm*']", source);
    build(&project, &machine(&project)).unwrap();
}

#[test]
#[ignore = "needs clang and lld"]
fn llvm_sees_headers_for_what_the_dsp_has_and_none_of_the_hosts() {
    let folder = repository().join("build-support/templates/hexagon/libc");
    let (mut source, mut functions) = (String::new(), Vec::<String>::new());
    for header in files_in(&folder, ".h") {
        source += &format!("#include <{}>\n", header.file_name().unwrap().display());
        let text = fs::read_to_string(header).unwrap();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let before_brackets = line.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
            let names = before_brackets.filter_map(|part| part.rsplit([' ', '*', ')']).next());
            functions.extend(names.filter(|name| name.starts_with(char::is_alphabetic)).map(String::from));
        }
    }
    assert!(functions.len() > 100, "{functions:?}");
    let project = library("", &format!("{source}void *const all[] = {{{}}};", functions.join(", ")));
    for version in ["68", "73"] {
        build(&project, &machine(&project).var("KERNWRIGHT_HEXAGON_ARCHITECTURES", version)).unwrap();
    }
    let project = library("", "#include <unistd.h>");
    let error = build(&project, &machine(&project)).unwrap_err();
    holds(&error, &["'unistd.h' file not found"]);
    lacks(&error, &["/usr/include"]);
}
