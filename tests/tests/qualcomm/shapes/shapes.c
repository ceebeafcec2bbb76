#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __hexagon__
enum { SPACING = 2 };
#else
enum { SPACING = 1 };
#endif

typedef struct {
    int32_t low, high;
    int64_t step;
} Range;

void look_up(size_t rows, uint32_t width, const uint16_t *table, size_t n, const int32_t *ids, uint16_t *y) {
    (void)rows;
    for (size_t i = 0; i < n; i++)
        memcpy(y + i * width, table + ids[i] * width, width * sizeof *y);
}

void combine(size_t m, size_t n, uint32_t mode, bool twice, const int8_t *x, int32_t *y, size_t stride) {
    for (size_t row = 0; row < m; row++)
        for (size_t i = 0; i < n; i++)
            y[row * stride + i] += (mode ? -1 : 1) * (twice ? 2 : 1) * (x ? x[i] : 7);
}

ptrdiff_t count_within(size_t n, const int32_t *x, Range range, ptrdiff_t offset) {
    for (size_t i = 0; i < n; i++)
        offset += x[i] >= range.low && x[i] <= range.high ? range.step % 5 : 0;
    return offset;
}

void mark_ends(size_t n, int8_t shift, uint32_t mode, bool wide, const uint8_t *extra, uint32_t *x, uint8_t *y) {
    x[wide && n > 2 ? 2 * n : ((n < 5 ? n : 5) + 3) / 4 * 4] = mode + !extra;
    y[(shift < 0 ? -shift : shift) + n / 2 % 3 + (n > 2 ? n : 2) / 2] = 1;
}

void pack_doubled(size_t n, const int16_t *x, int16_t *packed) {
    for (size_t i = 0; i < n; i++)
        packed[SPACING * i] = x[i];
}

double total(size_t n, const int16_t *packed, float scale) {
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += packed[SPACING * i];
    return sum * scale;
}
