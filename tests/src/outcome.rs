//! Running a command and asserting on what it printed.

use std::process::Command;

/// What a finished command did.
#[derive(Debug)]
pub struct Outcome {
    /// The exit status, or `None` after a signal.
    pub code: Option<i32>,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

/// Runs `command` to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    Outcome {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Asserts that `text` holds each of `parts`.
#[track_caller]
pub fn holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected `{part}` in:\n{text}");
    }
}

/// Asserts that `text` holds none of `parts`.
#[track_caller]
pub fn lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "did not expect `{part}` in:\n{text}");
    }
}

impl Outcome {
    /// Standard output, as one JSON value a line.
    pub fn json_lines(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect("only JSON on standard output")).collect()
    }

    /// Both streams together.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Asserts that the command succeeded.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "the command failed:\n{}", self.text());
        self
    }

    /// Asserts that the command failed.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert_ne!(self.code, Some(0), "the command should have failed:\n{}", self.text());
        self
    }

    /// Asserts that either stream holds `wanted`.
    #[track_caller]
    pub fn says(self, wanted: &str) -> Self {
        holds(&self.text(), &[wanted]);
        self
    }

    /// Asserts that neither stream holds `unwanted`.
    #[track_caller]
    pub fn never_says(self, unwanted: &str) -> Self {
        lacks(&self.text(), &[unwanted]);
        self
    }
}
