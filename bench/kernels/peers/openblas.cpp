#include <cblas.h>

#include <utility>
#include <vector>

#include "peer.h"

static void multiply(const product &p, void *c) {
    auto a = static_cast<const float *>(p.a), b = static_cast<const float *>(p.b);
    if (p.m == 1)
        cblas_sgemv(CblasRowMajor, CblasTrans, p.k, p.n, 1, b, p.n, a, 1, 0, static_cast<float *>(c), 1);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, p.k, 1, a, p.k, b, p.n, 0,
                    static_cast<float *>(c), p.n);
}

// OpenBLAS runs middling sizes at under half speed until a large product has touched its buffers.
static void warm_up() {
    std::vector<float> input(1024 * 1024, 1.0f), output(input.size());
    multiply({1024, 1024, 1024, input.data(), input.data(), nullptr, nullptr, 1}, output.data());
}

void *peer_create(const product *p) {
    openblas_set_num_threads(p->threads);
    static size_t warm_threads = 0;
    if (std::exchange(warm_threads, p->threads) != p->threads)
        warm_up();
    return new product(*p);
}

void peer_run(void *state, void *c) { multiply(*static_cast<product *>(state), c); }

void peer_destroy(void *state) {
    openblas_set_num_threads(1);
    delete static_cast<product *>(state);
}
