//! OpenCL source as it is embedded, and its check against the signatures.

mod built_in;
mod inliner;
mod lines;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Compiler, Machine, Result, Trial};

use self::inliner::Inliner;
use super::{DeviceSource, vendor};
use crate::abi;
use crate::generate::Module;
use crate::manifest::node::Place;
use crate::manifest::source::Options;
use crate::model::{Job, SourceKind};
use crate::plan::context::Context;
use crate::plan::draft::Draft;

const CLANG_FLAGS: &[&str] = &["-w", "--target=spir64", "-xcl", "-cl-std=CL1.2", "-O0", "-emit-llvm", "-S"];

/// Completes `module`, and adds the steps that write it to the output `image` and check it.
pub(super) fn plan_image(context: &Context, draft: &mut Draft, module: &mut Module, image: &str) -> Result<()> {
    prepare(module, context)?;
    draft.write(image, module.text.clone());
    if let Some(clang) = find_clang(context.machine, module.spec.clang)? {
        // The checks declare each entry, so a call has to come first to show that the source defines it.
        let calls = abi::opencl::calls(&module.definitions(context.manifest));
        let checked = draft.write(&format!("{image}.cl"), format!("{}{calls}{}", module.text, module.checks));
        let problem = format!("`{}` does not compile, or does not match its signature", module.spec.source);
        plan_check(draft, clang, checked, &module.options, &module.spec.place, problem);
    }
    Ok(())
}

/// Fills in the module's text, checks and entries.
fn prepare(module: &mut Module, context: &Context) -> Result<()> {
    let (manifest, machine) = (context.manifest, context.machine);
    // No valid source defines a kernel with a built-in function's name, so renaming those changes no meaning. The
    // file's other kernels are compiled with it, whether or not they are switched on.
    let cases = manifest.kernels.iter().flat_map(|kernel| &kernel.devices);
    let steps = cases.filter(|spec| spec.source == module.spec.source).flat_map(|spec| &spec.steps);
    let to_rename: Vec<&str> =
        steps.map(|step| step.entry.as_str()).filter(|name| built_in::is_function(name)).collect();
    // As on the CPU, one source gives one result.
    let inliner = embed(context, &module.spec.source, &module.options, "#pragma OPENCL FP_CONTRACT OFF\n", to_rename)?;
    module.renamed = inliner.renamed;
    module.text = inliner.text;
    module.checks = abi::opencl::checks(&module.definitions(manifest), machine.platform());
    Ok(())
}

fn embed<'a>(
    context: &Context<'a>,
    source: &str,
    options: &'a Options,
    prelude: &str,
    to_rename: Vec<&'a str>,
) -> Result<Inliner<'a>> {
    // As text and not as options, which drivers split at spaces.
    let mut text = prelude.to_owned();
    for name in &options.undefines {
        text += &format!("#undef {name}\n");
    }
    for define in &options.defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        text += &format!("#define {name} {value}\n\n");
    }
    let folders = options.include.iter().map(|(folder, _)| folder.as_str()).collect();
    let mut inliner = Inliner::new(context.files, folders, to_rename, text);
    inliner.add(Path::new(source))?;
    Ok(inliner)
}

/// Adds the steps for a source of a `[module.*]`. Returns the file that shows its kernels: what clang makes of it, or
/// without clang the output `image` itself.
pub(super) fn plan_loadable(
    context: &Context,
    draft: &mut Draft,
    source: &DeviceSource,
    image: &str,
    may_use_clang: bool,
) -> Result<PathBuf> {
    let text = draft.write(image, embed(context, &source.file, &source.options, "", Vec::new())?.text);
    let Some(clang) = find_clang(context.machine, may_use_clang)? else { return Ok(text) };
    let problem = format!("`{}` does not compile", source.file);
    Ok(plan_check(draft, clang, text, &source.options, &source.spec.place, problem))
}

/// The kernels in clang's output.
pub(super) fn entries_in_ir(text: &str) -> Vec<String> {
    let definitions = text.lines().filter(|line| line.starts_with("define ") && line.contains(" spir_kernel "));
    let names = definitions.filter_map(|line| Some(line.split_once('@')?.1.split_once('(')?.0));
    names.map(str::to_owned).collect()
}

/// The kernels whose names are written out, whatever conditions they are under.
pub(super) fn entries_in_source(text: &[u8]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let (mut is_kernel, mut is_next) = (false, false);
    for line in lines::split(text).expect("the inliner closed each comment") {
        if line.directive().is_some() {
            continue;
        }
        for token in lines::tokens(&line.code) {
            match token {
                "__kernel" | "kernel" | "KW_KERNEL" => is_kernel = true,
                "void" => is_next = is_kernel,
                ";" | "{" => is_kernel = false,
                name if is_next => {
                    names.push(name.to_owned());
                    (is_kernel, is_next) = (false, false);
                }
                _ => {}
            }
        }
    }
    names.retain(|name| name != "__attribute__");
    names
}

/// A clang that knows OpenCL, which some builds of it do not.
fn find_clang(machine: &Machine, is_wanted: bool) -> Result<Option<Compiler>> {
    if !is_wanted || machine.is_docs_rs() {
        return Ok(None);
    }
    let mut names = ["clang".to_owned()].into_iter().chain((13..40).rev().map(|major| format!("clang-{major}")));
    let Some(program) = names.find_map(|name| machine.which_unwatched(&name)) else { return Ok(None) };
    let clang = vendor::tool(machine, &program, CLANG_FLAGS, &[]);
    let sample = "__kernel void trial(__global uint *x) { *x = get_global_id(0); }";
    Ok((machine.try_compile(&clang, &[], "cl", sample)? == Trial::Accepted).then_some(clang))
}

/// Compiles `file`, so that a mistake shows before any device is at hand, and returns clang's output.
fn plan_check(
    draft: &mut Draft,
    mut clang: Compiler,
    file: PathBuf,
    options: &Options,
    place: &Place,
    problem: String,
) -> PathBuf {
    let changes_meaning = |flag: &&String| ["-cl-std=", "-D", "-U"].iter().any(|start| flag.starts_with(start));
    clang.args.extend(options.flags.iter().filter(changes_meaning).cloned());
    let mut job = Job::new(file.display().to_string(), SourceKind::Device, Arc::new(clang), "check");
    let output = draft.product(&job.source, "opencl", "ll");
    job.needs.push(file);
    let help = "correct it; if it needs an extension that clang lacks, add `clang = false` to its table";
    job.failure = Some(place.error(problem).help(help));
    draft.compile_to(job, output.clone());
    output
}
