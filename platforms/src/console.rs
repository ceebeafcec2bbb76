//! What every command shares with its user: its name, its output, and the error for a wrong call.

/// The word after `cargo` that starts this program: `kernwright`, or the alias of a program that embeds it.
pub(crate) fn subcommand() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let name = program.file_stem().map_or("kernwright".into(), |stem| stem.to_string_lossy());
    name.trim_start_matches("cargo-").to_owned()
}

/// Prints a result. A reader that has gone, as `head` does, is no error.
pub(crate) fn print(text: impl std::fmt::Display) {
    use std::io::Write;
    let _ = write!(anstream::stdout(), "{text}");
}

/// An error in how the command was called, such as an unknown name. The exit status is 2.
#[derive(Debug)]
pub(crate) struct WrongCall(pub String);

impl std::fmt::Display for WrongCall {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}
