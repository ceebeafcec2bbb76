//! Device memory, and the record of which queues use it.
//!
//! Safety rests on that record and not on a guard value, so forgetting a value can only leak.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::device::Device;
use crate::driver::{Address, Handle, lock};
use crate::error::{Result, error};
use crate::stream::Stream;

/// An allocation on a device.
pub(crate) struct Memory {
    pub device: Device,
    pub handle: Handle,
    users: Mutex<Users>,
    /// The writer's address while there is no reader, and otherwise 0. It spares most launches the lock.
    only_user: AtomicUsize,
    origin: Origin,
}

enum Origin {
    /// It goes back to the device's pool, behind its last command.
    Pool { bytes: usize },
    /// Another crate's, which dropping `_owner` frees at once.
    #[cfg(any(feature = "opencl", feature = "cuda"))]
    Foreign { _owner: Box<dyn Send + Sync> },
}

/// The queues that may still have commands on some memory.
#[derive(Default)]
struct Users {
    writer: Option<Arc<Stream>>,
    /// Each has been ordered after the writer.
    readers: Vec<Arc<Stream>>,
}

impl Users {
    fn all(&self) -> impl Iterator<Item = &Arc<Stream>> {
        self.readers.iter().chain(&self.writer)
    }

    /// One that has been ordered after all the others.
    fn join(&self) -> Result<&Stream> {
        let mut busy = self.all().filter(|stream| !stream.is_retired());
        let Some(last) = busy.next() else {
            return Ok(self.writer.as_ref().expect("the queue that allocates is the first writer"));
        };
        for other in busy {
            last.wait_for(&other.event()?)?;
        }
        Ok(last)
    }
}

impl Memory {
    /// # Safety
    ///
    /// `handle` is memory of `device` that lives as long as `owner`, and that nothing else uses.
    #[cfg(any(feature = "opencl", feature = "cuda"))]
    pub unsafe fn foreign(device: &Device, handle: Handle, owner: impl Send + Sync + 'static) -> Self {
        let origin = Origin::Foreign { _owner: Box::new(owner) };
        Self { device: device.clone(), handle, users: Mutex::default(), only_user: AtomicUsize::new(0), origin }
    }

    /// Memory with any contents. `stream` is of `device`, and may still be running the memory's earlier life.
    pub fn allocate(device: &Device, stream: &Arc<Stream>, bytes: usize) -> Result<Self> {
        // Drivers refuse empty memory.
        let size = bytes.max(1);
        // SAFETY: the stream is alive.
        let handle = unsafe { stream.driver().allocate_on(stream.handle(), size) };
        let handle = handle.map_err(|error| error.within(format!("allocating {bytes} bytes")))?;
        let users = Mutex::new(Users { writer: Some(Arc::clone(stream)), readers: Vec::new() });
        let only_user = AtomicUsize::new(Arc::as_ptr(stream).addr());
        Ok(Self { device: device.clone(), handle, users, only_user, origin: Origin::Pool { bytes: size } })
    }

    pub fn at(&self, offset: usize) -> Address {
        Address { memory: self.handle, offset }
    }

    /// Orders the next command on `stream`, which is of `device`, after every earlier one that it would race with.
    #[inline]
    pub fn claim(&self, device: &Device, stream: &Arc<Stream>, write: bool) -> Result<()> {
        // A user is of the right device. Only reads can be claimed at the same time, and they keep the writer.
        if self.only_user.load(Ordering::Relaxed) == Arc::as_ptr(stream).addr() {
            return Ok(());
        }
        self.claim_among_others(device, stream, write)
    }

    fn claim_among_others(&self, device: &Device, stream: &Arc<Stream>, write: bool) -> Result<()> {
        if self.device != *device {
            let owner = &self.device;
            return Err(error!(Invalid, "the buffer belongs to {owner}, not to {device}; move it with `Queue::copy`"));
        }
        let users = &mut *lock(&self.users);
        let is_this = |other: &Arc<Stream>| Arc::ptr_eq(other, stream);
        let is_writer = users.writer.as_ref().is_some_and(is_this);
        if !write && (is_writer || users.readers.iter().any(is_this)) {
            return Ok(());
        }
        users.readers.retain(|reader| !reader.is_retired());
        let readers = if write { &users.readers[..] } else { &[] };
        for earlier in users.writer.iter().chain(readers).filter(|earlier| !is_this(earlier)) {
            stream.wait_for(&earlier.event()?)?;
        }
        if write {
            users.readers.clear();
            if !is_writer {
                users.writer = Some(Arc::clone(stream));
            }
            self.only_user.store(Arc::as_ptr(stream).addr(), Ordering::Relaxed);
        } else {
            users.readers.push(Arc::clone(stream));
            self.only_user.store(0, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let users = lock(&self.users);
        match self.origin {
            Origin::Pool { bytes } => {
                // Where the queues cannot be ordered the device has failed, and only a leak is safe.
                if let Ok(last) = users.join() {
                    // SAFETY: the pool gave this memory, and each command on it is done or is ahead on `last`.
                    unsafe { last.driver().free_on(last.handle(), self.handle, bytes) };
                }
            }
            #[cfg(any(feature = "opencl", feature = "cuda"))]
            Origin::Foreign { .. } => {
                for stream in users.all() {
                    // A queue that has failed runs nothing more.
                    let _ = stream.finish();
                }
            }
        }
    }
}
