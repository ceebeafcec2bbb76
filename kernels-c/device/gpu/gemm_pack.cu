// An item writes one weight, so that neighbours write neighbours.
#include "gemm.h"

KW_KERNEL void pack_f32(uint64_t n, uint64_t k, KW_BOOL transposed, KW_GLOBAL const float *b,
                        KW_GLOBAL float *weights) {
    const uint64_t at = kw_global_item(0), depth = at / PANEL % k, column = at / PANEL / k * PANEL + at % PANEL;
    if (column < n)
        weights[at] = b[transposed ? column * k + depth : depth * n + column];
}
