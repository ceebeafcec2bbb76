//! The matrix products on rayon's threads. Their results equal those of one thread, bit for bit.

use alloc::vec;
use core::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{BAND_COLUMNS, Band, Finish, Matrix, MatrixMut, Requantize, check_shapes};
use crate::generated::{WeightsF32, WeightsI8, WeightsQ4};

/// A task with fewer float multiplications than this takes less time than handing it to a thread.
const LEAST_FLOAT_WORK: usize = 1 << 20;
/// The same for integers, which are multiplied faster.
const LEAST_INTEGER_WORK: usize = 3 << 20;
/// Reading the weights takes about as long as multiplying this many rows by them.
const ROWS_OF_A_READ: usize = 3;
/// About what it costs a thread to sleep and be woken.
const LONGEST_SPIN: Duration = Duration::from_micros(50);
/// A task with fewer rows than this would spend its time reading all the weights.
const LEAST_ROWS: usize = 32;

/// [`gemm_f32`](crate::gemm_f32()) on the current thread pool.
#[track_caller]
pub fn gemm_f32(a: Matrix<f32>, weights: &WeightsF32, finish: Finish, c: MatrixMut<f32>) {
    share_out(a, weights.into(), c, LEAST_FLOAT_WORK, |a, band, c| super::gemm_f32(a, band, finish, c));
}

/// [`gemm_q4`](crate::gemm_q4()) on the current thread pool.
#[track_caller]
pub fn gemm_q4(a: Matrix<f32>, weights: &WeightsQ4, finish: Finish, c: MatrixMut<f32>) {
    share_out(a, weights.into(), c, LEAST_INTEGER_WORK, |a, band, c| super::gemm_q4(a, band, finish, c));
}

/// [`gemm_i8_f32`](crate::gemm_i8_f32()) on the current thread pool.
#[track_caller]
pub fn gemm_i8_f32(a: Matrix<f32>, weights: &WeightsI8, scales: &[f32], finish: Finish, c: MatrixMut<f32>) {
    share_out(a, weights.into(), c, LEAST_INTEGER_WORK, |a, band, c| super::gemm_i8_f32(a, band, scales, finish, c));
}

/// [`gemm_i8`](crate::gemm_i8()) on the current thread pool.
#[track_caller]
pub fn gemm_i8(a: Matrix<i8>, weights: &WeightsI8, requantize: Requantize, c: MatrixMut<i8>) {
    share_out(a, weights.into(), c, LEAST_INTEGER_WORK, |a, band, c| super::gemm_i8(a, band, requantize, c));
}

#[track_caller]
fn share_out<T: Copy + Default + Send + Sync, W: Sync>(
    a: Matrix<T>,
    band: Band<W>,
    mut c: MatrixMut<T>,
    least_work: usize,
    product: impl Fn(Matrix<T>, Band<W>, MatrixMut<T>) + Sync,
) {
    check_shapes(a.shape, band.k, band.n, c.shape);
    let (m, n, k) = (a.shape.rows, band.n, band.k);
    let work = m.max(ROWS_OF_A_READ).saturating_mul(n).saturating_mul(k);
    let tasks = rayon::current_num_threads().min(work / least_work);
    if tasks <= 1 || m == 0 {
        product(a, band, c);
    } else if m >= tasks * LEAST_ROWS || n < tasks * BAND_COLUMNS {
        let height = m.div_ceil(tasks);
        let MatrixMut { shape, data } = c.part(0..m, 0..n);
        run_tasks(data, height.saturating_mul(shape.stride), |task, data| {
            let rows = task * height..m.min((task + 1) * height);
            product(a.part(rows.clone(), 0..k), band, MatrixMut::strided(rows.len(), n, shape.stride, data));
        });
    } else {
        // Bands of `c` interleave, and so cannot be borrowed apart. Each is computed aside and copied in.
        let width = n.div_ceil(tasks).next_multiple_of(BAND_COLUMNS);
        let mut aside = vec![T::default(); m * n];
        run_tasks(&mut aside, m * width, |task, data| {
            let (first, count) = (task * width, data.len() / m);
            product(a, band.narrow(first..first + count), MatrixMut::new(m, count, data));
        });
        for (task, data) in aside.chunks(m * width).enumerate() {
            for (i, row) in data.chunks(data.len() / m).enumerate() {
                c.data[i * c.shape.stride + task * width..][..row.len()].copy_from_slice(row);
            }
        }
    }
}

/// Runs `task` on each chunk of `data`, with its index. This thread takes the first, and the pool takes the others.
fn run_tasks<T: Send>(data: &mut [T], chunk_length: usize, task: impl Fn(usize, &mut [T]) + Sync) {
    let (first, rest) = data.split_at_mut(chunk_length.min(data.len()));
    let (task, unfinished) = (&task, &AtomicUsize::new(rest.len().div_ceil(chunk_length)));
    rayon::in_place_scope(|scope| {
        for (index, chunk) in rest.chunks_mut(chunk_length).enumerate() {
            scope.spawn(move |_| {
                task(index + 1, chunk);
                unfinished.fetch_sub(1, Ordering::Relaxed);
            });
        }
        task(0, first);
        // Outside the pool, the end of the scope would put this thread to sleep, just as the others finish.
        if rayon::current_thread_index().is_none() {
            let start = Instant::now();
            while unfinished.load(Ordering::Relaxed) > 0 && start.elapsed() < LONGEST_SPIN {
                core::hint::spin_loop();
            }
        }
    });
}
