// XNNPACK's fully connected operators and its softmax. ExecuTorch's wheel has the library but not its headers.
#include "peer.h"

typedef struct xnn_operator *operation;
typedef struct pthreadpool *pool;

// Those that return an int return 0 for success.
extern "C" {
pool pthreadpool_create(size_t threads);
void pthreadpool_destroy(pool);
int xnn_initialize(const void *allocator);
int xnn_create_fully_connected_nc_qs8_qc8w(size_t k, size_t n, size_t a_stride, size_t c_stride, int8_t a_zero,
                                           float a_scale, const float *scales, const void *b, const int32_t *bias,
                                           int8_t c_zero, float c_scale, int8_t lowest, int8_t highest, uint32_t flags,
                                           void *weights_cache, operation *);
int xnn_reshape_fully_connected_nc_qs8_qc8w(operation, size_t m, pool);
int xnn_setup_fully_connected_nc_qs8_qc8w(operation, const void *a, void *c);
int xnn_create_softmax_nc_f32(uint32_t flags, operation *);
int xnn_reshape_softmax_nc_f32(operation, size_t n, size_t x_stride, size_t y_stride, size_t rows, pool);
int xnn_setup_softmax_nc_f32(operation, const void *x, void *y);
int xnn_run_operator(operation, pool);
int xnn_delete_operator(operation);
}

struct State {
    const void *input;
    pool threads;
    int (*bind)(operation, const void *, void *);
    operation made = nullptr;
    void *output = nullptr;
};

static bool plan_product(State &s, const product &p) {
    s.bind = xnn_setup_fully_connected_nc_qs8_qc8w;
    return xnn_create_fully_connected_nc_qs8_qc8w(p.k, p.n, p.k, p.n, 0, 1.0f, p.scales, p.b, p.bias, 0, 1.0f, -128,
                                                  127, 0, nullptr, &s.made) == 0 &&
           xnn_reshape_fully_connected_nc_qs8_qc8w(s.made, p.m, s.threads) == 0;
}

static bool plan_softmax(State &s, const product &p) {
    s.bind = xnn_setup_softmax_nc_f32;
    return xnn_create_softmax_nc_f32(0, &s.made) == 0 &&
           xnn_reshape_softmax_nc_f32(s.made, p.n, p.n, p.n, p.m, s.threads) == 0;
}

// With no `b`, this is the softmax of `m` rows of `n` floats.
void *peer_create(const product *p) {
    auto s = new State{p->a, p->threads > 1 ? pthreadpool_create(p->threads) : nullptr, nullptr};
    if (xnn_initialize(nullptr) == 0 && (p->b ? plan_product(*s, *p) : plan_softmax(*s, *p)))
        return s;
    peer_destroy(s);
    return nullptr;
}

void peer_run(void *state, void *c) {
    auto s = static_cast<State *>(state);
    if (c != s->output)
        s->bind(s->made, s->input, s->output = c);
    xnn_run_operator(s->made, s->threads);
}

void peer_destroy(void *state) {
    auto s = static_cast<State *>(state);
    xnn_delete_operator(s->made);
    pthreadpool_destroy(s->threads);
    delete s;
}
