// What the matrix kernels share: cutting a product into register tiles, and finishing a tile of floats.
//
// A strip is as many columns as one vector holds. A tile is a few rows of a few strips, summed in registers.
#ifndef KERNWRIGHT_GEMM_TILING_H
#define KERNWRIGHT_GEMM_TILING_H

#include <stdbool.h>

#include "../simd/gelu.h"

// Packed weights are padded to a multiple of this many columns, and a band of columns starts at one.
#define BAND_COLUMNS 32

#if defined(__GNUC__) || defined(__clang__)
#define NO_INLINE __attribute__((noinline, unused))
#define CACHE_ALIGNED __attribute__((aligned(64)))
#define NOT_UNROLLED _Pragma("GCC unroll 1")
// For a function of a few cycles, which would take one more if it lay across two cache lines.
#define LINE_ALIGNED __attribute__((aligned(64)))
#define LIKELY(condition) __builtin_expect(condition, 1)
#define UNLIKELY(condition) __builtin_expect(condition, 0)
// Hides where an integer or a pointer came from, so that no registers go to offsets worked out before a short loop.
#define OPAQUE(variable) __asm__("" : "+r"(variable))
#else
#define NO_INLINE __declspec(noinline)
#define CACHE_ALIGNED __declspec(align(64))
#define NOT_UNROLLED
#define LINE_ALIGNED
#define LIKELY(condition) (condition)
#define UNLIKELY(condition) (condition)
#define OPAQUE(variable) (void)0
#endif

SIMD_INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
SIMD_INLINE size_t div_ceil(size_t a, size_t b) { return (a + b - 1) / b; }
SIMD_INLINE size_t round_up(size_t a, size_t b) { return div_ceil(a, b) * b; }

// How much of `left` to take next. The last two steps are evened out, since a sliver of a tile leaves units idle.
SIMD_INLINE size_t next_step(size_t left, size_t most) {
    return left >= 2 * most ? most : left > most ? (left + 1) / 2 : left;
}

// Weights up to this size may still be in the second-level cache from the last call, where prefetching slows them.
#define NEAR_CACHE_BYTES (640 * 1024)

// To the first-level cache, and to the second. The address may be past the weights, so it is computed as an integer.
#if defined(__GNUC__) || defined(__clang__)
#define PREFETCH(base, bytes, locality) __builtin_prefetch((const void *)((uintptr_t)(base) + (bytes)), 0, locality)
#else
#define PREFETCH(base, bytes, locality) ((void)(base), (void)(bytes))
#endif
#define prefetch(base, bytes_ahead) PREFETCH(base, bytes_ahead, 3)
#define prefetch_far(base, bytes_ahead) PREFETCH(base, bytes_ahead, 2)

// TILE_TABLE(name, tile) compiles `tile(job, rows, strips)` once for each size that TILE_FITS(rows, strips), so that
// its loops unroll, and defines name[rows - 1][strips - 1].
#define MOST_TILE_ROWS 8
#define MOST_TILE_STRIPS 4
#define TILE_FUNCTION(tile, rows, strips)                                                                              \
    static void tile##_##rows##x##strips(const struct tile_job *job) {                                                 \
        if (TILE_FITS(rows, strips))                                                                                   \
            tile(job, rows, strips);                                                                                   \
    }
#define TILE_POINTER(tile, rows, strips) tile##_##rows##x##strips,
#define TILE_ROW(each, tile, rows) each(tile, rows, 1) each(tile, rows, 2) each(tile, rows, 3) each(tile, rows, 4)
#define TILE_FUNCTIONS(tile, rows) TILE_ROW(TILE_FUNCTION, tile, rows)
#define TILE_POINTERS(tile, rows) {TILE_ROW(TILE_POINTER, tile, rows)},
#define TILE_ROWS(each, tile)                                                                                          \
    each(tile, 1) each(tile, 2) each(tile, 3) each(tile, 4) each(tile, 5) each(tile, 6) each(tile, 7) each(tile, 8)
#define TILE_TABLE(name, tile)                                                                                         \
    TILE_ROWS(TILE_FUNCTIONS, tile)                                                                                    \
    static void (*const name[MOST_TILE_ROWS][MOST_TILE_STRIPS])(const struct tile_job *) = {                           \
        TILE_ROWS(TILE_POINTERS, tile)}

// `for` over a constant count, unrolled.
#define UNROLLED(index, count) SIMD_UNROLL for (size_t index = 0; index != (size_t)(count); index++)

enum activation { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_GELU };

SIMD_INLINE vf32 activate(vf32 x, size_t activation) {
    return activation == ACTIVATION_GELU ? vf32_gelu(x) : activation == ACTIVATION_RELU ? vf32_relu(x) : x;
}

// A pass of its own over a tile that is still in the cache, so that no tile needs a copy of GELU.
static NO_INLINE void activate_tile(size_t rows, size_t columns, float *c, size_t stride, size_t activation) {
    for (; rows; rows--, c += rows ? stride : 0) {
        size_t j = 0;
        for (; j + VF32_LANES <= columns; j += VF32_LANES)
            vf32_store(c + j, activate(vf32_load(c + j), activation));
        if (j < columns)
            vf32_store_partial(c + j, columns - j, activate(vf32_load_partial(c + j, columns - j), activation));
    }
}

#endif
