//! A device's architecture as a number, and the options that a source has for some architectures only.

use std::ops::RangeInclusive;

use kernwright_probes::Result;

use super::node::{Node, Place, Value};
use super::source::Options;

/// The GPUs of Jetson and DRIVE. They exist only beside an Arm CPU, and share machine code with no other GPU.
pub(crate) const TEGRA: [u32; 8] = [32, 53, 62, 72, 87, 88, 101, 110];

/// One item of a source's `arch_options`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ArchOptions {
    pub place: Place,
    pub range: RangeInclusive<u32>,
    pub defines: Vec<String>,
    pub undefines: Vec<String>,
    pub flags: Vec<String>,
}

impl ArchOptions {
    pub fn read_all(source: &Node) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for item in source.items_of("arch_options") {
            if !source.place.key.ends_with(".cuda") && !source.place.key.ends_with(".hip") {
                return Err(item.error("only `cuda` and `hip` sources take it"));
            }
            item.only(&[&["min_arch", "max_arch", "defines", "flags"]])?;
            let range = read(item, "min_arch")?.unwrap_or(0)..=read(item, "max_arch")?.unwrap_or(u32::MAX);
            if range.is_empty() {
                return Err(item.error("`min_arch` is above `max_arch`"));
            }
            let Options { defines, undefines, flags, .. } = Options::read(item)?;
            all.push(Self { place: item.place.clone(), range, defines, undefines, flags });
        }
        Ok(all)
    }

    #[cfg(feature = "devices")]
    pub fn options(&self) -> Options {
        let Self { defines, undefines, flags, .. } = self.clone();
        Options { defines, undefines, flags, ..Options::default() }
    }
}

/// The architecture under `key`, if there is one.
pub(crate) fn read(table: &Node, key: &str) -> Result<Option<u32>> {
    let Some(node) = table.get(key) else { return Ok(None) };
    let number = match &node.value {
        Value::Integer(number @ 1..=9999) => Some(*number as u32),
        Value::Text(name) => name.strip_prefix("sm_").and_then(|digits| digits.parse().ok()).or(amd_number(name)),
        _ => None,
    };
    number.map(Some).ok_or_else(|| node.expected("a Hexagon version such as 68, or a GPU such as 80 or \"gfx90a\""))
}

/// 1030 for `gfx1030`, and 910 for `gfx90a`, whose last digit is hexadecimal.
pub(crate) fn amd_number(name: &str) -> Option<u32> {
    let digits = name.strip_prefix("gfx")?.split(':').next()?;
    let (leading, last) = digits.split_at_checked(digits.len().checked_sub(1)?)?;
    Some(u32::from(leading.parse::<u16>().ok()?) * 10 + u32::from_str_radix(last, 16).ok()?)
}
