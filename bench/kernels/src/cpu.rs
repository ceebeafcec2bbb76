//! What this CPU can do, and the settings that make the peers use it.

use harness::Bench;

/// The CPU, as far as `KERNWRIGHT_MAX_ISA` lets us use it.
pub struct Cpu {
    /// The cap is `avx2`, so peers should be held to it too.
    pub held_to_avx2: bool,
    /// Operations a second, counting a multiply and an add as two. Measured on x86-64 only.
    pub f32_peak: Option<f64>,
    /// Likewise for exact int8 products: `vpdpbusd`, or `vpmaddwd` without VNNI.
    pub i8_peak: Option<f64>,
}

impl Cpu {
    /// Measures the peaks, and sets the variables that peers read when they are loaded.
    ///
    /// # Safety
    /// No other thread may be running.
    pub unsafe fn prepare() -> Self {
        let held_to_avx2 = std::env::var("KERNWRIGHT_MAX_ISA").is_ok_and(|cap| cap == "avx2");
        let mut settings = vec![("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")];
        if held_to_avx2 {
            settings.extend([
                ("DNNL_MAX_CPU_ISA", "AVX2"),
                ("OPENBLAS_CORETYPE", "Haswell"),
                ("LIBXSMM_TARGET", "hsw"),
            ]);
        }
        // SAFETY: the caller promises that no other thread can be reading the environment.
        unsafe {
            std::env::remove_var("OPENBLAS_CORETYPE");
            std::env::remove_var("OPENBLAS_L2_SIZE");
            settings.into_iter().for_each(|(name, value)| std::env::set_var(name, value));
        }
        #[cfg(target_arch = "x86_64")]
        let (f32_peak, i8_peak) = x86::peaks(held_to_avx2).unzip();
        #[cfg(not(target_arch = "x86_64"))]
        let (f32_peak, i8_peak) = (None, None);
        Self { held_to_avx2, f32_peak, i8_peak }
    }

    pub fn has_avx512(&self) -> bool {
        kernwright_kernels::gemm_f32::selected().name() == "avx512"
    }

    /// Whether it is an x86 without VNNI, where oneDNN's int8 sums saturate.
    pub fn lacks_vnni(&self) -> bool {
        cfg!(target_arch = "x86_64") && !kernwright_kernels::gemm_i8::selected().name().contains("vnni")
    }

    /// The file of ggml's adapter, whose kernels are those for x86-64 with AVX2 or more.
    pub fn ggml(&self, bench: &mut Bench) -> Option<&'static str> {
        if !kernwright_kernels::gemm_f32::selected().name().starts_with("avx") {
            bench.skip("ggml", "its adapter needs AVX2");
            return None;
        }
        Some(if self.held_to_avx2 { "ggml-avx2" } else { "ggml" })
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::time::Instant;

    const ROUNDS: usize = 20_000;

    /// The best rate of an instruction, issued on twelve independent registers, that does `$operations` at once.
    macro_rules! rate {
        ($operations:literal, $instruction:literal, $register:literal) => {{
            let seconds = (0..200).map(|_| {
                let start = Instant::now();
                std::arch::asm!(
                    "vzeroall",
                    "2:",
                    ".irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
                    concat!($instruction, " ", $register, r"\i, ", $register, "14, ", $register, "15"),
                    ".endr",
                    "dec rax",
                    "jnz 2b",
                    "vzeroupper",
                    inout("rax") ROUNDS => _,
                    clobber_abi("sysv64"),
                );
                start.elapsed().as_secs_f64()
            });
            (12 * ROUNDS * $operations) as f64 / seconds.fold(f64::INFINITY, f64::min)
        }};
    }

    pub fn peaks(held_to_avx2: bool) -> Option<(f64, f64)> {
        if !held_to_avx2 && is_x86_feature_detected!("avx512bw") {
            // SAFETY: each instruction's feature was detected; the loop touches only registers that it declares.
            unsafe {
                let vnni = is_x86_feature_detected!("avx512vnni");
                let int8 = if vnni { rate!(128, "vpdpbusd", "zmm") } else { rate!(64, "vpmaddwd", "zmm") };
                Some((rate!(32, "vfmadd231ps", "zmm"), int8))
            }
        } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: likewise.
            unsafe { Some((rate!(16, "vfmadd231ps", "ymm"), rate!(32, "vpmaddwd", "ymm"))) }
        } else {
            None
        }
    }
}
