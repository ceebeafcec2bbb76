#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum { ADD, SUBTRACT, NONE } Mode;
typedef struct {
    uint32_t rows;
    size_t columns;
} Shape;
typedef struct {
    Shape shape;
    bool relu;
    float scale;
    Mode mode;
} Params;
typedef struct {
    float x, y, z;
} Point;
typedef struct {
    int32_t count;
    uint8_t small;
    double mean;
} Mixed;
typedef struct {
    uint16_t first;
    int16_t second;
} Pair;
typedef struct {
    bool is_fine;
    int8_t signs[2];
} Verdict;
typedef struct {
    uint16_t scale;
    int8_t table[3][2];
} Block;

// Orders as the half float does, for any but NaN.
static int rank(uint16_t bits) { return bits & 0x8000 ? -(bits & 0x7fff) : bits; }

void clamp(size_t n, const uint16_t *x, const uint16_t *limit, uint16_t *y) {
    for (size_t i = 0; i < n; i += 4)
        for (size_t j = i; j < i + 4; j++)
            y[j] = limit && rank(x[j]) > rank(limit[j]) ? limit[j] : x[j];
}

uint16_t widen(uint32_t n, const uint16_t x[n], uint16_t extra, float *y) {
    for (uint32_t i = 0; i < n; i++) {
        uint32_t bits = (uint32_t)x[i] << 16;
        memcpy(&y[i], &bits, 4);
    }
    return extra & 0x8000 ? 0xbc00 : 0x3c00;
}

void apply(const Params *p, const float *x, double *total, uint32_t *count) {
    size_t n = p->shape.rows * p->shape.columns;
    for (size_t i = 0; i < n; i++)
        *total += p->relu && x[i] < 0 ? 0 : x[i] * p->scale;
    if (count)
        *count = (uint32_t)n;
}

int32_t combine(uint32_t mode, int8_t sign, bool twice, int16_t a, int16_t b) {
    return (mode == ADD ? a + b : mode == SUBTRACT ? a - b : a) * sign * (twice ? 2 : 1);
}

Mixed by_value(Point a, Mixed b, Pair c, Params p, uint8_t d, float e, int64_t f, Point g, Mixed h, Point i, Point j,
               int16_t k, uint32_t l, uint8_t m, double n) {
    Mixed result = {b.count ^ h.count ^ c.second ^ k ^ (int32_t)f ^ (int32_t)l, (uint8_t)(h.small ^ d ^ m ^ p.relu),
                    (double)a.z + b.mean + p.scale + e + g.y + h.mean + i.x + j.z + n};
    return result;
}

Point centre(Shape shape, Point a) {
    Point result = {a.z, (float)(shape.rows % 7 + shape.columns % 5), a.y};
    return result;
}

Params same(Params p) { return p; }

bool scribble(int32_t n, uint8_t byte, bool *flags, Verdict *verdict) {
    memset(flags, byte, (size_t)n);
    memset(verdict, byte, sizeof *verdict);
    return byte;
}

void lengths(size_t n, uint8_t shift, bool wide, const uint8_t *a, const Block *b, uint8_t *c) {
    size_t in_a = (n < 8 ? n : 8) + (n > 2 ? n : 2), in_c = wide ? (size_t)1 << shift : n >> 1;
    memset(c, a[in_a - 1] + (n ? b[(n + 3) / 4 * 4 - 1].table[2][1] : 0), in_c);
}

const uint32_t *poke(void *place, const uint32_t *from) {
    memcpy(place, from, 4);
    return from + 1;
}
