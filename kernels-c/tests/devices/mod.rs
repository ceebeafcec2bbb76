//! What the generated device tests do not reach: inputs that span many work-groups, a large mean, and NaN.

use std::sync::Mutex;

use kernwright_kernels::device::{Band, Finish, Matrix, MatrixMut};
use kernwright_kernels::{self as kernels, Activation, Layout};
use kernwright_runtime::{Buffer, Queue, Result};

fn on_each_device(test: impl Fn(&Queue) -> Result<()>) {
    // Oclgrind aborts if two threads launch at once.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let devices = crate::backend::devices().unwrap();
    assert!(!devices.is_empty());
    for device in devices {
        device.queue().and_then(|queue| test(&queue)).unwrap_or_else(|error| panic!("{}: {error}", device.name()));
    }
}

fn floats(n: usize, centre: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(n as u64);
    (0..n).map(|_| centre + 4.0 * random.f32() - 2.0).collect()
}

#[track_caller]
fn agree(
    queue: &Queue,
    n: usize,
    cpu: impl Fn(&mut [f32]),
    launch: impl Fn(&mut Buffer<f32>) -> Result<()>,
) -> Result<()> {
    let (mut wanted, mut got) = (vec![0.0; n], queue.zeros(n)?);
    cpu(&mut wanted);
    launch(&mut got)?;
    for (at, (got, wanted)) in queue.download(&got)?.into_iter().zip(wanted).enumerate() {
        let close = wanted.is_finite() && (got - wanted).abs() <= 1e-5 * wanted.abs().max(1.0);
        let agrees = close || got == wanted || got.is_nan() && wanted.is_nan();
        assert!(agrees, "{}: element {at} is {got}, not {wanted}", queue.device().name());
    }
    Ok(())
}

#[test]
#[ignore = "needs a device"]
fn long_float_vectors_agree_with_the_cpu() {
    let mut x = floats(20_011, 0.0);
    on_each_device(|queue| {
        let d = queue.upload(&x)?;
        agree(queue, 1, |sum| sum[0] = kernels::dot_f32(&x, &x), |sum| kernels::dot_f32::launch(queue, &d, &d, sum))
    });
    x[..3].copy_from_slice(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]);
    on_each_device(|queue| {
        let d = queue.upload(&x)?;
        agree(queue, x.len(), |y| kernels::gelu(&x, y), |y| kernels::gelu::launch(queue, &d, y))?;
        agree(queue, x.len(), |z| kernels::add_f32(&x, &x, z), |z| kernels::add_f32::launch(queue, &d, &d, z))
    });
}

#[test]
#[ignore = "needs a device"]
fn long_byte_vectors_are_exact() {
    let x = floats(20_011, 0.0);
    let (mut q, mut doubled) = (vec![0; x.len()], vec![0; x.len()]);
    let scale = kernels::quantize(&x, &mut q);
    kernels::saturating_add_i8(&q, &q, &mut doubled);
    on_each_device(|queue| {
        let (mut steps, mut sums, mut step) = (queue.zeros(x.len())?, queue.zeros(x.len())?, queue.zeros(1)?);
        kernels::quantize::launch(queue, &queue.upload(&x)?, &mut steps, &mut step)?;
        kernels::saturating_add_i8::launch(queue, &steps, &steps, &mut sums)?;
        assert!(queue.download(&step)? == [scale] && queue.download(&steps)? == q && queue.download(&sums)? == doubled);

        let (least, mut total) = (queue.upload(&vec![i8::MIN; 140_001])?, queue.zeros(1)?);
        kernels::dot_i8::launch(queue, &least, &least, &mut total)?;
        assert_eq!(queue.download(&total)?, [140_001 * 128 * 128]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a device"]
fn rows_with_a_large_mean_a_mask_or_nan_agree_with_the_cpu() {
    let (rows, n) = (4, 1031);
    let mut x = [floats(n, 0.0), floats(n, 1e6), floats(2 * n, 0.0)].concat();
    (x[2 * n + 5], x[3 * n + 700]) = (f32::NEG_INFINITY, f32::NAN);
    let gamma = floats(n, 0.5);
    on_each_device(|queue| {
        let (d, g) = (&queue.upload(&x)?, &queue.upload(&gamma)?);
        let cpu = |y: &mut [f32]| kernels::softmax(rows, n, 1.0, &x, y);
        agree(queue, x.len(), cpu, |y| kernels::softmax::launch(queue, rows, n, 1.0, d, y))?;
        let cpu = |y: &mut [f32]| kernels::layer_norm(rows, n, 1e-5, &x, &gamma, &gamma, y);
        agree(queue, x.len(), cpu, |y| kernels::layer_norm::launch(queue, rows, n, 1e-5, d, g, g, y))?;
        let cpu = |y: &mut [f32]| kernels::rms_norm(rows, n, 1e-5, &x, &gamma, y);
        agree(queue, x.len(), cpu, |y| kernels::rms_norm::launch(queue, rows, n, 1e-5, d, g, y))
    });
}

#[test]
#[ignore = "needs a device"]
fn a_product_of_several_tiles_agrees_with_the_cpu() {
    let (m, n, k) = (131, 139, 19);
    let (a, b) = (floats(m * k, 0.0), floats(k * n, 0.0));
    on_each_device(|queue| {
        let weights = kernels::pack_f32::launch(queue, n, k, Layout::RowPerInput, &queue.upload(&b)?)?;
        let d = queue.upload(&a)?;
        let launch = |c: &mut Buffer<f32>| {
            kernels::gemm_f32::launch(
                queue,
                Matrix::new(m, k, &d),
                &weights,
                Finish::default(),
                MatrixMut::new(m, n, c),
            )
        };
        agree(queue, m * n, |c| kernels::matmul_f32(m, n, k, &a, &b, c), launch)
    });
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
    on_each_device(|queue| {
        let weights = kernels::pack_f32::launch(queue, n, k, Layout::RowPerOutput, &queue.upload(&b)?)?;
        let (a, bias) = (queue.upload(&a)?, queue.upload(&bias)?);
        let launch = |k: usize, c: &mut Buffer<f32>| {
            let (band, finish) = (Band::new(&weights, 32..n), Finish { bias: Some(&bias), activation });
            kernels::gemm_f32::launch(queue, Matrix::new(m, k, &a), band, finish, MatrixMut::new(m, n - 32, c))
        };
        let error = launch(4, &mut queue.zeros(m * n)?).unwrap_err();
        assert_eq!(error.to_string(), "`a` has 4 columns, but the other matrix takes 5 inputs");
        agree(queue, m * (n - 32), cpu, |c| launch(k, c))
    });
}
