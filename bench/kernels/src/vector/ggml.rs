//! ggml's Q8_0 quantiser, from the library that the build script makes.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use harness::{Contender, Library};

#[derive(Clone, Default)]
#[repr(C)]
struct Block {
    scale: u16,
    steps: [i8; 32],
}

#[derive(Clone, Copy)]
pub struct Ggml(unsafe extern "C" fn(*const f32, *mut Block, i64));

impl Ggml {
    pub fn open(file: &str) -> Result<Self> {
        let library = Library::open(Path::new(env!("OUT_DIR")).join(file).with_extension("so"))?;
        // SAFETY: the type is that of ggml's quants.h.
        Ok(Self(unsafe { library.function("quantize_row_q8_0") }))
    }

    pub fn quantize(self, x: &[f32]) -> Contender<'_, i8> {
        assert!(x.len().is_multiple_of(32));
        let blocks = Rc::new(RefCell::new(vec![Block::default(); x.len() / 32]));
        let written = Rc::clone(&blocks);
        // SAFETY: there is a block for each 32 floats.
        let run = move |_: &mut [i8]| unsafe { self.0(x.as_ptr(), blocks.borrow_mut().as_mut_ptr(), x.len() as i64) };
        Contender::peer("ggml", run).fetched(move |q| {
            q.chunks_mut(32).zip(&*written.borrow()).for_each(|(q, block)| q.copy_from_slice(&block.steps));
        })
    }
}
