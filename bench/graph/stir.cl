#include <kernwright/device.h>

// As much work as `rounds` asks for, which no compiler can shorten.
KW_KERNEL void stir(uint64_t n, uint32_t rounds, KW_GLOBAL const int *x, KW_GLOBAL int *y) {
    const size_t i = kw_global_item(0);
    if (i >= n)
        return;
    uint32_t value = x[i];
    for (uint32_t round = 0; round < rounds; round++)
        value = (value ^ (value >> 7)) * 5 + 1;
    y[i] = value;
}
