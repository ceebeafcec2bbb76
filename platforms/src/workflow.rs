//! `workflow`: the matrix as a GitHub Actions workflow, with a job for each platform.

use anyhow::Result;

use crate::platform::Catalogue;
use crate::project::Project;
use crate::toolchain::Toolchain;
use crate::{console, text};

#[derive(clap::Args)]
pub(crate) struct Workflow {
    /// Platforms, CPU models or targets [default: all but those for real hardware]
    #[arg(value_name = "PLATFORM")]
    platforms: Vec<String>,
    /// Install cargo-kernwright from this repository, not from the registry
    #[arg(long, value_name = "URL", conflicts_with = "alias")]
    git: Option<String>,
    /// Use the project's own Cargo alias for these commands, and install nothing
    #[arg(long, value_name = "NAME")]
    alias: Option<String>,
    /// More arguments for `matrix`
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
}

/// `value` as one YAML string that GitHub does not evaluate.
fn scalar(value: &str) -> String {
    let unevaluated = value.replace("${{", "${{ '${{' }}");
    // YAML ends a line at these too, where JSON does not.
    let json = serde_json::Value::from(unevaluated).to_string();
    json.replace('\u{85}', "\\N").replace('\u{2028}', "\\L").replace('\u{2029}', "\\P")
}

impl Workflow {
    pub fn run(self) -> Result<bool> {
        let catalogue = Catalogue::load(&std::env::current_dir()?)?;
        let toolchain = Toolchain::here()?;
        let subcommand = self.alias.clone().unwrap_or_else(console::subcommand);
        text::check_name("Cargo alias", &subcommand)?;
        let mut jobs = String::new();
        for platform in catalogue.select(&self.platforms)? {
            let rows: Vec<&str> = platform.rows.iter().map(|row| row.name.as_str()).collect();
            // A crate that needs std has nothing to prove on bare metal.
            if !(platform.no_std
                && self.platforms.is_empty()
                && !Project::read(&toolchain, &[], false)?.may_be_no_std())
            {
                let (name, rows) = (scalar(&platform.name), scalar(&rows.join(" ")));
                jobs += &format!("          - {{ platform: {name}, rows: {rows} }}\n");
            }
        }
        let source = match &self.git {
            Some(url) => format!("{} cargo-kernwright", text::quote(&format!("--git={url}"))),
            None => format!("cargo-kernwright@{}", env!("CARGO_PKG_VERSION")),
        };
        let install = match subcommand.as_str() {
            "kernwright" => format!("      - run: {}\n", scalar(&format!("cargo install --locked {source}"))),
            _ => String::new(),
        };
        let args = scalar(format!("--junit junit.xml {}", text::quote_all(&self.args)).trim_end());
        console::print(format_args!(
            include_str!("../template/workflow.yml"),
            subcommand = subcommand,
            release = toolchain.release,
            jobs = jobs,
            install = install,
            // The template opens the string, to put an expression before the user's text.
            args = &args[1..],
        ));
        Ok(true)
    }
}
