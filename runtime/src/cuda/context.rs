//! The driver for one CUDA context.

use std::any::Any;
use std::ffi::{c_int, c_uint};
use std::ptr::{from_ref, null_mut};
use std::sync::{Arc, Mutex};

use super::api::{self, PoolProperties, Raw, call};
use super::gpu::{Gpu, within};
use super::modules::Loaded;
use crate::describe::{Case, DeviceKind, Kernel, MAX_PARAMETERS, MAX_SCRATCH, Step};
use crate::driver::{Address, Driver, Entry, Geometry, Handle, Object, Properties, lock};
use crate::error::{ErrorKind, Result};
use crate::loader::{handle, raw};

pub(super) struct Context {
    pub gpu: Gpu,
    properties: Properties,
    /// Our own, since its settings would change the default pool for other crates. Some virtual GPUs have none.
    pool: Option<Handle>,
    loaded: Mutex<Loaded>,
    /// Held during a capture, since a wait for the whole context is an error then.
    capturing: Mutex<()>,
}

impl Context {
    pub fn new(gpu: Gpu) -> Result<Self> {
        let by_axis = |[x, y, z]: [c_int; 3]| Ok([gpu.attribute(x)?, gpu.attribute(y)?, gpu.attribute(z)?]);
        let properties = Properties {
            kind: DeviceKind::Gpu,
            compute_units: gpu.attribute(api::DEVICE_MULTIPROCESSOR_COUNT)?,
            architecture: Some(gpu.architecture()?),
            group_items: by_axis(api::DEVICE_MAX_BLOCK_DIM)?,
            groups: by_axis(api::DEVICE_MAX_GRID_DIM)?,
            view_alignment: 1,
        };
        let mut context = Self { gpu, properties, pool: None, loaded: Mutex::default(), capturing: Mutex::default() };
        let gpu = &context.gpu;
        if gpu.attribute(api::DEVICE_MEMORY_POOLS_SUPPORTED)? != 0 {
            // By default a pool gives its free memory back at each wait, and the next allocation is slow again.
            let (mut pool, mut kept_bytes) = (null_mut(), u64::MAX);
            // SAFETY: the driver writes one pointer, and that attribute is a `u64`.
            unsafe {
                within!(gpu, cuMemPoolCreate(&mut pool, &PoolProperties::on(gpu.device)))?;
                context.pool = Some(handle(pool));
                within!(
                    gpu,
                    cuMemPoolSetAttribute(pool, api::MEMPOOL_RELEASE_THRESHOLD, (&raw mut kept_bytes).cast())
                )?;
            }
        }
        Ok(context)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every queue holds the context and finishes when dropped, so no kernel is running. The driver keeps
        // a pool until its last frees are done.
        unsafe {
            lock(&self.loaded).unload(&self.gpu);
            if let Some(pool) = self.pool {
                let _ = within!(self.gpu, cuMemPoolDestroy(raw(pool)));
            }
        }
    }
}

fn pointer(at: Address) -> u64 {
    at.memory + at.offset as u64
}

impl Driver for Context {
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync> {
        self
    }

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let mut address = 0;
        // SAFETY: the driver writes one address.
        unsafe { within!(self.gpu, cuMemAlloc_v2(&mut address, bytes)) }.map(|()| address)
    }

    unsafe fn view(&self, at: Address, _: usize) -> Result<Option<Handle>> {
        Ok(Some(pointer(at)))
    }

    unsafe fn release(&self, object: Object, handle: Handle) {
        // SAFETY: the trait's contract.
        let _ = unsafe {
            match object {
                Object::Memory => within!(self.gpu, cuMemFree_v2(handle)),
                Object::View => Ok(()),
                Object::Queue => within!(self.gpu, cuStreamDestroy_v2(raw(handle))),
                Object::Event => within!(self.gpu, cuEventDestroy_v2(raw(handle))),
                Object::Recording => within!(self.gpu, cuGraphExecDestroy(raw(handle))),
            }
        };
    }

    unsafe fn allocate_on(&self, queue: Handle, bytes: usize) -> Result<Handle> {
        let Some(pool) = self.pool else { return self.allocate(bytes) };
        let mut address = 0;
        // SAFETY: the trait's contract, and the driver writes one address.
        unsafe { within!(self.gpu, cuMemAllocFromPoolAsync(&mut address, bytes, raw(pool), raw(queue))) }
            .map(|()| address)
    }

    unsafe fn free_on(&self, queue: Handle, memory: Handle, _: usize) {
        // SAFETY: the trait's contract. A queue that has failed runs nothing more.
        unsafe {
            if self.pool.is_some() {
                let _ = within!(self.gpu, cuMemFreeAsync(memory, raw(queue)));
            } else {
                let _ = self.finish(queue);
                self.release(Object::Memory, memory);
            }
        }
    }

    fn trim(&self) -> Result<()> {
        let Some(pool) = self.pool else { return Ok(()) };
        let _no_capture = lock(&self.capturing);
        // SAFETY: the pool is alive.
        unsafe {
            // The pool gives back only what the host has seen to be freed.
            within!(self.gpu, cuCtxSynchronize())?;
            within!(self.gpu, cuMemPoolTrimTo(raw(pool), 0))
        }
    }

    unsafe fn pin(&self, _: Handle, bytes: usize) -> Result<(Handle, *mut u8)> {
        let mut start = null_mut();
        // SAFETY: the driver writes one pointer.
        unsafe { within!(self.gpu, cuMemHostAlloc(&mut start, bytes, api::MEMHOSTALLOC_PORTABLE)) }?;
        Ok((handle(start), start.cast()))
    }

    unsafe fn unpin(&self, _: Handle, _: Handle, start: *mut u8) {
        // SAFETY: the trait's contract.
        let _ = unsafe { within!(self.gpu, cuMemFreeHost(start.cast())) };
    }

    fn queue(&self) -> Result<Handle> {
        let mut stream = null_mut();
        // SAFETY: the driver writes one pointer.
        unsafe { within!(self.gpu, cuStreamCreate(&mut stream, api::STREAM_NON_BLOCKING)) }.map(|()| handle(stream))
    }

    unsafe fn flush(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn finish(&self, queue: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { within!(self.gpu, cuStreamSynchronize(raw(queue))) }
    }

    unsafe fn write(&self, queue: Handle, from: *const u8, to: Address, bytes: usize, wait: bool) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            within!(self.gpu, cuMemcpyHtoDAsync_v2(pointer(to), from, bytes, raw(queue)))?;
            if wait { self.finish(queue) } else { Ok(()) }
        }
    }

    unsafe fn read(&self, queue: Handle, from: Address, to: *mut u8, bytes: usize, wait: bool) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            within!(self.gpu, cuMemcpyDtoHAsync_v2(to, pointer(from), bytes, raw(queue)))?;
            if wait { self.finish(queue) } else { Ok(()) }
        }
    }

    unsafe fn copy(&self, queue: Handle, from: Address, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { within!(self.gpu, cuMemcpyDtoDAsync_v2(pointer(to), pointer(from), bytes, raw(queue))) }
    }

    unsafe fn zero(&self, queue: Handle, at: Address, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { within!(self.gpu, cuMemsetD8Async(pointer(at), 0, bytes, raw(queue))) }
    }

    unsafe fn record(&self, queue: Handle) -> Result<Handle> {
        let mut event = null_mut();
        // SAFETY: the trait's contract. The event is new.
        unsafe {
            within!(self.gpu, cuEventCreate(&mut event, api::EVENT_DISABLE_TIMING))?;
            within!(self.gpu, cuEventRecord(event, raw(queue)))
                .inspect_err(|_| self.release(Object::Event, handle(event)))?;
        }
        Ok(handle(event))
    }

    unsafe fn enqueue_wait(&self, queue: Handle, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { within!(self.gpu, cuStreamWaitEvent(raw(queue), raw(event), 0)) }
    }

    unsafe fn wait(&self, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { within!(self.gpu, cuEventSynchronize(raw(event))) }
    }

    unsafe fn is_complete(&self, event: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        self.gpu.current(|| match unsafe { (self.gpu.api.cuEventQuery)(raw(event)) } {
            api::ERROR_NOT_READY => Ok(false),
            status => self.gpu.api.check("cuEventQuery", status).map(|()| true),
        })
    }

    fn load(&self, _: &'static Kernel, _: &'static Case, step: &'static Step) -> Result<Entry> {
        lock(&self.loaded).entry(&self.gpu, step)
    }

    unsafe fn launch(&self, queue: Handle, entry: &Entry, words: &[u64], geometry: &Geometry) -> Result<()> {
        let local = geometry.local.unwrap_or([1; 3]);
        // Each is within a limit that the driver gave as an `int`.
        let [x, y, z] = [0, 1, 2].map(|axis| (geometry.global[axis] / local[axis]) as c_uint);
        let [width, height, depth] = local.map(|threads| threads as c_uint);
        let shared = geometry.shared.unwrap_or(0) as c_uint;
        let mut parameters = [null_mut(); MAX_PARAMETERS + MAX_SCRATCH];
        for (parameter, word) in parameters.iter_mut().zip(words) {
            *parameter = from_ref(word).cast_mut().cast();
        }
        let (function, parameters): (Raw, *mut Raw) = (raw(entry.handle), parameters.as_mut_ptr());
        // SAFETY: the trait's contract. The compiler checked the entry against the signature, a word starts with its
        // value's bytes, and the driver only copies them.
        unsafe {
            within!(
                self.gpu,
                cuLaunchKernel(function, x, y, z, width, height, depth, shared, raw(queue), parameters, null_mut())
            )
        }
    }

    unsafe fn capture(&self, queue: Handle, enqueue: &dyn Fn() -> Result<()>) -> Result<Option<Handle>> {
        let _capturing = lock(&self.capturing);
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: the trait's contract. Capture is ended whatever happens, and the graph is ours to destroy.
        let outcome = unsafe {
            within!(self.gpu, cuStreamBeginCapture_v2(raw(queue), api::STREAM_CAPTURE_MODE_THREAD_LOCAL))?;
            let enqueued = enqueue();
            let ended = within!(self.gpu, cuStreamEndCapture(raw(queue), &mut graph));
            let made = enqueued
                .and(ended)
                .and_then(|()| within!(self.gpu, cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
            if !graph.is_null() {
                let _ = within!(self.gpu, cuGraphDestroy(graph));
            }
            made
        };
        match outcome {
            Ok(()) => Ok(Some(handle(executable))),
            Err(error) => match error.kind() {
                // Another crate waited for the whole context meanwhile. Plain launches give the same result.
                ErrorKind::Driver { code: api::ERROR_STREAM_CAPTURE_INVALIDATED, .. } => Ok(None),
                _ => Err(error),
            },
        }
    }

    unsafe fn replay(&self, queue: Handle, recording: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { within!(self.gpu, cuGraphLaunch(raw(recording), raw(queue))) }
    }
}
