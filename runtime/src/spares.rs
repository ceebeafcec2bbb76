//! Freed buffers that a queue can use again at once, since its commands run in order. OpenCL and FastRPC have no pool.

use std::collections::VecDeque;

use crate::driver::Handle;

const MOST_BUFFERS: usize = 64;

struct Spare {
    queue: Handle,
    memory: Handle,
    bytes: usize,
}

/// Oldest first.
pub(crate) struct Spares {
    buffers: VecDeque<Spare>,
    bytes: usize,
    most_bytes: usize,
}

impl Spares {
    pub fn new(most_bytes: usize) -> Self {
        Self { buffers: VecDeque::new(), bytes: 0, most_bytes }
    }

    /// Only the exact size serves, so that tools and other libraries see where a buffer ends.
    pub fn take(&mut self, queue: Handle, bytes: usize) -> Option<Handle> {
        let position = self.buffers.iter().rposition(|spare| spare.queue == queue && spare.bytes == bytes)?;
        self.bytes -= bytes;
        self.buffers.remove(position).map(|spare| spare.memory)
    }

    /// Keeps `memory` if it can, and releases what there is then no room for.
    pub fn put(&mut self, queue: Handle, memory: Handle, bytes: usize, release: impl Fn(Handle)) {
        if bytes > self.most_bytes {
            return release(memory);
        }
        while self.buffers.len() == MOST_BUFFERS || self.bytes + bytes > self.most_bytes {
            let oldest = self.buffers.pop_front().expect("an empty list has room");
            self.bytes -= oldest.bytes;
            release(oldest.memory);
        }
        self.bytes += bytes;
        self.buffers.push_back(Spare { queue, memory, bytes });
    }

    /// Releases those of one queue, or of all.
    pub fn clear(&mut self, queue: Option<Handle>, release: impl Fn(Handle)) {
        self.buffers.retain(|spare| {
            let is_kept = queue.is_some_and(|queue| queue != spare.queue);
            if !is_kept {
                self.bytes -= spare.bytes;
                release(spare.memory);
            }
            is_kept
        });
    }
}
