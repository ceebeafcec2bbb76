//! Queues and copies.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::buffer::{Buffer, Pinned, Region, Slice, SliceMut};
use crate::device::Device;
use crate::driver::{Driver, Handle};
use crate::element::Element;
use crate::error::{Result, error};
use crate::host::{self, HostMemory};
use crate::memory::Memory;
use crate::stream::{Event, Stream};

/// Runs commands on a device, in order. Clones are the same queue, and dropping the last waits for its commands.
///
/// Launches and copies within a device return at once. A copy to or from the host returns when it is done, so no
/// command ever holds host memory that the caller could free.
#[derive(Clone)]
pub struct Queue {
    inner: Arc<Inner>,
    /// The names of a kernel, and of the case that its launches must take.
    pub(crate) forced: Option<(&'static str, &'static str)>,
}

struct Inner {
    device: Device,
    stream: Arc<Stream>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.stream.retire();
    }
}

impl Device {
    /// Makes a queue. Work on different queues may overlap.
    pub fn queue(&self) -> Result<Queue> {
        let stream = Arc::new(Stream::new(&self.driver()?)?);
        Ok(Queue { inner: Arc::new(Inner { device: self.clone(), stream }), forced: None })
    }
}

impl Queue {
    pub(crate) fn stream(&self) -> &Arc<Stream> {
        &self.inner.stream
    }

    pub(crate) fn driver(&self) -> &Arc<dyn Driver> {
        self.stream().driver()
    }

    pub(crate) fn handle(&self) -> Handle {
        self.stream().handle()
    }

    /// Orders the next command after every earlier one on `memory` that it would race with.
    #[inline]
    pub(crate) fn claim(&self, memory: &Memory, write: bool) -> Result<()> {
        memory.claim(self.device(), self.stream(), write)
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<Memory> {
        Memory::allocate(self.device(), self.stream(), bytes)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.inner.device
    }

    /// The same queue, on which launches of the kernel called `kernel` take its case called `case`, to test or time it.
    ///
    /// The case's `device` and `prefer` are set aside. A launch that does not meet its `requires` fails, as
    /// [`Unsupported`](crate::ErrorKind::Unsupported).
    #[must_use]
    pub fn with_case(&self, kernel: &'static str, case: &'static str) -> Self {
        Self { inner: Arc::clone(&self.inner), forced: Some((kernel, case)) }
    }

    /// Makes a buffer of `length` zeros.
    pub fn zeros<T: Element>(&self, length: usize) -> Result<Buffer<T>> {
        let memory = self.zeroed(T::TYPE.bytes(length as u64)?)?;
        // SAFETY: the memory was sized for `length` elements.
        Ok(unsafe { Buffer::new(memory, length) })
    }

    pub(crate) fn zeroed(&self, bytes: usize) -> Result<Memory> {
        let memory = self.allocate(bytes)?;
        // SAFETY: the memory is of this queue and has at least one byte.
        unsafe { self.driver().zero(self.handle(), memory.at(0), bytes.max(1)) }?;
        Ok(memory)
    }

    /// Makes `length` zeros on the host, which [`write`](Self::write) and [`read`](Self::read) copy at the bus's speed.
    ///
    /// Pinning is slow and the system cannot page the memory out, so make few and use them again.
    pub fn pinned<T: Element>(&self, length: usize) -> Result<Pinned<T>> {
        let memory = HostMemory::pinned(self.stream(), T::TYPE.bytes(length as u64)?)?;
        Ok(Pinned { memory, element: PhantomData })
    }

    /// Makes a buffer that holds a copy of `from`.
    pub fn upload<T: Element>(&self, from: &[T]) -> Result<Buffer<T>> {
        // SAFETY: the memory is sized for `from`.
        let mut buffer = unsafe { Buffer::new(self.allocate(size_of_val(from))?, from.len()) };
        self.write(&mut buffer, from)?;
        Ok(buffer)
    }

    /// Makes a buffer that holds what `from` does, and waits for it.
    #[cfg(any(feature = "opencl3", feature = "cudarc"))]
    pub(crate) fn duplicate<T: Element>(&self, from: &Buffer<T>) -> Result<Buffer<T>> {
        let mut copy = self.zeros(from.len())?;
        self.copy(from, &mut copy)?;
        self.finish()?;
        Ok(copy)
    }

    /// Copies `from` over `to`, which has the same length.
    pub fn write<'a, T: Element>(&self, to: impl Into<SliceMut<'a, T>>, from: &[T]) -> Result<()> {
        let to = to.into().0;
        same_length(from.len(), to.length)?;
        self.claim(to.memory, true)?;
        if from.is_empty() {
            return Ok(());
        }
        // SAFETY: the region is of this device and as long as `from`, and the call waits for the copy.
        unsafe { self.driver().write(self.handle(), from.as_ptr().cast(), to.address(), to.bytes(), true) }
    }

    /// Waits for what writes `from`, and copies it over `to`, which has the same length.
    pub fn read<'a, T: Element>(&self, from: impl Into<Slice<'a, T>>, to: &mut [T]) -> Result<()> {
        let from = from.into().0;
        same_length(from.length, to.len())?;
        // SAFETY: an element has no padding, and `read_bytes` leaves only values of its type.
        let to = unsafe { std::slice::from_raw_parts_mut(to.as_mut_ptr().cast(), size_of_val(to)) };
        self.read_bytes(from, to)
    }

    /// Waits for what writes `from`, and returns its elements.
    pub fn download<'a, T: Element>(&self, from: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        let from = from.into();
        let mut to = host::zeros(from.0.length)?;
        self.read(from, &mut to)?;
        Ok(to)
    }

    /// Leaves values of the region's type in `to`, even when it fails.
    pub(crate) fn read_bytes(&self, from: Region<'_>, to: &mut [u8]) -> Result<()> {
        assert_eq!(from.bytes(), to.len());
        self.claim(from.memory, false)?;
        if to.is_empty() {
            return Ok(());
        }
        // SAFETY: the region is of this device and as long as `to`, and the call waits for the copy.
        let outcome = unsafe { self.driver().read(self.handle(), from.address(), to.as_mut_ptr(), to.len(), true) };
        from.element.make_valid(to);
        outcome
    }

    /// Copies `from` over `to`, which has the same length. If `from` is on another device, this goes through the host.
    pub fn copy<'a, T: Element>(&self, from: impl Into<Slice<'a, T>>, to: impl Into<SliceMut<'a, T>>) -> Result<()> {
        let (from, to) = (from.into(), to.into());
        same_length(from.0.length, to.0.length)?;
        let source = &from.0.memory.device;
        if source != self.device() {
            return self.write(to, &source.queue()?.download(from)?);
        }
        let (from, to) = (from.0, to.0);
        self.claim(from.memory, false)?;
        self.claim(to.memory, true)?;
        if from.length == 0 {
            return Ok(());
        }
        // SAFETY: both regions are of this device and of one length. `to` is borrowed mutably, so they are distinct.
        unsafe { self.driver().copy(self.handle(), from.address(), to.address(), from.bytes()) }
    }

    /// Starts the commands that the driver has been holding back, without waiting for them.
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { self.driver().flush(self.handle()) }
    }

    /// Waits for every command on the queue.
    pub fn finish(&self) -> Result<()> {
        self.stream().finish()
    }

    /// Makes an event that completes when all that is now on the queue has.
    pub fn event(&self) -> Result<Event> {
        self.stream().event()
    }

    /// Holds later commands back until `event` completes. For another device's event, the caller waits.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.stream().wait_for(event)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a queue on {}", self.device())
    }
}

fn same_length(from: usize, to: usize) -> Result<()> {
    if from == to { Ok(()) } else { Err(error!(Invalid, "cannot copy {from} elements over {to}")) }
}
