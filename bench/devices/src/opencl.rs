//! The first GPU, or else the first device: `gemm_f32` beside CLBlast, and a safe launch beside raw OpenCL calls.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use harness::{Bench, Library, OURS};
use kernwright_kernels::add_f32;
use kernwright_runtime::opencl::{self, raw_buffer};
use kernwright_runtime::{Buffer, Device, DeviceKind, Processor, Queue};

use crate::gemm::{self, Peer, Shape};
use crate::{contender, floats, rows};

type Handle = *mut c_void;

pub fn run(bench: &mut Bench) -> Result<()> {
    let devices = opencl::devices()?;
    let gpu = devices.iter().find(|device| device.kind() == Ok(DeviceKind::Gpu));
    let device = gpu.or(devices.first()).context("there is no device")?;
    bench.note("OpenCL device", device.name());
    let queue = device.queue()?;
    if bench.wants("launch") {
        launch(bench, &queue)?;
    }
    rows::run(bench, &queue, "opencl ")?;
    if gemm::is_wanted(bench, "") {
        clblast(bench, &queue)?;
    }
    Ok(())
}

fn clblast(bench: &mut Bench, queue: &Queue) -> Result<()> {
    if queue.device().kind()? == DeviceKind::Cpu {
        bench.goal("gemm_f32", "clblast", if queue.device().name().contains("avx512") { 10.0 } else { 4.0 });
    }
    const ROW_MAJOR: c_int = 101;
    const AS_IT_IS: c_int = 111;
    #[rustfmt::skip]
    type Sgemm = unsafe extern "C" fn(
        c_int, c_int, c_int, usize, usize, usize, f32, Handle, usize, usize, Handle, usize, usize, f32,
        Handle, usize, usize, &mut Handle, *mut Handle,
    ) -> c_int;
    // SAFETY: the type is that of clblast_c.h.
    let sgemm: Sgemm = unsafe { Library::open("libclblast.so.1")?.function("CLBlastSgemm") };
    let multiply = |[m, n, k]: Shape, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>| {
        let (a, b, c, raw) = (raw_buffer(a)?, raw_buffer(b)?, raw_buffer(c)?, &mut opencl::raw_queue(queue)?);
        // SAFETY: the buffers have this shape, and outlive the wait that follows.
        let status = unsafe {
            sgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, m, n, k, 1.0, a, 0, k, b, 0, n, 0.0, c, 0, n, raw, null_mut())
        };
        assert_eq!(status, 0, "CLBlastSgemm failed");
        Ok(())
    };
    let peer = Peer { name: "clblast", queue, multiply: &multiply };
    [256, 1024].into_iter().try_for_each(|size| gemm::compare(bench, queue, "", [size; 3], 1, &peer))
}

/// `add_f32`, built by hand from the same source as ours.
fn raw_kernel(library: Library, device: &Device) -> Result<Handle> {
    let (cases, kind) = (add_f32::KERNEL.code_for(Processor::OpenCl).context("it has no code")?.cases, device.kind()?);
    let case = cases.iter().find(|case| case.device.is_none_or(|wanted| wanted == kind)).context("it has no case")?;
    let source = case.steps[0].module.image;
    // SAFETY: the types are those of cl.h, and a null program only makes the later calls fail.
    let kernel = unsafe {
        let create: unsafe extern "C" fn(Handle, u32, &*const u8, &usize, *mut c_int) -> Handle =
            library.function("clCreateProgramWithSource");
        let find: unsafe extern "C" fn(Handle, *const c_char, *mut c_int) -> Handle =
            library.function("clCreateKernel");
        let program = create(opencl::raw_context(device)?, 1, &source.as_ptr(), &source.len(), null_mut());
        harness::call!(library, "clBuildProgram", program => Handle, 0 => u32, null_mut() => Handle,
            c"-w".as_ptr() => *const c_char, null_mut() => Handle, null_mut() => Handle);
        find(program, c"add_f32".as_ptr(), null_mut())
    };
    ensure!(!kernel.is_null(), "clCreateKernel failed");
    Ok(kernel)
}

fn launch(bench: &mut Bench, queue: &Queue) -> Result<()> {
    bench.goal("launch", "raw", 0.9);
    let library = Library::open(opencl::LIBRARY)?;
    let (kernel, raw_queue) = (raw_kernel(library, queue.device())?, opencl::raw_queue(queue)?);
    let group = if queue.device().kind()? == DeviceKind::Cpu { 1 } else { 256 };
    type Set = unsafe extern "C" fn(Handle, u32, usize, *const c_void) -> c_int;
    type Enqueue = unsafe extern "C" fn(Handle, Handle, u32, &usize, &usize, &usize, u32, Handle, Handle) -> c_int;
    // SAFETY: the types are those of cl.h.
    let (set, enqueue): (Set, Enqueue) =
        unsafe { (library.function("clSetKernelArg"), library.function("clEnqueueNDRangeKernel")) };

    // So little work that the launch is all there is.
    let x = floats(bench.seed(), 16);
    let expected: Vec<f32> = x.iter().map(|x| x + x).collect();
    let x = queue.upload(&x)?;
    let raw_x = raw_buffer(&x)?;
    for (shape, calls) in [("1, then a wait", 1), ("100, then a wait", 100)] {
        let ours = contender(OURS, queue, 16, calls, |z| add_f32::launch(queue, &x, &x, z))?;
        let mut raw_z = None;
        let raw = contender("raw", queue, 16, calls, |z| {
            // Asking for the handle is our cost, and not the peer's.
            let raw_z = *raw_z.get_or_insert_with(|| raw_buffer(z).expect("it is of this backend"));
            // SAFETY: the arguments are the kernel's, and the buffers outlive the wait that follows.
            let status = unsafe {
                let mut status = set(kernel, 0, 8, std::ptr::from_ref(&16u64).cast());
                for (index, buffer) in (1..).zip([raw_x, raw_x, raw_z]) {
                    status |= set(kernel, index, size_of::<Handle>(), (&raw const buffer).cast());
                }
                status | enqueue(raw_queue, kernel, 1, &0, &group, &group, 0, null_mut(), null_mut())
            };
            assert_eq!(status, 0, "a raw launch failed");
            Ok(())
        })?;
        bench.case("launch", shape, &expected, 0.0).with([ours, raw]).run();
    }
    Ok(())
}
