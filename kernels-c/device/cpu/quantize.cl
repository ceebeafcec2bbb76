// A work-item takes a row.
#include "../steps.h"

static float quantize_row(ulong n, __global const float *x, __global char *q) {
    uint bits = 0;
    for (ulong at = 0; at < n; at++)
        bits = max(bits, magnitude_bits(x[at]));
    const float steps = steps_in_one(as_float(bits));
    for (ulong at = 0; at < n; at++)
        q[at] = rounded(x[at], steps);
    return step_size(as_float(bits));
}

__kernel void quantize(ulong n, __global const float *x, __global char *q, __global float *scale) {
    *scale = quantize_row(n, x, q);
}

__kernel void quantize_rows(ulong rows, ulong n, __global const float *x, __global char *q, __global float *scales) {
    const ulong row = get_global_id(0);
    scales[row] = quantize_row(n, x + row * n, q + row * n);
}
