//! Products on a device.

use anyhow::Result;
use harness::{Bench, OURS};
use kernwright_kernels::device::{Finish, Matrix, MatrixMut};
use kernwright_kernels::{Layout, gemm_f32, matmul_f32, pack_f32};
use kernwright_runtime::{Buffer, Queue};

use crate::{contender, floats};

/// `m`, `n` and `k`.
pub type Shape = [usize; 3];

/// Enqueues `c = a * b`.
type Multiply<'a> = &'a dyn Fn(Shape, &Buffer<f32>, &Buffer<f32>, &mut Buffer<f32>) -> kernwright_runtime::Result<()>;

/// A library to compare with, which may be of another backend of the same device.
pub struct Peer<'a> {
    pub name: &'a str,
    pub queue: &'a Queue,
    pub multiply: Multiply<'a>,
}

/// Times `gemm_f32` with its weights packed beforehand, and `pack+gemm_f32`, which packs them each time as the peer
/// must. Their names start with `prefix`, and each sample is `calls` of them and one wait.
pub fn compare(bench: &mut Bench, queue: &Queue, prefix: &str, shape: Shape, calls: usize, peer: &Peer) -> Result<()> {
    let [m, n, k] = shape;
    // Over what f32 loses in 4,096 terms, and well under what TF32 does.
    const TOLERANCE: f64 = 1e-3;
    let (a, b) = (floats(bench.seed(), m * k), floats(!bench.seed(), k * n));
    let mut expected = vec![0.0; m * n];
    matmul_f32(m, n, k, &a, &b, &mut expected);
    let (their_a, their_b) = (peer.queue.upload(&a)?, peer.queue.upload(&b)?);
    let (a, b) = (queue.upload(&a)?, queue.upload(&b)?);
    for (op, repack) in [("gemm_f32", false), ("pack+gemm_f32", true)] {
        let mut weights = pack_f32::launch(queue, n, k, Layout::RowPerInput, &b)?;
        let ours = contender(OURS, queue, expected.len(), calls, |c| {
            if repack {
                weights = pack_f32::launch(queue, n, k, Layout::RowPerInput, &b)?;
            }
            gemm_f32::launch(queue, Matrix::new(m, k, &a), &weights, Finish::default(), MatrixMut::new(m, n, c))
        })?;
        let multiply = |c: &mut Buffer<f32>| (peer.multiply)(shape, &their_a, &their_b, c);
        let theirs = contender(peer.name, peer.queue, expected.len(), calls, multiply)?;
        bench.case(&format!("{prefix}{op}"), format!("{m}x{n}x{k}"), &expected, TOLERANCE).with([ours, theirs]).run();
    }
    Ok(())
}

/// Whether the command line selects either product.
pub fn is_wanted(bench: &Bench, prefix: &str) -> bool {
    bench.wants(&format!("{prefix}gemm_f32")) || bench.wants(&format!("{prefix}pack+gemm_f32"))
}
