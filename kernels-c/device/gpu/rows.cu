// Rows of at most TEAM * HELD elements. A team takes a row, and reads it once.
#include "row_steps.h"

KW_FUNCTION uint64_t own_row(void) { return (uint64_t)kw_group(0) * (GROUP / TEAM) + kw_item(0) / TEAM; }

// A team past the last row has nothing to do, but still meets the group's barriers.
KW_FUNCTION Share own_share(uint64_t rows, uint64_t n) {
    Share share = share_of(own_row(), n, 0);
    share.left = own_row() < rows ? share.left : 0;
    return share;
}

ENTRY void softmax(uint64_t rows, uint64_t n, float scale, KW_GLOBAL const float *x, KW_GLOBAL float *KW_RESTRICT y) {
    KW_SHARED float room[GROUP];
    const Share share = own_share(rows, n);
    float held[HELD];
    const float peak = kw_team_max(load_signed(held, share, x, scale, NO_PEAK), TEAM, room);
    exponentiate(held, peak, scale);
    store_scaled(held, share, 1.0f / kw_team_sum(sum_of(held), TEAM, room), y);
}

KW_FUNCTION void normalise(uint64_t rows, uint64_t n, float epsilon, Input input, KW_GLOBAL const float *gamma,
                           KW_GLOBAL const float *beta, KW_GLOBAL float *y, KW_LOCAL float *room) {
    const Share share = own_share(rows, n);
    float held[HELD];
    load_from_first(held, share, input);
    subtract(held, share, kw_team_sum(sum_of(held), TEAM, room) / (int)n);
    const float variance = kw_team_sum(sum_of_squares(held), TEAM, room) / (int)n;
    store_normalised(held, share, rsqrt(variance + epsilon), gamma, beta, y);
}

ENTRY void layer_norm(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x, KW_GLOBAL const float *gamma,
                      KW_GLOBAL const float *beta, KW_GLOBAL float *KW_RESTRICT y) {
    KW_SHARED float room[GROUP];
    normalise(rows, n, epsilon, input_of(x, x, false), gamma, beta, y, room);
}

ENTRY void add_layer_norm(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x,
                          KW_GLOBAL const float *residual, KW_GLOBAL const float *gamma, KW_GLOBAL const float *beta,
                          KW_GLOBAL float *KW_RESTRICT y) {
    KW_SHARED float room[GROUP];
    normalise(rows, n, epsilon, input_of(x, residual, true), gamma, beta, y, room);
}

ENTRY void rms_norm(uint64_t rows, uint64_t n, float epsilon, KW_GLOBAL const float *x, KW_GLOBAL const float *gamma,
                    KW_GLOBAL float *KW_RESTRICT y) {
    KW_SHARED float room[GROUP];
    const Share share = own_share(rows, n);
    float held[HELD];
    load(held, share, x);
    const float mean_square = kw_team_sum(sum_of_squares(held), TEAM, room) / (int)n;
    store_weighted(held, share, rsqrt(mean_square + epsilon), gamma, y);
}

KW_FUNCTION void quantize_own_row(uint64_t rows, uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q,
                                  KW_GLOBAL float *scales, KW_LOCAL uint32_t *room) {
    const Share share = own_share(rows, n);
    float held[HELD];
    load(held, share, x);
    const float peak = kw_from_bits(kw_team_max_u32(largest_magnitude(held, 0), TEAM, room));
    store_rounded(held, share, steps_in_one(peak), q);
    if (share.column == 0 && own_row() < rows)
        scales[own_row()] = step_size(peak);
}

ENTRY void quantize_rows(uint64_t rows, uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q,
                         KW_GLOBAL float *scales) {
    KW_SHARED uint32_t room[GROUP];
    quantize_own_row(rows, n, x, q, scales, room);
}

ENTRY void quantize(uint64_t n, KW_GLOBAL const float *x, KW_GLOBAL int8_t *q, KW_GLOBAL float *scale) {
    KW_SHARED uint32_t room[GROUP];
    quantize_own_row(1, n, x, q, scale, room);
}
