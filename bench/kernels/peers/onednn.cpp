// oneDNN's matmul, with the weights reordered beforehand into the layout that it asks for.
#include <dnnl.hpp>
#include <omp.h>

#include <memory>
#include <vector>

#include "peer.h"

using dnnl::memory;
using type = memory::data_type;
using tag = memory::format_tag;

struct State {
    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};
    dnnl::matmul matmul;
    std::vector<float> bias;
    std::vector<memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;
    void *c = nullptr;

    ~State() { omp_set_num_threads(1); }

    memory &bind(int argument, memory bound) {
        arguments.push_back({argument, bound.get()});
        return memories.emplace_back(bound);
    }
};

void *peer_create(const product *p) try {
    auto s = std::make_unique<State>();
    omp_set_num_threads(p->threads);
    const bool bytes = p->scales;
    const memory::dim m = p->m, n = p->n, k = p->k;
    const type element = bytes ? type::s8 : type::f32;
    const memory::desc a({m, k}, element, tag::ab), c({m, n}, element, tag::ab);
    memory::desc bias;
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    s->bind(DNNL_ARG_DST, {c, s->engine, nullptr});
    s->bind(DNNL_ARG_SRC, {a, s->engine, const_cast<void *>(p->a)});
    if (bytes) {
        // It adds the bias after scaling.
        for (size_t j = 0; j < p->n; j++)
            s->bias.push_back(p->bias[j] * p->scales[j]);
        bias = {{1, n}, type::f32, tag::ab};
        attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 2);
        s->bind(DNNL_ARG_BIAS, {bias, s->engine, s->bias.data()});
        s->bind(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                {{{n}, type::f32, tag::a}, s->engine, const_cast<float *>(p->scales)});
    }
    const dnnl::matmul::primitive_desc chosen(s->engine, a, {{k, n}, element, tag::any}, bias, c, attributes);
    s->bind(DNNL_ARG_SCRATCHPAD, {chosen.scratchpad_desc(), s->engine});
    memory plain({{k, n}, element, bytes ? tag::ba : tag::ab}, s->engine, const_cast<void *>(p->b));
    memory &weights = s->bind(DNNL_ARG_WEIGHTS, {chosen.weights_desc(), s->engine});
    dnnl::reorder(plain, weights).execute(s->stream, plain, weights);
    s->stream.wait();
    s->matmul = dnnl::matmul(chosen);
    return s.release();
} catch (const dnnl::error &) {
    return nullptr;
}

// Through the C call, which allocates less than the C++ one.
void peer_run(void *state, void *c) {
    auto s = static_cast<State *>(state);
    if (c != s->c)
        s->memories[0].set_data_handle(s->c = c);
    dnnl_primitive_execute(s->matmul.get(), s->stream.get(), s->arguments.size(), s->arguments.data());
}

void peer_destroy(void *state) { delete static_cast<State *>(state); }
