//! Lists what was built. It needs no GPU.

use candle_example::{candle, kernwright_gpus};

unsafe extern "C" {
    /// One of the library's functions, with its parameters left out: it is only linked here.
    fn launch_mmq_quantize_q8_1_D4();
}

fn main() {
    for module in candle::ALL {
        println!("module {} {}", module.name, module.entries.join(" "));
    }
    let launcher = launch_mmq_quantize_q8_1_D4 as *const ();
    println!("library moe for {:?}, with a launcher at {launcher:p}", kernwright_gpus::moe::ARCHITECTURES);
}
