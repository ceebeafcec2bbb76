//! The flags of `matrix`.

use std::num::NonZero;
use std::path::PathBuf;

use crate::{console, runner, text};

const DEFAULT_TIMEOUT: u64 = 600;

#[derive(clap::Args)]
pub(crate) struct Matrix {
    /// Platforms, CPU models or targets [default: all but those for real hardware]
    #[arg(value_name = "PLATFORM")]
    pub(super) platforms: Vec<String>,
    /// A package to build [default: this crate, or a workspace's members that build with kernwright]
    #[arg(short, long = "package", value_name = "NAME")]
    pub(super) packages: Vec<String>,
    /// Build every member of the workspace
    #[arg(long, conflicts_with = "packages")]
    pub(super) workspace: bool,
    /// Features to turn on, separated by commas
    #[arg(short = 'F', long, value_name = "LIST")]
    features: Vec<String>,
    /// Turn on every feature
    #[arg(long)]
    all_features: bool,
    /// Leave out the default features
    #[arg(long)]
    pub(super) no_default_features: bool,
    /// Use the release profile
    #[arg(short, long, conflicts_with = "profile")]
    release: bool,
    /// Use this Cargo profile
    #[arg(long, value_name = "NAME", value_parser = parse_profile)]
    profile: Option<String>,
    /// Only the library's own tests, which include the generated ones
    #[arg(long)]
    lib: bool,
    /// Only this integration test
    #[arg(long = "test", value_name = "NAME", conflicts_with = "bench")]
    tests: Vec<String>,
    /// Run the benchmarks instead of the tests, on one CPU model at a time
    #[arg(long)]
    pub(super) bench: bool,
    /// Leave Cargo.lock as it is
    #[arg(long)]
    locked: bool,
    /// Build without the network
    #[arg(long)]
    offline: bool,
    /// Stop a test binary after this long
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT, value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) timeout: u64,
    /// How many compilers and test binaries run at once [default: one for each CPU]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZero<u8>>,
    /// Take only the I-th of N shares of the CPU models, counting from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub(super) shard: Option<Shard>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
    /// Print a line of JSON for each result
    #[arg(long)]
    pub(super) json: bool,
    /// Exit with 0 although some platforms lack their tools, if another passed
    #[arg(long)]
    pub(super) allow_skips: bool,
    /// Arguments for the test binaries, such as a filter
    #[arg(last = true, value_name = "ARGS")]
    pub(super) args: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub fn takes(self, position: usize) -> bool {
        position % self.count == self.index - 1
    }
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let parts = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    match parts {
        Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("write I/N, with I from 1 to N, as in 2/4"),
    }
}

fn parse_profile(name: &str) -> anyhow::Result<String> {
    text::check_name("profile", name).map(|()| name.to_owned())
}

fn switches<const N: usize>(switches: [(&str, bool); N]) -> impl Iterator<Item = String> {
    switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| format!("--{name}"))
}

fn values<'a>(name: &'a str, values: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    values.into_iter().flat_map(move |value| [format!("--{name}"), value.clone()])
}

impl Matrix {
    pub(super) fn profile(&self) -> &str {
        match &self.profile {
            Some(name) => name,
            None if self.release => "release",
            None if self.bench => "bench",
            None => "test",
        }
    }

    pub(super) fn profile_folder(&self) -> &str {
        match self.profile() {
            "dev" | "test" => "debug",
            "bench" => "release",
            other => other,
        }
    }

    /// The flags that go to every Cargo command as they are.
    pub(super) fn cargo_flags(&self) -> Vec<String> {
        let switches = switches([
            ("all-features", self.all_features),
            ("no-default-features", self.no_default_features),
            ("locked", self.locked),
            ("offline", self.offline),
        ]);
        values("features", &self.features).chain(switches).collect()
    }

    fn chosen_targets(&self) -> Vec<String> {
        switches([("lib", self.lib)]).chain(values("test", &self.tests)).collect()
    }

    pub(super) fn cargo_targets(&self) -> Vec<String> {
        let chosen = self.chosen_targets();
        if chosen.is_empty() { vec![if self.bench { "--benches" } else { "--tests" }.to_owned()] } else { chosen }
    }

    /// The shell command that repeats `row` alone.
    pub(super) fn repeat(&self, row: &str) -> String {
        let mut words = vec!["cargo".to_owned(), console::subcommand(), "matrix".to_owned(), row.to_owned()];
        words.extend(values("package", &self.packages).chain(values("profile", &self.profile)));
        words.extend(switches([("workspace", self.workspace), ("release", self.release), ("bench", self.bench)]));
        words.extend(self.cargo_flags().into_iter().chain(self.chosen_targets()));
        if self.timeout != DEFAULT_TIMEOUT {
            words.extend(["--timeout".to_owned(), self.timeout.to_string()]);
        }
        if !self.args.is_empty() {
            words.push("--".to_owned());
            words.extend(self.args.iter().cloned());
        }
        let variables = runner::forwarded().map(|(name, value)| format!("{name}={} ", text::quote(&value)));
        variables.collect::<String>() + &text::quote_all(words)
    }
}
