//! Files that were written for an earlier release still work. Those under `tests/stored/` are never edited.

use std::path::PathBuf;

use kernwright::{Machine, Manifest};
use kernwright_tests::{Downstream, cargo_kernwright, copy_folder, files_in, holds, repository, run};

const INCLUDE: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));\n";

fn stored(folder: &str) -> PathBuf {
    repository().join("tests/stored/0.1.0").join(folder)
}

/// A program made of a stored folder, more `dependencies` and the body of `main`.
fn program(folder: &str, dependencies: &str, main: &str) -> Downstream {
    let user = Downstream::new(&format!("stored_{folder}"));
    copy_folder(&stored(folder), user.root());
    std::fs::remove_file(user.root().join("src/lib.rs")).unwrap();
    user.cargo_toml(&format!("[build-dependencies]\nkernwright = {{ path = '$REPO/build-support' }}\n{dependencies}"));
    user.file("src/main.rs", format!("{INCLUDE}fn main() -> impl std::process::Termination {{ {main} }}"));
    user
}

#[test]
fn manifests_are_planned() {
    for (folder, kernel) in
        [("kernels", "gemm_q4"), ("minilm", "attention"), ("wrappers", "gather"), ("devices", "axpy")]
    {
        let folder = stored("manifests").join(folder);
        let machine = Machine::fixture(&folder).var("DOCS_RS", "1");
        let plan = Manifest::read(folder.join("kernels.toml")).and_then(|manifest| manifest.plan(&machine));
        holds(&plan.unwrap_or_else(|error| panic!("{error}")).to_string(), &[&format!("kernel {kernel}")]);
    }
}

#[test]
fn platform_files_are_read() {
    let user = Downstream::new("stored_platforms");
    copy_folder(&stored("platforms"), &user.root().join(".kernwright/platforms"));
    let mut command = Downstream::outside_cargo(cargo_kernwright());
    let listed = run(command.args(["platforms", "--json"]).current_dir(user.root())).succeeds().json_lines();
    for file in files_in(&stored("platforms"), ".toml") {
        let name = file.file_stem().unwrap().to_str().unwrap();
        assert!(name.starts_with('_') || listed.iter().any(|line| line["platform"] == name), "{name}");
    }
}

#[test]
fn a_program_file_gives_its_expected_outputs() {
    let runtime = "[dependencies]\nkernwright-runtime = { path = '$REPO/runtime' }\n";
    let user = program("runner", runtime, "kernwright_runtime::Runner::new().table(&TABLE).main()");
    let (inputs, expected) = ("programs/score.inputs.safetensors", "programs/score.expected.safetensors");
    user.cargo(&["run", "--", "programs/score.json", "--inputs", inputs, "--expect", expected])
        .succeeds()
        .says("matches");
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
fn a_targets_committed_bindings_are_current() {
    let main = "let block = ffi::codec_block { tag: 2, values: [10; 4], mode: 0 };
                println!(\"<{}>\", unsafe { ffi::codec_sum(&block, std::ptr::null(), std::ptr::null_mut()) })";
    program("codec", "", main).cargo(&["run"]).succeeds().says("<42>");
}

#[test]
fn a_published_crates_sources_build_with_bindings_for_any_target() {
    let main = "let (mut hasher, mut hash) = (std::mem::MaybeUninit::uninit(), [0u8; 4]);
                unsafe {
                    ffi::blake3_hasher_init(hasher.as_mut_ptr());
                    ffi::blake3_hasher_finalize(hasher.as_ptr(), hash.as_mut_ptr(), 4);
                }
                println!(\"{hash:x?}\")";
    let user = program("blake3", "blake3 = { version = '=1.8.9', features = ['pure'] }\n", main);
    user.cargo(&["run"]).succeeds().says("[af, 13, 49, b9]");
}
