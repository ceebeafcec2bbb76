//! What the user wrote is what is built.

use kernwright_tests::{Project, holds};

/// Each compile of the manifest, as its source and the flags that start with one of `starts`.
fn compiles(manifest: &str, starts: &[&str]) -> Vec<String> {
    let files = [("kernels.toml", manifest), ("c/a.c", ""), ("c/b_fast.c", ""), ("inner/x.h", ""), ("outer/x.h", "")];
    let project = Project::new(&files);
    let machine = project.fixture().var("CFLAGS", "-I/ambient");
    let commands = project.manifest().unwrap().plan(&machine).unwrap().compile_commands();
    let commands: Vec<serde_json::Value> = serde_json::from_str(&commands).unwrap();
    let describe = |command: &serde_json::Value| {
        let words = command["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let flags: Vec<&str> = words.filter(|word| starts.iter().any(|start| word.starts_with(start))).collect();
        format!("{} {}", command["file"].as_str().unwrap(), flags.join(" ")).trim().to_owned()
    };
    commands.iter().map(describe).collect()
}

#[test]
fn an_inner_option_overrides_an_outer_one() {
    let manifest = "include = 'outer'\ndefines = { A = 1, B = true }\nflags = ['-DC=1', '-D', 'D=1', '-DE', '-std=c99']\n\
                    [library.l]\ninclude = 'inner'\ndefines = { A = 2, B = false, C = 2, D = 2 }\nstandard = 'c11'\n\
                    portable = 'c/a.c'";
    let expected = "c/a.c -Iinner -Iouter -DA=2 -DC=2 -DD=2 -UB -std=c11 -DE -I/ambient";
    assert_eq!(compiles(manifest, &["-I", "-D", "D=", "-U", "-std"]), [expected]);
}

#[test]
fn a_file_is_compiled_by_the_entries_that_name_it_most_exactly() {
    let with = |source: &str, value: u32| format!("{{ source = '{source}', defines = {{ N = {value} }} }}");
    let (all, a) = ("'c/*.c'".to_owned(), "'c/a.c'".to_owned());
    for (entries, expected) in [
        ([all.clone(), with("c/a.c", 1)], &["c/b_fast.c", "c/a.c -DN=1"][..]),
        ([with("./c/a.c", 1), all.clone()], &["./c/a.c -DN=1", "c/b_fast.c"]),
        ([all.clone(), with("c/*_fast.c", 1)], &["c/a.c", "c/b_fast.c -DN=1"]),
        ([with("c/*.c", 1), with("c/a.c", 2)], &["c/b_fast.c -DN=1", "c/a.c -DN=2"]),
        ([with("c/*.c", 1), a.clone()], &["c/a.c -DN=1", "c/b_fast.c -DN=1"]),
        ([a.clone(), with("c/*.c", 1)], &["c/a.c", "c/b_fast.c -DN=1"]),
        ([with("c/a.c", 8), with("c/a.c", 16)], &["c/a.c -DN=8", "c/a.c -DN=16"]),
        ([with("c/a*", 8), with("c/a*", 16)], &["c/a.c -DN=8", "c/a.c -DN=16"]),
        ([all.clone(), a.clone()], &["c/a.c", "c/b_fast.c"]),
    ] {
        let manifest = format!("[library.l]\nportable = [{}]", entries.join(", "));
        assert_eq!(compiles(&manifest, &["-D"]), expected, "{manifest}");
    }
}

#[test]
fn a_name_that_is_no_feature_is_refused() {
    let package = "\u{feff}[features]\r\nfast-path = ['dep:hidden']\r\n[dependencies]\r\nhidden = { optional = true }\r\n\
                   [target.'cfg(unix)'.dependencies]\r\nextra = { optional = true }";
    let plan = |manifest: &str| {
        let project = Project::new(&[("Cargo.toml", package), ("kernels.toml", manifest), ("a.c", "")]);
        project.manifest().unwrap().plan(&project.fixture()).map(drop).map_err(|error| error.to_string())
    };
    let gated = |key: &str| plan(&format!("[library.l]\nportable = ['a.c', {{ source = 'a.c', {key} }}]"));
    assert_eq!([gated("feature = 'fast-path'"), gated("feature = 'extra'")], [Ok(()), Ok(())]);
    holds(&gated("feature = 'fast-pth'").unwrap_err(), &["kernels.toml:2", "no feature `fast-pth`", "`fast-path`"]);
    holds(&gated("feature = 'hidden'").unwrap_err(), &["no feature `hidden`"]);
    holds(&gated("when = 'cfg(not(feature = \"slow\"))'").unwrap_err(), &["no feature `slow`"]);
    holds(&plan("std = 'sdt'").unwrap_err(), &["no feature `sdt`"]);
    assert_eq!(plan("defines = { feature = 'x' }"), Ok(()));
}
