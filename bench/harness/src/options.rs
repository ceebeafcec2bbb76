//! The command line that every suite shares.

use std::path::PathBuf;
use std::time::Duration;

use lexopt::prelude::*;

const HELP: &str = "
  FILTER         Only operations whose name contains this
  --json         A line of JSON for each measurement; the rest goes to standard error
  --chart FILE   Draw the ratios as SVG
  --seconds S    The time to spend on each shape [0.25]
  --seed N       The seed of the inputs and the odd sizes [1]";

pub struct Options {
    pub filters: Vec<String>,
    pub json: bool,
    pub chart: Option<PathBuf>,
    pub budget: Duration,
    pub seed: u64,
}

impl Options {
    pub fn from_command_line(suite: &str) -> Self {
        let usage = format!("Usage: cargo xtask bench {suite} [FILTER..] [OPTIONS]\n{HELP}");
        match Self::parse(lexopt::Parser::from_env()) {
            Ok(Some(options)) => options,
            Ok(None) => {
                println!("{usage}");
                std::process::exit(0)
            }
            Err(error) => {
                eprintln!("error: {error}\n\n{usage}");
                std::process::exit(2)
            }
        }
    }

    /// `None` asks for help.
    fn parse(mut parser: lexopt::Parser) -> Result<Option<Self>, lexopt::Error> {
        let mut options = Self::default();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("json") => options.json = true,
                Long("chart") => options.chart = Some(parser.value()?.into()),
                Long("seed") => options.seed = parser.value()?.parse()?,
                Long("seconds") => {
                    let seconds = Duration::try_from_secs_f64(parser.value()?.parse()?);
                    options.budget = seconds.map_err(|error| format!("--seconds: {error}"))?;
                }
                Long("help") | Short('h') => return Ok(None),
                Value(filter) => options.filters.push(filter.string()?),
                _ => return Err(argument.unexpected()),
            }
        }
        Ok(Some(options))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self { filters: Vec::new(), json: false, chart: None, budget: Duration::from_millis(250), seed: 1 }
    }
}
