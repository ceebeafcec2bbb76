//! `bench model`: one sentence through all-MiniLM-L6-v2, from token ids to its embedding, on one thread.

#[path = "../../../examples/minilm/tests/support/onnx.rs"]
mod onnx;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use harness::{Bench, median};
use kernwright_kernels::{gemm_f32, gemm_i8_f32, gemm_q4};
use minilm::{Encoder, Precision, Source, Tokenizer, cosine};
use onnx::Onnx;

const PEER: &str = "onnxruntime";
const LENGTHS: [usize; 2] = [16, 128];
const SENTENCES: &str = include_str!("../../../examples/minilm/tests/sentences.txt");
const PROFILED_RUNS: usize = 21;

struct Contest {
    op: &'static str,
    precision: Precision,
    variant: &'static str,
    peer_file: &'static str,
    /// The geometric mean that has been reached with AVX-512, on a Zen 5.
    goal: f64,
    /// Both sides must be this near ONNX Runtime's f32 embedding.
    least_cosine: f64,
}

fn contests() -> [Contest; 3] {
    [
        ("minilm_f32", Precision::F32, gemm_f32::selected().name(), "model.onnx", 1.49, 0.9999),
        ("minilm_i8", Precision::Int8, gemm_i8_f32::selected().name(), "model_quantized.onnx", 1.71, 0.97),
        ("minilm_q4", Precision::Q4, gemm_q4::selected().name(), "model_quantized.onnx", 1.36, 0.9),
    ]
    .map(|(op, precision, variant, peer_file, goal, least_cosine)| Contest {
        op,
        precision,
        variant,
        peer_file,
        goal,
        least_cosine,
    })
}

fn main() -> Result<ExitCode> {
    let mut bench = Bench::pinned("model");
    let environment = onnx::load(&harness::installed("onnxruntime"))?;
    let source = Source::Folder(harness::installed("minilm").join("model"));
    let mut reference = Onnx::open(&environment, &source, "model.onnx")?;
    let text = Tokenizer::load(&source)?.encode(SENTENCES)?.ids;
    let sentences = LENGTHS.map(|tokens| [&text[..tokens - 1], &text[text.len() - 1..]].concat());
    let mut profiles = Vec::new();
    for Contest { op, precision, variant, peer_file, goal, least_cosine } in contests() {
        if !bench.wants(op) {
            continue;
        }
        bench.variant(op, variant);
        if variant.starts_with("avx512") {
            bench.goal(op, PEER, goal);
        }
        bench.floor(op, PEER, 0.9);
        let (mut ours, mut peer) = (Encoder::load(&source, precision)?, Onnx::open(&environment, &source, peer_file)?);
        for ids in &sentences {
            let expected = reference.embed(ids)?;
            let cosines = [cosine(ours.embed(ids)?, &expected), cosine(&peer.embed(ids)?, &expected)];
            ensure!(cosines.iter().all(|&cosine| cosine >= least_cosine), "{op}: the cosines are only {cosines:?}");
            // Unit vectors with that cosine are this far apart.
            let distance = (2.0 - 2.0 * least_cosine).sqrt();
            bench
                .case(op, ids.len(), &expected, distance)
                .ours(|y| y.copy_from_slice(ours.embed(ids).expect("the graph ran before")))
                .peer(PEER, |y| y.copy_from_slice(&peer.embed(ids).expect("the session ran before")))
                .run();
            profiles.push(format!("{op} {}: {}", ids.len(), profile(&mut ours, ids)?));
        }
    }
    eprintln!("\nµs in each kind of node, over all layers:\n{}", profiles.join("\n"));
    Ok(bench.finish())
}

fn profile(encoder: &mut Encoder, ids: &[u32]) -> Result<String> {
    let mut samples = BTreeMap::<String, [f64; PROFILED_RUNS]>::new();
    for run in 0..PROFILED_RUNS {
        for span in encoder.trace(ids)?.spans() {
            // Nodes are named as in `3.up`.
            let kind = match span.kernel {
                Some("gemm_f32" | "gemm_i8_f32" | "gemm_q4" | "attention") => span.name.rsplit('.').next(),
                Some("add_layer_norm") => Some("norms"),
                _ => None,
            };
            samples.entry(kind.unwrap_or("rest").to_owned()).or_default()[run] += span.duration.as_secs_f64() * 1e6;
        }
    }
    Ok(samples.iter_mut().map(|(kind, times)| format!("{kind} {:.0}", median(times))).collect::<Vec<_>>().join(", "))
}
