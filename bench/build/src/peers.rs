//! The peers' build descriptions. They are made from kernwright's own commands, so compiler and flags are the same.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

/// With this variable set, the `cc` script does nothing.
pub const SKIP_COMPILES: &str = "BENCH_SKIP_COMPILES";

/// Sources that share one command.
pub struct Compile {
    program: String,
    flags: Vec<String>,
    sources: Vec<String>,
}

pub fn read_compiles(database: &Path) -> Result<Vec<Compile>> {
    let mut compiles: Vec<Compile> = Vec::new();
    for entry in serde_json::from_slice::<Vec<Value>>(&std::fs::read(database)?)? {
        let arguments: Vec<String> = serde_json::from_value(entry.get("arguments").context("no arguments")?.clone())?;
        let [program, flags @ .., _, source] = &arguments[..] else { bail!("{arguments:?} is not a compile") };
        match compiles.iter_mut().find(|known| known.program == *program && known.flags == flags) {
            Some(known) => known.sources.push(source.clone()),
            None => {
                compiles.push(Compile { program: program.clone(), flags: flags.into(), sources: vec![source.clone()] })
            }
        }
    }
    Ok(compiles)
}

/// The body of a build script with a `cc::Build` for each set of flags, as projects write them.
pub fn cc_script(compiles: &[Compile]) -> String {
    let mut script = format!(
        "println!(\"cargo::rerun-if-changed=c\");\nif std::env::var_os({SKIP_COMPILES:?}).is_some() {{ return; }}\n"
    );
    for (index, Compile { program, flags, sources }) in compiles.iter().enumerate() {
        script += &format!(
            "cc::Build::new().compiler({program:?}).no_default_flags(true).warnings(false)\
             .flags({flags:?}).files({sources:?}).compile(\"part{index}\");\n"
        );
    }
    script
}

/// With a `precompiled` header, all the sources have one command.
pub fn cmake_lists(compiles: &[Compile], precompiled: Option<&str>) -> String {
    let mut lists = "cmake_minimum_required(VERSION 3.23)\n".to_owned();
    lists.extend(compiles.first().map(|first| format!("set(CMAKE_C_COMPILER {:?})\n", first.program)));
    lists += "project(subject C ASM)\nadd_library(subject STATIC)\n";
    for Compile { flags, sources, .. } in compiles {
        // Ninja runs the compiler one folder down.
        let flags = flags.join(";").replace("-Ic", "-I../c");
        let sources = sources.join(" ");
        lists += &format!("target_sources(subject PRIVATE {sources})\n");
        lists += &match precompiled {
            None => format!("set_source_files_properties({sources} PROPERTIES COMPILE_OPTIONS {flags:?})\n"),
            Some(header) => format!(
                "target_compile_options(subject PRIVATE {flags:?})\ntarget_precompile_headers(subject PRIVATE <{header}>)\n"
            ),
        };
    }
    lists
}
