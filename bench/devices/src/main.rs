//! `bench devices`: the device kernels and their launches, on the first device of each backend.

#[cfg(feature = "cuda")]
mod cuda;
mod gemm;
mod opencl;
mod rows;

use std::process::ExitCode;

use harness::{Bench, Contender, Element};
use kernwright_runtime::{Buffer, Queue};

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("POCL_MAX_PTHREAD_COUNT", "1") };
    // PoCL's worker inherits the pinning, so both sides get the same one core. A GPU's driver has threads too, which
    // would take turns there with the one that waits for them.
    let mut bench = if cfg!(feature = "cuda") { Bench::unpinned("devices") } else { Bench::pinned("devices") };
    if let Err(error) = opencl::run(&mut bench) {
        bench.fail("OpenCL", error);
    }
    #[cfg(feature = "cuda")]
    if let Err(error) = kernwright_runtime::cuda::devices() {
        bench.skip("CUDA", error);
    } else if let Err(error) = cuda::run(&mut bench) {
        bench.fail("CUDA", error);
    }
    #[cfg(not(feature = "cuda"))]
    bench.skip("CUDA", "`cargo xtask bench devices` builds it where `nvidia-smi` shows a GPU");
    bench.finish()
}

/// Seeded floats from -1 to 1.
fn floats(seed: u64, length: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// Times `calls` of `enqueue` and one wait. It writes to a buffer of its own, which is read back only to be checked.
fn contender<'a, T: Element + kernwright_runtime::Element>(
    name: &str,
    queue: &'a Queue,
    length: usize,
    calls: usize,
    mut enqueue: impl FnMut(&mut Buffer<T>) -> kernwright_runtime::Result<()> + 'a,
) -> anyhow::Result<Contender<'a, T>> {
    let output = std::rc::Rc::new(std::cell::RefCell::new(queue.zeros(length)?));
    let written = output.clone();
    let run = move |_: &mut [T]| {
        let output = &mut *output.borrow_mut();
        (0..calls).try_for_each(|_| enqueue(output)).and_then(|()| queue.finish()).expect("the device failed");
    };
    Ok(Contender::peer(name, run).fetched(move |host| queue.read(&*written.borrow(), host).expect("the device failed")))
}
