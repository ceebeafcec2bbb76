//! `[module.*]`: device code that the crate loads by name.

use kernwright_probes::Result;

use super::node::Node;
use super::offload::OffloadSpec;
use super::source::{Gate, Options, SourceSpec};

/// Each key that takes sources, and the SDK that builds them. The first that is built is the module's default.
pub(crate) const BACKENDS: [(&str, Option<&str>); 3] =
    [("cuda", Some("cuda")), ("hip", Some("rocm")), ("opencl", None)];
const KEYS: &[&str] = &[
    "when",
    "feature",
    "target",
    "include",
    "defines",
    "standard",
    "options",
    "ptx",
    "clang",
    "cuda_architectures",
    "hip_architectures",
];

#[derive(Clone, Debug)]
pub(crate) struct ModuleSpec {
    pub name: String,
    pub gate: Gate,
    pub options: Options,
    pub offload: OffloadSpec,
    /// Whether CUDA code is also given as text.
    pub has_ptx: bool,
    /// Whether clang may check OpenCL source at build time.
    pub clang: bool,
}

impl ModuleSpec {
    pub fn read(name: &str, table: &Node) -> Result<Self> {
        if let Some(flags) = table.get("flags") {
            let help = "write `cuda = { source = \"..\", flags = [..] }`";
            return Err(flags.error("flags are for one compiler, so they go beside a `source`").help(help));
        }
        table.only(&[KEYS, &BACKENDS.map(|(backend, _)| backend)])?;
        let mut offload = OffloadSpec::read(table)?;
        if table.get("opencl").is_some() {
            let sources = SourceSpec::read_all(table, "opencl")?;
            if let Some(source) = sources.iter().find(|source| source.min_arch.is_some()) {
                return Err(source.place.error("`min_arch` means nothing for OpenCL, which the driver compiles"));
            }
            offload.sources.push(("opencl", sources));
        }
        if offload.sources.iter().all(|(_, sources)| sources.is_empty()) {
            return Err(table.error("it has no source").help("add `cuda = \"cu/kernels.cu\"`, or `hip` or `opencl`"));
        }
        for (key, backend) in [("ptx", "cuda"), ("clang", "opencl")] {
            if let Some(node) = table.get(key).filter(|_| offload.sources(backend).is_none()) {
                return Err(node.error(format!("it is for a module with `{backend}` sources")).help("remove it"));
            }
        }
        Ok(Self {
            name: name.to_owned(),
            gate: Gate::read(table)?,
            options: Options::read(table)?,
            offload,
            has_ptx: table.bool_of("ptx")?.unwrap_or(false),
            clang: table.bool_of("clang")?.unwrap_or(true),
        })
    }
}
