//! The functions of the CUDA driver that we call, and their errors. All are in CUDA 11.4.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use crate::error::error;
use crate::{Error, ErrorKind};

/// The library that is loaded. It belongs to the driver, and a toolkit's stub never has this name.
pub const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// Any of the driver's objects.
pub(super) type Raw = *mut c_void;
/// An integer, since a new driver may return a value that no enum of today has.
type Status = c_int;

pub(super) const ERROR_INVALID_IMAGE: Status = 200;
pub(super) const ERROR_NOT_READY: Status = 600;
pub(super) const ERROR_STREAM_CAPTURE_INVALIDATED: Status = 901;
/// No machine code for the GPU; PTX for a newer one; no compiler of PTX; PTX newer than the driver; compiling is off.
pub(super) const ERRORS_OF_ANOTHER_GPU: &[Status] = &[209, 218, 221, 222, 223];
/// A kernel's faults, such as an illegal address or a failed assertion. Every later call in the context returns them too.
const LASTING_ERRORS: &[Status] = &[226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721];
pub(super) const STREAM_CAPTURE_MODE_THREAD_LOCAL: c_int = 1;
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const EVENT_DISABLE_TIMING: c_uint = 2;
pub(super) const JIT_ERROR_LOG_BUFFER: c_uint = 5;
pub(super) const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;
pub(super) const MEMHOSTALLOC_PORTABLE: c_uint = 1;
pub(super) const MEMPOOL_RELEASE_THRESHOLD: c_int = 4;

pub(super) const DEVICE_MAX_BLOCK_DIM: [c_int; 3] = [2, 3, 4];
pub(super) const DEVICE_MAX_GRID_DIM: [c_int; 3] = [5, 6, 7];
pub(super) const DEVICE_MULTIPROCESSOR_COUNT: c_int = 16;
pub(super) const DEVICE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub(super) const DEVICE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub(super) const DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub(super) const DEVICE_MEMORY_POOLS_SUPPORTED: c_int = 115;
pub(super) const FUNCTION_MAX_THREADS_PER_BLOCK: c_int = 0;
pub(super) const FUNCTION_SHARED_SIZE_BYTES: c_int = 1;
pub(super) const FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    allocation_type: c_int,
    handle_types: c_int,
    location_type: c_int,
    location: c_int,
    security_attributes: Raw,
    reserved: [u8; 64],
}

impl PoolProperties {
    /// Memory on `device`, which no other process shares.
    pub fn on(device: c_int) -> Self {
        const PINNED: c_int = 1;
        const DEVICE: c_int = 1;
        Self {
            allocation_type: PINNED,
            handle_types: 0,
            location_type: DEVICE,
            location: device,
            security_attributes: std::ptr::null_mut(),
            reserved: [0; 64],
        }
    }
}

crate::loader::api! {
    cuInit(c_uint) -> Status;
    cuGetErrorName(Status, *mut *const c_char) -> Status;
    cuGetErrorString(Status, *mut *const c_char) -> Status;
    cuDeviceGetCount(*mut c_int) -> Status;
    cuDeviceGet(*mut c_int, c_int) -> Status;
    cuDeviceGetName(*mut u8, c_int, c_int) -> Status;
    cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> Status;
    cuDevicePrimaryCtxRetain(*mut Raw, c_int) -> Status;
    cuCtxPushCurrent_v2(Raw) -> Status;
    cuCtxPopCurrent_v2(*mut Raw) -> Status;
    cuCtxGetDevice(*mut c_int) -> Status;
    cuCtxSynchronize() -> Status;
    cuMemAlloc_v2(*mut u64, usize) -> Status;
    cuMemFree_v2(u64) -> Status;
    cuMemPoolCreate(*mut Raw, *const PoolProperties) -> Status;
    cuMemPoolSetAttribute(Raw, c_int, Raw) -> Status;
    cuMemPoolTrimTo(Raw, usize) -> Status;
    cuMemPoolDestroy(Raw) -> Status;
    cuMemAllocFromPoolAsync(*mut u64, usize, Raw, Raw) -> Status;
    cuMemFreeAsync(u64, Raw) -> Status;
    cuMemHostAlloc(*mut Raw, usize, c_uint) -> Status;
    cuMemFreeHost(Raw) -> Status;
    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Raw) -> Status;
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Raw) -> Status;
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Raw) -> Status;
    cuMemsetD8Async(u64, u8, usize, Raw) -> Status;
    cuStreamCreate(*mut Raw, c_uint) -> Status;
    cuStreamSynchronize(Raw) -> Status;
    cuStreamWaitEvent(Raw, Raw, c_uint) -> Status;
    cuStreamDestroy_v2(Raw) -> Status;
    cuStreamBeginCapture_v2(Raw, c_int) -> Status;
    cuStreamEndCapture(Raw, *mut Raw) -> Status;
    cuGraphInstantiateWithFlags(*mut Raw, Raw, u64) -> Status;
    cuGraphLaunch(Raw, Raw) -> Status;
    cuGraphDestroy(Raw) -> Status;
    cuGraphExecDestroy(Raw) -> Status;
    cuEventCreate(*mut Raw, c_uint) -> Status;
    cuEventRecord(Raw, Raw) -> Status;
    cuEventSynchronize(Raw) -> Status;
    cuEventQuery(Raw) -> Status;
    cuEventDestroy_v2(Raw) -> Status;
    cuModuleLoadDataEx(*mut Raw, *const c_void, c_uint, *mut c_uint, *mut Raw) -> Status;
    cuModuleGetFunction(*mut Raw, Raw, *const c_char) -> Status;
    cuModuleUnload(Raw) -> Status;
    cuFuncGetAttribute(*mut c_int, c_int, Raw) -> Status;
    cuFuncSetAttribute(Raw, c_int, c_int) -> Status;
    cuLaunchKernel(Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *mut Raw, *mut Raw) -> Status;
}

/// Calls one of those functions.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check(stringify!($name), ($api.$name)($($argument),*))
    };
}
pub(super) use call;

/// The driver, initialised.
pub(super) fn api() -> crate::Result<&'static Api> {
    static API: OnceLock<Result<Api, String>> = OnceLock::new();
    let start = || {
        let api = Api::load(LIBRARY, &[]).map_err(|cause| format!("cannot load {LIBRARY}: {cause}"))?;
        // SAFETY: the call takes no pointer.
        unsafe { call!(api, cuInit(0)) }.map_err(|error| error.to_string())?;
        Ok(api)
    };
    API.get_or_init(start).as_ref().map_err(|cause| {
        error!(
            Missing,
            "no CUDA device: {cause}\n  help: install NVIDIA's driver, 470 or later; `nvidia-smi` should list a GPU"
        )
    })
}

impl Api {
    #[inline]
    pub fn check(&self, call: &'static str, code: Status) -> crate::Result<()> {
        if code == 0 { Ok(()) } else { Err(self.failure(call, code)) }
    }

    #[cold]
    fn failure(&self, call: &'static str, code: Status) -> Error {
        let describe = |ask: unsafe extern "system" fn(Status, *mut *const c_char) -> Status| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver points `text` at a static C string.
            unsafe { (ask(code, &mut text) == 0 && !text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy()) }
        };
        let name = describe(self.cuGetErrorName).unwrap_or("an error".into());
        let meaning = match describe(self.cuGetErrorString) {
            Some(meaning) => format!(": {meaning}"),
            // The stub answers every call with this code, those two included.
            None if code == 34 => ": this is the toolkit's stub and not a driver".to_owned(),
            None => String::new(),
        };
        let mut message = format!("{call} returned {name} ({code}){meaning}");
        if LASTING_ERRORS.contains(&code) {
            message += "\n  help: a kernel has failed, and the GPU does nothing more for this process; \
                        run it under `compute-sanitizer` to find which";
        }
        Error::new(ErrorKind::Driver { call, code }, message)
    }
}
