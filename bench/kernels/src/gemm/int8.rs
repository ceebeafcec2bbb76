//! `gemm_i8` on bytes from their whole range, with a bias and a scale for each channel.

use fastrand::Rng;
use harness::{Aligned, Bench, Contender};
use kernwright_kernels::{Layout, Matrix, MatrixMut, Requantize, gemm_i8, pack_i8, parallel};

use super::{Series, Shape, reference};
use crate::adapter::{Adapter, Inputs};

pub fn run(bench: &mut Bench, series: &Series, rng: &mut Rng) {
    bench.variant(series.op, gemm_i8::selected().name());
    let mut adapters = Vec::from_iter(Adapter::open(bench, "xnnpack", "xnnpack"));
    if series.cpu.lacks_vnni() {
        bench.skip(&format!("{} by onednn", series.op), "its sums saturate without VNNI");
    } else {
        adapters.extend(Adapter::open(bench, "onednn", "onednn"));
    }

    let threads = series.threads;
    for &shape in series.shapes {
        let Shape { m, n, k } = shape;
        let mut bytes = |length| (0..length).map(|_| rng.i8(..)).collect::<Aligned<i8>>();
        // XNNPACK reads past the end of its input.
        let (a, b) = (&bytes(m * k + 64)[..m * k], &*bytes(n * k));
        let bias: Vec<_> = (0..n).map(|_| rng.i32(-9999..9999)).collect();
        let scales: Vec<_> = (0..n).map(|_| (1.0 + rng.f32()) * 0.004 / (k as f32).sqrt()).collect();
        let requantized =
            |(at, sum): (usize, &f64)| ((*sum as i32 + bias[at % n]) as f32 * scales[at % n]).round_ties_even() as i8;
        let sums = reference(shape, a, |j, p| b[j * k + p].into());
        let expected: Vec<_> = sums.iter().enumerate().map(requantized).collect();

        let weights = pack_i8(n, k, Layout::RowPerOutput, b);
        let requantize = Requantize { bias: Some(&bias), ..Requantize::new(&scales) };
        let inputs = Inputs { shape, a, b, bias_and_scales: Some((&bias, &scales)), threads };
        // SAFETY: these adapters take bytes, m by k with room to spare and n by k, and n biases and scales.
        let peers = adapters.iter().filter_map(|adapter| unsafe { adapter.prepare(bench, &inputs) });
        let peers: Vec<_> = peers.map(|peer| allow_one_step(peer, &expected)).collect();
        let ours = |c: &mut [i8]| {
            let (a, c) = (Matrix::new(m, k, a), MatrixMut::new(m, n, c));
            if threads > 1 {
                parallel::gemm_i8(a, &weights, requantize, c)
            } else {
                gemm_i8(a, &weights, requantize, c)
            }
        };
        series.case(bench, shape, &expected, 0.0, series.cpu.i8_peak).ours(ours).with(peers).run();
    }
}

/// A peer may round its own way. Ours must be exact.
fn allow_one_step<'a>(peer: Contender<'a, i8>, expected: &'a [i8]) -> Contender<'a, i8> {
    peer.fetched(move |c| {
        for (got, &wanted) in c.iter_mut().zip(expected).filter(|(got, wanted)| got.abs_diff(**wanted) == 1) {
            *got = wanted;
        }
    })
}
