//! The vector kernels beside a copy that moves as many bytes, which is the most that memory allows.

use anyhow::Result;
use harness::{Bench, OURS};
use kernwright_kernels as ours;
use kernwright_runtime::{Buffer, DeviceKind, Queue};

use crate::{contender, floats};

/// Rows and their length. The first is 256 MiB, which no cache holds.
const SHAPES: [(usize, usize); 7] =
    [(65_536, 1024), (4096, 4096), (524_288, 64), (16_384, 1001), (1, 4096), (1, 131_072), (32, 131_072)];
/// Those in which moving the data, and not the launch, takes the time.
const LARGE_SHAPES: [&str; 4] = ["65536x1024", "4096x4096", "524288x64", "16384x1001"];
const MOST_ELEMENTS_ON_A_CPU: usize = 1 << 22;
const EPSILON: f32 = 1e-5;
const CALLS: usize = 10;

type OnCpu<'a> = &'a dyn Fn(&mut [f32]);
type Launch<'a> = &'a dyn Fn(&mut Buffer<f32>) -> kernwright_runtime::Result<()>;

/// Each operation's name starts with `prefix`.
pub fn run(bench: &mut Bench, queue: &Queue, prefix: &str) -> Result<()> {
    let ops = ["softmax", "layer_norm", "rms_norm", "gelu", "dot_f32"].map(|op| format!("{prefix}{op}"));
    if !ops.iter().any(|op| bench.wants(op)) {
        return Ok(());
    }
    let is_gpu = queue.device().kind()? == DeviceKind::Gpu;
    if is_gpu {
        ops.iter().for_each(|op| bench.goal_at(op, &LARGE_SHAPES, "copy", 0.85));
    }
    for (rows, n) in SHAPES.into_iter().filter(|(rows, n)| is_gpu || rows * n <= MOST_ELEMENTS_ON_A_CPU) {
        at_shape(bench, queue, &ops, rows, n)?;
    }
    Ok(())
}

/// Each kernel reads one buffer and writes another, as the copy does; `dot_f32` reads two.
fn at_shape(bench: &mut Bench, queue: &Queue, ops: &[String; 5], rows: usize, n: usize) -> Result<()> {
    let (x, gamma) = (floats(bench.seed(), rows * n), floats(!bench.seed(), n));
    let (on_device, other, gammas) = (&queue.upload(&x)?, &queue.upload(&x)?, &queue.upload(&gamma)?);
    let mut spare: Buffer<f32> = queue.zeros(x.len())?;
    let mut compare = |op: &str, length: usize, tolerance: f64, on_cpu: OnCpu, launch: Launch| -> Result<()> {
        if !bench.wants(op) {
            return Ok(());
        }
        let mut expected = vec![0.0; length];
        on_cpu(&mut expected);
        // The copy is a yardstick, and has no answer to check.
        let copy = contender("copy", queue, length, CALLS, |_| queue.copy(on_device, &mut spare))?;
        let ours = contender(OURS, queue, length, CALLS, launch)?;
        bench.case(op, format!("{rows}x{n}"), &expected, tolerance).with([ours, copy.within(f64::INFINITY)]).run();
        Ok(())
    };
    let [softmax, layer_norm, rms_norm, gelu, dot] = ops;
    // Its outputs are about 1 / n.
    compare(softmax, x.len(), 1e-3 / n as f64, &|y| ours::softmax(rows, n, 1.0, &x, y), &|y| {
        ours::softmax::launch(queue, rows, n, 1.0, on_device, y)
    })?;
    compare(layer_norm, x.len(), 1e-4, &|y| ours::layer_norm(rows, n, EPSILON, &x, &gamma, &gamma, y), &|y| {
        ours::layer_norm::launch(queue, rows, n, EPSILON, on_device, gammas, gammas, y)
    })?;
    compare(rms_norm, x.len(), 1e-4, &|y| ours::rms_norm(rows, n, EPSILON, &x, &gamma, y), &|y| {
        ours::rms_norm::launch(queue, rows, n, EPSILON, on_device, gammas, y)
    })?;
    compare(gelu, x.len(), 1e-4, &|y| ours::gelu(&x, y), &|y| ours::gelu::launch(queue, on_device, y))?;
    let exact_dot = |sum: &mut [f32]| sum[0] = x.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() as f32;
    compare(dot, 1, 1e-4, &exact_dot, &|sum| ours::dot_f32::launch(queue, on_device, other, sum))
}
