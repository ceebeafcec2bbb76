//! The compute DSP of a Qualcomm device, through FastRPC. No SDK is needed at run time.
//!
//! A kernel's code is a library that the DSP loads from a folder in `DSP_LIBRARY_PATH`. The build leaves it in
//! `OUT_DIR/stage`, and [`write_libraries`] writes it from the program itself.

mod api;
mod call;
mod context;
mod library;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use self::api::api;
use self::context::Context;
use self::library::Library;
use crate::error::error;
use crate::{Backend, Device, Kernel, Processor, Result};

/// This backend, for a runner.
pub const BACKEND: Backend = Backend { processor: Processor::Hexagon, devices };

/// The compute DSP. With none, the error says why.
///
/// Its first use asks FastRPC for the unsigned domain, which then holds for all of this process's calls to that DSP.
pub fn devices() -> Result<Vec<Device>> {
    static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();
    DEVICES.get_or_init(list).clone()
}

fn list() -> Result<Vec<Device>> {
    let api = api()?;
    let version = api.dsp_version()?;
    let name = version.map_or("Hexagon DSP".to_owned(), |version| format!("Hexagon v{version} DSP"));
    Ok(vec![Device::new(Processor::Hexagon, Some(0), name, move || Ok(Arc::new(Context::new(api, version)?)))])
}

/// Writes the DSP libraries of `kernels`, such as those of a `TABLE`, into a folder that exists.
///
/// It is for a program that is shipped as one file. The folder must be in `DSP_LIBRARY_PATH` before the first launch.
pub fn write_libraries(kernels: &[&Kernel], folder: impl AsRef<Path>) -> Result<()> {
    let codes = kernels.iter().filter_map(|kernel| kernel.code_for(Processor::Hexagon));
    for step in codes.flat_map(|code| code.cases).flat_map(|case| case.steps) {
        for library in Library::all_in(step.module)? {
            let path = folder.as_ref().join(library.file);
            // Kernels share libraries, and another process may be loading this one.
            if std::fs::read(&path).is_ok_and(|present| present == library.bytes) {
                continue;
            }
            std::fs::write(&path, library.bytes)
                .map_err(|cause| error!(Io, "cannot write {}: {cause}", path.display()))?;
        }
    }
    Ok(())
}
