//! Host memory that is aligned for any element, and whose allocation can fail.

use std::alloc::{self, Layout};
use std::sync::Arc;

use crate::driver::Handle;
use crate::element::Element;
use crate::error::{Error, Result, error};
use crate::stream::Stream;

/// What packed layouts are promised, and more than any element needs.
const ALIGNMENT: usize = 128;

pub(crate) struct HostMemory {
    allocation: *mut u8,
    source: Source,
    bytes: usize,
}

enum Source {
    #[cfg_attr(not(feature = "graph"), allow(dead_code))]
    Heap(Layout),
    Driver(Arc<Stream>, Handle),
}

// SAFETY: these are plain bytes, and each access through a shared reference is `unsafe` and says why it does not race.
unsafe impl Send for HostMemory {}
// SAFETY: likewise.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    #[cfg(feature = "graph")]
    pub fn zeroed(bytes: usize) -> Result<Self> {
        // Aligning by hand keeps the allocator's lazily zeroed pages, which a large alignment would have it touch.
        let layout = padded(bytes)?;
        // SAFETY: the size is not zero.
        let allocation = unsafe { alloc::alloc_zeroed(layout) };
        if allocation.is_null() {
            return Err(no_memory(bytes));
        }
        Ok(Self { allocation, source: Source::Heap(layout), bytes })
    }

    /// Zeros that the stream's device can copy to and from directly.
    pub fn pinned(stream: &Arc<Stream>, bytes: usize) -> Result<Self> {
        let size = padded(bytes)?.size();
        // SAFETY: the stream is alive.
        let pinned = unsafe { stream.driver().pin(stream.handle(), size) };
        let (handle, allocation) = pinned.map_err(|error| error.within(format!("pinning {bytes} bytes of memory")))?;
        // SAFETY: the driver has just made that many bytes.
        unsafe { allocation.write_bytes(0, size) };
        Ok(Self { allocation, source: Source::Driver(Arc::clone(stream), handle), bytes })
    }

    pub fn start(&self) -> *mut u8 {
        self.allocation.map_addr(|address| address.next_multiple_of(ALIGNMENT))
    }

    pub fn len(&self) -> usize {
        self.bytes
    }

    /// # Safety
    ///
    /// Nothing writes the memory while the result lives.
    #[cfg(feature = "graph")]
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the range is allocated and initialised, and the caller rules out writes.
        unsafe { std::slice::from_raw_parts(self.start(), self.bytes) }
    }

    #[cfg(feature = "graph")]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range is allocated and initialised, and the borrow is unique.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.bytes) }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: the memory goes back to where it came from.
        unsafe {
            match &self.source {
                Source::Heap(layout) => alloc::dealloc(self.allocation, *layout),
                Source::Driver(stream, handle) => stream.driver().unpin(stream.handle(), *handle, self.allocation),
            }
        }
    }
}

/// `vec![0; length]`, which would end the process where this fails.
pub(crate) fn zeros<T: Element>(length: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(length).map_err(|()| no_memory(length.saturating_mul(size_of::<T>())))
}

fn padded(bytes: usize) -> Result<Layout> {
    Layout::array::<u8>(bytes.saturating_add(ALIGNMENT)).map_err(|_| no_memory(bytes))
}

fn no_memory(bytes: usize) -> Error {
    error!(TooLarge, "there is no memory for a buffer of {bytes} bytes")
}
