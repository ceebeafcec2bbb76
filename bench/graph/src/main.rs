//! `bench graph`: what replaying costs or saves, what a node costs, and what overlapping gains.

mod batched;
#[cfg(feature = "cuda")]
mod stream;

mod kernels {
    #![allow(dead_code)]
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::process::ExitCode;

use anyhow::{Context, Result};
use harness::Bench;
use kernwright_runtime::{Device, Graph, Program, Runner, Tensors, opencl};

/// The elements that each node works on: one work-group.
const LENGTH: usize = 64;
const SMALL_NODES: usize = 100;

fn main() -> Result<ExitCode> {
    // PoCL's usual device, and two that each use one core.
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("POCL_DEVICES", "pthread basic basic") };
    let mut bench = Bench::unpinned("graph");
    bench.goal("replay", "batched", 0.9);
    bench.goal("overlap", "serial", 1.6);
    bench.note("cores", std::thread::available_parallelism()?);
    let input: Vec<i32> = (0..LENGTH as i32).collect();
    #[cfg(feature = "cuda")]
    if let Err(error) = kernwright_runtime::cuda::devices() {
        bench.skip("cuda replay", error);
    } else if let Err(error) = cuda_replay(&mut bench, &input) {
        bench.fail("cuda replay", error);
    }
    if bench.wants("replay")
        && let Err(error) = replay(&mut bench, &input)
    {
        bench.fail("replay", error);
    }
    if bench.wants("cpu_nodes") {
        cpu_nodes(&mut bench, &input)?;
    }
    if bench.wants("overlap")
        && let Err(error) = overlap(&mut bench, &input)
    {
        bench.fail("overlap", error);
    }
    Ok(bench.finish())
}

/// Both sides upload the input, run the chain and download its result.
fn replay(bench: &mut Bench, input: &[i32]) -> Result<()> {
    let devices = pocl(&["pthread-", "cpu-"])?;
    let device = devices.first().context("PoCL's threaded device is missing")?;
    bench.note("device", device);
    let mut graph = chains(&[device.id()], SMALL_NODES, 1)?;
    let mut batched = batched::Chain::new(device)?;
    bench
        .case("replay", format!("{SMALL_NODES} nodes"), &stirred(input, SMALL_NODES as u32), 0.0)
        .ours(|output| run(&mut graph, input, output))
        .peer("batched", |output| batched.run(SMALL_NODES, input, output).expect("the raw calls succeed"))
        .run();
    Ok(())
}

/// The same on the first CUDA device, where the chain is one CUDA graph.
#[cfg(feature = "cuda")]
fn cuda_replay(bench: &mut Bench, input: &[i32]) -> Result<()> {
    bench.goal("cuda replay", "stream", 3.0);
    let device = &kernwright_runtime::cuda::devices()?[0];
    bench.note("CUDA device", device);
    let (mut graph, mut stream) = (chains(&[device.id()], SMALL_NODES, 1)?, stream::Chain::new(device)?);
    bench
        .case("cuda replay", format!("{SMALL_NODES} nodes"), &stirred(input, SMALL_NODES as u32), 0.0)
        .ours(|output| run(&mut graph, input, output))
        .peer("stream", |output| stream.run(SMALL_NODES, input, output).expect("the raw calls succeed"))
        .run();
    Ok(())
}

/// The cost of a node on the CPU, with kernels that only copy 64 elements.
fn cpu_nodes(bench: &mut Bench, input: &[i32]) -> Result<()> {
    let mut graph = chains(&["cpu"], SMALL_NODES, 0)?;
    let mut spare = harness::Aligned::zeroed(LENGTH);
    bench
        .case("cpu_nodes", format!("{SMALL_NODES} nodes"), input, 0.0)
        .ours(|output| run(&mut graph, input, output))
        .peer("direct", |output| {
            output.copy_from_slice(input);
            for _ in 0..SMALL_NODES / 2 {
                kernels::stir(0, output, &mut spare);
                kernels::stir(0, &spare, output);
            }
        })
        .run();
    Ok(())
}

/// Two equal branches: on a device each, and both on one of them.
fn overlap(bench: &mut Bench, input: &[i32]) -> Result<()> {
    let (nodes, rounds) = (4, 20_000);
    let devices = pocl(&["basic-", "cpu-minimal-"])?;
    let [first, second] = devices.first_chunk().context("PoCL's one-core devices are missing")?;
    let mut apart = chains(&[first.id(), second.id()], nodes, rounds)?;
    let mut together = chains(&[first.id(), first.id()], nodes, rounds)?;
    bench
        .case("overlap", format!("2 x {nodes} nodes"), &stirred(input, nodes as u32 * rounds).repeat(2), 0.0)
        .ours(|output| run(&mut apart, input, output))
        .peer("serial", |output| run(&mut together, input, output))
        .run();
    Ok(())
}

/// The devices whose names start with one of `prefixes`, which differ between releases of PoCL.
fn pocl(prefixes: &[&str]) -> Result<Vec<Device>> {
    let mut devices = opencl::devices()?;
    devices.retain(|device| prefixes.iter().any(|prefix| device.name().starts_with(prefix)));
    Ok(devices)
}

/// The outputs of up to two branches.
const OUTPUTS: [&str; 2] = ["y0", "y1"];

/// For each of `devices`, a chain of `nodes` calls from the input to an output.
fn chains(devices: &[&str], nodes: usize, rounds: u32) -> Result<Graph> {
    let mut program = Program::new();
    program.input::<i32>("x", LENGTH);
    for (device, output) in devices.iter().zip(OUTPUTS) {
        program.output::<i32>(output, LENGTH);
        let mut from = "x".to_owned();
        for node in 1..=nodes {
            let to = if node == nodes { output.to_owned() } else { format!("{output}.{node}") };
            if node < nodes {
                program.scratch::<i32>(&to, LENGTH);
            }
            program.node(&to, "stir").on(*device).arg("rounds", rounds).arg("x", from).arg("y", &to);
            from = to;
        }
    }
    let runner = Runner::new().table(&kernels::TABLE).backend(opencl::BACKEND);
    #[cfg(feature = "cuda")]
    let runner = runner.backend(kernwright_runtime::cuda::BACKEND);
    Ok(runner.finalise(&program, &Tensors::new())?)
}

fn run(graph: &mut Graph, input: &[i32], output: &mut [i32]) {
    graph.input("x").expect("the input").copy_from_slice(input);
    graph.run().expect("the graph runs");
    for (branch, name) in output.chunks_mut(LENGTH).zip(OUTPUTS) {
        branch.copy_from_slice(graph.output(name).expect("the output"));
    }
}

fn stirred(input: &[i32], rounds: u32) -> Vec<i32> {
    let mut output = vec![0; input.len()];
    kernels::stir(rounds, input, &mut output);
    output
}
