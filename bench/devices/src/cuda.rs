//! The first NVIDIA GPU, through CUDA and through OpenCL: products beside cuBLAS, and memory beside raw driver calls.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use anyhow::{Context, Result};
use harness::{Bench, Library, OURS, call};
use kernwright_kernels::add_f32;
use kernwright_runtime::cuda::{self, raw_buffer};
use kernwright_runtime::{Buffer, Queue, opencl};

use crate::gemm::{self, Peer, Shape};
use crate::{contender, floats, rows};

type Handle = *mut c_void;

const PRODUCTS: [Shape; 5] = [[4096; 3], [1024; 3], [128, 1536, 384], [16, 4096, 4096], [1, 4096, 4096]];
const CALLS: usize = 10;

pub fn run(bench: &mut Bench) -> Result<()> {
    let device = cuda::devices()?.into_iter().next().context("there is no device")?;
    bench.note("CUDA device", device.name());
    let (queue, driver) = (device.queue()?, Library::open(cuda::LIBRARY)?);
    // SAFETY: the type is that of cuda.h. The peers need the context to be the thread's own.
    unsafe { call!(driver, "cuCtxSetCurrent", cuda::raw_context(&device)? => Handle) };
    rows::run(bench, &queue, "cuda ")?;

    let mut ours = vec![("cuda ", queue.clone())];
    match opencl::devices().into_iter().flatten().find(|other| other.name() == device.name()) {
        Some(same) => ours.push(("opencl ", same.queue()?)),
        None => bench.skip("OpenCL beside CUDA's peers", "no OpenCL driver lists this GPU"),
    }
    for (prefix, own) in &ours {
        if bench.wants(&format!("{prefix}allocate")) {
            allocate(bench, own, prefix, &queue, driver)?;
        }
        if bench.wants(&format!("{prefix}upload")) {
            upload(bench, own, prefix, &queue, driver)?;
        }
        if gemm::is_wanted(bench, prefix) {
            cublas(bench, own, prefix, &queue)?;
        }
    }
    Ok(())
}

fn cublas(bench: &mut Bench, ours: &Queue, prefix: &str, queue: &Queue) -> Result<()> {
    bench.goal(&format!("{prefix}gemm_f32"), "cublas", 1.0);
    bench.floor(&format!("{prefix}gemm_f32"), "cublas", 0.8);
    let library = Library::open("libcublas.so.13").or_else(|_| Library::open("libcublas.so.12"))?;
    let mut blas = null_mut();
    // SAFETY: the types are those of cublas_api.h. The default math mode does not use TF32.
    unsafe {
        call!(library, "cublasCreate_v2", &mut blas => *mut Handle);
        call!(library, "cublasSetStream_v2", blas => Handle, cuda::raw_queue(queue)? => Handle);
    }
    let multiply = |shape: Shape, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>| {
        let [m, n, k] = shape.map(|size| size as c_int);
        // SAFETY: the buffers have this shape, and outlive the wait that follows. cuBLAS is column-major, so the factors
        // change places.
        unsafe {
            call!(library, "cublasSgemm_v2", blas => Handle, 0 => c_int, 0 => c_int, n => c_int, m => c_int, k => c_int,
                &1.0 => *const f32, raw_buffer(b)? => u64, n => c_int, raw_buffer(a)? => u64, k => c_int,
                &0.0 => *const f32, raw_buffer(c)? => u64, n => c_int);
        }
        Ok(())
    };
    let peer = Peer { name: "cublas", queue, multiply: &multiply };
    PRODUCTS.into_iter().try_for_each(|shape| gemm::compare(bench, ours, prefix, shape, CALLS, &peer))
}

/// Allocates, zeroes, launches a tiny kernel, and frees.
fn allocate(bench: &mut Bench, ours: &Queue, prefix: &str, queue: &Queue, driver: Library) -> Result<()> {
    const RELEASE_THRESHOLD: c_int = 4;
    let op = format!("{prefix}allocate");
    bench.goal_at(&op, &["4 MiB"], "cuMemAllocAsync", 0.9);
    let (stream, mut pool, mut device) = (cuda::raw_queue(queue)?, null_mut(), 0);
    type Allocate = unsafe extern "C" fn(&mut u64, usize, Handle) -> c_int;
    type Zero = unsafe extern "C" fn(u64, u8, usize, Handle) -> c_int;
    type Free = unsafe extern "C" fn(u64, Handle) -> c_int;
    // SAFETY: the types are those of cuda.h. The pool then keeps its memory, which is its best setting.
    let (allocate, zero, free): (Allocate, Zero, Free) = unsafe {
        call!(driver, "cuCtxGetDevice", &mut device => *mut c_int);
        call!(driver, "cuDeviceGetDefaultMemPool", &mut pool => *mut Handle, device => c_int);
        call!(driver, "cuMemPoolSetAttribute", pool => Handle, RELEASE_THRESHOLD => c_int, &u64::MAX => *const u64);
        (driver.function("cuMemAllocAsync"), driver.function("cuMemsetD8Async"), driver.function("cuMemFreeAsync"))
    };
    let expected = floats(bench.seed(), 16);
    let (x, their_x, their_zeros) = (ours.upload(&expected)?, queue.upload(&expected)?, queue.zeros(16)?);
    for (shape, bytes) in [("1 KiB", 1 << 10), ("4 MiB", 4 << 20), ("64 MiB", 64 << 20)] {
        let pooled = contender(OURS, ours, 16, CALLS, |z| {
            add_f32::launch(ours, &x, ours.zeros(bytes / size_of::<f32>())?.slice(..16)?, z)
        })?;
        let raw = contender("cuMemAllocAsync", queue, 16, CALLS, |z| {
            let mut address = 0;
            // SAFETY: the stream is alive, and the memory is used only between these calls.
            unsafe {
                assert_eq!(allocate(&mut address, bytes, stream) | zero(address, 0, bytes, stream), 0);
                add_f32::launch(queue, &their_x, &their_zeros, z)?;
                assert_eq!(free(address, stream), 0);
            }
            Ok(())
        })?;
        bench.case(&op, shape, &expected, 0.0).with([pooled, raw]).run();
    }
    Ok(())
}

/// A copy to the device, from pinned memory on both sides.
fn upload(bench: &mut Bench, ours: &Queue, prefix: &str, queue: &Queue, driver: Library) -> Result<()> {
    let expected = floats(bench.seed(), 64 << 20);
    let (length, stream) = (expected.len(), cuda::raw_queue(queue)?);
    let (mut from, mut their_from) = (ours.pinned(length)?, queue.pinned(length)?);
    from.copy_from_slice(&expected);
    their_from.copy_from_slice(&expected);
    let written = contender(OURS, ours, length, 1, |to| ours.write(to, &from))?;
    let raw = contender("cuMemcpyHtoDAsync", queue, length, 1, |to| {
        // SAFETY: the types are those of cuda.h. Both ends have `length` elements, and outlive the wait that follows.
        unsafe {
            call!(driver, "cuMemcpyHtoDAsync_v2", raw_buffer(to)? => u64, their_from.as_ptr() => *const f32,
                size_of_val(&*their_from) => usize, stream => Handle);
        }
        Ok(())
    })?;
    bench.case(&format!("{prefix}upload"), "256 MiB", &expected, 0.0).with([written, raw]).run();
    Ok(())
}
