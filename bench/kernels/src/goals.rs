//! The ratios wanted against the fastest peer, on one thread.

use harness::{Bench, FASTEST};

use crate::cpu::Cpu;

/// No shape should fall under this, on any CPU.
const FLOOR: f64 = 0.9;

/// The geometric means wanted with AVX-512, on a Zen 5.
const MEANS: [(&str, f64); 10] = [
    ("gemm_q4", 2.53),
    ("gemm_i8", 1.18),
    ("gemm_f32", 1.03),
    ("gelu", 4.45),
    ("softmax", 1.78),
    ("layer_norm", 2.39),
    ("rms_norm", 1.89),
    ("dot_f32", 1.38),
    ("dot_i8", 1.38),
    ("quantize", 2.04),
];

pub fn declare(bench: &mut Bench, cpu: &Cpu) {
    for (op, mean) in MEANS {
        if cpu.has_avx512() {
            bench.goal(op, FASTEST, mean);
        }
        bench.floor(op, FASTEST, FLOOR);
    }
    bench.floor(crate::gemm::EVERY_TINY, FASTEST, FLOOR);
}
