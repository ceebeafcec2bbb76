// Every member of the family in one file, for rows that ascend.
#include <stddef.h>
#include <stdint.h>

#if defined(W) || defined(KERNWRIGHT_ENTRY)
#error "this source asked for no macros"
#endif

static uint32_t sad(size_t width, size_t height, size_t stride, const uint8_t *a, const uint8_t *b) {
    uint32_t sum = 0;
    for (size_t i = 0; i < width * height; i++) {
        int difference = a[i / width * stride + i % width] - b[i];
        sum += (uint32_t)(difference < 0 ? -difference : difference);
    }
    return (ptrdiff_t)stride > 0 ? sum : 0;
}

uint32_t codec_sad4x4(ptrdiff_t stride, const uint8_t *a, const uint8_t *b) { return sad(4, 4, stride, a, b); }
uint32_t codec_sad16x4(ptrdiff_t stride, const uint8_t *a, const uint8_t *b) { return sad(16, 4, stride, a, b); }
uint32_t codec_sad16x8(ptrdiff_t stride, const uint8_t *a, const uint8_t *b) { return sad(16, 8, stride, a, b); }
