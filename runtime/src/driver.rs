//! What a backend implements. Everything above this layer is the same for OpenCL and CUDA.

// Each of these features uses a part of it that the others do not.
#![cfg_attr(not(all(feature = "graph", feature = "opencl")), allow(dead_code))]

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::describe::{Case, DeviceKind, Kernel, Step};
use crate::error::Result;

/// A driver's pointer or device address.
pub(crate) type Handle = u64;

/// What a handle refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Object {
    Memory,
    View,
    Queue,
    Event,
    Recording,
}

/// A place in device memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub memory: Handle,
    pub offset: usize,
}

/// What the choice of a case needs to know of a device.
#[derive(Clone, Copy)]
pub(crate) struct Properties {
    pub kind: DeviceKind,
    pub compute_units: usize,
    /// A CUDA GPU's compute capability, such as 86.
    pub architecture: Option<u32>,
    /// The most work-items of a group on each axis.
    pub group_items: [usize; 3],
    /// The most groups on each axis.
    pub groups: [usize; 3],
    /// A view starts at a multiple of this many bytes.
    pub view_alignment: usize,
}

/// A step's entry, loaded on one device.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub step: &'static Step,
    pub handle: Handle,
    /// The most work-items of a group.
    pub group_items: usize,
    /// The most that its `shared` memory can be.
    pub shared_bytes: usize,
}

/// The sizes of one launch, within the device's limits. Axes past `axes` are 1.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub axes: usize,
    /// Whole groups, and no zero.
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    /// In bytes.
    pub shared: Option<usize>,
}

/// One context on one device.
///
/// Each `unsafe` method needs live handles of this driver, and ranges inside their memory. Commands on a queue run in
/// order. Host memory passed to a copy has to stay valid until the copy is done, which with `wait` is before it returns.
pub(crate) trait Driver: std::any::Any + Send + Sync {
    fn into_any(self: Arc<Self>) -> Arc<dyn std::any::Any + Send + Sync>;
    fn properties(&self) -> &Properties;

    /// Makes memory of at least one byte, with any contents.
    fn allocate(&self, bytes: usize) -> Result<Handle>;
    /// Makes a handle for part of some memory, or `None` where the device cannot start one there.
    unsafe fn view(&self, at: Address, bytes: usize) -> Result<Option<Handle>>;
    unsafe fn release(&self, object: Object, handle: Handle);

    /// Like `allocate`, from a pool. The memory may be used by what follows on `queue`.
    unsafe fn allocate_on(&self, queue: Handle, bytes: usize) -> Result<Handle>;
    /// Gives such memory back. Every command that uses it is done, or is ahead on `queue`.
    unsafe fn free_on(&self, queue: Handle, memory: Handle, bytes: usize);
    /// Releases what the pool holds and nothing uses.
    fn trim(&self) -> Result<()>;

    /// Makes host memory of at least one byte that the device can reach directly.
    unsafe fn pin(&self, queue: Handle, bytes: usize) -> Result<(Handle, *mut u8)>;
    unsafe fn unpin(&self, queue: Handle, handle: Handle, start: *mut u8);

    fn queue(&self) -> Result<Handle>;
    unsafe fn flush(&self, queue: Handle) -> Result<()>;
    unsafe fn finish(&self, queue: Handle) -> Result<()>;

    unsafe fn write(&self, queue: Handle, from: *const u8, to: Address, bytes: usize, wait: bool) -> Result<()>;
    unsafe fn read(&self, queue: Handle, from: Address, to: *mut u8, bytes: usize, wait: bool) -> Result<()>;
    unsafe fn copy(&self, queue: Handle, from: Address, to: Address, bytes: usize) -> Result<()>;
    unsafe fn zero(&self, queue: Handle, at: Address, bytes: usize) -> Result<()>;

    /// Makes an event that completes, without a further flush, when all that is now on the queue has.
    unsafe fn record(&self, queue: Handle) -> Result<Handle>;
    unsafe fn enqueue_wait(&self, queue: Handle, event: Handle) -> Result<()>;
    unsafe fn wait(&self, event: Handle) -> Result<()>;
    unsafe fn is_complete(&self, event: Handle) -> Result<bool>;

    /// Builds a step's code and checks it against the signature, once.
    fn load(&self, kernel: &'static Kernel, case: &'static Case, step: &'static Step) -> Result<Entry>;
    /// Enqueues an entry. `words` are the kernel's checked arguments, and then the case's scratch buffers.
    unsafe fn launch(&self, queue: Handle, entry: &Entry, words: &[u64], geometry: &Geometry) -> Result<()>;

    /// Records, without running them, the launches, fills and copies within the device that `enqueue` puts on `queue`,
    /// which no other thread uses. `None` if the driver cannot.
    unsafe fn capture(&self, _queue: Handle, _enqueue: &dyn Fn() -> Result<()>) -> Result<Option<Handle>> {
        Ok(None)
    }
    /// Enqueues what `capture` recorded.
    unsafe fn replay(&self, _queue: Handle, _recording: Handle) -> Result<()> {
        unreachable!("this driver records nothing")
    }
}

/// A handle that is released when this is dropped.
pub(crate) struct Owned {
    pub driver: Arc<dyn Driver>,
    pub handle: Handle,
    object: Object,
}

impl Owned {
    /// # Safety
    ///
    /// `handle` is a live `object` of `driver`, which nothing else will release on this one's behalf.
    pub unsafe fn new(driver: &Arc<dyn Driver>, object: Object, handle: Handle) -> Self {
        Self { driver: Arc::clone(driver), handle, object }
    }

    /// Drivers refuse empty memory, so that takes one byte.
    pub fn memory(driver: &Arc<dyn Driver>, bytes: usize) -> Result<Self> {
        let handle =
            driver.allocate(bytes.max(1)).map_err(|error| error.within(format!("allocating {bytes} bytes")))?;
        // SAFETY: the handle is new.
        Ok(unsafe { Self::new(driver, Object::Memory, handle) })
    }

    pub fn at(&self, offset: usize) -> Address {
        Address { memory: self.handle, offset }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this value owns the handle.
        unsafe { self.driver.release(self.object, self.handle) }
    }
}

/// No lock in this crate guards a state that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
