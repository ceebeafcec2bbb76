#include <stddef.h>
#include <stdint.h>

#include "line.h"

void add(size_t n, const uint32_t *x, const uint32_t *y, uint32_t *z) {
    for (size_t i = 0; i < n; i++)
        z[i] = x[i] + y[i];
}

void axpy(size_t n, int8_t a, const uint32_t *x, uint32_t *y) {
    for (size_t i = 0; i < n; i++)
        y[i] += (uint32_t)a * x[i];
}

uint32_t dot(size_t n, const uint32_t *x, const uint32_t *y) {
    uint32_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

void gather(size_t n, size_t rows, const int32_t *ids, const uint32_t *table, uint32_t *y) {
    (void)rows;
    for (size_t i = 0; i < n; i++)
        y[i] = table[ids[i]];
}

void to_ids(size_t n, uint16_t modulus, const uint32_t *x, int32_t *ids) {
    for (size_t i = 0; i < n; i++)
        ids[i] = (int32_t)(x[i] % modulus);
}

void transpose(size_t rows, size_t columns, float factor, const float *x, size_t stride, float *y) {
    for (size_t i = 0; i < rows * columns; i++)
        y[i] = factor * x[i % rows * stride + i / rows];
}

void churn(uint32_t rounds, uint32_t *x) {
    for (uint32_t i = 0; i < rounds; i++)
        *x = (*x ^ (*x >> 7)) * 5 + 1;
}

void pack(size_t n, const line *lines, uint32_t *packed) {
    for (size_t i = 0; i < n; i++) {
        packed[2 * i] = lines[i].slope;
        // Adding shows whether the storage started as zeros.
        packed[2 * i + 1] += LINE_OFFSET(lines[i]);
    }
}

void apply(size_t n, const uint32_t *lines, const uint32_t *x, uint32_t *y) {
    for (size_t i = 0; i < n; i++)
        y[i] = lines[2 * i] * x[i] + lines[2 * i + 1];
}

void negate(size_t n, uint32_t *x) {
    for (size_t i = 0; i < n; i++)
        x[i] = -x[i];
}

void poke(size_t n, size_t at, uint32_t *x) { x[at] = (uint32_t)n; }

uint32_t total(size_t n, const uint32_t *x) {
    uint32_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

void count_up(size_t rows, size_t width, uint32_t *y) {
    (void)width;
    for (size_t row = 0; row < rows; row++)
        y[row] = (uint32_t)row;
}
