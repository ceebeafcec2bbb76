// Buffers between guard pages and canaries.

extern crate std;
use super::arguments::Extent;
use super::system::{self, PAGE};
use std::alloc::{self, Layout};
use std::borrow::Cow;
use std::vec::Vec;

const CANARY: [u8; 256] = [0xfb; 256];
/// Room for the canaries and for any misalignment.
const SLACK: usize = 2048;

#[derive(Clone, Copy)]
pub enum Placement {
    /// This many alignments past a boundary.
    Misaligned(usize),
    AgainstEnd,
    AgainstStart,
}

/// The memory of one buffer.
pub struct Arena {
    block: Block,
    /// Where the contents lie in the block: one stretch, or each row of a sparse buffer.
    stretches: Vec<core::ops::Range<usize>>,
}

/// Addresses, of which only those near the stretches may have been written.
struct Block {
    start: *mut u8,
    bytes: usize,
    /// If not, it was allocated, with an inaccessible page on each side.
    is_reserved: bool,
}

impl Block {
    fn guarded(bytes: usize) -> Block {
        let bytes = bytes.next_multiple_of(PAGE);
        // SAFETY: the layout is not empty.
        let allocation = unsafe { alloc::alloc(Block::layout(bytes)) };
        assert!(!allocation.is_null(), "no memory for the test's buffers");
        let block = Block { start: allocation.wrapping_add(PAGE), bytes, is_reserved: false };
        block.set_guards(true);
        block
    }

    fn layout(bytes: usize) -> Layout {
        Layout::from_size_align(bytes + 2 * PAGE, PAGE).expect("a size within the test's limit")
    }

    fn set_guards(&self, on: bool) {
        for page in [self.start.wrapping_sub(PAGE), self.start.wrapping_add(self.bytes)] {
            // SAFETY: these pages are the first and last of this block's allocation, and nothing refers to them.
            assert!(unsafe { system::protect(page, on) }, "cannot change a guard page");
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.is_reserved {
            // SAFETY: it was reserved with this size.
            return unsafe { system::release(self.start, self.bytes) };
        }
        self.set_guards(false);
        // SAFETY: `guarded` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.sub(PAGE), Block::layout(self.bytes)) }
    }
}

impl Arena {
    pub fn new() -> Arena {
        Arena { block: Block::guarded(PAGE), stretches: Vec::new() }
    }

    /// Lays a buffer out between canaries, and returns the address of its first row. It starts with `contents`,
    /// and the rest of it is `filler`.
    pub fn place(&mut self, shape: Shape, contents: &[u8], filler: u8, placement: Placement) -> *mut u8 {
        if shape.extent.is_sparse() {
            self.spread(shape);
        } else {
            self.fit(shape, placement);
        }
        let mut rest = contents;
        for stretch in &self.stretches {
            let (given, later) = rest.split_at(rest.len().min(stretch.len()));
            rest = later;
            // SAFETY: the stretch and its margins are writable parts of the block, which `self` owns.
            unsafe {
                for margin in self.margins(stretch) {
                    self.block.start.add(margin.start).copy_from_nonoverlapping(CANARY.as_ptr(), margin.len());
                }
                let start = self.block.start.add(stretch.start);
                start.copy_from_nonoverlapping(given.as_ptr(), given.len());
                start.add(given.len()).write_bytes(filler, stretch.len() - given.len());
            }
        }
        let Shape { extent, element_bytes, .. } = shape;
        let first_row = if extent.is_reversed { (extent.span() - extent.columns) * element_bytes } else { 0 };
        self.block.start.wrapping_add(self.stretches[0].start + first_row)
    }

    fn fit(&mut self, Shape { extent, element_bytes, alignment }: Shape, placement: Placement) {
        let bytes = extent.span() * element_bytes;
        if self.block.is_reserved || bytes + SLACK > self.block.bytes {
            self.block = Block::guarded(bytes + bytes / 8 + SLACK);
        }
        let start = match placement {
            Placement::Misaligned(steps) => CANARY.len() + steps % (64 / alignment).max(8) * alignment,
            Placement::AgainstEnd => (self.block.bytes - bytes) / alignment * alignment,
            Placement::AgainstStart => 0,
        };
        self.stretches.clear();
        self.stretches.push(start..start + bytes);
    }

    /// Gives memory only to the rows, and to a page on each side of them.
    fn spread(&mut self, Shape { extent, element_bytes, .. }: Shape) {
        let bytes = (extent.span() * element_bytes).next_multiple_of(PAGE) + 2 * PAGE;
        let start = system::reserve(bytes).expect("address space within the limit that was found");
        self.block = Block { start, bytes, is_reserved: true };
        self.stretches.clear();
        for row in 0..extent.rows {
            let first = PAGE + row * extent.stride * element_bytes;
            let stretch = first..first + extent.columns * element_bytes;
            let (low, high) = (stretch.start / PAGE * PAGE - PAGE, stretch.end.next_multiple_of(PAGE) + PAGE);
            // SAFETY: these pages are within the reservation.
            assert!(unsafe { system::commit(start.add(low), high - low) }, "no memory for the test's buffers");
            self.stretches.push(stretch);
        }
    }

    fn margins(&self, stretch: &core::ops::Range<usize>) -> [core::ops::Range<usize>; 2] {
        let before = stretch.start.saturating_sub(CANARY.len())..stretch.start;
        [before, stretch.end..self.block.bytes.min(stretch.end + CANARY.len())]
    }

    fn bytes(&self, range: &core::ops::Range<usize>) -> &[u8] {
        // SAFETY: callers pass a stretch or a margin, which `place` has written.
        unsafe { core::slice::from_raw_parts(self.block.start.add(range.start), range.len()) }
    }

    pub fn contents(&self) -> Cow<'_, [u8]> {
        match self.stretches.as_slice() {
            [whole] => Cow::Borrowed(self.bytes(whole)),
            rows => Cow::Owned(rows.iter().map(|row| self.bytes(row)).collect::<Vec<&[u8]>>().concat()),
        }
    }

    /// Where a canary was overwritten.
    pub fn damage(&self) -> Option<&'static str> {
        let is_damaged = |margin: &core::ops::Range<usize>| *self.bytes(margin) != CANARY[..margin.len()];
        // What lies between two rows is still within the slice.
        if is_damaged(&self.margins(self.stretches.first()?)[0]) {
            return Some("before the start");
        }
        if is_damaged(&self.margins(self.stretches.last()?)[1]) { Some("past the end") } else { None }
    }
}

/// A buffer's elements, with the size and the alignment of each.
#[derive(Clone, Copy)]
pub struct Shape {
    pub extent: Extent,
    pub element_bytes: usize,
    pub alignment: usize,
}
