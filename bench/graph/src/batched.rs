//! The peer of a replay on OpenCL: raw calls that enqueue every node, and wait once.

use std::ptr::null_mut;

use anyhow::Result;
use kernwright_runtime::{Device, opencl};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};

use crate::LENGTH;
use crate::kernels::raw_opencl;

pub struct Chain {
    queue: CommandQueue,
    /// One for each direction between the two buffers, so that no argument is set while timing.
    kernels: [Kernel; 2],
    buffers: [Buffer<i32>; 2],
}

impl Chain {
    pub fn new(device: &Device) -> Result<Self> {
        let context = Context::from_device(&opencl3::device::Device::new(opencl::raw_device(device)?))?;
        let program = Program::create_and_build_from_source(&context, raw_opencl::SOURCE, "");
        let program = program.map_err(anyhow::Error::msg)?;
        // SAFETY: no host memory is passed.
        let buffer = || unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, LENGTH, null_mut()) };
        let buffers = [buffer()?, buffer()?];
        let kernels = [Kernel::create(&program, "stir")?, Kernel::create(&program, "stir")?];
        for (from, kernel) in kernels.iter().enumerate() {
            // SAFETY: these are the types in stir.cl, and both buffers have `LENGTH` elements.
            unsafe {
                kernel.set_arg(0, &(LENGTH as u64))?;
                kernel.set_arg(1, &1_u32)?;
                kernel.set_arg(2, &buffers[from].get())?;
                kernel.set_arg(3, &buffers[1 - from].get())?;
            }
        }
        #[allow(deprecated, reason = "its replacement needs OpenCL 2.0")]
        let queue = CommandQueue::create_default(&context, 0)?;
        Ok(Self { queue, kernels, buffers })
    }

    pub fn run(&mut self, nodes: usize, input: &[i32], output: &mut [i32]) -> Result<()> {
        assert_eq!([input.len(), output.len()], [LENGTH; 2]);
        // SAFETY: every length is `LENGTH`, and the queue is idle before `input` and `output` are given back.
        unsafe {
            self.queue.enqueue_write_buffer(&mut self.buffers[0], CL_NON_BLOCKING, 0, input, &[])?;
            for kernel in self.kernels.iter().cycle().take(nodes) {
                self.queue.enqueue_nd_range_kernel(kernel.get(), 1, std::ptr::null(), &LENGTH, &LENGTH, &[])?;
            }
            self.queue.enqueue_read_buffer(&self.buffers[nodes % 2], CL_BLOCKING, 0, output, &[])?;
        }
        Ok(())
    }
}
