//! The driver for the DSP. Its memory is the CPU's too, and each command is done when its call returns.
//!
//! So a handle of memory is an address, and queues and events have nothing to hold.

use std::any::Any;
use std::ffi::c_int;
use std::ptr;
use std::sync::{Arc, Mutex};

use super::api::Api;
use super::call;
use super::library::Library;
use crate::describe::{Case, DeviceKind, Kernel, Module, Step};
use crate::driver::{Address, Driver, Entry, Geometry, Handle, Object, Properties, lock};
use crate::error::{Result, error};
use crate::loader::{handle, raw};
use crate::spares::Spares;

/// FastRPC's default is 16 KiB, which a few HVX vectors on the stack outgrow.
const STACK_BYTES: c_int = 256 << 10;
/// A new buffer costs a descriptor and a mapping on each side.
const SPARE_BYTES: usize = 64 << 20;
const ANY_QUEUE: Handle = 0;

pub(super) struct Context {
    api: &'static Api,
    version: Option<u32>,
    properties: Properties,
    /// FastRPC's handle for each module's library. They last as long as the process, as the device does.
    opened: Mutex<Vec<(&'static Module, u64)>>,
    spares: Mutex<Spares>,
}

impl Context {
    pub fn new(api: &'static Api, version: Option<u32>) -> Result<Self> {
        api.prepare_session(STACK_BYTES)?;
        let properties = Properties {
            kind: DeviceKind::Dsp,
            compute_units: 1,
            architecture: None,
            group_items: [1; 3],
            groups: [1; 3],
            view_alignment: 1,
        };
        Ok(Self { api, version, properties, opened: Mutex::default(), spares: Mutex::new(Spares::new(SPARE_BYTES)) })
    }

    fn library(&self, module: &'static Module) -> Result<u64> {
        let mut opened = lock(&self.opened);
        if let Some((_, handle)) = opened.iter().find(|(known, _)| ptr::eq(*known, module)) {
            return Ok(*handle);
        }
        let handle = Library::choose(module, self.version)?.open(self.api)?;
        opened.push((module, handle));
        Ok(handle)
    }

    fn release_spare(&self, memory: Handle) {
        // SAFETY: `allocate` made it, and the spares had it alone.
        unsafe { self.release(Object::Memory, memory) }
    }
}

fn pointer(at: Address) -> *mut u8 {
    raw(at.memory).cast::<u8>().wrapping_add(at.offset)
}

impl Driver for Context {
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync> {
        self
    }

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        const SYSTEM_HEAP: c_int = 25;
        const CACHED: u32 = 1;
        let size = c_int::try_from(bytes).map_err(|_| error!(TooLarge, "a buffer of the DSP is under 2 GiB"))?;
        // SAFETY: it takes any size.
        let attempt = || unsafe { (self.api.rpcmem_alloc)(SYSTEM_HEAP, CACHED, size) };
        let mut start = attempt();
        if start.is_null() {
            self.trim()?;
            start = attempt();
        }
        if start.is_null() {
            return Err(error!(TooLarge, "FastRPC has no more shared memory, or this user may not open /dev/dma_heap"));
        }
        Ok(handle(start))
    }

    unsafe fn view(&self, at: Address, _: usize) -> Result<Option<Handle>> {
        Ok(Some(handle(pointer(at).cast())))
    }

    unsafe fn release(&self, object: Object, handle: Handle) {
        if object == Object::Memory {
            // SAFETY: the trait's contract.
            unsafe { (self.api.rpcmem_free)(raw(handle)) }
        }
    }

    unsafe fn allocate_on(&self, _: Handle, bytes: usize) -> Result<Handle> {
        let spare = lock(&self.spares).take(ANY_QUEUE, bytes);
        spare.map_or_else(|| self.allocate(bytes), Ok)
    }

    unsafe fn free_on(&self, _: Handle, memory: Handle, bytes: usize) {
        lock(&self.spares).put(ANY_QUEUE, memory, bytes, |spare| self.release_spare(spare));
    }

    fn trim(&self) -> Result<()> {
        lock(&self.spares).clear(None, |spare| self.release_spare(spare));
        Ok(())
    }

    unsafe fn pin(&self, _: Handle, bytes: usize) -> Result<(Handle, *mut u8)> {
        self.allocate(bytes).map(|memory| (memory, raw(memory).cast()))
    }

    unsafe fn unpin(&self, _: Handle, memory: Handle, _: *mut u8) {
        // SAFETY: the trait's contract.
        unsafe { self.release(Object::Memory, memory) }
    }

    fn queue(&self) -> Result<Handle> {
        Ok(ANY_QUEUE)
    }

    unsafe fn flush(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn finish(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn write(&self, _: Handle, from: *const u8, to: Address, bytes: usize, _: bool) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { ptr::copy(from, pointer(to), bytes) };
        Ok(())
    }

    unsafe fn read(&self, _: Handle, from: Address, to: *mut u8, bytes: usize, _: bool) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { ptr::copy(pointer(from), to, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, _: Handle, from: Address, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { ptr::copy(pointer(from), pointer(to), bytes) };
        Ok(())
    }

    unsafe fn zero(&self, _: Handle, at: Address, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { pointer(at).write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn record(&self, _: Handle) -> Result<Handle> {
        Ok(0)
    }

    unsafe fn enqueue_wait(&self, _: Handle, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn wait(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    unsafe fn is_complete(&self, _: Handle) -> Result<bool> {
        Ok(true)
    }

    /// The entry's handle is the kernel's address.
    fn load(&self, kernel: &'static Kernel, _: &'static Case, step: &'static Step) -> Result<Entry> {
        self.library(step.module)?;
        Ok(Entry { step, handle: handle(ptr::from_ref(kernel).cast_mut().cast()), group_items: 1, shared_bytes: 0 })
    }

    unsafe fn launch(&self, _: Handle, entry: &Entry, words: &[u64], _: &Geometry) -> Result<()> {
        let library = self.library(entry.step.module)?;
        // SAFETY: the trait's contract, and `load` made the handle from a static kernel.
        unsafe { call::run(self.api, library, &*raw(entry.handle).cast::<Kernel>(), words) }
    }
}
