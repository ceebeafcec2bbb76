//! Which of NVIDIA's GPUs to build for.

use kernwright_probes::{Machine, Result};

use crate::manifest::offload::Choice;
use crate::plan::draft::Draft;

/// These exist only beside an Arm CPU, and their machine code runs on no other GPU.
const TEGRA: [u32; 8] = [32, 53, 62, 72, 87, 88, 101, 110];
const OLDEST_BY_DEFAULT: u32 = 60;
/// For messages only: what a toolkit can build is asked of the toolkit.
const FIRST_TOOLKITS: &[(u32, &str)] = &[
    (80, "11.0"),
    (86, "11.1"),
    (87, "11.4"),
    (89, "11.8"),
    (90, "11.8"),
    (100, "12.8"),
    (101, "12.8"),
    (120, "12.8"),
    (103, "12.9"),
    (121, "12.9"),
    (88, "13.0"),
    (110, "13.0"),
];

/// One part of a fat binary.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Code {
    pub is_ptx: bool,
    number: u32,
    /// `a` or `f`, for the features of one GPU or of its family.
    suffix: &'static str,
}

impl Code {
    fn new(number: u32, is_ptx: bool) -> Self {
        Self { is_ptx, number, suffix: "" }
    }

    /// `sm_90` or `compute_90`.
    pub fn name(&self) -> String {
        format!("{}_{}{}", if self.is_ptx { "compute" } else { "sm" }, self.number, self.suffix)
    }

    pub fn nvcc_flag(&self) -> String {
        format!("-gencode=arch=compute_{}{},code={}", self.number, self.suffix, self.name())
    }

    /// Reads `90`, `9.0`, `sm_90a` or `compute_90`.
    fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("sm_").or(name.strip_prefix("compute_")).unwrap_or(name);
        let suffix = ["a", "f", ""].into_iter().find(|suffix| rest.ends_with(suffix))?;
        let number = rest.strip_suffix(suffix)?.replacen('.', "", 1).parse().ok()?;
        Some(Self { is_ptx: name.starts_with("compute_"), number, suffix })
    }
}

/// Machine code from the oldest GPU to the newest, and then PTX. `listed` is what `toolkit` can build, in order.
pub(super) fn codes(
    machine: &Machine,
    draft: &mut Draft,
    choice: Option<&Choice>,
    listed: &[u32],
    toolkit: &str,
) -> Result<Vec<Code>> {
    let machine_code = |numbers: Vec<u32>| numbers.into_iter().map(|number| Code::new(number, false));
    let Some(choice) = choice else {
        let codes = with_newest_ptx(machine_code(default_gpus(machine, listed)).collect(), Vec::new());
        let names: Vec<String> = codes.iter().map(Code::name).collect();
        draft.warn(format!(
            "CUDA code is built for the default GPUs: {}\n\
             to choose, set `cuda_architectures` in kernels.toml, or KERNWRIGHT_CUDA_ARCHITECTURES",
            names.join(" ")
        ));
        return Ok(codes);
    };
    let (mut plain, mut exact): (Vec<Code>, Vec<Code>) = (Vec::new(), Vec::new());
    for name in &choice.names {
        match name.as_str() {
            "default" | "all-major" => plain.extend(machine_code(default_gpus(machine, listed))),
            "all" => plain.extend(machine_code(listed.to_vec())),
            "native" => plain.extend(machine_code(local_gpus(machine, draft, listed, toolkit))),
            _ => {
                let (stem, form) = name.split_at(name.find(['-', '+']).unwrap_or(name.len()));
                let code = Code::parse(stem).filter(|_| ["", "-real", "-virtual", "+ptx"].contains(&form));
                let code = supported(code, name, choice, listed, toolkit)?;
                let ptx = Code { is_ptx: true, ..code.clone() };
                match form {
                    "" => plain.push(code),
                    "-real" => exact.push(code),
                    "-virtual" => exact.push(ptx),
                    _ => exact.extend([code, ptx]),
                }
            }
        }
    }
    Ok(with_newest_ptx(plain, exact))
}

/// All of the codes in order, with PTX for the newest of `plain`.
fn with_newest_ptx(plain: Vec<Code>, mut codes: Vec<Code>) -> Vec<Code> {
    codes.extend(plain.iter().max().map(|newest| Code { is_ptx: true, ..newest.clone() }));
    codes.extend(plain);
    codes.sort_unstable();
    codes.dedup();
    codes
}

/// The first of each generation, whose machine code runs on the rest of it.
fn default_gpus(machine: &Machine, listed: &[u32]) -> Vec<u32> {
    let mut chosen: Vec<u32> = Vec::new();
    for &number in listed.iter().filter(|number| **number >= OLDEST_BY_DEFAULT) {
        let is_wanted = if TEGRA.contains(&number) {
            machine.platform().arch == "aarch64"
        } else {
            !chosen.iter().any(|earlier| earlier / 10 == number / 10 && !TEGRA.contains(earlier))
        };
        if is_wanted {
            chosen.push(number);
        }
    }
    chosen
}

fn local_gpus(machine: &Machine, draft: &mut Draft, listed: &[u32], toolkit: &str) -> Vec<u32> {
    let program = if machine.is_cross() { None } else { machine.which("nvidia-smi") };
    let answer = program.and_then(|it| machine.run(&it, &["--query-gpu=compute_cap", "--format=csv,noheader"]).ok());
    let mut chosen: Vec<u32> = Vec::new();
    for found in answer.unwrap_or_default().stdout.lines().filter_map(|line| Code::parse(line.trim())) {
        let serves = |number: &&u32| **number == found.number || (**number < found.number && !TEGRA.contains(number));
        let nearest = listed.iter().rfind(serves);
        chosen.extend(nearest);
        match nearest {
            Some(number) if *number == found.number => {}
            Some(number) => draft.warn(format!(
                "{toolkit} does not know this computer's GPU, {}, so it gets sm_{number} and PTX",
                found.name()
            )),
            None => draft.warn(format!("this computer's GPU, {}, is too old for {toolkit}", found.name())),
        }
    }
    if chosen.is_empty() {
        let cause = if machine.is_cross() { "this is a cross build" } else { "nvidia-smi shows no GPU to build for" };
        draft.warn(format!("`native` stands for the default GPUs, since {cause}"));
        return default_gpus(machine, listed);
    }
    chosen
}

fn supported(code: Option<Code>, name: &str, choice: &Choice, listed: &[u32], toolkit: &str) -> Result<Code> {
    let Some(code) = code else {
        let error = choice.error(format!("{name:?} is not a GPU architecture"));
        return Err(error.help("write `86`, `8.6`, `90a`, `86-real`, `86-virtual`, `default`, `all` or `native`"));
    };
    if listed.contains(&code.number) {
        return Ok(code);
    }
    let first = FIRST_TOOLKITS.iter().find(|(number, _)| *number == code.number).map(|(_, release)| *release);
    let last = match code.number {
        35 | 37 => Some("11.8"),
        50 | 52 | 53 | 60 | 61 | 62 | 70 | 72 | 101 => Some("12.9"),
        _ => None,
    };
    let mut error = choice.error(format!("{toolkit} cannot build for sm_{}", code.number));
    error = error.detail(format!("it has {listed:?}"));
    for (end, release) in [("first", first), ("last", last)] {
        if let Some(release) = release {
            error = error.detail(format!("CUDA {release} is the {end} toolkit with sm_{}", code.number));
        }
    }
    Err(error.help("choose among those that it has, or name another toolkit in KERNWRIGHT_CUDA_ROOT"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(300))]

        #[test]
        fn every_spelling_is_one_architecture(major in 1..20_u32, minor in 0..10_u32, suffix in "[af]?") {
            for name in [format!("{major}{minor}{suffix}"), format!("{major}.{minor}{suffix}")] {
                let code = Code::parse(&name).unwrap();
                prop_assert_eq!(code.name(), format!("sm_{major}{minor}{suffix}"));
                prop_assert_eq!(Code::parse(&code.name()), Some(code));
            }
        }

        #[test]
        fn only_digits_and_a_suffix_reach_nvcc(name in r"(sm_|compute_)?[0-9af.é$ ]{0,5}") {
            let flag = Code::parse(&name).map(|code| code.nvcc_flag()).unwrap_or_default();
            prop_assert!(flag.chars().all(|c| c.is_ascii_alphanumeric() || "-=_,".contains(c)));
        }
    }
}
