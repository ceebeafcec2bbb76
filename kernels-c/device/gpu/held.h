// A team of TEAM items takes a run of elements, and each item keeps HELD of them in registers, TEAM apart. All of an
// item's loads are then under way together, and neighbours load neighbours.
#pragma once
#include <kernwright/device.h>

// The manifest's launch sizes must agree.
#define GROUP 256
#define RUN (TEAM * HELD)
#define ENTRY KW_KERNEL KW_GROUP_SIZE(GROUP, 1)

// One item's share of a run.
typedef struct {
    // Where its first element is, in the row and in the whole array.
    uint64_t column, at;
    // The elements from there to the end of the run. It may be negative.
    int left;
} Share;

#define EACH_HELD(i) KW_UNROLL for (int i = 0; i < HELD; i++)
#define HAS(share, i) ((i) * TEAM < (share).left)
#define ELEMENT(array, share, i) ((array) + (share).at)[(i) * TEAM]
#define COLUMN(array, share, i) ((array) + (share).column)[(i) * TEAM]

// Of the run from `start` in a row of `n`. With `start == n` there is nothing in it.
KW_FUNCTION Share share_of(uint64_t row, uint64_t n, uint64_t start) {
    const int lane = kw_item(0) % TEAM;
    Share share;
    share.column = start + lane;
    share.at = row * n + share.column;
    share.left = (n - start < RUN ? (int)(n - start) : RUN) - lane;
    return share;
}

KW_FUNCTION void load_or(float *held, Share share, KW_GLOBAL const float *x, float absent) {
    EACH_HELD(i) { held[i] = HAS(share, i) ? ELEMENT(x, share, i) : absent; }
}

KW_FUNCTION void load(float *held, Share share, KW_GLOBAL const float *x) { load_or(held, share, x, 0.0f); }

KW_FUNCTION float sum_of(const float *held) {
    float sum = 0.0f;
    EACH_HELD(i) { sum += held[i]; }
    return sum;
}

KW_FUNCTION float sum_of_squares(const float *held) {
    float sum = 0.0f;
    EACH_HELD(i) { sum = kw_fma(held[i], held[i], sum); }
    return sum;
}
