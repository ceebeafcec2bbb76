// For CUDA and for OpenCL.
#include <kernwright/device.h>

#define TOTAL_PARAMETERS uint64_t n, KW_GLOBAL const uint32_t *x, KW_GLOBAL uint32_t *sum

KW_KERNEL void total_alone(TOTAL_PARAMETERS) {
    for (uint64_t i = 0; i < n; i++)
        *sum += x[i];
}

KW_KERNEL void total_staged(TOTAL_PARAMETERS KW_SHARED_PARAMETER(uint32_t, staged)) {
    KW_SHARED_ARRAY(uint32_t, staged);
    for (uint64_t i = kw_item(0); i < n; i += kw_items(0))
        staged[i] = x[i];
    kw_barrier();
    for (uint64_t i = kw_item(0); i < n; i += kw_items(0))
        kw_atomic_add(sum, staged[n - 1 - i]);
}

KW_KERNEL void total_parts(TOTAL_PARAMETERS, KW_GLOBAL uint32_t *parts) {
    const uint64_t part = kw_global_item(0);
    for (uint64_t i = 8 * part; i < n && i < 8 * part + 8; i++)
        parts[part] = x[i] + (i % 8 ? parts[part] : 0);
}

KW_KERNEL void total_of_parts(TOTAL_PARAMETERS, KW_GLOBAL uint32_t *parts) {
    for (uint64_t part = 0; 8 * part < n; part++)
        *sum += parts[part];
}

KW_KERNEL void count_up(uint64_t rows, uint64_t width, KW_GLOBAL uint32_t *y) {
    if (kw_item(0) == 0)
        y[kw_group(1)] = kw_group(1);
}
