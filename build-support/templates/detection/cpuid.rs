/// Whether `CPUID` reports a feature, and the system saves the registers in the mask `state`.
#[allow(unused_unsafe)]
fn cpuid_has(leaf: u32, subleaf: u32, register: usize, bit: u32, state: u64) -> bool {
    #[cfg(target_arch = "x86")]
    use core::arch::x86::{__cpuid_count, _xgetbv};
    #[cfg(target_arch = "x86_64")]
    use core::arch::x86_64::{__cpuid_count, _xgetbv};

    let ask = |leaf: u32, subleaf: u32| {
        // SAFETY: every CPU that Rust runs on has the instruction.
        let answer = unsafe { __cpuid_count(leaf, subleaf) };
        [answer.eax, answer.ebx, answer.ecx, answer.edx]
    };
    // The extended leaves have a highest number of their own.
    let has_leaf = leaf <= ask(leaf & 0x8000_0000, 0)[0] && (subleaf == 0 || subleaf <= ask(leaf, 0)[0]);
    if !has_leaf || ask(leaf, subleaf)[register] & (1 << bit) == 0 {
        return false;
    }
    // SAFETY: the CPU has just said that the instruction exists and that the system has enabled it.
    state == 0 || (ask(1, 0)[2] & (1 << 27) != 0 && unsafe { _xgetbv(0) } & state == state)
}
