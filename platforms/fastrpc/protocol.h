// What the two ends of the emulated FastRPC share: cpu.c, which stands in for libcdsprpc, and dsp.c, which runs in
// qemu-hexagon. Each handle is one such process. It maps the same memory as the CPU, and answers calls on a socket.
#ifndef KERNWRIGHT_FASTRPC_PROTOCOL_H
#define KERNWRIGHT_FASTRPC_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

enum { SHARED_BYTES = 1 << 30, MOST_BUFFERS = 2 * 255 };

// The DSP process's arguments.
enum { ARG_SOCKET = 1, ARG_MEMORY, ARG_STACK_BYTES, ARG_LIBRARY, ARG_ENTRY, ARG_URI, ARG_COUNT };

// FastRPC's codes.
enum {
    AEE_ENOMEMORY = 0x02,
    AEE_EUNABLETOLOAD = 0x06,
    AEE_EBADPARM = 0x0e,
    AEE_EUNSUPPORTED = 0x14,
    AEE_EINVHANDLE = 0x2c,
    AEE_EOUTOFHANDLES = 0x2d,
    AEE_ECONNRESET = 0x68,
};

// An argument, as stubs and skeletons have it.
typedef union {
    struct {
        void *start;
        size_t bytes;
    } buffer;
    uint64_t handle;
} remote_arg;

// A call is sent up to its last buffer. The answer is an int32_t, as is the first message: the outcome of opening.
typedef struct {
    uint32_t scalars;
    struct {
        uint32_t offset, bytes;
    } buffers[MOST_BUFFERS];
} call_message;

// A call's `scalars` count its inputs, its outputs, and in the last byte its handles.
static inline unsigned input_count(uint32_t scalars) { return scalars >> 16 & 0xff; }
static inline unsigned buffer_count(uint32_t scalars) { return input_count(scalars) + (scalars >> 8 & 0xff); }

#endif
