//! Runs tasks in parallel, within the limit of Cargo's jobserver.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use kernwright_probes::{Error, Machine, Result};

use super::lock;

/// Calls `task` with each number below `count`, starting them in order. After a failure no more are started, and the
/// error of the lowest number is returned.
pub(super) fn run(machine: &Machine, count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    let next = AtomicUsize::new(0);
    let failure: Mutex<Option<(usize, Error)>> = Mutex::default();
    let work = || {
        while let Some(index) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count) {
            if let Err(error) = task(index) {
                next.store(count, Ordering::Relaxed);
                let mut failure = lock(&failure);
                if failure.as_ref().is_none_or(|(other, _)| index < *other) {
                    *failure = Some((index, error));
                }
            }
        }
    };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let width: usize = machine.env("NUM_JOBS").and_then(|jobs| jobs.parse().ok()).unwrap_or_else(cores);
    let helpers = width.min(count).saturating_sub(1);

    // This thread has the token that Cargo gave the script. Each other waits for one of its own.
    let tokens: Arc<Tokens> = Arc::default();
    let client = if helpers > 0 { inherited_jobserver() } else { None };
    let receiving = Arc::clone(&tokens);
    let broker = client.and_then(|client| client.into_helper_thread(move |token| receiving.give(token.ok())).ok());
    let is_limited = broker.is_some();
    std::thread::scope(|scope| {
        for _ in 0..helpers {
            if let Some(broker) = &broker {
                broker.request_token();
            }
            scope.spawn(|| {
                let token = if is_limited { tokens.take() } else { None };
                if !is_limited || token.is_some() {
                    work();
                }
            });
        }
        work();
        drop(broker);
        // Lets go of the threads that are still waiting.
        for _ in 0..helpers {
            tokens.give(None);
        }
    });
    match lock(&failure).take() {
        Some((_, error)) => Err(error),
        None => Ok(()),
    }
}

/// The jobserver's tokens, on their way to the threads. A channel would take much longer to compile.
#[derive(Default)]
struct Tokens {
    /// `None` tells a thread that it gets no token.
    waiting: Mutex<Vec<Option<jobserver::Acquired>>>,
    arrived: Condvar,
}

impl Tokens {
    fn give(&self, token: Option<jobserver::Acquired>) {
        lock(&self.waiting).push(token);
        self.arrived.notify_one();
    }

    fn take(&self) -> Option<jobserver::Acquired> {
        let mut waiting = lock(&self.waiting);
        loop {
            if let Some(token) = waiting.pop() {
                return token;
            }
            waiting = self.arrived.wait(waiting).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

fn inherited_jobserver() -> Option<jobserver::Client> {
    static CLIENT: OnceLock<Option<jobserver::Client>> = OnceLock::new();
    // SAFETY: the descriptors are checked to be open pipes, and the client works on duplicates of them, so it takes
    // none away from another owner.
    CLIENT.get_or_init(|| unsafe { jobserver::Client::from_env_ext(true) }.client.ok()).clone()
}
