//! Crates that are planned or built in this process, and a user's activated environments.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright::{Directive, Machine};
use kernwright_tests::{Downstream, Project, installed};
pub use kernwright_tests::{holds, lacks, path_with, write_script};

/// What a developer's shell may hold that would lead a search elsewhere.
const AMBIENT: &str = "CUDA_HOME CUDA_PATH CUDA_ROOT VIRTUAL_ENV CONDA_PREFIX NVCC_CCBIN NVCC_PREPEND_FLAGS CUDAARCHS \
                       CUDA_COMPUTE_CAP HEXAGON_SDK_ROOT HEXAGON_TOOLS_ROOT QNN_SDK_ROOT ONEAPI_ROOT CMPLR_ROOT";

/// A [`Project`] that no SDK of the developer's shell reaches, and whose results are text.
pub struct Sources(Project);

impl Sources {
    pub fn new(manifest: &str, files: &[(&str, &str)]) -> Self {
        let project = Project::named("my cräte's #1, $HOME", files);
        project.write("kernels.toml", manifest);
        Self(project)
    }

    pub fn root(&self) -> PathBuf {
        self.0.root().to_owned()
    }

    pub fn write(&self, path: &str, text: &str) {
        self.0.write(path, text);
    }

    /// The printed plan, or the error.
    pub fn plan(&self, machine: &Machine) -> String {
        let plan = self.0.manifest().and_then(|manifest| manifest.plan(machine));
        plan.map_or_else(|error| machine.mask(&error.to_string()), |plan| plan.to_string())
    }

    /// This computer, with `OUT_DIR` where Cargo would put it.
    pub fn machine(&self) -> Machine {
        AMBIENT
            .split_whitespace()
            .fold(Machine::real(), |machine, name| machine.var(name, ""))
            .var("OUT_DIR", self.out(""))
    }

    pub fn out(&self, path: &str) -> PathBuf {
        self.root().join("target/out").join(path).components().collect()
    }

    /// What Cargo would be told, or the error.
    pub fn build(&self, machine: &Machine) -> Result<String, String> {
        let lines = |directives: Vec<Directive>| directives.iter().map(|line| format!("{line}\n")).collect();
        self.0.build_on(machine).map(lines).map_err(|error| error.to_string())
    }

    #[track_caller]
    pub fn builds(&self, machine: &Machine) -> String {
        self.build(machine).unwrap_or_else(|error| panic!("{error}"))
    }

    /// How many compiles and links the last build ran, and how many it took from the cache.
    pub fn compiled_and_reused(&self) -> (usize, usize) {
        let record = fs::read_to_string(self.out("records/kernwright.txt")).unwrap();
        let count = |word: &str| record.lines().filter(|line| line.starts_with(word)).count();
        (count("compiled"), count("reused"))
    }
}

pub fn bytes_as_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

/// `cargo build` in a shell where the pip or conda environment `name` is active, or none.
pub fn cargo_build(app: &Downstream, name: Option<&str>) -> Command {
    let mut cargo = app.command(&["build"]);
    for name in AMBIENT.split_whitespace() {
        cargo.env_remove(name);
    }
    if let Some(name) = name {
        let variable = if name.starts_with("pip") { "VIRTUAL_ENV" } else { "CONDA_PREFIX" };
        cargo.env(variable, installed(name)).env("PATH", path_with(&installed(name).join("bin")));
    }
    cargo
}

/// A crate with no kernels of its own to include, whose binary prints `expression`.
pub fn app(name: &str, manifest: &str, declarations: &str, expression: &str) -> Downstream {
    let app = Downstream::new(name);
    let main = format!("fn main() {{\n    println!(\"{{:?}}\", {}::answer());\n}}\n", name.replace('-', "_"));
    let library = format!("{declarations}\npub fn answer() -> impl std::fmt::Debug {{\n    {expression}\n}}\n");
    app.file("kernels.toml", manifest).file("src/lib.rs", library).file("src/main.rs", main);
    app
}
