// What a DSP library gets here in place of a real loader's function NAME, where musl's would not do: `dsp_NAME`.
#define _GNU_SOURCE
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Linux passes a function's variable arguments in registers. The DSP passes them on the stack, and its `va_list` is
// their address.
static char *on_stack(va_list values) { return values->__overflow_area_pointer; }

int dsp_vsnprintf(char *text, size_t bytes, const char *format, char *stacked) {
    va_list values = {{.__overflow_area_pointer = stacked}};
    return vsnprintf(text, bytes, format, values);
}

int dsp_vsprintf(char *text, const char *format, char *stacked) {
    return dsp_vsnprintf(text, INT32_MAX, format, stacked);
}

int dsp_vprintf(const char *format, char *stacked) {
    va_list values = {{.__overflow_area_pointer = stacked}};
    return vprintf(format, values);
}

// The body of a function whose last named parameter is `format`. `call` may use `stacked`.
#define WITH_VALUES(call)                                                                                              \
    va_list values;                                                                                                    \
    va_start(values, format);                                                                                          \
    char *stacked = on_stack(values);                                                                                  \
    va_end(values);                                                                                                    \
    return call

int dsp_snprintf(char *text, size_t bytes, const char *format, ...) {
    WITH_VALUES(dsp_vsnprintf(text, bytes, format, stacked));
}

int dsp_sprintf(char *text, const char *format, ...) { WITH_VALUES(dsp_vsprintf(text, format, stacked)); }

int dsp_printf(const char *format, ...) { WITH_VALUES(dsp_vprintf(format, stacked)); }

int dsp_HAP_debug(const char *text, int level, const char *file, int line) {
    (void)level;
    return fprintf(stderr, "%s:%d: %s\n", file, line, text);
}

int dsp_HAP_debug_v2(int level, const char *file, int line, const char *format, ...) {
    char text[1024];
    WITH_VALUES((dsp_vsnprintf(text, sizeof text, format, stacked), dsp_HAP_debug(text, level, file, line)));
}

uint64_t dsp_HAP_perf_get_time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void dsp__Assert(const char *place, const char *function) {
    fprintf(stderr, "emulated DSP: in %s, an assertion failed: %s\n", function, place);
    exit(1);
}

// These have no effect that a program can see here.
int dsp_HAP_debug_runtime(void) { return 0; }
int dsp_HAP_power_request(void) { return 0; }
int dsp_HAP_power_set(void) { return 0; }
int dsp_qurt_hvx_lock(void) { return 0; }
int dsp_qurt_hvx_unlock(void) { return 0; }
int dsp___register_frame_info_bases(void) { return 0; }
