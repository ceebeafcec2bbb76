//! `bench kernels`: the CPU kernels, through the safe API, beside their peers.

mod adapter;
mod cpu;
mod gemm;
mod goals;
mod vector;

use std::process::ExitCode;

use harness::Bench;

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    let cpu = unsafe { cpu::Cpu::prepare() };
    let mut bench = Bench::unpinned("kernels");
    bench.note("peers", if cpu.held_to_avx2 { "held to AVX2" } else { "at their best" });
    if let (Some(f32_peak), Some(i8_peak)) = (cpu.f32_peak, cpu.i8_peak) {
        bench.note("peak", format!("{:.0} GFLOP/s in f32, {:.0} GOP/s in int8", f32_peak / 1e9, i8_peak / 1e9));
    }
    goals::declare(&mut bench, &cpu);
    adapter::load_newest_runtimes();
    if cpu.held_to_avx2 {
        bench.require("xnnpack", adapter::hold_xnnpack_to_avx2());
    }
    // First, since threads that start after the pinning would share its one core.
    gemm::run_on_all_cores(&mut bench, &cpu);
    bench.pin();
    gemm::run_on_one_core(&mut bench, &cpu);
    vector::run(&mut bench, &cpu);
    bench.finish()
}
