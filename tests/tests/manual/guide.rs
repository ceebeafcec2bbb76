//! Each recipe of the guide, followed from its own text.

use kernwright_tests::{files_in, installed, repository};

use crate::reader::Reader;

#[test]
#[ignore = "needs the registry and libbz2"]
fn a_sys_crate_is_ported() {
    Reader::new().follow("sys-crate.md");
}

#[test]
#[ignore = "needs a CPU with AVX2"]
fn a_kernel_is_written_and_checked() {
    Reader::new().follow("kernel.md");
}

#[test]
#[ignore = "needs CUDA from pip"]
fn cuda_code_is_shipped() {
    Reader::new().var("KERNWRIGHT_CUDA_ROOT", installed("pip-cu13")).follow("cuda.md");
}

#[test]
#[ignore = "needs the emulated DSP"]
fn a_kernel_runs_on_the_dsp() {
    Reader::new().follow("dsp.md");
}

#[test]
#[ignore = "needs the cross toolchains and QEMU"]
fn other_platforms_are_tested() {
    Reader::new().follow("ci.md");
}

#[test]
#[ignore = "needs binutils"]
fn a_binary_is_shipped() {
    Reader::new().follow("binary.md");
}

#[test]
#[ignore = "needs zlib"]
fn a_build_says_why() {
    Reader::new().follow("why.md");
}

#[test]
fn every_recipe_is_listed_and_followed() {
    let list = std::fs::read_to_string(repository().join("docs/guide/README.md")).unwrap();
    for page in files_in(&repository().join("docs/guide"), ".md") {
        let name = page.file_name().unwrap().to_str().unwrap();
        if name != "README.md" {
            assert!(list.contains(&format!("]({name})")), "the guide does not list {name}");
            assert!(include_str!("guide.rs").contains(&format!("follow(\"{name}\")")), "no test follows {name}");
        }
    }
}
