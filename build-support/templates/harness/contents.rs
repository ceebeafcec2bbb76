// What the buffers hold before a call.

extern crate std;
use super::arguments::{Arguments, Buffer, Meaning, Role};
use super::numbers::{Number, Random, float, power_of_two};
use std::{vec, vec::Vec};

/// Contents repeat after this many elements. It is prime, so that rows never line up with it.
pub const PERIOD: usize = 4099;

/// What most of the numbers in a case are like.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    Random,
    /// Random, and the same in every buffer.
    Equal,
    /// One value throughout, which the scalars share.
    Highest,
    Lowest,
    Constant,
    /// One value for each buffer.
    Constants,
    /// Only the highest and the lowest, which saturate.
    Extremes,
    /// So few values that they tie.
    Few,
    /// Small whole numbers, and for floats the halves between them.
    Small,
    /// From zero to half of the highest, as ASCII is among bytes.
    LowHalf,
    Rising,
    Falling,
    /// Each number has its own order of magnitude.
    Magnitudes,
    /// The floats share an order of magnitude.
    Scaled,
    /// Infinities, NaN, subnormals and the like, side by side.
    Specials,
}

/// What one number of a case is, unlike the rest.
#[derive(Clone, Copy, PartialEq)]
pub enum Odd {
    None,
    Different,
    Special,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pattern(pub Fill, pub Odd);

pub const PLAIN: Pattern = Pattern(Fill::Random, Odd::None);

/// Each pattern, with its share of the cases that have a pattern.
pub const PATTERNS: [(Pattern, usize); 20] = [
    (PLAIN, 4),
    (Pattern(Fill::Equal, Odd::None), 1),
    (Pattern(Fill::Equal, Odd::Different), 4),
    (Pattern(Fill::Highest, Odd::None), 1),
    (Pattern(Fill::Lowest, Odd::None), 1),
    (Pattern(Fill::Constant, Odd::None), 1),
    (Pattern(Fill::Constant, Odd::Different), 5),
    (Pattern(Fill::Constants, Odd::None), 2),
    (Pattern(Fill::Extremes, Odd::None), 1),
    (Pattern(Fill::Few, Odd::None), 1),
    (Pattern(Fill::Small, Odd::None), 1),
    (Pattern(Fill::LowHalf, Odd::None), 1),
    (Pattern(Fill::LowHalf, Odd::Different), 3),
    (Pattern(Fill::Rising, Odd::None), 1),
    (Pattern(Fill::Falling, Odd::None), 1),
    (Pattern(Fill::Magnitudes, Odd::None), 2),
    (Pattern(Fill::Scaled, Odd::None), 2),
    (Pattern(Fill::Specials, Odd::None), 2),
    (Pattern(Fill::Random, Odd::Special), 12),
    (Pattern(Fill::Random, Odd::Different), 1),
];

/// All that is needed to make a case again.
#[derive(Clone)]
pub struct Case {
    pub values: Vec<i128>,
    pub pattern: Pattern,
    pub seed: u64,
}

impl Pattern {
    /// Whether its floats may be far larger than ordinary ones.
    pub fn is_wild(self) -> bool {
        matches!(self.0, Fill::Magnitudes | Fill::Scaled | Fill::Specials) || self.1 == Odd::Special
    }

    /// The value of a scalar that is data, in the case that has `seed`.
    pub fn scalar(self, number: Number, seed: u64, random: &mut Random) -> i128 {
        match self.0 {
            _ if self.1 == Odd::Special && seed % 4 == 0 && random.below(2) == 0 => number.special(random),
            Fill::Highest | Fill::Lowest | Fill::Constant if random.below(4) == 0 && self.1 != Odd::None => {
                number.draw(random)
            }
            Fill::Rising | Fill::Falling | Fill::Scaled => number.draw(random),
            fill => fill.value(number, 0.0, seed, random),
        }
    }
}

impl Fill {
    /// One number, at this share of the way through its buffer. What is constant depends only on `seed`.
    fn value(self, number: Number, share: f64, seed: u64, random: &mut Random) -> i128 {
        // Sums and products of such floats still fit in their type.
        let reach = (number.top_exponent() / 3).min(30);
        match self {
            Fill::Random | Fill::Equal => number.draw(random),
            Fill::Highest => number.at(1.0),
            Fill::Lowest => number.at(0.0),
            Fill::Constant | Fill::Constants => number.landmark(&mut Random(seed)),
            Fill::Extremes => number.at(random.pick(&[0.0, 1.0])),
            Fill::Few => number.landmark(&mut Random(seed.wrapping_add(random.bits() % 3))),
            Fill::Small if number.is_float() => {
                let steps = random.any_magnitude(600) as f64;
                number.or_ordinary(steps * random.pick(&[0.5, -0.5]), random)
            }
            Fill::Small => number.nearest(random.between(-3, 3) as f64),
            Fill::LowHalf if number.is_float() => number.nearest(float(number.at(1.0)) * random.share() / 2.0),
            Fill::LowHalf => number.nearest(number.at(1.0) as f64 * random.share() / 2.0),
            Fill::Rising => number.at(share),
            Fill::Falling => number.at(1.0 - share),
            Fill::Magnitudes => number.any_magnitude(random, reach * 2 / 3),
            Fill::Scaled if number.is_float() => {
                let scale = power_of_two(Random(seed).between((-reach).into(), reach.into()) as i32);
                number.or_ordinary((2.0 * random.share() - 1.0) * scale, random)
            }
            Fill::Scaled => number.draw(random),
            Fill::Specials if random.below(2) == 0 => number.special(random),
            Fill::Specials => number.draw(random),
        }
    }

    fn is_constant(self) -> bool {
        matches!(self, Fill::Highest | Fill::Lowest | Fill::Constant | Fill::Constants)
    }

    /// Whether each case draws its own numbers, and so cannot cut them from a pool.
    fn depends_on_case(self) -> bool {
        self.is_constant() || matches!(self, Fill::Few | Fill::Rising | Fill::Falling | Fill::Scaled)
    }
}

/// Makes contents. Tests are not optimised, so most are cut from pools that are drawn once.
pub struct Filler {
    arguments: &'static Arguments,
    seed: u64,
    /// Each with its buffer's position.
    pools: Vec<(usize, Fill, Vec<u8>)>,
}

impl Filler {
    pub fn new(arguments: &'static Arguments, seed: u64) -> Filler {
        Filler { arguments, seed, pools: Vec::new() }
    }

    /// The contents of each buffer. Outputs are filled too, so that an unwritten element shows.
    ///
    /// `None` if no element can meet the conditions at these sizes, as for an index into nothing.
    pub fn fill(&mut self, case: &Case) -> Option<Vec<Vec<u8>>> {
        let mut contents: Vec<Vec<u8>> = Vec::new();
        for (index, buffer) in self.arguments.buffers.iter().enumerate() {
            let length = if buffer.role == Role::Packed { 0 } else { buffer.shape(&case.values, "portable").length() };
            let mut bytes = self.first_period(index, length, case);
            if buffer.accepts.is_some() {
                self.meet_conditions(buffer, &mut bytes, case)?;
            }
            repeat(&mut bytes, length * buffer.element_bytes);
            contents.push(bytes);
        }
        if case.pattern.1 != Odd::None {
            self.add_odd_one(case, &mut contents);
        }
        for (buffer, bytes) in self.arguments.buffers.iter().zip(&mut contents) {
            for &(scalar, offset) in buffer.fields {
                self.arguments.scalars[scalar].number.write(case.values[scalar], &mut bytes[offset..]);
            }
        }
        Some(contents)
    }

    fn first_period(&mut self, index: usize, length: usize, case: &Case) -> Vec<u8> {
        let buffer = &self.arguments.buffers[index];
        let fill = if buffer.is_read() { case.pattern.0 } else { Fill::Random };
        let is_shared = matches!(fill, Fill::Equal | Fill::Constant | Fill::Few | Fill::Scaled);
        let seed = if is_shared { case.seed } else { Random(case.seed ^ (index as u64) << 32).bits() };
        if length == 0 {
            return Vec::new();
        }
        if fill.depends_on_case() {
            // A few elements stand for many, except where their order is the point.
            let drawn = match fill {
                Fill::Rising | Fill::Falling => period(buffer),
                _ if fill.is_constant() => 1,
                _ => 67,
            };
            let mut random = Random(seed.wrapping_add(index as u64 + 1).rotate_left(32));
            let mut bytes = draw(buffer, drawn.min(length), fill, seed, &mut random);
            repeat(&mut bytes, length.min(period(buffer)) * buffer.element_bytes);
            return bytes;
        }
        let pool = self.pool(index, if fill == Fill::Equal { Fill::Random } else { fill });
        let start = (seed % (pool.len() / buffer.element_bytes) as u64) as usize * buffer.element_bytes;
        let wanted = pool.len().min(length * buffer.element_bytes);
        let mut bytes = pool[start..pool.len().min(start + wanted)].to_vec();
        bytes.extend_from_slice(&pool[..wanted - bytes.len()]);
        bytes
    }

    /// Buffers of one type and range have the same pool.
    fn pool(&mut self, index: usize, fill: Fill) -> &[u8] {
        let buffer = &self.arguments.buffers[index];
        let known = self.pools.iter().position(|(owner, kind, _)| *owner == index && *kind == fill);
        let position = known.unwrap_or_else(|| {
            let length = if fill == Fill::Random { period(buffer) } else { period(buffer).min(1031) };
            self.pools.push((index, fill, draw(buffer, length, fill, self.seed, &mut Random(self.seed))));
            self.pools.len() - 1
        });
        &self.pools[position].2
    }

    fn meet_conditions(&self, buffer: &Buffer, bytes: &mut [u8], case: &Case) -> Option<()> {
        let (accepts, number, mut random) = (buffer.accepts?, buffer.runs[0].number, Random(case.seed));
        let mut bounds: Vec<i128> = vec![3, 255, 65535];
        for (scalar, value) in self.arguments.scalars.iter().zip(&case.values) {
            if matches!(scalar.meaning, Meaning::Size | Meaning::Constrained) && !scalar.number.is_float() {
                bounds.push(value.abs());
            }
        }
        let (low, high) = number.limits();
        for element in bytes.chunks_exact_mut(number.bytes) {
            let (mut value, mut tries) = (number.read(element), 0);
            while !accepts(&case.values, value) {
                tries += 1;
                if tries > 200 {
                    return None;
                }
                let bound = random.pick(&bounds);
                let below = random.between(0, bound);
                value = random.pick(&[bound - 1, bound, below, below, below, -below, 0]).clamp(low, high);
            }
            number.write(value, element);
        }
        Some(())
    }

    /// Changes one number, mostly at an edge of its buffer.
    fn add_odd_one(&self, case: &Case, contents: &mut [Vec<u8>]) {
        let (buffers, is_special) = (self.arguments.buffers, case.pattern.1 == Odd::Special);
        let mut random = Random(!case.seed);
        let mut candidates: Vec<usize> = Vec::new();
        for (index, buffer) in buffers.iter().enumerate() {
            if buffer.is_read() && !contents[index].is_empty() && (buffer.has_floats() || !is_special) {
                // Most outputs are never read.
                candidates.extend(core::iter::repeat_n(index, if buffer.role == Role::Input { 8 } else { 1 }));
            }
        }
        // The odd one may be a scalar, and two special floats could overflow in one order of a sum only.
        let scalars = self.arguments.scalars.iter().zip(&case.values);
        let is_wild =
            |number: Number, value: i128| !(float(number.at(0.0))..=float(number.at(1.0))).contains(&float(value));
        let has_odd_scalar =
            scalars.filter(|(scalar, _)| scalar.number.is_float()).any(|(s, value)| is_wild(s.number, *value));
        if candidates.is_empty() || (is_special && has_odd_scalar) {
            return;
        }
        let index = random.pick(&candidates);
        let (buffer, extent) = (&buffers[index], buffers[index].shape(&case.values, "portable"));
        let run = &buffer.runs[random.below(buffer.runs.len())];
        let element =
            near_an_edge(extent.rows, &mut random) * extent.pitch() + near_an_edge(extent.columns, &mut random);
        let offset =
            element * buffer.element_bytes + run.offset + near_an_edge(run.count, &mut random) * run.number.bytes;
        let (number, place) = (run.number, &mut contents[index][offset..]);
        let old = number.read(place);
        for _ in 0..8 {
            let new = match random.below(4) {
                _ if is_special => number.special(&mut random),
                0 if !number.is_float() => old + random.pick(&[1, -1]),
                1 => number.at(random.pick(&[0.0, 1.0, 1.0])),
                _ => number.landmark(&mut random),
            };
            if new != old && number.admits(new) && buffer.accepts.is_none_or(|accepts| accepts(&case.values, new)) {
                return number.write(new, place);
            }
        }
    }
}

/// The elements after which this buffer's random contents repeat.
pub fn period(buffer: &Buffer) -> usize {
    let numbers: usize = buffer.runs.iter().map(|run| run.count).sum();
    [PERIOD, 1031, 257, 67, 17, 5].iter().copied().find(|period| period * numbers <= 2 * PERIOD).unwrap_or(3)
}

fn draw(buffer: &Buffer, length: usize, fill: Fill, seed: u64, random: &mut Random) -> Vec<u8> {
    let total = length * buffer.element_bytes;
    let mut bytes = vec![0; total];
    buffer.for_each_number(0..total, &mut |run, offset| {
        run.number.write(fill.value(run.number, offset as f64 / total as f64, seed, random), &mut bytes[offset..]);
    });
    bytes
}

/// Repeats `bytes` until there are `total`.
fn repeat(bytes: &mut Vec<u8>, total: usize) {
    bytes.reserve_exact(total - bytes.len());
    while bytes.len() < total {
        bytes.extend_from_within(..bytes.len().min(total - bytes.len()));
    }
}

fn near_an_edge(count: usize, random: &mut Random) -> usize {
    match random.below(8) {
        0 | 1 => 0,
        2..=4 => count - 1,
        5 => count - 1 - random.below(count.min(16)),
        _ => random.below(count),
    }
}
