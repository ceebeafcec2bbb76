//! One tool's own copy of a project, built again and again, with each result run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::Scenario;
use crate::peers::{self, Compile};
use crate::process::{Cost, command, repository, run, write, write_package};
use crate::project::Project;

/// The last act of both build scripts. It shows that the script ran, and its peak memory.
const KEEP_STATUS: &str = r#"std::fs::write("status", std::fs::read("/proc/self/status").unwrap()).unwrap();"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Kernwright,
    Cc,
    Cmake,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernwright => "kernwright",
            Self::Cc => "cc",
            Self::Cmake => "cmake",
        }
    }
}

pub struct Builder {
    pub tool: Tool,
    /// What the code that was last built computed.
    pub answer: String,
    project: Project,
    folder: PathBuf,
    edits: usize,
    is_built: bool,
}

impl Builder {
    /// A peer is set up to make exactly `compiles`.
    pub fn new(tool: Tool, project: Project, parent: &Path, compiles: &[Compile]) -> Result<Self> {
        let folder = parent.join(tool.name());
        project.write(&folder)?;
        project.edit(&folder, Scenario::Edit, 0)?;
        write(&folder.join("main.c"), include_str!("../programs/main.c"))?;
        let package = |dependency: &str, script: &str, library: &str| {
            write(&folder.join("build.rs"), &format!("fn main() {{\n{script}\n{KEEP_STATUS}\n}}\n"))?;
            write(&folder.join("src/lib.rs"), library)?;
            write_package(&folder, &format!("[build-dependencies]\n{dependency}"))
        };
        match tool {
            Tool::Kernwright => package(
                &format!("kernwright.path = {:?}", repository().join("build-support")),
                "kernwright::build();",
                r#"include!(concat!(env!("OUT_DIR"), "/kernels.rs"));"#,
            )?,
            Tool::Cc => package(r#"cc = { version = "1", features = ["parallel"] }"#, &peers::cc_script(compiles), "")?,
            Tool::Cmake => {
                write(&folder.join("CMakeLists.txt"), &peers::cmake_lists(compiles, project.precompiled_header()))?;
                run(command("cmake", &folder).args(["-GNinja", "-Btarget"]))?;
            }
        }
        Ok(Self { tool, answer: String::new(), project, folder, edits: 0, is_built: false })
    }

    /// Brings `scenario` about, and times the build that follows.
    pub fn measure(&mut self, scenario: Scenario) -> Result<Cost> {
        self.prepare(scenario)?;
        let status = self.folder.join("status");
        let script_ran_at = || status.metadata().and_then(|status| status.modified()).ok();
        let before = script_ran_at();
        let cost = self.build()?;
        ensure!(scenario != Scenario::Unchanged || script_ran_at() == before, "an unchanged build ran its script");
        self.check().with_context(|| format!("{} built {} wrongly", self.tool.name(), self.project.name()))?;
        Ok(cost)
    }

    fn prepare(&mut self, scenario: Scenario) -> Result<()> {
        let cargo = || command(env!("CARGO"), &self.folder);
        match (scenario, self.tool) {
            (Scenario::All, Tool::Cmake) => drop(run(command("ninja", &self.folder).args(["-Ctarget", "clean"]))?),
            (Scenario::Cold, _) => drop(run(cargo().arg("clean"))?),
            // `cc` keeps nothing from one run to the next, so only its script need be built beforehand.
            (Scenario::Edit, Tool::Cc) if !self.is_built => {
                run(cargo().args(["build", "--release", "--offline"]).env(peers::SKIP_COMPILES, "1"))?;
            }
            _ if !self.is_built => drop(self.build()?),
            _ => {}
        }
        if scenario == Scenario::All && self.tool != Tool::Cmake {
            run(command(env!("CARGO"), &self.folder).args(["clean", "--release", "--offline", "-psubject"]))?;
        }
        if matches!(scenario, Scenario::Edit | Scenario::Header) {
            self.edits += 1;
            self.project.edit(&self.folder, scenario, self.edits)?;
        }
        Ok(())
    }

    fn build(&mut self) -> Result<Cost> {
        self.is_built = true;
        let (program, args): (&str, &[&str]) = match self.tool {
            Tool::Cmake => ("ninja", &["-Ctarget"]),
            Tool::Kernwright | Tool::Cc => (env!("CARGO"), &["build", "--release", "--offline"]),
        };
        Ok(run(command(program, &self.folder).args(args))?.0)
    }

    fn outputs(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let target = glob::Pattern::escape(&self.folder.join("target").to_string_lossy());
        Ok(glob::glob(&format!("{target}/**/{pattern}"))?.collect::<Result<_, _>>()?)
    }

    /// Links the archives into a program, which must show the last edit.
    fn check(&mut self) -> Result<()> {
        let mut link = command("cc", &self.folder);
        link.args(["main.c", "check.c", "-o", "check", "-Wl,--start-group"]).args(self.outputs("lib*.a")?);
        run(link.args(["-Wl,--end-group", "-lm"]))?;
        let (_, printed) = run(&mut command(self.folder.join("check"), &self.folder))?;
        let (edits, answer) = printed.split_once(' ').context("the check printed no answer")?;
        ensure!(edits == self.edits.to_string(), "the library has edit {edits}, not {}", self.edits);
        self.answer = answer.to_owned();
        Ok(())
    }

    /// The commands that kernwright ran.
    pub fn compiles(&self) -> Result<Vec<Compile>> {
        peers::read_compiles(self.outputs("compile_commands.json")?.first().context("nothing was built")?)
    }

    pub fn has_precompiled_header(&self) -> Result<bool> {
        Ok(!self.outputs("*.gch")?.is_empty())
    }

    /// The peak resident memory of the build script's last run, without its compilers.
    pub fn script_peak_kib(&self) -> Result<u64> {
        let status = fs::read_to_string(self.folder.join("status"))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak in the status")?;
        Ok(peak.trim_end_matches("kB").trim().parse()?)
    }
}
