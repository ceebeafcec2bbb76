//! Builds C, assembly and device kernels from a manifest, behind safe calls with run-time dispatch.
//!
//! A build script is one call to [`build`]:
//!
//! ```no_run
//! kernwright::build();
//! ```
//!
//! and the crate includes what it generated: `include!(concat!(env!("OUT_DIR"), "/kernels.rs"));`.
//!
//! Below that call, data flows one way. A [`Machine`] observes the environment, [`Manifest::plan`] turns a
//! [`Manifest`] and those observations into a [`Plan`], and [`Plan::execute`] compiles and generates. A plan builds
//! nothing and prints the same on every computer, so it can be a snapshot:
//!
//! ```no_run
//! use kernwright::{Machine, Manifest};
//!
//! let machine = Machine::fixture("tests/sdks/two-toolkits").target("aarch64-unknown-linux-gnu");
//! let plan = Manifest::read("kernels.toml")?.plan(&machine)?;
//! println!("{plan}");
//! # Ok::<(), kernwright::Error>(())
//! ```

// Code that only the missing features call stays in the shared files.
#![cfg_attr(not(feature = "devices"), allow(unused))]

#[cfg(feature = "kernels")]
mod abi;
mod execute;
mod generate;
mod isolate;
mod manifest;
mod model;
mod plan;
#[cfg(test)]
mod tests;

pub use kernwright_probes::{self as probes, Directive, Error, Machine, Result};
pub use manifest::{Library, Manifest, Source};
pub use model::Plan;

/// Builds what the `kernels.toml` beside `Cargo.toml` describes. A failure ends the build script with a message.
pub fn build() {
    match Manifest::read("kernels.toml") {
        Ok(manifest) => manifest.build(),
        Err(error) => error.exit_build(),
    }
}

impl Manifest {
    /// Builds this manifest from a build script. A failure ends the script with a message.
    pub fn build(&self) {
        if let Err(error) = self.try_build(&Machine::real()) {
            error.exit_build();
        }
    }

    /// Plans, executes, and prints Cargo's directives.
    pub fn try_build(&self, machine: &Machine) -> Result<()> {
        probes::emit(&self.plan(machine)?.execute(machine)?)
    }
}
