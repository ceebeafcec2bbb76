#include <stdint.h>

typedef enum { CODEC_FAST, CODEC_SMALL } codec_mode;

struct codec_block {
    uint8_t tag;
    long values[WIDTH];
    codec_mode mode;
};

typedef struct {
    int type;
    unsigned level : 3;
    union {
        float gain;
        double wide_gain;
    };
    struct {
        short x, y;
    } origin;
} codec_options;

typedef union codec_word {
    uint32_t whole;
    uint8_t bytes[4];
} codec_word;

struct codec_handle;

long codec_sum(const struct codec_block *block, const codec_options *options, struct codec_handle *handle);
