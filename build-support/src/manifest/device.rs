//! A kernel's `opencl`, `cuda` and `hexagon` keys.

use kernwright_probes::Result;

use super::node::{Node, Place, Value};
use super::source::{Gate, Options};
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::signature::Signature;
use crate::manifest::test_settings::Tolerances;

pub(crate) const OPENCL: &str = "opencl";
pub(crate) const CUDA: &str = "cuda";
pub(crate) const HEXAGON: &str = "hexagon";
pub(crate) const BACKENDS: &[&str] = &[CUDA, HEXAGON, OPENCL];
const KEYS: &[&str] =
    &["source", "global", "local", "when", "feature", "target", "include", "defines", "flags", "tolerance"];
const CUDA_BLOCK: [usize; 3] = [256, 1, 1];

/// A kernel's code for one backend, and how it is launched.
#[derive(Clone, Debug)]
pub(crate) struct DeviceSpec {
    pub backend: &'static str,
    pub place: Place,
    pub source: String,
    pub gate: Gate,
    pub options: Options,
    pub global: Vec<Expr>,
    /// Empty where the OpenCL driver chooses.
    pub local: Vec<usize>,
    pub tolerance: Option<Tolerances>,
    /// Whether clang may check OpenCL source at build time.
    pub clang: bool,
}

impl DeviceSpec {
    pub fn read_all(kernel: &Node, signature: &Signature) -> Result<Vec<Self>> {
        let mut specs: Vec<Self> = Vec::new();
        for backend in BACKENDS {
            super::features::DEVICES.require_for(kernel.get(backend))?;
            if let Some(table) = kernel.get(backend) {
                specs.push(Self::read(backend, table, signature)?);
            }
        }
        Ok(specs)
    }

    /// The DSP calls a plain C function once, so its launch has no sizes to give.
    fn read_hexagon(node: &Node, signature: &Signature) -> Result<Self> {
        let mut source = node;
        if matches!(node.value, Value::Table(_)) {
            node.only(&[&["source", "when", "feature", "target", "include", "defines", "flags", "tolerance"]])?;
            source = node.require("source", "\"dsp/kernel.c\"")?;
        }
        Ok(Self {
            backend: HEXAGON,
            place: node.place.clone(),
            source: source.path()?,
            gate: Gate::read(node)?,
            options: Options::read(node)?,
            global: vec![Expr::Literal(1)],
            local: vec![1],
            tolerance: Tolerances::read(node, signature)?,
            clang: true,
        })
    }

    fn read(backend: &'static str, table: &Node, signature: &Signature) -> Result<Self> {
        if backend == HEXAGON {
            return Self::read_hexagon(table, signature);
        }
        if !matches!(table.value, Value::Table(_)) {
            let help =
                format!("a launch needs its size: {backend} = {{ source = \"..\", global = [\"n\"], local = [64] }}");
            return Err(table.expected("a table").help(help));
        }
        table.only(&[KEYS, if backend == OPENCL { &["clang"] } else { &[] }])?;
        let source = table.require("source", "\"device/kernel.cl\"")?.path()?;

        let sizes = table.require("global", "[\"n\"]")?;
        let mut global: Vec<Expr> = Vec::new();
        for node in table.items_of("global") {
            let text = if let Value::Integer(items) = node.value { items.to_string() } else { node.text()?.to_owned() };
            global.push(node.place.locate(signature.length(&text))?);
        }
        if !(1..=3).contains(&global.len()) {
            return Err(sizes.error("a launch has one to three axes"));
        }
        let mut local: Vec<usize> = Vec::new();
        for node in table.items_of("local") {
            let Value::Integer(items @ 1..=65536) = node.value else {
                return Err(node.error("a work-group's size is a whole number from 1 to 65536"));
            };
            local.push(items as usize);
        }
        match table.get("local") {
            Some(node) if local.len() != global.len() => return Err(node.error("it needs as many axes as `global`")),
            None if backend == CUDA => local = CUDA_BLOCK[..global.len()].to_vec(),
            _ => {}
        }
        Ok(Self {
            backend,
            place: table.place.clone(),
            source,
            gate: Gate::read(table)?,
            options: Options::read(table)?,
            global,
            local,
            tolerance: Tolerances::read(table, signature)?,
            clang: table.bool_of("clang")?.unwrap_or(true),
        })
    }
}
