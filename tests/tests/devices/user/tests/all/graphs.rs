//! What a finalised graph promises, on each device.

use std::sync::atomic::Ordering;

use device_user::Line;
use kernwright_runtime::{Graph, Program, Result, Tensors, view};

use crate::{ALLOCATIONS, DEVICES, refused, runner};

fn weights() -> Tensors {
    let mut weights = Tensors::new();
    weights.insert("table", &[10_u32, 20, 30]).unwrap();
    weights.insert("lines", &[Line { slope: 2, offsets: [1, 0, 0, 0] }; 2]).unwrap();
    weights
}

/// Looks two ids up, applies packed lines, and sums the results' squares. Each stage moves on to the next device.
fn lookup(first_device: usize) -> Program {
    let on = |stage: usize| DEVICES[(first_device + stage) % DEVICES.len()];
    let mut program = Program::new();
    program.input::<i32>("ids", 2).constant::<u32>("table", 3).constant::<Line>("lines", 2).packed("packed");
    program.scratch::<u32>("rows", 2).temporary::<u32>("y", 5).output::<u32>("sum", 1);
    program.node("look \"up\"", "gather").on(on(0)).arg("ids", "ids").arg("table", "table").arg("y", "rows");
    program.node("pack lines", "pack").on(on(1)).arg("lines", "lines").arg("return", "packed");
    program.node("apply", "apply").on(on(1)).arg("lines", "packed").arg("x", "rows").arg("y", view("y", 1, 2));
    program.node("square", "dot").on(on(2)).arg("x", "y").arg("y", "y").arg("return", "sum");
    program
}

fn sum(graph: &mut Graph, ids: [i32; 2]) -> Result<u32> {
    graph.input("ids")?.copy_from_slice(&ids);
    graph.run()?;
    Ok(graph.output("sum")?[0])
}

#[test]
fn replay_takes_new_inputs_and_allocates_nothing() -> Result<()> {
    for device in 0..DEVICES.len() {
        let mut graph = runner().finalise(&lookup(device), &weights())?;
        assert_eq!(sum(&mut graph, [0, 0])?, 2 * 21 * 21);
        let before = ALLOCATIONS.load(Ordering::Relaxed);
        assert_eq!(sum(&mut graph, [2, 1])?, 61 * 61 + 41 * 41);
        assert_eq!(sum(&mut graph, [1, 0])?, 41 * 41 + 21 * 21);
        assert_eq!(ALLOCATIONS.load(Ordering::Relaxed), before);
    }
    Ok(())
}

#[test]
fn an_id_out_of_range_names_its_node_and_leaves_the_graph_usable() -> Result<()> {
    for (index, device) in DEVICES.iter().enumerate() {
        let mut graph = runner().finalise(&lookup(index), &weights())?;
        for id in [3, -1, i32::MAX, i32::MIN] {
            let cause =
                format!("node `look \"up\"` (gather on {device}): `ids[..] < rows` does not hold: `ids[1]` is {id}");
            refused(sum(&mut graph, [0, id]), &cause);
            refused(graph.output::<u32>("sum"), "its last run failed");
            assert_eq!(sum(&mut graph, [0, 0])?, 882);
        }
    }
    Ok(())
}

#[test]
fn ids_made_by_a_node_are_checked_too() -> Result<()> {
    for (maker, user) in DEVICES.iter().flat_map(|maker| DEVICES.iter().map(move |user| (*maker, *user))) {
        let mut program = Program::new();
        program.input::<u32>("x", 1).constant::<u32>("table", 3).scratch::<i32>("ids", 1).output::<u32>("y", 1);
        program.node("make", "to_ids").on(maker).arg("modulus", 1000).arg("x", "x").arg("ids", "ids");
        program.node("use", "gather").on(user).arg("ids", "ids").arg("table", "table").arg("y", "y");
        let mut graph = runner().finalise(&program, &weights())?;
        graph.input::<u32>("x")?[0] = 999;
        refused(graph.run(), "`ids[0]` is 999");
        graph.input::<u32>("x")?[0] = 1002;
        graph.run()?;
        assert_eq!(graph.output::<u32>("y")?, [30]);
    }
    Ok(())
}

#[test]
fn constants_are_packed_once_and_follow_their_tensors() -> Result<()> {
    let mut weights = weights();
    for device in 0..DEVICES.len() {
        let trace = runner().finalise(&lookup(device), &weights)?.trace()?;
        let kernels: Vec<_> = trace.spans().iter().filter_map(|span| span.kernel).collect();
        assert_eq!(kernels, ["gather", "apply", "dot"]);
        assert!(trace.spans().iter().all(|span| !span.name.ends_with("table") && !span.name.ends_with("lines")));
    }
    let on_cpu = lookup(DEVICES.len() - 1);
    let mut earlier = runner().finalise(&on_cpu, &weights)?;
    for slope in [3, 4, 5] {
        weights.insert("lines", &[Line { slope, offsets: [0; 4] }; 2])?;
        assert_eq!(sum(&mut runner().finalise(&on_cpu, &weights)?, [0, 0])?, 200 * u32::from(slope * slope));
    }
    drop(weights);
    assert_eq!(sum(&mut earlier, [0, 0])?, 882);
    Ok(())
}

#[test]
fn a_chain_reuses_two_buffers() -> Result<()> {
    let mut program = Program::new();
    program.input::<u32>("0", 1000).output::<u32>("20", 1000);
    for link in 1..=20 {
        if link < 20 {
            program.scratch::<u32>(link.to_string(), 1000);
        }
        let from = (link - 1).to_string();
        program.node(format!("double {from}"), "add").arg("x", &from).arg("y", &from).arg("z", link.to_string());
    }
    let mut graph = runner().finalise(&program, &Tensors::new())?;
    graph.input::<u32>("0")?.fill(1);
    graph.run()?;
    assert_eq!((graph.output::<u32>("20")?, graph.memory()), (&[1 << 20; 1000][..], 4 * 4000));
    Ok(())
}

#[test]
fn a_graph_prints_as_dot_and_a_run_as_a_trace() -> Result<()> {
    let mut graph = runner().finalise(&lookup(0), &weights())?;
    let dot = graph.dot();
    assert!(dot.contains(r#"n0 [shape=box, label="look \"up\"\ngather"];"#), "{dot}");
    assert!(dot.contains(r#"n1 -> n2 [label="packed", style=solid];"#), "{dot}");
    assert_eq!(dot.contains("dashed"), DEVICES.len() > 1);

    let trace: serde_json::Value = serde_json::from_str(&graph.trace()?.to_json()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "thread_name").count(), DEVICES.len());
    let time =
        |name: &str, key: &str| events.iter().find(|event| event["name"] == name).unwrap()[key].as_f64().unwrap();
    assert!(time("apply", "ts") + time("apply", "dur") <= time("square", "ts"));
    Ok(())
}

#[test]
fn inputs_and_outputs_are_typed() -> Result<()> {
    let mut graph = runner().finalise(&lookup(0), &weights())?;
    refused(graph.input::<u32>("ids"), "the input `ids` holds i32, not u32");
    refused(graph.input::<u32>("table"), "there is no input `table`; there are: `ids`");
    refused(graph.output::<u32>("sum"), "has not run");
    refused(graph.set_inputs(Tensors::new().insert("ids", &[0; 3])?), "has 3 elements, but the program declares 2");
    Ok(())
}

#[cfg(feature = "opencl")]
#[test]
fn what_a_device_cannot_do_is_refused_before_anything_runs() {
    let finalise = |change: fn(&mut Program)| {
        let mut program = lookup(0);
        change(&mut program);
        runner().finalise(&program, &weights())
    };
    refused(finalise(|p| _ = p.node("n", "negate").on("opencl").arg("x", "y")), "it has no `opencl` code");
    refused(
        finalise(|p| _ = p.node("n", "negate").on("opencl:9").arg("x", "y")),
        "no device `opencl:9`; there are [opencl:0",
    );
    refused(
        finalise(|p| _ = p.node("n", "apply").arg("lines", "packed").arg("x", "rows").arg("y", view("y", 0, 2))),
        "`packed` is packed on opencl:0, and each device has its own layout; pack it on cpu too",
    );
}

#[cfg(feature = "opencl")]
#[test]
fn views_that_are_staged_share_one_copy_that_counts_towards_the_limit() -> Result<()> {
    let chain = |offset: usize| {
        let mut program = Program::new();
        program.input::<u32>("x", 2048).output::<u32>("y", 1000);
        for link in 0..20 {
            let node = program.node(link.to_string(), "axpy").on("opencl:0");
            node.arg("a", 1).arg("x", view("x", offset, 1000)).arg("y", "y");
        }
        program
    };
    let aligned = runner().finalise(&chain(1024), &Tensors::new())?.memory();
    let mut staged = runner().finalise(&chain(1), &Tensors::new())?;
    staged.input::<u32>("x")?[1] = 3;
    staged.run()?;
    assert_eq!((staged.memory(), staged.output::<u32>("y")?[0]), (aligned + 4000, 60));
    refused(runner().memory_limit(aligned).finalise(&chain(1), &Tensors::new()), "the limit is");
    Ok(())
}
