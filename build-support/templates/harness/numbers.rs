// Numbers of any kernel type, as bytes: drawing, reading and comparing them.

extern crate std;
use std::{format, string::String};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

/// A number type, and the range that the test draws it from.
#[derive(Clone, Copy)]
pub struct Number {
    pub class: Class,
    pub bytes: usize,
    pub range: Option<[f64; 2]>,
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn between(&mut self, low: i128, high: i128) -> i128 {
        low + i128::from(self.bits()) % (high - low + 1)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.bits() % choices.len() as u64) as usize]
    }

    /// Up to `limit`, with each order of magnitude about as likely as another.
    pub fn any_magnitude(&mut self, limit: i128) -> i128 {
        let width = self.between(1, i128::from(128 - limit.leading_zeros()).max(1));
        self.between(0, limit.min((1 << width) - 1))
    }
}

impl Number {
    /// The lowest and highest integer that the test uses.
    pub fn limits(self) -> (i128, i128) {
        let bits = 8 * self.bytes as u32;
        let lowest = if self.class == Class::Signed { -(1 << (bits - 1)) } else { 0 };
        let highest = lowest + (1 << bits) - 1;
        let clamp = |end: f64| (end as i128).clamp(lowest, highest);
        self.range.map_or((lowest, highest), |[low, high]| (clamp(low), clamp(high)))
    }

    /// An integer, or the bits of an `f64`. One in eight is an extreme or zero.
    pub fn draw(self, random: &mut Random) -> i128 {
        let is_extreme = random.bits() % 8 == 0;
        if self.class != Class::Float {
            let (low, high) = self.limits();
            return if is_extreme { random.pick(&[low, high, 0.clamp(low, high)]) } else { random.between(low, high) };
        }
        let [low, high] = self.range.unwrap_or([-1.0, 1.0]);
        let share = (random.bits() >> 11) as f64 / (1_u64 << 53) as f64;
        let value =
            if is_extreme { random.pick(&[low, high, 0_f64.clamp(low, high)]) } else { low + share * (high - low) };
        value.to_bits().into()
    }

    pub fn write(self, value: i128, place: &mut [u8]) {
        let is_single = self.class == Class::Float && self.bytes == 4;
        let bits = if is_single { (f64::from_bits(value as u64) as f32).to_bits().into() } else { value as u64 };
        place[..self.bytes].copy_from_slice(&bits.to_le_bytes()[..self.bytes]);
        if cfg!(target_endian = "big") {
            place[..self.bytes].reverse();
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
            Class::Float if self.bytes == 4 => f64::from(f32::from_bits(bits as u32)).to_bits().into(),
            Class::Signed => ((bits << unused) as i64 >> unused).into(),
            _ => bits.into(),
        }
    }

    fn magnitude(self, value: i128) -> f64 {
        if self.class == Class::Float { f64::from_bits(value as u64) } else { value as f64 }
    }

    pub fn show(self, value: i128) -> String {
        match self.class {
            Class::Float if self.bytes == 4 => format!("{:?}", self.magnitude(value) as f32),
            Class::Float => format!("{:?}", self.magnitude(value)),
            _ => format!("{value}"),
        }
    }

    pub fn agree(self, got: i128, wanted: i128, tolerance: f64) -> bool {
        if got == wanted || (self.class != Class::Float && tolerance == 0.0) {
            return got == wanted;
        }
        let (got, wanted) = (self.magnitude(got), self.magnitude(wanted));
        let is_close = wanted.is_finite() && (got - wanted).abs() <= tolerance * wanted.abs().max(1.0);
        is_close || (got.is_nan() && wanted.is_nan())
    }
}

/// A quick "yes" for the commonest outputs; [`Number::agree`] has the last word on the rest. Tests are not optimised
/// and often emulated, so this avoids iterators and most calls.
pub fn singles_are_close(mut got: &[u8], mut wanted: &[u8], tolerance: f64) -> bool {
    while let ([a, b, c, d, more_got @ ..], [e, f, g, h, more_wanted @ ..]) = (got, wanted) {
        let (found, expected) =
            (f32::from_ne_bytes([*a, *b, *c, *d]) as f64, f32::from_ne_bytes([*e, *f, *g, *h]) as f64);
        let size = if expected < 0.0 { -expected } else { expected };
        let allowed = if size > 1.0 { tolerance * size } else { tolerance };
        if !(found - expected <= allowed && expected - found <= allowed && size < f64::INFINITY) {
            return false;
        }
        (got, wanted) = (more_got, more_wanted);
    }
    true
}
