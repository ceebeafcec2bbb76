//! Which bindings a build has, and whether each is read from a committed file or generated.

#[cfg(feature = "bindgen")]
mod builtin_headers;
mod committed;
#[cfg(feature = "bindgen")]
mod generate;

use std::path::Path;
use std::sync::Arc;

use kernwright_probes::{Compiler, Directive, Family, Machine, Result};

use super::context::Context;
use super::draft::Draft;
use super::{flags, toolchain};
use crate::isolate::{Role, Unit};
use crate::manifest::Manifest;
use crate::manifest::bindings::BindingsSpec;
use crate::model::{Driver, Job, SourceKind, Translate, Translated, Translator};

/// Names the package whose committed bindings are to be generated anew. `cargo kernwright bindings` sets it.
const RENEW: &str = "KERNWRIGHT_BINDINGS";

/// Adds the steps of each table to `draft`, and returns its module for `kernels.rs`.
pub(super) fn plan_all(context: &Context, draft: &mut Draft, units: &[Unit]) -> Result<Vec<String>> {
    let (manifest, machine) = (context.manifest, context.machine);
    let mut modules: Vec<String> = Vec::new();
    for spec in &manifest.bindings {
        if !spec.is_open(manifest, machine) || !has_sdk_of(context, spec)? {
            continue;
        }
        draft.section(format!("bindings {}", spec.name));
        modules.push(module(&spec.name));
        let committed = match committed::path(spec, &machine.platform().triple) {
            Some(path) if machine.env(RENEW) == Some(machine.package().0) => {
                draft.directives.push(Directive::Env(format!("{RENEW}_{}", spec.name), path));
                None
            }
            Some(path) => committed::find(context.files, spec, path),
            None => None,
        };
        match committed {
            Some(path) => {
                draft.write(&format!("bindings/{}.rs", spec.name), committed::read(context, spec, &path)?);
                draft.note(format!("committed: {path}"));
            }
            None => plan_generating(context, draft, spec, units)?,
        }
    }
    Ok(modules)
}

fn has_sdk_of(context: &Context, spec: &BindingsSpec) -> Result<bool> {
    let Some(name) = &spec.sdk else { return Ok(true) };
    let cfg = format!("has_{}", name.to_lowercase());
    if !context.sdks.directives.contains(&Directive::CheckCfg(format!("cfg({cfg})"))) {
        let error = spec.place.error(format!("the manifest has no SDK `{name}`"));
        return Err(error.help(format!("add `[sdk.{name}]`")));
    }
    Ok(context.sdks.directives.contains(&Directive::Cfg(cfg)))
}

fn module(name: &str) -> String {
    format!(
        "\n#[allow(warnings, unused, missing_docs, nonstandard_style, unsafe_code, unreachable_pub, clippy::all)]\n\
         #[allow(clippy::pedantic, clippy::nursery, clippy::restriction, rustdoc::all)]\n\
         pub(crate) mod {name} {{\n    include!(concat!(env!(\"OUT_DIR\"), \"/bindings/{name}.rs\"));\n}}\n"
    )
}

fn plan_generating(context: &Context, draft: &mut Draft, spec: &BindingsSpec, units: &[Unit]) -> Result<()> {
    let machine = context.machine;
    let mut includes = String::new();
    for header in &spec.headers {
        // Anything but a file is a name for the include path, as an SDK's headers are.
        let mut name = header.pattern.clone();
        if context.files.is_file(&name) {
            name = context.files.root.join(name).display().to_string();
        }
        let [open, close] = if name.contains('>') { ['"', '"'] } else { ['<', '>'] };
        includes += &format!("#include {open}{name}{close}\n");
        draft.note(format!("header: {}", header.pattern));
    }
    let source = draft.write(&format!("bindings/{}.{}", spec.name, if spec.is_cxx() { "hpp" } else { "h" }), includes);

    let mut tool = compiler(context, spec, units)?;
    // This program holds bindgen itself, which reads these variables.
    tool.identity += &machine.identify(&std::env::current_exe().unwrap_or_default());
    for name in machine.target_spellings("BINDGEN_EXTRA_CLANG_ARGS").iter().chain(&["LIBCLANG_PATH".to_owned()]) {
        tool.identity += &format!("{}\n", machine.env(name).unwrap_or_default());
    }
    tool.identity += &format!("{}{}", spec.any_target, spec.settings);
    let mut job = Job::new(source.display().to_string(), SourceKind::C, Arc::new(tool), "bindgen, as for");
    job.driver =
        Driver::InProcess(Translator(Arc::new(Bindgen { spec: spec.clone(), manifest: context.manifest.clone() })));
    job.needs.push(source);
    draft.compile_to(job, draft.output(&format!("bindings/{}.rs", spec.name)));
    Ok(())
}

/// How a source beside the headers would be compiled.
fn compiler(context: &Context, spec: &BindingsSpec, units: &[Unit]) -> Result<Compiler> {
    let header = &spec.headers[0];
    let kind = if spec.is_cxx() { SourceKind::Cxx } else { SourceKind::C };
    if context.machine.is_docs_rs() {
        // Documentation is built with no compiler.
        let args = [flags::from_options(&header.options, kind, false), header.options.flags.clone()].concat();
        let (program, identity) = Default::default();
        return Ok(Compiler { wrapper: None, program, args, env: Vec::new(), family: Family::Clang, identity });
    }
    context.files.require_folders(&header.options)?;
    let mut tool = toolchain::plain_tool(context, kind, header, &header.options)?;
    // The library's sources also learn which of its rows were built.
    let is_own = |unit: &&Unit| matches!(&unit.role, Role::Row { library } if spec.library.as_ref() == Some(library));
    if let Some(object) = units.iter().filter(is_own).find_map(|unit| unit.objects.first()) {
        tool.args.extend(object.job.tool.args.iter().filter(|arg| arg.starts_with("-DKERNWRIGHT_HAS_")).cloned());
    }
    Ok(tool)
}

/// Generates the bindings of one table.
#[derive(Debug)]
struct Bindgen {
    spec: BindingsSpec,
    #[cfg_attr(not(feature = "bindgen"), expect(dead_code))]
    manifest: Manifest,
}

impl Translate for Bindgen {
    fn translate(&self, job: &Job, _: &[String], _: &Path, machine: &Machine) -> Result<Translated> {
        let (code, read) = match self.generate(job, machine) {
            // Documentation is built with no SDK, and rustdoc does not look into the bodies that call it.
            Err(_) if machine.is_docs_rs() => Default::default(),
            generated => generated?,
        };
        Ok(Translated { product: Some(code.into_bytes()), read, messages: String::new() })
    }
}

#[cfg(not(feature = "bindgen"))]
impl Bindgen {
    fn generate(&self, _: &Job, machine: &Machine) -> Result<(String, Vec<String>)> {
        let triple = &machine.platform().triple;
        let error = self.spec.place.error(format!("no bindings are committed for {triple}, and `bindgen` is off"));
        let ahead =
            "or set `committed = \"bindings\"` and run `cargo kernwright bindings`, so that users need no libclang";
        Err(error.help("turn on the feature `bindgen` of the build dependency kernwright").help(ahead))
    }
}
