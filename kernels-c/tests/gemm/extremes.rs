//! Values at the ends of their types, and values that are not numbers.

use kernwright_kernels::*;

use crate::through_views;

#[test]
fn the_largest_byte_products_do_not_saturate() {
    let shape @ (m, n, k) = (2, 3, 32_768);
    for (input, input_zero, weight) in [(-128, 0, -128), (127, -128, -128), (-128, 127, -128), (127, -128, 127)] {
        let sum = (i32::from(input) - i32::from(input_zero)) * i32::from(weight) * k as i32;
        // The bias cancels all but 5, so that one wrong unit shows.
        let requantize = Requantize { bias: Some(&[5 - sum; 3]), input_zero, ..Requantize::new(&[1.0; 3]) };
        for variant in pack_i8::variants() {
            let weights = variant.call(n, k, true, &vec![weight; n * k]);
            let c = through_views(shape, &vec![input; m * k], |a, c| gemm_i8(a, &weights, requantize, c));
            assert_eq!(c, [5; 6], "{}: {input} x {weight}", variant.name());
        }
    }
}

#[test]
fn requantizing_rounds_ties_to_even_and_saturates() {
    const N: usize = 42;
    let scales = [0.5, 1.5, -2.5, 1e30, -1e30, f32::INFINITY].repeat(N / 6);
    for variant in pack_i8::variants() {
        let weights = variant.call(N, 1, true, &[1; N]);
        let requantize = Requantize { output_zero: -3, ..Requantize::new(&scales) };
        let c = through_views((1, N, 1), &[1], |a, c| gemm_i8(a, &weights, requantize, c));
        assert_eq!(c, [-3, -1, -5, 127, -128, 127].repeat(N / 6), "{}", variant.name());
    }
}

type Product = Box<dyn Fn(Matrix<f32>, Finish, MatrixMut<f32>)>;

/// Each quantising product on each variant, with 3 outputs whose 64 weights are all 7.
fn quantizing_products() -> Vec<(String, Product)> {
    let mut products = Vec::<(String, Product)>::new();
    for variant in pack_q4::variants() {
        let weights = variant.call(3, 64, &[BlockQ4 { scale: 0x3c00, nibbles: [0xff; 16] }; 6]);
        products
            .push((format!("q4 {}", variant.name()), Box::new(move |a, finish, c| gemm_q4(a, &weights, finish, c))));
    }
    for variant in pack_i8::variants() {
        let weights = variant.call(3, 64, true, &[7; 3 * 64]);
        let product =
            move |a: Matrix<f32>, finish: Finish, c: MatrixMut<f32>| gemm_i8_f32(a, &weights, &[1.0; 3], finish, c);
        products.push((format!("i8 {}", variant.name()), Box::new(product)));
    }
    products
}

#[test]
fn activations_of_any_size_keep_their_precision() {
    for (name, product) in quantizing_products() {
        for x in [0.0, 1e-30, -1.0, 1.0, 1e30, f32::MIN_POSITIVE] {
            let c = through_views((1, 3, 64), &[x; 64], |a, c| product(a, Finish::default(), c));
            let near = |y: &f32| (y - x * 448.0).abs() <= (x * 448e-6).abs() + 1e-34;
            assert!(c.iter().all(near), "{name}: {c:?} for {x}");
        }
    }
}

#[test]
fn an_activation_that_is_not_finite_makes_only_its_row_nan() {
    for (name, product) in quantizing_products() {
        for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            for (place, activation) in [(0, Activation::None), (21, Activation::Relu), (63, Activation::Gelu)] {
                let mut a = [1.0; 3 * 64];
                a[64 + place] = bad;
                let c = through_views((3, 3, 64), &a, |a, c| product(a, Finish { bias: None, activation }, c));
                let right = |(at, y): (usize, &f32)| if at / 3 == 1 { y.is_nan() } else { (y - 448.0).abs() < 1e-3 };
                assert!(c.iter().enumerate().all(right), "{name}: {c:?} for {bad} at {place}");
            }
        }
    }
}

#[test]
fn floats_follow_ieee_arithmetic() {
    let (infinity, relu) = (f32::INFINITY, Finish { bias: None, activation: Activation::Relu });
    for variant in pack_f32::variants() {
        let weights = variant.call(3, 1, true, &[1.0, -1.0, 0.0]);
        let c = through_views((3, 3, 1), &[infinity, f32::NAN, 2.0], |a, c| gemm_f32(a, &weights, relu, c));
        assert!(c[..2] == [infinity, 0.0] && c[2..6].iter().all(|y| y.is_nan()), "{}: {c:?}", variant.name());
        assert_eq!(c[6..], [2.0, 0.0, 0.0]);
    }
}

#[test]
fn subnormal_and_infinite_weight_scales_are_read() {
    let blocks = [0x0001, 0x83ff, 0x7c00].map(|scale| BlockQ4 { scale, nibbles: [0x99; 16] });
    for variant in pack_q4::variants() {
        let weights = variant.call(3, 32, &blocks);
        let c = through_views((1, 3, 32), &[524_288.0; 32], |a, c| gemm_q4(a, &weights, Finish::default(), c));
        assert_eq!(
            c.iter().map(|y| y.round()).collect::<Vec<_>>(),
            [1.0, -1023.0, f32::INFINITY],
            "{}",
            variant.name()
        );
    }
}
