/* BLAKE3's dispatcher, told which rows were built, and with a way to choose among them. */

#ifndef KERNWRIGHT_HAS_SSE2
#define BLAKE3_NO_SSE2
#endif
#ifndef KERNWRIGHT_HAS_SSE41
#define BLAKE3_NO_SSE41
#endif
#ifndef KERNWRIGHT_HAS_AVX2
#define BLAKE3_NO_AVX2
#endif
#ifndef KERNWRIGHT_HAS_AVX512
#define BLAKE3_NO_AVX512
#endif

#include "dispatch.h"

#include <string.h>

#include "blake3_dispatch.c"

#ifdef IS_X86
static const struct {
    const char *name;
    int features;
} ROWS[] = {
    {"portable", 0},
#ifdef KERNWRIGHT_HAS_SSE2
    {"sse2", SSE2},
#endif
#ifdef KERNWRIGHT_HAS_SSE41
    {"sse41", SSE2 | SSSE3 | SSE41},
#endif
#ifdef KERNWRIGHT_HAS_AVX2
    {"avx2", SSE2 | SSSE3 | SSE41 | AVX | AVX2},
#endif
#ifdef KERNWRIGHT_HAS_AVX512
    {"avx512", SSE2 | SSSE3 | SSE41 | AVX | AVX2 | AVX512F | AVX512VL},
#endif
};

bool dispatch_limit(const char *isa) {
    int before = g_cpu_features;
    g_cpu_features = UNDEFINED;
    int present = get_cpu_features();
    for (size_t i = 0; i < sizeof ROWS / sizeof *ROWS; i++) {
        if (strcmp(ROWS[i].name, isa) == 0 && (ROWS[i].features & ~present) == 0) {
            g_cpu_features = ROWS[i].features;
            return true;
        }
    }
    g_cpu_features = before;
    return false;
}
#else
/* Elsewhere BLAKE3 chooses when it is compiled. */
bool dispatch_limit(const char *isa) { return strcmp(isa, BLAKE3_USE_NEON ? "neon" : "portable") == 0; }
#endif

size_t dispatch_width(void) { return blake3_simd_degree(); }
