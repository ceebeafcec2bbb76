//! Loads embedded machine code or PTX into a context.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ptr::{from_ref, null_mut};

use super::api::{self, Raw, call};
use super::gpu::{Gpu, within};
use crate::describe::{Module, Step};
use crate::driver::{Entry, Handle};
use crate::error::{Error, ErrorKind, Result, error};
use crate::loader::{c_string, handle, raw, text};

/// What one context has loaded, by the address of its description.
#[derive(Default)]
pub(super) struct Loaded {
    modules: BTreeMap<usize, Handle>,
    entries: BTreeMap<usize, Entry>,
}

impl Loaded {
    pub fn entry(&mut self, gpu: &Gpu, step: &'static Step) -> Result<Entry> {
        if let Some(&entry) = self.entries.get(&from_ref(step).addr()) {
            return Ok(entry);
        }
        let module = match self.modules.get(&from_ref(step.module).addr()) {
            Some(&module) => module,
            None => {
                load(gpu, step.module).map_err(|error| error.within(format!("cannot load {}", step.module.name)))?
            }
        };
        self.modules.insert(from_ref(step.module).addr(), module);
        let entry = find(gpu, module, step)?;
        self.entries.insert(from_ref(step).addr(), entry);
        Ok(entry)
    }

    /// # Safety
    ///
    /// No kernel of these modules is running.
    pub unsafe fn unload(&mut self, gpu: &Gpu) {
        for module in std::mem::take(self).modules.into_values() {
            // SAFETY: the module is loaded in this context, and is idle.
            let _ = unsafe { within!(gpu, cuModuleUnload(raw(module))) };
        }
    }
}

fn find(gpu: &Gpu, module: Handle, step: &'static Step) -> Result<Entry> {
    let (mut function, name) = (null_mut(), c_string(step.entry)?);
    // SAFETY: the module is loaded in this context, and the driver writes one pointer.
    unsafe { within!(gpu, cuModuleGetFunction(&mut function, raw(module), name.as_ptr())) }?;
    let attribute = |attribute: c_int| {
        let mut value = 0;
        // SAFETY: the function is loaded, and the driver writes one integer.
        unsafe { within!(gpu, cuFuncGetAttribute(&mut value, attribute, function)) }.map(|()| value as usize)
    };
    let mut shared_bytes = 0;
    if step.shared.is_some() {
        // A function gets more than 48 KiB only if it has asked.
        let in_all = gpu.attribute(api::DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        shared_bytes = in_all.saturating_sub(attribute(api::FUNCTION_SHARED_SIZE_BYTES)?);
        let (most, bytes) = (api::FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes as c_int);
        // SAFETY: the function is loaded.
        unsafe { within!(gpu, cuFuncSetAttribute(function, most, bytes)) }?;
    }
    let group_items = attribute(api::FUNCTION_MAX_THREADS_PER_BLOCK)?;
    Ok(Entry { step, handle: handle(function), group_items, shared_bytes })
}

fn load(gpu: &Gpu, module: &Module) -> Result<Handle> {
    // A fat binary has to be aligned, and PTX has to end with a NUL. The driver may read the image again later, when
    // it loads lazily, so the copy is never freed.
    let image = crate::host::zeros::<u64>(module.image.len() / 8 + 1)?.leak();
    bytemuck::cast_slice_mut(image)[..module.image.len()].copy_from_slice(module.image);
    let mut outcome = Err(error!(Invalid, "it is empty"));
    for part in parts(image, module.image.len()) {
        outcome = load_part(gpu, part);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn load_part(gpu: &Gpu, image: &'static [u64]) -> Result<Handle> {
    let mut log = vec![0_u8; 1 << 16];
    let mut options = [api::JIT_ERROR_LOG_BUFFER, api::JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [Raw; 2] = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
    let (mut loaded, image) = (null_mut(), image.as_ptr().cast());
    // SAFETY: the image is a compiler's output, each option has its value, and the log has the size given.
    let outcome =
        unsafe { within!(gpu, cuModuleLoadDataEx(&mut loaded, image, 2, options.as_mut_ptr(), values.as_mut_ptr())) };
    let Err(error) = outcome else { return Ok(handle(loaded)) };
    let mut message = error.to_string();
    match error.kind() {
        ErrorKind::Driver { code, .. } if api::ERRORS_OF_ANOTHER_GPU.contains(code) => {
            let number = gpu.architecture()?;
            message += &format!(
                "\n  help: the program has no code that this GPU (sm_{number}) and its driver can run; build it \
                 with KERNWRIGHT_CUDA_ARCHITECTURES={number}, or with KERNWRIGHT_LINK=portable for many GPUs"
            );
        }
        ErrorKind::Driver { code: api::ERROR_INVALID_IMAGE, .. } => {
            message += "\n  help: the driver may be older than the toolkit that built this; update it, or name a \
                        toolkit no newer than `nvidia-smi` shows in KERNWRIGHT_CUDA_ROOT";
        }
        _ => {}
    }
    Err(Error::new(ErrorKind::Build { log: text(&log) }, message))
}

/// The alternatives in an image of `bytes` bytes, best first.
///
/// NVRTC cannot make a fat binary, so its image is a tag and then machine code for each architecture and PTX, each
/// after its length, which is a multiple of 8.
fn parts(image: &[u64], bytes: usize) -> Vec<&[u64]> {
    let Some(mut rest) = image[..bytes / 8].strip_prefix(&[u64::from_le_bytes(*b"kwimages")]) else {
        return vec![image];
    };
    let next = || {
        let (&length, after) = rest.split_first()?;
        let (part, after) = after.split_at_checked(length as usize / 8)?;
        rest = after;
        Some(part)
    };
    std::iter::from_fn(next).collect()
}
