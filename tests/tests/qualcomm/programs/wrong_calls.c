// Calls `look_up` of shapes/kernels.toml past the CPU's checks: once rightly, and then with each thing wrong in turn.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const void *start;
    size_t bytes;
} buffer;

int remote_handle64_open(const char *uri, uint64_t *handle);
int remote_handle64_invoke(uint64_t handle, uint32_t counts, buffer *all);

enum { NAME, WORDS, TABLE, IDS, Y_IN, Y_OUT };
enum { ROWS = 0, WIDTH = 1, N = 3 };

static uint64_t handle, words[6];
static int32_t ids[2];
static uint16_t y[5];
static buffer all[6];
static uint32_t counts;

static void reset(void) {
    static const uint16_t table[] = {10, 11, 20, 21, 30, 31};
    memcpy(words, (uint64_t[]){3, 2, 1, 2, 1, 1}, sizeof words);
    memcpy(ids, (int32_t[]){2, 0}, sizeof ids);
    memcpy(y, (uint16_t[]){0, 0, 0, 0, 99}, sizeof y);
    memcpy(all, (buffer[]){{"look_up", 7}, {words, 48}, {table, 12}, {ids, 8}, {y, 10}, {y, 10}}, sizeof all);
    counts = 3 << 24 | 5 << 16 | 1 << 8;
}

#define TRY(change)                                                                                                    \
    reset();                                                                                                           \
    change;                                                                                                            \
    printf("%#x after %s\n", remote_handle64_invoke(handle, counts, all), #change)

int main(void) {
    if (remote_handle64_open("file:///libshapes_0_1_0_shapes_skel.so?kernwright_skel_handle_invoke", &handle) != 0)
        return 1;
    TRY(all[TABLE].bytes--);
    TRY(all[IDS].bytes--);
    TRY(all[IDS].bytes = 0);
    TRY(all[Y_OUT].bytes = 8);
    TRY(all[Y_IN].bytes = all[Y_OUT].bytes = 7);
    TRY(all[WORDS].bytes -= 8);
    TRY(all[NAME].bytes--);
    TRY(words[ROWS]++);
    TRY(words[WIDTH]++);
    TRY(words[N]++);
    TRY(words[N] += 1ull << 32);
    TRY(words[WIDTH] = 0x80000002; words[ROWS] = 2; ids[0] = 1);
    TRY(ids[1] = 3);
    TRY(ids[0] = -1);
    TRY(counts -= 1 << 8);
    TRY(counts = 3 << 24);
    TRY(counts += 1 << 24);
    TRY((void)0);
    printf("y = %d %d %d %d %d\n", y[0], y[1], y[2], y[3], y[4]);
    return 0;
}
