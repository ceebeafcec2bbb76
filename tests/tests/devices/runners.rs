//! Runner binaries: their command line, and the two examples.

use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright_tests::{Downstream, cargo_kernwright, in_example, repository, run};
use serde_json::json;

use crate::{on_pocl, user};

/// A safetensors file with one tensor of 32-bit integers.
fn tensor(name: &str, dtype: &str, values: &[u32]) -> Vec<u8> {
    let header =
        json!({ name: { "dtype": dtype, "shape": [values.len()], "data_offsets": [0, 4 * values.len()] } }).to_string();
    let mut bytes = [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat();
    bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    bytes
}

#[test]
fn a_runner_runs_compares_times_and_refuses() {
    let user = user();
    user.cargo(&["build"]).succeeds();
    let program = json!({
        "version": 1,
        "weights": "table.safetensors",
        "buffers": [
            { "name": "ids", "role": "input", "type": "i32", "length": 2 },
            { "name": "table", "role": "constant", "type": "u32", "length": 3 },
            { "name": "y", "role": "output", "type": "u32", "length": 2 }
        ],
        "nodes": [{ "name": "look", "kernel": "gather", "arguments": { "ids": "ids", "table": "table", "y": "y" } }]
    });
    user.file("my #1/p.json", program.to_string())
        .file("my #1/table.safetensors", tensor("table", "U32", &[10, 20, 30]));
    user.file("ids", tensor("ids", "I32", &[2, 0])).file("far", tensor("ids", "I32", &[0, 3]));
    user.file("right", tensor("y", "U32", &[30, 10])).file("wrong", tensor("y", "U32", &[30, 11]));
    user.file("folder.json", program.to_string().replace("table.safetensors", "src"));
    std::fs::File::create(user.root().join("huge.json")).unwrap().set_len(1 << 33).unwrap();
    let runner = |words: &[&str]| run(Downstream::outside_cargo(user.binary()).current_dir(user.root()).args(words));
    let with = |words: &[&str]| runner(&[&["my #1/p.json", "--inputs", "ids"], words].concat());

    with(&["--expect", "right", "--outputs", "saved", "--dot", "g.dot", "--trace", "t.json"])
        .succeeds()
        .says("`y` matches");
    let lines = with(&["--expect", "saved", "--time", "--json"]).succeeds().json_lines();
    assert!(lines.iter().any(|line| line["step"] == "look" && line["seconds"].is_f64()), "{lines:?}");
    assert!(lines.contains(&json!({ "output": "y", "status": "matches" })), "{lines:?}");
    assert!(std::fs::read_to_string(user.root().join("g.dot")).unwrap().starts_with("digraph"));
    assert!(std::fs::read_to_string(user.root().join("t.json")).unwrap().contains("traceEvents"));

    for (outcome, code, cause) in [
        (with(&["--expect", "wrong"]), 1, "`y[1]` is 10, but 11 was expected"),
        (with(&["--expect", "ids"]), 1, "there is no output `ids`"),
        (with(&["--inputs", "far"]), 1, "node `look` (gather on cpu): `ids[..] < rows` does not hold: `ids[1]` is 3"),
        (with(&["--inputs", "Cargo.toml"]), 1, "Cargo.toml: this is truncated or is no safetensors file"),
        (with(&["--memory-limit", "20"]), 1, "the limit of 20 bytes"),
        (with(&["--tolerance", "-1"]), 2, "--tolerance is a number from 0 up"),
        (with(&["--verbose"]), 2, "invalid option '--verbose'"),
        (runner(&["my #1/p.json"]), 1, "the program takes `ids`; name a safetensors file with --inputs"),
        (runner(&["huge.json"]), 1, "huge.json is larger than the limit"),
        (runner(&["folder.json"]), 1, "its weights, src, are not a file"),
        (runner(&["gone.json"]), 1, "cannot read gone.json"),
        (runner(&["Cargo.toml"]), 1, "Cargo.toml: this is not a valid program"),
        (runner(&[]), 2, "name one program file"),
    ] {
        assert_eq!(outcome.says(cause).code, Some(code), "{cause}");
    }
}

/// Builds an example in release with LTO, and runs its program from the binary alone.
fn release(name: &str, program: &str) -> PathBuf {
    run(in_example(name, env!("CARGO")).args(["build", "--release"])).succeeds();
    let binary = Downstream::target_dir().join("release").join(name);
    let [program, inputs, expected] =
        ["json", "inputs.safetensors", "expected.safetensors"].map(|end| format!("programs/{program}.{end}"));
    let mut runner = in_example(name, &binary);
    runner.args([&program, "--inputs", &inputs, "--expect", &expected, "--tolerance", "1e-5"]);
    run(on_pocl(&mut runner)).succeeds().says("matches");
    binary
}

fn symbols(binary: &Path) -> String {
    let text = |tool: &str, flag: &str| run(Command::new(tool).arg(flag).arg(binary)).succeeds().stdout;
    (text("nm", "--demangle") + &text("readelf", "--dynamic")).to_lowercase()
}

#[test]
#[ignore = "needs PoCL and binutils"]
fn the_example_runners_hold_their_own_backends_and_every_kernel_under_lto() {
    let (cpu, opencl) = (release("runner-cpu", "score"), release("runner-opencl", "split"));
    let holds = |binary: &Path, text: &str| {
        std::fs::read(binary).unwrap().windows(text.len()).any(|bytes| bytes == text.as_bytes())
    };
    for text in ["clEnqueueNDRangeKernel", "libOpenCL", "__kernel void"] {
        assert!(holds(&opencl, text) && !holds(&cpu, text), "{text}");
    }
    assert!(!holds(&cpu, "libcuda") && !holds(&opencl, "cuLaunchKernel"));
    let cpu_symbols = symbols(&cpu);
    assert!(symbols(&opencl).contains("opencl") && !cpu_symbols.contains("opencl") && !cpu_symbols.contains("cuda"));

    let manifests = repository().join("kernels-c/manifest").read_dir().unwrap();
    let manifests: String = manifests.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    let mut wanted: Vec<&str> =
        manifests.lines().filter_map(|line| line.strip_prefix("[kernel.")?.strip_suffix(']')).collect();
    wanted.retain(|name| !name.contains('.'));
    wanted.sort_unstable();
    assert!(wanted.contains(&"gemm_q4"));
    for binary in [&cpu, &opencl] {
        let lines = run(on_pocl(Downstream::outside_cargo(binary).args(["--list", "--json"]))).succeeds().json_lines();
        assert_eq!(lines.iter().filter_map(|line| line["kernel"].as_str()).collect::<Vec<_>>(), wanted);
        assert_eq!(lines.iter().any(|line| line["device"] == "opencl:1"), *binary == opencl);
    }
}

#[test]
#[ignore = "needs the toolchains and emulators of these platforms"]
fn the_cpu_runner_runs_an_integer_program_on_aarch64_and_hexagon() {
    let mut matrix = in_example("runner-cpu", cargo_kernwright());
    matrix.args(["matrix", "aarch64-dotprod", "hexagon", "--json"]);
    let rows = run(&mut matrix).succeeds().json_lines();
    assert_eq!(rows.iter().map(|row| &row["status"]).collect::<Vec<_>>(), ["tested", "tested"]);
}
