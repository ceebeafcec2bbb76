//! Launching a kernel on a queue.

use std::marker::PhantomData;

use crate::bind::{self, Given, Made, Words};
use crate::buffer::{Packed, Region, Slice, SliceMut};
use crate::case::{Choice, Chooser};
use crate::describe::{Access, Kernel, Layout, Shape};
use crate::driver::{Address, Handle, Object, Owned};
use crate::element::{Element, Type};
use crate::error::{Error, Result, error};
use crate::host;
use crate::memory::Memory;
use crate::queue::Queue;

/// One argument of [`Queue::launch`]. A kernel's generated `launch` makes these.
pub struct Argument<'a>(Value<'a>);

enum Value<'a> {
    Nothing,
    Scalar(Type, u64),
    Slice { region: Region<'a>, writable: bool },
    Packed { memory: &'a Memory, layout: &'static Layout, dims: &'a [u64] },
}

impl<'a> Argument<'a> {
    /// A length that the other arguments supply.
    #[inline]
    pub fn inferred() -> Self {
        Self(Value::Nothing)
    }

    /// A number.
    pub fn scalar<T: Element>(value: T) -> Self {
        let word = if T::TYPE.number.is_some() { T::TYPE.word(bytemuck::bytes_of(&value)) } else { 0 };
        Self(Value::Scalar(T::TYPE, word))
    }

    /// Elements that the kernel reads.
    pub fn slice<T: Element>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self(Value::Slice { region: slice.into().0, writable: false })
    }

    /// Elements that the kernel may write.
    pub fn slice_mut<T: Element>(slice: impl Into<SliceMut<'a, T>>) -> Self {
        Self(Value::Slice { region: slice.into().0, writable: true })
    }

    /// Elements that the kernel reads, or none.
    pub fn optional<T: Element>(slice: Option<Slice<'a, T>>) -> Self {
        slice.map_or(Self(Value::Nothing), Self::slice)
    }

    /// Elements that the kernel may write, or none.
    pub fn optional_mut<T: Element>(slice: Option<SliceMut<'a, T>>) -> Self {
        slice.map_or(Self(Value::Nothing), Self::slice_mut)
    }

    /// A packed value.
    pub fn packed<L>(packed: &'a Packed<L>) -> Self {
        Self(Value::Packed { memory: &packed.memory, layout: packed.layout, dims: &packed.dims })
    }

    fn given(&self) -> Given<'a> {
        match self.0 {
            Value::Nothing => Given::Nothing,
            Value::Scalar(number, word) => Given::Scalar(number, word),
            Value::Slice { region, writable } => Given::Slice {
                element: region.element,
                length: region.length,
                offset: region.address().offset,
                writable,
            },
            Value::Packed { layout, dims, .. } => Given::Packed(layout, dims),
        }
    }
}

impl Queue {
    /// Checks `arguments`, one for each parameter, and enqueues `kernel`.
    pub fn launch(&self, kernel: &'static Kernel, arguments: &mut [Argument<'_>]) -> Result<()> {
        self.enqueue(kernel, arguments).map(drop).map_err(|error| error.within(format_args!("`{}`", kernel.name)))
    }

    /// Like [`launch`](Self::launch), for a kernel that returns a packed value. `arguments` leave that value out.
    pub fn pack<L>(&self, kernel: &'static Kernel, arguments: &mut [Argument<'_>]) -> Result<Packed<L>> {
        let result = self.enqueue(kernel, arguments);
        let result = result.and_then(|made| made.ok_or_else(|| error!(Invalid, "it returns no packed value")));
        let (made, memory) = result.map_err(|error| error.within(format_args!("`{}`", kernel.name)))?;
        Ok(Packed { memory, layout: made.layout, dims: made.dims, marker: PhantomData })
    }

    fn enqueue(&self, kernel: &'static Kernel, arguments: &[Argument<'_>]) -> Result<Option<(Made, Memory)>> {
        if arguments.len() > kernel.parameters.len() {
            return Err(error!(Invalid, "it takes {} arguments, not {}", kernel.parameters.len(), arguments.len()));
        }
        let words = bind::bind(kernel, |index| arguments.get(index).map_or(Given::Nothing, Argument::given))?;
        let mut launch = Launch::new(self, kernel, words)?;
        for (index, (argument, parameter)) in arguments.iter().zip(kernel.parameters).enumerate() {
            let named = |error: Error| error.within(format_args!("`{}`", parameter.name));
            match argument.0 {
                Value::Nothing | Value::Scalar(..) => {}
                Value::Slice { region, writable } => {
                    self.claim(region.memory, writable).map_err(named)?;
                    // SAFETY: `claim` found the region to be of this device.
                    unsafe { launch.pass(self, index, region.address(), region.bytes(), false) }?;
                    self.check_elements(kernel, index, &words, region)?;
                }
                Value::Packed { memory, .. } => {
                    self.claim(memory, false).map_err(named)?;
                    launch.words[index] = memory.handle;
                }
            }
        }
        let mut result = None;
        if let Some(made) = bind::made(kernel, self.device().processor(), &words)? {
            let memory = self.zeroed(made.bytes)?;
            launch.words[kernel.parameters.len() - 1] = memory.handle;
            result = Some((made, memory));
        }
        let temporaries = launch.temporaries().map(|bytes| self.allocate(bytes)).collect::<Result<Vec<_>>>()?;
        let handles: Vec<Handle> = temporaries.iter().map(|memory| memory.handle).collect();
        // SAFETY: `bind` and `check_elements` made every check. Each buffer is claimed and each temporary is of this
        // queue, so they outlive the commands. A writable buffer is borrowed mutably, so it is passed once.
        unsafe { launch.enqueue(self, &handles) }?;
        Ok(result)
    }

    /// Reads parameter `index` back if it has conditions on its elements, and tests them.
    fn check_elements(&self, kernel: &Kernel, index: usize, words: &Words, region: Region<'_>) -> Result<()> {
        let mut conditions = kernel.conditions.iter().filter(|condition| condition.each == Some(index)).peekable();
        if conditions.peek().is_none() {
            return Ok(());
        }
        let mut bytes = host::zeros(region.bytes())?;
        self.read_bytes(region, &mut bytes)?;
        conditions.try_for_each(|condition| bind::check_elements(kernel, condition, words, &bytes))
    }
}

/// A launch with its arguments in place, which can be enqueued many times without allocating.
pub(crate) struct Launch {
    kernel: &'static Kernel,
    choice: Choice,
    words: Words,
    /// They stand for slices that do not start where their memory does.
    views: Vec<Owned>,
    mirrors: Vec<Mirror>,
    /// The return value, which starts at zero.
    result: Option<(Address, usize)>,
}

/// A slice that goes through a temporary, since the device cannot start a view there.
struct Mirror {
    parameter: usize,
    original: Address,
    bytes: usize,
    is_written: bool,
}

impl Launch {
    /// `words` come from [`bind::bind`].
    #[inline]
    pub fn new(queue: &Queue, kernel: &'static Kernel, words: Words) -> Result<Self> {
        let chooser = Chooser::new(&**queue.driver(), kernel, queue.device().code(kernel)?, words);
        let choice = match queue.forced {
            Some((name, case)) if name == kernel.name => chooser.named(case)?,
            _ => chooser.best()?,
        };
        Ok(Self { kernel, choice, words, views: Vec::new(), mirrors: Vec::new(), result: None })
    }

    /// Passes some memory as parameter `index`. With `shared`, another argument is in the same memory, and OpenCL
    /// forbids using a view together with the whole.
    ///
    /// # Safety
    ///
    /// The range is inside live memory of the queue's device.
    pub unsafe fn pass(&mut self, queue: &Queue, index: usize, at: Address, bytes: usize, shared: bool) -> Result<()> {
        let shape = &self.kernel.parameters[index].shape;
        if matches!(shape, Shape::Slice { access: Access::Return, .. }) {
            self.result = Some((at, bytes));
        }
        self.words[index] = at.memory;
        if bytes == 0 || (at.offset == 0 && !shared) {
            return Ok(());
        }
        // SAFETY: the caller vouches for the range.
        match unsafe { queue.driver().view(at, bytes) }? {
            Some(view) => {
                // SAFETY: the view is new.
                self.views.push(unsafe { Owned::new(queue.driver(), Object::View, view) });
                self.words[index] = view;
            }
            None => {
                let is_written = shape.access() != Some(Access::Read);
                self.mirrors.push(Mirror { parameter: index, original: at, bytes, is_written });
            }
        }
        Ok(())
    }

    /// The bytes of each buffer that it needs only while it runs: the case's scratch, and then the mirrors.
    pub fn temporaries(&self) -> impl Iterator<Item = usize> {
        self.choice.scratch.iter().copied().chain(self.mirrors.iter().map(|mirror| mirror.bytes))
    }

    /// # Safety
    ///
    /// `queue` is on the device that this was made for, every memory parameter has been passed, and conditions on
    /// elements hold. `temporaries` are at least as many and as large as it asked for. Until the launch is done all
    /// that memory lives, and no other queue races with it.
    pub unsafe fn enqueue(&self, queue: &Queue, temporaries: &[Handle]) -> Result<()> {
        let (driver, queue, parameters) = (queue.driver(), queue.handle(), self.kernel.parameters.len());
        let (scratch, stand_ins) = temporaries.split_at(self.choice.scratch.len());
        let mirrors = || self.mirrors.iter().zip(stand_ins.iter().map(|&memory| Address { memory, offset: 0 }));
        let mut words = self.words;
        let words = &mut words[..parameters + scratch.len()];
        words[parameters..].copy_from_slice(scratch);
        // SAFETY: the caller vouches for the memory, and the choice was made for these words on this device.
        unsafe {
            if let Some((at, bytes)) = self.result {
                driver.zero(queue, at, bytes)?;
            }
            if self.choice.steps.is_empty() {
                return Ok(());
            }
            for (mirror, stand_in) in mirrors() {
                driver.copy(queue, mirror.original, stand_in, mirror.bytes)?;
                words[mirror.parameter] = stand_in.memory;
            }
            for (entry, geometry) in &self.choice.steps {
                driver.launch(queue, entry, words, geometry)?;
            }
            for (mirror, stand_in) in mirrors().filter(|(mirror, _)| mirror.is_written) {
                driver.copy(queue, stand_in, mirror.original, mirror.bytes)?;
            }
        }
        Ok(())
    }
}
