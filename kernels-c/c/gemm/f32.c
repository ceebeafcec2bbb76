// Products of float matrices. One tile serves packed weights and plain matrices.
//
// Packed weights are strips, one after another, each `k` vectors long. Rows of `a` are read where they are.
#include "tiling.h"
#if VF32_LANES > 1
#include "tiny.h"
#endif

#if VF32_REGISTERS >= 32
#define TILE_SUMS 24
#define TILE_STRIPS 4
#elif VF32_LANES > 1
#define TILE_SUMS 12
#define TILE_STRIPS 2
#else
#define TILE_SUMS 8
#define TILE_STRIPS 4
#endif
// Up to this many rows are one tile of the greatest width, which reads each weight once.
#define FEW_ROWS (TILE_SUMS / MOST_TILE_STRIPS - (VF32_REGISTERS < 32))
#define TILE_FITS(rows, strips) ((strips) <= TILE_STRIPS ? (rows) * (strips) <= TILE_SUMS : (rows) <= FEW_ROWS)
#define PANEL_COLUMNS (TILE_STRIPS * VF32_LANES)

// A panel of weights this deep, and this many rows of `a` beside it, stay in a 512 KiB cache.
#define BLOCK_DEPTH 512
#define BLOCK_ROWS 144
// The depth of a panel that is copied to the stack from a matrix that was not packed.
#define COPY_DEPTH 128
// Up to this many rows stream through a plain matrix at least this wide, taking this many of its rows at a time.
#define STREAM_ROWS 2
#define STREAM_COLUMNS 128
#define STREAM_DEPTH 8

struct tile_job {
    const float *a, *b, *start;
    float *c;
    size_t a_stride, start_stride, c_stride;
    size_t b_stride, strip_stride; // From one depth to the next, and from one strip to the next.
    size_t depth;
    size_t ahead;      // Bytes from `b` to a strip that a later tile will read.
    size_t last_lanes; // The columns of the last strip that exist.
};

// c = start + a * b, where a null `start` is zero. With `ragged`, the last strip of `b` has no padding to read.
SIMD_INLINE void multiply_tile(const struct tile_job *job, size_t rows, size_t strips, int ragged) {
    const float *b = job->b, *start = job->start;
    float *c = job->c;
    const size_t last_lanes = job->last_lanes, c_stride = job->c_stride;
    vf32 sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
    UNROLLED(i, rows) UNROLLED(s, strips) sums[i][s] = vf32_zero();
    if (start) {
        UNROLLED(i, rows) UNROLLED(s, strips) {
            const float *from = start + i * job->start_stride + s * VF32_LANES;
            sums[i][s] = s + 1 < strips ? vf32_load(from) : vf32_load_partial(from, last_lanes);
        }
    }
    // A pointer for every three rows, so that each address is one x86 operand.
    const float *triples[(MOST_TILE_ROWS + 2) / 3];
    UNROLLED(t, div_ceil(rows, 3)) triples[t] = job->a + 3 * t * job->a_stride;
    const float *const end = job->a + job->depth;
    for (size_t p = 0; triples[0] != end; p++) {
        vf32 weights[MOST_TILE_STRIPS];
        UNROLLED(s, strips) {
            const float *from = b + p * job->b_stride + s * job->strip_stride;
            weights[s] = ragged && s + 1 == strips ? vf32_load_partial(from, last_lanes) : vf32_load(from);
        }
        if (!ragged && VF32_LANES > 1 && rows > 1)
            prefetch_far(b + p * job->b_stride, job->ahead);
        UNROLLED(i, rows) {
            vf32 input = vf32_splat(triples[i / 3][i % 3 * job->a_stride]);
            UNROLLED(s, strips) sums[i][s] = vf32_fma(input, weights[s], sums[i][s]);
        }
        UNROLLED(t, div_ceil(rows, 3)) {
            triples[t]++;
            OPAQUE(triples[t]);
        }
    }
    UNROLLED(i, rows) UNROLLED(s, strips - 1) vf32_store(c + i * c_stride + s * VF32_LANES, sums[i][s]);
    c += (strips - 1) * VF32_LANES;
    if (last_lanes == VF32_LANES) {
        UNROLLED(i, rows) vf32_store(c + i * c_stride, sums[i][strips - 1]);
    } else {
        UNROLLED(i, rows) vf32_store_partial(c + i * c_stride, last_lanes, sums[i][strips - 1]);
    }
}

SIMD_INLINE void tile(const struct tile_job *job, size_t rows, size_t strips) { multiply_tile(job, rows, strips, 0); }
TILE_TABLE(tiles, tile);

// Runs tiles down `rows` rows of one panel. A panel past the first in depth `resumes` from what is in `c`.
static void multiply_panel(struct tile_job *job, size_t rows, size_t columns, const float *a, const float *bias,
                           int resumes, size_t activation, float *c) {
    static const unsigned char tallest[MOST_TILE_STRIPS] = {MOST_TILE_ROWS, TILE_SUMS < 16 ? TILE_SUMS / 2 : 8,
                                                            TILE_SUMS / 3, TILE_SUMS / 4};
    const size_t strips = div_ceil(columns, VF32_LANES);
    job->last_lanes = columns - (strips - 1) * VF32_LANES;
    job->start_stride = resumes ? job->c_stride : 0;
    for (size_t i = 0, height, turn = 0; i < rows; i += height, turn++) {
        // The first tiles each fetch one strip of the next panel.
        job->ahead = turn < strips ? (strips + turn) * job->strip_stride * sizeof(float) : 0;
        height = next_step(rows - i, tallest[strips - 1]);
        job->a = a + i * job->a_stride;
        job->c = c + i * job->c_stride;
        job->start = resumes ? job->c : bias;
        tiles[height - 1][strips - 1](job);
        if (activation)
            activate_tile(height, columns, job->c, job->c_stride, activation);
    }
}

SIMD_INLINE size_t next_panel(size_t columns_left, size_t most_strips) {
    return smaller(columns_left, next_step(div_ceil(columns_left, VF32_LANES), most_strips) * VF32_LANES);
}

// Copies `depth` rows of `columns` columns into strips, with zeros in the last strip's spare lanes.
static void copy_strips(size_t columns, size_t depth, const float *b, size_t stride, float *strips) {
    for (size_t j = 0; j < columns; j += VF32_LANES)
        for (size_t p = 0; p < depth; p++, strips += VF32_LANES)
            vf32_store(strips, vf32_load_partial(b + p * stride + j, smaller(columns - j, VF32_LANES)));
}

#if VF32_LANES > 1
SIMD_INLINE void transpose_4x4(const float *from, size_t stride, float *to) {
#ifdef VF32_NEON
    float32x4x2_t upper = vzipq_f32(vld1q_f32(from), vld1q_f32(from + 2 * stride));
    float32x4x2_t lower = vzipq_f32(vld1q_f32(from + stride), vld1q_f32(from + 3 * stride));
    UNROLLED(half, 2) {
        float32x4x2_t rows = vzipq_f32(upper.val[half], lower.val[half]);
        UNROLLED(i, 2) vst1q_f32(to + (2 * half + i) * VF32_LANES, rows.val[i]);
    }
#else
    __m128 rows[4];
    UNROLLED(i, 4) rows[i] = _mm_loadu_ps(from + i * stride);
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    UNROLLED(i, 4) _mm_storeu_ps(to + i * VF32_LANES, rows[i]);
#endif
}
#endif

// As copy_strips, from a matrix that holds each column as a row.
static void transpose_strips(size_t columns, size_t depth, const float *b, size_t stride, float *strips) {
    for (size_t j = 0; j < round_up(columns, VF32_LANES);) {
        float *to = strips + j / VF32_LANES * depth * VF32_LANES + j % VF32_LANES;
        size_t p = 0, end = j + 1;
#if VF32_LANES > 1
        end = j + 4;
        for (; end <= columns && p + 4 <= depth; p += 4)
            transpose_4x4(b + j * stride + p, stride, to + p * VF32_LANES);
#endif
        for (; j < end; j++, to++)
            for (size_t q = p; q < depth; q++)
                to[q * VF32_LANES] = j < columns ? b[j * stride + q] : 0.0f;
    }
}

void pack_f32(size_t n, size_t k, bool transposed, const float *b, float *packed) {
    if (k && transposed)
        transpose_strips(n, k, b, k, packed);
    else if (k)
        copy_strips(n, k, b, n, packed);
}

void gemm_f32(size_t m, size_t n, size_t k, const float *a, size_t a_stride, const float *weights, size_t first,
              size_t count, const float *bias, uint32_t activation, float *c, size_t c_stride) {
    (void)n;
    struct tile_job job;
    job.a_stride = k ? a_stride : 0;
    job.c_stride = c_stride;
    job.b_stride = VF32_LANES;
    job.strip_stride = k * VF32_LANES;
    for (size_t i = 0, rows; count && i < m; i += rows) {
        rows = next_step(m - i, BLOCK_ROWS);
        size_t p = 0;
        do {
            job.depth = m <= FEW_ROWS ? k : next_step(k - p, BLOCK_DEPTH);
            for (size_t j = 0, columns; j < count; j += columns) {
                columns = next_panel(count - j, m <= FEW_ROWS ? MOST_TILE_STRIPS : TILE_STRIPS);
                job.b = weights + (first + j) * k + p * VF32_LANES;
                multiply_panel(&job, rows, columns, a + i * job.a_stride + p, bias ? bias + j : NULL, p > 0,
                               p + job.depth == k ? activation : ACTIVATION_NONE, c + i * c_stride + j);
            }
            p += job.depth;
        } while (p < k);
    }
}

// Adds `depth` rows of `b`, each times its input, to `lanes` columns of `c`, or to zeros unless it `resumes`.
SIMD_INLINE void add_to_vector(size_t lanes, size_t depth, const vf32 *inputs, const float *b, size_t b_stride,
                               bool resumes, float *c) {
    vf32 sum = resumes ? vf32_load_partial(c, lanes) : vf32_zero();
    UNROLLED(p, depth) sum = vf32_fma(inputs[p], vf32_load_partial(b + p * b_stride, lanes), sum);
    vf32_store_partial(c, lanes, sum);
}

SIMD_INLINE void add_rows(size_t n, size_t depth, const float *a, const float *b, size_t b_stride, bool resumes,
                          float *c) {
    vf32 inputs[STREAM_DEPTH];
    UNROLLED(p, depth) inputs[p] = vf32_splat(a[p]);
    size_t j = 0;
    for (; j + VF32_LANES <= n; j += VF32_LANES)
        add_to_vector(VF32_LANES, depth, inputs, b + j, b_stride, resumes, c + j);
    if (j < n)
        add_to_vector(n - j, depth, inputs, b + j, b_stride, resumes, c + j);
}

// For a few rows of `a`, which wait only for `b`. That is read in the order in which it lies, where tiles would walk
// down its columns.
static NO_INLINE void multiply_streaming(size_t m, size_t n, size_t k, const float *a, size_t a_stride, const float *b,
                                         size_t b_stride, float *c, size_t c_stride) {
    for (size_t p = 0, depth; p < k; p += depth) {
        depth = k - p >= STREAM_DEPTH ? STREAM_DEPTH : 1;
        for (size_t i = 0; i < m; i++) {
            if (depth == STREAM_DEPTH)
                add_rows(n, STREAM_DEPTH, a + i * a_stride + p, b + p * b_stride, b_stride, p > 0, c + i * c_stride);
            else
                add_rows(n, 1, a + i * a_stride + p, b + p * b_stride, b_stride, p > 0, c + i * c_stride);
        }
    }
}

NO_INLINE void matmul_f32_strided(size_t m, size_t n, size_t k, const float *a, size_t a_stride, bool transposed,
                                  const float *b, size_t b_stride, float *c, size_t c_stride) {
    if (!transposed && m <= STREAM_ROWS && n >= STREAM_COLUMNS && k) {
        multiply_streaming(m, n, k, a, a_stride, b, b_stride, c, c_stride);
        return;
    }
    CACHE_ALIGNED float panel[COPY_DEPTH * PANEL_COLUMNS];
    struct tile_job job;
    job.a_stride = k ? a_stride : 0;
    job.c_stride = c_stride;
    b_stride = k ? b_stride : 0;
    for (size_t j = 0, columns; m && j < n; j += columns) {
        columns = next_panel(n - j, TILE_STRIPS);
        size_t p = 0;
        do {
            job.depth = next_step(k - p, COPY_DEPTH);
            job.b = panel;
            job.b_stride = VF32_LANES;
            job.strip_stride = job.depth * VF32_LANES;
            if (transposed) {
                transpose_strips(columns, job.depth, b + j * b_stride + p, b_stride, panel);
            } else if (columns % VF32_LANES || m > 64) {
                copy_strips(columns, job.depth, b + p * b_stride + j, b_stride, panel);
            } else {
                // Too few rows to pay for a copy, and no ragged strip that needs one.
                job.b = b + p * b_stride + j;
                job.b_stride = b_stride;
                job.strip_stride = VF32_LANES;
            }
            multiply_panel(&job, m, columns, a + p, NULL, p > 0, ACTIVATION_NONE, c + j);
            p += job.depth;
        } while (p < k);
    }
}

// A product one or two strips wide, with no copy and no table.
SIMD_INLINE void multiply_narrow(size_t m, size_t n, size_t k, const float *a, const float *b, float *c,
                                 size_t strips) {
    struct tile_job job = {.a = a, .b = b, .c = c, .a_stride = k, .c_stride = n, .b_stride = n, .depth = k};
    job.strip_stride = VF32_LANES;
    job.last_lanes = n - (strips - 1) * VF32_LANES;
    UNROLLED(halvings, 5 - strips) {
        const size_t height = (size_t)8 / strips >> halvings;
        for (; m >= height; m -= height, job.a += height * k, job.c += height * n)
            multiply_tile(&job, height, strips, 1);
    }
}

static NO_INLINE void multiply_dense(size_t m, size_t n, size_t k, const float *a, const float *b, float *c) {
    if (n && n <= VF32_LANES)
        multiply_narrow(m, n, k, a, b, c, 1);
    else if (VF32_LANES == 8 && n == 16)
        multiply_narrow(m, 16, k, a, b, c, 2);
    else
        matmul_f32_strided(m, n, k, a, k, 0, b, n, c, n);
}

LINE_ALIGNED void matmul_f32(size_t m, size_t n, size_t k, const float *a, const float *b, float *c) {
#if VF32_LANES > 1
    if (LIKELY(m && ((n - 1) | (k - 1)) < TINY_SIDE)) {
        tiny_products[n - 1][k - 1](m, n, k, a, b, c);
        return;
    }
#endif
    multiply_dense(m, n, k, a, b, c);
}
