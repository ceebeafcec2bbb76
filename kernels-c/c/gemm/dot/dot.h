// The integer multiply-accumulate step of the variant being compiled. It is all that q4.c and i8.c know of an ISA.
//
// One step adds DOT_DEPTH products to each sum of a cell: DOT_ROWS rows by DOT_LANES columns. Each back end defines:
//
//   DOT_RUN                            how many depths of a column lie together in memory (I8_DOT_RUN, if bytes differ)
//   dot_sums, dot_zero()               a cell of 32-bit sums
//   dot_store(out, stride, sums)       its rows, `stride` elements apart
//
//   i8_input                           an activation in memory, to which I8_INPUT_OFFSET has been added
//   i8_load_weights(p), i8_load_inputs(p, stride), i8_dot(sums, weights, inputs)
//                                      may add a term that depends only on the column, and one that depends only on
//                                      the row; then I8_ROW_TERM(p, count) gives the second
//   I8_TILE_CELLS, I8_TILE_STRIPS      the cells that fit in registers, and the widest tile
//   I8_ROW_CHAINS, dot_add(a, b)       optional: how many sets of sums keep the units busy on a single strip
//
//   q4_input, q4_load_inputs(p, stride)
//   q4_load_weights(p, high)           the low or the high nibbles, from 0 to 15
//   q4_start(offset, stride), q4_dot(sums, weights, inputs), q4_finish(sums, offset, stride)
//                                      sums over at most 32 depths; either the first or the last adds each row's offset
//   Q4_TILE_ROWS, Q4_TILE_STRIPS       the tile for several rows
//
// Those strides are in bytes, from a row to the next.
#ifndef KERNWRIGHT_GEMM_DOT_H
#define KERNWRIGHT_GEMM_DOT_H

#include "../convert.h"

// Four bytes at any alignment.
SIMD_INLINE int32_t load_32(const void *p) {
#if defined(__GNUC__) || defined(__clang__)
    int32_t value;
    __builtin_memcpy(&value, p, sizeof value);
    return value;
#else
    return *(const int32_t *)p;
#endif
}

#if defined(VF32_AVX512) || defined(VF32_AVX2)
#include "x86.h"
#elif defined(KERNWRIGHT_ISA_I8MM)
#include "i8mm.h"
#elif defined(VF32_NEON)
#include "neon.h"
#elif defined(KERNWRIGHT_ISA_HVX)
#include "hvx.h"
#elif defined(KERNWRIGHT_ISA_SIMD128)
#include "simd128.h"
#else
#include "generic.h"
#endif

// Most back ends have one row in a cell, take activations as they are, and add no terms.
#ifndef DOT_ROWS
#define DOT_ROWS 1
#endif
#ifndef I8_DOT_RUN
#define I8_DOT_RUN DOT_RUN
#endif
#ifndef I8_INPUT_OFFSET
#define I8_INPUT_OFFSET 0
#endif

// Back ends that multiply nibbles as they do bytes.
#ifdef Q4_USES_I8_DOT
typedef dot_sums q4_sums;
typedef i8_weights q4_weights;
typedef i8_inputs q4_inputs;
typedef i8_input q4_input;
#define q4_load_inputs i8_load_inputs
#define q4_dot i8_dot
#define q4_finish(sums, offset, stride) (sums)
#endif

// Where the weight of a lane and a depth lies in a strip.
SIMD_INLINE size_t dot_position(size_t lane, size_t depth, size_t run) {
    return (depth / run * DOT_LANES + lane) * run + depth % run;
}

#endif
