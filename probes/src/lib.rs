#![doc = include_str!("../README.md")]
//!
//! ## The API
//!
//! Below that call are three steps. A [`Request`] is put to a [`Machine`], which is the only way to variables, files and
//! tools. The answer is an [`Sdk`] and a [`LinkPlan`], both plain values. Only writing the plan and printing its
//! [`Directive`]s have effects, so a [`Fixture`] can stand in for any computer.
//!
//! ```no_run
//! # use kernwright_probes::{Machine, Request, emit};
//! let machine = Machine::real();
//! let cuda = Request::new("cuda").version(">=12")?.link(["cudart", "cublas"]).find(&machine)?;
//! let plan = cuda.link_plan(&machine)?;
//! plan.write()?;
//! emit(&plan.directives())?;
//! emit(&machine.triggers())?;
//! # Ok::<(), kernwright_probes::Error>(())
//! ```

mod binary;
mod directive;
mod error;
mod machine;
mod target;

pub use binary::{Binary, BinaryKind, object};
pub use directive::{Directive, emit};
pub use error::{Error, Result};
pub use machine::{Answer, Compiler, Family, Language, Machine, Sample, Trial, fingerprint};
pub use target::{ObjectFormat, Target};

#[cfg(feature = "sdks")]
mod fixture;
#[cfg(feature = "sdks")]
mod include_path;
#[cfg(feature = "sdks")]
mod link;
#[cfg(feature = "sdks")]
mod request;
#[cfg(feature = "sdks")]
mod sdk;
#[cfg(feature = "sdks")]
mod sdks;
#[cfg(feature = "sdks")]
mod search;
#[cfg(feature = "sdks")]
mod version;

#[cfg(feature = "sdks")]
pub use {
    fixture::Fixture,
    include_path::settle_include_path,
    link::{Binding, Link, LinkPlan, Loading},
    machine::Generated,
    request::{Request, SdkPlan, inherit_cfgs, link},
    sdk::{Library, LibraryKind, Sdk},
    sdks::{cuda, hexagon, ndk, opencl, qnn},
    search::Description,
    version::Version,
};
