// Numbers of any kernel type: reading, writing and drawing them. A value is an integer, or the bits of an `f64`.

extern crate std;
use super::halves::{half_from, half_value};
use std::{format, string::String};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Unsigned,
    Signed,
    Bool,
    /// With this many bits after the point.
    Float(u32),
}

/// A number type, and what the test draws it from.
#[derive(Clone, Copy)]
pub struct Number {
    pub class: Class,
    pub bytes: usize,
    pub range: Option<[f64; 2]>,
    /// If not empty, all of its values, as for an enum.
    pub values: &'static [i64],
}

/// SplitMix64.
#[derive(Clone)]
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.bits() % count as u64) as usize
    }

    pub fn between(&mut self, low: i128, high: i128) -> i128 {
        low + i128::from(self.bits()) % (high - low + 1)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// From 0 up to 1.
    pub fn share(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Up to `limit`, with each order of magnitude about as likely as another.
    pub fn any_magnitude(&mut self, limit: i128) -> i128 {
        let width = self.between(1, i128::from(128 - limit.leading_zeros()).max(1));
        self.between(0, limit.min((1 << width) - 1))
    }
}

pub fn float(value: i128) -> f64 {
    f64::from_bits(value as u64)
}

pub fn from_float(value: f64) -> i128 {
    value.to_bits().into()
}

/// For the powers that a normal `f64` has.
pub fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

impl Number {
    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float(_))
    }

    /// The lowest and highest integer that the test uses.
    pub fn limits(self) -> (i128, i128) {
        let bits = if self.class == Class::Bool { 1 } else { 8 * self.bytes as u32 };
        let lowest = if self.class == Class::Signed { -(1 << (bits - 1)) } else { 0 };
        let highest = lowest + (1 << bits) - 1;
        let clamp = |end: f64| (end as i128).clamp(lowest, highest);
        self.range.map_or((lowest, highest), |[low, high]| (clamp(low), clamp(high)))
    }

    /// Whether the test may use `value`.
    pub fn admits(self, value: i128) -> bool {
        if self.is_float() {
            return self.range.is_none_or(|[low, high]| (low..=high).contains(&float(value)));
        }
        let (low, high) = self.limits();
        (low..=high).contains(&value) && (self.values.is_empty() || self.values.contains(&(value as i64)))
    }

    /// The distance from 1 to the next float.
    pub fn epsilon(self) -> f64 {
        if let Class::Float(fraction) = self.class { power_of_two(-(fraction as i32)) } else { 0.0 }
    }

    /// The exponent of its greatest floats.
    pub fn top_exponent(self) -> i32 {
        let Class::Float(fraction) = self.class else { return 0 };
        (1 << (8 * self.bytes as u32 - 2 - fraction)) - 1
    }

    pub fn largest(self) -> f64 {
        power_of_two(self.top_exponent()) * (2.0 - self.epsilon())
    }

    /// The least float above zero.
    pub fn tiniest(self) -> f64 {
        power_of_two(1 - self.top_exponent()) * self.epsilon()
    }

    /// Where ordinary floats lie: in the range, or else next to zero or to the end that it has.
    fn window(self) -> (f64, f64) {
        match self.range {
            Some([low, high]) if low.is_finite() && high.is_finite() => (low, high),
            Some([low, _]) if low.is_finite() => (low, low.max(0.0) + 1.0),
            Some([_, high]) if high.is_finite() => (high.min(0.0) - 1.0, high),
            _ => (-1.0, 1.0),
        }
    }

    /// The ordinary value at this share of the way from the lowest to the highest.
    pub fn at(self, share: f64) -> i128 {
        if self.is_float() {
            let (low, high) = self.window();
            return self.nearest(low * (1.0 - share) + high * share);
        }
        let (low, high) = self.limits();
        self.clamped(low + ((high - low + 1) as f64 * share) as i128)
    }

    /// The admitted value that is nearest to `wanted`.
    pub fn nearest(self, wanted: f64) -> i128 {
        match self.range {
            _ if !self.is_float() => self.clamped(wanted as i128),
            Some([low, high]) => from_float(wanted.clamp(low, high)),
            None => from_float(wanted),
        }
    }

    fn clamped(self, wanted: i128) -> i128 {
        if self.values.is_empty() {
            let (low, high) = self.limits();
            return wanted.clamp(low, high);
        }
        let admitted = self.values.iter().map(|value| i128::from(*value)).filter(|value| self.admits(*value));
        admitted.min_by_key(|value| (value - wanted).abs()).expect("a value within the range")
    }

    /// An ordinary value. One in eight is an extreme or zero.
    pub fn draw(self, random: &mut Random) -> i128 {
        if !self.values.is_empty() {
            return self.clamped(random.pick(self.values).into());
        }
        match random.below(24) {
            0 => self.at(0.0),
            1 => self.at(1.0),
            2 => self.nearest(0.0),
            _ if self.is_float() => self.at(random.share()),
            _ => {
                let (low, high) = self.limits();
                random.between(low, high)
            }
        }
    }

    /// An extreme, a value next to zero, or any other.
    pub fn landmark(self, random: &mut Random) -> i128 {
        match random.below(7) {
            0 => self.at(0.0),
            1 => self.at(1.0),
            2 => self.nearest(0.0),
            3 => self.nearest(random.pick(&[1.0, -1.0])),
            _ => self.draw(random),
        }
    }

    /// A value of any order of magnitude. For a float, that is up to `2^reach` and down to its reciprocal.
    pub fn any_magnitude(self, random: &mut Random, reach: i32) -> i128 {
        let sign = random.pick(&[1, -1]);
        if !self.is_float() {
            let (low, high) = self.limits();
            let magnitude = random.any_magnitude(high.max(-low));
            return self.clamped(if low < 0 { sign * magnitude } else { magnitude });
        }
        let reach = i128::from(reach.min(self.top_exponent() - 1));
        let magnitude = (1.0 + random.share()) * power_of_two(random.between(-reach, reach) as i32);
        self.or_ordinary(sign as f64 * magnitude, random)
    }

    /// A float that code is apt to mishandle, or one of any magnitude that its type has.
    pub fn special(self, random: &mut Random) -> i128 {
        if !self.is_float() || random.below(3) == 0 {
            return self.any_magnitude(random, i32::MAX);
        }
        let least_normal = power_of_two(1 - self.top_exponent());
        let magnitude = match random.below(10) {
            0 | 1 => f64::NAN,
            2 | 3 => f64::INFINITY,
            4 => 0.0,
            5 => self.tiniest(),
            6 => least_normal * random.share(),
            7 => least_normal,
            8 => self.largest(),
            // Where an integer type ends, or a float runs out of fractions.
            _ => (power_of_two(random.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 63])) + random.pick(&[0.0, -0.5, -1.0]))
                .min(self.largest()),
        };
        self.or_ordinary(if random.below(2) == 0 { magnitude } else { -magnitude }, random)
    }

    /// `wanted` or its negative, if the range has either.
    pub fn or_ordinary(self, wanted: f64, random: &mut Random) -> i128 {
        let either = [from_float(wanted), from_float(-wanted)];
        either.iter().copied().find(|value| self.admits(*value)).unwrap_or_else(|| self.draw(random))
    }

    /// The bits of `value` in this type. A signed integer is extended by its sign.
    pub fn bits(self, value: i128) -> u64 {
        match self.class {
            Class::Float(23) => (float(value) as f32).to_bits().into(),
            Class::Float(fraction @ 0..=10) => half_from(float(value), fraction).into(),
            _ => value as u64,
        }
    }

    pub fn write(self, value: i128, place: &mut [u8]) {
        let (bits, place) = (self.bits(value), &mut place[..self.bytes]);
        if cfg!(target_endian = "big") {
            place.copy_from_slice(&bits.to_be_bytes()[8 - self.bytes..]);
        } else {
            place.copy_from_slice(&bits.to_le_bytes()[..self.bytes]);
        }
    }

    pub fn read(self, place: &[u8]) -> i128 {
        let mut bytes = [0; 8];
        bytes[..self.bytes].copy_from_slice(&place[..self.bytes]);
        if cfg!(target_endian = "big") {
            bytes[..self.bytes].reverse();
        }
        let (bits, unused) = (u64::from_le_bytes(bytes), 64 - 8 * self.bytes as u32);
        match self.class {
            Class::Float(23) => from_float(f32::from_bits(bits as u32).into()),
            Class::Float(fraction @ 0..=10) => from_float(half_value(bits as u16, fraction)),
            Class::Signed => ((bits << unused) as i64 >> unused).into(),
            Class::Bool => (bits != 0).into(),
            _ => bits.into(),
        }
    }

    pub fn show(self, value: i128) -> String {
        match self.class {
            Class::Float(52) => format!("{:?}", float(value)),
            Class::Float(_) => format!("{:?}", float(value) as f32),
            Class::Bool => format!("{}", value != 0),
            _ => format!("{value}"),
        }
    }
}
