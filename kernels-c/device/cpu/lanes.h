// Sixteen floats to a work-item, which a CPU device turns into its widest vectors. The names follow c/simd/f32.h.
#pragma OPENCL FP_CONTRACT ON

#define SIMD_INLINE static inline __attribute__((always_inline))
#define LANES 16

typedef float16 vf32;
#define vf32_splat(x) ((vf32)(x))
#define vf32_abs fabs
#define vf32_min min
#define vf32_mul(a, b) ((a) * (b))
#define vf32_fma(a, b, c) ((a) * (b) + (c))
#define vf32_fnma(a, b, c) ((c) - (a) * (b))

// Keeps NaN, which `max` need not.
SIMD_INLINE vf32 vf32_relu(vf32 x) { return x < 0.0f ? 0.0f : x; }

#include "simd/gelu_quintic.h"

// The first `n` floats at `p`, or sixteen if there are more; then `fill`.
SIMD_INLINE vf32 load_up_to(__global const float *p, ulong n, float fill) {
    if (n >= LANES)
        return vload16(0, p);
    float lanes[LANES];
    for (uint i = 0; i < LANES; i++)
        lanes[i] = i < n ? p[i] : fill;
    return vload16(0, lanes);
}

SIMD_INLINE void store_up_to(__global float *p, ulong n, vf32 v) {
    if (n >= LANES) {
        vstore16(v, 0, p);
        return;
    }
    float lanes[LANES];
    vstore16(v, 0, lanes);
    for (uint i = 0; i < n; i++)
        p[i] = lanes[i];
}
