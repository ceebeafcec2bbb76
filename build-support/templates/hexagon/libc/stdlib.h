/* For a compiler with no C library: a part of what the DSP's loader exports. */
#ifndef KERNWRIGHT_DSP_STDLIB_H
#define KERNWRIGHT_DSP_STDLIB_H
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((noreturn)) void abort(void);
int abs(int);
int atoi(const char *);
void *bsearch(const void *, const void *, size_t, size_t, int (*)(const void *, const void *));
void *calloc(size_t, size_t);
void free(void *);
long labs(long);
long long llabs(long long);
void *malloc(size_t);
void *memalign(size_t, size_t);
int posix_memalign(void **, size_t, size_t);
void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
void *realloc(void *, size_t);
long strtol(const char *, char **, int);
unsigned long strtoul(const char *, char **, int);
#ifdef __cplusplus
}
#endif
#endif
