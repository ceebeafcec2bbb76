//! From a manifest and a machine to a plain description of the build. Nothing here writes an output.

mod bindings;
mod detection;
pub(crate) mod flags;
mod folders;
mod kernel;
mod library;
mod report;
mod sdk;
mod sources;
mod toolchain;

use kernwright_probes::{Directive, Machine, Result, Target};

use crate::generate::KernelPlan;
pub(crate) use report::describe_jobs;

use crate::bindings::BindingsPlan;
use crate::compile::{Job, SourceKind};
use crate::device::Devices;
use crate::manifest::Manifest;
use crate::offload::Offload;
use sdk::Sdks;
use toolchain::Toolchain;

/// Everything that a build will do. It displays as a report that is the same on every computer.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) manifest: Manifest,
    pub(crate) target: Target,
    /// The crate's name and version, as the start of a symbol.
    pub(crate) prefix: String,
    pub(crate) std: bool,
    /// Only documentation is being built, so nothing is compiled or linked.
    pub(crate) docs_only: bool,
    pub(crate) kernels: Vec<KernelPlan>,
    pub(crate) devices: Devices,
    pub(crate) archives: Vec<Archive>,
    pub(crate) bindings: Vec<BindingsPlan>,
    pub(crate) offload: Offload,
    pub(crate) sdks: Sdks,
    pub(crate) directives: Vec<Directive>,
    report: String,
}

/// One static library: all of the kernels, or one `[library.*]`.
#[derive(Clone, Debug)]
pub(crate) struct Archive {
    /// The name of its `[library.*]`, or `None` for the kernels.
    pub library: Option<String>,
    pub whole: bool,
    pub units: Vec<Unit>,
}

/// Sources that are built for one ISA and may refer to each other's symbols.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub isa: String,
    pub rank: u32,
    pub jobs: Vec<Job>,
    /// The kernels that it defines; none in a library.
    pub entries: Vec<String>,
}

impl Archive {
    /// Its name for the linker, which no other crate or version has.
    pub fn link_name(&self, prefix: &str) -> String {
        format!("{prefix}_{}", self.library.as_deref().unwrap_or("kernwright_kernels"))
    }
}

/// What the parts of a plan share while it is made.
pub(crate) struct Planner<'a> {
    pub manifest: &'a Manifest,
    pub machine: &'a Machine,
    pub std: bool,
    pub sdks: Sdks,
    pub offload: Offload,
    toolchain: Toolchain,
    /// Cfgs and warnings.
    pub notes: Vec<Directive>,
}

impl Planner<'_> {
    pub fn warn(&mut self, text: String) {
        let warning = Directive::Warning(text);
        if !self.notes.contains(&warning) {
            self.notes.push(warning);
        }
    }
}

impl Manifest {
    /// Decides what to compile, generate and link on `machine`. It may make trial compiles, and builds nothing.
    pub fn plan(&self, machine: &Machine) -> Result<Plan> {
        self.located(machine)?.plan_located(machine)
    }

    fn plan_located(&self, machine: &Machine) -> Result<Plan> {
        self.files.iter().for_each(|file| machine.watch(file));
        let std = self.std.is_on(machine);
        let sdks = Sdks::find(self, machine)?;
        let mut planner = Planner {
            manifest: self,
            machine,
            std,
            sdks,
            offload: Offload::default(),
            toolchain: Toolchain::default(),
            notes: Vec::new(),
        };
        let (kernels, kernel_archive) = planner.kernels()?;
        let mut archives: Vec<Archive> = vec![kernel_archive];
        for library in &self.libraries {
            archives.push(planner.library(library)?);
        }
        let mut devices = Devices::plan(self, machine, &kernels)?;
        planner.cuda_images(&mut devices)?;
        planner.finish_stage()?;
        archives.retain(|archive| archive.units.iter().any(|unit| !unit.jobs.is_empty()));

        let (name, version) = machine.package();
        let mut plan = Plan {
            manifest: self.clone(),
            target: machine.platform().clone(),
            prefix: format!("{name}_{version}").replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            std,
            docs_only: machine.is_docs_rs(),
            devices,
            kernels,
            bindings: planner.bindings(&archives)?,
            archives,
            offload: planner.offload,
            sdks: planner.sdks,
            directives: planner.notes,
            report: String::new(),
        };
        plan.directives.extend(plan.link_directives(machine)?);
        plan.report = machine.mask(&plan.describe());
        Ok(plan)
    }
}

impl Plan {
    /// The link, `cfg` and warning directives that the build will emit.
    pub fn directives(&self) -> &[Directive] {
        &self.directives
    }

    /// The SDKs that were found.
    pub fn sdks(&self) -> Vec<&kernwright_probes::Sdk> {
        self.sdks.found()
    }

    pub(crate) fn jobs(&self) -> Vec<&Job> {
        self.archives.iter().flat_map(|archive| &archive.units).flat_map(|unit| &unit.jobs).collect()
    }

    /// Each library comes before those that it needs.
    fn link_directives(&self, machine: &Machine) -> Result<Vec<Directive>> {
        let mut directives: Vec<Directive> = Vec::new();
        if !self.archives.is_empty() {
            directives.push(Directive::LinkSearch(machine.out_dir().join(crate::compile::ARCHIVE_FOLDER)));
        }
        for archive in &self.archives {
            let kind = if archive.whole { "static:+whole-archive" } else { "static" };
            directives.push(Directive::LinkLib(format!("{kind}={}", archive.link_name(&self.prefix))));
        }
        if !self.archives.is_empty() {
            directives.extend(flags::Sanitizers::read(machine)?.runtimes.into_iter().map(Directive::LinkLib));
        }
        directives.extend_from_slice(&self.sdks.directives);
        if self.jobs().iter().any(|job| matches!(job.kind, SourceKind::Cxx | SourceKind::Cuda | SourceKind::Device)) {
            directives.extend(flags::cxx_runtime(machine).map(Directive::LinkLib));
        }
        Ok(directives)
    }
}
