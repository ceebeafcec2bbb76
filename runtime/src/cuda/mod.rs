//! CUDA devices, through the driver. No toolkit is needed at run time.

mod api;
mod context;
mod gpu;
mod modules;

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

pub use self::api::LIBRARY;
use self::api::{Api, api, call};
use self::context::Context;
use self::gpu::Gpu;
use crate::driver::Driver;
use crate::error::error;
use crate::loader::{handle, raw};
use crate::memory::Memory;
use crate::{Backend, Buffer, Device, Element, Processor, Queue, Result};

/// This backend, for a runner.
pub const BACKEND: Backend = Backend { processor: Processor::Cuda, devices };

/// Every GPU, each with its primary context. With none, the error says why.
pub fn devices() -> Result<Vec<Device>> {
    static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();
    DEVICES.get_or_init(list).clone()
}

fn list() -> Result<Vec<Device>> {
    let (api, mut count) = (api()?, 0);
    // SAFETY: the driver writes one integer.
    unsafe { call!(api, cuDeviceGetCount(&mut count)) }?;
    if count == 0 {
        return Err(error!(Missing, "no CUDA device: the driver lists no GPU\n  help: check CUDA_VISIBLE_DEVICES"));
    }
    let describe = |ordinal| {
        let mut device = 0;
        // SAFETY: the driver writes one integer.
        unsafe { call!(api, cuDeviceGet(&mut device, ordinal)) }?;
        Ok(Device::new(Processor::Cuda, Some(ordinal as usize), name(api, device)?, move || {
            let mut context = null_mut();
            // SAFETY: the driver writes one pointer. The list of devices is never dropped, so neither is the context.
            unsafe {
                call!(api, cuDevicePrimaryCtxRetain(&mut context, device))?;
                Ok(Arc::new(Context::new(Gpu::new(api, handle(context), ())?)?))
            }
        }))
    };
    (0..count).map(describe).collect()
}

fn name(api: &Api, device: c_int) -> Result<String> {
    let mut name = [0; 256];
    // SAFETY: the driver writes at most the length given.
    unsafe { call!(api, cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, device)) }?;
    Ok(crate::loader::text(&name))
}

/// Makes a device over a context of your own. `owner` is dropped when the device and all its buffers are.
///
/// # Safety
///
/// `context` is a `CUcontext` that lives as long as `owner`.
pub unsafe fn device_from_raw(context: *mut c_void, owner: impl Send + Sync + 'static) -> Result<Device> {
    // SAFETY: the caller vouches for the context.
    let gpu = unsafe { Gpu::new(api()?, handle(context), owner) }?;
    let name = name(gpu.api, gpu.device)?;
    let context: Arc<dyn Driver> = Arc::new(Context::new(gpu)?);
    Ok(Device::new(Processor::Cuda, None, name, move || Ok(Arc::clone(&context))))
}

/// Makes a buffer over memory of your own. `owner` is dropped when the buffer is, and its commands are done.
///
/// # Safety
///
/// `address` is aligned memory of the device's context for `length` elements, which lives as long as `owner`. Commands
/// of your own on it must not race with those of the result.
pub unsafe fn buffer_from_raw<T: Element>(
    device: &Device,
    address: u64,
    length: usize,
    owner: impl Send + Sync + 'static,
) -> Result<Buffer<T>> {
    raw_context(device)?;
    // SAFETY: the caller vouches for the memory.
    Ok(unsafe { Buffer::new(Memory::foreign(device, address, owner), length) })
}

/// Makes a device over a `cudarc` context.
#[cfg(feature = "cudarc")]
pub fn device_from_cudarc(context: &Arc<cudarc::driver::CudaContext>) -> Result<Device> {
    // SAFETY: the clone keeps the context alive.
    unsafe { device_from_raw(context.cu_ctx().cast(), Arc::clone(context)) }
}

/// Moves a `cudarc` slice of the device's context into a buffer, once the work in that context is done.
///
/// The elements are copied, since a CUDA graph of yours could still write the slice after a launch had checked it.
/// [`buffer_from_raw`] shares the memory.
#[cfg(feature = "cudarc")]
pub fn buffer_from_cudarc<T: Element>(device: &Device, slice: cudarc::driver::CudaSlice<T>) -> Result<Buffer<T>> {
    if slice.context().cu_ctx().cast() != raw_context(device)? {
        return Err(error!(Invalid, "the slice is not of the context of {device}; make the device from its context"));
    }
    let address = cudarc::driver::DevicePtr::device_ptr(&slice, slice.stream()).0;
    if let Err(error) = slice.context().synchronize() {
        api()?.check("cuCtxSynchronize", error.0 as c_int)?;
    }
    // SAFETY: the slice is of this context and moves into the buffer. That is only copied from, so at worst a race
    // changes the values.
    let theirs = unsafe { buffer_from_raw(device, address, slice.len(), slice) }?;
    device.queue()?.duplicate(&theirs)
}

/// The device's `CUcontext`, which lives as long as the device.
pub fn raw_context(device: &Device) -> Result<*mut c_void> {
    Ok(raw(device.driver_of::<Context>(Processor::Cuda)?.gpu.context))
}

/// The queue's `CUstream`, which lives as long as the queue.
pub fn raw_queue(queue: &Queue) -> Result<*mut c_void> {
    raw_context(queue.device()).map(|_| raw(queue.handle()))
}

/// The buffer's `CUdeviceptr`, which lives as long as the buffer. Ordering your own commands on it is up to you.
pub fn raw_buffer<T: Element>(buffer: &Buffer<T>) -> Result<u64> {
    raw_context(buffer.device()).map(|_| buffer.memory.handle)
}
