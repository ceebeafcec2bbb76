#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
#include <stddef.h>
#include <stdint.h>

// A slice may start anywhere, and a plain HVX load would round its address down.
typedef long unaligned __attribute__((vector_size(128), aligned(1), may_alias));

void average(size_t n, const uint8_t *a, const uint8_t *b, uint8_t *mean) {
    size_t i = 0;
    for (; n - i >= sizeof(unaligned); i += sizeof(unaligned))
        *(unaligned *)(mean + i) = Q6_Vub_vavg_VubVub_rnd(*(const unaligned *)(a + i), *(const unaligned *)(b + i));
    for (; i < n; i++)
        mean[i] = (uint8_t)((a[i] + b[i] + 1) / 2);
}
