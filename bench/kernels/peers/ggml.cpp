// ggml's repacked Q4_0 kernels, driven as its matrix product drives them: four rows at a time, then single rows.
#include <immintrin.h>
#include <omp.h>

#include <cstdlib>
#include <cstring>

#include "repack.h"

#include "peer.h"
#include "quants.h"

extern "C" {
float ggml_table_f32_f16[1 << 16];
}

struct State {
    product p;
    block_q4_0x8 *weights;
    block_q8_0 *inputs;
};

template <class T> static T *allocate(size_t count) {
    return static_cast<T *>(std::aligned_alloc(64, (count * sizeof(T) + 63) / 64 * 64));
}

void *peer_create(const product *p) {
    if (p->n % 8)
        return nullptr;
    for (unsigned half = 0; half < 1 << 16; half++)
        ggml_table_f32_f16[half] = _cvtsh_ss(half);
    const size_t blocks = p->k / 32;
    auto s = new State{*p, allocate<block_q4_0x8>(p->n / 8 * blocks), allocate<block_q8_0>(p->m * blocks)};
    // Eight columns share a block. They take turns with eight bytes each, and the nibbles are signed.
    auto from = static_cast<const block_q4_0 *>(p->b);
    for (size_t j = 0; j < p->n; j++)
        for (size_t b = 0; b < blocks; b++, from++) {
            block_q4_0x8 &to = s->weights[j / 8 * blocks + b];
            to.d[j % 8] = from->d;
            for (size_t i = 0; i < 16; i++)
                to.qs[i / 8 * 64 + j % 8 * 8 + i % 8] = from->qs[i] ^ 0x88;
        }
    return s;
}

// Rounds every `shares`-th group of four rows to 8 bits, and likewise the single rows after them.
static void quantize(const State &s, size_t share, size_t shares) {
    auto a = static_cast<const float *>(s.p.a);
    const size_t m = s.p.m, k = s.p.k, blocks = k / 32, grouped = m / 4 * 4;
    for (size_t i = 4 * share; i < grouped; i += 4 * shares)
        ggml_quantize_mat_q8_0_4x8(a + i * k, s.inputs + i * blocks, k);
    for (size_t i = grouped + share; i < m; i += shares)
        quantize_row_q8_0(a + i * k, s.inputs + i * blocks, k);
}

// Computes one share of the columns.
static void multiply(const State &s, float *c, size_t share, size_t shares) {
    const size_t m = s.p.m, n = s.p.n, k = s.p.k, blocks = k / 32, grouped = m / 4 * 4;
    const size_t first = n / 8 * share / shares * 8, count = n / 8 * (share + 1) / shares * 8 - first;
    const block_q4_0x8 *weights = s.weights + first / 8 * blocks;
    if (grouped)
        ggml_gemm_q4_0_8x8_q8_0(k, c + first, n, weights, s.inputs, grouped, count);
    for (size_t i = grouped; i < m; i++)
        ggml_gemv_q4_0_8x8_q8_0(k, c + i * n + first, n, weights, s.inputs + i * blocks, 1, count);
}

void peer_run(void *state, void *c) {
    const State &s = *static_cast<State *>(state);
    if (s.p.threads == 1) {
        quantize(s, 0, 1);
        multiply(s, static_cast<float *>(c), 0, 1);
        return;
    }
#pragma omp parallel num_threads(s.p.threads)
    {
        quantize(s, omp_get_thread_num(), omp_get_num_threads());
#pragma omp barrier
        multiply(s, static_cast<float *>(c), omp_get_thread_num(), omp_get_num_threads());
    }
}

void peer_destroy(void *state) {
    auto s = static_cast<State *>(state);
    std::free(s->weights);
    std::free(s->inputs);
    delete s;
}
