//! What generated code tells the runtime about a kernel. Users need only [`Table`].
//!
//! Arguments travel as *words*, a `u64` for each parameter of the C function. An integer is extended by its sign, a
//! float is its bits, and a buffer is its address or handle.

use crate::element::Type;

/// The most parameters that a kernel can have, its result included.
pub const MAX_PARAMETERS: usize = 32;
/// The most scratch buffers that a case can have. Their words follow those of the parameters.
pub const MAX_SCRATCH: usize = 4;
/// The word that holds the device's number of compute units, for the formulas and conditions of a [`Case`].
pub const COMPUTE_UNITS: usize = MAX_PARAMETERS + MAX_SCRATCH;

/// What runs a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Processor {
    /// The host's CPU.
    Cpu,
    /// An OpenCL device.
    OpenCl,
    /// A CUDA device.
    Cuda,
    /// The compute DSP of a Qualcomm device.
    Hexagon,
}

impl Processor {
    /// The name in manifests and programs: `cpu`, `opencl`, `cuda` or `hexagon`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::OpenCl => "opencl",
            Self::Cuda => "cuda",
            Self::Hexagon => "hexagon",
        }
    }
}

/// What a device is built like, which decides the code that is fast on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// An OpenCL device that runs on the host's cores.
    Cpu,
    /// A Hexagon DSP.
    Dsp,
    /// Any other.
    Gpu,
}

/// The safe kernels of one crate. kernwright generates it as `TABLE` when the manifest has `table = true`.
#[derive(Debug)]
pub struct Table {
    /// The crate's name and version.
    pub owner: &'static str,
    /// Its kernels.
    pub kernels: &'static [&'static Kernel],
}

/// A description that someone has vouched for.
#[derive(Debug)]
pub struct Kernel(Description);

impl Kernel {
    /// Vouches for `description`.
    ///
    /// # Safety
    ///
    /// Every implementation takes the parameters described. Given arguments that meet the lengths and conditions, it
    /// stays in bounds for any contents, as does each case whose own `requires` hold. Each function in the description gives the same answer every time.
    pub const unsafe fn new(description: Description) -> Self {
        assert!(description.parameters.len() <= MAX_PARAMETERS, "a kernel in a `TABLE` has at most 32 parameters");
        Self(description)
    }

    /// The code for a kind of device, if the kernel has any.
    pub fn code_for(&self, processor: Processor) -> Option<&'static DeviceCode> {
        self.devices.iter().find(|code| code.processor == processor)
    }
}

impl std::ops::Deref for Kernel {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.0
    }
}

/// A kernel's signature and implementations.
#[derive(Debug)]
pub struct Description {
    /// The name in the manifest.
    pub name: &'static str,
    /// The parameters in order. A result is the last, and is called `return`.
    pub parameters: &'static [Parameter],
    /// What must hold before a call.
    pub conditions: &'static [Condition],
    /// The position and the name of the selected CPU variant.
    pub selected: fn() -> (usize, &'static str),
    /// Calls that variant, given its position, with checked words.
    pub call: unsafe fn(usize, &[u64]),
    /// The device code that was built.
    pub devices: &'static [DeviceCode],
}

/// One parameter of a kernel.
#[derive(Debug)]
pub struct Parameter {
    /// The name in the signature.
    pub name: &'static str,
    /// What it takes.
    pub shape: Shape,
}

/// What a parameter takes.
#[derive(Debug)]
pub enum Shape {
    /// A number.
    Scalar(Type),
    /// A run of elements.
    Slice {
        /// Their type.
        element: Type,
        /// What the kernel does with them.
        access: Access,
        /// How many there must be.
        length: Formula,
        /// Whether more than `length` is an error.
        exact: bool,
        /// The parameter that is exactly this slice's length, if there is one.
        whole: Option<usize>,
        /// Whether it may be left out, and is then null.
        optional: bool,
    },
    /// An opaque value, which the kernel reads or returns.
    Packed {
        /// Its layout.
        layout: &'static Layout,
        /// [`Access::Read`] or [`Access::Return`].
        access: Access,
        /// The parameters that are its dimensions.
        dims: &'static [usize],
    },
}

impl Shape {
    /// What the kernel does with the memory; `None` for a number.
    pub fn access(&self) -> Option<Access> {
        match self {
            Self::Scalar(_) => None,
            Self::Slice { access, .. } | Self::Packed { access, .. } => Some(*access),
        }
    }

    /// The type of the number or of the elements.
    pub fn element(&self) -> Type {
        match self {
            Self::Scalar(element) | Self::Slice { element, .. } => *element,
            Self::Packed { layout, .. } => layout.element,
        }
    }
}

/// What a kernel does with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only reads it.
    Read,
    /// Reads and writes it.
    Write,
    /// Writes its result over zeros.
    Return,
}

/// An expression over a kernel's words.
#[derive(Debug)]
pub struct Formula {
    /// As written in the manifest.
    pub text: &'static str,
    /// Its value, or `None` where it has none, as on overflow.
    pub value: fn(&[u64]) -> Option<usize>,
}

/// Something that must hold before a call.
#[derive(Debug)]
pub struct Condition {
    /// As written in the manifest.
    pub text: &'static str,
    /// A slice parameter whose word is replaced by each of its elements in turn.
    pub each: Option<usize>,
    /// Whether it holds.
    pub holds: fn(&[u64]) -> bool,
}

/// A packed layout. Its address is its identity.
#[derive(Debug)]
pub struct Layout {
    /// The name in the manifest.
    pub name: &'static str,
    /// What it is stored as.
    pub element: Type,
    /// The number of elements, from the dimensions.
    pub length: fn(Processor, &[u64]) -> Option<usize>,
}

/// A kernel's code for one kind of device.
#[derive(Debug)]
pub struct DeviceCode {
    /// The backend.
    pub processor: Processor,
    /// The ways to launch it, best first.
    pub cases: &'static [Case],
}

/// One way to launch a kernel.
#[derive(Debug)]
pub struct Case {
    /// The name in the manifest.
    pub name: &'static str,
    /// What must hold for it to be right.
    pub requires: &'static [Condition],
    /// What must hold for it to be the faster choice.
    pub prefer: &'static [Condition],
    /// The kind of device that it is the faster choice for, if not any.
    pub device: Option<DeviceKind>,
    /// On CUDA, the oldest GPU that it is built for, such as 80.
    pub min_arch: u32,
    /// Buffers with any contents, which each entry takes after the kernel's parameters.
    pub scratch: &'static [Array],
    /// The entries, which run in turn.
    pub steps: &'static [Step],
}

impl Case {
    pub(crate) fn is_for(&self, kind: DeviceKind) -> bool {
        self.device.is_none_or(|wanted| wanted == kind)
    }
}

/// Memory that the runtime supplies to a case.
#[derive(Debug)]
pub struct Array {
    /// The name in the manifest.
    pub name: &'static str,
    /// The type of its elements.
    pub element: Type,
    /// How many there are.
    pub length: Formula,
}

/// The launch of one entry. Its address is its identity.
#[derive(Debug)]
pub struct Step {
    /// The module that holds the entry.
    pub module: &'static Module,
    /// The entry's name in its source.
    pub name: &'static str,
    /// The entry's name in the module.
    pub entry: &'static str,
    /// Work-items in each dimension, before rounding up to a multiple of `local`.
    pub global: &'static [Formula],
    /// The size of a work-group. Empty leaves it to the driver.
    pub local: &'static [Formula],
    /// Memory that a work-group shares: CUDA's `extern __shared__`, or a last `__local` parameter in OpenCL.
    pub shared: Option<Array>,
}

/// Embedded device code, which several kernels may share. Its address is its identity.
#[derive(Debug)]
pub struct Module {
    /// The source file's name.
    pub name: &'static str,
    /// OpenCL C, CUDA machine code and PTX, or DSP libraries.
    pub image: &'static [u8],
    /// OpenCL C that compiles after `image` only if the definitions match the signatures.
    pub checks: &'static str,
    /// OpenCL build options.
    pub options: &'static str,
}
