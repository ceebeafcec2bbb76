// Float activations times 4-bit weights in GGUF's Q4_0 blocks.
//
// Activations are quantised to bytes, 32 at a time, so that a block's products are summed exactly in integers. The
// nibbles stay unsigned: each block's sum is offset by -8 times the sum of its activations instead.
#include "dot/dot.h"
#include "reduce.h"

// The weights are (nibble - 8) * scale. Byte i holds weights i and i + 16.
typedef struct {
    uint16_t scale;
    uint8_t nibbles[16];
} block_q4_0;

// One block of each column of a band: nine cache lines. A band's blocks follow one another.
struct weight_block {
    uint8_t nibbles[BAND_COLUMNS / DOT_LANES][DOT_LANES * 16];
    uint16_t scales[BAND_COLUMNS];
};

struct input_block {
    q4_input values[RUN];
    float scale;
    int32_t offset;
};

// Rows are quantised this many at a time, as deep as fits, into a buffer on the stack.
#define BLOCK_ROWS 32
#define BUFFER_BLOCKS (40960 / sizeof(struct input_block))

// Half the rows leave registers for twice the strips, which may then come from two bands.
#define WIDE_ROWS (Q4_TILE_ROWS / 2)
#define WIDE_STRIPS (2 * Q4_TILE_STRIPS)
#define TILE_FITS(rows, strips)                                                                                        \
    (((rows) <= Q4_TILE_ROWS && (strips) == Q4_TILE_STRIPS) || ((rows) <= WIDE_ROWS && (strips) == WIDE_STRIPS))
#define BAND_STRIPS (BAND_COLUMNS / DOT_LANES)
#define STRIP_VECTORS (DOT_LANES / VF32_LANES)
#define PREFETCH_BYTES 4608

struct tile_job {
    const struct input_block *inputs; // For each block, each of the tile's rows.
    const struct weight_block *weights;
    size_t blocks, band_stride;
    int prefetches;
    size_t lane;    // The tile's first column in its band.
    size_t columns; // Those that exist; the rest are padding.
    const float *start;
    float *c;
    size_t start_stride, c_stride;
};

typedef vf32 tile_sums[Q4_TILE_ROWS][MOST_TILE_STRIPS * STRIP_VECTORS];

SIMD_INLINE void add_block(tile_sums totals, size_t rows, size_t strips, const struct input_block *inputs,
                           const struct weight_block *block, size_t band_stride, size_t lane, int prefetches) {
    const uint8_t *nibbles[MOST_TILE_STRIPS];
    const uint16_t *scales[MOST_TILE_STRIPS];
    UNROLLED(s, strips) {
        const struct weight_block *band = block + s / BAND_STRIPS * band_stride;
        const size_t column = (strips < BAND_STRIPS ? lane : 0) + s % BAND_STRIPS * DOT_LANES;
        nibbles[s] = (const uint8_t *)band + column * 16;
        scales[s] = band->scales + column;
    }
    if (DOT_LANES > 1 && prefetches) {
        UNROLLED(s, strips) {
            UNROLLED(line, DOT_LANES / 4) prefetch(nibbles[s], PREFETCH_BYTES + 64 * line);
            if (s % BAND_STRIPS == 0)
                prefetch(scales[s], PREFETCH_BYTES);
        }
    }
    const size_t cells = div_ceil(rows, DOT_ROWS);
    q4_sums sums[Q4_TILE_ROWS][MOST_TILE_STRIPS];
    UNROLLED(i, cells) UNROLLED(s, strips) sums[i][s] = q4_start(&inputs[i * DOT_ROWS].offset, sizeof *inputs);
    // Narrow steps are too many to unroll.
#if DOT_DEPTH >= 4
    SIMD_UNROLL
#endif
    for (size_t p = 0; p < 16; p += DOT_DEPTH) {
        UNROLLED(high, 2) {
            q4_weights weights[MOST_TILE_STRIPS];
            UNROLLED(s, strips) weights[s] = q4_load_weights(nibbles[s] + p * DOT_LANES, (int)high);
            UNROLLED(i, cells) {
                q4_inputs values = q4_load_inputs(inputs[i * DOT_ROWS].values + 16 * high + p, sizeof *inputs);
                UNROLLED(s, strips) sums[i][s] = q4_dot(sums[i][s], weights[s], values);
            }
        }
    }
    UNROLLED(s, strips) UNROLLED(i, rows) {
        // Where floats and integers have one width, this array is only ever a register.
        int32_t cell[DOT_ROWS][DOT_LANES];
        dot_store(cell[0], DOT_LANES, q4_finish(sums[i / DOT_ROWS][s], &inputs[i].offset, sizeof *inputs));
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            const size_t at = s * STRIP_VECTORS + v;
            vf32 scale = vf32_mul(vf32_load_f16(scales[s] + v * VF32_LANES), vf32_splat(inputs[i].scale));
            vf32 sum = vf32_load_i32(cell[i % DOT_ROWS] + v * VF32_LANES, NULL, 0);
            totals[i][at] = vf32_fma(sum, scale, totals[i][at]);
        }
    }
}

#if STRIP_VECTORS == 1
#define EACH_VECTOR(v, strips) UNROLLED(v, strips)
#else
#define EACH_VECTOR(v, strips) for (size_t v = 0; v < (strips) * STRIP_VECTORS; v++)
#endif

// c = start + the product, for a whole tile.
SIMD_INLINE void tile(const struct tile_job *job, size_t rows, size_t strips) {
#if defined(__clang__) && defined(VF32_AVX2)
    // The totals spill, and clang aligns its spills only if a variable needs an aligned stack.
    CACHE_ALIGNED char anchor;
    __asm__ volatile("" : "=m"(anchor));
#endif
    tile_sums totals;
    UNROLLED(i, rows) EACH_VECTOR(v, strips) {
        totals[i][v] = vf32_load(job->start + i * job->start_stride + v * VF32_LANES);
    }
    const struct input_block *inputs = job->inputs;
    const struct weight_block *weights = job->weights;
    for (size_t b = 0; b < job->blocks; b++, weights++, inputs += round_up(rows, DOT_ROWS))
        add_block(totals, rows, strips, inputs, weights, job->band_stride, job->lane, job->prefetches);
    float *c = job->c;
    const size_t c_stride = job->c_stride;
    UNROLLED(i, rows) EACH_VECTOR(v, strips) vf32_store(c + i * c_stride + v * VF32_LANES, totals[i][v]);
}
TILE_TABLE(tiles, tile);

static NO_INLINE void copy_tile(size_t rows, size_t columns, const float *from, size_t from_stride, float *to,
                                size_t to_stride) {
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j += VF32_LANES) {
            const size_t lanes = smaller(columns - j, VF32_LANES);
            vf32_store_partial(to + i * to_stride + j, lanes, vf32_load_partial(from + i * from_stride + j, lanes));
        }
}

// The last tile of a row may have columns that do not exist. It goes through a whole one on the stack.
static NO_INLINE void ragged_tile(const struct tile_job *job, size_t rows, size_t strips) {
    CACHE_ALIGNED float whole[Q4_TILE_ROWS * BAND_COLUMNS];
    for (size_t at = 0; at < Q4_TILE_ROWS * BAND_COLUMNS; at += VF32_LANES)
        vf32_store(whole + at, vf32_zero());
    copy_tile(rows, job->columns, job->start, job->start_stride, whole, BAND_COLUMNS);
    struct tile_job padded = *job;
    padded.start = padded.c = whole;
    padded.start_stride = padded.c_stride = BAND_COLUMNS;
    tiles[rows - 1][strips - 1](&padded);
    copy_tile(rows, job->columns, whole, BAND_COLUMNS, job->c, job->c_stride);
}

SIMD_INLINE size_t next_height(size_t rows_left) {
    return smaller(rows_left, next_step(div_ceil(rows_left, DOT_ROWS), Q4_TILE_ROWS / DOT_ROWS) * DOT_ROWS);
}

// Quantises VF32_LANES runs together, so that what is found once for each run is found in one vector.
static NO_INLINE void quantize_runs(const float *const *runs, struct input_block *out) {
    vf32 partial[VF32_LANES];
    float full[VF32_LANES], inverse[VF32_LANES], steps[VF32_LANES], offsets[VF32_LANES];
    for (size_t i = 0; i < VF32_LANES; i++)
        partial[i] = run_magnitudes(runs[i]);
    vf32_store(full, vf32_max(vf32_reduce_each(partial, REDUCE_LARGEST), vf32_splat(LEAST_FULL_SCALE)));
    for (size_t i = 0; i < VF32_LANES; i++)
        inverse[i] = 127.0f / full[i];
    for (size_t i = 0; i < VF32_LANES; i++)
        partial[i] = quantize_run(runs[i], inverse[i], 0, out[i].values, sizeof(q4_input));
    const vf32 sums = vf32_reduce_each(partial, REDUCE_SUM);
    vf32_store(steps, step_size(vf32_load(full), sums));
    vf32_store(offsets, vf32_fma(sums, vf32_splat(-8.0f), vf32_splat(ROUNDER)));
    NOT_UNROLLED for (size_t i = 0; i < VF32_LANES; i++) {
        out[i].scale = steps[i];
        out[i].offset = (int16_t)f32_to_bits(offsets[i]);
    }
}

// Lays `rows` rows out as the tiles will read them. A cell's spare row repeats the one above it, and up to VF32_LANES
// spare blocks follow the last.
static void prepare_inputs(size_t rows, size_t blocks, const float *a, size_t a_stride, struct input_block *out) {
    const float *runs[VF32_LANES];
    size_t waiting = 0;
    for (size_t top = 0, height; top < rows; top += height) {
        height = next_height(rows - top);
        for (size_t b = 0; b < blocks; b++)
            for (size_t i = 0; i < round_up(height, DOT_ROWS); i++) {
                runs[waiting++] = a + (top + smaller(i, height - 1)) * a_stride + b * RUN;
                if (waiting == VF32_LANES) {
                    quantize_runs(runs, out);
                    out += VF32_LANES;
                    waiting = 0;
                }
            }
    }
    if (waiting) {
        while (waiting < VF32_LANES)
            runs[waiting++] = a;
        quantize_runs(runs, out);
    }
}

void pack_q4(size_t n, size_t k, const block_q4_0 *blocks, uint16_t *packed) {
    for (size_t j = 0; k && j < n; j++) {
        struct weight_block *to = (struct weight_block *)packed + j / BAND_COLUMNS * (k / RUN);
        const size_t lane = j % BAND_COLUMNS;
        for (size_t b = 0; b < k / RUN; b++, blocks++, to++) {
            to->scales[lane] = blocks->scale;
            UNROLLED(p, 16) {
                to->nibbles[lane / DOT_LANES][dot_position(lane % DOT_LANES, p, DOT_RUN)] = blocks->nibbles[p];
            }
        }
    }
}

void gemm_q4(size_t m, size_t n, size_t k, const float *a, size_t a_stride, const uint16_t *weights, size_t first,
             size_t count, const float *bias, uint32_t activation, float *c, size_t c_stride) {
    (void)n;
    static const float no_bias[WIDE_STRIPS * DOT_LANES] = {0};
    CACHE_ALIGNED struct input_block buffer[BUFFER_BLOCKS + VF32_LANES];
    const size_t blocks = k / RUN;
    const struct weight_block *bands = (const struct weight_block *)weights + first / BAND_COLUMNS * blocks;
    struct tile_job job;
    job.c_stride = c_stride;
    job.band_stride = blocks;
    for (size_t top = 0, rows; count && top < m; top += rows) {
        rows = m - top <= BLOCK_ROWS + BLOCK_ROWS / 2 ? m - top : BLOCK_ROWS;
        size_t b = 0;
        do {
            job.blocks = next_step(blocks - b, BUFFER_BLOCKS / round_up(rows, DOT_ROWS));
            job.start_stride = b ? c_stride : 0;
            if (job.blocks)
                prepare_inputs(rows, job.blocks, a + top * a_stride + b * RUN, a_stride, buffer);
            for (size_t j = 0; j < count; j += job.columns) {
                const size_t strips =
                    m <= WIDE_ROWS && count - j >= WIDE_STRIPS * DOT_LANES ? WIDE_STRIPS : Q4_TILE_STRIPS;
                job.weights = bands + j / BAND_COLUMNS * blocks + b;
                job.lane = j % BAND_COLUMNS;
                job.columns = smaller(count - j, strips * DOT_LANES);
                for (size_t i = 0, height; i < rows; i += height) {
                    height = next_height(rows - i);
                    job.prefetches = i == 0 && count * blocks * sizeof(block_q4_0) > NEAR_CACHE_BYTES;
                    job.inputs = buffer + i * job.blocks;
                    job.c = c + (top + i) * c_stride + j;
                    job.start = b ? job.c : bias ? bias + j : no_bias;
                    if (job.columns == strips * DOT_LANES)
                        tiles[height - 1][strips - 1](&job);
                    else
                        ragged_tile(&job, height, strips);
                    if (activation && b + job.blocks == blocks)
                        activate_tile(height, job.columns, job.c, c_stride, activation);
                }
            }
            b += job.blocks;
        } while (b < blocks);
    }
}
