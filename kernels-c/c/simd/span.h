// A few floats in one vector, moved with no branch and with no access beyond them.
//
//   vf32_load_span(p, n, most), vf32_store_span(p, n, most, v)
//
// `most` is a constant up to VF32_LANES. If it is 1, 4, 8 or 16, then `n` equals it. If it is 3, 7 or 15, then `n` is
// at most that, and more than half of it. Where there are no masks, such a span is two pieces that overlap, one from
// each end. So only a store knows which lane holds which float, and the lanes that it does not store hold zeros.
#ifndef KERNWRIGHT_SIMD_SPAN_H
#define KERNWRIGHT_SIMD_SPAN_H

#include "f32.h"

#if defined(VF32_AVX512) || defined(VF32_AVX2)

SIMD_INLINE __m128 f32x4_load_span(const float *p, size_t n, size_t most) {
    if (most != 3)
        return most == 1 ? _mm_load_ss(p) : _mm_loadu_ps(p);
#ifdef VF32_AVX512
    return _mm_maskz_loadu_ps((__mmask8)vf32_mask(n), p);
#else
    __m128i first = _mm_loadl_epi64((const __m128i *)p), last = _mm_loadl_epi64((const __m128i *)(p + n - 2));
    return _mm_castsi128_ps(_mm_unpacklo_epi64(first, last));
#endif
}

SIMD_INLINE void f32x4_store_span(float *p, size_t n, size_t most, __m128 v) {
    if (most == 1) {
        _mm_store_ss(p, v);
    } else if (most == 4) {
        _mm_storeu_ps(p, v);
    } else {
#ifdef VF32_AVX512
        // gcc would join the caller's cast and this store in a `vextractf32x4`, which faults on lanes that are masked
        // off.
        SIMD_KEEP_IN_REGISTER(v);
        _mm_mask_storeu_ps(p, (__mmask8)vf32_mask(n), v);
#else
        _mm_storel_epi64((__m128i *)p, _mm_castps_si128(v));
        _mm_storel_epi64((__m128i *)(p + n - 2), _mm_castps_si128(_mm_movehl_ps(v, v)));
#endif
    }
}

#endif

#if defined(VF32_AVX512)

// A masked access costs as much as its whole vector would, so each takes the narrowest that serves.
SIMD_INLINE vf32 vf32_load_span(const float *p, size_t n, size_t most) {
    if (most <= 4)
        return _mm512_zextps128_ps512(f32x4_load_span(p, n, most));
    if (most <= 8)
        return _mm512_zextps256_ps512(most == 7 ? _mm256_maskz_loadu_ps((__mmask8)vf32_mask(n), p)
                                                : _mm256_loadu_ps(p));
    return most == 15 ? vf32_load_partial(p, n) : vf32_load(p);
}

SIMD_INLINE void vf32_store_span(float *p, size_t n, size_t most, vf32 v) {
    if (most <= 4) {
        f32x4_store_span(p, n, most, _mm512_castps512_ps128(v));
    } else if (most == 7) {
        __m256 low = _mm512_castps512_ps256(v);
        SIMD_KEEP_IN_REGISTER(low); // As in f32x4_store_span.
        _mm256_mask_storeu_ps(p, (__mmask8)vf32_mask(n), low);
    } else if (most == 8) {
        _mm256_storeu_ps(p, _mm512_castps512_ps256(v));
    } else if (most == 15) {
        vf32_store_partial(p, n, v);
    } else {
        vf32_store(p, v);
    }
}

#elif defined(VF32_AVX2)

SIMD_INLINE vf32 vf32_load_span(const float *p, size_t n, size_t most) {
    if (most <= 4)
        return _mm256_zextps128_ps256(f32x4_load_span(p, n, most));
    return most == 7 ? _mm256_set_m128(_mm_loadu_ps(p + n - 4), _mm_loadu_ps(p)) : vf32_load(p);
}

SIMD_INLINE void vf32_store_span(float *p, size_t n, size_t most, vf32 v) {
    if (most <= 4) {
        f32x4_store_span(p, n, most, _mm256_castps256_ps128(v));
    } else if (most == 7) {
        _mm_storeu_ps(p, _mm256_castps256_ps128(v));
        _mm_storeu_ps(p + n - 4, _mm256_extractf128_ps(v, 1));
    } else {
        vf32_store(p, v);
    }
}

#elif defined(VF32_NEON)

SIMD_INLINE vf32 vf32_load_span(const float *p, size_t n, size_t most) {
    return most == 3 ? vcombine_f32(vld1_f32(p), vld1_f32(p + n - 2)) : vf32_load_partial(p, most);
}

SIMD_INLINE void vf32_store_span(float *p, size_t n, size_t most, vf32 v) {
    if (most == 3) {
        vst1_f32(p, vget_low_f32(v));
        vst1_f32(p + n - 2, vget_high_f32(v));
    } else {
        vf32_store_partial(p, most, v);
    }
}

#endif
#endif
