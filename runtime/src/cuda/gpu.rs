//! A CUDA context, and how a call is made in it.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::api::{self, Api, call};
use crate::driver::Handle;
use crate::error::Result;
use crate::loader::raw;

pub(super) struct Gpu {
    pub api: &'static Api,
    pub context: Handle,
    pub device: c_int,
    _owner: Box<dyn Send + Sync>,
}

/// Calls the driver with the context current.
macro_rules! within {
    ($gpu:expr, $($call:tt)*) => {
        $gpu.current(|| call!($gpu.api, $($call)*))
    };
}
pub(super) use within;

impl Gpu {
    /// # Safety
    ///
    /// `context` lives as long as `owner`.
    pub unsafe fn new(api: &'static Api, context: Handle, owner: impl Send + Sync + 'static) -> Result<Self> {
        let (gpu, mut device) = (Self { api, context, device: 0, _owner: Box::new(owner) }, 0);
        // SAFETY: the driver writes one integer.
        unsafe { within!(gpu, cuCtxGetDevice(&mut device)) }?;
        Ok(Self { device, ..gpu })
    }

    /// Runs `work` with this context current, and then restores the thread's own, which other crates rely on.
    pub fn current<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is alive.
        unsafe { call!(self.api, cuCtxPushCurrent_v2(raw(self.context))) }?;
        let result = work();
        // SAFETY: this undoes the push, and the driver writes one pointer.
        let popped = unsafe { call!(self.api, cuCtxPopCurrent_v2(&mut null_mut())) };
        result.and_then(|value| popped.map(|()| value))
    }

    /// Its compute capability, such as 86.
    pub fn architecture(&self) -> Result<u32> {
        let major = self.attribute(api::DEVICE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok((10 * major + self.attribute(api::DEVICE_COMPUTE_CAPABILITY_MINOR)?) as u32)
    }

    pub fn attribute(&self, attribute: c_int) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the driver writes one integer.
        unsafe { call!(self.api, cuDeviceGetAttribute(&mut value, attribute, self.device)) }.map(|()| value as usize)
    }
}
