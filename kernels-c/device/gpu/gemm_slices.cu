// At most ROWS rows, which give too few tiles to fill a GPU. An item takes four columns and a slice of the depth, and a
// second launch adds the slices.
#include "gemm.h"

// The manifest's launch sizes must agree.
#define SLICE 64
#define ADDERS 64

#define EACH_ROW(i) KW_UNROLL for (int i = 0; i < ROWS; i++)

// The floats in a row of the slices' sums, which holds whole quads.
KW_FUNCTION uint64_t padded(uint64_t count) { return (count + 3) / 4 * 4; }

KW_KERNEL KW_GROUP_SIZE(GROUP, 1) void gemm_f32_slices(GEMM_PARAMETERS, KW_GLOBAL float *slices) {
    KW_SHARED float inputs[SLICE * ROWS];
    const uint32_t across = (uint32_t)((count + 4 * GROUP - 1) / (4 * GROUP));
    const uint64_t slice = kw_group(0) / across, column = ((uint64_t)(kw_group(0) % across) * GROUP + kw_item(0)) * 4;
    const int depth = k - slice * SLICE < SLICE ? (int)(k - slice * SLICE) : SLICE;
    for (int at = kw_item(0); at < SLICE * ROWS; at += GROUP) {
        const int row = at % ROWS, step = at / ROWS;
        inputs[at] = row < (int)m && step < depth ? a[row * a_stride + slice * SLICE + step] : 0.0f;
    }
    kw_barrier();

    KW_GLOBAL const float *b = columns_from(weights, k, first, count, column) + slice * SLICE * PANEL;
    float sums[ROWS][4];
    EACH_ROW(i) { sums[i][0] = sums[i][1] = sums[i][2] = sums[i][3] = 0.0f; }
#pragma unroll 8
    for (int step = 0; step < depth; step++) {
        float ws[4];
        spread(*(KW_GLOBAL const float4 *)(b + step * PANEL), ws);
        EACH_ROW(i) {
            KW_UNROLL for (int j = 0; j < 4; j++) sums[i][j] = kw_fma(inputs[step * ROWS + i], ws[j], sums[i][j]);
        }
    }
    EACH_ROW(i) {
        if (i < (int)m && column < count)
            *(KW_GLOBAL float4 *)(slices + (slice * m + i) * padded(count) + column) =
                quad_of(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
    }
}

// The second axis is the row.
KW_KERNEL KW_GROUP_SIZE(ADDERS, 1) void gemm_f32(GEMM_PARAMETERS, KW_GLOBAL float *slices) {
    const uint64_t column = kw_global_item(0), row = kw_group(1);
    if (column >= count)
        return;
    KW_GLOBAL const float *part = slices + row * padded(count) + column;
    float sum = 0.0f;
#pragma unroll 16
    for (uint64_t slice = 0; slice < (k + SLICE - 1) / SLICE; slice++)
        sum += part[slice * m * padded(count)];
    c[row * c_stride + column] = activated(sum + (bias ? bias[column] : 0.0f), activation);
}
