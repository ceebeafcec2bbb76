// Adding to a 64-bit total from many groups. Atomics of that width are an extension of OpenCL, which many drivers lack.
#pragma once
#include <kernwright/device.h>

KW_FUNCTION void add_to_total(KW_GLOBAL int64_t *total, int32_t part) {
    KW_GLOBAL uint32_t *halves = (KW_GLOBAL uint32_t *)total;
    const uint32_t low = (uint32_t)part, before = kw_atomic_add(halves, low);
    const uint32_t high = (part < 0 ? 0xffffffff : 0) + (before + low < before ? 1 : 0);
    if (high != 0)
        kw_atomic_add(halves + 1, high);
}
