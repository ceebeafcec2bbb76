//! What porting a real library needs: conditions, checks, templates, instruction sets and the habits of `-sys` crates.
#![cfg(target_os = "linux")]

mod checks;
mod command_line;
mod conditions;
mod from_cc;
mod isas;
mod sys_crates;

use kernwright::Machine;
use kernwright_tests::{Downstream, Project};

/// The printed plan, or the error.
fn plan(project: &Project, machine: &Machine) -> String {
    let plan = project.manifest().and_then(|manifest| manifest.plan(machine));
    plan.map_or_else(|error| error.to_string(), |plan| plan.to_string())
}

/// A program that prints `<N>`, where N is what the C function `answer` returns.
fn answering(name: &str, manifest: &str) -> Downstream {
    let user = Downstream::new(name);
    std::fs::remove_file(user.root().join("src/lib.rs")).unwrap();
    let main = "unsafe extern \"C\" { safe fn answer() -> i32; }\nfn main() { println!(\"<{}>\", answer()); }";
    user.file("kernels.toml", manifest).file("src/main.rs", main);
    user
}
