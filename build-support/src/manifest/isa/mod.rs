//! The table of instruction sets. A new one is a new row.

pub(super) mod custom;
pub(crate) mod features;
mod march;

use kernwright_probes::Target;

use features::{Feature, Probe};

pub(crate) const PORTABLE: &str = "portable";

/// One instruction set on some architectures. A name may have a row for each of several.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Isa {
    pub name: String,
    /// Rust's `target_arch` values; empty for all.
    pub arches: Vec<String>,
    /// Whether the row is only for Apple's systems, or only for the others.
    pub is_apple: Option<bool>,
    /// Among those that the CPU can run, the highest rank wins.
    pub rank: u32,
    /// Flags for gcc and clang. Each spelling is tried in turn.
    pub spellings: Vec<Vec<String>>,
    /// `None` where MSVC cannot build the row.
    pub msvc_flags: Option<Vec<String>>,
    /// What gcc and clang define when the flags have worked.
    pub macros: Vec<String>,
    /// C that compiles only if the headers know the row too.
    pub sample: String,
    /// Rust's target features, all of which the CPU must have.
    pub features: Vec<String>,
    /// How to ask for those of them that [`features`] does not know.
    pub probes: Vec<(String, Vec<Probe>)>,
}

/// A row of x86 or AArch64: the row that it builds on, and the features that it adds.
struct Row {
    name: &'static str,
    rank: u32,
    base: &'static str,
    features: &'static [&'static str],
    /// The flag for MSVC, where the base's will not do.
    msvc: &'static str,
}

const fn row(name: &'static str, rank: u32, base: &'static str, features: &'static [&'static str]) -> Row {
    Row { name, rank, base, features, msvc: "" }
}

#[rustfmt::skip]
const X86: &[Row] = &[
    row("sse2", 100, PORTABLE, &["sse2"]),
    row("ssse3", 150, "sse2", &["sse3", "ssse3"]),
    row("sse41", 200, "ssse3", &["sse4.1"]),
    row("sse42", 220, "sse41", &["sse4.2", "popcnt"]),
    row("pclmul", 240, "sse42", &["pclmulqdq"]),
    row("aes", 260, "pclmul", &["aes"]),
    Row { msvc: "/arch:AVX", ..row("avx", 280, PORTABLE, &["avx"]) },
    Row { msvc: "/arch:AVX2", ..row("avx2", 300, "avx", &["avx2", "fma", "f16c"]) },
    row("bmi2", 330, "avx2", &["bmi1", "bmi2", "lzcnt"]),
    row("vaes", 360, "avx2", &["aes", "pclmulqdq", "vaes", "vpclmulqdq"]),
    row("avxvnni", 400, "avx2", &["avxvnni"]),
    Row { msvc: "/arch:AVX512", ..row("avx512", 500, "avx2", &["avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl"]) },
    row("avx512vnni", 600, "avx512", &["avx512vnni"]),
    row("avx512vbmi", 650, "avx512vnni", &["avx512vbmi", "avx512vbmi2"]),
    row("avx512bf16", 700, "avx512vnni", &["avx512bf16"]),
    row("avx512fp16", 750, "avx512vbmi", &["avx512bf16", "avx512fp16"]),
    row("amx", 800, "avx512vbmi", &["avx512bf16", "amx-tile", "amx-int8", "amx-bf16"]),
];

const AARCH64: &[Row] = &[
    row("neon", 100, PORTABLE, &["neon"]),
    row("crc", 120, "neon", &["crc"]),
    row("crypto", 140, "neon", &["aes", "sha2"]),
    row("fp16", 170, "neon", &["fp16"]),
    row("dotprod", 200, "neon", &["dotprod"]),
    row("i8mm", 300, "dotprod", &["i8mm"]),
    row("bf16", 350, "dotprod", &["bf16"]),
    row("sve", 400, "neon", &["sve"]),
    row("sve2", 500, "sve", &["sve2"]),
    // gcc takes SME to imply SVE2.
    row("sme", 600, "sve2", &["bf16", "sme"]),
];

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// The one row of an architecture whose features are not in [`features`].
fn lone_row(name: &str, arches: &[&str], spellings: &[&[&str]], defines: &str, features: &[&str]) -> Isa {
    Isa {
        name: name.to_owned(),
        arches: owned(arches),
        rank: 100,
        spellings: spellings.iter().map(|flags| owned(flags)).collect(),
        macros: owned(&[defines]),
        features: owned(features),
        ..Isa::default()
    }
}

fn add_rows(table: &mut Vec<Isa>, arches: &[&str], rows: &[Row]) {
    for row in rows {
        let base = table.iter().rfind(|base| base.name == row.base).expect("a row follows its base");
        let mut isa = Isa { name: row.name.to_owned(), arches: owned(arches), rank: row.rank, ..base.clone() };
        for name in row.features {
            isa.add(features::find(arches[0], name).expect("a row's features are known"));
        }
        if !row.msvc.is_empty() {
            isa.msvc_flags = Some(owned(&[row.msvc]));
        }
        table.push(isa);
    }
}

/// The built-in rows, `portable` first.
pub(crate) fn built_in() -> Vec<Isa> {
    let mut table: Vec<Isa> = vec![Isa::portable()];
    add_rows(&mut table, &["x86", "x86_64"], X86);
    table.last_mut().expect("the row of AMX").arches = owned(&["x86_64"]);

    let spellings: &[&[&str]] = &[&["-mfpu=neon"], &["-march=armv7-a", "-mfpu=neon"], &["-mcpu=generic+v7a+neon"]];
    let mut neon = lone_row("neon", &["arm"], spellings, "__ARM_NEON", &["neon"]);
    neon.probes.push(("neon".to_owned(), vec![Probe::Hwcap(12)]));
    table.push(neon);

    add_rows(&mut table, &["aarch64"], AARCH64);
    table.last_mut().expect("the row of SME").is_apple = Some(false);
    // Apple's CPUs have SME without SVE.
    add_rows(&mut table, &["aarch64"], &[row("sme", 600, "bf16", &["sme"])]);
    table.last_mut().expect("the row of SME").is_apple = Some(true);

    let spellings: &[&[&str]] = &[&["-march=rv64gcv"], &["-mcpu=baseline_rv64+v"]];
    let mut rvv = lone_row("rvv", &["riscv64"], spellings, "__riscv_vector", &["v"]);
    rvv.sample = "#include <riscv_vector.h>\n".to_owned();
    rvv.probes.push(("v".to_owned(), vec![Probe::Hwcap(21), Probe::RatifiedVectors]));
    table.push(rvv);

    table.push(lone_row("simd128", &["wasm32", "wasm64"], &[&["-msimd128"]], "__wasm_simd128__", &["simd128"]));
    let flags: &[&str] = &["-mhvx", "-mhvx-length=128b"];
    table.push(lone_row("hvx", &["hexagon"], &[flags], "__HVX__", &["hvx", "hvx-length128b"]));
    table
}

impl Isa {
    fn portable() -> Self {
        Self { name: PORTABLE.to_owned(), spellings: vec![Vec::new()], msvc_flags: Some(Vec::new()), ..Self::default() }
    }

    /// Makes the row use and require one more feature of its architecture.
    fn add(&mut self, feature: &Feature) {
        if self.features.iter().any(|name| name == feature.name) {
            return;
        }
        self.features.push(feature.name.to_owned());
        if !feature.defines.is_empty() {
            self.macros.push(feature.defines.to_owned());
        }
        if self.arches[0] != "aarch64" {
            self.add_flags(&[vec![format!("-m{}", feature.option)]]);
        } else if !feature.option.is_empty() {
            self.spellings = march::with_extension(&self.spellings, feature.option);
        }
        if feature.name == "sve" {
            self.sample += "#include <arm_sve.h>\n";
        }
        if feature.name.starts_with("sve") || feature.name.starts_with("sme") {
            self.msvc_flags = None;
        }
    }

    /// Puts one of `spellings` after the row's own flags.
    fn add_flags(&mut self, spellings: &[Vec<String>]) {
        for first in std::mem::take(&mut self.spellings) {
            for second in spellings {
                self.spellings.push(march::merged([first.as_slice(), second].concat()));
            }
        }
    }

    pub fn is_portable(&self) -> bool {
        self.name == PORTABLE
    }

    pub fn applies_to(&self, target: &Target) -> bool {
        // Cortex-M shares `arm` with the application cores, and has none of their vector units.
        let lacks_neon = target.triple.starts_with("thumb") && target.os == "none";
        let is_ruled_out = (lacks_neon && self.features.iter().any(|name| name == "neon"))
            || self.is_apple.is_some_and(|is_apple| is_apple != (target.vendor == "apple"));
        self.is_portable() || (self.arches.contains(&target.arch) && !is_ruled_out)
    }
}

/// The names in `table`, each once.
pub(crate) fn names(table: &[Isa]) -> Vec<&str> {
    let mut names: Vec<&str> = table.iter().map(|isa| isa.name.as_str()).collect();
    names.dedup();
    names
}
