//! The driver for one OpenCL context.

use std::any::Any;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use opencl_sys::*;

use super::api::{Api, Raw, call, check, create, is, query};
use super::program::{Builder, Loaded};
use crate::describe::{Case, DeviceKind, Kernel, Step};
use crate::driver::{Address, Driver, Entry, Geometry, Handle, Object, Properties, lock};
use crate::error::Result;
use crate::loader::{handle, raw};
use crate::spares::Spares;

/// Spare buffers take at most this much, and at most a sixteenth of the device's memory.
const MOST_SPARE_BYTES: u64 = 1 << 30;

pub(super) struct Context {
    pub api: &'static Api,
    pub context: Handle,
    pub device: Handle,
    properties: Properties,
    spares: Mutex<Spares>,
    /// The lock also covers a kernel's arguments, from setting them until the launch is enqueued.
    loaded: Mutex<Loaded>,
}

impl Context {
    /// # Safety
    ///
    /// `context` is alive, and `device` is in it.
    pub unsafe fn retain(api: &'static Api, context: Raw, device: Raw) -> Result<Self> {
        // SAFETY: the caller vouches for both, and each answer has the type asked for.
        unsafe {
            let is_cpu = query!(api, clGetDeviceInfo(device, CL_DEVICE_TYPE) as cl_device_type)?
                & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)
                == CL_DEVICE_TYPE_CPU;
            // A device may have more than three axes.
            let [x, y, z, ..] = query!(api, clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES) as [usize; 16])?;
            let alignment_bits = query!(api, clGetDeviceInfo(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) as cl_uint)?;
            let properties = Properties {
                kind: if is_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu },
                compute_units: query!(api, clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS) as cl_uint)? as usize,
                architecture: None,
                group_items: [x, y, z],
                groups: [usize::MAX; 3],
                view_alignment: (alignment_bits as usize / 8).max(1),
            };
            let memory = query!(api, clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE) as cl_ulong)?;
            let spares = Mutex::new(Spares::new((memory / 16).min(MOST_SPARE_BYTES) as usize));
            call!(api, clRetainContext(context))?;
            let (context, device) = (handle(context), handle(device));
            Ok(Self { api, context, device, properties, spares, loaded: Mutex::default() })
        }
    }

    /// The driver frees the buffer after the commands that use it.
    fn release_spare(&self, memory: Handle) {
        // SAFETY: the list of spares owned it.
        unsafe { self.release(Object::Memory, memory) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        lock(&self.loaded).release(self.api);
        // SAFETY: this value owns one reference.
        unsafe { (self.api.clReleaseContext)(raw(self.context)) };
    }
}

impl Driver for Context {
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync> {
        self
    }

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        // SAFETY: the context is alive, and no host memory is passed.
        unsafe { create!(self.api, clCreateBuffer(raw(self.context), CL_MEM_READ_WRITE, bytes, null_mut())) }
            .map(handle)
    }

    unsafe fn view(&self, at: Address, bytes: usize) -> Result<Option<Handle>> {
        if at.offset % self.properties.view_alignment != 0 {
            return Ok(None);
        }
        let region = cl_buffer_region { origin: at.offset, size: bytes };
        // SAFETY: the trait's contract.
        match unsafe { create!(self.api, clCreateSubBuffer(raw(at.memory), 0, CL_BUFFER_CREATE_TYPE_REGION, &region)) }
        {
            // A user's buffer may itself be a sub-buffer, which cannot be divided again.
            Err(error) if is(&error, CL_INVALID_MEM_OBJECT) => Ok(None),
            view => Ok(Some(handle(view?))),
        }
    }

    unsafe fn release(&self, object: Object, handle: Handle) {
        let release = match object {
            Object::Memory | Object::View => self.api.clReleaseMemObject,
            Object::Queue => {
                lock(&self.spares).clear(Some(handle), |memory| self.release_spare(memory));
                self.api.clReleaseCommandQueue
            }
            Object::Recording => unreachable!("this driver records nothing"),
            Object::Event => self.api.clReleaseEvent,
        };
        // SAFETY: the trait's contract.
        unsafe { release(raw(handle)) };
    }

    unsafe fn allocate_on(&self, queue: Handle, bytes: usize) -> Result<Handle> {
        if let Some(memory) = lock(&self.spares).take(queue, bytes) {
            return Ok(memory);
        }
        self.allocate(bytes).or_else(|_| {
            self.trim()?;
            self.allocate(bytes)
        })
    }

    unsafe fn free_on(&self, queue: Handle, memory: Handle, bytes: usize) {
        lock(&self.spares).put(queue, memory, bytes, |memory| self.release_spare(memory));
    }

    fn trim(&self) -> Result<()> {
        lock(&self.spares).clear(None, |memory| self.release_spare(memory));
        Ok(())
    }

    unsafe fn pin(&self, queue: Handle, bytes: usize) -> Result<(Handle, *mut u8)> {
        let (flags, access) = (CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the trait's contract. The buffer is new, and the call waits for the mapping.
        unsafe {
            let memory = create!(self.api, clCreateBuffer(raw(self.context), flags, bytes, null_mut()))?;
            let start = create!(
                self.api,
                clEnqueueMapBuffer(raw(queue), memory, CL_TRUE, access, 0, bytes, 0, null(), null_mut())
            )
            .inspect_err(|_| self.release(Object::Memory, handle(memory)))?;
            Ok((handle(memory), start.cast()))
        }
    }

    unsafe fn unpin(&self, queue: Handle, memory: Handle, start: *mut u8) {
        // SAFETY: the trait's contract. The driver frees the buffer after the command.
        unsafe {
            (self.api.clEnqueueUnmapMemObject)(raw(queue), raw(memory), start.cast(), 0, null(), null_mut());
            (self.api.clFlush)(raw(queue));
            self.release(Object::Memory, memory);
        }
    }

    fn queue(&self) -> Result<Handle> {
        // SAFETY: the context is alive and holds the device.
        unsafe { create!(self.api, clCreateCommandQueue(raw(self.context), raw(self.device), 0)) }.map(handle)
    }

    unsafe fn flush(&self, queue: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { call!(self.api, clFlush(raw(queue))) }
    }

    unsafe fn finish(&self, queue: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { call!(self.api, clFinish(raw(queue))) }
    }

    unsafe fn write(&self, queue: Handle, from: *const u8, to: Address, bytes: usize, wait: bool) -> Result<()> {
        let (queue, memory, wait) = (raw(queue), raw(to.memory), cl_bool::from(wait));
        // SAFETY: the trait's contract.
        unsafe {
            call!(self.api, clEnqueueWriteBuffer(queue, memory, wait, to.offset, bytes, from, 0, null(), null_mut()))
        }
    }

    unsafe fn read(&self, queue: Handle, from: Address, to: *mut u8, bytes: usize, wait: bool) -> Result<()> {
        let (queue, memory, wait) = (raw(queue), raw(from.memory), cl_bool::from(wait));
        // SAFETY: the trait's contract.
        unsafe {
            call!(self.api, clEnqueueReadBuffer(queue, memory, wait, from.offset, bytes, to, 0, null(), null_mut()))
        }
    }

    unsafe fn copy(&self, queue: Handle, from: Address, to: Address, bytes: usize) -> Result<()> {
        let (queue, source, target) = (raw(queue), raw(from.memory), raw(to.memory));
        // SAFETY: the trait's contract.
        unsafe {
            call!(
                self.api,
                clEnqueueCopyBuffer(queue, source, target, from.offset, to.offset, bytes, 0, null(), null_mut())
            )
        }
    }

    unsafe fn zero(&self, queue: Handle, at: Address, bytes: usize) -> Result<()> {
        let (queue, memory, zeros) = (raw(queue), raw(at.memory), [0; 16]);
        // The widest pattern that divides both fills fastest.
        let width = 1 << (at.offset | bytes | zeros.len()).trailing_zeros();
        // SAFETY: the trait's contract. The driver copies the pattern.
        unsafe {
            call!(
                self.api,
                clEnqueueFillBuffer(queue, memory, zeros.as_ptr(), width, at.offset, bytes, 0, null(), null_mut())
            )
        }
    }

    unsafe fn record(&self, queue: Handle) -> Result<Handle> {
        let mut event = null_mut();
        // SAFETY: the trait's contract.
        unsafe {
            call!(self.api, clEnqueueMarkerWithWaitList(raw(queue), 0, null(), &mut event))?;
            self.flush(queue).inspect_err(|_| self.release(Object::Event, handle(event)))?;
        }
        Ok(handle(event))
    }

    unsafe fn enqueue_wait(&self, queue: Handle, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract. On a queue that runs in order, a marker holds back what follows it.
        unsafe { call!(self.api, clEnqueueMarkerWithWaitList(raw(queue), 1, &raw(event), null_mut())) }
    }

    unsafe fn wait(&self, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { call!(self.api, clWaitForEvents(1, &raw(event))) }
    }

    unsafe fn is_complete(&self, event: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        let status =
            unsafe { query!(self.api, clGetEventInfo(raw(event), CL_EVENT_COMMAND_EXECUTION_STATUS) as cl_int) }?;
        check("a command before the event", status.min(0))?;
        Ok(status == CL_COMPLETE)
    }

    fn load(&self, kernel: &'static Kernel, case: &'static Case, step: &'static Step) -> Result<Entry> {
        let builder = Builder { api: self.api, context: raw(self.context), device: raw(self.device) };
        lock(&self.loaded).entry(&builder, kernel, case, step)
    }

    unsafe fn launch(&self, queue: Handle, entry: &Entry, words: &[u64], geometry: &Geometry) -> Result<()> {
        let (mut loaded, kernel) = (lock(&self.loaded), raw(entry.handle));
        for (index, (argument, &word)) in loaded.arguments(entry).iter_mut().zip(words).enumerate() {
            // A number that the kernel already holds need not be set again. A handle must be: its address may have
            // been reused.
            if argument.is_number && argument.holds == Some(word) {
                continue;
            }
            // SAFETY: the entry was checked against these parameters, and a word starts with its value's bytes.
            unsafe { call!(self.api, clSetKernelArg(kernel, index as u32, argument.size, (&raw const word).cast())) }?;
            argument.holds = Some(word);
        }
        if let Some(bytes) = geometry.shared {
            // SAFETY: the entry was checked to end with a `__local` pointer, which takes only a size.
            unsafe { call!(self.api, clSetKernelArg(kernel, words.len() as u32, bytes, null())) }?;
        }
        let (axes, global) = (geometry.axes as cl_uint, geometry.global.as_ptr());
        let local = geometry.local.as_ref().map_or(null(), |local| local.as_ptr());
        // SAFETY: the trait's contract.
        unsafe {
            call!(
                self.api,
                clEnqueueNDRangeKernel(raw(queue), kernel, axes, null(), global, local, 0, null(), null_mut())
            )
        }
    }
}
