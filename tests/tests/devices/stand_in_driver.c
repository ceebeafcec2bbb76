// A stand-in for libcuda.so.1, built against the toolkit's cuda.h so that its types and constants are the real ones.
// It runs a few kernels on the host, and runs no command until something waits for it, which is the latest that a real
// driver could. Whatever NVIDIA's reference for the driver calls an error or undefined ends the process.
//
// It has two devices with an H100's limits. The second has no memory pools, as some virtual GPUs have none.
#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "stand-in driver: not %s\n", #condition), abort()))

#define FAULT (stand_in_faults[current->device])

enum { CAPACITY = 1 << 16, MOST_ARGUMENTS = 6, STATIC_SHARED = 1024, DEFAULT_SHARED = 48 << 10, MOST_SHARED = 232448 };
enum kind { COPY, ZERO, WAIT, ALLOCATE, FREE, LAUNCH };

// What the tests ask about, through dlsym.
size_t stand_in_waits, stand_in_plain_allocations, stand_in_launches, stand_in_replays, stand_in_pinned_copies,
    stand_in_trims, stand_in_shared_bytes;
// For each context, the fault of a kernel. It lasts: every later command and wait returns it.
size_t stand_in_faults[2];
// What the tests make happen.
size_t stand_in_load_error, stand_in_breaks_captures;

struct command {
    enum kind kind;
    void *to;
    const void *from;
    size_t n;
    CUfunction function;
    uint64_t arguments[MOST_ARGUMENTS];
    unsigned blocks, threads;
};

struct CUfunc_st {
    const char *name;
    // A letter for each parameter: a length, a byte or a pointer.
    const char *parameters;
    CUresult (*run)(const struct command *);
    int most_threads, most_shared;
};

struct CUctx_st {
    int device;
};

struct CUgraph_st {
    struct command commands[CAPACITY];
    size_t count;
};

struct CUstream_st {
    CUcontext context;
    struct CUgraph_st queue;
    size_t done;
    CUgraph capture;
    CUstream next;
};

struct CUevent_st {
    CUstream stream;
    size_t count;
};

// Memory is never reused, so an early or a late access finds this header.
struct header {
    size_t bytes;
    bool is_live, is_pinned, is_freed;
    struct header *next;
};

static struct CUctx_st contexts[] = {{0}, {1}};
static _Thread_local CUcontext current;
static _Thread_local bool is_capturing;
static struct header *allocations;
static CUstream streams;
// Those that have been enqueued, and that the host has not seen to be done.
static size_t unseen_frees;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct header *header_of(const void *address) {
    struct header *memory = allocations;
    while (memory && (size_t)((const char *)address - (char *)(memory + 1)) >= memory->bytes)
        memory = memory->next;
    return memory;
}

static void *live(const void *address) {
    REQUIRE(!header_of(address) || header_of(address)->is_live);
    return (void *)address;
}

static CUresult allocate(void **address, size_t bytes, bool is_live, bool is_pinned) {
    REQUIRE(current && bytes > 0 && !is_capturing);
    if (FAULT)
        return FAULT;
    struct header *memory = malloc(sizeof *memory + bytes);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = (struct header){bytes, is_live, is_pinned, false, allocations};
    allocations = memory;
    *address = memset(memory + 1, 0xa5, bytes);
    return CUDA_SUCCESS;
}

static void release(void *address) {
    REQUIRE(header_of(live(address)) + 1 == address);
    header_of(address)->is_live = false;
    header_of(address)->is_freed = true;
    // Only the newest freed memory stays in the list, which keeps each search short.
    int kept = 0;
    for (struct header **link = &allocations; *link;) {
        if ((*link)->is_freed && ++kept > 64)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
}

static uint32_t *words(const struct command *c, int argument) { return live((void *)c->arguments[argument]); }

// Each kernel does the work of only as many threads as were launched.
#define EACH_THREAD_BELOW(n) for (size_t i = 0; i < (n) && i < (size_t)c->blocks * c->threads; i++)

static CUresult add(const struct command *c) {
    const uint32_t *x = words(c, 1), *y = words(c, 2);
    uint32_t *z = words(c, 3);
    EACH_THREAD_BELOW(c->arguments[0]) { z[i] = x[i] + y[i]; }
    return x[0] == 0xdead ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

static CUresult axpy(const struct command *c) {
    const uint32_t *x = words(c, 2);
    uint32_t *y = words(c, 3);
    EACH_THREAD_BELOW(c->arguments[0]) { y[i] += (uint32_t)(int8_t)c->arguments[1] * x[i]; }
    return CUDA_SUCCESS;
}

static CUresult total(const struct command *c) {
    const uint32_t *x = words(c, 1);
    uint32_t *sum = words(c, 2);
    for (size_t i = 0; i < c->arguments[0]; i++)
        *sum += x[i];
    return CUDA_SUCCESS;
}

static CUresult total_parts(const struct command *c) {
    const uint32_t *x = words(c, 1);
    uint32_t *parts = words(c, 3);
    REQUIRE((size_t)c->blocks * c->threads * 8 >= c->arguments[0] && header_of(parts)->bytes * 2 >= c->arguments[0]);
    for (size_t i = 0; i < c->arguments[0]; i++)
        parts[i / 8] = x[i] + (i % 8 ? parts[i / 8] : 0);
    return CUDA_SUCCESS;
}

static CUresult total_of_parts(const struct command *c) {
    uint32_t *sum = words(c, 2);
    const uint32_t *parts = words(c, 3);
    for (size_t part = 0; 8 * part < c->arguments[0]; part++)
        *sum += parts[part];
    return CUDA_SUCCESS;
}

static CUresult count_up(const struct command *c) {
    uint32_t *y = words(c, 2);
    for (unsigned row = 0; row < c->blocks; row++)
        y[row] = row;
    return CUDA_SUCCESS;
}

static struct CUfunc_st functions[] = {
    {"total_alone", "lpp", total, 1024, DEFAULT_SHARED - STATIC_SHARED},
    {"total_staged", "lpp", total, 1024, DEFAULT_SHARED - STATIC_SHARED},
    {"total_parts", "lppp", total_parts, 1024, DEFAULT_SHARED - STATIC_SHARED},
    {"total_of_parts", "lppp", total_of_parts, 1024, DEFAULT_SHARED - STATIC_SHARED},
    // As if it needed many registers.
    {"count_up", "llp", count_up, 512, DEFAULT_SHARED - STATIC_SHARED},
    {"add", "lppp", add, 1024, DEFAULT_SHARED - STATIC_SHARED},
    {"axpy", "lbpp", axpy, 1024, DEFAULT_SHARED - STATIC_SHARED},
};

static void run_until(CUstream stream, size_t count) {
    while (stream->done < count) {
        const struct command *c = &stream->queue.commands[stream->done++];
        if (c->kind == COPY)
            memcpy(live(c->to), live(c->from), c->n);
        if (c->kind == ZERO)
            memset(live(c->to), 0, c->n);
        if (c->kind == WAIT)
            run_until(c->to, c->n);
        if (c->kind == ALLOCATE)
            header_of(c->to)->is_live = true;
        if (c->kind == FREE)
            release(c->to), unseen_frees--;
        if (c->kind == LAUNCH && !FAULT)
            FAULT = c->function->run(c);
    }
}

static CUresult push(CUstream stream, struct command command) {
    CUgraph list = stream->capture ? stream->capture : &stream->queue;
    REQUIRE(current == stream->context && list->count < CAPACITY);
    if (FAULT)
        return FAULT;
    if (stream->capture && stand_in_breaks_captures)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    list->commands[list->count++] = command;
    unseen_frees += command.kind == FREE;
    return CUDA_SUCCESS;
}

// Every call that needs a context comes between these two, so the lock covers them all.
CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(!current);
    current = context;
    return pthread_mutex_lock(&lock);
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    *context = current;
    current = NULL;
    return pthread_mutex_unlock(&lock);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MOST_SHARED,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = device == 0,
    };
    *value = values[attribute];
    REQUIRE(*value || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ||
            attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    CUmemPoolProps wanted;
    memset(&wanted, 0, sizeof wanted);
    wanted.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    wanted.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    REQUIRE(current->device == 0 && !memcmp(properties, &wanted, sizeof wanted));
    *pool = (CUmemoryPool)current;
    return CUDA_SUCCESS;
}

// The memory may be touched only between its allocation and its free, in the order of the streams.
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    REQUIRE(pool == (CUmemoryPool)current);
    const CUresult result = allocate((void **)address, bytes, false, false);
    return result ? result : push(stream, (struct command){.kind = ALLOCATE, .to = (void *)*address});
}

CUresult cuStreamSynchronize(CUstream stream) {
    REQUIRE(!stream->capture);
    stand_in_waits++;
    run_until(stream, stream->queue.count);
    return FAULT;
}

CUresult cuCtxSynchronize(void) {
    for (CUstream stream = streams; stream; stream = stream->next) {
        if (stream->context == current)
            cuStreamSynchronize(stream);
    }
    return FAULT;
}

// Work that remains is still done, and at once is the earliest.
CUresult cuStreamDestroy(CUstream stream) {
    REQUIRE(!stream->capture);
    run_until(stream, stream->queue.count);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    REQUIRE(current && flags == CU_STREAM_NON_BLOCKING);
    *stream = calloc(1, sizeof **stream);
    (*stream)->context = current;
    (*stream)->next = streams;
    streams = *stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    REQUIRE(!stream->capture && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    stream->capture = calloc(1, sizeof *stream->capture);
    is_capturing = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    REQUIRE(stream->capture && is_capturing);
    *graph = stand_in_breaks_captures ? NULL : stream->capture;
    stream->capture = NULL;
    is_capturing = false;
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    REQUIRE(!flags);
    CUgraph copy = calloc(1, sizeof *copy);
    for (; copy->count < graph->count; copy->count++)
        copy->commands[copy->count] = graph->commands[copy->count];
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    const CUgraph graph = (CUgraph)executable;
    stand_in_replays++;
    for (size_t i = 0; i < graph->count; i++)
        push(stream, graph->commands[i]);
    return FAULT;
}

static CUresult copy_with_host(CUstream stream, void *to, const void *from, size_t n, const void *host) {
    REQUIRE(!stream->capture);
    stand_in_pinned_copies += header_of(host) && header_of(host)->is_pinned;
    return push(stream, (struct command){.kind = COPY, .to = to, .from = from, .n = n});
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
    REQUIRE(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    REQUIRE((uintptr_t)image % 8 == 0 && values[0] && values[1] && !is_capturing);
    if (stand_in_load_error)
        return stand_in_load_error;
    // Bare machine code is for some other GPU. What remains is a fat binary, known by its first bytes, or PTX.
    if (!memcmp(image, "\177ELF", 4))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    REQUIRE(*(const uint32_t *)image == 0xba55ed50 || strstr(image, ".entry "));
    *module = (CUmodule)image;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    REQUIRE(module);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (!strcmp(name, functions[i].name)) {
            *function = memcpy(malloc(sizeof **function), &functions[i], sizeof **function);
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK || attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    *value = attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? STATIC_SHARED : function->most_threads;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value + STATIC_SHARED <= MOST_SHARED);
    function->most_shared = value;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                        unsigned depth, unsigned shared, CUstream stream, void **arguments, void **extra) {
    REQUIRE(x && x <= INT32_MAX && y && y <= 65535 && z && z <= 65535 && !extra);
    REQUIRE(width && width <= 1024 && height && height <= 1024 && depth && depth <= 64);
    REQUIRE(width * height * depth <= (unsigned)function->most_threads && shared <= (unsigned)function->most_shared);
    struct command c = {.kind = LAUNCH, .function = function, .blocks = x * y * z, .threads = width * height * depth};
    for (int i = 0; function->parameters[i]; i++)
        memcpy(&c.arguments[i], arguments[i], function->parameters[i] == 'b' ? 1 : 8);
    stand_in_launches++;
    stand_in_shared_bytes = shared;
    return push(stream, c);
}

// clang-format off
#define SUCCEEDS(...) { __VA_ARGS__; return CUDA_SUCCESS; }
#define PUSHES(...) { return push(stream, (struct command){__VA_ARGS__}); }

CUresult cuInit(unsigned flags) SUCCEEDS(REQUIRE(!flags))
CUresult cuGetErrorName(CUresult error, const char **text) SUCCEEDS(*text = error ? "CUDA_ERROR" : "CUDA_SUCCESS")
CUresult cuGetErrorString(CUresult error, const char **text) SUCCEEDS(*text = error ? "it failed" : "no error")
CUresult cuDeviceGetCount(int *count) SUCCEEDS(*count = 2)
CUresult cuDeviceGet(CUdevice *device, int ordinal) SUCCEEDS(*device = ordinal)
CUresult cuDeviceGetName(char *name, int room, CUdevice device) SUCCEEDS(snprintf(name, room, "stand-in %d", device))
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) SUCCEEDS(*context = &contexts[device])
CUresult cuCtxGetDevice(CUdevice *device) SUCCEEDS(*device = current->device)
CUresult cuMemAlloc(CUdeviceptr *address, size_t n) { return stand_in_plain_allocations++, allocate((void **)address, n, true, false); }
CUresult cuMemFree(CUdeviceptr address) SUCCEEDS(REQUIRE(!is_capturing), release((void *)address))
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) PUSHES(.kind = FREE, .to = (void *)address)
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
    SUCCEEDS(REQUIRE(pool && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && *(cuuint64_t *)value == UINT64_MAX))
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept) SUCCEEDS(REQUIRE(pool && !kept && !unseen_frees), stand_in_trims++)
CUresult cuMemPoolDestroy(CUmemoryPool pool) SUCCEEDS(REQUIRE(pool))
CUresult cuMemHostAlloc(void **address, size_t n, unsigned flags) { return REQUIRE(flags == CU_MEMHOSTALLOC_PORTABLE), allocate(address, n, true, true); }
CUresult cuMemFreeHost(void *address) SUCCEEDS(REQUIRE(header_of(address)->is_pinned), release(address))
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t n, CUstream stream) { return copy_with_host(stream, (void *)to, from, n, from); }
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t n, CUstream stream) { return copy_with_host(stream, to, (void *)from, n, to); }
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream stream) PUSHES(.kind = COPY, .to = (void *)to, .from = (void *)from, .n = n)
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t n, CUstream stream) PUSHES(.kind = ZERO, .to = (void *)to, .n = (REQUIRE(!value), n))
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
    PUSHES(.kind = WAIT, .to = event->stream, .n = (REQUIRE(!flags && !stream->capture), event->count))
CUresult cuGraphDestroy(CUgraph graph) SUCCEEDS(free(graph))
CUresult cuGraphExecDestroy(CUgraphExec executable) SUCCEEDS(free(executable))
CUresult cuEventCreate(CUevent *event, unsigned flags)
    SUCCEEDS(REQUIRE(flags == CU_EVENT_DISABLE_TIMING), *event = malloc(sizeof **event))
CUresult cuEventRecord(CUevent event, CUstream stream) SUCCEEDS(*event = (struct CUevent_st){stream, stream->queue.count})
CUresult cuEventSynchronize(CUevent event) { return run_until(event->stream, event->count), FAULT; }
CUresult cuEventQuery(CUevent event) { return event->stream->done < event->count ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) SUCCEEDS(free(event))
CUresult cuModuleUnload(CUmodule module) SUCCEEDS(REQUIRE(module))
