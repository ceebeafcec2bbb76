//! Program files: the stored format, and each way that one can be wrong.

use kernwright_runtime::{Graph, Program, Result, Table, Tensors};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::random_graphs::seeded;
use crate::{refused, runner};

/// Version 1 of the format, with every key. Later releases have to keep reading this.
const VERSION_1: &str = r#"{
  "version": 1,
  "weights": "weights.safetensors",
  "buffers": [
    { "name": "ids", "role": "input", "type": "i32", "length": 2 },
    { "name": "table", "role": "constant", "type": "u32", "length": 3 },
    { "name": "lines", "role": "constant", "type": "Line", "length": 2 },
    { "name": "packed", "role": "packed" },
    { "name": "rows", "type": "u32", "length": 2 },
    { "name": "mapped", "role": "scratch", "type": "u32", "length": 2 },
    { "name": "y", "role": "output", "type": "u32", "length": 4 },
    { "name": "f", "role": "input", "type": "f32", "length": 4 },
    { "name": "g", "role": "output", "type": "f32", "length": 4 }
  ],
  "nodes": [
    { "name": "look", "kernel": "gather", "arguments": { "ids": "ids", "table": "table", "y": "rows" } },
    { "name": "pack", "kernel": "pack", "device": "cpu", "arguments": { "lines": "lines", "return": "packed" } },
    { "name": "map", "kernel": "apply", "arguments": { "lines": "packed", "x": "rows", "y": "mapped" } },
    { "name": "sum", "kernel": "axpy",
      "arguments": { "a": -1, "x": "mapped", "y": { "buffer": "y", "offset": 1, "length": 2 } } },
    { "name": "turn", "kernel": "transpose",
      "arguments": { "rows": 2, "columns": 2, "factor": 0.5, "x": "f", "stride": 2, "y": "g" } }
  ]
}"#;

fn load(json: &[u8]) -> Result<Graph> {
    let mut weights = Tensors::new();
    weights.insert("table", &[10_u32, 20, 30])?.insert("lines", &[2_u8, 0, 1, 0, 0, 0, 3, 0, 0, 0, 0, 0])?;
    runner().memory_limit(1 << 20).finalise(&Program::from_json(json)?, &weights)
}

/// The program, with the value at each JSON pointer set.
fn edited(edits: &[(&str, Value)]) -> Result<Graph> {
    let mut program: Value = serde_json::from_str(VERSION_1).unwrap();
    for (pointer, value) in edits {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        program.pointer_mut(parent).unwrap()[key] = value.clone();
    }
    load(program.to_string().as_bytes())
}

#[test]
fn version_1_runs_however_it_was_saved() -> Result<()> {
    let rewritten = Program::from_json(VERSION_1.as_bytes())?.to_json()?;
    for text in [VERSION_1, &format!("\u{feff}{}\r\n", VERSION_1.replace('\n', "\r\n")), &rewritten] {
        let mut graph = load(text.as_bytes())?;
        graph.set_inputs(Tensors::new().insert("ids", &[2, 0])?.insert("f", &[2_f32, 4.0, 6.0, 8.0])?)?;
        graph.run()?;
        assert_eq!(graph.output::<u32>("y")?, [0, -61, -30, 0].map(i32::cast_unsigned));
        assert_eq!(graph.output::<f32>("g")?, [1.0, 3.0, 2.0, 4.0]);
    }
    Ok(())
}

#[test]
fn every_truncation_is_refused() {
    for text in (0..VERSION_1.len()).map(|end| &VERSION_1[..end]) {
        refused(load(text.as_bytes()), "the program is truncated");
    }
    refused(load(format!("{VERSION_1}\nThe end.").as_bytes()), "not a valid program: trailing characters");
}

#[test]
fn each_mistake_is_refused_with_its_cause() {
    let view = |buffer: &str, offset: u64, length: u64| json!({ "buffer": buffer, "offset": offset, "length": length });
    let cases = [
        ("/version", json!(2), "has version 2, and this runner reads version 1"),
        ("/nodez", json!([]), "unknown field `nodez`"),
        (
            "/buffers/0/type",
            json!("u32"),
            "node `look` (gather on cpu): `ids` takes a buffer of i32, but was given a read-only buffer of u32",
        ),
        ("/buffers/0/type", json!("int"), "buffer `ids`: there is no type `int`"),
        ("/buffers/0/length", json!(-2), "invalid value: integer `-2`"),
        ("/buffers/0/length", json!(null), "needs a `type` and a `length`"),
        ("/buffers/0/length", json!(u64::MAX), "do not fit in memory"),
        ("/buffers/0/length", json!(3), "`y` has 2 elements, but needs `n` = 3"),
        ("/buffers/0/role", json!("temporary"), "reads `ids`, which is no input or constant"),
        ("/buffers/1/length", json!(4), "the tensor `table` has 3 elements, but the program declares 4"),
        ("/buffers/1/name", json!("ids"), "two buffers are named `ids`"),
        ("/buffers/3/length", json!(4), "a packed value has no `type` or `length`"),
        ("/buffers/4/role", json!("constant"), "`y` takes a writable buffer of u32"),
        ("/buffers/6/length", json!(1_u64 << 40), "and the limit is 1048576"),
        ("/buffers/7/role", json!("constant"), "there is no tensor `f`"),
        ("/nodes/0/kernel", json!("scatter"), "no kernel `scatter`\n  linked from device-user 0.1.0: add, axpy,"),
        ("/nodes/0/kernel", json!("poke"), "no kernel `poke`"),
        ("/nodes/0/device", json!("hexagon"), "no device `hexagon`; it was built with `cpu`"),
        ("/nodes/0/name", json!("map"), "two nodes are named `map`"),
        ("/nodes/0/arguments/rows", json!(1000), "`table` has 3 elements, but needs `rows` = 1000"),
        ("/nodes/0/arguments/tabel", json!("table"), "there is no parameter `tabel`"),
        ("/nodes/0/arguments/table", json!("tabel"), "`table` names `tabel`, which is not declared"),
        ("/nodes/0/arguments/table", json!(64), "`table` takes a buffer of u32, but was given a number"),
        ("/nodes/0/arguments/table", json!("packed"), "`packed`, which no earlier node packs"),
        ("/nodes/0/arguments/table", json!("mapped"), "a cycle through the nodes `look`, `map`"),
        ("/nodes/0/arguments/table", json!("y"), "a cycle through the nodes `look`, `map`, `sum`"),
        ("/nodes/1/arguments/return", json!("rows"), "takes a packed `Lines`"),
        ("/nodes/1/arguments/lines", view("lines", 0, 1), "`x` has 2 elements, but needs `n` = 1"),
        ("/nodes/2/arguments/n", json!(1), "`lines` was packed with `n` = 2, but `n` is 1"),
        ("/nodes/2/arguments/lines", json!("rows"), "takes a packed `Lines`, but was given a buffer of u32"),
        ("/nodes/2/arguments/lines", view("packed", 1, 1), "is packed, so it has no views"),
        ("/nodes/2/arguments/y", json!("packed"), "but was given a packed `Lines`"),
        ("/nodes/2/arguments/y", json!("rows"), "`x` and `y` overlap in `rows`"),
        ("/nodes/3/arguments/a", json!(128), "128, which does not fit in i8"),
        ("/nodes/3/arguments/a", json!(1.5), "takes a number of type i8"),
        ("/nodes/3/arguments/a", json!(true), "expected a number, a buffer's name or a view"),
        ("/nodes/3/arguments/y", view("y", 3, 2), "takes 2 elements from 3, but `y` has 4"),
        ("/nodes/3/arguments/y", view("y", u64::MAX, 2), "but `y` has 4"),
        ("/nodes/3/arguments/y", json!("rows"), "no node writes the output `y`"),
        ("/nodes/4/arguments/rows", json!(u64::MAX), "overflows"),
        ("/nodes/4/arguments/factor", json!(1e60), "does not fit in f32"),
        ("/nodes/4/arguments", json!({}), "`x` takes a buffer of f32, but was given nothing"),
    ];
    for (pointer, value, cause) in cases {
        refused(edited(&[(pointer, value)]), cause);
    }
    let reordered = [("/nodes/0/arguments/table", json!("mapped")), ("/nodes/2/arguments/x", view("table", 0, 2))];
    refused(edited(&reordered), "reads `mapped` before node `map` writes it; list `map` first");
    refused(load(VERSION_1.replace(r#""a": -1"#, r#""a": -1, "a": 1"#).as_bytes()), "`a` is given twice");
}

#[test]
fn a_name_in_two_tables_is_refused_with_both_owners() {
    static OTHER: Table = Table { owner: "other 2.0.0", kernels: &[&device_user::dot::KERNEL] };
    let outcome = runner().table(&OTHER).finalise(&Program::new(), &Tensors::new());
    refused(outcome, "the kernel `dot` is defined by both device-user 0.1.0 and other 2.0.0");
}

#[test]
fn weights_that_are_truncated_or_mistyped_are_refused() -> Result<()> {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("device-user.safetensors");
    Tensors::new().insert("table", &[1_f32, 2.0])?.write(&path)?;
    let (bytes, weights) = (std::fs::read(&path).unwrap(), Tensors::read(&path)?);
    assert_eq!(weights.get::<f32>("table")?, [1.0, 2.0]);
    refused(weights.get::<u32>("table"), "the tensor `table` is F32, but u32 needs U32");
    (0..bytes.len()).for_each(|end| refused(Tensors::from_bytes(&bytes[..end]), "truncated"));

    // Sizes that add up to just under 2^64.
    let size = u64::MAX / 8;
    let tensor =
        |index: u64| json!({ "dtype": "U8", "shape": [size], "data_offsets": [index * size, (index + 1) * size] });
    let header = Value::from_iter((0..8).map(|index| (index.to_string(), tensor(index)))).to_string();
    refused(Tensors::from_bytes(&[&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()), "truncated");
    Ok(())
}

#[test]
fn the_two_kinds_of_16_bit_float_are_told_apart() -> Result<()> {
    let file = |dtype: &str, data: &[u8]| {
        let header = json!({ "w": { "dtype": dtype, "shape": [1], "data_offsets": [0, data.len()] } }).to_string();
        Tensors::from_bytes(&[&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat())
    };
    for (declared, right, wrong) in [("f16", "F16", "BF16"), ("bf16", "BF16", "F16"), ("u16", "BF16", "I16")] {
        let buffer = json!({ "name": "w", "role": "constant", "type": declared, "length": 1 });
        let program = json!({ "version": 1, "buffers": [buffer], "nodes": [] });
        let program = Program::from_json(program.to_string().as_bytes())?;
        runner().finalise(&program, &file(right, &[0, 0])?)?;
        refused(runner().finalise(&program, &file(wrong, &[0, 0])?), &format!("is {wrong}, but {declared} needs"));
    }
    assert_eq!(u8::from(file("BOOL", &[7])?.get::<bool>("w")?[0]), 1);
    Ok(())
}

#[test]
fn tensors_are_written_and_read_with_no_second_copy() -> Result<()> {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("device-user-large.safetensors");
    let mut tensors = Tensors::new();
    tensors.insert("a", &vec![1_u8; 1 << 20])?.insert("b", &vec![2_u32; 1 << 18])?;
    let within = |bytes: usize| {
        crate::LARGEST_ALLOCATION.store(bytes, std::sync::atomic::Ordering::Relaxed);
        let outcome = tensors.write(&path).and_then(|()| Tensors::read(&path));
        crate::LARGEST_ALLOCATION.store(usize::MAX, std::sync::atomic::Ordering::Relaxed);
        outcome
    };
    assert_eq!(within(3 << 19)?.get::<u32>("b")?, tensors.get::<u32>("b")?);
    refused(within(1 << 19), "there is no memory");
    Ok(())
}

#[test]
fn a_long_program_finalises_and_a_long_cycle_is_found() -> Result<()> {
    let chain = |first_source: &str| {
        let mut program = Program::new();
        program.input::<u32>("x", 1);
        for link in 0..20_000_usize {
            let from = link.checked_sub(1).map_or(first_source.to_owned(), |from| from.to_string());
            program.temporary::<u32>(link.to_string(), 1);
            program.node(link.to_string(), "add").arg("x", "x").arg("y", from).arg("z", link.to_string());
        }
        runner().finalise(&program, &Tensors::new())
    };
    assert_eq!(chain("x")?.memory(), 12);
    refused(chain("19999"), "and 19984 more");
    Ok(())
}

/// Any token of the file may become any other, or an extreme number. The result may be refused, but may not crash.
#[test]
fn no_edit_makes_a_program_crash() {
    let tokens: Vec<&str> = VERSION_1.split_inclusive([' ', ',', ':']).collect();
    let is_value = |token: &&str| !token.ends_with(':') && token.contains(|c: char| c.is_alphanumeric());
    let places: Vec<usize> = (0..tokens.len()).filter(|&place| is_value(&tokens[place])).collect();
    let mut values: Vec<&str> = places.iter().map(|&place| tokens[place].trim_end_matches([' ', ','])).collect();
    values.extend(["0", "1", "3", "4", "4294967296", "9223372036854775808", "18446744073709551615"]);
    let edits = prop::collection::vec((any::<Index>(), select(values)), 1..3);
    let accepted = std::cell::Cell::new(0);
    let outcome = seeded(3000).run(&(edits, -2..5), |(edits, id)| {
        let mut tokens: Vec<String> = tokens.iter().map(|&token| token.to_owned()).collect();
        for (place, value) in edits {
            let token = &mut tokens[*place.get(&places)];
            *token = format!("{value}{}", &token[token.len() - 1..]);
        }
        if let Ok(mut graph) = load(tokens.concat().as_bytes()) {
            accepted.set(accepted.get() + 1);
            graph.input::<i32>("ids").into_iter().for_each(|ids| ids.fill(id));
            prop_assert_eq!(graph.run().is_ok(), graph.outputs().is_ok());
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(accepted.get() > 100, "only {} programs got as far as running", accepted.get());
}
