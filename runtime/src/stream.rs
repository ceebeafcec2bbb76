//! A driver's queue, and the events on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::driver::{Driver, Handle, Object, Owned};
use crate::error::Result;

/// The driver's queue. Buffers remember it, so it can outlive the user's `Queue`.
pub(crate) struct Stream {
    queue: Owned,
    retired: AtomicBool,
}

impl Stream {
    pub fn new(driver: &Arc<dyn Driver>) -> Result<Self> {
        // SAFETY: the handle is new.
        let queue = unsafe { Owned::new(driver, Object::Queue, driver.queue()?) };
        Ok(Self { queue, retired: AtomicBool::new(false) })
    }

    pub fn driver(&self) -> &Arc<dyn Driver> {
        &self.queue.driver
    }

    pub fn handle(&self) -> Handle {
        self.queue.handle
    }

    /// Waits for its commands. From now on it only frees memory.
    pub fn retire(&self) {
        // A queue that has failed runs nothing more.
        let _ = self.finish();
        self.retired.store(true, Ordering::Release);
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Acquire)
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { self.driver().finish(self.handle()) }
    }

    pub fn event(&self) -> Result<Event> {
        let driver = self.driver();
        // SAFETY: the queue is alive, and the event is new.
        Ok(Event(unsafe { Owned::new(driver, Object::Event, driver.record(self.handle())?) }))
    }

    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if !Arc::ptr_eq(self.driver(), &event.0.driver) {
            return event.wait();
        }
        // SAFETY: both handles are alive and of this driver.
        unsafe { self.driver().enqueue_wait(self.handle(), event.0.handle) }
    }
}

/// A point on a queue.
pub struct Event(Owned);

impl Event {
    /// Waits until the commands before it are done.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { self.0.driver.wait(self.0.handle) }
    }

    /// Whether the commands before it are done.
    pub fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        unsafe { self.0.driver.is_complete(self.0.handle) }
    }
}
