//! What it costs to adopt kernwright: a clean dev build of a crate with one C file.

use std::path::Path;

use anyhow::{Result, ensure};
use harness::Bench;

use crate::process::{Cost, command, repository, run, write, write_package};
use crate::record;

const ROUNDS: usize = 3;
/// The most that it may cost, as a multiple of the peer.
const MOST: f64 = 2.5;
const MAIN: &str = "unsafe extern \"C\" { safe fn one() -> i32; }\nfn main() { print!(\"{}\", one()); }\n";

pub fn compare(bench: &mut Bench, scratch: &Path) -> Result<()> {
    if !bench.wants("own_cost/1-file") {
        return Ok(());
    }
    let kernwright =
        format!("kernwright = {{ path = {:?}, default-features = false }}", repository().join("build-support"));
    let sides = [
        (scratch.join("kernwright"), kernwright.as_str(), "kernwright::build()"),
        (
            scratch.join("cc"),
            "cc = { version = '1', features = ['parallel'] }",
            "cc::Build::new().file(\"c/one.c\").compile(\"one\")",
        ),
    ];
    for (folder, dependency, call) in &sides {
        write(&folder.join("c/one.c"), "int one(void) { return 1; }\n")?;
        write(&folder.join("kernels.toml"), "[library.one]\nportable = 'c/one.c'\n")?;
        write(&folder.join("build.rs"), &format!("fn main() {{ {call}; }}\n"))?;
        write(&folder.join("src/main.rs"), MAIN)?;
        write_package(folder, &format!("[build-dependencies]\n{dependency}"))?;
    }
    let mut costs: [Vec<Cost>; 2] = Default::default();
    for _ in 0..ROUNDS {
        for ((folder, ..), costs) in sides.iter().zip(&mut costs) {
            run(command(env!("CARGO"), folder).arg("clean"))?;
            costs.push(run(command(env!("CARGO"), folder).args(["build", "--offline"]))?.0);
            let (_, printed) = run(&mut command(folder.join("target/debug/subject"), folder))?;
            ensure!(printed == "1", "{} built a wrong program", folder.display());
        }
    }
    bench.goal("own_cost_cpu", "cc", 1.0 / MOST);
    record(bench, "own_cost", "1-file", "cc", Cost::median(&costs[0]), Cost::median(&costs[1]));
    Ok(())
}
