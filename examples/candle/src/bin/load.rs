//! Loads every module and kernel through `cudarc`, and times that beside loading their PTX.

use std::error::Error;
use std::time::Instant;

use candle_example::candle;
use cudarc::driver::CudaContext;
use cudarc::nvrtc::Ptx;

fn main() -> Result<(), Box<dyn Error>> {
    // A first start is one that finds nothing in the driver's cache.
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("CUDA_CACHE_DISABLE", "1") };
    let context = CudaContext::new(0)?;
    let (major, minor) = context.compute_capability()?;
    candle::affine::check_gpu(major, minor)?;

    let (mut machine_code, mut text) = (0.0, 0.0);
    for module in candle::ALL {
        let start = Instant::now();
        let loaded = context.load_module(Ptx::from_binary(module.image.to_vec()))?;
        machine_code += start.elapsed().as_secs_f64();
        for entry in module.entries {
            loaded.load_function(entry)?;
        }
        let start = Instant::now();
        context.load_module(Ptx::from_src(module.ptx.expect("the manifest has `ptx = true`")))?;
        text += start.elapsed().as_secs_f64();
    }
    let (count, ratio) = (candle::ALL.len(), text / machine_code);
    println!("{count} modules: {machine_code:.3} s as machine code, {text:.3} s as PTX, {ratio:.0}x");
    Ok(())
}
