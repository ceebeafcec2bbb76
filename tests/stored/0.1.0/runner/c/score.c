#include <stddef.h>
#include <stdint.h>

void saturating_add_i8(size_t n, const int8_t *x, const int8_t *y, int8_t *z) {
    for (size_t i = 0; i < n; i++) {
        int sum = x[i] + y[i];
        z[i] = (int8_t)(sum > 127 ? 127 : sum < -128 ? -128 : sum);
    }
}

int64_t dot_i8(size_t n, const int8_t *x, const int8_t *y) {
    int64_t sum = 0;
    for (size_t i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}
