//! What the generated device tests do not reach, in every case of each launch: inputs that span many work-groups, a
//! large mean, masks and NaN.

use std::sync::Mutex;

use kernwright_kernels::device::{Band, Finish, Matrix, MatrixMut};
use kernwright_kernels::{self as kernels, Activation, Layout};
use kernwright_runtime::{Buffer, ErrorKind, Kernel, Queue, Result};

/// Runs `test` on each device, once for each case of `kernel` that takes its calls and fits the device.
fn in_each_case(kernel: &'static Kernel, test: impl Fn(&Queue) -> Result<()>) {
    // Oclgrind aborts if two threads launch at once.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    for device in crate::backend::devices().unwrap() {
        let (queue, mut passed) = (device.queue().unwrap(), 0);
        for case in kernel.code_for(device.processor()).unwrap().cases {
            println!("{} in `{}` on {device}", kernel.name, case.name);
            match test(&queue.with_case(kernel.name, case.name)) {
                Ok(()) => passed += 1,
                Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::TooLarge) => {}
                Err(error) => panic!("{error}"),
            }
        }
        assert!(passed > 0);
    }
}

fn floats(n: usize, centre: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(n as u64);
    (0..n).map(|_| centre + 4.0 * random.f32() - 2.0).collect()
}

/// Compares what `launch` leaves in a buffer of `n` floats with what `cpu` does.
#[track_caller]
fn agree(
    kernel: &'static Kernel,
    n: usize,
    cpu: impl Fn(&mut [f32]),
    launch: impl Fn(&Queue, &mut Buffer<f32>) -> Result<()>,
) {
    let mut wanted = vec![0.0; n];
    cpu(&mut wanted);
    in_each_case(kernel, |queue| {
        let mut got = queue.zeros(n)?;
        launch(queue, &mut got)?;
        for (at, (got, &wanted)) in queue.download(&got)?.into_iter().zip(&wanted).enumerate() {
            // A long row's softmax is small everywhere.
            let bound = if kernel.name == "softmax" { 2e-4 * wanted } else { 1e-5 * wanted.abs().max(2.0) };
            let close = wanted.is_finite() && (got - wanted).abs() <= bound;
            assert!(close || got == wanted || got.is_nan() && wanted.is_nan(), "element {at} is {got}, not {wanted}");
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs a device"]
fn long_float_vectors_agree_with_the_cpu() {
    let mut x = floats(20_011, 0.0);
    agree(
        &kernels::dot_f32::KERNEL,
        1,
        |sum| sum[0] = kernels::dot_f32(&x, &x),
        |queue, sum| kernels::dot_f32::launch(queue, &queue.upload(&x)?, &queue.upload(&x)?, sum),
    );
    x[..3].copy_from_slice(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]);
    let gelu = |queue: &Queue, y: &mut Buffer<f32>| kernels::gelu::launch(queue, &queue.upload(&x)?, y);
    agree(&kernels::gelu::KERNEL, x.len(), |y| kernels::gelu(&x, y), gelu);
    agree(
        &kernels::add_f32::KERNEL,
        x.len(),
        |z| kernels::add_f32(&x, &x, z),
        |queue, z| kernels::add_f32::launch(queue, &queue.upload(&x)?, &queue.upload(&x)?, z),
    );
}

#[test]
#[ignore = "needs a device"]
fn long_byte_vectors_are_exact() {
    let x = floats(20_011, 0.0);
    let (mut q, mut doubled) = (vec![0; x.len()], vec![0; x.len()]);
    let scale = kernels::quantize(&x, &mut q);
    kernels::saturating_add_i8(&q, &q, &mut doubled);
    in_each_case(&kernels::quantize::KERNEL, |queue| {
        let (mut steps, mut step) = (queue.zeros(x.len())?, queue.zeros(1)?);
        kernels::quantize::launch(queue, &queue.upload(&x)?, &mut steps, &mut step)?;
        assert!(queue.download(&step)? == [scale] && queue.download(&steps)? == q);
        Ok(())
    });
    in_each_case(&kernels::saturating_add_i8::KERNEL, |queue| {
        let (steps, mut sums) = (queue.upload(&q)?, queue.zeros(x.len())?);
        kernels::saturating_add_i8::launch(queue, &steps, &steps, &mut sums)?;
        assert!(queue.download(&sums)? == doubled);
        Ok(())
    });
    // Each total carries into the upper half of its 64 bits.
    in_each_case(&kernels::dot_i8::KERNEL, |queue| {
        let (least, mut total) = (queue.upload(&vec![i8::MIN; 270_001])?, queue.zeros(1)?);
        kernels::dot_i8::launch(queue, &least, &least, &mut total)?;
        assert_eq!(queue.download(&total)?, [270_001 * 128 * 128]);
        kernels::dot_i8::launch(queue, least.slice(..9000)?, &queue.upload(&[3; 9000])?, &mut total)?;
        assert_eq!(queue.download(&total)?, [-9000 * 128 * 3]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a device"]
fn steps_are_exact_at_every_magnitude() {
    let mut random = fastrand::Rng::with_seed(1);
    let x: Vec<f32> = (0..2000).map(|_| f32::from_bits(random.u32(..0x7f80_0000))).collect();
    let (mut q, mut scales) = (vec![0; x.len()], vec![0.0; x.len()]);
    kernels::quantize_rows(x.len(), 1, &x, &mut q, &mut scales);
    for device in crate::backend::devices().unwrap().iter().filter(|device| !device.name().starts_with("Oclgrind")) {
        let queue = device.queue().unwrap();
        let (mut steps, mut sizes) = (queue.zeros(x.len()).unwrap(), queue.zeros(x.len()).unwrap());
        kernels::quantize_rows::launch(&queue, x.len(), 1, &queue.upload(&x).unwrap(), &mut steps, &mut sizes).unwrap();
        assert!(queue.download(&sizes).unwrap() == scales && queue.download(&steps).unwrap() == q, "{device}");
    }
}

/// Rows that are plain, have a large mean, are masked but for their end, and hold NaN.
fn rows_agree(n: usize, rows: usize) {
    let mut x = [floats(n, 0.0), floats(n, 1e6), floats(2 * n, 0.0)].concat();
    x[2 * n..3 * n - 9].fill(f32::NEG_INFINITY);
    x[4 * n - 5] = f32::NAN;
    let (x, gamma) = (&x[..rows * n], floats(n, 0.5));
    let on = |queue: &Queue| Ok((queue.upload(x)?, queue.upload(&gamma)?));
    agree(
        &kernels::softmax::KERNEL,
        x.len(),
        |y| kernels::softmax(rows, n, 1.0, x, y),
        |queue, y| kernels::softmax::launch(queue, rows, n, 1.0, &on(queue)?.0, y),
    );
    agree(
        &kernels::layer_norm::KERNEL,
        x.len(),
        |y| kernels::layer_norm(rows, n, 1e-5, x, &gamma, &gamma, y),
        |queue, y| on(queue).and_then(|(x, g)| kernels::layer_norm::launch(queue, rows, n, 1e-5, &x, &g, &g, y)),
    );
    agree(
        &kernels::rms_norm::KERNEL,
        x.len(),
        |y| kernels::rms_norm(rows, n, 1e-5, x, &gamma, y),
        |queue, y| on(queue).and_then(|(x, g)| kernels::rms_norm::launch(queue, rows, n, 1e-5, &x, &g, y)),
    );
}

#[test]
#[ignore = "needs a device"]
fn rows_with_a_large_mean_a_mask_or_nan_agree_with_the_cpu() {
    rows_agree(61, 4);
    rows_agree(8200, 4);
    // What fills up the last run must stay out of the sum at any scale.
    for (n, scale) in [(61, 0.0), (61, -0.5), (4100, 0.0), (4100, -0.5)] {
        let x = floats(n, 0.0);
        let launch =
            |queue: &Queue, y: &mut Buffer<f32>| kernels::softmax::launch(queue, 1, n, scale, &queue.upload(&x)?, y);
        agree(&kernels::softmax::KERNEL, n, |y| kernels::softmax(1, n, scale, &x, y), launch);
    }
}

#[test]
#[ignore = "needs a device, and is too long for an interpreter"]
fn huge_rows_whose_groups_take_several_runs_agree_with_the_cpu() {
    rows_agree((1 << 20) + 4200, 2);
}

#[test]
#[ignore = "needs a device"]
fn products_of_several_tiles_or_slices_agree_with_the_cpu() {
    // The first has rows that no quad can load, and the second has whole slices and a part.
    for (m, n, k) in [(131, 139, 9), (33, 72, 36), (1, 517, 70), (13, 40, 70)] {
        let (a, b) = (floats(m * k, 0.0), floats(k * n, 0.0));
        let launch = |queue: &Queue, c: &mut Buffer<f32>| {
            let weights = kernels::pack_f32::launch(queue, n, k, Layout::RowPerInput, &queue.upload(&b)?)?;
            let (a, finish) = (queue.upload(&a)?, Finish::default());
            kernels::gemm_f32::launch(queue, Matrix::new(m, k, &a), &weights, finish, MatrixMut::new(m, n, c))
        };
        agree(&kernels::gemm_f32::KERNEL, m * n, |c| kernels::matmul_f32(m, n, k, &a, &b, c), launch);
    }
}

#[test]
#[ignore = "needs a device"]
fn a_launch_takes_a_band_a_bias_and_an_activation_as_the_cpu_does() {
    let (m, n, k, activation) = (3, 70, 5, Activation::Relu);
    let (a, b, bias) = (floats(m * k, 0.0), floats(k * n, 0.0), floats(n, 0.0));
    let cpu = |c: &mut [f32]| {
        let (weights, finish) =
            (kernels::pack_f32(n, k, Layout::RowPerOutput, &b), kernels::Finish { bias: Some(&bias), activation });
        kernels::gemm_f32(
            kernels::Matrix::new(m, k, &a),
            weights.band(32..n),
            finish,
            kernels::MatrixMut::new(m, n - 32, c),
        );
    };
    agree(&kernels::gemm_f32::KERNEL, m * (n - 32), cpu, |queue, c| {
        let weights = kernels::pack_f32::launch(queue, n, k, Layout::RowPerOutput, &queue.upload(&b)?)?;
        let (a, bias) = (queue.upload(&a)?, queue.upload(&bias)?);
        let mut launch = |k: usize| {
            let (band, finish) = (Band::new(&weights, 32..n), Finish { bias: Some(&bias), activation });
            kernels::gemm_f32::launch(queue, Matrix::new(m, k, &a), band, finish, MatrixMut::new(m, n - 32, &mut *c))
        };
        assert_eq!(launch(4).unwrap_err().to_string(), "`a` has 4 columns, but the other matrix takes 5 inputs");
        launch(k)
    });
}
