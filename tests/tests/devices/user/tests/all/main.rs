//! A user's tests of the runtime, in one binary so that they link once.

#[cfg(feature = "cuda")]
mod cuda;
mod graphs;
#[cfg(feature = "opencl")]
mod launches;
mod programs;
mod random_graphs;

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernwright_runtime::{Result, Runner};

/// Counts the allocations of every thread, so these tests run one at a time.
struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
/// Larger ones fail.
static LARGEST_ALLOCATION: AtomicUsize = AtomicUsize::new(usize::MAX);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        if layout.size() > LARGEST_ALLOCATION.load(Ordering::Relaxed) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// The devices that graphs are spread over.
const DEVICES: &[&str] = if cfg!(feature = "opencl") { &["cpu", "opencl:0", "opencl:1"] } else { &["cpu"] };

fn runner() -> Runner {
    let runner = Runner::new().table(&device_user::TABLE);
    #[cfg(feature = "opencl")]
    let runner = runner.backend(kernwright_runtime::opencl::BACKEND);
    runner
}

#[track_caller]
fn refused<T: Debug>(result: Result<T>, cause: &str) {
    let message = result.expect_err(cause).to_string();
    assert!(message.contains(cause), "expected `{cause}` in: {message}");
}
