//! Which bindings a build has, and whether each is read from a committed file or generated.

#[cfg(feature = "bindgen")]
mod builtin_headers;
#[cfg(feature = "bindgen")]
mod comments;
mod committed;
#[cfg(feature = "bindgen")]
mod generate;
mod layouts;
mod verify;

use std::path::Path;
use std::sync::Arc;

use kernwright_probes::{Compiler, Directive, Family, Machine, Result, fingerprint};

use super::context::Context;
use super::draft::Draft;
use super::{flags, toolchain};
use crate::isolate::Unit;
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
                let rust = committed::read(context, spec, &path)?;
                draft.write(&format!("bindings/{}.rs", spec.name), rust.as_str());
                draft.note(format!("committed: {path}"));
                plan_verifying(context, draft, spec, units, path, rust);
            }
            None => plan_generating(context, draft, spec, units)?,
        }
    }
    Ok(modules)
}

fn has_sdk_of(context: &Context, spec: &BindingsSpec) -> Result<bool> {
    let Some(name) = &spec.sdk else { return Ok(true) };
    context.sdks.was_found(name).ok_or_else(|| {
        spec.place.error(format!("the manifest has no SDK `{name}`")).help(format!("add `[sdk.{name}]`"))
    })
}

fn module(name: &str) -> String {
    format!(
        "\n#[allow(warnings, unused, missing_docs, nonstandard_style, unsafe_code, unreachable_pub, clippy::all)]\n\
         #[allow(clippy::pedantic, clippy::nursery, clippy::restriction, rustdoc::all)]\n\
         pub(crate) mod {name} {{\n    include!(concat!(env!(\"OUT_DIR\"), \"/bindings/{name}.rs\"));\n}}\n"
    )
}

/// An `#include` for each of the table's headers.
fn includes(context: &Context, spec: &BindingsSpec) -> String {
    let mut includes = String::new();
    for header in &spec.headers {
        // Anything but a file is a name for the include path, as an SDK's headers are.
        let mut name = header.pattern.clone();
        if context.files.is_file(&name) {
            name = context.files.root.join(name).display().to_string();
        }
        let [open, close] = if name.contains('>') { ['"', '"'] } else { ['<', '>'] };
        includes += &format!("#include {open}{name}{close}\n");
    }
    includes
}

fn plan_verifying(
    context: &Context,
    draft: &mut Draft,
    spec: &BindingsSpec,
    units: &[Unit],
    path: String,
    rust: String,
) {
    if context.machine.is_docs_rs() {
        return;
    }
    let mut anchored = spec.clone();
    anchored.headers[0].options = context.files.anchored(&spec.headers[0].options);
    match compiler(context, &anchored, units) {
        Ok(mut compiler) => {
            compiler.args.push("-w".to_owned());
            let (place, includes, is_cxx) = (spec.place.clone(), includes(context, spec), spec.is_cxx());
            let verification = verify::Verification { place, path, rust, includes, is_cxx, compiler };
            draft.call(spec.headers[0].options.generated.clone(), Vec::new(), verification);
        }
        // A crate with no sources of its own needs no C compiler.
        Err(error) => draft.note(format!("the layouts are not checked: {}", error.headline())),
    }
}

fn plan_generating(context: &Context, draft: &mut Draft, spec: &BindingsSpec, units: &[Unit]) -> Result<()> {
    let (machine, includes) = (context.machine, includes(context, spec));
    for header in &spec.headers {
        draft.note(format!("header: {}", header.pattern));
    }
    let source = draft.write(&format!("bindings/{}.{}", spec.name, if spec.is_cxx() { "hpp" } else { "h" }), includes);

    let mut tool = compiler(context, spec, units)?;
    tool.identity += &generator_identity();
    #[cfg(feature = "bindgen")]
    if let Some(libclang) = generate::libclang_file(machine) {
        machine.watch(&libclang);
        tool.identity += &machine.identify(&libclang);
    }
    // bindgen reads these variables.
    for name in machine.target_spellings("BINDGEN_EXTRA_CLANG_ARGS").iter().chain(&["LIBCLANG_PATH".to_owned()]) {
        tool.identity += &format!("{}\n", machine.env(name).unwrap_or_default());
    }
    tool.identity += &format!("{}{}{}", spec.any_target, spec.has_comments, spec.settings);
    let mut job = Job::new(source.display().to_string(), SourceKind::C, Arc::new(tool), "bindgen, as for");
    job.driver =
        Driver::InProcess(Translator(Arc::new(Bindgen { spec: spec.clone(), manifest: context.manifest.clone() })));
    job.needs.push(source);
    job.needs.extend_from_slice(&spec.headers[0].options.generated);
    draft.compile_to(job, draft.output(&format!("bindings/{}.rs", spec.name)));
    Ok(())
}

/// Changes with bindgen's release and with our use of it, but not with the features of the user's crate, as the build
/// script's own file would. Cargo puts the releases of a crate's dependencies into the identity of each of its types.
fn generator_identity() -> String {
    let releases = format!("{:?}", std::any::TypeId::of::<Bindgen>());
    let own_code = [include_str!("generate.rs"), include_str!("comments.rs"), include_str!("builtin_headers.rs")];
    fingerprint(&[&releases, &fingerprint(&own_code)])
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
    let is_own = |unit: &&Unit| spec.library.is_some() && unit.library() == spec.library.as_deref();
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
