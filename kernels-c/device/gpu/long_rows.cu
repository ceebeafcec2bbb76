// Rows of any length, in two launches. Up to GROUP groups share a row, and take its runs in turn. In the first launch
// each leaves a summary of its part; in the second each merges all the row's summaries, and writes its part.
#define TEAM GROUP
#define HELD 16
#include "row_steps.h"

// One group's part of a row.
typedef struct {
    uint32_t row, index, count;
} Part;

KW_FUNCTION Part own_part(uint64_t n) {
    const uint64_t runs = (n + RUN - 1) / RUN;
    Part part;
    part.count = runs < GROUP ? (uint32_t)runs : GROUP;
    part.row = kw_group(0) / part.count;
    part.index = kw_group(0) % part.count;
    return part;
}

#define EACH_RUN(start, part, n)                                                                                       \
    for (uint64_t start = (uint64_t)(part).index * RUN; start < (n); start += (uint64_t)(part).count * RUN)

// In the second launch an item fetches one part's summary, if the row has that many.
KW_FUNCTION bool fetches(Part part) { return kw_item(0) < part.count; }
KW_FUNCTION uint64_t fetched(Part part) { return (uint64_t)part.row * part.count + kw_item(0); }

// The sum of some elements' powers, each taken from `peak`.
typedef struct {
    float peak, sum;
} Powers;

KW_FUNCTION Powers merge_powers(Powers own, float scale, KW_LOCAL float *room) {
    Powers all;
    all.peak = kw_team_max(own.peak, GROUP, room);
    all.sum = kw_team_sum(own.sum * power(own.peak, all.peak, scale), GROUP, room);
    return all;
}

ENTRY void softmax_parts(uint64_t rows, uint64_t n, float scale, KW_GLOBAL const float *x, KW_GLOBAL float *y,
                         KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    const Part part = own_part(n);
    Powers powers = {NO_PEAK, 0.0f};
    EACH_RUN(start, part, n) {
        const Share share = share_of(part.row, n, start);
        float held[HELD];
        const float peak = load_signed(held, share, x, scale, powers.peak);
        exponentiate(held, peak, scale);
        powers.sum = powers.sum * power(powers.peak, peak, scale) + sum_of(held);
        powers.peak = peak;
    }
    powers = merge_powers(powers, scale, room);
    if (kw_item(0) == 0)
        ((KW_GLOBAL Powers *)parts)[kw_group(0)] = powers;
}

ENTRY void softmax(uint64_t rows, uint64_t n, float scale, KW_GLOBAL const float *x, KW_GLOBAL float *KW_RESTRICT y,
                   KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    const Part part = own_part(n);
    Powers powers = {NO_PEAK, 0.0f};
    if (fetches(part))
        powers = ((KW_GLOBAL Powers *)parts)[fetched(part)];
    powers = merge_powers(powers, scale, room);
    EACH_RUN(start, part, n) {
        const Share share = share_of(part.row, n, start);
        float held[HELD];
        load_signed(held, share, x, scale, NO_PEAK);
        exponentiate(held, powers.peak, scale);
        store_scaled(held, share, 1.0f / powers.sum, y);
    }
}

// Of some elements: how many, their mean, and the sum of their squares about it.
typedef struct {
    float count, mean, squares;
} Moments;

KW_FUNCTION float squares_about(Moments moments, float mean) {
    return moments.squares + moments.count * (moments.mean - mean) * (moments.mean - mean);
}

KW_FUNCTION Moments merge_moments(Moments own, KW_LOCAL float *room) {
    Moments all;
    all.count = kw_team_sum(own.count, GROUP, room);
    all.mean = kw_team_sum(own.count * own.mean, GROUP, room) / all.count;
    all.squares = kw_team_sum(squares_about(own, all.mean), GROUP, room);
    return all;
}

KW_FUNCTION void measure_part(uint64_t n, Input input, KW_GLOBAL float *parts, KW_LOCAL float *room) {
    const Part part = own_part(n);
    Moments so_far = {0.0f, 0.0f, 0.0f};
    EACH_RUN(start, part, n) {
        const Share share = share_of(part.row, n, start);
        if (!HAS(share, 0))
            break;
        float held[HELD];
        load_from_first(held, share, input);
        Moments run, both;
        run.count = (share.left + TEAM - 1) / TEAM;
        run.mean = sum_of(held) / run.count;
        subtract(held, share, run.mean);
        run.squares = sum_of_squares(held);
        both.count = so_far.count + run.count;
        both.mean = so_far.mean + (run.mean - so_far.mean) * (run.count / both.count);
        both.squares = squares_about(so_far, both.mean) + squares_about(run, both.mean);
        so_far = both;
    }
    so_far = merge_moments(so_far, room);
    if (kw_item(0) == 0)
        ((KW_GLOBAL Moments *)parts)[kw_group(0)] = so_far;
}

KW_FUNCTION void normalise_part(uint64_t n, float epsilon, Input input, KW_GLOBAL const float *gamma,
                                KW_GLOBAL const float *beta, KW_GLOBAL float *y, KW_GLOBAL float *parts,
                                KW_LOCAL float *room) {
    const Part part = own_part(n);
    Moments moments = {0.0f, 0.0f, 0.0f};
    if (fetches(part))
        moments = ((KW_GLOBAL Moments *)parts)[fetched(part)];
    moments = merge_moments(moments, room);
    EACH_RUN(start, part, n) {
        const Share share = share_of(part.row, n, start);
        float held[HELD];
        load_from_first(held, share, input);
        subtract(held, share, moments.mean);
        store_normalised(held, share, rsqrt(moments.squares / moments.count + epsilon), gamma, beta, y);
    }
}

ENTRY void layer_norm_parts(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x,
                            KW_GLOBAL const float *gamma, KW_GLOBAL const float *beta, KW_GLOBAL float *y,
                            KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    measure_part(n, input_of(x, x, false), parts, room);
}

ENTRY void layer_norm(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x, KW_GLOBAL const float *gamma,
                      KW_GLOBAL const float *beta, KW_GLOBAL float *KW_RESTRICT y, KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    normalise_part(n, epsilon, input_of(x, x, false), gamma, beta, y, parts, room);
}

ENTRY void add_layer_norm_parts(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x,
                                KW_GLOBAL const float *residual, KW_GLOBAL const float *gamma,
                                KW_GLOBAL const float *beta, KW_GLOBAL float *y, KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    measure_part(n, input_of(x, residual, true), parts, room);
}

ENTRY void add_layer_norm(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x,
                          KW_GLOBAL const float *residual, KW_GLOBAL const float *gamma, KW_GLOBAL const float *beta,
                          KW_GLOBAL float *KW_RESTRICT y, KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    normalise_part(n, epsilon, input_of(x, residual, true), gamma, beta, y, parts, room);
}

ENTRY void rms_norm_parts(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x,
                          KW_GLOBAL const float *gamma, KW_GLOBAL float *y, KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    const Part part = own_part(n);
    float squares = 0.0f;
    EACH_RUN(start, part, n) {
        float held[HELD];
        load(held, share_of(part.row, n, start), x);
        squares += sum_of_squares(held);
    }
    squares = kw_team_sum(squares, GROUP, room);
    if (kw_item(0) == 0)
        parts[kw_group(0)] = squares;
}

ENTRY void rms_norm(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x, KW_GLOBAL const float *gamma,
                    KW_GLOBAL float *KW_RESTRICT y, KW_GLOBAL float *parts) {
    KW_SHARED float room[GROUP];
    const Part part = own_part(n);
    const float squares = kw_team_sum(fetches(part) ? parts[fetched(part)] : 0.0f, GROUP, room);
    EACH_RUN(start, part, n) {
        const Share share = share_of(part.row, n, start);
        float held[HELD];
        load(held, share, x);
        store_weighted(held, share, rsqrt(squares / n + epsilon), gamma, y);
    }
}

KW_FUNCTION void find_peak(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL uint32_t *parts, KW_LOCAL uint32_t *room) {
    const Part part = own_part(n);
    uint32_t bits = 0;
    EACH_RUN(start, part, n) {
        float held[HELD];
        load(held, share_of(part.row, n, start), x);
        bits = largest_magnitude(held, bits);
    }
    bits = kw_team_max_u32(bits, GROUP, room);
    if (kw_item(0) == 0)
        parts[kw_group(0)] = bits;
}

KW_FUNCTION void round_part(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q, KW_GLOBAL float *scales,
                            KW_GLOBAL uint32_t *parts, KW_LOCAL uint32_t *room) {
    const Part part = own_part(n);
    const float peak = kw_from_bits(kw_team_max_u32(fetches(part) ? parts[fetched(part)] : 0, GROUP, room));
    const float steps = steps_in_one(peak);
    EACH_RUN(start, part, n) {
        const Share share = share_of(part.row, n, start);
        float held[HELD];
        load(held, share, x);
        store_rounded(held, share, steps, q);
    }
    if (part.index == 0 && kw_item(0) == 0)
        scales[part.row] = step_size(peak);
}

ENTRY void quantize_rows_parts(uint64_t rows, uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q,
                               KW_GLOBAL float *scales, KW_GLOBAL uint32_t *parts) {
    KW_SHARED uint32_t room[GROUP];
    find_peak(n, x, parts, room);
}

ENTRY void quantize_rows(uint64_t rows, uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q,
                         KW_GLOBAL float *scales, KW_GLOBAL uint32_t *parts) {
    KW_SHARED uint32_t room[GROUP];
    round_part(n, x, q, scales, parts, room);
}

ENTRY void quantize_parts(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q, KW_GLOBAL float *scale,
                          KW_GLOBAL uint32_t *parts) {
    KW_SHARED uint32_t room[GROUP];
    find_peak(n, x, parts, room);
}

ENTRY void quantize(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q, KW_GLOBAL float *scale,
                    KW_GLOBAL uint32_t *parts) {
    KW_SHARED uint32_t room[GROUP];
    round_part(n, x, q, scale, parts, room);
}
