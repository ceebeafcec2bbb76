// What the environment asks of the test.

extern crate std;
use super::arguments::Kernel;
use super::contents::{Case, PATTERNS};
use std::string::{String, ToString};
use std::{format, vec::Vec};

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|text| text.trim().to_string()).filter(|text| !text.is_empty())
}

pub fn seed() -> u64 {
    variable("KERNWRIGHT_SEED").map_or(1, |text| text.parse().expect("KERNWRIGHT_SEED is a whole number"))
}

/// The time that the test may take. A desktop seldom needs it all, and an emulator runs fewer cases in it.
pub fn seconds(kernel: &Kernel) -> f64 {
    let variants = kernel.variants.iter().filter(|variant| variant.can_run).count();
    match variable("KERNWRIGHT_TEST_SECONDS") {
        Some(text) => {
            text.parse().ok().filter(|time| *time >= 0.0).expect("KERNWRIGHT_TEST_SECONDS is a number, or inf")
        }
        None => 1.0 + 0.25 * variants as f64,
    }
}

/// The value of `KERNWRIGHT_CASE` that makes the test run only `case`.
pub fn spell(kernel: &Kernel, case: &Case) -> String {
    let pattern = PATTERNS.iter().position(|(pattern, _)| *pattern == case.pattern).expect("a pattern of the list");
    let values: String = case.values.iter().map(|value| format!(":{value}")).collect();
    format!("{}:{pattern}:{}{values}", kernel.name, case.seed)
}

/// The one case of this kernel that is asked for, if any is.
pub fn case(kernel: &Kernel) -> Option<Case> {
    let text = variable("KERNWRIGHT_CASE")?;
    let numbers = text.strip_prefix(kernel.name)?.strip_prefix(':')?;
    let read = || {
        let numbers: Vec<i128> = numbers.split(':').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [pattern, seed, values @ ..] = numbers.as_slice() else { return None };
        let is_whole = values.len() == kernel.arguments.scalars.len();
        if !is_whole || kernel.arguments.bytes(values)? > super::sizes::MOST_BYTES {
            return None;
        }
        Some(Case {
            values: values.to_vec(),
            pattern: PATTERNS.get(*pattern as usize)?.0,
            seed: u64::from(*seed as u32),
        })
    };
    Some(read().expect("KERNWRIGHT_CASE is as a failure of this kernel printed it, with the same signature"))
}
