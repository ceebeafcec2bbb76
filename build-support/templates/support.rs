/// An instruction set, and what is known of whether this CPU has it.
pub struct Isa {
    pub name: &'static str,
    rank: u32,
    detect: fn() -> bool,
    /// 0 until the CPU is asked, then 1 for no and 2 for yes.
    answer: core::sync::atomic::AtomicU8,
}

impl Isa {
    const fn new(name: &'static str, rank: u32, detect: fn() -> bool) -> Isa {
        Isa { name, rank, detect, answer: core::sync::atomic::AtomicU8::new(0) }
    }

    pub fn is_present(&self) -> bool {
        use core::sync::atomic::Ordering::Relaxed;
        if self.answer.load(Relaxed) == 0 {
            self.answer.store(1 + u8::from((self.detect)()), Relaxed);
        }
        self.answer.load(Relaxed) == 2
    }

    pub fn is_within_cap(&self) -> bool {
        self.rank <= highest_rank()
    }
}

impl core::fmt::Debug for Isa {
    fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        out.write_str(self.name)
    }
}
