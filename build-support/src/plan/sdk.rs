//! The SDKs that a build uses.

use std::path::PathBuf;

use kernwright_probes::{Directive, Machine, Result};
#[cfg(feature = "sdks")]
use kernwright_probes::{Request, Sdk, SdkPlan};

use super::draft::Draft;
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
}

#[cfg(not(feature = "sdks"))]
impl Sdks {
    pub fn find(_: &Manifest, _: &Machine, _: &mut Draft) -> Result<Self> {
        Ok(Self::default())
    }
}

#[cfg(feature = "sdks")]
impl Sdks {
    pub fn find(manifest: &Manifest, machine: &Machine, draft: &mut Draft) -> Result<Self> {
        let mut sdks = Self::default();
        for spec in &manifest.sdks {
            let plan = match &spec.gate.feature {
                _ if spec.gate.is_open(machine) => with_needs(spec.request.clone(), manifest, machine).plan(machine)?,
                Some(feature) if !machine.has_feature(feature) => {
                    spec.request.skip(&format!("not searched for, since the feature `{feature}` is off"))
                }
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
        Ok(sdks)
    }

    fn add(&mut self, name: &str, plan: SdkPlan, draft: &mut Draft) {
        draft.section(format!("sdk {plan}"));
        self.directives.extend(plan.directives(&format!("{name}_")));
        let Some(sdk) = &plan.sdk else { return };
        self.include_dirs.extend(sdk.compile_include_dirs());
        self.macros.push(format!("KERNWRIGHT_HAS_{}", name.to_uppercase()));
        self.found.push(sdk.clone());
        if plan.link.as_ref().is_some_and(|link| !link.directives().is_empty()) {
            draft.call(Vec::new(), Vec::new(), LinkFiles(plan));
        }
    }

    pub fn get(&self, name: &str) -> Option<&Sdk> {
        self.found.iter().find(|sdk| sdk.name == name)
    }
}

/// `request`, with the compiler and the runtime that device sources need.
#[cfg(feature = "sdks")]
fn with_needs(request: Request, manifest: &Manifest, machine: &Machine) -> Request {
    #[cfg(feature = "devices")]
    let request = super::backends::require(request, manifest, machine);
    request
}

/// Fills the private folder that an SDK's directives name.
#[cfg(feature = "sdks")]
#[derive(Debug)]
struct LinkFiles(SdkPlan);

#[cfg(feature = "sdks")]
impl Routine for LinkFiles {
    fn describe(&self) -> String {
        "write the files that the linker finds them by".to_owned()
    }

    fn run(&self, _: Vec<Vec<u8>>, _: &Machine) -> Result<Made> {
        self.0.write().map(|()| Made::default())
    }
}
