#include <stddef.h>
#include <stdint.h>

void average(size_t n, const uint8_t *a, const uint8_t *b, uint8_t *mean) {
    for (size_t i = 0; i < n; i++)
        mean[i] = (uint8_t)((a[i] + b[i] + 1) / 2);
}
