//! The lines that generated tests print, which say what really ran.

const MARK: &str = "kernwright-check: ";

/// What happened to one variant of one kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It ran and agreed with `portable`.
    Passed,
    /// It did not run.
    Skipped,
    /// It ran and was wrong.
    Failed,
}

/// One `kernwright-check:` line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    /// The kernel's name.
    pub kernel: String,
    /// The variant's instruction set, such as `avx2`.
    pub variant: String,
    /// What happened.
    pub verdict: Verdict,
    /// The text in brackets: details, or the reason for a skip.
    pub details: String,
}

impl Check {
    /// Every check in the output of `cargo test`, where one may start in the middle of a line.
    ///
    /// ```
    /// use cargo_kernwright::{Check, Verdict};
    /// let checks = Check::find_all("test dot ... kernwright-check: dot avx2 passed (601 cases)\nok\n");
    /// assert_eq!((checks[0].variant.as_str(), checks[0].verdict), ("avx2", Verdict::Passed));
    /// ```
    pub fn find_all(output: &str) -> Vec<Self> {
        output.split(MARK).skip(1).filter_map(|rest| Self::parse(rest.lines().next()?)).collect()
    }

    /// Whether the variant is no part of this target's build, by the manifest's own word.
    pub fn is_for_another_target(&self) -> bool {
        self.details == "not for this architecture" || self.details.starts_with("no source for this target")
    }

    pub(crate) fn is_for_a_device(&self) -> bool {
        matches!(self.variant.split(':').next(), Some("opencl" | "cuda"))
    }

    fn parse(line: &str) -> Option<Self> {
        let mut words = line.trim_end().splitn(4, ' ');
        let (kernel, variant) = (words.next()?.to_owned(), words.next()?.to_owned());
        let verdict = match words.next()? {
            "passed" => Verdict::Passed,
            "skipped" => Verdict::Skipped,
            "FAILED" => Verdict::Failed,
            _ => return None,
        };
        let rest = words.next().unwrap_or("");
        let details = rest.strip_prefix('(').map_or(rest, |inner| inner.strip_suffix(')').unwrap_or(inner));
        Some(Self { kernel, variant, verdict, details: details.to_owned() })
    }
}
