// What happens when a kernel crashes. Where it runs through the trampoline on Unix, the call just ends. Elsewhere the
// process does, after a report.

extern crate std;
use core::cell::Cell;
use std::string::String;

type Report<'a> = &'a dyn Fn() -> String;

std::thread_local! {
    static LAST_WORDS: Cell<Option<*const ()>> = const { Cell::new(None) };
}

/// Runs `call`. If it faults and cannot be resumed, the process prints `last_words` and ends.
pub fn reporting<T>(last_words: Report<'_>, call: &mut dyn FnMut() -> T) -> T {
    /// Forgets the words even if a variant that is Rust panics.
    struct Forget;
    impl Drop for Forget {
        fn drop(&mut self) {
            LAST_WORDS.set(None);
        }
    }
    static INSTALL: std::sync::Once = std::sync::Once::new();
    INSTALL.call_once(handler::install);
    LAST_WORDS.set(Some((&raw const last_words).cast()));
    let _forget = Forget;
    call()
}

/// Returns only if the fault was not in a kernel.
#[cfg(any(unix, windows))]
fn report() {
    if let Some(words) = LAST_WORDS.take() {
        // SAFETY: the closure outlives the call that faulted, and that call is foreign code, which holds no lock of std's.
        super::report::say(&unsafe { (*words.cast::<Report<'_>>())() });
        std::process::exit(101);
    }
}

#[cfg(unix)]
mod handler {
    const IS_LINUX: bool = cfg!(any(target_os = "linux", target_os = "android"));
    /// An illegal instruction, a division by zero, a bus error and a segmentation fault.
    const SIGNALS: [i32; 4] = [4, 8, if IS_LINUX { 7 } else { 10 }, 11];

    unsafe extern "C" {
        fn signal(number: i32, handler: Option<extern "C" fn(i32)>) -> usize;
        fn pthread_sigmask(how: i32, set: *const [u64; 16], old: *mut [u64; 16]) -> i32;
    }

    extern "C" fn handle(number: i32) {
        if super::super::trampoline::is_running() {
            let set_mask = if IS_LINUX { 2 } else { 3 };
            // SAFETY: an empty set is all zeros. The handler never returns, so its signal must be unblocked here.
            unsafe {
                pthread_sigmask(set_mask, &[0; 16], core::ptr::null_mut());
                super::super::trampoline::abandon(number);
            }
        }
        super::report();
        // SAFETY: this restores the default action, which the repeated fault then gets.
        unsafe { signal(number, None) };
    }

    /// The handler runs on the stack that std keeps for signals, since a kernel may have used up its own.
    #[cfg(all(target_os = "linux", target_pointer_width = "64", any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub fn install() {
        #[repr(C)]
        struct Action {
            handler: extern "C" fn(i32),
            mask: [u64; 16],
            flags: i32,
            restorer: usize,
        }
        const ON_STACK: i32 = 0x0800_0000;
        unsafe extern "C" {
            fn sigaction(number: i32, action: *const Action, old: *mut Action) -> i32;
        }
        let action = Action { handler: handle, mask: [0; 16], flags: ON_STACK, restorer: 0 };
        for number in SIGNALS {
            // SAFETY: that is the layout of a `struct sigaction` here, and the handler lives for ever.
            unsafe { sigaction(number, &action, core::ptr::null_mut()) };
        }
    }

    #[cfg(not(all(
        target_os = "linux",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )))]
    pub fn install() {
        for number in SIGNALS {
            // SAFETY: the handler has the type that `signal` wants, and lives for ever.
            unsafe { signal(number, Some(handle)) };
        }
    }
}

#[cfg(windows)]
mod handler {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn AddVectoredExceptionHandler(first: u32, handler: extern "system" fn(&&u32) -> i32)
        -> *mut core::ffi::c_void;
    }

    /// Windows passes a pointer to a pointer to a record that starts with the code.
    extern "system" fn handle(code: &&u32) -> i32 {
        // An access violation, an illegal instruction and a division by zero.
        if matches!(**code, 0xc000_0005 | 0xc000_001d | 0xc000_0094) {
            super::report();
        }
        0
    }

    pub fn install() {
        // SAFETY: the handler has the type that Windows wants, and lives for ever.
        unsafe { AddVectoredExceptionHandler(1, handle) };
    }
}

#[cfg(not(any(unix, windows)))]
mod handler {
    pub fn install() {}
}
