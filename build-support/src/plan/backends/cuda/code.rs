//! The steps that compile a source to machine code and PTX that a driver loads. Each GPU has steps of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Compiler, Result};

use super::nvcc::{self, Product};
use super::{Toolkit, chosen_gpus, has_own_gpus};
use crate::manifest::offload::OffloadSpec;
use crate::model::{Action, Driver, Job, Translator};
use crate::plan::backends::gpus::{Code, Gpus};
use crate::plan::backends::{DeviceSource, nvrtc, vendor};
use crate::plan::context::Context;
use crate::plan::draft::Draft;

/// What the steps make.
pub(in crate::plan::backends) struct Compiled {
    /// One fat binary; or from NVRTC, which cannot make one, each code, best first.
    pub parts: Vec<PathBuf>,
    /// The source's PTX for each GPU, oldest first.
    pub ptx: Vec<PathBuf>,
    /// Empty if the source's own flags choose them.
    pub codes: Vec<Code>,
}

/// `checks` follow the source, and `table` may choose the GPUs.
pub(in crate::plan::backends) fn compile(
    context: &Context,
    draft: &mut Draft,
    toolkit: &Toolkit,
    source: &DeviceSource,
    checks: &str,
    table: Option<&OffloadSpec>,
) -> Result<Compiled> {
    let gpus = chosen_gpus(context, draft, toolkit, source, table)?;
    let header = vendor::offer_header(draft);
    let mut steps = Steps { context, draft, toolkit, source, checks, gpus: &gpus, header };
    let (parts, ptx) = if toolkit.is_nvrtc {
        steps.with_nvrtc()
    } else if has_own_gpus(&source.options) {
        steps.with_own_gpus()
    } else {
        steps.with_nvcc()
    };
    Ok(Compiled { parts, ptx, codes: gpus.codes })
}

struct Steps<'a, 'd> {
    context: &'a Context<'a>,
    draft: &'a mut Draft<'d>,
    toolkit: &'a Toolkit,
    source: &'a DeviceSource<'a>,
    checks: &'a str,
    gpus: &'a Gpus,
    header: vendor::Header,
}

impl Steps<'_, '_> {
    /// The compiler with the source's options for `code`.
    fn tool(&self, code: Option<&Code>) -> Compiler {
        let options = code.map_or(self.source.options.clone(), |code| self.source.options_for(code.number));
        let mut tool = vendor::with_options(self.context, &self.toolkit.compiler, &options);
        tool.args.push(self.header.flag());
        tool.args.extend(code.map(|code| format!("-arch={}", code.name())));
        tool
    }

    fn add(&mut self, mut job: Job, row: &str, extension: &str) -> PathBuf {
        self.header.precedes(&mut job, &self.source.options);
        self.gpus.explain_failure(&mut job);
        let output = self.draft.product(&self.source.file, row, extension);
        self.draft.compile_to(job, output.clone());
        output
    }

    fn add_nvcc(&mut self, mut tool: Compiler, product: Product, row: &str) -> PathBuf {
        tool.args.extend(nvcc::stable_names(self.context.machine, self.toolkit, self.source));
        let extension = if matches!(product, Product::Ptx { .. }) { "ptx" } else { "image" };
        self.add(nvcc::job(&self.source.file, tool, "", self.checks, product), row, extension)
    }

    fn with_nvcc(&mut self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let mut front_ends: Vec<Code> = self.gpus.codes.iter().map(Code::ptx).collect();
        front_ends.sort_unstable();
        front_ends.dedup();
        let mut ptx: Vec<PathBuf> = Vec::new();
        for code in &front_ends {
            ptx.push(self.add_nvcc(
                self.tool(Some(code)),
                Product::ptx(self.context.machine, self.toolkit),
                &code.name(),
            ));
        }

        let mut fatbinary = nvcc::fatbinary(self.toolkit);
        let mut inputs: Vec<PathBuf> = Vec::new();
        for code in &self.gpus.codes {
            let mut part = ptx[front_ends.binary_search(&code.ptx()).expect("each code has its PTX")].clone();
            if !code.is_ptx {
                let flags = self.source.options_for(code.number).flags;
                let job = nvcc::assemble(self.toolkit, &part, &flags, code);
                part = self.draft.product(&self.source.file, &code.name(), "cubin");
                self.draft.compile_to(job, part.clone());
            }
            let kind = if code.is_ptx { "ptx" } else { "elf" };
            fatbinary.args.push(format!("--image3=kind={kind},sm={},file={}", code.architecture(), file_name(&part)));
            inputs.push(part);
        }
        let image = self.draft.product(&self.source.file, "cuda", "fatbin");
        fatbinary.args.push(format!("--create={}", file_name(&image)));
        self.draft.step(inputs, vec![image.clone()], Action::Combine(fatbinary));
        (vec![image], ptx)
    }

    fn with_own_gpus(&mut self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let image = self.add_nvcc(self.tool(None), Product::FatBinary, "cuda");
        let ptx =
            self.add_nvcc(for_first_gpu(self.tool(None)), Product::ptx(self.context.machine, self.toolkit), "cuda");
        (vec![image], vec![ptx])
    }

    /// The runtime takes the first part that loads: machine code before PTX, and the newest first.
    fn with_nvrtc(&mut self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut parts, mut ptx): (Vec<PathBuf>, Vec<PathBuf>) = Default::default();
        for is_ptx in [false, true] {
            for code in self.gpus.codes.iter().rev().filter(|code| code.is_ptx == is_ptx) {
                let part = self.add_nvrtc(self.tool(Some(code)));
                if is_ptx {
                    ptx.insert(0, part.clone());
                }
                parts.push(part);
            }
        }
        if parts.is_empty() {
            parts.push(self.add_nvrtc(self.tool(None)));
        }
        if ptx.is_empty() {
            ptx.push(self.add_nvrtc(for_first_gpu(self.tool(self.gpus.codes.first()))));
        }
        (parts, ptx)
    }

    fn add_nvrtc(&mut self, tool: Compiler) -> PathBuf {
        let compiler = nvrtc::Nvrtc { root: self.context.files.root.to_owned() };
        let job = nvcc::wrapped(&self.source.file, tool, "", self.checks);
        self.add(Job { driver: Driver::InProcess(Translator(Arc::new(compiler))), ..job }, "cuda", "image")
    }
}

/// `tool` with only the PTX of the first GPU that its flags name.
fn for_first_gpu(mut tool: Compiler) -> Compiler {
    let mut first: Option<Code> = None;
    let mut args = std::mem::take(&mut tool.args).into_iter();
    while let Some(arg) = args.next() {
        if !nvcc::is_gpu_flag(&arg) {
            tool.args.push(arg);
            continue;
        }
        let value = if arg.contains('=') { arg } else { args.next().unwrap_or(arg) };
        first = first.or_else(|| value.split(['=', ',']).find_map(Code::parse));
    }
    tool.args.extend(first.map(|code| format!("-arch={}", code.ptx().name())));
    tool
}

fn file_name(product: &Path) -> std::borrow::Cow<'_, str> {
    product.file_name().expect("a product is a file").to_string_lossy()
}
