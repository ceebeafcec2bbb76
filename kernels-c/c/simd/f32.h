// A vector of floats for the variant being compiled, so that a kernel's logic is written once.
//
// Each back end defines `vf32`, VF32_LANES, VF32_REGISTERS, one VF32_<BACK END> macro, and:
//
//   vf32_zero(), vf32_splat(x), vf32_load(p), vf32_store(p, v)     at any alignment
//   vf32_load_partial_or(p, n, fill), vf32_store_partial(p, n, v)  for 0 <= n <= VF32_LANES; touch only p[0..n)
//   vf32_add, vf32_sub, vf32_mul, vf32_abs
//   vf32_fma(a, b, c), vf32_fnma(a, b, c)                          c + a * b and c - a * b, fused where that is fast
//   vf32_min(a, b), vf32_max(a, b)                                 NaN where b is NaN; a or b where only a is
//   vf32_sum(v), vf32_largest(v), vf32_first(v)                    across the lanes
//   vf32_keep(v, n)                                                the first n lanes, then zeros
#ifndef KERNWRIGHT_SIMD_F32_H
#define KERNWRIGHT_SIMD_F32_H

// The portable variant stays scalar even where the target's baseline has vectors: it is the reference for the others.
#if defined(KERNWRIGHT_ISA_PORTABLE)
#include "f32_portable.h"
#elif defined(__AVX512F__)
#include "f32_avx512.h"
#elif defined(__AVX2__)
#include "f32_avx2.h"
#elif defined(__ARM_NEON) || defined(_M_ARM64)
#include "f32_neon.h"
#else
#include "f32_portable.h"
#endif

// p[0..n), then zeros.
SIMD_INLINE vf32 vf32_load_partial(const float *p, size_t n) { return vf32_load_partial_or(p, n, 0.0f); }

// Keeps NaN.
SIMD_INLINE vf32 vf32_relu(vf32 x) { return vf32_max(vf32_zero(), x); }

// Runs the statements once for each vector of `n` floats, four to a turn of the loop. They see `at`, the vector's first
// element; `count`, its length, which is a constant but for a last short one; and `way`, a constant below VF32_WAYS
// that lets neighbours use different accumulators.
#define VF32_WAYS 4
#define VF32_SWEEP(n, ...)                                                                                             \
    do {                                                                                                               \
        const size_t left = (n) % (VF32_WAYS * VF32_LANES), whole = (n) - left;                                        \
        for (size_t turn = 0; turn < whole; turn += VF32_WAYS * VF32_LANES) {                                          \
            VF32_STEP(0, turn, VF32_LANES, __VA_ARGS__);                                                               \
            VF32_STEP(1, turn + VF32_LANES, VF32_LANES, __VA_ARGS__);                                                  \
            VF32_STEP(2, turn + 2 * VF32_LANES, VF32_LANES, __VA_ARGS__);                                              \
            VF32_STEP(3, turn + 3 * VF32_LANES, VF32_LANES, __VA_ARGS__);                                              \
        }                                                                                                              \
        if (!left)                                                                                                     \
            break;                                                                                                     \
        if (left >= VF32_LANES)                                                                                        \
            VF32_STEP(0, whole, VF32_LANES, __VA_ARGS__);                                                              \
        if (left >= 2 * VF32_LANES)                                                                                    \
            VF32_STEP(1, whole + VF32_LANES, VF32_LANES, __VA_ARGS__);                                                 \
        if (left >= 3 * VF32_LANES)                                                                                    \
            VF32_STEP(2, whole + 2 * VF32_LANES, VF32_LANES, __VA_ARGS__);                                             \
        if (left % VF32_LANES)                                                                                         \
            VF32_STEP(3, (n) - left % VF32_LANES, left % VF32_LANES, __VA_ARGS__);                                     \
    } while (0)

#define VF32_STEP(which, first, length, ...)                                                                           \
    do {                                                                                                               \
        enum { way = which };                                                                                          \
        const size_t at = (first), count = (length);                                                                   \
        __VA_ARGS__;                                                                                                   \
    } while (0)

// A sum over more floats than this is split in two, so that its rounding error grows only with the logarithm.
#define VF32_LONGEST_SUM (64 * VF32_WAYS * VF32_LANES)

// Where to split such a sum: near the middle, and between whole turns.
SIMD_INLINE size_t vf32_halfway(size_t n) { return n / 2 - n / 2 % (VF32_WAYS * VF32_LANES); }

SIMD_INLINE float vf32_sum_ways(const vf32 ways[VF32_WAYS]) {
    return vf32_sum(vf32_add(vf32_add(ways[0], ways[1]), vf32_add(ways[2], ways[3])));
}

#endif
