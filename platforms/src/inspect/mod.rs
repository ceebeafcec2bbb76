//! The commands that look and build nothing: `probe`, `doctor`, `plan` and `explain`.

mod doctor;
mod explain;
mod plan;
mod probe;
mod script;
mod stages;
mod tools;

use std::path::Path;

use anyhow::{Context, Result, bail};
use kernwright_probes::{Description, Error, Machine};

pub(crate) use doctor::Doctor;
pub(crate) use explain::Explain;
pub(crate) use plan::Plan;
pub(crate) use probe::Probe;

use crate::console::WrongCall;

/// The options that the first three share.
#[derive(Clone, Default, clap::Args)]
struct Common {
    /// The target triple [default: the one that Cargo would build for]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Common {
    /// This computer, as a build script that Cargo started here would see it.
    fn machine(&self) -> Result<Machine> {
        let config = cargo_config2::Config::load().context("cannot read Cargo's configuration")?;
        let mut machine = Machine::real();
        for (name, setting) in &config.env {
            if setting.force || std::env::var_os(name).is_none() {
                machine = machine.var(name, &setting.value);
            }
        }
        let configured = config.build.target.iter().flatten().next().map(|target| target.triple());
        let Some(triple) = self.target.as_deref().or(configured) else { return Ok(machine) };
        machine = machine.target(triple);
        // Without rustc, what the triple itself says is enough.
        let rustc = config.build.rustc.as_deref().unwrap_or(Path::new("rustc"));
        let is_unknown = || {
            let answer = machine.run(rustc, &["--print=cfg", &format!("--target={triple}")]);
            answer.is_ok_and(|answer| answer.stderr.contains("target specification"))
        };
        if machine.is_cross() && is_unknown() {
            bail!(WrongCall(format!("there is no target {triple:?}; `rustc --print target-list` lists them")));
        }
        Ok(machine)
    }
}

fn known_sdk(name: &str) -> Result<Description> {
    Description::known(&name.to_lowercase()).ok_or_else(|| {
        let known: Vec<String> = Description::all().into_iter().map(|known| known.name).collect();
        WrongCall(format!("there is no SDK called {name:?}; the known ones are {}", known.join(", "))).into()
    })
}

/// Shows an error that is a command's negative answer.
fn refuse(error: &Error, json: bool) -> bool {
    anstream::eprintln!("{error}");
    if json {
        let answer =
            serde_json::json!({ "error": error.headline(), "details": error.details(), "help": error.helps() });
        crate::console::print(format_args!("{answer}\n"));
    }
    false
}
