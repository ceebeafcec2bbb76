// What one item does to its share of a row, for short rows and long ones alike.
#pragma once
#include "../steps.h"
#include "held.h"

// Softmax wants a positive scale, so the scale is split into a factor for the data and one for their distance from the
// peak. Zero becomes two tiny factors, which leave an infinity as it is and bring all else to nothing.
KW_FUNCTION float data_factor(float scale) { return scale == 0.0f ? FLT_MIN : scale < 0.0f ? -1.0f : 1.0f; }
KW_FUNCTION float distance_factor(float scale) { return fabs(scale) + (scale == 0.0f ? FLT_MIN : 0.0f); }

// What is not there ends as -infinity, whose power is zero. Returns the larger of `peak` and the share's own.
KW_FUNCTION float load_signed(float *held, Share share, KW_GLOBAL const float *x, float scale, float peak) {
    load_or(held, share, x, scale < 0.0f ? INFINITY : -INFINITY);
    EACH_HELD(i) {
        held[i] *= data_factor(scale);
        peak = fmax(peak, held[i]);
    }
    return peak;
}

// A peak starts here and not at -infinity, so that a share which is all masked gives zeros.
#define NO_PEAK (-FLT_MAX)

KW_FUNCTION float power(float x, float peak, float scale) { return kw_fast_exp((x - peak) * distance_factor(scale)); }

KW_FUNCTION void exponentiate(float *held, float peak, float scale) {
    EACH_HELD(i) { held[i] = power(held[i], peak, scale); }
}

KW_FUNCTION void store_scaled(const float *held, Share share, float factor, KW_GLOBAL float *y) {
    EACH_HELD(i) {
        if (HAS(share, i))
            ELEMENT(y, share, i) = held[i] * factor;
    }
}

KW_FUNCTION void subtract(float *held, Share share, float amount) {
    EACH_HELD(i) { held[i] = HAS(share, i) ? held[i] - amount : 0.0f; }
}

// The input of a layer norm: `x`, or `x + residual`.
typedef struct {
    KW_GLOBAL const float *x, *residual;
    bool adds;
} Input;

KW_FUNCTION Input input_of(KW_GLOBAL const float *x, KW_GLOBAL const float *residual, bool adds) {
    const Input input = {x, residual, adds};
    return input;
}

// Measures from the row's first element, so that a large mean costs no accuracy.
KW_FUNCTION void load_from_first(float *held, Share share, Input input) {
    const uint64_t first = share.at - share.column;
    float origin = HAS(share, 0) ? input.x[first] : 0.0f;
    load(held, share, input.x);
    if (input.adds) {
        origin += HAS(share, 0) ? input.residual[first] : 0.0f;
        EACH_HELD(i) { held[i] += HAS(share, i) ? ELEMENT(input.residual, share, i) : 0.0f; }
    }
    subtract(held, share, origin);
}

KW_FUNCTION void store_normalised(float *held, Share share, float factor, KW_GLOBAL const float *gamma,
                                  KW_GLOBAL const float *beta, KW_GLOBAL float *y) {
    EACH_HELD(i) {
        if (HAS(share, i))
            ELEMENT(y, share, i) = kw_fma(held[i] * factor, COLUMN(gamma, share, i), COLUMN(beta, share, i));
    }
}

KW_FUNCTION void store_weighted(float *held, Share share, float factor, KW_GLOBAL const float *gamma,
                                KW_GLOBAL float *y) {
    EACH_HELD(i) {
        if (HAS(share, i))
            ELEMENT(y, share, i) = held[i] * factor * COLUMN(gamma, share, i);
    }
}

// The larger of `bits` and the share's own largest magnitude.
KW_FUNCTION uint32_t largest_magnitude(const float *held, uint32_t bits) {
    EACH_HELD(i) { bits = max(bits, magnitude_bits(held[i])); }
    return bits;
}

KW_FUNCTION void store_rounded(const float *held, Share share, float steps, KW_GLOBAL int8_t *q) {
    EACH_HELD(i) {
        if (HAS(share, i))
            ELEMENT(q, share, i) = rounded(held[i], steps);
    }
}
