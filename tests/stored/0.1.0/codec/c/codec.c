#include "codec.h"

long codec_sum(const struct codec_block *block, const codec_options *options, struct codec_handle *handle) {
    long sum = block->tag + (options != 0) + (handle != 0);
    for (int i = 0; i < WIDTH; i++) sum += block->values[i];
    return sum;
}
