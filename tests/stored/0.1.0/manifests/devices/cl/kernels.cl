#include "item.h"
#include "line.h"
#if 0
#include "not on any device.h"
#endif

typedef char a_define_keeps_its_space[sizeof(GREETING) == 10 ? 1 : -1];
typedef uint word;

__kernel void add(ulong n, __global const word *x, __global const uint *restrict y, __global uint *z) {
    ITEM_BELOW(n);
    z[i] = x[i] + y[i];
}

__kernel void axpy(const ulong n, char a, __global const uint *x, __global uint *y) {
    ITEM_BELOW(n);
    y[i] += (uint)a * x[i];
}

__kernel void dot(ulong n, __global const uint *x, __global const uint *y, __global uint *sum) {
    ITEM_BELOW(n);
    atomic_add(sum, x[i] * y[i]);
}

__kernel void gather(ulong n, ulong rows, __global const int *ids, __global const uint *table, __global uint *y) {
    ITEM_BELOW(n);
    y[i] = table[ids[i]];
}

__kernel void to_ids(ulong n, ushort modulus, __global const uint *x, __global int *ids) {
    ITEM_BELOW(n);
    ids[i] = x[i] % modulus;
}

__kernel void transpose(ulong rows, ulong columns, float factor, __global const float *x, ulong stride,
                        __global float *y) {
    ITEM_BELOW(columns);
    const size_t row = get_global_id(1);
    if (row < rows)
        y[i * rows + row] = factor * x[row * stride + i];
}

__kernel void churn(uint rounds, __global uint *x) {
    uint value = *x;
    for (uint i = 0; i < rounds; i++)
        value = (value ^ (value >> 7)) * 5 + 1;
    *x = value;
}

// Not the CPU's layout: all the slopes, a gap, then all the offsets.
__kernel void pack(ulong n, __global const line *lines, __global uint *packed) {
    ITEM_BELOW(n);
    packed[i] = lines[i].slope;
    packed[n + PADDING + i] += LINE_OFFSET(lines[i]);
}

__kernel void apply(ulong n, __global const uint *lines, __global const uint *x, __global uint *y) {
    ITEM_BELOW(n);
    y[i] = lines[i] * x[i] + lines[n + PADDING + i];
}

__kernel void poke(ulong n, ulong at, __global uint *x) { x[at] = n; }
