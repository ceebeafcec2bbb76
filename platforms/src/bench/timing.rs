//! The timings that generated tests print, and their table.

use serde::{Deserialize, Serialize};

use crate::checks::{Check, Verdict};
use crate::table::Table;

/// One call of one variant.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Timing {
    pub kernel: String,
    /// Such as `m=8,n=64`, or `fixed`.
    pub sizes: String,
    pub variant: String,
    nanoseconds: f64,
    /// The time of `portable` over this one.
    pub speedup: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_nanoseconds: Option<f64>,
}

pub(super) struct Report {
    pub timings: Vec<Timing>,
    /// What was not timed.
    pub notes: Vec<String>,
}

/// What follows `mark` on each line that has it.
fn marked<'a>(output: &'a str, mark: &'a str) -> impl Iterator<Item = &'a str> {
    output.lines().filter_map(move |line| Some(line.split_once(mark)?.1))
}

impl Timing {
    fn parse(line: &str) -> Option<Self> {
        let [kernel, variant, sizes, nanoseconds] = line.split_whitespace().collect::<Vec<&str>>()[..] else {
            return None;
        };
        let (kernel, variant, sizes) = (kernel.to_owned(), variant.to_owned(), sizes.to_owned());
        Some(Self {
            kernel,
            sizes,
            variant,
            nanoseconds: nanoseconds.parse().ok()?,
            speedup: 1.0,
            baseline_nanoseconds: None,
        })
    }

    pub fn is_of_the_same(&self, other: &Self) -> bool {
        (&self.kernel, &self.sizes, &self.variant) == (&other.kernel, &other.sizes, &other.variant)
    }

    /// How many percent longer it takes than the baseline's.
    fn change(&self) -> Option<f64> {
        self.baseline_nanoseconds.map(|old| 100.0 * (self.nanoseconds / old - 1.0))
    }

    pub fn time(&self) -> String {
        match self.nanoseconds {
            time if time < 1e3 => format!("{time:.1} ns"),
            time if time < 1e6 => format!("{:.2} µs", time / 1e3),
            time => format!("{:.2} ms", time / 1e6),
        }
    }
}

impl Report {
    pub fn read(output: &str) -> Self {
        let mut timings: Vec<Timing> = marked(output, "kernwright-bench: ").filter_map(Timing::parse).collect();
        // `portable` is the first at each size.
        for group in timings.chunk_by_mut(|one, next| (&one.kernel, &one.sizes) == (&next.kernel, &next.sizes)) {
            let portable = group[0].nanoseconds;
            group.iter_mut().for_each(|timing| timing.speedup = portable / timing.nanoseconds);
        }
        let mut notes: Vec<String> = Vec::new();
        for skipped in marked(output, "kernwright-bench-skipped: ") {
            notes.push(format!("not timed: {skipped}: its conditions, its `range` or memory rule these sizes out"));
        }
        for Check { kernel, variant, verdict, details } in Check::find_all(output) {
            let is_timed = timings.iter().any(|timing| timing.kernel == kernel && timing.variant == variant);
            match verdict {
                Verdict::Skipped if details == "not for this architecture" => {}
                Verdict::Skipped => notes.push(format!("not timed: {kernel} {variant}: {details}")),
                _ if is_timed => {}
                _ => notes.push(format!("not timed: {kernel} {variant}: it takes none of these sizes")),
            }
        }
        Self { timings, notes }
    }

    pub fn compare(&mut self, baseline: &[Timing]) {
        for timing in &mut self.timings {
            timing.baseline_nanoseconds =
                baseline.iter().find(|old| old.is_of_the_same(timing)).map(|old| old.nanoseconds);
        }
    }

    /// Says which timings are more than `percent` slower than the baseline's, and returns whether none is.
    pub fn is_within(&self, percent: u32) -> bool {
        let mut is_within = true;
        for timing in &self.timings {
            if let Some(change) = timing.change().filter(|change| *change > f64::from(percent)) {
                let Timing { kernel, variant, sizes, .. } = timing;
                anstream::eprintln!("slower: {kernel} {variant} at {sizes}, by {change:.0}%");
                is_within = false;
            }
        }
        is_within
    }

    pub fn table(&self, has_baseline: bool) -> Table {
        let columns = if has_baseline { 6 } else { 5 };
        let mut table = Table::new(&["kernel", "sizes", "variant", "time", "over portable", "change"][..columns]);
        for timing in &self.timings {
            let (time, speedup) = (timing.time(), format!("{:.2}x", timing.speedup));
            let change = timing.change().map_or("new".to_owned(), |change| format!("{change:+.1}%"));
            table.row(&[&timing.kernel, &timing.sizes, &timing.variant, &time, &speedup, &change][..columns]);
        }
        table
    }
}
