use core::ffi::{c_char, c_int};
use core::sync::atomic::{AtomicU8, Ordering};

/// A constructor or destructor, which some systems give the arguments of `main`. Linkers pad a table with null.
type Slot = Option<unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char)>;

unsafe extern "C" {
    fn atexit(function: extern "C" fn()) -> c_int;
}

/// Calls each function from the first of `bounds` up to the second, which must be the ends of one table.
unsafe fn run_table(bounds: [*const Slot; 2], is_reversed: bool) {
    // The compiler must not conclude anything from the two being separate statics.
    let [start, end] = core::hint::black_box([bounds[0] as usize, bounds[1] as usize]);
    let count = (end - start) / core::mem::size_of::<Slot>();
    let no_texts: *const c_char = core::ptr::null();
    for step in 0..count {
        let index = if is_reversed { count - 1 - step } else { step };
        // SAFETY: the index is within the table, and the caller lets its functions run.
        unsafe {
            if let Some(function) = (start as *const Slot).add(index).read_volatile() {
                function(0, &no_texts, &no_texts);
            }
        }
    }
}

/// Like std's, which a `no_std` crate lacks.
struct Once(AtomicU8);

impl Once {
    const RUNNING: u8 = 1;
    const DONE: u8 = 2;

    const fn new() -> Once {
        Once(AtomicU8::new(0))
    }

    #[inline]
    fn call(&self, work: fn()) {
        if self.0.load(Ordering::Acquire) != Once::DONE {
            self.run_or_wait(work);
        }
    }

    #[cold]
    fn run_or_wait(&self, work: fn()) {
        if self.0.compare_exchange(0, Once::RUNNING, Ordering::Acquire, Ordering::Acquire).is_ok() {
            work();
            self.0.store(Once::DONE, Ordering::Release);
        }
        while self.0.load(Ordering::Acquire) != Once::DONE {
            core::hint::spin_loop();
        }
    }
}
