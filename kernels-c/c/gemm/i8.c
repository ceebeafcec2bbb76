// Products of signed bytes, summed exactly in 32 bits, then requantised to bytes or scaled to floats.
//
// Packed weights are each column's term (see dot.h), each column's sum, then the strips, one after another.
// Activations are copied to the stack, a block of rows at a time, in the form that the ISA multiplies.
#include "dot/dot.h"

// The manifest limits k to this, so that the buffer holds at least one cell's rows.
#define MOST_DEPTH 32768
#define BUFFER_INPUTS (65536 / sizeof(i8_input))
_Static_assert(BUFFER_INPUTS >= DOT_ROWS * MOST_DEPTH, "the buffer is too small for the longest rows");

#define BLOCK_ROWS 96
// Tiles of up to this many rows in all are finished together, since setting that up takes as long as a shallow tile.
#define GROUP_ROWS 16
// One row leaves registers for the widest tile.
#define ROW_STRIPS (DOT_ROWS == 1 ? MOST_TILE_STRIPS : I8_TILE_STRIPS)
#define PANEL_COLUMNS (ROW_STRIPS * DOT_LANES)
#define TILE_FITS(cells, strips)                                                                                       \
    ((strips) <= ((cells) == 1 ? ROW_STRIPS : I8_TILE_STRIPS) && (cells) * (strips) <= I8_TILE_CELLS &&                \
     (cells) * DOT_ROWS <= MOST_TILE_ROWS)
#define PREFETCH_BYTES 2048

struct tile_job {
    const i8_input *inputs;
    const int8_t *weights;
    size_t input_stride;
    int prefetches;
    size_t depth; // A multiple of DOT_DEPTH, and the length of a strip's column.
    int32_t (*sums)[PANEL_COLUMNS];
};

#ifdef I8_ROW_CHAINS
// Under this, adding up the chains costs more than they gain.
#define LEAST_STREAMED_DEPTH 192

// One row waits only for its weights, and they come quickest as one stream. So it takes a strip at a time, in several
// chains of sums.
static NO_INLINE void multiply_row(const struct tile_job *job, size_t strips) {
    const size_t depth = job->depth, turn = I8_ROW_CHAINS * DOT_DEPTH;
    for (size_t s = 0; s < strips; s++) {
        const int8_t *weights = job->weights + s * depth * DOT_LANES;
        dot_sums sums[I8_ROW_CHAINS];
        UNROLLED(chain, I8_ROW_CHAINS) sums[chain] = dot_zero();
        size_t p = 0;
        for (; p + turn <= depth; p += turn) {
            UNROLLED(chain, I8_ROW_CHAINS) {
                const size_t at = p + chain * DOT_DEPTH;
                if (job->prefetches)
                    prefetch(weights + at * DOT_LANES, 2 * PREFETCH_BYTES);
                sums[chain] =
                    i8_dot(sums[chain], i8_load_weights(weights + at * DOT_LANES), i8_load_inputs(job->inputs + at, 0));
            }
        }
        NOT_UNROLLED for (; p < depth; p += DOT_DEPTH) sums[0] =
            i8_dot(sums[0], i8_load_weights(weights + p * DOT_LANES), i8_load_inputs(job->inputs + p, 0));
        UNROLLED(chain, I8_ROW_CHAINS - 1) sums[0] = dot_add(sums[0], sums[chain + 1]);
        dot_store(job->sums[0] + s * DOT_LANES, PANEL_COLUMNS, sums[0]);
    }
}
#endif

SIMD_INLINE void tile(const struct tile_job *job, size_t cells, size_t strips) {
#ifdef I8_ROW_CHAINS
    if (cells == 1 && job->depth >= LEAST_STREAMED_DEPTH) {
        multiply_row(job, strips);
        return;
    }
#endif
    dot_sums sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
    UNROLLED(i, cells) UNROLLED(s, strips) sums[i][s] = dot_zero();
    const size_t depth = job->depth, stride = job->input_stride;
    // A pointer for every three cells, so that each address is one x86 operand.
    const i8_input *triples[(MOST_TILE_ROWS + 2) / 3];
    UNROLLED(t, div_ceil(cells, 3)) triples[t] = job->inputs + 3 * t * DOT_ROWS * stride;
    for (const int8_t *strip = job->weights, *end = strip + depth * DOT_LANES; strip != end;) {
        i8_weights weights[MOST_TILE_STRIPS];
        UNROLLED(s, strips) weights[s] = i8_load_weights(strip + s * depth * DOT_LANES);
        // On narrow vectors, several rows take long enough for the hardware to keep up.
        if (DOT_LANES * DOT_DEPTH >= (cells == 1 ? 32 : 64) && UNLIKELY(job->prefetches)) {
            UNROLLED(s, strips) prefetch(strip + s * depth * DOT_LANES, PREFETCH_BYTES);
        }
        UNROLLED(i, cells) {
            i8_inputs inputs = i8_load_inputs(triples[i / 3] + i % 3 * DOT_ROWS * stride, stride * sizeof(i8_input));
            UNROLLED(s, strips) sums[i][s] = i8_dot(sums[i][s], weights[s], inputs);
        }
        strip += DOT_DEPTH * DOT_LANES;
        OPAQUE(strip);
        UNROLLED(t, div_ceil(cells, 3)) {
            triples[t] += DOT_DEPTH;
            OPAQUE(triples[t]);
        }
    }
    int32_t(*out)[PANEL_COLUMNS] = job->sums;
    UNROLLED(i, cells) UNROLLED(s, strips) dot_store(out[i * DOT_ROWS] + s * DOT_LANES, PANEL_COLUMNS, sums[i][s]);
}
TILE_TABLE(tiles, tile);

void pack_i8(size_t n, size_t k, bool transposed, const int8_t *b, int32_t *packed) {
    const size_t width = round_up(n, BAND_COLUMNS), depth = round_up(k, DOT_DEPTH);
    int32_t *terms = packed, *column_sums = packed + width;
    CACHE_ALIGNED i8_input zeros[DOT_DEPTH];
    UNROLLED(p, DOT_DEPTH) zeros[p] = I8_INPUT_OFFSET;
    for (size_t j = 0; j < n; j += DOT_LANES) {
        int8_t *strip = (int8_t *)(packed + 2 * width) + j * depth;
        for (size_t p = 0; p < k; p++)
            for (size_t lane = 0; lane < smaller(n - j, DOT_LANES); lane++) {
                const int8_t weight = transposed ? b[(j + lane) * k + p] : b[p * n + j + lane];
                strip[dot_position(lane, p, I8_DOT_RUN)] = weight;
                column_sums[j + lane] += weight;
            }
        // A column's term is whatever it gives for a row of zeros.
        dot_sums sums = dot_zero();
        for (size_t p = 0; p < depth; p += DOT_DEPTH)
            sums = i8_dot(sums, i8_load_weights(strip + p * DOT_LANES), i8_load_inputs(zeros, 0));
        int32_t cell[DOT_ROWS][DOT_LANES];
        dot_store(cell[0], DOT_LANES, sums);
        for (size_t lane = 0; lane < DOT_LANES; lane++)
            terms[j + lane] = cell[0][lane];
    }
}

// The arguments of either entry. Floats go in and out if `floats`; otherwise bytes.
struct product {
    size_t m, n, k, first, count, a_stride, c_stride, activation;
    const void *a, *bias;
    const int32_t *weights;
    const float *scales;
    void *c;
    int32_t a_zero, c_zero, lowest, highest;
};

// What finishes the columns of one panel, padded to whole vectors.
struct panel {
    int32_t offsets[PANEL_COLUMNS];
    float scales[PANEL_COLUMNS], bias[PANEL_COLUMNS];
};

SIMD_INLINE void copy_run(const int8_t *restrict from, i8_input *restrict to, size_t count) {
    for (size_t p = 0; p < count; p++)
        to[p] = (i8_input)(from[p] + I8_INPUT_OFFSET);
}

// The last, partial run of a row, padded with zeros.
SIMD_INLINE void copy_end(const int8_t *a, size_t whole, size_t k, i8_input *row) {
#ifdef VF32_AVX512
    __m256i rest = _mm256_maskz_loadu_epi8((1u << (k - whole)) - 1, a + whole);
    _mm256_storeu_si256((__m256i *)(row + whole), _mm256_xor_si256(rest, _mm256_set1_epi8(-I8_INPUT_OFFSET)));
#else
    static const int8_t zeros[RUN] = {0};
    copy_run(zeros, row + whole, RUN);
    if (k >= RUN / 2) {
        // Overlapping pieces of a fixed size, which compile to vectors.
        if (k - whole > RUN / 2)
            copy_run(a + whole, row + whole, RUN / 2);
        copy_run(a + k - RUN / 2, row + k - RUN / 2, RUN / 2);
    } else {
        NOT_UNROLLED for (size_t p = 0; p < k; p++) copy_run(a + p, row + p, 1);
    }
#endif
}

static NO_INLINE void copy_rows(size_t rows, size_t k, const int8_t *a, size_t a_stride, i8_input *buffer) {
    const size_t whole = k / RUN * RUN, stride = round_up(k, RUN);
    for (size_t i = 0; whole && i < rows; i++)
        for (size_t p = 0; p < whole; p += RUN)
            copy_run(a + i * a_stride + p, buffer + i * stride + p, RUN);
    for (size_t i = 0; whole < k && i < rows; i++)
        copy_end(a + i * a_stride, whole, k, buffer + i * stride);
}

// Pads the row to whole runs, and returns the worth of one step.
static float quantize_row(const float *a, size_t k, i8_input *row) {
    const size_t whole = k / RUN * RUN;
    float rest[RUN];
    for (size_t p = 0; p < RUN; p += VF32_LANES) {
        const size_t at = smaller(whole + p, k);
        vf32_store(rest + p, vf32_load_partial(a + at, smaller(k - at, VF32_LANES)));
    }
    vf32 magnitudes = vf32_zero(), sums = vf32_zero();
    for (size_t p = 0; p < k; p += RUN)
        magnitudes = vf32_max(magnitudes, run_magnitudes(p < whole ? a + p : rest));
    const float full = vf32_largest(vf32_max(magnitudes, vf32_splat(LEAST_FULL_SCALE))), inverse = 127.0f / full;
    for (size_t p = 0; p < k; p += RUN)
        sums = vf32_add(sums, quantize_run(p < whole ? a + p : rest, inverse, I8_INPUT_OFFSET, row + p, sizeof *row));
    return vf32_first(step_size(vf32_splat(full), vf32_splat(vf32_sum(sums))));
}

SIMD_INLINE void load_panel(const struct product *product, int floats, size_t j, size_t columns, struct panel *panel) {
    const int32_t *terms = product->weights + product->first + j;
    const int32_t *column_sums = terms + round_up(product->n, BAND_COLUMNS);
    for (size_t at = 0; at < columns; at += VF32_LANES) {
        const size_t lanes = smaller(columns - at, VF32_LANES);
        vf32_store(panel->scales + at, vf32_load_partial(product->scales + j + at, lanes));
        union {
            float floats[VF32_LANES];
            uint32_t integers[VF32_LANES];
        } bias = {{0}};
        if (product->bias && floats)
            vf32_store(bias.floats, vf32_load_partial((const float *)product->bias + j + at, lanes));
        else if (product->bias && lanes == VF32_LANES)
            for (size_t lane = 0; lane < VF32_LANES; lane++)
                bias.integers[lane] = ((const uint32_t *)product->bias)[j + at + lane];
        else if (product->bias)
            for (size_t lane = 0; lane < lanes; lane++)
                bias.integers[lane] = ((const uint32_t *)product->bias)[j + at + lane];
        if (floats)
            vf32_store(panel->bias + at, vf32_load(bias.floats));
        for (size_t lane = 0; lane < VF32_LANES; lane++)
            panel->offsets[at + lane] = (int32_t)((floats ? 0 : bias.integers[lane]) - (uint32_t)terms[at + lane] -
                                                  (uint32_t)product->a_zero * (uint32_t)column_sums[at + lane]);
    }
}

#ifdef I8_ROW_TERM
#define ROW_OFFSET(offsets, i) (offsets)[i]
#else
#define ROW_OFFSET(offsets, i) ((void)(offsets), 0)
#endif

SIMD_INLINE void store_bytes(const struct product *product, const struct panel *panel, size_t rows, size_t columns,
                             int32_t (*sums)[PANEL_COLUMNS], const int32_t *row_offsets, int8_t *c) {
    const vf32 lowest = vf32_splat((float)(product->lowest - product->c_zero));
    const vf32 highest = vf32_splat((float)(product->highest - product->c_zero));
    const vf32 zero_point = vf32_splat((float)product->c_zero);
    const size_t c_stride = product->c_stride;
    size_t j = 0;
#ifdef HAS_REQUANTIZE_2X2
    const struct byte_range range = byte_range(product->c_zero, product->lowest);
    for (; j + 2 * VF32_LANES <= columns; j += 2 * VF32_LANES)
        NOT_UNROLLED for (size_t i = 0; i < rows; i += 2) {
            const size_t pair[2] = {i, smaller(i + 1, rows - 1)};
            vf32 y[2][2];
            UNROLLED(r, 2) UNROLLED(v, 2) {
                const size_t at = j + v * VF32_LANES;
                vf32 sum = vf32_load_i32(sums[pair[r]] + at, panel->offsets + at, ROW_OFFSET(row_offsets, pair[r]));
                y[r][v] = vf32_min(highest, vf32_mul(sum, vf32_load(panel->scales + at)));
            }
            requantize_2x2(y, range, c + pair[0] * c_stride + j, c + pair[1] * c_stride + j);
        }
#endif
    for (; j < columns; j += VF32_LANES) {
        const vf32 scale = vf32_load(panel->scales + j);
        NOT_UNROLLED for (size_t i = 0; i < rows; i++) {
            vf32 y = vf32_mul(vf32_load_i32(sums[i] + j, panel->offsets + j, ROW_OFFSET(row_offsets, i)), scale);
            y = vf32_add(vf32_add(vf32_min(highest, vf32_max(lowest, y)), vf32_splat(ROUNDER)), zero_point);
            if (j + VF32_LANES <= columns)
                vf32_store_low(c + i * c_stride + j, 1, y);
            else
                vf32_store_low_partial(c + i * c_stride + j, columns - j, y);
        }
    }
}

SIMD_INLINE void store_floats(const struct product *product, const struct panel *panel, size_t rows, size_t columns,
                              int32_t (*sums)[PANEL_COLUMNS], const int32_t *row_offsets, const float *row_scales,
                              float *c) {
    const size_t c_stride = product->c_stride, activation = product->activation;
    for (size_t j = 0; j < columns; j += VF32_LANES) {
        const vf32 scale = vf32_load(panel->scales + j), bias = vf32_load(panel->bias + j);
        NOT_UNROLLED for (size_t i = 0; i < rows; i++) {
            vf32 sum = vf32_load_i32(sums[i] + j, panel->offsets + j, ROW_OFFSET(row_offsets, i));
            vf32 y = vf32_fma(sum, vf32_mul(scale, vf32_splat(row_scales[i])), bias);
            vf32_store_partial(c + i * c_stride + j, smaller(columns - j, VF32_LANES), activate(y, activation));
        }
    }
}

SIMD_INLINE void multiply(const struct product *product, int floats) {
    static const unsigned char tallest[MOST_TILE_STRIPS] = {I8_TILE_CELLS, I8_TILE_CELLS / 2, I8_TILE_CELLS / 3,
                                                            I8_TILE_CELLS / 4};
    CACHE_ALIGNED i8_input buffer[BUFFER_INPUTS];
    CACHE_ALIGNED int32_t sums[GROUP_ROWS][PANEL_COLUMNS];
    CACHE_ALIGNED struct panel panel;
    int32_t row_offsets[BLOCK_ROWS];
    float row_scales[BLOCK_ROWS];
    const size_t m = product->m, k = product->k, count = product->count, a_stride = k ? product->a_stride : 0;
    const int8_t *strips_start = (const int8_t *)(product->weights + 2 * round_up(product->n, BAND_COLUMNS));
    struct tile_job job = {.input_stride = round_up(k, RUN), .depth = round_up(k, DOT_DEPTH)};
    size_t block_rows = job.input_stride * BLOCK_ROWS > BUFFER_INPUTS ? BUFFER_INPUTS / job.input_stride : BLOCK_ROWS;
    const size_t tile_rows = I8_TILE_CELLS / I8_TILE_STRIPS * DOT_ROWS;
    block_rows -= block_rows % (block_rows >= tile_rows && block_rows < m ? tile_rows : DOT_ROWS);

    for (size_t top = 0, rows; count && top < m; top += rows) {
        rows = next_step(m - top, block_rows);
        if (floats) {
            for (size_t i = 0; i < rows; i++)
                row_scales[i] =
                    quantize_row((const float *)product->a + (top + i) * a_stride, k, buffer + i * job.input_stride);
        } else {
            copy_rows(rows, k, (const int8_t *)product->a + top * a_stride, a_stride, buffer);
        }
        // The last cell may have a spare row.
        for (size_t at = rows * job.input_stride; at < round_up(rows, DOT_ROWS) * job.input_stride; at++)
            buffer[at] = 0;
#ifdef I8_ROW_TERM
        for (size_t i = 0; i < rows; i++)
            row_offsets[i] = -I8_ROW_TERM(buffer + i * job.input_stride, job.input_stride);
#endif
        for (size_t j = 0, columns; j < count; j += columns) {
            const size_t strips = next_step(div_ceil(count - j, DOT_LANES), m == 1 ? ROW_STRIPS : I8_TILE_STRIPS);
            columns = smaller(count - j, strips * DOT_LANES);
            load_panel(product, floats, j, columns, &panel);
            job.weights = strips_start + (product->first + j) * job.depth;
            const size_t most_cells = smaller(tallest[strips - 1], MOST_TILE_ROWS / DOT_ROWS);
            for (size_t i = 0, height; i < rows; i += height) {
                height = 0;
                do {
                    const size_t cells = next_step(div_ceil(rows - i - height, DOT_ROWS), most_cells);
                    job.prefetches = i + height == 0 && count * k > NEAR_CACHE_BYTES;
                    job.inputs = buffer + (i + height) * job.input_stride;
                    job.sums = sums + height;
                    tiles[cells - 1][strips - 1](&job);
                    height = smaller(rows - i, height + cells * DOT_ROWS);
                } while (i + height < rows && height + MOST_TILE_ROWS <= GROUP_ROWS);
                const size_t at = (top + i) * product->c_stride + j;
                if (floats)
                    store_floats(product, &panel, height, columns, sums, row_offsets + i, row_scales + i,
                                 (float *)product->c + at);
                else
                    store_bytes(product, &panel, height, columns, sums, row_offsets + i, (int8_t *)product->c + at);
            }
        }
    }
}

void gemm_i8(size_t m, size_t n, size_t k, const int8_t *a, size_t a_stride, int8_t a_zero, const int32_t *weights,
             size_t first, size_t count, const int32_t *bias, const float *scales, int8_t c_zero, int8_t lowest,
             int8_t highest, int8_t *c, size_t c_stride) {
    const struct product product = {m,    n,       k,      first, count,  a_stride, c_stride, ACTIVATION_NONE, a,
                                    bias, weights, scales, c,     a_zero, c_zero,   lowest,   highest};
    multiply(&product, 0);
}

void gemm_i8_f32(size_t m, size_t n, size_t k, const float *a, size_t a_stride, const int32_t *weights, size_t first,
                 size_t count, const float *bias, const float *scales, uint32_t activation, float *c, size_t c_stride) {
    const struct product product = {m,    n,       k,      first, count, a_stride, c_stride, activation, a,
                                    bias, weights, scales, c,     0,     0,        0,        0};
    multiply(&product, 1);
}
