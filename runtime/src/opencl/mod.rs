//! OpenCL devices, version 1.2 and later.

mod api;
mod context;
mod program;
mod signature;

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use opencl_sys::*;

pub use self::api::LIBRARY;
use self::api::{Api, Raw, api, call, create, is, query};
use self::context::Context;
use crate::driver::{Driver, Handle, Object, Owned};
use crate::error::error;
use crate::loader::{handle, raw};
use crate::memory::Memory;
use crate::{Backend, Buffer, Device, Element, Processor, Queue, Result};

/// This backend, for a runner.
pub const BACKEND: Backend = Backend { processor: Processor::OpenCl, devices };

/// Every device of every driver, each with a context of its own. With none, the error says why.
pub fn devices() -> Result<Vec<Device>> {
    static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();
    DEVICES.get_or_init(list).clone()
}

fn list() -> Result<Vec<Device>> {
    let api = api()?;
    // SAFETY: `objects` passes room for the count that it names.
    let platforms = match objects(|room, to, count| unsafe { call!(api, clGetPlatformIDs(room, to, count)) }) {
        Err(error) if is(&error, CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
        platforms => platforms?,
    };
    let mut reason = format!("{LIBRARY} lists no driver");
    let mut devices = Vec::new();
    for platform in platforms {
        // SAFETY: as above, and the loader gave the platform.
        let ids = objects(|room, to, count| unsafe {
            call!(api, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, to, count))
        });
        // One driver without its hardware must not hide the others' devices.
        for id in ids.inspect_err(|error| reason = error.to_string()).unwrap_or_default() {
            // SAFETY: the platform gave the device.
            let name = unsafe { query!(api, clGetDeviceInfo(id, CL_DEVICE_NAME) as String) }?;
            let (platform, id) = (handle(platform), handle(id));
            devices.push(Device::new(Processor::OpenCl, Some(devices.len()), name, move || {
                let properties = [CL_CONTEXT_PLATFORM as cl_context_properties, platform as cl_context_properties, 0];
                // SAFETY: root devices live for ever, and the properties end with 0. The new context is ours.
                unsafe {
                    let context =
                        create!(api, clCreateContext(properties.as_ptr(), 1, &raw(id), null_mut(), null_mut()))?;
                    let retained = Context::retain(api, context, raw(id));
                    (api.clReleaseContext)(context);
                    Ok(Arc::new(retained?))
                }
            }));
        }
    }
    if devices.is_empty() {
        return Err(error!(
            Missing,
            "no OpenCL device: {reason}\n  help: install a driver, such as PoCL, or point OCL_ICD_VENDORS at one"
        ));
    }
    Ok(devices)
}

fn objects(ask: impl Fn(cl_uint, *mut Raw, *mut cl_uint) -> Result<()>) -> Result<Vec<Raw>> {
    let mut count = 0;
    ask(0, null_mut(), &mut count)?;
    let mut objects = vec![null_mut(); count as usize];
    if count > 0 {
        ask(count, objects.as_mut_ptr(), null_mut())?;
    }
    Ok(objects)
}

/// Makes a device over a context of your own, which it retains.
///
/// # Safety
///
/// `context` is a live `cl_context`, and `device` is one of its `cl_device_id`s.
pub unsafe fn device_from_raw(context: *mut c_void, device: *mut c_void) -> Result<Device> {
    let api: &'static Api = api()?;
    // SAFETY: the caller vouches for both.
    let (name, context) = unsafe {
        let name = query!(api, clGetDeviceInfo(device, CL_DEVICE_NAME) as String)?;
        (name, Context::retain(api, context, device)?)
    };
    let context: Arc<dyn Driver> = Arc::new(context);
    Ok(Device::new(Processor::OpenCl, None, name, move || Ok(Arc::clone(&context))))
}

/// Makes a buffer over a `cl_mem` of the device's context, which it retains. It has as many elements as fit.
///
/// # Safety
///
/// `memory` is a live `cl_mem`. Commands of your own on it must not race with those of the result.
pub unsafe fn buffer_from_raw<T: Element>(device: &Device, memory: *mut c_void) -> Result<Buffer<T>> {
    let context = device.driver_of::<Context>(Processor::OpenCl)?;
    let api = context.api;
    // SAFETY: the caller vouches for `memory`. It is checked to be a buffer of this context and is retained, and the
    // length comes from its size.
    unsafe {
        if query!(api, clGetMemObjectInfo(memory, CL_MEM_CONTEXT) as usize)? as Handle != context.context {
            return Err(error!(
                Invalid,
                "the buffer is not of the context of {device}; make the device from its context"
            ));
        }
        let restricted = CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
        if query!(api, clGetMemObjectInfo(memory, CL_MEM_TYPE) as cl_uint)? != CL_MEM_OBJECT_BUFFER
            || query!(api, clGetMemObjectInfo(memory, CL_MEM_FLAGS) as cl_mem_flags)? & restricted != 0
        {
            return Err(error!(Invalid, "the memory object has to be a buffer made with CL_MEM_READ_WRITE"));
        }
        let bytes = query!(api, clGetMemObjectInfo(memory, CL_MEM_SIZE) as usize)?;
        let driver = device.driver()?;
        call!(api, clRetainMemObject(memory))?;
        let owner = Owned::new(&driver, Object::Memory, handle(memory));
        Ok(Buffer::new(Memory::foreign(device, owner.handle, owner), bytes / size_of::<T>()))
    }
}

/// Makes a device over the default device of an `opencl3` context.
#[cfg(feature = "opencl3")]
pub fn device_from_opencl3(context: &opencl3::context::Context) -> Result<Device> {
    let device = context.devices().first().ok_or_else(|| error!(Invalid, "the context has no device"))?;
    // SAFETY: `context` keeps both alive.
    unsafe { device_from_raw(context.get(), *device) }
}

/// Makes a buffer of what an `opencl3` buffer of the device's context holds now.
///
/// The elements are copied, since a pending command of yours could still write them after a launch had checked them.
/// [`buffer_from_raw`] shares the memory.
#[cfg(feature = "opencl3")]
pub fn buffer_from_opencl3<T: Element>(device: &Device, buffer: opencl3::memory::Buffer<T>) -> Result<Buffer<T>> {
    // SAFETY: `buffer` keeps the memory alive. It is only copied from, so at worst a race changes the values.
    let theirs = unsafe { buffer_from_raw(device, opencl3::memory::ClMem::get(&buffer)) }?;
    device.queue()?.duplicate(&theirs)
}

/// The device's `cl_context`, which lives as long as the device.
pub fn raw_context(device: &Device) -> Result<*mut c_void> {
    Ok(raw(device.driver_of::<Context>(Processor::OpenCl)?.context))
}

/// The device's `cl_device_id`.
pub fn raw_device(device: &Device) -> Result<*mut c_void> {
    Ok(raw(device.driver_of::<Context>(Processor::OpenCl)?.device))
}

/// The queue's `cl_command_queue`, which lives as long as the queue.
pub fn raw_queue(queue: &Queue) -> Result<*mut c_void> {
    raw_context(queue.device()).map(|_| raw(queue.handle()))
}

/// The buffer's `cl_mem`, which lives as long as the buffer. Ordering your own commands on it is up to you.
pub fn raw_buffer<T: Element>(buffer: &Buffer<T>) -> Result<*mut c_void> {
    raw_context(buffer.device()).map(|_| raw(buffer.memory.handle))
}
