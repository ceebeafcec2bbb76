//! OpenCL source as it is embedded, and its check against the signatures.

use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Machine, Result, fingerprint};

use super::Module;
use super::includes::Inliner;
use crate::execute::write_if_changed;
use crate::{Manifest, abi};

/// Fills in the module's text, checks and entries.
pub(super) fn prepare(module: &mut Module, manifest: &Manifest, machine: &Machine) -> Result<()> {
    // As text and not as options, which drivers split at spaces.
    let mut prelude = String::from("#pragma OPENCL FP_CONTRACT OFF\n");
    for define in &module.options.defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        prelude += &format!("#define {name} {value}\n\n");
    }
    let folders = module.options.include.iter().map(|(folder, _)| folder.as_str()).collect();
    let mut inliner = Inliner::new(machine, &manifest.root, folders, prelude);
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
    module.checks = abi::opencl::checks(&module.named_entries(manifest), manifest, machine.platform());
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

/// Compiles the module and its checks with clang, if there is one, so that a mistake shows before any device is at hand.
pub(super) fn check_with_clang(module: &Module, manifest: &Manifest, machine: &Machine, image: &Path) -> Result<()> {
    let mut names = ["clang".to_owned()].into_iter().chain((13..40).rev().map(|major| format!("clang-{major}")));
    let clang: Option<PathBuf> =
        module.spec.clang.then(|| names.find_map(|name| machine.which_unwatched(&name))).flatten();
    let Some(clang) = clang else { return Ok(()) };

    // The checks declare each entry, so a call has to come first to show that the source defines it.
    let calls = abi::opencl::calls(&module.named_entries(manifest), manifest, machine.platform());
    let text = format!("{}{calls}{}", module.text, module.checks);
    let (file, stamp) = (image.with_extension("cl"), image.with_extension("checked"));
    let mut words: Vec<&str> = vec!["-fsyntax-only", "-w", "--target=spir64", "-xcl", "-cl-std=CL1.2"];
    let changes_meaning = |flag: &&str| ["-cl-std=", "-D", "-U"].iter().any(|start| flag.starts_with(start));
    words.extend(module.options.flags.iter().map(String::as_str).filter(changes_meaning));
    let checked = fingerprint(&[&text, &words.join(" "), &machine.identify(&clang)]);
    if std::fs::read_to_string(&stamp).is_ok_and(|old| old == checked) {
        return Ok(());
    }
    let compile = |text: &str| {
        write_if_changed(&file, text)?;
        let answer = machine.run_command(std::process::Command::new(&clang).args(&words).arg(&file));
        Ok::<_, Error>(answer.ok().filter(|answer| !answer.success).map(|answer| answer.stderr))
    };
    match compile(&text)? {
        // Some builds of clang know no OpenCL.
        Some(log) if compile("__kernel void trial(__global uint *x) { *x = get_global_id(0); }")?.is_none() => {
            let error = module
                .spec
                .place
                .error(format!("`{}` does not compile, or does not match its signature", module.spec.source));
            Err(error
                .detail(log)
                .help("correct it; if it needs an extension that clang lacks, add `clang = false` beside `source`"))
        }
        _ => write_if_changed(&stamp, &checked),
    }
}
