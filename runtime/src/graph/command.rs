//! The command line of a runner binary.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use lexopt::ValueExt;
use serde_json::json;

use super::tensor_file::{self, Header, Reader};
use super::{Graph, Runner, Span, files, some_of};
use crate::Result;
use crate::error::error;

const USAGE: &str = "\
Runs a kernwright program.

Usage: RUNNER PROGRAM.json [OPTIONS]
       RUNNER --list

Options:
  --inputs FILE         The inputs, as safetensors
  --expect FILE         Compare the outputs with these tensors
  --tolerance X         Floats agree within X * max(1, |expected|) [default: 0]
  --outputs FILE        Save the outputs, as safetensors
  --time                Print the median time of each node
  --repeat N            The number of timed runs [default: 11]
  --trace FILE          Save a run as a trace that Perfetto opens
  --dot FILE            Save the graph as DOT
  --memory-limit BYTES  Refuse a program that needs more [default: 16 GiB]
  --list                Print the kernels and devices of this runner
  --json                Print results as lines of JSON
  -h, --help            Print this

The exit status is 0 on success, 1 if the program is refused, fails or differs, and 2 after a wrong call.";

#[derive(Default)]
struct Options {
    program: Option<PathBuf>,
    inputs: Option<PathBuf>,
    expect: Option<PathBuf>,
    outputs: Option<PathBuf>,
    trace: Option<PathBuf>,
    dot: Option<PathBuf>,
    tolerance: f64,
    repeat: usize,
    memory_limit: Option<u64>,
    time: bool,
    list: bool,
    json: bool,
    help: bool,
}

impl Options {
    fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, lexopt::Error> {
        use lexopt::Arg::{Long, Short, Value};
        let mut parser = lexopt::Parser::from_args(arguments);
        let mut options = Self { repeat: 11, ..Self::default() };
        while let Some(argument) = parser.next()? {
            match argument {
                Long("inputs") => options.inputs = Some(parser.value()?.into()),
                Long("expect") => options.expect = Some(parser.value()?.into()),
                Long("outputs") => options.outputs = Some(parser.value()?.into()),
                Long("trace") => options.trace = Some(parser.value()?.into()),
                Long("dot") => options.dot = Some(parser.value()?.into()),
                Long("tolerance") => options.tolerance = parser.value()?.parse()?,
                Long("repeat") => options.repeat = parser.value()?.parse()?,
                Long("memory-limit") => options.memory_limit = Some(parser.value()?.parse()?),
                Long("time") => options.time = true,
                Long("list") => options.list = true,
                Long("json") => options.json = true,
                Long("help") | Short('h') => options.help = true,
                Value(path) if options.program.is_none() => options.program = Some(path.into()),
                _ => return Err(argument.unexpected()),
            }
        }
        if options.help {
            return Ok(options);
        }
        if options.list == options.program.is_some() {
            return Err("name one program file, or pass --list".into());
        }
        if !(0.0..f64::INFINITY).contains(&options.tolerance) {
            return Err("--tolerance is a number from 0 up".into());
        }
        if !(1..=1_000_000).contains(&options.repeat) {
            return Err("--repeat is from 1 to 1000000".into());
        }
        Ok(options)
    }

    /// Prints one result. A reader that has gone away changes nothing about the answer.
    fn print(&self, text: impl std::fmt::Display, json: serde_json::Value) {
        let _ = writeln!(std::io::stdout(), "{}", if self.json { json.to_string() } else { text.to_string() });
    }
}

impl Runner {
    /// Acts on the process's arguments: all that a runner binary's `main` has to do.
    pub fn main(self) -> ExitCode {
        self.main_with(std::env::args_os().skip(1))
    }

    /// Like [`main`](Self::main), with the arguments that follow the binary's name.
    pub fn main_with(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let options = match Options::parse(arguments.into_iter().map(Into::into)) {
            Ok(options) => options,
            Err(error) => {
                eprintln!("error: {error}\n  help: --help lists the options");
                return ExitCode::from(2);
            }
        };
        self.memory_limit = options.memory_limit.unwrap_or(self.memory_limit);
        let outcome = match &options.program {
            _ if options.help => {
                options.print(USAGE, json!({ "usage": USAGE }));
                Ok(())
            }
            Some(path) => self.load(path).and_then(|graph| self.execute(graph, &options)),
            None => self.list(&options),
        };
        outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }

    fn list(&self, options: &Options) -> Result<()> {
        for (name, (kernel, table)) in self.kernels()? {
            let (variant, owner) = ((kernel.selected)().1, table.owner);
            let devices: Vec<_> = kernel.devices.iter().map(|code| code.processor.name()).collect();
            let all = [&[variant], &devices[..]].concat().join(", ");
            let json = json!({ "kernel": name, "owner": owner, "variant": variant, "backends": devices });
            options.print(format_args!("kernel  {name:<24} {all:<26} {owner}"), json);
        }
        let device = |id: &str, name: &str| {
            options.print(format_args!("device  {id:<24} {name}"), json!({ "device": id, "name": name }));
        };
        device("cpu", std::env::consts::ARCH);
        self.devices.iter().for_each(|(id, named)| device(id, named.name()));
        for backend in &self.backends {
            match backend.devices() {
                Ok(devices) => devices.iter().for_each(|found| device(found.id(), found.name())),
                Err(reason) => {
                    options
                        .print(&reason, json!({ "backend": backend.processor.name(), "missing": reason.to_string() }));
                }
            }
        }
        Ok(())
    }

    fn execute(&self, mut graph: Graph, options: &Options) -> Result<()> {
        let open = |path: &PathBuf| Reader::open(path, self.memory_limit);
        if let Some(path) = &options.dot {
            files::write(path, graph.dot().as_bytes())?;
        }
        match &options.inputs {
            Some(path) => {
                let (headers, file) = open(path)?;
                graph.read_inputs(&headers, file).map_err(|error| error.within(path.display()))?;
            }
            None if graph.inputs.is_empty() => {}
            None => {
                let inputs = some_of(graph.inputs.keys().map(|name| &**name));
                return Err(error!(Missing, "the program takes {inputs}; name a safetensors file with --inputs"));
            }
        }
        let expected = match &options.expect {
            Some(path) => Some((path, open(path)?)),
            None => None,
        };
        graph.run()?;
        let nodes = graph.checked.calls.len();
        options.print(format_args!("ran {nodes} nodes"), json!({ "nodes": nodes, "memory": graph.memory }));
        if options.time {
            time(&mut graph, options)?;
        }
        if let Some(path) = &options.trace {
            files::write(path, graph.trace()?.to_json().as_bytes())?;
        }
        // Before the outputs are saved, which may be over the expected ones.
        let verdict = expected.map_or(Ok(()), |(path, (headers, file))| {
            compare(&graph, &headers, file, options).map_err(|error| error.within(path.display()))
        });
        if let Some(path) = &options.outputs {
            tensor_file::write(path, graph.output_tensors()?)?;
        }
        verdict
    }
}

fn compare(graph: &Graph, expected: &[Header], file: Reader<'_>, options: &Options) -> Result<()> {
    if expected.is_empty() {
        return Err(error!(Invalid, "there is no tensor to compare with"));
    }
    let differences = graph.compare_file(expected, file, options.tolerance)?;
    for output in graph.outputs.keys() {
        let (status, text) = match differences.iter().find(|difference| difference.output == *output) {
            Some(difference) => ("differs", difference.to_string()),
            None if expected.iter().any(|header| header.name == *output) => ("matches", format!("`{output}` matches")),
            None => ("skipped", format!("`{output}` was not compared: nothing is expected of it")),
        };
        options.print(text, json!({ "output": output, "status": status }));
    }
    match differences.is_empty() {
        true => Ok(()),
        false => {
            Err(error!(Invalid, "the outputs differ: {}", some_of(differences.iter().map(|found| &*found.output))))
        }
    }
}

fn time(graph: &mut Graph, options: &Options) -> Result<()> {
    // Devices keep their own order, so this one is the same in every run.
    let mut spans = || -> Result<Vec<Span>> {
        let mut spans = graph.trace()?.spans;
        spans.sort_by(|a, b| a.device.cmp(&b.device));
        Ok(spans)
    };
    let mut steps: Vec<_> = spans()?.into_iter().map(|span| (vec![span.duration], span)).collect();
    for _ in 1..options.repeat {
        steps.iter_mut().zip(spans()?).for_each(|((durations, _), span)| durations.push(span.duration));
    }
    for (mut durations, Span { name, kernel, device, .. }) in steps {
        durations.sort_unstable();
        let seconds = durations[durations.len() / 2].as_secs_f64();
        let text = format!("{:>12.2} µs  {device:<10} {:<20} {name}", seconds * 1e6, kernel.unwrap_or("-"));
        options.print(text, json!({ "step": name, "kernel": kernel, "device": device, "seconds": seconds }));
    }
    Ok(())
}
