// The size of a quantisation step, to the bit as in c/vector/quantize.c.
#pragma once
#include <kernwright/device.h>

#define SMALLEST_PEAK 1e-30f

// `a / b`, correctly rounded, where both and the result are positive and normal. In OpenCL that is an option which many
// drivers lack.
KW_FUNCTION float exact_quotient(float a, float b) {
#ifdef __OPENCL_VERSION__
    const ulong above = (ulong)(as_uint(a) & 0x7fffff | 0x800000) << 26, below = as_uint(b) & 0x7fffff | 0x800000;
    // Two bits more than a float has, with the last set if anything remains, round as the whole quotient would.
    const uint digits = (uint)(above / below) | (above % below != 0);
    return ldexp(convert_float_rte(digits), (int)(as_uint(a) >> 23) - (int)(as_uint(b) >> 23) - 26);
#else
    return a / b;
#endif
}

// Magnitudes are compared as bits, so that NaN outranks infinity.
KW_FUNCTION uint32_t magnitude_bits(float x) { return kw_bits(x) & 0x7fffffff; }

KW_FUNCTION bool is_usable(float peak) { return peak >= SMALLEST_PEAK && peak <= FLT_MAX; }

// Zero where the peak is of no use.
KW_FUNCTION float steps_in_one(float peak) { return is_usable(peak) ? exact_quotient(127.0f, peak) : 0.0f; }

KW_FUNCTION int8_t rounded(float x, float steps) { return steps == 0.0f ? 0 : (int8_t)(int)rint(x * steps); }

KW_FUNCTION float step_size(float peak) {
    if (is_usable(peak))
        return exact_quotient(peak, 127.0f);
    return peak < SMALLEST_PEAK ? 0.0f : peak;
}
