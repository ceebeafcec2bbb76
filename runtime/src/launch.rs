//! Launching a kernel on a queue.

use std::marker::PhantomData;

use crate::bind::{self, Given, Made, Words};
use crate::buffer::{Packed, Region, Slice, SliceMut};
use crate::case::{Choice, Chooser};
use crate::describe::{Access, Kernel, Shape};
use crate::driver::{Address, Handle, Object, Owned};
use crate::element::Element;
use crate::error::{Error, Result, error};
use crate::host;
use crate::memory::Memory;
use crate::queue::Queue;

/// One argument of [`Queue::launch`]. A kernel's generated `launch` makes these.
pub struct Argument<'a> {
    given: Given<'a>,
    /// That of a slice or a packed value.
    memory: Option<&'a Memory>,
}

impl<'a> Argument<'a> {
    const NOTHING: Self = Self { given: Given::Nothing, memory: None };

    /// A length that the other arguments supply.
    #[inline]
    pub fn inferred() -> Self {
        Self::NOTHING
    }

    /// A number.
    pub fn scalar<T: Element>(value: T) -> Self {
        let word = if T::TYPE.number.is_some() { T::TYPE.word(bytemuck::bytes_of(&value)) } else { 0 };
        Self { given: Given::Scalar(T::TYPE, word), memory: None }
    }

    /// Elements that the kernel reads.
    pub fn slice<T: Element>(slice: impl Into<Slice<'a, T>>) -> Self {
        Self::region(slice.into().0, false)
    }

    /// Elements that the kernel may write.
    pub fn slice_mut<T: Element>(slice: impl Into<SliceMut<'a, T>>) -> Self {
        Self::region(slice.into().0, true)
    }

    /// Elements that the kernel reads, or none.
    pub fn optional<T: Element>(slice: Option<Slice<'a, T>>) -> Self {
        slice.map_or(Self::NOTHING, Self::slice)
    }

    /// Elements that the kernel may write, or none.
    pub fn optional_mut<T: Element>(slice: Option<SliceMut<'a, T>>) -> Self {
        slice.map_or(Self::NOTHING, Self::slice_mut)
    }

    /// A packed value.
    pub fn packed<L>(packed: &'a Packed<L>) -> Self {
        Self { given: Given::Packed(packed.layout, &packed.dims), memory: Some(&packed.memory) }
    }

    #[inline]
    fn region(region: Region<'a>, writable: bool) -> Self {
        let Region { memory, element, start, length } = region;
        Self { given: Given::Slice { element, length, offset: start * element.size, writable }, memory: Some(memory) }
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
        let mut words = bind::NO_WORDS;
        bind::bind(kernel, |index| arguments.get(index).map_or(&Given::Nothing, |it| &it.given), &mut words)?;
        if kernel.conditions.iter().any(|condition| condition.each.is_some()) {
            self.check_elements(kernel, arguments, &words)?;
        }
        let made = bind::made(kernel, self.device().processor(), &words)?;
        let mut launch = Launch::new(self, kernel, &mut words)?;
        for (index, argument) in arguments.iter().enumerate() {
            let Some(memory) = argument.memory else { continue };
            let is_written = matches!(argument.given, Given::Slice { writable: true, .. });
            self.claim(memory, is_written).map_err(|error| in_parameter(error, kernel, index))?;
            words[index] = match &argument.given {
                // SAFETY: `claim` found the memory to be of this device, and the slice was made of a part of it.
                Given::Slice { element, length, offset, .. } => unsafe {
                    launch.pass(self, index, memory.at(*offset), length * element.size, false)?
                },
                _ => memory.handle,
            };
        }
        let mut result = None;
        if let Some(made) = made {
            let memory = self.zeroed(made.bytes)?;
            words[kernel.parameters.len() - 1] = memory.handle;
            result = Some((made, memory));
        }
        let mut temporaries = Vec::new();
        for bytes in launch.temporaries() {
            temporaries.push(self.allocate(bytes)?);
        }
        launch.pass_temporaries(temporaries.iter().map(|memory| memory.handle), &mut words);
        // SAFETY: `bind` and `check_elements` made every check. Each buffer is claimed and each temporary is of this
        // queue, so they outlive the commands. A writable buffer is borrowed mutably, so it is passed once.
        unsafe { launch.enqueue(self, &words) }?;
        Ok(result)
    }

    /// Reads back each slice that has conditions on its elements, and tests them.
    fn check_elements(&self, kernel: &Kernel, arguments: &[Argument<'_>], words: &Words) -> Result<()> {
        for (index, argument) in arguments.iter().enumerate() {
            let (Given::Slice { element, length, offset, .. }, Some(memory)) = (argument.given, argument.memory) else {
                continue;
            };
            let mut conditions = kernel.conditions.iter().filter(|condition| condition.each == Some(index)).peekable();
            if conditions.peek().is_some() {
                let region = Region { memory, element, start: offset / element.size, length };
                let mut bytes = host::zeros(region.bytes())?;
                self.read_bytes(region, &mut bytes).map_err(|error| in_parameter(error, kernel, index))?;
                conditions.try_for_each(|condition| bind::check_elements(kernel, condition, words, &bytes))?;
            }
        }
        Ok(())
    }
}

#[cold]
fn in_parameter(error: Error, kernel: &Kernel, index: usize) -> Error {
    error.within(format_args!("`{}`", kernel.parameters[index].name))
}

/// A launch that can be enqueued many times without allocating. Its words stay with the caller, since copying them
/// would be a good part of a launch's cost.
pub(crate) struct Launch {
    kernel: &'static Kernel,
    choice: Choice,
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
    pub fn new(queue: &Queue, kernel: &'static Kernel, words: &mut Words) -> Result<Self> {
        let chooser = Chooser::new(&**queue.driver(), kernel, queue.device().code(kernel)?, words);
        let choice = match queue.forced {
            Some((name, case)) if name == kernel.name => chooser.named(case)?,
            _ => chooser.best()?,
        };
        Ok(Self { kernel, choice, views: Vec::new(), mirrors: Vec::new(), result: None })
    }

    /// Passes some memory as parameter `index`, and returns its word. With `shared`, another argument is in the same
    /// memory, and OpenCL forbids using a view together with the whole.
    ///
    /// # Safety
    ///
    /// The range is inside live memory of the queue's device.
    #[inline]
    pub unsafe fn pass(&mut self, queue: &Queue, index: usize, at: Address, bytes: usize, shared: bool) -> Result<u64> {
        let shape = &self.kernel.parameters[index].shape;
        if matches!(shape, Shape::Slice { access: Access::Return, .. }) {
            self.result = Some((at, bytes));
        }
        if bytes == 0 || (at.offset == 0 && !shared) {
            return Ok(at.memory);
        }
        // SAFETY: the caller vouches for the range.
        let Some(view) = unsafe { queue.driver().view(at, bytes) }? else {
            let is_written = shape.access() != Some(Access::Read);
            self.mirrors.push(Mirror { parameter: index, original: at, bytes, is_written });
            return Ok(at.memory);
        };
        // SAFETY: the view is new.
        self.views.push(unsafe { Owned::new(queue.driver(), Object::View, view) });
        Ok(view)
    }

    /// The bytes of each buffer that it needs only while it runs: the case's scratch, and then the mirrors.
    pub fn temporaries(&self) -> impl Iterator<Item = usize> {
        self.choice.scratch.iter().copied().chain(self.mirrors.iter().map(|mirror| mirror.bytes))
    }

    /// Puts those buffers in their places among `words`.
    pub fn pass_temporaries(&self, handles: impl Iterator<Item = Handle>, words: &mut Words) {
        let scratch = self.kernel.parameters.len()..self.word_count();
        for (index, handle) in scratch.chain(self.mirrors.iter().map(|mirror| mirror.parameter)).zip(handles) {
            words[index] = handle;
        }
    }

    fn word_count(&self) -> usize {
        self.kernel.parameters.len() + self.choice.scratch.len()
    }

    /// # Safety
    ///
    /// `queue` and `words` are those that this was made for, and conditions on elements hold. Every memory parameter
    /// has been passed, and then as many temporaries as it asked for, none smaller. Until the launch is done all that
    /// memory lives, and no other queue races with it.
    #[inline]
    pub unsafe fn enqueue(&self, queue: &Queue, words: &Words) -> Result<()> {
        let (driver, queue) = (queue.driver(), queue.handle());
        let stand_in = |mirror: &Mirror| Address { memory: words[mirror.parameter], offset: 0 };
        // SAFETY: the caller vouches for the memory, and the choice was made for these words on this device.
        unsafe {
            if let Some((at, bytes)) = self.result {
                driver.zero(queue, at, bytes)?;
            }
            if self.choice.steps.is_empty() {
                return Ok(());
            }
            for mirror in &self.mirrors {
                driver.copy(queue, mirror.original, stand_in(mirror), mirror.bytes)?;
            }
            for (entry, geometry) in &self.choice.steps {
                driver.launch(queue, entry, &words[..self.word_count()], geometry)?;
            }
            for mirror in self.mirrors.iter().filter(|mirror| mirror.is_written) {
                driver.copy(queue, stand_in(mirror), mirror.original, mirror.bytes)?;
            }
        }
        Ok(())
    }
}
