//! What a measurement on all cores needs: no other program on them, and no other contender's workers. For Linux.

use std::fs;
use std::time::{Duration, Instant};

/// The unit of `/proc/stat`.
const TICK: Duration = Duration::from_millis(10);

/// Workers spin for a while after their last task, and would take a core from the next contender.
pub fn wait_for_workers_to_sleep() {
    let running_threads = || {
        let threads = fs::read_dir("/proc/self/task").expect("Linux lists a process's threads").flatten();
        let states = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
        states.filter(|status| status.contains("State:\tR")).count()
    };
    let start = Instant::now();
    while running_threads() > 1 {
        assert!(start.elapsed().as_secs() < 30, "a peer's workers never sleep; unset OMP_WAIT_POLICY");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Watches how much other programs use the cores that this one may run on.
pub struct Neighbours {
    start: Instant,
    ticks: i64,
}

impl Neighbours {
    pub fn watch() -> Self {
        Self { start: Instant::now(), ticks: ticks_of_others() }
    }

    /// Whether they have taken over a quarter of a core. A pool that spins can then be a thousand times slower.
    pub fn were_busy(&self) -> bool {
        let taken = (ticks_of_others() - self.ticks) as f64 * TICK.as_secs_f64();
        taken > self.start.elapsed().as_secs_f64() / 4.0
    }
}

fn ticks_of_others() -> i64 {
    let sum = |line: &str, fields: [usize; 2]| -> i64 {
        let words: Vec<&str> = line.split_whitespace().collect();
        fields.iter().map(|&field| words[field].parse::<i64>().expect("a count of ticks")).sum()
    };
    let machine = fs::read_to_string("/proc/stat").expect("Linux reports its cores' time");
    let mut all = 0;
    for core in core_affinity::get_core_ids().expect("Linux reports a thread's cores") {
        if let Some(line) = machine.lines().find(|line| line.starts_with(&format!("cpu{} ", core.id))) {
            all += sum(line, [1, 2]) + sum(line, [3, 6]); // User and niced time; system and interrupt time.
        }
    }
    let own = fs::read_to_string("/proc/self/stat").expect("Linux reports a process's time");
    let (_, after_name) = own.rsplit_once(')').expect("the name is in brackets");
    all - sum(after_name, [11, 12])
}
