// gemm_f32, tuned for CPU devices. The weights are panels of 32 columns, each `k` rows deep, with zeros past `n`.
#include "lanes.h"

#define PANEL 32
// A work-item's rows; the manifest's launch size must agree.
#define ITEM_ROWS 8

// The part of a work-item's block whose sums fit in registers.
#ifdef __AVX512F__
#define TILE_ROWS 8
#define TILE_VECTORS 2
#else
#define TILE_ROWS 4
#define TILE_VECTORS 1
#endif

__kernel void pack_f32(ulong n, ulong k, uchar transposed, __global const float *b, __global float *weights) {
    const ulong column = get_global_id(0), depth = get_global_id(1);
    if (column < n && depth < k)
        weights[(column / PANEL * k + depth) * PANEL + column % PANEL] =
            b[transposed ? column * k + depth : depth * n + column];
}

// `rows` and `columns` are what remains of the whole product, and may exceed the tile.
SIMD_INLINE void tile(ulong rows, ulong columns, ulong k, __global const float *a, ulong a_stride,
                      __global const float *panel, __global const float *bias, uint activation, __global float *c,
                      ulong c_stride) {
    vf32 sums[TILE_ROWS][TILE_VECTORS];
    __global const float *inputs[TILE_ROWS];
#pragma unroll
    for (uint i = 0; i < TILE_ROWS; i++) {
        // Rows past the end repeat the first, and are not stored.
        inputs[i] = a + (i < rows ? i * a_stride : 0);
#pragma unroll
        for (uint j = 0; j < TILE_VECTORS; j++)
            sums[i][j] = 0.0f;
    }

    for (ulong depth = 0; depth < k; depth++, panel += PANEL) {
#pragma unroll
        for (uint i = 0; i < TILE_ROWS; i++) {
#pragma unroll
            for (uint j = 0; j < TILE_VECTORS; j++)
                sums[i][j] += inputs[i][depth] * vload16(j, panel);
        }
    }

    // A copy, so that the loop below need not be unrolled to keep `sums` in registers.
    vf32 finished[TILE_VECTORS][TILE_ROWS];
#pragma unroll
    for (uint i = 0; i < TILE_ROWS * TILE_VECTORS; i++)
        finished[i / TILE_ROWS][i % TILE_ROWS] = sums[i % TILE_ROWS][i / TILE_ROWS];
    for (uint j = 0; j < TILE_VECTORS && j * LANES < columns; j++) {
        const vf32 offsets = bias ? load_up_to(bias + j * LANES, columns - j * LANES, 0.0f) : (vf32)0.0f;
        for (uint i = 0; i < min(rows, (ulong)TILE_ROWS); i++) {
            vf32 v = finished[j][i] + offsets;
            if (activation)
                v = activation == 1 ? vf32_relu(v) : vf32_gelu(v);
            store_up_to(c + i * c_stride + j * LANES, columns - j * LANES, v);
        }
    }
}

__kernel void gemm_f32(ulong m, ulong n, ulong k, __global const float *a, ulong a_stride,
                       __global const float *weights, ulong first, ulong count, __global const float *bias,
                       uint activation, __global float *c, ulong c_stride) {
    const ulong top = get_global_id(0) * ITEM_ROWS, left = get_global_id(1) * PANEL;
    __global const float *panel = weights + (first + left) * k;
    for (ulong row = top; row < min(top + ITEM_ROWS, m); row += TILE_ROWS)
        for (ulong column = left; column < min(left + PANEL, count); column += TILE_VECTORS * LANES)
            tile(m - row, count - column, k, a + row * a_stride, a_stride, panel + (column - left),
                 bias ? bias + column : 0, activation, c + row * c_stride + column, c_stride);
}
