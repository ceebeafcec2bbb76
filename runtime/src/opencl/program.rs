//! Builds embedded OpenCL C, and makes the kernel objects of its entries.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::ptr::{from_ref, null_mut};

use opencl_sys::*;

use super::api::{Api, Raw, call, create, is, query};
use super::signature::{self, Expected, Place};
use crate::describe::{Case, Kernel, Module, Step};
use crate::driver::{Entry, Handle};
use crate::error::{Error, ErrorKind, Result, error};
use crate::loader::{c_string, handle, raw};

/// Its PCI vendor number.
const NVIDIA: cl_uint = 0x10de;

/// A live context, and a device in it.
pub(super) struct Builder {
    pub api: &'static Api,
    pub context: Raw,
    pub device: Raw,
}

/// What one context has built, by the address of its description.
#[derive(Default)]
pub(super) struct Loaded {
    programs: BTreeMap<usize, Program>,
    entries: BTreeMap<usize, (Entry, Vec<Argument>)>,
}

struct Program {
    program: Handle,
    /// Set when the source compiles only without the module's checks.
    mismatch: Option<Error>,
}

/// One argument of a kernel object.
pub(super) struct Argument {
    pub size: usize,
    pub is_number: bool,
    /// The word that it was last set to.
    pub holds: Option<u64>,
}

impl Loaded {
    pub fn entry(&mut self, builder: &Builder, kernel: &Kernel, case: &Case, step: &'static Step) -> Result<Entry> {
        if let Some((entry, _)) = self.entries.get(&from_ref(step).addr()) {
            return Ok(*entry);
        }
        let program = match self.programs.entry(from_ref(step.module).addr()) {
            Slot::Occupied(program) => program.into_mut(),
            Slot::Vacant(vacant) => vacant.insert(builder.build(step.module)?),
        };
        let (api, name) = (builder.api, c_string(step.entry)?);
        // SAFETY: the program is alive and built.
        let object = match unsafe { create!(api, clCreateKernel(raw(program.program), name.as_ptr())) } {
            Err(error) if is(&error, CL_INVALID_KERNEL_NAME) => {
                return Err(error!(Invalid, "{} defines no `__kernel void {}`", step.module.name, step.name));
            }
            object => object?,
        };
        let expected = signature::expected(kernel, case, step);
        // SAFETY: the kernel object is new, so nothing else holds it.
        let entry = unsafe {
            builder.inspect(program, object, step, &expected).inspect_err(|_| _ = (api.clReleaseKernel)(object))?
        };
        let argument = |expected: &Expected| match expected.place {
            Place::Value => Argument { size: expected.value_size(), is_number: true, holds: None },
            _ => Argument { size: size_of::<Raw>(), is_number: false, holds: None },
        };
        self.entries.insert(from_ref(step).addr(), (entry, expected.iter().map(argument).collect()));
        Ok(entry)
    }

    pub fn arguments(&mut self, entry: &Entry) -> &mut [Argument] {
        &mut self.entries.get_mut(&from_ref(entry.step).addr()).expect("this context loaded the entry").1
    }

    pub fn release(&mut self, api: &Api) {
        let Self { programs, entries } = std::mem::take(self);
        // SAFETY: the maps owned these objects.
        unsafe {
            for (entry, _) in entries.values() {
                (api.clReleaseKernel)(raw(entry.handle));
            }
            for program in programs.values() {
                (api.clReleaseProgram)(raw(program.program));
            }
        }
    }
}

impl Builder {
    /// The module's checks see through typedefs and into structs, which argument information cannot. When they fail, a
    /// build without them tells a wrong signature from a wrong source, and lets the argument information say more.
    fn build(&self, module: &Module) -> Result<Program> {
        match self.compile(module, module.checks) {
            Ok(program) => Ok(Program { program, mismatch: None }),
            Err(error) => {
                let program = self.compile(module, "")?;
                Ok(Program { program, mismatch: Some(error.within("a definition does not match its signature")) })
            }
        }
    }

    fn compile(&self, module: &Module, checks: &str) -> Result<Handle> {
        let Self { api, context, device } = *self;
        let source = [module.image, b"\n", checks.as_bytes()].concat();
        let options = c_string(format!("-cl-kernel-arg-info {}", module.options).trim_end())?;
        // SAFETY: the context holds the device, the source has the length given, and the program is ours to release.
        unsafe {
            let program = create!(api, clCreateProgramWithSource(context, 1, &source.as_ptr(), &source.len()))?;
            let Err(error) = call!(api, clBuildProgram(program, 1, &device, options.as_ptr(), null_mut(), null_mut()))
            else {
                return Ok(handle(program));
            };
            let log = query!(api, clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG) as String);
            (api.clReleaseProgram)(program);
            let log = log.unwrap_or_else(|error| format!("there is no build log: {error}"));
            Err(Error::new(ErrorKind::Build { log }, format!("cannot build {}: {error}", module.name)))
        }
    }

    /// Checks a kernel object's parameters, and asks for its limits.
    ///
    /// # Safety
    ///
    /// `object` is a live kernel object of `program`, with no argument set.
    unsafe fn inspect(
        &self,
        program: &Program,
        object: Raw,
        step: &'static Step,
        expected: &[Expected],
    ) -> Result<Entry> {
        let Self { api, device, .. } = *self;
        // SAFETY: the caller vouches for `object`, and each answer has the type asked for.
        unsafe {
            signature::check(api, object, expected)
                .map_err(|error| error.within(format!("{} does not match the signature", step.module.name)))?;
            if let Some(error) = &program.mismatch {
                return Err(error.clone());
            }
            // NVIDIA's driver answers 256 for any kernel, and yet runs larger groups.
            let group_items = match query!(api, clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID) as cl_uint)? {
                NVIDIA => query!(api, clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) as usize)?,
                _ => query!(api, clGetKernelWorkGroupInfo(object, device, CL_KERNEL_WORK_GROUP_SIZE) as usize)?,
            };
            let own = query!(api, clGetKernelWorkGroupInfo(object, device, CL_KERNEL_LOCAL_MEM_SIZE) as cl_ulong)?;
            let in_all = query!(api, clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE) as cl_ulong)?;
            if own > in_all {
                let name = step.name;
                return Err(error!(TooLarge, "`{name}` has {own} bytes of local memory, and the limit is {in_all}"));
            }
            Ok(Entry { step, handle: handle(object), group_items, shared_bytes: (in_all - own) as usize })
        }
    }
}
