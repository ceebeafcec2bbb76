//! Takes a graph's steps, each lane on a thread of its own.
//!
//! A lane enqueues its steps without waiting, except where another lane needs a step's result. Events cannot cross
//! contexts, and some drivers run a kernel on the thread that enqueues it, so the lanes meet on the host.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

use super::action::{Action, Storage};
use super::trace::Span;
use crate::driver::{Object, Owned, lock};
use crate::error::error;
use crate::{Error, Queue, Result};

pub(super) struct Step {
    pub action: Action,
    /// Its place in the schedule, counted from 1.
    pub number: usize,
    /// Lanes, and the number of the step that each must have done.
    pub waits: Vec<(usize, usize)>,
    /// Whether another lane waits for it.
    pub is_awaited: bool,
    /// This step and those after it, so many in all, as one command of the driver's.
    pub recording: Option<(Owned, usize)>,
    /// For errors.
    pub label: String,
    /// For traces.
    pub span: Span,
}

pub(super) struct Lane {
    pub queue: Option<Queue>,
    pub steps: Vec<Step>,
}

impl Lane {
    /// Has the driver record each run of steps that stay on the device and meet no other lane in between.
    pub fn record(&mut self) -> Result<()> {
        let Some(queue) = &self.queue else { return Ok(()) };
        let continues = |before: &Step, after: &Step| {
            let stay = before.action.stays_on_device() && after.action.stays_on_device();
            stay && !before.is_awaited && after.waits.is_empty()
        };
        for run in self.steps.chunk_by_mut(continues).filter(|run| run.len() > 1) {
            // SAFETY: nothing runs while the driver records.
            let take = |step: &Step| unsafe { step.action.take() }.map_err(|error| error.within(&step.label));
            // SAFETY: only this lane has the queue.
            let recorded = unsafe { queue.driver().capture(queue.handle(), &|| run.iter().try_for_each(take)) }?;
            if let Some(handle) = recorded {
                // SAFETY: the recording is new.
                run[0].recording = Some((unsafe { Owned::new(queue.driver(), Object::Recording, handle) }, run.len()));
            }
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.queue.as_ref().map_or(Ok(()), Queue::finish)
    }
}

struct Shared {
    lanes: Vec<Lane>,
    state: Mutex<State>,
    changed: Condvar,
    /// Last, so that views and queues go before the memory.
    _storage: Storage,
}

#[derive(Default)]
struct State {
    /// Counts the runs; a worker starts when it changes.
    run: u64,
    busy_workers: usize,
    is_closed: bool,
    /// For each lane, the number of the latest step that is known to be done.
    done: Vec<usize>,
    failure: Option<Error>,
    /// When the run began, if it is traced.
    began: Option<Instant>,
    spans: Vec<Span>,
}

pub(super) struct Replay {
    shared: Arc<Shared>,
    /// The lane that the caller's thread takes, so that a graph on one device needs no other thread.
    own_lane: usize,
    workers: Vec<JoinHandle<()>>,
}

impl Replay {
    /// # Safety
    ///
    /// `storage` made the actions, and the lanes hold the steps of one schedule with their waits.
    pub unsafe fn new(lanes: Vec<Lane>, storage: Storage) -> Result<Self> {
        let state = Mutex::new(State { done: vec![0; lanes.len()], ..State::default() });
        let shared = Arc::new(Shared { lanes, state, changed: Condvar::new(), _storage: storage });
        let mut busy = (0..shared.lanes.len()).filter(|&lane| !shared.lanes[lane].steps.is_empty());
        let mut replay = Self { shared: Arc::clone(&shared), own_lane: busy.next().unwrap_or(0), workers: Vec::new() };
        for lane in busy {
            let shared = Arc::clone(&shared);
            // Some drivers compile kernels, and run them, on the stack of the thread that launches.
            let thread = std::thread::Builder::new().name("kernwright-lane".to_owned()).stack_size(8 << 20);
            let worker = thread.spawn(move || shared.serve(lane));
            replay.workers.push(worker.map_err(|cause| error!(Io, "cannot start a thread for a device: {cause}"))?);
        }
        Ok(replay)
    }

    /// Takes every step, and returns with every queue idle. With `began`, it times each step.
    pub fn run(&mut self, began: Option<Instant>) -> Result<Vec<Span>> {
        let shared = &*self.shared;
        let mut state = lock(&shared.state);
        (state.run, state.busy_workers, state.began) = (state.run + 1, self.workers.len(), began);
        state.done.fill(0);
        drop(state);
        if !self.workers.is_empty() {
            shared.changed.notify_all();
        }
        shared.run_lane(self.own_lane, began);
        let mut state = shared.until(|state| state.busy_workers == 0);
        let spans = std::mem::take(&mut state.spans);
        state.failure.take().map_or(Ok(spans), Err)
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        self.shared.announce(|state| state.is_closed = true);
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}

impl Shared {
    fn until(&self, ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(lock(&self.state), |state| !ready(state)).unwrap_or_else(PoisonError::into_inner)
    }

    fn announce(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn serve(&self, lane: usize) {
        for run in 1.. {
            let state = self.until(|state| state.run == run || state.is_closed);
            if state.is_closed {
                return;
            }
            let began = state.began;
            drop(state);
            self.run_lane(lane, began);
            self.announce(|state| state.busy_workers -= 1);
        }
    }

    fn run_lane(&self, index: usize, began: Option<Instant>) {
        let lane = &self.lanes[index];
        // The steps that were enqueued since the queue was last idle; a device reports their failures only later.
        let mut pending = 0..0;
        let mut outcome = Ok(());
        while let Some(first) = lane.steps.get(pending.end) {
            match self.take(lane, first, began) {
                Ok(0) => break,
                Ok(taken) => pending.end += taken,
                Err(error) => {
                    outcome = Err(error.within(&first.label));
                    break;
                }
            }
            let step = &lane.steps[pending.end - 1];
            if step.is_awaited || began.is_some() {
                outcome = self.settle(lane, &mut pending);
                if outcome.is_err() {
                    break;
                }
                self.announce(|state| state.done[index] = step.number);
            }
        }
        if let Err(error) = outcome.and(self.settle(lane, &mut pending)) {
            self.announce(|state| _ = state.failure.get_or_insert(error));
        }
    }

    /// Waits for the lane's queue, and blames the pending steps if that fails.
    fn settle(&self, lane: &Lane, pending: &mut std::ops::Range<usize>) -> Result<()> {
        let steps = &lane.steps[std::mem::replace(pending, pending.end..pending.end)];
        lane.finish().map_err(|error| match steps {
            [] => error,
            [step] => error.within(&step.label),
            _ => error.within(format!("one of {}", super::some_of(steps.iter().map(|step| &*step.span.name)))),
        })
    }

    /// Takes a step, or its recording, once those before it are done. Returns how many steps that was: none if another
    /// lane has failed.
    #[inline]
    fn take(&self, lane: &Lane, step: &Step, began: Option<Instant>) -> Result<usize> {
        if !step.waits.is_empty() {
            lane.queue.as_ref().map_or(Ok(()), Queue::flush)?;
            let are_done = |state: &State| step.waits.iter().all(|&(lane, number)| state.done[lane] >= number);
            if self.until(|state| state.failure.is_some() || are_done(state)).failure.is_some() {
                return Ok(0);
            }
        }
        if let (Some((recording, steps)), Some(queue), None) = (&step.recording, &lane.queue, began) {
            // SAFETY: as below, for each of its steps; only the first has others to wait for.
            return unsafe { queue.driver().replay(queue.handle(), recording.handle) }.map(|()| *steps);
        }
        let start = began.map(|began| began.elapsed());
        // SAFETY: the storage lives as long as the lanes, and no run ends before its queues are idle. This lane's earlier
        // steps succeeded, and those of other lanes that the step follows are done.
        unsafe { step.action.take() }?;
        if let (Some(began), Some(start)) = (began, start) {
            lane.finish()?;
            let duration = began.elapsed() - start;
            lock(&self.state).spans.push(Span { start, duration, ..step.span.clone() });
        }
        Ok(1)
    }
}
