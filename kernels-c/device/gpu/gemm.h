// What the products share. The weights are panels of 32 columns, each `k` rows deep, with zeros past `n`.
#pragma once
#include "activations.h"

#define PANEL 32
// The manifest's launch sizes must agree.
#define GROUP 128

#define GEMM_PARAMETERS                                                                                                \
    uint64_t m, uint64_t n, uint64_t k, KW_GLOBAL const float *a, uint64_t a_stride, KW_GLOBAL const float *weights,   \
        uint64_t first, uint64_t count, KW_GLOBAL const float *bias, uint32_t activation, KW_GLOBAL float *c,          \
        uint64_t c_stride

// The top of the four columns from `column`, of the `count` from `first`. Past the last of those it gives the first
// ones again, whose results are never stored.
KW_FUNCTION KW_GLOBAL const float *columns_from(KW_GLOBAL const float *weights, uint64_t k, uint64_t first,
                                                uint64_t count, uint64_t column) {
    column = first + (column < count ? column : 0);
    return weights + column / PANEL * k * PANEL + column % PANEL;
}

KW_FUNCTION float4 quad_of(float x, float y, float z, float w) {
    float4 quad;
    quad.x = x;
    quad.y = y;
    quad.z = z;
    quad.w = w;
    return quad;
}

KW_FUNCTION void spread(float4 quad, float *to) {
    to[0] = quad.x;
    to[1] = quad.y;
    to[2] = quad.z;
    to[3] = quad.w;
}

KW_FUNCTION float activated(float x, uint32_t activation) {
    return activation == 0 ? x : activation == 1 ? vf32_relu(x) : vf32_gelu(x);
}
