//! The CPU features that rows are made of: how a compiler is given each, and how a program learns of it.

use Report::{Cpuid, Std, System};

/// One question about the running CPU.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Probe {
    /// A bit of `CPUID`, and the bits of `XCR0` that say that the system saves the feature's registers.
    Cpuid { leaf: u32, subleaf: u32, register: usize, bit: u32, state: u64 },
    /// Linux lets a process use AMX only after it has asked.
    AmxPermission,
    /// One of std's `is_*_feature_detected` macros, and a feature.
    Std(&'static str, String),
    /// A bit of Linux's `AT_HWCAP`.
    Hwcap(u32),
    /// A bit of Linux's `AT_HWCAP2`.
    Hwcap2(u32),
    /// One of Apple's `hw.optional.arm.` settings.
    Sysctl(&'static str),
    /// Whether RISC-V's vectors are those of release 1.0.
    RatifiedVectors,
    /// The path of the crate's own `fn() -> bool`.
    Function(String),
}

/// Where the system reports a feature.
#[derive(Clone, Copy)]
pub(crate) enum Report {
    /// Leaf, subleaf, register, bit and saved state.
    Cpuid(u32, u32, usize, u32, u64),
    /// The macro of std takes it in every release that is supported.
    Std,
    /// Linux's bit of `AT_HWCAP2`, and Apple's name.
    System(u32, &'static str),
}

pub(crate) struct Feature {
    /// Rust's name.
    pub name: &'static str,
    /// What follows `-m` on x86, or `+` in AArch64's `-march`.
    pub option: &'static str,
    /// What gcc and clang define when the option has worked. Empty if they do not agree.
    pub defines: &'static str,
    pub report: Report,
}

const EAX: usize = 0;
const EBX: usize = 1;
const ECX: usize = 2;
const EDX: usize = 3;
const EXTENDED: u32 = 0x8000_0001;
/// The registers that the system must save, as bits of `XCR0`.
const XMM: u64 = 0;
const YMM: u64 = 0x06;
const ZMM: u64 = 0xe6;
pub(crate) const TILES: u64 = 0x6_0000;

const fn feature(name: &'static str, option: &'static str, defines: &'static str, report: Report) -> Feature {
    Feature { name, option, defines, report }
}

#[rustfmt::skip]
static X86: &[Feature] = &[
    feature("sse", "sse", "__SSE__", Cpuid(1, 0, EDX, 25, XMM)),
    feature("sse2", "sse2", "__SSE2__", Cpuid(1, 0, EDX, 26, XMM)),
    feature("sse3", "sse3", "__SSE3__", Cpuid(1, 0, ECX, 0, XMM)),
    feature("ssse3", "ssse3", "__SSSE3__", Cpuid(1, 0, ECX, 9, XMM)),
    feature("sse4.1", "sse4.1", "__SSE4_1__", Cpuid(1, 0, ECX, 19, XMM)),
    feature("sse4.2", "sse4.2", "__SSE4_2__", Cpuid(1, 0, ECX, 20, XMM)),
    feature("popcnt", "popcnt", "__POPCNT__", Cpuid(1, 0, ECX, 23, XMM)),
    feature("pclmulqdq", "pclmul", "__PCLMUL__", Cpuid(1, 0, ECX, 1, XMM)),
    feature("aes", "aes", "__AES__", Cpuid(1, 0, ECX, 25, XMM)),
    feature("movbe", "movbe", "__MOVBE__", Cpuid(1, 0, ECX, 22, XMM)),
    feature("rdrand", "rdrnd", "__RDRND__", Cpuid(1, 0, ECX, 30, XMM)),
    feature("lzcnt", "lzcnt", "__LZCNT__", Cpuid(EXTENDED, 0, ECX, 5, XMM)),
    feature("bmi1", "bmi", "__BMI__", Cpuid(7, 0, EBX, 3, XMM)),
    feature("bmi2", "bmi2", "__BMI2__", Cpuid(7, 0, EBX, 8, XMM)),
    feature("rdseed", "rdseed", "__RDSEED__", Cpuid(7, 0, EBX, 18, XMM)),
    feature("adx", "adx", "__ADX__", Cpuid(7, 0, EBX, 19, XMM)),
    feature("sha", "sha", "__SHA__", Cpuid(7, 0, EBX, 29, XMM)),
    feature("gfni", "gfni", "__GFNI__", Cpuid(7, 0, ECX, 8, XMM)),
    feature("avx", "avx", "__AVX__", Cpuid(1, 0, ECX, 28, YMM)),
    feature("avx2", "avx2", "__AVX2__", Cpuid(7, 0, EBX, 5, YMM)),
    feature("fma", "fma", "__FMA__", Cpuid(1, 0, ECX, 12, YMM)),
    feature("f16c", "f16c", "__F16C__", Cpuid(1, 0, ECX, 29, YMM)),
    feature("vaes", "vaes", "__VAES__", Cpuid(7, 0, ECX, 9, YMM)),
    feature("vpclmulqdq", "vpclmulqdq", "__VPCLMULQDQ__", Cpuid(7, 0, ECX, 10, YMM)),
    feature("sha512", "sha512", "__SHA512__", Cpuid(7, 1, EAX, 0, YMM)),
    feature("avxvnni", "avxvnni", "__AVXVNNI__", Cpuid(7, 1, EAX, 4, YMM)),
    feature("avxifma", "avxifma", "__AVXIFMA__", Cpuid(7, 1, EAX, 23, YMM)),
    feature("avxvnniint8", "avxvnniint8", "__AVXVNNIINT8__", Cpuid(7, 1, EDX, 4, YMM)),
    feature("avxneconvert", "avxneconvert", "__AVXNECONVERT__", Cpuid(7, 1, EDX, 5, YMM)),
    feature("avxvnniint16", "avxvnniint16", "__AVXVNNIINT16__", Cpuid(7, 1, EDX, 10, YMM)),
    feature("avx512f", "avx512f", "__AVX512F__", Cpuid(7, 0, EBX, 16, ZMM)),
    feature("avx512cd", "avx512cd", "__AVX512CD__", Cpuid(7, 0, EBX, 28, ZMM)),
    feature("avx512bw", "avx512bw", "__AVX512BW__", Cpuid(7, 0, EBX, 30, ZMM)),
    feature("avx512dq", "avx512dq", "__AVX512DQ__", Cpuid(7, 0, EBX, 17, ZMM)),
    feature("avx512vl", "avx512vl", "__AVX512VL__", Cpuid(7, 0, EBX, 31, ZMM)),
    feature("avx512ifma", "avx512ifma", "__AVX512IFMA__", Cpuid(7, 0, EBX, 21, ZMM)),
    feature("avx512vbmi", "avx512vbmi", "__AVX512VBMI__", Cpuid(7, 0, ECX, 1, ZMM)),
    feature("avx512vbmi2", "avx512vbmi2", "__AVX512VBMI2__", Cpuid(7, 0, ECX, 6, ZMM)),
    feature("avx512vnni", "avx512vnni", "__AVX512VNNI__", Cpuid(7, 0, ECX, 11, ZMM)),
    feature("avx512bitalg", "avx512bitalg", "__AVX512BITALG__", Cpuid(7, 0, ECX, 12, ZMM)),
    feature("avx512vpopcntdq", "avx512vpopcntdq", "__AVX512VPOPCNTDQ__", Cpuid(7, 0, ECX, 14, ZMM)),
    feature("avx512bf16", "avx512bf16", "__AVX512BF16__", Cpuid(7, 1, EAX, 5, ZMM)),
    feature("avx512fp16", "avx512fp16", "__AVX512FP16__", Cpuid(7, 0, EDX, 23, ZMM)),
    // Clang spelled these macros differently before release 16.
    feature("amx-tile", "amx-tile", "", Cpuid(7, 0, EDX, 24, TILES)),
    feature("amx-int8", "amx-int8", "", Cpuid(7, 0, EDX, 25, TILES)),
    feature("amx-bf16", "amx-bf16", "", Cpuid(7, 0, EDX, 22, TILES)),
    feature("amx-fp16", "amx-fp16", "", Cpuid(7, 1, EAX, 21, TILES)),
];

#[rustfmt::skip]
static AARCH64: &[Feature] = &[
    feature("neon", "", "__ARM_NEON", Std),
    feature("crc", "crc", "__ARM_FEATURE_CRC32", Std),
    // gcc before release 13 gives the intrinsics of either only with both.
    feature("aes", "crypto", "__ARM_FEATURE_AES", Std),
    feature("sha2", "crypto", "__ARM_FEATURE_SHA2", Std),
    feature("sha3", "sha3", "__ARM_FEATURE_SHA3", Std),
    feature("lse", "lse", "__ARM_FEATURE_ATOMICS", Std),
    feature("rdm", "rdma", "__ARM_FEATURE_QRDMX", Std),
    feature("fp16", "fp16", "__ARM_FEATURE_FP16_VECTOR_ARITHMETIC", Std),
    feature("fhm", "fp16fml", "__ARM_FEATURE_FP16_FML", Std),
    feature("dotprod", "dotprod", "__ARM_FEATURE_DOTPROD", Std),
    feature("i8mm", "i8mm", "__ARM_FEATURE_MATMUL_INT8", Std),
    feature("bf16", "bf16", "__ARM_FEATURE_BF16_VECTOR_ARITHMETIC", Std),
    feature("sve", "sve", "__ARM_FEATURE_SVE", Std),
    feature("sve2", "sve2", "__ARM_FEATURE_SVE2", Std),
    feature("sve2-bitperm", "sve2-bitperm", "__ARM_FEATURE_SVE2_BITPERM", Std),
    feature("sve2p1", "sve2p1", "", System(36, "FEAT_SVE2p1")),
    feature("sme", "sme", "__ARM_FEATURE_SME", System(23, "FEAT_SME")),
    feature("sme-i16i64", "sme-i16i64", "", System(24, "FEAT_SME_I16I64")),
    feature("sme-f64f64", "sme-f64f64", "", System(25, "FEAT_SME_F64F64")),
    feature("sme2", "sme2", "__ARM_FEATURE_SME2", System(37, "FEAT_SME2")),
];

/// The features that are known on `arch`.
pub(crate) fn of(arch: &str) -> &'static [Feature] {
    match arch {
        "x86" | "x86_64" => X86,
        "aarch64" => AARCH64,
        _ => &[],
    }
}

pub(crate) fn find(arch: &str, name: &str) -> Option<&'static Feature> {
    of(arch).iter().find(|feature| feature.name == name)
}
