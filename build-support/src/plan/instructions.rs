//! C that uses an instruction of each extension which the compiler's flags turn on. A compiler defines the macros whether
//! or not its assembler knows the instructions.

use kernwright_probes::Target;

/// The macro that announces an extension, and one of its instructions.
type Extension = (&'static str, &'static str);

const X86: &[Extension] = &[
    ("__SSE2__", "pxor %xmm0, %xmm0"),
    ("__SSE3__", "haddps %xmm0, %xmm0"),
    ("__SSSE3__", "pabsb %xmm0, %xmm0"),
    ("__SSE4_1__", "pmulld %xmm0, %xmm0"),
    ("__SSE4_2__", "pcmpgtq %xmm0, %xmm0"),
    ("__SSE4A__", "extrq %xmm0, %xmm0"),
    ("__POPCNT__", "popcnt %eax, %eax"),
    ("__LZCNT__", "lzcnt %eax, %eax"),
    ("__BMI__", "andn %eax, %eax, %eax"),
    ("__BMI2__", "pdep %eax, %eax, %eax"),
    ("__ADX__", "adcx %eax, %eax"),
    ("__MOVBE__", "movbe (%eax), %eax"),
    ("__AES__", "aesenc %xmm0, %xmm0"),
    ("__PCLMUL__", "pclmulqdq $0, %xmm0, %xmm0"),
    ("__SHA__", "sha1msg1 %xmm0, %xmm0"),
    ("__RDRND__", "rdrand %eax"),
    ("__RDSEED__", "rdseed %eax"),
    ("__AVX__", "vaddps %ymm0, %ymm0, %ymm0"),
    ("__AVX2__", "vpaddd %ymm0, %ymm0, %ymm0"),
    ("__FMA__", "vfmadd132ps %ymm0, %ymm0, %ymm0"),
    ("__F16C__", "vcvtph2ps %xmm0, %ymm0"),
    ("__GFNI__", "gf2p8mulb %xmm0, %xmm0"),
    ("__VAES__", "vaesenc %ymm0, %ymm0, %ymm0"),
    ("__VPCLMULQDQ__", "vpclmulqdq $0, %ymm0, %ymm0, %ymm0"),
    ("__AVXVNNI__", "{vex} vpdpbusd %ymm0, %ymm0, %ymm0"),
    ("__AVXIFMA__", "{vex} vpmadd52luq %ymm0, %ymm0, %ymm0"),
    ("__AVXNECONVERT__", "{vex} vcvtneps2bf16 %ymm0, %xmm0"),
    ("__AVXVNNIINT8__", "vpdpbssd %ymm0, %ymm0, %ymm0"),
    ("__AVXVNNIINT16__", "vpdpwsud %ymm0, %ymm0, %ymm0"),
    ("__SHA512__", "vsha512msg2 %ymm0, %ymm0"),
    ("__SM3__", "vsm3msg1 %xmm0, %xmm0, %xmm0"),
    ("__SM4__", "vsm4key4 %xmm0, %xmm0, %xmm0"),
    ("__AVX512F__", "vpternlogd $0, %zmm0, %zmm0, %zmm0"),
    ("__AVX512CD__", "vpconflictd %zmm0, %zmm0"),
    ("__AVX512BW__", "vpaddb %zmm0, %zmm0, %zmm0"),
    ("__AVX512DQ__", "vpmullq %zmm0, %zmm0, %zmm0"),
    ("__AVX512VL__", "vpternlogd $0, %ymm0, %ymm0, %ymm0"),
    ("__AVX512VNNI__", "vpdpbusd %zmm0, %zmm0, %zmm0"),
    ("__AVX512IFMA__", "vpmadd52luq %zmm0, %zmm0, %zmm0"),
    ("__AVX512VBMI__", "vpermb %zmm0, %zmm0, %zmm0"),
    ("__AVX512VBMI2__", "vpshldvd %zmm0, %zmm0, %zmm0"),
    ("__AVX512BITALG__", "vpopcntb %zmm0, %zmm0"),
    ("__AVX512VPOPCNTDQ__", "vpopcntd %zmm0, %zmm0"),
    ("__AVX512BF16__", "vdpbf16ps %zmm0, %zmm0, %zmm0"),
    ("__AVX512FP16__", "vaddph %zmm0, %zmm0, %zmm0"),
    ("__AVX512VP2INTERSECT__", "vp2intersectd %zmm0, %zmm0, %k0"),
    ("__AVX10_2__", "vaddbf16 %ymm0, %ymm0, %ymm0"),
];

const X86_64: &[Extension] = &[
    ("__AMX_TILE__", "tilerelease"),
    ("__AMX_INT8__", "tdpbssd %tmm0, %tmm1, %tmm2"),
    ("__AMX_BF16__", "tdpbf16ps %tmm0, %tmm1, %tmm2"),
    ("__AMX_FP16__", "tdpfp16ps %tmm0, %tmm1, %tmm2"),
    ("__AMX_COMPLEX__", "tcmmimfp16ps %tmm0, %tmm1, %tmm2"),
    ("__APX_F__", "add %r16, %r17"),
];

const AARCH64: &[Extension] = &[
    ("__ARM_NEON", "add v0.4s, v0.4s, v0.4s"),
    ("__ARM_FEATURE_CRC32", "crc32b w0, w0, w0"),
    ("__ARM_FEATURE_AES", "aese v0.16b, v0.16b"),
    ("__ARM_FEATURE_SHA2", "sha256su0 v0.4s, v0.4s"),
    ("__ARM_FEATURE_SHA3", "eor3 v0.16b, v0.16b, v0.16b, v0.16b"),
    ("__ARM_FEATURE_SM4", "sm4e v0.4s, v0.4s"),
    ("__ARM_FEATURE_QRDMX", "sqrdmlah v0.4s, v0.4s, v0.4s"),
    ("__ARM_FEATURE_DOTPROD", "sdot v0.4s, v0.16b, v0.16b"),
    ("__ARM_FEATURE_MATMUL_INT8", "smmla v0.4s, v0.16b, v0.16b"),
    ("__ARM_FEATURE_FP16_VECTOR_ARITHMETIC", "fadd v0.8h, v0.8h, v0.8h"),
    ("__ARM_FEATURE_FP16_FML", "fmlal v0.4s, v0.4h, v0.4h"),
    ("__ARM_FEATURE_BF16_VECTOR_ARITHMETIC", "bfdot v0.4s, v0.8h, v0.8h"),
    ("__ARM_FEATURE_SVE", "ptrue p0.b"),
    ("__ARM_FEATURE_SVE2", "sqrdmlah z0.s, z0.s, z0.s"),
    ("__ARM_FEATURE_SME", "smstart"),
    ("__ARM_FEATURE_SME2", "zero {zt0}"),
];

const ARM: &[Extension] = &[("__ARM_NEON", "vadd.i32 q0, q0, q0")];

const RISCV: &[Extension] = &[
    ("__riscv_vector", "vadd.vv v1, v1, v1"),
    ("__riscv_zbb", "andn a0, a0, a0"),
    ("__riscv_zvbb", "vandn.vv v1, v1, v1"),
];

/// What a compiler may lack though it has the instructions.
const REGISTERS: &str = r#"
#ifdef __AVX512F__
typedef int kernwright_wide __attribute__((vector_size(64)));
void kernwright_widest(kernwright_wide *x) { __asm__("vpaddd %0, %0, %0" : "+v"(*x)); }
#endif
#if defined(__ARM_FEATURE_SVE) && defined(_WIN32) && defined(__clang__) && __clang_major__ < 21
#error "this clang cannot describe SVE registers to Windows for unwinding or debugging"
#endif
"#;

pub(super) fn sample(target: &Target) -> String {
    let tables: &[&[Extension]] = match target.arch.as_str() {
        "x86" => &[X86],
        "x86_64" => &[X86, X86_64],
        "aarch64" => &[AARCH64],
        "arm" => &[ARM],
        "riscv32" | "riscv64" => &[RISCV],
        _ => &[],
    };
    let mut text = format!("{REGISTERS}void kernwright_instructions(void) {{\n");
    for (name, instruction) in tables.concat() {
        text += &format!("#ifdef {name}\n__asm__(\"{instruction}\");\n#endif\n");
    }
    text + "}\n"
}
