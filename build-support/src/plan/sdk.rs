//! The SDKs that a build uses.

use std::path::PathBuf;

use kernwright_probes::{Compiler, Directive, Language, Machine, Result, Target};
#[cfg(feature = "sdks")]
use kernwright_probes::{LinkPlan, Request, Sdk, SdkPlan, ndk};

use super::context::Context;
use super::draft::Draft;
use super::flags;
use super::toolchain::Owner;
use crate::manifest::Manifest;
#[cfg(feature = "sdks")]
use crate::model::{Made, Routine};

/// What the SDKs that were found add to a build.
#[derive(Clone, Debug, Default)]
pub(super) struct Sdks {
    #[cfg(feature = "sdks")]
    pub found: Vec<Sdk>,
    /// Given to every source.
    pub include_dirs: Vec<PathBuf>,
    /// A macro for each SDK that was found, also given to every source.
    pub macros: Vec<String>,
    /// Emitted after those of the archives.
    pub directives: Vec<Directive>,
    /// What their pkg-config files ask every source to be compiled with.
    pub compile_flags: Vec<String>,
    /// Whether one of their libraries calls a function that the program must define.
    pub call_back: bool,
}

impl Sdks {
    /// The macros among their flags, which every kind of compiler takes.
    pub fn defines(&self) -> Vec<String> {
        let mut defines: Vec<String> = Vec::new();
        let mut flags = self.compile_flags.iter();
        while let Some(flag) = flags.next() {
            if flag == "-D" || flag == "-U" {
                defines.extend(flags.next().map(|name| format!("{flag}{name}")));
            } else if flag.starts_with("-D") || flag.starts_with("-U") {
                defines.push(flag.clone());
            }
        }
        defines
    }

    /// Those of their flags that suit `compiler`. They come before the manifest's, which may override them.
    pub fn flags_for(&self, compiler: &Compiler, language: Language, target: &Target, owner: Owner) -> Vec<String> {
        if compiler.is_like_msvc() {
            return self.defines();
        }
        let suits = |flag: &&String| {
            let is_other_language = flag.starts_with("-std=") && flag.contains("++") != (language == Language::Cxx);
            !is_other_language && (owner == Owner::PlainLibrary || !flags::adds_instructions(flag, target))
        };
        self.compile_flags.iter().filter(suits).cloned().collect()
    }
}

#[cfg(not(feature = "sdks"))]
impl Sdks {
    pub fn find(manifest: &Manifest, machine: &Machine, _: &mut Draft) -> Result<Self> {
        let mut sdks = Self::default();
        for spec in &manifest.sdks {
            let mut gate = spec.gate.clone();
            super::configure::settle_gate(&mut gate, &sdks, None)?;
            if gate.is_open(machine) {
                return Err(spec.refusal.clone());
            }
            let mut states: Vec<String> = Vec::new();
            for cfg in &spec.cfgs {
                sdks.directives.push(Directive::CheckCfg(format!("cfg({cfg})")));
                states.push(format!("{cfg}=false"));
            }
            sdks.directives.push(Directive::Metadata(format!("{}_cfgs", spec.name), states.join(",")));
        }
        Ok(sdks)
    }

    pub fn settle_include_path(&self, _: &Context, _: &mut Compiler) -> Result<()> {
        Ok(())
    }
}

#[cfg(feature = "sdks")]
impl Sdks {
    pub fn find(manifest: &Manifest, machine: &Machine, draft: &mut Draft) -> Result<Self> {
        let mut sdks = Self::default();
        for spec in &manifest.sdks {
            let mut gate = spec.gate.clone();
            super::configure::settle_gate(&mut gate, &sdks, None)?;
            let plan = match &gate.feature {
                _ if gate.is_open(machine) => with_needs(spec.request.clone(), manifest, machine).plan(machine)?,
                Some(feature) if !machine.has_feature(feature) => {
                    spec.request.skip(&format!("not searched for, since the feature `{feature}` is off"))
                }
                _ if gate.when.is_some() => spec.request.skip("not searched for, since its condition does not hold"),
                _ => spec.request.skip("not searched for, since it is for another target"),
            };
            sdks.add(spec.request.name(), plan, draft);
        }
        #[cfg(feature = "devices")]
        for (name, is_wanted) in super::backends::implied_sdks(manifest, machine) {
            let request = with_needs(Request::new(name), manifest, machine);
            let plan = if is_wanted {
                request.plan(machine)?
            } else {
                request.skip("not searched for, since none of its sources is in this build")
            };
            sdks.add(name, plan, draft);
        }
        if machine.platform().os == "android" && has_sources(manifest) && !machine.is_docs_rs() {
            sdks.use_ndk(machine, draft)?;
        }
        if sdks.found.len() > 1 && has_sources(manifest) {
            sdks.order_include_dirs(manifest, machine)?;
        }
        Ok(sdks)
    }

    /// Compiles with the manifest's NDK; or, where no other compiler is to be had, with the one that a search finds.
    fn use_ndk(&self, machine: &Machine, draft: &mut Draft) -> Result<()> {
        if let Some(found) = self.get("ndk") {
            ndk::use_tools(machine, found);
        } else if machine.target_env("CC").is_none() && machine.compiler(Language::C).is_err() {
            match Request::new("ndk").tools(["clang"]).find(machine) {
                Ok(found) => {
                    draft.section(format!("sdk {found}"));
                    ndk::use_tools(machine, &found);
                }
                Err(error) if error.is_not_installed() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Puts each SDK's folders before those that hold another copy of its headers, for every kind of compiler.
    fn order_include_dirs(&mut self, manifest: &Manifest, machine: &Machine) -> Result<()> {
        let mut flags: Vec<String> = self.include_dirs.iter().map(|folder| format!("-I{}", folder.display())).collect();
        let sdks: Vec<&Sdk> = self.found.iter().collect();
        kernwright_probes::settle_include_path(machine, &sdks, &mut flags, &manifest.root)?;
        self.include_dirs = flags.iter().map(|flag| PathBuf::from(&flag["-I".len()..])).collect();
        Ok(())
    }

    /// Has `tool` take each SDK's headers from the install that is linked.
    pub fn settle_include_path(&self, context: &Context, tool: &mut Compiler) -> Result<()> {
        let sdks: Vec<&Sdk> = self.found.iter().collect();
        kernwright_probes::settle_include_path(context.machine, &sdks, &mut tool.args, context.files.root)
    }

    fn add(&mut self, name: &str, plan: SdkPlan, draft: &mut Draft) {
        draft.section(format!("sdk {plan}"));
        self.directives.extend(plan.directives(&format!("{name}_")));
        let Some(sdk) = &plan.sdk else { return };
        self.include_dirs.extend(sdk.compile_include_dirs());
        self.macros.push(format!("KERNWRIGHT_HAS_{}", name.to_uppercase()));
        self.compile_flags.extend_from_slice(sdk.compile_flags());
        self.call_back |= plan.link.as_ref().is_some_and(|link| !link.callbacks().is_empty());
        self.found.push(sdk.clone());
        if let Some(link) = plan.link.filter(|link| !link.directives().is_empty()) {
            draft.call(Vec::new(), Vec::new(), LinkFiles(link));
        }
    }

    pub fn get(&self, name: &str) -> Option<&Sdk> {
        self.found.iter().find(|sdk| sdk.name == name)
    }
}

/// Whether anything is compiled, and so may include an SDK's headers.
#[cfg(feature = "sdks")]
fn has_sources(manifest: &Manifest) -> bool {
    #[cfg(feature = "kernels")]
    if !manifest.kernels.is_empty() {
        return true;
    }
    !manifest.libraries.is_empty() || !manifest.bindings.is_empty()
}

/// `request`, with the headers, the compiler and the runtime that the sources need.
#[cfg(feature = "sdks")]
fn with_needs(request: Request, manifest: &Manifest, machine: &Machine) -> Request {
    #[cfg(feature = "devices")]
    let request = super::backends::require(request, manifest, machine);
    #[cfg(not(feature = "devices"))]
    let _ = machine;
    request.compiled_against(has_sources(manifest))
}

/// What links the C++ runtime of `compiler`.
#[cfg_attr(not(feature = "sdks"), allow(unused_variables))]
pub(super) fn cxx_runtime(machine: &Machine, compiler: &Compiler, draft: &mut Draft) -> Result<Vec<Directive>> {
    let usual = machine.cxx_runtime(compiler)?;
    #[cfg(feature = "sdks")]
    if usual == [Directive::LinkLib("stdc++".to_owned())] {
        if let Some(own) = LinkPlan::for_cxx_runtime(machine, compiler)? {
            let directives = own.directives();
            draft.call(Vec::new(), Vec::new(), LinkFiles(own));
            return Ok(directives);
        }
    }
    Ok(usual)
}

/// Fills the private folder that an SDK's directives name.
#[cfg(feature = "sdks")]
#[derive(Debug)]
struct LinkFiles(LinkPlan);

#[cfg(feature = "sdks")]
impl Routine for LinkFiles {
    fn describe(&self) -> String {
        "write the files that the linker finds them by".to_owned()
    }

    fn run(&self, _: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        self.0.write().map(|()| Made::default())
    }
}
