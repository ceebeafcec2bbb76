#include <stddef.h>
#include <stdint.h>

extern "C" void KERNWRIGHT_ENTRY(size_t n, const uint16_t *x, uint16_t *y) {
    for (size_t i = 0; i < (n + N - 1) / N; i++)
        y[i] = x[i];
}
