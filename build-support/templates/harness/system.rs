// What the harness asks of the operating system: guard pages, address space, and the thread's clock.

extern crate std;
pub use self::pages::{commit, protect, release, reserve};

/// A multiple of every system's page size.
pub const PAGE: usize = 1 << 16;

/// The most bytes that a buffer's rows may be spread over.
pub fn address_space() -> usize {
    static MOST: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *MOST.get_or_init(|| {
        // An emulator keeps a record of each page, and a limit may forbid them. Elsewhere they cost nothing.
        let mut most = 0;
        for bytes in [28, 31, 34, 37, 40, 42].iter().filter_map(|power| 1_usize.checked_shl(*power)) {
            let start = seconds();
            let Some(memory) = reserve(bytes) else { break };
            // SAFETY: it was just reserved, and nothing refers to it.
            unsafe { release(memory, bytes) };
            if seconds() - start > 0.004 {
                break;
            }
            most = bytes / 4;
        }
        most
    })
}

/// The time that this thread has run, which other work on the machine does not add to.
#[cfg(all(target_pointer_width = "64", any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
pub fn seconds() -> f64 {
    unsafe extern "C" {
        fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
    }
    let mut time = [0; 2];
    // SAFETY: that is the layout of a `timespec` on these systems.
    unsafe { clock_gettime(if cfg!(target_vendor = "apple") { 16 } else { 3 }, &mut time) };
    time[0] as f64 + time[1] as f64 * 1e-9
}

#[cfg(not(all(
    target_pointer_width = "64",
    any(target_os = "linux", target_os = "android", target_vendor = "apple")
)))]
pub fn seconds() -> f64 {
    static START: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    START.get_or_init(std::time::Instant::now).elapsed().as_secs_f64()
}

#[cfg(unix)]
mod pages {
    use core::ffi::c_void;

    const READ: i32 = 1;
    const READ_AND_WRITE: i32 = 3;

    unsafe extern "C" {
        fn mprotect(start: *mut c_void, length: usize, access: i32) -> i32;
        fn mmap(start: *mut c_void, length: usize, access: i32, flags: i32, file: i32, offset: isize) -> *mut c_void;
        fn munmap(start: *mut c_void, length: usize) -> i32;
    }

    pub unsafe fn protect(page: *mut u8, is_guard: bool) -> bool {
        // SAFETY: the caller owns the page.
        unsafe { mprotect(page.cast(), super::PAGE, if is_guard { 0 } else { READ_AND_WRITE }) == 0 }
    }

    /// Address space that reads as zeros, and takes no memory.
    pub fn reserve(bytes: usize) -> Option<*mut u8> {
        if usize::BITS < 64 {
            return None;
        }
        let private_and_anonymous = if cfg!(any(target_os = "linux", target_os = "android")) { 0x22 } else { 0x1002 };
        // SAFETY: a new mapping disturbs no other.
        let start = unsafe { mmap(core::ptr::null_mut(), bytes, READ, private_and_anonymous, -1, 0) };
        if start as isize == -1 { None } else { Some(start.cast()) }
    }

    pub unsafe fn commit(start: *mut u8, bytes: usize) -> bool {
        // SAFETY: the caller reserved the pages.
        unsafe { mprotect(start.cast(), bytes, READ_AND_WRITE) == 0 }
    }

    pub unsafe fn release(start: *mut u8, bytes: usize) {
        // SAFETY: the caller reserved the pages, and is done with them.
        unsafe { munmap(start.cast(), bytes) };
    }
}

#[cfg(windows)]
mod pages {
    use core::ffi::c_void;

    const NO_ACCESS: u32 = 1;
    const READ_AND_WRITE: u32 = 4;
    const COMMIT: u32 = 0x1000;
    const RESERVE: u32 = 0x2000;
    const RELEASE: u32 = 0x8000;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn VirtualProtect(start: *mut c_void, length: usize, access: u32, before: *mut u32) -> i32;
        fn VirtualAlloc(start: *mut c_void, length: usize, kind: u32, access: u32) -> *mut c_void;
        fn VirtualFree(start: *mut c_void, length: usize, kind: u32) -> i32;
    }

    pub unsafe fn protect(page: *mut u8, is_guard: bool) -> bool {
        let access = if is_guard { NO_ACCESS } else { READ_AND_WRITE };
        // SAFETY: the caller owns the page.
        unsafe { VirtualProtect(page.cast(), super::PAGE, access, &mut 0) != 0 }
    }

    pub fn reserve(bytes: usize) -> Option<*mut u8> {
        // SAFETY: a new reservation disturbs no other.
        let start = unsafe { VirtualAlloc(core::ptr::null_mut(), bytes, RESERVE, NO_ACCESS) };
        if start.is_null() { None } else { Some(start.cast()) }
    }

    pub unsafe fn commit(start: *mut u8, bytes: usize) -> bool {
        // SAFETY: the caller reserved the pages.
        unsafe { !VirtualAlloc(start.cast(), bytes, COMMIT, READ_AND_WRITE).is_null() }
    }

    pub unsafe fn release(start: *mut u8, _: usize) {
        // SAFETY: the caller reserved the pages, and is done with them.
        unsafe { VirtualFree(start.cast(), 0, RELEASE) };
    }
}

/// No memory protection: only the canaries remain, and no buffer is sparse.
#[cfg(not(any(unix, windows)))]
mod pages {
    pub unsafe fn protect(_: *mut u8, _: bool) -> bool {
        true
    }

    pub fn reserve(_: usize) -> Option<*mut u8> {
        None
    }

    pub unsafe fn commit(_: *mut u8, _: usize) -> bool {
        false
    }

    pub unsafe fn release(_: *mut u8, _: usize) {}
}
