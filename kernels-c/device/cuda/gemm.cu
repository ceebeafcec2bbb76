// gemm_f32. The weights are row-major, with each row padded to four columns.
//
// A block of 256 threads makes 128 by 128 outputs, 8 by 8 to a thread. Slices of depth 8 pass through two buffers of
// shared memory, so that the next is fetched while this one is multiplied.
#include "quad.cuh"

constexpr int TILE = 128, HALF = TILE / 2, DEPTH = 8;

DEVICE uint64_t padded(uint64_t n) { return (n + 3) / 4 * 4; }

extern "C" __global__ void pack_f32(uint64_t n, uint64_t k, bool transposed, const float *b, float *weights) {
    const uint64_t at = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (at >= n * k)
        return;
    const uint64_t depth = at / n, column = at % n;
    weights[depth * padded(n) + column] = b[transposed ? column * k + depth : at];
}

DEVICE Quad<float> &quad_at(float &first) { return reinterpret_cast<Quad<float> &>(first); }

extern "C" __global__ void __launch_bounds__(256, 2)
    gemm_f32(uint64_t m, uint64_t n, uint64_t k, const float *a, uint64_t a_stride, const float *weights,
             uint64_t first, uint64_t count, const float *bias, uint32_t activation, float *c, uint64_t c_stride) {
    // `a` is stored transposed; the padding keeps those stores out of each other's banks.
    __shared__ __align__(16) float a_slices[2][DEPTH][TILE + 4], b_slices[2][DEPTH][TILE];
    const uint64_t top = uint64_t(blockIdx.x) * TILE, left = uint64_t(blockIdx.y) * TILE;
    const int thread = threadIdx.x;

    // Each thread fetches one quad of each slice. What lies outside the matrices reads as zero.
    const int a_row = thread / 2, a_depth = thread % 2 * 4, b_depth = thread / 32, b_column = thread % 32 * 4;
    const float *a_source = a + (top + a_row) * a_stride;
    const uint64_t a_length = top + a_row < m ? k : 0;
    Quad<float> a_next, b_next;
    const auto fetch = [&](uint64_t depth) {
        a_next = load(a_source, depth + a_depth, a_length);
        b_next =
            load(weights + (depth + b_depth) * padded(n), first + left + b_column, depth + b_depth < k ? padded(n) : 0);
    };

    // Each thread sums two quads of rows by two quads of columns, half a tile apart. A warp is 4 by 8 threads.
    const int row = (thread / 64 * 4 + thread % 32 / 8) * 4, column = (thread / 32 % 2 * 8 + thread % 8) * 4;
    float sums[8][8] = {};
    fetch(0);
    for (uint64_t depth = 0; depth < k; depth += DEPTH) {
        const int buffer = depth / DEPTH % 2;
        EACH_LANE(i) { a_slices[buffer][a_depth + i][a_row] = a_next.at[i]; }
        quad_at(b_slices[buffer][b_depth][b_column]) = b_next;
        // One barrier serves: a thread that passes it knows that all have finished with the other buffer.
        __syncthreads();
        fetch(depth + DEPTH);
#pragma unroll
        for (int step = 0; step < DEPTH; step++) {
            const Quad<float> xs[2] = {quad_at(a_slices[buffer][step][row]),
                                       quad_at(a_slices[buffer][step][row + HALF])};
            const Quad<float> ws[2] = {quad_at(b_slices[buffer][step][column]),
                                       quad_at(b_slices[buffer][step][column + HALF])};
#pragma unroll
            for (int i = 0; i < 8; i++) {
#pragma unroll
                for (int j = 0; j < 8; j++)
                    sums[i][j] = fmaf(xs[i / 4].at[i % 4], ws[j / 4].at[j % 4], sums[i][j]);
            }
        }
    }

#pragma unroll
    for (int half = 0; half < 2; half++) {
        const uint64_t at = left + column + half * HALF;
        const Quad<float> offsets = load(bias, at, bias ? count : 0);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const uint64_t out_row = top + row + i / 4 * HALF + i % 4;
            Quad<float> out;
            EACH_LANE(j) {
                const float v = sums[i][half * 4 + j] + offsets.at[j];
                out.at[j] = activation == 0 ? v : activation == 1 ? relu_of(v) : gelu_of(v);
            }
            store(c + out_row * c_stride, at, out_row < m ? count : 0, out);
        }
    }
}
