// Element-wise kernels and dot products. A group takes one run.
#define TEAM GROUP
#define HELD 16
#include "../total.h"
#include "activations.h"
#include "held.h"

KW_FUNCTION Share own_share(uint64_t n) { return share_of(0, n, (uint64_t)kw_group(0) * RUN); }

KW_FUNCTION void load_bytes(int *held, Share share, KW_GLOBAL const int8_t *x) {
    EACH_HELD(i) { held[i] = HAS(share, i) ? ELEMENT(x, share, i) : 0; }
}

ENTRY void gelu(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL float *y) {
    const Share share = own_share(n);
    float held[HELD];
    load(held, share, x);
    EACH_HELD(i) {
        if (HAS(share, i))
            ELEMENT(y, share, i) = vf32_gelu(held[i]);
    }
}

ENTRY void add_f32(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL const float *y, KW_GLOBAL float *z) {
    const Share share = own_share(n);
    float xs[HELD], ys[HELD];
    load(xs, share, x);
    load(ys, share, y);
    EACH_HELD(i) {
        if (HAS(share, i))
            ELEMENT(z, share, i) = xs[i] + ys[i];
    }
}

ENTRY void saturating_add_i8(uint64_t n, KW_GLOBAL const int8_t *x, KW_GLOBAL const int8_t *y, KW_GLOBAL int8_t *z) {
    const Share share = own_share(n);
    int xs[HELD], ys[HELD];
    load_bytes(xs, share, x);
    load_bytes(ys, share, y);
    EACH_HELD(i) {
        if (HAS(share, i))
            ELEMENT(z, share, i) = (int8_t)min(max(xs[i] + ys[i], -128), 127);
    }
}

// Floats are added in a second launch and not by atomics, so that the result is the same every time.
ENTRY void dot_f32_parts(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL const float *y, KW_GLOBAL float *total,
                         KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    float xs[HELD], ys[HELD], sum = 0.0f;
    load(xs, own_share(n), x);
    load(ys, own_share(n), y);
    EACH_HELD(i) { sum = kw_fma(xs[i], ys[i], sum); }
    sum = kw_team_sum(sum, GROUP, room);
    if (kw_item(0) == 0)
        parts[kw_group(0)] = sum;
}

// One group.
ENTRY void dot_f32(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL const float *y, KW_GLOBAL float *total,
                   KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    const uint64_t count = (n + RUN - 1) / RUN;
    float sum = 0.0f;
    for (uint64_t start = 0; start < count; start += RUN) {
        float held[HELD];
        load(held, share_of(0, count, start), parts);
        sum += sum_of(held);
    }
    sum = kw_team_sum(sum, GROUP, room);
    if (kw_item(0) == 0)
        *total = sum;
}

ENTRY void dot_i8(uint64_t n, KW_GLOBAL const int8_t *x, KW_GLOBAL const int8_t *y, KW_GLOBAL int64_t *total) {
    KW_SHARED uint32_t room[GROUP];
    int xs[HELD], ys[HELD], sum = 0;
    load_bytes(xs, own_share(n), x);
    load_bytes(ys, own_share(n), y);
    EACH_HELD(i) { sum += xs[i] * ys[i]; }
    // A run's sum is at most 2^26 in size.
    sum = (int)kw_team_sum_u32((uint32_t)sum, GROUP, room);
    if (kw_item(0) == 0)
        add_to_total(total, sum);
}
