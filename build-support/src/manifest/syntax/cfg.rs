//! The `target` key: a `cfg(..)` expression or a target triple, as in Cargo's manifest.

use kernwright_probes::Target;

use super::tokens::Tokens;
use super::{Parsed, names};

/// The settings that describe a target. Any other would be silently false, so it is refused.
const KEYS: [&str; 11] = [
    "unix",
    "windows",
    "target_arch",
    "target_os",
    "target_env",
    "target_abi",
    "target_vendor",
    "target_family",
    "target_endian",
    "target_pointer_width",
    "target_feature",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TargetFilter {
    Triple(String),
    Setting(String, Option<String>),
    All(Vec<TargetFilter>),
    Any(Vec<TargetFilter>),
    Not(Box<TargetFilter>),
}

impl TargetFilter {
    pub fn parse(text: &str) -> Parsed<Self> {
        if text.contains('-') && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c)) {
            return Ok(Self::Triple(text.to_owned()));
        }
        Tokens::parse_all(text, |tokens| {
            if tokens.eat("cfg") {
                Self::read_one(tokens)
            } else {
                Err(tokens.expected("`cfg(..)` or a target triple"))
            }
        })
    }

    fn read_one(tokens: &mut Tokens) -> Parsed<Self> {
        tokens.expect("(")?;
        let inner = tokens.nested(Self::read)?;
        tokens.expect(")")?;
        Ok(inner)
    }

    fn read(tokens: &mut Tokens) -> Parsed<Self> {
        match tokens.word("a setting such as `target_arch`")? {
            "not" => Ok(Self::Not(Self::read_one(tokens)?.into())),
            combination @ ("all" | "any") => {
                tokens.expect("(")?;
                let parts = tokens.list(")", Self::read)?;
                Ok(if combination == "all" { Self::All(parts) } else { Self::Any(parts) })
            }
            key if key.starts_with("target_") && KEYS.contains(&key) => {
                tokens.expect("=")?;
                Ok(Self::Setting(key.to_owned(), Some(tokens.quoted()?.to_owned())))
            }
            key if KEYS.contains(&key) => Ok(Self::Setting(key.to_owned(), None)),
            key => Err(format!("`{key}` does not describe a target; {}", names::suggest(key, &KEYS))),
        }
    }

    pub fn matches(&self, target: &Target) -> bool {
        match self {
            Self::Triple(triple) => *triple == target.triple,
            Self::Setting(key, value) => target.has_cfg(key, value.as_deref()),
            Self::All(parts) => parts.iter().all(|part| part.matches(target)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(target)),
            Self::Not(inner) => !inner.matches(target),
        }
    }
}
