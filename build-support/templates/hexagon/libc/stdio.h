/* For a compiler with no C library: a part of what the DSP's loader exports. */
#ifndef KERNWRIGHT_DSP_STDIO_H
#define KERNWRIGHT_DSP_STDIO_H
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
int printf(const char *, ...);
int puts(const char *);
int snprintf(char *, size_t, const char *, ...);
int vsnprintf(char *, size_t, const char *, __builtin_va_list);
#ifdef __cplusplus
}
#endif
#endif
