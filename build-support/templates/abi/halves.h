/* A pointer to half floats may be to their bits, or to any type that the compiler has for them. */
#if defined(KW_DEDUCES)
#ifdef __FLT16_MAX__
template <> struct kw_fits<_Float16, kw_f16> : kw_yes {};
#endif
#if defined(__clang__) || defined(__ARM_FP16_FORMAT_IEEE)
template <> struct kw_fits<__fp16, kw_f16> : kw_yes {};
#endif
#if defined(__BFLT16_MAX__) || defined(__ARM_FEATURE_BF16) ||                                                          \
    (defined(__clang__) && defined(__SSE2__) && !defined(__apple_build_version__) && __clang_major__ >= 16)
template <> struct kw_fits<__bf16, kw_bf16> : kw_yes {};
#endif
template <class kw_first, class kw_second> struct kw_halves {
    typedef kw_first f16;
    typedef kw_second bf16;
    static const bool fit = kw_fits<f16, kw_f16>::value && kw_fits<bf16, kw_bf16>::value;
};
#elif !defined(__cplusplus) && (defined(__GNUC__) || defined(__clang__))
#ifdef __FLT16_MAX__
#define KW_FLOAT16(constness) constness _Float16 *kw_float16;
#else
#define KW_FLOAT16(constness)
#endif
#if defined(__clang__) || defined(__ARM_FP16_FORMAT_IEEE)
#define KW_FP16(constness) constness __fp16 *kw_fp16;
#else
#define KW_FP16(constness)
#endif
#if defined(__BFLT16_MAX__) || defined(__ARM_FEATURE_BF16) ||                                                          \
    (defined(__clang__) && defined(__SSE2__) && !defined(__apple_build_version__) && __clang_major__ >= 16)
#define KW_BF16(constness) constness __bf16 *kw_brain;
#else
#define KW_BF16(constness)
#endif
/* As a parameter, such a union is compatible with each of its members. */
#define KW_ANY_OF(members)                                                                                             \
    union {                                                                                                            \
        members                                                                                                        \
    } __attribute__((transparent_union))
typedef KW_ANY_OF(const uint16_t *kw_bits; KW_FLOAT16(const) KW_FP16(const)) kw_f16_in;
typedef KW_ANY_OF(uint16_t *kw_bits; KW_FLOAT16() KW_FP16()) kw_f16_out;
typedef KW_ANY_OF(const uint16_t *kw_bits; KW_BF16(const)) kw_bf16_in;
typedef KW_ANY_OF(uint16_t *kw_bits; KW_BF16()) kw_bf16_out;
#else
typedef const uint16_t *kw_f16_in, *kw_bf16_in;
typedef uint16_t *kw_f16_out, *kw_bf16_out;
#endif
