//! What is wanted of an SDK, and what a build script then tells Cargo.

use std::fmt;

use semver::VersionReq;

use crate::search::{self, Wanted, WantedLibrary, shouted};
use crate::{Description, Directive, Error, LinkPlan, Machine, Result, Sdk, Version, emit};

/// The SDK that is wanted, and the parts of it that are required.
#[derive(Clone, Debug)]
pub struct Request {
    name: String,
    /// `None` for a name that nobody knows.
    description: Option<Description>,
    wanted: Wanted,
    cfgs: Vec<(String, VersionReq)>,
}

fn requirement(text: &str) -> Result<VersionReq> {
    VersionReq::parse(text).map_err(|cause| {
        Error::new(format!("`{text}` is not a version requirement: {cause}"))
            .help("write it as Cargo does, such as `>=12.4` or `>=12, <14`")
    })
}

impl Request {
    /// Asks for an SDK that kernwright knows: `opencl`, `cuda`, `hexagon`, `qnn`, `ndk`, `rocm` or `oneapi`.
    pub fn new(name: &str) -> Self {
        Self::of(name, Description::known(name))
    }

    /// Asks for an SDK of your own.
    pub fn described(description: Description) -> Self {
        Self::of(&description.name.clone(), Some(description))
    }

    fn of(name: &str, description: Option<Description>) -> Self {
        Self { name: name.to_owned(), description, wanted: Wanted::default(), cfgs: Vec::new() }
    }

    /// The SDK's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Requires a version, written as in `Cargo.toml`.
    ///
    /// # Errors
    /// If `text` is not a requirement.
    pub fn version(mut self, text: &str) -> Result<Self> {
        self.wanted.version = Some(requirement(text)?);
        Ok(self)
    }

    /// Requires and links libraries, shared where the SDK has them so.
    pub fn link(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.wanted
            .link
            .extend(names.into_iter().map(|name| WantedLibrary { name: name.into(), must_be_static: false }));
        self
    }

    /// Requires and links static libraries, with those that they need.
    pub fn link_static(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.wanted
            .link
            .extend(names.into_iter().map(|name| WantedLibrary { name: name.into(), must_be_static: true }));
        self
    }

    /// Requires shared libraries that the program loads by itself: see [`Sdk::loading`]. A request for nothing else
    /// needs no headers.
    pub fn load(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.wanted.load.extend(names.into_iter().map(Into::into));
        self
    }

    /// Requires headers, named as they are included.
    pub fn headers(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.wanted.headers.extend(names.into_iter().map(Into::into));
        self
    }

    /// Requires programs, such as `nvcc`.
    pub fn tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.wanted.tools.extend(names.into_iter().map(Into::into));
        self
    }

    /// Names who wants it, for errors. The default is the package being built.
    pub fn needed_by(mut self, name: &str) -> Self {
        self.wanted.needed_by = Some(name.to_owned());
        self
    }

    /// Has [`Request::plan`] turn "not installed" into a warning and an unset `cfg`.
    pub fn optional(mut self, is_optional: bool) -> Self {
        self.wanted.is_optional = is_optional;
        self
    }

    /// Sets `cfg(name)` when the version that is found meets `versions`.
    ///
    /// # Errors
    /// If `name` is not an identifier, or `versions` is not a requirement.
    pub fn cfg(mut self, name: &str, versions: &str) -> Result<Self> {
        if shouted(name) != name.to_uppercase() || !name.starts_with(|first: char| !first.is_ascii_digit()) {
            return Err(Error::new(format!("`{}` cannot name a cfg", name.escape_debug()))
                .help("use letters, digits and `_`, and do not start with a digit"));
        }
        self.cfgs.push((name.to_owned(), requirement(versions)?));
        Ok(self)
    }

    /// Whether it links `name`, shared or static. An SDK that device sources imply adds its runtime only if not.
    pub fn links(&self, name: &str) -> bool {
        self.wanted.links(name)
    }

    /// Says that sources are compiled against the SDK, so that an install with no headers does not serve.
    pub fn compiled_against(mut self, is_compiled_against: bool) -> Self {
        self.wanted.is_compiled_against = is_compiled_against;
        self
    }

    fn description(&self) -> Result<&Description> {
        self.description.as_ref().ok_or_else(|| {
            let known: Vec<String> = Description::all().into_iter().map(|known| known.name).collect();
            Error::new(format!("there is no SDK called `{}`", self.name.escape_debug()))
                .help(format!("the known ones are {}; others must be described", known.join(", ")))
        })
    }

    /// Searches for the SDK.
    ///
    /// # Errors
    /// If no install serves; [`Error::is_not_installed`] tells that from a named root that cannot.
    pub fn find(&self, machine: &Machine) -> Result<Sdk> {
        search::find(machine, self.description()?, &self.wanted)
    }

    /// Searches, and works out all that Cargo must be told. Under `DOCS_RS` it sets the `cfg`s and searches for nothing.
    ///
    /// # Errors
    /// As for [`Request::find`], unless the SDK is [optional](Self::optional) and not installed.
    pub fn plan(&self, machine: &Machine) -> Result<SdkPlan> {
        let name = self.description()?.name.clone();
        let mut plan = self.plan_without(&name, "not searched for, since DOCS_RS is set");
        let version = if machine.is_docs_rs() {
            // Documentation shows what the newest release offers.
            Version::find_in(&u32::MAX.to_string())
        } else {
            match self.find(machine) {
                Ok(sdk) => self.add_found(machine, sdk, &mut plan)?,
                Err(error) if self.wanted.is_optional && error.is_not_installed() => {
                    machine.watch_for_installs();
                    let (title, package) = (&self.description()?.title, machine.package().0);
                    plan.report = format!("{title}: not installed\n  {}", error.details().join("\n  "));
                    plan.others.push(Directive::Warning(format!(
                        "{title} was not found, so `{package}` is built without it\n\
                         `cargo kernwright plan` says why. After installing it, run `cargo clean -p {package}`"
                    )));
                    return Ok(plan);
                }
                Err(error) => return Err(error),
            }
        };
        for (cfg, versions) in &mut plan.cfgs {
            let asked = self.cfgs.iter().find(|(name, _)| name == cfg);
            *versions = asked.is_none_or(|(_, wanted)| version.as_ref().is_some_and(|found| found.meets(wanted)));
        }
        Ok(plan)
    }

    /// The plan for an SDK that is not wanted in this build, for `reason`. It only declares the `cfg`s.
    pub fn skip(&self, reason: &str) -> SdkPlan {
        self.plan_without(self.name(), reason)
    }

    fn plan_without(&self, name: &str, reason: &str) -> SdkPlan {
        let mut cfgs = vec![(format!("has_{}", shouted(name).to_lowercase()), false)];
        cfgs.extend(self.cfgs.iter().map(|(name, _)| (name.clone(), false)));
        let report = format!("{}: {reason}", self.description.as_ref().map_or(name, |known| &known.title));
        SdkPlan { sdk: None, link: None, cfgs, others: Vec::new(), metadata: Vec::new(), report }
    }

    fn add_found(&self, machine: &Machine, sdk: Sdk, plan: &mut SdkPlan) -> Result<Option<Version>> {
        let separator = if machine.host_platform().os == "windows" { ";" } else { ":" };
        let link = sdk.link_plan(machine)?;
        // An install into the active environment would win over what was found beyond it.
        if !sdk.is_named && !search::is_environment(&sdk.origin) && !search::environments(machine).is_empty() {
            machine.watch_for_installs();
        }
        plan.report = format!("{sdk}\n{link}").trim_end().to_owned();
        plan.others.extend(sdk.warnings.iter().cloned().map(Directive::Warning));
        for name in &self.wanted.load {
            let loading = sdk.loading(machine, name)?;
            plan.others.push(Directive::Env(format!("KERNWRIGHT_LOAD_{}", shouted(name)), loading.name));
            plan.others
                .push(Directive::Env(format!("KERNWRIGHT_PRELOAD_{}", shouted(name)), loading.preload.join(":")));
        }
        let folders = if machine.is_cross() { sdk.compile_include_dirs() } else { sdk.include_dirs.clone() };
        let folders: Vec<String> = folders.iter().map(|folder| folder.display().to_string()).collect();
        plan.metadata.push(("root".into(), sdk.root.display().to_string()));
        if let Some(version) = &sdk.version {
            plan.metadata.push(("version".into(), version.to_string()));
        }
        if !sdk.compile_flags.is_empty() {
            let flags = shlex::try_join(sdk.compile_flags.iter().map(String::as_str));
            let damaged = |_| {
                let problem =
                    format!("the `.pc` file of {} at {} holds a NUL character", sdk.title, sdk.root.display());
                Error::new(problem).help("install it again, or name another install")
            };
            plan.metadata.push(("cflags".into(), flags.map_err(damaged)?));
        }
        plan.metadata.push(("include".into(), folders.join(separator)));
        let key = |kind: &str, name: &str| format!("{kind}_{}", shouted(name).to_lowercase());
        for library in sdk
            .linked
            .iter()
            .map(|linked| &linked.library)
            .chain(self.wanted.load.iter().filter_map(|name| sdk.libraries.get(name)))
        {
            plan.metadata.push((key("library", &library.name), library.path.display().to_string()));
        }
        for (name, path) in self.wanted.tools.iter().filter_map(|name| sdk.tools.get_key_value(name)) {
            plan.metadata.push((key("tool", name), path.display().to_string()));
        }
        let version = sdk.version.clone();
        (plan.sdk, plan.link) = (Some(sdk), Some(link));
        Ok(version)
    }

    /// Does a build script's whole job for this SDK: finds it, links it and tells Cargo. It returns `None` for an
    /// optional SDK that is not installed, and under `DOCS_RS`. On an error it fails the build.
    pub fn build(&self) -> Option<Sdk> {
        let machine = Machine::real();
        let built = self.plan(&machine).and_then(|plan| {
            plan.write()?;
            emit(&plan.directives(""))?;
            Ok(plan.sdk)
        });
        emit(&machine.triggers()).and(built).unwrap_or_else(|error| error.exit_build())
    }
}

/// What a build does about one SDK. It displays as a report; [`Machine::mask`] makes that the same everywhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SdkPlan {
    /// The install, unless the SDK was skipped.
    pub sdk: Option<Sdk>,
    /// How it is linked.
    pub link: Option<LinkPlan>,
    cfgs: Vec<(String, bool)>,
    others: Vec<Directive>,
    metadata: Vec<(String, String)>,
    report: String,
}

impl SdkPlan {
    /// What Cargo is told, the rerun triggers aside. The keys of the `links` metadata start with `prefix`.
    pub fn directives(&self, prefix: &str) -> Vec<Directive> {
        let mut directives = self.link.as_ref().map(LinkPlan::directives).unwrap_or_default();
        directives.extend(cfg_directives(&self.cfgs));
        let cfgs: Vec<String> = self.cfgs.iter().map(|(name, is_set)| format!("{name}={is_set}")).collect();
        for (key, value) in self.metadata.iter().chain([&("cfgs".to_owned(), cfgs.join(","))]) {
            directives.push(Directive::Metadata(format!("{prefix}{key}"), value.clone()));
        }
        directives.extend(self.others.iter().cloned());
        directives
    }

    /// Makes the files that the directives name.
    ///
    /// # Errors
    /// As for [`LinkPlan::write`].
    pub fn write(&self) -> Result<()> {
        self.link.as_ref().map_or(Ok(()), LinkPlan::write)
    }
}

impl fmt::Display for SdkPlan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.report)
    }
}

fn cfg_directives(cfgs: &[(String, bool)]) -> Vec<Directive> {
    let mut directives = Vec::new();
    for (name, is_set) in cfgs {
        directives.push(Directive::CheckCfg(format!("cfg({name})")));
        if *is_set {
            directives.push(Directive::Cfg(name.clone()));
        }
    }
    directives
}

/// A `-sys` crate's whole build script: finds an SDK, links `libraries` and tells Cargo. See [`Request::build`].
///
/// ```no_run
/// kernwright_probes::link("opencl", ">=1.2", &["OpenCL"]);
/// ```
pub fn link(sdk: &str, versions: &str, libraries: &[&str]) -> Option<Sdk> {
    let request = Request::new(sdk).link(libraries.iter().copied()).version(versions);
    request.unwrap_or_else(|error| error.exit_build()).build()
}

/// In the build script of a dependent crate, sets the `cfg`s that a dependency set for an SDK. `name` is the
/// dependency's `links` value, followed by `_` and the SDK's name if it is built from a manifest.
pub fn inherit_cfgs(name: &str) {
    let variable = format!("DEP_{}_CFGS", shouted(name));
    let Some(list) = Machine::real().env(&variable) else {
        Error::new(format!("no dependency set {variable}"))
            .help("name the `links` value of a direct dependency that finds its SDK with kernwright")
            .exit_build()
    };
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    let cfgs: Vec<(String, bool)> = pairs.map(|(name, is_set)| (name.to_owned(), is_set == "true")).collect();
    emit(&cfg_directives(&cfgs)).unwrap_or_else(|error| error.exit_build());
}
