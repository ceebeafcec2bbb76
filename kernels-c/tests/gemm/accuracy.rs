//! The error bounds of docs/gemm.md.

use fastrand::Rng;
use kernwright_kernels::*;

use crate::{blocks, bytes, floats, shapes, through_views, transpose};

const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
const ACTIVATIONS: [Activation; 3] = [Activation::None, Activation::Relu, Activation::Gelu];

/// What each output should be, and how far from that it may lie.
struct Expected(Vec<(f64, f64)>);

impl Expected {
    /// `b` has a row for each output. Activations are rounded to 8 bits in runs of `run`, if there is one.
    fn new((m, n, k): (usize, usize, usize), a: &[f32], b: &[f32], run: Option<usize>, finish: Finish) -> Self {
        let mut outputs = Vec::new();
        for row in (0..m).map(|i| &a[i * k..][..k]) {
            let half_step = |run: &[f32]| run.iter().fold(0.0, |most, x| f64::from(x.abs()).max(most)) / 254.0;
            let half_steps: Vec<f64> = run.map(|run| row.chunks(run).map(half_step).collect()).unwrap_or_default();
            for j in 0..n {
                let mut sum = finish.bias.map_or(0.0, |bias| f64::from(bias[j]));
                let (mut size, mut quantizing) = (sum.abs(), 0.0);
                for (p, (&x, &w)) in row.iter().zip(&b[j * k..]).enumerate() {
                    sum += f64::from(x) * f64::from(w);
                    size += f64::from(x * w).abs();
                    quantizing += run.map_or(0.0, |run| half_steps[p / run] * f64::from(w.abs()));
                }
                let bound = quantizing + (k + 8) as f64 * ROUNDING * size;
                outputs.push(match finish.activation {
                    Activation::None => (sum, bound),
                    Activation::Relu => (sum.max(0.0), bound),
                    // GELU's slope is at most 1.13.
                    Activation::Gelu => (sum * libm::erfc(-sum / 2f64.sqrt()) / 2.0, 1.13 * bound + 2e-6),
                });
            }
        }
        Self(outputs)
    }

    #[track_caller]
    fn check(&self, c: &[f32], variant: &str, shape: (usize, usize, usize)) {
        assert_eq!(c.len(), self.0.len());
        for (at, (&got, &(wanted, bound))) in c.iter().zip(&self.0).enumerate() {
            let near = (f64::from(got) - wanted).abs() <= bound;
            assert!(near, "{variant} at {shape:?}: element {at} is {got}, not {wanted} +- {bound}");
        }
    }
}

fn some_finish<'a>(rng: &mut Rng, bias: &'a [f32]) -> Finish<'a> {
    Finish { bias: (rng.u8(..4) > 0).then_some(bias), activation: ACTIVATIONS[rng.usize(..3)] }
}

#[test]
fn packed_floats_are_within_the_bound() {
    let rng = &mut Rng::with_seed(1);
    for shape @ (m, n, k) in shapes(rng) {
        let (a, b, bias) = (floats(rng, m * k), floats(rng, n * k), floats(rng, n));
        let finish = some_finish(rng, &bias);
        let expected = Expected::new(shape, &a, &b, None, finish);
        let mut packed: Vec<_> = pack_f32::variants().map(|variant| variant.call(n, k, true, &b)).collect();
        packed.push(pack_f32(n, k, Layout::RowPerInput, &transpose(n, k, &b)));
        for weights in &packed {
            let c = through_views(shape, &a, |a, c| gemm_f32(a, weights, finish, c));
            expected.check(&c, weights.variant(), shape);
        }
    }
}

#[test]
fn plain_floats_are_within_the_bound() {
    let rng = &mut Rng::with_seed(2);
    for shape @ (m, n, k) in shapes(rng) {
        let (a, by_output) = (floats(rng, m * k), floats(rng, n * k));
        let by_input = transpose(n, k, &by_output);
        let expected = Expected::new(shape, &a, &by_output, None, Finish::default());
        for variant in matmul_f32::variants() {
            let mut c = vec![f32::NAN; m * n];
            variant.call(m, n, k, &a, &by_input, &mut c);
            expected.check(&c, variant.name(), shape);
        }
        let views = [
            (Matrix::new(n, k, &by_output), Layout::RowPerOutput),
            (Matrix::new(k, n, &by_input), Layout::RowPerInput),
        ];
        for (b, layout) in views {
            expected.check(&through_views(shape, &a, |a, c| matmul_f32_strided(a, b, layout, c)), "views", shape);
        }
    }
}

/// Each width and depth has code of its own, and 13 rows are cut into tiles of unequal heights.
#[test]
fn plain_floats_are_exact_at_every_tiny_size() {
    const FENCE: f32 = 0.5;
    let rng = &mut Rng::with_seed(7);
    // Small integers, whose sums are exact in any order.
    let [a, b]: [Vec<f32>; 2] = [(); 2].map(|()| (0..17 * 17).map(|_| f32::from(rng.i8(..))).collect());
    for (n, k) in (1..=17).flat_map(|n| (1..=17).map(move |k| (n, k))) {
        let product: Vec<f32> =
            (0..13 * n).map(|at| (0..k).map(|p| a[at / n * k + p] * b[p * n + at % n]).sum()).collect();
        for m in [0, 1, 2, 3, 4, 5, 6, 13] {
            let expected = [&[FENCE; 16], &product[..m * n], &[FENCE; 16]].concat();
            for variant in matmul_f32::variants() {
                let mut c = vec![FENCE; expected.len()];
                variant.call(m, n, k, &a[..m * k], &b[..k * n], &mut c[16..][..m * n]);
                assert_eq!(c, expected, "{} at {m}x{n}x{k}", variant.name());
            }
        }
    }
}

#[test]
fn four_bit_products_are_within_the_bound() {
    let rng = &mut Rng::with_seed(3);
    for (m, n, k) in shapes(rng) {
        let shape @ (_, _, k) = (m, n, k.next_multiple_of(32));
        let (mut a, blocks, bias) = (floats(rng, m * k), blocks(rng, n * k), floats(rng, n));
        // Blocks of very different sizes, so that one scale cannot pass for another.
        a.iter_mut().enumerate().for_each(|(at, x)| *x *= [1.0, 0.01, 7.0][at / 32 % 3]);
        let b: Vec<f32> = blocks.iter().flat_map(BlockQ4::weights).collect();
        let finish = some_finish(rng, &bias);
        let expected = Expected::new(shape, &a, &b, Some(32), finish);
        for variant in pack_q4::variants() {
            let weights = variant.call(n, k, &blocks);
            expected.check(&through_views(shape, &a, |a, c| gemm_q4(a, &weights, finish, c)), variant.name(), shape);
        }
    }
}

#[test]
fn byte_weights_with_float_inputs_are_within_the_bound() {
    let rng = &mut Rng::with_seed(4);
    for shape @ (m, n, k) in shapes(rng) {
        let (a, b, bias) = (floats(rng, m * k), bytes(rng, n * k), floats(rng, n));
        let scales: Vec<f32> = (0..n).map(|_| f32::from(rng.u8(1..)) / 16384.0).collect();
        let scaled: Vec<f32> = b.iter().enumerate().map(|(at, &w)| f32::from(w) * scales[at / k]).collect();
        let finish = some_finish(rng, &bias);
        let expected = Expected::new(shape, &a, &scaled, Some(k.max(1)), finish);
        for variant in pack_i8::variants() {
            let weights = variant.call(n, k, true, &b);
            let c = through_views(shape, &a, |a, c| gemm_i8_f32(a, &weights, &scales, finish, c));
            expected.check(&c, variant.name(), shape);
        }
    }
}

#[test]
fn byte_products_are_exact() {
    let rng = &mut Rng::with_seed(5);
    for shape @ (m, n, k) in shapes(rng) {
        let (a, b) = (bytes(rng, m * k), bytes(rng, n * k));
        let bias: Vec<i32> = (0..n).map(|_| rng.i32(-9000..9000)).collect();
        let scales: Vec<f32> = floats(rng, n).iter().map(|x| x * 0.02 / (k as f32 + 1.0).sqrt()).collect();
        let (input_zero, output_zero, lowest, highest) = (rng.i8(..), rng.i8(-50..50), rng.i8(..-90), rng.i8(90..));
        let requantize = Requantize { scales: &scales, bias: Some(&bias), input_zero, output_zero, lowest, highest };
        let output = |at: usize| {
            let (i, j) = (at / n, at % n);
            let term = |p| (f64::from(a[i * k + p]) - f64::from(input_zero)) * f64::from(b[j * k + p]);
            let sum = (0..k).map(term).sum::<f64>() + f64::from(bias[j]);
            ((sum as f32 * scales[j]).round_ties_even() + f32::from(output_zero)).clamp(lowest.into(), highest.into())
                as i8
        };
        let expected: Vec<i8> = (0..m * n).map(output).collect();
        let mut packed: Vec<_> = pack_i8::variants().map(|variant| variant.call(n, k, true, &b)).collect();
        packed.push(pack_i8(n, k, Layout::RowPerInput, &transpose(n, k, &b)));
        for weights in &packed {
            let c = through_views(shape, &a, |a, c| gemm_i8(a, weights, requantize, c));
            assert_eq!(c, expected, "{} at {shape:?}", weights.variant());
        }
    }
}

#[test]
fn gguf_bytes_mean_what_the_format_says() {
    // A scale of 0.5; weights 0 to 15 have the nibbles 0 to 15, and weights 16 to 31 have 15 to 0.
    let block: Vec<u8> = [0x00, 0x38].into_iter().chain((0..16).map(|i| i | (15 - i) << 4)).collect();
    let identity: Vec<f32> = (0..32 * 32).map(|at| f32::from(at % 33 == 0)).collect();
    let weights = pack_q4_bytes(1, 32, &block);
    let c = through_views((32, 1, 32), &identity, |a, c| gemm_q4(a, &weights, Finish::default(), c));
    for (got, nibble) in c.into_iter().zip((0..16u8).chain((0..16).rev())) {
        assert!((got - (f32::from(nibble) - 8.0) * 0.5).abs() < 1e-6, "{got} for the nibble {nibble}");
    }
}

#[test]
fn quantized_weights_are_within_a_step() {
    let rng = &mut Rng::with_seed(6);
    for size in [0.0, 1e-3, 1.0, 500_000.0] {
        let weights = std::array::from_fn(|_| (rng.f32() * 2.0 - 1.0) * size);
        let step = weights.iter().fold(0.0, |most: f32, x| most.max(x.abs())) / 8.0;
        for (got, wanted) in BlockQ4::quantize(&weights).weights().into_iter().zip(weights) {
            assert!((got - wanted).abs() <= step * 1.01, "{got} for {wanted}");
        }
    }
    assert!(BlockQ4::quantize(&std::array::from_fn(|i| if i == 3 { f32::NAN } else { 1.0 })).weights()[0].is_nan());
}
