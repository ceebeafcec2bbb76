//! A user's shell, and a device with an emulated DSP.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright::Machine;
use kernwright_tests::{Downstream, Outcome, Project, cargo_kernwright, installed, run};

pub const ARM: &str = "aarch64-unknown-linux-gnu";
/// What a developer's shell may hold that would lead a search elsewhere.
const AMBIENT: [&str; 8] = [
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "HEXAGON_SDK_ROOT",
    "HEXAGON_TOOLS_ROOT",
    "QNN_SDK_ROOT",
    "QAIRT_SDK_ROOT",
    "DSP_LIBRARY_PATH",
    "ADSP_LIBRARY_PATH",
];

pub fn clean(mut command: Command) -> Command {
    for name in AMBIENT {
        command.env_remove(name);
    }
    command
}

pub fn kernwright(args: &[&str]) -> Command {
    let mut command = clean(Downstream::outside_cargo(cargo_kernwright()));
    command.args(args).env("CARGO_TARGET_DIR", Downstream::target_dir());
    command
}

/// This computer, with `OUT_DIR` in `project`.
pub fn machine(project: &Project) -> Machine {
    AMBIENT
        .iter()
        .fold(Machine::real(), |machine, name| machine.var(name, ""))
        .var("OUT_DIR", project.root().join("out"))
}

/// The error of a build in this process, if it has one.
pub fn build(project: &Project, machine: &Machine) -> Result<(), String> {
    project.build_on(machine).map(drop).map_err(|error| error.to_string())
}

/// The folder of the libcdsprpc whose DSP is emulated.
pub fn bridge() -> PathBuf {
    run(&mut kernwright(&["setup", "hexagon-dsp"])).succeeds();
    installed("hexagon-rpc")
}

/// Debian's libcdsprpc.
pub fn real_library_folder() -> PathBuf {
    installed("fastrpc").join("usr/lib/aarch64-linux-gnu")
}

/// Runs an AArch64 program as on a device, with the files of `stage`, and with FastRPC from `libraries`.
pub fn on_device(program: &Path, stage: &Path, libraries: impl AsRef<OsStr>) -> Command {
    let mut command = clean(Downstream::outside_cargo("sh"));
    command.arg(stage.join("with-stage.sh")).args(["qemu-aarch64", "-L"]).arg(installed("fastrpc-libc")).arg(program);
    command.env("LD_LIBRARY_PATH", libraries).env("QEMU_CPU", "neoverse-n1");
    command
}

/// The stage of the last crate that Cargo built, from its messages in JSON.
pub fn stage_of(built: &Outcome) -> PathBuf {
    let mut folders = built.json_lines().into_iter().filter_map(|line| Some(PathBuf::from(line["out_dir"].as_str()?)));
    folders.rfind(|folder| folder.join("stage").is_dir()).expect("a crate with a stage").join("stage")
}
