//! Finds the kernels that share state. Each variant has its own copy of a variable, so they must all use the same one.

use std::collections::{BTreeMap, HashSet};

use kernwright_probes::ObjectFormat;
use kernwright_probes::object::{Binding, Holds, Symbol};

use super::listed::{Listed, Member};

/// The starts of the names, less their underscores, of variables that compilers and their libraries add to an object.
const NOT_THE_SOURCES: &[&str] = &[
    "DW.ref.",
    "gcov",
    "prof",
    "llvm_",
    "asan",
    "odr_asan",
    "sancov",
    "ZStL8__ioinit",
    "ZNSt",
    "ZZNSt",
    "ZGVNSt",
    "ZGVZNSt",
    "??_R",
    "?_OptionsStorage@",
    "Avx2Wmem",
];

/// Something that changes as a program runs, and that several units can reach.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State<'a> {
    /// The variables of a source.
    Source(&'a str),
    /// A variable that one source defines and another uses, or that each defines weakly.
    Variable(&'a str),
}

impl State<'_> {
    pub fn describe(self) -> String {
        match self {
            Self::Source(source) => format!("the variables of `{source}`"),
            Self::Variable(name) => format!("the variable `{name}`"),
        }
    }
}

pub(super) fn is_variable(symbol: &Symbol, format: ObjectFormat) -> bool {
    let name = symbol.name.as_str();
    let is_label = name.is_empty()
        || name.starts_with(['.', '$'])
        || (format == ObjectFormat::MachO && symbol.binding == Binding::Local && name.starts_with(['l', 'L']));
    let is_added = name.starts_with(['_', '?', 'D'])
        && NOT_THE_SOURCES.iter().any(|start| name.trim_start_matches('_').starts_with(start));
    symbol.holds == Holds::Variables && !is_label && !is_added && !name.contains("@std@@")
}

/// Each piece of state, and the positions in `units` of those that reach it.
pub(super) fn states<'a>(units: &[&'a Listed], format: ObjectFormat) -> BTreeMap<State<'a>, Vec<usize>> {
    let mut wanted: HashSet<&str> = HashSet::new();
    let mut variables: HashSet<&str> = HashSet::new();
    for unit in units {
        wanted.extend(wanted_by(unit));
        variables
            .extend(unit.offered().into_iter().filter(|it| is_variable(it, format)).map(|symbol| symbol.name.as_str()));
    }
    let mut states: BTreeMap<State, Vec<usize>> = BTreeMap::new();
    for (position, unit) in units.iter().enumerate() {
        let mut reached: Vec<State> = Vec::new();
        for member in &unit.members {
            for symbol in member.object.symbols.iter().filter(|symbol| is_variable(symbol, format)) {
                reached.push(State::Source(&member.job.source));
                let is_weak = matches!(symbol.binding, Binding::Weak | Binding::Inline);
                if is_weak || (symbol.is_offered() && wanted.contains(symbol.name.as_str())) {
                    reached.push(State::Variable(&symbol.name));
                }
            }
        }
        reached.extend(wanted_by(unit).into_iter().filter(|name| variables.contains(name)).map(State::Variable));
        reached.sort_unstable();
        reached.dedup();
        for state in reached {
            states.entry(state).or_default().push(position);
        }
    }
    states
}

/// The names that `unit` uses and does not define.
fn wanted_by<'a>(unit: &'a Listed) -> Vec<&'a str> {
    let defined: HashSet<&str> = unit.offered().into_iter().map(|symbol| symbol.name.as_str()).collect();
    unit.members.iter().flat_map(Member::wanted).filter(|name| !defined.contains(name)).collect()
}

/// Sorts the numbers below `count` into sets. Each starts alone.
pub(super) struct Partition(Vec<usize>);

impl Partition {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// The lowest number in the set of `number`.
    pub fn first(&self, mut number: usize) -> usize {
        while self.0[number] != number {
            number = self.0[number];
        }
        number
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first(one), self.first(other));
        self.0[one.max(other)] = one.min(other);
    }

    /// In the order of their lowest numbers.
    pub fn sets(&self) -> Vec<Vec<usize>> {
        let mut sets: Vec<Vec<usize>> = vec![Vec::new(); self.0.len()];
        for number in 0..self.0.len() {
            sets[self.first(number)].push(number);
        }
        sets.retain(|set| !set.is_empty());
        sets
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(200))]

        #[test]
        fn sets_are_what_the_joins_connect(joins in prop::collection::vec((0..12_usize, 0..12_usize), 0..12)) {
            let mut partition = Partition::new(12);
            let mut labels: Vec<usize> = (0..12).collect();
            for (one, other) in joins {
                partition.join(one, other);
                let (kept, lost) = (labels[one].min(labels[other]), labels[one].max(labels[other]));
                labels.iter_mut().filter(|label| **label == lost).for_each(|label| *label = kept);
            }
            for set in partition.sets() {
                let expected: Vec<usize> = (0..12).filter(|number| labels[*number] == set[0]).collect();
                prop_assert_eq!(set, expected);
            }
        }
    }
}
