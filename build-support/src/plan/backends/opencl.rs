//! OpenCL source as it is embedded, and its check against the signatures.

use std::path::Path;
use std::sync::Arc;

use kernwright_probes::{Compiler, Machine, Result, Trial};

use super::inliner::Inliner;
use super::vendor;
use crate::abi;
use crate::generate::Module;
use crate::model::{Job, SourceKind};
use crate::plan::context::Context;
use crate::plan::draft::Draft;

const CLANG_FLAGS: &[&str] = &["-w", "--target=spir64", "-xcl", "-cl-std=CL1.2", "-O0", "-emit-llvm"];

/// Completes `module`, and adds the steps that write it to the output `image` and check it.
pub(super) fn plan_image(context: &Context, draft: &mut Draft, module: &mut Module, image: &str) -> Result<()> {
    prepare(module, context)?;
    draft.write(image, module.text.clone());
    if module.spec.clang && !context.machine.is_docs_rs() {
        if let Some(clang) = find_clang(context.machine)? {
            plan_check(context, draft, module, clang, image);
        }
    }
    Ok(())
}

/// Fills in the module's text, checks and entries.
fn prepare(module: &mut Module, context: &Context) -> Result<()> {
    let (manifest, machine) = (context.manifest, context.machine);
    // As text and not as options, which drivers split at spaces.
    let mut prelude = String::from("#pragma OPENCL FP_CONTRACT OFF\n");
    for define in &module.options.defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        prelude += &format!("#define {name} {value}\n\n");
    }
    let folders = module.options.include.iter().map(|(folder, _)| folder.as_str()).collect();
    let mut inliner = Inliner::new(context.files, folders, prelude);
    inliner.add(Path::new(&module.spec.source))?;
    module.text = inliner.text;

    // The file's other kernels are compiled with it, whether or not they are switched on.
    for kernel in
        manifest.kernels.iter().filter(|kernel| kernel.devices.iter().any(|spec| spec.source == module.spec.source))
    {
        let entry = format!("kernwright_{}", kernel.name);
        if rename_definition(&mut module.text, &kernel.name, &entry) {
            module.entries.iter_mut().filter(|(name, _)| *name == kernel.name).for_each(|pair| pair.1 = entry.clone());
        }
    }
    module.checks = abi::opencl::checks(&module.definitions(manifest), machine.platform());
    Ok(())
}

/// OpenCL C has built-in functions such as `dot` and `exp`, whose names a kernel cannot take. Renaming only where
/// `void` comes before leaves the kernel able to call the built-in.
fn rename_definition(text: &mut String, name: &str, entry: &str) -> bool {
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let places: Vec<usize> = text.match_indices(name).map(|(start, _)| start).collect();
    let mut is_renamed = false;
    for start in places.into_iter().rev() {
        let (before, after) = (&text[..start], &text[start + name.len()..]);
        let returns_void = before.trim_end().strip_suffix("void").is_some_and(|rest| !rest.ends_with(is_word));
        if returns_void && !before.ends_with(is_word) && after.trim_start().starts_with('(') {
            text.replace_range(start..start + name.len(), entry);
            is_renamed = true;
        }
    }
    is_renamed
}

/// A clang that knows OpenCL, which some builds of it do not.
fn find_clang(machine: &Machine) -> Result<Option<Compiler>> {
    let mut names = ["clang".to_owned()].into_iter().chain((13..40).rev().map(|major| format!("clang-{major}")));
    let Some(program) = names.find_map(|name| machine.which_unwatched(&name)) else { return Ok(None) };
    let clang = vendor::tool(machine, &program, CLANG_FLAGS, &[]);
    let sample = "__kernel void trial(__global uint *x) { *x = get_global_id(0); }";
    Ok((machine.try_compile(&clang, &[], "cl", sample)? == Trial::Accepted).then_some(clang))
}

/// Compiles the module and its checks, so that a mistake shows before any device is at hand.
fn plan_check(context: &Context, draft: &mut Draft, module: &Module, mut clang: Compiler, image: &str) {
    let changes_meaning = |flag: &&String| ["-cl-std=", "-D", "-U"].iter().any(|start| flag.starts_with(start));
    clang.args.extend(module.options.flags.iter().filter(changes_meaning).cloned());
    // The checks declare each entry, so a call has to come first to show that the source defines it.
    let calls = abi::opencl::calls(&module.definitions(context.manifest));
    let source = draft.write(&format!("{image}.cl"), format!("{}{calls}{}", module.text, module.checks));

    let mut job = Job::new(source.display().to_string(), SourceKind::Device, Arc::new(clang), "check");
    job.needs.push(source);
    let problem = format!("`{}` does not compile, or does not match its signature", module.spec.source);
    let help = "correct it; if it needs an extension that clang lacks, add `clang = false` beside `source`";
    job.failure = Some(module.spec.place.error(problem).help(help));
    let output = draft.product(&module.spec.source, "opencl", "bc");
    draft.compile_to(job, output);
}
