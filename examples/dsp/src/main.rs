//! Averages two frames on the DSP, and compares the result with the CPU's.

use kernwright_runtime::{Result, hexagon};

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

const PIXELS: usize = 640 * 480;

fn main() -> Result<()> {
    let dark: Vec<u8> = (0..PIXELS).map(|at| (at % 100) as u8).collect();
    let bright: Vec<u8> = (0..PIXELS).map(|at| 255 - (at % 77) as u8).collect();

    let dsp = &hexagon::devices()?[0];
    let queue = dsp.queue()?;
    let mut mean = queue.zeros(PIXELS)?;
    average::launch(&queue, &queue.upload(&dark)?, &queue.upload(&bright)?, &mut mean)?;

    let mut on_the_cpu = vec![0; PIXELS];
    average(&dark, &bright, &mut on_the_cpu);
    assert!(queue.download(&mean)? == on_the_cpu, "the two differ");
    println!("{dsp} agrees with the CPU on {PIXELS} pixels");
    Ok(())
}
