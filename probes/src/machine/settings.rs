//! What the variables of Cargo and of `cc` say of the build.

use std::path::Path;

use super::{Language, Machine};
use crate::{Error, ObjectFormat};

impl Machine {
    /// The flags that Cargo gives rustc for the target.
    pub fn rustflags(&self) -> Vec<String> {
        let Some(flags) = self.env("CARGO_ENCODED_RUSTFLAGS") else { return Vec::new() };
        flags.split('\x1f').map(String::from).collect()
    }

    /// Whether programs are fully static, through `+crt-static` or by the target's default. On Windows and
    /// WebAssembly the feature means something else.
    pub fn is_static(&self) -> bool {
        *self.is_static.get_or_init(|| {
            if matches!(self.target.format(), ObjectFormat::Coff | ObjectFormat::Wasm) {
                return false;
            }
            if self.target.has_cfg("target_feature", Some("crt-static")) {
                return true;
            }
            // Cargo leaves the feature out where it is only the target's default.
            self.target.env == "musl" && self.rustc_links_statically()
        })
    }

    fn rustc_links_statically(&self) -> bool {
        let flags = self.rustflags();
        let mut arguments = vec!["--print=cfg", "--target", &self.target.triple];
        arguments.extend(flags.iter().map(String::as_str));
        let rustc = self.unwatched_env("RUSTC").map_or(Path::new("rustc"), Path::new);
        match self.run(rustc, &arguments) {
            Ok(answer) if answer.success => answer.stdout.contains("\"crt-static\""),
            // As on a fixture.
            _ => !flags.iter().any(|flag| flag.contains("-crt-static")),
        }
    }

    /// Whether a switch of `cc` is on.
    pub(super) fn is_on(value: Option<&str>) -> bool {
        !matches!(value, None | Some("" | "0" | "no" | "false"))
    }

    /// The words of every spelling of a variable such as `CFLAGS`, the most specific last, as `cc` splits them.
    pub fn flags_in(&self, name: &str) -> Vec<String> {
        self.flags_through(name, &|name| self.env(name))
    }

    pub(super) fn flags_through(&self, name: &str, variable: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
        let is_escaped = Self::is_on(variable("CC_SHELL_ESCAPED_FLAGS").as_deref());
        let mut flags = Vec::new();
        for spelling in self.target_spellings(name).iter().rev() {
            let Some(value) = variable(spelling) else { continue };
            if is_escaped {
                flags.extend(shlex::Shlex::new(&value));
            } else {
                flags.extend(value.split_ascii_whitespace().map(String::from));
            }
        }
        flags
    }

    /// The flags that the user gives a compiler: after its name in `CC`, in `CPPFLAGS`, and in `CFLAGS`.
    pub fn user_flags(&self, language: Language) -> Vec<String> {
        let mut flags = Vec::new();
        if let Some(line) = self.target_env(language.program_variable()) {
            flags.extend(line.split_whitespace().skip_while(|word| !word.starts_with('-')).map(String::from));
        }
        flags.extend(self.flags_in("CPPFLAGS"));
        flags.extend(self.flags_in(language.flags_variable()));
        flags
    }

    /// `error`, with a line for each of the user's variables that holds a flag which a tool's `message` speaks of.
    pub fn blame_variables(&self, mut error: Error, message: &str) -> Error {
        for variable in ["CC", "CXX", "CPPFLAGS", "CFLAGS", "CXXFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
            for name in self.target_spellings(variable) {
                let Some(value) = self.unwatched_env(&name).map(|value| value.to_string_lossy()) else { continue };
                if let Some(flag) = value.split_whitespace().find(|flag| speaks_of(message, flag)) {
                    error = error.help(format!("`{flag}` comes from {name}"));
                }
            }
        }
        error
    }

    /// Whether another crate, which reads the process's variables, sees the same value of `name` as this machine.
    pub(crate) fn shares_with_process(&self, name: &str) -> bool {
        let of_process = std::env::var_os(name).filter(|value| !value.is_empty());
        !self.is_fixture() && self.unwatched_env(name) == of_process.as_deref()
    }
}

/// Whether `message` has `flag`, or the value after its `=`, as a whole word.
fn speaks_of(message: &str, flag: &str) -> bool {
    if !flag.starts_with(['-', '/']) {
        return false;
    }
    let value = flag.split_once('=').map(|(_, value)| value).filter(|value| value.len() > 2);
    let mut words = message.split(|letter: char| letter.is_whitespace() || "'\"`‘’[]():;".contains(letter));
    // gcc cites `-Werror` as `-Werror=unused`.
    words.any(|word| word == flag || Some(word) == value || (flag == "-Werror" && word.starts_with(flag)))
}
