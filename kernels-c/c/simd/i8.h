// A vector of bytes for the variant being compiled. Each back end defines `vi8`, the accumulator `vi8_sums`, and:
//
//   VI8_LANES                      not a constant under SVE and RVV, whose vectors cannot be put in arrays either
//   vi8_load(p), vi8_store(p, v)   at any alignment
//   vi8_add_saturating(a, b)
//   vi8_no_sums(), vi8_dot(sums, a, b), vi8_merge(sums, sums), vi8_total(sums)
//                                  exact, -128 * -128 included, for up to VI8_LONGEST_DOT products
//
// A back end with masked moves also defines VI8_MASKED, vi8_load_partial(p, n), which fills with zeros, and
// vi8_store_partial(p, n, v). The others define vi8_and(a, b).
#ifndef KERNWRIGHT_SIMD_I8_H
#define KERNWRIGHT_SIMD_I8_H

#if defined(KERNWRIGHT_ISA_PORTABLE)
#include "i8_portable.h"
#elif defined(__AVX2__)
#include "i8_x86.h"
#elif defined(KERNWRIGHT_ISA_SVE)
#include "i8_sve.h"
#elif defined(__ARM_NEON) || defined(_M_ARM64)
#include "i8_neon.h"
#elif defined(__riscv_vector)
#include "i8_rvv.h"
#elif defined(__wasm_simd128__)
#include "i8_simd128.h"
#elif defined(__HVX__)
#include "i8_hvx.h"
#else
#error "this row has no vector of bytes"
#endif

#define VI8_LONGEST_DOT 65536

#endif
