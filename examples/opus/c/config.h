/* What Opus's configure script would write. Fixed point gives the same packets on every ISA. */
#pragma once

#define OPUS_BUILD
#define FIXED_POINT 1
#define DISABLE_FLOAT_API
#define USE_ALLOCA
#define OPUS_WILL_BE_SLOW /* In a dev build, which it would otherwise warn of. */
#ifndef _WIN32
#define HAVE_ALLOCA_H
#endif

#ifdef KERNWRIGHT_HAS_SSE2
#define OPUS_HAVE_RTCD
#define OPUS_X86_MAY_HAVE_SSE2
#endif
#ifdef KERNWRIGHT_HAS_SSE41
#define OPUS_X86_MAY_HAVE_SSE4_1
#endif
#ifdef KERNWRIGHT_HAS_AVX2
#define OPUS_X86_MAY_HAVE_AVX2
#endif
#ifdef KERNWRIGHT_HAS_NEON
#define OPUS_HAVE_RTCD
#define OPUS_ARM_MAY_HAVE_NEON_INTR
#define OPUS_ARM_MAY_HAVE_NEON
#endif
