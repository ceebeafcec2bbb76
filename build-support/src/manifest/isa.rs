//! The table of instruction sets. A new one is a new row.

use kernwright_probes::Target;

pub(crate) const PORTABLE: &str = "portable";

/// One instruction set on some architectures. A name may have a row for each of several.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Isa {
    pub name: String,
    /// Rust's `target_arch` values; empty for all.
    pub arches: Vec<String>,
    /// Among those that the CPU can run, the highest rank wins.
    pub rank: u32,
    /// Flags for gcc and clang. Each spelling is tried in turn.
    pub spellings: Vec<Vec<String>>,
    /// `None` where MSVC cannot build the row.
    pub msvc_flags: Option<Vec<String>>,
    /// What gcc and clang define when the flags have worked.
    pub macros: Vec<String>,
    /// C that compiles only if the assembler and the headers know the row too.
    pub sample: &'static str,
    /// Rust's target features, all of which the CPU must have.
    pub features: Vec<String>,
    /// The bit of Linux's `AT_HWCAP`, for architectures on which std has no stable detection.
    pub hwcap_bit: Option<u32>,
}

/// Lists are separated by spaces, and spellings by `|`. Flags, macros and features add to those of the `base` row.
struct Row {
    name: &'static str,
    arches: &'static str,
    base: &'static str,
    rank: u32,
    flags: &'static str,
    msvc: Option<&'static str>,
    macros: &'static str,
    sample: &'static str,
    features: &'static str,
    hwcap_bit: Option<u32>,
}

const ANY: Row = Row {
    name: PORTABLE,
    arches: "",
    base: "",
    rank: 0,
    flags: "",
    msvc: Some(""),
    macros: "",
    sample: "",
    features: "",
    hwcap_bit: None,
};
const X86: Row = Row { arches: "x86 x86_64", ..ANY };
const AARCH64: Row = Row { arches: "aarch64", ..ANY };

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ANY,
    Row { name: "sse2", rank: 100, flags: "-msse2", macros: "__SSE2__", features: "sse2", ..X86 },
    Row { name: "sse41", base: "sse2", rank: 200, flags: "-msse4.1", macros: "__SSE4_1__",
          features: "sse3 ssse3 sse4.1", ..X86 },
    Row { name: "avx2", rank: 300, flags: "-mavx2 -mfma -mf16c", msvc: Some("/arch:AVX2"),
          macros: "__AVX2__ __FMA__ __F16C__", features: "avx avx2 fma f16c", ..X86 },
    Row { name: "avxvnni", base: "avx2", rank: 400, flags: "-mavxvnni", msvc: Some("/arch:AVX2"),
          macros: "__AVXVNNI__", sample: r#"__asm__("{vex} vpdpbusd %ymm0, %ymm0, %ymm0");"#,
          features: "avxvnni", ..X86 },
    Row { name: "avx512", base: "avx2", rank: 500, flags: "-mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl",
          msvc: Some("/arch:AVX512"), macros: "__AVX512F__ __AVX512CD__ __AVX512BW__ __AVX512DQ__ __AVX512VL__",
          features: "avx512f avx512cd avx512bw avx512dq avx512vl", ..X86 },
    Row { name: "avx512vnni", base: "avx512", rank: 600, flags: "-mavx512vnni", msvc: Some("/arch:AVX512"),
          macros: "__AVX512VNNI__", sample: r#"__asm__("vpdpbusd %zmm0, %zmm0, %zmm0");"#,
          features: "avx512vnni", ..X86 },
    Row { name: "neon", rank: 100, macros: "__ARM_NEON", features: "neon", ..AARCH64 },
    Row { name: "neon", arches: "arm", rank: 100, msvc: None, macros: "__ARM_NEON", features: "neon",
          flags: "-mfpu=neon | -march=armv7-a -mfpu=neon | -mcpu=generic+v7a+neon", hwcap_bit: Some(12), ..ANY },
    Row { name: "dotprod", base: "neon", rank: 200, macros: "__ARM_FEATURE_DOTPROD", features: "dotprod",
          flags: "-march=armv8.2-a+dotprod | -mcpu=generic+dotprod", ..AARCH64 },
    Row { name: "i8mm", base: "neon", rank: 300, macros: "__ARM_FEATURE_DOTPROD __ARM_FEATURE_MATMUL_INT8",
          flags: "-march=armv8.2-a+dotprod+i8mm | -mcpu=generic+dotprod+i8mm", features: "dotprod i8mm", ..AARCH64 },
    Row { name: "sve", base: "neon", rank: 400, msvc: None, macros: "__ARM_FEATURE_SVE", features: "sve",
          flags: "-march=armv8.2-a+sve | -mcpu=generic+sve+fullfp16", sample: "#include <arm_sve.h>", ..AARCH64 },
    Row { name: "rvv", arches: "riscv64", rank: 100, msvc: None, macros: "__riscv_vector", features: "v",
          flags: "-march=rv64gcv | -mcpu=baseline_rv64+v", sample: "#include <riscv_vector.h>",
          hwcap_bit: Some(21), ..ANY },
    Row { name: "simd128", arches: "wasm32 wasm64", rank: 100, flags: "-msimd128", msvc: None,
          macros: "__wasm_simd128__", features: "simd128", ..ANY },
    Row { name: "hvx", arches: "hexagon", rank: 100, flags: "-mhvx -mhvx-length=128b", msvc: None,
          macros: "__HVX__", features: "hvx hvx-length128b", ..ANY },
];

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// The built-in rows.
pub(crate) fn built_in() -> Vec<Isa> {
    let mut table: Vec<Isa> = Vec::new();
    for row in ROWS {
        let mut isa = Isa {
            name: row.name.to_owned(),
            arches: words(row.arches),
            rank: row.rank,
            spellings: row.flags.split('|').map(words).collect(),
            msvc_flags: row.msvc.map(words),
            macros: words(row.macros),
            sample: row.sample,
            features: words(row.features),
            hwcap_bit: row.hwcap_bit,
        };
        if let Some(base) = table.iter().find(|base| base.name == row.base && base.arches == isa.arches) {
            isa.inherit(base);
        }
        table.push(isa);
    }
    table
}

impl Isa {
    /// Puts the flags, macros and features of `base` before this row's own.
    pub fn inherit(&mut self, base: &Self) {
        let own = std::mem::take(&mut self.spellings);
        for first in &base.spellings {
            self.spellings.extend(own.iter().map(|second| [first.as_slice(), second].concat()));
        }
        self.macros.splice(0..0, base.macros.iter().cloned());
        self.features.splice(0..0, base.features.iter().cloned());
    }

    pub fn is_portable(&self) -> bool {
        self.name == PORTABLE
    }

    pub fn applies_to(&self, target: &Target) -> bool {
        // Cortex-M shares `arm` with the application cores, and has none of their vector units.
        let microcontroller = target.triple.starts_with("thumb") && target.os == "none";
        self.is_portable() || (self.arches.contains(&target.arch) && !microcontroller)
    }
}

/// The names in `table`, each once.
pub(crate) fn names(table: &[Isa]) -> Vec<&str> {
    let mut names: Vec<&str> = table.iter().map(|isa| isa.name.as_str()).collect();
    names.dedup();
    names
}
