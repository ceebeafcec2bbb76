//! The OpenCL 1.2 functions that we call, and their errors.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use opencl_sys::*;

use crate::error::error;
use crate::{Error, ErrorKind};

/// The library that is loaded: the path of the one that the build found, or a plain name for the system's own.
pub const LIBRARY: &str = env!("KERNWRIGHT_OPENCL_LIBRARY");

/// Any OpenCL object.
pub(super) type Raw = *mut c_void;

crate::loader::api! {
    clGetPlatformIDs(cl_uint, *mut Raw, *mut cl_uint) -> cl_int;
    clGetDeviceIDs(Raw, cl_device_type, cl_uint, *mut Raw, *mut cl_uint) -> cl_int;
    clGetDeviceInfo(Raw, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    clCreateContext(*const cl_context_properties, cl_uint, *const Raw, Raw, Raw, *mut cl_int) -> Raw;
    clRetainContext(Raw) -> cl_int;
    clReleaseContext(Raw) -> cl_int;
    clCreateCommandQueue(Raw, Raw, cl_command_queue_properties, *mut cl_int) -> Raw;
    clReleaseCommandQueue(Raw) -> cl_int;
    clFlush(Raw) -> cl_int;
    clFinish(Raw) -> cl_int;
    clCreateBuffer(Raw, cl_mem_flags, usize, Raw, *mut cl_int) -> Raw;
    clCreateSubBuffer(Raw, cl_mem_flags, cl_uint, *const cl_buffer_region, *mut cl_int) -> Raw;
    clGetMemObjectInfo(Raw, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    clRetainMemObject(Raw) -> cl_int;
    clReleaseMemObject(Raw) -> cl_int;
    clEnqueueWriteBuffer(Raw, Raw, cl_bool, usize, usize, *const u8, cl_uint, *const Raw, *mut Raw) -> cl_int;
    clEnqueueReadBuffer(Raw, Raw, cl_bool, usize, usize, *mut u8, cl_uint, *const Raw, *mut Raw) -> cl_int;
    clEnqueueCopyBuffer(Raw, Raw, Raw, usize, usize, usize, cl_uint, *const Raw, *mut Raw) -> cl_int;
    clEnqueueFillBuffer(Raw, Raw, *const u8, usize, usize, usize, cl_uint, *const Raw, *mut Raw) -> cl_int;
    clEnqueueMapBuffer(Raw, Raw, cl_bool, cl_map_flags, usize, usize, cl_uint, *const Raw, *mut Raw, *mut cl_int) -> Raw;
    clEnqueueUnmapMemObject(Raw, Raw, Raw, cl_uint, *const Raw, *mut Raw) -> cl_int;
    clEnqueueMarkerWithWaitList(Raw, cl_uint, *const Raw, *mut Raw) -> cl_int;
    clWaitForEvents(cl_uint, *const Raw) -> cl_int;
    clGetEventInfo(Raw, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    clReleaseEvent(Raw) -> cl_int;
    clCreateProgramWithSource(Raw, cl_uint, *const *const u8, *const usize, *mut cl_int) -> Raw;
    clBuildProgram(Raw, cl_uint, *const Raw, *const c_char, Raw, Raw) -> cl_int;
    clGetProgramBuildInfo(Raw, Raw, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    clReleaseProgram(Raw) -> cl_int;
    clCreateKernel(Raw, *const c_char, *mut cl_int) -> Raw;
    clGetKernelInfo(Raw, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    clGetKernelArgInfo(Raw, cl_uint, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    clGetKernelWorkGroupInfo(Raw, Raw, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    clSetKernelArg(Raw, cl_uint, usize, *const c_void) -> cl_int;
    clEnqueueNDRangeKernel(Raw, Raw, cl_uint, *const usize, *const usize, *const usize, cl_uint, *const Raw, *mut Raw)
        -> cl_int;
    clReleaseKernel(Raw) -> cl_int;
}

pub(super) fn api() -> crate::Result<&'static Api> {
    static API: OnceLock<Result<Api, String>> = OnceLock::new();
    let needs = || env!("KERNWRIGHT_OPENCL_NEEDS").split_terminator(':').collect::<Vec<_>>();
    API.get_or_init(|| Api::load(LIBRARY, &needs())).as_ref().map_err(|cause| {
        error!(
            Missing,
            "no OpenCL device: cannot load {LIBRARY}: {cause}\n  \
             help: install an OpenCL loader and driver, or rebuild with KERNWRIGHT_OPENCL_ROOT naming an SDK"
        )
    })
}

/// Calls a function that returns a status.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $crate::opencl::api::check(stringify!($name), ($api.$name)($($argument),*))
    };
}

/// Calls a function that returns an object, and whose last parameter receives the status.
macro_rules! create {
    ($api:expr, $name:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let made = ($api.$name)($($argument,)* &mut status);
        $crate::opencl::api::check(stringify!($name), status).map(|()| made)
    }};
}

/// Calls a `clGet*Info` function, for a value of type `$value` or for text.
macro_rules! query {
    ($api:expr, $name:ident($($argument:expr),*) as String) => {
        $crate::opencl::api::query_text(|size, to, needed| call!($api, $name($($argument,)* size, to, needed)))
    };
    ($api:expr, $name:ident($($argument:expr),*) as $value:ty) => {{
        let mut value = <$value>::default();
        call!($api, $name($($argument,)* size_of::<$value>(), (&raw mut value).cast(), std::ptr::null_mut()))
            .map(|()| value)
    }};
}
pub(super) use {call, create, query};

pub(super) fn query_text(ask: impl Fn(usize, *mut c_void, *mut usize) -> crate::Result<()>) -> crate::Result<String> {
    let mut size = 0;
    ask(0, null_mut(), &mut size)?;
    let mut bytes = vec![0_u8; size + 1];
    ask(bytes.len(), bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(crate::loader::text(&bytes))
}

#[inline]
pub(super) fn check(call: &'static str, code: cl_int) -> crate::Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(failure(call, code)) }
}

/// Whether `error` is the driver's answer `wanted`.
pub(super) fn is(error: &Error, wanted: cl_int) -> bool {
    matches!(error.kind(), ErrorKind::Driver { code, .. } if *code == wanted)
}

#[cold]
fn failure(call: &'static str, code: cl_int) -> Error {
    macro_rules! name_among {
        ($($name:ident)*) => { match code { $($name => stringify!($name),)* _ => "an error" } };
    }
    let name = name_among!(
        CL_DEVICE_NOT_FOUND CL_DEVICE_NOT_AVAILABLE CL_COMPILER_NOT_AVAILABLE CL_MEM_OBJECT_ALLOCATION_FAILURE
        CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY CL_MEM_COPY_OVERLAP CL_BUILD_PROGRAM_FAILURE
        CL_MISALIGNED_SUB_BUFFER_OFFSET CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST CL_KERNEL_ARG_INFO_NOT_AVAILABLE
        CL_INVALID_VALUE CL_INVALID_PLATFORM CL_INVALID_DEVICE CL_INVALID_CONTEXT CL_INVALID_COMMAND_QUEUE
        CL_INVALID_MEM_OBJECT CL_INVALID_BUILD_OPTIONS CL_INVALID_PROGRAM CL_INVALID_PROGRAM_EXECUTABLE
        CL_INVALID_KERNEL_NAME CL_INVALID_KERNEL CL_INVALID_ARG_VALUE CL_INVALID_ARG_SIZE CL_INVALID_KERNEL_ARGS
        CL_INVALID_WORK_DIMENSION CL_INVALID_WORK_GROUP_SIZE CL_INVALID_WORK_ITEM_SIZE CL_INVALID_EVENT
        CL_INVALID_OPERATION CL_INVALID_BUFFER_SIZE CL_INVALID_GLOBAL_WORK_SIZE CL_PLATFORM_NOT_FOUND_KHR
    );
    Error::new(ErrorKind::Driver { call, code }, format!("{call} returned {name} ({code})"))
}
