//! `${name}` in a platform file.

use anyhow::{Context, Result};

/// Replaces each `${name}` by `value(name)`, once: a value is never searched again. `$${` stands for `${`.
pub(super) fn expand(text: &str, value: impl Fn(&str) -> Result<String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
        } else {
            let (name, after) = after.split_once('}').with_context(|| format!("{text:?} has `${{` without `}}`"))?;
            expanded.push_str(&value(name)?);
            rest = after;
        }
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::expand;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn values_and_escaped_text_stay_as_they_are(value in "[${}aé ]{0,12}", text in "[${}aé ]{0,12}") {
            let written = format!("${{name}}-{}", text.replace("${", "$${"));
            prop_assert_eq!(expand(&written, |_| Ok(value.clone())).unwrap(), format!("{value}-{text}"));
        }
    }
}
