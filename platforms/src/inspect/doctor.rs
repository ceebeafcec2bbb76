//! `doctor`: how far each SDK gets, and the remedy for each gap.

use anstyle::AnsiColor;
use anyhow::Result;
use kernwright_probes::Description;
use serde_json::json;

use super::stages::{Examination, STAGES, Status};
use super::{Common, known_sdk, probe};
use crate::Table;
use crate::console::print;
use crate::progress::Activity;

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
        Ok(!examinations.iter().flat_map(|examination| &examination.stages).any(is_fault))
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
