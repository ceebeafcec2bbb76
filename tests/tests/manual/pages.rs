//! The examples of the README and the reference, and every link.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright::{Machine, Manifest};
use kernwright_tests::{Downstream, code_blocks, files_in, installed, path_with, readme_example, repository, run};

/// Makes a Cargo command use the oldest Rust that the published crates support.
fn oldest_cargo(folder: &Path, args: &[&str]) -> Command {
    let tools = installed("rust-1.85").join("bin");
    let mut cargo = Downstream::outside_cargo(tools.join("cargo"));
    cargo.args(args).current_dir(folder).env("PATH", path_with(&tools)).env("RUSTC", tools.join("rustc"));
    cargo.env("CARGO_TARGET_DIR", repository().join("target/oldest"));
    cargo
}

#[test]
#[ignore = "needs Rust 1.85"]
fn the_readme_example_works_with_the_oldest_rust() {
    let user = readme_example("readme_example");
    run(&mut oldest_cargo(user.root(), &["run"])).succeeds().never_says("warning").says("300, by ");
    run(&mut oldest_cargo(user.root(), &["test"])).succeeds().says("kernwright-check: count portable passed");
}

#[test]
#[ignore = "needs Rust 1.85"]
fn every_published_crate_compiles_with_the_oldest_rust() {
    assert!(fs::read_to_string(repository().join("Cargo.toml")).unwrap().contains("rust-version = \"1.85\""));
    let check = ["check", "--locked", "--workspace", "--exclude=kernwright-tests", "--exclude=xtask"];
    let metadata = run(&mut oldest_cargo(repository(), &["metadata", "--no-deps", "--format-version=1"])).succeeds();
    let mut features: Vec<String> = Vec::new();
    for package in metadata.json_lines()[0]["packages"].as_array().unwrap().iter().filter(|it| it["publish"].is_null())
    {
        // These two crates themselves need a later Rust.
        for feature in
            package["features"].as_object().unwrap().keys().filter(|name| *name != "cudarc" && *name != "opencl3")
        {
            features.push(format!("--features={}/{feature}", package["name"].as_str().unwrap()));
        }
    }
    // This spares the C compiles, and the SDKs that some features need.
    run(oldest_cargo(repository(), &check).args(features).env("DOCS_RS", "1")).succeeds();
}

#[test]
fn the_readme_example_builds_runs_and_tests() {
    let user = readme_example("readme_example");
    user.cargo(&["build"]).succeeds().never_says("warning");
    run(&mut Downstream::outside_cargo(user.binary())).succeeds().says("300, by ");
    user.cargo(&["test"]).succeeds().says("kernwright-check: count portable passed");
}

#[test]
fn the_manifest_references_tables_are_accepted() {
    let folder = tempfile::tempdir().unwrap();
    let tables =
        ["docs/manifest.md", "docs/signatures.md", "docs/builds.md"].map(|page| code_blocks(page, &["toml"])).concat();
    assert!(tables.len() >= 5);
    fs::write(folder.path().join("kernels.toml"), tables.concat()).unwrap();
    let plan = Manifest::read(folder.path().join("kernels.toml"))
        .unwrap()
        .plan(&Machine::fixture(folder.path()).var("DOCS_RS", "1"));
    assert!(plan.unwrap().to_string().contains("kernel multiply"));
}

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "docs/guide", "build-support", "kernels-c", "platforms", "probes", "runtime"];
    folders.iter().flat_map(|folder| files_in(&repository().join(folder), ".md")).collect()
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The names that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let mut anchors: Vec<String> = Vec::new();
    for heading in prose(page).lines().filter(|line| line.starts_with('#')) {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        anchors.push(words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""));
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken: Vec<String> = Vec::new();
    for page in pages() {
        for rest in prose(&page).split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_whole = target.exists() && (heading.is_empty() || anchors(&target).iter().any(|it| it == heading));
            if !is_whole && !link.contains("://") {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
