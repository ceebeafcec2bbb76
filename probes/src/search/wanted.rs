//! The parts of an SDK that a search requires.

use semver::VersionReq;

#[derive(Clone, Debug, Default)]
pub(crate) struct Wanted {
    pub version: Option<VersionReq>,
    pub link: Vec<WantedLibrary>,
    pub load: Vec<String>,
    pub headers: Vec<String>,
    pub tools: Vec<String>,
    pub needed_by: Option<String>,
    /// Whether the build goes on without the SDK.
    pub is_optional: bool,
    /// Whether sources are compiled against the SDK, so that its usual headers are required.
    pub is_compiled_against: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WantedLibrary {
    pub name: String,
    pub must_be_static: bool,
}

impl Wanted {
    /// Whether it links `name`, shared or static.
    pub fn links(&self, name: &str) -> bool {
        self.link.iter().any(|library| library.name.trim_end_matches("_static") == name)
    }

    /// Whether it names no part, and so asks only what the install has.
    pub fn is_survey(&self) -> bool {
        self.link.is_empty() && self.load.is_empty() && self.tools.is_empty()
    }

    /// Whether the program loads libraries by itself, and nothing else is asked for.
    pub fn only_loads(&self) -> bool {
        !self.load.is_empty() && self.link.is_empty() && self.tools.is_empty() && self.headers.is_empty()
    }

    /// Whether libraries are linked, and nothing is asked for that takes headers.
    pub fn only_links(&self) -> bool {
        !self.link.is_empty() && self.tools.is_empty() && self.headers.is_empty() && !self.is_compiled_against
    }

    /// The requirement, unless any version meets it.
    pub fn version(&self) -> Option<&VersionReq> {
        self.version.as_ref().filter(|requirement| !requirement.comparators.is_empty())
    }
}
