//! Typed memory: on a device, or on the host for a device to copy.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, RangeBounds};

use crate::describe::Layout;
use crate::device::Device;
use crate::driver::Address;
use crate::element::{Element, Type};
use crate::error::{Result, error};
use crate::host::HostMemory;
use crate::memory::Memory;

/// Part of an allocation, without its Rust type.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub memory: &'a Memory,
    pub element: Type,
    pub start: usize,
    pub length: usize,
}

impl Region<'_> {
    pub fn address(&self) -> Address {
        self.memory.at(self.start * self.element.size)
    }

    pub fn bytes(&self) -> usize {
        self.length * self.element.size
    }

    fn narrow(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.length as u128,
        };
        if start > end || end > self.length as u128 {
            return Err(error!(Invalid, "{start}..{end} is not a range within {} elements", self.length));
        }
        Ok(Self { start: self.start + start as usize, length: (end - start) as usize, ..self })
    }
}

/// Elements in a device's memory. A [`Queue`](crate::Queue) makes one.
///
/// Commands that use it run in the order of the calls, whichever queues they are on, unless both only read. It may be
/// dropped at any time, without a wait: the memory goes back to the device's pool behind its last command.
pub struct Buffer<T> {
    pub(crate) memory: Memory,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// # Safety
    ///
    /// `memory` has room for `length` elements.
    pub(crate) unsafe fn new(memory: Memory, length: usize) -> Self {
        Self { memory, length, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.memory.device
    }

    /// Borrows some of the elements.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Ok(Slice(self.region().narrow(range)?, PhantomData))
    }

    /// Borrows some of the elements for writing.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        Ok(SliceMut(self.region().narrow(range)?, PhantomData))
    }

    fn region(&self) -> Region<'_> {
        Region { memory: &self.memory, element: T::TYPE, start: 0, length: self.length }
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] on {}", T::TYPE.name, self.length, self.device())
    }
}

/// Part of a [`Buffer`], for reading. `&Buffer` converts to it.
#[derive(Clone, Copy)]
pub struct Slice<'a, T>(pub(crate) Region<'a>, PhantomData<&'a [T]>);

/// Part of a [`Buffer`], for writing. `&mut Buffer` converts to it.
pub struct SliceMut<'a, T>(pub(crate) Region<'a>, PhantomData<&'a mut [T]>);

impl<'a, T: Element> From<&'a Buffer<T>> for Slice<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(buffer.region(), PhantomData)
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for SliceMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self(buffer.region(), PhantomData)
    }
}

impl<'a, T: Element> From<&'a mut SliceMut<'_, T>> for SliceMut<'a, T> {
    fn from(slice: &'a mut SliceMut<'_, T>) -> Self {
        Self(slice.0, PhantomData)
    }
}

/// Elements in host memory that a device can reach directly, which makes copies to and from a GPU several times faster.
///
/// [`Queue::pinned`](crate::Queue::pinned) makes one, and it is used as a slice.
pub struct Pinned<T> {
    pub(crate) memory: HostMemory,
    pub(crate) element: PhantomData<T>,
}

impl<T: Element> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is aligned, started as zeros, and is written only through `deref_mut`.
        unsafe { std::slice::from_raw_parts(self.memory.start().cast(), self.memory.len() / size_of::<T>()) }
    }
}

impl<T: Element> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the borrow is unique.
        unsafe { std::slice::from_raw_parts_mut(self.memory.start().cast(), self.len()) }
    }
}

impl<T: Element> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] in pinned memory", T::TYPE.name, self.len())
    }
}

/// A packed value on a device. `L` is the type that holds the same layout on the CPU.
pub struct Packed<L> {
    pub(crate) memory: Memory,
    pub(crate) layout: &'static Layout,
    pub(crate) dims: Vec<u64>,
    pub(crate) marker: PhantomData<fn() -> L>,
}

impl<L> Packed<L> {
    /// The dimensions that it was packed with, in the manifest's order.
    pub fn dims(&self) -> &[u64] {
        &self.dims
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.memory.device
    }
}

impl<L> fmt::Debug for Packed<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} on {}", self.layout.name, self.dims, self.device())
    }
}
