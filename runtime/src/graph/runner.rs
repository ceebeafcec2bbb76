//! The kernels and devices that one binary has chosen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::program::Role;
use super::tensor_file::Reader;
use super::tensors::no_tensor;
use super::{DEFAULT_MEMORY_LIMIT, Graph, Program, Tensors};
use crate::error::error;
use crate::{Backend, Device, Kernel, Result, Table};

/// Lists of kernels and backends, put together by hand. Nothing registers itself, so only what is named here is linked.
///
/// ```no_run
/// # mod my_kernels { pub static TABLE: kernwright_runtime::Table = kernwright_runtime::Table { owner: "", kernels: &[] }; }
/// fn main() -> std::process::ExitCode {
///     kernwright_runtime::Runner::new().table(&my_kernels::TABLE).main()
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Runner {
    pub(super) tables: Vec<&'static Table>,
    pub(super) backends: Vec<Backend>,
    pub(super) devices: BTreeMap<String, Device>,
    pub(super) memory_limit: u64,
}

impl Default for Runner {
    fn default() -> Self {
        Self::new()
    }
}

impl Runner {
    /// A runner with the CPU and no kernel.
    pub fn new() -> Self {
        Self { tables: Vec::new(), backends: Vec::new(), devices: BTreeMap::new(), memory_limit: DEFAULT_MEMORY_LIMIT }
    }

    /// Adds a crate's kernels. If two crates define one name, no program is accepted.
    #[must_use]
    pub fn table(mut self, table: &'static Table) -> Self {
        self.tables.push(table);
        self
    }

    /// Adds a backend, whose devices are `opencl:0` and so on. Its library is loaded only if a program uses it.
    #[must_use]
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backends.push(backend);
        self
    }

    /// Gives a device a name for programs to use, ahead of any other meaning. Each name has a queue of its own.
    #[must_use]
    pub fn device(mut self, name: impl Into<String>, device: &Device) -> Self {
        self.devices.insert(name.into(), device.clone());
        self
    }

    /// Sets the most memory that a graph may need, on all its devices together. The default is 16 GiB.
    #[must_use]
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// Reads a program file and the weights that it names, and finalises it.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Graph> {
        let path = path.as_ref();
        let program = Program::read(path)?;
        let weights = match program.weights().map(|weights| path.with_file_name("").join(weights)) {
            // A program must not be able to make its runner read a device, or wait on a pipe.
            Some(weights) if weights.exists() && !weights.is_file() => {
                return Err(error!(Invalid, "{}: its weights, {}, are not a file", path.display(), weights.display()));
            }
            Some(weights) => self.constants(&program, &weights)?,
            None => Tensors::new(),
        };
        self.finalise(&program, &weights).map_err(|error| error.within(path.display()))
    }

    /// Only the tensors that `program` declares, since only those count towards its limit.
    fn constants(&self, program: &Program, path: &Path) -> Result<Tensors> {
        let (headers, reader) = Reader::open(path, self.memory_limit)?;
        let present: BTreeSet<&str> = headers.iter().map(|header| &*header.name).collect();
        let constants = program.buffers.iter().filter(|buffer| buffer.role == Role::Constant);
        let wanted: BTreeSet<&str> = constants.map(|buffer| &*buffer.name).collect();
        let tensors = match wanted.difference(&present).next() {
            Some(missing) => Err(no_tensor(missing, present.iter().copied())),
            None => Tensors::read_some(headers, reader, |name| wanted.contains(name)),
        };
        tensors.map_err(|error| error.within(path.display()))
    }

    /// Checks `program`, builds its device code, plans its copies and memory, and packs its constants.
    pub fn finalise(&self, program: &Program, weights: &Tensors) -> Result<Graph> {
        Graph::new(self, program, weights)
    }

    /// Every kernel by name, with its table.
    pub(super) fn kernels(&self) -> Result<BTreeMap<&'static str, (&'static Kernel, &'static Table)>> {
        let mut kernels = BTreeMap::new();
        for &table in &self.tables {
            for &kernel in table.kernels {
                if let Some((_, first)) = kernels.insert(kernel.name, (kernel, table)) {
                    let (name, first, second) = (kernel.name, first.owner, table.owner);
                    return Err(error!(
                        Invalid,
                        "the kernel `{name}` is defined by both {first} and {second}\n  \
                         help: leave one `TABLE` out of the runner, or rename one kernel"
                    ));
                }
            }
        }
        Ok(kernels)
    }

    /// The error for kernels that no table has.
    pub(super) fn missing(&self, names: &BTreeSet<&str>) -> crate::Error {
        let mut message = format!("this runner has no kernel {}", super::some_of(names.iter().copied()));
        for table in &self.tables {
            let kernels: Vec<_> = table.kernels.iter().map(|kernel| kernel.name).collect();
            message += &format!("\n  linked from {}: {}", table.owner, kernels.join(", "));
        }
        error!(Missing, "{message}\n  help: add the `TABLE` that has it with `Runner::table`")
    }

    /// The device that a program means by `name`, with its one spelling; `None` is the CPU.
    pub(super) fn find_device(&self, name: &str) -> Result<Option<(String, Device)>> {
        if let Some(device) = self.devices.get(name) {
            return Ok(Some((name.to_owned(), device.clone())));
        }
        if name == "cpu" {
            return Ok(None);
        }
        let (kind, index) = name.split_once(':').unwrap_or((name, "0"));
        let Some(backend) = self.backends.iter().find(|backend| backend.processor.name() == kind) else {
            let backends = self.backends.iter().map(|backend| backend.processor.name());
            let known =
                super::some_of(["cpu"].into_iter().chain(backends).chain(self.devices.keys().map(|name| &**name)));
            return Err(error!(Missing, "this runner has no device `{name}`; it was built with {known}"));
        };
        let devices = backend.devices()?;
        match index.parse().ok().and_then(|index: usize| devices.get(index)) {
            Some(device) => Ok(Some((device.id().to_owned(), device.clone()))),
            None => Err(error!(Missing, "there is no device `{name}`; there are {devices:?}")),
        }
    }
}
