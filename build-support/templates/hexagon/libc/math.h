/* For a compiler with no C library: a part of what the DSP's loader exports. */
#ifndef KERNWRIGHT_DSP_MATH_H
#define KERNWRIGHT_DSP_MATH_H
#ifdef __cplusplus
extern "C" {
#endif
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define M_PI 3.14159265358979323846
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define signbit(x) __builtin_signbit(x)
double acos(double), asin(double), atan(double), cbrt(double), ceil(double), cos(double), cosh(double), erf(double),
    erfc(double), exp(double), exp2(double), expm1(double), fabs(double), floor(double), log(double), log10(double),
    log1p(double), log2(double), nearbyint(double), rint(double), round(double), sin(double), sinh(double),
    sqrt(double), tan(double), tanh(double), trunc(double), atan2(double, double), copysign(double, double),
    fmax(double, double), fmin(double, double), fmod(double, double), hypot(double, double), pow(double, double),
    fma(double, double, double), frexp(double, int *), ldexp(double, int);
float acosf(float), asinf(float), atanf(float), cbrtf(float), ceilf(float), cosf(float), coshf(float), erff(float),
    erfcf(float), expf(float), exp2f(float), expm1f(float), fabsf(float), floorf(float), logf(float), log10f(float),
    log1pf(float), log2f(float), nearbyintf(float), rintf(float), roundf(float), sinf(float), sinhf(float),
    sqrtf(float), tanf(float), tanhf(float), truncf(float), atan2f(float, float), copysignf(float, float),
    fmaxf(float, float), fminf(float, float), fmodf(float, float), hypotf(float, float), powf(float, float),
    fmaf(float, float, float), frexpf(float, int *), ldexpf(float, int);
long lrint(double), lrintf(float), lround(double), lroundf(float);
#ifdef __cplusplus
}
#endif
#endif
