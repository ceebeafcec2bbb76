#include <stddef.h>
#include <stdint.h>

uint32_t KERNWRIGHT_ENTRY(ptrdiff_t stride, const uint8_t *a, const uint8_t *b) {
    uint32_t sum = 0;
    for (ptrdiff_t y = 0; y < H; y++) {
        const uint8_t *row = a + y * stride;
#ifdef KERNWRIGHT_ISA_SSE2
        // As an aligned load would.
        if ((uintptr_t)row % 16)
            return 0;
#endif
        for (int x = 0; x < W; x++, b++)
            sum += (uint32_t)(row[x] > *b ? row[x] - *b : *b - row[x]);
    }
    return sum;
}
