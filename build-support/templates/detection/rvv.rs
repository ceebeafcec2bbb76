/// Whether the vector unit that `AT_HWCAP` reports is RVV 1.0. Vendors' kernels set the same bit for the draft 0.7.1.
fn has_ratified_vectors() -> bool {
    const RISCV_HWPROBE: usize = 258;
    const KEY_IMA_EXT_0: i64 = 4;
    const IMA_V: i64 = 1 << 2;
    let mut pair: [i64; 2] = [KEY_IMA_EXT_0, 0];
    let status: isize;
    // SAFETY: the system call writes only the one pair that it is given.
    unsafe {
        core::arch::asm!(
            "ecall",
            in("a7") RISCV_HWPROBE,
            inlateout("a0") pair.as_mut_ptr() => status,
            in("a1") 1_usize,
            in("a2") 0_usize,
            in("a3") 0_usize,
            in("a4") 0_usize,
            options(nostack),
        );
    }
    if status == 0 && pair[0] == KEY_IMA_EXT_0 {
        return pair[1] & IMA_V != 0;
    }
    // An older kernel. This is `vsetvli a0, zero, e8, m1, ta, ma`: the draft has no `ma`, and answers with length 0.
    let length: usize;
    // SAFETY: both releases have the instruction, and no code relies on the vector settings across a call.
    unsafe { core::arch::asm!(".4byte 0x0c007557", out("a0") length, options(nostack, nomem)) };
    length != 0
}
