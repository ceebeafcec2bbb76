//! Conditions: a `cfg(..)` expression or a target triple, as in Cargo's manifest. `target` asks only about the target;
//! `when` also about Cargo features, checks and SDKs.

use kernwright_probes::Machine;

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
pub(crate) enum Predicate {
    Triple(String),
    Setting(String, Option<String>),
    Feature(String),
    /// Something that only planning finds out.
    Fact(Fact),
    Known(bool),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    /// The library's check of this name holds.
    Check(String),
    /// The SDK of this name was found.
    Sdk(String),
}

impl Predicate {
    /// The value of `when`.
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

    /// The value of `target`.
    pub fn parse_target(text: &str) -> Parsed<Self> {
        let predicate = Self::parse(text)?;
        if predicate.leaves().iter().any(|leaf| matches!(leaf, Self::Feature(_) | Self::Fact(_))) {
            return Err("features, checks and SDKs do not describe a target; write `when` for `target`".to_owned());
        }
        Ok(predicate)
    }

    fn read_one(tokens: &mut Tokens) -> Parsed<Self> {
        tokens.expect("(")?;
        let inner = tokens.nested(Self::read)?;
        tokens.expect(")")?;
        Ok(inner)
    }

    fn read(tokens: &mut Tokens) -> Parsed<Self> {
        let key = tokens.word("a setting such as `target_arch`")?;
        let mut value = || tokens.expect("=").and_then(|()| tokens.quoted().map(str::to_owned));
        match key {
            "feature" => Ok(Self::Feature(value()?)),
            "check" => Ok(Self::Fact(Fact::Check(value()?))),
            "unix" | "windows" => Ok(Self::Setting(key.to_owned(), None)),
            _ if KEYS.contains(&key) => Ok(Self::Setting(key.to_owned(), Some(value()?))),
            "not" => Ok(Self::Not(Self::read_one(tokens)?.into())),
            "all" | "any" => {
                tokens.expect("(")?;
                let parts = tokens.list(")", Self::read)?;
                Ok(if key == "all" { Self::All(parts) } else { Self::Any(parts) })
            }
            _ => match key.strip_prefix("has_") {
                Some(sdk) => Ok(Self::Fact(Fact::Sdk(sdk.to_owned()))),
                None => {
                    let known = [&KEYS[..], &["feature", "check"]].concat();
                    Err(format!("`{key}` does not describe a target; {}", names::suggest(key, &known)))
                }
            },
        }
    }

    /// The parts that are not `all`, `any` or `not`.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                let mut leaves: Vec<&Self> = Vec::new();
                for part in parts {
                    leaves.append(&mut part.leaves());
                }
                leaves
            }
            Self::Not(inner) => inner.leaves(),
            leaf => vec![leaf],
        }
    }

    /// Puts its answer in the place of each fact that `answer` knows.
    pub fn settle(&mut self, answer: &dyn Fn(&Fact) -> Option<bool>) {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter_mut().for_each(|part| part.settle(answer)),
            Self::Not(inner) => inner.settle(answer),
            Self::Fact(fact) => {
                if let Some(holds) = answer(fact) {
                    *self = Self::Known(holds);
                }
            }
            _ => {}
        }
    }

    /// Whether it holds, or `None` if that depends on a fact that is not settled.
    pub fn value(&self, machine: &Machine) -> Option<bool> {
        // One part with the deciding value settles the whole, whatever the rest turn out to be.
        let decided_by = |parts: &[Self], deciding: bool| {
            let values: Vec<Option<bool>> = parts.iter().map(|part| part.value(machine)).collect();
            if values.contains(&Some(deciding)) {
                Some(deciding)
            } else if values.contains(&None) {
                None
            } else {
                Some(!deciding)
            }
        };
        match self {
            Self::Triple(triple) => Some(*triple == machine.platform().triple),
            Self::Setting(key, value) => Some(machine.platform().has_cfg(key, value.as_deref())),
            Self::Feature(name) => Some(machine.has_feature(name)),
            Self::Fact(_) => None,
            Self::Known(holds) => Some(*holds),
            Self::All(parts) => decided_by(parts, false),
            Self::Any(parts) => decided_by(parts, true),
            Self::Not(inner) => inner.value(machine).map(|holds| !holds),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The text of a condition, and its value where `a` holds and `b` does not.
    fn condition() -> impl Strategy<Value = (String, bool)> {
        let leaves = [
            ("unix", true),
            ("target_os = \"windows\"", false),
            ("feature = \"a\"", true),
            ("feature = \"b\"", false),
            ("check = \"a\"", true),
            ("has_b", false),
        ];
        let leaf = prop::sample::select(leaves.to_vec()).prop_map(|(text, holds)| (text.to_owned(), holds));
        leaf.prop_recursive(4, 24, 3, |inner| {
            let list = (prop::collection::vec(inner.clone(), 0..4), any::<bool>()).prop_map(|(parts, is_all)| {
                let (texts, values): (Vec<String>, Vec<bool>) = parts.into_iter().unzip();
                let holds = if is_all { !values.contains(&false) } else { values.contains(&true) };
                (format!("{}({})", if is_all { "all" } else { "any" }, texts.join(", ")), holds)
            });
            prop_oneof![list, inner.prop_map(|(text, holds)| (format!("not({text})"), !holds))]
        })
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(300))]

        #[test]
        fn an_early_value_is_the_final_one((text, holds) in condition()) {
            let machine = Machine::fixture(".").target("x86_64-unknown-linux-gnu").feature("a");
            let mut predicate = Predicate::parse(&format!("cfg({text})")).unwrap();
            prop_assert_ne!(predicate.value(&machine), Some(!holds));
            predicate.settle(&|fact| Some(*fact == Fact::Check("a".to_owned())));
            prop_assert_eq!(predicate.value(&machine), Some(holds));
        }
    }
}
