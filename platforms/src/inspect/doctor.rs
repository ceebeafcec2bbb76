//! `doctor`: how far each SDK gets, and the remedy for each gap.

use anstyle::AnsiColor;
use anyhow::Result;
use kernwright_probes::Description;
use serde_json::json;

use super::stages::{Examination, STAGES, Status};
use super::tools::{self, Finding};
use super::{Common, Plan, known_sdk, probe};
use crate::Table;
use crate::console::print;
use crate::progress::Activity;
use crate::project::Package;
use crate::toolchain::Toolchain;

#[derive(clap::Args)]
pub(crate) struct Doctor {
    /// Examine only these SDKs, and fail if one is not installed
    #[arg(value_name = "SDK")]
    sdks: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl Doctor {
    pub fn run(self) -> Result<bool> {
        let named: Vec<Description> = self.sdks.iter().map(|name| known_sdk(name)).collect::<Result<_>>()?;
        let machine = self.common.machine()?.var("CARGO_PKG_NAME", "doctor");
        let mut examinations = Vec::new();
        for description in if named.is_empty() { Description::all() } else { named } {
            let _activity = Activity::start(format!("examining {}", description.title));
            examinations.push(Examination::of(&machine, description));
        }
        print(if self.common.json { json_lines(&examinations) } else { report(&examinations) });
        let is_fault =
            |status: &Status| *status == Status::Failed || *status == Status::Absent && !self.sdks.is_empty();
        let mut is_well = !examinations.iter().flat_map(|examination| &examination.stages).any(is_fault);
        if self.sdks.is_empty() {
            self.report_tools(&tools::examine(&machine)?);
            is_well &= self.report_crate();
        }
        Ok(is_well)
    }

    fn report_tools(&self, findings: &[Finding]) {
        if self.common.json {
            for Finding { kind, name, problem } in findings {
                print(format_args!("{}\n", json!({ *kind: name, "works": problem.is_none(), "problem": problem })));
            }
            return;
        }
        for (kind, title) in [("assembler", "assemblers"), ("isa", "instruction sets")] {
            let (working, lacking): (Vec<&Finding>, Vec<&Finding>) =
                findings.iter().filter(|finding| finding.kind == kind).partition(|finding| finding.problem.is_none());
            let names: Vec<&str> = working.iter().map(|finding| finding.name.as_str()).collect();
            print(format_args!(
                "\n{title}\n  working: {}\n",
                if names.is_empty() { "none".into() } else { names.join(", ") }
            ));
            for alike in lacking.chunk_by(|one, other| one.problem == other.problem) {
                let names: Vec<&str> = alike.iter().map(|finding| finding.name.as_str()).collect();
                let problem = alike[0].problem.as_ref().expect("it is lacking");
                print(format_args!("  not {}: {problem}\n", names.join(", ")));
            }
        }
    }

    /// Whether the crate in this folder, if it uses kernwright, can be planned.
    fn report_crate(&self) -> bool {
        let package = Toolchain::here().and_then(|toolchain| Package::here(&toolchain));
        let Some(package) = package.ok().filter(Package::uses_kernwright) else { return true };
        let planned = Plan::usual(&self.common).make(&package);
        let notes: Vec<String> = match &planned {
            Ok(planned) => {
                let lines = planned.directives.iter().flat_map(|directive| directive.lines());
                lines.filter_map(|line| Some(line.split_once(":warning=")?.1.to_owned())).collect()
            }
            Err(error) => format!("{error:#}").lines().map(str::to_owned).collect(),
        };
        if self.common.json {
            print(format_args!("{}\n", json!({ "crate": package.name, "works": planned.is_ok(), "notes": notes })));
        } else {
            let verdict = if planned.is_ok() { "its build can be planned" } else { "its build would fail" };
            print(format_args!("\ncrate {}: {verdict}\n", package.name));
            notes.iter().for_each(|note| print(format_args!("  {note}\n")));
        }
        planned.is_ok()
    }
}

fn json_lines(examinations: &[Examination]) -> String {
    let mut text = String::new();
    for examination in examinations {
        let mut line = examination.sdk.as_ref().map_or_else(|| json!({ "sdk": examination.name }), probe::describe);
        for (stage, status) in STAGES.iter().zip(&examination.stages) {
            line[stage] = status.word().into();
        }
        line["devices"] = json!(examination.devices);
        line["notes"] = json!(examination.notes);
        line["remedies"] = json!(examination.remedies);
        text += &format!("{line}\n");
    }
    text
}

fn report(examinations: &[Examination]) -> String {
    let mut table = Table::new([&["sdk", "version"], &STAGES[..], &["root"]].concat());
    let mut details = String::new();
    for examination in examinations {
        let sdk = examination.sdk.as_ref();
        let version = sdk.and_then(|sdk| sdk.version.as_ref()).map_or("-".into(), ToString::to_string);
        let root = sdk.map_or(String::new(), |sdk| format!("{} ({})", sdk.root.display(), sdk.origin));
        let stages = examination.stages.iter().map(|status| {
            let style = match status {
                Status::Passed => AnsiColor::Green.on_default(),
                Status::Failed => AnsiColor::Red.on_default().bold(),
                Status::Absent | Status::NoDevice => AnsiColor::Yellow.on_default(),
                Status::Skipped => return "-".to_owned(),
            };
            format!("{style}{}{style:#}", status.word())
        });
        table.row([examination.name.clone(), version].into_iter().chain(stages).chain([root]));

        let devices = examination.devices.iter().map(|device| format!("device: {device}"));
        let remedies = examination.remedies.iter().map(|remedy| format!("help: {}", remedy.replace('\n', "\n      ")));
        let lines: Vec<String> = devices.chain(examination.notes.iter().cloned()).chain(remedies).collect();
        if !lines.is_empty() {
            details += &format!("\n{}\n  {}\n", examination.name, lines.join("\n").replace('\n', "\n  "));
        }
    }
    format!("{table}{details}")
}
