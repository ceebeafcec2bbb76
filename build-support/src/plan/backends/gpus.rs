//! Which of NVIDIA's GPUs to build for.

use kernwright_probes::{Error, Machine, Result};

use super::vendor;
use crate::manifest::architecture::TEGRA;
use crate::manifest::offload::Choice;
use crate::model::Job;
use crate::plan::draft::Draft;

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
    pub number: u32,
    /// `a` or `f`, for the features of one GPU or of its family.
    suffix: &'static str,
}

impl Code {
    fn new(number: u32, is_ptx: bool) -> Self {
        Self { is_ptx, number, suffix: "" }
    }

    /// The PTX that it is, or is made from.
    pub fn ptx(&self) -> Self {
        Self { is_ptx: true, ..self.clone() }
    }

    /// `90` or `90a`.
    pub fn architecture(&self) -> String {
        format!("{}{}", self.number, self.suffix)
    }

    /// `sm_90` or `compute_90`.
    pub fn name(&self) -> String {
        format!("{}_{}", if self.is_ptx { "compute" } else { "sm" }, self.architecture())
    }

    pub fn nvcc_flag(&self) -> String {
        format!("-gencode=arch=compute_{}{},code={}", self.number, self.suffix, self.name())
    }

    /// Reads `90`, `9.0`, `sm_90a` or `compute_90`.
    pub fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("sm_").or(name.strip_prefix("compute_")).unwrap_or(name);
        let suffix = ["a", "f", ""].into_iter().find(|suffix| rest.ends_with(suffix))?;
        let number = rest.strip_suffix(suffix)?.replacen('.', "", 1).parse().ok()?;
        Some(Self { is_ptx: name.starts_with("compute_"), number, suffix })
    }
}

/// What one source is built for.
#[derive(Default)]
pub(super) struct Gpus {
    /// Machine code from the oldest GPU to the newest, and then PTX.
    pub codes: Vec<Code>,
    /// What chose them, if it was not the manifest.
    outside_cause: Option<String>,
}

impl Gpus {
    /// `listed` is what `toolkit` can build, in order.
    pub fn choose(
        machine: &Machine,
        draft: &mut Draft,
        choice: Option<&Choice>,
        listed: &[u32],
        toolkit: &str,
    ) -> Result<Self> {
        if let Some(choice) = choice {
            let outside_cause = choice.variable().map(|variable| format!("that {variable} names"));
            return Ok(Self { codes: named_codes(machine, draft, choice, listed, toolkit)?, outside_cause });
        }
        let is_for_here = vendor::is_for_this_computer(machine);
        let local = if is_for_here { local_gpus(machine, draft, listed, toolkit) } else { Vec::new() };
        if !local.is_empty() {
            let codes = with_newest_ptx(machine_code(local), Vec::new());
            return Ok(Self { codes, outside_cause: Some("of this computer".to_owned()) });
        }
        let codes = with_newest_ptx(machine_code(default_gpus(machine, listed)), Vec::new());
        if is_for_here {
            let names: Vec<String> = codes.iter().map(Code::name).collect();
            draft.warn(format!(
                "this computer has no GPU to build for, so CUDA code is built for the default GPUs: {}\n\
                 fewer build faster: set KERNWRIGHT_CUDA_ARCHITECTURES, or `cuda_architectures` in kernels.toml",
                names.join(" ")
            ));
        }
        Ok(Self { codes, outside_cause: Some("of the default set".to_owned()) })
    }

    /// Leaves out the GPUs below `lowest`, which the toolkit can build for. What a code that goes would have served
    /// from there on is served by the same for `lowest`. So is a program that would have no code, and could not link.
    pub fn raise_to(&mut self, lowest: u32) {
        let (mut kept, gone): (Vec<Code>, Vec<Code>) = self.codes.drain(..).partition(|code| code.number >= lowest);
        if kept.is_empty() {
            kept = vec![Code::new(lowest, false), Code::new(lowest, true)];
        }
        for code in gone.iter().filter(|code| code.is_ptx || code.number / 10 == lowest / 10) {
            kept.push(Code::new(lowest, code.is_ptx));
        }
        kept.sort_unstable();
        kept.dedup();
        self.codes = kept;
    }

    /// A source that fails for a GPU which its author did not choose should say who did.
    pub fn explain_failure(&self, job: &mut Job) {
        let Some(cause) = &self.outside_cause else { return };
        let names: Vec<String> = self.codes.iter().map(Code::name).collect();
        let error = Error::new(format!("`{}` does not compile for cuda", job.source)).help(format!(
            "it was built for the GPUs {cause}: {}\n\
             if it needs newer ones, give the source a `min_arch`, or set KERNWRIGHT_CUDA_ARCHITECTURES\n\
             the command was: {} {}",
            names.join(" "),
            job.tool.program.display(),
            job.tool.args.join(" ")
        ));
        job.failure = Some(error);
    }
}

fn machine_code(numbers: Vec<u32>) -> Vec<Code> {
    numbers.into_iter().map(|number| Code::new(number, false)).collect()
}

fn named_codes(
    machine: &Machine,
    draft: &mut Draft,
    choice: &Choice,
    listed: &[u32],
    toolkit: &str,
) -> Result<Vec<Code>> {
    let (mut plain, mut exact): (Vec<Code>, Vec<Code>) = (Vec::new(), Vec::new());
    for name in &choice.names {
        match name.as_str() {
            "default" | "all-major" => plain.extend(machine_code(default_gpus(machine, listed))),
            "all" => plain.extend(machine_code(listed.to_vec())),
            "native" => plain.extend(machine_code(native_gpus(machine, draft, listed, toolkit))),
            _ => {
                let (stem, form) = name.split_at(name.find(['-', '+']).unwrap_or(name.len()));
                let code = Code::parse(stem).filter(|_| ["", "-real", "-virtual", "+ptx"].contains(&form));
                let code = supported(code, name, choice, listed, toolkit)?;
                let ptx = code.ptx();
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
    codes.extend(plain.iter().max().map(Code::ptx));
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
    chosen
}

fn native_gpus(machine: &Machine, draft: &mut Draft, listed: &[u32], toolkit: &str) -> Vec<u32> {
    let chosen = local_gpus(machine, draft, listed, toolkit);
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
