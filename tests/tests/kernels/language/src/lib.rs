//! Uses every form of the language.
#![deny(unsafe_op_in_unsafe_fn, rust_2018_idioms, clippy::undocumented_unsafe_blocks)]

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct OwnPair {
    pub first: u16,
    pub second: i16,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Brain(u16);

impl Brain {
    fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    fn to_bits(self) -> u16 {
        self.0
    }
}

fn clamp_plain(x: &[f16], limit: Option<&[f16]>, y: &mut [f16]) {
    assert!(x.len() != 1 || x[0].to_bits() != 0x7bff, "a panic in Rust");
    y.copy_from_slice(x);
    for (y, limit) in y.iter_mut().zip(limit.unwrap_or(&[])) {
        if *y > *limit {
            *y = *limit;
        }
    }
}

#[allow(dead_code)]
fn apply_plain(p: &Params, x: &[f32], total: &mut f64, count: Option<&mut u32>) {
    for x in x {
        *total += if p.relu && *x < 0.0 { 0.0 } else { f64::from(x * p.scale) };
    }
    if let Some(count) = count {
        *count = x.len() as u32;
    }
}

#[allow(dead_code)]
fn combine_plain(mode: Mode, sign: Sign, twice: bool, a: i16, b: i16) -> i32 {
    let b = match mode {
        Mode::Add => i32::from(b),
        Mode::Subtract => -i32::from(b),
        Mode::None => 0,
    };
    (i32::from(a) + b) * sign as i32 * (1 + i32::from(twice))
}

#[allow(clippy::too_many_arguments)]
#[rustfmt::skip]
fn by_value_plain(
    a: Point, b: Mixed, c: OwnPair, p: Params, d: u8, e: f32, f: i64, g: Point, h: Mixed, i: Point, j: Point, k: i16,
    l: u32, m: u8, n: f64,
) -> Mixed {
    let floats = [a.z.into(), b.mean, p.scale.into(), e.into(), g.y.into(), h.mean, i.x.into(), j.z.into(), n];
    Mixed {
        count: b.count ^ h.count ^ i32::from(c.second) ^ i32::from(k) ^ f as i32 ^ l as i32,
        small: h.small ^ d ^ m ^ u8::from(p.relu),
        mean: floats[1..].iter().fold(floats[0], |sum, next| sum + next),
    }
}

fn centre_plain(shape: Shape, a: Point) -> Point {
    Point { x: a.z, y: (shape.rows as usize % 7 + shape.columns % 5) as f32, z: a.y }
}

fn sad_plain<const W: usize, const H: usize>(stride: isize, a: &[u8], b: &[u8]) -> u32 {
    let row = |y: usize| &a[if stride < 0 { H - 1 - y } else { y } * stride.unsigned_abs()..][..W];
    (0..H).flat_map(row).zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::MaybeUninit;

    const VERDICT: Verdict = Verdict { is_fine: false, signs: [Sign::Plus; 2] };

    #[test]
    fn every_half_float_goes_to_f32_and_back() {
        for bits in 0..=u16::MAX {
            let value = f16::from_bits(bits).to_f32();
            assert!(value.is_nan() && bits & 0x7fff > 0x7c00 || f16::from_f32(value).to_bits() == bits);
        }
        let rounded = [1.0 + 1.0 / 2048.0, 1.0 + 3.0 / 2048.0, 65519.0, 65520.0, 2.9e-8, 3e-8, -1e-30, f32::NAN];
        assert_eq!(rounded.map(|value| f16::from_f32(value).0), [0x3c00, 0x3c02, 0x7bff, 0x7c00, 0, 1, 0x8000, 0x7e00]);
    }

    #[test]
    fn a_call_that_a_variant_cannot_take_goes_to_the_next() {
        for n in [3, 4] {
            let (x, limit, mut y) = ([f16::from_f32(2.0); 5], [f16::from_f32(-1.5); 5], [f16::default(); 5]);
            clamp(&x[..n], Some(&limit[..n]), &mut y[..n]);
            assert!(y[..n] == limit[..n] && y[n] == f16::default());
            clamp(&x[..n], None, &mut y[..n]);
            assert_eq!(y[..n], x[..n]);
        }
        let a: Vec<u8> = (0..80).collect();
        for variant in sad_4x4::variants() {
            for start in 0..16 {
                let top = &[48, 49, 50, 51].map(|value| value + start as u8)[..];
                let b = [top, &[0; 12]].concat();
                assert_eq!(variant.call(-16, &a[start..start + 52], &b), 210 + 12 * start as u32);
            }
        }
    }

    #[test]
    fn a_program_can_choose_the_variant() {
        assert!(sad_16x4::variant("hvx").is_none());
        sad_16x4::select(sad_16x4::variant("portable").unwrap());
        assert_eq!((sad_16x4::selected().name(), sad_16x4(16, &[1; 64], &[3; 64])), ("portable", 128));
    }

    #[test]
    fn values_arrive_as_they_were_sent() {
        let mut y = [MaybeUninit::uninit(); 2];
        assert_eq!(widen(&[Brain(0x3f80), Brain(0xc000)], Brain(0x8000), &mut y).to_f32(), -1.0);
        // SAFETY: the kernel writes every element.
        assert_eq!(y.map(|y| unsafe { y.assume_init() }), [1.0, -2.0]);

        let p = Params { shape: Shape { rows: 1, columns: 2 }, relu: true, scale: 2.0, mode: Mode::Add };
        for variant in apply::variants() {
            let (mut total, mut count) = (1.0, 0);
            variant.call(&p, &[3.0, -1.0], &mut total, Some(&mut count));
            variant.call(&p, &[1.0, 1.0], &mut total, None);
            assert_eq!((total, count), (11.0, 2));
        }
        assert!(same::variants().all(|variant| variant.call(p) == p));
        assert!(combine::variants().all(|variant| variant.call(Mode::Subtract, Sign::Minus, true, -100, 70) == 340));

        let (mut place, from) = (0_u32, [7, 8]);
        // SAFETY: both point to four bytes, and the result to the second of `from`.
        assert_eq!((unsafe { *poke((&raw mut place).cast(), from.as_ptr()) }, place), (8, 7));
    }

    #[test]
    fn whatever_c_writes_rust_sees_only_values() {
        let (mut flags, mut verdict) = ([false; 3], VERDICT);
        assert!(scribble(0xff, &mut flags, &mut verdict));
        assert_eq!((flags.map(u8::from), u8::from(verdict.is_fine), verdict.signs), ([1; 3], 1, [Sign::Minus; 2]));

        let call = std::panic::AssertUnwindSafe(|| scribble(7, &mut flags, &mut verdict));
        let message = *std::panic::catch_unwind(call).unwrap_err().downcast::<String>().unwrap();
        assert_eq!(message, "scribble: it put 0x7 in `verdict`, which is no value of the enum");
        assert_eq!((flags.map(u8::from), verdict.signs.map(|sign| sign as i8)), ([1; 3], [-1; 2]));
    }

    #[test]
    fn wrong_calls_panic() {
        let p =
            Params { shape: Shape { rows: 2, columns: usize::MAX / 2 + 1 }, relu: false, scale: 2.0, mode: Mode::None };
        let half = [f16::from_bits(0x7bff)];
        let calls: [(&dyn Fn(), &str); 8] = [
            (&|| apply(&p, &[], &mut 0.0, None), "the length of `x`, `p.shape.rows * p.shape.columns`, overflows"),
            (&|| apply(&Params { relu: true, ..p }, &[], &mut 0.0, None), "`p.mode != Mode::None || !p.relu` does not"),
            (&|| clamp(&[], Some(&half), &mut []), "`limit` has 1 elements, but `x.len()` is 0"),
            (&|| clamp(&half, None, &mut [half[0]]), "a panic in Rust"),
            (&|| _ = combine(Mode::Add, Sign::Plus, false, -101, 0), "`a >= -100` does not hold"),
            (&|| _ = combine(Mode::Add, Sign::Plus, false, 0, -50), "`b.abs() < 50 || twice` does not hold"),
            (&|| _ = sad_4x4(-5, &[0; 18], &[0; 16]), "`a` has 18 elements, but `strided(4, 4, stride)` is 19"),
            (&|| _ = sad_4x4(isize::MIN, &[0; 18], &[0; 16]), "`stride.abs() >= 4` does not hold"),
        ];
        for (call, wanted) in calls {
            let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).unwrap_err();
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            assert!(message.unwrap().contains(wanted), "{:?}", message);
        }
    }
}
