// The sizes that a kernel is tried on, and scalars that meet its conditions at each.

extern crate std;
use super::arguments::{Arguments, Hint, Kernel, Meaning, Role, Tolerance};
use super::contents::{Case, Fill, Odd, PATTERNS, PLAIN, Pattern};
use super::numbers::Random;
use std::{vec, vec::Vec};

/// The memory of a case that the manifest did not ask for by a range.
const SMALL_BYTES: usize = 1 << 20;
const LARGE_BYTES: usize = 20 << 20;
/// And of one that it did.
pub const MOST_BYTES: usize = if usize::BITS < 64 { 1 << 27 } else { 1 << 30 };
/// How many of a kernel's sizes its work is taken to be the product of. Any more are seldom loops of their own.
const LOOPS: usize = 3;
/// Of a small case.
const SMALL_WORK: i128 = 1 << 17;

/// A case whose scalars are yet to be found.
#[derive(Clone)]
pub struct Request {
    /// The positions and values of the sizes that are given.
    pub held: Vec<(usize, i128)>,
    pub others: Others,
    pub pattern: Pattern,
    pub most_bytes: usize,
}

/// How the sizes that are not held are drawn, above the lowest of their ranges.
#[derive(Clone, Copy)]
pub enum Others {
    Between(i128, i128),
    /// Beside the widths of vectors and tiles.
    Edges,
    UpTo(i128),
}

pub struct Sizes<'a> {
    kernel: &'a Kernel,
    arguments: &'static Arguments,
    random: Random,
    /// The positions of the sizes, without the strides.
    pub sizes: Vec<usize>,
    small_bytes: usize,
}

impl<'a> Sizes<'a> {
    pub fn new(kernel: &'a Kernel, seed: u64) -> Self {
        let (arguments, sizes) = (kernel.arguments, kernel.arguments.positions(Meaning::Size));
        let mut made = Sizes { kernel, arguments, random: Random(seed), sizes, small_bytes: SMALL_BYTES };
        // Even the least case of some kernels is large.
        let least = Request { held: Vec::new(), others: Others::Between(0, 1), pattern: PLAIN, most_bytes: MOST_BYTES };
        if let Some(bytes) = made.solve(&least).and_then(|case| arguments.bytes(&case.values)) {
            made.small_bytes = bytes.saturating_mul(2).clamp(SMALL_BYTES, MOST_BYTES);
        }
        made
    }

    /// The small cases, in an order in which any first part is a fair sample: the tiniest, and then all mixed.
    pub fn small(&mut self) -> Vec<Request> {
        let (mut tiniest, mut rest): (Vec<Request>, Vec<Request>) = (Vec::new(), Vec::new());
        let (most_bytes, several) = (self.small_bytes, self.sizes.len() > 1);
        for step in 0..=if several { 300 } else { 600 } {
            for &size in &self.sizes {
                let (low, high) = self.arguments.scalars[size].number.limits();
                let held = vec![(size, low.max(0) + step)];
                if held[0].1 <= high {
                    let request = Request { held, others: Others::Between(1, 5), pattern: PLAIN, most_bytes };
                    if step <= 8 { tiniest.push(request) } else { rest.push(request) }
                }
            }
        }
        for &(pattern, share) in PATTERNS.iter().filter(|(pattern, _)| self.suits(*pattern)) {
            for round in 0..share * if pattern == PLAIN && several { 40 } else { 16 } {
                let others = match round % 4 {
                    0 => Others::UpTo(20),
                    1 => Others::Edges,
                    2 => Others::Between(1, if several { 40 } else { 140 }),
                    _ => Others::UpTo(if several { 300 } else { 1100 }),
                };
                rest.push(Request { held: Vec::new(), others, pattern, most_bytes });
            }
        }
        for index in (1..rest.len()).rev() {
            rest.swap(index, self.random.below(index + 1));
        }
        tiniest.extend(rest);
        tiniest
    }

    fn suits(&self, pattern: Pattern) -> bool {
        let has_floats = self.arguments.buffers.iter().any(|buffer| buffer.is_read() && buffer.has_floats())
            || self.arguments.scalars.iter().any(|scalar| scalar.number.is_float());
        match pattern {
            // Only exact kernels agree on these: a sum of huge floats overflows in one order and not in another.
            Pattern(Fill::Specials, _) => {
                has_floats && self.kernel.tolerances.iter().all(|tolerance| *tolerance == Tolerance::Exact)
            }
            Pattern(Fill::Scaled, _) | Pattern(_, Odd::Special) => has_floats,
            _ => true,
        }
    }

    /// The large cases, from the least work to the most: each size past the limits of narrow integers and of the
    /// usual blocks, several large at once, and rows that are far apart.
    pub fn large(&mut self) -> Vec<Request> {
        let mut all: Vec<(i128, Request)> = Vec::new();
        let most_bytes = LARGE_BYTES.max(self.small_bytes);
        let request = |held, others, pattern| Request { held, others, pattern, most_bytes };
        let is_integers = |buffer: &super::arguments::Buffer| buffer.role == Role::Input && !buffer.has_floats();
        let has_integers = self.arguments.buffers.iter().any(is_integers);
        for size in self.sizes.clone() {
            let mut lengths: Vec<i128> = vec![511, 512, 513, 1023, 1024, 1025, 2048, 4096, 65535, 65536, 65537];
            for power in [11, 12, 13, 14, 15, 17, 18, 20, 22] {
                lengths.push((1 << power) + self.random.between(65, 190));
            }
            lengths.push((1 << 24) + (1 << 17) + 1);
            for length in lengths.into_iter().filter(|length| self.sizes.len() == 1 || *length < 1 << 18) {
                let mut fills: Vec<Fill> = if length < 1 << 22 { vec![Fill::Random] } else { Vec::new() };
                // Sums of integers overflow soonest where all are at one extreme.
                if has_integers && length % 2 == 1 || has_integers && length > 1 << 17 {
                    fills.extend([Fill::Highest, Fill::Lowest]);
                    if length < 1 << 20 {
                        fills.extend([Fill::Constant, Fill::Constants]);
                    }
                }
                let mut patterns: Vec<Pattern> = fills.into_iter().map(|fill| Pattern(fill, Odd::None)).collect();
                // A search ends early in random contents, and so would never reach a later block.
                if self.sizes.len() == 1 && length < 1 << 18 {
                    patterns
                        .extend([Fill::Equal, Fill::Constant, Fill::LowHalf].map(|fill| Pattern(fill, Odd::Different)));
                    patterns.extend(Some(Pattern(Fill::Random, Odd::Special)).filter(|pattern| self.suits(*pattern)));
                }
                for pattern in patterns {
                    all.push((length, request(vec![(size, length)], Others::Between(1, 3), pattern)));
                }
            }
        }
        for work in [1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24] {
            for group in self.groups() {
                all.push((work, request(self.sharing(work, &group), Others::Between(1, 3), PLAIN)));
            }
        }
        for stride in self.arguments.positions(Meaning::Stride) {
            let (_, high) = self.arguments.scalars[stride].number.limits();
            for power in [15, 16, 24, 29, 30, 31, 32] {
                let held = vec![(stride, high.min((1 << power) + self.random.between(0, 200)))];
                all.push((1 << 14, request(held, Others::Between(2, 9), PLAIN)));
            }
        }
        all.sort_by_key(|(work, _)| *work);
        all.into_iter().map(|(_, request)| request).collect()
    }

    /// The sets of sizes that are made large together: each alone, each with its neighbour, and all.
    fn groups(&self) -> Vec<Vec<usize>> {
        let (sizes, mut groups) = (&self.sizes, Vec::new());
        if sizes.len() > 1 {
            groups.extend(sizes.iter().map(|size| vec![*size]));
            groups.push(sizes.clone());
        }
        if sizes.len() > 2 {
            groups.extend((0..sizes.len()).map(|index| vec![sizes[index], sizes[(index + 1) % sizes.len()]]));
        }
        groups
    }

    /// Sizes whose product is about `work`. Those of `group` are large, and the others fill a tile or two.
    fn sharing(&mut self, work: i128, group: &[usize]) -> Vec<(usize, i128)> {
        let (mut held, mut left) = (Vec::new(), work as f64);
        for &size in self.sizes.iter().filter(|size| !group.contains(size)) {
            let length = self.random.between(17, 36);
            if held.len() + group.len() < LOOPS {
                left /= length as f64;
            }
            held.push((size, length));
        }
        let each = left.powf(1.0 / group.len().min(LOOPS) as f64) as i128;
        for &size in group {
            held.push((size, each + self.random.between(1, 3 + each / 8)));
        }
        for (size, length) in &mut held {
            let (low, high) = self.arguments.scalars[*size].number.limits();
            *length = (*length).clamp(low, high);
        }
        held
    }

    /// The highest value of each size's range, or the nearest that the conditions and memory allow.
    pub fn range_ends(&mut self) -> Vec<Case> {
        let mut cases: Vec<Case> = Vec::new();
        for size in [self.sizes.clone(), self.arguments.positions(Meaning::Stride)].concat() {
            let number = self.arguments.scalars[size].number;
            if !number.range.is_some_and(|[_, high]| high.is_finite()) {
                continue;
            }
            let (low, mut length) = number.limits();
            while length >= low.max(1) {
                let (held, others) = (vec![(size, length)], Others::Between(1, 3));
                if let Some(case) = self.solve(&Request { held, others, pattern: PLAIN, most_bytes: MOST_BYTES }) {
                    cases.push(case);
                    break;
                }
                length -= 1 + length / 8;
            }
        }
        cases
    }

    /// Scalars that meet the kernel's conditions, and at times those of one variant.
    pub fn solve(&mut self, request: &Request) -> Option<Case> {
        let seed = self.random.bits() >> 32;
        let aim = &self.kernel.variants[self.random.below(self.kernel.variants.len())].conditions;
        let tries = if self.arguments.scalars.len() > request.held.len() { 48 } else { 1 };
        for attempt in 0..tries {
            let mut values = self.draw(request, seed, attempt);
            let mut lengths: Vec<i128> = self.sizes.iter().map(|size| values[*size].max(1)).collect();
            lengths.sort_unstable();
            let work = lengths.iter().rev().take(LOOPS).fold(1, |work: i128, length| work.saturating_mul(*length));
            if request.held.is_empty() && work > SMALL_WORK && attempt < 40 {
                continue;
            }
            self.follow(&[self.arguments.conditions.hints, if attempt < 24 { aim.hints } else { &[] }], &mut values);
            for stride in self.arguments.positions(Meaning::Stride) {
                let can_reverse = self.arguments.scalars[stride].number.admits(-values[stride]);
                if can_reverse && attempt % 2 == 0 && self.random.below(3) == 0 {
                    values[stride] = -values[stride];
                }
            }
            if self.arguments.bytes(&values).is_some_and(|bytes| bytes <= request.most_bytes) {
                return Some(Case { values, pattern: request.pattern, seed });
            }
        }
        None
    }

    fn draw(&mut self, request: &Request, seed: u64, attempt: usize) -> Vec<i128> {
        let random = &mut self.random;
        let mut values: Vec<i128> = Vec::new();
        for (index, scalar) in self.arguments.scalars.iter().enumerate() {
            let number = scalar.number;
            let held = request.held.iter().find(|(position, _)| *position == index);
            values.push(match (held, scalar.meaning) {
                (Some((_, length)), _) => *length,
                (None, Meaning::Size | Meaning::Stride) => {
                    let (low, high) = number.limits();
                    let above = match request.others {
                        // Where small sizes keep failing, a condition wants some to be larger.
                        _ if attempt >= 16 && random.below(3) == 0 => random.any_magnitude(4 << (attempt / 4)),
                        _ if scalar.meaning == Meaning::Stride => random.any_magnitude(70),
                        Others::Between(least, most) => random.between(least, most),
                        Others::Edges => random.pick(&[4, 8, 16, 32, 48, 64, 128, 256]) + random.between(-1, 1),
                        Others::UpTo(most) => random.any_magnitude(most),
                    };
                    (low.max(0) + above).min(high)
                }
                (None, Meaning::Constrained) if number.values.is_empty() && (attempt > 0 || random.below(2) == 0) => {
                    let (low, high) = number.limits();
                    let limit = random.pick(&[3, 40, high.max(0)]);
                    (random.any_magnitude(limit) * if low < 0 { random.pick(&[1, -1]) } else { 1 }).clamp(low, high)
                }
                (None, Meaning::Data) if number.values.is_empty() && number.class != super::numbers::Class::Bool => {
                    request.pattern.scalar(number, seed, random)
                }
                (None, _) => number.draw(random),
            });
        }
        values
    }

    /// Moves `values` towards meeting the conditions that `lists` are the hints of.
    pub fn follow(&mut self, lists: &[&[Hint]], values: &mut [i128]) {
        // Twice and with the same choices, since one hint can undo another.
        let choices = self.random.bits();
        for _ in 0..2 {
            let mut random = Random(choices);
            for hint in lists.iter().copied().flatten() {
                self.follow_one(hint, values, &mut random);
            }
        }
    }

    fn follow_one(&self, hint: &Hint, values: &mut [i128], random: &mut Random) {
        let (index, formula) = match *hint {
            Hint::Either(lists) => {
                return random.pick(lists).iter().for_each(|hint| self.follow_one(hint, values, random));
            }
            Hint::MultipleOf(index, formula)
            | Hint::Equals(index, formula)
            | Hint::AtLeast(index, formula)
            | Hint::AtMost(index, formula) => (index, formula),
        };
        let slack = random.pick(&[0, 0, 1, 3, 17]);
        let (Some(bound), value) = (formula(values).map(i128::from), values[index]) else { return };
        let (scalar, highest) = (&self.arguments.scalars[index], self.arguments.scalars[index].number.limits().1);
        values[index] = match hint {
            Hint::MultipleOf(..) if bound > 0 => {
                let above = value + (-value).rem_euclid(bound);
                if above > highest { above - bound } else { above }
            }
            Hint::Equals(..) => bound,
            Hint::AtLeast(..) if scalar.meaning == Meaning::Stride && value < 0 => value.min(-bound),
            Hint::AtLeast(..) if value < bound => (bound + slack).min(highest),
            Hint::AtMost(..) if value > bound => bound,
            _ => value,
        };
    }
}
