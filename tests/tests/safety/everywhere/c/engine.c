#include "engine.h"

#include <stdarg.h>

int count = 0;

int engine_inner(void) { return ++count; }

int engine_count(void) { return engine_inner(); }

const char *engine_isa(void) {
#if defined(KERNWRIGHT_ISA_AVX512)
    return "avx512";
#elif defined(KERNWRIGHT_ISA_AVX2)
    return "avx2";
#elif defined(KERNWRIGHT_ISA_SSE41)
    return "sse41";
#elif defined(KERNWRIGHT_ISA_DOTPROD)
    return "dotprod";
#elif defined(KERNWRIGHT_ISA_SIMD128)
    return "simd128";
#else
    return "portable";
#endif
}

/* More arguments of each kind than there are registers, and a result in memory. */
Sums engine_sums(int a, double p, int b, double q, Sums start, int c, float r, int d, int e, int f, int g, int h, int i,
                 double s, double t, double u, double v, double w, double x) {
    start.whole += a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
    start.real += p + 2 * q + 3 * r + 4 * s + 5 * t + 6 * u + 7 * v + 8 * w + 9 * x;
    return start;
}

double engine_add(int values, ...) {
    va_list list;
    va_start(list, values);
    double sum = 0;
    while (values-- > 0)
        sum += va_arg(list, double);
    va_end(list);
    return sum;
}
