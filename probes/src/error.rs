//! The one error type, laid out for people.

use std::fmt;
use std::path::Path;

/// The result of anything in kernwright that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What was wanted, what was tried, and the next step.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    headline: String,
    details: Vec<String>,
    helps: Vec<String>,
    not_installed: bool,
}

impl Error {
    /// An error of one line.
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), details: Vec::new(), helps: Vec::new(), not_installed: false }
    }

    /// A failed file operation: `Error::io("write", path, &cause)`.
    pub fn io(verb: &str, path: &Path, cause: &std::io::Error) -> Self {
        Self::new(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// Adds one or more lines below the headline.
    pub fn detail(mut self, lines: impl AsRef<str>) -> Self {
        self.details.extend(lines.as_ref().lines().map(String::from));
        self
    }

    /// Adds a next step.
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.helps.push(text.into());
        self
    }

    /// The first line, without `error: `.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    /// The lines below the headline.
    pub fn details(&self) -> &[String] {
        &self.details
    }

    /// The next steps.
    pub fn helps(&self) -> &[String] {
        &self.helps
    }

    /// Whether a search ran to its end and found nothing. An optional SDK may be skipped on this error and no other:
    /// a root that the user named and that cannot serve is a mistake.
    pub fn is_not_installed(&self) -> bool {
        self.not_installed
    }

    #[cfg(feature = "sdks")]
    pub(crate) fn not_installed(mut self) -> Self {
        self.not_installed = true;
        self
    }

    /// Fails the build script with this error, and no panic text.
    pub fn exit_build(&self) -> ! {
        // Every build system shows this stream, whatever the crate's `rust-version`. Only Cargo knows `cargo::error`.
        eprintln!("{self}");
        std::process::exit(1)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "error: {}", self.headline)?;
        for line in &self.details {
            write!(out, "\n  {line}")?;
        }
        for help in &self.helps {
            write!(out, "\n  help: {}", help.replace('\n', "\n        "))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}
