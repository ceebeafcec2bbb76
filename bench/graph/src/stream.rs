//! The peer of a replay on CUDA: raw launches on a stream, between copies from and to pinned memory.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use anyhow::Result;
use harness::{Library, call};
use kernwright_runtime::{Buffer, Device, Pinned, Queue, cuda};

use crate::LENGTH;
use crate::kernels::raw_stir;

type Handle = *mut c_void;
#[rustfmt::skip]
type Launch = unsafe extern "C" fn(
    Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const c_void, Handle,
) -> c_int;
type Upload = unsafe extern "C" fn(u64, *const i32, usize, Handle) -> c_int;

pub struct Chain {
    queue: Queue,
    function: Handle,
    launch: Launch,
    upload: Upload,
    buffers: [Buffer<i32>; 2],
    host: Pinned<i32>,
}

impl Chain {
    pub fn new(device: &Device) -> Result<Self> {
        let (driver, queue) = (Library::open(cuda::LIBRARY)?, device.queue()?);
        let (mut module, mut function) = (null_mut(), null_mut());
        // SAFETY: the types are those of cuda.h.
        let (launch, upload) = unsafe {
            call!(driver, "cuCtxSetCurrent", cuda::raw_context(device)? => Handle);
            call!(driver, "cuModuleLoadData", &mut module => *mut Handle, raw_stir::IMAGE.as_ptr() => *const u8);
            call!(driver, "cuModuleGetFunction", &mut function => *mut Handle, module => Handle,
                c"stir".as_ptr() => *const c_char);
            (driver.function("cuLaunchKernel"), driver.function("cuMemcpyHtoDAsync_v2"))
        };
        let (buffers, host) = ([queue.zeros(LENGTH)?, queue.zeros(LENGTH)?], queue.pinned(LENGTH)?);
        Ok(Self { queue, function, launch, upload, buffers, host })
    }

    pub fn run(&mut self, nodes: usize, input: &[i32], output: &mut [i32]) -> Result<()> {
        let addresses = [cuda::raw_buffer(&self.buffers[0])?, cuda::raw_buffer(&self.buffers[1])?];
        let (stream, length, rounds) = (cuda::raw_queue(&self.queue)?, LENGTH as u64, 1_u32);
        self.host.copy_from_slice(input);
        // SAFETY: these are the types in stir.cl, every length is `LENGTH`, and the read below waits for the stream.
        unsafe {
            assert_eq!((self.upload)(addresses[0], self.host.as_ptr(), size_of_val(input), stream), 0);
            for node in 0..nodes {
                let (x, y) = (&raw const addresses[node % 2], &raw const addresses[1 - node % 2]);
                let arguments = [(&raw const length).cast(), (&raw const rounds).cast(), x.cast(), y.cast()];
                let threads = LENGTH as c_uint;
                assert_eq!(
                    (self.launch)(self.function, 1, 1, 1, threads, 1, 1, 0, stream, arguments.as_ptr(), null_mut()),
                    0
                );
            }
        }
        self.queue.read(&self.buffers[nodes % 2], &mut self.host)?;
        output.copy_from_slice(&self.host);
        Ok(())
    }
}
