#include <stdint.h>

static __device__ uint64_t item() { return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void add(uint64_t n, const uint32_t *x, const uint32_t *y, uint32_t *z) {
    if (item() < n)
        z[item()] = x[item()] + y[item()];
}

extern "C" __global__ void axpy(uint64_t n, int8_t a, const uint32_t *x, uint32_t *y) {
    if (item() < n)
        y[item()] += (uint32_t)a * x[item()];
}
