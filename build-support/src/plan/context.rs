//! What every part of a plan reads.

use kernwright_probes::Machine;

use super::files::Files;
use super::sdk::Sdks;
use super::toolchain::Toolchain;
use crate::manifest::Manifest;

pub(super) struct Context<'a> {
    /// Its paths are plain: none starts with `{NAME}`.
    pub manifest: &'a Manifest,
    pub machine: &'a Machine,
    pub files: Files<'a>,
    pub sdks: Sdks,
    pub toolchain: Toolchain,
}

impl<'a> Context<'a> {
    pub fn new(manifest: &'a Manifest, machine: &'a Machine, sdks: Sdks) -> Self {
        let files = Files { root: &manifest.root, machine };
        Self { manifest, machine, files, sdks, toolchain: Toolchain::default() }
    }
}
