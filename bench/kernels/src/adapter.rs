//! Peers written in C and C++, reached through the adapters in `peers/`.

use std::ffi::c_void;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use harness::{Bench, Contender, Library};

use crate::gemm::Shape;

/// `struct product` of peers/peer.h.
#[repr(C)]
struct Product {
    shape: Shape,
    a: *const c_void,
    b: *const c_void,
    bias: *const i32,
    scales: *const f32,
    threads: usize,
}

/// One product's inputs, laid out as peers/peer.h says.
pub struct Inputs<'a, A, B> {
    pub shape: Shape,
    pub a: &'a [A],
    pub b: &'a [B],
    pub bias_and_scales: Option<(&'a [i32], &'a [f32])>,
    pub threads: usize,
}

#[derive(Clone, Copy)]
pub struct Adapter {
    name: &'static str,
    create: unsafe extern "C" fn(&Product) -> *mut c_void,
    run: unsafe extern "C" fn(*mut c_void, *mut c_void),
    destroy: unsafe extern "C" fn(*mut c_void),
}

struct State(Adapter, *mut c_void);

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: this adapter made the state, and nothing uses it afterwards.
        unsafe { (self.0.destroy)(self.1) }
    }
}

/// A process has one of each, and oneDNN needs the ones beside it. So this must precede the loading of any C++ peer.
pub fn load_newest_runtimes() {
    for runtime in ["libstdc++.so.6", "libgomp.so.1"] {
        // If it is missing, so is oneDNN, and that is reported.
        let _ = Library::open(harness::installed("bench-onednn").join("lib").join(runtime));
    }
}

/// XNNPACK has no switch. It chooses its kernels as it is loaded, from flags in the library that this loads first.
pub fn hold_xnnpack_to_avx2() -> Result<()> {
    /// The offsets of `avxvnni` and `avx512f` in cpuinfo's `struct cpuinfo_x86_isa`.
    const NEWER_FEATURES: [usize; 2] = [23, 29];
    let file = harness::installed("bench-executorch").join("executorch/lib/libexecutorch_threadpool.so");
    let library = Library::open(file)?;
    // SAFETY: the types are those of cpuinfo.h, whose struct is a run of `bool`s, and no other thread is using it.
    unsafe {
        ensure!(library.function::<unsafe extern "C" fn() -> bool>("cpuinfo_initialize")(), "cpuinfo did not start");
        let features: *mut bool = library.function("cpuinfo_isa");
        for offset in NEWER_FEATURES {
            features.add(offset).write(false);
        }
    }
    Ok(())
}

impl Adapter {
    /// Opens the library that the build made as `file`, or fails the run.
    pub fn open(bench: &mut Bench, name: &'static str, file: &str) -> Option<Self> {
        bench.require(name, Self::load(name, file))
    }

    fn load(name: &'static str, file: &str) -> Result<Self> {
        let path = Path::new(env!("OUT_DIR")).join(file).with_extension("so");
        ensure!(path.exists(), "it could not be built; see {}", path.with_extension("log").display());
        let library = Library::open(&path).context("it could not be loaded")?;
        // SAFETY: the library is one of ours, with the signatures of peer.h.
        unsafe {
            let (create, run) = (library.function("peer_create"), library.function("peer_run"));
            Ok(Self { name, create, run, destroy: library.function("peer_destroy") })
        }
    }

    /// Lets the peer pack its weights. `None`, and a failed run, if it refuses the shape.
    ///
    /// # Safety
    /// The inputs and `A` must be of the types and sizes that this adapter takes for the shape.
    pub unsafe fn prepare<'a, A, B>(self, bench: &mut Bench, inputs: &Inputs<'a, A, B>) -> Option<Contender<'a, A>> {
        let Inputs { shape, a, b, bias_and_scales, threads } = *inputs;
        let (bias, scales) = bias_and_scales.map(|(bias, scales)| (bias.as_ptr(), scales.as_ptr())).unwrap_or_default();
        let b = if b.is_empty() { std::ptr::null() } else { b.as_ptr().cast() };
        // SAFETY: the caller vouches for the buffers, and the contender borrows them.
        let state = unsafe { (self.create)(&Product { shape, a: a.as_ptr().cast(), b, bias, scales, threads }) };
        if state.is_null() {
            bench.fail(&format!("{shape} by {}", self.name), "it refused the shape");
            return None;
        }
        let state = State(self, state);
        Some(Contender::peer(self.name, move |c: &mut [A]| {
            let State(adapter, state) = &state;
            assert_eq!(c.len(), shape.m * shape.n);
            // SAFETY: the state is alive, and the output has the product's size.
            unsafe { (adapter.run)(*state, c.as_mut_ptr().cast()) }
        }))
    }
}
