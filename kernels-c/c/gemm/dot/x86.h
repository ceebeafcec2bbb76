// The back end of dot.h for AVX2, AVX-VNNI and AVX-512 VNNI, with or without GFNI.
#ifdef VF32_AVX512
#define DOT_LANES 16
#define X86(operation) _mm512_##operation
#define X86_WHOLE(operation) _mm512_##operation##_si512
typedef __m512i x86_vector;
#else
#define DOT_LANES 8
#define X86(operation) _mm256_##operation
#define X86_WHOLE(operation) _mm256_##operation##_si256
typedef __m256i x86_vector;
#endif
#define DOT_DEPTH 4

typedef x86_vector dot_sums, q4_sums, q4_weights, q4_inputs;
typedef int8_t q4_input;

SIMD_INLINE x86_vector x86_load(const void *p) { return X86_WHOLE(loadu)((const x86_vector *)p); }
SIMD_INLINE x86_vector x86_broadcast(const void *p) { return X86(set1_epi32)(load_32(p)); }

SIMD_INLINE dot_sums dot_zero(void) { return X86_WHOLE(setzero)(); }
#define dot_store(out, stride, sums) X86_WHOLE(storeu)((x86_vector *)(out), sums)
#define q4_load_inputs(p, stride) x86_broadcast(p)

SIMD_INLINE q4_weights q4_load_weights(const uint8_t *p, int high) {
    x86_vector bytes = x86_load(p);
#ifdef KERNWRIGHT_ISA_AVX512GFNI
    // This bit matrix shifts each byte right by four.
    if (high)
        return _mm512_gf2p8affine_epi64_epi8(bytes, _mm512_set1_epi64(0x1020408000000000), 0);
#endif
    return X86_WHOLE(and)(high ? X86(srli_epi16)(bytes, 4) : bytes, X86(set1_epi8)(15));
}

// Saturating packs round, offset and narrow two rows of two vectors with half the operations of one vector at a time.
#define HAS_REQUANTIZE_2X2
struct byte_range {
    x86_vector zero_point, lowest;
};

SIMD_INLINE struct byte_range byte_range(int32_t zero_point, int32_t lowest) {
    return (struct byte_range){X86(set1_epi16)((int16_t)zero_point), X86(set1_epi8)((char)lowest)};
}

// `y` must already be bounded above.
SIMD_INLINE void requantize_2x2(vf32 y[2][2], struct byte_range range, int8_t *upper, int8_t *lower) {
    x86_vector rows[2];
    UNROLLED(r, 2) {
        rows[r] =
            X86(adds_epi16)(X86(packs_epi32)(X86(cvtps_epi32)(y[r][0]), X86(cvtps_epi32)(y[r][1])), range.zero_point);
    }
    x86_vector bytes = X86(max_epi8)(X86(packs_epi16)(rows[0], rows[1]), range.lowest);
#ifdef VF32_AVX512
    bytes = _mm512_permutexvar_epi32(_mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0), bytes);
    _mm256_storeu_si256((__m256i *)upper, _mm512_castsi512_si256(bytes));
    _mm256_storeu_si256((__m256i *)lower, _mm512_extracti64x4_epi64(bytes, 1));
#else
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_set_epi32(7, 3, 6, 2, 5, 1, 4, 0));
    _mm_storeu_si128((__m128i *)upper, _mm256_castsi256_si128(bytes));
    _mm_storeu_si128((__m128i *)lower, _mm256_extracti128_si256(bytes, 1));
#endif
}

// Around the intrinsics, gcc copies sums from register to register.
#if defined(__GNUC__) && !defined(__clang__)
#define X86_ACCUMULATE(instruction, intrinsic, sums, a, b)                                                             \
    __asm__(instruction " {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(a), "v"(b))
#define X86_ADD_32(sums, a) __asm__("vpaddd {%1, %0, %0|%0, %0, %1}" : "+x"(sums) : "x"(a))
#else
#define X86_ACCUMULATE(instruction, intrinsic, sums, a, b) sums = intrinsic(sums, a, b)
#define X86_ADD_32(sums, a) sums = _mm256_add_epi32(sums, a)
#endif
// Compilers regroup a chain of adds until it spills.
#if defined(__GNUC__) || defined(__clang__)
#define X86_KEEP_ORDER(sums) __asm__("" : "+x"(sums))
#else
#define X86_KEEP_ORDER(sums) (void)0
#endif

#if defined(VF32_AVX512) || defined(KERNWRIGHT_ISA_AVXVNNI)

#define DOT_RUN 4

SIMD_INLINE dot_sums x86_dot(dot_sums sums, x86_vector unsigned_bytes, x86_vector signed_bytes) {
#ifdef VF32_AVX512
    X86_ACCUMULATE("vpdpbusd", _mm512_dpbusd_epi32, sums, unsigned_bytes, signed_bytes);
#else
    X86_ACCUMULATE("%{vex%} vpdpbusd", _mm256_dpbusd_avx_epi32, sums, unsigned_bytes, signed_bytes);
#endif
    return sums;
}

// One operand must be unsigned. Offsetting the activations adds 128 times the column's sum.
#define I8_INPUT_OFFSET 128
typedef uint8_t i8_input;
typedef x86_vector i8_weights, i8_inputs;
#define i8_load_weights x86_load
#define i8_load_inputs(p, stride) x86_broadcast(p)
#define i8_dot(sums, weights, inputs) x86_dot(sums, inputs, weights)

#define q4_start(offset, stride) x86_broadcast(offset)
#define q4_dot x86_dot
#define q4_finish(sums, offset, stride) (sums)

#ifdef VF32_AVX512
#define I8_ROW_CHAINS 8
#define dot_add _mm512_add_epi32
#define I8_TILE_CELLS 24
#define I8_TILE_STRIPS 4
#else
#define I8_TILE_CELLS 12
#define I8_TILE_STRIPS 2
#endif

#else

#define DOT_RUN 4
#define I8_DOT_RUN 2

// vpmaddubsw would saturate on whole bytes, so they are widened to 16 bits: two depths of each lane in a vector.
typedef int16_t i8_input;
typedef struct {
    __m256i first, second;
} i8_weights, i8_inputs;

SIMD_INLINE i8_weights i8_load_weights(const int8_t *p) {
    const __m128i *halves = (const __m128i *)p;
    return (i8_weights){_mm256_cvtepi8_epi16(_mm_loadu_si128(halves)),
                        _mm256_cvtepi8_epi16(_mm_loadu_si128(halves + 1))};
}

#define i8_load_inputs(p, stride) ((i8_inputs){x86_broadcast(p), x86_broadcast((p) + 2)})

// Winograd's inner product: (a0 + w1)(a1 + w0) = a0 w0 + a1 w1 + a0 a1 + w0 w1. It trades half the multiplies for adds.
SIMD_INLINE dot_sums i8_dot(dot_sums sums, i8_weights w, i8_inputs a) {
    __m256i products = _mm256_madd_epi16(_mm256_add_epi16(a.first, w.second), _mm256_add_epi16(a.second, w.first));
    X86_ADD_32(sums, products);
    X86_KEEP_ORDER(sums);
    return sums;
}

// The sum of a0 a1 over a row that is padded with zeros to `count`, a multiple of 16.
#define I8_ROW_TERM i8_row_term
SIMD_INLINE int32_t i8_row_term(const i8_input *row, size_t count) {
    __m256i sums = dot_zero();
    for (size_t p = 0; p < count; p += 16)
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(x86_load(row + p), _mm256_srli_epi64(x86_load(row + p), 32)));
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_unpackhi_epi64(half, half)));
}

// A block is summed in 16 bits, which is exact: 16 * 15 * 127 < 2^15.
#define q4_start(offset, stride) dot_zero()

SIMD_INLINE q4_sums q4_dot(q4_sums sums, q4_weights weights, q4_inputs inputs) {
    sums = _mm256_add_epi16(sums, _mm256_maddubs_epi16(weights, inputs));
    X86_KEEP_ORDER(sums);
    return sums;
}

#define q4_finish(sums, offset, stride)                                                                                \
    _mm256_add_epi32(_mm256_madd_epi16(sums, _mm256_set1_epi16(1)), x86_broadcast(offset))

#define I8_TILE_CELLS 8
#define I8_TILE_STRIPS 2

#endif

#define Q4_TILE_ROWS 4
#define Q4_TILE_STRIPS 2
