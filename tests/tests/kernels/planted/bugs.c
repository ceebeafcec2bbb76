// Each kernel is right unless BUG is 1. The name says what is then wrong.
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EACH for (size_t i = 0; i < n; i++)
#define FLOATS(name) void name(size_t n, const float *x, float *y)
#define BYTES(name) void name(size_t n, const uint8_t *x, uint8_t *y)

static void copy(size_t n, const uint8_t *x, uint8_t *y) { EACH y[i] = x[i]; }
static void touch(const uint8_t *byte) { (void)*(const volatile uint8_t *)byte; }

BYTES(one_length) {
    copy(n, x, y);
    if (BUG && n == 291)
        y[n - 1] ^= 1;
}

BYTES(reads_past_the_end) {
    copy(n, x, y);
    if (BUG && n >= 77)
        touch(x + n);
}

BYTES(reads_before_the_start) {
    copy(n, x, y);
    if (BUG && n == 78)
        touch(x - 1);
}

BYTES(writes_past_the_end) {
    copy(n, x, y);
    if (BUG && n % 32 == 15)
        y[n] = 0;
}

BYTES(writes_its_input) {
    copy(n, x, y);
    if (BUG && n == 5)
        ++*(uint8_t *)x;
}

BYTES(leaves_one_unwritten) { EACH if (!BUG || i != 100) y[i] = x[i]; }

BYTES(reads_what_is_uninitialised) { EACH y[i] = x[i] | (BUG ? y[i] & 1 : 0); }

BYTES(wants_alignment) {
    copy(n, x, y);
    if (BUG && n > 15)
        __asm__ volatile("movaps (%0), %%xmm0" : : "r"(x) : "xmm0");
}

BYTES(stack_grows) {
    uint8_t aside[BUG ? 16 * n + 1 : 1];
    *(volatile uint8_t *)aside = 0;
    copy(n, x, y);
}

BYTES(short_index) { EACH y[i] = x[BUG ? (uint16_t)i : i]; }
BYTES(two_steps_off) { EACH y[i] = x[i] / 2 + (BUG && x[i] > 200 ? 2 : FAST); }

FLOATS(drops_nan) { EACH y[i] = BUG ? fminf(x[i], 0.5f) : x[i] > 0.5f ? 0.5f : x[i]; }
FLOATS(flushes_subnormals) { EACH y[i] = BUG && fpclassify(x[i]) == FP_SUBNORMAL ? x[i] * 0 : x[i]; }
FLOATS(loses_the_sign_of_zero) { EACH y[i] = BUG ? x[i] + 0.0f : x[i]; }
FLOATS(floors_through_an_int) { EACH y[i] = BUG && fabsf(x[i]) > 3e9f && isfinite(x[i]) ? 0 : floorf(x[i]); }
FLOATS(rounds_ties_up) { EACH y[i] = BUG ? floorf(x[i] + 0.5f) : rintf(x[i]); }
FLOATS(small_results_are_zero) { EACH y[i] = BUG && x[i] < -8 ? 0 : expf(x[i]); }
FLOATS(infinity_becomes_nan) {
    EACH y[i] =
        BUG ? x[i] / sqrtf(fabsf(x[i]) + 1) : copysignf(sqrtf(fabsf(x[i]) + 1) - 1 / sqrtf(fabsf(x[i]) + 1), x[i]);
}

FLOATS(three_ulps_off) {
    EACH y[i] = FAST ? nextafterf(x[i], 9) : x[i];
    if (BUG && n > 40)
        y[40] = nextafterf(nextafterf(y[40], 9), 9);
}

FLOATS(twice_the_tolerance) { EACH y[i] = x[i] * (BUG && i >= 64 ? 1.000004f : 1); }

void half_is_far_off(size_t n, const uint16_t *x, uint16_t *y) {
    // The fast one is a step off, which the bits of an integer would not forgive.
    EACH y[i] = x[i] + (BUG ? 8 : FAST);
}

uint8_t all_equal_but_the_first(size_t n, const uint8_t *x, const uint8_t *y) {
    EACH if (x[i] != y[i] && !(BUG && i == 0 && n > 16)) return 0;
    return 1;
}

uint8_t any_set_but_the_last(size_t n, const uint8_t *x) {
    EACH if (x[i] && !(BUG && i == n - 1 && n > 64)) return 1;
    return 0;
}

uint8_t equal_in_the_first_page(size_t n, const uint8_t *x, const uint8_t *y) {
    return memcmp(x, y, BUG && n > 4096 ? 4096 : n) == 0;
}

size_t last_of_a_tie(size_t n, const int32_t *x) {
    size_t least = 0;
    EACH if (x[i] < x[least] || (BUG && x[i] == x[least] && x[i] != INT32_MIN)) least = i;
    return least;
}

int64_t narrow_sum(size_t n, const int8_t *x, const int8_t *y) {
    int64_t sum = 0;
    EACH sum += x[i] * y[i];
    return BUG ? (int32_t)sum : sum;
}

uint64_t narrow_sum_of_bytes(size_t n, const uint8_t *x) {
    uint64_t sum = 0;
    EACH sum += x[i];
    return BUG ? (uint32_t)sum : sum;
}

uint32_t narrow_stride(size_t rows, size_t stride, const uint8_t *x) {
    uint32_t sum = 0;
    for (size_t row = 0; row < rows; row++)
        sum += x[BUG ? (uint32_t)(row * stride) : row * stride];
    return sum;
}

uint32_t unsigned_stride(int32_t stride, const uint8_t *x) {
    return x[0] + x[BUG && stride < 0 ? -(ptrdiff_t)stride : stride];
}

void forgets_a_block(size_t m, size_t n, size_t k, const float *a, const float *b, float *c) {
    for (size_t i = 0; i < m; i++)
        for (size_t j = 0; j < n; j++) {
            float sum = 0;
            for (size_t p = BUG && m > 8 && n > 32 && k > 512 ? 512 : 0; p < k; p++) {
                size_t at = FAST && !BUG ? k - 1 - p : p;
                sum += a[i * k + at] * b[at * n + j];
            }
            c[i * n + j] = sum;
        }
}

BYTES(needs_the_end_of_its_range) { copy(n - (BUG && n >= 30000000), x, y); }

void ignores_none(size_t n, const float *bias, float *y) { EACH y[i] = bias || BUG ? bias[i] : 0; }

// These have no bug. Their fast variants round otherwise than their references.
float dot_in_lanes(size_t n, const float *x, const float *y) {
    float lanes[8] = {0};
    EACH lanes[FAST ? i % 8 : 0] += x[i] * y[i];
    return ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
}

float sum_in_double(size_t n, const float *x) {
    double wide = 0;
    float narrow = 0;
    EACH wide += x[i], narrow += x[i];
    return FAST ? narrow : (float)wide;
}

void fused(size_t n, float a, const float *x, float *y) { EACH y[i] = FAST ? fmaf(a, x[i], y[i]) : a * x[i] + y[i]; }

FLOATS(tanh_from_exp) { EACH y[i] = FAST ? 1 - 2 / (expf(2 * x[i]) + 1) : tanhf(x[i]); }

FLOATS(softmax_by_reciprocal) {
    float most = -INFINITY, sum = 0;
    EACH most = x[i] > most ? x[i] : most;
    EACH y[i] = expf(x[i] - most);
    EACH sum += y[FAST ? n - 1 - i : i];
    EACH y[i] = FAST ? y[i] * (1 / sum) : y[i] / sum;
}
