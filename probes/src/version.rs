//! Versions as SDKs write them, and the files that hold them.

use std::fmt;

/// A dotted version of any length, such as `3.0`, `19.0.04` or `6.4.0.2`. Versions compare by their numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: Vec<u64>,
    text: String,
}

impl Version {
    /// The first run of dotted numbers in `text`: `12.4` in `cuda-12.4`.
    pub fn find_in(text: &str) -> Option<Self> {
        let text = &text[text.find(|letter: char| letter.is_ascii_digit())?..];
        let run = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
        let parts: Vec<&str> = run.split('.').take_while(|part| !part.is_empty()).collect();
        let numbers = parts.iter().map(|part| part.parse().ok()).collect::<Option<_>>()?;
        Some(Self { numbers, text: parts.join(".") })
    }

    /// The version after `label`, on the first line where one follows it.
    pub fn after(label: &str, text: &str) -> Option<Self> {
        text.lines().find_map(|line| Self::find_in(line.split_once(label)?.1))
    }

    /// The version in a header: from one macro that holds it all, or from one macro for each number.
    pub fn from_macros(header: &str, names: &[&str]) -> Option<Self> {
        let header = header.trim_start_matches('\u{feff}');
        let parts: Vec<String> = names.iter().map_while(|name| Self::defined(header, name)).map(|v| v.text).collect();
        Self::find_in(&parts.join("."))
    }

    /// The version that the first `#define name` with one holds.
    fn defined(header: &str, name: &str) -> Option<Self> {
        header.match_indices(name).find_map(|(at, _)| {
            let before =
                header[..at].strip_suffix([' ', '\t'])?.trim_end_matches([' ', '\t']).strip_suffix("define")?;
            let before = before.trim_end_matches([' ', '\t']).strip_suffix('#')?.trim_end_matches([' ', '\t']);
            let value = header[at + name.len()..].strip_prefix([' ', '\t'])?.lines().next()?;
            let value = value.split("/*").next()?.split("//").next()?;
            (before.is_empty() || before.ends_with('\n')).then(|| Self::find_in(value))?
        })
    }

    /// The number at `index`, or 0: the major version is at 0.
    pub fn number(&self, index: usize) -> u64 {
        self.numbers.get(index).copied().unwrap_or(0)
    }

    /// Whether its first three numbers meet `requirement`.
    pub fn meets(&self, requirement: &semver::VersionReq) -> bool {
        requirement.matches(&semver::Version::new(self.number(0), self.number(1), self.number(2)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.text)
    }
}

/// The numbers of the `names` that are `prefix` and a number, such as `g++-13`: lowest first, each once.
pub(crate) fn numbered(names: &[String], prefix: &str) -> Vec<u32> {
    let mut numbers: Vec<u32> = names.iter().filter_map(|name| name.strip_prefix(prefix)?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
