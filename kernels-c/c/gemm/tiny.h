// Dense float products up to TINY_SIDE wide and deep, with any number of rows.
//
// The smallest take under ten cycles, so that each branch shows. One jump leads to a function for the depth and for a
// range of widths. It holds `b` in registers, and has no branch but its loop over the rows. A wide and deep `b` does
// not fit, and goes to a function that holds a tile of `c` instead.
#ifndef KERNWRIGHT_GEMM_TINY_H
#define KERNWRIGHT_GEMM_TINY_H

#include "../simd/span.h"
#include "tiling.h"

#define TINY_SIDE 16

// A range of widths is named by its greatest, `most`. These list the ranges, and the range of each width from 1.
#define THRICE(each, most) each(most) each(most) each(most)
#define TINY_FIRST_RANGES(each) each(1) each(3) each(4) each(7) each(8)
#define TINY_FIRST_WIDTHS(each) each(1) each(3) each(3) each(4) THRICE(each, 7) each(8)
#if VF32_LANES == 16
#define TINY_RANGES(each) TINY_FIRST_RANGES(each) each(15) each(16)
#define TINY_WIDTHS(each) TINY_FIRST_WIDTHS(each) THRICE(each, 15) each(15) THRICE(each, 15) each(16)
#else
#define TINY_RANGES(each) TINY_FIRST_RANGES(each) each(12) each(15) each(16)
#define TINY_WIDTHS(each) TINY_FIRST_WIDTHS(each) THRICE(each, 12) each(12) THRICE(each, 15) each(16)
#endif

// A power of two is a range of its own, in which `n` is a constant.
#define TINY_IS_RAGGED(most) (((most) & ((most) - 1)) != 0)
SIMD_INLINE size_t tiny_width(size_t n, size_t most) { return TINY_IS_RAGGED(most) ? n : most; }

// A row of `b` or `c`. A narrow one is a span. A wide one is whole vectors, and then a span that ends where the row
// does, and so may overlap them.
#define TINY_VECTORS(most) (((most) + VF32_LANES - 1) / VF32_LANES)
typedef struct {
    vf32 at[TINY_VECTORS(TINY_SIDE)];
} tiny_row;

SIMD_INLINE void tiny_load(tiny_row *row, const float *p, size_t n, size_t most) {
    const size_t whole = TINY_VECTORS(most) - 1, last = round_up(most - whole * VF32_LANES, 4);
    UNROLLED(s, whole) row->at[s] = vf32_load(p + s * VF32_LANES);
    row->at[whole] = whole ? vf32_load_span(p + n - last, last, last) : vf32_load_span(p, n, most);
}

SIMD_INLINE void tiny_store(float *p, size_t n, size_t most, const tiny_row *row) {
    const size_t whole = TINY_VECTORS(most) - 1, last = round_up(most - whole * VF32_LANES, 4);
    UNROLLED(s, whole) vf32_store(p + s * VF32_LANES, row->at[s]);
    if (whole)
        vf32_store_span(p + n - last, last, last, row->at[whole]);
    else
        vf32_store_span(p, n, most, row->at[0]);
}

SIMD_INLINE void tiny_accumulate(tiny_row *sums, bool is_first, float input, const tiny_row *weights, size_t most) {
    const vf32 inputs = vf32_splat(input);
    UNROLLED(s, TINY_VECTORS(most)) {
        sums->at[s] = is_first ? vf32_mul(inputs, weights->at[s]) : vf32_fma(inputs, weights->at[s], sums->at[s]);
    }
}

// Stores the total of one or two `chains` of sums. Two halve the wait for each multiply-add's result.
SIMD_INLINE void tiny_finish(float *c, size_t n, size_t most, tiny_row sums[2], size_t chains) {
    if (chains == 2)
        UNROLLED(s, TINY_VECTORS(most)) sums[0].at[s] = vf32_add(sums[0].at[s], sums[1].at[s]);
    tiny_store(c, n, most, &sums[0]);
}

// Whether `b` fits in the registers, or so nearly that loading the rest again costs nothing. Ragged loads cost more.
#define TINY_FITS(most, k)                                                                                             \
    (TINY_VECTORS(most) == 1 || (k) * TINY_VECTORS(most) <= VF32_REGISTERS + (TINY_IS_RAGGED(most) ? -2 : 2))

// One row of `c`. The first `held` rows of `b` are in `weights` already.
SIMD_INLINE void tiny_one_row(size_t n, size_t k, const float *a, const float *b, float *c, size_t most,
                              tiny_row *weights, size_t held) {
    const size_t chains = k >= 6 && TINY_VECTORS(most) == 1 ? 2 : 1;
    tiny_row sums[2];
    UNROLLED(p, k) {
        if (p >= held)
            tiny_load(&weights[p], b + p * n, n, most);
        tiny_accumulate(&sums[p % chains], p < chains, a[p], &weights[p], most);
    }
    tiny_finish(c, n, most, sums, chains);
}

// With `b` in registers. `k` and `most` are constants.
SIMD_INLINE void tiny_by_rows(size_t m, size_t n, size_t k, const float *a, const float *b, float *c, size_t most) {
    // The compiler may spill a few ragged rows, which is cheaper than loading them again.
    const size_t held = TINY_IS_RAGGED(most) ? k : smaller(k, (VF32_REGISTERS - 3) / TINY_VECTORS(most));
    tiny_row weights[TINY_SIDE];
    UNROLLED(p, held) tiny_load(&weights[p], b + p * n, n, most);
    // A load can wait for an earlier store to the same place in another page. Where `a` and `c` start alike, as large
    // allocations do, this choice of direction keeps the stores away from the rows that are still to be read.
    // A much shallower `a` falls behind the stores at once. Where `most` settles `k <= n`, no branch is left.
    const bool c_is_as_wide = k <= most / 2 || (k <= most && k <= n), a_is_shallow = k == 1 || k <= most / 4;
    if (c_is_as_wide && !a_is_shallow) {
        NOT_UNROLLED
        do {
            m--;
            tiny_one_row(n, k, a + m * k, b, c + m * n, most, weights, held);
        } while (m);
    } else {
        NOT_UNROLLED
        do {
            tiny_one_row(n, k, a, b, c, most, weights, held);
            a += k;
            c += n;
        } while (--m);
    }
}

// One depth of a tile. Its rows of `a` are reached from two pointers, so that each address is one x86 operand.
#define TINY_TILE_ROWS 6
SIMD_INLINE void tiny_step(size_t rows, tiny_row sums[][2], size_t chain, bool is_first, const float *a, size_t k,
                           const float *b, size_t n, size_t most) {
    tiny_row weights;
    tiny_load(&weights, b, n, most);
    if (rows > 1)
        UNROLLED(s, TINY_VECTORS(most)) SIMD_KEEP_IN_REGISTER(weights.at[s]);
    UNROLLED(i, rows) {
        if (i == 3) {
            a += 3 * k;
            OPAQUE(a);
        }
        tiny_accumulate(&sums[i][chain], is_first, a[i % 3 * k], &weights, most);
    }
}

// With `rows` rows of `c` in registers. `rows` and `most` are constants, and `k` is at least 4.
SIMD_INLINE void tiny_tile(size_t rows, size_t n, size_t k, const float *a, const float *b, float *c, size_t most) {
    const size_t chains = rows * TINY_VECTORS(most) < 8 ? 2 : 1;
    const float *const end = a + k;
    tiny_row sums[TINY_TILE_ROWS][2];
    OPAQUE(b);
    UNROLLED(chain, chains) {
        tiny_step(rows, sums, chain, true, a++, k, b, n, most);
        b += n;
    }
    if (k % chains) {
        tiny_step(rows, sums, 0, false, a++, k, b, n, most);
        b += n;
    }
    NOT_UNROLLED
    do {
        UNROLLED(chain, chains) tiny_step(rows, sums, chain, false, a + chain, k, b + chain * n, n, most);
        a += chains;
        b += chains * n;
        OPAQUE(a);
        OPAQUE(b);
    } while (a != end);
    UNROLLED(i, rows) {
        tiny_finish(c, n, most, sums[i], chains);
        c += n;
        OPAQUE(c);
    }
}

// For a `b` that does not fit in the registers.
SIMD_INLINE void tiny_by_tiles(size_t m, size_t n, size_t k, const float *a, const float *b, float *c, size_t most) {
    const size_t tallest = smaller(TINY_TILE_ROWS, (VF32_REGISTERS - 1) / TINY_VECTORS(most) - 1);
    do {
        const size_t rows = next_step(m, tallest);
        m -= rows;
        OPAQUE(k);
        const float *const tile_a = a + m * k;
        float *const tile_c = c + m * n;
        // A loop over the heights would keep clang from unrolling the tiles.
        if (rows == 1)
            tiny_tile(1, n, k, tile_a, b, tile_c, most);
        else if (rows == 2)
            tiny_tile(2, n, k, tile_a, b, tile_c, most);
        else if (rows == 3)
            tiny_tile(3, n, k, tile_a, b, tile_c, most);
        else if (rows == 4)
            tiny_tile(4, n, k, tile_a, b, tile_c, most);
        else if (rows == 5)
            tiny_tile(5, n, k, tile_a, b, tile_c, most);
        else
            tiny_tile(TINY_TILE_ROWS, n, k, tile_a, b, tile_c, most);
    } while (m);
}

// Each function takes the arguments of `matmul_f32`, so that it only has to jump.
#define TINY_PARAMETERS size_t m, size_t n, size_t k, const float *a, const float *b, float *c
#define TINY_BY_ROWS(most, depth)                                                                                      \
    static LINE_ALIGNED void tiny_##most##_##depth(TINY_PARAMETERS) {                                                  \
        (void)k;                                                                                                       \
        if (TINY_FITS(most, depth))                                                                                    \
            tiny_by_rows(m, tiny_width(n, most), depth, a, b, c, most);                                                \
    }
#define TINY_BY_TILES(most)                                                                                            \
    static LINE_ALIGNED void tiny_##most##_deep(TINY_PARAMETERS) {                                                     \
        if (!TINY_FITS(most, TINY_SIDE))                                                                               \
            tiny_by_tiles(m, tiny_width(n, most), k, a, b, c, most);                                                   \
    }
#define TINY_POINTER(most, depth) TINY_FITS(most, depth) ? tiny_##most##_##depth : tiny_##most##_deep,
#define TINY_FOUR(each, most, a, b, c, d) each(most, a) each(most, b) each(most, c) each(most, d)
#define TINY_DEPTHS(each, most)                                                                                        \
    TINY_FOUR(each, most, 1, 2, 3, 4)                                                                                  \
    TINY_FOUR(each, most, 5, 6, 7, 8) TINY_FOUR(each, most, 9, 10, 11, 12) TINY_FOUR(each, most, 13, 14, 15, 16)
#define TINY_FUNCTIONS(most) TINY_DEPTHS(TINY_BY_ROWS, most) TINY_BY_TILES(most)
#define TINY_POINTERS(most) {TINY_DEPTHS(TINY_POINTER, most)},

TINY_RANGES(TINY_FUNCTIONS)

// By n - 1 and k - 1. They need at least one row.
static void (*const tiny_products[TINY_SIDE][TINY_SIDE])(TINY_PARAMETERS) = {TINY_WIDTHS(TINY_POINTERS)};

#endif
