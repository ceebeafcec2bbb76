// A group makes TILE_ROWS by TILE_COLUMNS outputs, ITEM_ROWS by ITEM_COLUMNS to an item. Slices of depth DEPTH pass
// through two buffers of shared memory, so that the next is fetched while this one is multiplied.
#include "gemm.h"

// The quads of each slice that an item fetches.
#define A_QUADS (TILE_ROWS * DEPTH / 4 / GROUP)
#define B_QUADS (TILE_COLUMNS * DEPTH / 4 / GROUP)
// An item's outputs are blocks of 4 by 4, this far apart.
#define ROW_STEP (4 * TILE_ROWS / ITEM_ROWS)
#define COLUMN_STEP (4 * TILE_COLUMNS / ITEM_COLUMNS)

#define EACH(i, end) KW_UNROLL for (int i = 0; i < (end); i++)

// Where the quads of one item lie in a slice.
#define A_ROW(q) ((item + (q) * GROUP) / (DEPTH / 4))
#define A_DEPTH (item % (DEPTH / 4) * 4)
#define B_DEPTH(q) (item / (TILE_COLUMNS / 4) + (q) * (GROUP / (TILE_COLUMNS / 4)))
#define B_COLUMN (item % (TILE_COLUMNS / 4) * 4)

KW_FUNCTION bool is_aligned(KW_GLOBAL const float *matrix, uint64_t stride) {
    return (size_t)matrix % 16 == 0 && stride % 4 == 0;
}

// The first `n` floats at `p`, and zeros.
KW_FUNCTION float4 load_up_to(KW_GLOBAL const float *p, int n) {
    return quad_of(n > 0 ? p[0] : 0.0f, n > 1 ? p[1] : 0.0f, n > 2 ? p[2] : 0.0f, n > 3 ? p[3] : 0.0f);
}

// Fetches an item's part of the next slice, when `left` of the depth remains, and moves on.
KW_FUNCTION void fetch(float4 *a_next, float4 *b_next, KW_GLOBAL const float **a_rows, KW_GLOBAL const float **b_row,
                       uint64_t left, bool takes_quads) {
    const int item = kw_item(0);
    if (takes_quads && left >= DEPTH) {
        EACH(q, A_QUADS) { a_next[q] = *(KW_GLOBAL const float4 *)a_rows[q]; }
        EACH(q, B_QUADS) { b_next[q] = *(KW_GLOBAL const float4 *)(*b_row + (B_DEPTH(q) - B_DEPTH(0)) * PANEL); }
    } else {
        const int depth = left < DEPTH ? (int)left : DEPTH;
        EACH(q, A_QUADS) { a_next[q] = load_up_to(a_rows[q], depth - A_DEPTH); }
        EACH(q, B_QUADS) {
            b_next[q] = quad_of(0.0f, 0.0f, 0.0f, 0.0f);
            if (B_DEPTH(q) < depth)
                b_next[q] = *(KW_GLOBAL const float4 *)(*b_row + (B_DEPTH(q) - B_DEPTH(0)) * PANEL);
        }
    }
    EACH(q, A_QUADS) { a_rows[q] += DEPTH; }
    *b_row += DEPTH * PANEL;
}

// Stores the first `n` of four sums.
KW_FUNCTION void store_up_to(KW_GLOBAL float *to, int n, bool takes_quads, const float *sums) {
    if (takes_quads && n >= 4) {
        *(KW_GLOBAL float4 *)to = quad_of(sums[0], sums[1], sums[2], sums[3]);
        return;
    }
    EACH(j, 4) {
        if (j < n)
            to[j] = sums[j];
    }
}

KW_KERNEL KW_GROUP_SIZE(GROUP, 2) void gemm_f32(GEMM_PARAMETERS) {
    // `a` is stored transposed; the padding keeps those stores out of each other's banks.
    KW_SHARED float a_slices[2][DEPTH][TILE_ROWS + 4];
    KW_SHARED float b_slices[2][DEPTH][TILE_COLUMNS];
    const int item = kw_item(0);
    const uint32_t tiles_across = (uint32_t)((count + TILE_COLUMNS - 1) / TILE_COLUMNS);
    const uint64_t top = (uint64_t)(kw_group(0) / tiles_across) * TILE_ROWS;
    const uint64_t left = (uint64_t)(kw_group(0) % tiles_across) * TILE_COLUMNS;

    // Rows past the end repeat the tile's first, and are not stored.
    KW_GLOBAL const float *a_rows[A_QUADS];
    EACH(q, A_QUADS) { a_rows[q] = a + (top + A_ROW(q) < m ? top + A_ROW(q) : top) * a_stride + A_DEPTH; }
    KW_GLOBAL const float *b_row = columns_from(weights, k, first, count, left + B_COLUMN) + B_DEPTH(0) * PANEL;
    const bool a_takes_quads = is_aligned(a, a_stride);

    // Each 32 items are 4 by 8, so that together they read few distinct quads.
    const int across = TILE_COLUMNS / ITEM_COLUMNS / 8;
    const int row = (item / 32 / across * 4 + item % 32 / 8) * 4, column = (item / 32 % across * 8 + item % 8) * 4;
    float sums[ITEM_ROWS][ITEM_COLUMNS];
    EACH(i, ITEM_ROWS) {
        EACH(j, ITEM_COLUMNS) { sums[i][j] = 0.0f; }
    }

    float4 a_next[A_QUADS], b_next[B_QUADS];
    fetch(a_next, b_next, a_rows, &b_row, k, a_takes_quads);
    int buffer = 0;
    for (int64_t depth_left = k; depth_left > 0; depth_left -= DEPTH, buffer ^= 1) {
        EACH(q, A_QUADS) {
            a_slices[buffer][A_DEPTH][A_ROW(q)] = a_next[q].x;
            a_slices[buffer][A_DEPTH + 1][A_ROW(q)] = a_next[q].y;
            a_slices[buffer][A_DEPTH + 2][A_ROW(q)] = a_next[q].z;
            a_slices[buffer][A_DEPTH + 3][A_ROW(q)] = a_next[q].w;
        }
        EACH(q, B_QUADS) { *(KW_LOCAL float4 *)&b_slices[buffer][B_DEPTH(q)][B_COLUMN] = b_next[q]; }
        // One barrier serves: an item that passes it knows that all have finished with the other buffer.
        kw_barrier();
        if (depth_left > DEPTH)
            fetch(a_next, b_next, a_rows, &b_row, depth_left - DEPTH, a_takes_quads);
        EACH(step, DEPTH) {
            float xs[ITEM_ROWS], ws[ITEM_COLUMNS];
            EACH(i, ITEM_ROWS / 4) {
                spread(*(KW_LOCAL float4 *)&a_slices[buffer][step][row + i * ROW_STEP], xs + 4 * i);
            }
            EACH(j, ITEM_COLUMNS / 4) {
                spread(*(KW_LOCAL float4 *)&b_slices[buffer][step][column + j * COLUMN_STEP], ws + 4 * j);
            }
            EACH(i, ITEM_ROWS) {
                EACH(j, ITEM_COLUMNS) { sums[i][j] = kw_fma(xs[i], ws[j], sums[i][j]); }
            }
        }
    }

    const int rows = m - top < TILE_ROWS ? (int)(m - top) : TILE_ROWS;
    const int columns = count - left < TILE_COLUMNS ? (int)(count - left) : TILE_COLUMNS;
    EACH(j, ITEM_COLUMNS) {
        const int at = column + j / 4 * COLUMN_STEP + j % 4;
        const float offset = bias && at < columns ? bias[left + at] : 0.0f;
        EACH(i, ITEM_ROWS) { sums[i][j] += offset; }
    }
    if (activation != 0) {
        EACH(i, ITEM_ROWS) {
            EACH(j, ITEM_COLUMNS) { sums[i][j] = activated(sums[i][j], activation); }
        }
    }
    const bool c_takes_quads = is_aligned(c, c_stride);
    EACH(i, ITEM_ROWS) {
        const int below = row + i / 4 * ROW_STEP + i % 4;
        EACH(j, ITEM_COLUMNS / 4) {
            const int at = column + j * COLUMN_STEP;
            if (below < rows)
                store_up_to(c + (top + below) * c_stride + left + at, columns - at, c_takes_quads, &sums[i][4 * j]);
        }
    }
}
