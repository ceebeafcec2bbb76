//! A kernel's `opencl`, `cuda`, `hexagon` and `launch` keys.

use kernwright_probes::Result;

use super::architecture;
use super::node::{Node, Place, Value};
use super::source::{Gate, Options};
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::names;
use crate::manifest::syntax::number::{Class, Number, USIZE};
use crate::manifest::syntax::signature::{Argument, Kind, Signature};
use crate::manifest::syntax::types::Type;
use crate::manifest::test_settings::Tolerances;

pub(crate) const OPENCL: &str = "opencl";
pub(crate) const CUDA: &str = "cuda";
pub(crate) const HEXAGON: &str = "hexagon";
pub(crate) const BACKENDS: &[&str] = &[CUDA, HEXAGON, OPENCL];
/// In a launch's lengths and preferences, the device's number of multiprocessors or cores.
pub(crate) const COMPUTE_UNITS: &str = "compute_units";
/// The one case of a backend that has its own `global` or `steps`.
const ONLY_CASE: &str = "default";

const BACKEND_KEYS: &[&str] = &["when", "feature", "target", "include", "tolerance"];
const CHOICE_KEYS: &[&str] = &["backend", "device", "prefer"];
const CASE_KEYS: &[&str] = &["source", "defines", "flags", "min_arch", "requires", "scratch", "steps"];
const STEP_KEYS: &[&str] = &["entry", "global", "local", "shared"];
const CUDA_BLOCK: [u32; 3] = [256, 1, 1];
/// As in `kernwright-runtime`.
const MAX_SCRATCH: usize = 4;
const MAX_CASES: usize = 64;

/// One case of a kernel on one backend: its code, and how that is launched.
#[derive(Clone, Debug)]
pub(crate) struct DeviceSpec {
    pub backend: &'static str,
    pub case: String,
    pub place: Place,
    pub source: String,
    pub gate: Gate,
    pub options: Options,
    /// For CUDA.
    pub min_arch: Option<u32>,
    /// `cpu` or `gpu`, if it is the faster choice on only one.
    pub device: Option<&'static str>,
    pub requires: Vec<Condition>,
    pub prefer: Vec<Condition>,
    pub scratch: Vec<Array>,
    pub steps: Vec<StepSpec>,
    pub tolerance: Option<Tolerances>,
    /// Whether clang may check OpenCL source at build time.
    pub clang: bool,
}

/// The launch of one entry.
#[derive(Clone, Debug)]
pub(crate) struct StepSpec {
    pub entry: String,
    pub global: Vec<Expr>,
    /// Empty where the OpenCL driver chooses.
    pub local: Vec<Expr>,
    pub shared: Option<Array>,
}

/// Memory that the runtime supplies, written `[f32; n]`.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub name: String,
    pub element: Type,
    pub length: Expr,
}

impl DeviceSpec {
    /// Each backend's cases, in order.
    pub fn read_all(name: &str, kernel: &Node, signature: &Signature) -> Result<Vec<Self>> {
        let cases = kernel.entries_of("launch")?;
        if let Some((_, extra)) = cases.get(MAX_CASES) {
            return Err(extra.error(format!("the limit is {MAX_CASES} cases")));
        }
        let mut specs: Vec<Self> = Vec::new();
        for backend in BACKENDS {
            super::features::DEVICES.require_for(kernel.get(backend))?;
            if let Some(table) = kernel.get(backend) {
                specs.extend(Reader::new(name, signature, backend, table).cases(cases)?);
            }
        }
        match cases.iter().find(|(_, case)| !specs.iter().any(|spec| spec.place == case.place)) {
            Some((_, unused)) => Err(unused.error("no backend takes this case").help(
                "give the kernel an `opencl` or a `cuda` table with no `global`; `device = \"cpu\"` is for OpenCL alone",
            )),
            None => Ok(specs),
        }
    }

    /// Every expression within it.
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut lengths: Vec<&Expr> = self.scratch.iter().map(|array| &array.length).collect();
        for step in &self.steps {
            lengths.extend(step.global.iter().chain(&step.local));
            lengths.extend(step.shared.iter().map(|array| &array.length));
        }
        let conditions = self.requires.iter().chain(&self.prefer);
        lengths.into_iter().flat_map(Expr::all).chain(conditions.flat_map(Condition::exprs)).collect()
    }
}

/// Reads the cases of one backend.
struct Reader<'a> {
    kernel: &'a str,
    signature: &'a Signature,
    /// With [`COMPUTE_UNITS`], unless an argument has that name.
    on_device: Signature,
    backend: &'static str,
    table: &'a Node,
}

impl<'a> Reader<'a> {
    fn new(kernel: &'a str, signature: &'a Signature, backend: &'static str, table: &'a Node) -> Self {
        let mut on_device = signature.clone();
        on_device.arguments.push(Argument { name: COMPUTE_UNITS.to_owned(), kind: Kind::Value(USIZE.into()) });
        Self { kernel, signature, on_device, backend, table }
    }

    /// `shared` are the kernel's, which serve a backend that has no launch of its own.
    fn cases(&self, shared: &[(String, Node)]) -> Result<Vec<DeviceSpec>> {
        let (backend, table) = (self.backend, self.table);
        if backend == HEXAGON {
            return Ok(vec![self.hexagon()?]);
        }
        if !matches!(table.value, Value::Table(_)) {
            let help =
                format!("a launch needs its size: {backend} = {{ source = \"..\", global = [\"n\"], local = [64] }}");
            return Err(table.expected("a table").help(help));
        }
        let own_keys: &[&str] = if backend == OPENCL { &["clang"] } else { &[] };
        if shared.is_empty() || table.get("global").is_some() || table.get("steps").is_some() {
            table.only(&[BACKEND_KEYS, CASE_KEYS, STEP_KEYS, own_keys])?;
            if let Some(node) = table.get("min_arch").filter(|_| backend == OPENCL) {
                return Err(node.error("it means nothing for OpenCL, which the driver compiles"));
            }
            return Ok(vec![self.case(ONLY_CASE, table, Options::read(table)?)?]);
        }
        table.only(&[BACKEND_KEYS, &["source", "defines", "flags"], own_keys])?;
        let mut specs: Vec<DeviceSpec> = Vec::new();
        for (name, case) in shared {
            case.only(&[CHOICE_KEYS, CASE_KEYS, STEP_KEYS])?;
            if !names::is_identifier(name) {
                return Err(case.error("a case's name has only ASCII letters, digits and `_`"));
            }
            let is_for_another = choice(case, "backend", &[CUDA, OPENCL])?.is_some_and(|wanted| wanted != backend);
            if is_for_another || (backend == CUDA && choice(case, "device", &["cpu", "gpu"])? == Some("cpu")) {
                continue;
            }
            specs.push(self.case(name, case, Options::read(table)?.then(&Options::read(case)?))?);
        }
        if specs.is_empty() {
            return Err(table.error("no case of `launch` is for this backend").help("add one, or give it a `global`"));
        }
        Ok(specs)
    }

    /// The DSP calls a plain C function once, so its launch has no sizes to give.
    fn hexagon(&self) -> Result<DeviceSpec> {
        let (node, mut source) = (self.table, self.table);
        if matches!(node.value, Value::Table(_)) {
            node.only(&[BACKEND_KEYS, &["source", "defines", "flags"]])?;
            source = node.require("source", "\"dsp/kernel.c\"")?;
        }
        let once = vec![Expr::Literal(1)];
        Ok(DeviceSpec {
            backend: HEXAGON,
            case: ONLY_CASE.to_owned(),
            place: node.place.clone(),
            source: source.path()?,
            gate: Gate::read(node)?,
            options: Options::read(node)?,
            min_arch: None,
            device: None,
            requires: Vec::new(),
            prefer: Vec::new(),
            scratch: Vec::new(),
            steps: vec![StepSpec { entry: self.kernel.to_owned(), global: once.clone(), local: once, shared: None }],
            tolerance: Tolerances::read(node, self.signature)?,
            clang: true,
        })
    }

    fn case(&self, name: &str, case: &Node, options: Options) -> Result<DeviceSpec> {
        let source = match self.table.get("source") {
            Some(shared) => case.get("source").unwrap_or(shared),
            None => case.require("source", "\"device/kernel.cl\"")?,
        };
        let mut scratch: Vec<Array> = Vec::new();
        for (name, node) in case.entries_of("scratch")? {
            node.place.locate(names::check(name))?;
            if scratch.len() == MAX_SCRATCH {
                return Err(node.error(format!("a case has at most {MAX_SCRATCH} scratch buffers")));
            }
            scratch.push(self.array(name, node)?);
        }
        Ok(DeviceSpec {
            backend: self.backend,
            case: name.to_owned(),
            place: case.place.clone(),
            source: source.path()?,
            gate: Gate::read(self.table)?,
            options,
            min_arch: architecture::read(case, "min_arch")?.filter(|_| self.backend == CUDA),
            device: choice(case, "device", &["cpu", "gpu"])?,
            // Whether a case is right cannot depend on the device, or the test could not reach it.
            requires: conditions(case, "requires", self.signature)?,
            prefer: conditions(case, "prefer", &self.on_device)?,
            scratch,
            steps: self.steps(case)?,
            tolerance: Tolerances::read(self.table, self.signature)?,
            clang: self.table.bool_of("clang")?.unwrap_or(true),
        })
    }

    fn steps(&self, case: &Node) -> Result<Vec<StepSpec>> {
        let Some(list) = case.get("steps") else { return Ok(vec![self.step(case)?]) };
        if let Some(stray) = STEP_KEYS.iter().find_map(|key| case.get(key)) {
            return Err(stray.error("a launch with `steps` has this in each of them"));
        }
        let mut steps: Vec<StepSpec> = Vec::new();
        for step in case.items_of("steps") {
            step.only(&[STEP_KEYS])?;
            steps.push(self.step(step)?);
        }
        if steps.is_empty() { Err(list.error("a launch has at least one step")) } else { Ok(steps) }
    }

    fn step(&self, step: &Node) -> Result<StepSpec> {
        let sizes = step.require("global", "[\"n\"]")?;
        let (global, mut local) = (self.lengths(step, "global")?, self.lengths(step, "local")?);
        if !(1..=3).contains(&global.len()) {
            return Err(sizes.error("a launch has one to three axes"));
        }
        for node in step.items_of("local") {
            if matches!(node.value, Value::Integer(items) if !(1..=65536).contains(&items)) {
                return Err(node.error("a work-group's size is a length, from 1 to 65536"));
            }
        }
        match step.get("local") {
            Some(node) if local.len() != global.len() => return Err(node.error("it needs as many axes as `global`")),
            None if self.backend == CUDA => {
                local = CUDA_BLOCK[..global.len()].iter().copied().map(Expr::Literal).collect()
            }
            _ => {}
        }
        let entry = match step.get("entry") {
            Some(node) if !names::is_identifier(node.text()?) => return Err(node.error("this is no function's name")),
            Some(node) => node.text()?,
            None => self.kernel,
        };
        let shared = step.get("shared").map(|node| self.array("shared", node)).transpose()?;
        Ok(StepSpec { entry: entry.to_owned(), global, local, shared })
    }

    fn lengths(&self, table: &Node, key: &str) -> Result<Vec<Expr>> {
        let mut lengths: Vec<Expr> = Vec::new();
        for node in table.items_of(key) {
            let text = if let Value::Integer(items) = node.value { items.to_string() } else { node.text()?.to_owned() };
            lengths.push(node.place.locate(self.on_device.length(&text))?);
        }
        Ok(lengths)
    }

    fn array(&self, name: &str, node: &Node) -> Result<Array> {
        let inner = node.text().ok().and_then(|text| text.trim().strip_prefix('[')?.strip_suffix(']')?.split_once(';'));
        let Some((element, length)) = inner else {
            return Err(node.error("expected a type and a length, such as \"[f32; 2 * n]\""));
        };
        let Some(number) = Number::named(element.trim()).filter(|number| number.class != Class::Bool) else {
            return Err(node.error(format!("`{}` is not a number type", element.trim())));
        };
        Ok(Array {
            name: name.to_owned(),
            element: number.into(),
            length: node.place.locate(self.on_device.length(length))?,
        })
    }
}

fn choice(table: &Node, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
    table.get(key).map(|node| node.choice(choices)).transpose()
}

fn conditions(table: &Node, key: &str, signature: &Signature) -> Result<Vec<Condition>> {
    let mut conditions: Vec<Condition> = Vec::new();
    for node in table.items_of(key) {
        let condition = node.place.locate(signature.condition(node.text()?))?;
        if condition.slice().is_some() {
            return Err(node
                .error("a case cannot depend on a slice's elements")
                .help("put this in the kernel's `requires`"));
        }
        conditions.push(condition);
    }
    Ok(conditions)
}
