// ReLU and GELU of one float. The names are those that the CPU's GELU is written in.
#pragma once
#include <kernwright/device.h>

#define SIMD_INLINE KW_FUNCTION
typedef float vf32;
#define vf32_splat(x) (x)
#define vf32_abs fabs
#define vf32_min fmin
#define vf32_mul(a, b) ((a) * (b))
#define vf32_fma kw_fma
#define vf32_fnma(a, b, c) kw_fma(-(a), b, c)

// Keeps NaN, which `fmax` does not.
KW_FUNCTION float vf32_relu(float x) { return x < 0.0f ? 0.0f : x; }

#include "simd/gelu_quintic.h"
