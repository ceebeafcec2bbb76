// The vector kernels, tuned for CPU devices: a work-item takes a row, or a run of SPAN elements.
#include "../total.h"
#include "lanes.h"

// The manifest's launch sizes must agree. Work-groups hold one item, so there is no spare row to guard against.
#define SPAN 1024

#define EACH_VECTOR_OF_SPAN(at, n)                                                                                     \
    for (ulong at = get_global_id(0) * SPAN, end = min(at + SPAN, n); at < end; at += LANES)
#define EACH_VECTOR(at, n) for (ulong at = 0; at < n; at += LANES)

SIMD_INLINE float sum(vf32 v) {
    const float4 quarter = (v.lo + v.hi).lo + (v.lo + v.hi).hi;
    return (quarter.x + quarter.y) + (quarter.z + quarter.w);
}

SIMD_INLINE float largest(vf32 v) {
    const float4 quarter = fmax(fmax(v.lo.lo, v.lo.hi), fmax(v.hi.lo, v.hi.hi));
    return fmax(fmax(quarter.x, quarter.y), fmax(quarter.z, quarter.w));
}

__kernel void gelu(ulong n, __global const float *x, __global float *y) {
    EACH_VECTOR_OF_SPAN(at, n) { store_up_to(y + at, n - at, vf32_gelu(load_up_to(x + at, n - at, 0.0f))); }
}

__kernel void add_f32(ulong n, __global const float *x, __global const float *y, __global float *z) {
    EACH_VECTOR_OF_SPAN(at, n) {
        store_up_to(z + at, n - at, load_up_to(x + at, n - at, 0.0f) + load_up_to(y + at, n - at, 0.0f));
    }
}

__kernel void saturating_add_i8(ulong n, __global const char *x, __global const char *y, __global char *z) {
    for (ulong at = get_global_id(0) * SPAN, end = min(at + SPAN, n); at < end; at++)
        z[at] = (char)clamp(x[at] + y[at], -128, 127);
}

__kernel void dot_f32(ulong n, __global const float *x, __global const float *y, __global float *total) {
    vf32 sums = 0.0f;
    EACH_VECTOR_OF_SPAN(at, n) { sums += load_up_to(x + at, n - at, 0.0f) * load_up_to(y + at, n - at, 0.0f); }
    const float part = sum(sums);
    // OpenCL 1.2 has no atomic addition of floats.
    uint expected, seen = 0;
    do {
        expected = seen;
        seen = atomic_cmpxchg((volatile __global uint *)total, expected, as_uint(as_float(expected) + part));
    } while (seen != expected);
}

__kernel void dot_i8(ulong n, __global const char *x, __global const char *y, __global long *total) {
    int part = 0;
    for (ulong at = get_global_id(0) * SPAN, end = min(at + SPAN, n); at < end; at++)
        part += x[at] * y[at];
    add_to_total(total, part);
}

__kernel void softmax(ulong rows, ulong n, float scale, __global const float *x, __global float *y) {
    x += get_global_id(0) * n;
    y += get_global_id(0) * n;
    const float sign = scale < 0.0f ? -1.0f : 1.0f;
    vf32 peaks = -INFINITY;
    EACH_VECTOR(at, n) { peaks = fmax(peaks, sign * load_up_to(x + at, n - at, x[0])); }
    const float peak = sign * largest(peaks);

    EACH_VECTOR(at, n) { store_up_to(y + at, n - at, exp((load_up_to(x + at, n - at, peak) - peak) * scale)); }
    vf32 sums = 0.0f;
    EACH_VECTOR(at, n) { sums += load_up_to(y + at, n - at, 0.0f); }
    const float share = 1.0f / sum(sums);
    EACH_VECTOR(at, n) { store_up_to(y + at, n - at, load_up_to(y + at, n - at, 0.0f) * share); }
}

// The means of x - origin and of its square. Each run has its own sums, or a long row's would lose their last terms.
SIMD_INLINE float2 means_about(ulong n, __global const float *x, float origin) {
    const ulong run = 4096;
    vf32 values = 0.0f, squares = 0.0f;
    for (ulong start = 0; start < n; start += run) {
        const ulong length = min(run, n - start);
        vf32 run_values = 0.0f, run_squares = 0.0f;
        EACH_VECTOR(at, length) {
            const vf32 v = load_up_to(x + start + at, length - at, origin) - origin;
            run_values += v;
            run_squares += v * v;
        }
        values += run_values;
        squares += run_squares;
    }
    return (float2)(sum(values), sum(squares)) / (float)n;
}

// Measures from a first estimate of the mean, so that a large one does not cancel the variance. y may be x.
SIMD_INLINE void normalise(ulong n, float epsilon, __global const float *x, __global const float *gamma,
                           __global const float *beta, __global float *y) {
    const float origin = x[0] + means_about(n, x, x[0]).x;
    const float2 means = means_about(n, x, origin);
    const float factor = rsqrt(fabs(means.y - means.x * means.x) + epsilon);
    EACH_VECTOR(at, n) {
        const vf32 v = (load_up_to(x + at, n - at, 0.0f) - origin - means.x) * factor;
        store_up_to(y + at, n - at, v * load_up_to(gamma + at, n - at, 0.0f) + load_up_to(beta + at, n - at, 0.0f));
    }
}

__kernel void layer_norm(ulong rows, ulong n, float epsilon, __global const float *x, __global const float *gamma,
                         __global const float *beta, __global float *y) {
    const ulong start = get_global_id(0) * n;
    if (n)
        normalise(n, epsilon, x + start, gamma, beta, y + start);
}

__kernel void add_layer_norm(ulong rows, ulong n, float epsilon, __global const float *x,
                             __global const float *residual, __global const float *gamma, __global const float *beta,
                             __global float *y) {
    const ulong start = get_global_id(0) * n;
    x += start, residual += start, y += start;
    EACH_VECTOR(at, n) {
        store_up_to(y + at, n - at, load_up_to(x + at, n - at, 0.0f) + load_up_to(residual + at, n - at, 0.0f));
    }
    if (n)
        normalise(n, epsilon, y, gamma, beta, y);
}

__kernel void rms_norm(ulong rows, ulong n, float epsilon, __global const float *x, __global const float *gamma,
                       __global float *y) {
    x += get_global_id(0) * n;
    y += get_global_id(0) * n;
    const float factor = rsqrt(means_about(n, x, 0.0f).y + epsilon);
    EACH_VECTOR(at, n) {
        store_up_to(y + at, n - at, load_up_to(x + at, n - at, 0.0f) * factor * load_up_to(gamma + at, n - at, 0.0f));
    }
}
