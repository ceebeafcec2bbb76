//! Square products on a device.

use anyhow::Result;
use harness::{Bench, OURS};
use kernwright_kernels::device::{Finish, Matrix, MatrixMut};
use kernwright_kernels::{Layout, gemm_f32, matmul_f32, pack_f32};
use kernwright_runtime::{Buffer, Queue};

use crate::{contender, floats};

/// Times `gemm_f32` with its weights packed beforehand, and `pack+gemm_f32`, which packs them each time as the peer must.
/// `multiply` enqueues the peer's `c = a * b`.
pub fn compare(
    bench: &mut Bench,
    queue: &Queue,
    size: usize,
    peer: &str,
    multiply: impl Fn(&Buffer<f32>, &Buffer<f32>, &mut Buffer<f32>) -> kernwright_runtime::Result<()>,
) -> Result<()> {
    let (a, b) = (floats(bench.seed(), size * size), floats(!bench.seed(), size * size));
    let mut expected = vec![0.0; size * size];
    matmul_f32(size, size, size, &a, &b, &mut expected);
    let (a, b) = (queue.upload(&a)?, queue.upload(&b)?);
    for (op, repack) in [("gemm_f32", false), ("pack+gemm_f32", true)] {
        let mut weights = pack_f32::launch(queue, size, size, Layout::RowPerInput, &b)?;
        let ours = contender(OURS, queue, expected.len(), 1, |c| {
            if repack {
                weights = pack_f32::launch(queue, size, size, Layout::RowPerInput, &b)?;
            }
            gemm_f32::launch(
                queue,
                Matrix::new(size, size, &a),
                &weights,
                Finish::default(),
                MatrixMut::new(size, size, c),
            )
        })?;
        let peer = contender(peer, queue, expected.len(), 1, |c| multiply(&a, &b, c))?;
        bench.case(op, format!("{size}x{size}x{size}"), &expected, 5e-4).with([ours, peer]).run();
    }
    Ok(())
}
